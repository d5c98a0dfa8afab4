//! The analyses' results, cut down to a size that does not depend on the trace.

mod efficiency;
mod iterations;
mod profile;
mod ranks;
mod waits;

pub(crate) use efficiency::{EfficiencyTables, is_parallel_region};
pub(crate) use iterations::IterationTable;
pub(crate) use profile::{ProfileTables, host_regions};
pub(crate) use ranks::RankTables;
use serde::Serialize;
pub(crate) use waits::WaitTables;

const TABLE_ROWS: usize = 12;

/// Some rows of a table, and how many it has.
#[derive(Serialize)]
pub(crate) struct Top<T> {
    rows: Vec<T>,
    total: usize,
}

impl<T> Top<T> {
    /// The first rows of `all`.
    pub(crate) fn of<R>(all: &[R], describe: impl Fn(&R) -> T) -> Self {
        Self { rows: all.iter().take(TABLE_ROWS).map(describe).collect(), total: all.len() }
    }
}
