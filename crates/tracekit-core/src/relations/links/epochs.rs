//! One-sided synchronisation between pairs of ranks: a call needs its peers' latest posts, completes or unlocks.

use rustc_hash::FxHashMap;

use super::marker::{Mark, Marker, MarkerDetail};
use super::{Link, LinkKind, Point, Relation, Visit};
use crate::{Definitions, Peers, Result};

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
            Mark::WindowLock | Mark::WindowUnlock => self.lock(marker, peers, visit),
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
        let Peers::Rank(target) = peers else { return Ok(()) };
        let (key, call) = ((Mark::WindowUnlock, marker.id, Some(target)), marker.point);
        let previous = match marker.mark {
            Mark::WindowUnlock => self.latest.insert(key, call),
            _ => self.latest.get(&key).copied(),
        };
        match previous.filter(|unlock| unlock.location != call.location && unlock.end > call.begin) {
            Some(unlock) => visit(Relation::Link(Link::new(LinkKind::Lock, unlock, call))),
            None => Ok(()),
        }
    }
}
