//! The machine that a trace is replayed on.

mod collectives;
mod config;
mod machine;
mod placement;

use std::path::Path;
use std::time::Duration;

use tracekit_core::Result;

pub use self::collectives::CollectiveModel;
use self::collectives::CollectiveTable;
pub(crate) use self::machine::{Machine, Spread};
use crate::what_if::{Change, Effect, Target};

/// What a trace is replayed on: the network, the places of the ranks, and the speed of the processors and of regions.
///
/// Start from [`Network::ideal`], [`Network::new`] or [`Network::from_dimemas_config`], and change what differs.
/// Values that make no sense, such as a bandwidth of zero, are refused by the replay.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    inter: Level,
    intra: Level,
    placement: Placement,
    /// Known only from a configuration file. Otherwise the machine has as many nodes as the ranks fill.
    hardware: Option<Hardware>,
    collectives: CollectiveTable,
    cpu_ratio: f64,
    changes: Vec<Change>,
}

/// The connections between nodes, or between the ranks of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Level {
    pub latency_ns: f64,
    pub ns_per_byte: f64,
    pub links: Links,
    /// 0 is unlimited.
    pub buses: u32,
}

impl Level {
    const FREE: Self = Self { latency_ns: 0.0, ns_per_byte: 0.0, links: Links::Unlimited, buses: 0 };

    fn is_free(&self) -> bool {
        self.latency_ns == 0.0 && self.ns_per_byte == 0.0
    }
}

/// How many transfers a node, or within a node a rank, takes part in at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Links {
    Unlimited,
    FullDuplex {
        input: u32,
        output: u32,
    },
    /// Each link serves either direction.
    HalfDuplex(u32),
}

