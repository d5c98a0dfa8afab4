//! Where the time went: by region, state, call path, device and file.

mod count;
mod counters;
mod devices;
mod files;
mod paths;
mod rows;
mod spread;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use count::{Counter, Counts};
pub use counters::{CounterProfile, RegionCounters};
pub use devices::{DeviceProfile, devices};
pub use files::FileProfile;
pub use paths::{PathProfile, PathTime, path_times};
pub use rows::{RankProfile, RegionProfile, SampleProfile, StateProfile, ThreadProfile};
use serde::Serialize;
use tracekit_core::counters::Counters;
use tracekit_core::observer::scan;
use tracekit_core::paths::CallPaths;
use tracekit_core::{Definitions, Detail, Finding, Findings, RegionId, Result, Statistics, Task, Timeline};

use self::counters::RegionCounter;
use self::paths::PathCounter;
use self::spread::{Tally, ThreadRow, Totals};
use crate::{add, all_findings};

/// Where the time went, summed over every thread of the selected ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// How many ranks were selected.
    pub ranks: u64,
    /// How many CPU threads have events.
    pub threads: u64,
    /// The time of those threads, each from its first event to its last. It includes the time outside any region.
    pub thread_ns: u64,
    /// Every region that was entered, the one with the most exclusive time first.
    pub regions: Vec<RegionProfile>,
    /// As `regions`, without GPU streams. Empty for a trace that has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_regions: Vec<RegionProfile>,
    /// As `regions`, for the kernels and copies on GPU streams alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub device_regions: Vec<RegionProfile>,
    /// Every state that took time, the longest first. Empty for a format without states.
    pub states: Vec<StateProfile>,
    /// Each GPU of each rank.
    pub devices: Vec<DeviceProfile>,
    /// The functions that sampling found running, the most frequent first.
    pub samples: Vec<SampleProfile>,
    /// The files that were used, the one with the most time first.
    pub files: Vec<FileProfile>,
    /// Each rank's regions, by rank and then by falling exclusive time. Empty unless it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_rank: Vec<RankProfile>,
    /// As `by_rank`, for each thread and stream. Empty unless it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_thread: Vec<ThreadProfile>,
    /// The hosts' call tree and then the devices', depth first and the longest first. Empty unless it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathProfile>,
    /// Hardware counters by region, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counters: Option<CounterProfile>,
    /// What was irregular in the trace.
    pub findings: Vec<Finding>,
}

/// The parts of a [`Profile`] that cost more time or memory. By default it has none of them.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[must_use]
pub struct ProfileOptions {
    by_rank: bool,
    by_thread: bool,
    paths: bool,
    counters: bool,
}

impl ProfileOptions {
    /// None of the optional parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fills [`Profile::by_rank`], which takes memory for each region of each rank.
    pub fn by_rank(self, by_rank: bool) -> Self {
        Self { by_rank, ..self }
    }

    /// Fills [`Profile::by_thread`], which takes memory for each region of each thread.
    pub fn by_thread(self, by_thread: bool) -> Self {
        Self { by_thread, ..self }
    }

    /// Fills [`Profile::paths`], which takes memory for the call tree.
    pub fn paths(self, paths: bool) -> Self {
        Self { paths, ..self }
    }

    /// Fills [`Profile::counters`], for which every sample of a counter must be read.
    pub fn counters(self, counters: bool) -> Self {
        Self { counters, ..self }
    }
}

/// The events that [`profile_with`] needs.
pub fn profile_detail(options: &ProfileOptions) -> Detail {
    let mut detail = Detail::THREADS | Detail::FILES | Detail::SAMPLED_STACKS;
    if options.paths {
        detail = detail | tracekit_core::paths::DETAIL;
    }
    if options.counters {
        detail = detail | Detail::COUNTERS;
    }
    detail
}

/// As [`profile_with`], with none of the optional parts.
pub fn profile(timeline: &Timeline) -> Result<Profile> {
    profile_with(timeline, &ProfileOptions::new())
}

