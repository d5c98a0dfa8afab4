//! What the page's script is given about a scaling study.

use serde::Serialize;
use tracekit_core::Finding;
use tracekit_replay::{Limit, Replay, Scaling, ScalingFactor, ScalingRun, ScalingStudy};

use crate::Subject;
use crate::conclusions::Conclusion;
use crate::text::{duration, share};

#[derive(Serialize)]
pub(crate) struct StudyPage {
    title: String,
    facts: Vec<(&'static str, String)>,
    conclusions: Vec<Conclusion>,
    runs: Vec<ScalingRun>,
    factors: Vec<FactorRow>,
    /// Of every run, each under its name.
    pub(crate) findings: Vec<Finding>,
}

/// One efficiency across the runs.
#[derive(Serialize)]
struct FactorRow {
    name: &'static str,
    depth: usize,
    /// By run. `None` where the factor does not apply.
    values: Vec<Option<f64>>,
}

impl StudyPage {
    pub(crate) fn new(replays: Vec<(Subject, Replay)>, scaling: Scaling) -> Self {
        let named = replays.into_iter().map(|(subject, mut replay)| {
            replay.findings = replay.findings.iter().map(|finding| subject.for_mailing(finding)).collect();
            (subject.title(), replay)
        });
        let study = ScalingStudy::new(named.collect(), scaling);
        let factors = study.factors().into_iter();
        let factors =
            factors.map(|ScalingFactor { name, depth, values, .. }| FactorRow { name, depth, values }).collect();
        let ScalingStudy { mut runs, verdict, .. } = study;
        let mut findings = Vec::new();
        for run in &mut runs {
            for mut finding in std::mem::take(&mut run.findings) {
                finding.message = format!("in {}, {}", run.trace, finding.message);
                findings.push(finding);
            }
        }

        let judged: Vec<_> = runs.iter().filter(|run| run.is_judged()).collect();
        let is_in_startup = runs.iter().any(|run| run.limit == Limit::StartUp);
        let advice = if is_in_startup { "Run the report again with `--exclude-startup`." } else { "" };
        let conclusions = [
            Some(Conclusion::of_verdict(&verdict, advice).into_headline()),
            Conclusion::of_damage(&findings),
            growth(&judged, scaling),
        ];
        let kind =
            if scaling == Scaling::Weak { "Weak: the problem grows with the threads" } else { "Strong: one problem" };
        let mut facts = vec![("Scaling", kind.to_owned()), ("Runs", runs.len().to_string())];
        facts.extend(runs.first().map(|reference| ("Reference", reference.trace.clone())));
        Self {
            title: "Scaling study".to_owned(),
            facts,
            conclusions: conclusions.into_iter().flatten().collect(),
            factors,
            runs,
            findings,
        }
    }
}

/// What the largest of the `runs` gains over the smallest.
fn growth(runs: &[&ScalingRun], scaling: Scaling) -> Option<Conclusion> {
    let (smallest, largest) = (runs.first()?, runs.last()?);
    if smallest.threads == largest.threads {
        let claim = "The runs do not differ in their number of threads.";
        return Some(Conclusion::caution(claim, "The figures compare them, but say nothing of scaling."));
    }
    let ideal = (100.0 * share(largest.threads, smallest.threads)).round() / 100.0;
    let claim = format!(
        "From {} to {} threads the speed-up is {:.2}, where {ideal} is ideal.",
        smallest.threads, largest.threads, largest.scalability.speedup
    );
    let [first, last] = [smallest.measured_ns, largest.measured_ns].map(duration);
    let mut detail = format!("The smallest run takes {first}, and the largest {last}.");
    if scaling != Scaling::Weak {
        detail += " If the problem grows with the threads, use `--scaling weak`.";
    }
    Some(Conclusion::fact(claim, detail))
}
