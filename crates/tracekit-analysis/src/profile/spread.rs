//! Sums each region over threads and ranks, and keeps its spread.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tracekit_core::{Definitions, LocationId, RegionId, RegionRole};

use super::{ProfileOptions, RankProfile, RegionProfile, ThreadProfile};
use crate::add;

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) calls: u64,
    pub(super) inclusive_ns: u64,
    pub(super) exclusive_ns: u64,
}

impl Totals {
    fn merge(&mut self, other: Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.inclusive_ns, other.inclusive_ns);
        add(&mut self.exclusive_ns, other.exclusive_ns);
    }
}

/// One region on one location.
#[derive(Clone, Copy)]
pub(super) struct ThreadRow {
    pub(super) location: LocationId,
    pub(super) region: RegionId,
    pub(super) totals: Totals,
}

/// One region on one rank.
struct RankRow {
    rank: u32,
    region: RegionId,
    totals: Totals,
}

/// One region's totals over the ranks that entered it.
#[derive(Clone, Copy)]
struct Spread {
    totals: Totals,
    ranks: u64,
    least: u64,
    greatest: (u64, Reverse<u32>),
    threads: u64,
    greatest_of_thread: u64,
}

impl Spread {
    /// Of one region on some threads of a rank. `None` if there are no rows.
    fn of_rank<'a>(rank: u32, rows: impl Iterator<Item = &'a ThreadRow>) -> Option<Self> {
        let mut totals = Totals::default();
        let mut threads = 0;
        let mut greatest_of_thread = 0;
        for row in rows {
            totals.merge(row.totals);
            threads += 1;
            greatest_of_thread = greatest_of_thread.max(row.totals.exclusive_ns);
        }
        let greatest = (totals.exclusive_ns, Reverse(rank));
        let spread = Self { totals, ranks: 1, least: totals.exclusive_ns, greatest, threads, greatest_of_thread };
        (threads > 0).then_some(spread)
    }

    fn merge(&mut self, other: &Self) {
        self.totals.merge(other.totals);
        self.ranks += other.ranks;
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
        self.threads += other.threads;
        self.greatest_of_thread = self.greatest_of_thread.max(other.greatest_of_thread);
    }
}

#[derive(Default)]
struct Spreads(FxHashMap<RegionId, Spread>);

impl Spreads {
    fn add(&mut self, region: RegionId, spread: Option<Spread>) {
        if let Some(spread) = spread {
            self.0.entry(region).and_modify(|total| total.merge(&spread)).or_insert(spread);
        }
    }

    fn merge(&mut self, other: Self) {
        for (region, spread) in other.0 {
            self.add(region, Some(spread));
        }
    }

    fn exclusive_ns(&self, region: RegionId) -> u64 {
        self.0.get(&region).map_or(0, |spread| spread.totals.exclusive_ns)
    }

    /// The regions that are `wanted`, the one with the most exclusive time first.
    fn describe(
        &self,
        definitions: &Definitions,
        wanted: impl Fn(RegionRole) -> bool,
        device_ns: impl Fn(RegionId) -> u64,
    ) -> Vec<RegionProfile> {
        let ranks = definitions.selected_ranks().count() as u64;
        let describe = |(&region, spread): (&RegionId, &Spread)| RegionProfile {
            name: name(definitions, region).to_owned(),
            calls: spread.totals.calls,
            inclusive_ns: spread.totals.inclusive_ns,
            exclusive_ns: spread.totals.exclusive_ns,
            min_exclusive_ns: if spread.ranks < ranks { 0 } else { spread.least },
            mean_exclusive_ns: spread.totals.exclusive_ns / ranks.max(1),
            max_exclusive_ns: spread.greatest.0,
            max_rank: spread.greatest.1.0,
            threads: spread.threads,
            max_thread_exclusive_ns: spread.greatest_of_thread,
            device_ns: device_ns(region),
        };
        let spreads = self.0.iter().filter(|(region, _)| wanted(definitions.role(**region)));
        let mut regions: Vec<_> = spreads.map(describe).collect();
        regions.sort_unstable_by(|a, b| b.exclusive_ns.cmp(&a.exclusive_ns).then_with(|| a.name.cmp(&b.name)));
        regions
    }
}

