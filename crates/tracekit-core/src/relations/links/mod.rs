//! Relations among threads, tasks and GPU streams, and one-sided synchronisation between ranks.
//!
//! Each location leaves markers, which are spooled by process; those that cross processes share one more partition.
//! A sweep over a partition in time order joins them, holding only what is open. Where the trace gives no id, time
//! decides: a call that waits needs the last thing of its kind that ended inside it.

mod barriers;
mod devices;
mod epochs;
mod locks;
mod marker;
mod pairing;
mod record;
mod sweep;
mod teams;

use std::ops::Range;

pub(crate) use marker::Marker;
pub(crate) use record::Recorder;
use sweep::Sweep;

use crate::spool::Sorted;
use crate::{CopyDirection, Definitions, LocationId, RegionId, Result, Timeline, ordered};

/// One end of a relation: a whole call, or an event with the call that it lies in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub location: LocationId,
    /// The [ordinal](crate::walker::Step::ordinal) of the event, or of a whole call's enter. Barriers, waits for
    /// tasks and threads, and one-sided calls have that of their leave.
    pub ordinal: u64,
    /// The call, or the innermost one around the event.
    pub region: Option<RegionId>,
    /// When the call began. For an event outside any call of a runtime, the event's time.
    pub begin: u64,
    /// When the whole call ended, or the event's time.
    pub end: u64,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum LinkKind {
    /// From a fork to a worker's entry into the team.
    Fork,
    /// From a worker's exit from the team to the join.
    Join,
    /// From the last thread's call of a barrier to each other's.
    Barrier,
    /// From a release to the next acquisition, by another thread. Ordered blocks and windows' locks count too.
    Lock,
    /// From a task's creation to its beginning.
    TaskStart,
    /// From the end of a task to a call that waited for it on another thread.
    TaskWait,
    ThreadStart,
    ThreadJoin,
    /// From a host call to the kernel or copy that it started.
    Launch,
    /// From a kernel or a copy to a host call that waited for it.
    DeviceWait,
    /// From a target's `MPI_Win_post` to an origin's `MPI_Win_start`, and to its `MPI_Win_complete`.
    Post,
    /// From an origin's `MPI_Win_complete` to a target's `MPI_Win_wait`.
    Complete,
    /// A dependence that the trace draws without saying what it is.
    Flow,
}

impl LinkKind {
    /// In the order of the discriminants.
    pub const ALL: [Self; 13] = [
        Self::Fork,
        Self::Join,
        Self::Barrier,
        Self::Lock,
        Self::TaskStart,
        Self::TaskWait,
        Self::ThreadStart,
        Self::ThreadJoin,
        Self::Launch,
        Self::DeviceWait,
        Self::Post,
        Self::Complete,
        Self::Flow,
    ];

    /// The stable name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fork => "fork",
            Self::Join => "join",
            Self::Barrier => "barrier",
            Self::Lock => "lock",
            Self::TaskStart => "task-start",
            Self::TaskWait => "task-wait",
            Self::ThreadStart => "thread-start",
            Self::ThreadJoin => "thread-join",
            Self::Launch => "launch",
            Self::DeviceWait => "device-wait",
            Self::Post => "post",
            Self::Complete => "complete",
            Self::Flow => "flow",
        }
    }
}

/// `to` needs `from`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub kind: LinkKind,
    pub from: Point,
    pub to: Point,
    /// The id of the task, thread, lock, flow or launch, if it has one.
    pub id: Option<u64>,
    /// What was copied, for the launch of a copy.
    pub copy: Option<(CopyDirection, u64)>,
}

impl Link {
    fn new(kind: LinkKind, from: Point, to: Point) -> Self {
        Self { kind, from, to, id: None, copy: None }
    }

    /// When `from` let `to` go on. With skewed clocks it can lie after `to`.
    pub fn ready_ns(&self) -> u64 {
        use LinkKind as Kind;
        match self.kind {
            Kind::Fork | Kind::Barrier | Kind::Launch | Kind::Post | Kind::Complete | Kind::ThreadStart => {
                self.from.begin
            }
            Kind::Join
            | Kind::Lock
            | Kind::TaskStart
            | Kind::TaskWait
            | Kind::ThreadJoin
            | Kind::DeviceWait
            | Kind::Flow => self.from.end,
        }
    }
}

