//! The predicted trace: the measured events at simulated times.
//!
//! The simulator logs when each location passes its anchors: the bounds of calls and of waits, and the changes of
//! pace. Events between two anchors are spread over the new distance in proportion. A location that is not replayed,
//! such as a sensor, follows its master's clock.

use std::sync::Arc;

use tracekit_core::observer::Observer;
use tracekit_core::spool::{Fields, Reader, Record, Sorted, Spool, Words};
use tracekit_core::{
    Activity, Batch, Cursor, Definitions, Event, EventKind, Events, Findings, LocationId, Result, Source, Timeline,
    state,
};

use crate::compile::{Compiled, is_call_by_itself, is_replayed};
use crate::measure::is_pause;
use crate::network::Machine;
use crate::op::Edge;
use crate::results::rank_ends;
use crate::simulate::{Outcome, simulate};

/// A measured time, and the simulated clock there, which counts from the run's origin.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    pub edge: Edge,
    pub time: u64,
    pub clock: f64,
}

/// Clocks are not negative, so their bits sort as they do.
impl Record for Anchor {
    #[inline]
    fn pack(&self, words: &mut Words) {
        Fields { key: self.clock.to_bits(), kind: 0, small: self.edge.to_word() as u32, words: [self.time] }
            .write(words);
    }

    #[inline]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words: [time], .. } = Fields::read(record);
        Self { edge: Edge::from_word(small.into()), time, clock: f64::from_bits(key) }
    }
}

/// When everything happens in a simulated run.
pub struct Schedule {
    /// By location.
    anchors: Sorted<Anchor>,
    burst_scale: f64,
    origin_ns: u64,
    /// By rank.
    ends_ns: Vec<u64>,
}

impl Schedule {
    /// The tapes must have anchors.
    pub(crate) fn simulate(timeline: &Timeline, compiled: &Compiled, machine: &Machine<'_>) -> Result<(Outcome, Self)> {
        let definitions = timeline.definitions();
        let anchors = Spool::new(timeline.context(), definitions.locations.len());
        let mut log = anchors.writer(0);
        timeline.context().progress().begin("replaying", 1);
        let outcome = simulate(timeline, compiled, machine, Some(&mut log))?;
        log.finish()?;
        let schedule = Self {
            anchors: anchors.finish()?,
            burst_scale: machine.burst_scale,
            origin_ns: compiled.run.origin_ns,
            ends_ns: rank_ends(definitions, &compiled.run, &outcome)?,
        };
        Ok((outcome, schedule))
    }

    pub(crate) fn retime(self, measured: Timeline) -> Timeline {
        let context = measured.context().clone();
        let mut definitions = measured.definitions().clone();
        definitions.end_ns = Some(self.ends_ns.iter().copied().fold(self.origin_ns, u64::max));
        Timeline::new(Predicted { measured, definitions, schedule: self }, &context)
    }

    /// Watches a scan of the measured run, and shows `inner` the `wanted` locations at their simulated times, with no
    /// more than [`tracekit_core::Detail::CALLS`].
    pub fn observer<'a, O: Observer + 'a>(
        &'a self,
        definitions: &'a Definitions,
        wanted: impl Fn(LocationId) -> bool + Send + 'a,
        inner: O,
    ) -> impl Observer<Output = O::Output> + 'a {
        Retiming { schedule: self, definitions, wanted, inner, clock: None, output: Batch::default() }
    }

    fn clock(&self, definitions: &Definitions, location: LocationId) -> Clock {
        let rank = definitions.rank_of(location) as usize;
        let is_replayed = !self.anchors.is_empty(location.index());
        let source = if is_replayed { location } else { definitions.processes[rank].master() };
        Clock {
            is_replayed,
            anchors: self.anchors.reader(source.index()),
            burst_scale: self.burst_scale,
            origin_ns: self.origin_ns,
            end_ns: self.ends_ns[rank],
            passed: Anchor { edge: Edge::BetweenCalls, time: self.origin_ns, clock: 0.0 },
            depth: 0,
            latest: 0.0,
        }
    }
}

struct Retiming<'a, F, O> {
    schedule: &'a Schedule,
    definitions: &'a Definitions,
    wanted: F,
    inner: O,
    clock: Option<Clock>,
    output: Batch,
}

impl<F: Fn(LocationId) -> bool + Send, O: Observer> Observer for Retiming<'_, F, O> {
    type Output = O::Output;

    fn begin_location(&mut self, location: LocationId) {
        if (self.wanted)(location) {
            self.clock = Some(self.schedule.clock(self.definitions, location));
            self.inner.begin_location(location);
        }
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let Some(clock) = &mut self.clock else { return Ok(()) };
        self.output.clear();
        for event in batch.iter() {
            let is_communication = is_call_by_itself(&event.kind) || matches!(event.kind, EventKind::ReceivePosted(_));
            if !is_communication {
                self.output.push(clock.time_of(&event, self.definitions)?, event.kind);
            } else if clock.depth == 0 {
                self.output.push(clock.time_of(&event, self.definitions)?, EventKind::Mark);
            }
        }
        self.inner.observe(&self.output)
    }

    fn end_location(&mut self) -> Result<()> {
        if self.clock.take().is_some() {
            self.inner.end_location()?;
        }
        Ok(())
    }

    fn finish(self) -> Result<O::Output> {
        self.inner.finish()
    }
}

