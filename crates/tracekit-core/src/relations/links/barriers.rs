//! Groups the calls of one barrier by time: all of them have begun before the first returns.

use rustc_hash::FxHashSet;

use super::{Point, Relation, Visit};
use crate::{LocationId, Result};

/// The calls that have returned from the latest barrier.
#[derive(Default)]
pub(super) struct Gathering {
    calls: Vec<Point>,
    present: FxHashSet<LocationId>,
}

impl Gathering {
    /// Takes calls in the order that they return.
    pub(super) fn add(&mut self, call: Point, visit: &mut Visit<'_>) -> Result<()> {
        let is_later = self.calls.first().is_some_and(|first| call.begin > first.end);
        if is_later || self.present.contains(&call.location) {
            self.close(visit)?;
        }
        self.present.insert(call.location);
        self.calls.push(call);
        Ok(())
    }

    pub(super) fn close(&mut self, visit: &mut Visit<'_>) -> Result<()> {
        if self.calls.len() > 1 {
            self.calls.sort_unstable_by_key(|call| call.location);
            visit(Relation::Barrier(&self.calls))?;
        }
        self.calls.clear();
        self.present.clear();
        Ok(())
    }
}
