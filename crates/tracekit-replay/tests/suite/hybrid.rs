//! Threads, GPUs, one-sided calls and NCCL.

use proptest::prelude::*;
use tracekit_core::{Collective, CollectiveOp, CommId, EventKind, Payload, Root};
use tracekit_replay::{Limit, Network, Program, ReplayOptions};
use tracekit_testkit::{Facts, Script, Shape, Thread, proptest_config, tiny_context, valid_trace, with_threads};

use crate::support::*;

const PARALLEL: &str = "!$omp parallel @a.c:1";
const BARRIER: &str = "!$omp barrier @a.c:2";

/// The master computes alone until 100. Then it works for 100 and its worker for 300.
fn uneven_team() -> Script {
    let mut script = Script::with_threads(&[2]);
    let master = script.thread(0, 0).call((0, 100), "prepare").enter(100, PARALLEL);
    master.call((100, 200), "light").call((200, 400), BARRIER).leave(400, PARALLEL);
    script.thread(0, 1).enter(100, PARALLEL).call((100, 400), "heavy").call((400, 400), BARRIER).leave(400, PARALLEL);
    script
}

#[test]
fn threads_lose_time_to_the_serial_part_and_to_imbalance() {
    let replay = replay(&uneven_team(), &Network::ideal());
    let threads = replay.efficiency.threads.unwrap();
    assert_close([replay.efficiency.parallel, threads.serial, threads.balance], [5. / 8., 5. / 6., 6. / 8.]);
    assert_eq!((replay.limit, replay.efficiency.mpi), (Limit::ThreadBalance, None));
    assert!(replay.factors().iter().all(|factor| !["MPI", "transfer"].contains(&factor.name)));
}

#[test]
fn threads_that_take_turns_between_barriers_are_imbalanced() {
    let mut script = Script::with_threads(&[2]);
    for (thread, [first, second]) in [(0, [100, 800]), (1, [400, 500])] {
        let member = script.thread(0, thread).enter(0, PARALLEL);
        member.call((first, 400), BARRIER).call((second, 800), BARRIER).leave(800, PARALLEL);
    }
    let replay = replay(&script, &Network::ideal());
    let threads = replay.efficiency.threads.unwrap();
    assert_close([threads.balance, threads.barriers], [1.0, 5. / 8.]);
    assert_eq!(replay.limit, Limit::ThreadBalance);
}

#[test]
fn a_master_cannot_outrun_its_team() {
    let runtime = |region| replay(&uneven_team(), &Network::ideal().speed_up(region, 10.0)).simulated_ns;
    assert_eq!(["light", "heavy", "prepare"].map(runtime), [400, 200, 310]);
}

#[test]
fn a_run_lasts_until_its_last_thread_ends() {
    let mut script = Script::with_threads(&[2]).rank(0, |r| r.call((0, 400), "main"));
    script.thread(0, 1).call((0, 1000), "work");
    let replay = replay(&script, &Network::ideal());
    assert_eq!((replay.ideal_ns, replay.ranks[0].end_ns, replay.efficiency.transfer), (1000, 1000, 1.0));
}

/// A kernel that runs until 990 of 1000 ns, and a host that waits for it.
fn offloaded(kernel_begin: u64) -> Script {
    let mut script = Script::with_streams(&[1], 1);
    let host = script.thread(0, 0).mark(0).launch((kernel_begin - 10, kernel_begin), "cudaLaunchKernel", 1);
    host.call((kernel_begin, 990), "cudaDeviceSynchronize").mark(1000);
    script.thread(0, 1).kernel((kernel_begin, 990), "saxpy", 1);
    script
}

#[test]
fn a_run_on_gpus_is_judged_by_them() {
    let [busy, idle] = [10, 500].map(|begin| replay(&offloaded(begin), &Network::ideal()));
    assert_close([busy.efficiency.device.unwrap().parallel, busy.efficiency.offload.unwrap()], [0.98, 0.01]);
    assert_close([idle.efficiency.device.unwrap().orchestration, idle.efficiency.offload.unwrap()], [0.49, 0.5]);
    assert_eq!([busy.limit, idle.limit], [Limit::None, Limit::Device]);
}

