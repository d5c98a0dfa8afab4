//! Every recorded trace, in every format, against the values of the reference tools.

use std::path::PathBuf;

use serde_json::{Value, json};
use tracekit::{Format, OpenOptions, Trace};
use tracekit_testkit::testdata;

fn cases(format: &str) -> Vec<(PathBuf, Value)> {
    let folders = testdata(format).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let case = |folder: PathBuf| {
        let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).ok()?).unwrap();
        // `made-every-record` has random fields, and only its copy is defined.
        expected.get("regions")?;
        Some((folder.join(expected["trace"].as_str()?), expected))
    };
    let cases: Vec<_> = folders.filter_map(case).collect();
    assert!(cases.len() >= 10);
    cases
}

/// Each call may be off by the rounding of its ends to `tick_ns`.
fn assert_as_expected(trace: &Trace, expected: &Value, tick_ns: u64) {
    let profile = trace.profile().unwrap();
    for (name, values) in expected["regions"].as_object().unwrap() {
        let is_named = |found: &str| found.split_whitespace().eq(name.split(' ')) || found == format!("{name}_thread");
        let regions = || profile.regions.iter().filter(|region| is_named(&region.name));
        let (calls, inclusive) =
            (regions().map(|r| r.calls).sum::<u64>(), regions().map(|r| r.inclusive_ns).sum::<u64>());
        assert_eq!(json!(calls), values[0], "{name} in {trace:?}");
        assert!(inclusive.abs_diff(values[1].as_u64().unwrap()) <= calls * tick_ns + 1, "{name} in {trace:?}");
    }
    if let Some(pairs) = expected.get("pairs") {
        let found = trace.message_matrix().unwrap().pairs;
        let found: Vec<_> =
            found.iter().map(|pair| json!([pair.sender, pair.receiver, pair.messages, pair.bytes])).collect();
        assert_eq!(&json!(found), pairs, "{trace:?}");
    }
}

fn assert_reads_and_converts(format: &str) {
    for (path, expected) in cases(format) {
        let trace = Trace::open(&path).unwrap();
        assert_as_expected(&trace, &expected, 1);
        let found = trace.check().unwrap();
        for code in expected["findings"].as_array().into_iter().flatten() {
            assert!(found.iter().any(|finding| code == finding.code), "{code} in {trace:?}");
        }
        for target in [Format::Otf2, Format::Paraver, Format::Tau, Format::Stf] {
            if expected["targets"].as_array().is_none_or(|targets| targets.contains(&json!(target))) {
                let folder = tempfile::tempdir().unwrap();
                let saved = trace.save(folder.path().join(format!("x.{}", target.extension()))).unwrap();
                let tick_ns = if target == Format::Tau { 1000 } else { 1 };
                assert_as_expected(&Trace::open(&saved.files[0]).unwrap(), &expected, tick_ns);
            }
        }
    }
}

#[test]
fn otf2_traces_keep_their_calls_and_messages_in_every_format() {
    assert_reads_and_converts("otf2");
}

#[test]
fn paraver_traces_keep_their_calls_and_messages_in_every_format() {
    assert_reads_and_converts("paraver");
}

#[test]
fn tau_traces_keep_their_calls_and_messages_in_every_format() {
    assert_reads_and_converts("tau");
}

#[test]
fn states_have_paramedirs_totals_also_after_a_trip_through_otf2() {
    for (path, expected) in cases("paraver") {
        let (trace, folder) = (Trace::open(&path).unwrap(), tempfile::tempdir().unwrap());
        let through_otf2 = Trace::open(&trace.save(folder.path().join("x.otf2")).unwrap().files[0]).unwrap();
        let [read, converted] = [trace, through_otf2].map(|trace| {
            let states = trace.profile().unwrap().states.into_iter();
            Value::from_iter(states.map(|state| (state.value.to_string(), state.time_ns)))
        });
        assert_eq!(converted, read, "{path:?}");
        // The twins of Score-P's runs have no reference totals.
        if let Some(reference) = expected.get("states") {
            assert_eq!(&read, reference, "{path:?}");
        }
    }
}

#[test]
fn output_is_the_same_for_any_threads_and_memory() {
    fn contents(path: &std::path::Path) -> Vec<Vec<u8>> {
        let Ok(entries) = path.read_dir() else { return vec![std::fs::read(path).unwrap()] };
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().flat_map(|path| contents(path)).collect()
    }
    for input in ["otf2/eztrace-zoo", "paraver/extrae-split", "tau/tau-threads-merged"] {
        for name in ["x.otf2", "x.prv.gz", "x.tau", "x.stf"] {
            let [first, second] = [(1, 1 << 30), (5, 0)].map(|(threads, memory)| {
                let folder = tempfile::tempdir().unwrap();
                let trace = OpenOptions::new().threads(threads).memory(memory).open(testdata(input)).unwrap();
                (trace.save(folder.path().join(name)).unwrap().findings, contents(folder.path()))
            });
            assert!(first == second, "{input} to {name}");
        }
    }
}
