//! CUBE4: a value for each metric, call path and location, as the Cube browser and pycubexr read it.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod anchor;
mod archive;
mod metrics;

use tracekit_analysis::{path_times, waits_by_location};
use tracekit_core::paths::CallPaths;
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Code, Definitions, LocationId, LocationKind, Position, Result, Timeline};

/// Writes one `.cubex` file. It takes memory for each call path of each location.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    let mut staging = Staging::new(destination)?;
    let staged = staging.claim(destination.name()?)?;

    let definitions = timeline.definitions();
    let paths = CallPaths::new(timeline)?;
    let times = path_times(timeline, &paths)?;
    let waits = waits_by_location(timeline, &paths)?;
    let tree = paths.tree();
    let metrics = metrics::of(definitions, &tree, &times, &waits);

    let mut findings = waits.findings;
    let dropped = definitions.metrics.len() as u64;
    findings.note_many(
        Code::RecordDropped,
        "counters and other metrics, each with all its values",
        dropped,
        Position::Trace,
    );
    let locations = locations_by_host(definitions);
    let anchor = anchor::text(definitions, &tree, &metrics, &locations, &mut findings);
    archive::write(OutputFile::create(&staged)?, timeline, &tree, &metrics, &locations, &anchor)?;
    Ok(Written { files: staging.commit()?, findings })
}

/// The selected threads and streams, in the order of the system tree. Their positions here are their ids in the file.
fn locations_by_host(definitions: &Definitions) -> Vec<LocationId> {
    let mut processes: Vec<_> = definitions.processes.iter().filter(|process| process.selected).collect();
    processes.sort_by_key(|process| process.host);
    let locations = processes.into_iter().flat_map(|process| process.locations.clone()).map(LocationId);
    locations.filter(|location| definitions.locations[location.index()].kind != LocationKind::Metric).collect()
}
