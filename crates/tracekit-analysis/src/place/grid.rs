//! Ranks that form a Cartesian grid are best cut into blocks, which bisection finds only roughly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::graph::Graph;

/// One dimension of the grid.
#[derive(Clone, Copy)]
struct Axis {
    /// The difference between the ranks of neighbours.
    stride: usize,
    length: usize,
    /// A block's length. It divides the grid's.
    block: usize,
}

/// Each rank's node, if the ranks form a grid that blocks of `ranks_per_node` can tile.
pub(super) fn tile(graph: &Graph, ranks_per_node: usize) -> Option<Vec<usize>> {
    let mut axes = find_axes(graph);
    for factor in prime_factors(ranks_per_node).into_iter().rev() {
        let stretched = (0..axes.len()).filter_map(|along| {
            let mut axes = axes.clone();
            axes[along].block *= factor;
            axes[along].length.is_multiple_of(axes[along].block).then_some(axes)
        });
        axes = stretched.min_by_key(|axes| graph.cut(&blocks(axes, graph.vertices())))?;
    }
    Some(blocks(&axes, graph.vertices()))
}

/// Along an axis, at least half of the ranks have a next neighbour, and each stride divides the larger ones.
fn find_axes(graph: &Graph) -> Vec<Axis> {
    let ranks = graph.vertices();
    let mut links_by_distance: BTreeMap<usize, usize> = BTreeMap::new();
    for (from, edge) in graph.links() {
        *links_by_distance.entry(edge.to - from).or_default() += 1;
    }
    let mut common: Vec<_> = links_by_distance.into_iter().filter(|&(_, links)| 2 * links >= ranks).collect();
    common.sort_by_key(|&(_, links)| Reverse(links));

    let mut strides = vec![1, ranks];
    for (distance, _) in common {
        let nests = |&stride: &usize| stride.is_multiple_of(distance) != distance.is_multiple_of(stride);
        if strides.iter().all(nests) {
            strides.push(distance);
        }
    }
    strides.sort_unstable();
    strides.windows(2).map(|pair| Axis { stride: pair[0], length: pair[1] / pair[0], block: 1 }).collect()
}

/// By rank, the number of its block.
fn blocks(axes: &[Axis], ranks: usize) -> Vec<usize> {
    let block_of = |rank: usize| {
        let mut number = 0;
        for axis in axes {
            let coordinate = rank / axis.stride % axis.length;
            number = number * (axis.length / axis.block) + coordinate / axis.block;
        }
        number
    };
    (0..ranks).map(block_of).collect()
}

/// In rising order.
fn prime_factors(mut number: usize) -> Vec<usize> {
    let mut factors = Vec::new();
    let mut factor = 2;
    while number > 1 {
        if number.is_multiple_of(factor) {
            factors.push(factor);
            number /= factor;
        } else {
            factor += 1;
        }
    }
    factors
}
