//! Threads, GPUs, files, stacks and selections in a written trace.

use std::fs;

use proptest::prelude::*;
use tracekit_core::select::Selection;
use tracekit_core::staging::Destination;
use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, Code, Collective, CollectiveOp, CommId, CopyDirection, Detail, DeviceEvent, EventKind, FileAccess,
    FileOperation, LocationId, LocationKind, Metric, MetricKind, Payload, Root, Stack, StackEntry, ThreadEvent,
    Timeline, Value, ValueType,
};
use tracekit_paraver::write;
use tracekit_testkit::{Facts, Script, Shape, links, proptest_config, valid_trace};

use crate::support::{Output, events, pairs, prv_in, stored};

/// The times and values of a type.
fn series(prv: &str, event_type: u32) -> Vec<(u64, u64)> {
    pairs(prv, event_type).into_iter().map(|[_, _, time, value]| (time, value)).collect()
}

/// By location, the time in each activity but idleness.
fn activities(timeline: &Timeline) -> Vec<[u64; Activity::ALL.len()]> {
    let of_location = |location| {
        let mut stack = CallStack::new(timeline.definitions(), location);
        let (mut times, mut since) = ([0; Activity::ALL.len()], None);
        let scanned = timeline.scan(location, |batch| {
            for event in batch.iter() {
                times[stack.activity() as usize] += event.time - since.replace(event.time).unwrap_or(event.time);
                stack.observe(&event);
            }
            Ok(())
        });
        scanned.unwrap();
        times[Activity::Idle as usize] = 0;
        times
    };
    (0..timeline.definitions().locations.len() as u32).map(LocationId).map(of_location).collect()
}

#[test]
fn a_critical_section_asks_holds_releases_and_frees_inside_its_fork() {
    let trace = Script::with_ranks(1).rank(0, |r| {
        let r = r.enter(1, "!$omp parallel").enter(2, "!$omp critical");
        let r = r.threading(5, ThreadEvent::Acquire { lock: 7, order: None }).call((6, 8), "!$omp critical sblock");
        r.threading(9, ThreadEvent::Release { lock: 7, order: None })
            .leave(10, "!$omp critical")
            .leave(11, "!$omp parallel")
    });
    let prv = Output::of(&trace.timeline()).prv;
    assert_eq!(series(&prv, 60_000_001), [(1, 3), (11, 0)]);
    assert_eq!(series(&prv, 60_000_018), [(1, 1), (11, 0)]);
    assert_eq!(series(&prv, 60_000_006), [(2, 3), (5, 6), (8, 5), (10, 0)]);
    assert_eq!(series(&prv, 60_000_019).len(), 6);
}

#[test]
fn kernels_and_copies_get_types_states_lines_and_a_label() {
    let mut trace = Script::with_streams(&[1], 1)
        .rank(0, |r| r.launch((1, 2), "cuLaunchKernel", 1).launch((3, 20), "cudaMemcpy", 2));
    let copy = DeviceEvent::Copy { direction: CopyDirection::ToHost, bytes: 64 };
    let stream = trace.thread(0, 1).kernel((5, 9), "saxpy", 1).enter(10, "Memcpy DtoH");
    stream
        .event(10, EventKind::Device(DeviceEvent::Launched(2)))
        .event(15, EventKind::Device(copy))
        .leave(15, "Memcpy DtoH");
    let Output { prv, pcf, row, back, .. } = Output::of(&trace.timeline());
    assert_eq!(series(&prv, 63_000_000), [(1, 1), (2, 0), (3, 3), (20, 0)]);
    assert_eq!(series(&prv, 63_000_006), [(5, 3), (9, 0)]);
    assert_eq!(series(&prv, 63_000_004), [(10, 64)]);
    for line in ["1:2:1:1:2:10:15:17", "3:1:1:1:1:1:1:2:1:1:2:5:5:0:49370", "3:2:1:1:2:10:10:1:1:1:1:20:20:64:49371"] {
        assert!(prv.lines().any(|written| written == line), "{line} is not in\n{prv}");
    }
    assert!(pcf.contains("63000006    CUDA kernel execution\nVALUES\n0 End\n3 saxpy\n"), "{pcf}");
    assert!(row.contains("\nCUDA-D1.S1-"), "{row}");
    assert_eq!(back.definitions().locations[1], trace.definitions.locations[1]);
    assert_eq!(links(&back), links(&trace.timeline()));
}

