//! Call paths: one interned tree for a whole trace.
//!
//! [`CallPaths`] is shared by the threads of a scan, and by further scans of the same timeline. Each thread follows
//! its locations with a [`PathTracker`]. Afterwards, a [`CallTree`] names the paths and gives their order.
//!
//! | A path comes from | Where |
//! |---|---|
//! | The open calls | Always. Score-P's program region is left out. |
//! | The forking thread's path | Above a worker's parallel region |
//! | [`crate::EventKind::Callers`] | Above a call that is made outside every region |
//! | [`crate::EventKind::StackSample`] | For the sample alone: [`PathTracker::path_of_sample`] |
//!
//! A caller or a forking thread's function is on a path without being open there. So a path's inclusive time is the
//! sum of the exclusive times below it: see [`CallTree::inclusive`].

mod finder;
mod forks;
mod tracker;
mod tree;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub use finder::PathFinder;
pub use tracker::PathTracker;
pub use tree::CallTree;
use tree::Nodes;

use crate::ordered::lock;
use crate::spool::Sorted;
use crate::{Code, Detail, Findings, LocationId, Position, RegionId, Result, Timeline};

/// What a timeline needs for its paths to be whole. With less, they come from calls alone.
pub const DETAIL: Detail = Detail::STACKS.with(Detail::THREADS);
/// Calls below this depth are put directly under their caller at this depth.
pub const MOST_DEPTH: u32 = 256;
/// Once a location has had this many paths, further ones are folded likewise. A limit on the whole tree would make
/// the result depend on which location is read first.
pub const MOST_PATHS_OF_A_LOCATION: usize = 1 << 16;

/// A path of one [`CallPaths`]. Its number depends on the threads' timing, so it must not reach or order any output:
/// use [`CallTree::position`] for that.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct PathId(pub u32);

impl PathId {
    /// The empty path: outside every region.
    pub const ROOT: Self = Self(0);

    /// For tables by path. The indices are dense, and a path's is greater than its parent's.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The call paths of a timeline, as they are being found. Clones share them.
#[derive(Clone)]
pub struct CallPaths {
    timeline: Timeline,
    nodes: Arc<Mutex<Nodes>>,
    /// By worker, the path that each of its parallel regions continues.
    continuations: Option<Sorted<forks::Continuation>>,
    /// When each location first had a call folded.
    folded: Arc<Mutex<BTreeMap<LocationId, u64>>>,
}

impl CallPaths {
    /// If the trace has parallel regions, this reads the threads of its processes once, to find the forks.
    pub fn new(timeline: &Timeline) -> Result<Self> {
        let mut paths = Self::without_forks(timeline);
        paths.continuations = forks::find(&paths)?;
        Ok(paths)
    }

    fn without_forks(timeline: &Timeline) -> Self {
        Self { timeline: timeline.clone(), nodes: Arc::default(), continuations: None, folded: Arc::default() }
    }

    /// For one thread of a scan.
    pub fn tracker(&self) -> PathTracker<'_> {
        PathTracker::new(Cow::Borrowed(self))
    }

    /// A tracker that borrows nothing, for a cursor or an iterator to own.
    pub fn detached_tracker(&self) -> PathTracker<'static> {
        PathTracker::new(Cow::Owned(self.clone()))
    }

    /// A path's parent and innermost region. `None` for the root.
    pub fn split_last(&self, path: PathId) -> Option<(PathId, RegionId)> {
        let node = lock(&self.nodes).get(path);
        Some((node.parent, node.region?))
    }

    /// The paths that trackers have met so far.
    pub fn tree(&self) -> CallTree {
        CallTree::new(&self.timeline, &lock(&self.nodes))
    }

    /// [`Code::CallTreeFolded`], once for each location that passed a limit.
    pub fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        for (&location, &time) in lock(&self.folded).iter() {
            findings.note(Code::CallTreeFolded, "", Position::Event(location, time));
        }
        findings
    }
}
