//! A plain reader and writer of TAU's files, which shares no code with the crate.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tracekit_core::staging::Destination;
use tracekit_core::{Context, Detail, Finding, Findings, Input, Timeline};
use tracekit_tau::{Reader, traces_in};
use tracekit_testkit::{Script, testdata};

pub fn sample(name: &str) -> PathBuf {
    testdata("tau").join(name)
}

pub fn open_in(folder: &Path, context: &Context) -> Reader {
    Reader::open(&traces_in(folder).unwrap()[0], context).unwrap()
}

pub fn open(folder: &Path) -> Reader {
    open_in(folder, &Context::default())
}

pub fn timeline(folder: &Path) -> Timeline {
    open(folder).timeline(Detail::EVERYTHING).unwrap()
}

/// The TAU files of a folder, by name.
pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "trc" || it == "edf"));
    paths.map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(path).unwrap())).collect()
}

/// A temporary folder for one trace.
pub struct Folder {
    pub path: PathBuf,
    _parent: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let parent = TempDir::new().unwrap();
        let path = parent.path().join("trace");
        fs::create_dir(&path).unwrap();
        Self { path, _parent: parent }
    }

    pub fn copy_of(name: &str) -> Self {
        let folder = Self::new();
        files(&sample(name)).iter().for_each(|(name, bytes)| folder.put(name, bytes));
        folder
    }

    /// Also returns the writer's findings.
    pub fn written(script: &Script, merged: bool) -> (Self, Findings) {
        let folder = Self::new();
        let written = tracekit_tau::write(&script.timeline(), &folder.destination(), merged).unwrap();
        (folder, written.findings)
    }

    pub fn destination(&self) -> Destination {
        Destination::new(&self.path)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path.join(name), bytes).unwrap();
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path.join(name)).unwrap();
        change(&mut bytes);
        self.put(name, bytes);
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path.join(name)).unwrap();
    }
}

/// The script as it reads after being written as an unmerged trace.
pub fn through_tau(script: &Script) -> (Folder, Timeline) {
    let (folder, _) = Folder::written(script, false);
    let timeline = timeline(&folder.path);
    (folder, timeline)
}

/// How often each case of one code occurred.
pub fn cases(findings: &Findings, code: &str) -> BTreeMap<String, u64> {
    let listed: Vec<Finding> = findings.list(&Default::default());
    let details = listed.into_iter().filter(|finding| finding.code == code).flat_map(|finding| finding.details);
    details.map(|detail| (detail.what, detail.count)).collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub wide: bool,
    pub big_endian: bool,
}

pub const USUAL: Layout = Layout { wide: false, big_endian: false };

impl Layout {
    pub fn encode(self, event: u32, (node, thread): (u16, u16), parameter: i64, time: u64) -> Vec<u8> {
        let (id_bytes, padding) = if self.wide { (8, 4) } else { (4, 0) };
        let fields = [
            (event.into(), id_bytes),
            (node.into(), 2),
            (thread.into(), 2),
            (0, padding),
            (parameter as u64, 8),
            (time, 8),
        ];
        let encode = |(value, bytes): (u64, usize)| match self.big_endian {
            true => value.to_be_bytes()[8 - bytes..].to_vec(),
            false => value.to_le_bytes()[..bytes].to_vec(),
        };
        fields.into_iter().flat_map(encode).collect()
    }
}

/// By (node, thread), each record's definition (its line without the id), parameter and time.
pub type Resolved = BTreeMap<(u16, u16), Vec<(String, i64, u64)>>;

/// Reads a trace in the usual layout.
pub fn resolved(folder: &Path) -> Resolved {
    let (files, mut threads) = (files(folder), Resolved::new());
    for (name, bytes) in files.iter().filter(|(name, _)| name.ends_with(".trc")) {
        let node = name.strip_prefix("tautrace.").and_then(|rest| rest.split('.').next());
        let text =
            String::from_utf8_lossy(&files[&node.map_or("tau.edf".to_owned(), |node| format!("events.{node}.edf"))]);
        let lines: BTreeMap<&str, &str> = text.lines().skip(2).filter_map(|line| line.split_once(' ')).collect();
        for record in bytes.chunks(24) {
            let field =
                |at: usize, size| record[at..at + size].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
            let thread = threads.entry((field(4, 2) as u16, field(6, 2) as u16)).or_default();
            thread.push((lines[&*field(0, 4).to_string()].to_owned(), field(8, 8) as i64, field(16, 8)));
        }
    }
    threads
}

/// One rank's trace from definitions with ids 1, 2 and so on, and records of (id, parameter) a microsecond apart.
pub fn one_rank(definitions: &[&str], records: &[(u32, i64)]) -> Folder {
    threads_of_one_rank(definitions, &[records])
}

/// As [`one_rank`], with the records of each thread.
pub fn threads_of_one_rank(definitions: &[&str], threads: &[&[(u32, i64)]]) -> Folder {
    let folder = Folder::new();
    let lines: String = (1..).zip(definitions).map(|(id, line)| format!("{id} {line}\n")).collect();
    let count = definitions.len() + 1;
    folder.put("events.0.edf", format!("{count} dynamic_trace_events\n{lines}60000 TRACER 0 \"EV_INIT\" none\n"));
    for (thread, &records) in (0..).zip(threads) {
        let all = [(60000, 3)].iter().chain(records).zip(1000..);
        let bytes = all.flat_map(|(&(event, parameter), time)| USUAL.encode(event, (0, thread), parameter, time));
        folder.put(&format!("tautrace.0.0.{thread}.trc"), bytes.collect::<Vec<u8>>());
    }
    folder
}
