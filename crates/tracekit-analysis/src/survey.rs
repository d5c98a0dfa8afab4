//! Every analysis at once, for the cost of the wait states alone.

use std::ops::Range;

use tracekit_core::matcher::Ends;
use tracekit_core::observer::Observer;
use tracekit_core::{LocationId, Result, Task, Timeline};

use crate::communication::Communication;
use crate::messages::Traffic;
use crate::profile::Counter;
use crate::waits::Delays;
use crate::{MessageMatrix, Profile, Waits};

/// What one scan and one join yield. The findings of all three analyses come with [`Survey::waits`].
pub struct Survey {
    profile: Profile,
    messages: MessageMatrix,
    timeline: Timeline,
    delays: Delays,
}

impl Survey {
    /// Needs [`tracekit_core::Detail::COMMUNICATION`]. Lets `other` watch the scan, and hands on the message ends.
    pub fn new<O: Observer>(
        timeline: &Timeline,
        other: impl Fn(&Task) -> O + Sync,
    ) -> Result<(Self, Ends, Vec<O::Output>)> {
        let definitions = timeline.definitions();
        let (communication, outputs) =
            Communication::record(timeline, |task| (Counter::new(definitions, task, false), other(task)))?;
        let (ends, (counts, outputs)) = (communication.ends.clone(), outputs.into_iter().unzip());
        let (delays, traffic) = Delays::find(timeline, communication, Traffic::count)?;
        let survey = Self {
            profile: Profile::new(definitions, counts, false, Vec::new()),
            messages: MessageMatrix::new(traffic, Vec::new()),
            timeline: timeline.clone(),
            delays,
        };
        Ok((survey, ends, outputs))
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
