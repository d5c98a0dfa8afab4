use crate::support::*;
use proptest::prelude::*;
use tracekit_core::Timeline;
use tracekit_replay::{Network, Program, ReplayOptions};
use tracekit_testkit::{Facts, Script, Shape, proptest_config, tiny_context, valid_trace, with_threads};

fn crowded() -> Network {
    network(7).ranks_per_node(2).links(1).buses(2).intra_node_bandwidth(4e9).intra_node_links(1).intra_node_buses(1)
}

fn compiled(timeline: &Timeline) -> Program {
    Program::compile(timeline, &ReplayOptions::default()).unwrap()
}

fn predicted(script: &Script, network: &Network) -> Timeline {
    compile(script).predict(network, &script.timeline()).unwrap()
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn the_ideal_replay_of_an_ideal_trace_changes_nothing(script in valid_trace(Shape::default())) {
        let ideal = predicted(&script, &Network::ideal());
        let program = compiled(&ideal);
        let replay = program.replay(&Network::ideal()).unwrap();
        prop_assert_eq!((replay.simulated_ns, replay.efficiency.transfer), (replay.measured_ns, 1.0));
        prop_assert_eq!(Facts::of(&program.predict(&Network::ideal(), &ideal).unwrap()).calls, Facts::of(&ideal).calls);
    }

    #[test]
    fn without_contention_a_slower_network_is_never_faster(
        script in valid_trace(Shape::default()), latency in 0..50_u64, more in 0..50_u64, slowdown in 1.0..9.0,
    ) {
        let networks = [Network::ideal(), network(latency), network(latency + more).bandwidth(1e9 / slowdown)];
        for pair in compile(&script).sweep(&networks).unwrap().windows(2) {
            prop_assert!(pair[0].ranks.iter().zip(&pair[1].ranks).all(|(fast, slow)| fast.end_ns <= slow.end_ns));
        }
    }

    #[test]
    fn no_rank_ends_before_its_own_computation(script in valid_trace(Shape::default())) {
        for replay in compile(&script).sweep(&[Network::ideal(), crowded()]).unwrap() {
            prop_assert!(replay.ranks.iter().all(|rank| rank.useful_ns <= rank.end_ns));
            prop_assert!(replay.findings.iter().all(|finding| finding.code != "approximate-replay"), "{:?}", replay.findings);
        }
    }

    #[test]
    fn limits_that_are_never_reached_change_nothing(script in valid_trace(Shape::default())) {
        prop_assert_eq!(ends(&script, &network(7).links(1000)), ends(&script, &network(7)));
    }

    #[test]
    fn threads_and_memory_do_not_show(script in valid_trace(Shape::default())) {
        let frugal = with_threads(3, || compiled(&script.timeline_in(&tiny_context())).replay(&crowded()).unwrap());
        prop_assert_eq!(frugal, with_threads(1, || replay(&script, &crowded())));
    }

    #[test]
    fn the_predicted_trace_keeps_every_event_and_ends_as_simulated(script in valid_trace(Shape::default())) {
        let timeline = predicted(&script, &crowded());
        let (before, after) = (Facts::of(&script.timeline()), Facts::of(&timeline));
        let sizes = |facts: &Facts| [facts.calls.len(), facts.messages.len(), facts.collectives.len(), facts.samples.len()];
        prop_assert_eq!(sizes(&before), sizes(&after));
        prop_assert!(after.messages.iter().all(|message| message.sent <= message.received));
        prop_assert!(timeline.findings().is_empty());
        for (rank, end) in (0..).zip(ends(&script, &crowded())) {
            let calls = after.calls.iter().filter(|call| call.place.0 == rank);
            prop_assert_eq!(calls.map(|call| call.end).max(), Some(end));
        }
    }
}

#[test]
fn predicted_calls_have_their_simulated_bounds_and_workers_follow() {
    let mut script = Script::with_threads(&[1, 2])
        .rank(0, |r| r.call((0, 100), "produce").send((100, 100), 1, 0, 50))
        .rank(1, |r| r.recv((20, 900), 0, 0, 50).call((900, 1000), "consume"));
    script.thread(1, 1).call((910, 990), "help");
    let calls = Facts::of(&predicted(&script, &network(10))).calls;
    let found: Vec<_> = calls.iter().map(|call| (call.name.as_str(), call.begin, call.end)).collect();
    let expected =
        [("produce", 0, 100), ("MPI_Send", 100, 110), ("MPI_Recv", 20, 160), ("consume", 160, 260), ("help", 170, 250)];
    assert_eq!(found, expected);
}

#[test]
fn thousands_of_ranks_replay_from_disk() {
    const RANKS: u32 = 1500;
    let mut script = Script::with_ranks(RANKS as usize);
    for rank in 0..RANKS {
        for step in 1..=8 {
            let (span, thread) = ((100 * step, 100 * step), script.thread(rank, 0));
            let thread =
                thread.isend(span, (rank + 1) % RANKS, 0, 5, step).recv(span, (rank + RANKS - 1) % RANKS, 0, 5);
            thread.collective(span, "MPI_Barrier", None, 0, None);
        }
    }
    let replay = compiled(&script.timeline_in(&tiny_context())).replay(&network(1)).unwrap();
    assert!(replay.ranks.iter().all(|rank| rank.end_ns == 8 * (100 + 1 + 5 + 11)));
}
