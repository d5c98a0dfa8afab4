//! What the records use, so that the definitions hold that and no more.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Result, limits};

use super::spooled::Call;
use crate::record::Pair;
use crate::vocabulary::Fact;

/// A set that is quick for the small values that Extrae uses.
#[derive(Clone, Default)]
pub(crate) struct SmallSet {
    small: [u64; Self::SMALL / 64],
    large: FxHashSet<u64>,
}

impl SmallSet {
    pub(crate) const SMALL: usize = 1024;

    /// Returns whether the value is new.
    #[inline(always)]
    pub(super) fn insert(&mut self, value: u64) -> bool {
        let Some(bits) = self.small.get_mut((value / 64) as usize) else { return self.large.insert(value) };
        let before = *bits;
        *bits |= 1 << (value % 64);
        *bits != before
    }

    fn drain(&mut self, mut visit: impl FnMut(u64)) {
        for (index, mut bits) in (0..).zip(std::mem::take(&mut self.small)) {
            while bits != 0 {
                visit(index * 64 + u64::from(bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        self.large.drain().for_each(visit);
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub(crate) has_bursts: bool,
    pub(crate) has_communicators: bool,
    /// Lines inside a task that are no messages.
    pub(crate) has_lines: bool,
    facts: u16,
}

impl Traits {
    #[inline(always)]
    pub(super) fn add_fact(&mut self, fact: Fact) {
        self.facts |= 1 << fact as u16;
    }

    pub(crate) fn has(&self, fact: Fact) -> bool {
        self.facts & 1 << fact as u16 != 0
    }
}

/// What one block uses.
#[derive(Default)]
pub(super) struct SeenInBlock {
    /// By call type.
    pub(super) calls: Vec<SmallSet>,
    /// The pair that gives a function's source line where it first occurs.
    pub(super) followers: Vec<(Call, Pair)>,
    pub(super) states: SmallSet,
    pub(super) metrics: FxHashMap<u32, bool>,
    pub(super) stack_values: FxHashSet<(Fact, u8, u64)>,
    pub(super) traits: Traits,
}

/// What the trace uses.
#[derive(Default)]
pub(crate) struct Seen {
    /// By call type, each value with the pair of its source line.
    pub(crate) calls: Vec<BTreeMap<u64, Option<Pair>>>,
    pub(crate) states: BTreeSet<u64>,
    /// Each type, and whether it has negative values.
    pub(crate) metrics: BTreeMap<u32, bool>,
    /// The callers, sampled functions and their lines, each with its level.
    pub(crate) stack_values: BTreeSet<(Fact, u8, u64)>,
    pub(crate) traits: Traits,
}

impl Seen {
    /// Takes the blocks in order, and leaves each empty.
    pub(super) fn add(&mut self, block: &mut SeenInBlock) -> Result<()> {
        self.calls.resize_with(block.calls.len(), BTreeMap::new);
        for (call, follower) in block.followers.drain(..) {
            self.calls[call.call_type].entry(call.value).or_insert(Some(follower));
        }
        for (all, seen) in self.calls.iter_mut().zip(&mut block.calls) {
            seen.drain(|value| _ = all.entry(value).or_insert(None));
        }
        block.states.drain(|state| _ = self.states.insert(state));
        for (event_type, negative) in block.metrics.drain() {
            *self.metrics.entry(event_type).or_default() |= negative;
        }
        self.stack_values.extend(block.stack_values.drain());
        let Traits { has_bursts, has_communicators, has_lines, facts } = block.traits;
        self.traits.has_bursts |= has_bursts;
        self.traits.has_communicators |= has_communicators;
        self.traits.has_lines |= has_lines;
        self.traits.facts |= facts;

        let functions = self.calls.iter().map(BTreeMap::len).sum::<usize>() + self.stack_values.len();
        limits::check("different functions", functions as u64, limits::DEFINITIONS / 2)?;
        limits::check("different states", self.states.len() as u64, limits::DEFINITIONS / 4)?;
        limits::check("event types", self.metrics.len() as u64, limits::DEFINITIONS).map(drop)
    }
}
