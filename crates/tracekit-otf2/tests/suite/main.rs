//! The crate's integration tests, in one binary so that they link once.

mod hybrid;
mod recorded;
mod round_trip;
mod salvage;
mod selections;

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tracekit_core::staging::Destination;
use tracekit_core::{Context, Detail, EventKind, Findings, Input, LocationId, Timeline};
use tracekit_otf2::Reader;
use tracekit_testkit::testdata;

fn read(anchor: &Path) -> Timeline {
    Reader::open(anchor, &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap()
}

/// The archive in a folder of `testdata`.
fn read_case(folder: &str) -> Timeline {
    read(&testdata(folder).join("traces.otf2"))
}

/// A trace that has been written and read again.
struct Trip {
    back: Timeline,
    written: Findings,
    anchor: PathBuf,
    _folder: TempDir,
}

fn trip(timeline: &Timeline) -> Trip {
    let folder = tempfile::tempdir().unwrap();
    let anchor = folder.path().join("x.otf2");
    let written = tracekit_otf2::write(timeline, &Destination::new(&anchor)).unwrap().findings;
    Trip { back: read(&anchor), written, anchor, _folder: folder }
}

/// What `pick` takes from a location's events.
fn picked_events<T>(timeline: &Timeline, location: u32, pick: impl Fn(u64, EventKind<'_>) -> Option<T>) -> Vec<T> {
    let (mut events, mut batch) = (timeline.events(LocationId(location)).unwrap(), tracekit_core::Batch::default());
    let mut picked = Vec::new();
    while events.next(&mut batch).unwrap() {
        picked.extend(batch.iter().filter_map(|event| pick(event.time, event.kind)));
    }
    picked
}

/// What `pick` takes from the events of every location.
fn picked_everywhere<T>(timeline: &Timeline, pick: impl Fn(u64, EventKind<'_>) -> Option<T>) -> Vec<T> {
    let locations = 0..timeline.definitions().locations.len() as u32;
    locations.flat_map(|location| picked_events(timeline, location, &pick)).collect()
}
