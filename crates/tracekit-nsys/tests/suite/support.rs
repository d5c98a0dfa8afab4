use std::path::Path;

use tracekit_core::{Context, Detail, Input, Result, Timeline};
use tracekit_testkit::Facts;

/// The `globalTid` of the first thread of process 1. That of process N is N times this.
pub const THREAD: i64 = 1 << 24 | 1;
/// The `globalPid` of process 1.
pub const PROCESS: i64 = 1 << 24;

pub fn open(path: &Path, context: &Context) -> Result<Timeline> {
    tracekit_nsys::open(path, context)?.timeline(Detail::EVERYTHING)
}

/// Reads a database that `statements` fill. The names get the ids 1, 2 and so on.
pub fn read_in(names: &[&str], statements: &str, context: &Context) -> Result<Timeline> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a name?with#signs%20.sqlite");
    let connection = rusqlite::Connection::open(&path).unwrap();
    connection
        .execute_batch("PRAGMA synchronous = OFF; CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value)")
        .unwrap();
    for name in names {
        connection.execute("INSERT INTO StringIds(value) VALUES (?)", [name]).unwrap();
    }
    connection.execute_batch(statements).unwrap();
    drop(connection);
    open(&path, context)
}

pub fn read(names: &[&str], statements: &str) -> Timeline {
    read_in(names, statements, &Context::default()).unwrap()
}

/// The statements that make a table.
pub fn table(name: &str, columns: &str, rows: &str) -> String {
    format!("CREATE TABLE {name}({columns}); INSERT INTO {name} VALUES {rows};")
}

/// Each call as `rank.thread name begin-end`.
pub fn calls(timeline: &Timeline) -> Vec<String> {
    let calls = Facts::of(timeline).calls.into_iter();
    calls.map(|call| format!("{}.{} {} {}-{}", call.place.0, call.place.1, call.name, call.begin, call.end)).collect()
}
