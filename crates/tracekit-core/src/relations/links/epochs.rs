//! One-sided synchronisation between pairs of ranks: a call needs its peers' latest posts, completes or unlocks.

use rustc_hash::FxHashMap;

use super::marker::{Mark, Marker, MarkerDetail};
use super::{Link, LinkKind, Point, Relation, Visit};
use crate::{Definitions, Peers, Result};

/// Where the trace names no target, a lock that takes less than this is not taken to have waited for anyone.
const UNCONTENDED_LOCK_NS: u64 = 50_000;

/// A kind of call, its window, and a rank: the caller, the target of an unlock, or `None` for any.
type Key = (Mark, Option<u64>, Option<u32>);

pub(super) struct Epochs<'a> {
    definitions: &'a Definitions,
    latest: FxHashMap<Key, Point>,
}

impl<'a> Epochs<'a> {
    pub(super) fn new(definitions: &'a Definitions) -> Self {
        Self { definitions, latest: FxHashMap::default() }
    }

    pub(super) fn take(&mut self, marker: Marker, visit: &mut Visit<'_>) -> Result<()> {
        let MarkerDetail::Peers(peers) = marker.detail else { return Ok(()) };
        match marker.mark {
            Mark::WindowStart | Mark::WindowCompleted => {
                self.link(LinkKind::Post, Mark::WindowPost, marker, peers, visit)
            }
            Mark::WindowWait => self.link(LinkKind::Complete, Mark::WindowCompleting, marker, peers, visit),
            Mark::WindowLock | Mark::WindowUnlocking | Mark::WindowUnlock => self.lock(marker, peers, visit),
            _ => {
                let rank = self.definitions.rank_of(marker.point.location);
                self.latest.insert((marker.mark, marker.id, Some(rank)), marker.point);
                self.latest.insert((marker.mark, marker.id, None), marker.point);
                Ok(())
            }
        }
    }

    fn link(&self, kind: LinkKind, needed: Mark, call: Marker, peers: Peers, visit: &mut Visit<'_>) -> Result<()> {
        let mut link_to = |peer: Option<u32>| match self.latest.get(&(needed, call.id, peer)) {
            Some(&from) if from.location != call.point.location && from.begin <= call.point.end => {
                visit(Relation::Link(Link::new(kind, from, call.point)))
            }
            _ => Ok(()),
        };
        match peers {
            Peers::All => link_to(None),
            Peers::Rank(rank) => link_to(Some(rank)),
            Peers::Group(group) => {
                self.definitions.groups[group.index()].iter().try_for_each(|&rank| link_to(Some(rank)))
            }
        }
    }

    /// MPI may take a window's lock in either call, so both can wait for another rank's unlock of the same target.
    fn lock(&mut self, marker: Marker, peers: Peers, visit: &mut Visit<'_>) -> Result<()> {
        let (target, least_wait_ns) = match peers {
            Peers::Rank(target) => (Some(target), 0),
            Peers::All if marker.id.is_none() => (None, UNCONTENDED_LOCK_NS),
            Peers::All | Peers::Group(_) => return Ok(()),
        };
        let call = marker.point;
        let other =
            |mark| self.latest.get(&(mark, marker.id, target)).filter(|unlock| unlock.location != call.location);
        let began_inside = other(Mark::WindowUnlocking).filter(|unlock| unlock.begin > call.begin + least_wait_ns);
        let ended_inside = other(Mark::WindowUnlock).filter(|unlock| unlock.end > call.begin + least_wait_ns);
        let needed = match marker.mark {
            Mark::WindowLock => began_inside.or(ended_inside).copied(),
            Mark::WindowUnlock if target.is_some() => ended_inside.copied(),
            _ => None,
        };
        if marker.mark != Mark::WindowLock {
            self.latest.insert((marker.mark, marker.id, target), call);
        }
        needed.map_or(Ok(()), |unlock| visit(Relation::Link(Link::new(LinkKind::Lock, unlock, call))))
    }
}
