//! Puts what the analysis found into rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tracekit_core::paths::{CallTree, PathId};
use tracekit_core::{Definitions, RegionId, RegionRole, Timeline};

use super::causes::{Cost, Culprit};
use super::resolve::{Runner, Site, Waited};
use super::{
    Analysis, Cause, CriticalRegion, LocatedTime, LocatedWaits, NO_REGION, Place, RankTime, RankWaits, Wait, Waits,
};
use crate::{add, all_findings};

/// What tells rows apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rows {
    ByRegion,
    ByPath,
}

/// Identifies a row, and orders those with equal times.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct RowKey {
    region: Option<RegionId>,
    /// The path's position in the tree, if the rows are by path.
    position: Option<usize>,
}

/// Times by rank.
#[derive(Default)]
struct Shares(BTreeMap<u32, u64>);

impl Shares {
    fn add(&mut self, rank: u32, time_ns: u64) {
        add(self.0.entry(rank).or_default(), time_ns);
    }

    fn total(&self) -> u64 {
        sum(self.0.values().copied())
    }

    fn longest_first(self) -> Vec<RankTime> {
        let mut shares: Vec<_> = self.0.into_iter().map(|(rank, time_ns)| RankTime { rank, time_ns }).collect();
        shares.sort_by_key(|share| Reverse(share.time_ns));
        shares
    }
}

fn sum(times: impl Iterator<Item = u64>) -> u64 {
    times.fold(0, u64::saturating_add)
}

impl Analysis {
    pub(crate) fn list(self, timeline: &Timeline, rows: Rows) -> Waits {
        let definitions = timeline.definitions();
        let lister =
            Lister { analysis: &self, definitions, tree: &self.tree, rows, program: only_program(definitions) };
        let waits = lister.waits();
        let critical_path = lister.critical_path();
        let ranks = lister.ranks();
        Waits {
            mpi_ns: self.totals.mpi_ns,
            waiting_ns: sum(ranks.iter().map(|rank| rank.waited_ns)),
            all_waiting_ns: sum(waits.iter().map(|wait| wait.time_ns)),
            causes: lister.causes(),
            waits,
            critical_path_ns: sum(critical_path.iter().map(|region| region.time_ns)),
            critical_path,
            ranks,
            findings: all_findings(timeline, self.findings),
        }
    }

    pub(super) fn locate(self) -> LocatedWaits {
        let tree = &self.tree;
        let in_order = |times: FxHashMap<Place, u64>| {
            let locate = |((location, path), time_ns)| LocatedTime { path, location, time_ns };
            let mut times: Vec<_> = times.into_iter().map(locate).filter(|time| time.time_ns > 0).collect();
            times.sort_unstable_by_key(|time| (tree.position(time.path), time.location));
            times
        };
        let costs = |part: fn(&Cost) -> u64| {
            let mut times = FxHashMap::default();
            for (culprit, cost) in &self.costs {
                add(times.entry((culprit.location, culprit.path)).or_default(), part(cost));
            }
            in_order(times)
        };
        let mut waits = BTreeMap::new();
        for (&(site, location), &time_ns) in &self.totals.by_location {
            let blank = LocatedTime { path: site.path, location, time_ns: 0 };
            add(&mut waits.entry((tree.position(site.path), location, site.kind)).or_insert(blank).time_ns, time_ns);
        }
        LocatedWaits {
            waits: waits.into_iter().map(|((_, _, kind), time)| (kind, time)).collect(),
            critical_path: in_order(self.critical_path),
            direct_costs: costs(|cost| cost.direct_ns),
            indirect_costs: costs(|cost| cost.indirect_ns),
            findings: self.findings,
        }
    }
}

/// Score-P's region around the program, unless the ranks run several programs.
fn only_program(definitions: &Definitions) -> Option<RegionId> {
    let regions = (0..definitions.regions.len() as u32).map(RegionId);
    let mut programs = regions.filter(|&region| definitions.role(region) == RegionRole::Program);
    programs.next().filter(|_| programs.next().is_none())
}

