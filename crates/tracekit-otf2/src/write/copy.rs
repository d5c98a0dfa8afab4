//! Copies an archive record by record. What libotf2 wrote comes out byte for byte, and damage does not come out.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;
use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{Code, Context, Findings, IoContext, Position, Result, ordered};

use super::chunk::ChunkWriter;
use crate::model::Opened;
use crate::model::clock::{Clock, Drift, NS_PER_SECOND};
use crate::read::{Archive, Catalog, ChunkedFile, DEFINITIONS, EVENTS, Layout, LocationFiles, SNAPSHOTS, Stop};
use crate::record::definitions::{ClockProperties, GlobalDefinition, LocalDefinition, MarkerRecord};
use crate::record::events::{AttributeList, Event};
use crate::record::{ByteOrder, Family, Record, Whole};

pub fn copy(archive: &Archive, context: &Context, destination: &Destination) -> Result<Written> {
    let thumbnails: Vec<_> = archive.layout.thumbnails().collect();
    let (staging, staged) = super::stage(destination, thumbnails.len())?;
    let Opened { catalog, locations, clock, mut findings, .. } = Opened::read(archive, context)?;
    let copier = Copier { archive, context, clock, staged: &staged };
    let lost_definitions = has_damage(&findings);

    context.progress().begin("copying", locations.iter().map(|files| files.event_bytes).sum());
    let parts = ordered::map(&copier.shares(locations.len()), |range| {
        let (mut findings, mut salvaged) = (Findings::default(), Vec::new());
        for files in &locations[range.clone()] {
            let mut own = Findings::default();
            let events = copier.location(files, &mut own)?;
            salvaged.extend(has_damage(&own).then_some((files.id, events)));
            findings.merge(own);
        }
        Ok((findings, salvaged))
    })?;
    let mut salvaged = FxHashMap::default();
    for (found, counts) in parts {
        findings.merge(found);
        salvaged.extend(counts);
    }

    let mut anchor = archive.anchor.clone();
    let counts = copier.global_definitions(&catalog, &salvaged)?;
    if lost_definitions {
        (anchor.global_definitions, anchor.locations) = counts;
    }
    // Snapshots and thumbnails summarise the events, so they hold only if every event was kept.
    if has_damage(&findings) {
        let count = u64::from(anchor.snapshots) + u64::from(anchor.thumbnails);
        findings.note_many(Code::RecordDropped, "snapshots and thumbnails", count, Position::Trace);
        (anchor.snapshots, anchor.thumbnails) = (0, 0);
    } else {
        for (number, thumbnail) in thumbnails.iter().enumerate() {
            copy_file(thumbnail, &staged.thumbnail(number))?;
        }
        for (id, extension) in archive.layout.location_files()? {
            if extension == SNAPSHOTS && catalog.locations.contains_key(&id) {
                copy_file(&archive.layout.of_location(id, SNAPSHOTS), &staged.of_location(id, SNAPSHOTS))?;
            }
        }
    }
    if archive.layout.markers().is_file() {
        let (from, to) = (archive.layout.markers(), staged.markers());
        copier.definitions::<MarkerRecord>(&from, &to, None, &mut findings, |_| Ok(()))?;
    }
    OutputFile::write(&staged.anchor, &anchor.encode())?;
    Ok(Written { files: staging.commit()?, findings })
}

fn has_damage(findings: &Findings) -> bool {
    [Code::TruncatedFile, Code::MissingFile, Code::MalformedRecord].iter().any(|&code| findings.count(code) > 0)
}

fn copy_file(from: &Path, staged: &Path) -> Result<()> {
    let mut output = OutputFile::create(staged)?;
    io::copy(&mut File::open(from).in_file(from)?, &mut output).in_file(output.path())?;
    output.finish()
}

struct Copier<'a> {
    archive: &'a Archive,
    context: &'a Context,
    clock: Clock,
    staged: &'a Layout,
}

