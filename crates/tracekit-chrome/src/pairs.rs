//! Joins the events that come in pairs: begins with their ends, and the steps of flows.
//!
//! A file need not be in order, so they are spooled by time and joined at its end.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use tracekit_core::spool::{Fields, Record, Sorted, Words};
use tracekit_core::{Code, Position, Result, limits};
use tracekit_spans::{Placement, Point, Recorder, Span, key_of_time, time_of_key};

/// Flows that have started and not ended. Past it, further ones are dropped.
const MOST_OPEN_FLOWS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Role {
    Begin,
    End,
    AsyncBegin,
    AsyncEnd,
    FlowStart,
    FlowStep,
    FlowEnd,
}

impl Role {
    /// In the order of the discriminants.
    const ALL: [Self; 7] =
        [Self::Begin, Self::End, Self::AsyncBegin, Self::AsyncEnd, Self::FlowStart, Self::FlowStep, Self::FlowEnd];
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Half {
    pub role: Role,
    pub time: i64,
    pub track: u32,
    pub name: u32,
    /// What it shares with its other half.
    pub key: u64,
    pub order: u64,
}

/// A key for [`Half::key`]. Two that are open at once collide about once in 10^19 times.
pub(crate) fn key_of(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Record for Half {
    fn pack(&self, words: &mut Words) {
        let fields = [self.name.into(), self.key, self.order];
        Fields { key: key_of_time(self.time), kind: self.role as u8, small: self.track, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key: time, kind, small: track, words: [name, key, order] } = Fields::read(record);
        Self { role: Role::ALL[usize::from(kind)], time: time_of_key(time), track, name: name as u32, key, order }
    }
}

/// Records the spans and flows. A span that never ends lasts until `last_time`.
pub(crate) fn join(halves: &Sorted<Half>, last_time: i64, path: &Path, recorder: &mut Recorder<'_>) -> Result<()> {
    let mut spans = OpenSpans::default();
    let mut flows = OpenFlows::default();
    halves.for_each(0, |half| match half.role {
        Role::Begin | Role::AsyncBegin => spans.begin(half),
        Role::End | Role::AsyncEnd => spans.end(half, path, recorder),
        Role::FlowStart | Role::FlowStep | Role::FlowEnd => flows.add(half, recorder),
    })?;
    recorder.part.findings.note_many(Code::UnclosedRegion, "", spans.count, Position::file(path));
    spans.stacks.into_values().flatten().try_for_each(|begin| record_span(begin, last_time, recorder))?;
    let unused = flows.open.values().filter(|half| half.role != Role::FlowStep).count() as u64;
    recorder.count_dropped("flows that lack a start or an end", flows.dropped + unused);
    Ok(())
}

#[derive(Default)]
struct OpenSpans {
    stacks: BTreeMap<u64, Vec<Half>>,
    count: u64,
}

impl OpenSpans {
    fn begin(&mut self, begin: Half) -> Result<()> {
        self.count += 1;
        limits::check("spans open at once", self.count, limits::CALL_DEPTH)?;
        self.stacks.entry(begin.key).or_default().push(begin);
        Ok(())
    }

    fn end(&mut self, end: Half, path: &Path, recorder: &mut Recorder<'_>) -> Result<()> {
        let Some(begin) = self.stacks.get_mut(&end.key).and_then(Vec::pop) else {
            recorder.part.findings.note(Code::MismatchedLeave, "a leave with no enter", Position::file(path));
            return Ok(());
        };
        self.count -= 1;
        if end.role == Role::AsyncEnd && self.stacks[&end.key].is_empty() {
            self.stacks.remove(&end.key);
        }
        record_span(begin, end.time, recorder)
    }
}

fn record_span(begin: Half, end: i64, recorder: &mut Recorder<'_>) -> Result<()> {
    let placement = if begin.role == Role::AsyncBegin { Placement::Detached } else { Placement::Nested };
    let span = Span { track: begin.track, name: begin.name, begin: begin.time, end, placement, correlation: None };
    recorder.span_at(begin.order, span, None)
}

/// Each step of a flow becomes an arrow from the one before.
#[derive(Default)]
struct OpenFlows {
    open: BTreeMap<u64, Half>,
    arrows: u64,
    dropped: u64,
}

impl OpenFlows {
    fn add(&mut self, half: Half, recorder: &mut Recorder<'_>) -> Result<()> {
        let earlier = self.open.remove(&half.key);
        // With equal times, the file's order may put an end before its start.
        let is_swapped = |earlier: Half| earlier.role == Role::FlowEnd && earlier.time == half.time;
        let goes_on = match (earlier, half.role) {
            (Some(end), Role::FlowStart) if is_swapped(end) => self.draw(half, end, recorder).map(|()| false)?,
            (Some(from), Role::FlowStep | Role::FlowEnd) if from.role != Role::FlowEnd => {
                self.draw(from, half, recorder)?;
                half.role == Role::FlowStep
            }
            _ => {
                self.dropped += u64::from(earlier.is_some_and(|earlier| earlier.role != Role::FlowStep));
                true
            }
        };
        if goes_on && self.open.len() < MOST_OPEN_FLOWS {
            self.open.insert(half.key, half);
        } else {
            self.dropped += u64::from(goes_on);
        }
        Ok(())
    }

    fn draw(&mut self, from: Half, to: Half, recorder: &mut Recorder<'_>) -> Result<()> {
        self.arrows += 1;
        recorder.point(from.track, from.time, Point::FlowBegin(self.arrows))?;
        recorder.point(to.track, to.time, Point::FlowEnd(self.arrows))
    }
}
