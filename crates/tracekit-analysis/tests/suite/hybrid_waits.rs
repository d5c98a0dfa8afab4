//! Waits for threads, windows and devices, and the critical path through them.

use tracekit_analysis::WaitKind::{
    EarlyWait, LatePost, LockContention, WaitAtCollective, WaitAtFence, WaitAtThreadBarrier, WaitForDevice,
    WaitForTask, WaitForThread,
};
use tracekit_analysis::waits;
use tracekit_core::{Collective, CollectiveOp, CommId, DeviceEvent, EventKind, Payload, Result, Root, ThreadEvent};
use tracekit_testkit::{Script, Thread};

use crate::causes::causes;
use crate::waits::{listed, path};

const PARALLEL: &str = "!$omp parallel @a.c:1";
const BARRIER: &str = "!$omp implicit barrier @a.c:9";
const TASK: &str = "!$omp task @a.c:5";
pub(crate) const ALLREDUCE: &str = "ncclKernel_AllReduce";

/// Two threads run `body` in a team from 10 to `end`, after the master's `setup`.
fn team(end: u64, body: impl for<'a> Fn(u32, Thread<'a>) -> Thread<'a>) -> Script {
    let mut script = Script::with_threads(&[2]);
    script.thread(0, 0).call((0, 10), "setup").threading(10, ThreadEvent::Fork { threads: 2 });
    for thread in 0..2 {
        let member = script.thread(0, thread).threading(10, ThreadEvent::TeamBegin(1)).enter(10, PARALLEL);
        body(thread, member).leave(end, PARALLEL).threading(end, ThreadEvent::TeamEnd(1));
    }
    script.rank(0, |r| r.threading(end, ThreadEvent::Join))
}

fn run_task(thread: Thread<'_>, span: (u64, u64)) -> Thread<'_> {
    thread.threading(span.0, ThreadEvent::TaskBegin(1)).call(span, TASK).threading(span.1, ThreadEvent::TaskEnd(1))
}

/// A library's collective on the world.
pub(crate) fn allreduce<'a>(thread: Thread<'a>, span: (u64, u64), name: &str, launch: Option<u64>) -> Thread<'a> {
    let collective = Collective {
        operation: CollectiveOp::Allreduce,
        communicator: CommId::WORLD,
        root: Root::None,
        sent: 8,
        received: 8,
        payload: Payload { sent: 8, received: 8 },
        request: None,
    };
    let mut inside = thread.enter(span.0, name);
    if let Some(id) = launch {
        inside = inside.event(span.0, EventKind::Device(DeviceEvent::Launched(id)));
    }
    inside.event(span.0, EventKind::Collective(collective)).leave(span.1, name)
}

#[test]
fn a_barrier_waits_for_the_slowest_thread_which_holds_the_path() -> Result<()> {
    let script = team(100, |thread, member| {
        let arrival = [30, 100][thread as usize];
        member.call((10, arrival), "relax").call((arrival, 100), BARRIER)
    });
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitAtThreadBarrier, BARRIER, 70, 0)]);
    assert_eq!((waits.waiting_ns, waits.all_waiting_ns), (0, 70));
    assert_eq!(causes(&waits), [("relax", 70, 0, 0)]);
    assert_eq!(path(&waits), [("relax", 90), ("setup", 10)]);
    assert_eq!(waits.critical_path[0].average_ns, 55);
    Ok(())
}

#[test]
fn a_thread_that_runs_a_task_in_a_barrier_is_not_waiting() -> Result<()> {
    let script = team(100, |thread, member| match thread {
        0 => member.call((10, 40), "produce").threading(40, ThreadEvent::TaskCreate(1)).call((40, 100), BARRIER),
        _ => run_task(member.enter(10, BARRIER), (40, 100)).leave(100, BARRIER),
    });
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitAtThreadBarrier, BARRIER, 30 + 60, 0)]);
    assert_eq!(path(&waits), [(TASK, 60), ("produce", 30), ("setup", 10)]);
    assert_eq!(causes(&waits), [(TASK, 60, 0, 0), ("produce", 30, 0, 0)]);
    Ok(())
}

