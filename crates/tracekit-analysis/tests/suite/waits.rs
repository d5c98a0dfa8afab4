use proptest::prelude::*;
use tracekit_analysis::WaitKind::{self, EarlyReduce, LateBroadcast, LateReceiver, LateSender, WaitAtCollective};
use tracekit_analysis::{Survey, Waits, messages, waits};
use tracekit_core::{EventKind, Result};
use tracekit_testkit::{Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

/// The kind, the call, the time, and the rank that caused the most of it.
pub(crate) fn listed(waits: &Waits) -> Vec<(WaitKind, &str, u64, u32)> {
    waits.waits.iter().map(|wait| (wait.kind, &*wait.call, wait.time_ns, wait.caused_by[0].rank)).collect()
}

pub(crate) fn path(waits: &Waits) -> Vec<(&str, u64)> {
    waits.critical_path.iter().map(|region| (&*region.region, region.time_ns)).collect()
}

fn path_by_rank(waits: &Waits) -> Vec<u64> {
    waits.ranks.iter().map(|rank| rank.critical_path_ns).collect()
}

/// Three ranks arrive at 10, 40 and 25, and leave at 50.
fn collective(name: &str, root: Option<u32>) -> Result<Waits> {
    let mut script = Script::with_ranks(3);
    for (rank, begin) in [(0, 10), (1, 40), (2, 25)] {
        script.thread(rank, 0).call((0, begin), "work").collective((begin, 50), name, root, 8, None);
    }
    waits(&script.timeline())
}

#[test]
fn a_late_sender_is_charged_to_the_calling_region_and_takes_over_the_path() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 70), "work").send((70, 72), 1, 0, 8))
        .rank(1, |r| r.call((0, 10), "work").enter(10, "halo").recv((20, 75), 0, 0, 8).leave(100, "halo"));
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(LateSender, "MPI_Recv", 50, 0)]);
    assert_eq!((&*waits.waits[0].region, waits.waits[0].count, waits.mpi_ns), ("halo", 1, 57));
    assert_eq!(path(&waits), [("work", 70), ("halo", 25), ("MPI_Recv", 5)]);
    assert_eq!((waits.critical_path[0].average_ns, waits.critical_path[0].excess_ns), (40, 30));
    assert_eq!(waits.critical_path[2].average_ns, 2, "the wait is no part of the average");
    let ranks: Vec<_> = waits.ranks.iter().map(|r| (r.waited_ns, r.caused_ns, r.critical_path_ns)).collect();
    assert_eq!(ranks, [(0, 50, 70), (50, 0, 30)]);
    Ok(())
}

#[test]
fn a_waitall_waits_once_for_its_latest_sender() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(0, |r| {
            let [first, second] = [1, 2].map(|peer| EventKind::Receive(r.transfer(peer, 0, 8, Some(peer.into()))));
            let waiting = r.irecv((0, 1), 1).irecv((1, 2), 2).enter(10, "MPI_Waitall");
            waiting.event(65, first).event(65, second).leave(65, "MPI_Waitall")
        })
        .rank(1, |r| r.send((60, 61), 0, 0, 8))
        .rank(2, |r| r.send((30, 31), 0, 0, 8));
    assert_eq!(listed(&waits(&script.timeline())?), [(LateSender, "MPI_Waitall", 50, 1)]);
    Ok(())
}

#[test]
fn a_send_waits_for_its_receiver_only_if_it_is_still_open_then() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((0, 2), 1, 0, 8).send((10, 48), 1, 0, 1 << 20))
        .rank(1, |r| r.recv((20, 21), 0, 0, 8).recv((40, 50), 0, 0, 1 << 20));
    assert_eq!(listed(&waits(&script.timeline())?), [(LateReceiver, "MPI_Send", 30, 1)]);
    Ok(())
}

