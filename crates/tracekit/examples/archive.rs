//! A nightly job: check each trace, salvage the damaged ones, and keep all as compressed Paraver traces.
//!
//! `cargo run --example archive -- OUTPUT_FOLDER TRACE...`

use std::path::PathBuf;

use tracekit::{OpenOptions, Severity};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let archive = paths.next().ok_or("usage: archive OUTPUT_FOLDER TRACE...")?;
    for path in paths {
        let trace = OpenOptions::new().salvage(true).open(&path)?;
        let skewed = trace.check()?.iter().any(|finding| finding.code == "receive-before-send");
        let trace = if skewed { trace.sync_clocks() } else { trace };

        let name = path.file_stem().ok_or("a trace needs a name")?;
        let saved = trace.save(archive.join(name).with_added_extension("prv.gz"))?;
        println!("{} -> {}", path.display(), saved.files[0].display());
        for finding in saved.findings.iter().filter(|finding| finding.severity != Severity::Note) {
            println!("  {} x{}: {:?}", finding.code, finding.count, finding.message);
        }
    }
    Ok(())
}
