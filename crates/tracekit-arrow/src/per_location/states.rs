//! The `states` table.

use std::sync::Arc;

use tracekit_core::{Event, EventKind, LocationId};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;

pub(crate) struct Stay {
    location: LocationId,
    state: u32,
    start: u64,
    end: u64,
}

impl Row for Stay {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .id("location", |stay| stay.location.0)
            .id("rank", |stay| names.rank_of(stay.location))
            .optional_name("state", &names.states, |stay| names.state(stay.state))
            .number("state_value", |stay| i64::from(stay.state))
            .time("start_ns", |stay| stay.start)
            .time("end_ns", |stay| stay.end)
    }
}

pub(super) struct Stays {
    pub(super) rows: Rows<Stay>,
    /// The state, and when it began.
    open: Option<(u32, u64)>,
}

impl Stays {
    pub(super) fn new(names: &Arc<Names>) -> Self {
        Self { rows: Rows::new(names), open: None }
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, location: LocationId, event: &Event<'_>) {
        if let EventKind::State(next) = event.kind {
            self.close(location, event.time);
            self.open = next.map(|state| (state, event.time));
        }
    }

    #[inline]
    pub(super) fn close(&mut self, location: LocationId, end: u64) {
        if let Some((state, start)) = self.open.take() {
            self.rows.push(Stay { location, state, start, end });
        }
    }
}
