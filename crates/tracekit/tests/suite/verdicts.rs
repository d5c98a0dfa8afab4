//! What limits recorded runs, whose programs are known, and that no format changes it.

use std::path::Path;

use proptest::prelude::*;
use tracekit::{Limit, Network, Replay, Scaling, ScalingStudy, Selection, Trace};
use tracekit_core::staging::Destination;
use tracekit_testkit::{Script, Shape, proptest_config, testdata, valid_trace};

fn open(name: &str) -> Trace {
    Trace::open(testdata(name)).unwrap()
}

fn ideal(trace: &Trace) -> Replay {
    trace.replay(&Network::ideal()).unwrap()
}

fn converted(trace: &Trace, path: &Path) -> Trace {
    trace.save(path).unwrap();
    Trace::open(path).unwrap()
}

/// What must not depend on the format.
fn conclusions(replay: &Replay) -> (Limit, u64, u64, u64, Vec<(&'static str, f64)>) {
    let factors = replay.factors().into_iter().map(|factor| (factor.name, (factor.value * 1e4).round())).collect();
    (replay.limit, replay.threads, replay.measured_ns, replay.ideal_ns, factors)
}

#[test]
fn small_runs_get_the_verdict_and_efficiency_worked_out_on_paper() {
    for (name, limit, parallel) in [
        ("cuda-extrae", Limit::Device, 0.1),
        ("cuda-scorep", Limit::Device, 0.1),
        ("posix-write", Limit::Io, 0.1),
        ("lock-queue", Limit::ThreadSynchronisation, 0.25),
        ("ordered", Limit::ThreadSynchronisation, 0.6),
        ("fence-imbalance", Limit::Serialisation, 0.556),
        ("short-master", Limit::ThreadBalance, 0.7),
        ("tracing-off", Limit::None, 0.95),
        ("clock-origin", Limit::None, 0.955),
        ("counter-app", Limit::None, 1.0),
        ("tau-stale", Limit::Unknown, 0.0),
    ] {
        let replay = ideal(&open(&format!("small/{name}")));
        assert_eq!(replay.limit, limit, "{name}: {}", replay.verdict);
        assert!((replay.efficiency.parallel - parallel).abs() < 0.005, "{name}: {:?}", replay.efficiency);
    }
}

#[test]
fn both_tracers_runs_of_a_program_get_the_verdict_that_it_was_written_for() {
    for (program, limit) in [
        ("omp-imbalance", Limit::ThreadBalance),
        ("omp-locks", Limit::ThreadSynchronisation),
        ("pthread", Limit::ThreadSynchronisation),
        ("rma-fence", Limit::Serialisation),
        ("io", Limit::Io),
    ] {
        for name in [format!("otf2/scorep-{program}"), format!("paraver/extrae-{program}")] {
            let replay = ideal(&open(&name).select(&Selection::new().exclude_startup(true)));
            assert_eq!(replay.limit, limit, "{name}: {}", replay.verdict);
        }
    }
}

#[test]
fn bursts_alone_say_nothing_of_the_network() {
    let replay = ideal(&open("small/burst"));
    assert!(replay.verdict.contains("bursts alone"), "{}", replay.verdict);
    assert!(replay.factors().iter().all(|factor| factor.name != "transfer"));
}

#[test]
fn a_window_past_the_end_has_no_efficiencies() {
    let replay = ideal(&open("paraver/extrae-halo").select(&Selection::new().start_ns(10_000_000_000)));
    assert_eq!((replay.measured_ns, replay.limit, replay.factors()), (0, Limit::Unknown, Vec::new()));
}

#[test]
fn synchronised_clocks_give_the_efficiency_of_the_run_without_skew() {
    let [synchronised, exact] =
        [open("otf2/made-clock-skew").sync_clocks(), open("otf2/made-ring")].map(|it| ideal(&it));
    assert!((synchronised.efficiency.parallel - exact.efficiency.parallel).abs() < 0.01);
}

#[test]
fn a_faster_region_takes_as_long_as_in_dimemas_by_name_and_as_a_module() {
    let trace = open("paraver/extrae-phases");
    let configured = Network::from_dimemas_config(testdata("paraver/extrae-phases/faster-forces.cfg")).unwrap();
    for network in [configured, Network::ideal().speed_up("forces", 2.0)] {
        assert!(trace.replay(&network).unwrap().simulated_ns.abs_diff(283_490_051) < 300);
    }
}

#[test]
fn a_scaling_study_shares_one_tree_among_plain_and_hybrid_runs() {
    let named = |name: &str| (name.to_owned(), ideal(&open(name)));
    let study = ScalingStudy::new(vec![named("paraver/extrae-hybrid"), named("otf2/made-ring")], Scaling::Weak);
    let factors = study.factors();
    let known =
        |name| factors.iter().find(|factor| factor.name == name).map(|it| [0, 1].map(|run| it.values[run].is_some()));
    assert_eq!([known("MPI"), known("threads"), known("device")], [Some([true, true]), Some([false, true]), None]);
}

/// Paraver cannot say in which of several calls of one instant a message lies.
fn without_ties(shape: Shape) -> impl Strategy<Value = Script> {
    valid_trace(Shape { ties: false, ..shape })
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn the_verdict_survives_conversion_between_otf2_and_paraver(
        script in prop_oneof![without_ties(Shape::default()), without_ties(Shape::hybrid())],
    ) {
        let folder = tempfile::tempdir().unwrap();
        let first = folder.path().join("first.otf2");
        tracekit_otf2::write(&script.timeline(), &Destination::new(&first)).unwrap();
        let otf2 = Trace::open(first).unwrap();
        let paraver = converted(&otf2, &folder.path().join("second.prv"));
        let again = converted(&paraver, &folder.path().join("third.otf2"));
        prop_assert_eq!(conclusions(&ideal(&paraver)), conclusions(&ideal(&otf2)));
        prop_assert_eq!(conclusions(&ideal(&again)), conclusions(&ideal(&otf2)));
    }
}
