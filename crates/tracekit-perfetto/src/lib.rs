//! A trace as a timeline in Perfetto's native format. `formats/perfetto.md` describes the mapping.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod file;
mod flows;
mod location;
mod output;
mod proto;
mod sequence;
#[cfg(test)]
mod tests;
mod tracks;

use tracekit_core::relations::collectives::Roots;
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Code, Position, Result, Timeline};

use crate::flows::Flows;

/// A browser tab gets a few gigabytes, and Perfetto needs several times a file's size to load it.
const VIEWER_LIMIT_BYTES: u64 = 500_000_000;

/// Writes one `.pftrace` file. The timeline is read twice: to find its arrows, then to write it.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    write_warning_above(timeline, destination, VIEWER_LIMIT_BYTES)
}

fn write_warning_above(timeline: &Timeline, destination: &Destination, limit_bytes: u64) -> Result<Written> {
    let mut staging = Staging::new(destination)?;
    let file = OutputFile::create(&staging.claim(destination.name()?)?)?;
    let (flows, mut findings) = Flows::find(timeline)?;
    let roots = Roots::find(timeline)?;
    let (bytes, losses) = file::write(timeline, &flows, &roots, file)?;
    findings.merge(losses);
    if bytes > limit_bytes {
        let (size, limit) = (bytes.div_ceil(1_000_000), limit_bytes / 1_000_000);
        let detail = format!("{size} MB, and Perfetto in a browser may run out of memory above {limit} MB");
        findings.note(Code::LargeOutput, &detail, Position::Trace);
    }
    Ok(Written { files: staging.commit()?, findings })
}
