//! The tables whose rows come from one location at a time.

mod attributes;
pub(crate) mod calls;
pub(crate) mod events;
pub(crate) mod in_call;
mod io;
pub(crate) mod metrics;
pub(crate) mod samples;
pub(crate) mod states;
pub(crate) mod transfers;

use std::sync::Arc;

use arrow_array::RecordBatch;
use tracekit_core::paths::{CallPaths, PathTracker};
use tracekit_core::walker::{Step, Walker};
use tracekit_core::{Event, EventKind, FileAccess, LocationId, Result, Timeline};

use self::calls::Calls;
use self::in_call::RowsInCalls;
use self::samples::StackSample;
use self::states::Stays;
use self::transfers::Transfer;
use crate::Table;
use crate::columns::{PendingRows, Rows};
use crate::names::Names;
use crate::paths::Ids;
use crate::stream::non_empty;

/// Makes the rows of several tables in one walk. A table that is not wanted is `None`.
pub(crate) struct Builders {
    paths: Option<(PathTracker<'static>, Ids)>,
    calls: Option<Calls>,
    samples: Option<Rows<StackSample>>,
    states: Option<Stays>,
    metrics: Option<Rows<metrics::Sample>>,
    transfers: Option<RowsInCalls<Transfer>>,
    io: Option<RowsInCalls<FileAccess>>,
    events: Option<Rows<events::Flat>>,
}

impl Builders {
    /// Calls and samples need `call_paths`.
    pub(crate) fn new(
        timeline: &Timeline,
        tables: &[Table],
        names: &Arc<Names>,
        call_paths: Option<&CallPaths>,
    ) -> Self {
        let wants = |table| tables.contains(&table);
        Self {
            paths: call_paths.map(|paths| (paths.detached_tracker(), Ids::new(timeline, paths))),
            calls: wants(Table::Calls).then(|| Calls::new(timeline, names)),
            samples: wants(Table::Samples).then(|| Rows::new(names)),
            states: wants(Table::States).then(|| Stays::new(names)),
            metrics: wants(Table::Metrics).then(|| Rows::new(names)),
            transfers: wants(Table::Transfers).then(|| RowsInCalls::new(names)),
            io: wants(Table::Io).then(|| RowsInCalls::new(names)),
            events: wants(Table::Events).then(|| Rows::new(names)),
        }
    }

    pub(crate) fn begin_location(&mut self, location: LocationId) {
        if let Some((tracker, _)) = &mut self.paths {
            tracker.begin_location(location);
        }
    }

    #[inline(always)]
    pub(crate) fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        if let Some(rows) = &mut self.events {
            events::flatten(walker.location(), step.event(), rows);
        }
        // Copying a whole event stalls the processor, so the common kinds are built again from their parts.
        match step.kind {
            EventKind::Enter(region) => self.observe(Event { time: step.time, kind: EventKind::Enter(region) }, walker),
            EventKind::Leave(region) => self.observe(Event { time: step.time, kind: EventKind::Leave(region) }, walker),
            EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::RequestCompleted(_)
            | EventKind::Collective(_) => Ok(()),
            _ => self.observe_other(step.event(), walker),
        }
    }

    #[inline(never)]
    fn observe_other(&mut self, event: Event<'_>, walker: &Walker<'_>) -> Result<()> {
        self.observe(event, walker)
    }

    /// For every table but the events. None of them has a use for messages or collectives.
    #[inline(always)]
    fn observe(&mut self, event: Event<'_>, walker: &Walker<'_>) -> Result<()> {
        let location = walker.location();
        if let Some((tracker, ids)) = &mut self.paths {
            tracker.observe(&event, walker.stack())?;
            if let Some(calls) = &mut self.calls {
                calls.observe(&event, walker, tracker, ids);
            }
            if let EventKind::StackSample(stack) = event.kind {
                let path = ids.of(tracker.path_of_sample(stack, event.time));
                if let (Some(rows), Some(innermost)) = (&mut self.samples, stack.iter().next()) {
                    rows.push(StackSample { location, time: event.time, innermost, path });
                }
            }
        }
        if let Some(states) = &mut self.states {
            states.observe(location, &event);
        }
        if let Some(rows) = &mut self.metrics {
            metrics::observe(location, &event, rows);
        }
        if let Some(transfers) = &mut self.transfers {
            transfers.observe(&event, walker);
        }
        if let Some(io) = &mut self.io {
            io.observe(&event, walker);
        }
        Ok(())
    }

    pub(crate) fn end_location(&mut self, walker: &Walker<'_>) {
        if let (Some(states), Some(lifetime)) = (&mut self.states, walker.lifetime()) {
            states.close(walker.location(), lifetime.last);
        }
    }

    /// The table's oldest full batch.
    pub(crate) fn take_full(&mut self, table: Table) -> Option<RecordBatch> {
        self.rows_of(table)?.take_full()
    }

    /// The table's rows that have not filled a batch, if there are any.
    pub(crate) fn take_rest(&mut self, table: Table) -> Option<RecordBatch> {
        non_empty(self.rows_of(table)?.take_rest())
    }

    fn rows_of(&mut self, table: Table) -> Option<&mut dyn PendingRows> {
        Some(match table {
            Table::Calls => &mut self.calls.as_mut()?.rows,
            Table::Samples => self.samples.as_mut()?,
            Table::States => &mut self.states.as_mut()?.rows,
            Table::Metrics => self.metrics.as_mut()?,
            Table::Transfers => &mut self.transfers.as_mut()?.rows,
            Table::Io => &mut self.io.as_mut()?.rows,
            Table::Events => self.events.as_mut()?,
            Table::Locations | Table::Messages | Table::Collectives | Table::Paths | Table::Relations => return None,
        })
    }
}
