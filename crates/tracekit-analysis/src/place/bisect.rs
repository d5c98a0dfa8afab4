//! Multilevel bisection: contract the heaviest edges, divide the small graph, and improve on the way back.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::graph::Graph;
use super::split::Split;

/// A graph of no more vertices is divided as it is.
const SMALL: usize = 24;
/// How many contractions are tried, and how many first vertices for each.
const ATTEMPTS: usize = 4;
const SEEDS: usize = 4;

/// Each vertex's side, with exactly `target` ranks on side 0. Each vertex must be one rank.
pub(super) fn bisect(graph: &Graph, target: usize) -> Vec<usize> {
    let attempts = (0..ATTEMPTS).map(|attempt| multilevel(graph, target, attempt));
    attempts.min_by_key(Split::cost).map_or_else(Vec::new, |split| split.sides)
}

fn multilevel(graph: &Graph, target: usize, attempt: usize) -> Split<'_> {
    let order = visiting_order(graph.vertices(), attempt);
    let pair_of = match_heavy_edges(graph, &order);
    let coarse = graph.contract(&pair_of);
    // A star, or a graph without edges, hardly shrinks.
    if graph.vertices() <= SMALL || 10 * coarse.vertices() > 9 * graph.vertices() {
        let grown = order.iter().step_by(order.len().div_ceil(SEEDS)).map(|&seed| grow(graph, seed, target));
        return grown.min_by_key(Split::cost).expect("a graph that is divided has a vertex");
    }
    let coarse_sides = multilevel(&coarse, target, attempt).sides;
    let mut split = Split::new(graph, pair_of.iter().map(|&pair| coarse_sides[pair]).collect(), target);
    split.improve();
    split
}

/// The first attempt follows the ranks' own order, which often reflects the program's. The others are shuffled.
fn visiting_order(vertices: usize, attempt: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..vertices).collect();
    if attempt > 0 {
        order.sort_by_cached_key(|&vertex| FxBuildHasher.hash_one((vertex, attempt)));
    }
    order
}

/// By vertex, the number of its pair. A vertex without a free neighbour stays alone.
fn match_heavy_edges(graph: &Graph, order: &[usize]) -> Vec<usize> {
    // Large vertices could not be divided evenly.
    let largest = (2 * graph.sizes.iter().sum::<usize>() / SMALL).max(2);
    let mut pair_of = vec![None; graph.vertices()];
    let mut pairs = 0;
    for &vertex in order {
        if pair_of[vertex].is_some() {
            continue;
        }
        let fits = |other: usize| pair_of[other].is_none() && graph.sizes[vertex] + graph.sizes[other] <= largest;
        let free = graph.edges[vertex].iter().filter(|edge| fits(edge.to));
        if let Some(heaviest) = free.max_by_key(|edge| (edge.weight, Reverse(edge.to))) {
            pair_of[heaviest.to] = Some(pairs);
        }
        pair_of[vertex] = Some(pairs);
        pairs += 1;
    }
    pair_of.into_iter().flatten().collect()
}

/// Side 0 begins as one vertex, and the first pass fills it.
fn grow(graph: &Graph, seed: usize, target: usize) -> Split<'_> {
    let sides = (0..graph.vertices()).map(|vertex| usize::from(vertex != seed)).collect();
    let mut split = Split::new(graph, sides, target);
    split.improve();
    split
}
