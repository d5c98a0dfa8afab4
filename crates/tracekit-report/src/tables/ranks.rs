//! Messages and waiting by rank.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use tracekit_analysis::{MessageMatrix, PairTraffic, RankWaits, Waits};

use super::Top;

const MOST_GROUPS: usize = 128;

#[derive(Serialize)]
pub(crate) struct RankTables {
    rank_count: usize,
    rank_groups: Vec<RankGroup>,
    /// The sending group, the receiving group, messages and bytes.
    matrix: Vec<(usize, usize, u64, u128)>,
    /// The heaviest.
    pairs: Top<PairTraffic>,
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

impl RankTables {
    pub(crate) fn new(waits: &Waits, messages: &MessageMatrix) -> Self {
        let group_size = waits.ranks.len().div_ceil(MOST_GROUPS).max(1);
        let rank_groups: Vec<_> = waits.ranks.chunks(group_size).map(RankGroup::of).collect();
        let mut by_weight: Vec<_> = messages.pairs.iter().collect();
        by_weight.sort_by_key(|pair| Reverse((pair.bytes, pair.messages)));
        Self {
            rank_count: waits.ranks.len(),
            matrix: group_pairs(&messages.pairs, &rank_groups),
            rank_groups,
            pairs: Top::of(&by_weight, |&&pair| pair),
        }
    }
}

fn group_pairs(pairs: &[PairTraffic], groups: &[RankGroup]) -> Vec<(usize, usize, u64, u128)> {
    let group_of = |rank: u32| groups.partition_point(|group| group.last < rank);
    let mut cells = BTreeMap::<_, (u64, u128)>::new();
    for pair in pairs {
        let (messages, bytes) = cells.entry((group_of(pair.sender), group_of(pair.receiver))).or_default();
        *messages += pair.messages;
        *bytes += u128::from(pair.bytes);
    }
    cells.into_iter().map(|((sender, receiver), (messages, bytes))| (sender, receiver, messages, bytes)).collect()
}
