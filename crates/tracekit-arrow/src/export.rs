//! All tables to a folder, in one pass over the timeline.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use tracekit_core::paths::CallPaths;
use tracekit_core::relations::{Recorded, Recording, Relations, Wanted};
use tracekit_core::staging::{Destination, Staging, Written};
use tracekit_core::walker::{Visitor, Walker};
use tracekit_core::{Findings, IoContext, LocationId, Result, Task, Timeline, ordered};

use crate::names::Names;
use crate::part::{self, Encoding, Part};
use crate::per_location::Builders;
use crate::relations::SortedLinks;
use crate::stream::Stream;
use crate::{Table, collectives, locations, messages, paths, table};

/// The most part files in a table: enough to occupy a large node, and few enough for a parallel file system.
const MOST_PARTS: usize = 256;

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
        let wanted = Wanted {
            messages: wants(Table::Messages),
            collectives: wants(Table::Collectives),
            links: wants(Table::Relations),
        };
        let recording = Recording::new(self.timeline, wanted);
        let call_paths = paths::find_for(self.timeline, &self.tables)?;
        let recorded = self.scan(&recording, call_paths.as_ref())?;
        let relations = recording.finish(recorded)?;

        let mut findings = self.write_relations(&relations, wanted)?;
        findings.merge(relations.findings);
        if let Some(call_paths) = call_paths {
            findings.merge(call_paths.findings());
            if wants(Table::Paths) {
                self.write_streams(Table::Paths, 1, |_| Ok(paths::stream(self.timeline, &call_paths, &self.names)))?;
            }
        }
        Ok(findings)
    }

    fn write_relations(&self, relations: &Relations, wanted: Wanted) -> Result<Findings> {
        let definitions = self.timeline.definitions();
        let ranks = if wanted.messages { definitions.processes.len() } else { 0 };
        let communicators = if wanted.collectives { definitions.communicators.len() } else { 0 };
        self.timeline.context().progress().begin("matching messages", (ranks + communicators) as u64);
        let write_messages = || {
            self.write_streams(Table::Messages, ranks, |receivers| {
                Ok(messages::matched(&relations.messages, receivers, &self.names))
            })
        };
        let write_collectives = || {
            self.write_streams(Table::Collectives, communicators, |on| {
                Ok(collectives::stream(self.timeline, &relations.collectives, on, &self.names))
            })
        };
        // Side by side, since one communicator or one receiver may hold a whole table.
        let (of_collectives, of_messages) = rayon::join(write_collectives, write_messages);
        if !relations.links.is_empty() {
            let links = SortedLinks::new(self.timeline, &relations.links)?;
            self.timeline.context().progress().begin("writing relations", links.partitions() as u64);
            self.write_streams(Table::Relations, links.partitions(), |ranks| Ok(links.stream(ranks, &self.names)))?;
        }
        [of_messages, of_collectives].into_iter().collect()
    }

    fn folder(&self, table: Table) -> PathBuf {
        self.root.join(table.name())
    }

    fn part(&self, table: Table, number: usize) -> Part {
        Part::new(&self.folder(table), number, self.encoding)
    }

    /// Writes the tables that come from one location at a time, and collects what the others need.
    fn scan(&self, recording: &Recording, call_paths: Option<&CallPaths>) -> Result<Vec<Recorded>> {
        let (timeline, count) = (self.timeline, self.timeline.definitions().locations.len());
        let weight = (0..count as u32).map(|location| timeline.weight(LocationId(location))).sum();
        timeline.context().progress().begin("writing tables", weight);
        ordered::map(&parts(count), |(number, locations)| {
            let rank_of = |location| timeline.definitions().rank_of(LocationId(location));
            let ranks = rank_of(locations.start)..rank_of(locations.end - 1) + 1;
            self.scan_part(*number, &Task { ranks, locations: locations.clone() }, recording, call_paths)
        })
    }

    fn scan_part(
        &self,
        number: usize,
        task: &Task,
        recording: &Recording,
        call_paths: Option<&CallPaths>,
    ) -> Result<Recorded> {
        let mut builders = Builders::new(self.timeline, &self.tables, &self.names, call_paths);
        let mut parts: Vec<_> = self.tables.iter().map(|&table| (table, self.part(table, number))).collect();
        let mut recorder = recording.recorder(task);
        for location in task.locations() {
            let mut walker = Walker::new(self.timeline.definitions(), location);
            recorder.begin_location(location);
            builders.begin_location(location);
            self.timeline.scan(location, |batch| {
                walker.walk(
                    batch,
                    #[inline(always)]
                    |step, walker| {
                        recorder.visit(step, walker)?;
                        builders.visit(step, walker)
                    },
                )?;
                write_full_batches(&mut builders, &mut parts)
            })?;
            recorder.end_location(&walker)?;
            builders.end_location(&walker);
        }
        write_full_batches(&mut builders, &mut parts)?;
        for (table, mut part) in parts {
            if let Some(rest) = builders.take_rest(table) {
                part.write(&rest)?;
            }
            part.finish()?;
        }
        recorder.finish()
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

fn write_full_batches(builders: &mut Builders, parts: &mut [(Table, Part)]) -> Result<()> {
    for (table, part) in parts {
        while let Some(batch) = builders.take_full(*table) {
            part.write(&batch)?;
        }
    }
    Ok(())
}