impl Links {
    /// By Dimemas' convention.
    fn new(input: u32, output: u32) -> Self {
        match (input, output) {
            (0, 0) => Self::Unlimited,
            (0, links) | (links, 0) => Self::HalfDuplex(links),
            _ => Self::FullDuplex { input, output },
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Placement {
    /// So many consecutive ranks on each node.
    Blocks(u32),
    /// Round robin over so many nodes.
    Interleaved(u32),
    /// Each rank's node.
    Listed(Vec<u32>),
    /// The hosts that the trace names.
    Recorded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Hardware {
    nodes: u32,
    processors: u32,
}

impl Network {
    /// No latency, infinite bandwidth and no contention, with one rank on each node.
    pub fn ideal() -> Self {
        Self {
            inter: Level::FREE,
            intra: Level::FREE,
            placement: Placement::Blocks(1),
            hardware: None,
            collectives: CollectiveTable::standard(),
            cpu_ratio: 1.0,
            changes: Vec::new(),
        }
    }

    /// The ideal network, with this latency and bandwidth between nodes.
    pub fn new(latency: Duration, bytes_per_second: f64) -> Self {
        Self::ideal().latency(latency).bandwidth(bytes_per_second)
    }

    /// Reads a Dimemas configuration. Its file of collective models is looked for beside it, then in the current
    /// folder.
    ///
    /// # Errors
    ///
    /// If a file is unreadable or malformed, or uses a setting that is not modelled. The error names the line.
    pub fn from_dimemas_config(path: impl AsRef<Path>) -> Result<Self> {
        config::read(path.as_ref())
    }

    /// The processor time that each end of a message between nodes costs.
    #[must_use]
    pub fn latency(mut self, latency: Duration) -> Self {
        self.inter.latency_ns = latency.as_nanos() as f64;
        self
    }

    /// The speed of each transfer between nodes. It may be [`f64::INFINITY`].
    #[must_use]
    pub fn bandwidth(mut self, bytes_per_second: f64) -> Self {
        self.inter.ns_per_byte = 1e9 / bytes_per_second;
        self
    }

    /// How many transfers a node can send, and how many it can receive, at once. 0 is unlimited.
    #[must_use]
    pub fn links(mut self, links: u32) -> Self {
        self.inter.links = Links::new(links, links);
        self
    }

    /// How many transfers between nodes the whole machine carries at once. 0 is unlimited.
    #[must_use]
    pub fn buses(mut self, buses: u32) -> Self {
        self.inter.buses = buses;
        self
    }

    /// Puts so many consecutive ranks on each of as many nodes as it takes.
    #[must_use]
    pub fn ranks_per_node(self, ranks: u32) -> Self {
        self.placed(Placement::Blocks(ranks))
    }

    /// Puts each rank on the node with the number that is listed for it. The list must hold every rank of the trace.
    #[must_use]
    pub fn placement(self, node_of_rank: Vec<u32>) -> Self {
        self.placed(Placement::Listed(node_of_rank))
    }

    /// Puts the ranks on the hosts that the trace records.
    #[must_use]
    pub fn recorded_placement(self) -> Self {
        self.placed(Placement::Recorded)
    }

    /// Puts the ranks where a file written by `tracekit place` says: either its JSON, or a line for each node with
    /// ranks and ranges such as `0,2,4-7`.
    ///
    /// # Errors
    ///
    /// If the file is unreadable or malformed, or does not name each rank once.
    pub fn placement_from_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(self.placement(placement::read(path.as_ref())?))
    }

    /// A configuration's nodes and processors go with its own placement.
    fn placed(self, placement: Placement) -> Self {
        Self { placement, hardware: None, ..self }
    }

    /// As [`Network::latency`], within a node.
    #[must_use]
    pub fn intra_node_latency(mut self, latency: Duration) -> Self {
        self.intra.latency_ns = latency.as_nanos() as f64;
        self
    }

    /// As [`Network::bandwidth`], within a node.
    #[must_use]
    pub fn intra_node_bandwidth(mut self, bytes_per_second: f64) -> Self {
        self.intra.ns_per_byte = 1e9 / bytes_per_second;
        self
    }

    /// How many transfers a rank can send, and how many it can receive, at once within its node. 0 is unlimited.
    #[must_use]
    pub fn intra_node_links(mut self, links: u32) -> Self {
        self.intra.links = Links::new(links, links);
        self
    }

    /// How many transfers each node carries within itself at once. 0 is unlimited.
    #[must_use]
    pub fn intra_node_buses(mut self, buses: u32) -> Self {
        self.intra.buses = buses;
        self
    }

    /// One model for the fan-in and the fan-out of every collective, in place of a model for each operation.
    #[must_use]
    pub fn collectives(mut self, model: CollectiveModel) -> Self {
        self.collectives = CollectiveTable::uniform(model);
        self
    }

    /// How many times faster than in the trace the processors are. 0 removes computation altogether.
    #[must_use]
    pub fn cpu_ratio(mut self, ratio: f64) -> Self {
        self.cpu_ratio = ratio;
        self
    }

    /// Divides the computation inside a region by `factor`, with all that it calls and the teams that it forks.
    ///
    /// The factors of nested regions multiply. A region that the trace does not have is an error of the replay.
    #[must_use]
    pub fn speed_up(self, region: impl Into<String>, factor: f64) -> Self {
        self.changed(region.into(), Effect::SpeedUp(factor))
    }

    /// Gives the n-th call of a region, on every thread that makes one, the mean computation of all n-th calls.
    #[must_use]
    pub fn balance(self, region: impl Into<String>) -> Self {
        self.changed(region.into(), Effect::Balance)
    }

    fn changed(mut self, region: String, effect: Effect) -> Self {
        let change = Change { target: Target::Named(region), effect };
        // What is balanced once is balanced.
        if effect != Effect::Balance || !self.changes.contains(&change) {
            self.changes.push(change);
        }
        self
    }

    /// The same machine, with no region sped up or balanced.
    #[must_use]
    pub fn unchanged(self) -> Self {
        Self { changes: Vec::new(), ..self }
    }

    pub(crate) fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The latency between nodes, to the nearest nanosecond.
    pub fn inter_node_latency(&self) -> Duration {
        Duration::from_nanos(self.inter.latency_ns.round() as u64)
    }

    /// The bandwidth between nodes, to the nearest byte per second. It may be [`f64::INFINITY`].
    pub fn inter_node_bandwidth(&self) -> f64 {
        (1e9 / self.inter.ns_per_byte).round()
    }

    /// Whether replaying on it gives the times of [`Network::ideal`].
    pub fn is_ideal(&self) -> bool {
        self.has_ideal_machine() && self.changes.is_empty()
    }

    /// As [`Network::is_ideal`], whatever is changed in the program.
    pub(crate) fn has_ideal_machine(&self) -> bool {
        self.is_free() && self.cpu_ratio == 1.0
    }

    /// Whether communication takes no time.
    pub(crate) fn is_free(&self) -> bool {
        self.inter.is_free() && self.intra.is_free()
    }
}
