//! The sums that the scan for waits keeps.

use rustc_hash::FxHashMap;
use tracekit_core::paths::PathId;
use tracekit_core::{Location, LocationId, LocationKind, RegionId};

use crate::{WaitKind, add};

/// Where and why calls wait.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(in crate::waits) struct Site {
    pub(in crate::waits) kind: WaitKind,
    pub(in crate::waits) path: PathId,
    /// The open call around `call`.
    pub(in crate::waits) caller: Option<RegionId>,
    pub(in crate::waits) call: RegionId,
}

#[derive(Clone, Copy, Default)]
pub(in crate::waits) struct Waited {
    pub(in crate::waits) calls: u64,
    pub(in crate::waits) time_ns: u64,
}

/// What kind of location runs a call path.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(in crate::waits) enum Runner {
    Master,
    Worker,
    Stream,
}

impl Runner {
    pub(super) fn of(location: &Location) -> Self {
        match location.kind {
            LocationKind::Gpu => Self::Stream,
            _ if location.is_master() => Self::Master,
            _ => Self::Worker,
        }
    }
}

#[derive(Default)]
pub(in crate::waits) struct Totals {
    /// By site, and by the rank that was waited for.
    pub(in crate::waits) by_cause: FxHashMap<(Site, u32), Waited>,
    /// By site, and by the location that waited.
    pub(in crate::waits) by_location: FxHashMap<(Site, LocationId), u64>,
    /// Exclusive time, less the waits.
    pub(in crate::waits) busy: FxHashMap<(PathId, Runner), u64>,
    /// How many threads worked that are no master.
    pub(in crate::waits) workers: u64,
    pub(in crate::waits) mpi_ns: u64,
}

impl Totals {
    /// Counts one call.
    #[inline]
    pub(super) fn add_wait(&mut self, site: Site, location: LocationId, cause_rank: u32, time_ns: u64) {
        let waited = self.by_cause.entry((site, cause_rank)).or_default();
        waited.calls += 1;
        add(&mut waited.time_ns, time_ns);
        add(self.by_location.entry((site, location)).or_default(), time_ns);
    }

    pub(in crate::waits) fn merge(&mut self, other: Self) {
        for (key, waited) in other.by_cause {
            let total = self.by_cause.entry(key).or_default();
            total.calls += waited.calls;
            add(&mut total.time_ns, waited.time_ns);
        }
        // No location is in two tasks.
        self.by_location.extend(other.by_location);
        for (key, time_ns) in other.busy {
            add(self.busy.entry(key).or_default(), time_ns);
        }
        self.workers += other.workers;
        add(&mut self.mpi_ns, other.mpi_ns);
    }
}
