//! Damage is refused by file and place, and salvaging keeps the rest.

use proptest::prelude::*;
use tracekit_core::{Code, Detail, Error, ErrorKind, Input, Place, Timeline};
use tracekit_testkit::{Call, Facts, proptest_config, salvaging_context, testdata};

use crate::support::{Folder, USUAL, files, one_rank, open, open_in, sample, timeline};

fn refusal(folder: &Folder) -> Error {
    let reader = open(&folder.path);
    reader.metadata().expect("metadata even of a damaged trace");
    let read = reader.timeline(Detail::EVERYTHING).and_then(|timeline| tracekit_core::merge::by_time(&timeline));
    read.map(drop).unwrap_err()
}

fn assert_refused(folder: &Folder, code: Code, file: &str) {
    let error = refusal(folder);
    assert_eq!(
        (error.kind(), error.damage(), error.path()),
        (ErrorKind::Damaged, Some(code), Some(&*folder.path.join(file)))
    );
}

/// Also checks that a salvaged copy, in either form, is a sound trace with the same calls.
fn salvaged(folder: &Folder) -> (Timeline, Facts) {
    let reader = open_in(&folder.path, &salvaging_context());
    let salvaged = reader.timeline(Detail::EVERYTHING).unwrap();
    let facts = Facts::of(&salvaged);
    for merged in [false, true] {
        let copy = Folder::new();
        reader.copy_as(&copy.destination(), merged).unwrap();
        assert_eq!(Facts::of(&timeline(&copy.path)).calls, facts.calls);
    }
    (salvaged, facts)
}

fn whole(name: &str) -> Facts {
    Facts::of(&timeline(&sample(name)))
}

fn apart_from(rank: u32, facts: &Facts) -> Vec<&Call> {
    facts.calls.iter().filter(|call| call.place.0 != rank).collect()
}

#[test]
fn a_file_cut_anywhere_is_truncated_and_keeps_what_precedes_the_cut() {
    let whole = whole("tau-ring");
    for length in [0, 1, 23, 24, 48, 72, 24 * 40, 24 * 40 + 7] {
        let folder = Folder::copy_of("tau-ring");
        folder.edit("tautrace.2.0.0.trc", |bytes| bytes.truncate(length));
        assert_refused(&folder, Code::TruncatedFile, "tautrace.2.0.0.trc");
        assert_eq!(refusal(&folder).place(), Some(Place::Byte(length as u64 / 24 * 24)));
        let (_, facts) = salvaged(&folder);
        let begins =
            |facts: &Facts| facts.calls.iter().filter(|it| it.place.0 == 2).map(|it| it.name.clone()).collect();
        let (kept, all): (Vec<_>, Vec<_>) = (begins(&facts), begins(&whole));
        assert!(all.starts_with(&kept) && kept.is_empty() == (length <= 48), "{length}");
        assert_eq!(apart_from(2, &facts).len(), apart_from(2, &whole).len());
    }
}

#[test]
fn a_merged_file_cut_between_records_is_truncated() {
    let folder = Folder::copy_of("tau-ring-merged");
    folder.edit("tau.trc", |bytes| bytes.truncate(24 * 200));
    assert_refused(&folder, Code::TruncatedFile, "tau.trc");
    let (timeline, facts) = salvaged(&folder);
    assert!(!facts.messages.is_empty() && timeline.findings().count(Code::UnclosedRegion) >= 4);
}

#[test]
fn a_missing_rank_keeps_the_numbers_of_the_others() {
    let whole = whole("tau-ring");
    let cases: [(u32, &[&str]); 2] = [(3, &["tautrace.3.0.0.trc"]), (1, &["tautrace.1.0.0.trc", "events.1.edf"])];
    for (rank, names) in cases {
        let folder = Folder::copy_of("tau-ring");
        names.iter().for_each(|name| folder.remove(name));
        assert_refused(&folder, Code::MissingFile, names[0]);
        assert_eq!(open(&folder.path).metadata().unwrap().missing.len(), names.len());
        let (timeline, facts) = salvaged(&folder);
        assert_eq!(timeline.definitions().processes.len(), 4);
        let places = |facts| apart_from(rank, facts).iter().map(|call| call.place).collect::<Vec<_>>();
        assert_eq!(places(&facts), places(&whole));
    }
}

#[test]
fn messages_to_ranks_past_the_last_file_are_counted() {
    let folder = Folder::copy_of("tau-ring");
    ["tautrace.3.0.0.trc", "events.3.edf"].iter().for_each(|name| folder.remove(name));
    let timeline = timeline(&folder.path);
    let lost = whole("tau-ring").messages.len() - Facts::of(&timeline).messages.len();
    assert!(lost > 0);
    assert_eq!(timeline.findings().count(Code::PeerOutsideCommunicator), lost as u64);
}

#[test]
fn without_definitions_calls_and_messages_survive_under_invented_names() {
    for (name, file) in [("tau-flush", "events.1.edf"), ("tau-flush-merged", "tau.edf")] {
        let folder = Folder::copy_of(name);
        folder.remove(file);
        assert_refused(&folder, Code::MissingFile, file);
        let ((_, facts), whole) = (salvaged(&folder), whole(name));
        let spans = |facts: &Facts| facts.calls.iter().map(|it| (it.place, it.begin, it.end)).collect::<Vec<_>>();
        assert_eq!(spans(&facts), spans(&whole));
        assert_eq!((facts.messages.len(), facts.unmatched), (whole.messages.len(), 0));
        assert!(facts.calls.last().unwrap().name.starts_with("event "));
    }
}

