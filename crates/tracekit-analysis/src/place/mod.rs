//! Groups ranks onto nodes, so that fewer bytes leave them.
//!
//! [`partition`] starts from the present order, from blocks of a [`grid`] and from recursive [`bisect`]ion, improves
//! each with [`split`], and keeps the best. Nothing in it is random.

mod bisect;
mod graph;
mod grid;
mod launcher;
mod partition;
mod split;

use serde::Serialize;
use tracekit_core::{Definitions, Error, Finding, LocationKind, Process, Progress, Result};

use self::graph::Graph;
pub use self::launcher::Launcher;
use self::partition::{members, partition};
use crate::{MessageMatrix, PairTraffic};

/// Which ranks should share a node. Bytes are those of messages and one-sided transfers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Placement {
    /// What there is to gain, or that nothing is, in a few sentences.
    pub summary: String,
    /// How many ranks each node holds. The last may hold fewer.
    pub ranks_per_node: u32,
    /// How many nodes that takes.
    pub nodes: u32,
    /// The most CPU threads that a rank has in the trace.
    pub threads_per_rank: u32,
    /// All that ranks send to other ranks.
    pub bytes: u64,
    /// The part of it that leaves a node in the present order, where each holds consecutive ranks.
    pub off_node_bytes_before: u64,
    /// The same on the trace's own hosts, if they hold as many ranks each.
    pub off_node_bytes_recorded: Option<u64>,
    /// The same in the advised order. It is never more than either.
    pub off_node_bytes: u64,
    /// What ranks give to collectives. It is not weighed, since the library chooses its routes.
    pub collective_bytes: u64,
    /// How long the run takes in the present order, if a network was given.
    pub simulated_ns_before: Option<u64>,
    /// The same in the advised order.
    pub simulated_ns: Option<u64>,
    /// Every world rank, node by node. It is the present order if there is nothing to gain.
    pub order: Vec<u32>,
    /// What was irregular in the trace, and what a replay had to assume.
    pub findings: Vec<Finding>,
}

impl Placement {
    /// The ranks of each node.
    pub fn by_node(&self) -> impl Iterator<Item = &[u32]> {
        self.order.chunks(self.ranks_per_node as usize)
    }

    /// By world rank, the number of its node.
    pub fn node_of_rank(&self) -> Vec<u32> {
        let mut nodes = vec![0; self.order.len()];
        for (position, &rank) in (0..).zip(&self.order) {
            nodes[rank as usize] = position / self.ranks_per_node;
        }
        nodes
    }
}

