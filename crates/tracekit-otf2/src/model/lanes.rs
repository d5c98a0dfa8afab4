//! Spreads the work that overlaps on one GPU stream over lanes: the stream itself, and its overflow locations.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Batch, Cursor, Definitions, Detail, EventKind, Findings, LocationId, NativeRole, Paradigm, Region, RegionId,
    RegionRole, Result, limits, ordered,
};

use super::ArchiveSource;
use super::cursor::EventCursor;
use crate::record::codes::role;

/// A GPU runs at most this many kernels at once. Further ones nest on the last lane.
const MOST_LANES: usize = 128;

/// How one stream is spread.
#[derive(Clone, Copy, Debug)]
struct Spread {
    lanes: usize,
    /// False if some calls cross, since an enter does not tell whether its call is one of them.
    may_nest: bool,
}

impl Spread {
    const NONE: Self = Self { lanes: 1, may_nest: true };
}

/// The part of an archive's location that is one location of the model.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub location: u64,
    pub number: usize,
    spread: Spread,
}

impl Lane {
    pub fn is_shared(self) -> bool {
        self.spread.lanes > 1
    }
}

/// What a first pass over the GPU streams found.
#[derive(Default)]
pub struct StreamPlan {
    spreads: FxHashMap<u64, Spread>,
    kernels: BTreeSet<RegionId>,
}

impl StreamPlan {
    pub fn find(source: &Arc<ArchiveSource>) -> Result<Self> {
        let streams: Vec<_> = source.streams.iter().collect();
        let surveys = ordered::map(&streams, |&(_, &location)| survey(source, location))?;
        let mut plan = Self::default();
        for ((&id, _), (spread, kernels)) in streams.into_iter().zip(surveys) {
            plan.spreads.insert(id, spread);
            plan.kernels.extend(kernels);
        }
        Ok(plan)
    }

    pub fn lanes_of(&self, location: u64) -> impl Iterator<Item = Lane> {
        let spread = self.spreads.get(&location).copied().unwrap_or(Spread::NONE);
        (0..spread.lanes).map(move |number| Lane { location, number, spread })
    }

    pub fn mark_kernels(&self, definitions: &mut Definitions) {
        for kernel in &self.kernels {
            definitions.regions[kernel.index()].role = RegionRole::Kernel;
        }
    }
}

/// Before version 9, Score-P calls a kernel a function of the GPU's paradigm.
fn is_kernel_on_a_stream(region: &Region) -> bool {
    matches!(region.native, Some(NativeRole::Otf2 { role: role::FUNCTION, .. }))
        && matches!(region.paradigm, Paradigm::Cuda | Paradigm::Hip | Paradigm::OpenCl)
        && !matches!(region.role, RegionRole::Copy | RegionRole::Idle | RegionRole::Overhead)
}

fn survey(source: &Arc<ArchiveSource>, location: LocationId) -> Result<(Spread, BTreeSet<RegionId>)> {
    let definitions = &source.definitions;
    let mut nested = Lanes::new(Spread { lanes: MOST_LANES, may_nest: true });
    let mut flat = Lanes::new(Spread { lanes: MOST_LANES, may_nest: false });
    let mut kernels = BTreeSet::new();
    let mut batch = Batch::default();
    // Damage ends this pass, and the next one reports it.
    let mut cursor = Arc::clone(source).cursor(location, Detail::CALLS).ok();
    while let Some(open) = &mut cursor {
        source.context.progress().advance(0)?;
        batch.clear();
        if !open.fill(&mut batch, &mut Findings::default()).unwrap_or(false) {
            cursor = None;
        }
        for event in batch.iter() {
            nested.place(definitions, &event.kind);
            flat.place(definitions, &event.kind);
            if let EventKind::Enter(region) = event.kind
                && is_kernel_on_a_stream(&definitions.regions[region.index()])
            {
                kernels.insert(region);
            }
        }
    }
    let chosen = if nested.has_crossed { flat } else { nested };
    Ok((Spread { lanes: chosen.open.len(), ..chosen.spread }, kernels))
}

/// Puts each event of a stream on a lane.
struct Lanes {
    spread: Spread,
    /// The open calls of each lane that has been used, each with the number of its enter.
    open: Vec<Vec<(RegionId, u64)>>,
    enters: u64,
    /// The lane of the last enter, until a leave.
    current: usize,
    has_crossed: bool,
}

impl Lanes {
    fn new(spread: Spread) -> Self {
        Self { spread, open: vec![Vec::new()], enters: 0, current: 0, has_crossed: false }
    }

    fn place(&mut self, definitions: &Definitions, event: &EventKind<'_>) -> usize {
        match *event {
            EventKind::Enter(region) => self.enter(definitions, region),
            EventKind::Leave(region) => self.leave(region),
            EventKind::Device(_) | EventKind::Attribute(_) => self.current,
            _ => 0,
        }
    }

    fn enter(&mut self, definitions: &Definitions, region: RegionId) -> usize {
        let is_work = |region: RegionId| {
            let region = &definitions.regions[region.index()];
            matches!(region.role, RegionRole::Kernel | RegionRole::Copy | RegionRole::Collective)
                || is_kernel_on_a_stream(region)
        };
        // One kernel never calls another: they run side by side.
        let has_room = |calls: &Vec<(RegionId, u64)>| {
            calls.last().is_none_or(|&(outer, _)| self.spread.may_nest && !(is_work(outer) && is_work(region)))
        };
        let lane = self.open.iter().position(has_room).unwrap_or(self.open.len()).min(self.spread.lanes - 1);
        if lane == self.open.len() {
            self.open.push(Vec::new());
        }
        if self.open[lane].len() < limits::CALL_DEPTH {
            self.open[lane].push((region, self.enters));
        }
        self.enters += 1;
        self.current = lane;
        lane
    }

    /// Of several calls of one region, the oldest ends first.
    fn leave(&mut self, region: RegionId) -> usize {
        self.current = 0;
        let innermost = self.open.iter().enumerate().filter_map(|(lane, calls)| Some((lane, *calls.last()?)));
        let oldest = innermost.filter(|(_, (open, _))| *open == region).min_by_key(|(_, (_, enter))| *enter);
        if let Some((lane, _)) = oldest {
            self.open[lane].pop();
            return lane;
        }
        let holds_it =
            |calls: &Vec<(RegionId, u64)>| calls.iter().rev().take(MOST_LANES).any(|(open, _)| *open == region);
        let lane = self.open.iter().position(holds_it);
        self.has_crossed |= lane.is_some();
        lane.unwrap_or(0)
    }
}

/// Reads a whole stream, and keeps the events of one lane.
pub struct LaneCursor {
    source: Arc<ArchiveSource>,
    stream: EventCursor,
    lanes: Lanes,
    own: usize,
    all: Batch,
}

impl LaneCursor {
    pub fn new(source: Arc<ArchiveSource>, stream: EventCursor, lane: Lane) -> Self {
        Self { source, stream, lanes: Lanes::new(lane.spread), own: lane.number, all: Batch::default() }
    }
}

impl Cursor for LaneCursor {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        // The first lane reports for all.
        let mut ignored = Findings::default();
        self.all.clear();
        let more = self.stream.fill(&mut self.all, if self.own == 0 { findings } else { &mut ignored });
        for event in self.all.iter() {
            if self.lanes.place(&self.source.definitions, &event.kind) == self.own {
                batch.push(event.time, event.kind);
            }
        }
        more
    }
}
