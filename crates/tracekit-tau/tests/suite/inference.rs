//! What is concluded about collectives and requests, and what is not.

use std::collections::BTreeMap;

use tracekit_core::Timeline;
use tracekit_testkit::{Facts, Script};

use crate::support::{cases, sample, through_tau, timeline};

const US: u64 = 1000;

fn at(begin: u64) -> (u64, u64) {
    (begin * US, (begin + 2) * US)
}

fn operations(timeline: &Timeline) -> Vec<&'static str> {
    Facts::of(timeline).collectives.iter().map(|collective| collective.operation).collect()
}

fn assumptions(timeline: &Timeline) -> BTreeMap<String, u64> {
    cases(&timeline.findings(), "assumption")
}

/// When each message's receive was posted, in microseconds.
fn posts(timeline: &Timeline) -> Vec<u64> {
    Facts::of(timeline).messages.iter().map(|message| message.posted / US).collect()
}

#[test]
fn collectives_that_all_ranks_call_alike_are_on_the_world() {
    let facts = Facts::of(&timeline(&sample("tau-collectives")));
    assert_eq!(facts.collectives.len(), 15);
    assert!(facts.collectives.iter().all(|collective| collective.members.len() == 4));
    let find = |name| facts.collectives.iter().find(|collective| collective.operation == name).unwrap();
    let roots = ["gather", "gatherv", "scatterv", "bcast"].map(|name| find(name).root);
    assert_eq!(roots, [Some(1), Some(1), Some(1), None]);
    let sizes = ["barrier", "allreduce", "alltoall"].map(|name| (find(name).members[0].3, find(name).members[0].4));
    assert_eq!(sizes, [(0, 0), (400, 400), (400, 1600)]);
}

/// The program gives every rank a block of 400 bytes. The expected sizes are Extrae's on the root of such a run.
#[test]
fn sizes_become_those_of_the_buffers() {
    let facts = Facts::of(&timeline(&sample("tau-collectives")));
    let expected = [
        ("gather", 400, 1600),
        ("gatherv", 400, 1600),
        ("scatter", 1600, 400),
        ("scatterv", 1600, 400),
        ("allgather", 400, 1600),
        ("allgatherv", 400, 1600),
        ("alltoallv", 1600, 1600),
        ("reduce_scatter", 1600, 400),
        ("scan", 400, 400),
    ];
    for (name, sent, received) in expected {
        let (.., found_sent, found_received) =
            facts.collectives.iter().find(|it| it.operation == name).unwrap().members[1];
        assert_eq!((found_sent, found_received), (sent, received), "{name}");
    }
}

#[test]
fn a_collective_on_a_split_communicator_stays_a_plain_call() {
    let timeline = timeline(&sample("tau-split"));
    assert_eq!(operations(&timeline), ["barrier"]);
    let assumptions = assumptions(&timeline);
    assert_eq!(assumptions["allreduce stays a plain call, because ranks differ in how often they call it"], 10);
    assert_eq!(assumptions["barrier is on MPI_COMM_WORLD"], 4);
}

#[test]
fn equal_counts_are_not_enough_once_communicators_are_split() {
    let script = |first_call: &str| {
        Script::with_ranks(2)
            .rank(0, |r| {
                r.call(at(0), first_call).collective(at(10), "MPI_Allreduce", None, 0, None).collective(
                    at(30),
                    "MPI_Barrier",
                    None,
                    0,
                    None,
                )
            })
            .rank(1, |r| {
                r.call(at(0), first_call).collective(at(20), "MPI_Allreduce", None, 0, None).collective(
                    at(31),
                    "MPI_Barrier",
                    None,
                    0,
                    None,
                )
            })
    };
    assert_eq!(operations(&through_tau(&script("MPI_Comm_split")).1), ["barrier"]);
    assert_eq!(operations(&through_tau(&script("MPI_Comm_dup")).1), ["allreduce", "barrier"]);
}

#[test]
fn collectives_in_different_orders_stay_plain_calls() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.collective(at(0), "MPI_Bcast", None, 0, None).collective(at(10), "MPI_Barrier", None, 0, None))
        .rank(1, |r| r.collective(at(0), "MPI_Barrier", None, 0, None).collective(at(10), "MPI_Bcast", None, 0, None));
    let (_folder, timeline) = through_tau(&script);
    assert!(operations(&timeline).is_empty());
    assert_eq!(
        assumptions(&timeline)["bcast stays a plain call, because ranks differ in the order of their collectives"],
        2
    );
}

#[test]
fn collectives_from_several_threads_of_a_rank_stay_plain_calls() {
    let mut script = Script::with_threads(&[2]);
    for thread in 0..2 {
        script.thread(0, thread).collective(at(0), "MPI_Barrier", None, 0, None);
    }
    assert!(operations(&through_tau(&script).1).is_empty());
}

#[test]
fn a_wait_completes_the_oldest_irecv_and_a_blocking_receive_none() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send(at(0), 1, 0, 8).send(at(3), 1, 1, 8).send(at(6), 1, 2, 8))
        .rank(1, |r| {
            let posted = r.irecv(at(10), 7).irecv(at(20), 8).recv(at(30), 0, 2, 8);
            posted.wait_receive(at(40), 7, 0, 0, 8).wait_receive(at(50), 8, 0, 1, 8)
        });
    let (_folder, timeline) = through_tau(&script);
    assert_eq!(posts(&timeline), [12, 22, 30]);
    assert_eq!(assumptions(&timeline)["non-blocking receives complete in the order they were posted"], 2);
}

#[test]
fn an_irecv_from_a_null_peer_does_not_shift_later_receives() {
    let mut script = Script::with_ranks(2);
    for start in [0, 100, 200] {
        script.thread(0, 0).send(at(start), 1, 0, 8);
        let posted = script.thread(1, 0).irecv(at(start), 0).irecv(at(start + 10), start + 1);
        posted.wait_receive(at(start + 20), 0, 0, 0, 8).call(at(start + 30), "MPI_Wait");
    }
    assert_eq!(posts(&through_tau(&script).1), [2, 102, 202]);
}
