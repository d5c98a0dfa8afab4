//! Barriers that a selection ends in before every thread has reached them.
//!
//! Scalasca has the threads meet at each barrier, and crashes if one stays away. So these calls enter a twin of their
//! region, which has the same name and role but not the canonical name that Scalasca goes by.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use tracekit_core::relations::links::Point;
use tracekit_core::walker::{Step, Visitor, Walker};
use tracekit_core::{Definitions, EventKind, LocationId, LocationKind, RegionId, RegionRole, Result};

/// A call, by where and when it began.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct BarrierCall {
    pub location: LocationId,
    pub region: RegionId,
    pub begin: u64,
}

/// Collects the calls of barriers that last until the trace's end.
pub struct LastBarriers {
    end_ns: u64,
    calls: Vec<BarrierCall>,
}

impl LastBarriers {
    pub fn new(model: &Definitions) -> Self {
        Self { end_ns: model.end_ns.unwrap_or(u64::MAX), calls: Vec::new() }
    }
}

impl Visitor for LastBarriers {
    type Output = Vec<BarrierCall>;

    fn begin_location(&mut self, _: LocationId) {}

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let left = walker.stack().left();
        if step.time == self.end_ns && matches!(step.kind, EventKind::Leave(_)) && is_barrier(left.role) {
            self.calls.push(BarrierCall { location: walker.location(), region: left.region, begin: left.begin });
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok(self.calls)
    }
}

#[inline(always)]
pub fn is_barrier(role: RegionRole) -> bool {
    matches!(role, RegionRole::Barrier | RegionRole::ImplicitBarrier)
}

/// Of the calls that met at one barrier, those that last until the trace's end, if no thread of the process is absent.
pub fn complete_at_end(model: &Definitions, met: &[Point]) -> Vec<BarrierCall> {
    let last = met.iter().filter(|call| Some(call.end) == model.end_ns);
    let as_call = |call: &Point| Some(BarrierCall { location: call.location, region: call.region?, begin: call.begin });
    let calls: Vec<_> = last.filter_map(as_call).collect();
    let Some(first) = calls.first() else { return calls };
    let locations = model.processes[model.rank_of(first.location) as usize].locations.clone();
    let threads = locations.filter(|&id| model.locations[id as usize].kind == LocationKind::Thread).count();
    if met.len() == threads { calls } else { Vec::new() }
}

#[derive(Default)]
pub struct CutBarriers {
    calls: FxHashSet<BarrierCall>,
    /// The regions that have twins. The twins' ids follow the model's, in this order.
    pub regions: Vec<RegionId>,
}

impl CutBarriers {
    pub fn new(last: impl IntoIterator<Item = BarrierCall>, complete: &FxHashSet<BarrierCall>) -> Self {
        let calls: FxHashSet<_> = last.into_iter().filter(|call| !complete.contains(call)).collect();
        let regions: BTreeSet<_> = calls.iter().map(|call| call.region).collect();
        Self { calls, regions: regions.into_iter().collect() }
    }

    /// The id of the region that a call enters in the archive.
    pub fn region_of(&self, model: &Definitions, call: BarrierCall) -> u32 {
        match self.regions.binary_search(&call.region) {
            Ok(index) if self.calls.contains(&call) => (model.regions.len() + index) as u32,
            _ => call.region.0,
        }
    }
}
