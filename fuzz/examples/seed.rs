//! Starts each target's working corpus with the unchanged files of its traces.

use std::path::Path;

use tracekit_fuzz::{Harness, TARGETS};

fn main() -> std::io::Result<()> {
    for target in TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("work").join(target.name);
        std::fs::create_dir_all(&folder)?;
        for (index, seed) in Harness::new(target.name).seeds().into_iter().enumerate() {
            std::fs::write(folder.join(format!("seed-{index}")), seed)?;
        }
    }
    Ok(())
}