/// One run of a parallel construct.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Team {
    /// `None` if a cut left it out. Without fork events, the enter of the master's parallel region.
    pub fork: Option<Point>,
    /// Likewise, or the leave of that region.
    pub join: Option<Point>,
    /// The forking thread first, then by location.
    pub members: Vec<Membership>,
}

/// A thread's team events, or the enter and leave of its parallel region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Membership {
    pub begin: Point,
    pub end: Option<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation<'a> {
    /// Of any kind but fork, join and barrier, which come whole.
    Link(Link),
    Team(&'a Team),
    /// The calls of the threads that met at one barrier.
    Barrier(&'a [Point]),
    /// An acquire event, and how many acquisitions of its lock preceded it.
    Acquisition {
        at: Point,
        order: u64,
    },
}

impl Relation<'_> {
    /// Visits the links that it consists of.
    pub fn for_each_link(&self, mut visit: impl FnMut(Link) -> Result<()>) -> Result<()> {
        match *self {
            Self::Link(link) => visit(link),
            Self::Team(team) => team.members.iter().try_for_each(|member| {
                let is_worker = |master: &Point| master.location != member.begin.location;
                if let Some(fork) = team.fork.filter(is_worker) {
                    visit(Link::new(LinkKind::Fork, fork, member.begin))?;
                }
                match (member.end, team.join.filter(is_worker)) {
                    (Some(end), Some(join)) => visit(Link::new(LinkKind::Join, end, join)),
                    _ => Ok(()),
                }
            }),
            Self::Barrier(calls) => {
                let Some(&last) = calls.iter().max_by_key(|call| (call.begin, call.location)) else { return Ok(()) };
                let mut others = calls.iter().filter(|call| call.location != last.location);
                others.try_for_each(|&call| visit(Link::new(LinkKind::Barrier, last, call)))
            }
            Self::Acquisition { .. } => Ok(()),
        }
    }
}

type Visit<'a> = dyn FnMut(Relation<'_>) -> Result<()> + 'a;

/// The markers of a trace. Clones are cheap.
#[derive(Clone)]
pub struct Links {
    timeline: Timeline,
    markers: Sorted<Marker>,
}

impl Links {
    /// One for each rank, and a last one for what crosses ranks.
    pub(super) fn partitions(definitions: &Definitions) -> usize {
        definitions.processes.len() + 1
    }

    pub(super) fn new(timeline: Timeline, markers: Sorted<Marker>) -> Self {
        Self { timeline, markers }
    }

    /// True for plain MPI.
    pub fn is_empty(&self) -> bool {
        (0..self.markers.partitions()).all(|partition| self.markers.is_empty(partition))
    }

    /// Runs `work` on ranges of partitions in parallel, and returns the results in order. The ranges depend on the
    /// number of threads. A partition is a rank, and the last holds what crosses ranks.
    pub fn map_partitions<T: Send>(&self, work: impl Fn(Range<usize>) -> Result<T> + Sync) -> Result<Vec<T>> {
        ordered::map(&ordered::ranges(self.markers.partitions()), |partitions| work(partitions.clone()))
    }

    /// Visits the relations of consecutive partitions, each when it is complete. The order depends on the trace alone.
    pub fn for_each(&self, partitions: Range<usize>, mut visit: impl FnMut(Relation<'_>) -> Result<()>) -> Result<()> {
        for partition in partitions.filter(|&partition| !self.markers.is_empty(partition)) {
            let mut sweep = Sweep::new(self.timeline.definitions(), partition);
            self.markers.for_each(partition, |marker| sweep.take(marker, &mut visit))?;
            sweep.finish(&mut visit)?;
        }
        Ok(())
    }

    /// As [`Links::for_each`], with teams and barriers taken apart.
    pub fn for_each_link(&self, partitions: Range<usize>, mut visit: impl FnMut(Link) -> Result<()>) -> Result<()> {
        self.for_each(partitions, |relation| relation.for_each_link(&mut visit))
    }
}
