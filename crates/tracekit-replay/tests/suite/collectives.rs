//! Runtimes worked out on paper.

use std::time::Duration;

use crate::support::*;
use tracekit_core::select::Selection;
use tracekit_core::{Collective, CollectiveOp, CommId, Detail, EventKind, Members, Root};
use tracekit_replay::{CollectiveModel, Network, Program, ReplayOptions};
use tracekit_testkit::Script;

/// Four ranks enter at 100, 200, 300 and 400, with 50 bytes each way.
fn staggered(name: &str, root: Option<u32>) -> Script {
    (0..4).fold(Script::with_ranks(4), |script, rank| {
        script.rank(rank, |r| r.collective((100 * u64::from(rank + 1), 9000), name, root, 50, None))
    })
}

#[test]
fn all_members_leave_together_after_the_model_s_steps() {
    assert_eq!(ends(&staggered("MPI_Allreduce", None), &network(10)), [400 + 2 * 60; 4]);
    assert_eq!(ends(&staggered("MPI_Bcast", Some(0)), &network(10)), [400 + 2 * 60; 4]);
    assert_eq!(ends(&staggered("MPI_Alltoall", None), &network(10)), [400 + 2 * 3 * 110; 4]);
    for (model, steps) in
        [(CollectiveModel::Constant, 1), (CollectiveModel::Linear, 3), (CollectiveModel::Logarithmic, 2)]
    {
        assert_eq!(ends(&staggered("MPI_Allreduce", None), &network(10).collectives(model)), [400 + 2 * steps * 60; 4]);
    }
}

#[test]
fn the_levels_of_a_machine_add_up() {
    let nodes = network(10).ranks_per_node(2).intra_node_latency(Duration::from_nanos(3));
    assert_eq!(ends(&staggered("MPI_Allreduce", None), &nodes), [400 + 60 + 3; 4]);
}

#[test]
fn a_member_of_an_exscan_waits_only_for_those_before_it() {
    assert_eq!(ends(&staggered("MPI_Exscan", None), &network(10)), [220, 320, 420, 520]);
    let mut script = Script::with_ranks(3).communicator(&[1, 2, 0]);
    for rank in 0..3 {
        script.thread(rank, 0).on(CommId(1)).collective((100 * u64::from(rank + 1), 900), "MPI_Exscan", None, 8, None);
    }
    assert_eq!(ideal_ends(&script), [300, 200, 300]);
}

#[test]
fn neighbours_exchange_in_one_step() {
    assert_eq!(ends(&staggered("MPI_Neighbor_alltoall", None), &network(10)), [460; 4]);
}

#[test]
fn only_the_root_of_a_reduce_waits_for_the_others() {
    assert_eq!(ends(&staggered("MPI_Reduce", Some(1)), &network(10)), [160, 460, 360, 460]);
}

#[test]
fn a_root_that_only_flags_itself_is_found() {
    let mut script = Script::with_ranks(3);
    for (begin, root) in [(0, 2), (1000, 0)] {
        for rank in 0..3 {
            let root = if rank == root { Root::Rank(rank) } else { Root::Elsewhere };
            let (operation, communicator) = (CollectiveOp::Reduce, CommId::WORLD);
            let part = Collective {
                operation,
                communicator,
                root,
                sent: 100,
                received: 0,
                request: None,
                payload: tracekit_core::Payload { sent: 100, received: 0 },
            };
            script
                .thread(rank, 0)
                .enter(begin, "MPI_Reduce")
                .event(begin, EventKind::Collective(part))
                .leave(begin, "MPI_Reduce");
        }
    }
    assert_eq!(ends(&script, &network(0).links(1)), [1400, 1300, 1400]);
}

#[test]
fn a_collective_waits_for_every_bus() {
    let script = Script::with_ranks(4)
        .communicator(&[2, 3])
        .rank(0, |r| r.send((0, 0), 1, 0, 500))
        .rank(1, |r| r.recv((0, 0), 0, 0, 500))
        .rank(2, |r| r.on(CommId(1)).collective((100, 100), "MPI_Allreduce", None, 50, None))
        .rank(3, |r| r.on(CommId(1)).collective((100, 100), "MPI_Allreduce", None, 50, None));
    assert_eq!(ends(&script, &network(0)), [0, 500, 150, 150]);
    assert_eq!(ends(&script, &network(0).buses(2)), [0, 500, 550, 550]);
}

