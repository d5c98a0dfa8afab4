//! The analyses' results, cut down to a size that does not depend on the trace.

use std::collections::BTreeMap;

use serde::Serialize;
use tracekit_analysis::{CriticalRegion, MessageMatrix, Profile, RankWaits, RegionProfile, StateProfile, Wait, Waits};
use tracekit_core::Finding;

use crate::text::{clip, clip_to};

const TABLE_ROWS: usize = 15;
const RANKS_NAMED: usize = 3;
const MOST_GROUPS: usize = 128;
const MESSAGE_CHARACTERS: usize = 1000;

/// The first rows of a table.
#[derive(Serialize)]
struct Top<T> {
    rows: Vec<T>,
    total: usize,
}

impl<T: Clone> Top<T> {
    fn of(all: &[T], shorten: impl Fn(&mut T)) -> Self {
        let mut rows = all[..all.len().min(TABLE_ROWS)].to_vec();
        rows.iter_mut().for_each(shorten);
        Self { rows, total: all.len() }
    }
}

/// Neighbours among the selected ranks, summed.
#[derive(Serialize)]
struct RankGroup {
    first: u32,
    last: u32,
    waited_ns: u128,
    caused_ns: u128,
    critical_path_ns: u128,
}

impl RankGroup {
    fn of(ranks: &[RankWaits]) -> Self {
        let sum = |time: fn(&RankWaits) -> u64| ranks.iter().map(|rank| u128::from(time(rank))).sum();
        Self {
            first: ranks[0].rank,
            last: ranks[ranks.len() - 1].rank,
            waited_ns: sum(|rank| rank.waited_ns),
            caused_ns: sum(|rank| rank.caused_ns),
            critical_path_ns: sum(|rank| rank.critical_path_ns),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Tables {
    regions: Top<RegionProfile>,
    /// Of all regions.
    exclusive_ns: u128,
    states: Top<StateProfile>,
    waits: Top<Wait>,
    waiting_ns: u64,
    mpi_ns: u64,
    critical_path: Top<CriticalRegion>,
    critical_path_ns: u64,
    rank_groups: Vec<RankGroup>,
    /// The sending group, the receiving group, messages and bytes.
    matrix: Vec<(usize, usize, u64, u128)>,
    findings: Vec<Finding>,
}

impl Tables {
    pub(crate) fn new(profile: &Profile, messages: &MessageMatrix, waits: &Waits, findings: &[Finding]) -> Self {
        let group_size = waits.ranks.len().div_ceil(MOST_GROUPS).max(1);
        let rank_groups: Vec<_> = waits.ranks.chunks(group_size).map(RankGroup::of).collect();
        Self {
            regions: Top::of(&profile.regions, |region| region.name = clip(&region.name)),
            exclusive_ns: profile.regions.iter().map(|region| u128::from(region.exclusive_ns)).sum(),
            states: Top::of(&profile.states, |state| state.name = clip(&state.name)),
            waits: Top::of(&waits.waits, |wait| {
                (wait.region, wait.call) = (clip(&wait.region), clip(&wait.call));
                wait.caused_by.truncate(RANKS_NAMED);
            }),
            waiting_ns: waits.waiting_ns,
            mpi_ns: waits.mpi_ns,
            critical_path: Top::of(&waits.critical_path, |region| {
                region.region = clip(&region.region);
                region.ranks.truncate(RANKS_NAMED);
            }),
            critical_path_ns: waits.critical_path_ns,
            matrix: group_pairs(messages, &rank_groups),
            rank_groups,
            findings: findings.iter().map(shorten_finding).collect(),
        }
    }
}

fn group_pairs(matrix: &MessageMatrix, groups: &[RankGroup]) -> Vec<(usize, usize, u64, u128)> {
    let group_of = |rank: u32| groups.partition_point(|group| group.last < rank);
    let mut cells = BTreeMap::<_, (u64, u128)>::new();
    for pair in &matrix.pairs {
        let cell = cells.entry((group_of(pair.sender), group_of(pair.receiver))).or_default();
        *cell = (cell.0 + pair.messages, cell.1 + u128::from(pair.bytes));
    }
    cells.into_iter().map(|((sender, receiver), (messages, bytes))| (sender, receiver, messages, bytes)).collect()
}

fn shorten_finding(finding: &Finding) -> Finding {
    let mut short = finding.clone();
    short.message = clip_to(&finding.message, MESSAGE_CHARACTERS);
    short.details.clear();
    short
}
