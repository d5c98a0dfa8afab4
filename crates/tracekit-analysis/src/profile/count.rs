//! The profile's loop over events.

use std::collections::BTreeMap;
use std::ops::Range;

use tracekit_core::observer::Observer;
use tracekit_core::walker::{CallStack, Frame};
use tracekit_core::{
    Batch, Definitions, Event, EventKind, LocationId, LocationKind, RegionId, Result, Task, ThreadEvent,
};

use super::ProfileOptions;
use super::files::{FileCounter, Files};
use super::spread::{Tally, ThreadRow, Totals};
use crate::add;

/// What one task counted.
#[derive(Default)]
pub(crate) struct Counts {
    pub(super) whole_ranks: Tally,
    /// The rows of ranks whose threads lie in several tasks.
    pub(super) split_ranks: Vec<ThreadRow>,
    pub(super) threads: u64,
    pub(super) thread_ns: u64,
    pub(super) states: BTreeMap<u32, u64>,
    /// By innermost function.
    pub(super) samples: BTreeMap<Option<RegionId>, u64>,
    pub(super) files: Files,
}

impl Counts {
    pub(super) fn merge(&mut self, other: Self) {
        self.whole_ranks.merge(other.whole_ranks);
        self.split_ranks.extend(other.split_ranks);
        self.threads += other.threads;
        add(&mut self.thread_ns, other.thread_ns);
        for (state, time) in other.states {
            add(self.states.entry(state).or_default(), time);
        }
        for (function, count) in other.samples {
            add(self.samples.entry(function).or_default(), count);
        }
        self.files.merge(other.files);
    }
}

/// One region on the current location.
#[derive(Clone, Copy, Default)]
struct Slot {
    totals: Totals,
    open_calls: u32,
    is_used: bool,
}

impl Slot {
    /// It wraps, since the time of an open call's leaves is taken off before its own is added.
    #[inline(always)]
    fn add_exclusive(&mut self, time_ns: u64) {
        self.totals.exclusive_ns = self.totals.exclusive_ns.wrapping_add(time_ns);
    }
}

/// Most calls make no others. Those never reach the stack, whose frames would take a third of a profile's time.
#[derive(Clone, Copy, Default)]
struct Leaves {
    /// A call that has made no other so far, and when it began.
    open: Option<(RegionId, u64)>,
    /// The time in those that have returned since the stack last changed.
    time_ns: u64,
}

/// Counts regions, states, samples and files.
pub(crate) struct Counter<'a> {
    definitions: &'a Definitions,
    locations: Range<u32>,
    options: ProfileOptions,
    location: LocationId,
    stack: CallStack<'a>,
    leaves: Leaves,
    slots: Vec<Slot>,
    /// The slots in use, so that a location costs nothing for regions that it never enters.
    used: Vec<RegionId>,
    /// How many of the next enters go on with the calls of a task.
    resumed_calls: u32,
    first_time: Option<u64>,
    latest_time: u64,
    states: States,
    files: FileCounter,
    /// Of the current rank's locations so far.
    rows: Vec<ThreadRow>,
    counts: Counts,
}

impl<'a> Counter<'a> {
    pub(super) fn with_options(definitions: &'a Definitions, task: &Task, options: ProfileOptions) -> Self {
        Self {
            definitions,
            locations: task.locations.clone(),
            options,
            location: LocationId(0),
            stack: CallStack::new(definitions, LocationId(0)),
            leaves: Leaves::default(),
            slots: vec![Slot::default(); definitions.regions.len()],
            used: Vec::new(),
            resumed_calls: 0,
            first_time: None,
            latest_time: 0,
            states: States { times: definitions.states.keys().map(|&state| (state, 0)).collect(), open: None },
            files: FileCounter::default(),
            rows: Vec::new(),
            counts: Counts::default(),
        }
    }

    /// What is not inlined here takes an event's fields. Passing it whole would build every event in memory, and make
    /// a profile take a third longer.
    #[inline(always)]
    fn count(&mut self, event: Event<'_>, leaves: &mut Leaves) {
        match (event.kind, leaves.open) {
            (EventKind::Enter(region), None) if self.resumed_calls == 0 => leaves.open = Some((region, event.time)),
            (EventKind::Enter(region), _) => {
                self.settle(leaves);
                if self.resumed_calls == 0 {
                    leaves.open = Some((region, event.time));
                } else {
                    self.enter(region, event.time);
                }
            }
            (EventKind::Leave(region), Some((_, begin))) => {
                *leaves = Leaves { open: None, time_ns: leaves.time_ns + (event.time - begin) };
                self.count_leaf(region, event.time - begin);
            }
            (EventKind::Leave(region), None) => {
                self.settle(leaves);
                self.leave(region, event.time);
            }
            (EventKind::State(state), _) => self.states.change(event.time, state),
            (EventKind::Thread(ThreadEvent::TaskResume { calls, .. }), _) => {
                self.settle(leaves);
                self.resumed_calls = calls;
            }
            (EventKind::File(access), _) => {
                self.settle(leaves);
                self.files.access(&access, &self.stack);
            }
            (EventKind::StackSample(sample), _) => self.sample(sample.iter().next().map(|entry| entry.function)),
            _ => {}
        }
    }

