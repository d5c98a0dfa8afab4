//! The messages and the wait states at once, for the cost of the wait states alone.

use std::ops::Range;

use tracekit_core::observer::Observer;
use tracekit_core::paths::CallPaths;
use tracekit_core::relations::Relations;
use tracekit_core::walker::Visitor;
use tracekit_core::{LocationId, Result, Task, Timeline};

use crate::messages::Traffic;
use crate::waits::{Analysis, Delays, Rows};
use crate::{MessageMatrix, Waits};

/// What one scan and one join yield. The findings of both analyses come with [`Survey::waits`].
pub struct Survey {
    messages: MessageMatrix,
    timeline: Timeline,
    paths: CallPaths,
    delays: Delays,
}

impl Survey {
    /// Needs [`crate::WAITS_DETAIL`]. Lets `other` share the walk, and hands on the relations.
    pub fn new<V: Visitor>(
        timeline: &Timeline,
        other: impl Fn(&Task) -> V + Sync,
    ) -> Result<(Self, Relations, Vec<V::Output>)> {
        let paths = CallPaths::new(timeline)?;
        let (relations, landmarks, outputs) = Delays::record(timeline, other)?;
        let (delays, traffic) = Delays::find(timeline, &relations, landmarks, Traffic::count)?;
        let messages = MessageMatrix::new(traffic, Vec::new());
        Ok((Self { messages, timeline: timeline.clone(), paths, delays }, relations, outputs))
    }

    pub fn messages(&self) -> &MessageMatrix {
        &self.messages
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
    pub fn finish(self) -> MessageMatrix {
        self.messages
    }
}
