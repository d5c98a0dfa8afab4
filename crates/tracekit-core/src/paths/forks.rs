//! Finds the path that each worker's parallel region continues.
//!
//! A scan notes every entry into a parallel region, with a path that begins at its own thread's outermost call. A
//! sweep over each process then meets workers with forks in time order, so that nested teams get whole paths too.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallPaths, CallTree, MOST_DEPTH, PathId, PathTracker};
use crate::observer::scan;
use crate::ordered::{self, lock};
use crate::spool::{Fields, Record, Sorted, Spool, Words, Writer, optional, word_of};
use crate::walker::{Step, Visitor, Walker, Walking};
use crate::{Definitions, EventKind, LocationId, LocationKind, RegionId, RegionRole, Result, Task, ThreadEvent};

/// From `begin` on, a worker's paths continue `path`.
pub(super) struct Continuation {
    begin: u64,
    pub(super) path: PathId,
}

impl Record for Continuation {
    fn pack(&self, words: &mut Words) {
        Fields { key: self.begin, kind: 0, small: self.path.0, words: [] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words: [], .. } = Fields::read(record);
        Self { begin: key, path: PathId(small) }
    }
}

/// A thread's entry into a parallel region.
#[derive(Clone, Copy)]
struct Entry {
    /// For the forking thread, when it forked.
    time: u64,
    location: LocationId,
    region: RegionId,
    team: Option<u64>,
    /// The forking thread's own path to the region. `None` for a worker.
    forked_from: Option<PathId>,
}

impl Record for Entry {
    fn pack(&self, words: &mut Words) {
        let fields = [self.region.0.into(), word_of(self.team), word_of(self.forked_from.map(|path| path.0))];
        Fields { key: self.time, kind: 0, small: self.location.0, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words: [region, team, forked_from], .. } = Fields::read(record);
        Self {
            time: key,
            location: LocationId(small),
            region: RegionId(region as u32),
            team: optional(team),
            forked_from: optional(forked_from).map(|path| PathId(path as u32)),
        }
    }
}

/// By location. `None` if the trace has no teams.
pub(super) fn find(paths: &CallPaths) -> Result<Option<Sorted<Continuation>>> {
    let timeline = &paths.timeline;
    let definitions = timeline.definitions();
    let may_be_in_team = |id: LocationId| {
        let location = &definitions.locations[id.index()];
        location.kind == LocationKind::Thread && definitions.processes[location.rank as usize].locations.len() > 1
    };
    let has_parallel_regions = definitions.regions.iter().any(|region| region.role == RegionRole::Parallel);
    if !has_parallel_regions || definitions.locations.len() == definitions.processes.len() {
        return Ok(None);
    }

    let own_paths = CallPaths::without_forks(timeline);
    let entries = Spool::new(timeline.context(), definitions.processes.len());
    let recorder = |task: &Task| {
        let writer = entries.writer(task.order());
        Walking::new(
            definitions,
            Recorder { definitions, tracker: own_paths.tracker(), writer, fork: None, team: None },
        )
    };
    scan(timeline, "finding forks", may_be_in_team, recorder)?;
    let entries = entries.finish()?;
    let own_tree = own_paths.tree();

    let continuations = Spool::new(timeline.context(), definitions.locations.len());
    ordered::map(&ordered::ranges(entries.partitions()), |ranks| {
        let mut writer = continuations.writer(ranks.start as u64);
        for rank in ranks.clone() {
            let mut sweep = Sweep::new(paths, &own_tree);
            entries.for_each(rank, |entry| sweep.take(entry, &mut writer))?;
        }
        writer.finish()
    })?;
    continuations.finish().map(Some)
}

struct Recorder<'a> {
    definitions: &'a Definitions,
    tracker: PathTracker<'a>,
    writer: Writer<'a, Entry>,
    /// The time of a fork, and the team, whose region has not been entered yet.
    fork: Option<u64>,
    team: Option<u64>,
}

impl Recorder<'_> {
    fn enter_parallel(&mut self, region: RegionId, time: u64, path: PathId, walker: &Walker<'_>) -> Result<()> {
        let location = &self.definitions.locations[walker.location().index()];
        let caller = walker.stack().frames().iter().nth_back(1);
        if caller.is_some_and(|caller| caller.role == RegionRole::Parallel) && self.fork.is_none() {
            // The outlined function inside a construct that has been noted.
            return Ok(());
        }
        // Without fork events, the runtime's call around the region shows when the workers were woken.
        let runtime_call = caller.filter(|caller| caller.role == RegionRole::Scheduling).map(|call| call.begin);
        let fork = self.fork.take().or(runtime_call);
        let is_worker = fork.is_none() && !location.is_master() && path == PathId::ROOT;
        let entry = Entry {
            time: fork.unwrap_or(time),
            location: walker.location(),
            region,
            team: self.team.take(),
            forked_from: (!is_worker).then(|| self.tracker.current()),
        };
        self.writer.push(location.rank as usize, &entry)
    }
}

