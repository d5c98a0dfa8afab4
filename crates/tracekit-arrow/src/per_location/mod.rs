//! The tables whose rows come from one location at a time.

pub(crate) mod calls;
pub(crate) mod events;
pub(crate) mod metrics;
pub(crate) mod states;

use std::sync::Arc;

use arrow_array::RecordBatch;
use tracekit_core::spool::raw::Records;
use tracekit_core::{Batch, Event, LocationId};

use crate::Table;
use crate::columns::{Row, Rows};
use crate::names::Names;

/// Makes one table's batches from the events of one location after another.
pub(crate) trait Builder: Send {
    fn observe(&mut self, location: LocationId, batch: &Batch);
    fn end_location(&mut self, location: LocationId);
    /// See [`Rows::take_full`].
    fn take_full(&mut self) -> Option<RecordBatch>;
    /// See [`Rows::take_rest`].
    fn take_rest(&mut self) -> RecordBatch;
}

/// `None` for a table that needs more than one location's events.
pub(crate) fn builder(table: Table, names: &Arc<Names>) -> Option<Box<dyn Builder>> {
    fn boxed<T: Tracker>(names: &Arc<Names>) -> Option<Box<dyn Builder>> {
        Some(Box::new(Tracked { tracker: T::default(), rows: Rows::new(names) }))
    }
    match table {
        Table::Calls => boxed::<calls::Stack>(names),
        Table::States => boxed::<states::Current>(names),
        Table::Metrics => boxed::<metrics::Sampler>(names),
        Table::Events => boxed::<events::Flattener>(names),
        Table::Locations | Table::Messages | Table::Collectives => None,
    }
}

/// What a table remembers between the events of a location. Unlike a [`Builder`], it is inlined into the loop.
trait Tracker: Default + Send + 'static {
    type Row: Row;

    fn observe(&mut self, location: LocationId, event: Event<'_>, rows: &mut Rows<Self::Row>);

    fn end_location(&mut self, _location: LocationId, _rows: &mut Rows<Self::Row>) {}
}

struct Tracked<T: Tracker> {
    tracker: T,
    rows: Rows<T::Row>,
}

impl<T: Tracker> Builder for Tracked<T> {
    fn observe(&mut self, location: LocationId, batch: &Batch) {
        for record in Records::new(batch.words()) {
            self.tracker.observe(location, Event::unpack(record), &mut self.rows);
        }
    }

    fn end_location(&mut self, location: LocationId) {
        self.tracker.end_location(location, &mut self.rows);
    }

    fn take_full(&mut self) -> Option<RecordBatch> {
        self.rows.take_full()
    }

    fn take_rest(&mut self) -> RecordBatch {
        self.rows.take_rest()
    }
}
