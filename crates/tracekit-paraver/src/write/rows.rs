//! From events to rows: the lines of the `.prv` as spool records, keyed by their time.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::legacy_activity::{Activity, ActivityTracker};
use tracekit_core::matcher::Message;
use tracekit_core::spool::raw::{Writer, header};
use tracekit_core::{
    Code, Collective, Definitions, Event, EventKind, Findings, LocationId, Members, MetricId, MpiCall, Position,
    RegionId, Result, Root, Samples, Value,
};

use super::held::HeldRows;
use super::numbering::{self, Numbering, TextId};
use crate::extrae::{self, state};

/// Then a [`Head`], and for each pair its type, with bit 32 set if the value is negative, and the value.
pub(super) const EVENTS: u8 = 0;
/// Then the end and the state.
pub(super) const STATE: u8 = 1;
/// Then the physical send, the receiving location, both receive times, the size and the tag.
pub(super) const MESSAGE: u8 = 2;

/// The third word of an [`EVENTS`] row: its call's text, and the state that begins with it unless the length is 0.
#[derive(Clone, Copy)]
pub(super) struct Head(pub(super) u64);

impl Head {
    #[inline(always)]
    pub(super) fn state_bits(state: u32, length: u64) -> Option<u64> {
        Some(u64::from(u8::try_from(state).ok()?) << 24 | u64::from(u32::try_from(length).ok()?) << 32)
    }

    pub(super) fn text(self) -> TextId {
        self.0 as u32 & 0xFF_FFFF
    }

    pub(super) fn state(self) -> usize {
        (self.0 >> 24) as u8 as usize
    }

    pub(super) fn state_length(self) -> u64 {
        self.0 >> 32
    }
}

const _: () = assert!(tracekit_core::limits::DEFINITIONS + 100 < 1 << 24);

pub(super) fn message_row(definitions: &Definitions, message: &Message) -> [u64; 8] {
    let Message { envelope, send, receive } = message;
    let left = match send.call.and_then(|region| definitions.mpi_call(region)) {
        Some(MpiCall::Sendrecv | MpiCall::Start) => send.begin,
        _ => send.end,
    };
    let (header, to) = (header(MESSAGE, 8, send.location.0), receive.location.0.into());
    [send.begin, header, left, to, receive.posted, receive.end, send.bytes, envelope.tag as u64]
}

/// What the rows use, so that the `.pcf` declares that and no more.
pub(super) struct Usage {
    pub(super) regions: Vec<bool>,
    pub(super) metrics: Vec<bool>,
    pub(super) labels: FxHashSet<(MetricId, u64)>,
    pub(super) end: u64,
}

impl Usage {
    pub(super) fn new(definitions: &Definitions) -> Self {
        let (regions, metrics) = (vec![false; definitions.regions.len()], vec![false; definitions.metrics.len()]);
        Self { regions, metrics, labels: FxHashSet::default(), end: 0 }
    }

    pub(super) fn merge(&mut self, other: Self) {
        let flags = self.regions.iter_mut().zip(other.regions).chain(self.metrics.iter_mut().zip(other.metrics));
        flags.for_each(|(ours, theirs)| *ours |= theirs);
        self.labels.extend(other.labels);
        self.end = self.end.max(other.end);
    }
}

/// Writes the rows of one task's locations.
pub(super) struct RowWriter<'a> {
    definitions: &'a Definitions,
    numbering: &'a Numbering,
    held: HeldRows<'a>,
    usage: Usage,
    findings: Findings,
}

impl<'a> RowWriter<'a> {
    pub(super) fn new(definitions: &'a Definitions, numbering: &'a Numbering, writer: Writer<'a>) -> Self {
        let (held, usage) = (HeldRows::new(writer), Usage::new(definitions));
        Self { definitions, numbering, held, usage, findings: Findings::default() }
    }

