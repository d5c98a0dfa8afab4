//! A network with a trace's ranks placed on it.

use tracekit_core::{Error, Result};

use super::{Level, Links, Network, Placement};
use crate::op::Part;

pub(crate) struct Machine<'a> {
    network: &'a Network,
    /// By rank. Only nodes that have ranks are numbered.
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
    pub fn new(network: &'a Network, ranks: usize) -> Result<Self> {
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
        let mut node_of = place(&network.placement, ranks as u32)?;
        let (mut used, fullest) = (node_of.clone(), spread(node_of.clone()).most_on_a_node);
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
        node_of.iter_mut().for_each(|node| *node = used.partition_point(|other| other < node) as u32);
        let has_one_node = network.hardware.map_or(used.len(), |hardware| hardware.nodes as usize) == 1;
        Ok(Self { network, node_of, nodes: used.len(), has_one_node, burst_scale })
    }

    pub fn ranks(&self) -> usize {
        self.node_of.len()
    }

    #[inline(always)]
    pub fn node_of(&self, rank: u32) -> u32 {
        self.node_of[rank as usize]
    }

    pub fn inter(&self) -> &'a Level {
        &self.network.inter
    }

    pub fn intra(&self) -> &'a Level {
        &self.network.intra
    }

    #[inline(always)]
    pub fn between(&self, one: u32, other: u32) -> &'a Level {
        if self.node_of(one) == self.node_of(other) { self.intra() } else { self.inter() }
    }

    /// Whether anything can have to queue. Limits mean nothing where using the network takes no time.
    pub fn has_contention(&self) -> bool {
        let is_limited = |level: &Level| level.links != Links::Unlimited || level.buses > 0;
        [self.inter(), self.intra()].into_iter().any(is_limited) && !(self.inter().is_free() && self.intra().is_free())
    }

    pub fn spread(&self, ranks: impl Iterator<Item = u32>) -> Spread {
        spread(ranks.map(|rank| self.node_of(rank)).collect())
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

fn place(placement: &Placement, ranks: u32) -> Result<Vec<u32>> {
    match *placement {
        Placement::Blocks(0) | Placement::Interleaved(0) => Err(Error::invalid("a node must hold at least one rank")),
        Placement::Blocks(size) => Ok((0..ranks).map(|rank| rank / size).collect()),
        Placement::Interleaved(nodes) => Ok((0..ranks).map(|rank| rank % nodes).collect()),
        Placement::Listed(ref nodes) if nodes.len() == ranks as usize => Ok(nodes.clone()),
        Placement::Listed(ref nodes) => Err(Error::unsupported(format!(
            "the configuration's \"mapping information\" places {} ranks, but the trace has {ranks}",
            nodes.len()
        ))),
    }
}

fn spread(mut nodes: Vec<u32>) -> Spread {
    nodes.sort_unstable();
    let sharing = nodes.chunk_by(u32::eq).map(|members| members.len() as u32);
    Spread { nodes: sharing.clone().count() as u32, most_on_a_node: sharing.max().unwrap_or(0) }
}
