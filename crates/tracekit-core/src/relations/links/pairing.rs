//! Joins two ends by their id, whichever comes first.

use std::collections::BTreeMap;

use super::Point;

/// Ends that wait for more than this many others are taken to have no partner, which keeps memory bounded.
pub(super) const MOST_OPEN: usize = 1 << 18;

/// Values by id. Once it is full it forgets the least id, which is the oldest where ids count up.
pub(super) struct Waiting<T>(BTreeMap<u64, T>);

impl<T> Default for Waiting<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Waiting<T> {
    pub(super) fn insert(&mut self, id: u64, value: T) {
        self.insert_within(MOST_OPEN, id, value);
    }

    pub(super) fn insert_within(&mut self, most: usize, id: u64, value: T) {
        if self.0.len() >= most {
            self.0.pop_first();
        }
        self.0.insert(id, value);
    }

    pub(super) fn get(&self, id: u64) -> Option<&T> {
        self.0.get(&id)
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<T> {
        self.0.remove(&id)
    }
}

#[derive(Default)]
pub(super) struct Pairing {
    sources: Waiting<Point>,
    targets: Waiting<Point>,
}

impl Pairing {
    /// Returns the source and the target, once both are there.
    pub(super) fn add_source(&mut self, id: u64, source: Point) -> Option<(Point, Point)> {
        let target = self.targets.remove(id);
        if target.is_none() {
            self.sources.insert(id, source);
        }
        Some((source, target?))
    }

    pub(super) fn add_target(&mut self, id: u64, target: Point) -> Option<(Point, Point)> {
        let source = self.sources.remove(id);
        if source.is_none() {
            self.targets.insert(id, target);
        }
        Some((source?, target))
    }
}