/// Needs [`profile_detail`].
pub fn profile_with(timeline: &Timeline, options: &ProfileOptions) -> Result<Profile> {
    let definitions = timeline.definitions();
    let call_paths = options.paths.then(|| CallPaths::new(timeline)).transpose()?;
    let counters = options.counters.then(|| Counters::of(definitions));
    let observers = |task: &Task| {
        let by_path = call_paths.as_ref().map(|paths| PathCounter::by_side(definitions, paths));
        let of_counters = counters.as_ref().map(|counters| RegionCounter::new(definitions, counters));
        (Counter::with_options(definitions, task, *options), (by_path, of_counters))
    };
    let outputs = scan(timeline, "profiling", |_| true, observers)?;
    let (counts, (path_counts, counted)): (Vec<_>, (Vec<_>, Vec<_>)) = outputs.into_iter().unzip();

    let mut profile = Profile::from_counts(definitions, counts, *options);
    let mut findings = Findings::default();
    profile.devices = devices(timeline)?;
    if let Some(call_paths) = &call_paths {
        profile.paths = paths::describe(&call_paths.tree(), path_counts.into_iter().flatten());
        findings.merge(call_paths.findings());
    }
    if let Some(counters) = &counters {
        let parts = counted.into_iter().flatten();
        profile.counters = Some(counters::describe(definitions, counters, parts, &mut findings));
    }
    profile.findings = all_findings(timeline, findings);
    Ok(profile)
}

/// The profile that the producer stored. It has no call paths, and takes each rank for one thread.
pub fn profile_from_statistics(statistics: &Statistics, options: &ProfileOptions) -> Profile {
    let definitions = &statistics.definitions;
    let mut counts = Counts::default();
    for row in statistics.regions.iter().filter(|row| row.calls > 0 || row.inclusive_ns > 0) {
        let Some(process) = definitions.processes.get(row.rank as usize).filter(|process| process.selected) else {
            continue;
        };
        let totals = Totals { calls: row.calls, inclusive_ns: row.inclusive_ns, exclusive_ns: row.exclusive_ns };
        counts.split_ranks.push(ThreadRow { location: process.master(), region: row.region, totals });
        add(&mut counts.thread_ns, row.exclusive_ns);
    }
    counts.threads = definitions.selected_ranks().count() as u64;
    let findings = statistics.findings.list(definitions);
    Profile { findings, ..Profile::from_counts(definitions, vec![counts], *options) }
}

impl Profile {
    fn from_counts(definitions: &Definitions, parts: Vec<Counts>, options: ProfileOptions) -> Self {
        let mut counts = Counts::default();
        for part in parts {
            counts.merge(part);
        }
        let mut tally: Tally = counts.whole_ranks;
        let rank_of = |row: &ThreadRow| definitions.rank_of(row.location);
        counts.split_ranks.sort_unstable_by_key(rank_of);
        for rows in counts.split_ranks.chunk_by_mut(|a, b| rank_of(a) == rank_of(b)) {
            tally.add_rank(definitions, rows, options);
        }

        let has_streams = definitions.locations.iter().any(|location| location.device.is_some());
        Self {
            ranks: definitions.selected_ranks().count() as u64,
            threads: counts.threads,
            thread_ns: counts.thread_ns,
            regions: tally.regions(definitions),
            host_regions: if has_streams { tally.host_regions(definitions) } else { Vec::new() },
            device_regions: tally.device_regions(definitions),
            states: describe_states(definitions, counts.states),
            devices: Vec::new(),
            samples: describe_samples(definitions, counts.samples),
            files: counts.files.describe(definitions),
            by_rank: tally.by_rank(definitions),
            by_thread: tally.by_thread(definitions),
            paths: Vec::new(),
            counters: None,
            findings: Vec::new(),
        }
    }
}

fn describe_states(definitions: &Definitions, times: BTreeMap<u32, u64>) -> Vec<StateProfile> {
    let describe = |(value, time_ns)| StateProfile { value, name: definitions.states[&value].clone(), time_ns };
    let mut states: Vec<_> = times.into_iter().map(describe).collect();
    states.sort_by_key(|state| Reverse(state.time_ns));
    states
}

fn describe_samples(definitions: &Definitions, counts: BTreeMap<Option<RegionId>, u64>) -> Vec<SampleProfile> {
    let describe = |(function, count): (Option<RegionId>, u64)| {
        let name = function.map_or("(unknown function)", |function| &definitions.regions[function.index()].name);
        SampleProfile { name: name.to_owned(), count }
    };
    let mut samples: Vec<_> = counts.into_iter().map(describe).collect();
    samples.sort_unstable_by(|a, b| b.count.cmp(&a.count).then_with(|| a.name.cmp(&b.name)));
    samples
}
