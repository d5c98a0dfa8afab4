//! The model through the writer and the reader.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use tracekit_core::staging::Destination;
use tracekit_core::{
    Code, Collective, CollectiveOp, CommId, Context, ErrorKind, EventKind, Input, Members, Metric, MetricKind, Root,
    Value, ValueType,
};
use tracekit_otf2::Reader;
use tracekit_testkit::{Facts, Script, Shape, assert_same_run, proptest_config, valid_trace, with_threads};

use crate::{picked_events, read, trip};

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn valid_traces_come_back_whole_and_without_findings(script in valid_trace(Shape::default())) {
        let trip = trip(&script.timeline());
        assert_same_run(&trip.back, &script.timeline(), "generated");
        let (back, model) = (trip.back.definitions(), &script.definitions);
        prop_assert_eq!((&back.hosts, &back.processes, &back.locations), (&model.hosts, &model.processes, &model.locations));
        prop_assert_eq!((&back.communicators, &back.metrics, back.end_ns), (&model.communicators, &model.metrics, model.end_ns));
        prop_assert!(trip.written.is_empty() && trip.back.findings().is_empty());
    }
}

#[test]
fn states_labels_and_event_types_survive_and_increments_become_totals() {
    let mut script = Script::with_ranks(1);
    let labels = Arc::new([(0, "End".to_owned()), (u64::MAX, "a; b".to_owned())].into());
    let phase = Metric { labels, event_type: Some(7000), ..Metric::new("phase", MetricKind::Typed, ValueType::Signed) };
    let cycles =
        Metric { event_type: Some(42_000_059), ..Metric::new("cycles", MetricKind::Increment, ValueType::Unsigned) };
    let [phase_id, cycles_id] = [&phase, &cycles].map(|metric| script.definitions.add_metric(metric.clone()));
    let script = script.rank(0, |thread| {
        let thread =
            thread.state(0, Some(1)).sample(0, phase_id, Value::Signed(-1)).sample(0, cycles_id, Value::Unsigned(5));
        thread.state(10, None).state(15, Some(0)).sample(20, cycles_id, Value::Unsigned(7)).state(20, None)
    });
    let back = trip(&script.timeline());
    assert_eq!(Facts::of(&back.back), Facts::of(&script.timeline()));
    assert_eq!(back.back.definitions().states, script.definitions.states);
    assert_eq!(back.back.definitions().metrics, [phase, Metric { kind: MetricKind::Total, ..cycles }]);
}

#[test]
fn operations_without_requests_get_them_and_complete_in_the_likely_wait() {
    let script = Script::with_ranks(2).rank(0, |thread| {
        let send = EventKind::Send(thread.transfer(1, 0, 8, None));
        let thread = thread.enter(0, "MPI_Isend").event(0, send).leave(1, "MPI_Isend");
        let thread =
            thread.collective((2, 3), "MPI_Ibarrier", None, 0, None).call((4, 5), "MPI_Wait").call((6, 7), "MPI_Wait");
        thread.collective((8, 9), "MPI_Ibarrier", None, 0, None).mark(10)
    });
    let trip = trip(&script.timeline());
    let requests = picked_events(&trip.back, 0, |time, kind| match kind {
        EventKind::Send(send) => Some((time, send.request?)),
        EventKind::Collective(collective) => Some((time, collective.request?)),
        EventKind::RequestCompleted(request) => Some((time, request)),
        _ => None,
    });
    let [send, first, second] = [0, 1, 4].map(|index| requests[index].1);
    assert_eq!(requests, [(0, send), (2, first), (5, first), (7, send), (8, second), (10, second)]);
    assert!(send != first && first != second);
    assert_eq!(trip.written.count(Code::ValueInvented), 4);
}

#[test]
fn a_neighbourhood_collective_keeps_its_operation() {
    let mut script = Script::with_ranks(1);
    let thread = script.thread(0, 0).collective((0, 1), "MPI_Neighbor_alltoallv", None, 8, None);
    thread
        .collective((1, 2), "MPI_Alltoallv", None, 8, None)
        .collective((2, 3), "MPI_Ineighbor_allgather", None, 8, Some(1))
        .wait((3, 4), 1);
    assert_eq!(Facts::of(&trip(&script.timeline()).back), Facts::of(&script.timeline()));
}

#[test]
fn a_root_that_only_flags_itself_is_named_by_every_member() {
    let mut script = Script::with_ranks(3).communicator(&[2, 0]);
    script.definitions.roots_are_flags = true;
    for (rank, root) in [(0, Root::Elsewhere), (2, Root::Rank(2))] {
        let (operation, communicator) = (CollectiveOp::Bcast, CommId(1));
        let part = Collective {
            operation,
            communicator,
            root,
            sent: 0,
            received: 0,
            request: None,
            payload: tracekit_core::Payload { sent: 0, received: 0 },
        };
        script.thread(rank, 0).event(0, EventKind::Collective(part));
    }
    let root = |_, kind: EventKind<'_>| if let EventKind::Collective(part) = kind { Some(part.root) } else { None };
    assert_eq!(picked_events(&trip(&script.timeline()).back, 0, root), [Root::Rank(2)]);
}

