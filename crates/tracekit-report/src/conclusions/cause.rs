//! The code that causes the most waiting, on which rank, and what mending it would gain.

use tracekit_analysis::{Cause, NO_REGION, RankTime, Waits};
use tracekit_core::{Activity, Definitions, Result, Timeline};
use tracekit_replay::{Limit, Replay};

use super::{Conclusion, Evidence, NOTABLE};
use crate::text::{clip, duration, percent, share};

/// A smaller share of the run is no gain to speak of.
const LEAST_GAIN: f64 = 0.005;
const ALMOST_ALL: f64 = 0.95;
/// As a factor.
const WELL_ABOVE: f64 = 1.5;

pub(crate) struct RootCause {
    cause: Cause,
    /// What a replay with its region balanced saves. 0 for what is no region, or no computation.
    balancing_gain_ns: u64,
}

impl RootCause {
    /// `None` if there is too little waiting to explain.
    pub(crate) fn find(timeline: &Timeline, waits: &Waits, replay: &Replay) -> Result<Option<Self>> {
        let all_threads_ns = replay.measured_ns.saturating_mul(replay.threads);
        // A host that waits for a busy GPU is no fault.
        let waits_for_gpus = replay.efficiency.device.is_some() && waits.waiting_ns < waits.all_waiting_ns / 2;
        let is_notable = share(waits.all_waiting_ns, all_threads_ns) >= NOTABLE && !waits_for_gpus;
        let Some(cause) = waits.causes.first().filter(|_| is_notable) else { return Ok(None) };

        let definitions = timeline.definitions();
        let mut balancing_gain_ns = 0;
        if definitions.find_region(&cause.region).is_some() && is_work(definitions, &cause.region) {
            balancing_gain_ns = replay.ideal_ns.saturating_sub(tracekit_replay::balanced_ns(timeline, &cause.region)?);
        }
        Ok(Some(Self { cause: cause.clone(), balancing_gain_ns }))
    }
}

impl Evidence<'_> {
    pub(super) fn root_cause(&self) -> Option<Conclusion> {
        let root = self.analyses.root_cause.as_ref()?;
        let Cause { region, ranks, cost_ns, costliest_path, before, .. } = &root.cause;
        let waits = &self.analyses.waits;
        let is_between_ranks = waits.waiting_ns >= waits.all_waiting_ns / 2;
        let who = match (is_between_ranks, self.standing_out(ranks, *cost_ns).map(|first| first.rank)) {
            (true, Some(rank)) => format!("Others wait for rank {rank}"),
            (true, None) => "Ranks wait for each other".to_owned(),
            (false, Some(rank)) => format!("Threads wait for a thread of rank {rank}"),
            (false, None) => "Threads wait for each other".to_owned(),
        };
        let what = match before {
            Some(_) => clip(&root.cause.description()),
            None => format!("extra time {}", self.place(region)),
        };
        let claim = format!("{who}, above all because of {what}.");
        let mut detail = format!("That causes {} of all waiting", percent(*cost_ns, waits.all_waiting_ns));
        if let Some(first) = ranks.first().filter(|first| share(first.time_ns, *cost_ns) < ALMOST_ALL) {
            detail += &format!(", and {} of it comes from rank {}", percent(first.time_ns, *cost_ns), first.rank);
        }
        detail += ".";
        for sentence in self.gains(root).into_iter().flatten() {
            detail += &format!(" {sentence}");
        }
        let path = before.as_deref().unwrap_or(costliest_path);
        Some(Conclusion::fact(claim, detail).in_path(self.analyses.names.path(path)))
    }

    /// The replay's prediction, and the critical path's bound where that is well above it. Balancing call by call
    /// gains nothing from work that only one rank does, or from calls that only one rank adds.
    fn gains(&self, root: &RootCause) -> [Option<String>; 2] {
        let RootCause { cause, balancing_gain_ns } = root;
        let run_ns = self.analyses.run_ns();
        let describe = |gain_ns| {
            let text = format!("{} ({} of the run)", duration(gain_ns), percent(gain_ns, run_ns));
            (share(gain_ns, run_ns) >= LEAST_GAIN).then_some(text)
        };
        let name = self.analyses.names.short(&cause.region);
        let predicted = describe(*balancing_gain_ns)
            .map(|gain| format!("A replay with every call of {name} balanced predicts a gain of {gain}."));

        let on_path = self.analyses.waits.critical_path.iter().find(|row| row.path == cause.path);
        let is_late_start = cause.before.as_ref().is_some_and(Vec::is_empty);
        let can_be_shared = is_work(self.definitions, &cause.region) && !is_late_start;
        let excess_ns = on_path.filter(|_| can_be_shared).map_or(0, |row| row.excess_ns);
        let bound = describe(excess_ns).filter(|_| share(excess_ns, *balancing_gain_ns) >= WELL_ABOVE);
        let place = self.place(&cause.region);
        let remedy = match self.limit() {
            // Threads that take turns can have equal shares already.
            Limit::ThreadSynchronisation => format!("Doing the work {place} side by side"),
            _ => format!("Sharing all the time {place} evenly"),
        };
        [predicted, bound.map(|gain| format!("{remedy} could gain up to {gain}."))]
    }

    fn place(&self, region: &str) -> String {
        match region {
            NO_REGION => "outside the recorded calls".to_owned(),
            name => format!("in {}", self.analyses.names.short(name)),
        }
    }

    /// The first of `shares`, if it is well above an even share and above the next.
    pub(super) fn standing_out(&self, shares: &[RankTime], total_ns: u64) -> Option<RankTime> {
        let even_ns = total_ns / self.analyses.waits.ranks.len().max(1) as u64;
        let rival_ns = shares.get(1).map_or(0, |second| second.time_ns).max(even_ns);
        shares.first().copied().filter(|first| share(first.time_ns, rival_ns) >= WELL_ABOVE)
    }
}

/// Whether a region computes. So does the time outside every region.
pub(super) fn is_work(definitions: &Definitions, name: &str) -> bool {
    let role = definitions.find_region(name).map(|region| definitions.role(region));
    role.is_none_or(|role| Activity::Computing.entering(role) == Activity::Computing)
}