#[test]
fn an_intercommunicator_joins_both_groups_and_self_joins_nobody() {
    for (members, expected) in [(Members::Inter(vec![0], vec![1]), [200, 200]), (Members::EachAlone, [100, 200])] {
        let mut script = Script::with_ranks(2);
        let on = script.definitions.add_communicator("other", members);
        script.thread(0, 0).on(on).collective((100, 900), "MPI_Barrier", None, 0, None);
        script.thread(1, 0).on(on).collective((200, 900), "MPI_Barrier", None, 0, None);
        assert_eq!(ideal_ends(&script), expected);
    }
}

#[test]
fn init_ends_in_a_barrier_and_finalize_does_not() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((10, 500), "MPI_Init").call((600, 900), "MPI_Finalize"))
        .rank(1, |r| r.call((50, 500), "MPI_Init").call((800, 900), "MPI_Finalize"));
    assert_eq!(ideal_ends(&script), [150, 350]);
}

#[test]
fn a_non_blocking_collective_overlaps_until_its_wait() {
    let overlapping = |request, wait: &'static str| {
        let mut script = Script::with_ranks(2);
        for (rank, begin, waits) in [(0, 100, 150), (1, 400, 900)] {
            let thread = script.thread(rank, 0).collective((begin, begin), "MPI_Iallreduce", None, 50, request);
            match request {
                Some(request) => thread.enter(waits, wait).event(waits, EventKind::RequestCompleted(request)),
                None => thread.enter(waits, wait),
            }
            .leave(1000, wait);
        }
        script
    };
    for (request, wait) in [(Some(7), "MPI_Testall"), (None, "MPI_Wait"), (None, "MPI_Waitall")] {
        assert_eq!(ends(&overlapping(request, wait), &network(10)), [410 + 60, 920], "{wait}");
    }
}

#[test]
fn a_broadcast_that_cannot_have_been_a_barrier_is_not_one() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.collective((100, 110), "MPI_Bcast", Some(0), 1, None).send((200, 210), 1, 0, 1))
        .rank(1, |r| r.recv((0, 220), 0, 0, 1).collective((230, 240), "MPI_Bcast", Some(0), 1, None));
    assert_eq!(ideal_ends(&script), [190, 200]);
    assert!(finding(&replay(&script, &Network::ideal()), "approximate-replay").contains("skipped"));
}

#[test]
fn members_that_never_come_or_stop_early_are_not_waited_for() {
    let script = Script::with_ranks(3)
        .rank(0, |r| {
            r.collective((100, 300), "MPI_Barrier", None, 0, None).collective((350, 400), "MPI_Barrier", None, 0, None)
        })
        .rank(1, |r| r.collective((200, 300), "MPI_Barrier", None, 0, None));
    assert_eq!(ideal_ends(&script), [250, 200, 100]);
    assert!(!finding(&replay(&script, &Network::ideal()), "incomplete-collective").is_empty());
}

#[test]
fn a_cut_through_a_collective_does_not_shift_the_later_ones() {
    let mut script = Script::with_ranks(2);
    for step in [0, 1000, 2000, 3000] {
        let late = u32::from(step % 2000 == 0);
        script.thread(1 - late, 0).collective((step + 100, step + 1000), "MPI_Barrier", None, 0, None);
        script.thread(late, 0).collective((step + 900, step + 1000), "MPI_Barrier", None, 0, None);
    }
    let window = Selection { start_ns: Some(500), ..Selection::default() };
    let cut = window.apply(&script.timeline(), Detail::COMMUNICATION).unwrap();
    let replay = Program::compile(&cut, &ReplayOptions::default()).unwrap().replay(&Network::ideal()).unwrap();
    // Rank 1 has 400 left before the barrier that is cut, and each of the other three takes 900.
    assert_eq!((replay.measured_ns, replay.simulated_ns, replay.ranks[0].end_ns), (3500, 3100, 3600));
}
