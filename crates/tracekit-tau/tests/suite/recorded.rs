//! Traces that TAU recorded, against the reference values and TAU's own profiles of the same runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tracekit_core::{Context, Detail, Input, MetricKind};
use tracekit_tau::{Reader, traces_in};
use tracekit_testkit::{Facts, testdata, tiny_context, with_threads};

use crate::support::{Folder, cases, files, one_rank, open, open_in, sample, timeline};

fn all_samples() -> Vec<PathBuf> {
    let folders: Vec<_> = fs::read_dir(testdata("tau")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 16);
    folders
}

fn values(facts: &Facts, rank: u32, metric: &str) -> Vec<f64> {
    facts.samples[&((rank, 0), metric.to_owned())].iter().map(|sample| sample.1).collect()
}

#[test]
fn calls_and_messages_equal_the_reference_values() {
    for folder in all_samples() {
        let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let facts = Facts::of(&timeline(&folder));
        let (mut regions, mut pairs) = (BTreeMap::<_, [u64; 2]>::new(), BTreeMap::<_, [u64; 2]>::new());
        for call in &facts.calls {
            // The reference values do not tell the two apart, as Paraver does not.
            let total = regions.entry(call.name.replace("MPI_Init_thread", "MPI_Init")).or_default();
            *total = [total[0] + 1, total[1] + call.end - call.begin];
        }
        assert_eq!(json!(regions), expected["regions"], "{folder:?}");
        for message in &facts.messages {
            let total = pairs.entry((message.sender, message.receiver)).or_default();
            *total = [total[0] + 1, total[1] + message.bytes];
        }
        let pairs: Vec<_> = pairs.iter().map(|(pair, total)| json!([pair.0, pair.1, total[0], total[1]])).collect();
        assert_eq!(expected.get("pairs"), (facts.unmatched == 0).then_some(&json!(pairs)), "{folder:?}");
    }
}

#[test]
fn each_thread_agrees_with_the_profile_that_tau_wrote() {
    let facts = Facts::of(&timeline(&sample("tau-threads")));
    for place in (0..2).flat_map(|rank| (0..5).map(move |thread| (rank, thread))) {
        let profile =
            fs::read_to_string(sample("tau-threads").join(format!("profile.{}.0.{}", place.0, place.1))).unwrap();
        let timers: Vec<_> =
            profile.lines().filter_map(|line| line.split_once(" GROUP=")?.0.rsplit_once('"')).collect();
        assert!(!timers.is_empty());
        for (name, numbers) in timers {
            let name = name[1..].trim().trim_end_matches("()");
            let numbers: Vec<f64> = numbers.split_whitespace().map(|number| number.parse().unwrap()).collect();
            let calls = facts.calls.iter().filter(|call| call.place == place && call.name == name);
            let durations: Vec<u64> = calls.map(|call| call.end - call.begin).collect();
            let found = (durations.len() as f64, durations.iter().sum::<u64>() as f64 / 1000.0);
            assert_eq!(found, (numbers[0], numbers[3]), "{name} on {place:?}");
        }
    }
}

#[test]
fn merging_and_the_layout_make_no_difference() {
    let forms = [
        ("tau-ring", "tau-ring-merged"),
        ("tau-ring", "made-ring-24be"),
        ("tau-ring", "made-ring-32le"),
        ("tau-ring", "made-ring-32be"),
        ("tau-flush", "tau-flush-merged"),
        ("tau-threads", "tau-threads-merged"),
        ("tau-counters", "tau-counters-merged"),
    ];
    for (unmerged, merged) in forms {
        let spilled =
            with_threads(3, || open_in(&sample(merged), &tiny_context()).timeline(Detail::EVERYTHING).unwrap());
        assert_eq!(Facts::of(&spilled), Facts::of(&timeline(&sample(unmerged))), "{merged}");
        assert_eq!(spilled.definitions().hosts, ["vm"]);
    }
}

#[test]
fn every_detail_has_the_same_calls() {
    let reader = open(&sample("tau-flush"));
    let [calls, all] = [Detail::CALLS, Detail::EVERYTHING].map(|detail| Facts::of(&reader.timeline(detail).unwrap()));
    assert_eq!(calls.calls, all.calls);
    assert!(calls.messages.is_empty() && calls.samples.is_empty());
}

