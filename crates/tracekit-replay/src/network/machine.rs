//! A network with a trace's ranks placed on it.

use std::ops::Range;

use tracekit_core::{Definitions, Error, LocationId, Result};

use super::{Level, Links, Network, Placement};
use crate::op::Part;

pub(crate) struct Machine<'a> {
    network: &'a Network,
    definitions: &'a Definitions,
    /// By location. Only nodes that have ranks are numbered.
    node_of: Vec<u32>,
    /// How many nodes have ranks.
    pub nodes: usize,
    has_one_node: bool,
    /// What a burst's length is multiplied by.
    pub burst_scale: f64,
}

/// How the members of a communicator lie on the nodes.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    nodes: u32,
    most_on_a_node: u32,
}

impl<'a> Machine<'a> {
    pub fn new(network: &'a Network, definitions: &'a Definitions) -> Result<Self> {
        let ranks = definitions.processes.len();
        let is_quantity = |value: f64| value.is_finite() && value.is_sign_positive();
        if ![network.inter, network.intra]
            .iter()
            .all(|level| is_quantity(level.ns_per_byte) && level.ns_per_byte <= 1e9)
        {
            return Err(Error::invalid("a bandwidth must be at least one byte per second"));
        }
        let burst_scale = if network.cpu_ratio == 0.0 { 0.0 } else { network.cpu_ratio.recip() };
        if !is_quantity(burst_scale) {
            return Err(Error::invalid("the CPU ratio must be zero or a positive number"));
        }
        let by_rank = place(&network.placement, definitions)?;
        let fullest = spread(by_rank.clone()).most_on_a_node;
        let mut used = by_rank.clone();
        used.sort_unstable();
        used.dedup();
        if let Some(hardware) = network.hardware {
            if let Some(&last) = used.last().filter(|&&last| last >= hardware.nodes) {
                let (needed, nodes) = (u64::from(last) + 1, hardware.nodes);
                let problem =
                    format!("the trace's {ranks} ranks need {needed} nodes, but the configuration has {nodes}");
                return Err(Error::unsupported(problem));
            }
            if fullest > hardware.processors {
                return Err(Error::unsupported(format!(
                    "the configuration puts {fullest} ranks on a node with {} processors, and sharing processors is \
                     not modelled",
                    hardware.processors
                )));
            }
        }
        let number = |rank: u32| used.partition_point(|&node| node < by_rank[rank as usize]) as u32;
        let node_of = definitions.locations.iter().map(|location| number(location.rank)).collect();
        let has_one_node = network.hardware.map_or(used.len(), |hardware| hardware.nodes as usize) == 1;
        Ok(Self { network, definitions, node_of, nodes: used.len(), has_one_node, burst_scale })
    }

    pub fn ranks(&self) -> usize {
        self.definitions.processes.len()
    }

    pub fn rank_of(&self, location: u32) -> u32 {
        self.definitions.rank_of(LocationId(location))
    }

    pub fn locations_of(&self, rank: u32) -> Range<u32> {
        self.definitions.processes[rank as usize].locations.clone()
    }

    #[inline(always)]
    pub fn node_of(&self, location: u32) -> u32 {
        self.node_of[location as usize]
    }

    pub fn inter(&self) -> &'a Level {
        &self.network.inter
    }

    pub fn intra(&self) -> &'a Level {
        &self.network.intra
    }

    /// What connects two locations.
    #[inline(always)]
    pub fn between(&self, one: u32, other: u32) -> &'a Level {
        if self.node_of(one) == self.node_of(other) { self.intra() } else { self.inter() }
    }

    /// Whether anything can have to queue. Limits mean nothing where using the network takes no time.
    pub fn has_contention(&self) -> bool {
        let is_limited = |level: &Level| level.links != Links::Unlimited || level.buses > 0;
        [self.inter(), self.intra()].into_iter().any(is_limited) && !(self.inter().is_free() && self.intra().is_free())
    }

    pub fn spread(&self, locations: impl Iterator<Item = u32>) -> Spread {
        spread(locations.map(|location| self.node_of(location)).collect())
    }

    /// What it costs a member to start or complete a collective that does not hold it until the end.
    pub fn collective_latency_ns(&self, spread: Spread) -> f64 {
        let inter = if spread.nodes > 1 { self.inter().latency_ns } else { 0.0 };
        if spread.most_on_a_node > 1 { inter.max(self.intra().latency_ns) } else { inter }
    }

    /// From the last member's arrival to the end, with the sizes of `part`.
    pub fn collective_cost_ns(&self, part: &Part, spread: Spread) -> f64 {
        let (table, inter) = (&self.network.collectives, self.inter());
        let between_nodes = if self.has_one_node { 0.0 } else { table.cost_ns(part, spread.nodes, inter, inter.buses) };
        between_nodes + table.cost_ns(part, spread.most_on_a_node, self.intra(), 0)
    }
}

fn place(placement: &Placement, definitions: &Definitions) -> Result<Vec<u32>> {
    let ranks = definitions.processes.len() as u32;
    match *placement {
        Placement::Recorded => Ok(definitions.processes.iter().map(|process| process.host as u32).collect()),
        Placement::Blocks(0) | Placement::Interleaved(0) => Err(Error::invalid("a node must hold at least one rank")),
        Placement::Blocks(size) => Ok((0..ranks).map(|rank| rank / size).collect()),
        Placement::Interleaved(nodes) => Ok((0..ranks).map(|rank| rank % nodes).collect()),
        Placement::Listed(ref nodes) if nodes.len() == ranks as usize => Ok(nodes.clone()),
        Placement::Listed(ref nodes) => Err(Error::unsupported(format!(
            "the placement, or the configuration's \"mapping information\", places {} ranks, but the trace has {ranks}",
            nodes.len()
        ))),
    }
}

fn spread(mut nodes: Vec<u32>) -> Spread {
    nodes.sort_unstable();
    let sharing = nodes.chunk_by(u32::eq).map(|members| members.len() as u32);
    Spread { nodes: sharing.clone().count() as u32, most_on_a_node: sharing.max().unwrap_or(0) }
}