/// Without `ranks_per_node`, nodes are as full as the trace's fullest host. Memory grows with the matrix.
pub fn place(
    definitions: &Definitions,
    matrix: MessageMatrix,
    ranks_per_node: Option<u32>,
    progress: &Progress,
) -> Result<Placement> {
    let ranks = definitions.processes.len();
    let host_of: Vec<_> = definitions.processes.iter().map(|process| process.host).collect();
    let on_hosts: Vec<_> = members(&host_of).iter().map(Vec::len).filter(|&ranks| ranks > 0).collect();
    let ranks_per_node = match ranks_per_node {
        Some(0) => return Err(Error::invalid("a node must hold at least one rank")),
        Some(given) => given as usize,
        None => on_hosts.iter().copied().max().filter(|_| on_hosts.len() > 1).ok_or_else(|| {
            Error::invalid("the trace names only one host, so say how many ranks a node holds (--ranks-per-node)")
        })?,
    };
    let mut pairs = matrix.pairs;
    pairs.extend(matrix.one_sided);
    pairs.retain(|pair| (pair.sender.max(pair.receiver) as usize) < ranks);

    let present: Vec<_> = (0..ranks).map(|rank| rank / ranks_per_node).collect();
    let hosts_fit = on_hosts.iter().all(|&ranks| ranks <= ranks_per_node)
        && on_hosts.iter().filter(|&&ranks| ranks < ranks_per_node).count() <= 1;
    let recorded = hosts_fit.then_some(host_of);
    let mut candidates = vec![present.clone()];
    candidates.extend(recorded.clone().filter(|recorded| *recorded != present));
    if 1 < ranks_per_node && ranks_per_node < ranks {
        let graph = Graph::of_traffic(ranks, &pairs);
        candidates.push(partition(&graph, ranks_per_node, candidates.clone(), progress)?);
    }
    // The first of equals wins, so nothing is reordered for no gain.
    let best = candidates.iter().min_by_key(|node_of| off_node_bytes(&pairs, node_of)).unwrap_or(&present);

    let threads = definitions.processes.iter().map(|process| threads_of(definitions, process));
    let mut placement = Placement {
        summary: String::new(),
        ranks_per_node: ranks_per_node as u32,
        nodes: ranks.div_ceil(ranks_per_node) as u32,
        threads_per_rank: threads.fold(1, u32::max),
        bytes: off_node_bytes(&pairs, &Vec::from_iter(0..ranks)),
        off_node_bytes_before: off_node_bytes(&pairs, &present),
        off_node_bytes_recorded: recorded.map(|node_of| off_node_bytes(&pairs, &node_of)),
        off_node_bytes: off_node_bytes(&pairs, best),
        collective_bytes: matrix.collectives.iter().map(|row| row.bytes_sent).fold(0, u64::saturating_add),
        simulated_ns_before: None,
        simulated_ns: None,
        order: order(best, ranks_per_node),
        findings: matrix.findings,
    };
    placement.summary = summarise(&placement);
    Ok(placement)
}

fn off_node_bytes(pairs: &[PairTraffic], node_of: &[usize]) -> u64 {
    let crossing = pairs.iter().filter(|pair| node_of[pair.sender as usize] != node_of[pair.receiver as usize]);
    crossing.map(|pair| pair.bytes).fold(0, u64::saturating_add)
}

fn threads_of(definitions: &Definitions, process: &Process) -> u32 {
    let locations = process.locations.clone().map(|location| &definitions.locations[location as usize]);
    locations.filter(|location| location.kind == LocationKind::Thread && !location.is_overflow).count() as u32
}

/// The nodes by their lowest ranks, but the one that is not full last.
fn order(node_of: &[usize], ranks_per_node: usize) -> Vec<u32> {
    let mut nodes = members(node_of);
    nodes.sort_by_key(|ranks| (ranks.len() < ranks_per_node, ranks.first().copied()));
    nodes.into_iter().flatten().map(|rank| rank as u32).collect()
}

fn summarise(placement: &Placement) -> String {
    let &Placement { bytes, off_node_bytes, off_node_bytes_before, .. } = placement;
    let fewer_than = |other: u64| match 100.0 * (other - off_node_bytes) as f64 / other as f64 {
        percentage if percentage < 1.0 => "Less than 1% fewer bytes leave the nodes".to_owned(),
        percentage => format!("{percentage:.0}% fewer bytes leave the nodes"),
    };
    let mut summary = if placement.nodes <= 1 {
        "There is nothing to gain: all ranks fit on one node.".to_owned()
    } else if bytes == 0 {
        "There is nothing to gain: no rank sends bytes to another.".to_owned()
    } else if placement.ranks_per_node == 1 {
        "There is nothing to gain: each rank has a node to itself.".to_owned()
    } else if off_node_bytes < off_node_bytes_before {
        format!("{} than with consecutive ranks on each.", fewer_than(off_node_bytes_before))
    } else {
        "There is nothing to gain: no order was found that beats consecutive ranks on each node.".to_owned()
    };
    match placement.off_node_bytes_recorded.filter(|&recorded| recorded != off_node_bytes_before) {
        Some(recorded) if recorded == off_node_bytes => summary += " The recorded run was placed as well already.",
        Some(recorded) => summary += &format!(" {} than in the recorded run.", fewer_than(recorded)),
        None => {}
    }
    if placement.nodes > 1 && placement.collective_bytes > bytes {
        summary += " Collectives move more bytes than messages do, and are not weighed.";
    }
    summary
}
