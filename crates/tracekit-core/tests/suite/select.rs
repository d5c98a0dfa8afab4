use proptest::prelude::*;
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::select::{Selection, within};
use tracekit_core::{Code, Detail, EventKind, LocationId, ThreadEvent, Timeline};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

fn window(start: u64, end: u64) -> Selection {
    Selection { start_ns: Some(start), end_ns: Some(end), ..Selection::default() }
}

fn cut(trace: &Script, selection: &Selection) -> Timeline {
    selection.apply(&trace.timeline(), Detail::EVERYTHING).unwrap()
}

/// Each barrier's (rank, begin) pairs.
fn barriers(timeline: &Timeline) -> Vec<Vec<(u32, u64)>> {
    let instances = Facts::of(timeline).collectives;
    instances.iter().map(|instance| instance.members.iter().map(|member| (member.0, member.1)).collect()).collect()
}

fn three_barriers() -> Script {
    let mut trace = Script::with_ranks(2);
    for start in [0, 100, 200] {
        trace.thread(0, 0).collective((start + 10, start + 91), "MPI_Barrier", None, 0, None);
        trace.thread(1, 0).collective((start + 90, start + 95), "MPI_Barrier", None, 0, None);
    }
    trace
}

#[test]
fn a_cut_clips_calls_and_keeps_later_messages_matched() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.enter(0, "main").send((5, 6), 1, 0, 8).send((20, 21), 1, 0, 64).leave(99, "main"))
        .rank(1, |r| r.recv((15, 16), 0, 0, 8).recv((22, 30), 0, 0, 64));
    let cut = cut(&trace, &window(10, 50));
    let facts = Facts::of(&cut);
    assert_eq!((facts.calls[0].begin, facts.calls[0].end), (10, 50));
    assert_eq!(Vec::from_iter(facts.messages.iter().map(|message| message.bytes)), [64]);
    assert_eq!([Code::MessageCut, Code::CallClipped].map(|code| cut.findings().count(code)), [1, 2]);
}

#[test]
fn a_collective_that_one_rank_has_left_is_cut_whole() {
    let cut = cut(&three_barriers(), &window(93, 1000));
    assert_eq!(barriers(&cut), [[(0, 110), (1, 190)], [(0, 210), (1, 290)]]);
}

#[test]
fn a_collective_that_every_rank_is_in_or_before_is_kept() {
    assert_eq!(barriers(&cut(&three_barriers(), &window(150, 250))), [[(0, 150), (1, 190)]]);
}

#[test]
fn collectives_line_up_in_a_trace_that_another_tool_has_cut() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.mark(0).collective((110, 191), "MPI_Barrier", None, 0, None))
        .rank(1, |r| {
            r.collective((0, 5), "MPI_Barrier", None, 0, None).collective((190, 195), "MPI_Barrier", None, 0, None)
        });
    assert_eq!(barriers(&trace.timeline()), [vec![(0, 110), (1, 190)], vec![(1, 0)]]);
    let findings = Relations::collect(&trace.timeline(), Wanted::ALL).unwrap().check().unwrap();
    assert_eq!(findings.list(&trace.definitions)[0].details[0].what, "rank 0 is absent");
}

#[test]
fn a_window_that_cuts_nothing_keeps_what_is_unmatched() {
    let trace = Script::with_ranks(2).rank(0, |r| r.send((5, 6), 1, 0, 8)).rank(1, |r| r.irecv((1, 2), 7));
    let cut = cut(&trace, &window(0, 1000));
    let findings = Relations::collect(&cut, Wanted::ALL).unwrap().check().unwrap();
    assert_eq!([Code::UnmatchedSend, Code::UnfinishedRequest].map(|code| findings.count(code)), [1, 1]);
    assert!(cut.findings().is_empty());
}

#[test]
fn a_window_past_the_end_is_reported_as_empty() {
    for (start, expected) in [(295, 0), (296, 1)] {
        let cut = cut(&three_barriers(), &window(start, 1000));
        Facts::of(&cut);
        assert_eq!(cut.findings().count(Code::EmptySelection), expected);
    }
}

#[test]
fn findings_do_not_depend_on_what_was_read_before() {
    let trace = Script::with_ranks(1).rank(0, |r| r.leave(1, "early").mark(20).leave(90, "late"));
    let count_after_reading = |timeline: &Timeline| {
        Facts::of(timeline);
        timeline.findings().count(Code::MismatchedLeave)
    };
    let whole = trace.timeline();
    let first_half = || window(0, 50).apply(&whole, Detail::CALLS).unwrap();
    assert_eq!([&first_half(), &whole, &first_half()].map(count_after_reading), [1, 2, 1]);
}