#[test]
fn a_non_blocking_send_waits_in_its_completing_call_with_or_without_a_request_id() -> Result<()> {
    let receiver = Script::with_ranks(2).rank(1, |r| r.recv((40, 50), 0, 0, 8));
    let with_id = receiver.clone().rank(0, |r| r.isend((0, 1), 1, 0, 8, 7).call((2, 5), "MPI_Wait").wait((15, 48), 7));
    let without = receiver.rank(0, |r| {
        let send = EventKind::Send(r.transfer(1, 0, 8, None));
        r.enter(0, "MPI_Isend").event(0, send).leave(1, "MPI_Isend").call((15, 48), "MPI_Wait")
    });
    for script in [with_id, without] {
        assert_eq!(listed(&waits(&script.timeline())?), [(LateReceiver, "MPI_Wait", 25, 1)]);
    }
    Ok(())
}

#[test]
fn a_late_receiver_gets_only_the_time_after_the_late_sender() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(0, |r| {
            let (send, receive) = (r.transfer(1, 0, 8, None), r.transfer(2, 0, 8, None));
            let inside = r.enter(0, "MPI_Sendrecv").event(0, EventKind::Send(send));
            inside.event(55, EventKind::Receive(receive)).leave(55, "MPI_Sendrecv")
        })
        .rank(1, |r| r.recv((50, 54), 0, 0, 8))
        .rank(2, |r| r.send((30, 31), 0, 0, 8));
    let expected = [(LateSender, "MPI_Sendrecv", 30, 2), (LateReceiver, "MPI_Sendrecv", 20, 1)];
    assert_eq!(listed(&waits(&script.timeline())?), expected);
    Ok(())
}

#[test]
fn a_probe_waits_in_place_of_the_receive_after_it() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((30, 31), 1, 0, 8).send((60, 61), 1, 0, 8))
        .rank(1, |r| r.call((5, 33), "MPI_Probe").recv((34, 35), 0, 0, 8))
        .rank(1, |r| r.call((50, 70), "MPI_File_write").recv((70, 71), 0, 0, 8));
    assert_eq!(listed(&waits(&script.timeline())?), [(LateSender, "MPI_Probe", 25, 0)]);
    Ok(())
}

#[test]
fn who_waits_in_a_collective_follows_its_data() -> Result<()> {
    assert_eq!(listed(&collective("MPI_Allreduce", None)?), [(WaitAtCollective, "MPI_Allreduce", 45, 1)]);
    assert_eq!(listed(&collective("MPI_Bcast", Some(2))?), [(LateBroadcast, "MPI_Bcast", 15, 2)]);
    assert_eq!(listed(&collective("MPI_Reduce", Some(2))?), [(EarlyReduce, "MPI_Reduce", 15, 1)]);
    assert_eq!(listed(&collective("MPI_Reduce", Some(1))?), []);
    assert_eq!(path(&collective("MPI_Barrier", None)?), [("work", 40), ("MPI_Barrier", 10)]);
    Ok(())
}

#[test]
fn a_member_that_leaves_a_scan_early_did_not_wait_for_later_ones() -> Result<()> {
    let mut script = Script::with_ranks(3);
    for (rank, span) in [(0, (20, 22)), (1, (5, 24)), (2, (90, 92))] {
        script.thread(rank, 0).collective(span, "MPI_Scan", None, 8, None);
    }
    let waits = waits(&script.timeline())?;
    assert_eq!((listed(&waits), waits.findings.len()), (vec![(WaitAtCollective, "MPI_Scan", 15, 0)], 0));
    Ok(())
}

#[test]
fn a_non_blocking_collective_waits_in_its_completing_call() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.collective((0, 1), "MPI_Iallreduce", None, 8, Some(3)).wait((10, 45), 3))
        .rank(1, |r| r.collective((40, 41), "MPI_Iallreduce", None, 8, Some(3)).wait((42, 45), 3));
    assert_eq!(listed(&waits(&script.timeline())?), [(WaitAtCollective, "MPI_Wait", 30, 1)]);
    Ok(())
}

