//! What events refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracekit_core as model;

use crate::{LocationKind, MetricKind, Value};

/// The locations, regions, communicators and metrics of a trace.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Definitions {
    /// By rank, then thread.
    pub locations: Vec<Location>,
    /// Each has a different name.
    pub regions: Vec<Region>,
    /// The first is the world.
    pub communicators: Vec<Communicator>,
    /// Counters, other measured quantities, and Paraver's typed values.
    pub metrics: Vec<Metric>,
    /// The name of each state, by Extrae's number. Empty for a format without states.
    pub states: BTreeMap<u32, String>,
    /// The memory that one-sided calls reach.
    pub windows: Vec<Window>,
    pub(crate) groups: Vec<Vec<u32>>,
    pub(crate) texts: Vec<String>,
    pub(crate) sources: Vec<SourceLine>,
}

/// A thread, GPU stream or recorder of metrics: anything with events of its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The index in [`Definitions::locations`], and the `location` column of the tables.
    pub index: usize,
    /// The world rank of its process.
    pub rank: u32,
    /// Its position within that process. 0 is the master thread.
    pub thread: u32,
    /// The producer's name for it.
    pub name: String,
    /// What it is.
    pub kind: LocationKind,
    /// The host of its process.
    pub host: String,
    /// For a GPU stream, which of its process's devices it runs on.
    pub device: Option<u32>,
}

/// A function, MPI call or other part of the program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// The index in [`Definitions::regions`].
    pub index: usize,
    /// The producer's name, trimmed.
    pub name: String,
    /// Whether it is an MPI call.
    pub is_mpi: bool,
    /// What it does, such as `function`, `mpi`, `parallel`, `barrier`, `task`, `kernel` or `file-io`. The manual's
    /// page on the library lists them.
    pub role: &'static str,
    /// Its programming model, such as `user`, `mpi`, `openmp` or `cuda`.
    pub paradigm: &'static str,
    /// Where it begins.
    pub source: Option<SourceLine>,
}

/// A place in the program's source code.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SourceLine {
    /// As the tracer recorded it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

/// Memory that the ranks of a communicator reach by one-sided calls.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// The index in [`Definitions::windows`].
    pub index: usize,
    /// The producer's name, which need not be unique.
    pub name: String,
    /// The index in [`Definitions::communicators`].
    pub communicator: usize,
}

/// An MPI communicator.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Communicator {
    /// The index in [`Definitions::communicators`].
    pub index: usize,
    /// The producer's name, which need not be unique.
    pub name: String,
    /// The members' world ranks, in the communicator's order: both groups of an intercommunicator, and none for
    /// `MPI_COMM_SELF`, which each process has to itself.
    pub ranks: Vec<u32>,
}

/// Something that is sampled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// The index in [`Definitions::metrics`].
    pub index: usize,
    /// The producer's name.
    pub name: String,
    /// Empty if there is none.
    pub unit: String,
    /// How to read its samples.
    pub kind: MetricKind,
    /// The quantity is a sample times ten to this power.
    pub exponent: i32,
    /// What it measures, such as a socket, if not the location that samples it.
    pub scope: Option<String>,
    labels: Arc<BTreeMap<u64, String>>,
}

impl Metric {
    /// The name that the trace gives one of this metric's values.
    pub fn label(&self, value: Value) -> Option<&str> {
        self.labels.get(&value.bits()).map(String::as_str)
    }
}

impl Definitions {
    pub(crate) fn of(model: &model::Definitions) -> Self {
        let location = |(index, location): (usize, &model::Location)| {
            let model::Location { name, rank, thread, kind, device, .. } = location.clone();
            let host = model.hosts[model.processes[rank as usize].host].clone();
            Location { index, rank, thread, name, kind, host, device }
        };
        let source_line = |(file, line): (&str, u32)| SourceLine { file: file.to_owned(), line };
        let window = |(index, window): (usize, &model::Window)| Window {
            index,
            name: window.name.clone(),
            communicator: window.communicator.index(),
        };
        let region = |(index, region): (usize, &model::Region)| Region {
            index,
            name: region.name.clone(),
            is_mpi: region.mpi().is_some(),
            role: region.role.name(),
            paradigm: region.paradigm.name(),
            source: region.place().map(source_line),
        };
        let communicator = |(index, communicator): (usize, &model::Communicator)| Communicator {
            index,
            name: communicator.name.clone(),
            ranks: communicator.ranks().collect(),
        };
        let metric = |(index, metric): (usize, &model::Metric)| {
            let model::Metric { name, unit, kind, exponent, scope, labels, .. } = metric.clone();
            Metric { index, name, unit, kind, exponent, scope, labels }
        };
        Self {
            locations: model.locations.iter().enumerate().map(location).collect(),
            regions: model.regions.iter().enumerate().map(region).collect(),
            communicators: model.communicators.iter().enumerate().map(communicator).collect(),
            metrics: model.metrics.iter().enumerate().map(metric).collect(),
            states: model.states.clone(),
            windows: model.windows.iter().enumerate().map(window).collect(),
            groups: model.groups.clone(),
            texts: model.texts.clone(),
            sources: model.sources.iter().map(|(file, line)| source_line((file, *line))).collect(),
        }
    }
}
