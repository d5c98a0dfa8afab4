//! `tracekit.open` and the trace that it returns.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use tracekit::{MessageEnd, Network, OpenOptions, ReplayOptions, SaveOptions, Selection};

use crate::error::bad_value;
use crate::session::Session;
use crate::table::{Content, Table};
use crate::to_python;

/// Opens any file of a trace, or the folder that holds one. Only metadata is read.
///
/// `salvage` uses what is readable of a damaged trace. `memory` is the budget in bytes, past which intermediate
/// data goes to the folder `scratch`.
#[pyfunction]
#[pyo3(signature = (path, *, salvage=false, threads=None, memory=None, scratch=None))]
pub(crate) fn open(
    py: Python<'_>,
    path: PathBuf,
    salvage: bool,
    threads: Option<std::num::NonZeroUsize>,
    memory: Option<usize>,
    scratch: Option<PathBuf>,
) -> PyResult<Trace> {
    // Never the global pool, whose threads a child of `multiprocessing` would inherit dead.
    let threads = threads.map_or_else(std::thread::available_parallelism, Ok)?;
    let mut options = OpenOptions::new().salvage(salvage).threads(threads.get());
    options = set(options, memory, OpenOptions::memory);
    options = set(options, scratch.map(std::path::absolute).transpose()?, OpenOptions::scratch);
    // Files are read later, perhaps after a change of folder.
    let trace = Trace { session: Arc::new(Session::new(std::path::absolute(path)?, options)), steps: Vec::new() };
    trace.run(py, |_| Ok(()))?;
    Ok(trace)
}

/// Calls a builder's method if the argument was given.
fn set<B, V>(builder: B, value: Option<V>, method: impl FnOnce(B, V) -> B) -> B {
    match value {
        Some(value) => method(builder, value),
        None => builder,
    }
}

#[derive(Clone)]
enum Step {
    Select(Selection),
    SyncClocks,
}

/// A trace in any format. Results are dicts, with the fields that the command line's `--json` prints.
#[pyclass(frozen, module = "tracekit")]
#[derive(Clone)]
pub(crate) struct Trace {
    session: Arc<Session>,
    steps: Vec<Step>,
}

impl Trace {
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&tracekit::Trace) -> tracekit::Result<T> + Send,
    ) -> PyResult<T> {
        let apply = |trace: tracekit::Trace, step: &Step| match step {
            Step::Select(selection) => trace.select(selection),
            Step::SyncClocks => trace.sync_clocks(),
        };
        self.session.run(py, |whole| work(&self.steps.iter().fold(whole, apply)))
    }

    fn answer<'py, T: Send + Serialize>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&tracekit::Trace) -> tracekit::Result<T> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.run(py, work)?)
    }

    fn then(&self, step: Step) -> Self {
        let mut derived = self.clone();
        derived.steps.push(step);
        derived
    }
}

// Keyword arguments are Python's builders, so some methods have many.
#[allow(clippy::too_many_arguments)]
#[pymethods]
impl Trace {
    /// A part of the trace. Open calls are clipped at its edges, and messages that cross them are left out.
    #[pyo3(signature = (*, start_ns=None, end_ns=None, ranks=None))]
    fn select(&self, start_ns: Option<u64>, end_ns: Option<u64>, ranks: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut selection = set(set(Selection::new(), start_ns, Selection::start_ns), end_ns, Selection::end_ns);
        if let Some(ranks) = ranks {
            // An empty list selects no rank, rather than all.
            selection = selection.ranks(0..0);
            for rank in ranks.try_iter()? {
                let rank: u32 = rank?.extract()?;
                let end =
                    rank.checked_add(1).ok_or_else(|| PyValueError::new_err(format!("there is no rank {rank}")))?;
                selection = selection.ranks(rank..end);
            }
        }
        Ok(self.then(Step::Select(selection)))
    }