#[test]
fn the_ids_of_an_older_merge_are_told_by_their_records() {
    let timeline =
        open_in(&testdata("small/tau-merged-no-edf"), &salvaging_context()).timeline(Detail::EVERYTHING).unwrap();
    let facts = Facts::of(&timeline);
    let messages: Vec<_> = facts.messages.iter().map(|it| (it.sender, it.receiver, it.bytes)).collect();
    assert_eq!((messages, facts.unmatched, facts.calls.len()), (vec![(0, 1, 19)], 0, 6));
    assert_eq!(timeline.findings().count(Code::TruncatedFile), 0);
}

#[test]
fn a_tail_of_zeros_is_a_cut() {
    let folder = Folder::copy_of("tau-ring");
    folder.edit("tautrace.2.0.0.trc", |bytes| {
        bytes.truncate(24 * 40);
        bytes.resize(100_000, 0);
    });
    assert_refused(&folder, Code::TruncatedFile, "tautrace.2.0.0.trc");
    assert_eq!(refusal(&folder).place(), Some(Place::Byte(24 * 40)));
    assert_eq!(salvaged(&folder).0.findings().count(Code::TimeReversal), 0);
}

#[test]
fn a_changed_node_number_adds_no_ranks() {
    for record in [0, 100] {
        let folder = Folder::copy_of("tau-ring-merged");
        folder.edit("tau.trc", |bytes| bytes[24 * record + 4..][..2].fill(0xff));
        assert_refused(&folder, Code::MalformedRecord, "tau.trc");
        assert_eq!(refusal(&folder).place(), Some(Place::Byte(24 * record as u64)));
        assert_eq!(salvaged(&folder).0.definitions().processes.len(), 4);
    }
}

#[test]
fn definitions_cut_anywhere_are_truncated_and_lose_no_call() {
    let (calls, text) = (whole("tau-ring").calls.len(), files(&sample("tau-ring")).remove("events.0.edf").unwrap());
    let line_end = text.iter().enumerate().filter(|(_, byte)| **byte == b'\n').nth(5).unwrap().0;
    for length in [0, line_end + 1, line_end, line_end - 3, line_end + 14, text.len() - 3] {
        let folder = Folder::copy_of("tau-ring");
        folder.put("events.0.edf", &text[..length]);
        assert_refused(&folder, Code::TruncatedFile, "events.0.edf");
        assert_eq!(salvaged(&folder).1.calls.len(), calls);
    }
}

#[test]
fn a_malformed_definition_is_named_by_its_line() {
    let kind_over_two_lines = "G 0 \"g \" Entry\nExit";
    for bad in ["nonsense", kind_over_two_lines] {
        let folder = one_rank(&["G 0 \"f \" EntryExit", bad], &[(1, 1), (1, -1)]);
        assert_refused(&folder, Code::MalformedRecord, "events.0.edf");
        assert_eq!(refusal(&folder).place(), Some(Place::Line(3)));
        assert_eq!(salvaged(&folder).1.calls.len(), 1);
    }
}

#[test]
fn a_malformed_record_is_named_by_its_offset_and_skipped_alone() {
    for bad in [USUAL.encode(1, (0, 0), 2, 1002), USUAL.encode(1, (0, 0), 1, u64::MAX)] {
        let folder = one_rank(&["G 0 \"f \" EntryExit"], &[(1, 1), (1, 1), (1, -1)]);
        folder.edit("tautrace.0.0.0.trc", |bytes| bytes[48..72].copy_from_slice(&bad));
        assert_refused(&folder, Code::MalformedRecord, "tautrace.0.0.0.trc");
        assert_eq!(refusal(&folder).place(), Some(Place::Byte(48)));
        assert_eq!(open(&folder.path).copy(&Folder::new().destination()).unwrap_err().place(), Some(Place::Byte(48)));
        let (_, facts) = salvaged(&folder);
        assert_eq!(facts.calls.iter().map(|call| (call.begin, call.end)).collect::<Vec<_>>(), [(1000, 3000)]);
    }
}

#[test]
fn undefined_and_unknown_records_are_counted() {
    let folder = one_rank(&["TRACER 0 \"CONT_EVENT\" none"], &[(1, 0), (9, 0), (9, 0)]);
    let timeline = timeline(&folder.path);
    Facts::of(&timeline);
    assert_eq!([Code::UnknownRecord, Code::UndefinedReference].map(|code| timeline.findings().count(code)), [1, 2]);
}

#[test]
fn a_name_past_the_limit_is_refused() {
    let folder = one_rank(&[&format!("G 0 \"{}\" EntryExit", "x".repeat(2 << 20))], &[]);
    let error = open_in(&folder.path, &salvaging_context()).metadata().unwrap_err();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Limit, Some(Place::Line(2))));
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn changed_bytes_never_stop_a_salvage(
        file in prop::sample::select(vec!["tautrace.1.0.0.trc", "events.1.edf"]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..40),
    ) {
        let folder = Folder::copy_of("tau-limits");
        folder.edit(file, |bytes| changes.iter().for_each(|(at, byte)| *at.get_mut(bytes) = *byte));
        let salvaged = open_in(&folder.path, &salvaging_context()).timeline(Detail::EVERYTHING).unwrap();
        let output = Folder::new();
        tracekit_tau::write(&salvaged, &output.destination(), false).unwrap();
        let intact = |facts: &Facts| apart_from(1, facts).len();
        prop_assert_eq!(intact(&Facts::of(&timeline(&output.path))), intact(&whole("tau-limits")));
    }
}

#[test]
fn definitions_whose_lines_end_in_cr_alone_are_refused_for_that() {
    let folder = Folder::copy_of("tau-counters");
    folder.edit("events.0.edf", |text| text.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r'));
    let error = open(&folder.path).timeline(Detail::CALLS).err().unwrap();
    assert!(error.to_string().contains("CR alone"), "{error}");
}
