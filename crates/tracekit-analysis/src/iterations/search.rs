//! Finds the marker. Every site is a candidate, and is judged by the *segments* between its calls: whether they make
//! the same calls, and take alike times. That needs a few numbers for each site, whatever the trace's length.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Definitions, EventKind, LocationId, LocationKind, MpiCall, RegionId, RegionRole, Result, Timeline, ordered,
};

use super::sites::{Edge, Families, Gate, Marker, Precision, Site, Sites, family, hash};

/// How many master threads are searched. More than one, since a rank may have a part of its own to play.
const SEARCHED_RANKS: usize = 5;
/// Sites beyond this many on one thread are no candidates.
const MOST_CANDIDATES: usize = 200_000;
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
    let steps = |count| Structure { marker, region: RegionId(region as u32), count, wraps: true, on_any_thread: true };
    Ok(most_common(counts.into_iter().flatten()).map(steps))
}

/// How far a thread has come.
#[derive(Clone, Copy, Default)]
struct Progress {
    time: u64,
    calls: u64,
    /// The sum of the hashes of the calls' paths. Equal differences mean the same calls, in any order.
    signature: u64,
    /// How many calls were the first on their path.
    novelties: u64,
}

/// What is known of one possible marker.
#[derive(Clone, Copy, Default)]
struct Candidate {
    region: RegionId,
    gate: Gate,
    count: u64,
    first: Progress,
    latest: Progress,
    /// When its latest call returned.
    left: Progress,
    inclusive_ns: u64,
    last_segment_ns: u64,
    last_segment_signature: u64,
    /// These three compare each segment with the one before it. Here, those that make the same calls.
    identical_segments: u64,
    /// Those that take no path for the first time.
    familiar_segments: u64,
    /// The sum of the shorter of each two.
    even_ns: u64,
}

/// How well a candidate's segments repeat. The greater, the better.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
struct Grade {
    /// Otherwise they only cover most of what follows a long start-up.
    covers_whole_run: bool,
    /// Otherwise they have the same calls in varying numbers.
    is_strict: bool,
}

impl Candidate {
    fn begin_segment(&mut self, now: Progress) {
        let duration = now.time - self.latest.time;
        let signature = now.signature.wrapping_sub(self.latest.signature);
        if self.count == 0 {
            self.first = now;
        } else if self.count >= 2 {
            self.identical_segments += u64::from(signature == self.last_segment_signature);
            self.familiar_segments += u64::from(now.novelties == self.latest.novelties);
            self.even_ns += duration.min(self.last_segment_ns);
        }
        self.last_segment_ns = duration;
        self.last_segment_signature = signature;
        self.latest = now;
        self.count += 1;
    }

    /// Whether its calls make others, and leave little time between them.
    fn wraps(&self) -> bool {
        let has_callees = self.left.calls > self.latest.calls + 1;
        has_callees && self.inclusive_ns as f64 >= 0.9 * (self.left.time - self.first.time) as f64
    }

    /// `None` if it marks no iterations in a `run`, which leaves out MPI's start and end.
    fn grade(&self, marker: &Marker, run: &RangeInclusive<u64>) -> Option<Grade> {
        let comparisons = self.count.checked_sub(2)? as f64;
        let share = |segments: u64| segments as f64 / comparisons.max(1.0);
        let is_familiar = match self.count {
            2 => self.left.novelties == self.latest.novelties,
            _ => share(self.familiar_segments) >= 0.7,
        };
        let is_wrapper = marker.every == 1 && self.wraps() && is_familiar;
        let is_strict = is_wrapper || share(self.identical_segments) >= 0.5;
        if !is_strict && !(is_familiar && self.count >= 4) {
            return None;
        }

        // Time that one segment has and its neighbour lacks does not repeat.
        let even_ns = share(self.even_ns) * self.count as f64;
        let from_first_ns = run.end().saturating_sub(self.first.time) as f64;
        let covered_ns = if is_wrapper { self.inclusive_ns as f64 } else { even_ns.min(from_first_ns) };
        let run_ns = run.end().saturating_sub(*run.start()) as f64;
        // Long segments are even by averaging, so those of several calls must do better.
        let least_share = if marker.every == 1 { 0.5 } else { 0.8 };
        let is_enough = covered_ns > least_share * from_first_ns && covered_ns > 0.2 * run_ns;
        is_enough.then_some(Grade { covers_whole_run: covered_ns > 0.5 * run_ns, is_strict })
    }
}

/// The search on one thread.
struct Search<'a> {
    definitions: &'a Definitions,
    every: RangeInclusive<u32>,
    candidates: FxHashMap<Marker, Candidate>,
    now: Progress,
    /// The first event, or the end of `MPI_Init`.
    run_start: Option<u64>,
    /// The entry of `MPI_Finalize`.
    run_end: Option<u64>,
}

impl<'a> Search<'a> {
    fn new(definitions: &'a Definitions, every: RangeInclusive<u32>) -> Self {
        let candidates = FxHashMap::default();
        Self { definitions, every, candidates, now: Progress::default(), run_start: None, run_end: None }
    }

    fn read(&mut self, timeline: &Timeline, families: &Families, thread: LocationId) -> Result<()> {
        let mut sites = Sites::new(families);
        timeline.scan(thread, |batch| {
            for event in batch.iter() {
                self.now.time = event.time;
                self.run_start.get_or_insert(event.time);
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
            self.run_end = Some(self.now.time);
        }
        let mut is_new_path = false;
        for marker in self.markers_at(site) {
            if self.candidates.len() >= MOST_CANDIDATES && !self.candidates.contains_key(&marker) {
                continue;
            }
            let new = || Candidate { region: site.region, ..Candidate::default() };
            let candidate = self.candidates.entry(marker).or_insert_with(new);
            is_new_path |= marker.precision == Precision::Path && candidate.count == 0;
            if candidate.gate.enter(marker.every) {
                candidate.begin_segment(self.now);
            }
        }
        self.now.calls += 1;
        self.now.signature = self.now.signature.wrapping_add(site.hash(Precision::Path));
        self.now.novelties += u64::from(is_new_path);
    }

    fn leave(&mut self, site: &Site) {
        if self.definitions.role(site.region) == RegionRole::Mpi(MpiCall::Init) {
            self.run_start = Some(self.now.time);
        }
        for marker in self.markers_at(site) {
            if let Some(candidate) = self.candidates.get_mut(&marker)
                && candidate.gate.leave()
                && marker.every == 1
            {
                candidate.inclusive_ns += self.now.time - candidate.latest.time;
                candidate.left = self.now;
            }
        }
    }

    /// The smallest unit of the best grade, at the call that comes first in it.
    fn best(&self) -> Option<Structure> {
        let run = self.run_start?..=self.run_end.unwrap_or(self.now.time);
        let graded = || {
            let candidates = self.candidates.iter();
            candidates.filter_map(|(marker, candidate)| Some((candidate.grade(marker, &run)?, marker, candidate)))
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
        let (_, &marker, candidate) = of_unit()
            .filter(|(.., candidate)| candidate.count == count)
            .min_by_key(|(_, marker, found)| (is_sequence(marker), found.first.calls, marker.precision, marker.every))?;
        let wraps = marker.every == 1 && candidate.wraps();
        Some(Structure { marker, region: candidate.region, count, wraps, on_any_thread: false })
    }
}
