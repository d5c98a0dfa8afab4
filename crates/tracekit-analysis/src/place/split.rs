//! Improves a division into two sides, by the method of Fiduccia and Mattheyses.
//!
//! A pass moves the vertex that gains most, again and again and even at a loss, and then goes back to the best
//! division that it saw.

use std::collections::BinaryHeap;

use super::graph::Graph;

/// A pass gives up after this many moves that find nothing better.
const PATIENCE: usize = 200;
const MOST_PASSES: usize = 8;

/// Lower is better.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Cost {
    /// How many ranks are on the wrong side, beyond what the vertices' sizes force.
    misplaced: usize,
    cut: i64,
}

pub(super) struct Split<'a> {
    graph: &'a Graph,
    /// By vertex, 0 or 1.
    pub(super) sides: Vec<usize>,
    /// By vertex, how much the cut falls if it changes sides.
    gains: Vec<i64>,
    cut: i64,
    /// How many ranks side 0 has, and should have.
    size: usize,
    target: usize,
    /// 0 if every vertex is one rank, so that the sides are then exact.
    slack: usize,
}

impl<'a> Split<'a> {
    pub(super) fn new(graph: &'a Graph, sides: Vec<usize>, target: usize) -> Self {
        let mut gains = vec![0; graph.vertices()];
        for (from, edge) in graph.links() {
            let gain = if sides[from] == sides[edge.to] { -edge.weight } else { edge.weight };
            gains[from] += gain;
            gains[edge.to] += gain;
        }
        let size = graph.sizes.iter().zip(&sides).filter(|(_, side)| **side == 0).map(|(size, _)| size).sum();
        let slack = graph.sizes.iter().max().map_or(0, |largest| largest - 1);
        Self { graph, cut: graph.cut(&sides), sides, gains, size, target, slack }
    }

    pub(super) fn cost(&self) -> Cost {
        Cost { misplaced: self.size.abs_diff(self.target).saturating_sub(self.slack), cut: self.cut }
    }

    /// Returns whether it found a better division.
    pub(super) fn improve(&mut self) -> bool {
        (0..MOST_PASSES).take_while(|_| self.pass()).count() > 0
    }

    fn pass(&mut self) -> bool {
        let mut queues = Queues::new(self.graph.vertices());
        for vertex in 0..self.graph.vertices() {
            queues.offer(vertex, self.sides[vertex], self.gains[vertex]);
        }
        let mut moved = Vec::new();
        let mut best_cost = self.cost();
        let mut best_moves = 0;
        while moved.len() - best_moves < PATIENCE
            && let Some(vertex) = self.next_move(&mut queues)
        {
            queues.lock(vertex);
            self.flip(vertex);
            for edge in &self.graph.edges[vertex] {
                queues.offer(edge.to, self.sides[edge.to], self.gains[edge.to]);
            }
            moved.push(vertex);
            if self.cost() < best_cost {
                best_cost = self.cost();
                best_moves = moved.len();
            }
        }
        for &vertex in &moved[best_moves..] {
            self.flip(vertex);
        }
        best_moves > 0
    }

    /// From the side that is too large, or else from either.
    fn next_move(&self, queues: &mut Queues) -> Option<usize> {
        let offer = match self.cost().misplaced {
            0 => queues.best(0).max(queues.best(1)),
            _ => queues.best(usize::from(self.size < self.target)),
        };
        offer.map(|offer| offer.vertex)
    }

    fn flip(&mut self, vertex: usize) {
        let side = 1 - self.sides[vertex];
        self.sides[vertex] = side;
        self.size = if side == 0 { self.size + self.graph.sizes[vertex] } else { self.size - self.graph.sizes[vertex] };
        self.cut -= self.gains[vertex];
        self.gains[vertex] = -self.gains[vertex];
        for edge in &self.graph.edges[vertex] {
            self.gains[edge.to] += if self.sides[edge.to] == side { -2 * edge.weight } else { 2 * edge.weight };
        }
    }
}

/// Among equal gains the latest offer wins, so that neighbours move together.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Offer {
    gain: i64,
    serial: usize,
    vertex: usize,
}

/// Each side's vertices that have not moved in this pass, by gain.
struct Queues {
    heaps: [BinaryHeap<Offer>; 2],
    /// By vertex, the serial number of the offer that stands. `None` once it has moved.
    standing: Vec<Option<usize>>,
    offers: usize,
}

impl Queues {
    fn new(vertices: usize) -> Self {
        Self { heaps: Default::default(), standing: vec![Some(0); vertices], offers: 0 }
    }

    fn offer(&mut self, vertex: usize, side: usize, gain: i64) {
        if let Some(standing) = &mut self.standing[vertex] {
            self.offers += 1;
            *standing = self.offers;
            self.heaps[side].push(Offer { gain, serial: self.offers, vertex });
        }
    }

    fn lock(&mut self, vertex: usize) {
        self.standing[vertex] = None;
    }

    fn best(&mut self, side: usize) -> Option<Offer> {
        let heap = &mut self.heaps[side];
        while heap.peek().is_some_and(|offer| self.standing[offer.vertex] != Some(offer.serial)) {
            heap.pop();
        }
        heap.peek().copied()
    }
}
