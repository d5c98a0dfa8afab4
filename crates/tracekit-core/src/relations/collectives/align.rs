//! Lines up the ranks of a trace that begins in the middle of a run.
//!
//! A cut falls inside a collective for some ranks and after it for others, and counting from there would pair the
//! wrong calls for ever.

use std::collections::{BTreeMap, VecDeque};

use super::Member;
use crate::Definitions;

/// How many of each rank's first collectives are looked at.
pub(super) const OPENING: u64 = 8;

/// Each rank's members that have been read and not yet put into an instance.
#[derive(Default)]
pub(super) struct Queues {
    by_rank: BTreeMap<u32, VecDeque<Member>>,
    /// Instances from before the first that all ranks recorded.
    orphans: VecDeque<Vec<Member>>,
}

impl Queues {
    pub(super) fn add(&mut self, definitions: &Definitions, members: &mut Vec<Member>) {
        for member in members.drain(..) {
            self.by_rank.entry(definitions.rank_of(member.location)).or_default().push_back(member);
        }
    }

    /// Sets aside what precedes the first instance that fits on every rank, if there is one.
    pub(super) fn align(&mut self, definitions: &Definitions) {
        let mut remaining = self.by_rank.clone();
        let mut orphans = VecDeque::new();
        loop {
            let heads: Option<Vec<Member>> = remaining.values().map(|queue| queue.front().copied()).collect();
            let Some(heads) = heads else { return };
            let instance = orphans_among(definitions, heads);
            if instance.is_empty() {
                break;
            }
            for member in &instance {
                remaining.entry(definitions.rank_of(member.location)).or_default().pop_front();
            }
            orphans.push_back(instance);
        }
        *self = Self { by_rank: remaining, orphans };
    }

    /// Fills the empty `members` with the next instance, if there is one.
    pub(super) fn take_instance(&mut self, members: &mut Vec<Member>) {
        match self.orphans.pop_front() {
            Some(instance) => *members = instance,
            None => members.extend(self.by_rank.values_mut().filter_map(VecDeque::pop_front)),
        }
    }
}

/// Of each rank's next member, those that belong to an earlier instance than the others.
fn orphans_among(definitions: &Definitions, mut heads: Vec<Member>) -> Vec<Member> {
    let Some(first_over) = heads.iter().min_by_key(|head| head.end) else { return heads };
    let operation = first_over.collective.operation;
    if heads.iter().any(|head| head.collective.operation != operation) {
        heads.retain(|head| head.collective.operation == operation);
    } else {
        let last_begin = heads.iter().map(|head| head.begin).max().unwrap_or(0);
        heads.retain(|head| head.synchronises(definitions) && head.end < last_begin);
    }
    heads
}
