//! The predicted trace: the measured events at simulated times.
//!
//! A rank's schedule gives each replayed call its new bounds. Events inside a call are spread over it in proportion,
//! and those between calls keep their distances. The rank's other threads follow the master thread's clock.

use std::sync::Arc;

use tracekit_core::spool::{self, Reader, Sorted, Spool};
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

    fn pack(&self) -> [u64; 5] {
        [self.begin, spool::header(0, 5, 0), self.end, self.new_begin.to_bits(), self.new_end.to_bits()]
    }

    fn unpack(record: &[u64]) -> Self {
        Self {
            begin: record[0],
            end: record[2],
            new_begin: f64::from_bits(record[3]),
            new_end: f64::from_bits(record[4]),
        }
    }

    fn inside(&self, time: u64) -> f64 {
        let share = time.saturating_sub(self.begin) as f64 / (self.end - self.begin).max(1) as f64;
        self.new_begin + share * (self.new_end - self.new_begin)
    }

    fn after(&self, time: u64, burst_scale: f64) -> f64 {
        self.new_end + time.saturating_sub(self.end) as f64 * burst_scale
    }
}

/// Each rank's [`Slot`]s, from the simulator's log of `steps`.
pub(crate) fn schedule(timeline: &Timeline, steps: &Sorted, burst_scale: f64) -> Result<Sorted> {
    let slots = Spool::new(timeline.context(), steps.partitions());
    timeline.map_tasks("scheduling", |task| {
        let (definitions, mut writer) = (timeline.definitions(), slots.writer(task.order()));
        let has_master = |&rank: &u32| task.locations.contains(&definitions.processes[rank as usize].master().0);
        for rank in task.ranks.clone().filter(has_master) {
            let (mut ends, mut slot) = (steps.reader(rank as usize), Slot::origin(definitions));
            for_each_call(timeline, rank, |call, steps| {
                let new_begin = slot.after(call.begin, burst_scale);
                slot = Slot { begin: call.begin, end: call.end, new_begin, new_end: new_begin };
                for _ in 0..steps {
                    slot.new_end = ends.next_record()?.map_or(new_begin, |end| f64::from_bits(end[0]).max(new_begin));
                }
                writer.push(rank as usize, &slot.pack())
            })?;
        }
        writer.finish()
    })?;
    slots.finish()
}

pub(crate) fn retime(measured: Timeline, schedule: Sorted, burst_scale: f64, end_ns: u64) -> Timeline {
    let (mut definitions, context) = (measured.definitions().clone(), measured.context().clone());
    definitions.end_ns = Some(end_ns);
    Timeline::new(Predicted { measured, definitions, schedule, burst_scale }, &context)
}

struct Predicted {
    measured: Timeline,
    definitions: Definitions,
    schedule: Sorted,
    burst_scale: f64,
}

impl Source for Predicted {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, id: LocationId) -> Result<Box<dyn Cursor>> {
        let location = &self.definitions.locations[id.index()];
        let clock = Clock {
            is_master: location.thread == 0,
            slots: self.schedule.reader(location.rank as usize),
            slot: Slot::origin(&self.definitions),
            depth: 0,
            latest: 0.0,
        };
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
        let Definitions { start_ns, end_ns, .. } = self.source.definitions;
        for event in self.input.iter() {
            let time = start_ns.saturating_add(self.clock.time_of(&event, &self.source)?.round() as u64);
            // Trailing states and other threads may outlast every master thread, which the run's end is taken from.
            batch.push(end_ns.map_or(time, |end| time.min(end)), event.kind);
        }
        Ok(more)
    }
}

/// Maps one location's times.
struct Clock {
    is_master: bool,
    slots: Reader,
    /// The latest call to have begun.
    slot: Slot,
    /// How many replayed calls are open.
    depth: u32,
    latest: f64,
}

impl Clock {
    fn time_of(&mut self, event: &Event<'_>, source: &Predicted) -> Result<f64> {
        let time = if self.is_master { self.on_master(event, source)? } else { self.on_other(event.time, source)? };
        self.latest = self.latest.max(time);
        Ok(self.latest)
    }

    /// Counts calls, because their measured times may be equal.
    fn on_master(&mut self, event: &Event<'_>, source: &Predicted) -> Result<f64> {
        let is_replayed = |region| replayed_call(&source.definitions, region).is_some();
        let enters = matches!(event.kind, EventKind::Enter(region) if is_replayed(region));
        if self.depth == 0 {
            if !enters && !is_call_by_itself(&event.kind) {
                return Ok(self.slot.after(event.time, source.burst_scale));
            }
            self.slot = self.slots.next_record()?.map_or(self.slot, Slot::unpack);
        }
        let leaves = matches!(event.kind, EventKind::Leave(region) if is_replayed(region));
        self.depth = self.depth + u32::from(enters) - u32::from(leaves);
        let is_over = (leaves && self.depth == 0) || matches!(event.kind, EventKind::Receive(_));
        Ok(if is_over { self.slot.new_end } else { self.slot.inside(event.time) })
    }

    fn on_other(&mut self, time: u64, source: &Predicted) -> Result<f64> {
        while self.slots.peek()?.is_some_and(|next| next[0] < time) {
            self.slot = self.slots.next_record()?.map_or(self.slot, Slot::unpack);
        }
        Ok(if time < self.slot.end { self.slot.inside(time) } else { self.slot.after(time, source.burst_scale) })
    }
}
