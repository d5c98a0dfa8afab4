//! To be deleted: use [`crate::walker::CallStack`] and [`crate::Activity`].

use crate::{Definitions, Event, EventKind, LocationId, LocationKind, RegionId, RegionRole};

/// Extrae's number for the state of useful computation.
pub const RUNNING: u32 = 1;

/// Derived from calls, whether or not the format has states.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Activity {
    /// A worker thread or GPU stream outside any region.
    Idle,
    Computing,
    /// Inside this MPI call, or a function that it called.
    Mpi(RegionId),
    /// Waiting for other threads.
    Synchronising,
    Flushing,
    /// Recording is switched off.
    Untraced,
}

/// Follows the events of one location.
pub struct ActivityTracker<'a> {
    definitions: &'a Definitions,
    in_region: Activity,
    outer: Vec<Activity>,
    flushing: bool,
    untraced: bool,
}

impl<'a> ActivityTracker<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId) -> Self {
        let location = &definitions.locations[location.index()];
        let is_master = location.thread == 0 && location.kind == LocationKind::Thread;
        let in_region = if is_master { Activity::Computing } else { Activity::Idle };
        Self { definitions, in_region, outer: Vec::new(), flushing: false, untraced: false }
    }

    #[inline(always)]
    pub fn observe(&mut self, kind: &EventKind<'_>) {
        match *kind {
            EventKind::Enter(region) => {
                self.outer.push(self.in_region);
                self.in_region = match (self.definitions.regions[region.index()].role, self.in_region) {
                    (RegionRole::Mpi(_), _) => Activity::Mpi(region),
                    (_, inside @ Activity::Mpi(_)) => inside,
                    (
                        RegionRole::Barrier
                        | RegionRole::ImplicitBarrier
                        | RegionRole::TaskWait
                        | RegionRole::Critical
                        | RegionRole::ThreadJoin,
                        _,
                    ) => Activity::Synchronising,
                    (RegionRole::Idle, _) => Activity::Idle,
                    // A task that runs inside a barrier is work again.
                    _ => Activity::Computing,
                };
            }
            EventKind::Leave(_) => self.in_region = self.outer.pop().unwrap_or(self.in_region),
            EventKind::Flush(begins) => self.flushing = begins,
            EventKind::Tracing(on) => self.untraced = !on,
            _ => {}
        }
    }

    /// The activity since the last event observed.
    #[inline(always)]
    pub fn current(&self) -> Activity {
        match (self.flushing, self.untraced) {
            (true, _) => Activity::Flushing,
            (_, true) => Activity::Untraced,
            _ => self.in_region,
        }
    }
}

/// Adds up one location's useful time: Running where the format has states, else [`Activity::Computing`].
pub struct UsefulClock<'a> {
    /// `None` where states decide.
    tracker: Option<ActivityTracker<'a>>,
    useful_now: bool,
    latest: u64,
    total: u64,
}

impl<'a> UsefulClock<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId) -> Self {
        let tracker = (!definitions.has_states()).then(|| ActivityTracker::new(definitions, location));
        Self { tracker, useful_now: false, latest: 0, total: 0 }
    }

    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>) {
        self.total += if self.useful_now { event.time - self.latest } else { 0 };
        self.latest = event.time;
        match (&mut self.tracker, event.kind) {
            (Some(tracker), _) => {
                tracker.observe(&event.kind);
                self.useful_now = tracker.current() == Activity::Computing;
            }
            (None, EventKind::State(state)) => self.useful_now = state == Some(RUNNING),
            (None, _) => {}
        }
    }

    /// Whether the time after the last event observed is useful.
    pub fn is_useful(&self) -> bool {
        self.useful_now
    }

    /// Up to the last event observed.
    pub fn total_ns(&self) -> u64 {
        self.total
    }
}