#[test]
fn a_taskwait_waits_for_a_task_on_another_thread() -> Result<()> {
    let script = team(80, |thread, member| match thread {
        0 => member.threading(10, ThreadEvent::TaskCreate(1)).call((10, 30), "other").call((30, 80), "!$omp taskwait"),
        _ => run_task(member, (10, 80)),
    });
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitForTask, "!$omp taskwait", 50, 0)]);
    assert_eq!(path(&waits), [(TASK, 70), ("setup", 10)]);
    Ok(())
}

#[test]
fn a_lock_waits_for_its_holder_and_the_path_goes_through_both() -> Result<()> {
    let script = team(90, |thread, member| {
        let (acquired, released) = [(10, 50), (50, 90)][thread as usize];
        let held = member.enter(10, "omp_set_lock").threading(acquired, ThreadEvent::Acquire { lock: 1, order: None });
        let done = held.leave(acquired, "omp_set_lock").call((acquired, released), "update");
        done.threading(released, ThreadEvent::Release { lock: 1, order: None }).call((released, 90), BARRIER)
    });
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitAtThreadBarrier, BARRIER, 40, 0), (LockContention, "omp_set_lock", 40, 0)]);
    assert_eq!(path(&waits), [("update", 80), ("setup", 10)]);
    assert_eq!(causes(&waits), [("update", 80, 0, 0)]);
    Ok(())
}

#[test]
fn a_join_waits_for_its_thread() -> Result<()> {
    let mut script = Script::with_threads(&[2]).rank(0, |r| {
        let created = r.call((0, 10), "setup").threading(10, ThreadEvent::Create(1)).enter(10, "pthread_join");
        created.threading(70, ThreadEvent::Joined(1)).leave(70, "pthread_join")
    });
    script.thread(0, 1).threading(10, ThreadEvent::Begin(1)).call((10, 70), "work").threading(70, ThreadEvent::End(1));
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitForThread, "pthread_join", 60, 0)]);
    assert_eq!((path(&waits), causes(&waits)), (vec![("work", 60), ("setup", 10)], vec![("work", 60, 0, 0)]));
    Ok(())
}

#[test]
fn a_fence_waits_for_the_last_rank() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 10), "work").call((10, 60), "MPI_Win_fence"))
        .rank(1, |r| r.call((0, 50), "work").call((50, 60), "MPI_Win_fence"));
    let waits = waits(&script.timeline())?;
    assert_eq!((listed(&waits), waits.waiting_ns), (vec![(WaitAtFence, "MPI_Win_fence", 40, 1)], 40));
    Ok(())
}

#[test]
fn an_origin_waits_for_the_post_and_a_target_for_the_completion() -> Result<()> {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.call((0, 31), "MPI_Win_start").call((31, 80), "pack").call((80, 81), "MPI_Win_complete"))
        .rank(1, |r| r.call((0, 30), "prepare").call((30, 31), "MPI_Win_post").call((31, 82), "MPI_Win_wait"));
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(EarlyWait, "MPI_Win_wait", 49, 0), (LatePost, "MPI_Win_start", 30, 1)]);
    assert_eq!(path(&waits)[..2], [("pack", 49), ("prepare", 30)]);
    Ok(())
}

#[test]
fn a_host_waits_for_its_kernel_which_takes_its_place_on_the_path() -> Result<()> {
    let mut script = Script::with_streams(&[1], 1).rank(0, |r| {
        let launched = r.call((0, 10), "setup").launch((10, 12), "cudaLaunchKernel", 1);
        launched.call((12, 20), "other").call((20, 93), "cudaDeviceSynchronize")
    });
    script.thread(0, 1).kernel((10, 90), "saxpy", 1);
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitForDevice, "cudaDeviceSynchronize", 70, 0)]);
    assert_eq!(path(&waits), [("saxpy", 80), ("setup", 10), ("cudaDeviceSynchronize", 3)]);
    assert_eq!(causes(&waits), [("saxpy", 70, 0, 0)]);
    Ok(())
}

