//! Traffic as an undirected graph.

use crate::PairTraffic;

/// A vertex is a rank, or several that were contracted. An edge weighs what its ends exchange in both directions.
pub(super) struct Graph {
    /// By vertex, how many ranks it stands for.
    pub(super) sizes: Vec<usize>,
    /// By vertex, in the order of the neighbours.
    pub(super) edges: Vec<Vec<Edge>>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) to: usize,
    pub(super) weight: i64,
}

impl Graph {
    pub(super) fn of_traffic(ranks: usize, pairs: &[PairTraffic]) -> Self {
        // The unit is 1 byte, unless sums of weights could overflow.
        let total: u128 = pairs.iter().map(|pair| u128::from(pair.bytes)).sum();
        let unit = (total >> 60) + 1;
        let mut edges = vec![Vec::new(); ranks];
        for pair in pairs.iter().filter(|pair| pair.sender != pair.receiver && pair.bytes > 0) {
            let (sender, receiver) = (pair.sender as usize, pair.receiver as usize);
            let weight = u128::from(pair.bytes).div_ceil(unit) as i64;
            edges[sender].push(Edge { to: receiver, weight });
            edges[receiver].push(Edge { to: sender, weight });
        }
        Self { sizes: vec![1; ranks], edges: edges.into_iter().map(merge_parallel).collect() }
    }

    pub(super) fn vertices(&self) -> usize {
        self.sizes.len()
    }

    /// The weight of the edges between different parts.
    pub(super) fn cut(&self, part_of: &[usize]) -> i64 {
        let crossing = self.links().filter(|(from, edge)| part_of[*from] != part_of[edge.to]);
        crossing.map(|(_, edge)| edge.weight).sum()
    }

    /// Each edge once, from its lower end.
    pub(super) fn links(&self) -> impl Iterator<Item = (usize, Edge)> {
        let all = self.edges.iter().enumerate().flat_map(|(from, edges)| edges.iter().map(move |&edge| (from, edge)));
        all.filter(|(from, edge)| *from < edge.to)
    }

    /// The graph among `members`, which are in rising order. Each is known by its position there.
    pub(super) fn among(&self, members: &[usize]) -> Self {
        let inside = |edge: &Edge| Some(Edge { to: members.binary_search(&edge.to).ok()?, ..*edge });
        Self {
            sizes: members.iter().map(|&member| self.sizes[member]).collect(),
            edges: members.iter().map(|&member| self.edges[member].iter().filter_map(inside).collect()).collect(),
        }
    }

    /// The graph with one vertex for each part.
    pub(super) fn contract(&self, part_of: &[usize]) -> Self {
        let parts = part_of.iter().max().map_or(0, |last| last + 1);
        let mut sizes = vec![0; parts];
        let mut edges = vec![Vec::new(); parts];
        for (vertex, &part) in part_of.iter().enumerate() {
            sizes[part] += self.sizes[vertex];
            let moved = self.edges[vertex].iter().map(|edge| Edge { to: part_of[edge.to], ..*edge });
            edges[part].extend(moved.filter(|edge| edge.to != part));
        }
        Self { sizes, edges: edges.into_iter().map(merge_parallel).collect() }
    }
}

fn merge_parallel(mut edges: Vec<Edge>) -> Vec<Edge> {
    edges.sort_unstable_by_key(|edge| edge.to);
    let merge = |same: &[Edge]| Edge { to: same[0].to, weight: same.iter().map(|edge| edge.weight).sum() };
    edges.chunk_by(|a, b| a.to == b.to).map(merge).collect()
}
