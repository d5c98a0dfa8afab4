//! `tracekit replay`, as users run it.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;
use tracekit_testkit::testdata;

/// Runs in `folder`, and returns the exit status, stdout and stderr.
fn run_in(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = cargo_bin_cmd!("tracekit");
    let output = command.current_dir(folder).arg("replay").args(arguments.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn run(arguments: &str) -> (i32, String, String) {
    run_in(&testdata("paraver"), arguments)
}

fn json(arguments: &str) -> Value {
    let (status, out, errors) = run(&format!("{arguments} --json"));
    assert_eq!(status, 0, "{errors}");
    serde_json::from_str(&out).unwrap()
}

/// A folder with a copy of the halo trace.
fn folder_with_halo() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["halo.prv", "halo.pcf", "halo.row"] {
        fs::copy(testdata("paraver/extrae-halo").join(name), folder.path().join(name)).unwrap();
    }
    folder
}

#[test]
fn the_readable_output_gives_runtimes_the_tree_and_a_verdict() {
    let expected = "\
run                      time  of measured
measured             373.3 ms       100.0%
on an ideal network  276.9 ms        74.2%

efficiency of the measured run
parallel                        51.6%
  load balance                  87.0%
  communication                 59.3%
    serialisation               80.0%
    transfer                    74.2%

Start-up (MPI_Init and MPI_Finalize) is 5.8% of the run; --exclude-startup leaves it out.
The network and the MPI library limit this run most: ideal ones would save 26% of its time.
";
    assert_eq!(run("extrae-halo --ideal-network"), (0, expected.to_owned(), String::new()));
}

#[test]
fn a_hybrid_trace_gets_an_mpi_and_a_thread_branch() {
    let (_, out, _) = run("extrae-hybrid");
    assert!(out.contains("\n  MPI ") && out.contains("\n  threads "), "{out}");
}

#[test]
fn flags_describe_the_same_machines_as_configurations() {
    let ends = |network: &str| json(&format!("extrae-halo {network}"))["ranks"].clone();
    assert_eq!(ends("--latency 50us --bandwidth 100MiB/s"), ends("--config extrae-halo/slow.cfg"));
    assert_eq!(
        ends("--config extrae-halo/fast.cfg --latency 50us --bandwidth 100MiB/s"),
        ends("--config extrae-halo/slow.cfg")
    );
    let crowded = "--latency 10us --bandwidth 250MiB/s --links 1 --buses 2 --ranks-per-node 2 --intra-latency 1us \
                   --intra-bandwidth 5000MiB/s --intra-buses 1";
    assert_eq!(ends(crowded), ends("--config extrae-halo/contention.cfg"));
}

#[test]
fn the_eager_limit_takes_dimemas_suffixes() {
    let runtime = |limit: &str| json(&format!("extrae-send-32767 --eager-limit {limit}"))["simulated_ns"].clone();
    assert_eq!(runtime("32k"), runtime("32768"));
    assert_ne!(runtime("32k"), runtime("32767"));
}

#[test]
fn a_sweep_has_the_runtime_of_each_network() {
    let sweep = json("extrae-halo --latency 1us,50us --bandwidth 100MiB/s,inf")["sweep"].clone();
    assert_eq!(sweep.as_array().unwrap().len(), 4);
    assert_eq!((&sweep[2]["latency_ns"], &sweep[2]["bytes_per_second"]), (&50_000.into(), &104_857_600.0.into()));
    assert_eq!(sweep[2]["simulated_ns"], json("extrae-halo --config extrae-halo/slow.cfg")["simulated_ns"]);
    assert!(sweep[3]["bytes_per_second"].is_null());
}

#[test]
fn several_traces_are_compared_with_the_smallest() {
    let runs = json("extrae-halo extrae-alltoall --scaling weak")["runs"].clone();
    assert_eq!((&runs[0]["trace"], &runs[0]["computation_scalability"]), (&"extrae-alltoall".into(), &1.0.into()));
    let useful_per_thread =
        |trace| json(trace)["useful_ns"].as_f64().unwrap() / json(trace)["threads"].as_f64().unwrap();
    let expected = useful_per_thread("extrae-alltoall") / useful_per_thread("extrae-halo");
    assert!((runs[1]["computation_scalability"].as_f64().unwrap() - expected).abs() < 1e-9);
}

#[test]
fn a_change_is_shown_against_the_same_machine_without_it() {
    let result = json("../otf2/made-ring --balance compute --latency 100ns");
    assert_eq!(result["unchanged_ns"], json("../otf2/made-ring --latency 100ns")["simulated_ns"]);
    let (_, out, _) = run("../otf2/made-ring --balance compute");
    assert!(out.contains("with the changes  115.0 us") && out.contains("efficiency of the predicted run"), "{out}");
    assert!(out.ends_with("would make the run 11.5% shorter.\n"), "{out}");
}

#[test]
fn a_focus_that_cuts_a_barrier_is_not_called_approximate() {
    let findings = json("../otf2/scorep-delay-chain --iterations all")["findings"].to_string();
    assert!(!findings.contains("no recorded communicator"), "{findings}");
}

#[test]
fn csv_has_a_row_for_each_run_region_or_network() {
    for (arguments, heading, rows) in [
        ("extrae-halo extrae-hybrid", "trace,processes,threads,", 2),
        ("../otf2/made-ring --by-region", "name,time_ns,", 2),
        ("extrae-halo --latency 1us,2us,3us", "latency_ns,", 3),
    ] {
        let (_, out, _) = run(&format!("{arguments} --csv"));
        assert!(out.starts_with(heading) && out.lines().count() == 1 + rows, "{out}");
    }
}

#[test]
fn each_trace_of_a_study_is_narrowed_by_itself() {
    for focus in ["--exclude-startup", "--iterations 2-5", "--within iteration"] {
        let study = json(&format!("extrae-phases ../otf2/scorep-phases {focus}"));
        for run in study["runs"].as_array().unwrap() {
            let alone = json(&format!("{} {focus}", run["trace"].as_str().unwrap()));
            assert_eq!(run["measured_ns"], alone["measured_ns"], "{focus}");
        }
    }
}

#[test]
fn a_window_past_the_end_prints_no_efficiency() {
    assert_eq!(run("extrae-halo --start 10s").1, "The trace records no time to judge.\n");
}

#[test]
fn the_predicted_trace_is_written_and_never_replaces_the_measured_one() {
    let folder = folder_with_halo();
    let run = |arguments| run_in(folder.path(), arguments);
    assert!(run("halo.prv -o ideal.prv").1.ends_with("wrote ideal.prv\n"));
    assert!(run("ideal.prv").1.contains("measured             276.9 ms"));
    assert_eq!([run("halo.prv -o ideal.prv").0, run("halo.prv -o ideal.prv --force").0], [1, 0]);
    for arguments in ["halo.prv -o halo.prv --force", "halo.pcf -o ./halo.prv.gz --force"] {
        assert_ne!(run(arguments).0, 0, "{arguments}");
    }
    for name in ["halo.prv", "halo.pcf"] {
        assert!(
            fs::read(folder.path().join(name)).unwrap()
                == fs::read(testdata("paraver/extrae-halo").join(name)).unwrap()
        );
    }
}

#[test]
fn a_table_of_collectives_may_be_in_the_current_folder() {
    let folder = folder_with_halo();
    fs::create_dir(folder.path().join("machines")).unwrap();
    fs::copy(testdata("paraver/extrae-halo/slow.cfg"), folder.path().join("machines/slow.cfg")).unwrap();
    let (status, _, errors) = run_in(folder.path(), "halo.prv --config machines/slow.cfg");
    assert!(status == 1 && errors.contains("collectives.txt"), "{errors}");
    fs::copy(testdata("paraver/extrae-halo/collectives.txt"), folder.path().join("collectives.txt")).unwrap();
    assert_eq!(run_in(folder.path(), "halo.prv --config machines/slow.cfg").0, 0);
}

#[test]
fn a_deadlock_exits_with_1_and_names_the_calls() {
    let trace = "\
#Paraver (01/01/2026 at 00:00):100_ns:1(2):1:2(1:1,1:1)
2:1:1:1:1:10:50000001:2
2:2:1:2:1:10:50000001:2
2:1:1:1:1:20:50000001:0
2:2:1:2:1:20:50000001:0
2:1:1:1:1:30:50000001:1
2:2:1:2:1:30:50000001:1
3:1:1:1:1:30:40:2:1:2:1:10:20:8:0
3:2:1:2:1:30:40:1:1:1:1:10:20:8:0
2:1:1:1:1:40:50000001:0
2:2:1:2:1:40:50000001:0
";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("stuck.prv"), trace).unwrap();
    let (status, _, errors) = run_in(folder.path(), "stuck.prv");
    assert!(status == 1 && errors.contains("rank 1, in MPI_Recv at 10 ns, waits for rank 0"), "{errors}");
}

#[test]
fn flags_that_make_no_sense_exit_with_2() {
    for flags in [
        "--ideal-network --latency 1us",
        "--latency 5",
        "--bandwidth 250",
        "--cpu-ratio=-1",
        "--ranks-per-node 0",
        "--latency 1us,2us -o x.prv",
        "--latency 1us,2us extrae-split",
        "-o x.txt",
        "--speed-up solve",
        "--speed-up solve=0",
        "--placement recorded --ranks-per-node 2",
        "--by-region extrae-split",
        "--csv --json",
    ] {
        assert_eq!(run(&format!("extrae-halo {flags}")).0, 2, "{flags}");
    }
}
