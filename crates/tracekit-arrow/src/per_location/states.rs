//! The `states` table.

use tracekit_core::{Event, EventKind, LocationId};

use super::Tracker;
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

#[derive(Default)]
pub(super) struct Current {
    /// The state, and when it began.
    open: Option<(u32, u64)>,
    latest: u64,
}

impl Current {
    #[inline]
    fn close(&mut self, location: LocationId, rows: &mut Rows<Stay>) {
        if let Some((state, start)) = self.open.take() {
            rows.push(Stay { location, state, start, end: self.latest });
        }
    }
}

impl Tracker for Current {
    type Row = Stay;

    #[inline(always)]
    fn observe(&mut self, location: LocationId, event: Event<'_>, rows: &mut Rows<Stay>) {
        self.latest = event.time;
        if let EventKind::State(next) = event.kind {
            self.close(location, rows);
            self.open = next.map(|state| (state, event.time));
        }
    }

    fn end_location(&mut self, location: LocationId, rows: &mut Rows<Stay>) {
        self.close(location, rows);
    }
}
