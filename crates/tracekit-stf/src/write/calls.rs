//! The function files (`.f.<n>`): one location's enters, leaves and counter values.

use std::path::PathBuf;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tracekit_core::relations::{Recorded, Recording, Relations, Wanted};
use tracekit_core::spool::{Sorted, Spool, Writer};
use tracekit_core::text::losses::Losses;
use tracekit_core::walker::{Frame, Step, Visitor, Walker};
use tracekit_core::{
    Code, Definitions, Event, EventKind, LocationId, MetricId, MetricKind, Position, RegionId, Result, Samples, Task,
    Timeline, Value, ValueType,
};

use super::files::{ComponentFile, Report};
use super::ids::{self, Ids};
use super::irecvs::Irecvs;
use super::statistics::{FunctionProfile, Spread};
use crate::clock::{Clock, Stamper};
use crate::record::{Cell, Kind, remark};

/// What a `counter_value` record holds.
const MOST_COUNTERS: usize = u8::MAX as usize;

/// What writing the function files leaves for the other components. All times are ticks.
pub(super) struct WrittenCalls {
    pub(super) report: Report,
    /// In one partition.
    pub(super) profiles: Sorted<FunctionProfile>,
    pub(super) relations: Relations,
}

pub(super) fn write(timeline: &Timeline, ids: &Ids, paths: &[PathBuf]) -> Result<WrittenCalls> {
    let recording = Recording::new(timeline, Wanted { links: false, ..Wanted::ALL });
    let profiles = Spool::new(timeline.context(), 1);
    let parts = timeline.map_tasks("writing", |task| write_task(timeline, ids, paths, task, &recording, &profiles))?;
    let (reports, recorded): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let relations = recording.finish(recorded)?;
    let mut report = Report::default();
    reports.into_iter().for_each(|part| report.merge(part));
    // The positions of these are in ticks, so only the counts are kept.
    for (code, detail) in [(Code::UnfinishedRequest, "receive"), (Code::ReceiveWithoutPost, "")] {
        report.findings.note_many(code, detail, relations.findings.count(code), Position::Trace);
    }
    Ok(WrittenCalls { report, profiles: profiles.finish()?, relations })
}

fn write_task(
    timeline: &Timeline,
    ids: &Ids,
    paths: &[PathBuf],
    task: &Task,
    recording: &Recording,
    profiles: &Spool<FunctionProfile>,
) -> Result<(Report, Recorded)> {
    let mut recorder = recording.recorder(task);
    let mut profile_writer = profiles.writer(task.order());
    let mut report = Report::default();
    for location in task.locations() {
        let file = ComponentFile::new(&paths[location.index()]);
        let mut writer = LocationWriter::new(timeline.definitions(), ids, location, file);
        let mut walker = Walker::new(timeline.definitions(), location);
        let mut stamper = Stamper::default();
        recorder.begin_location(location);
        timeline.scan(location, |batch| {
            for Event { time, kind } in batch.iter() {
                walker.step(Event { time: stamper.stamp(time)?, kind }, |step, walker| {
                    writer.add(step, walker);
                    recorder.visit(step, walker)
                })?;
            }
            writer.file.spill()
        })?;
        recorder.end_location(&walker)?;
        report.merge(writer.finish(&mut profile_writer)?);
    }
    profile_writer.finish()?;
    Ok((report, recorder.finish()?))
}

/// The calls of one function on one location.
#[derive(Default)]
struct Tally {
    calls: u64,
    /// How many of them are open.
    open: u32,
    exclusive: Spread,
    inclusive: Spread,
}

struct LocationWriter<'a> {
    definitions: &'a Definitions,
    location: LocationId,
    willy: u64,
    file: ComponentFile<'a>,
    report: Report,
    /// The ticks of the last record.
    written: Option<u64>,
    /// The ticks of the last event, if it left no record here.
    unwritten: Option<u64>,
    /// In the order that the functions were first entered.
    tallies: IndexMap<RegionId, Tally, FxBuildHasher>,
    /// For each open call, the index of its tally and the time in its callees. The walker's sums have event bits.
    open_calls: Vec<(usize, u64)>,
    irecvs: Irecvs,
    /// The sums of counters that the model holds as increments.
    totals: FxHashMap<MetricId, u64>,
    losses: Losses,
}

impl<'a> LocationWriter<'a> {
    fn new(definitions: &'a Definitions, ids: &Ids, location: LocationId, file: ComponentFile<'a>) -> Self {
        Self {
            definitions,
            location,
            willy: ids.willy(location),
            file,
            report: Report::default(),
            written: None,
            unwritten: None,
            tallies: IndexMap::default(),
            open_calls: Vec::new(),
            irecvs: Irecvs::default(),
            totals: FxHashMap::default(),
            losses: Losses::new(location),
        }
    }

