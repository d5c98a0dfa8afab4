//! Runtimes worked out on paper. The measured length of a call never counts.

use std::time::Duration;

use crate::support::*;
use tracekit_core::{ErrorKind, EventKind};
use tracekit_replay::{Network, Program, ReplayOptions};
use tracekit_testkit::Script;

fn one_message(sent: u64, received: u64, bytes: u64) -> Script {
    Script::with_ranks(2)
        .rank(0, |r| r.send((sent, 9000), 1, 0, bytes))
        .rank(1, |r| r.recv((received, 9000), 0, 0, bytes))
}

#[test]
fn a_waiting_receiver_gets_the_message_after_one_latency_and_the_transfer() {
    assert_eq!(ends(&one_message(100, 0, 50), &network(10)), [110, 160]);
}

#[test]
fn a_late_receiver_still_pays_the_latency() {
    assert_eq!(ends(&one_message(100, 500, 50), &network(10)), [110, 510]);
}

#[test]
fn a_send_waits_for_its_receive_from_the_eager_limit_on() {
    assert_eq!(ends(&one_message(100, 500, LARGE - 1), &network(10)), [110, 110 + LARGE - 1]);
    assert_eq!(ends(&one_message(100, 500, LARGE), &network(10)), [510, 510 + LARGE]);

    let program = Program::compile(&one_message(100, 500, 8).timeline(), &ReplayOptions::default().eager_limit(8));
    assert_eq!(program.unwrap().replay(&Network::ideal()).unwrap().ranks[0].end_ns, 500);
}

#[test]
fn a_large_isend_never_waits_but_its_transfer_does() {
    let script = Script::with_ranks(2)
        .rank(0, |r| r.isend((100, 110), 1, 0, LARGE, 1).wait((130, 900), 1))
        .rank(1, |r| r.irecv((500, 510), 1).wait_receive((600, 900), 1, 0, 0, LARGE));
    assert_eq!(ends(&script, &network(10)), [130, 500 + LARGE]);
}

#[test]
fn buffered_sends_of_either_kind_never_wait() {
    for name in ["MPI_Bsend", "MPI_Ibsend"] {
        let script = Script::with_ranks(2).rank(1, |r| r.recv((500, 900), 0, 0, LARGE)).rank(0, |r| {
            let send = EventKind::Send(r.transfer(1, 0, LARGE, None));
            r.enter(100, name).event(100, send).leave(200, name)
        });
        assert_eq!(ideal_ends(&script), [100, 500], "{name}");
    }
}

#[test]
fn sendrecv_posts_before_it_sends() {
    let mut script = Script::with_ranks(2);
    for (rank, begin) in [(0, 100), (1, 300)] {
        let thread = script.thread(rank, 0);
        let transfer = thread.transfer(1 - rank, 0, LARGE, None);
        let thread = thread.enter(begin, "MPI_Sendrecv").event(begin, EventKind::Send(transfer));
        thread.event(900, EventKind::Receive(transfer)).leave(900, "MPI_Sendrecv");
    }
    let replay = replay(&script, &network(10));
    assert_eq!(replay.ranks.iter().map(|rank| rank.end_ns).collect::<Vec<_>>(), [310 + LARGE, 300 + LARGE]);
    assert_eq!(replay.findings, []);
}

#[test]
fn every_call_that_completes_receives_waits_for_each_in_turn() {
    for name in ["MPI_Waitall", "MPI_Testsome"] {
        let script =
            Script::with_ranks(2).rank(0, |r| r.send((100, 100), 1, 0, 0).send((100, 100), 1, 1, 0)).rank(1, |r| {
                let [first, second] = [1, 0].map(|tag| EventKind::Receive(r.transfer(0, tag, 0, Some(tag as u64))));
                r.irecv((0, 0), 0).irecv((0, 0), 1).enter(0, name).event(500, first).event(500, second).leave(500, name)
            });
        assert_eq!(ends(&script, &network(10)), [120, 130], "{name}");
    }
}

