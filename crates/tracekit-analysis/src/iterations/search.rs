//! Finds the marker: every site on a few master threads is a [`Candidate`].

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Definitions, EventKind, LocationId, LocationKind, MpiCall, RegionId, RegionRole, Result, Timeline, ordered,
};

use super::candidate::{Candidate, Progress, Stretches};
use super::sites::{Edge, Families, Gate, MOST_SITES, Marker, Precision, Site, Sites, family, hash};

/// How many master threads are searched. More than one, since a rank may have a part of its own to play.
const SEARCHED_RANKS: usize = 5;
/// For an iteration that makes nothing but several calls at one site.
const CALLS_PER_ITERATION: RangeInclusive<u32> = 2..=24;
/// PyTorch's profiler names each training step so.
const PROFILER_STEP: &str = "ProfilerStep#";

/// The repeating structure of a run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Structure {
    pub(super) marker: Marker,
    /// The region of the marker's first call.
    region: RegionId,
    /// Never 0.
    pub(super) count: u64,
    /// Whether the marker's call holds its whole iteration.
    pub(super) wraps: bool,
    /// Whether threads other than masters may make the marker's calls.
    pub(super) on_any_thread: bool,
    /// When the searched thread returns from `MPI_Init`, and when it enters `MPI_Finalize`.
    pub(super) after_init: Option<u64>,
    pub(super) before_finalize: Option<u64>,
}

impl Structure {
    pub(super) fn region_name(&self, definitions: &Definitions) -> String {
        let name = &definitions.regions[self.region.index()].name;
        let stem = family(name);
        if stem == name { name.clone() } else { format!("{stem}N") }
    }

    /// Completes "Each begins at".
    pub(super) fn describe(&self, definitions: &Definitions) -> String {
        let name = self.region_name(definitions);
        match (self.marker.precision, self.marker.every) {
            (Precision::Region, _) => format!("the entry of {name}"),
            (_, 1) => format!("one of the places that call {name}"),
            (_, every) => format!("the first of {every} calls of {name}"),
        }
    }
}

pub(super) fn find(timeline: &Timeline) -> Result<Option<Structure>> {
    if let Some(steps) = profiler_steps(timeline)? {
        return Ok(Some(steps));
    }
    let definitions = timeline.definitions();
    let families = Families::of(definitions);
    let masters: Vec<_> = (definitions.selected_ranks())
        .map(|rank| definitions.processes[rank as usize].master())
        .filter(|master| definitions.locations[master.index()].is_master())
        .collect();
    let searched = masters.len().min(SEARCHED_RANKS);
    let masters: Vec<_> = (0..searched).map(|nth| masters[nth * masters.len() / searched]).collect();
    let weight = masters.iter().map(|&master| timeline.weight(master)).sum();

    for every in [1..=1, CALLS_PER_ITERATION] {
        timeline.context().progress().begin("finding iterations", weight);
        let found = ordered::map(&masters, |&master| {
            let mut search = Search::new(definitions, every.clone());
            search.read(timeline, &families, master)?;
            Ok(search.best())
        })?;
        let found: Vec<Structure> = found.into_iter().flatten().collect();
        if let Some(count) = most_common(found.iter().map(|structure| structure.count)) {
            return Ok(found.into_iter().find(|structure| structure.count == count));
        }
    }
    Ok(None)
}

/// The least of them, if several are equally common.
fn most_common(counts: impl Iterator<Item = u64>) -> Option<u64> {
    let mut votes: BTreeMap<u64, usize> = BTreeMap::new();
    for count in counts {
        *votes.entry(count).or_default() += 1;
    }
    votes.into_iter().max_by_key(|&(count, votes)| (votes, Reverse(count))).map(|(count, _)| count)
}

/// The steps that the program declared, which need no search.
fn profiler_steps(timeline: &Timeline) -> Result<Option<Structure>> {
    let definitions = timeline.definitions();
    let is_step: Vec<_> = definitions.regions.iter().map(|region| family(&region.name) == PROFILER_STEP).collect();
    let Some(region) = is_step.iter().position(|&is_step| is_step) else { return Ok(None) };
    let counts = timeline.map_tasks("finding iterations", |task| {
        let mut counts = Vec::new();
        for thread in task.locations().filter(|id| definitions.locations[id.index()].kind == LocationKind::Thread) {
            let mut gate = Gate::default();
            let mut count = 0;
            timeline.scan(thread, |batch| {
                for event in batch.iter() {
                    match event.kind {
                        EventKind::Enter(region) if is_step[region.index()] => count += u64::from(gate.enter(1)),
                        EventKind::Leave(region) if is_step[region.index()] => _ = gate.leave(),
                        _ => {}
                    }
                }
                Ok(())
            })?;
            counts.extend((count > 0).then_some(count));
        }
        Ok(counts)
    })?;
    let marker = Marker { precision: Precision::Region, hash: hash(PROFILER_STEP), every: 1 };
    let steps = |count| Structure {
        marker,
        region: RegionId(region as u32),
        count,
        wraps: true,
        on_any_thread: true,
        after_init: None,
        before_finalize: None,
    };
    Ok(most_common(counts.into_iter().flatten()).map(steps))
}

