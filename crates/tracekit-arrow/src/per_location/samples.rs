//! The `samples` table.

use tracekit_core::{LocationId, StackEntry};

use crate::columns::{Columns, Row};
use crate::names::Names;

pub(crate) struct StackSample {
    pub(super) location: LocationId,
    pub(super) time: u64,
    pub(super) innermost: StackEntry,
    pub(super) path: i64,
}

impl Row for StackSample {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .id("location", |sample| sample.location.0)
            .id("rank", |sample| names.rank_of(sample.location))
            .time("time_ns", |sample| sample.time)
            .name("region", &names.regions, |sample| sample.innermost.function.index())
            .number("path", |sample| sample.path)
            .place(names, |sample| names.places.position(sample.innermost.function, sample.innermost.source))
    }
}
