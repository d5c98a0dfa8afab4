//! The function files (`.f.<n>`): one location's enters, leaves and counter values.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tracekit_core::collectives::Grouper;
use tracekit_core::matcher::Matcher;
use tracekit_core::spool::raw::{self, Sorted, Spool, Writer};
use tracekit_core::{
    Code, Definitions, Event, EventKind, LocationId, MetricId, MetricKind, Position, RegionId, Result, Samples,
    Timeline, Value, ValueType,
};

use super::files::{ComponentFile, Report};
use super::ids::{self, Ids};
use super::statistics::Spread;
use crate::clock::{Clock, Stamper};
use crate::record::{Cell, Kind};

/// What a `counter_value` record holds.
const MOST_COUNTERS: usize = u8::MAX as usize;

/// Also returns the fields of each function profile, in the one partition of a spool.
pub(super) fn write(
    timeline: &Timeline,
    ids: &Ids,
    paths: &[PathBuf],
    matcher: &Matcher,
    grouper: &Grouper,
) -> Result<(Report, Sorted)> {
    let profiles = Spool::new(timeline.context(), 1);
    let reports = timeline.map_tasks("writing", |task| {
        let (mut messages, mut collectives) = (matcher.recorder(task), grouper.recorder(task));
        let (mut report, mut profile_writer) = (Report::default(), profiles.writer(task.order()));
        for location in task.locations() {
            messages.begin_location(location);
            collectives.begin_location(location);
            let file = ComponentFile::new(&paths[location.index()]);
            let (mut writer, mut stamper) =
                (LocationWriter::new(timeline.definitions(), ids, location, file), Stamper::default());
            timeline.scan(location, |batch| {
                for Event { time, kind } in batch.iter() {
                    let event = Event { time: stamper.stamp(time)?, kind };
                    writer.add(&event);
                    messages.observe(&event)?;
                    collectives.observe(&event)?;
                }
                writer.file.spill()
            })?;
            report.merge(writer.finish(&mut profile_writer)?);
        }
        // The recorder's positions are in ticks, so only its counts are kept.
        let found = messages.finish()?;
        for (code, detail) in [(Code::UnfinishedRequest, "receive"), (Code::ReceiveWithoutPost, "")] {
            report.findings.note_many(code, detail, found.count(code), Position::Trace);
        }
        collectives.finish()?;
        profile_writer.finish().map(|()| report)
    })?;
    let mut report = Report::default();
    reports.into_iter().for_each(|part| report.merge(part));
    Ok((report, profiles.finish()?))
}

#[derive(Default)]
struct Profile {
    calls: u64,
    /// How many of its calls are open.
    open: u32,
    exclusive: Spread,
    inclusive: Spread,
}

struct OpenCall {
    /// Index into [`LocationWriter::profiles`].
    profile: usize,
    begin: u64,
    in_children: u64,
}

/// What STF has no place for.
#[derive(Clone, Copy)]
enum Loss {
    State,
    Request,
    Flush,
    Tracing,
    Sample,
}

const LOSSES: [(Code, &str); 5] = [
    (Code::RecordDropped, "states"),
    (Code::RecordDropped, "posts, completions and cancellations of requests"),
    (Code::RecordDropped, "flushes of the tracer's buffer"),
    (Code::RecordDropped, "switches of tracing on and off"),
    (Code::ValueChanged, "samples outside their counter's type"),
];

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
    stack: Vec<OpenCall>,
    profile_of: FxHashMap<RegionId, usize>,
    profiles: Vec<(RegionId, Profile)>,
    /// The sums of counters that the model holds as increments.
    totals: FxHashMap<MetricId, u64>,
    /// For each [`Loss`], its count and first ticks.
    losses: [(u64, u64); LOSSES.len()],
}

