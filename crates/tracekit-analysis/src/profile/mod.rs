//! Time by region and by state.

mod count;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use count::{Counter, Counts};
use serde::Serialize;
use tracekit_core::observer::scan;
use tracekit_core::{Definitions, Finding, Findings, RegionId, RegionStatistics, Result, Statistics, Timeline};

use crate::{add, all_findings};

/// Where the time went, summed over every thread of the selected ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// How many ranks were selected.
    pub ranks: u64,
    /// Every region that was entered, the one with the most exclusive time first.
    pub regions: Vec<RegionProfile>,
    /// Every state that took time, the longest first. Empty for a format without states.
    pub states: Vec<StateProfile>,
    /// Each rank's regions, by rank and then by falling exclusive time. Empty unless it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_rank: Vec<RankProfile>,
    /// What was irregular in the trace.
    pub findings: Vec<Finding>,
}

/// The totals of one region, and their spread across ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RegionProfile {
    /// The producer's name for the region.
    pub name: String,
    /// How often it was entered, recursive calls included.
    pub calls: u64,
    /// The time in it and in what it called. A recursive call adds nothing to its outermost one.
    pub inclusive_ns: u64,
    /// The time during which it was the innermost region.
    pub exclusive_ns: u64,
    /// The least exclusive time of a rank: 0 if some rank never entered it.
    pub min_exclusive_ns: u64,
    /// The mean exclusive time of a rank, rounded down.
    pub mean_exclusive_ns: u64,
    /// The greatest exclusive time of a rank.
    pub max_exclusive_ns: u64,
    /// The lowest rank that has the greatest exclusive time.
    pub max_rank: u32,
}

/// The time in one of Paraver's states.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StateProfile {
    /// The state's number in the trace.
    pub value: u32,
    /// Its name.
    pub name: String,
    /// The time in it.
    pub time_ns: u64,
}

/// The totals of one region on one rank, summed over its threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankProfile {
    /// The world rank.
    pub rank: u32,
    /// The region's name.
    pub name: String,
    /// As [`RegionProfile::calls`].
    pub calls: u64,
    /// As [`RegionProfile::inclusive_ns`].
    pub inclusive_ns: u64,
    /// As [`RegionProfile::exclusive_ns`].
    pub exclusive_ns: u64,
}

/// Needs [`tracekit_core::Detail::CALLS`].
pub fn profile(timeline: &Timeline) -> Result<Profile> {
    from_events(timeline, false)
}

/// As [`profile`], with [`Profile::by_rank`], which takes memory for each region of each rank.
pub fn profile_by_rank(timeline: &Timeline) -> Result<Profile> {
    from_events(timeline, true)
}

/// The profile that the producer stored.
pub fn profile_from_statistics(statistics: &Statistics) -> Profile {
    from_statistics(statistics, false)
}

/// As [`profile_from_statistics`], with [`Profile::by_rank`].
pub fn profile_by_rank_from_statistics(statistics: &Statistics) -> Profile {
    from_statistics(statistics, true)
}

fn from_events(timeline: &Timeline, by_rank: bool) -> Result<Profile> {
    let definitions = timeline.definitions();
    let counts = scan(timeline, "profiling", |_| true, |task| Counter::new(definitions, task, by_rank))?;
    Ok(Profile::new(definitions, counts, by_rank, all_findings(timeline, Findings::default())))
}

fn from_statistics(statistics: &Statistics, by_rank: bool) -> Profile {
    let definitions = &statistics.definitions;
    let is_selected = |rank: u32| definitions.processes.get(rank as usize).is_some_and(|process| process.selected);
    let was_entered = |row: &RegionStatistics| row.calls > 0 || row.inclusive_ns > 0;
    let rows = statistics.regions.iter().copied().filter(|row| is_selected(row.rank) && was_entered(row)).collect();
    let counts = Counts { rows, ..Counts::default() };
    Profile::new(definitions, vec![counts], by_rank, statistics.findings.list(definitions))
}

