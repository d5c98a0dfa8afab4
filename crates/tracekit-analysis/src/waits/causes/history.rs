//! What a location has done since it last synchronised with each of its partners.

use tracekit_core::LocationId;

use super::{Slot, portion};
use crate::waits::delays::Group;

/// A location remembers this many partners. For the others, an earlier meeting stands in.
const MOST_EPOCHS: usize = 64;
/// The log is compacted once it has doubled, and has grown by this much more.
const SPARE_ENTRIES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Partner {
    Location(LocationId),
    Group(Group),
}

/// The time from one meeting to the next that is remembered.
#[derive(Clone, Copy, Default)]
struct Epoch {
    /// Who was met at `begin`. `None` in the first epoch.
    partner: Option<Partner>,
    begin: u64,
    /// All the location's waiting and idling before it.
    waited_before: u64,
    idled_before: u64,
    /// Where its work begins in the log.
    first_entry: usize,
}

/// What a location did in an interval, besides work.
pub(super) struct Pauses {
    pub(super) idle_ns: u64,
    pub(super) wait_ns: u64,
    /// All its waiting before the interval.
    pub(super) waited_before: u64,
}

pub(super) struct History {
    /// The oldest first. There is always one, and no two have the same partner.
    epochs: Vec<Epoch>,
    /// The work of one epoch after another. A slot can recur within an epoch.
    log: Vec<(Slot, u64)>,
    compacted_length: usize,
    /// The end of the latest segment.
    end: u64,
    waited_ns: u64,
    idled_ns: u64,
}

impl History {
    pub(super) fn new() -> Self {
        Self { epochs: vec![Epoch::default()], log: Vec::new(), compacted_length: 0, end: 0, waited_ns: 0, idled_ns: 0 }
    }

    /// All the waits that have ended.
    pub(super) fn waited_ns(&self) -> u64 {
        self.waited_ns
    }

    pub(super) fn add_wait(&mut self, wait_ns: u64) {
        self.waited_ns += wait_ns;
    }

    pub(super) fn add_idling(&mut self, idle_ns: u64) {
        self.idled_ns += idle_ns;
    }

    #[inline]
    pub(super) fn add_work(&mut self, slot: Slot, time_ns: u64) {
        self.log.push((slot, time_ns));
    }

    /// Ends what has been added. `sums` is working space by slot: all zeros, before and after.
    #[inline]
    pub(super) fn end_segment(&mut self, end: u64, sums: &mut [u64]) {
        self.end = end;
        if self.log.len() > 2 * self.compacted_length + SPARE_ENTRIES {
            self.compact(sums);
        }
    }

    /// Leaves one entry for each slot of each epoch.
    fn compact(&mut self, sums: &mut [u64]) {
        let mut kept = 0;
        for index in 0..self.epochs.len() {
            let end = self.epochs.get(index + 1).map_or(self.log.len(), |next| next.first_entry);
            let start = std::mem::replace(&mut self.epochs[index].first_entry, kept);
            for &(slot, time_ns) in &self.log[start..end] {
                sums[slot.index()] += time_ns;
            }
            for entry in start..end {
                let (slot, _) = self.log[entry];
                let time_ns = std::mem::take(&mut sums[slot.index()]);
                self.log[kept] = (slot, time_ns);
                kept += usize::from(time_ns > 0);
            }
        }
        self.log.truncate(kept);
        self.compacted_length = kept;
    }

    /// Begins an epoch, and forgets the previous meeting with that partner.
    #[inline]
    pub(super) fn meet(&mut self, partner: Partner, time: u64) {
        let partner = Some(partner);
        let previous = self.epochs.iter().rposition(|epoch| epoch.partner == partner);
        if previous.is_some_and(|index| self.epochs[index].begin == time) {
            return;
        }
        if let Some(index) = previous.or_else(|| self.least_needed()) {
            self.epochs.remove(index);
        }
        let (waited_before, idled_before) = (self.waited_ns, self.idled_ns);
        self.epochs.push(Epoch { partner, begin: time, waited_before, idled_before, first_entry: self.log.len() });
    }

    /// If there is no room for another epoch, the one that begins soonest after its predecessor. Groups stay longest,
    /// since each stands for many partners.
    fn least_needed(&self) -> Option<usize> {
        let need = |&index: &usize| {
            let epoch = &self.epochs[index];
            (matches!(epoch.partner, Some(Partner::Group(_))), epoch.begin - self.epochs[index - 1].begin)
        };
        if self.epochs.len() < MOST_EPOCHS { None } else { (1..self.epochs.len()).min_by_key(need) }
    }

    /// When two locations last synchronised, as far as either remembers. It is 0 if they never have.
    #[inline]
    pub(super) fn last_meeting(histories: &[Self], one: LocationId, other: LocationId) -> u64 {
        let theirs = &histories[other.index()].epochs;
        let met_at = |epoch: &Epoch| match epoch.partner? {
            Partner::Location(partner) => (partner == other).then_some(epoch.begin),
            Partner::Group(Group::Bystanders(_) | Group::Broadcast) => None,
            Partner::Group(_) => {
                let same_group = theirs.iter().rfind(|theirs| theirs.partner == epoch.partner)?;
                Some(same_group.begin.min(epoch.begin))
            }
        };
        let own = histories[one.index()].epochs.iter().rev().find_map(met_at).unwrap_or(0);
        let mut later = theirs.iter().rev().take_while(|epoch| epoch.begin > own);
        later.find(|epoch| epoch.partner == Some(Partner::Location(one))).map_or(own, |epoch| epoch.begin)
    }

    /// Shows `work` the time in each slot from `since` on. An epoch that began earlier counts in proportion.
    #[inline]
    pub(super) fn since(&self, since: u64, mut work: impl FnMut(Slot, u64)) -> Pauses {
        let older = self.epochs.iter().rposition(|epoch| epoch.begin <= since).unwrap_or(0);
        let first = self.epochs[older];
        let now = Epoch {
            partner: None,
            begin: self.end,
            waited_before: self.waited_ns,
            idled_before: self.idled_ns,
            first_entry: self.log.len(),
        };
        let next = self.epochs.get(older + 1).copied().unwrap_or(now);
        let inside = next.begin.saturating_sub(since);
        let length = next.begin.saturating_sub(first.begin);
        let share = |amount| portion(amount, inside, length);

        for &(slot, time_ns) in &self.log[first.first_entry..next.first_entry] {
            work(slot, share(time_ns));
        }
        for &(slot, time_ns) in &self.log[next.first_entry..] {
            work(slot, time_ns);
        }
        Pauses {
            idle_ns: share(next.idled_before - first.idled_before) + (now.idled_before - next.idled_before),
            wait_ns: share(next.waited_before - first.waited_before) + (now.waited_before - next.waited_before),
            waited_before: first.waited_before,
        }
    }
}