#[test]
fn a_host_waits_as_long_as_its_kernel_takes() {
    let runtime = |factor| replay(&offloaded(10), &Network::ideal().speed_up("saxpy", factor)).simulated_ns;
    assert_eq!([1.0, 2.0, 0.5].map(runtime), [1000, 510, 1980]);
}

#[test]
fn fences_synchronise_and_cost_nothing_on_an_ideal_network() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.mark(0).call((90, 90), "MPI_Win_fence").call((100, 180), "MPI_Win_fence"))
        .rank(1, |r| r.mark(0).call((10, 90), "MPI_Win_fence").call((180, 180), "MPI_Win_fence"));
    let replay = replay(&script, &Network::ideal());
    assert_eq!((replay.ideal_ns, replay.limit), (180, Limit::Serialisation));
}

#[test]
fn an_epoch_waits_for_its_post_and_its_complete() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.mark(0).call((300, 310), "MPI_Win_post").call((320, 900), "MPI_Win_wait"))
        .rank(1, |r| r.mark(0).call((10, 400), "MPI_Win_start").call((600, 900), "MPI_Win_complete"));
    assert_eq!(ideal_ends(&script), [500, 500]);
}

fn nccl_allreduce(stream: Thread<'_>, span: (u64, u64), bytes: u64) -> Thread<'_> {
    const KERNEL: &str = "ncclDevKernel_AllReduce_Sum_f32_RING_LL";
    let collective = Collective {
        operation: CollectiveOp::Allreduce,
        communicator: CommId::WORLD,
        root: Root::None,
        sent: bytes,
        received: bytes,
        payload: Payload { sent: bytes, received: bytes },
        request: None,
    };
    stream.enter(span.0, KERNEL).event(span.0, EventKind::Collective(collective)).leave(span.1, KERNEL)
}

#[test]
fn nccl_collectives_take_as_long_as_the_network_makes_them() {
    let mut script = Script::with_streams(&[1, 1], 1);
    for (rank, computed) in [(0, 100), (1, 200)] {
        script
            .thread(rank, 0)
            .launch((0, 0), "cudaLaunchKernel", 1)
            .call((0, 1000), "cudaDeviceSynchronize")
            .mark(1010);
        nccl_allreduce(script.thread(rank, 1).kernel((0, computed), "backward", 1), (computed, 1000), 5000);
    }
    let [ideal, slow] = [Network::ideal(), network(0)].map(|network| replay(&script, &network));
    assert_eq!((ideal.simulated_ns, slow.simulated_ns, ideal.limit), (210, 5210, Limit::Transfer));
    assert!(finding(&ideal, "assumption").contains("NCCL"));
}

fn hybrid_traces() -> impl Strategy<Value = Script> {
    prop_oneof![valid_trace(Shape::hybrid()), valid_trace(Shape { states: true, ..Shape::hybrid() })]
}

proptest! {
    #![proptest_config(proptest_config(32))]

    #[test]
    fn every_nanosecond_has_one_activity_and_no_factor_exceeds_one(script in hybrid_traces()) {
        let replay = replay(&script, &Network::ideal());
        let total_ns: u64 = replay.activities.iter().map(|activity| activity.time_ns).sum();
        prop_assert_eq!(total_ns, replay.threads * replay.measured_ns);
        prop_assert!(replay.factors().iter().all(|factor| (0.0..=1.0).contains(&factor.value)));
        prop_assert_eq!(finding(&replay, "approximate-replay"), "");
    }

    #[test]
    fn each_rank_of_the_predicted_trace_ends_as_simulated(script in hybrid_traces()) {
        let program = compile(&script);
        let calls = Facts::of(&program.predict(&network(7), &script.timeline()).unwrap()).calls;
        for rank in program.replay(&network(7)).unwrap().ranks {
            let ends = calls.iter().filter(|call| call.place.0 == rank.rank).map(|call| call.end);
            prop_assert_eq!(ends.max(), Some(rank.end_ns));
        }
    }

    #[test]
    fn threads_and_memory_do_not_show_in_a_hybrid_replay(script in hybrid_traces()) {
        let options = ReplayOptions::default().by_region(true);
        let replay = |timeline| Program::compile(&timeline, &options).unwrap().replay(&network(7)).unwrap();
        let frugal = with_threads(3, || replay(script.timeline_in(&tiny_context())));
        prop_assert_eq!(frugal, with_threads(1, || replay(script.timeline())));
    }
}
