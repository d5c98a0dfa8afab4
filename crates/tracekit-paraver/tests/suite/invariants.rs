//! What must not show in the result: blocks, threads, memory, line endings, and what was asked for before.

use std::fs;

use proptest::prelude::*;
use tracekit_core::{Context, Detail, Input};
use tracekit_paraver::Reader;
use tracekit_testkit::{Shape, proptest_config, tiny_context, valid_trace, with_threads};

use crate::support::{Output, events, file, prv_in, read};

/// The smallest block, which a tiny budget gives.
const BLOCK_BYTES: usize = 256 << 10;

/// The text with a comment before its records, of a length that makes the first block end `at` bytes into them.
fn with_block_ending_at(prv: &str, at: usize) -> String {
    let (preamble, records) = prv.split_at(prv.find("\n1:").or(prv.find("\n2:")).unwrap() + 1);
    let filler = "x".repeat(BLOCK_BYTES - at % records.len().min(BLOCK_BYTES / 2));
    format!("{preamble}#{filler}\n{records}")
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn events_and_bytes_do_not_depend_on_blocks_threads_memory_or_line_endings(
        trace in prop_oneof![valid_trace(Shape::default()), valid_trace(Shape::hybrid())],
        at: usize,
    ) {
        let prv = Output::of(&trace.timeline()).prv;
        let whole = read("x.prv", &prv, &Context::default()).unwrap();
        let expected = (events(&whole), Output::of(&whole).prv);
        for text in [with_block_ending_at(&prv, at), prv.replace('\n', "\r\n")] {
            let found = with_threads(3, || {
                let timeline = read("x.prv", &text, &tiny_context()).unwrap();
                (events(&timeline), Output::of(&timeline).prv)
            });
            prop_assert_eq!(&found, &expected);
        }
    }
}

#[test]
fn a_recorded_trace_has_the_same_events_with_crlf() {
    let text = fs::read_to_string(prv_in("paraver/extrae-sendrecv")).unwrap();
    let [plain, windows] = [text.clone(), text.replace('\n', "\r\n")]
        .map(|text| events(&read("x.prv", text, &Context::default()).unwrap()));
    assert!(plain == windows);
}

#[test]
fn a_scan_serves_later_details_without_the_file_and_without_showing() {
    let original = prv_in("paraver/extrae-omp-tasks");
    let (_folder, path) = file("x.prv", fs::read(&original).unwrap());
    for extension in ["pcf", "row"] {
        fs::copy(original.with_extension(extension), path.with_extension(extension)).unwrap();
    }
    let reader = Reader::open(&path, &Context::default()).unwrap();
    reader.timeline(Detail::CALLS).unwrap();
    reader.timeline(Detail::COMMUNICATION).unwrap();
    fs::remove_file(&path).unwrap();

    for detail in [Detail::CALLS, Detail::RELATIONS, Detail::STACKS | Detail::COUNTERS, Detail::EVERYTHING] {
        let fresh = Reader::open(&original, &Context::default()).unwrap().timeline(detail).unwrap();
        let [reused, fresh] = [reader.timeline(detail).unwrap(), fresh].map(|timeline| {
            let mut events = events(&timeline);
            events.retain(|event| !event.ends_with("Mark"));
            (events, timeline.findings().list(timeline.definitions()), timeline.definitions().clone())
        });
        assert!(reused == fresh, "{detail:?}");
    }
}
