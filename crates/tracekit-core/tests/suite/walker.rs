use tracekit_core::walker::{Started, Walker};
use tracekit_core::{Activity, EventKind, LocationId, state};
use tracekit_testkit::Script;

/// What `see` makes of each step of the first location.
fn seen<T: Send>(
    trace: &Script,
    see: impl Fn(&tracekit_core::walker::Step<'_>, &Walker<'_>) -> Option<T> + Sync,
) -> Vec<T> {
    let timeline = trace.timeline();
    let mut walker = Walker::new(timeline.definitions(), LocationId(0)).following_completions();
    let mut seen = Vec::new();
    let scanned = timeline.scan(LocationId(0), |batch| {
        walker.walk(batch, |step, walker| {
            seen.extend(see(step, walker));
            Ok(())
        })
    });
    scanned.unwrap();
    seen
}

#[test]
fn a_receive_has_the_ordinal_of_its_post() {
    let trace = Script::with_ranks(2)
        .rank(0, |r| r.irecv((1, 2), 7).send((3, 4), 1, 0, 8).wait_receive((5, 6), 7, 1, 0, 8).recv((7, 8), 1, 0, 8));
    let receives =
        seen(&trace, |step, _| matches!(step.kind, EventKind::Receive(_)).then_some((step.ordinal, step.posted)));
    assert_eq!(receives, [(0, Some(2)), (2, None)]);
}

#[test]
fn a_wait_completes_the_send_that_the_trace_gives_no_request() {
    let trace = Script::with_ranks(2).rank(0, |r| {
        let send = EventKind::Send(r.transfer(1, 0, 8, None));
        r.enter(1, "MPI_Isend")
            .event(1, send)
            .leave(2, "MPI_Isend")
            .call((3, 4), "MPI_Barrier")
            .call((5, 9), "MPI_Wait")
    });
    let completions = seen(&trace, |step, _| Some((step.time, step.completes?, step.is_inferred)));
    assert_eq!(completions, [(9, Started::Send(0), true)]);
}

#[test]
fn a_task_in_a_barrier_is_work_and_a_lock_in_mpi_is_mpi() {
    let trace = Script::with_ranks(1).rank(0, |r| {
        let r = r.enter(0, "!$omp barrier").call((1, 2), "!$omp task").leave(3, "!$omp barrier");
        r.enter(4, "MPI_Send").call((5, 6), "pthread_mutex_lock").leave(7, "MPI_Send")
    });
    let entered =
        seen(&trace, |step, walker| matches!(step.kind, EventKind::Enter(_)).then(|| walker.stack().activity()));
    use Activity::{Communicating, Computing, ThreadSynchronisation};
    assert_eq!(entered, [ThreadSynchronisation, Computing, Communicating, Communicating]);
}

#[test]
fn states_decide_what_is_useful_and_calls_say_what_the_rest_is() {
    let trace = Script::with_ranks(1).rank(0, |r| {
        let r =
            r.enter(0, "cudaDeviceSynchronize").state(0, Some(state::RUNNING)).state(1, Some(state::SYNCHRONIZATION));
        r.leave(2, "cudaDeviceSynchronize").state(2, Some(state::IO)).state(3, None)
    });
    let states =
        seen(&trace, |step, walker| matches!(step.kind, EventKind::State(_)).then(|| walker.stack().activity()));
    assert_eq!(states, [Activity::Computing, Activity::DeviceWait, Activity::Io, Activity::Idle]);
}
