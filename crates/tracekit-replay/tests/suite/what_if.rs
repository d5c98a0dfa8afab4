//! Faster and balanced regions, placements, and the efficiencies inside regions.

use tracekit_replay::{Network, Program, ReplayOptions, balanced_ns};
use tracekit_testkit::Script;

use crate::support::*;

/// In each of two steps, one rank solves for 100 ns and the other for 300. Each then packs for 50.
fn taking_turns() -> Script {
    let mut script = Script::with_ranks(2);
    for (step, begin) in [(0, 0), (1, 400)] {
        for rank in 0..2 {
            let solved = begin + if rank == step { 100 } else { 300 };
            let computed = script.thread(rank, 0).enter(begin, "step").call((begin, solved), "solve");
            let packed = computed.call((solved, solved + 50), "pack");
            packed.collective((solved + 50, begin + 400), "MPI_Allreduce", None, 10, None).leave(begin + 400, "step");
        }
    }
    script
}

fn runtime(network: Network) -> u64 {
    replay(&taking_turns(), &network).simulated_ns
}

#[test]
fn a_speed_up_divides_the_computation_inside_a_region_and_nested_ones_multiply() {
    let ideal = Network::ideal;
    assert_eq!(runtime(ideal()), 700);
    assert_eq!(runtime(ideal().speed_up("solve", 2.0)), 400);
    assert_eq!(runtime(ideal().speed_up("solve", 2.0).speed_up("step", 2.0)), 200);
}

#[test]
fn balancing_evens_out_each_call_although_the_totals_are_equal() {
    let replay = replay(&taking_turns(), &Network::ideal().balance("solve"));
    assert_eq!((replay.ideal_ns, replay.simulated_ns), (700, 500));
    assert_close([replay.efficiency.parallel, replay.predicted.parallel], [5. / 8., 1.0]);
    assert_eq!(balanced_ns(&taking_turns().timeline(), "solve").unwrap(), 500);
}

#[test]
fn changes_combine_with_each_other_and_with_a_network() {
    // Each allreduce takes a latency and its 10 bytes.
    assert_eq!(runtime(network(5).balance("solve").speed_up("solve", 2.0).cpu_ratio(2.0)), 2 * (75 + 15));
}

#[test]
fn an_unknown_region_is_refused_with_a_near_name() {
    let error = compile(&taking_turns()).replay(&Network::ideal().balance("solver")).unwrap_err();
    assert!(error.message().contains("\"solver\"") && error.message().contains("\"solve\""), "{error}");
}

#[test]
fn a_change_to_a_region_without_computation_is_said_to_do_nothing() {
    let replay = replay(&taking_turns(), &Network::ideal().speed_up("MPI_Allreduce", 2.0));
    assert_eq!(replay.simulated_ns, 700);
    assert!(finding(&replay, "assumption").contains("changes nothing"));
}

/// Ranks 0 and 1 were recorded on one host, and rank 2 on another.
fn one_message() -> Script {
    Script::with_ranks(3).rank(0, |r| r.send((0, 0), 1, 0, 100)).rank(1, |r| r.recv((0, 10), 0, 0, 100))
}

#[test]
fn ranks_that_are_placed_together_do_not_use_the_network() {
    let runtime = |network| replay(&one_message(), &network).simulated_ns;
    assert_eq!(runtime(network(0).recorded_placement()), 0);
    assert_eq!(runtime(network(0).placement(vec![7, 3, 7])), 100);
    assert!(compile(&one_message()).replay(&network(0).placement(vec![0, 0])).is_err());
}

#[test]
fn a_placement_is_read_as_lines_or_json_and_its_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("order"), text).unwrap();
        network(0).placement_from_file(folder.path().join("order"))
    };
    for text in ["\u{feff}# nodes\r\n2\r\n\r\n0-1\r\n", r#"{"order": [1, 0, 2], "ranks_per_node": 2}"#] {
        assert_eq!(replay(&one_message(), &read(text).unwrap()).simulated_ns, 0, "{text}");
    }
    for (text, problem) in [("0,1\n1,2", ":2: rank 1 is placed twice"), ("0\n2", "rank 1 is on no node"), ("x", "`x`")]
    {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn each_region_has_the_efficiencies_of_the_time_inside_it() {
    let program = Program::compile(&taking_turns().timeline(), &ReplayOptions::default().by_region(true)).unwrap();
    let regions = program.replay(&Network::ideal()).unwrap().regions.unwrap();
    let found: Vec<_> = regions.iter().map(|region| (region.name.as_str(), region.time_ns, region.parallel)).collect();
    assert_eq!(found, [("step", 800, 0.625), ("solve", 400, 1.0), ("pack", 100, 1.0)]);
}
