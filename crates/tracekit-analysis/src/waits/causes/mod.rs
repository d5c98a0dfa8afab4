//! Root causes, as Scalasca's delay costs.
//!
//! Let q wait w for p. Since the two last synchronised, p has spent δ(c) more than q in each call path c, and has
//! itself waited ω. The wait is divided in proportion to those. The part of each δ(c) is a direct cost of c on p. The
//! part of ω goes back to p's own waits, and is divided with them: whatever it reaches is an indirect cost.
//!
//! [`blame`] finds the proportions in time order. [`charge`] applies them in the opposite order. Both divide whole
//! nanoseconds, so the costs add up to the waiting exactly.

mod backward;
mod compare;
mod forward;
mod history;
mod record;

pub(super) use backward::{Cost, Culprit, charge};
pub(super) use forward::blame;
use tracekit_core::paths::{CallTree, PathId};

/// Work in a call path, or the [lead-in](super::segment::Usage::LeadIn) to one, as a dense index. Unlike a path's id it
/// depends on the trace alone, so it may decide who gets the odd nanosecond.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
struct Slot(u32);

impl Slot {
    /// All the work outside every region, lead-ins included.
    const OUTSIDE: Self = Self(0);

    fn count(tree: &CallTree) -> usize {
        2 * tree.paths().len()
    }

    #[inline]
    fn work(tree: &CallTree, path: PathId) -> Self {
        Self(2 * tree.position(path) as u32)
    }

    #[inline]
    fn lead_in(tree: &CallTree, path: PathId) -> Self {
        Self(Self::work(tree, path).0 + 1)
    }

    #[inline]
    fn is_lead_in(self) -> bool {
        self.0 % 2 == 1
    }

    fn path(self, tree: &CallTree) -> PathId {
        tree.paths()[self.index() / 2]
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The share `part / whole` of an amount, and never more than it.
#[inline]
fn portion(amount: u64, part: u64, whole: u64) -> u64 {
    if part >= whole { amount } else { ((amount as f64 * part as f64 / whole as f64) as u64).min(amount) }
}
