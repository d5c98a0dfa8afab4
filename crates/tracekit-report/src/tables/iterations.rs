//! The iterations, as few as a chart has columns.

use serde::Serialize;
use tracekit_analysis::{Iteration, Iterations};

use crate::text::clip_to;

const MOST_COLUMNS: usize = 300;
const SUMMARY_CHARACTERS: usize = 600;

#[derive(Serialize)]
pub(crate) struct IterationTable {
    summary: String,
    rows: Vec<Iteration>,
    total: u64,
}

impl IterationTable {
    /// Where there are too many, the longest of each group of neighbours stands for it. `None` unless several exist.
    pub(crate) fn new(found: &Iterations) -> Option<Self> {
        if found.iterations.len() < 2 {
            return None;
        }
        let groups = found.iterations.chunks(found.iterations.len().div_ceil(MOST_COLUMNS));
        let rows = groups.filter_map(|group| group.iter().max_by_key(|row| row.duration_ns)).cloned().collect();
        Some(Self { summary: clip_to(&found.summary, SUMMARY_CHARACTERS), rows, total: found.count })
    }
}