#[test]
fn a_user_event_is_the_middle_of_its_three_records() {
    let facts = Facts::of(&timeline(&sample("tau-counters")));
    assert_eq!(values(&facts, 1, "residual"), [1.0, 2.0, -3.0, 0.0, 1e12, 0.0]);
    assert_eq!(values(&facts, 1, "queue \"depth\""), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(values(&facts, 1, "TauTraceClockOffsetStart"), [0.0]);
}

#[test]
fn a_flush_may_fall_inside_a_user_event() {
    let facts = Facts::of(&timeline(&sample("tau-flush")));
    assert_eq!(values(&facts, 1, "Message size received in wait"), [2048.0; 20]);
}

#[test]
fn a_user_event_of_one_record_keeps_its_value() {
    let folder = one_rank(&["TAUEVENT 0 \"heat\" TriggerValue"], &[(1, 5), (1, 7), (1, 0), (1, 9), (1, 0), (1, 0)]);
    let timeline = timeline(&folder.path);
    assert_eq!(values(&Facts::of(&timeline), 0, "heat"), [5.0, 7.0, 9.0]);
    assert_eq!(cases(&timeline.findings(), "record-dropped").into_values().collect::<Vec<_>>(), [1]);
}

#[test]
fn a_monotonic_counter_is_a_running_total() {
    let timeline = timeline(&sample("tau-metrics"));
    let metric = timeline.definitions().metrics.iter().find(|metric| metric.name == "CPU_TIME").unwrap();
    assert_eq!(metric.kind, MetricKind::Total);
    assert_eq!(values(&Facts::of(&timeline), 1, "CPU_TIME")[..3], [6327.0, 6765.0, 29035.0]);
}

#[test]
fn a_size_above_64_mib_comes_from_the_user_event() {
    let facts = Facts::of(&timeline(&sample("tau-limits")));
    assert_eq!(facts.messages.iter().map(|message| message.bytes).max(), Some(67_108_869));
    assert_eq!(facts.unmatched, 1, "MPI_Mrecv writes no record");
}

#[test]
fn metadata_names_the_run() {
    for name in ["tau-threads", "tau-threads-merged"] {
        let metadata = open(&sample(name)).metadata().unwrap();
        assert_eq!((metadata.processes, metadata.locations, &metadata.hosts[..]), (2, 10, &["vm".to_owned()][..]));
        assert!(metadata.properties.contains(&("TAU Version".to_owned(), "2.35.2-git".to_owned())));
        assert_eq!((metadata.files.len(), metadata.missing.len()), (files(&sample(name)).len(), 0));
    }
}

#[test]
fn an_unmerged_set_hides_merged_files_and_any_of_its_files_opens_it() {
    let folder = Folder::copy_of("tau-ring");
    files(&sample("tau-flush-merged")).iter().for_each(|(name, bytes)| folder.put(name, bytes));
    assert_eq!(traces_in(&folder.path).unwrap(), [folder.path.join("tautrace.0.0.0.trc")]);
    let ranks =
        |name| Reader::open(&folder.path.join(name), &Context::default()).unwrap().metadata().unwrap().processes;
    assert_eq!(["events.2.edf", "tautrace.3.0.0.trc", "tau.edf", "tau.trc"].map(ranks), [4, 4, 2, 2]);
}

#[test]
fn a_merged_file_of_any_name_finds_tau_edf() {
    let folder = Folder::copy_of("tau-ring-merged");
    fs::rename(folder.path.join("tau.trc"), folder.path.join("app.trc")).unwrap();
    for name in ["app.trc", "tau.edf"] {
        let reader = Reader::open(&folder.path.join(name), &Context::default()).unwrap();
        assert_eq!(reader.timeline(Detail::CALLS).unwrap().definitions().processes.len(), 4);
    }
}

#[test]
fn definitions_read_the_same_however_an_editor_saved_them() {
    let clean = Facts::of(&timeline(&sample("tau-counters-merged")));
    let variants: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\n\n"),
        |text| text.trim_end().to_owned(),
        |text| text.replace("EntryExit\n", "ENTRYEXIT  \n"),
    ];
    for variant in variants {
        let folder = Folder::copy_of("tau-counters-merged");
        folder.edit("tau.edf", |bytes| *bytes = variant(str::from_utf8(bytes).unwrap()).into());
        assert_eq!(Facts::of(&timeline(&folder.path)), clean);
    }
}

#[test]
fn names_may_hold_line_breaks_and_source_positions() {
    let definitions = ["My Group | Second 0 \"two\nlines \" EntryExit", "TAU_DEFAULT 0 \"f [{f.c} {31,0}]\" EntryExit"];
    let folder = one_rank(&definitions, &[(1, 1), (1, -1)]);
    let timeline = timeline(&folder.path);
    let regions: Vec<_> = timeline.definitions().regions.iter().map(|it| (&*it.name, it.source.clone())).collect();
    assert_eq!(regions, [("two\nlines", None), ("f [{f.c} {31,0}]", Some(("f.c".to_owned(), 31)))]);
}