struct Predicted {
    measured: Timeline,
    definitions: Definitions,
    schedule: Schedule,
}

impl Source for Predicted {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, id: LocationId) -> Result<Box<dyn Cursor>> {
        let clock = self.schedule.clock(&self.definitions, id);
        Ok(Box::new(Retimed { events: self.measured.events(id)?, input: Batch::default(), clock, source: self }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.measured.weight(location)
    }

    fn findings(&self) -> Findings {
        self.measured.findings()
    }
}

struct Retimed {
    source: Arc<Predicted>,
    events: Events,
    input: Batch,
    clock: Clock,
}

impl Cursor for Retimed {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        let more = self.events.next(&mut self.input)?;
        for event in self.input.iter() {
            batch.push(self.clock.time_of(&event, &self.source.definitions)?, event.kind);
        }
        Ok(more)
    }
}

/// Maps one location's times.
struct Clock {
    is_replayed: bool,
    anchors: Reader<Anchor>,
    burst_scale: f64,
    origin_ns: u64,
    /// Of the rank.
    end_ns: u64,
    /// The latest anchor.
    passed: Anchor,
    /// How many replayed calls are open.
    depth: u32,
    latest: f64,
}

impl Clock {
    #[inline(always)]
    fn time_of(&mut self, event: &Event<'_>, definitions: &Definitions) -> Result<u64> {
        let clock = if self.is_replayed {
            self.on_replayed(event, definitions)?
        } else {
            self.pass_while(|next| next.time < event.time)?;
            self.between_anchors(event.time)?
        };
        if clock > self.latest {
            self.latest = clock;
        }
        // Trailing states and idle threads may outlast the rank's work.
        Ok(self.origin_ns.saturating_add((self.latest + 0.5) as u64).min(self.end_ns))
    }

    /// Counts calls, because their measured times may be equal.
    #[inline(always)]
    fn on_replayed(&mut self, event: &Event<'_>, definitions: &Definitions) -> Result<f64> {
        let enters = matches!(event.kind, EventKind::Enter(region) if is_replayed(definitions.role(region)));
        let leaves = matches!(event.kind, EventKind::Leave(region) if is_replayed(definitions.role(region)));
        if self.depth == 0 {
            if !enters && !is_call_by_itself(&event.kind) {
                let is_after_wait = follows_waits(&event.kind, definitions);
                let is_past = |next: &Anchor| next.time < event.time || next.time == event.time && is_after_wait;
                self.pass_while(|next| next.edge == Edge::BetweenCalls && is_past(next))?;
                return self.between_anchors(event.time);
            }
            self.pass_while(|next| next.edge == Edge::BetweenCalls)?;
            self.pass()?;
        }
        self.depth = self.depth + u32::from(enters) - u32::from(leaves);
        let call_begin = self.passed.clock;
        if self.depth == 0 {
            self.pass()?;
            let is_at_end = leaves || matches!(event.kind, EventKind::Receive(_));
            return Ok(if is_at_end { self.passed.clock } else { call_begin });
        }
        match self.anchors.peek()? {
            Some(call_end) if matches!(event.kind, EventKind::Receive(_)) => Ok(call_end.clock),
            _ => self.between_anchors(event.time),
        }
    }

    #[inline(always)]
    fn pass(&mut self) -> Result<()> {
        self.passed = self.anchors.next_record()?.unwrap_or(self.passed);
        Ok(())
    }

    #[inline(always)]
    fn pass_while(&mut self, is_past: impl Fn(&Anchor) -> bool) -> Result<()> {
        while self.anchors.peek()?.is_some_and(|next| is_past(&next)) {
            self.pass()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn between_anchors(&mut self, time: u64) -> Result<f64> {
        let passed = self.passed;
        let elapsed = time.saturating_sub(passed.time) as f64;
        let scale = match self.anchors.peek()? {
            Some(next) => (next.clock - passed.clock) / next.time.saturating_sub(passed.time).max(1) as f64,
            None => self.burst_scale,
        };
        Ok(passed.clock + elapsed * scale)
    }
}

/// Whether the event comes after a wait of the same instant, which a replay may make longer. The end of work does not.
#[inline(always)]
fn follows_waits(kind: &EventKind<'_>, definitions: &Definitions) -> bool {
    match *kind {
        EventKind::Enter(region) => !is_pause(Activity::Computing.entering(definitions.role(region))),
        EventKind::Leave(region) => is_pause(Activity::Computing.entering(definitions.role(region))),
        EventKind::State(state) => state == Some(state::RUNNING),
        _ => false,
    }
}
