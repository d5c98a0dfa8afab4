//! Follows the call path of one location after another.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::forks::Continuation;
use super::{CallPaths, MOST_DEPTH, MOST_PATHS_OF_A_LOCATION, PathId};
use crate::ordered::lock;
use crate::spool::Reader;
use crate::walker::CallStack;
use crate::{Event, EventKind, LocationId, RegionId, RegionRole, Result, SourceId, Stack, StackEntry, ThreadEvent};

const RECENT: usize = 64;

/// Where a call lies in the tree.
#[derive(Clone, Copy, Default)]
struct Placement {
    path: PathId,
    /// The parent of its callees' paths. It is `path`, unless the call was folded.
    anchor: PathId,
}

impl Placement {
    fn at(path: PathId) -> Self {
        Self { path, anchor: path }
    }
}

/// Gives each frame of a [`CallStack`] its path.
pub struct PathTracker<'a> {
    paths: Cow<'a, CallPaths>,
    location: LocationId,
    /// The paths that this location has had, by parent and region.
    known: FxHashMap<(PathId, RegionId), Placement>,
    /// The last of those for some regions, which spares most calls the hashing.
    recent: [Option<((PathId, RegionId), Placement)>; RECENT],
    innermost: Placement,
    /// What `innermost` was before each open call.
    outer: Vec<Placement>,
    left: PathId,
    /// The recorded callers of the next call, the outermost first.
    callers: Vec<StackEntry>,
    continuations: Option<Reader<Continuation>>,
    /// The forking thread's path, for a worker's outermost calls.
    continued: PathId,
    /// How many of the next enters go on with a task's interrupted calls.
    resumed_calls: u32,
    is_new_call: bool,
}

impl<'a> PathTracker<'a> {
    pub(super) fn new(paths: Cow<'a, CallPaths>) -> Self {
        Self {
            paths,
            location: LocationId(0),
            known: FxHashMap::default(),
            recent: [None; RECENT],
            innermost: Placement::default(),
            outer: Vec::new(),
            left: PathId::ROOT,
            callers: Vec::new(),
            continuations: None,
            continued: PathId::ROOT,
            resumed_calls: 0,
            is_new_call: false,
        }
    }

    pub fn begin_location(&mut self, location: LocationId) {
        let continuations = self.paths.continuations.as_ref().filter(|sorted| !sorted.is_empty(location.index()));
        let continuations = continuations.map(|sorted| sorted.reader(location.index()));
        *self = Self { location, continuations, ..Self::new(self.paths.clone()) };
    }

    /// Takes every event of the location, once `stack` has observed it.
    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>, stack: &CallStack<'_>) -> Result<()> {
        match event.kind {
            EventKind::Enter(region) => return self.enter(region, event.time, stack),
            EventKind::Leave(_) => {
                self.left = self.innermost.path;
                self.innermost = self.outer.pop().unwrap_or_default();
            }
            EventKind::Callers(callers) => self.remember_callers(callers),
            EventKind::Thread(ThreadEvent::TaskResume { calls, .. }) => self.resumed_calls = calls,
            _ => {}
        }
        Ok(())
    }

    /// The path of the innermost open call, to which the time from now on belongs.
    #[inline(always)]
    pub fn current(&self) -> PathId {
        self.innermost.path
    }

    /// The path of the open call at that index of [`CallStack::frames`].
    pub fn path_of_frame(&self, index: usize) -> PathId {
        self.outer.get(index + 1).unwrap_or(&self.innermost).path
    }

    /// The path of the call that the last leave ended.
    #[inline(always)]
    pub fn left(&self) -> PathId {
        self.left
    }

    /// Whether the last enter counts as a call of its path. Those that resume a task, and the program's, do not.
    #[inline(always)]
    pub fn is_new_call(&self) -> bool {
        self.is_new_call
    }

    /// The path of a [`EventKind::StackSample`] at that time.
    pub fn path_of_sample(&mut self, sample: Stack<'_>, time: u64) -> PathId {
        self.place_unwound(sample.iter().rev(), time).path
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId, time: u64, stack: &CallStack<'_>) -> Result<()> {
        let role = stack.innermost().map_or(RegionRole::Function, |frame| frame.role);
        self.outer.push(self.innermost);
        self.is_new_call = true;
        let is_special = matches!(role, RegionRole::Program)
            || self.resumed_calls > 0
            || !self.callers.is_empty()
            || (self.continuations.is_some() && self.innermost.path == PathId::ROOT);
        if is_special {
            return self.enter_special(region, role, time);
        }
        self.innermost = self.place(self.innermost, region, None, time);
        Ok(())
    }

    #[inline(never)]
    fn enter_special(&mut self, region: RegionId, role: RegionRole, time: u64) -> Result<()> {
        self.is_new_call = self.resumed_calls == 0 && role != RegionRole::Program;
        self.resumed_calls = self.resumed_calls.saturating_sub(1);
        let mut callers = std::mem::take(&mut self.callers);
        if role != RegionRole::Program {
            let parent = self.parent_of(role, &callers, time)?;
            let call_site = callers.last().and_then(|caller| caller.source);
            self.innermost = self.place(parent, region, call_site, time);
        }
        callers.clear();
        self.callers = callers;
        Ok(())
    }

    fn parent_of(&mut self, role: RegionRole, callers: &[StackEntry], time: u64) -> Result<Placement> {
        if self.innermost.path != PathId::ROOT {
            return Ok(self.innermost);
        }
        if let Some(continuations) = &mut self.continuations
            && role == RegionRole::Parallel
        {
            while let Some(continuation) = continuations.next_if(|begin| begin <= time)? {
                self.continued = continuation.path;
            }
        } else if !callers.is_empty() {
            return Ok(self.place_unwound(callers.iter().copied(), time));
        }
        Ok(Placement::at(self.continued))
    }

    #[inline(never)]
    fn remember_callers(&mut self, callers: Stack<'_>) {
        self.callers.clear();
        self.callers.extend(callers.iter().rev());
    }

    fn place_unwound(&mut self, outermost_first: impl Iterator<Item = StackEntry>, time: u64) -> Placement {
        let mut placement = Placement::default();
        for entry in outermost_first {
            if self.paths.timeline.definitions().role(entry.function) != RegionRole::Program {
                placement = self.place(placement, entry.function, entry.source, time);
            }
        }
        placement
    }

    #[inline(always)]
    fn place(&mut self, caller: Placement, region: RegionId, source: Option<SourceId>, time: u64) -> Placement {
        let (key, slot) = ((caller.anchor, region), region.index() % RECENT);
        if let Some((recent, placement)) = self.recent[slot]
            && recent == key
        {
            return placement;
        }
        let placement = match self.known.get(&key) {
            Some(&placement) => placement,
            None => self.place_new(caller.anchor, region, source, time),
        };
        self.recent[slot] = Some((key, placement));
        placement
    }

    #[cold]
    fn place_new(&mut self, parent: PathId, region: RegionId, source: Option<SourceId>, time: u64) -> Placement {
        let mut nodes = lock(&self.paths.nodes);
        let path = nodes.child(parent, region);
        if let Some(source) = source {
            nodes.offer_place(self.paths.timeline.definitions(), path, source);
        }
        let is_folded = nodes.get(path).depth > MOST_DEPTH || self.known.len() >= MOST_PATHS_OF_A_LOCATION;
        drop(nodes);
        if is_folded {
            lock(&self.paths.folded).entry(self.location).or_insert(time);
        }
        let placement = Placement { path, anchor: if is_folded { parent } else { path } };
        self.known.insert((parent, region), placement);
        placement
    }
}