/// One region's totals over the ranks that entered it.
#[derive(Clone, Copy)]
struct Spread {
    calls: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
    ranks: u64,
    least: u64,
    greatest: (u64, Reverse<u32>),
}

impl Spread {
    fn of_rank(row: &RegionStatistics) -> Self {
        let RegionStatistics { rank, calls, inclusive_ns, exclusive_ns, .. } = *row;
        let greatest = (exclusive_ns, Reverse(rank));
        Self { calls, inclusive_ns, exclusive_ns, ranks: 1, least: exclusive_ns, greatest }
    }

    fn merge(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.inclusive_ns, other.inclusive_ns);
        add(&mut self.exclusive_ns, other.exclusive_ns);
        self.ranks += other.ranks;
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }

    fn describe(&self, name: &str, ranks: u64) -> RegionProfile {
        RegionProfile {
            name: name.to_owned(),
            calls: self.calls,
            inclusive_ns: self.inclusive_ns,
            exclusive_ns: self.exclusive_ns,
            min_exclusive_ns: if self.ranks < ranks { 0 } else { self.least },
            mean_exclusive_ns: self.exclusive_ns / ranks.max(1),
            max_exclusive_ns: self.greatest.0,
            max_rank: self.greatest.1.0,
        }
    }
}

#[derive(Default)]
struct Spreads(rustc_hash::FxHashMap<RegionId, Spread>);

impl Spreads {
    fn add(&mut self, region: RegionId, spread: Spread) {
        self.0.entry(region).and_modify(|total| total.merge(&spread)).or_insert(spread);
    }
}

impl Profile {
    pub(crate) fn new(definitions: &Definitions, parts: Vec<Counts>, by_rank: bool, findings: Vec<Finding>) -> Self {
        let (mut spreads, mut rows, mut state_times) = (Spreads::default(), Vec::new(), BTreeMap::new());
        for part in parts {
            part.spreads.0.into_iter().for_each(|(region, spread)| spreads.add(region, spread));
            rows.extend(part.rows);
            part.states.into_iter().for_each(|(state, time)| add(state_times.entry(state).or_default(), time));
        }
        combine_threads(&mut rows);
        rows.iter().for_each(|row| spreads.add(row.region, Spread::of_rank(row)));

        let name = |region: RegionId| definitions.regions[region.index()].name.as_str();
        let ranks = definitions.selected_ranks().count() as u64;
        let mut regions: Vec<_> = spreads.0.iter().map(|(&id, spread)| spread.describe(name(id), ranks)).collect();
        regions.sort_unstable_by(|a, b| (b.exclusive_ns, &a.name).cmp(&(a.exclusive_ns, &b.name)));

        let state = |(value, time_ns)| StateProfile { value, name: definitions.states[&value].clone(), time_ns };
        let mut states: Vec<_> = state_times.into_iter().map(state).collect();
        states.sort_by_key(|state| Reverse(state.time_ns));

        rows.retain(|_| by_rank);
        rows.sort_unstable_by_key(|row| (row.rank, Reverse(row.exclusive_ns), name(row.region)));
        let rank_profile = |RegionStatistics { rank, region, calls, inclusive_ns, exclusive_ns }| RankProfile {
            rank,
            name: name(region).to_owned(),
            calls,
            inclusive_ns,
            exclusive_ns,
        };
        Self { ranks, regions, states, by_rank: rows.into_iter().map(rank_profile).collect(), findings }
    }
}

/// Leaves one row for each rank and region.
fn combine_threads(rows: &mut Vec<RegionStatistics>) {
    rows.sort_unstable_by_key(|row| (row.rank, row.region));
    rows.dedup_by(|row, kept| {
        let same = (row.rank, row.region) == (kept.rank, kept.region);
        if same {
            add(&mut kept.calls, row.calls);
            add(&mut kept.inclusive_ns, row.inclusive_ns);
            add(&mut kept.exclusive_ns, row.exclusive_ns);
        }
        same
    });
}
