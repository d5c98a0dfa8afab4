use std::fs;

use tempfile::TempDir;
use tracekit_core::{Context, Detail, Input, Result, Timeline};
use tracekit_testkit::Facts;

/// A folder with these files, as `rank0.json` onwards.
pub fn folder_of(files: &[impl AsRef<[u8]>]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (index, text) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("rank{index}.json")), text).unwrap();
    }
    folder
}

pub fn read_in(text: impl AsRef<[u8]>, context: &Context) -> Result<Timeline> {
    let folder = folder_of(&[text]);
    tracekit_chrome::open(&folder.path().join("rank0.json"), context)?.timeline(Detail::EVERYTHING)
}

pub fn read(text: impl AsRef<[u8]>) -> Timeline {
    read_in(text, &Context::default()).unwrap()
}

pub fn read_ranks(files: &[String]) -> Result<Timeline> {
    tracekit_chrome::open(folder_of(files).path(), &Context::default())?.timeline(Detail::EVERYTHING)
}

/// Each call as `rank.thread name begin-end`, in nanoseconds.
pub fn calls(timeline: &Timeline) -> Vec<String> {
    let calls = Facts::of(timeline).calls.into_iter();
    calls.map(|call| format!("{}.{} {} {}-{}", call.place.0, call.place.1, call.name, call.begin, call.end)).collect()
}

/// A complete event on the first thread, in microseconds.
pub fn span(name: &str, time: u64, duration: u64) -> String {
    format!(r#"{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{time},"dur":{duration}}}"#)
}
