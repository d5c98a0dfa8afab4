//! A trace as a timeline in Perfetto's native format. `formats/perfetto.md` describes the mapping.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod flows;
mod location;
mod output;
mod proto;
mod sequence;
#[cfg(test)]
mod tests;
mod tracks;

use tracekit_core::collectives::Roots;
use tracekit_core::staging::{Destination, Staging, Written};
use tracekit_core::{Code, LocationId, Position, Result, Timeline};

use crate::flows::Flows;
use crate::location::LocationWriter;
use crate::output::Output;

/// A browser tab gets a few gigabytes, and Perfetto needs several times a file's size to load it.
const VIEWER_LIMIT_BYTES: u64 = 500_000_000;

/// Writes one `.pftrace` file. The timeline is read twice: to match its messages, then to write it.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    write_warning_above(timeline, destination, VIEWER_LIMIT_BYTES)
}

fn write_warning_above(timeline: &Timeline, destination: &Destination, limit_bytes: u64) -> Result<Written> {
    let mut staging = Staging::new(destination)?;
    let mut output = Output::create(&staging.claim(destination.name()?)?)?;
    let (flows, mut findings) = Flows::find(timeline)?;
    let roots = Roots::find(timeline)?;

    let definitions = timeline.definitions();
    let weight = (0..definitions.locations.len() as u32).map(|location| timeline.weight(LocationId(location))).sum();
    timeline.context().progress().begin("writing", weight);
    for rank in definitions.selected_ranks() {
        for location in definitions.processes[rank as usize].locations.clone().map(LocationId) {
            let mut writer = LocationWriter::new(definitions, location, &flows, &roots, &mut output, &mut findings)?;
            timeline.scan(location, |batch| batch.iter().try_for_each(|event| writer.write(event)))?;
            writer.finish()?;
        }
    }

    let bytes = output.finish()?;
    if bytes > limit_bytes {
        let (size, limit) = (bytes.div_ceil(1_000_000), limit_bytes / 1_000_000);
        let detail = format!("{size} MB, and Perfetto in a browser may run out of memory above {limit} MB");
        findings.note(Code::LargeOutput, &detail, Position::Trace);
    }
    Ok(Written { files: staging.commit()?, findings })
}
