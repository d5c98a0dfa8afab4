//! Threads, GPUs, one-sided calls, files and stacks: what is read of them, and that writing keeps it.

use proptest::prelude::*;
use tracekit_core::{
    Attribute, AttributeValue, Code, CopyDirection, DeviceEvent, EventKind, FileAccess, FileOperation, Paradigm,
    RegionRole, ThreadEvent, Timeline, Value,
};
use tracekit_testkit::{Facts, Script, Shape, assert_same_run, event_counts, proptest_config, valid_trace};

use crate::{picked_events, read_case, trip};

const HYBRID_CASES: [&str; 16] = [
    "otf2/scorep-callpaths",
    "otf2/scorep-collectives",
    "otf2/scorep-io",
    "otf2/scorep-omp-imbalance",
    "otf2/scorep-omp-locks",
    "otf2/scorep-omp-tasks",
    "otf2/scorep-pthread",
    "otf2/scorep-rma-fence",
    "otf2/scorep-rma-pscw-lock",
    "otf2/scorep-sampled",
    "otf2/made-gpu-stream",
    "small/cuda-scorep",
    "small/metric-scope",
    "small/overlapping-kernels",
    "small/posix-write",
    "small/task-switch",
];

#[test]
fn recorded_runs_come_back_whole() {
    for case in HYBRID_CASES {
        let original = read_case(case);
        let trip = trip(&original);
        assert_same_run(&trip.back, &original, case);
        assert_eq!(
            trip.written.count(Code::RecordDropped) + trip.back.findings().count(Code::RecordDropped),
            0,
            "{case}"
        );
    }
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn hybrid_traces_come_back_whole_and_without_findings(
        script in any::<bool>().prop_flat_map(|states| valid_trace(Shape { states, ..Shape::hybrid() })),
    ) {
        let trip = trip(&script.timeline());
        assert_same_run(&trip.back, &script.timeline(), "generated");
        prop_assert_eq!(trip.written.list(&script.definitions), []);
        prop_assert_eq!(trip.back.findings().list(&script.definitions), []);
    }
}

/// The counts are those of `otf2-print`.
#[test]
fn score_ps_records_become_events() {
    let expected = [
        ("omp-locks", "Fork", 18),
        ("omp-locks", "TeamBegin", 54),
        ("omp-tasks", "TaskCreate", 66),
        ("omp-tasks", "TaskEnd", 66),
        ("pthread", "Create", 4),
        ("pthread", "Joined", 4),
        ("rma-fence", "Put", 16),
        ("rma-fence", "Get", 16),
        ("sampled", "StackSample", 207),
    ];
    for (case, name, count) in expected {
        let counts = event_counts(&read_case(&format!("otf2/scorep-{case}")));
        assert_eq!(counts.get(name), Some(&count), "{name} in {case}");
    }
}

#[test]
fn kernels_that_overlap_on_a_stream_keep_their_length() {
    let timeline = read_case("small/overlapping-kernels");
    let calls = Facts::of(&timeline).calls;
    let time_in = |name| calls.iter().filter(|call| call.name == name).map(|call| call.end - call.begin).sum::<u64>();
    assert_eq!([time_in("k1"), time_in("k2")], [3776, 2000]);
    assert!(timeline.definitions().locations.iter().any(|location| location.is_overflow));
    assert_eq!(timeline.findings().count(Code::MismatchedLeave), 0);
}

#[test]
fn each_sensor_of_a_recorder_is_a_metric_with_its_scope() {
    let scopes = |timeline: &Timeline| -> Vec<_> {
        timeline.definitions().metrics.iter().filter_map(|metric| metric.scope.clone()).collect()
    };
    let timeline = read_case("small/metric-scope");
    let read = scopes(&timeline);
    assert_eq!(read, ["socket 0", "socket 1"]);
    assert_eq!(scopes(&trip(&timeline).back), read);
}

