//! Where the run begins and ends, and what a trace cannot tell.

use tracekit_core::select::Selection;
use tracekit_core::{EventKind, state};
use tracekit_replay::{DETAIL, Limit, Network, Program, Replay, ReplayOptions};
use tracekit_testkit::Script;

use crate::support::*;

fn ideal(script: &Script) -> Replay {
    replay(script, &Network::ideal())
}

#[test]
fn time_before_anything_happens_is_not_run_time() {
    let late = Script::with_ranks(1).rank(0, |r| r.call((9000, 10_000), "work"));
    let padded = Script::with_ranks(1)
        .rank(0, |r| r.state(0, Some(state::NOT_CREATED)).state(9000, Some(state::RUNNING)).state(10_000, None));
    for replay in [ideal(&late), ideal(&padded)] {
        assert_eq!((replay.start_ns, replay.measured_ns, replay.simulated_ns), (9000, 1000, 1000));
        assert_eq!((replay.efficiency.parallel, replay.ranks[0].end_ns), (1.0, 10_000));
    }
}

#[test]
fn ranks_that_are_empty_or_left_out_do_not_dilute_the_means() {
    let script = Script::with_ranks(3).rank(0, |r| r.call((0, 100), "work")).rank(1, |r| r.call((0, 100), "work"));
    let whole = ideal(&script);
    assert_eq!((whole.threads, whole.efficiency.load_balance), (2, 1.0));
    assert!(!finding(&whole, "uncounted-location").is_empty());

    let first = Selection { ranks: Some(std::iter::once(0..1).collect()), ..Selection::default() };
    let program = Program::compile(&first.apply(&script.timeline(), DETAIL).unwrap(), &ReplayOptions::default());
    let part = program.unwrap().replay(&Network::ideal()).unwrap();
    assert_eq!((part.threads, part.efficiency.parallel, part.findings.len()), (1, 1.0, 0));
}

fn with_gap(script: Script, rank: u32) -> Script {
    script
        .rank(rank, |r| r.mark(0).event(100, EventKind::Tracing(false)).event(900, EventKind::Tracing(true)).mark(1000))
}

#[test]
fn time_in_which_no_rank_was_traced_is_left_out() {
    let replay = ideal(&with_gap(with_gap(Script::with_ranks(2), 0), 1));
    assert_eq!((replay.measured_ns, replay.ideal_ns, replay.limit), (200, 200, Limit::None));
    assert!(replay.verdict.contains("only for the time that was traced"), "{}", replay.verdict);
}

#[test]
fn a_rank_that_is_untraced_while_another_runs_is_not_called_idle() {
    let replay = ideal(&with_gap(Script::with_ranks(2).rank(1, |r| r.call((0, 1000), "work")), 0));
    assert_eq!((replay.measured_ns, replay.limit), (1000, Limit::Unknown));
    assert!(!finding(&replay, "untraced-time").is_empty());
}

#[test]
fn states_that_stop_early_end_the_run() {
    let mut script = Script::with_ranks(1).rank(0, |r| r.state(0, Some(state::RUNNING)).state(100, None));
    script.definitions.end_ns = Some(1000);
    let replay = ideal(&script);
    assert_eq!((replay.measured_ns, replay.efficiency.parallel), (100, 1.0));
    assert!(finding(&replay, "untraced-time").contains("states stop"));
}

#[test]
fn ranks_that_never_run_together_get_no_verdict() {
    let script = Script::with_ranks(2).rank(0, |r| r.call((0, 100), "work")).rank(1, |r| r.call((900, 1000), "work"));
    let with_states = Script::with_ranks(2)
        .rank(0, |r| r.state(0, Some(state::RUNNING)).state(100, Some(state::NOT_CREATED)).state(1000, None))
        .rank(1, |r| r.state(0, Some(state::NOT_CREATED)).state(900, Some(state::RUNNING)).state(1000, None));
    for replay in [ideal(&script), ideal(&with_states)] {
        assert_eq!(replay.limit, Limit::Unknown);
        assert!(!finding(&replay, "mixed-runs").is_empty());
    }
}

#[test]
fn a_rank_with_messages_and_no_calls_gets_no_verdict() {
    let script = Script::with_ranks(2).rank(0, |r| r.mark(0).send((900, 1000), 1, 0, 8)).rank(1, |r| {
        let receive = EventKind::Receive(r.transfer(0, 0, 8, None));
        r.mark(0).event(1000, receive)
    });
    assert_eq!(ideal(&script).limit, Limit::Unknown);
}

#[test]
fn a_slow_launch_is_start_up_and_not_imbalance() {
    let mut script = Script::with_ranks(4);
    for (rank, launched) in [(0, 0), (1, 800), (2, 800), (3, 800)] {
        script.thread(rank, 0).call((launched, 810), "MPI_Init").call((810, 1000), "work");
    }
    assert_eq!(ideal(&script).limit, Limit::StartUp);
}

#[test]
fn ranks_whose_records_begin_late_are_not_called_underloaded() {
    let script = Script::with_ranks(2).rank(0, |r| r.call((0, 1000), "work")).rank(1, |r| r.call((800, 1000), "work"));
    assert!(ideal(&script).verdict.contains("cannot tell"), "{}", ideal(&script).verdict);
}

#[test]
fn a_running_state_that_spans_a_call_does_not_stretch_the_rank() {
    let script = Script::with_ranks(1)
        .rank(0, |r| r.state(0, Some(state::RUNNING)).call((100, 400), "MPI_Comm_rank").mark(500).state(500, None));
    assert_eq!(ideal_ends(&script), [200]);
}

#[test]
fn a_running_state_after_a_missed_exit_is_replayed() {
    let script = Script::with_ranks(1).rank(0, |r| {
        let stuck = r.enter(0, "MPI_Comm_rank").state(0, Some(state::OTHERS)).state(100, Some(state::RUNNING));
        stuck.enter(400, "MPI_Finalize").state(400, Some(state::OTHERS)).leave(500, "MPI_Finalize").state(500, None)
    });
    let predicted = compile(&script).predict(&Network::ideal(), &script.timeline()).unwrap();
    assert_eq!((ideal_ends(&script), predicted.definitions().end_ns), (vec![300], Some(300)));
}

#[test]
fn time_in_communicator_calls_is_not_blamed_on_the_network_alone() {
    let replay = ideal(&Script::with_ranks(1).rank(0, |r| r.mark(0).call((100, 1000), "MPI_Comm_split")));
    assert!(replay.verdict.contains("may be waiting"), "{}", replay.verdict);
}
