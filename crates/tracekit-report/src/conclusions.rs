//! The few things that a reader should take away, in sentences.

use serde::Serialize;
use tracekit_analysis::{NO_REGION, Profile, RankTime, WaitKind, Waits};
use tracekit_core::{Code, Finding, MpiCall, Severity};
use tracekit_replay::Replay;

use crate::text::{clip, duration, percent, share};

/// A smaller share of the run is not worth a sentence.
const NOTABLE: f64 = 0.02;

#[derive(Serialize)]
pub(crate) struct Conclusion {
    /// It is about the trace, and qualifies the others.
    caution: bool,
    claim: String,
    detail: String,
}

impl Conclusion {
    fn new(claim: String, detail: String) -> Self {
        Self { caution: false, claim, detail }
    }

    fn caution(claim: &str, detail: &str) -> Self {
        Self { caution: true, claim: claim.to_owned(), detail: detail.to_owned() }
    }
}

pub(crate) struct Evidence<'a> {
    pub(crate) run_ns: u64,
    pub(crate) busiest_gpu_ns: Option<u64>,
    pub(crate) profile: &'a Profile,
    pub(crate) waits: &'a Waits,
    pub(crate) replay: Option<&'a Replay>,
    pub(crate) findings: &'a [Finding],
}

impl Evidence<'_> {
    pub(crate) fn conclusions(&self) -> Vec<Conclusion> {
        let cautions = [self.damage(), self.clock_skew(), self.missing_dependencies()];
        let results = [self.verdict(), self.gpus(), self.waiting(), self.imbalance(), self.hot_spot()];
        cautions.into_iter().chain(results).flatten().collect()
    }

    fn found(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code.name())
    }

    fn damage(&self) -> Option<Conclusion> {
        let is_damaged = self.findings.iter().any(|finding| finding.severity == Severity::Error);
        is_damaged.then(|| Conclusion::caution("The trace is damaged.", "Every figure covers only what was readable."))
    }

    fn clock_skew(&self) -> Option<Conclusion> {
        let advice = if self.found(Code::ClockShifted) {
            "Shifting them did not remove every contradiction, so short waits are uncertain."
        } else {
            "That distorts the waits and the critical path. Run the report again with --sync-clocks."
        };
        self.found(Code::ReceiveBeforeSend).then(|| Conclusion::caution("The ranks' clocks disagree.", advice))
    }

    fn missing_dependencies(&self) -> Option<Conclusion> {
        let detail = "The ideal run is likely too short, and some waits are missed. The checks below say how many.";
        let claim = "Some communication could not be replayed.";
        self.found(Code::ApproximateReplay).then(|| Conclusion::caution(claim, detail))
    }

    fn verdict(&self) -> Option<Conclusion> {
        let replay = self.replay?;
        let detail = if self.waits.mpi_ns > 0 && replay.ideal_ns < replay.measured_ns {
            let [ideal, measured] = [replay.ideal_ns, replay.measured_ns].map(duration);
            format!("On an ideal network it would take {ideal} instead of {measured}.")
        } else {
            String::new()
        };
        Some(Conclusion::new(replay.verdict.clone(), detail))
    }

    fn gpus(&self) -> Option<Conclusion> {
        let claim =
            format!("The busiest GPU stream works for {} of the run.", percent(self.busiest_gpu_ns?, self.run_ns));
        let detail = "The efficiencies are of the CPU threads alone, and count waiting for a GPU as useful.";
        Some(Conclusion::new(claim, detail.to_owned()))
    }

    fn waiting(&self) -> Option<Conclusion> {
        let Waits { mpi_ns, waiting_ns, ref ranks, ref waits, .. } = *self.waits;
        let all_ranks_ns = self.run_ns.saturating_mul(ranks.len() as u64);
        let worst = waits.first().filter(|_| share(waiting_ns, all_ranks_ns) >= NOTABLE)?;
        let awaited = match worst.kind {
            WaitKind::LateSender => "late senders",
            WaitKind::LateReceiver => "late receivers",
            WaitKind::LateBroadcast => "a late root",
            _ => "the last member",
        };
        let caller = if worst.region == NO_REGION { String::new() } else { format!(" in {}", clip(&worst.region)) };
        let claim = format!(
            "Waiting for other ranks takes {} of the run, and {} of the time in MPI.",
            percent(waiting_ns, all_ranks_ns),
            percent(waiting_ns, mpi_ns)
        );
        let mut detail = format!(
            "{} of it is {}{caller} waiting for {awaited}.",
            percent(worst.time_ns, waiting_ns),
            clip(&worst.call)
        );
        if let Some(RankTime { rank, time_ns, .. }) = self.standing_out(&worst.caused_by, worst.time_ns) {
            detail += &format!(" Rank {rank} causes {} of that.", percent(time_ns, worst.time_ns));
        }
        Some(Conclusion::new(claim, detail))
    }

    fn imbalance(&self) -> Option<Conclusion> {
        let work = self.waits.critical_path.iter().filter(|region| !is_mpi(&region.region));
        let worst = work.max_by_key(|region| region.excess_ns)?;
        if share(worst.excess_ns, self.run_ns) < NOTABLE || self.waits.ranks.len() < 2 {
            return None;
        }
        let name = if worst.region == NO_REGION { "the computation".to_owned() } else { clip(&worst.region) };
        let claim = format!(
            "Balancing {name} could save up to {} ({} of the run).",
            duration(worst.excess_ns),
            percent(worst.excess_ns, self.run_ns)
        );
        let [on_path, average] = [worst.time_ns, worst.average_ns].map(duration);
        let mut detail = format!("It takes {on_path} on the critical path, and {average} on the average rank.");
        if let Some(RankTime { rank, time_ns, .. }) = self.standing_out(&worst.ranks, worst.time_ns) {
            detail += &format!(" Rank {rank} holds {} of that part of the path.", percent(time_ns, worst.time_ns));
        }
        Some(Conclusion::new(claim, detail))
    }

    fn hot_spot(&self) -> Option<Conclusion> {
        let top = self.profile.regions.first().filter(|region| region.exclusive_ns > 0)?;
        let total = self.profile.regions.iter().fold(0_u64, |sum, region| sum.saturating_add(region.exclusive_ns));
        let only_mpi = self.profile.regions.iter().all(|region| is_mpi(&region.name));
        let claim = format!(
            "{} takes {} of the time in {}.",
            clip(&top.name),
            percent(top.exclusive_ns, total),
            if only_mpi { "MPI" } else { "regions" }
        );
        let [least, most] = [top.min_exclusive_ns, top.max_exclusive_ns].map(duration);
        let detail = if least == most {
            String::new()
        } else {
            format!("A rank spends from {least} to {most} in it, and rank {} the most.", top.max_rank)
        };
        Some(Conclusion::new(claim, detail))
    }

    /// The first of `shares`, if it is well above an even share.
    fn standing_out(&self, shares: &[RankTime], total_ns: u64) -> Option<RankTime> {
        let even = 1.0 / self.waits.ranks.len() as f64;
        shares.first().copied().filter(|first| share(first.time_ns, total_ns) >= (1.5 * even).max(0.1))
    }
}

fn is_mpi(region: &str) -> bool {
    MpiCall::from_name(region).is_some()
}
