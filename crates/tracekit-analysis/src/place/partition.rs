//! Divides a graph among nodes of exactly one size.
//!
//! The partitioners that build with Rust alone let parts differ by some per cent, and a node cannot.

use std::cmp::Reverse;

use tracekit_core::{Progress, Result, ordered};

use super::bisect::bisect;
use super::graph::Graph;
use super::grid;
use super::split::Split;

/// Each round of exchanges looks at so many pairs of nodes for each node, those with the most traffic.
const PAIRS_PER_NODE: usize = 8;
const MOST_ROUNDS: usize = 6;

/// Each rank's node. The cut is no greater than that of any placement that is `known`.
pub(super) fn partition(
    graph: &Graph,
    ranks_per_node: usize,
    known: Vec<Vec<usize>>,
    progress: &Progress,
) -> Result<Vec<usize>> {
    progress.begin("placing ranks", graph.vertices() as u64);
    let mut candidates = known;
    candidates.extend(grid::tile(graph, ranks_per_node));
    candidates.push(bisect_recursively(graph, ranks_per_node, progress)?);
    let improved = ordered::map(&candidates, |node_of| exchange(graph, node_of.clone(), progress))?;
    Ok(improved.into_iter().min_by_key(|node_of| graph.cut(node_of)).unwrap_or_default())
}

fn bisect_recursively(graph: &Graph, ranks_per_node: usize, progress: &Progress) -> Result<Vec<usize>> {
    let mut node_of = vec![0; graph.vertices()];
    let mut nodes = 0;
    let mut undivided = vec![Vec::from_iter(0..graph.vertices())];
    while let Some(ranks) = undivided.pop() {
        if ranks.len() > ranks_per_node {
            // Side 0 gets whole nodes, so that only one node in all is not full.
            let target = ranks.len().div_ceil(ranks_per_node) / 2 * ranks_per_node;
            undivided.extend(by_side(&ranks, &bisect(&graph.among(&ranks), target)));
            continue;
        }
        for &rank in &ranks {
            node_of[rank] = nodes;
        }
        nodes += 1;
        progress.advance(ranks.len() as u64)?;
    }
    Ok(node_of)
}

/// Exchanges ranks between pairs of nodes, while that lowers the cut.
fn exchange(graph: &Graph, mut node_of: Vec<usize>, progress: &Progress) -> Result<Vec<usize>> {
    let mut members = members(&node_of);
    for _ in 0..MOST_ROUNDS {
        let mut pairs: Vec<_> = graph.contract(&node_of).links().collect();
        pairs.sort_by_key(|(_, edge)| Reverse(edge.weight));
        pairs.truncate(PAIRS_PER_NODE * members.len());
        let mut has_improved = false;
        for (first, second) in pairs.into_iter().map(|(from, edge)| (from, edge.to)) {
            progress.advance(0)?;
            let mut ranks = [&members[first][..], &members[second]].concat();
            ranks.sort_unstable();
            let of_both = graph.among(&ranks);
            let sides = ranks.iter().map(|&rank| usize::from(node_of[rank] == second)).collect();
            let mut split = Split::new(&of_both, sides, members[first].len());
            if split.improve() {
                has_improved = true;
                [members[first], members[second]] = by_side(&ranks, &split.sides);
                for (&rank, &side) in ranks.iter().zip(&split.sides) {
                    node_of[rank] = [first, second][side];
                }
            }
        }
        if !has_improved {
            break;
        }
    }
    Ok(node_of)
}

/// By node, its ranks in rising order.
pub(super) fn members(node_of: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); node_of.iter().max().map_or(0, |last| last + 1)];
    for (rank, &node) in node_of.iter().enumerate() {
        members[node].push(rank);
    }
    members
}

fn by_side(ranks: &[usize], sides: &[usize]) -> [Vec<usize>; 2] {
    let mut halves = [Vec::new(), Vec::new()];
    for (&rank, &side) in ranks.iter().zip(sides) {
        halves[side].push(rank);
    }
    halves
}
