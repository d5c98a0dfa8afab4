//! What must happen in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::fabric::JobId;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Happening {
    /// A job asks for its links and buses.
    Request(JobId),
    /// A job ends, and gives them back.
    Finish(JobId),
    /// A thread that let the others catch up goes on.
    Resume(u32),
}

/// Ties keep the order in which they were added.
#[derive(Default)]
pub(super) struct Agenda {
    /// Times are not negative, so their bits sort as they do.
    heap: BinaryHeap<Reverse<(u64, u64, Happening)>>,
    added: u64,
}

impl Agenda {
    pub fn add(&mut self, time: f64, happening: Happening) {
        self.added += 1;
        self.heap.push(Reverse((time.to_bits(), self.added, happening)));
    }

    pub fn next(&mut self) -> Option<(f64, Happening)> {
        self.heap.pop().map(|Reverse((time, _, happening))| (f64::from_bits(time), happening))
    }
}