/// The search on one thread.
struct Search<'a> {
    definitions: &'a Definitions,
    every: RangeInclusive<u32>,
    candidates: FxHashMap<Marker, Candidate>,
    stretches: Stretches,
    now: Progress,
    first_time: Option<u64>,
    after_init: Option<u64>,
    before_finalize: Option<u64>,
}

impl<'a> Search<'a> {
    fn new(definitions: &'a Definitions, every: RangeInclusive<u32>) -> Self {
        Self {
            definitions,
            every,
            candidates: FxHashMap::default(),
            stretches: Stretches::default(),
            now: Progress::default(),
            first_time: None,
            after_init: None,
            before_finalize: None,
        }
    }

    fn read(&mut self, timeline: &Timeline, families: &Families, thread: LocationId) -> Result<()> {
        let mut sites = Sites::new(families);
        timeline.scan(thread, |batch| {
            for event in batch.iter() {
                self.now.time = event.time;
                self.first_time.get_or_insert(event.time);
                match sites.observe(&event) {
                    Some(Edge::Enter(site)) => self.enter(&site),
                    Some(Edge::Leave(site)) => self.leave(&site),
                    None => {}
                }
            }
            Ok(())
        })
    }

    fn markers_at(&self, site: &Site) -> impl Iterator<Item = Marker> + use<> {
        let precisions: &[_] = if *self.every.start() == 1 { &Precision::ALL } else { &[Precision::Path] };
        let (site, every) = (*site, self.every.clone());
        precisions.iter().flat_map(move |&precision| {
            every.clone().map(move |every| Marker { precision, hash: site.hash(precision), every })
        })
    }

    fn enter(&mut self, site: &Site) {
        if self.definitions.role(site.region) == RegionRole::Mpi(MpiCall::Finalize) {
            self.before_finalize = Some(self.now.time);
        }
        self.stretches.pass(site.hash(Precision::Path), true, self.now.time);
        for marker in self.markers_at(site) {
            if self.candidates.len() < MOST_SITES || self.candidates.contains_key(&marker) {
                let candidate = self.candidates.entry(marker).or_insert_with(|| Candidate::new(site.region));
                candidate.enter(marker.every, self.now);
            }
        }
        self.now.calls += 1;
        self.now.signature = self.now.signature.wrapping_add(site.hash(Precision::Path));
    }

    fn leave(&mut self, site: &Site) {
        if self.definitions.role(site.region) == RegionRole::Mpi(MpiCall::Init) {
            self.after_init = Some(self.now.time);
        }
        self.stretches.pass(site.hash(Precision::Path), false, self.now.time);
        for marker in self.markers_at(site) {
            if let Some(candidate) = self.candidates.get_mut(&marker) {
                candidate.leave(marker.every, self.now);
            }
        }
    }

    /// The smallest unit of the best grade, at the call that comes first in it.
    fn best(&self) -> Option<Structure> {
        let run = self.after_init.or(self.first_time)?..=self.before_finalize.unwrap_or(self.now.time);
        let recurrence = self.stretches.recurrence();
        let graded = || {
            let candidates = self.candidates.iter();
            candidates.filter_map(|(marker, candidate)| {
                Some((candidate.grade(marker.every, &recurrence, &run)?, marker, candidate))
            })
        };
        let (best_grade, most_calls) = graded().map(|(grade, _, candidate)| (grade, candidate.count)).max()?;

        // One loop has many markers. Some are also called outside it, or not in every iteration.
        let is_of_unit = |count: u64| match self.every.start() {
            1 => 4 * count >= 3 * most_calls,
            _ => count == most_calls,
        };
        let of_unit = || graded().filter(|(grade, _, candidate)| *grade == best_grade && is_of_unit(candidate.count));
        // A sequence misses the first iteration, which follows another call, so those vote only among themselves.
        let is_sequence = |marker: &Marker| marker.precision == Precision::Sequence;
        let plain_counts = of_unit().filter(|(_, marker, _)| !is_sequence(marker)).map(|(.., found)| found.count);
        let count = most_common(plain_counts).unwrap_or(most_calls);
        let markers = || of_unit().filter(|(.., candidate)| candidate.count == count);
        // Without a region of its own, the iteration is best begun as early in the loop as can be told.
        let has_region = markers().any(|(_, marker, _)| marker.precision == Precision::Region);
        let (_, &marker, candidate) = markers()
            .filter(|(_, marker, _)| !(has_region && is_sequence(marker)))
            .min_by_key(|(_, marker, found)| (found.first.calls, marker.precision, marker.every))?;
        Some(Structure {
            marker,
            region: candidate.region,
            count,
            wraps: candidate.wraps(),
            on_any_thread: false,
            after_init: self.after_init,
            before_finalize: self.before_finalize,
        })
    }
}
