//! The profile's loop over events.

use std::ops::Range;

use tracekit_core::observer::Observer;
use tracekit_core::{Batch, Definitions, EventKind, LocationId, RegionId, RegionStatistics, Result, Task};

use super::{Spread, Spreads};
use crate::add;

/// What one task counted.
#[derive(Default)]
pub(crate) struct Counts {
    /// Of the ranks that have no rows.
    pub(super) spreads: Spreads,
    /// Of ranks whose threads lie in several tasks, or of all if the profile is by rank.
    pub(super) rows: Vec<RegionStatistics>,
    pub(super) states: Vec<(u32, u64)>,
}

/// One region on the current rank.
#[derive(Clone, Copy, Default)]
struct Slot {
    calls: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
    open_calls: u64,
}

struct Frame {
    entered: u64,
    /// The caller's `in_callees` before this call.
    in_earlier_calls: u64,
}

pub(crate) struct Counter<'a> {
    definitions: &'a Definitions,
    locations: Range<u32>,
    by_rank: bool,
    location: LocationId,
    slots: Vec<Slot>,
    /// The slots in use, so that a rank costs nothing for regions that it never enters.
    entered: Vec<RegionId>,
    stack: Vec<Frame>,
    /// The time in the finished callees of the innermost call.
    in_callees: u64,
    latest: u64,
    states: States,
    counts: Counts,
}

impl<'a> Counter<'a> {
    pub(crate) fn new(definitions: &'a Definitions, task: &Task, by_rank: bool) -> Self {
        Self {
            definitions,
            locations: task.locations.clone(),
            by_rank,
            location: LocationId(0),
            slots: vec![Slot::default(); definitions.regions.len()],
            entered: Vec::new(),
            stack: Vec::new(),
            in_callees: 0,
            latest: 0,
            states: States { times: definitions.states.keys().map(|&state| (state, 0)).collect(), open: None },
            counts: Counts::default(),
        }
    }
}

impl Observer for Counter<'_> {
    type Output = Counts;

    fn begin_location(&mut self, location: LocationId) {
        (self.location, self.in_callees) = (location, 0);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let (slots, mut in_callees, mut latest) = (&mut self.slots[..], self.in_callees, self.latest);
        for event in batch.iter() {
            latest = event.time;
            match event.kind {
                EventKind::Enter(region) => {
                    let slot = &mut slots[region.index()];
                    if slot.calls == 0 {
                        self.entered.push(region);
                    }
                    slot.calls += 1;
                    slot.open_calls += 1;
                    self.stack.push(Frame { entered: event.time, in_earlier_calls: in_callees });
                    in_callees = 0;
                }
                EventKind::Leave(region) => {
                    let Some(frame) = self.stack.pop() else { continue };
                    let (slot, duration) = (&mut slots[region.index()], event.time - frame.entered);
                    slot.open_calls -= 1;
                    add(&mut slot.inclusive_ns, if slot.open_calls == 0 { duration } else { 0 });
                    add(&mut slot.exclusive_ns, duration - in_callees);
                    in_callees = frame.in_earlier_calls + duration;
                }
                EventKind::State(state) => self.states.change(event.time, state),
                _ => {}
            }
        }
        (self.in_callees, self.latest) = (in_callees, latest);
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        self.states.change(self.latest, None);
        let rank = self.definitions.rank_of(self.location);
        let threads = &self.definitions.processes[rank as usize].locations;
        if self.location.0 + 1 < threads.end.min(self.locations.end) {
            return Ok(());
        }
        let is_whole = self.locations.start <= threads.start && threads.end <= self.locations.end;
        for region in self.entered.drain(..) {
            let Slot { calls, inclusive_ns, exclusive_ns, .. } = std::mem::take(&mut self.slots[region.index()]);
            let row = RegionStatistics { rank, region, calls, inclusive_ns, exclusive_ns };
            if is_whole && !self.by_rank {
                self.counts.spreads.add(region, Spread::of_rank(&row));
            } else {
                self.counts.rows.push(row);
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Counts> {
        Ok(Counts { states: self.states.times.into_iter().filter(|&(_, time)| time > 0).collect(), ..self.counts })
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
