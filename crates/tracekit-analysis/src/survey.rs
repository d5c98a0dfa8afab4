//! Every analysis at once, for the cost of the wait states alone.

use std::ops::Range;

use tracekit_core::{LocationId, Result, Task, Timeline};

use crate::communication::Communication;
use crate::messages::Traffic;
use crate::profile::Counter;
use crate::waits::Delays;
use crate::{MessageMatrix, Observer, Profile, Waits};

/// What one scan and one join yield. The findings of all three analyses come with [`Survey::waits`].
pub struct Survey {
    profile: Profile,
    messages: MessageMatrix,
    timeline: Timeline,
    delays: Delays,
}

impl Survey {
    /// Needs [`tracekit_core::Detail::Communication`].
    pub fn new(timeline: &Timeline) -> Result<Self> {
        let definitions = timeline.definitions();
        let (communication, counts) = Communication::record(timeline, |task| Counter::new(definitions, task, false))?;
        let (delays, traffic) = Delays::find(timeline, communication, Traffic::count)?;
        Ok(Self {
            profile: Profile::new(definitions, counts, false, Vec::new()),
            messages: MessageMatrix::new(traffic, Vec::new()),
            timeline: timeline.clone(),
            delays,
        })
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// By location, the times of its first and last event.
    pub fn lifetimes(&self) -> &[Option<(u64, u64)>] {
        &self.delays.lifetimes
    }

    /// Lets `other` watch a scan of every location, and shows `on_path` each stretch of the critical path, last first.
    pub fn waits<O: Observer>(
        &self,
        other: impl Fn(&Task) -> O + Sync,
        on_path: impl FnMut(LocationId, Range<u64>),
    ) -> Result<(Waits, Vec<O::Output>)> {
        Waits::from_delays(&self.timeline, &self.delays, other, on_path)
    }

    /// Gives the spools' memory back to the budget.
    pub fn finish(self) -> (Profile, MessageMatrix) {
        (self.profile, self.messages)
    }
}