/// The table of `formats/otf2.md`, for rank 1, which is the root. A block has 400 bytes.
#[test]
fn score_ps_collective_sizes_become_those_of_the_buffers_and_are_written_as_they_were() {
    let sizes = |timeline: &Timeline| {
        picked_events(timeline, 1, |_, kind| match kind {
            EventKind::Collective(part) => {
                Some((part.operation.name(), (part.sent, part.received), (part.payload.sent, part.payload.received)))
            }
            _ => None,
        })
    };
    let timeline = read_case("otf2/scorep-collectives");
    let (read, written) = (sizes(&timeline), sizes(&trip(&timeline).back));
    let expected = [
        ("bcast", (1600, 400), (400, 0)),
        ("reduce", (400, 1600), (0, 400)),
        ("gather", (400, 1600), (400, 1600)),
        ("allreduce", (1600, 1600), (400, 400)),
        ("allgatherv", (3200, 4000), (800, 4000)),
        ("alltoall", (1600, 1600), (400, 1600)),
        ("scan", (1200, 800), (400, 400)),
        ("exscan", (800, 400), (400, 400)),
    ];
    for row in expected {
        assert!(read.contains(&row) && written.contains(&row), "{row:?} in {read:?} and {written:?}");
    }
    assert!(read.contains(&("allreduce", (1200, 1200), (400, 400))), "in place");
    assert_eq!(timeline.findings().count(Code::Assumption), 0);
}

#[test]
fn what_otf2_has_no_record_for_survives() {
    let mut script = Script::with_streams(&[2], 1);
    let model = &mut script.definitions;
    model.locations[2].device = Some(3);
    for (name, role, paradigm) in [
        ("step", RegionRole::Annotation, Paradigm::User),
        ("outlined", RegionRole::Task, Paradigm::Tasks),
        ("write", RegionRole::Function, Paradigm::User),
    ] {
        let region = model.region(name);
        (model.regions[region.index()].role, model.regions[region.index()].paradigm) = (role, paradigm);
    }
    let (name, file) = (model.text("shape"), Some(model.text("out.dat")));
    let attribute = |value| EventKind::Attribute(Attribute { name, value });
    let access =
        FileAccess { operation: FileOperation::Write, file, handle: Some(3), bytes: 9, offset: Some(4), request: None };
    let master = script.thread(0, 0).enter(0, "step").event(0, attribute(AttributeValue::Text(name)));
    let master =
        master.event(1, EventKind::FlowBegin(7)).event(2, attribute(AttributeValue::Number(Value::Float(0.5))));
    let master = master.leave(3, "step").call((3, 4), "write").launch((4, 5), "cudaMemsetAsync", 1);
    let master = master.enter(5, "pwrite").event(5, EventKind::File(access)).leave(8, "pwrite");
    master.event(9, EventKind::Tracing(false)).event(20, EventKind::Tracing(true)).mark(22);
    script.thread(0, 1).mark(1).event(2, EventKind::FlowEnd(7)).call((2, 6), "outlined").mark(30);
    let fill = EventKind::Device(DeviceEvent::Copy { direction: CopyDirection::Fill, bytes: 64 });
    let stream = script.thread(0, 2).enter(6, "Memset").event(6, EventKind::Device(DeviceEvent::Launched(1)));
    stream.event(6, fill).leave(7, "Memset");
    let trip = trip(&script.timeline());
    assert_same_run(&trip.back, &script.timeline(), "by hand");
    assert!(trip.written.is_empty());
}

#[test]
fn parallel_regions_without_events_get_a_fork_a_team_and_a_join() {
    const PARALLEL: &str = "!$omp parallel @a.c:1";
    let mut script = Script::with_threads(&[2]);
    script.thread(0, 0).call((1, 9), PARALLEL);
    script.thread(0, 1).call((2, 8), PARALLEL);
    let trip = trip(&script.timeline());
    let thread_events = |location| {
        picked_events(&trip.back, location, |time, kind| match kind {
            EventKind::Thread(event) => Some((time, event)),
            _ => None,
        })
    };
    // The team's communicator follows the world.
    let (begin, end) = (ThreadEvent::TeamBegin(1), ThreadEvent::TeamEnd(1));
    assert_eq!(thread_events(0), [(1, ThreadEvent::Fork { threads: 2 }), (1, begin), (9, end), (9, ThreadEvent::Join)]);
    assert_eq!(thread_events(1), [(2, begin), (8, end)]);
    assert_eq!(trip.written.count(Code::ValueInvented), 1);
}
