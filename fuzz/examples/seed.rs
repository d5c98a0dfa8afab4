//! Starts each target's corpus with the unchanged files of its traces.

use std::path::Path;

use tracekit_fuzz::{Harness, TARGETS};

fn main() -> std::io::Result<()> {
    for (target, _) in TARGETS {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        std::fs::create_dir_all(&corpus)?;
        for (index, seed) in Harness::new(target).seeds().into_iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
    }
    Ok(())
}
