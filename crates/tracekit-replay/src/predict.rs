//! The predicted trace: the measured events at simulated times.
//!
//! A rank's schedule gives each replayed call its new bounds. Events inside a call are spread over it in proportion,
//! and those between calls keep their distances. The rank's other threads follow the master thread's clock.

use std::sync::Arc;

use tracekit_core::observer::Observer;
use tracekit_core::spool::raw::{self, Reader, Sorted, Spool};
use tracekit_core::{
    Batch, Cursor, Definitions, Event, EventKind, Events, Findings, LocationId, Result, Source, Timeline,
};

use crate::compile::{for_each_call, is_call_by_itself, replayed_call};

/// A call's measured and simulated bounds. Simulated times count from the start of the timeline.
#[derive(Clone, Copy)]
struct Slot {
    begin: u64,
    end: u64,
    new_begin: f64,
    new_end: f64,
}

impl Slot {
    /// Stands for the call before the first.
    fn origin(definitions: &Definitions) -> Self {
        Self { begin: definitions.start_ns, end: definitions.start_ns, new_begin: 0.0, new_end: 0.0 }
    }

    fn inside(&self, time: u64) -> f64 {
        let share = float(time.saturating_sub(self.begin)) / float((self.end - self.begin).max(1));
        self.new_begin + share * (self.new_end - self.new_begin)
    }

    fn after(&self, time: u64, burst_scale: f64) -> f64 {
        self.new_end + float(time.saturating_sub(self.end)) * burst_scale
    }
}

/// Times fit in 62 bits, and the signed conversion is one instruction.
#[inline(always)]
fn float(time: u64) -> f64 {
    time as i64 as f64
}

/// Each rank's calls, packed.
pub(crate) fn calls(timeline: &Timeline) -> Result<Sorted> {
    let definitions = timeline.definitions();
    let calls = Spool::new(timeline.context(), definitions.processes.len());
    timeline.map_tasks("scheduling", |task| {
        let mut writer = calls.writer(task.order());
        let has_master = |&rank: &u32| task.locations.contains(&definitions.processes[rank as usize].master().0);
        for rank in task.ranks.clone().filter(has_master) {
            for_each_call(timeline, rank, |call, steps| writer.push(rank as usize, &call.pack(steps)))?;
        }
        writer.finish()
    })?;
    calls.finish()
}

/// When each call of a simulated run begins and ends.
pub struct Schedule {
    /// By rank, as [`calls`] gives them.
    pub(crate) calls: Sorted,
    /// The simulator's log.
    pub(crate) steps: Sorted,
    pub(crate) burst_scale: f64,
    pub(crate) end_ns: u64,
}

impl Schedule {
    pub(crate) fn retime(self, measured: Timeline) -> Timeline {
        let (mut definitions, context) = (measured.definitions().clone(), measured.context().clone());
        definitions.end_ns = Some(self.end_ns);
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
        let location = &definitions.locations[location.index()];
        let [calls, steps] = [&self.calls, &self.steps].map(|by_rank| by_rank.reader(location.rank as usize));
        let (is_master, slot, burst_scale, end_ns) =
            (location.thread == 0, Slot::origin(definitions), self.burst_scale, self.end_ns);
        Clock { is_master, calls, steps, burst_scale, end_ns, slot, depth: 0, latest: 0.0 }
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
    is_master: bool,
    calls: Reader,
    steps: Reader,
    burst_scale: f64,
    end_ns: u64,
    /// The latest call to have begun.
    slot: Slot,
    /// How many replayed calls are open.
    depth: u32,
    latest: f64,
}

impl Clock {
    #[inline(always)]
    fn time_of(&mut self, event: &Event<'_>, definitions: &Definitions) -> Result<u64> {
        let time = if self.is_master { self.on_master(event, definitions)? } else { self.on_other(event.time)? };
        if time > self.latest {
            self.latest = time;
        }
        // Trailing states and other threads may outlast every master thread, which the run's end is taken from.
        Ok((definitions.start_ns + (self.latest + 0.5) as i64 as u64).min(self.end_ns))
    }

    /// Moves on to the rank's next call, if it has one.
    #[inline]
    fn next_slot(&mut self) -> Result<()> {
        let Some(&[begin, header, end]) = self.calls.next_record()? else { return Ok(()) };
        let new_begin = self.slot.after(begin, self.burst_scale);
        self.slot = Slot { begin, end, new_begin, new_end: new_begin };
        for _ in 0..raw::small(header) {
            self.slot.new_end =
                self.steps.next_record()?.map_or(new_begin, |end| f64::from_bits(end[0]).max(new_begin));
        }
        Ok(())
    }

    /// Counts calls, because their measured times may be equal.
    #[inline(always)]
    fn on_master(&mut self, event: &Event<'_>, definitions: &Definitions) -> Result<f64> {
        let is_replayed = |region| replayed_call(definitions, region).is_some();
        let enters = matches!(event.kind, EventKind::Enter(region) if is_replayed(region));
        if self.depth == 0 {
            if !enters && !is_call_by_itself(&event.kind) {
                return Ok(self.slot.after(event.time, self.burst_scale));
            }
            self.next_slot()?;
        }
        let leaves = matches!(event.kind, EventKind::Leave(region) if is_replayed(region));
        self.depth = self.depth + u32::from(enters) - u32::from(leaves);
        let is_over = (leaves && self.depth == 0) || matches!(event.kind, EventKind::Receive(_));
        Ok(if is_over { self.slot.new_end } else { self.slot.inside(event.time) })
    }

    fn on_other(&mut self, time: u64) -> Result<f64> {
        while self.calls.peek()?.is_some_and(|next| next[0] < time) {
            self.next_slot()?;
        }
        Ok(if time < self.slot.end { self.slot.inside(time) } else { self.slot.after(time, self.burst_scale) })
    }
}