struct Lister<'a> {
    analysis: &'a Analysis,
    definitions: &'a Definitions,
    tree: &'a CallTree,
    rows: Rows,
    /// It names a master thread's time outside every path.
    program: Option<RegionId>,
}

impl Lister<'_> {
    fn key(&self, path: PathId, is_master: bool) -> RowKey {
        RowKey { region: self.tree.region(path).or(self.program.filter(|_| is_master)), position: self.position(path) }
    }

    fn key_of_place(&self, (location, path): Place) -> RowKey {
        self.key(path, self.definitions.locations[location.index()].is_master())
    }

    fn position(&self, path: PathId) -> Option<usize> {
        (self.rows == Rows::ByPath).then(|| self.tree.position(path))
    }

    fn name(&self, region: Option<RegionId>) -> String {
        region.map_or(NO_REGION, |region| &self.definitions.regions[region.index()].name).to_owned()
    }

    fn path(&self, key: RowKey) -> Option<Vec<String>> {
        key.position.map(|position| self.tree.names(self.tree.paths()[position]))
    }

    fn source(&self, key: RowKey) -> (Option<String>, Option<u32>) {
        let source = match key.position {
            Some(position) => self.tree.source(self.tree.paths()[position]),
            None => {
                let declared = key.region.and_then(|region| self.definitions.regions[region.index()].source.as_ref());
                declared.filter(|(_, line)| *line > 0).map(|(file, line)| (file.as_str(), *line))
            }
        };
        source.map(|(file, line)| (file.to_owned(), line)).unzip()
    }

    /// The open call around the site. Where there is none, the path may know a recorded caller or a forking thread's.
    fn caller(&self, site: Site) -> Option<RegionId> {
        let open = site.caller.filter(|&caller| self.definitions.role(caller) != RegionRole::Program);
        let on_path = self.tree.parent(site.path).and_then(|parent| self.tree.region(parent));
        open.or(on_path).or(site.caller)
    }

    fn waits(&self) -> Vec<Wait> {
        let mut rows = BTreeMap::<_, (u64, Shares)>::new();
        for (&(site, rank), &Waited { calls, time_ns }) in &self.analysis.totals.by_cause {
            let key = RowKey { region: Some(site.call), position: self.position(site.path) };
            let (count, causes) = rows.entry((site.kind, self.caller(site), key)).or_default();
            *count += calls;
            causes.add(rank, time_ns);
        }
        let mut waits = Vec::new();
        for ((kind, caller, key), (count, causes)) in rows {
            let (file, line) = if self.rows == Rows::ByPath { self.source(key) } else { (None, None) };
            waits.push(Wait {
                kind,
                region: self.name(caller),
                call: self.name(key.region),
                path: self.path(key),
                file,
                line,
                count,
                time_ns: causes.total(),
                caused_by: causes.longest_first(),
            });
        }
        waits.sort_by_key(|wait| Reverse(wait.time_ns));
        waits
    }

    fn causes(&self) -> Vec<Cause> {
        #[derive(Default)]
        struct Costs {
            direct_ns: u64,
            ranks: Shares,
            by_position: BTreeMap<usize, u64>,
        }
        let mut rows = BTreeMap::<_, Costs>::new();
        for &(Culprit { location, path, before }, cost) in &self.analysis.costs {
            let before = before.map(|call| self.tree.position(call));
            let row = rows.entry((self.key_of_place((location, path)), before)).or_default();
            let cost_ns = cost.direct_ns.saturating_add(cost.indirect_ns);
            add(&mut row.direct_ns, cost.direct_ns);
            add(row.by_position.entry(self.tree.position(path)).or_default(), cost_ns);
            row.ranks.add(self.definitions.rank_of(location), cost_ns);
        }
        let mut causes = Vec::new();
        for ((key, before), Costs { direct_ns, ranks, by_position }) in rows {
            let costliest = by_position.into_iter().min_by_key(|&(_, cost_ns)| Reverse(cost_ns));
            let costliest = costliest.map_or(PathId::ROOT, |(position, _)| self.tree.paths()[position]);
            let call = RowKey { region: None, position: before };
            let (file, line) = self.source(if before.is_some() { call } else { key });
            let cost_ns = ranks.total();
            causes.push(Cause {
                region: self.name(key.region),
                path: self.path(key),
                file,
                line,
                costliest_path: self.tree.names(costliest),
                before: self.path(call),
                direct_ns,
                indirect_ns: cost_ns - direct_ns,
                cost_ns,
                ranks: ranks.longest_first(),
            });
        }
        causes.sort_by_key(|cause| Reverse(cause.cost_ns));
        causes
    }

    fn critical_path(&self) -> Vec<CriticalRegion> {
        let mut rows = BTreeMap::<_, Shares>::new();
        for (&place, &time_ns) in &self.analysis.critical_path {
            rows.entry(self.key_of_place(place)).or_default().add(self.definitions.rank_of(place.0), time_ns);
        }
        let averages = self.averages();
        let mut regions = Vec::new();
        for (key, ranks) in rows {
            let (file, line) = self.source(key);
            let time_ns = ranks.total();
            let average_ns = averages.get(&key).copied().unwrap_or(0);
            regions.push(CriticalRegion {
                region: self.name(key.region),
                path: self.path(key),
                file,
                line,
                time_ns,
                average_ns,
                excess_ns: time_ns.saturating_sub(average_ns),
                ranks: ranks.longest_first(),
            });
        }
        regions.sort_by_key(|region| Reverse(region.time_ns));
        regions
    }

    /// See [`CriticalRegion::average_ns`].
    fn averages(&self) -> BTreeMap<RowKey, u64> {
        #[derive(Default)]
        struct Busy {
            masters: u64,
            workers: u64,
            streams: u64,
        }
        let totals = &self.analysis.totals;
        let mut rows = BTreeMap::<_, Busy>::new();
        for (&(path, runner), &time_ns) in &totals.busy {
            let busy = rows.entry(self.key(path, runner == Runner::Master)).or_default();
            match runner {
                Runner::Master => add(&mut busy.masters, time_ns),
                Runner::Worker => add(&mut busy.workers, time_ns),
                Runner::Stream => add(&mut busy.streams, time_ns),
            }
        }

        let ranks = self.definitions.selected_ranks().count().max(1) as u64;
        let locations = self.definitions.locations.iter();
        let selected = locations.filter(|location| self.definitions.processes[location.rank as usize].selected);
        let devices: BTreeSet<_> = selected.filter_map(|location| Some((location.rank, location.device?))).collect();
        let average = |busy: Busy| {
            let threads = if busy.workers > 0 { ranks + totals.workers } else { ranks };
            let on_threads = busy.masters.saturating_add(busy.workers) / threads;
            on_threads.saturating_add(busy.streams / devices.len().max(1) as u64)
        };
        rows.into_iter().map(|(key, busy)| (key, average(busy))).collect()
    }

    fn ranks(&self) -> Vec<RankWaits> {
        let definitions = self.definitions;
        let is_between_ranks = |site: Site| definitions.role(site.call).communicates();
        let blank = |rank| RankWaits { rank, waited_ns: 0, caused_ns: 0, critical_path_ns: 0 };
        let mut ranks: Vec<_> = (0..definitions.processes.len() as u32).map(blank).collect();
        for (&(site, location), &time_ns) in &self.analysis.totals.by_location {
            if is_between_ranks(site) {
                add(&mut ranks[definitions.rank_of(location) as usize].waited_ns, time_ns);
            }
        }
        for (&(site, rank), waited) in &self.analysis.totals.by_cause {
            if is_between_ranks(site) {
                add(&mut ranks[rank as usize].caused_ns, waited.time_ns);
            }
        }
        for (&(location, _), &time_ns) in &self.analysis.critical_path {
            add(&mut ranks[definitions.rank_of(location) as usize].critical_path_ns, time_ns);
        }
        ranks.retain(|row| definitions.processes[row.rank as usize].selected);
        ranks
    }
}
