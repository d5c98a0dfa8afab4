//! The few things that a reader should take away, in sentences.
//!
//! Only the replay judges what limits a run. Its verdict is quoted, and the other sentences give causes and facts.

mod cause;
mod facts;

pub(crate) use cause::RootCause;
use serde::Serialize;
use tracekit_core::{Code, Definitions, Finding, Severity};
use tracekit_replay::Limit;

use crate::analyses::{Analyses, gains_from_network};
use crate::text::duration;

/// A smaller share of the run is not worth a sentence.
const NOTABLE: f64 = 0.02;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Headline,
    /// It is about the trace, and qualifies the others.
    Caution,
    Fact,
}

/// In its texts, backticks mark flags.
#[derive(Serialize)]
pub(crate) struct Conclusion {
    kind: Kind,
    claim: String,
    /// The calls that lead to the region of the claim, and that region.
    path: Vec<String>,
    detail: String,
}

impl Conclusion {
    pub(crate) fn fact(claim: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind: Kind::Fact, claim: claim.into(), path: Vec::new(), detail: detail.into() }
    }

    pub(crate) fn caution(claim: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind: Kind::Caution, ..Self::fact(claim, detail) }
    }

    /// The claim is the verdict's first sentence. Any others qualify it.
    pub(crate) fn of_verdict(verdict: &str, detail: &str) -> Self {
        let (claim, rest) = verdict.split_at(verdict.find(". ").map_or(verdict.len(), |stop| stop + 1));
        Self::fact(claim, format!("{rest} {detail}").trim())
    }

    pub(crate) fn into_headline(self) -> Self {
        Self { kind: Kind::Headline, ..self }
    }

    /// A path of one name would only repeat the claim.
    fn in_path(self, path: Vec<String>) -> Self {
        if path.len() > 1 { Self { path, ..self } } else { self }
    }

    pub(crate) fn of_damage(findings: &[Finding]) -> Option<Self> {
        let is_damaged = findings.iter().any(|finding| finding.severity == Severity::Error);
        is_damaged.then(|| Self::caution("The trace is damaged.", "Every figure covers only what was readable."))
    }
}

/// The first is the headline: the root cause if waiting is what limits the run, and otherwise the verdict.
pub(crate) fn conclusions(definitions: &Definitions, analyses: &Analyses) -> Vec<Conclusion> {
    let damage = Conclusion::of_damage(&analyses.findings);
    if analyses.is_empty() {
        let advice = "If a part was selected, compare its times and ranks with those of `tracekit info`.";
        let nothing = Conclusion::fact("Nothing is recorded here, so there is nothing to judge.", advice);
        return [Some(nothing.into_headline()), damage].into_iter().flatten().collect();
    }
    let evidence = Evidence { definitions, analyses };
    let mut leading = vec![evidence.verdict()];
    let mut facts = vec![evidence.gpus(), evidence.serial_code(), evidence.files()];
    match evidence.root_cause() {
        Some(cause) if evidence.is_limited_by_waiting() => leading.insert(0, cause),
        cause => facts.push(cause),
    }
    leading[0].kind = Kind::Headline;
    facts.extend([evidence.waiting(), evidence.hot_spot()]);
    let cautions = [damage, evidence.clock_skew(), evidence.missing_dependencies()];
    leading.into_iter().chain(cautions.into_iter().chain(facts).flatten()).collect()
}

struct Evidence<'a> {
    definitions: &'a Definitions,
    analyses: &'a Analyses,
}

impl Evidence<'_> {
    fn found(&self, code: Code) -> bool {
        self.analyses.findings.iter().any(|finding| finding.code == code.name())
    }

    fn clock_skew(&self) -> Option<Conclusion> {
        let advice = if self.found(Code::ClockShifted) {
            "Shifting them did not remove every contradiction, so short waits are uncertain."
        } else {
            "That distorts the waits and the critical path. Run the report again with `--sync-clocks`."
        };
        self.found(Code::ReceiveBeforeSend).then(|| Conclusion::caution("The ranks' clocks disagree.", advice))
    }

    fn missing_dependencies(&self) -> Option<Conclusion> {
        let claim = "Some communication could not be replayed.";
        let detail = "The ideal run is likely too short, and some waits are missed. The checks below say how many.";
        let verdict_says_so = matches!(self.limit(), Limit::Transfer | Limit::Serialisation);
        (self.found(Code::ApproximateReplay) && !verdict_says_so).then(|| Conclusion::caution(claim, detail))
    }

    fn limit(&self) -> Limit {
        self.analyses.replay.as_ref().map_or(Limit::Unknown, |replay| replay.limit)
    }

    fn is_limited_by_waiting(&self) -> bool {
        use Limit::{LoadBalance, Serialisation, ThreadBalance, ThreadSynchronisation};
        matches!(self.limit(), LoadBalance | Serialisation | ThreadBalance | ThreadSynchronisation)
    }

    fn verdict(&self) -> Conclusion {
        let Ok(replay) = &self.analyses.replay else {
            let claim = "This run cannot be replayed, so what limits it is unknown.";
            return Conclusion::fact(claim, "The measured times below do not depend on a replay.");
        };
        let detail = if replay.limit == Limit::StartUp {
            "Run the report again with `--exclude-startup`.".to_owned()
        } else if replay.limit != Limit::Unknown && gains_from_network(replay) {
            let [ideal, measured] = [replay.ideal_ns, replay.measured_ns].map(duration);
            format!("On an ideal network the run would take {ideal} instead of {measured}.")
        } else {
            String::new()
        };
        Conclusion::of_verdict(&replay.verdict, &detail)
    }
}
