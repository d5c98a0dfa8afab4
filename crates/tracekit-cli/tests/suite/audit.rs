//! `iterations`, `--iterations` and `place`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{json, run, words};

#[test]
fn both_tracers_give_the_twelve_iterations_and_the_slow_one() {
    for trace in ["otf2/scorep-phases", "paraver/extrae-phases"] {
        let text = words(&format!("iterations @{trace}"));
        assert!(text.starts_with("12 iterations") && text.contains("Iteration 7 is unusual"), "{text}");
        assert!(text.contains("rank 2 has the most work"), "{text}");
    }
}

#[test]
fn mpi_calls_alone_are_enough() {
    assert_eq!(json("iterations @paraver/extrae-halo")["count"], 20);
}

#[test]
fn a_run_without_structure_says_so_and_has_nothing_to_select() {
    assert!(words("iterations @otf2/eztrace-zoo").starts_with("The run has no iterations"));
    let (_, error) = run(".", "profile @otf2/eztrace-zoo --iterations all", 1);
    assert!(error.contains("no iterations to select"), "{error}");
}

#[test]
fn an_iteration_has_the_efficiencies_that_the_replay_gives_it() {
    for trace in ["otf2/scorep-phases", "paraver/extrae-phases", "otf2/scorep-omp-imbalance", "paraver/extrae-hybrid"] {
        let row = &json(&format!("iterations @{trace}"))["iterations"][2];
        let replay = json(&format!("replay @{trace} --iterations 2"));
        assert_eq!(replay["measured_ns"], row["duration_ns"], "{trace}");
        for name in ["parallel", "load_balance", "communication"] {
            let difference = replay["efficiency"][name].as_f64().unwrap() - row[name].as_f64().unwrap();
            assert!(difference.abs() < 1e-9, "{trace}: {name} differs by {difference}");
        }
    }
}

#[test]
fn selected_iterations_have_their_time_and_their_messages() {
    assert_eq!(json("profile @otf2/made-ring --iterations 2-5")["regions"][0]["exclusive_ns"], 4 * 46_000);
    assert_eq!(json("messages @otf2/made-ring --iterations 2-5")["pairs"][0]["messages"], 4);
    let (_, error) = run(".", "waits @otf2/made-ring --iterations 10", 1);
    assert!(error.contains("numbered from 0 to 9"), "{error}");
}

const GRID: &str = "@small/grid-16x16 --ranks-per-node 16";
const NETWORK: &str = "--latency 1us --bandwidth 1GB/s --links 1";

#[test]
fn the_replay_reads_the_advice_and_predicts_the_same_time() {
    let folder = tempfile::tempdir().unwrap();
    let (printed, _) = run(folder.path(), &format!("place {GRID} {NETWORK} --json -o nodes.txt"), 0);
    fs::write(folder.path().join("advice.json"), &printed).unwrap();
    let advice: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!([&advice["off_node_bytes_before"], &advice["off_node_bytes"]], [240_000, 96_000]);
    assert!(advice["simulated_ns"].as_u64() < advice["simulated_ns_before"].as_u64(), "{advice}");
    assert_eq!(json(&format!("replay {GRID} {NETWORK}"))["simulated_ns"], advice["simulated_ns_before"]);
    for file in ["nodes.txt", "advice.json"] {
        let line = format!("replay @small/grid-16x16 {NETWORK} --placement {file} --json");
        let replay: Value = serde_json::from_str(&run(folder.path(), &line, 0).0).unwrap();
        assert_eq!(replay["simulated_ns"], advice["simulated_ns"], "{file}");
    }
}

#[test]
fn each_launcher_gets_its_file_and_none_is_replaced_without_force() {
    let folder = tempfile::tempdir().unwrap();
    let line = |file: &str, number| {
        fs::read_to_string(folder.path().join(file)).unwrap().lines().nth(number).map(str::to_owned).unwrap()
    };
    run(folder.path(), &format!("place {GRID} --for cray-mpich"), 0);
    assert_eq!(line("MPICH_RANK_ORDER", 0), "0,1,2,3,16,17,18,19,32,33,34,35,48,49,50,51");
    run(folder.path(), &format!("place {GRID} --for openmpi"), 0);
    assert_eq!(line("rankfile", 20), "rank 20=+n1 slot=4");
    run(folder.path(), &format!("place {GRID} --for openmpi"), 1);
    run(folder.path(), &format!("place {GRID} --for slurm"), 2);
    run(folder.path(), "place @otf2/made-ring --ranks-per-node 2 --for slurm --hosts a\nb\n", 0);
    assert_eq!([line("hostfile", 1), line("hostfile", 2)], ["a", "b"]);
}

#[test]
fn a_ring_in_order_has_nothing_to_gain() {
    let advice = json("place @otf2/made-ring --ranks-per-node 2");
    assert_eq!(advice["order"], json!([0, 1, 2, 3]));
    assert!(words("place @otf2/made-ring --ranks-per-node 2").starts_with("There is nothing to gain"));
}
