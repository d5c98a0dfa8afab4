//! All tables to a folder, in one pass over the timeline.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use tracekit_core::collectives::{Grouper, Recorder as MemberRecorder};
use tracekit_core::matcher::{Matcher, Recorder as EndRecorder};
use tracekit_core::staging::{Destination, Staging, Written};
use tracekit_core::{Batch, Findings, IoContext, LocationId, Result, Task, Timeline, ordered};

use crate::names::Names;
use crate::part::{self, Encoding, Part};
use crate::per_location::{self, Builder};
use crate::stream::Stream;
use crate::{Table, collectives, locations, messages, table};

/// The most part files in a table: enough to occupy a large node, and few enough for a parallel file system.
const MOST_PARTS: usize = 256;

/// Batches this large come from a location that is read ahead because it would leave threads idle.
const SHARED_BATCH_BYTES: usize = 256 << 10;

/// Writes a folder with a sub-folder of part files for each table. An empty list means every table but the events.
pub fn write(timeline: &Timeline, destination: &Destination, encoding: Encoding, tables: &[Table]) -> Result<Written> {
    let mut staging = Staging::new(destination)?;
    let root = staging.claim_folder(destination.name()?, part::is_part_name)?;
    let export =
        Export { timeline, names: Names::new(timeline.definitions())?, root, encoding, tables: table::chosen(tables) };
    for &table in &export.tables {
        fs::create_dir(export.folder(table)).in_file(&destination.path)?;
    }
    let findings = export.run()?;
    export.tables.iter().try_for_each(|&table| export.ensure_one_part(table))?;
    Ok(Written { files: staging.commit()?, findings })
}

/// Cuts `0..count` into numbered parts. The cuts depend on the count alone, so the files do not depend on threads.
fn parts(count: usize) -> Vec<(usize, Range<u32>)> {
    let size = count.div_ceil(MOST_PARTS).max(1);
    (0..count).step_by(size).map(|start| start as u32..count.min(start + size) as u32).enumerate().collect()
}

struct Export<'a> {
    timeline: &'a Timeline,
    names: Arc<Names>,
    root: PathBuf,
    encoding: Encoding,
    tables: Vec<Table>,
}

