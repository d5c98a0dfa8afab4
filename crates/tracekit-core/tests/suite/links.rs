use proptest::prelude::*;
use tracekit_core::relations::links::LinkKind;
use tracekit_core::{EventKind, ThreadEvent};
use tracekit_testkit::{Script, Shape, links, proptest_config, tiny_context, valid_trace, with_threads};

/// The (thread, time) of both ends of each link of a kind, within or between ranks.
fn links_of(trace: &Script, kind: LinkKind) -> Vec<((u32, u64), (u32, u64))> {
    let is_one_rank = trace.definitions.processes.len() == 1;
    let end = |((rank, thread), time)| (if is_one_rank { thread } else { rank }, time);
    let of_kind = links(&trace.timeline()).into_iter().filter(|link| link.kind == kind);
    of_kind.map(|link| (end(link.from), end(link.to))).collect()
}

#[test]
fn parallel_regions_make_teams_without_fork_events() {
    let mut trace = Script::with_threads(&[2]);
    trace.thread(0, 0).call((10, 20), "!$omp parallel").call((30, 40), "!$omp parallel");
    trace.thread(0, 1).call((9, 18), "!$omp parallel").call((32, 39), "!$omp parallel");
    assert_eq!(links_of(&trace, LinkKind::Fork), [((0, 10), (1, 9)), ((0, 30), (1, 32))]);
    assert_eq!(links_of(&trace, LinkKind::Join), [((1, 18), (0, 20)), ((1, 39), (0, 40))]);
}

#[test]
fn each_barrier_needs_its_last_thread() {
    let mut trace = Script::with_threads(&[2]);
    trace.thread(0, 0).call((1, 6), "pthread_barrier_wait").call((9, 10), "pthread_barrier_wait");
    trace.thread(0, 1).call((5, 7), "pthread_barrier_wait").call((7, 11), "pthread_barrier_wait");
    assert_eq!(links_of(&trace, LinkKind::Barrier), [((0, 9), (1, 7)), ((1, 5), (0, 1))]);
}

#[test]
fn a_lock_passes_on_although_its_release_is_recorded_late() {
    let mut trace = Script::with_threads(&[2]);
    for (thread, asked, acquired, released) in [(0, 1, 2, 11), (1, 3, 10, 20), (0, 12, 21, 30)] {
        let holder = trace.thread(0, thread).enter(asked, "omp_set_lock");
        let holder = holder.threading(acquired, ThreadEvent::Acquire { lock: 4, order: None });
        holder.leave(acquired, "omp_set_lock").threading(released, ThreadEvent::Release { lock: 4, order: None });
    }
    assert_eq!(links_of(&trace, LinkKind::Lock), [((0, 11), (1, 3)), ((1, 20), (0, 12))]);
}

#[test]
fn launches_without_ids_pair_in_order_and_count_once_through_the_driver() {
    let mut trace = Script::with_streams(&[1], 1);
    let host =
        trace.thread(0, 0).enter(1, "cudaLaunchKernel").call((2, 3), "cuLaunchKernel").leave(4, "cudaLaunchKernel");
    host.call((5, 6), "cudaLaunchKernel").call((7, 31), "cudaDeviceSynchronize");
    trace.thread(0, 1).call((10, 20), "first").call((20, 30), "second");
    assert_eq!(links_of(&trace, LinkKind::Launch), [((0, 1), (1, 10)), ((0, 5), (1, 20))]);
    assert_eq!(links_of(&trace, LinkKind::DeviceWait), [((1, 30), (0, 7))]);
}

#[test]
fn one_launch_of_a_graph_starts_many_kernels() {
    let mut trace = Script::with_streams(&[1], 2);
    trace.thread(0, 0).launch((1, 2), "cudaGraphLaunch", 7);
    trace.thread(0, 1).kernel((5, 6), "first", 7);
    trace.thread(0, 2).kernel((8, 9), "second", 7).kernel((10, 11), "launched before the trace", 3);
    assert_eq!(links_of(&trace, LinkKind::Launch), [((0, 1), (1, 5)), ((0, 1), (2, 8))]);
}

#[test]
fn an_epoch_links_the_post_to_the_origin_and_the_complete_to_the_target() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.call((1, 11), "MPI_Win_start").call((20, 21), "MPI_Win_complete"))
        .rank(1, |r| r.call((10, 11), "MPI_Win_post").call((12, 22), "MPI_Win_wait"));
    assert_eq!(links_of(&trace, LinkKind::Post), [((1, 10), (0, 1)), ((1, 10), (0, 20))]);
    assert_eq!(links_of(&trace, LinkKind::Complete), [((0, 20), (1, 12))]);
}

#[test]
fn a_flow_may_cross_ranks() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.event(5, EventKind::FlowEnd(1)))
        .rank(1, |r| r.event(3, EventKind::FlowBegin(1)).event(4, EventKind::FlowBegin(2)));
    assert_eq!(links_of(&trace, LinkKind::Flow), [((1, 3), (0, 5))]);
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn links_do_not_depend_on_threads_or_memory(trace in valid_trace(Shape::hybrid())) {
        let spilled = with_threads(5, || links(&trace.timeline_in(&tiny_context())));
        prop_assert_eq!(spilled, with_threads(1, || links(&trace.timeline())));
    }

    #[test]
    fn every_worker_is_forked_and_joined_once_for_each_of_its_regions(trace in valid_trace(Shape { ties: false, ..Shape::hybrid() })) {
        let calls = tracekit_testkit::Facts::of(&trace.timeline()).calls;
        let of_workers = calls.iter().filter(|call| call.place.1 > 0 && call.name.starts_with("!$omp parallel")).count();
        let links = links(&trace.timeline());
        for kind in [LinkKind::Fork, LinkKind::Join, LinkKind::Barrier] {
            prop_assert_eq!(links.iter().filter(|link| link.kind == kind).count(), of_workers);
        }
    }
}
