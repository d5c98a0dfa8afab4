//! Plain MPI in a written trace.

use std::fs;

use proptest::prelude::*;
use tracekit_core::staging::Destination;
use tracekit_core::{
    Code, Collective, CollectiveOp, CommId, Context, Detail, EventKind, Input, Metric, MetricKind, Root, Timeline,
    Value, ValueType,
};
use tracekit_paraver::{Reader, write};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, testdata, tiny_context, valid_trace, with_threads};

use crate::support::Output;

/// The `.prv`, the `.pcf`, and the trace read back.
fn written(timeline: &Timeline) -> (String, String, Timeline) {
    let Output { prv, pcf, back, .. } = Output::of(timeline);
    (prv, pcf, back)
}

#[test]
fn a_small_run_is_written_as_extrae_would_write_it() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.mark(0).send((10, 12), 1, 7, 64).collective((20, 30), "MPI_Bcast", Some(0), 8, None))
        .rank(1, |r| {
            r.irecv((2, 3), 1).wait_receive((5, 15), 1, 0, 7, 64).collective((15, 30), "MPI_Bcast", Some(0), 8, None)
        });
    let expected = "\
#Paraver (01/01/1970 at 00:00):30_ns:1(2):1:2(1:1,1:1),1
c:1:1:2:1:2
1:1:1:1:1:0:10:1
2:1:1:1:1:0:40000001:1
1:2:1:2:1:0:2:2
1:2:1:2:1:2:3:11
2:2:1:2:1:2:40000001:1
2:2:1:2:1:2:50000001:4
1:2:1:2:1:3:5:1
2:2:1:2:1:3:50000001:0
1:2:1:2:1:5:15:8
2:2:1:2:1:5:50000001:5
1:1:1:1:1:10:12:4
2:1:1:1:1:10:50000001:1
3:1:1:1:1:10:12:2:1:2:1:3:15:64:7
1:1:1:1:1:12:20:1
2:1:1:1:1:12:50000001:0
1:2:1:2:1:15:30:13
2:2:1:2:1:15:50000001:0
2:2:1:2:1:15:50000002:7:50100001:8:50100002:8:50100004:1
1:1:1:1:1:20:30:13
2:1:1:1:1:20:50000002:7:50100001:8:50100002:8:50100004:1:50100003:1
2:1:1:1:1:30:50000002:0
2:1:1:1:1:30:40000001:0
2:2:1:2:1:30:50000002:0
2:2:1:2:1:30:40000001:0
";
    assert_eq!(written(&trace.timeline()).0, expected);
}

