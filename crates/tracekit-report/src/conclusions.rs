//! The few things that a reader should take away, in sentences.
//!
//! Only the replay judges what limits a run. Its verdict is quoted, and the other sentences give facts.

use serde::Serialize;
use tracekit_analysis::{NO_REGION, RankTime, WaitKind, Waits};
use tracekit_core::{Activity, Code, Definitions, Severity};

use crate::analyses::{Analyses, gains_from_network};
use crate::tables::host_regions;
use crate::text::{duration, percent, share, total};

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
    pub(crate) fn headline(claim: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind: Kind::Headline, ..Self::fact(claim, detail) }
    }

    pub(crate) fn caution(claim: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind: Kind::Caution, ..Self::fact(claim, detail) }
    }

    pub(crate) fn fact(claim: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind: Kind::Fact, claim: claim.into(), path: Vec::new(), detail: detail.into() }
    }
}

pub(crate) fn conclusions(definitions: &Definitions, analyses: &Analyses) -> Vec<Conclusion> {
    let evidence = Evidence { definitions, analyses };
    if analyses.is_empty() {
        let advice = "If a part was selected, compare its times and ranks with those of `tracekit info`.";
        let nothing = Conclusion::headline("Nothing is recorded here, so there is nothing to judge.", advice);
        return [Some(nothing), evidence.damage()].into_iter().flatten().collect();
    }
    let cautions = [evidence.damage(), evidence.clock_skew(), evidence.missing_dependencies()];
    let facts = [evidence.gpus(), evidence.waiting(), evidence.imbalance(), evidence.hot_spot()];
    [Some(evidence.verdict())].into_iter().chain(cautions).chain(facts).flatten().collect()
}

struct Evidence<'a> {
    definitions: &'a Definitions,
    analyses: &'a Analyses,
}