impl Visitor for Recorder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        self.tracker.begin_location(location);
        self.fork = None;
        self.team = None;
    }

    #[inline]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let path_before = self.tracker.current();
        self.tracker.observe(&step.event(), walker.stack())?;
        match step.kind {
            EventKind::Thread(ThreadEvent::Fork { .. }) => self.fork = Some(step.time),
            EventKind::Thread(ThreadEvent::TeamBegin(team)) => self.team = Some(team),
            EventKind::Enter(region) if self.definitions.role(region) == RegionRole::Parallel => {
                self.enter_parallel(region, step.time, path_before, walker)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}

/// One thread's latest fork of a region.
struct Fork {
    location: LocationId,
    team: Option<u64>,
    /// The whole path above the region.
    path: PathId,
    workers: FxHashSet<LocationId>,
}

/// What is known of one parallel region.
#[derive(Default)]
struct Construct {
    /// The latest last.
    forks: Vec<Fork>,
    /// When each worker entered that came before its fork, as one can in a trace without fork events.
    early_workers: FxHashMap<LocationId, u64>,
}

/// Meets the workers of one process with its forks.
struct Sweep<'a> {
    paths: &'a CallPaths,
    own_tree: &'a CallTree,
    constructs: FxHashMap<RegionId, Construct>,
    /// What each worker's paths continue now.
    continued: FxHashMap<LocationId, PathId>,
    /// Whole paths, by the path that is continued and a thread's own.
    joined: FxHashMap<(PathId, PathId), PathId>,
}

impl<'a> Sweep<'a> {
    fn new(paths: &'a CallPaths, own_tree: &'a CallTree) -> Self {
        Self {
            paths,
            own_tree,
            constructs: FxHashMap::default(),
            continued: FxHashMap::default(),
            joined: FxHashMap::default(),
        }
    }

    fn take(&mut self, entry: Entry, writer: &mut Writer<'_, Continuation>) -> Result<()> {
        match entry.forked_from {
            Some(own_path) => self.fork(entry, own_path, writer),
            None => self.work(entry, writer),
        }
    }

    fn fork(&mut self, entry: Entry, own_path: PathId, writer: &mut Writer<'_, Continuation>) -> Result<()> {
        let continued = self.continued.get(&entry.location).copied().unwrap_or_default();
        let above_region = self.own_tree.parent(own_path).unwrap_or_default();
        let path = self.join(continued, above_region);
        let construct = self.constructs.entry(entry.region).or_default();
        let mut workers = FxHashSet::default();
        for (worker, begin) in construct.early_workers.drain() {
            workers.insert(worker);
            self.continued.insert(worker, path);
            writer.push(worker.index(), &Continuation { begin, path })?;
        }
        construct.forks.retain(|fork| fork.location != entry.location);
        construct.forks.push(Fork { location: entry.location, team: entry.team, path, workers });
        Ok(())
    }

    fn work(&mut self, entry: Entry, writer: &mut Writer<'_, Continuation>) -> Result<()> {
        let construct = self.constructs.entry(entry.region).or_default();
        let is_own = |fork: &&mut Fork| fork.team == entry.team && !fork.workers.contains(&entry.location);
        let Some(fork) = construct.forks.iter_mut().rfind(is_own) else {
            construct.early_workers.insert(entry.location, entry.time);
            return Ok(());
        };
        fork.workers.insert(entry.location);
        self.continued.insert(entry.location, fork.path);
        writer.push(entry.location.index(), &Continuation { begin: entry.time, path: fork.path })
    }

    /// The path `continued`, followed by the regions of a path in the thread's own tree.
    fn join(&mut self, continued: PathId, own_path: PathId) -> PathId {
        *self.joined.entry((continued, own_path)).or_insert_with(|| {
            let inside_out = std::iter::successors(Some(own_path), |&path| self.own_tree.parent(path));
            let regions: Vec<_> = inside_out.filter_map(|path| self.own_tree.region(path)).collect();
            let mut nodes = lock(&self.paths.nodes);
            let room = MOST_DEPTH.saturating_sub(nodes.get(continued).depth) as usize;
            regions.into_iter().rev().take(room).fold(continued, |path, region| nodes.child(path, region))
        })
    }
}