#[test]
fn with_skewed_clocks_a_wait_ends_with_its_call_and_a_finding_says_so() -> Result<()> {
    let script = Script::with_ranks(2).rank(0, |r| r.send((90, 91), 1, 0, 8)).rank(1, |r| r.recv((10, 30), 0, 0, 8));
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(LateSender, "MPI_Recv", 20, 0)]);
    assert!(waits.findings[0].advice.contains("--sync-clocks"));
    Ok(())
}

#[test]
fn the_path_crosses_a_chain_of_waits_that_end_at_one_instant() -> Result<()> {
    let script = Script::with_ranks(3)
        .rank(0, |r| r.call((0, 50), "work").send((50, 50), 1, 0, 8))
        .rank(1, |r| r.recv((0, 50), 0, 0, 8).send((50, 50), 2, 0, 8))
        .rank(2, |r| r.recv((0, 50), 1, 0, 8).mark(60));
    assert_eq!(path(&waits(&script.timeline())?), [("work", 50), ("(no region)", 10)]);
    Ok(())
}

#[test]
fn the_path_leads_to_the_last_rank_to_enter_finalize() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 10), "work").call((10, 99), "MPI_Finalize"))
        .rank(1, |r| r.call((0, 80), "work").call((80, 95), "MPI_Finalize"));
    assert_eq!(path_by_rank(&waits(&script.timeline())?), [19, 80]);
    Ok(())
}

#[test]
fn before_a_worker_starts_the_path_is_on_its_master() -> Result<()> {
    let mut script = Script::with_threads(&[2, 1])
        .rank(0, |r| r.call((0, 30), "setup").mark(60))
        .rank(1, |r| r.recv((0, 70), 0, 0, 8));
    script.thread(0, 1).call((30, 50), "task").send((50, 51), 1, 0, 8);
    assert_eq!(path(&waits(&script.timeline())?), [("setup", 30), ("MPI_Recv", 20), ("task", 20)]);
    Ok(())
}

#[test]
fn a_path_of_many_slabs_changes_ranks_at_every_message() -> Result<()> {
    const ROUNDS: u64 = 20_000;
    let mut script = Script::with_ranks(2);
    for start in (0..ROUNDS).map(|round| 100 * round) {
        let at = |begin, end| (start + begin, start + end);
        script.thread(0, 0).call(at(0, 30), "ask").send(at(30, 31), 1, 0, 8).recv(at(31, 100), 1, 0, 8);
        script.thread(1, 0).recv(at(0, 45), 0, 0, 8).call(at(45, 90), "answer").send(at(90, 91), 0, 0, 8);
    }
    let waits = with_threads(3, || waits(&script.timeline()))?;
    assert_eq!(path(&waits), [("answer", 45 * ROUNDS), ("ask", 30 * ROUNDS), ("MPI_Recv", 25 * ROUNDS)]);
    assert_eq!(path_by_rank(&waits), [40 * ROUNDS, 60 * ROUNDS]);
    Ok(())
}

#[test]
fn an_empty_trace_has_no_path() -> Result<()> {
    assert_eq!(path_by_rank(&waits(&Script::with_ranks(2).timeline())?), [0, 0]);
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn the_path_spans_the_run_whatever_the_threads_and_memory(script in valid_trace(Shape::default())) {
        let found = with_threads(1, || waits(&script.timeline()))?;
        prop_assert_eq!(Some(found.critical_path_ns), script.definitions.end_ns);
        prop_assert!(found.waiting_ns <= found.mpi_ns);
        prop_assert_eq!(found.ranks.iter().map(|rank| rank.waited_ns).sum::<u64>(), found.waiting_ns);
        prop_assert_eq!(with_threads(5, || waits(&script.timeline_in(&tiny_context())))?, found);
    }

    #[test]
    fn a_survey_agrees_with_the_separate_analyses(script in valid_trace(Shape::default())) {
        let timeline = script.timeline();
        let (survey, ..) = Survey::new(&timeline, |_| ())?;
        prop_assert_eq!(survey.waits(|_| (), |_, _| {})?.0, tracekit_analysis::waits_by_path(&timeline)?);
        prop_assert_eq!(survey.finish().pairs, messages(&timeline)?.pairs);
    }
}
