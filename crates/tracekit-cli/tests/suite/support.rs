//! Running the command.

use std::path::Path;

use assert_cmd::Command;
use serde_json::Value;
use tracekit_testkit::testdata;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tracekit");

/// Runs in `folder`, checks the exit status, and returns stdout and stderr. `@x` stands for `testdata/x`.
pub fn run(folder: impl AsRef<Path>, line: &str, status: i32) -> (String, String) {
    let words = line.split(' ').map(|word| word.strip_prefix('@').map_or_else(|| word.into(), testdata));
    let output = Command::new(BINARY).current_dir(folder).args(words).assert().code(status).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

pub fn json(line: &str) -> Value {
    serde_json::from_str(&run(".", &format!("{line} --json"), 0).0).unwrap()
}

/// The readable output with single spaces, whatever the widths of its columns.
pub fn words(line: &str) -> String {
    run(".", line, 0).0.split_whitespace().collect::<Vec<_>>().join(" ")
}
