//! Rows for events that take their times from the call that they lie in.

use std::sync::Arc;

use tracekit_core::walker::Walker;
use tracekit_core::{Event, EventKind, LocationId, RegionId, RegionRole};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;

/// A call with more events than this is a phase of the program, and not the operation itself.
const MOST_WAITING: usize = 1 << 12;

/// What such an event says.
pub(crate) trait Content: Sized + Send + 'static {
    fn of(kind: &EventKind<'_>) -> Option<Self>;

    fn columns<'a>(columns: Columns<'a, InCall<Self>>, names: &Names) -> Columns<'a, InCall<Self>>;
}

pub(crate) struct InCall<C> {
    location: LocationId,
    region: Option<RegionId>,
    start: u64,
    end: u64,
    pub(super) content: C,
}

impl<C: Content> Row for InCall<C> {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        let common = columns
            .id("location", |row| row.location.0)
            .id("rank", |row| names.rank_of(row.location))
            .optional_name("region", &names.regions, |row| row.region.map(RegionId::index))
            .time("start_ns", |row| row.start)
            .time("end_ns", |row| row.end);
        C::columns(common, names)
    }
}

pub(super) struct RowsInCalls<C> {
    pub(super) rows: Rows<InCall<C>>,
    /// Rows whose call has not returned, each with the number of frames up to it.
    waiting: Vec<(usize, InCall<C>)>,
}

impl<C: Content> RowsInCalls<C> {
    pub(super) fn new(names: &Arc<Names>) -> Self {
        Self { rows: Rows::new(names), waiting: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, event: &Event<'_>, walker: &Walker<'_>) {
        if let Some(content) = C::of(&event.kind) {
            self.add(content, event.time, walker);
        } else if matches!(event.kind, EventKind::Leave(_)) && !self.waiting.is_empty() {
            self.leave(event.time, walker);
        }
    }

    #[inline(never)]
    fn add(&mut self, content: C, time: u64, walker: &Walker<'_>) {
        let call = walker.stack().innermost();
        let region = call.map(|call| call.region);
        let row = InCall { location: walker.location(), region, start: time, end: time, content };
        let is_operation = |role| !matches!(role, RegionRole::Function | RegionRole::Program);
        match call {
            Some(call) if is_operation(call.role) && self.waiting.len() < MOST_WAITING => {
                self.waiting.push((walker.stack().frames().len(), InCall { start: call.begin, ..row }));
            }
            _ => self.rows.push(row),
        }
    }

    #[inline(never)]
    fn leave(&mut self, end: u64, walker: &Walker<'_>) {
        let still_open = self.waiting.partition_point(|(frames, _)| *frames <= walker.stack().frames().len());
        for (_, row) in self.waiting.drain(still_open..) {
            self.rows.push(InCall { end, ..row });
        }
    }
}
