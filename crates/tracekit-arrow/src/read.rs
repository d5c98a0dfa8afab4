//! One table as a stream of record batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tracekit_core::collectives::Grouper;
use tracekit_core::matcher::{Ends, Matcher};
use tracekit_core::{Batch, Error, Events, Findings, LocationId, Result, Task, Timeline, ordered};

use crate::names::Names;
use crate::per_location::{self, Builder};
use crate::stream::{Stream, non_empty};
use crate::{MessageEnd, Table, collectives, locations, messages};

/// The batches of a table. An error is an [`ArrowError::ExternalError`] that holds an [`Error`], and ends them.
pub struct Batches {
    schema: SchemaRef,
    /// `None` after an error.
    stream: Option<Box<dyn Stream>>,
    findings: Findings,
}

impl Batches {
    /// What matching messages or grouping collectives has found so far. The timeline keeps what reading finds.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.stream.as_mut()?.next_batch(&mut self.findings).inspect_err(|_| self.stream = None);
        next.map_err(|error| ArrowError::ExternalError(Box::new(error))).transpose()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

/// Streams a table in bounded memory, with its rows in the order that [`crate::write()`] gives them.
///
/// For messages and collectives this reads the whole timeline, in parallel, before it returns. The other tables are
/// read as they are pulled.
pub fn reader(timeline: &Timeline, table: Table) -> Result<Batches> {
    let (definitions, names) = (timeline.definitions(), Names::new(timeline.definitions())?);
    let mut findings = Findings::default();
    let stream: Box<dyn Stream> = match (per_location::builder(table, &names), table) {
        (Some(builder), _) => Box::new(Scan::new(timeline, builder)),
        (None, Table::Messages) => {
            let ends;
            (ends, findings) = Matcher::collect(timeline)?;
            messages::matched(&ends, 0..definitions.processes.len() as u32, &names)
        }
        (None, Table::Collectives) => collectives::stream(
            timeline,
            &Grouper::collect(timeline)?,
            0..definitions.communicators.len() as u32,
            &names,
        ),
        (None, _) => Box::new(locations::batch(definitions)?),
    };
    Ok(Batches { schema: table.schema(), stream: Some(stream), findings })
}

/// Streams the sends or the receives of some ranks, whoever their peers are, and opens no other rank's locations.
///
/// Each has a `sequence`: a send and a receive with the same envelope and sequence are one message. That holds for
/// formats that do not store messages already matched. Ends whose peers lie outside `ranks` are held in memory, one
/// receiver at a time.
pub fn message_ends(timeline: &Timeline, end: MessageEnd, ranks: Range<u32>) -> Result<Batches> {
    let names = Names::new(timeline.definitions())?;
    let (ends, findings) = collect_ends(timeline, ranks.clone())?;
    let stream = match end {
        MessageEnd::Send => messages::sends(&ends, 0..timeline.definitions().processes.len() as u32, &names),
        MessageEnd::Receive => messages::receives(&ends, ranks, &names),
    };
    Ok(Batches { schema: end.schema(), stream: Some(stream), findings })
}

fn collect_ends(timeline: &Timeline, ranks: Range<u32>) -> Result<(Ends, Findings)> {
    let processes = &timeline.definitions().processes;
    if ranks.end as usize > processes.len() {
        let (rank, last) = (ranks.end - 1, processes.len().saturating_sub(1));
        return Err(Error::invalid(format!("there is no rank {rank}: the trace has ranks 0 to {last}")));
    }
    let task_of = |rank: u32| Task { ranks: rank..rank + 1, locations: processes[rank as usize].locations.clone() };
    let matcher = Matcher::new(timeline);
    let findings = ordered::map(&Vec::from_iter(ranks.map(task_of)), |task| {
        let mut recorder = matcher.recorder(task);
        for location in task.locations() {
            recorder.begin_location(location);
            timeline.scan(location, |batch| recorder.observe_all(batch))?;
        }
        recorder.finish()
    })?;
    Ok((matcher.finish()?, findings.into_iter().collect()))
}

/// Reads one location after another, only as far as the next batch needs.
struct Scan {
    timeline: Timeline,
    builder: Box<dyn Builder>,
    unopened: Range<u32>,
    current: Option<(LocationId, Events)>,
    batch: Batch,
}

impl Scan {
    fn new(timeline: &Timeline, builder: Box<dyn Builder>) -> Self {
        let unopened = 0..timeline.definitions().locations.len() as u32;
        Self { timeline: timeline.clone(), builder, unopened, current: None, batch: Batch::default() }
    }
}

impl Stream for Scan {
    fn next_batch(&mut self, _: &mut Findings) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(full) = self.builder.take_full() {
                return Ok(Some(full));
            }
            if let Some((location, events)) = &mut self.current {
                if events.next(&mut self.batch)? {
                    self.builder.observe(*location, &self.batch);
                } else {
                    self.builder.end_location(*location);
                    self.current = None;
                }
            } else if let Some(location) = self.unopened.next().map(LocationId) {
                self.current = Some((location, self.timeline.events(location)?));
            } else {
                return Ok(non_empty(self.builder.take_rest()));
            }
        }
    }
}
