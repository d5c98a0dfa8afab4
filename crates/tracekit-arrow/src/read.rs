//! One table as a stream of record batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use tracekit_core::observer::Observer;
use tracekit_core::paths::CallPaths;
use tracekit_core::relations::{Recording, Relations, Wanted};
use tracekit_core::walker::{Walker, Walking};
use tracekit_core::{Batch, Error, Events, Findings, LocationId, Result, Task, Timeline, ordered};

use crate::names::Names;
use crate::per_location::Builders;
use crate::relations::SortedLinks;
use crate::stream::Stream;
use crate::{MessageEnd, Table, collectives, locations, messages, paths};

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
/// For messages, collectives, relations and paths this reads the whole timeline, in parallel, before it returns. The other tables are
/// read as they are pulled.
pub fn reader(timeline: &Timeline, table: Table) -> Result<Batches> {
    let (definitions, names) = (timeline.definitions(), Names::new(timeline.definitions())?);
    let mut findings = Findings::default();
    let stream: Box<dyn Stream> = match table {
        Table::Locations => Box::new(locations::batch(definitions)?),
        Table::Messages => {
            let relations = Relations::collect(timeline, Wanted::MESSAGES)?;
            findings = relations.findings;
            messages::matched(&relations.messages, 0..definitions.processes.len() as u32, &names)
        }
        Table::Collectives => {
            let instances = Relations::collect(timeline, Wanted::COLLECTIVES)?.collectives;
            collectives::stream(timeline, &instances, 0..definitions.communicators.len() as u32, &names)
        }
        Table::Relations => {
            let links = SortedLinks::new(timeline, &Relations::collect(timeline, Wanted::LINKS)?.links)?;
            links.stream(0..links.partitions() as u32, &names)
        }
        Table::Paths => {
            let call_paths = paths::find_all(timeline)?;
            findings = call_paths.findings();
            paths::stream(timeline, &call_paths, &names)
        }
        Table::Calls
        | Table::States
        | Table::Metrics
        | Table::Events
        | Table::Transfers
        | Table::Io
        | Table::Samples => Box::new(Scan::new(timeline, table, &names)?),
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
    let Relations { messages: ends, findings, .. } = collect_ends(timeline, ranks.clone())?;
    let stream = match end {
        MessageEnd::Send => messages::sends(&ends, 0..timeline.definitions().processes.len() as u32, &names),
        MessageEnd::Receive => messages::receives(&ends, ranks, &names),
    };
    Ok(Batches { schema: end.schema(), stream: Some(stream), findings })
}

fn collect_ends(timeline: &Timeline, ranks: Range<u32>) -> Result<Relations> {
    let processes = &timeline.definitions().processes;
    if ranks.end as usize > processes.len() {
        let (rank, last) = (ranks.end - 1, processes.len().saturating_sub(1));
        return Err(Error::invalid(format!("there is no rank {rank}: the trace has ranks 0 to {last}")));
    }
    let task_of = |rank: u32| Task { ranks: rank..rank + 1, locations: processes[rank as usize].locations.clone() };
    let recording = Recording::new(timeline, Wanted::MESSAGES);
    let recorded = ordered::map(&Vec::from_iter(ranks.map(task_of)), |task| {
        let mut walking = Walking::new(timeline.definitions(), recording.recorder(task));
        for location in task.locations() {
            walking.begin_location(location);
            timeline.scan(location, |batch| walking.observe(batch))?;
            walking.end_location()?;
        }
        walking.finish()
    })?;
    recording.finish(recorded)
}

/// Reads one location after another, only as far as the next batch needs.
struct Scan {
    timeline: Timeline,
    table: Table,
    builders: Builders,
    /// Taken at the end, for its findings.
    call_paths: Option<CallPaths>,
    unopened: Range<u32>,
    current: Option<(Walker<'static>, Events)>,
    batch: Batch,
}

impl Scan {
    fn new(timeline: &Timeline, table: Table, names: &Arc<Names>) -> Result<Self> {
        let call_paths = paths::find_for(timeline, &[table])?;
        Ok(Self {
            timeline: timeline.clone(),
            table,
            builders: Builders::new(timeline, &[table], names, call_paths.as_ref()),
            call_paths,
            unopened: 0..timeline.definitions().locations.len() as u32,
            current: None,
            batch: Batch::default(),
        })
    }
}

impl Stream for Scan {
    fn next_batch(&mut self, findings: &mut Findings) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(full) = self.builders.take_full(self.table) {
                return Ok(Some(full));
            }
            if let Some((walker, events)) = &mut self.current {
                if events.next(&mut self.batch)? {
                    walker.walk(&self.batch, |step, walker| self.builders.visit(step, walker))?;
                } else {
                    self.builders.end_location(walker);
                    self.current = None;
                }
            } else if let Some(location) = self.unopened.next().map(LocationId) {
                self.builders.begin_location(location);
                self.current = Some((Walker::detached(&self.timeline, location), self.timeline.events(location)?));
            } else {
                if let Some(call_paths) = self.call_paths.take() {
                    findings.merge(call_paths.findings());
                }
                return Ok(self.builders.take_rest(self.table));
            }
        }
    }
}
