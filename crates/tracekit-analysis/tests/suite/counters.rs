use tracekit_analysis::{Profile, ProfileOptions, profile_with};
use tracekit_core::{Metric, MetricId, MetricKind, Result, Value, ValueType};
use tracekit_testkit::Script;

const INSTRUCTIONS: MetricId = MetricId(0);
const CYCLES: MetricId = MetricId(1);

fn with_counters(kind: MetricKind) -> Script {
    let mut script = Script::with_ranks(1);
    for name in ["PAPI_TOT_INS", "PAPI_TOT_CYC"] {
        script.definitions.add_metric(Metric::new(name, kind, ValueType::Unsigned));
    }
    script
}

fn read(script: &mut Script, time: u64, values: &[(MetricId, u64)]) {
    for &(metric, value) in values {
        script.thread(0, 0).sample(time, metric, Value::Unsigned(value));
    }
}

fn profile(script: &Script) -> Result<Profile> {
    profile_with(&script.timeline(), &ProfileOptions::new().counters(true))
}

/// Each region's name, instructions and IPC.
fn rows(profile: &Profile) -> Vec<(&str, f64, Option<f64>)> {
    let regions = profile.counters.iter().flat_map(|counters| &counters.regions);
    regions.map(|row| (&*row.name, row.counts["PAPI_TOT_INS"], row.ipc)).collect()
}

#[test]
fn a_region_gets_what_was_counted_while_it_was_innermost() -> Result<()> {
    let mut script = with_counters(MetricKind::Total);
    script.thread(0, 0).enter(0, "main");
    read(&mut script, 0, &[(INSTRUCTIONS, 1000), (CYCLES, 500)]);
    script.thread(0, 0).enter(16, "solve");
    read(&mut script, 16, &[(INSTRUCTIONS, 1016), (CYCLES, 532)]);
    read(&mut script, 48, &[(INSTRUCTIONS, 1144), (CYCLES, 596)]);
    script.thread(0, 0).leave(48, "solve").leave(48, "main");
    assert_eq!(rows(&profile(&script)?), [("solve", 128.0, Some(2.0)), ("main", 16.0, Some(0.5))]);
    Ok(())
}

#[test]
fn sets_that_rotate_are_scaled_by_the_time_that_they_cover() -> Result<()> {
    let mut script = with_counters(MetricKind::Increment);
    script.thread(0, 0).enter(0, "solve");
    read(&mut script, 0, &[(INSTRUCTIONS, 0)]);
    read(&mut script, 16, &[(INSTRUCTIONS, 64)]);
    read(&mut script, 64, &[(CYCLES, 96)]);
    script.thread(0, 0).leave(64, "solve");
    let profile = profile(&script)?;
    assert_eq!(rows(&profile), [("solve", 256.0, Some(2.0))]);
    assert_eq!(profile.counters.map(|counters| counters.estimated.len()), Some(2));
    Ok(())
}

#[test]
fn a_gauge_that_is_declared_as_a_total_gets_a_finding_and_no_count() -> Result<()> {
    let mut script = with_counters(MetricKind::Total);
    let power = script.definitions.add_metric(Metric::new("power", MetricKind::Total, ValueType::Unsigned));
    script.thread(0, 0).enter(0, "solve");
    for (step, watts) in (0..).zip([90, 120, 80, 110, 100]) {
        read(&mut script, 8 * step, &[(INSTRUCTIONS, 8 * step), (power, watts)]);
    }
    script.thread(0, 0).leave(32, "solve");
    let profile = profile(&script)?;
    assert_eq!(profile.findings[0].code, "counter-decreased");
    assert_eq!(profile.counters.map(|counters| counters.names), Some(vec!["PAPI_TOT_INS".to_owned()]));
    Ok(())
}
