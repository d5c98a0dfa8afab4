//! Ways to get a timeline from text, and text from a timeline.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use tracekit_core::staging::Destination;
use tracekit_core::{Context, Detail, Findings, Input, LocationId, Result, Timeline};
use tracekit_paraver::{Reader, write};
use tracekit_testkit::testdata;

pub const TWO_RANKS: &str = "#Paraver (01/01/26 at 00:00):100_ns:0:1:2(1:0,1:0),1\nc:1:1:2:1:2\n";

pub fn file(name: &str, content: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    (folder, path)
}

pub fn read(name: &str, content: impl AsRef<[u8]>, context: &Context) -> Result<Timeline> {
    let (_folder, path) = file(name, content);
    Reader::open(&path, context)?.timeline(Detail::EVERYTHING)
}

pub fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// The `.prv` in a folder of `testdata`.
pub fn prv_in(folder: &str) -> PathBuf {
    let mut files = fs::read_dir(testdata(folder)).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "prv")).unwrap()
}

pub fn stored(folder: &str) -> Timeline {
    Reader::open(&prv_in(folder), &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap()
}

/// Every event of every location, as text.
pub fn events(timeline: &Timeline) -> Vec<String> {
    let mut events = Vec::new();
    for location in 0..timeline.definitions().locations.len() as u32 {
        let scanned = timeline.scan(LocationId(location), |batch| {
            events.extend(batch.iter().map(|event| format!("{location} {} {:?}", event.time, event.kind)));
            Ok(())
        });
        scanned.unwrap();
    }
    events
}

pub struct Output {
    pub prv: String,
    pub pcf: String,
    pub row: String,
    pub findings: Findings,
    /// The trace, read again.
    pub back: Timeline,
}

impl Output {
    pub fn of(timeline: &Timeline) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let written = write(timeline, &Destination::new(folder.path().join("x.prv")), false).unwrap();
        let back = Reader::open(&written.files[0], &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap();
        let [prv, pcf, row] = [0, 1, 2].map(|index| fs::read_to_string(&written.files[index]).unwrap());
        Self { prv, pcf, row, findings: written.findings, back }
    }
}

/// The task, thread, time and value of each pair of a type, sorted.
pub fn pairs(prv: &str, event_type: u32) -> Vec<[u64; 4]> {
    let mut found = Vec::new();
    for line in prv.lines().filter(|line| line.starts_with("2:")) {
        let fields: Vec<u64> = line.split(':').map(|field| field.parse().unwrap()).collect();
        let of_type = fields[6..].chunks(2).filter(|pair| pair[0] == u64::from(event_type));
        found.extend(of_type.map(|pair| [fields[3], fields[4], fields[5], pair[1]]));
    }
    found.sort_by_key(|&[task, thread, time, _]| (task, thread, time));
    found
}
