//! A trace as Arrow tables.

use std::fmt;
use std::ops::Range;

use tracekit_core::{Detail, Timeline};

use crate::arrow_array::{RecordBatch, RecordBatchReader};
use crate::arrow_schema::{ArrowError, SchemaRef};
use crate::{Finding, MessageEnd, Result, Table, Trace};

/// The rows of a table, as a [`RecordBatchReader`].
///
/// A failure is an [`ArrowError::ExternalError`] that holds an [`Error`](crate::Error), and ends the batches.
pub struct Batches {
    timeline: Timeline,
    batches: tracekit_arrow::Batches,
}

impl Trace {
    /// Streams a table, in bounded memory.
    ///
    /// For messages, collectives, relations and paths, the whole trace is read before this returns. Other tables are read as their
    /// batches are pulled.
    ///
    /// # Errors
    ///
    /// If the trace is damaged. Damage may also surface later, from the batches.
    ///
    /// ```
    /// use tracekit::arrow_array::{cast::AsArray, types::Int64Type};
    ///
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let mut busy_ns = 0;
    /// for batch in trace.table(tracekit::Table::Calls)? {
    ///     busy_ns += batch?["exclusive_ns"].as_primitive::<Int64Type>().values().iter().sum::<i64>();
    /// }
    /// assert_eq!(busy_ns as u64, trace.profile()?.regions.iter().map(|region| region.exclusive_ns).sum::<u64>());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn table(&self, table: Table) -> Result<Batches> {
        self.with_timeline(tracekit_arrow::detail(&[table]), |timeline| {
            Ok(Batches { batches: tracekit_arrow::reader(timeline, table)?, timeline: timeline.clone() })
        })
    }

    /// Streams the sends or the receives of some ranks, whoever their peers are, for programs that spread a trace
    /// over several machines. Of an OTF2 or unmerged TAU trace, it reads only the events of those ranks.
    ///
    /// The columns are those of [`Table::Messages`] that this end knows, and `sequence`, which counts the ends
    /// posted before it with the same communicator, sender, receiver and tag. Joining sends with receives on these
    /// five gives the messages, unless the format stores its own matching, as Paraver does. Memory grows with the
    /// ends whose peers are not among `ranks`.
    ///
    /// # Errors
    ///
    /// If the trace is damaged, or lacks one of the ranks.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let sends = trace.message_ends(tracekit::MessageEnd::Send, 0..1)?.collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(sends[0].num_rows(), 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn message_ends(&self, end: MessageEnd, ranks: Range<u32>) -> Result<Batches> {
        self.with_timeline(Detail::COMMUNICATION, |timeline| {
            Ok(Batches { batches: tracekit_arrow::message_ends(timeline, end, ranks)?, timeline: timeline.clone() })
        })
    }
}

impl Batches {
    /// What was irregular in the trace, such as the sends that have no row because nothing received them. Complete
    /// once the batches have ended.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.timeline.findings();
        findings.merge(self.batches.findings().clone());
        findings.list(self.timeline.definitions())
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").finish_non_exhaustive()
    }
}
