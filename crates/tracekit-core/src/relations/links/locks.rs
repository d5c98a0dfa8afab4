//! Hands each lock from one holder to the next.

use super::pairing::Waiting;
use super::{Link, LinkKind, Point, Relation, Visit};
use crate::{LocationId, Result};

/// Ordered blocks take turns like the holders of this lock.
pub(super) const ORDERED_BLOCKS: u64 = u64::MAX - 1;

#[derive(Default)]
struct Lock {
    acquisitions: u64,
    holder: Option<LocationId>,
    last_release: Option<Point>,
    /// Tracers record a release after the lock is free, so the next holder can come first. These are that
    /// acquisition, and whose release it needs.
    early: Option<(Point, LocationId)>,
}

#[derive(Default)]
pub(super) struct Locks(Waiting<Lock>);

impl Locks {
    pub(super) fn acquire(&mut self, id: u64, at: Point, visit: &mut Visit<'_>) -> Result<()> {
        let mut lock = self.0.remove(id).unwrap_or_default();
        let (order, released) = (lock.acquisitions, lock.last_release.take());
        lock.acquisitions += 1;
        if let Some(holder) = lock.holder.replace(at.location).filter(|&holder| holder != at.location) {
            lock.early = Some((at, holder));
        }
        self.0.insert(id, lock);
        if id != ORDERED_BLOCKS {
            visit(Relation::Acquisition { at, order })?;
        }
        released.map_or(Ok(()), |released| hand_over(id, released, at, visit))
    }

    pub(super) fn release(&mut self, id: u64, at: Point, visit: &mut Visit<'_>) -> Result<()> {
        let mut lock = self.0.remove(id).unwrap_or_default();
        let early = lock.early.take_if(|(_, holder)| *holder == at.location);
        if early.is_none() && lock.holder.is_none_or(|holder| holder == at.location) {
            (lock.holder, lock.last_release) = (None, Some(at));
        }
        self.0.insert(id, lock);
        early.map_or(Ok(()), |(acquired, _)| hand_over(id, at, acquired, visit))
    }
}

fn hand_over(id: u64, from: Point, to: Point, visit: &mut Visit<'_>) -> Result<()> {
    if from.location == to.location {
        return Ok(());
    }
    let id = (id != ORDERED_BLOCKS).then_some(id);
    visit(Relation::Link(Link { id, ..Link::new(LinkKind::Lock, from, to) }))
}
