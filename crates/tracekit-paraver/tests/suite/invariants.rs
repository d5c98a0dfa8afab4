//! What must not show in the result: blocks, threads, memory, line endings, and what was asked for before.

use std::fs;

use proptest::prelude::*;
use tracekit_core::{Context, Detail, EventKind, FileAccess, FileOperation, Input, Progress};
use tracekit_paraver::Reader;
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

use crate::support::{Output, events, file, prv_in, read};

/// The smallest block, which a tiny budget gives.
const BLOCK_BYTES: usize = 128 << 10;

/// The text with a comment before its records, of a length that makes the first block end `at` bytes into them.
fn with_block_ending_at(prv: &str, at: usize) -> String {
    let (preamble, records) = prv.split_at(prv.find("\n1:").or(prv.find("\n2:")).unwrap() + 1);
    let filler = "x".repeat(BLOCK_BYTES - at % records.len().min(BLOCK_BYTES / 2));
    format!("{preamble}#{filler}\n{records}")
}

proptest! {
    #![proptest_config(proptest_config(12))]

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

fn with_budget(bytes: usize) -> Context {
    Context::new(bytes, std::env::temp_dir(), false, Progress::default())
}

/// With no budget the rows go through the spool, and with one they are merged in windows for as long as it lasts.
fn assert_same_output(trace: &Script, budgets: &[usize]) {
    let output = |budget| {
        let Output { prv, pcf, findings, .. } = Output::of(&trace.timeline_in(&with_budget(budget)));
        (prv, pcf, findings.list(&trace.definitions))
    };
    let spooled = output(0);
    for &budget in budgets {
        assert!(with_threads(3, || output(budget)) == spooled, "{budget}");
    }
}

#[test]
fn windows_give_the_bytes_of_the_spool_whether_or_not_they_are_given_up() {
    const STEPS: u64 = 3000;
    let ring = |before: fn(Script) -> Script| {
        let mut trace = before(Script::with_ranks(3));
        for (rank, step) in (0..3).flat_map(|rank| (1..=STEPS).map(move |step| (rank, step))) {
            let (time, thread) = (step * 100 + u64::from(rank % 2), trace.thread(rank, 0));
            let thread = thread.irecv((time, time + 1), step).send((time + 1, time + 5), (rank + 1) % 3, 1, 8);
            let thread =
                thread.call((time + 6, time + 9), "f").wait_receive((time + 9, time + 20), step, (rank + 2) % 3, 1, 8);
            thread.collective((time + 30, time + 40), "MPI_Barrier", None, 0, None);
        }
        trace
    };
    let budgets = [3 << 20, Context::DEFAULT_MEMORY];
    assert_same_output(&ring(|trace| trace), &budgets);

    let long_message = ring(|trace| trace.rank(0, |r| r.send((1, 2), 1, 9, 8)));
    assert_same_output(&long_message.rank(1, |r| r.recv((STEPS * 200, STEPS * 200), 0, 9, 8)), &budgets);

    let access =
        FileAccess { operation: FileOperation::Read, file: None, handle: None, bytes: 1, offset: None, request: None };
    let late_fact = ring(|trace| trace.rank(0, |r| r.enter(0, "main")));
    assert_same_output(
        &late_fact.rank(0, |r| r.event(STEPS * 200, EventKind::File(access)).leave(STEPS * 200, "main")),
        &budgets,
    );
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn windows_give_the_bytes_of_the_spool(trace in valid_trace(Shape { cancels: true, flushes: true, ..Shape::default() })) {
        assert_same_output(&trace, &[Context::DEFAULT_MEMORY]);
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