#[test]
fn ranks_on_one_node_use_the_intra_node_values() {
    let shared = network(10).ranks_per_node(2).intra_node_latency(Duration::from_nanos(1)).intra_node_bandwidth(1e10);
    assert_eq!(ends(&one_message(100, 0, 50), &shared), [101, 106]);
}

#[test]
fn the_cpu_ratio_divides_every_burst() {
    assert_eq!(ends(&one_message(100, 0, 50), &network(10).cpu_ratio(4.0)), [35, 85]);
    assert_eq!(ends(&one_message(100, 0, 50), &network(10).cpu_ratio(0.0)), [10, 60]);
}

#[test]
fn file_calls_keep_their_length_and_other_calls_lose_it() {
    let script =
        Script::with_ranks(1).rank(0, |r| r.call((10, 110), "MPI_File_write").call((120, 900), "MPI_Comm_dup"));
    assert_eq!(ideal_ends(&script), [120]);
}

#[test]
fn a_burst_may_last_hours() {
    let hour = 3_600_000_000_000;
    let script = Script::with_ranks(2)
        .rank(0, |r| r.send((hour, hour + 9), 1, 0, 1).mark(3 * hour + 9))
        .rank(1, |r| r.recv((5, hour + 9), 0, 0, 1));
    assert_eq!(ideal_ends(&script), [3 * hour, hour]);
}

/// Each sender sends 100 bytes at time 0.
fn transfers(ranks: usize, pairs: &[(u32, u32)]) -> Script {
    let mut script = Script::with_ranks(ranks);
    for &(from, to) in pairs {
        script.thread(from, 0).send((0, 0), to, 0, 100);
    }
    for &(from, to) in pairs {
        script.thread(to, 0).recv((0, 0), from, 0, 100);
    }
    script
}

#[test]
fn transfers_queue_for_links_and_buses_and_senders_do_not() {
    assert_eq!(ends(&transfers(3, &[(0, 1), (0, 2)]), &network(0).links(1)), [0, 100, 200]);
    assert_eq!(ends(&transfers(3, &[(0, 2), (1, 2)]), &network(0).links(1)), [0, 0, 200]);
    assert_eq!(ends(&transfers(4, &[(0, 1), (2, 3)]), &network(0).links(1)), [0, 100, 0, 100]);
    assert_eq!(ends(&transfers(4, &[(0, 1), (2, 3)]), &network(0).buses(1)), [0, 100, 0, 200]);
    let one_node = network(0).ranks_per_node(4).intra_node_bandwidth(1e9);
    assert_eq!(ends(&transfers(4, &[(0, 1), (2, 3)]), &one_node.clone().intra_node_buses(1)), [0, 100, 0, 200]);
    assert_eq!(ends(&transfers(3, &[(0, 1), (0, 2)]), &one_node.intra_node_links(1)), [0, 100, 200]);
}

#[test]
fn a_transfer_that_can_start_takes_the_link_of_one_that_cannot() {
    assert_eq!(ends(&transfers(4, &[(0, 2), (1, 2), (1, 3)]), &network(0).links(1)), [0, 0, 200, 100]);
}

#[test]
fn only_the_sends_that_would_deadlock_go_eager() {
    let script = Script::with_ranks(3)
        .rank(0, |r| r.send((100, 400), 1, 0, LARGE).recv((400, 500), 1, 0, LARGE).recv((600, 700), 2, 0, LARGE))
        .rank(1, |r| r.send((200, 400), 0, 0, LARGE).recv((400, 500), 0, 0, LARGE))
        .rank(2, |r| r.send((0, 700), 0, 0, LARGE));
    assert_eq!(ideal_ends(&script), [300, 200, 300]);
    let replay = replay(&script, &network(1).links(1));
    assert_eq!((replay.findings[0].code, replay.findings[0].count), ("forced-eager", 2));
}

