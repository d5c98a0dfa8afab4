//! Finds what a cause did that its waiter did not.

use std::cmp::Reverse;

use tracekit_core::{Definitions, LocationId};

use super::history::{History, Pauses};
use super::record::{ExtraWork, OwnWaits};
use super::{Slot, portion};
use crate::waits::delays::bystanders;

/// A wait is divided among at most this many paths, those with the most extra time. It keeps records small.
const MOST_BLAMED_PATHS: usize = 2048;

pub(super) struct Comparison<'a> {
    definitions: &'a Definitions,
    /// By slot, the time of the late side less that of the other. All are 0 between comparisons.
    pub(super) surplus: Vec<u64>,
    pub(super) work: Vec<ExtraWork>,
    pub(super) waits: Vec<OwnWaits>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(definitions: &'a Definitions, slots: usize) -> Self {
        Self { definitions, surplus: vec![0; slots], work: Vec::new(), waits: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.work.clear();
        self.waits.clear();
    }

    /// Fills `work` and `waits`, and never leaves both empty.
    #[inline]
    pub(super) fn compare(&mut self, histories: &[History], cause: LocationId, waiter: LocationId) {
        let since = History::last_meeting(histories, waiter, cause);
        let late = self.add(histories, cause, since);
        let early = self.subtract(&histories[waiter.index()], since);
        self.keep_surplus(0);
        self.add_waits(cause, &late);

        let extra_idle_ns = late.idle_ns.saturating_sub(early.idle_ns);
        if extra_idle_ns > 0 && self.definitions.rank_of(cause) != self.definitions.rank_of(waiter) {
            self.explain_idling(histories, (cause, waiter), since, extra_idle_ns);
        }
        if self.work.is_empty() && self.waits.is_empty() {
            self.work.push(ExtraWork { location: cause, slot: Slot::OUTSIDE, time_ns: 1 });
        }
        if self.work.len() > MOST_BLAMED_PATHS {
            self.work.sort_unstable_by_key(|extra| (Reverse(extra.time_ns), extra.slot, extra.location));
            self.work.truncate(MOST_BLAMED_PATHS);
        }
    }

    /// A stream or a worker that is late because it had nothing to do was kept waiting by the rest of its rank.
    /// That rest is compared with the waiter's, and shares the extra idle time.
    #[cold]
    fn explain_idling(
        &mut self,
        histories: &[History],
        (cause, waiter): (LocationId, LocationId),
        since: u64,
        extra_idle_ns: u64,
    ) {
        let definitions = self.definitions;
        let first_work = self.work.len();
        let first_waits = self.waits.len();
        for bystander in bystanders(definitions, cause) {
            let pauses = self.add(histories, bystander, since);
            if definitions.locations[bystander.index()].is_master() {
                self.add_waits(bystander, &pauses);
            }
        }
        for bystander in bystanders(definitions, waiter) {
            self.subtract(&histories[bystander.index()], since);
        }
        self.keep_surplus(first_work);

        let work = self.work[first_work..].iter_mut().map(|extra| &mut extra.time_ns);
        let mut times: Vec<_> = work.chain(self.waits[first_waits..].iter_mut().map(|own| &mut own.time_ns)).collect();
        let total = times.iter().fold(0_u64, |total, time| total.saturating_add(**time));
        for time in &mut times {
            **time = portion(extra_idle_ns, **time, total).max(1);
        }
    }

    /// Counts a location's work for the late side. A slot that several have belongs to the first.
    #[inline]
    fn add(&mut self, histories: &[History], location: LocationId, since: u64) -> Pauses {
        histories[location.index()].since(since, |slot, time_ns| {
            let surplus = &mut self.surplus[slot.index()];
            if *surplus == 0 && time_ns > 0 {
                self.work.push(ExtraWork { location, slot, time_ns: 0 });
            }
            *surplus = surplus.saturating_add(time_ns);
        })
    }

    #[inline]
    fn subtract(&mut self, history: &History, since: u64) -> Pauses {
        history.since(since, |slot, time_ns| {
            let surplus = &mut self.surplus[slot.index()];
            *surplus = surplus.saturating_sub(time_ns);
        })
    }

    /// Moves the surplus into `work`, from the index `first` on.
    #[inline]
    fn keep_surplus(&mut self, first: usize) {
        let mut lead_in_ns = 0_u64;
        for extra in &mut self.work[first..] {
            extra.time_ns = std::mem::take(&mut self.surplus[extra.slot.index()]);
            if extra.slot.is_lead_in() {
                lead_in_ns = lead_in_ns.saturating_add(extra.time_ns);
            }
        }
        if lead_in_ns > 0 {
            name_time_outside(&mut self.work[first..], lead_in_ns);
        }
        self.work.retain(|extra| extra.time_ns > 0);
    }

    #[inline]
    fn add_waits(&mut self, location: LocationId, pauses: &Pauses) {
        if pauses.wait_ns > 0 {
            self.waits.push(OwnWaits { location, waited_before: pauses.waited_before, time_ns: pauses.wait_ns });
        }
    }
}

/// Time outside every region is compared as a whole, since the same computation leads up to a send on one rank and to
/// a receive on another. The lead-ins, whose surplus is `lead_in_ns`, only share what that leaves.
fn name_time_outside(work: &mut [ExtraWork], lead_in_ns: u64) {
    let Some(outside) = work.iter().position(|extra| extra.slot == Slot::OUTSIDE) else { return };
    let mut named_ns = work[outside].time_ns.min(lead_in_ns);
    work[outside].time_ns -= named_ns;
    let mut weight_left = lead_in_ns;
    for extra in work.iter_mut().filter(|extra| extra.slot.is_lead_in()) {
        let part = portion(named_ns, extra.time_ns, weight_left);
        named_ns -= part;
        weight_left = weight_left.saturating_sub(std::mem::replace(&mut extra.time_ns, part));
    }
}
