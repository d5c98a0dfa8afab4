//! The efficiencies inside each region.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tracekit_core::counters::{Count, Counters};
use tracekit_core::observer::{Observer, scan};
use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, Batch, Definitions, Event, EventKind, Events, LocationId, RegionId, RegionRole, Result, Timeline,
};

use super::Run;
use super::stopwatch::{Work, WorkCounter};
use crate::efficiency::ratio;

/// The efficiencies of the time inside one region, with all that it calls. They are taken over all threads of the
/// run, and a team's workers are inside whatever their master was in when it forked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RegionEfficiency {
    /// The region's name.
    pub name: String,
    /// The longest that any thread is inside it.
    pub time_ns: u64,
    /// The threads' mean useful time inside it, over `time_ns`.
    pub parallel: f64,
    /// That mean, over the greatest useful time.
    pub load_balance: f64,
    /// The greatest useful time, over `time_ns`.
    pub communication: f64,
    /// Instructions a cycle in the useful time, if the trace counts both.
    pub ipc: Option<f64>,
}

/// Reads the counted threads again. The longest region comes first.
pub(crate) fn by_region(timeline: &Timeline, run: &Run) -> Result<Vec<RegionEfficiency>> {
    let definitions = timeline.definitions();
    let counters = Counters::of(definitions);
    let is_counted = |location: LocationId| run.threads[location.index()].is_counted;
    let tally = |_: &_| Tally { timeline, counters: &counters, thread: None, totals: FxHashMap::default() };
    let mut totals = FxHashMap::<RegionId, Total>::default();
    for (region, total) in scan(timeline, "measuring regions", is_counted, tally)?.into_iter().flatten() {
        totals.entry(region).or_default().merge(&total);
    }
    let threads = run.counted().count().max(1) as f64;
    let describe = |(region, total): (RegionId, Total)| {
        let mean = total.useful_ns as f64 / threads;
        let count = |[amount, covered_ns]: [u128; 2]| Count { amount: amount as f64, covered_ns: covered_ns as f64 };
        RegionEfficiency {
            name: definitions.regions[region.index()].name.clone(),
            time_ns: total.longest_ns,
            parallel: ratio(mean, total.longest_ns as f64),
            load_balance: ratio(mean, total.most_useful_ns as f64),
            communication: ratio(total.most_useful_ns as f64, total.longest_ns as f64),
            ipc: count(total.instructions).per(count(total.cycles)),
        }
    };
    let mut regions: Vec<_> = totals.into_iter().filter(|(_, total)| total.longest_ns > 0).map(describe).collect();
    regions.sort_unstable_by(|one, other| other.time_ns.cmp(&one.time_ns).then_with(|| one.name.cmp(&other.name)));
    Ok(regions)
}

/// Whether a region is a part of the program, and not a call into a runtime.
fn is_phase(role: RegionRole) -> bool {
    role != RegionRole::Program && Activity::Computing.entering(role) == Activity::Computing
}

/// Over threads. The sums are whole numbers, so that their order does not show.
#[derive(Default)]
struct Total {
    longest_ns: u64,
    most_useful_ns: u64,
    useful_ns: u128,
    /// The amount, and the time that it covers.
    instructions: [u128; 2],
    cycles: [u128; 2],
}

impl Total {
    fn of(inside: &Reading) -> Self {
        let whole = |count: Count| [count.amount, count.covered_ns].map(|value| u128::from(value.round() as u64));
        Self {
            longest_ns: inside.time,
            most_useful_ns: inside.useful_ns,
            useful_ns: inside.useful_ns.into(),
            instructions: whole(inside.work.instructions),
            cycles: whole(inside.work.cycles),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.longest_ns = self.longest_ns.max(other.longest_ns);
        self.most_useful_ns = self.most_useful_ns.max(other.most_useful_ns);
        self.useful_ns += other.useful_ns;
        let ours = self.instructions.iter_mut().chain(&mut self.cycles);
        ours.zip(other.instructions.iter().chain(&other.cycles)).for_each(|(ours, theirs)| *ours += theirs);
    }
}

/// A thread's clocks and counters, or how far they went.
#[derive(Clone, Copy, Default)]
struct Reading {
    time: u64,
    useful_ns: u64,
    work: Work,
}

impl Reading {
    fn add_difference(&mut self, from: &Self, to: &Self) {
        let rise = |from: Count, to: Count| Count {
            amount: to.amount - from.amount,
            covered_ns: to.covered_ns - from.covered_ns,
        };
        self.time += to.time - from.time;
        self.useful_ns += to.useful_ns - from.useful_ns;
        self.work.instructions.merge(rise(from.work.instructions, to.work.instructions));
        self.work.cycles.merge(rise(from.work.cycles, to.work.cycles));
    }
}

/// One region on one thread. Only the outermost of recursive calls counts.
#[derive(Default)]
struct Visits {
    depth: u32,
    entered: Option<Reading>,
    inside: Reading,
}

struct Tally<'a> {
    timeline: &'a Timeline,
    counters: &'a Counters,
    thread: Option<Thread<'a>>,
    totals: FxHashMap<RegionId, Total>,
}