/// The regions of whole ranks. Unless rows are asked for, its size does not depend on the number of ranks.
#[derive(Default)]
pub(super) struct Tally {
    all: Spreads,
    hosts: Spreads,
    devices: Spreads,
    by_rank: Vec<RankRow>,
    by_thread: Vec<ThreadRow>,
}

impl Tally {
    /// Takes all the rows of one rank.
    pub(super) fn add_rank(&mut self, definitions: &Definitions, rows: &mut [ThreadRow], options: ProfileOptions) {
        let is_on_device = |row: &&ThreadRow| definitions.locations[row.location.index()].device.is_some();
        rows.sort_unstable_by_key(|row| row.region);
        for of_region in rows.chunk_by(|a, b| a.region == b.region) {
            let region = of_region[0].region;
            let rank = definitions.rank_of(of_region[0].location);
            let spread = Spread::of_rank(rank, of_region.iter());
            self.all.add(region, spread);
            self.hosts.add(region, Spread::of_rank(rank, of_region.iter().filter(|row| !is_on_device(row))));
            self.devices.add(region, Spread::of_rank(rank, of_region.iter().filter(is_on_device)));
            if options.by_rank {
                self.by_rank.extend(spread.map(|spread| RankRow { rank, region, totals: spread.totals }));
            }
        }
        if options.by_thread {
            self.by_thread.extend_from_slice(rows);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.all.merge(other.all);
        self.hosts.merge(other.hosts);
        self.devices.merge(other.devices);
        self.by_rank.extend(other.by_rank);
        self.by_thread.extend(other.by_thread);
    }

    pub(super) fn regions(&self, definitions: &Definitions) -> Vec<RegionProfile> {
        self.all.describe(definitions, |_| true, |region| self.devices.exclusive_ns(region))
    }

    pub(super) fn host_regions(&self, definitions: &Definitions) -> Vec<RegionProfile> {
        self.hosts.describe(definitions, |_| true, |_| 0)
    }

    pub(super) fn device_regions(&self, definitions: &Definitions) -> Vec<RegionProfile> {
        let is_work = |role| !matches!(role, RegionRole::Annotation | RegionRole::Idle);
        self.devices.describe(definitions, is_work, |region| self.devices.exclusive_ns(region))
    }

    pub(super) fn by_rank(&mut self, definitions: &Definitions) -> Vec<RankProfile> {
        let order = |row: &RankRow| (row.rank, Reverse(row.totals.exclusive_ns), name(definitions, row.region));
        self.by_rank.sort_unstable_by_key(order);
        let describe = |RankRow { rank, region, totals }| RankProfile {
            rank,
            name: name(definitions, region).to_owned(),
            calls: totals.calls,
            inclusive_ns: totals.inclusive_ns,
            exclusive_ns: totals.exclusive_ns,
        };
        self.by_rank.drain(..).map(describe).collect()
    }

    pub(super) fn by_thread(&mut self, definitions: &Definitions) -> Vec<ThreadProfile> {
        let order = |row: &ThreadRow| (row.location, Reverse(row.totals.exclusive_ns), name(definitions, row.region));
        self.by_thread.sort_unstable_by_key(order);
        let describe = |ThreadRow { location, region, totals }| ThreadProfile {
            rank: definitions.rank_of(location),
            thread: definitions.locations[location.index()].thread,
            name: name(definitions, region).to_owned(),
            calls: totals.calls,
            inclusive_ns: totals.inclusive_ns,
            exclusive_ns: totals.exclusive_ns,
        };
        self.by_thread.drain(..).map(describe).collect()
    }
}

fn name(definitions: &Definitions, region: RegionId) -> &str {
    &definitions.regions[region.index()].name
}