#[test]
fn a_straggling_stream_is_blamed_for_its_slow_kernel() -> Result<()> {
    let mut script = Script::with_streams(&[1, 1], 1);
    for (rank, arrival) in [(0, 20), (1, 70)] {
        let host = script.thread(rank, 0).launch((0, 0), "cudaLaunchKernel", 1).launch((0, 0), "cudaLaunchKernel", 2);
        host.call((0, 80), "cudaStreamSynchronize");
        allreduce(script.thread(rank, 1).kernel((0, arrival), "gemm", 1), (arrival, 80), ALLREDUCE, Some(2));
    }
    let waits = waits(&script.timeline())?;
    assert!(listed(&waits).contains(&(WaitAtCollective, ALLREDUCE, 50, 1)));
    assert_eq!((waits.waiting_ns, waits.ranks[1].caused_ns), (50, 50));
    assert_eq!((&*waits.causes[0].region, waits.causes[0].ranks[0].rank), ("gemm", 1));
    assert_eq!(path(&waits), [("gemm", 70), (ALLREDUCE, 10)]);
    Ok(())
}

#[test]
fn a_stream_or_worker_that_starts_its_collective_late_blames_its_host() -> Result<()> {
    for (mut script, name) in
        [(Script::with_streams(&[1, 1], 1), ALLREDUCE), (Script::with_threads(&[2, 2]), "gloo:all_reduce")]
    {
        for (rank, arrival) in [(0, 20), (1, 70)] {
            script.thread(rank, 0).call((0, arrival), "load_batch").call((arrival, 80), "backward");
            allreduce(script.thread(rank, 1), (arrival, 80), name, None);
        }
        assert_eq!(causes(&waits(&script.timeline())?), [("load_batch", 50, 0, 1)], "{name}");
    }
    Ok(())
}

#[test]
fn a_rank_that_is_absent_from_a_collective_causes_no_wait() -> Result<()> {
    let mut script = Script::with_streams(&[1, 1, 1], 1);
    for (rank, arrival) in [(0, 20), (1, 25)] {
        script.thread(rank, 0).call((0, 500), "step");
        allreduce(script.thread(rank, 1), (arrival, 500), ALLREDUCE, None);
    }
    let waits = waits(&script.timeline())?;
    assert_eq!(listed(&waits), [(WaitAtCollective, ALLREDUCE, 5, 1)]);
    assert_eq!(waits.findings[0].code, "incomplete-collective");
    Ok(())
}

#[test]
fn a_master_that_is_silent_until_its_gloo_collective_ends_has_waited_for_it() -> Result<()> {
    const GLOO: &str = "gloo:all_reduce";
    let run = |resumes: u64| {
        let mut script = Script::with_threads(&[2, 2]);
        for (rank, arrival, end) in [(0, 100, resumes), (1, 700, 800)] {
            script.thread(rank, 0).enter(0, "step").call((0, arrival), "load").leave(end, "step");
            allreduce(script.thread(rank, 1), (arrival, 800), GLOO, None);
        }
        waits(&script.timeline())
    };
    let blocked = run(810)?;
    assert_eq!(listed(&blocked), [(WaitAtCollective, GLOO, 600, 1), (WaitForThread, "step", 600, 0)]);
    assert_eq!(path(&blocked), [("load", 700), (GLOO, 100), ("step", 10)]);
    assert_eq!(causes(&blocked), [("load", 600, 600, 1)]);
    assert_eq!(run(1500)?.all_waiting_ns, 600, "rank 0 was busy with something else");
    Ok(())
}

#[test]
fn a_mutex_without_a_name_waits_for_the_last_unlock_during_its_call() -> Result<()> {
    let mut script = Script::with_threads(&[2]);
    for (thread, acquired, released) in [(0, 0, 40), (1, 42, 60)] {
        let holder = script.thread(0, thread).call((0, acquired), "pthread_mutex_lock");
        holder.call((acquired, released), "insert").call((released, released + 1), "pthread_mutex_unlock");
    }
    assert_eq!(listed(&waits(&script.timeline())?), [(LockContention, "pthread_mutex_lock", 40, 0)]);
    Ok(())
}

#[test]
fn the_path_ends_on_a_worker_only_if_its_work_goes_on_well_after_the_master() -> Result<()> {
    let run = |end| {
        let mut script = Script::with_threads(&[2]).rank(0, |r| r.call((0, 100), "main"));
        script.thread(0, 1).call((10, end), "work").mark(900);
        waits(&script.timeline())
    };
    assert_eq!(path(&run(103)?), [("main", 100)]);
    assert_eq!(path(&run(250)?), [("work", 240), ("main", 10)]);
    Ok(())
}
