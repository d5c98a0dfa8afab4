//! Root causes, as Scalasca's delay costs.
//!
//! Let q wait w for p. Since the two last synchronised, p has spent δ(c) more than q in each call path c, and has
//! itself waited ω. The wait is divided in proportion to those. The part of each δ(c) is a direct cost of c on p. The
//! part of ω goes back to p's own waits, and is divided with them: whatever it reaches is an indirect cost.
//!
//! [`blame`] finds the proportions in time order. [`charge`] applies them in the opposite order. Both divide whole
//! nanoseconds, so the costs add up to the waiting exactly.

mod backward;
mod forward;
mod history;
mod record;

pub(super) use backward::{Cost, charge};
pub(super) use forward::blame;

/// A call path's [position](tracekit_core::paths::CallTree::position). Unlike its id, it may decide who gets the odd
/// nanosecond.
type Position = u32;

/// The share `part / whole` of an amount, and never more than it.
#[inline]
fn portion(amount: u64, part: u64, whole: u64) -> u64 {
    if part >= whole { amount } else { ((amount as f64 * part as f64 / whole as f64) as u64).min(amount) }
}
