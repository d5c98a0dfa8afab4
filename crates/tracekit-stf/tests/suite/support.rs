//! Traces in temporary folders, and their events as text.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Code, Context, Definitions, Detail, EventKind, Findings, Input, LocationId, Result, Timeline};
use tracekit_stf::Reader;
use tracekit_testkit::Script;

/// A trace named `x.stf`.
pub struct Output {
    pub folder: TempDir,
    pub findings: Findings,
}

impl Output {
    pub fn new(write: impl FnOnce(&Destination) -> Result<Written>) -> Result<Self> {
        let folder = TempDir::new().unwrap();
        let findings = write(&Destination::new(folder.path().join("x.stf")))?.findings;
        Ok(Self { folder, findings })
    }

    pub fn write(timeline: &Timeline) -> Result<Self> {
        Self::new(|destination| tracekit_stf::write(timeline, destination))
    }

    pub fn of(script: &Script) -> Self {
        Self::write(&script.timeline()).unwrap()
    }

    pub fn copy_of(reader: &Reader) -> Self {
        Self::new(|destination| reader.copy(destination)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn component(&self, suffix: &str) -> PathBuf {
        self.path(&format!("x.stf.{suffix}"))
    }

    pub fn open_in(&self, context: &Context) -> Reader {
        Reader::open(&self.path("x.stf"), context).unwrap()
    }

    pub fn open(&self) -> Reader {
        self.open_in(&Context::default())
    }

    pub fn timeline(&self) -> Timeline {
        self.open().timeline(Detail::EVERYTHING).unwrap()
    }
}

pub fn contents(output: &Output) -> BTreeMap<OsString, Vec<u8>> {
    let entries = output.folder.path().read_dir().unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

/// The cases of one finding, sorted.
pub fn details(findings: &Findings, code: Code) -> String {
    let listed = findings.list(&Definitions::default()).into_iter().filter(|finding| finding.code == code.name());
    let mut cases: Vec<String> = listed.flat_map(|finding| finding.details).map(|detail| detail.what).collect();
    cases.sort();
    cases.join("; ")
}

/// Each event after its time. A message shows its bytes, and `#` a request.
pub fn events(timeline: &Timeline, location: u32) -> String {
    let (definitions, mut shown) = (timeline.definitions(), Vec::new());
    let request = |request: Option<u64>| request.map_or(String::new(), |request| format!("#{request}"));
    let show = |kind: EventKind<'_>| match kind {
        EventKind::Enter(region) => format!("{}(", definitions.regions[region.index()].name),
        EventKind::Leave(_) => ")".to_owned(),
        EventKind::Send(send) => format!("send:{}", send.bytes),
        EventKind::Receive(receive) => format!("receive:{}{}", receive.bytes, request(receive.request)),
        EventKind::ReceivePosted(id) => format!("post#{id}"),
        EventKind::Collective(collective) => collective.operation.name().to_owned(),
        EventKind::Samples(samples) => samples.iter().map(|(_, value)| format!("={value}")).collect(),
        other => format!("{other:?}").to_lowercase(),
    };
    let scanned = timeline.scan(LocationId(location), |batch| {
        shown.extend(batch.iter().map(|event| format!("{} {}", event.time, show(event.kind))));
        Ok(())
    });
    scanned.unwrap();
    shown.join(" ")
}