#[test]
fn messages_survive_on_intercommunicators_and_beyond_the_world() {
    let mut script = Script::with_ranks(4);
    script.definitions.communicators[0].members = Members::Ranks(vec![0, 1]);
    let inter = script.definitions.add_communicator("inter", Members::Inter(vec![3, 0], vec![2, 1]));
    let alone = script.definitions.add_communicator("self", Members::EachAlone);
    for (time, (on, from, to)) in
        (0..).zip([(CommId::WORLD, 0, 1), (CommId::WORLD, 3, 0), (inter, 0, 1), (inter, 2, 3), (alone, 2, 2)])
    {
        script.thread(from, 0).on(on).send((time, time), to, 0, 8);
        script.thread(to, 0).on(on).recv((time, time), from, 0, 8);
    }
    let facts = Facts::of(&trip(&script.timeline()).back);
    assert_eq!((facts.messages.len(), &facts), (5, &Facts::of(&script.timeline())));
}

#[test]
fn what_otf2_cannot_hold_is_counted() {
    let script = Script::with_ranks(2)
        .communicator(&[0])
        .rank(0, |thread| thread.call((0, 1), "a\0b").send((1, 2), 1, 1 << 32, 8).on(CommId(1)).send((2, 3), 1, 0, 8));
    let written = trip(&script.timeline()).written;
    assert_eq!(
        [Code::NameChanged, Code::ValueChanged, Code::PeerOutsideCommunicator].map(|code| written.count(code)),
        [1; 3]
    );
}

#[test]
fn a_flush_keeps_its_end_even_chunks_later() {
    let mut script = Script::with_ranks(1);
    script
        .thread(0, 0)
        .event(1, EventKind::Flush(true))
        .event(2, EventKind::Flush(false))
        .event(3, EventKind::Flush(true));
    (2..50_000).for_each(|call| _ = script.thread(0, 0).call((2 * call, 2 * call + 1), "f"));
    script.thread(0, 0).event(200_000, EventKind::Flush(false));
    let flushes = picked_events(&trip(&script.timeline()).back, 0, |time, kind| {
        matches!(kind, EventKind::Flush(_)).then_some(time)
    });
    assert_eq!(flushes, [1, 2, 3, 200_000]);
}

#[test]
fn output_does_not_depend_on_the_threads() {
    let anchor = tracekit_testkit::testdata("otf2/scorep-omp-tasks/traces.otf2");
    let [one, five] = [1, 5].map(|threads| {
        let folder = tempfile::tempdir().unwrap();
        let (output, timeline) = (folder.path().join("x.otf2"), read(&anchor));
        with_threads(threads, || tracekit_otf2::write(&timeline, &Destination::new(&output))).unwrap();
        let files = Reader::open(&output, &Context::default()).unwrap().metadata().unwrap().files;
        files.iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()
    });
    assert!(one.len() == 14 && one == five);
}

#[test]
fn a_name_that_libotf2_could_not_open_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["x", "x.def", ".otf2", "..otf2", "...otf2"] {
        let error =
            tracekit_otf2::write(&Script::with_ranks(1).timeline(), &Destination::new(folder.path().join(name)))
                .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{name}");
    }
}

#[test]
fn labels_that_many_metrics_share_are_written_once_and_whole() {
    let mut script = Script::with_ranks(1);
    let labels = Arc::new((0..2000).map(|value| (value, format!("{value:é>300}"))).collect());
    let typed = Metric { labels, ..Metric::new("caller", MetricKind::Typed, ValueType::Unsigned) };
    for event_type in 1..=100 {
        script.definitions.add_metric(Metric { event_type: Some(event_type), ..typed.clone() });
    }
    let trip = trip(&script.timeline());
    assert!(trip.back.definitions().metrics == script.definitions.metrics);
    // One list of the labels takes 1.2 MB, which is more than one string may hold.
    assert!(trip.anchor.with_extension("def").metadata().unwrap().len() < 1_300_000);
}

#[test]
fn regions_have_the_names_and_files_that_scalasca_goes_by() {
    let mut script = Script::with_ranks(1);
    script.thread(0, 0).collective((1, 9), "mpi_barrier_", None, 0, None).call((9, 10), "OpenMP_Barrier");
    let trip = trip(&script.timeline());
    let definitions = String::from_utf8_lossy(&fs::read(trip.anchor.with_extension("def")).unwrap()).into_owned();
    for text in ["MPI_barrier\0", "MPI\0", "!$omp barrier @OpenMP_Barrier\0", "program\0", "TRACE BUFFER FLUSH\0"] {
        assert!(definitions.contains(text), "{text}");
    }
    assert_eq!(trip.back.definitions().regions.len(), 2);
}