#[test]
fn files_callers_and_samples_read_back() {
    let mut trace = Script::with_ranks(1);
    let (file, main) = (trace.definitions.text("out.dat"), trace.definitions.region("main"));
    trace.definitions.regions[main.index()].source = Some(("a.c".to_owned(), 3));
    let sampled = [StackEntry { function: main, source: Some(trace.definitions.source("a.c", 9)) }.pack()];
    let access = FileAccess {
        operation: FileOperation::Write,
        file: Some(file),
        handle: Some(4),
        bytes: 80,
        offset: None,
        request: None,
    };
    let trace = trace.rank(0, |r| {
        let r = r.enter(0, "main").enter(1, "pwrite64").event(3, EventKind::File(access)).leave(4, "pwrite64");
        r.event(5, EventKind::StackSample(Stack(&sampled))).call((6, 7), "MPI_Finalize").leave(8, "main")
    });
    let Output { prv, pcf, back, .. } = Output::of(&trace.timeline());
    assert_eq!(series(&prv, 40_000_004), [(1, 6), (4, 0)]);
    assert_eq!(
        [70_000_001, 80_000_001, 30_000_000].map(|event_type| series(&prv, event_type)),
        [[(6, 3)], [(6, 3)], [(5, 3)]]
    );
    assert!(pcf.contains("Caller line at level 1\nVALUES\n3 3 (a.c)\n"), "{pcf}");
    assert!(events(&back).contains(&format!("0 1 {:?}", EventKind::File(access))));
    assert_eq!(back.definitions().texts, ["out.dat"]);
    assert_eq!(
        back.definitions().regions[back.definitions().find_region("main").unwrap().index()].source,
        Some(("a.c".to_owned(), 3))
    );
    assert!(back.definitions().sources.contains(&("a.c".to_owned(), 9)));
}

#[test]
fn a_collective_of_another_library_reads_back_and_is_not_mpi_to_paraver() {
    let (operation, payload) = (CollectiveOp::Allreduce, Payload { sent: 8, received: 8 });
    let part = Collective {
        operation,
        communicator: CommId::WORLD,
        root: Root::None,
        sent: 8,
        received: 8,
        payload,
        request: None,
    };
    let trace = (0..2).fold(Script::with_ranks(2), |trace, rank| {
        trace.rank(rank, |r| {
            r.enter(1, "gloo:all_reduce").event(5, EventKind::Collective(part)).leave(5, "gloo:all_reduce")
        })
    });
    let Output { prv, back, .. } = Output::of(&trace.timeline());
    assert_eq!(Facts::of(&back).collectives[0].members, [(0, 1, 5, 8, 8), (1, 1, 5, 8, 8)]);
    assert!(!prv.contains(":50100001:"), "{prv}");
}

#[test]
fn the_time_before_the_first_event_has_no_state() {
    let trace = Script::with_ranks(2).rank(0, |r| r.call((100, 110), "f")).rank(1, |r| r.call((103, 110), "f"));
    assert_eq!(Facts::of(&Output::of(&trace.timeline()).back).states, [(1, 17), (2, 3)].into());
}

#[test]
fn a_metric_row_is_labelled_as_a_thread_and_still_reads_back_as_a_metric() {
    let mut trace = Script::with_threads(&[2]).rank(0, |r| r.call((0, 1), "f"));
    (trace.definitions.locations[1].name, trace.definitions.locations[1].kind) =
        ("power".to_owned(), LocationKind::Metric);
    let Output { row, back, .. } = Output::of(&trace.timeline());
    assert!(row.ends_with("THREAD 1.1.1\nTHREAD 1.1.2 (METRIC power)\n"), "{row}");
    assert_eq!(back.definitions().locations[1], trace.definitions.locations[1]);
}

