//! The sweep that passes costs back along chains of waits.

use rustc_hash::FxHashMap;
use tracekit_core::paths::{CallTree, PathId};
use tracekit_core::spool::raw;
use tracekit_core::{LocationId, Result, Timeline};

use super::record::{Blame, Blamed, OwnWaits};
use super::{Slot, portion};
use crate::add;
use crate::waits::path::Handover;

/// A call path on one location, whose extra time made others wait.
#[derive(Clone, Copy)]
pub(in crate::waits) struct Culprit {
    pub(in crate::waits) location: LocationId,
    pub(in crate::waits) path: PathId,
    /// For time outside every region, the path of the call that it led up to.
    pub(in crate::waits) before: Option<PathId>,
}

/// The waiting that a culprit is charged with.
#[derive(Clone, Copy, Default)]
pub(in crate::waits) struct Cost {
    pub(in crate::waits) direct_ns: u64,
    pub(in crate::waits) indirect_ns: u64,
}

/// What later waits have passed to a location's earlier ones.
struct Debt {
    /// It is for the waits that follow this much waiting.
    waited_before: u64,
    amount_ns: u64,
}

/// Divides every wait, and shows `cross` each handover, the latest first.
pub(in crate::waits) fn charge(
    timeline: &Timeline,
    tree: &CallTree,
    blames: &raw::Sorted,
    mut cross: impl FnMut(Handover) -> Result<()>,
) -> Result<Vec<(Culprit, Cost)>> {
    let progress = timeline.context().progress();
    progress.begin("charging causes", blames.bytes(0));
    let debts = timeline.definitions().locations.iter().map(|_| Vec::new()).collect();
    let mut sweep = Sweep { debts, costs: FxHashMap::default() };
    let mut reader = blames.reader(0);
    while let words @ [_, ..] = reader.next_slab()? {
        for blame in raw::Records::new(words).map(Blame) {
            let blamed = blame.blamed();
            if blamed.wait_ns > 0 {
                sweep.divide(&blamed, blame);
            }
            if blamed.was_blocked {
                cross(blamed.handover)?;
            }
        }
        progress.advance(size_of_val(words) as u64)?;
    }
    let culprit = |location, slot: Slot| match slot.is_lead_in() {
        true => Culprit { location, path: PathId::ROOT, before: Some(slot.path(tree)) },
        false => Culprit { location, path: slot.path(tree), before: None },
    };
    Ok(sweep.costs.into_iter().map(|((location, slot), cost)| (culprit(location, slot), cost)).collect())
}

struct Sweep {
    /// By location. Each reaches back to a meeting that its history remembered, so there are few.
    debts: Vec<Vec<Debt>>,
    costs: FxHashMap<(LocationId, Slot), Cost>,
}

impl Sweep {
    #[inline]
    fn divide(&mut self, blamed: &Blamed, blame: Blame<'_>) {
        let mut left = Cost { direct_ns: blamed.wait_ns, indirect_ns: self.take_share_of_debts(blamed) };
        let weights = blame.waits().map(|own| own.time_ns).chain(blame.work().map(|extra| extra.time_ns));
        let mut weight_left = weights.fold(0, u64::saturating_add);
        // The last weight is all that is left, and so takes all that is left.
        let mut take = |weight: u64| {
            let direct_ns = portion(left.direct_ns, weight, weight_left);
            let indirect_ns = portion(left.indirect_ns, weight, weight_left);
            left.direct_ns -= direct_ns;
            left.indirect_ns -= indirect_ns;
            weight_left = weight_left.saturating_sub(weight);
            Cost { direct_ns, indirect_ns }
        };
        for own in blame.waits() {
            let part = take(own.time_ns);
            self.pass_on(own, part.direct_ns.saturating_add(part.indirect_ns));
        }
        for extra in blame.work() {
            let part = take(extra.time_ns);
            if part.direct_ns > 0 || part.indirect_ns > 0 {
                let cost = self.costs.entry((extra.location, extra.slot)).or_default();
                add(&mut cost.direct_ns, part.direct_ns);
                add(&mut cost.indirect_ns, part.indirect_ns);
            }
        }
    }

    /// Each debt is spread over the waits that it reaches, by their lengths.
    #[inline]
    fn take_share_of_debts(&mut self, blamed: &Blamed) -> u64 {
        let waited_after = blamed.waited_before + blamed.wait_ns;
        let mut total = 0;
        self.debts[blamed.handover.waiter.index()].retain_mut(|debt| {
            let share = portion(debt.amount_ns, blamed.wait_ns, waited_after - debt.waited_before);
            debt.amount_ns -= share;
            add(&mut total, share);
            debt.amount_ns > 0
        });
        total
    }

    #[inline]
    fn pass_on(&mut self, OwnWaits { location, waited_before, .. }: OwnWaits, amount_ns: u64) {
        let debts = &mut self.debts[location.index()];
        match debts.iter_mut().find(|debt| debt.waited_before == waited_before) {
            Some(debt) => add(&mut debt.amount_ns, amount_ns),
            None => debts.push(Debt { waited_before, amount_ns }),
        }
    }
}