    /// One location's times cannot overflow, so they need no saturation.
    #[inline(always)]
    fn count_leaf(&mut self, region: RegionId, duration: u64) {
        let slot = self.slot(region);
        slot.totals.calls += 1;
        slot.add_exclusive(duration);
        if slot.open_calls == 0 {
            slot.totals.inclusive_ns += duration;
        }
    }

    /// Brings the stack up to date, and empties `leaves`.
    #[inline(always)]
    fn settle(&mut self, leaves: &mut Leaves) {
        let leaves = std::mem::take(leaves);
        if let Some(&Frame { region: caller, .. }) = self.stack.innermost() {
            self.slots[caller.index()].add_exclusive(leaves.time_ns.wrapping_neg());
        }
        if let Some((region, begin)) = leaves.open {
            self.enter(region, begin);
        }
    }

    #[inline(always)]
    fn slot(&mut self, region: RegionId) -> &mut Slot {
        let slot = &mut self.slots[region.index()];
        if !slot.is_used {
            slot.is_used = true;
            self.used.push(region);
        }
        slot
    }

    #[inline(never)]
    fn enter(&mut self, region: RegionId, time: u64) {
        self.stack.observe(&Event { time, kind: EventKind::Enter(region) });
        let is_new_call = self.resumed_calls == 0;
        self.resumed_calls = self.resumed_calls.saturating_sub(1);
        let slot = self.slot(region);
        slot.open_calls += 1;
        slot.totals.calls += u64::from(is_new_call);
    }

    #[inline(never)]
    fn leave(&mut self, region: RegionId, time: u64) {
        self.stack.observe(&Event { time, kind: EventKind::Leave(region) });
        let call = self.stack.left();
        let duration = time - call.begin;
        let slot = &mut self.slots[region.index()];
        slot.open_calls -= 1;
        slot.add_exclusive(duration - call.callees_ns);
        if slot.open_calls == 0 {
            slot.totals.inclusive_ns += duration;
        }
        if self.files.has_open_calls() {
            self.files.leave(duration, &self.stack);
        }
    }

    #[cold]
    fn sample(&mut self, function: Option<RegionId>) {
        *self.counts.samples.entry(function).or_default() += 1;
    }

    fn count_thread_time(&mut self, in_calls_ns: u64) {
        let location = &self.definitions.locations[self.location.index()];
        let Some(first_time) = self.first_time.take() else { return };
        if location.kind != LocationKind::Thread {
            return;
        }
        // An overflow location is no thread, but its calls are among those that the shares divide.
        if location.is_overflow {
            add(&mut self.counts.thread_ns, in_calls_ns);
        } else {
            self.counts.threads += 1;
            add(&mut self.counts.thread_ns, self.latest_time - first_time);
        }
    }
}

impl Observer for Counter<'_> {
    type Output = Counts;

    fn begin_location(&mut self, location: LocationId) {
        self.location = location;
        self.stack = CallStack::new(self.definitions, location);
        self.leaves = Leaves::default();
        self.resumed_calls = 0;
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        if self.first_time.is_none() {
            self.first_time = batch.iter().next().map(|event| event.time);
        }
        // Locals, so that they stay in registers.
        let mut leaves = self.leaves;
        let mut latest_time = self.latest_time;
        batch.for_each(
            #[inline(always)]
            |event| {
                latest_time = event.time;
                self.count(event, &mut leaves);
                Ok(())
            },
        )?;
        self.leaves = leaves;
        self.latest_time = latest_time;
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        self.states.change(self.latest_time, None);
        let mut in_calls_ns = 0;
        for region in self.used.drain(..) {
            let totals = std::mem::take(&mut self.slots[region.index()]).totals;
            in_calls_ns += totals.exclusive_ns;
            self.rows.push(ThreadRow { location: self.location, region, totals });
        }
        self.count_thread_time(in_calls_ns);

        let rank = self.definitions.rank_of(self.location);
        let threads = &self.definitions.processes[rank as usize].locations;
        let is_whole = self.locations.start <= threads.start && threads.end <= self.locations.end;
        if !is_whole {
            self.counts.split_ranks.append(&mut self.rows);
        } else if self.location.0 + 1 == threads.end {
            self.counts.whole_ranks.add_rank(self.definitions, &mut self.rows, self.options);
            self.rows.clear();
        }
        Ok(())
    }

    fn finish(self) -> Result<Counts> {
        let states = self.states.times.into_iter().filter(|&(_, time)| time > 0).collect();
        Ok(Counts { states, files: self.files.finish(), ..self.counts })
    }
}

struct States {
    /// Every defined state in order, with its time.
    times: Vec<(u32, u64)>,
    /// The index of the current state, and when it began.
    open: Option<(usize, u64)>,
}

impl States {
    #[inline]
    fn change(&mut self, time: u64, state: Option<u32>) {
        if let Some((index, since)) = self.open {
            add(&mut self.times[index].1, time - since);
        }
        self.open = state.and_then(|state| self.index_of(state)).map(|index| (index, time));
    }

    #[inline]
    fn index_of(&self, state: u32) -> Option<usize> {
        // States are nearly always numbered from 0 without gaps.
        match self.times.get(state as usize) {
            Some(&(defined, _)) if defined == state => Some(state as usize),
            _ => self.times.binary_search_by_key(&state, |&(defined, _)| defined).ok(),
        }
    }
}