impl<'a> LocationWriter<'a> {
    fn new(definitions: &'a Definitions, ids: &Ids, location: LocationId, file: ComponentFile<'a>) -> Self {
        let (report, written, unwritten, stack, profile_of, profiles, totals, losses) = Default::default();
        let willy = ids.willy(location);
        Self {
            definitions,
            location,
            willy,
            file,
            report,
            written,
            unwritten,
            stack,
            profile_of,
            profiles,
            totals,
            losses,
        }
    }

    /// The event's time is in ticks.
    #[inline(always)]
    fn add(&mut self, &Event { time: ticks, kind }: &Event<'_>) {
        match kind {
            EventKind::Enter(region) => return self.enter(ticks, region),
            EventKind::Leave(_) => return self.leave(ticks),
            EventKind::Samples(samples) => return self.sample(ticks, samples),
            EventKind::State(Some(_)) => self.lose(Loss::State, ticks),
            EventKind::ReceivePosted(_) | EventKind::RequestCompleted(_) | EventKind::RequestCancelled(_) => {
                self.lose(Loss::Request, ticks);
            }
            EventKind::Flush(true) => self.lose(Loss::Flush, ticks),
            EventKind::Tracing(_) => self.lose(Loss::Tracing, ticks),
            _ => {}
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
        let cells = [Cell::Number(self.step_to(ticks)), Cell::Number(self.willy), Cell::Text("")];
        self.file.records.put(Kind::Comment, &cells);
    }

    #[inline(always)]
    fn lose(&mut self, loss: Loss, ticks: u64) {
        let (count, first) = &mut self.losses[loss as usize];
        *first = if *count == 0 { ticks } else { *first };
        *count += 1;
    }

    #[inline(always)]
    fn enter(&mut self, ticks: u64, region: RegionId) {
        let fields = [self.step_to(ticks), self.willy, ids::function(region)];
        self.file.records.put_numbers(Kind::Enter, fields);
        let profile = *self.profile_of.entry(region).or_insert_with(|| {
            self.profiles.push((region, Profile::default()));
            self.profiles.len() - 1
        });
        self.profiles[profile].1.open += 1;
        self.stack.push(OpenCall { profile, begin: Clock::USUAL.floor(ticks), in_children: 0 });
    }

    #[inline(always)]
    fn leave(&mut self, ticks: u64) {
        let fields = [self.step_to(ticks), self.willy];
        self.file.records.put_numbers(Kind::Leave, fields);
        let Some(call) = self.stack.pop() else { return };
        let (profile, duration) = (&mut self.profiles[call.profile].1, Clock::USUAL.floor(ticks) - call.begin);
        (profile.calls, profile.open) = (profile.calls + 1, profile.open - 1);
        profile.exclusive.add(duration - call.in_children);
        // A recursive call adds inclusive time once.
        if profile.open == 0 {
            profile.inclusive.add(duration);
        }
        if let Some(caller) = self.stack.last_mut() {
            caller.in_children += duration;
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
            self.lose(Loss::Sample, ticks);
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

    fn finish(mut self, profiles: &mut Writer<'_>) -> Result<Report> {
        if let Some(ticks) = self.unwritten.filter(|&ticks| Some(Clock::USUAL.floor(ticks)) > self.written) {
            self.mark(ticks);
        }
        let mut report = self.report;
        for (region, Profile { calls, exclusive, inclusive, .. }) in self.profiles {
            let head = [self.location.0.into(), raw::header(0, 11, 0), self.willy, ids::function(region), calls];
            let times = [exclusive, inclusive].map(|spread| [spread.min, spread.max, spread.sum]);
            profiles.push_with(0, |words| words.extend(head.iter().chain(times.as_flattened())))?;
            report.counts.calls += calls;
        }
        for ((code, what), (count, first)) in LOSSES.into_iter().zip(self.losses) {
            report.findings.note_many(code, what, count, Position::Event(self.location, Clock::USUAL.ns(first)));
        }
        report.end = self.written.unwrap_or(0);
        report.types = self.file.finish()?;
        Ok(report)
    }
}