    /// The trace with each process's clock shifted so that receives follow their sends, where that is possible.
    fn sync_clocks(&self) -> Self {
        self.then(Step::SyncClocks)
    }

    /// Metadata, without reading events.
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::info)
    }

    /// One of `locations`, `calls`, `messages`, `collectives`, `states`, `metrics` and `events`. Nothing is read yet.
    fn table(&self, name: &str) -> PyResult<Table> {
        Ok(Table::new(self, Content::Table(name.parse().map_err(bad_value)?)))
    }

    /// For `tracekit.dask`: the sends of the ranks from `start` up to `stop`, whoever receives them.
    fn _sends(&self, start: u32, stop: u32) -> Table {
        Table::new(self, Content::Ends(MessageEnd::Send, start..stop))
    }

    /// For `tracekit.dask`: the receives of the ranks from `start` up to `stop`.
    fn _receives(&self, start: u32, stop: u32) -> Table {
        Table::new(self, Content::Ends(MessageEnd::Receive, start..stop))
    }

    /// Time by region and state, and its spread across ranks.
    #[pyo3(signature = (*, by_rank=false))]
    fn profile<'py>(&self, py: Python<'py>, by_rank: bool) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, if by_rank { tracekit::Trace::profile_by_rank } else { tracekit::Trace::profile })
    }

    /// Who sends how much to whom.
    fn message_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::message_matrix)
    }

    /// Wait states and the critical path.
    fn waits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::waits)
    }

    /// Reads everything, and lists what is wrong or irregular.
    fn check<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::check)
    }

    /// Simulates the run on the ideal network, or on that of a Dimemas `config` file, changed by the other arguments.
    ///
    /// `bandwidth` is in bytes a second, and `eager_limit` in bytes.
    #[pyo3(signature = (
        *, config=None, latency_ns=None, bandwidth=None, links=None, buses=None, ranks_per_node=None, cpu_ratio=None,
        eager_limit=None, exclude_startup=false,
    ))]
    fn replay<'py>(
        &self,
        py: Python<'py>,
        config: Option<PathBuf>,
        latency_ns: Option<u64>,
        bandwidth: Option<f64>,
        links: Option<u32>,
        buses: Option<u32>,
        ranks_per_node: Option<u32>,
        cpu_ratio: Option<f64>,
        eager_limit: Option<u64>,
        exclude_startup: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let options =
            set(ReplayOptions::default(), eager_limit, ReplayOptions::eager_limit).exclude_startup(exclude_startup);
        self.answer(py, |trace| {
            let mut network = config.map_or_else(|| Ok(Network::ideal()), Network::from_dimemas_config)?;
            network = set(network, latency_ns.map(Duration::from_nanos), Network::latency);
            network = set(network, bandwidth, Network::bandwidth);
            network = set(network, links, Network::links);
            network = set(network, buses, Network::buses);
            network = set(network, ranks_per_node, Network::ranks_per_node);
            network = set(network, cpu_ratio, Network::cpu_ratio);
            trace.replayer(&options)?.replay(&network)
        })
    }

    /// Writes the trace in the format `to`, or else the one that the extension names.
    ///
    /// `tables` is for Parquet and Arrow, `views` for Paraver, and `merged` for TAU.
    #[pyo3(signature = (path, *, to=None, force=false, tables=None, views=false, merged=false))]
    fn save<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        to: Option<&str>,
        force: bool,
        tables: Option<Vec<String>>,
        views: bool,
        merged: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let tables: Result<Vec<_>, _> = tables.iter().flatten().map(|name| name.parse()).collect();
        let options = SaveOptions::new().force(force).views(views).merged(merged).tables(tables.map_err(bad_value)?);
        let options = set(options, to.map(str::parse).transpose().map_err(bad_value)?, SaveOptions::format);
        self.answer(py, |trace| trace.save_with(path, &options))
    }

    fn __repr__(&self) -> String {
        format!("<tracekit.Trace {:?}>", self.session.path)
    }
}