fn receives_first() -> Script {
    Script::with_ranks(2)
        .rank(0, |r| r.recv((10, 20), 1, 0, 1).send((30, 40), 1, 0, 1))
        .rank(1, |r| r.irecv((5, 6), 1).wait_receive((15, 20), 1, 0, 0, 1).send((30, 40), 0, 0, 1))
}

#[test]
fn a_deadlock_names_the_ranks_and_their_calls() {
    let error = Program::compile(&receives_first().timeline(), &ReplayOptions::default()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Deadlock);
    let clauses: Vec<&str> = error.message().split([':', ';']).skip(1).map(str::trim).collect();
    assert_eq!(
        clauses,
        ["rank 0, in MPI_Recv at 10 ns, waits for rank 1", "rank 1, in MPI_Wait at 15 ns, waits for rank 0"]
    );
}

#[test]
fn a_cycle_in_a_trace_that_lacks_messages_is_not_a_deadlock() {
    let replay = replay(&receives_first().rank(0, |r| r.send((50, 60), 1, 0, 1)), &Network::ideal());
    assert!(finding(&replay, "approximate-replay").contains("circular"), "{:?}", replay.findings);
}

#[test]
fn unmatched_ends_never_block_and_are_weighed() {
    let script = one_message(100, 0, 1)
        .rank(0, |r| r.send((9000, 9100), 1, 1, LARGE))
        .rank(1, |r| r.recv((9000, 9100), 0, 2, 1).irecv((9100, 9100), 1).wait_receive((9100, 9200), 1, 0, 3, 1));
    assert_eq!(ends(&script, &network(10)), [120, 131]);
    assert!(finding(&replay(&script, &network(10)), "approximate-replay").contains("3 of 4 messages (75.0%)"));
}

#[test]
fn a_message_from_a_worker_thread_is_waited_for() {
    let mut script = Script::with_threads(&[2, 1]).rank(1, |r| r.recv((10, 600), 0, 0, 1));
    script.thread(0, 1).send((500, 510), 1, 0, 1);
    assert_eq!(ideal_ends(&script)[1], 500);
    assert_eq!(finding(&replay(&script, &Network::ideal()), "approximate-replay"), "");
}

#[test]
fn a_message_outside_any_call_still_orders_its_ends() {
    let script = Script::with_ranks(2)
        .rank(0, |r| {
            let send = EventKind::Send(r.transfer(1, 0, 500, None));
            r.event(100, send)
        })
        .rank(1, |r| {
            let receive = EventKind::Receive(r.transfer(0, 0, 500, None));
            r.event(150, receive).mark(160)
        });
    assert_eq!(ends(&script, &network(10)), [110, 620]);
}

#[test]
fn a_sender_far_ahead_of_its_receiver_gives_the_same_times() {
    const MESSAGES: u64 = 70_000;
    let mut script = Script::with_ranks(2);
    for step in 1..=MESSAGES {
        script.thread(0, 0).send((step, step), 1, 0, 1);
        script.thread(1, 0).recv((5 * step, 5 * step), 0, 0, 1);
    }
    assert_eq!(ends(&script, &network(1)), [2 * MESSAGES, 6 * MESSAGES]);
}

#[test]
fn values_that_make_no_sense_are_refused() {
    let program = compile(&one_message(100, 0, 50));
    let ideal = Network::ideal;
    for network in
        [ideal().bandwidth(0.0), ideal().bandwidth(f64::NAN), ideal().cpu_ratio(-1.0), ideal().ranks_per_node(0)]
    {
        assert_eq!(program.replay(&network).unwrap_err().kind(), ErrorKind::InvalidArgument, "{network:?}");
    }
    assert_eq!(program.replay(&ideal().cpu_ratio(1e-290)).unwrap_err().kind(), ErrorKind::Limit);
}
