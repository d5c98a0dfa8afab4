//! Tables that are pulled a batch at a time.

use arrow_array::RecordBatch;
use tracekit_core::{Findings, Result};

use crate::columns::{PendingRows, Row, Rows};

/// The batches of a table, or of one part of it.
pub(crate) trait Stream: Send {
    /// Never an empty batch.
    fn next_batch(&mut self, findings: &mut Findings) -> Result<Option<RecordBatch>>;
}

/// Rows that come from calling `step`, which adds a bounded number of them and says whether more may follow.
pub(crate) fn from_steps<R: Row>(
    rows: Rows<R>,
    step: impl FnMut(&mut Rows<R>, &mut Findings) -> Result<bool> + Send + 'static,
) -> Box<dyn Stream> {
    Box::new(Stepped { rows, step: Some(step) })
}

struct Stepped<R, F> {
    rows: Rows<R>,
    /// Dropped at the end, which frees its spool.
    step: Option<F>,
}

impl<R: Row, F: FnMut(&mut Rows<R>, &mut Findings) -> Result<bool> + Send> Stream for Stepped<R, F> {
    fn next_batch(&mut self, findings: &mut Findings) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(full) = self.rows.take_full() {
                return Ok(Some(full));
            }
            let Some(step) = &mut self.step else { return Ok(non_empty(self.rows.take_rest())) };
            if !step(&mut self.rows, findings)? {
                self.step = None;
            }
        }
    }
}

/// A table of one batch.
impl Stream for RecordBatch {
    fn next_batch(&mut self, _: &mut Findings) -> Result<Option<RecordBatch>> {
        Ok(non_empty(std::mem::replace(self, self.slice(0, 0))))
    }
}

pub(crate) fn non_empty(batch: RecordBatch) -> Option<RecordBatch> {
    (batch.num_rows() > 0).then_some(batch)
}
