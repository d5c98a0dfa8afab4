//! `check` finds whatever any analysis would.

use tracekit::{Finding, Network, ProfileOptions, Result, Trace, TraceBuilder};
use tracekit_testkit::testdata;

/// What each analysis that succeeds reports.
fn findings_of_analyses(trace: &Trace) -> Vec<Finding> {
    let everything = ProfileOptions::new().paths(true).counters(true);
    let findings = [
        trace.profile_with(&everything).map(|result| result.findings),
        trace.message_matrix().map(|result| result.findings),
        trace.iterations().map(|result| result.findings),
        trace.waits().map(|result| result.findings),
        trace.replay(&Network::ideal()).map(|result| result.findings),
    ];
    findings.into_iter().flatten().flatten().collect()
}

fn assert_finds_all(trace: &Trace) -> Result<Vec<Finding>> {
    let checked = trace.check()?;
    for finding in findings_of_analyses(trace) {
        let is_listed = checked.iter().any(|listed| listed.code == finding.code && listed.count >= finding.count);
        assert!(is_listed, "{trace:?}: {finding:?} is not among {checked:?}");
    }
    Ok(checked)
}

#[test]
fn no_analysis_of_a_test_trace_reports_more_than_check() -> Result<()> {
    let folders = ["small", "otf2"].map(|folder| testdata(folder).read_dir().unwrap());
    let traces: Vec<_> =
        folders.into_iter().flatten().filter_map(|entry| Trace::open(entry.unwrap().path()).ok()).collect();
    assert!(traces.len() > 50);
    traces.iter().try_for_each(|trace| assert_finds_all(trace).map(drop))
}

#[test]
fn what_several_analyses_find_counts_once() -> Result<()> {
    let checked = Trace::open(testdata("otf2/eztrace-halo"))?.check()?;
    assert_eq!(checked.iter().find(|finding| finding.code == "unmatched-send").map(|finding| finding.count), Some(40));
    Ok(())
}

#[test]
fn a_deep_recursion_and_a_falling_total_are_found() -> Result<()> {
    let mut builder = TraceBuilder::new(1, 1)?;
    let mut thread = builder.location(0, 0)?;
    for depth in 0..300 {
        thread.enter(depth, "recurse")?.sample(
            depth,
            "power",
            tracekit::MetricKind::Total,
            tracekit::Value::Unsigned(depth % 7),
        )?;
    }
    let codes: Vec<_> = assert_finds_all(&builder.finish()?)?.iter().map(|finding| finding.code).collect();
    assert!(codes.contains(&"call-tree-folded") && codes.contains(&"counter-decreased"), "{codes:?}");
    Ok(())
}