#[test]
fn a_rebased_selection_counts_times_and_ranks_from_zero() {
    let trace = Script::with_ranks(3).rank(1, |r| r.send((20, 21), 2, 0, 8)).rank(2, |r| r.recv((15, 30), 1, 0, 8));
    let selection = Selection { ranks: Some(std::iter::once(1..3).collect()), rebase: true, ..window(10, 50) };
    let cut = cut(&trace, &selection);
    let message = &Facts::of(&cut).messages[0];
    assert_eq!((message.sender, message.receiver, message.sent, message.received), (0, 1, 10, 20));
    assert_eq!((cut.definitions().processes.len(), cut.definitions().end_ns), (2, Some(40)));
}

#[test]
fn a_region_gives_a_window_or_near_names() {
    let trace = Script::with_ranks(2).rank(0, |r| r.call((5, 9), "solve")).rank(1, |r| r.call((7, 12), "solve"));
    let found = within(&trace.timeline(), "solve").unwrap();
    assert_eq!((found.start_ns, found.end_ns), (Some(5), Some(12)));
    assert!(within(&trace.timeline(), "Solver").unwrap_err().message().ends_with("did you mean \"solve\"?"));
}

/// How many teams, forks, locks and tasks each location has begun and not ended. It never goes below 0.
fn open_thread_events(timeline: &Timeline) -> usize {
    let mut open = 0_usize;
    for location in 0..timeline.definitions().locations.len() as u32 {
        let scanned = timeline.scan(LocationId(location), |batch| {
            for event in batch.iter() {
                use ThreadEvent::{Acquire, Fork, Join, Release, TaskBegin, TaskEnd, TeamBegin, TeamEnd};
                match event.kind {
                    EventKind::Thread(Fork { .. } | TeamBegin(_) | Acquire { .. } | TaskBegin(_)) => open += 1,
                    EventKind::Thread(Join | TeamEnd(_) | Release { .. } | TaskEnd(_)) => {
                        open = open.checked_sub(1).expect("an end follows its beginning");
                    }
                    _ => {}
                }
            }
            Ok(())
        });
        scanned.unwrap();
    }
    open
}

fn selection() -> impl Strategy<Value = Selection> {
    (prop::option::weighted(0.9, (0..60_u64, 1..80_u64)), any::<bool>()).prop_map(|(window, first_two)| Selection {
        start_ns: window.map(|(start, _)| start),
        end_ns: window.map(|(start, length)| start + length),
        ranks: first_two.then(|| std::iter::once(0..2).collect()),
        ..Selection::default()
    })
}

proptest! {
    #![proptest_config(proptest_config(192))]

    #[test]
    fn any_cut_keeps_relations_whole(trace in valid_trace(Shape::hybrid()), selection in selection()) {
        let cut = cut(&trace, &selection);
        let (facts, whole) = (Facts::of(&cut), Facts::of(&trace.timeline()));
        let irregular = Relations::collect(&cut, Wanted::ALL).unwrap().check().unwrap();
        prop_assert!(irregular.is_empty(), "{irregular:?}");
        for code in [Code::MismatchedLeave, Code::UnclosedRegion, Code::TimeReversal] {
            prop_assert_eq!(cut.findings().count(code), 0);
        }
        prop_assert_eq!(open_thread_events(&cut), 0);

        let clip = |time: u64| time.clamp(selection.start_ns.unwrap_or(0), selection.end_ns.unwrap_or(u64::MAX));
        let is_selected = |rank: u32| cut.definitions().is_selected(rank);
        for kept in &facts.messages {
            let is_same = |message: &tracekit_testkit::MessageFact| {
                (message.bytes, clip(message.sent), message.received) == (kept.bytes, kept.sent, kept.received)
            };
            prop_assert!(whole.messages.iter().any(is_same), "{kept:?} is no message of the whole");
        }
        let is_inside = |time: u64| clip(time) == time;
        let inside = whole.messages.iter().filter(|message| {
            is_selected(message.sender) && is_selected(message.receiver) && is_inside(message.sent) && is_inside(message.received)
        });
        prop_assert!(inside.count() <= facts.messages.len());
        for kept in &facts.collectives {
            let is_same = |instance: &tracekit_testkit::CollectiveFact| {
                let members = instance.members.iter().filter(|member| is_selected(member.0));
                members.map(|&(rank, begin, end, sent, received)| (rank, clip(begin), clip(end), sent, received)).eq(kept.members.clone())
            };
            prop_assert!(whole.collectives.iter().any(is_same), "{kept:?} is no collective of the whole");
        }
    }
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn a_cut_does_not_depend_on_threads_or_memory(trace in valid_trace(Shape::hybrid()), selection in selection()) {
        let spilled = || Facts::of(&selection.apply(&trace.timeline_in(&tiny_context()), Detail::EVERYTHING).unwrap());
        prop_assert_eq!(with_threads(5, spilled), with_threads(1, || Facts::of(&cut(&trace, &selection))));
    }
}

