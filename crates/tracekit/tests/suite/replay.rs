//! Replays against the values that Dimemas gives for the recorded traces.

use std::path::PathBuf;

use serde_json::Value;
use tracekit::{Network, OpenOptions, Replay, ReplayOptions, Selection, Trace};
use tracekit_testkit::testdata;

/// Every trace in `testdata/`, with its folder and its expected values.
fn recorded() -> Vec<(PathBuf, Trace, Value)> {
    let formats = testdata("").read_dir().unwrap().flat_map(|format| format.unwrap().path().read_dir());
    let cases = formats.flatten().filter_map(|case| {
        let folder = case.unwrap().path();
        let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).ok()?).unwrap();
        let trace = OpenOptions::new().salvage(true).open(folder.join(expected["trace"].as_str().unwrap())).unwrap();
        Some((folder, trace, expected))
    });
    cases.collect()
}

fn open(name: &str) -> Trace {
    Trace::open(testdata(name)).unwrap()
}

fn ends(replay: &Replay) -> Vec<u64> {
    replay.ranks.iter().map(|rank| rank.end_ns).collect()
}

/// How `replay` differs from what is expected of it. `tolerance` is a share of the runtime.
fn differences(replay: &Replay, expected: &Value, tolerance: f64) -> Vec<String> {
    let mut differences = Vec::new();
    let mut compare = |what: &str, found: f64, wanted: &Value, slack: f64| {
        if wanted.as_f64().is_some_and(|wanted| (found - wanted).abs() > slack) {
            differences.push(format!("{what} is {found}, not {wanted}"));
        }
    };
    let runtime = replay.simulated_ns as f64;
    for (rank, end) in ends(replay).into_iter().enumerate() {
        compare(&format!("rank {rank}'s end"), end as f64, &expected["rank_end_ns"][rank], 1.0 + tolerance * runtime);
    }
    // Dimemas replayed a conversion, whose times were rounded differently.
    compare("the runtime", runtime, &expected["simulated_ns"], 1e-4 * runtime);
    let efficiency = serde_json::to_value(replay.efficiency).unwrap();
    for (factor, wanted) in expected["efficiency"].as_object().into_iter().flatten() {
        compare(factor, efficiency[factor].as_f64().unwrap(), wanted, 1e-3);
    }
    if expected["at_least_ns"].as_u64().is_some_and(|least| replay.simulated_ns < least) {
        differences.push(format!("the runtime is only {runtime}"));
    }
    differences
}

#[test]
fn every_rank_ends_when_it_does_in_dimemas() {
    let (mut compared, mut failures) = (0, Vec::new());
    for (folder, trace, expected) in recorded() {
        for (name, expected) in expected["replay"].as_object().into_iter().flatten() {
            let network = match name.as_str() {
                "ideal" => Network::ideal(),
                _ => Network::from_dimemas_config(folder.join(format!("{name}.cfg"))).unwrap(),
            };
            // Dimemas counts a Reduce's members again in the next collective, which shows where ranks share nodes.
            let tolerance = if folder.ends_with("extrae-rooted") && name == "contention" { 5e-4 } else { 0.0 };
            let eager_limit = expected["eager_limit"].as_u64().unwrap_or(ReplayOptions::DEFAULT_EAGER_LIMIT);
            let replayer = trace.replayer(&ReplayOptions::default().eager_limit(eager_limit)).unwrap();
            let differences = differences(&replayer.replay(&network).unwrap(), expected, tolerance);
            failures.extend(differences.iter().map(|difference| format!("{} {name}: {difference}", folder.display())));
            compared += 1;
        }
    }
    assert!(compared > 90, "only {compared} replays");
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_recorded_trace_replays_whole_and_cut() {
    for (folder, trace, _) in recorded() {
        let replay = |trace: &Trace| {
            let replay = trace.replay(&Network::ideal()).unwrap_or_else(|error| panic!("{error}"));
            assert!(replay.ranks.iter().all(|rank| rank.useful_ns <= replay.simulated_ns), "{}", folder.display());
            replay
        };
        let measured = replay(&trace).measured_ns;
        replay(&trace.select(&Selection::new().start_ns(measured / 10 * 7).end_ns(measured / 10 * 9 + 1)));
        assert_eq!(replay(&trace.select(&Selection::new().ranks(0..1))).ranks.len(), 1);
    }
}

#[test]
fn the_default_collective_models_are_those_of_basic_analysis() {
    let network = Network::new(std::time::Duration::from_micros(50), f64::from(100 << 20));
    for name in ["paraver/extrae-rooted", "paraver/extrae-alltoall", "paraver/extrae-ireduce"] {
        let configured = Network::from_dimemas_config(testdata(name).join("slow.cfg")).unwrap();
        assert_eq!(ends(&open(name).replay(&network).unwrap()), ends(&open(name).replay(&configured).unwrap()));
    }
}

#[test]
fn sends_that_meet_head_to_head_end_as_with_a_higher_eager_limit() {
    let trace = open("paraver/extrae-headtohead");
    let forced = trace.replay(&Network::ideal()).unwrap();
    let eager = trace.replayer(&ReplayOptions::default().eager_limit(u64::MAX)).unwrap();
    assert_eq!(ends(&forced), ends(&eager.replay(&Network::ideal()).unwrap()));
    assert!(forced.findings.iter().any(|finding| finding.code == "forced-eager"));
}

#[test]
fn a_saved_prediction_has_the_original_calls_and_the_simulated_length() {
    let (trace, folder) = (open("paraver/extrae-halo"), tempfile::tempdir().unwrap());
    let replayer = trace.replayer(&ReplayOptions::default()).unwrap();
    let network = Network::from_dimemas_config(testdata("paraver/extrae-halo/slow.cfg")).unwrap();
    let calls = |trace: &Trace| -> std::collections::BTreeMap<String, u64> {
        trace.profile().unwrap().regions.into_iter().map(|region| (region.name, region.calls)).collect()
    };
    for name in ["slow.prv", "slow.otf2"] {
        replayer.predict(&network).unwrap().save(folder.path().join(name)).unwrap();
        let saved = Trace::open(folder.path().join(name)).unwrap();
        assert_eq!(calls(&saved), calls(&trace), "{name}");
        assert_eq!(saved.info().unwrap().duration_ns, Some(replayer.replay(&network).unwrap().simulated_ns), "{name}");
    }
}
