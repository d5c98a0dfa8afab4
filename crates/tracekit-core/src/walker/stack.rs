//! The open calls of one location, and what it is doing.

use std::sync::Arc;

use crate::{Activity, Definitions, Event, EventKind, LocationId, MpiCall, RegionId, RegionRole, Timeline};

/// An open call.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub region: RegionId,
    pub role: RegionRole,
    /// What the location does while this call is the innermost, by calls alone.
    pub activity: Activity,
    pub begin: u64,
    /// The time in the calls that it made and that have returned.
    pub callees_ns: u64,
    /// The depth of the innermost call that communicates, among this one and its callers; 0 if there is none.
    communicating_depth: u32,
}

/// Follows the events of one location. Every answer holds from the last event observed on.
///
/// It is the part of a [`super::Walker`] that a consumer of calls alone needs.
#[derive(Clone)]
pub struct CallStack<'a> {
    roles: Roles<'a>,
    frames: Vec<Frame>,
    left: Frame,
    /// These two are those of the innermost frame, or of none. Consumers ask for them at nearly every event.
    by_calls: Activity,
    communicating_depth: u32,
    outside_calls: Activity,
    state: Option<u32>,
    /// `None` in a trace without states.
    by_state: Option<Activity>,
    is_flushing: bool,
    is_untraced: bool,
}

#[derive(Clone)]
enum Roles<'a> {
    Borrowed(&'a Definitions),
    Shared(Arc<[RegionRole]>),
}

impl CallStack<'static> {
    /// One that borrows nothing, for a cursor or an iterator to own.
    pub fn detached(timeline: &Timeline, location: LocationId) -> Self {
        Self::with_roles(Roles::Shared(timeline.roles()), timeline.definitions(), location)
    }
}

impl<'a> CallStack<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId) -> Self {
        Self::with_roles(Roles::Borrowed(definitions), definitions, location)
    }

    fn with_roles(roles: Roles<'a>, definitions: &Definitions, location: LocationId) -> Self {
        let is_master = definitions.locations.get(location.index()).is_some_and(|location| location.is_master());
        let outside_calls = if is_master { Activity::Computing } else { Activity::Idle };
        let nothing = Frame {
            region: RegionId(0),
            role: RegionRole::Function,
            activity: outside_calls,
            begin: 0,
            callees_ns: 0,
            communicating_depth: 0,
        };
        Self {
            roles,
            frames: Vec::new(),
            left: nothing,
            by_calls: outside_calls,
            communicating_depth: 0,
            outside_calls,
            state: None,
            by_state: definitions.has_states().then(|| Activity::of_state(None)),
            is_flushing: false,
            is_untraced: false,
        }
    }

    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>) {
        match event.kind {
            EventKind::Enter(region) => self.enter(region, event.time),
            EventKind::Leave(_) => self.leave(event.time),
            EventKind::State(state) => {
                self.state = state;
                if let Some(by_state) = &mut self.by_state {
                    *by_state = Activity::of_state(state);
                }
            }
            EventKind::Flush(begins) => self.is_flushing = begins,
            EventKind::Tracing(is_on) => self.is_untraced = !is_on,
            _ => {}
        }
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId, begin: u64) {
        let role = match &self.roles {
            Roles::Borrowed(definitions) => definitions.role(region),
            Roles::Shared(roles) => roles[region.index()],
        };
        if role.communicates() {
            self.communicating_depth = self.frames.len() as u32 + 1;
        }
        self.by_calls = self.by_calls.entering(role);
        let (activity, communicating_depth) = (self.by_calls, self.communicating_depth);
        self.frames.push(Frame { region, role, activity, begin, callees_ns: 0, communicating_depth });
    }

    #[inline(always)]
    fn leave(&mut self, time: u64) {
        let Some(&left) = self.frames.last() else { return };
        self.left = left;
        self.frames.pop();
        (self.by_calls, self.communicating_depth) = match self.frames.last_mut() {
            Some(caller) => {
                caller.callees_ns += time - left.begin;
                (caller.activity, caller.communicating_depth)
            }
            None => (self.outside_calls, 0),
        };
    }

    /// The open calls, the outermost first.
    #[inline(always)]
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    #[inline(always)]
    pub fn innermost(&self) -> Option<&Frame> {
        self.frames.last()
    }

    /// The call that the last leave ended. It is no longer among the frames.
    #[inline(always)]
    pub fn left(&self) -> &Frame {
        &self.left
    }

    /// The innermost call that [communicates](RegionRole::communicates).
    #[inline(always)]
    pub fn communicating_call(&self) -> Option<&Frame> {
        self.frames.get(self.communicating_depth().wrapping_sub(1))
    }

    /// How many frames reach up to [`CallStack::communicating_call`]; 0 if there is none.
    #[inline(always)]
    pub fn communicating_depth(&self) -> usize {
        self.communicating_depth as usize
    }

    /// What [`CallStack::communicating_call`] is, if it is MPI's.
    #[inline(always)]
    pub fn mpi_call(&self) -> Option<MpiCall> {
        match self.communicating_call()?.role {
            RegionRole::Mpi(call) => Some(call),
            _ => None,
        }
    }

    /// The recorded state.
    #[inline(always)]
    pub fn state(&self) -> Option<u32> {
        self.state
    }

    pub fn is_flushing(&self) -> bool {
        self.is_flushing
    }

    pub fn is_untraced(&self) -> bool {
        self.is_untraced
    }

    /// What the location is doing, by its states if the trace has any, and by its calls.
    #[inline(always)]
    pub fn activity(&self) -> Activity {
        let by_calls = self.activity_by_calls();
        self.by_state.map_or(by_calls, |by_state| by_calls.in_state(by_state))
    }

    /// As [`CallStack::activity`], whatever the states say.
    #[inline(always)]
    pub fn activity_by_calls(&self) -> Activity {
        if !(self.is_flushing | self.is_untraced) {
            return self.by_calls;
        }
        std::hint::cold_path();
        if self.is_flushing { Activity::Flushing } else { Activity::Untraced }
    }
}
