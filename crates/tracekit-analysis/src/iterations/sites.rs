//! Tells calls apart by where they are made. Hashes stand for the places, so that no tree has to be kept.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use tracekit_core::{Definitions, Event, EventKind, MpiCall, Region, RegionId, RegionRole};

/// A table of one thread's sites ignores those beyond this many.
pub(super) const MOST_SITES: usize = 100_000;

/// How closely a call's place is given. The closer, the fewer calls share it.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) enum Precision {
    /// Any call of the region.
    Region,
    /// With the same open calls and recorded callers.
    Path,
    /// Also after the same call.
    Sequence,
}

impl Precision {
    pub(super) const ALL: [Self; 3] = [Self::Region, Self::Path, Self::Sequence];
}

/// Where one call is made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub(super) region: RegionId,
    /// By [`Precision`].
    hashes: [u64; 3],
}

impl Site {
    pub(super) fn hash(&self, precision: Precision) -> u64 {
        self.hashes[precision as usize]
    }
}

pub(super) enum Edge {
    Enter(Site),
    Leave(Site),
}

/// By region, the hash of its [`family`]. `None` for the regions that say nothing about structure.
pub(super) struct Families(Vec<Option<u64>>);

impl Families {
    pub(super) fn of(definitions: &Definitions) -> Self {
        let family_of = |region: &Region| shows_structure(region.role).then(|| hash(family(&region.name)));
        Self(definitions.regions.iter().map(family_of).collect())
    }
}

/// How often a program polls, or the tracer flushes, depends on timing. Locks guard data, at any depth of loops.
fn shows_structure(role: RegionRole) -> bool {
    use RegionRole as Role;
    let polls = matches!(role, Role::Mpi(MpiCall::Test | MpiCall::Probe) | Role::DeviceCall | Role::Scheduling);
    let locks = matches!(role, Role::Lock | Role::Unlock | Role::Critical | Role::CriticalBlock | Role::Atomic);
    !polls && !locks && !matches!(role, Role::Program | Role::Overhead | Role::Untraced | Role::Idle)
}

/// A name without its serial number, as in `ProfilerStep#12` or `step 3`.
pub(super) fn family(name: &str) -> &str {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // Extrae's fallback for a value without a label is no serial number.
    let is_numbered = stem.ends_with(['#', ' ', '=']) && !stem.ends_with("value ");
    if is_numbered { stem } else { name }
}

/// Well mixed, since sums of hashes stand for sets of calls.
pub(super) fn hash(value: impl Hash) -> u64 {
    let rough = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(rough ^ (rough >> 32))
}

/// Follows the calls of one location.
pub(super) struct Sites<'a> {
    families: &'a Families,
    open: Vec<Site>,
    /// Of the callers of the next call.
    callers: u64,
    /// The path of the call that was last entered or left.
    previous: u64,
}

impl<'a> Sites<'a> {
    pub(super) fn new(families: &'a Families) -> Self {
        Self { families, open: Vec::new(), callers: 0, previous: 0 }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: &Event<'_>) -> Option<Edge> {
        match event.kind {
            EventKind::Callers(callers) => {
                self.callers = hash(callers.0);
                None
            }
            EventKind::Enter(region) => {
                let callers = std::mem::take(&mut self.callers);
                let family = self.families.0[region.index()]?;
                let outer = self.open.last().map_or(0, |site| site.hash(Precision::Path));
                let path = hash((outer, callers, family));
                let site = Site { region, hashes: [family, path, hash((self.previous, path))] };
                self.previous = path;
                self.open.push(site);
                Some(Edge::Enter(site))
            }
            EventKind::Leave(region) => {
                self.families.0[region.index()]?;
                let site = self.open.pop()?;
                self.previous = site.hash(Precision::Path);
                Some(Edge::Leave(site))
            }
            _ => None,
        }
    }
}

/// The calls at which iterations begin.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct Marker {
    pub(super) precision: Precision,
    pub(super) hash: u64,
    /// 1, unless only every so-manieth call at the site counts.
    pub(super) every: u32,
}

/// Picks a marker's calls from those at its site: not the recursive ones, and only one in [`Marker::every`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gate {
    open_calls: u32,
    calls_to_skip: u32,
}

impl Gate {
    /// Whether the call begins an iteration.
    #[inline]
    pub(super) fn enter(&mut self, every: u32) -> bool {
        self.open_calls += 1;
        if self.open_calls > 1 {
            return false;
        }
        let begins = self.calls_to_skip == 0;
        self.calls_to_skip = if begins { every - 1 } else { self.calls_to_skip - 1 };
        begins
    }

    /// Whether the outermost call ends.
    #[inline]
    pub(super) fn leave(&mut self) -> bool {
        self.open_calls = self.open_calls.saturating_sub(1);
        self.open_calls == 0
    }
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn only_a_number_that_is_set_apart_is_a_serial_number() {
        assert_eq!(["ProfilerStep#12", "step 3", "op_id = 7"].map(family), ["ProfilerStep#", "step ", "op_id = "]);
        assert!(["solve2", "!$omp for @a.c:14", "main._omp_fn.0", "42"].iter().all(|name| family(name) == *name));
    }
}