    #[inline(always)]
    fn add(&mut self, step: &Step<'_>, walker: &Walker<'_>) {
        let ticks = step.time;
        if let Some(call) = self.irecvs.observe(step, walker.stack()) {
            self.comment(ticks, &format!("{}{call}", remark::NO_POST));
        }
        match step.kind {
            EventKind::Enter(region) => return self.enter(ticks, region),
            EventKind::Leave(_) => return self.leave(ticks, walker.stack().left()),
            EventKind::Samples(samples) => return self.sample(ticks, samples),
            // These go into files of their own.
            EventKind::Send(_) | EventKind::Receive(_) | EventKind::Collective(_) => {}
            EventKind::Mark
            | EventKind::State(_)
            | EventKind::ReceivePosted(_)
            | EventKind::RequestCompleted(_)
            | EventKind::RequestCancelled(_)
            | EventKind::Flush(_)
            | EventKind::Tracing(_)
            | EventKind::Thread(_)
            | EventKind::Device(_)
            | EventKind::OneSided(_)
            | EventKind::File(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => self.losses.drop_event(Clock::USUAL.ns(ticks), &step.kind),
        }
        if self.written.is_none() { self.mark(ticks) } else { self.unwritten = Some(ticks) }
    }

    /// Returns the `time` field of the record that must follow.
    #[inline(always)]
    fn step_to(&mut self, ticks: u64) -> u64 {
        (self.written, self.unwritten) = (Some(ticks), None);
        self.file.records.step_to(ticks)
    }

    /// An empty comment keeps the location's first or last time.
    fn mark(&mut self, ticks: u64) {
        self.comment(ticks, "");
    }

    fn comment(&mut self, ticks: u64, text: &str) {
        let cells = [Cell::Number(self.step_to(ticks)), Cell::Number(self.willy), Cell::Text(text)];
        self.file.records.put(Kind::Comment, &cells);
    }

    #[inline(always)]
    fn enter(&mut self, ticks: u64, region: RegionId) {
        let fields = [self.step_to(ticks), self.willy, ids::function(region)];
        self.file.records.put_numbers(Kind::Enter, fields);
        let tally = self.tallies.entry(region);
        self.open_calls.push((tally.index(), 0));
        tally.or_default().open += 1;
    }

    #[inline(always)]
    fn leave(&mut self, ticks: u64, call: &Frame) {
        let fields = [self.step_to(ticks), self.willy];
        self.file.records.put_numbers(Kind::Leave, fields);
        let Some((tally, in_callees)) = self.open_calls.pop() else { return };
        let tally = &mut self.tallies[tally];
        let duration = Clock::USUAL.floor(ticks) - Clock::USUAL.floor(call.begin);
        tally.calls += 1;
        tally.open -= 1;
        tally.exclusive.add(duration - in_callees);
        // A recursive call adds inclusive time once.
        if tally.open == 0 {
            tally.inclusive.add(duration);
        }
        if let Some((_, in_callees)) = self.open_calls.last_mut() {
            *in_callees += duration;
        }
    }

    fn sample(&mut self, ticks: u64, Samples(samples): Samples<'_>) {
        let (mut values, mut counters) = ([0; MOST_COUNTERS], [0; MOST_COUNTERS]);
        for part in samples.chunks(MOST_COUNTERS) {
            for (column, (metric, value)) in Samples(part).iter().enumerate() {
                (values[column], counters[column]) = (self.counter_bits(ticks, metric, value), ids::counter(metric));
            }
            let (values, counters) = (Cell::Column(&values[..part.len()]), Cell::Column(&counters[..part.len()]));
            let cells = [Cell::Number(self.step_to(ticks)), Cell::Number(self.willy), values, counters];
            self.file.records.put(Kind::CounterValue, &cells);
            self.report.counts.counters += 1;
        }
    }

    fn counter_bits(&mut self, ticks: u64, id: MetricId, value: Value) -> u64 {
        let metric = &self.definitions.metrics[id.index()];
        let (bits, is_exact) = match (metric.value_type, value) {
            (ValueType::Float, _) => (value.to_f64().to_bits(), true),
            (ValueType::Unsigned, Value::Signed(signed)) => (signed.max(0) as u64, signed >= 0),
            (ValueType::Signed, Value::Unsigned(unsigned)) => {
                (unsigned.min(i64::MAX as u64), unsigned <= i64::MAX as u64)
            }
            (ValueType::Unsigned, Value::Float(float)) => (float as u64, false),
            (ValueType::Signed, Value::Float(float)) => (float as i64 as u64, false),
            _ => (value.bits(), true),
        };
        if !is_exact {
            self.losses.note(Code::ValueChanged, "samples outside their counter's type", Clock::USUAL.ns(ticks));
        }
        if metric.kind != MetricKind::Increment {
            return bits;
        }
        let total = self.totals.entry(id).or_default();
        *total = match metric.value_type {
            ValueType::Float => (f64::from_bits(*total) + f64::from_bits(bits)).to_bits(),
            _ => total.wrapping_add(bits),
        };
        *total
    }

    fn finish(mut self, profiles: &mut Writer<'_, FunctionProfile>) -> Result<Report> {
        if let Some(ticks) = self.unwritten.filter(|&ticks| Some(Clock::USUAL.floor(ticks)) > self.written) {
            self.mark(ticks);
        }
        let mut report = self.report;
        for (region, Tally { calls, exclusive, inclusive, .. }) in self.tallies {
            let function = ids::function(region);
            let profile =
                FunctionProfile { location: self.location, willy: self.willy, function, calls, exclusive, inclusive };
            profiles.push(0, &profile)?;
            report.counts.calls += calls;
        }
        report.findings.merge(self.losses.finish());
        report.end = self.written.unwrap_or(0);
        report.types = self.file.finish()?;
        Ok(report)
    }
}