#[test]
fn an_extrae_trace_through_the_model_keeps_its_states_and_messages_line_for_line() {
    for name in ["halo-flush", "persistent-large", "sendrecv", "hybrid"] {
        let path = testdata(&format!("paraver/extrae-{name}/{name}.prv"));
        let timeline = Reader::open(&path, &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap();
        let (text, _, back) = written(&timeline);
        let lines = |text: &str| {
            let mut lines: Vec<_> =
                text.lines().filter(|line| line.starts_with(['1', '3'])).map(str::to_owned).collect();
            lines.sort();
            lines
        };
        assert_eq!(lines(&text), lines(&fs::read_to_string(&path).unwrap()), "{name}");
        assert!(Facts::of(&back) == Facts::of(&timeline), "{name}");
    }
}

#[test]
fn counters_become_increases_on_the_line_of_their_call() {
    let mut trace = Script::with_ranks(1);
    let cycles = trace.definitions.add_metric(Metric::new("PAPI_TOT_CYC", MetricKind::Total, ValueType::Unsigned));
    let power = trace.definitions.add_metric(Metric::new("power", MetricKind::Level, ValueType::Float));
    let trace = trace.rank(0, |r| {
        let r = r.mark(0).sample(5, cycles, Value::Unsigned(100)).enter(5, "f");
        r.sample(9, cycles, Value::Unsigned(130)).leave(9, "f").sample(10, power, Value::Float(-2.5))
    });
    let (text, pcf, _) = written(&trace.timeline());
    assert!(text.contains(":5:60000019:1:41999999:1:42000059:100\n") && text.contains(":9:60000019:0:42000059:30\n"));
    assert!(text.contains(":10:950000000:-2500000\n") && pcf.contains("950000000    power\nPRECISION 6\n"), "{pcf}");
}

#[test]
fn flushes_barriers_idle_workers_and_untraced_time_are_not_running() {
    let mut trace = Script::with_threads(&[2]).rank(0, |r| {
        let r = r.event(10, EventKind::Flush(true)).event(13, EventKind::Flush(false));
        r.event(20, EventKind::Tracing(false)).event(25, EventKind::Tracing(true)).mark(30)
    });
    trace
        .thread(0, 1)
        .mark(0)
        .enter(100, "!$omp parallel")
        .call((110, 117), "!$omp barrier")
        .leave(117, "!$omp parallel");
    let (_, pcf, back) = written(&trace.timeline());
    assert_eq!(Facts::of(&back).states, [(1, 22), (2, 10), (5, 7), (12, 3), (14, 5)].into());
    assert!(pcf.find("   60000018").unwrap() < pcf.find("   60000019").unwrap());
}

/// Long enough that rows leave for the spool while a state or a collective call is still open.
#[test]
fn states_and_attributes_find_their_lines_however_much_comes_between() {
    for calls in [0, 1, 150, 400, 3000] {
        let (mut trace, end) = (Script::with_ranks(1), 10 + 2 * calls);
        let inner = |trace: &mut Script, start: u64| {
            (0..calls)
                .for_each(|call| _ = trace.thread(0, 0).call((start + 2 * call + 1, start + 2 * call + 2), "inner"));
        };
        trace.thread(0, 0).mark(0).call((1, 5), "MPI_Comm_rank");
        inner(&mut trace, 5);
        trace.thread(0, 0).enter(end, "MPI_Barrier");
        inner(&mut trace, end);
        let (operation, communicator) = (CollectiveOp::Barrier, CommId::WORLD);
        let part = Collective {
            operation,
            communicator,
            root: Root::None,
            sent: 0,
            received: 0,
            request: None,
            payload: tracekit_core::Payload { sent: 0, received: 0 },
        };
        trace.thread(0, 0).event(2 * end, EventKind::Collective(part)).leave(2 * end, "MPI_Barrier");

        let (text, ..) = written(&trace.timeline());
        let at = |time: u64| {
            let lines = text.lines().filter(|line| line.split(':').nth(5) == Some(&time.to_string()));
            lines.filter_map(|line| Some(format!("{} {}", &line[..1], line.splitn(7, ':').nth(6)?))).collect::<Vec<_>>()
        };
        let (running, barrier) = (format!("1 {end}:1"), format!("1 {}:13", 2 * end));
        if calls == 0 {
            assert_eq!(at(5), [&running, "2 50000003:0"]);
            assert_eq!(at(end), [&barrier, "2 50000002:8:50100001:0:50100002:0:50100004:1"]);
        } else {
            assert_eq!(at(5), ["2 50000003:0", &running]);
            assert_eq!(at(end), ["2 50000002:8", "2 50100001:0:50100002:0:50100004:1", &barrier]);
        }
    }
}

#[test]
fn many_states_with_no_event_between_them_keep_their_order() {
    let mut trace = Script::with_ranks(1).rank(0, |r| r.enter(0, "main"));
    trace.definitions.states.extend([(1, "Running".to_owned()), (2, "Not created".to_owned())]);
    (1..=10_000).for_each(|time| _ = trace.thread(0, 0).state(time, Some(1 + time as u32 % 2)));
    let (text, ..) = written(&trace.rank(0, |r| r.leave(10_001, "main")).timeline());
    let expected = (1..=10_000).map(|time| format!("1:1:1:1:1:{time}:{}:{}", time + 1, 1 + time % 2));
    assert!(text.lines().filter(|line| line.starts_with('1')).eq(expected));
}

#[test]
fn a_name_cannot_add_lines_to_the_pcf() {
    let trace =
        Script::with_ranks(1).rank(0, |r| r.call((0, 1), "f\nEVENT_TYPE\n0 7 evil").call((1, 2), "MPI_Unheard_of"));
    let folder = tempfile::tempdir().unwrap();
    let output = write(&trace.timeline(), &Destination::new(folder.path().join("x.prv")), false).unwrap();
    let pcf = fs::read_to_string(&output.files[1]).unwrap();
    assert!(pcf.contains("\n1 f EVENT_TYPE 0 7 evil\n") && pcf.contains("\n216 MPI_Unheard_of\n"), "{pcf}");
    assert!(output.findings.count(Code::NameChanged) > 0);
}

#[test]
fn compressed_output_does_not_depend_on_threads_or_memory() {
    let calls = |rank: u32| (0..8000).map(move |step| (step * 100 + u64::from(rank), step * 100 + 50));
    let trace = (0..3).fold(Script::with_ranks(3), |trace, rank| {
        trace.rank(rank, |r| calls(rank).fold(r, |r, span| r.call(span, "MPI_Wait")))
    });
    let bytes = |threads, context: Context| {
        let folder = tempfile::tempdir().unwrap();
        let destination = Destination::new(folder.path().join("x.prv.gz"));
        with_threads(threads, || write(&trace.timeline_in(&context), &destination, false)).unwrap();
        fs::read(destination.path).unwrap()
    };
    assert!(bytes(1, Context::default()) == bytes(5, tiny_context()));
}

proptest! {
    #![proptest_config(proptest_config(128))]

    #[test]
    fn the_model_survives_a_round_trip(trace in valid_trace(Shape::default())) {
        let (text, _, back) = written(&trace.timeline());
        let times: Vec<u64> = text.lines().filter_map(|line| line.starts_with(['1', '2', '3']).then(|| line.split(':').nth(5)?.parse().ok())?).collect();
        prop_assert!(times.is_sorted());
        let (before, mut after) = (Facts::of(&trace.timeline()), Facts::of(&back));
        // What Extrae's conventions add.
        after.samples.retain(|(_, name), _| name == "PAPI_TOT_INS");
        after.states.clear();
        prop_assert_eq!(after, before);
    }

    #[test]
    fn native_records_are_copied_unchanged(
        records in prop::collection::vec((1..5_u8, any::<[u32; 4]>(), prop::collection::vec((any::<u32>(), any::<i64>()), 1..5)), 0..30),
    ) {
        let mut text = "#Paraver (01/01/26 at 00:00):9_ms:0:1:1(1:0)\n# a comment\n".to_owned();
        for (kind, [a, b, c, d], pairs) in records {
            text += &format!("{kind}:0:1:1:1:{a}");
            text += &match kind {
                1 => format!(":{b}:{c}"),
                2 => pairs.iter().map(|(event_type, value)| format!(":{event_type}:{value}")).collect(),
                3 => format!(":{b}:0:1:1:1:{c}:{d}:{}:{}", pairs[0].0, pairs[0].1),
                _ => format!(":1:{b}:{c}:{d}:0"),
            };
            text += "\n";
        }
        let folder = tempfile::tempdir().unwrap();
        let [from, to] = ["a.prv", "b.prv"].map(|name| folder.path().join(name));
        fs::write(&from, &text).unwrap();
        Reader::open(&from, &Context::default()).unwrap().copy(&Destination::new(&to)).unwrap();
        prop_assert_eq!(fs::read_to_string(to).unwrap(), text);
    }
}
