//! Writing the model as Extrae would have recorded it.
//!
//! One walk turns each location's events into rows and records the relations, whose lines become rows too. They are
//! merged by time, in [`windows`] where that works and else in the spool, and formatted in parallel.

mod companions;
mod echoes;
mod held;
mod lines;
mod numbering;
mod pcf;
mod regions;
mod relations;
mod row;
mod sink;
mod text;
mod texts;
mod thread;
mod usage;
pub(crate) mod views;
mod windows;

use std::path::{Path, PathBuf};

use lines::Formatter;
use numbering::Numbering;
use pcf::Declarations;
pub(crate) use sink::Sink;
use thread::ThreadRows;
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::spool::raw::{Slab, SlabPlan, Sorted, Spool};
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Code, DeclaredEnd, Error, Findings, Position, Result, Timeline};
use usage::Usage;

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
    let definitions = timeline.definitions();
    let numbering = Numbering::new(definitions);
    let (usage, mut findings) = match write_in_windows(timeline, &numbering, &files.prv)? {
        Some(written) => written,
        None => write_through_spool(timeline, &numbering, &files.prv)?,
    };
    let undrawn = "ends of flows that do not lie within one process";
    findings.note_many(Code::RecordDropped, undrawn, usage.flow_ends, Position::Trace);

    let types = Declarations::new(definitions, &numbering, &usage, &mut findings);
    OutputFile::write(&pcf, types.text(definitions, &mut findings).as_bytes())?;
    OutputFile::write(&row, companions::row(definitions, &numbering, &mut findings).as_bytes())?;
    let counters = definitions.metrics.iter().zip(&numbering.metrics).enumerate();
    let counters = counters.filter(|&(index, (metric, _))| usage.metrics[index] && views::shows(metric.kind));
    let counters = counters.map(|(_, (metric, number))| (number.event_type, metric.name.as_str()));
    views::write(&files.views, |event_type| types.has(event_type), counters)?;
    Ok(Written { files: files.commit()?, findings })
}

/// Everything before the first record.
fn preamble(timeline: &Timeline, numbering: &Numbering, usage: &Usage) -> String {
    let definitions = timeline.definitions();
    let types = Declarations::new(definitions, numbering, usage, &mut Findings::default());
    let end = match timeline.declared_end(definitions.start_ns, usage.end) {
        DeclaredEnd::Near(end) | DeclaredEnd::AfterStates(end) => end,
        // A selection with no events still has its start.
        DeclaredEnd::Doubtful => usage.end.max(definitions.start_ns),
    };
    companions::preamble(definitions, numbering, end) + &companions::remarks(definitions, numbering, usage, &types)
}

/// `None` if the trace needs the spool.
fn write_in_windows(timeline: &Timeline, numbering: &Numbering, prv: &Path) -> Result<Option<(Usage, Findings)>> {
    // The preamble has to be written before it is certain, and a compressed one could not be corrected.
    if names::is_compressed(prv) || !windows::suits(timeline) {
        return Ok(None);
    }
    let definitions = timeline.definitions();
    let expected = Usage { end: definitions.end_ns.unwrap_or(0), ..Usage::new(definitions) };
    let guess = preamble(timeline, numbering, &expected);
    let mut sink = Sink::create(prv, guess.as_bytes())?;
    let Some((usage, findings)) = windows::write(timeline, numbering, &mut sink)? else { return Ok(None) };
    sink.finish_with_preamble(prv, guess.len(), preamble(timeline, numbering, &usage).as_bytes())?;
    Ok(Some((usage, findings)))
}

fn write_through_spool(timeline: &Timeline, numbering: &Numbering, prv: &Path) -> Result<(Usage, Findings)> {
    let definitions = timeline.definitions();
    let spool = Spool::new(timeline.context(), 1).for_streams(definitions.locations.len());
    let wanted = Wanted { links: relations::may_have_links(definitions), ..Wanted::MESSAGES };
    let (recorded, parts) = Relations::collect_with(timeline, wanted, |task| {
        ThreadRows::new(definitions, numbering, Some(spool.writer(task.order())))
    })?;
    let mut findings = relations::spool_messages(definitions, &recorded.messages, &spool)?;
    let mut usage = Usage::new(definitions);
    for (part, of_rows) in parts {
        usage.merge(part);
        findings.merge(of_rows);
    }
    relations::spool_links(definitions, numbering, &recorded.links, &spool, &mut usage)?;
    relations::spool_late_threads(definitions, &recorded.lifetimes, &spool)?;
    findings.merge(recorded.findings.clone());
    // Their spools give their part of the budget back.
    drop(recorded);

    let mut sink = Sink::create(prv, preamble(timeline, numbering, &usage).as_bytes())?;
    write_lines(timeline, numbering, &spool.finish()?, &mut sink)?;
    sink.finish()?;
    Ok((usage, findings))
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