    pub(super) fn location(&mut self, location: LocationId) -> Thread<'a, '_> {
        let tracker = (!self.definitions.has_states()).then(|| ActivityTracker::new(self.definitions, location));
        let open = (tracker.is_some()).then_some((state::NOT_CREATED, 0));
        let (now, recorded, collectives, totals) = Default::default();
        Thread { rows: self, location, tracker, now, recorded, open, collectives, totals, counting: false }
    }

    pub(super) fn finish(self) -> Result<(Usage, Findings)> {
        self.held.finish().map(|()| (self.usage, self.findings))
    }
}

/// Writes the rows of one location.
pub(super) struct Thread<'a, 'r> {
    rows: &'r mut RowWriter<'a>,
    location: LocationId,
    /// `None` where the trace has states of its own.
    tracker: Option<ActivityTracker<'a>>,
    /// The time of the current instant, from the first event on.
    now: Option<u64>,
    /// The trace's own state.
    recorded: Option<u32>,
    /// The state whose row is not written yet, and when it began.
    open: Option<(u32, u64)>,
    /// The open collective calls, and when each began.
    collectives: Vec<(RegionId, u64)>,
    totals: FxHashMap<MetricId, i128>,
    counting: bool,
}

impl Thread<'_, '_> {
    #[inline(always)]
    pub(super) fn add(&mut self, event: &Event<'_>) -> Result<()> {
        let time = event.time;
        if self.now != Some(time) {
            self.advance(time)?;
        }
        if let Some(tracker) = &mut self.tracker {
            tracker.observe(&event.kind);
        }
        let (definitions, numbering) = (self.rows.definitions, self.rows.numbering);
        match event.kind {
            EventKind::Enter(region) => {
                self.rows.usage.regions[region.index()] = true;
                if let Some(MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_)) = definitions.mpi_call(region) {
                    self.collectives.push((region, time));
                }
                self.add_text(time, numbering.regions[region.index()].enter)
            }
            EventKind::Leave(region) => {
                self.collectives.pop_if(|call| call.0 == region);
                self.add_text(time, numbering.regions[region.index()].leave)
            }
            EventKind::State(state) => {
                self.recorded = state;
                Ok(())
            }
            EventKind::Collective(collective) => self.add_collective(time, &collective),
            EventKind::Samples(samples) => self.add_samples(time, samples),
            EventKind::Flush(true) => self.add_text(time, numbering::FLUSH_BEGINS),
            EventKind::Flush(false) => self.add_text(time, numbering::FLUSH_ENDS),
            EventKind::Tracing(true) => self.add_text(time, numbering::TRACING_ON),
            EventKind::Tracing(false) => self.add_text(time, numbering::TRACING_OFF),
            EventKind::RequestCancelled(_) => self.dropped("cancellation of a request", time),
            _ => Ok(()),
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let Some(now) = self.now else { return Ok(()) };
        if self.rows.numbering.marks_application {
            self.rows.held.begin_row(now, self.location, numbering::APPLICATION_ENDS);
        }
        self.close_instant(now, None)?;
        self.rows.usage.end = self.rows.usage.end.max(now);
        self.rows.held.let_go();
        Ok(())
    }

    #[inline(always)]
    fn advance(&mut self, time: u64) -> Result<()> {
        match self.now.replace(time) {
            Some(now) => return self.close_instant(now, self.state()),
            None if self.rows.numbering.marks_application => {
                self.rows.held.begin_row(time, self.location, numbering::APPLICATION_BEGINS);
            }
            None => {}
        }
        Ok(())
    }

    /// Like Extrae, writes no line for state 0.
    #[inline(always)]
    fn state(&self) -> Option<u32> {
        let Some(tracker) = &self.tracker else { return self.recorded };
        match tracker.current() {
            Activity::Idle => None,
            Activity::Computing => Some(state::RUNNING),
            Activity::Mpi(region) => Some(self.rows.numbering.regions[region.index()].state),
            Activity::Synchronising => Some(state::SYNCHRONIZATION),
            Activity::Flushing => Some(state::IO),
            Activity::Untraced => Some(state::TRACING_DISABLED),
        }
    }