impl Evidence<'_> {
    fn found(&self, code: Code) -> bool {
        self.analyses.findings.iter().any(|finding| finding.code == code.name())
    }

    fn damage(&self) -> Option<Conclusion> {
        let is_damaged = self.analyses.findings.iter().any(|finding| finding.severity == Severity::Error);
        is_damaged.then(|| Conclusion::caution("The trace is damaged.", "Every figure covers only what was readable."))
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
        self.found(Code::ApproximateReplay).then(|| Conclusion::caution(claim, detail))
    }

    fn verdict(&self) -> Conclusion {
        let Ok(replay) = &self.analyses.replay else {
            let claim = "This run cannot be replayed, so what limits it is unknown.";
            return Conclusion::headline(claim, "The measured times below do not depend on a replay.");
        };
        let mut detail = String::new();
        if self.analyses.waits.mpi_ns > 0 && gains_from_network(replay) {
            let [ideal, measured] = [replay.ideal_ns, replay.measured_ns].map(duration);
            detail = format!("On an ideal network it would take {ideal} instead of {measured}.");
        }
        Conclusion::headline(&replay.verdict, detail)
    }

    fn gpus(&self) -> Option<Conclusion> {
        let Analyses { profile, names, span, .. } = self.analyses;
        let longest = profile.device_regions.first().filter(|_| !profile.devices.is_empty())?;
        let mean_kernel_ns = total(profile.devices.iter().map(|device| device.kernel_ns)) / profile.devices.len() as u64;
        let subject = if profile.devices.len() == 1 { "The GPU" } else { "The average GPU" };
        let claim = format!("{subject} runs kernels for {} of the run.", percent(mean_kernel_ns, span.span_ns));

        let work_ns = total(profile.device_regions.iter().map(|region| region.exclusive_ns));
        let name = names.short(&longest.name);
        let mut detail = format!("The largest part of its work, {}, is {name}.", percent(longest.exclusive_ns, work_ns));
        let collective_ns = total(profile.devices.iter().map(|device| device.collective_ns));
        if collective_ns > 0 {
            let overlap = percent(total(profile.devices.iter().map(|device| device.overlap_ns)), collective_ns);
            detail += &format!(" Other kernels overlap {overlap} of the time in collectives.");
        }
        Some(Conclusion::fact(claim, detail))
    }

    fn waiting(&self) -> Option<Conclusion> {
        let Analyses { waits: Waits { waiting_ns, ranks, waits, .. }, names, span, .. } = self.analyses;
        let all_ranks_ns = span.span_ns.saturating_mul(ranks.len() as u64);
        if share(*waiting_ns, all_ranks_ns) < NOTABLE {
            return None;
        }
        let (worst, awaited) = waits.iter().find_map(|wait| Some((wait, awaited_rank(wait.kind)?)))?;
        let claim = format!("Waiting for other ranks takes {} of the run.", percent(*waiting_ns, all_ranks_ns));
        let caller = if worst.region == NO_REGION { String::new() } else { format!(" in {}", names.short(&worst.region)) };
        let part = percent(worst.time_ns, *waiting_ns);
        let mut detail = format!("Of that, {part} is {}{caller} waiting for {awaited}", names.short(&worst.call));
        detail += &match self.standing_out(&worst.caused_by, worst.time_ns) {
            Some(RankTime { rank, .. }) => format!(", most often rank {rank}."),
            None => ".".to_owned(),
        };
        Some(Conclusion::fact(claim, detail))
    }

    fn imbalance(&self) -> Option<Conclusion> {
        let Analyses { waits, names, span, .. } = self.analyses;
        let work = waits.critical_path.iter().filter(|region| self.is_work(&region.region));
        let worst = work.max_by_key(|region| region.excess_ns)?;
        if share(worst.excess_ns, span.span_ns) < NOTABLE || waits.ranks.len() < 2 {
            return None;
        }
        let name = if worst.region == NO_REGION { "the computation".to_owned() } else { names.short(&worst.region) };
        let claim = format!(
            "Balancing {name} could save up to {} ({} of the run).",
            duration(worst.excess_ns),
            percent(worst.excess_ns, span.span_ns)
        );
        let [on_path, average] = [worst.time_ns, worst.average_ns].map(duration);
        Some(Conclusion::fact(claim, format!("It takes {on_path} on the critical path, and {average} on average.")))
    }

    fn hot_spot(&self) -> Option<Conclusion> {
        let Analyses { profile, names, .. } = self.analyses;
        let top = host_regions(profile).first().filter(|top| share(top.exclusive_ns, profile.thread_ns) >= NOTABLE)?;
        let part = percent(top.exclusive_ns, profile.thread_ns);
        let claim = format!("{} takes {part} of the threads' time, the most of any region.", names.short(&top.name));
        let [least, most] = [top.min_exclusive_ns, top.max_exclusive_ns].map(duration);
        let mut detail = String::new();
        if least != most {
            detail = format!("A rank spends from {least} to {most} in it, and rank {} the most.", top.max_rank);
        }
        Some(Conclusion::fact(claim, detail))
    }

    /// The first of `shares`, if it is well above an even share.
    fn standing_out(&self, shares: &[RankTime], total_ns: u64) -> Option<RankTime> {
        let even = 1.0 / self.analyses.waits.ranks.len() as f64;
        shares.first().copied().filter(|first| share(first.time_ns, total_ns) >= (1.5 * even).max(0.1))
    }

    /// Whether a region computes. So does the time outside every region.
    fn is_work(&self, name: &str) -> bool {
        let role = self.definitions.find_region(name).map(|region| self.definitions.role(region));
        role.is_none_or(|role| Activity::Computing.entering(role) == Activity::Computing)
    }
}

/// Whom a call waits for, if that is another rank.
fn awaited_rank(kind: WaitKind) -> Option<&'static str> {
    match kind {
        WaitKind::LateSender => Some("a late sender"),
        WaitKind::LateReceiver => Some("a late receiver"),
        WaitKind::LateBroadcast => Some("a late root"),
        _ => Some("the last member"),
    }
}