/// When the runs of [`late_run`] begin.
const LATE: u64 = 1 << 20;

/// The same events after `MPI_Init` at [`LATE`]. Only a trace that starts long before that is abridged.
fn late_run(trace: &Script, start_ns: u64) -> Timeline {
    let definitions = &trace.definitions;
    let mut late = trace.without_events();
    late.definitions.start_ns = start_ns;
    late.definitions.end_ns = None;
    for (id, location) in (0..).zip(&definitions.locations) {
        if location.is_master() {
            late.thread(location.rank, 0).call((LATE - 1, LATE - 1), "MPI_Init");
        }
        let copied = trace.timeline().scan(LocationId(id), |batch| {
            for event in batch.iter() {
                late.thread(location.rank, location.thread).event(LATE + event.time, event.kind);
            }
            Ok(())
        });
        copied.unwrap();
    }
    late.timeline()
}

fn events_and_findings(timeline: &Timeline) -> (Vec<Vec<u64>>, Vec<tracekit_core::Finding>) {
    let events_of = |location| {
        let mut words = Vec::new();
        let scanned = timeline.scan(LocationId(location), |batch| {
            words.extend_from_slice(batch.words());
            Ok(())
        });
        scanned.map(|()| words).unwrap()
    };
    let events = (0..timeline.definitions().locations.len() as u32).map(events_of).collect();
    (events, timeline.findings().list(timeline.definitions()))
}

/// Rank 0 runs ten messages ahead of rank 1, so the sends that precede the window outnumber the receives.
#[test]
fn a_late_window_is_cut_from_a_short_trace_and_pairs_the_same_ends() {
    let mut trace = Script::with_ranks(2);
    for step in 0..1000 {
        trace.thread(0, 0).send((10 * step, 10 * step + 1), 1, 0, step);
        trace.thread(1, 0).recv((10 * step + 100, 10 * step + 101), 0, 0, step);
    }
    let cut = cut(&trace, &window(9000, 9115));
    assert_eq!(Facts::of(&cut).messages.iter().map(|message| message.bytes).collect::<Vec<_>>(), [900, 901]);
    assert!(cut.weight(LocationId(0)) < trace.timeline().weight(LocationId(0)) / 4);
}

proptest! {
    #![proptest_config(proptest_config(256))]

    #[test]
    fn a_window_has_the_same_calls_when_communication_is_not_asked_for(
        trace in prop_oneof![valid_trace(Shape::default()), valid_trace(Shape::hybrid())],
        start in 0..200_u64,
        length in 1..40_u64,
    ) {
        let [light, full] = [Detail::CALLS, Detail::EVERYTHING].map(|detail| {
            let cut = window(start, start + length).apply(&trace.timeline(), detail).unwrap();
            let lifetimes = Relations::collect(&cut, Wanted::LINKS).unwrap().lifetimes;
            (Facts::of(&cut).calls, lifetimes, cut.findings().count(Code::CallClipped))
        });
        prop_assert_eq!(light, full);
    }

    #[test]
    fn abridging_what_precedes_a_window_changes_nothing(
        trace in prop_oneof![valid_trace(Shape::default()), valid_trace(Shape::hybrid())],
        start in 0..200_u64,
        length in 0..40_u64,
        first_two in any::<bool>(),
    ) {
        // At least half as long as what precedes it in the trace that starts late.
        let end = start + start / 2 + 1 + length;
        let ranks = first_two.then(|| std::iter::once(0..2).collect());
        let selection = Selection { ranks, ..window(LATE + start, LATE + end) };
        let cut = |start_ns| selection.apply(&late_run(&trace, start_ns), Detail::EVERYTHING).unwrap();
        prop_assert_eq!(events_and_findings(&cut(0)), events_and_findings(&cut(LATE - 1)));
    }
}
