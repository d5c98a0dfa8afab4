//! What a location has done since it last synchronised with each of its partners.

use rustc_hash::FxHashMap;
use tracekit_core::LocationId;

use super::{Position, portion};
use crate::waits::delays::Group;

/// A location remembers this many partners. For the others, an earlier meeting stands in.
const MOST_EPOCHS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Partner {
    Location(LocationId),
    Group(Group),
}

/// The time from one meeting to the next that is remembered.
#[derive(Default)]
struct Epoch {
    /// Who was met at `begin`. `None` in the first epoch.
    partner: Option<Partner>,
    begin: u64,
    /// All the location's waiting before it.
    waited_before: u64,
    idle_ns: u64,
    work: FxHashMap<Position, u64>,
}

/// What a location did in an interval, besides work.
#[derive(Default)]
pub(super) struct Pauses {
    pub(super) idle_ns: u64,
    pub(super) wait_ns: u64,
    /// All its waiting before the interval.
    pub(super) waited_before: u64,
}

pub(super) struct History {
    /// The oldest first. There is always one, and no two have the same partner.
    epochs: Vec<Epoch>,
    /// The end of the latest segment.
    end: u64,
    waited_ns: u64,
}

impl History {
    pub(super) fn new() -> Self {
        Self { epochs: vec![Epoch::default()], end: 0, waited_ns: 0 }
    }

    /// All the waits that have ended.
    pub(super) fn waited_ns(&self) -> u64 {
        self.waited_ns
    }

    pub(super) fn add_wait(&mut self, wait_ns: u64) {
        self.waited_ns += wait_ns;
    }

    #[inline]
    pub(super) fn add_segment(&mut self, end: u64, idle_ns: u64, work: impl Iterator<Item = (Position, u64)>) {
        self.end = end;
        let Some(latest) = self.epochs.last_mut() else { return };
        latest.idle_ns += idle_ns;
        for (path, time_ns) in work {
            *latest.work.entry(path).or_default() += time_ns;
        }
    }

    /// Begins an epoch, and forgets the previous meeting with that partner.
    #[inline]
    pub(super) fn meet(&mut self, partner: Partner, time: u64) {
        let previous = self.epochs.iter().rposition(|epoch| epoch.partner == Some(partner));
        let work = match previous.or_else(|| self.least_needed()) {
            Some(index) if self.epochs[index].partner == Some(partner) && self.epochs[index].begin == time => return,
            Some(index) => self.merge_into_previous(index),
            None => FxHashMap::default(),
        };
        self.epochs.push(Epoch {
            partner: Some(partner),
            begin: time,
            waited_before: self.waited_ns,
            idle_ns: 0,
            work,
        });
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

    /// Returns its empty table, to be used again.
    #[inline]
    fn merge_into_previous(&mut self, index: usize) -> FxHashMap<Position, u64> {
        let Epoch { idle_ns, mut work, .. } = self.epochs.remove(index);
        let previous = &mut self.epochs[index - 1];
        previous.idle_ns += idle_ns;
        for (path, time_ns) in work.drain() {
            *previous.work.entry(path).or_default() += time_ns;
        }
        work
    }

    /// When this location last synchronised with `location`, whose history is `other`. It is 0 if they never have.
    #[inline]
    pub(super) fn last_meeting(&self, location: LocationId, other: &Self) -> u64 {
        let met_at = |epoch: &Epoch| match epoch.partner? {
            Partner::Location(partner) => (partner == location).then_some(epoch.begin),
            Partner::Group(Group::Bystanders(_)) => None,
            Partner::Group(group) => {
                let theirs = other.epochs.iter().rfind(|theirs| theirs.partner == epoch.partner)?;
                // Who waits for a broadcast changes from one to the next.
                let is_same_meeting = theirs.begin == epoch.begin || !matches!(group, Group::Broadcast(_));
                is_same_meeting.then(|| theirs.begin.min(epoch.begin))
            }
        };
        self.epochs.iter().rev().find_map(met_at).unwrap_or(0)
    }

    /// Shows `work` the time in each path from `since` on. An epoch that began earlier counts in proportion.
    #[inline]
    pub(super) fn since(&self, since: u64, mut work: impl FnMut(Position, u64)) -> Pauses {
        let mut pauses = Pauses { waited_before: self.waited_ns, ..Pauses::default() };
        let mut end = self.end;
        for epoch in self.epochs.iter().rev() {
            let length = end.saturating_sub(epoch.begin);
            let inside = end.saturating_sub(since);
            if epoch.begin < since && inside == 0 {
                break;
            }
            for (&path, &time_ns) in &epoch.work {
                work(path, portion(time_ns, inside, length));
            }
            pauses.idle_ns += portion(epoch.idle_ns, inside, length);
            pauses.wait_ns += portion(pauses.waited_before - epoch.waited_before, inside, length);
            pauses.waited_before = epoch.waited_before;
            if epoch.begin <= since {
                break;
            }
            end = epoch.begin;
        }
        pauses
    }
}
