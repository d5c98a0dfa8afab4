//! Writing the model as Extrae would have recorded it.
//!
//! One pass turns each location's events into rows and feeds the matcher, whose messages become rows too. The
//! spool merges them by time, and its slabs are formatted in parallel.

mod companions;
mod held;
mod lines;
mod numbering;
mod rows;
mod sink;
mod text;
pub(crate) mod views;

use std::path::PathBuf;

use lines::Formatter;
use numbering::Numbering;
use rows::{RowWriter, Usage};
pub(crate) use sink::Sink;
use tracekit_core::matcher::{Ends, Matcher, Outcome};
use tracekit_core::spool::raw::{Slab, SlabPlan, Sorted, Spool};
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Error, Findings, Result, Timeline};

use crate::names;

/// Where the staged files of a trace are written.
pub(crate) struct Files {
    staging: Staging,
    pub(crate) prv: PathBuf,
    /// One for each of [`views::NAMES`], or none.
    pub(crate) views: Vec<PathBuf>,
}

impl Files {
    pub(crate) fn claim(destination: &Destination, with_views: bool) -> Result<Self> {
        let name = PathBuf::from(destination.name()?);
        let is_prv = |suffix: &str| name.to_string_lossy().to_ascii_lowercase().ends_with(suffix);
        if !is_prv(".prv") && !is_prv(".prv.gz") {
            return Err(Error::invalid("a Paraver trace's name ends in .prv or .prv.gz").in_file(&destination.path));
        }
        let mut staging = Staging::new(destination)?;
        let prv = staging.claim(&name)?;
        let mut files = Self { staging, prv, views: Vec::new() };
        files.views = views::NAMES
            .iter()
            .filter(|_| with_views)
            .map(|name| files.claim_companion(name))
            .collect::<Result<_>>()?;
        Ok(files)
    }

    pub(crate) fn claim_companion(&mut self, extension: &str) -> Result<PathBuf> {
        self.staging.claim(names::companion(&self.prv, extension).file_name().unwrap_or_default())
    }

    pub(crate) fn commit(self) -> Result<Vec<PathBuf>> {
        self.staging.commit()
    }
}

/// Writes a `.prv` or `.prv.gz` with its `.pcf` and `.row`, and on request a few views for Paraver.
pub fn write(timeline: &Timeline, destination: &Destination, with_views: bool) -> Result<Written> {
    let mut files = Files::claim(destination, with_views)?;
    let (pcf, row) = (files.claim_companion("pcf")?, files.claim_companion("row")?);
    let (definitions, mut findings) = (timeline.definitions(), Findings::default());
    let numbering = Numbering::new(definitions);
    let spool = Spool::new(timeline.context(), 1).for_streams(definitions.locations.len());
    let (usage, ends) = spool_locations(timeline, &numbering, &spool, &mut findings)?;
    findings.merge(spool_messages(timeline, ends, &spool)?);

    let preamble = companions::preamble(definitions, &numbering, usage.end, &mut findings);
    let mut sink = Sink::create(&files.prv, preamble.as_bytes())?;
    write_lines(timeline, &numbering, &spool.finish()?, &mut sink)?;
    sink.finish()?;
    OutputFile::write(&pcf, companions::pcf(definitions, &numbering, &usage, &mut findings).as_bytes())?;
    OutputFile::write(&row, companions::row(definitions, &numbering, &mut findings).as_bytes())?;
    let counters = definitions.metrics.iter().zip(&numbering.metrics).enumerate();
    let counters = counters.filter(|&(index, (metric, _))| usage.metrics[index] && views::shows(metric.kind));
    views::write(&files.views, counters.map(|(_, (metric, number))| (number.event_type, metric.name.as_str())))?;
    Ok(Written { files: files.commit()?, findings })
}

fn spool_locations(
    timeline: &Timeline,
    numbering: &Numbering,
    spool: &Spool,
    findings: &mut Findings,
) -> Result<(Usage, Ends)> {
    let (definitions, matcher) = (timeline.definitions(), Matcher::new(timeline));
    let parts = timeline.map_tasks("reading", |task| {
        let mut recorder = matcher.recorder(task);
        let mut rows = RowWriter::new(definitions, numbering, spool.writer(task.order()));
        for location in task.locations() {
            recorder.begin_location(location);
            let mut thread = rows.location(location);
            timeline.scan(location, |batch| {
                batch.for_each(
                    #[inline(always)]
                    |event| {
                        recorder.observe(&event)?;
                        thread.add(&event)
                    },
                )
            })?;
            thread.finish()?;
        }
        Ok((rows.finish()?, recorder.finish()?))
    })?;
    let mut usage = Usage::new(definitions);
    for ((part, of_rows), of_requests) in parts {
        usage.merge(part);
        findings.merge(of_rows);
        findings.merge(of_requests);
    }
    Ok((usage, matcher.finish()?))
}

fn spool_messages(timeline: &Timeline, ends: Ends, spool: &Spool) -> Result<Findings> {
    // As in Extrae, a message's line follows the states and events of its instant.
    const AFTER_LOCATIONS: u64 = 1 << 32;
    let findings = ends.map_receivers(|receivers| {
        let mut writer = spool.writer(AFTER_LOCATIONS + u64::from(receivers.start));
        let findings = ends.for_each(receivers, |outcome| match outcome {
            Outcome::Matched(message) => writer.push(0, &rows::message_row(timeline.definitions(), &message)),
            _ => Ok(()),
        })?;
        writer.finish().map(|()| findings)
    })?;
    Ok(findings.into_iter().collect())
}

fn write_lines(timeline: &Timeline, numbering: &Numbering, rows: &Sorted, sink: &mut Sink) -> Result<()> {
    let (progress, formatter) = (timeline.context().progress(), Formatter::new(timeline.definitions(), numbering));
    progress.begin("writing", rows.bytes(0));
    let mut slabs = rows.slabs(0, 512 << 10);
    sink.pump(
        |(plan, ..): &mut (SlabPlan, Slab, u64)| Ok(slabs.next().map(|next| *plan = next).is_some()),
        |(plan, space, bytes), text| {
            let mut length = 0;
            *bytes = rows.visit(plan, space, |rows| length = formatter.format(rows, text, length))?;
            Ok(length)
        },
        |&mut (.., bytes)| progress.advance(bytes).map(|()| true),
    )
}