impl Copier<'_> {
    /// Splits the locations among threads. Each holds two chunks, so large chunks leave work for fewer.
    fn shares(&self, locations: usize) -> Vec<Range<usize>> {
        let affordable = (self.context.memory() / 2 / self.archive.anchor.event_chunk_bytes as usize).max(1);
        if affordable >= rayon::current_num_threads() {
            return ordered::ranges(locations);
        }
        (0..affordable).map(|share| locations * share / affordable..locations * (share + 1) / affordable).collect()
    }

    /// Returns the number of events.
    fn location(&self, files: &LocationFiles, findings: &mut Findings) -> Result<u64> {
        let mut drift = Drift::default();
        if files.has_definitions {
            let [from, to] =
                [&self.archive.layout, self.staged].map(|layout| layout.of_location(files.id, DEFINITIONS));
            self.definitions(&from, &to, None, findings, |record| match record {
                LocalDefinition::ClockOffset(point) => drift.add(point.time.0, point.offset),
                _ => Ok(()),
            })?;
        }
        let file = if files.expects_events { self.tolerate(self.archive.events(files.id), findings)? } else { None };
        let staged = self.staged.of_location(files.id, EVENTS);
        let mut writer =
            ChunkWriter::create(&staged, self.archive.anchor.event_chunk_bytes, self.order(file.as_ref()))?;
        if let Some(file) = file {
            let mut chunks_done = 0;
            file.for_each_event(0, self.context, findings, |chunk, event| {
                if chunk > chunks_done {
                    self.context.progress().advance((chunk - chunks_done) * file.chunk_bytes())?;
                    chunks_done = chunk;
                }
                let record = Whole::<Event>::decode(event.id, event.body)?;
                if self.context.salvage() && self.is_too_late(&drift, event.ticks, &record.known) {
                    return Err(Stop::TooLate);
                }
                match event.attributes {
                    Some(list) => {
                        writer.event_with_attributes(
                            event.ticks,
                            &Whole::<Event>::decode(AttributeList::ID, list)?,
                            &record,
                        )?;
                    }
                    None => writer.event(event.ticks, &record)?,
                }
                Ok(())
            })?;
            self.context.progress().advance(file.bytes() - chunks_done * file.chunk_bytes())?;
        }
        writer.finish()
    }

    /// OTF2 allows such times, so only salvaging leaves them out, as it does when it reads.
    fn is_too_late(&self, drift: &Drift, ticks: u64, event: &Event) -> bool {
        let is_too_late = |ticks| self.clock.time(drift.correct(ticks)).is_none();
        is_too_late(ticks) || matches!(event, Event::BufferFlush(flush) if is_too_late(flush.stop_time.0))
    }

    /// Gives `salvaged` locations their new event counts. Returns the numbers of definitions and of locations.
    fn global_definitions(&self, catalog: &Catalog, salvaged: &FxHashMap<u64, u64>) -> Result<(u64, u64)> {
        let assumed_clock = catalog.clock.is_none().then_some(GlobalDefinition::ClockProperties(ClockProperties {
            timer_resolution: NS_PER_SECOND,
            global_offset: self.clock.origin,
            trace_length: 0,
            realtime_timestamp: None,
        }));
        let (mut definitions, mut locations) = (u64::from(assumed_clock.is_some()), 0);
        let (from, to) = (self.archive.layout.global_definitions(), self.staged.global_definitions());
        // Reading the catalog has reported this file's findings.
        self.definitions(&from, &to, assumed_clock, &mut Findings::default(), |record| {
            definitions += 1;
            if let GlobalDefinition::Location(location) = record {
                locations += 1;
                location.number_of_events = *salvaged.get(&location.id).unwrap_or(&location.number_of_events);
            }
            Ok(())
        })?;
        Ok((definitions, locations))
    }

    /// Copies a file of definitions, after `first`. A record that `edit` finds damaged is left out when salvaging.
    fn definitions<F: Family>(
        &self,
        from: &Path,
        staged: &Path,
        first: Option<F>,
        findings: &mut Findings,
        mut edit: impl FnMut(&mut F) -> Result<()>,
    ) -> Result<()> {
        let Some(file) = self.tolerate(self.archive.definitions(from.to_owned()), findings)? else { return Ok(()) };
        let mut writer = ChunkWriter::create(staged, file.chunk_bytes(), self.order(Some(&file)))?;
        if let Some(first) = first {
            writer.record(&first, F::SIZING)?;
        }
        file.for_each_definition(self.context, findings, |mut record: Whole<'_, F>, _, _| {
            edit(&mut record.known)?;
            writer.record(&record, F::SIZING)
        })?;
        writer.finish().map(drop)
    }

    fn tolerate(&self, opened: Result<ChunkedFile>, findings: &mut Findings) -> Result<Option<ChunkedFile>> {
        opened.map(Some).or_else(|error| self.context.tolerate(error, findings).map(|()| None))
    }

    /// A copy keeps its original's byte order, since unknown fields cannot be converted.
    fn order(&self, file: Option<&ChunkedFile>) -> ByteOrder {
        file.and_then(|file| file.head().ok()).map_or(self.archive.anchor.order, |head| head.order)
    }
}