    /// Ends the instant `now`, after which the location is in the state `next`.
    #[inline(always)]
    fn close_instant(&mut self, now: u64, next: Option<u32>) -> Result<()> {
        let held = &mut self.rows.held;
        if self.open.map(|open| open.0) != next {
            let ended = std::mem::replace(&mut self.open, next.map(|state| (state, now)));
            if let Some((state, since)) = ended.filter(|&(_, since)| since < now) {
                held.end_state(self.location, state, since, now);
            }
            held.begin_state();
        }
        held.end_instant()
    }

    #[inline(always)]
    fn add_text(&mut self, time: u64, text: TextId) -> Result<()> {
        self.rows.held.add_text(time, self.location, text)
    }

    #[cold]
    fn dropped(&mut self, what: &str, time: u64) -> Result<()> {
        self.rows.findings.note(Code::RecordDropped, what, Position::Event(self.location, time));
        Ok(())
    }

    /// The attributes belong on the call's entry line.
    fn add_collective(&mut self, time: u64, collective: &Collective) -> Result<()> {
        let Some(&(region, entered)) = self.collectives.last() else {
            return self.dropped("collective outside a collective call, as in MPI_Init", time);
        };
        let RowWriter { definitions, numbering, held, .. } = &mut *self.rows;
        let rank = definitions.rank_of(self.location);
        let alone = definitions.communicators[collective.communicator.index()].members == Members::EachAlone;
        let id = numbering.communicators[collective.communicator.index()] + if alone { rank.into() } else { 0 };
        let pairs = [
            [extrae::COLLECTIVE_SENT.into(), collective.sent],
            [extrae::COLLECTIVE_RECEIVED.into(), collective.received],
            [extrae::COLLECTIVE_COMMUNICATOR.into(), id],
            [extrae::COLLECTIVE_ROOT.into(), 1],
        ];
        let pairs = &pairs[..if collective.root == Root::Rank(rank) { 4 } else { 3 }];
        held.add_to_entry(entered, self.location, numbering.regions[region.index()].enter, pairs.as_flattened());
        Ok(())
    }

    fn add_samples(&mut self, time: u64, samples: Samples<'_>) -> Result<()> {
        for (metric, value) in samples.iter() {
            let (number, rows) = (self.rows.numbering.metrics[metric.index()], &mut *self.rows);
            rows.held.open_row(time, self.location)?;
            if number.as_increase && !std::mem::replace(&mut self.counting, true) && rows.numbering.marks_counter_set {
                rows.held.add_pair(extrae::COUNTER_SET, false, 1);
            }
            rows.usage.metrics[metric.index()] = true;
            if rows.definitions.metrics[metric.index()].labels.contains_key(&value.bits()) {
                rows.usage.labels.insert((metric, value.bits()));
            }
            let (mut whole, mut exact) = integer(value, number.decimals);
            if number.as_increase {
                whole -= self.totals.insert(metric, whole).unwrap_or(0);
            }
            let written = whole.clamp(i64::MIN.into(), u64::MAX.into());
            exact &= written == whole;
            if !exact {
                let what = "a metric was rounded to six decimals, or to the range of 64 bits";
                rows.findings.note(Code::ValueChanged, what, Position::Event(self.location, time));
            }
            rows.held.add_pair(number.event_type, written < 0, written as u64);
        }
        Ok(())
    }
}

/// The value times ten to the `decimals`, and whether that is exact.
#[inline]
fn integer(value: Value, decimals: i32) -> (i128, bool) {
    match value {
        Value::Unsigned(value) if decimals == 0 => (value.into(), true),
        Value::Signed(value) if decimals == 0 => (value.into(), true),
        _ => {
            let scale = 10_f64.powi(decimals);
            let whole = ((value.to_f64() * scale).round() as i128).clamp(i64::MIN.into(), i64::MAX.into());
            (whole, whole as f64 / scale == value.to_f64())
        }
    }
}