impl Export<'_> {
    fn run(&self) -> Result<Findings> {
        let definitions = self.timeline.definitions();
        let wants = |table| self.tables.contains(&table);
        if wants(Table::Locations) {
            self.write_streams(Table::Locations, 1, |_| Ok(Box::new(locations::batch(definitions)?)))?;
        }
        if self.tables == [Table::Locations] {
            return Ok(Findings::default());
        }
        let matcher = wants(Table::Messages).then(|| Matcher::new(self.timeline));
        let grouper = wants(Table::Collectives).then(|| Grouper::new(self.timeline));
        let of_reading = self.scan(matcher.as_ref(), grouper.as_ref())?;

        let (ranks, communicators) = (definitions.processes.len(), definitions.communicators.len());
        let messages = |matcher: Matcher| {
            let ends = matcher.finish()?;
            self.write_streams(Table::Messages, ranks, |receivers| Ok(messages::matched(&ends, receivers, &self.names)))
        };
        let collectives = |grouper: Grouper| {
            let instances = grouper.finish()?;
            self.write_streams(Table::Collectives, communicators, |on| {
                Ok(collectives::stream(self.timeline, &instances, on, &self.names))
            })
        };
        let total = matcher.as_ref().map_or(0, |_| ranks) + grouper.as_ref().map_or(0, |_| communicators);
        self.timeline.context().progress().begin("matching messages", total as u64);
        // Side by side, since one communicator or one receiver may hold a whole table.
        let (of_groups, of_messages) = rayon::join(|| grouper.map(collectives), || matcher.map(messages));
        [Some(Ok(of_reading)), of_messages, of_groups].into_iter().flatten().collect()
    }

    fn folder(&self, table: Table) -> PathBuf {
        self.root.join(table.name())
    }

    fn part(&self, table: Table, number: usize) -> Part {
        Part::new(&self.folder(table), number, self.encoding)
    }

    /// Writes the tables that come from one location at a time, and collects what the others need.
    fn scan(&self, matcher: Option<&Matcher>, grouper: Option<&Grouper>) -> Result<Findings> {
        let (timeline, count) = (self.timeline, self.timeline.definitions().locations.len());
        let weight = (0..count as u32).map(|location| timeline.weight(LocationId(location))).sum();
        timeline.context().progress().begin("writing tables", weight);
        let findings = ordered::map(&parts(count), |(number, locations)| {
            let rank_of = |location| timeline.definitions().rank_of(LocationId(location));
            let ranks = rank_of(locations.start)..rank_of(locations.end - 1) + 1;
            self.scan_part(*number, &Task { ranks, locations: locations.clone() }, matcher, grouper)
        })?;
        Ok(findings.into_iter().collect())
    }

    fn scan_part(
        &self,
        number: usize,
        task: &Task,
        matcher: Option<&Matcher>,
        grouper: Option<&Grouper>,
    ) -> Result<Findings> {
        let definitions = self.timeline.definitions();
        let can_have_rows = |table: &&Table| match table {
            Table::States => definitions.has_states(),
            Table::Metrics => !definitions.metrics.is_empty(),
            _ => true,
        };
        let sink =
            |&table| Some(Sink { builder: per_location::builder(table, &self.names)?, part: self.part(table, number) });
        let mut sinks: Vec<_> = self.tables.iter().filter(can_have_rows).filter_map(sink).collect();
        let mut ends = matcher.map(|matcher| matcher.recorder(task));
        let mut members = grouper.map(|grouper| grouper.recorder(task));
        for location in task.locations() {
            ends.iter_mut().for_each(|recorder| recorder.begin_location(location));
            members.iter_mut().for_each(|recorder| recorder.begin_location(location));
            self.timeline.scan(location, |batch| {
                let mut collect = || record(batch, ends.as_mut(), members.as_mut());
                let mut write = || sinks.iter_mut().try_for_each(|sink| sink.observe(location, batch));
                let is_large = size_of_val(batch.words()) >= SHARED_BATCH_BYTES;
                let (collected, written) = if is_large { rayon::join(collect, write) } else { (collect(), write()) };
                collected.and(written)
            })?;
            sinks.iter_mut().for_each(|sink| sink.builder.end_location(location));
        }
        sinks.into_iter().try_for_each(Sink::finish)?;
        members.map_or(Ok(()), |recorder| recorder.finish())?;
        ends.map_or(Ok(Findings::default()), |recorder| recorder.finish())
    }

    /// Writes a table whose parts are streams over ranges of `0..count`.
    fn write_streams(
        &self,
        table: Table,
        count: usize,
        stream_of: impl Fn(Range<u32>) -> Result<Box<dyn Stream>> + Sync,
    ) -> Result<Findings> {
        let findings = ordered::map(&parts(count), |(number, range)| {
            let (mut stream, mut part) = (stream_of(range.clone())?, self.part(table, *number));
            let mut findings = Findings::default();
            let mut ready = stream.next_batch(&mut findings)?;
            while let Some(batch) = ready {
                let (next, written) = rayon::join(|| stream.next_batch(&mut findings), || part.write(&batch));
                written?;
                ready = next?;
            }
            part.finish()?;
            self.timeline.context().progress().advance(range.len() as u64).map(|()| findings)
        })?;
        Ok(findings.into_iter().collect())
    }

    /// Readers need a file to learn the columns from, even if there are no rows.
    fn ensure_one_part(&self, table: Table) -> Result<()> {
        let folder = self.folder(table);
        if fs::read_dir(&folder).in_file(&folder)?.next().is_some() {
            return Ok(());
        }
        let mut part = self.part(table, 0);
        part.write(&RecordBatch::new_empty(table.schema()))?;
        part.finish()
    }
}

/// A plain loop, since iterator adapters keep the unpacking from being inlined into the recorders.
fn record(batch: &Batch, ends: Option<&mut EndRecorder<'_>>, members: Option<&mut MemberRecorder<'_>>) -> Result<()> {
    ends.map_or(Ok(()), |recorder| recorder.observe_all(batch))?;
    members.map_or(Ok(()), |recorder| recorder.observe_all(batch))
}

/// A builder, and the file that its batches go to.
struct Sink {
    builder: Box<dyn Builder>,
    part: Part,
}

impl Sink {
    fn observe(&mut self, location: LocationId, batch: &Batch) -> Result<()> {
        self.builder.observe(location, batch);
        self.write_full()
    }

    fn write_full(&mut self) -> Result<()> {
        std::iter::from_fn(|| self.builder.take_full()).try_for_each(|batch| self.part.write(&batch))
    }

    fn finish(mut self) -> Result<()> {
        self.write_full()?;
        let rest = self.builder.take_rest();
        if rest.num_rows() > 0 {
            self.part.write(&rest)?;
        }
        self.part.finish()
    }
}
