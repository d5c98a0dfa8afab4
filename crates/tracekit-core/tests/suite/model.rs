use proptest::prelude::*;
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::{Code, CommId, EventKind, Timeline, Transfer};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

fn calls(timeline: &Timeline) -> Vec<(String, u64, u64)> {
    Facts::of(timeline).calls.into_iter().map(|call| (call.name, call.begin, call.end)).collect()
}

fn sizes_and_arrivals(timeline: &Timeline) -> Vec<(u64, u64)> {
    Facts::of(timeline).messages.iter().map(|message| (message.bytes, message.received)).collect()
}

#[test]
fn receives_match_in_post_order_not_completion_order() {
    for second_post in [(1, 1), (2, 3)] {
        let trace =
            Script::with_ranks(2).rank(0, |r| r.send((10, 11), 1, 0, 8).send((20, 21), 1, 0, 64)).rank(1, |r| {
                r.irecv((1, 1), 1).irecv(second_post, 2).wait_receive((25, 30), 2, 0, 0, 0).wait_receive(
                    (35, 40),
                    1,
                    0,
                    0,
                    0,
                )
            });
        assert_eq!(sizes_and_arrivals(&trace.timeline()), [(8, 40), (64, 30)]);
    }
}

#[test]
fn equal_tags_on_two_communicators_do_not_match_each_other() {
    let trace = (Script::with_ranks(2).communicator(&[1, 0]))
        .rank(0, |r| r.send((10, 11), 1, 0, 8).on(CommId(1)).send((20, 21), 1, 0, 64))
        .rank(1, |r| r.on(CommId(1)).recv((1, 30), 0, 0, 0).on(CommId::WORLD).recv((31, 40), 0, 0, 0));
    assert_eq!(sizes_and_arrivals(&trace.timeline()), [(8, 40), (64, 30)]);
}

#[test]
fn linked_ends_are_never_matched_again() {
    let end = |peer, bytes, link| Transfer { peer, bytes, link: Some(link), ..Transfer::default() };
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.event(1, EventKind::Send(end(1, 8, 70))).event(2, EventKind::Send(end(1, 64, 71))))
        .rank(1, |r| r.event(5, EventKind::Receive(end(0, 64, 71))).event(6, EventKind::Receive(end(0, 8, 70))));
    assert_eq!(sizes_and_arrivals(&trace.timeline()), [(8, 6), (64, 5)]);
}

#[test]
fn unmatched_and_early_ends_are_counted() {
    let mut trace = Script::with_threads(&[1, 2])
        .rank(0, |r| r.send((10, 11), 1, 0, 8).send((12, 13), 1, 1, 8).send((14, 15), 1, 3, 8))
        .rank(1, |r| r.recv((1, 2), 0, 0, 8).recv((3, 4), 0, 2, 8).irecv((5, 6), 7));
    trace.thread(1, 1).wait_receive((20, 21), 7, 0, 3, 8);
    let findings = Relations::collect(&trace.timeline(), Wanted::ALL).unwrap().check().unwrap();
    use Code::*;
    for code in [UnmatchedSend, UnmatchedReceive, ReceiveBeforeSend, ReceiveWithoutPost, UnfinishedRequest] {
        assert_eq!(findings.count(code), 1, "{code:?}");
    }
}

#[test]
fn irregular_nesting_is_repaired_and_counted_once() {
    let trace = Script::with_ranks(1).rank(0, |r| {
        r.leave(1, "cut").enter(2, "a").enter(3, "b").leave(5, "a").leave(6, "b").enter(4, "late").mark(9)
    });
    let timeline = trace.timeline();
    assert_eq!(calls(&timeline), [("a".into(), 2, 5), ("b".into(), 3, 5), ("late".into(), 6, 9)]);
    let counts =
        [Code::MismatchedLeave, Code::TimeReversal, Code::UnclosedRegion].map(|c| timeline.findings().count(c));
    assert_eq!(counts, [3, 1, 1]);
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn facts_do_not_depend_on_threads_or_memory(trace in valid_trace(Shape::hybrid())) {
        let facts = with_threads(1, || Facts::of(&trace.timeline()));
        prop_assert_eq!(facts.unmatched, 0);
        prop_assert_eq!(with_threads(5, || Facts::of(&trace.timeline_in(&tiny_context()))), facts);
    }
}
