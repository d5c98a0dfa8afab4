//! The code that causes the most waiting, on which rank, and what mending it would gain.

use tracekit_analysis::{Cause, NO_REGION, RankTime, Waits};
use tracekit_core::{Activity, Definitions, Result, Timeline};
use tracekit_replay::Replay;

use super::{Conclusion, Evidence, NOTABLE};
use crate::text::{duration, percent, share};

/// A smaller share of the run is no gain to speak of.
const LEAST_GAIN: f64 = 0.005;
const ALMOST_ALL: f64 = 0.95;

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
        let Cause { region, ranks, cost_ns, costliest_path, .. } = &root.cause;
        let waits = &self.analyses.waits;
        let place = self.place(region);
        let is_between_ranks = waits.waiting_ns >= waits.all_waiting_ns / 2;
        let claim = match (is_between_ranks, self.standing_out(ranks, *cost_ns).map(|first| first.rank)) {
            (true, Some(rank)) => format!("Others wait for rank {rank}, and its time {place} is the largest cause."),
            (true, None) => format!("Ranks wait for each other, and uneven time {place} is the largest cause."),
            (false, Some(rank)) => format!("Threads wait, and rank {rank}'s time {place} is the largest cause."),
            (false, None) => format!("Threads wait for each other, and the time {place} is the largest cause."),
        };
        let mut detail = format!("It causes {} of all waiting", percent(*cost_ns, waits.all_waiting_ns));
        if let Some(first) = ranks.first().filter(|first| share(first.time_ns, *cost_ns) < ALMOST_ALL) {
            detail += &format!(", and {} of that comes from rank {}", percent(first.time_ns, *cost_ns), first.rank);
        }
        detail += &format!(". {}", self.gain(root).unwrap_or_default());
        Some(Conclusion::fact(claim, detail.trim_end()).in_path(self.analyses.names.path(costliest_path)))
    }

    /// The replay's prediction. Where it has none, as for work that only one rank does, the critical path's bound.
    fn gain(&self, root: &RootCause) -> Option<String> {
        let run_ns = self.analyses.run_ns();
        let describe = |gain_ns| {
            let text = format!("{} ({} of the run)", duration(gain_ns), percent(gain_ns, run_ns));
            (share(gain_ns, run_ns) >= LEAST_GAIN).then_some(text)
        };
        if let Some(gain) = describe(root.balancing_gain_ns) {
            let name = self.analyses.names.short(&root.cause.region);
            return Some(format!("A replay with every call of {name} balanced predicts a gain of {gain}."));
        }
        let on_path = self.analyses.waits.critical_path.iter().find(|row| row.path == root.cause.path)?;
        let gain = describe(on_path.excess_ns).filter(|_| is_work(self.definitions, &on_path.region))?;
        Some(format!("It is longer on the critical path than on average, so up to {gain} can be gained."))
    }

    fn place(&self, region: &str) -> String {
        match region {
            NO_REGION => "outside the recorded calls".to_owned(),
            name => format!("in {}", self.analyses.names.short(name)),
        }
    }

    /// The first of `shares`, if it is well above an even share and above the next.
    pub(super) fn standing_out(&self, shares: &[RankTime], total_ns: u64) -> Option<RankTime> {
        const FACTOR: f64 = 1.5;
        let even_ns = total_ns / self.analyses.waits.ranks.len().max(1) as u64;
        let rival_ns = shares.get(1).map_or(0, |second| second.time_ns).max(even_ns);
        shares.first().copied().filter(|first| share(first.time_ns, rival_ns) >= FACTOR)
    }
}

/// Whether a region computes. So does the time outside every region.
pub(super) fn is_work(definitions: &Definitions, name: &str) -> bool {
    let role = definitions.find_region(name).map(|region| definitions.role(region));
    role.is_none_or(|role| Activity::Computing.entering(role) == Activity::Computing)
}