#[test]
fn completions_and_values_past_the_signed_range_are_counted() {
    let mut trace = Script::with_ranks(2).rank(1, |r| r.recv((0, 5), 0, 1, 8));
    let big = trace.definitions.add_metric(Metric::new("big", MetricKind::Level, ValueType::Unsigned));
    let trace = trace.rank(0, |r| r.isend((1, 2), 1, 1, 8, 9).wait((3, 4), 9).sample(5, big, Value::Unsigned(1 << 63)));
    let findings = Output::of(&trace.timeline()).findings;
    assert_eq!([Code::RecordDropped, Code::ValueChanged].map(|code| findings.count(code)), [1, 1]);
}

#[test]
fn views_are_written_for_what_the_trace_has() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        write(&stored("small/cuda-extrae"), &Destination::new(folder.path().join("x.prv")), true).unwrap().files;
    let views: Vec<_> = files[1..].iter().filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".cfg")).collect();
    assert_eq!(views, ["x.mpi-calls", "x.gpus"]);
}

#[test]
fn an_extrae_trace_through_the_model_keeps_its_own_types_and_values() {
    let types = [
        60_000_001, 60_000_006, 60_000_018, 60_000_019, 60_000_022, 60_000_023, 60_000_024, 60_000_033, 61_000_000,
        63_000_000,
    ];
    for name in ["paraver/extrae-omp-locks", "paraver/extrae-omp-tasks", "paraver/extrae-pthread", "small/cuda-extrae"]
    {
        let (original, timeline) = (fs::read_to_string(prv_in(name)).unwrap(), stored(name));
        let Output { prv, back, .. } = Output::of(&timeline);
        for event_type in types {
            let mut expected = pairs(&original, event_type);
            // A combined `parallel for` names its function twice.
            expected.dedup_by(|next, one| event_type == 60_000_018 && (&next[..2], next[3]) == (&one[..2], one[3]));
            assert_eq!(pairs(&prv, event_type), expected, "{name} {event_type}");
        }
        assert_eq!(Facts::of(&back).calls, Facts::of(&timeline).calls, "{name}");
        assert_eq!(links(&back), links(&timeline), "{name}");
    }
}

#[test]
fn other_vocabularies_keep_their_calls_and_activities() {
    for name in ["newomp", "ompss", "ovni", "nsys2prv"] {
        let timeline = stored(&format!("small/{name}"));
        let back = Output::of(&timeline).back;
        assert_eq!(Facts::of(&back).calls, Facts::of(&timeline).calls, "{name}");
        assert_eq!(activities(&back), activities(&timeline), "{name}");
    }
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn a_hybrid_run_keeps_its_calls_activities_and_links(trace in valid_trace(Shape { ties: false, ..Shape::hybrid() })) {
        let (timeline, back) = (trace.timeline(), Output::of(&trace.timeline()).back);
        prop_assert_eq!(Facts::of(&back).calls, Facts::of(&timeline).calls);
        prop_assert_eq!(Facts::of(&back).messages, Facts::of(&timeline).messages);
        prop_assert_eq!(activities(&back), activities(&timeline));
        prop_assert_eq!(links(&back), links(&timeline));
    }

    #[test]
    fn a_saved_selection_is_the_live_one(trace in valid_trace(Shape::hybrid()), start in 1..300_u64, length in 1..600_u64) {
        let ranks = Some(Vec::from_iter(std::iter::once(0..1)));
        let selection =
            Selection { start_ns: Some(start), end_ns: Some(start + length), ranks, excludes_startup: true, ..Selection::default() };
        let live = selection.apply(&trace.timeline(), Detail::EVERYTHING).unwrap();
        let saved = Output::of(&live).back;
        let outline = |timeline: &Timeline| {
            let (definitions, calls) = (timeline.definitions(), Facts::of(timeline).calls);
            let selected: Vec<_> = definitions.selected_ranks().collect();
            (definitions.start_ns, definitions.excludes_startup, selected, calls, activities(timeline))
        };
        prop_assert_eq!(outline(&saved), outline(&live));
    }
}