struct Thread<'a> {
    location: LocationId,
    stack: CallStack<'a>,
    counter: WorkCounter<'a>,
    time: u64,
    useful_ns: u64,
    activity: Activity,
    regions: FxHashMap<RegionId, Visits>,
    /// The regions that were entered or left at this instant. Its samples may still follow.
    changed: Vec<RegionId>,
    master: Option<Master<'a>>,
    inherited: Vec<RegionId>,
}

impl<'a> Thread<'a> {
    fn observe(&mut self, event: &Event<'_>, timeline: &'a Timeline) -> Result<()> {
        if event.time > self.time {
            self.settle();
            self.useful_ns += if self.activity == Activity::Computing { event.time - self.time } else { 0 };
            self.time = event.time;
        }
        self.stack.observe(event);
        self.activity = self.stack.activity();
        let definitions = timeline.definitions();
        match event.kind {
            EventKind::Enter(region) => {
                self.change(region, true, definitions);
                if self.stack.frames().len() == 1 && crate::what_if::is_in_team(&self.stack) {
                    self.inherit(timeline)?;
                }
            }
            EventKind::Leave(region) => {
                self.change(region, false, definitions);
                if self.stack.frames().is_empty() {
                    while let Some(region) = self.inherited.pop() {
                        self.change(region, false, definitions);
                    }
                }
            }
            EventKind::Samples(samples) => self.counter.read(event.time, self.useful_ns, samples),
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, region: RegionId, enters: bool, definitions: &Definitions) {
        if !is_phase(definitions.role(region)) {
            return;
        }
        let visits = self.regions.entry(region).or_default();
        visits.depth = if enters { visits.depth + 1 } else { visits.depth.saturating_sub(1) };
        if self.changed.last() != Some(&region) {
            self.changed.push(region);
        }
    }

    /// A worker enters the functions that its master is in.
    fn inherit(&mut self, timeline: &'a Timeline) -> Result<()> {
        let definitions = timeline.definitions();
        let id = definitions.processes[definitions.rank_of(self.location) as usize].master();
        if id == self.location {
            return Ok(());
        }
        let mut master = self.master.take().map_or_else(|| Master::new(timeline, id), Ok)?;
        master.advance(self.time)?;
        for frame in master.stack.frames().iter().take_while(|frame| frame.role != RegionRole::Parallel) {
            self.inherited.push(frame.region);
            self.change(frame.region, true, definitions);
        }
        self.master = Some(master);
        Ok(())
    }

    fn settle(&mut self) {
        let now = Reading { time: self.time, useful_ns: self.useful_ns, work: self.counter.work };
        for region in self.changed.drain(..) {
            let visits = self.regions.entry(region).or_default();
            if visits.depth > 0 {
                visits.entered.get_or_insert(now);
            } else if let Some(entered) = visits.entered.take() {
                visits.inside.add_difference(&entered, &now);
            }
        }
    }
}

/// A master's calls, read alongside one of its workers.
struct Master<'a> {
    events: Events,
    batch: Batch,
    ahead: VecDeque<Event<'static>>,
    stack: CallStack<'a>,
}

impl<'a> Master<'a> {
    fn new(timeline: &'a Timeline, location: LocationId) -> Result<Self> {
        Ok(Self {
            events: timeline.calls_only().events(location)?,
            batch: Batch::default(),
            ahead: VecDeque::new(),
            stack: CallStack::new(timeline.definitions(), location),
        })
    }

    fn advance(&mut self, time: u64) -> Result<()> {
        loop {
            while let Some(event) = self.ahead.pop_front_if(|event| event.time <= time) {
                self.stack.observe(&event);
            }
            if !self.ahead.is_empty() || !self.events.next(&mut self.batch)? {
                return Ok(());
            }
            self.ahead.extend(self.batch.iter().filter_map(|Event { time, kind }| match kind {
                EventKind::Enter(region) => Some(Event { time, kind: EventKind::Enter(region) }),
                EventKind::Leave(region) => Some(Event { time, kind: EventKind::Leave(region) }),
                _ => None,
            }));
        }
    }
}

impl Observer for Tally<'_> {
    type Output = FxHashMap<RegionId, Total>;

    fn begin_location(&mut self, location: LocationId) {
        let definitions = self.timeline.definitions();
        self.thread = Some(Thread {
            location,
            stack: CallStack::new(definitions, location),
            counter: WorkCounter::new(definitions, self.counters, location),
            time: 0,
            useful_ns: 0,
            activity: Activity::Idle,
            regions: FxHashMap::default(),
            changed: Vec::new(),
            master: None,
            inherited: Vec::new(),
        });
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let Some(thread) = &mut self.thread else { return Ok(()) };
        batch.iter().try_for_each(|event| thread.observe(&event, self.timeline))
    }

    fn end_location(&mut self) -> Result<()> {
        let Some(mut thread) = self.thread.take() else { return Ok(()) };
        thread.settle();
        for (region, visits) in thread.regions {
            self.totals.entry(region).or_default().merge(&Total::of(&visits.inside));
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok(self.totals)
    }
}
