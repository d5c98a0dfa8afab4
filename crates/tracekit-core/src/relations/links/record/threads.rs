//! The markers of teams, barriers, locks, tasks and threads.

use super::super::locks::ORDERED_BLOCKS;
use super::{Mark, Marker, Point, Recorder};
use crate::walker::{Frame, Step, Walker};
use crate::{RegionRole, Result, ThreadEvent};

/// The id of every team in a trace that has only parallel regions.
const INFERRED_TEAM: u64 = u64::MAX - 1;

/// What one location has open.
#[derive(Default)]
pub(super) struct Open {
    is_master: bool,
    /// A fork does not name its team. The forking thread's next team does.
    fork: Option<Point>,
    teams: usize,
    /// The depth of the parallel region that stands for a team.
    inferred_team_depth: Option<usize>,
    /// Whether the open call that joins a thread has said which.
    has_joined: bool,
    /// Whether the location has recorded any acquisition or release. If not, its calls stand for them.
    names_locks: bool,
}

impl Open {
    pub(super) fn new(is_master: bool) -> Self {
        Self { is_master, ..Self::default() }
    }
}

impl Recorder<'_> {
    pub(super) fn thread_event(&mut self, event: ThreadEvent, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let point = in_runtime_call(walker.stack().innermost(), step, walker);
        let instant = Point::of_event(step, walker);
        self.threads.names_locks |= matches!(event, ThreadEvent::Acquire { .. } | ThreadEvent::Release { .. });
        let (mark, point, id) = match event {
            ThreadEvent::Fork { .. } => {
                self.threads.fork = Some(instant);
                return Ok(());
            }
            ThreadEvent::TeamBegin(team) => return self.begin_team(team, instant),
            ThreadEvent::TeamEnd(team) => {
                self.threads.teams = self.threads.teams.saturating_sub(1);
                (Mark::TeamEnd, instant, Some(team))
            }
            ThreadEvent::Join => (Mark::Join, point, None),
            ThreadEvent::Acquire { lock, .. } => (Mark::Acquire, point, Some(lock)),
            ThreadEvent::Release { lock, .. } => (Mark::Release, point, Some(lock)),
            ThreadEvent::TaskCreate(task) => (Mark::TaskCreate, point, Some(task)),
            ThreadEvent::TaskBegin(task) => (Mark::TaskBegin, instant, Some(task)),
            ThreadEvent::TaskEnd(task) => (Mark::TaskEnd, instant, Some(task)),
            ThreadEvent::Create(thread) => (Mark::ThreadCreate, point, Some(thread)),
            ThreadEvent::Begin(thread) => (Mark::ThreadBegin, instant, Some(thread)),
            ThreadEvent::End(thread) => (Mark::ThreadEnd, instant, Some(thread)),
            ThreadEvent::Joined(thread) => {
                self.threads.has_joined = true;
                (Mark::ThreadJoin, point, Some(thread))
            }
            ThreadEvent::TaskSuspend { .. } | ThreadEvent::TaskResume { .. } => return Ok(()),
        };
        self.push(Marker::new(mark, point, id))
    }

    fn begin_team(&mut self, team: u64, point: Point) -> Result<()> {
        if let Some(fork) = self.threads.fork.take() {
            self.push(Marker::new(Mark::Fork, fork, Some(team)))?;
        }
        self.threads.teams += 1;
        self.push(Marker::new(Mark::TeamBegin, point, Some(team)))
    }

    pub(super) fn enter_thread_call(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let [callers @ .., entered] = walker.stack().frames() else { return Ok(()) };
        match entered.role {
            RegionRole::Parallel if self.threads.teams == 0 => {
                let point = Point::of_event(step, walker);
                self.threads.inferred_team_depth = Some(callers.len());
                self.threads.fork = self.threads.is_master.then_some(point);
                self.begin_team(INFERRED_TEAM, point)
            }
            RegionRole::OrderedBlock => {
                let point = in_runtime_call(callers.last(), step, walker);
                self.push(Marker::new(Mark::Acquire, point, Some(ORDERED_BLOCKS)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn leave_thread_call(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let (left, caller) = (walker.stack().left(), walker.stack().innermost());
        let call = Point::in_call(left, step, walker);
        let is_barrier = |role| matches!(role, RegionRole::Barrier | RegionRole::ImplicitBarrier);
        match left.role {
            RegionRole::Parallel if self.threads.inferred_team_depth == Some(walker.stack().frames().len()) => {
                let point = Point { begin: call.end, ..call };
                (self.threads.inferred_team_depth, self.threads.teams) = (None, 0);
                self.push(Marker::new(Mark::TeamEnd, point, Some(INFERRED_TEAM)))?;
                if self.threads.is_master { self.push(Marker::new(Mark::Join, point, None)) } else { Ok(()) }
            }
            // OMPT tools record the waiting as a second barrier inside the first.
            role if is_barrier(role) && !caller.is_some_and(|caller| is_barrier(caller.role)) => {
                self.push(Marker::new(Mark::Barrier, call, None))
            }
            RegionRole::OrderedBlock => self.push(Marker::new(Mark::Release, call, Some(ORDERED_BLOCKS))),
            RegionRole::Lock | RegionRole::Unlock | RegionRole::ConditionWait if !self.threads.names_locks => {
                self.leave_unnamed_lock(left.role, call)
            }
            RegionRole::TaskWait => self.push(Marker::new(Mark::TaskWait, call, None).after_end(0)),
            RegionRole::ThreadJoin if !std::mem::take(&mut self.threads.has_joined) => {
                self.push(Marker::new(Mark::ThreadJoin, call, None).after_end(0))
            }
            _ => Ok(()),
        }
    }

    /// A wait for a condition releases its mutex first.
    fn leave_unnamed_lock(&mut self, role: RegionRole, call: Point) -> Result<()> {
        if role != RegionRole::Lock {
            self.push(Marker::new(Mark::Unlock, Point { end: call.begin, ..call }, None))?;
        }
        if role != RegionRole::Unlock {
            self.push(Marker::new(Mark::LockWait, call, None).after_end(0))?;
        }
        Ok(())
    }
}

/// The step with the call around it, if that call is the runtime's and so may have waited for it.
fn in_runtime_call(call: Option<&Frame>, step: &Step<'_>, walker: &Walker<'_>) -> Point {
    use crate::Activity::{ThreadManagement, ThreadSynchronisation};
    match call {
        Some(call) if matches!(call.activity, ThreadSynchronisation | ThreadManagement) => {
            Point::in_call(call, step, walker)
        }
        _ => Point::of_event(step, walker),
    }
}
