//! Every analysis at once, for the cost of the wait states alone.

use std::ops::Range;

use tracekit_core::observer::Observer;
use tracekit_core::paths::CallPaths;
use tracekit_core::relations::Relations;
use tracekit_core::walker::Lifetime;
use tracekit_core::{LocationId, Result, Task, Timeline};

use crate::messages::Traffic;
use crate::profile::Counter;
use crate::waits::{Analysis, Delays, Rows};
use crate::{MessageMatrix, Profile, Waits};

/// What one scan and one join yield. The findings of all three analyses come with [`Survey::waits`].
pub struct Survey {
    profile: Profile,
    messages: MessageMatrix,
    timeline: Timeline,
    paths: CallPaths,
    delays: Delays,
}

impl Survey {
    /// Needs [`crate::WAITS_DETAIL`]. Lets `other` watch the scan, and hands on the relations.
    pub fn new<O: Observer>(
        timeline: &Timeline,
        other: impl Fn(&Task) -> O + Sync,
    ) -> Result<(Self, Relations, Vec<O::Output>)> {
        let definitions = timeline.definitions();
        let paths = CallPaths::new(timeline)?;
        let observers = |task: &Task| (Counter::new(definitions, task, false), other(task));
        let (relations, landmarks, outputs) = Delays::record(timeline, observers)?;
        let (counts, outputs) = outputs.into_iter().unzip();
        let (delays, traffic) = Delays::find(timeline, &relations, landmarks, Traffic::count)?;
        let survey = Self {
            profile: Profile::new(definitions, counts, false, Vec::new()),
            messages: MessageMatrix::new(traffic, Vec::new()),
            timeline: timeline.clone(),
            paths,
            delays,
        };
        Ok((survey, relations, outputs))
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// By location.
    pub fn lifetimes(&self) -> &[Option<Lifetime>] {
        &self.delays.lifetimes
    }

    /// With rows by call path. Lets `other` watch a scan of every location, and shows `on_path` each stretch of the
    /// critical path, last first.
    pub fn waits<O: Observer>(
        &self,
        other: impl Fn(&Task) -> O + Sync,
        on_path: impl FnMut(LocationId, Range<u64>),
    ) -> Result<(Waits, Vec<O::Output>)> {
        let (analysis, outputs) = Analysis::from_delays(&self.timeline, &self.delays, &self.paths, other, on_path)?;
        Ok((analysis.list(&self.timeline, Rows::ByPath), outputs))
    }

    /// Gives the spools' memory back to the budget.
    pub fn finish(self) -> (Profile, MessageMatrix) {
        (self.profile, self.messages)
    }
}
