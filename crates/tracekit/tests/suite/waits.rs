//! Waits, causes and the critical path of recorded runs, against what Scalasca found in them.

use std::collections::BTreeMap;

use serde_json::Value;
use tracekit::{Result, Trace, WaitKind, Waits};
use tracekit_testkit::testdata;

/// Times by call path, with slashes between its names.
type ByPath = BTreeMap<String, u64>;

const MPI_RUNS: [&str; 3] = ["callpaths", "delay-chain", "phases"];

fn analyse(program: &str) -> Result<(Waits, Value)> {
    let folder = testdata(&format!("otf2/scorep-{program}"));
    let reference = std::fs::read(folder.join("scalasca.json")).expect("Scalasca's values");
    Ok((Trace::open(folder)?.waits_by_path()?, serde_json::from_slice(&reference).expect("JSON")))
}

fn ours<'a>(rows: impl Iterator<Item = (&'a Option<Vec<String>>, u64)>) -> ByPath {
    let mut times = ByPath::new();
    for (path, time_ns) in rows {
        *times.entry(path.as_ref().expect("rows by path").join("/")).or_default() += time_ns;
    }
    times
}

fn theirs<'a>(metrics: impl Iterator<Item = &'a Value>) -> ByPath {
    let mut times = ByPath::new();
    for (path, time_ns) in metrics.filter_map(Value::as_object).flatten() {
        *times.entry(path.clone()).or_default() += time_ns.as_u64().expect("nanoseconds");
    }
    times
}

#[track_caller]
fn assert_close(ours: &ByPath, theirs: &ByPath, within_ns: u64, what: &str) {
    for path in ours.keys().chain(theirs.keys()) {
        let [our_ns, their_ns] = [ours, theirs].map(|times| times.get(path).copied().unwrap_or(0));
        assert!(our_ns.abs_diff(their_ns) <= within_ns, "{what} in {path}: {our_ns} ns, not {their_ns}");
    }
}

#[test]
fn waits_equal_scalascas_on_every_call_path() -> Result<()> {
    let patterns: [(WaitKind, &[&str]); 6] = [
        (WaitKind::LateSender, &["mpi_latesender"]),
        (WaitKind::LateReceiver, &["mpi_latereceiver"]),
        (WaitKind::WaitAtCollective, &["mpi_barrier_wait", "mpi_wait_nxn"]),
        (WaitKind::LateBroadcast, &["mpi_latebroadcast"]),
        (WaitKind::EarlyReduce, &["mpi_earlyreduce"]),
        (WaitKind::WaitAtThreadBarrier, &["omp_ibarrier_wait", "omp_ebarrier_wait"]),
    ];
    for program in MPI_RUNS.into_iter().chain(["omp-imbalance", "omp-locks"]) {
        let (waits, reference) = analyse(program)?;
        assert!(waits.all_waiting_ns > 100_000_000);
        for (kind, metrics) in patterns {
            let of_kind = waits.waits.iter().filter(|wait| wait.kind == kind);
            let expected = theirs(metrics.iter().map(|&metric| &reference["waits_ns"][metric]["by_path"]));
            assert_close(&ours(of_kind.map(|wait| (&wait.path, wait.time_ns))), &expected, 200_000, kind.name());
        }
    }
    Ok(())
}

#[test]
fn costs_equal_scalascas_short_and_long_term_ones() -> Result<()> {
    for program in MPI_RUNS {
        let (waits, reference) = analyse(program)?;
        let delays = reference["delay_ns"].as_object().expect("metrics");
        let expected = |is_long_term| {
            let metrics = delays.iter().filter(|(name, _)| name.ends_with("_longterm") == is_long_term);
            theirs(metrics.map(|(_, metric)| &metric["by_path"]))
        };
        let direct = ours(waits.causes.iter().map(|cause| (&cause.path, cause.direct_ns)));
        let indirect = ours(waits.causes.iter().map(|cause| (&cause.path, cause.indirect_ns)));
        assert_close(&direct, &expected(false), waits.all_waiting_ns / 200, program);
        assert_close(&indirect, &expected(true), waits.all_waiting_ns / 200, program);
    }
    Ok(())
}

#[test]
fn the_critical_path_equals_scalascas_between_init_and_finalize() -> Result<()> {
    // Scalasca books the time to start and end a team to its parallel region.
    for (program, within_ns) in
        MPI_RUNS.map(|program| (program, 1_000_000)).into_iter().chain([("omp-imbalance", 3_000_000)])
    {
        let (waits, reference) = analyse(program)?;
        let mut found = ours(waits.critical_path.iter().map(|region| (&region.path, region.time_ns)));
        let mut expected = theirs([&reference["other_ns"]["critical_path"]["by_path"]].into_iter());
        for times in [&mut found, &mut expected] {
            times.retain(|path, _| path.starts_with("main/") && !path.ends_with("MPI_Finalize"));
        }
        assert!(expected.len() > 5);
        assert_close(&found, &expected, within_ns, program);
    }
    Ok(())
}

#[test]
fn both_tracers_recordings_of_a_program_have_the_same_root_cause() -> Result<()> {
    for (program, region) in [
        ("delay-chain", "refine"),
        ("phases", "forces"),
        ("rma-fence", "compute"),
        ("omp-locks", "emit"),
        ("pthread", "load"),
        ("rma-pscw-lock", "modify"),
    ] {
        for trace in [format!("otf2/scorep-{program}"), format!("paraver/extrae-{program}")] {
            assert_eq!(Trace::open(testdata(&trace))?.waits()?.causes[0].region, region, "{trace}");
        }
    }
    Ok(())
}

#[test]
fn both_tracers_recordings_of_a_kernel_put_it_on_the_critical_path() -> Result<()> {
    for trace in ["small/cuda-scorep", "small/cuda-extrae"] {
        let waits = Trace::open(testdata(trace))?.waits()?;
        assert_eq!((waits.waits[0].kind, waits.waits[0].time_ns), (WaitKind::WaitForDevice, 152_000_000), "{trace}");
        assert_eq!((&*waits.critical_path[0].region, waits.critical_path[0].time_ns), ("saxpy", 76_000_000));
    }
    Ok(())
}

#[test]
fn the_straggler_of_a_training_run_is_named() -> Result<()> {
    let waits = Trace::open(testdata("chrome/gloo-4-ranks"))?.waits()?;
    assert!(waits.ranks[2].caused_ns > 300_000_000);
    assert_eq!((&*waits.causes[0].region, waits.causes[0].ranks[0].rank), ("load", 2));
    let load = waits.critical_path.iter().find(|region| region.region == "load").expect("a row");
    assert!(load.ranks[0].rank == 2 && load.time_ns > 180_000_000, "{load:?}");
    Ok(())
}

#[test]
fn check_finds_whatever_waits_reports() -> Result<()> {
    for name in ["small/barrier-skew", "small/absent-member", "otf2/made-clock-skew", "otf2/eztrace-halo"] {
        let trace = Trace::open(testdata(name))?;
        let (checked, reported) = (trace.check()?, trace.waits()?.findings);
        assert!(!reported.is_empty(), "{name}");
        for finding in reported {
            assert!(checked.iter().any(|found| found.code == finding.code && found.count >= finding.count), "{name}");
        }
    }
    Ok(())
}
