//! The trace that `tracekit.open` returns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use serde::Serialize;
use tracekit::{MessageEnd, PlaceOptions, ProfileOptions, ReplayOptions, ReportOptions, SaveOptions, Selection};

use crate::arguments::{self, replay_options, set};
use crate::error::bad_value;
use crate::network::NetworkKeywords;
use crate::session::Session;
use crate::table::{Content, Table};
use crate::to_python;

/// From one trace to another.
#[derive(Clone)]
enum Step {
    Select(Selection),
    SyncClocks,
    Predict(NetworkKeywords, ReplayOptions),
}

impl Step {
    fn apply(&self, trace: &tracekit::Trace) -> tracekit::Result<tracekit::Trace> {
        match self {
            Self::Select(selection) => Ok(trace.select(selection)),
            Self::SyncClocks => Ok(trace.sync_clocks()),
            Self::Predict(network, options) => trace.replayer(options)?.predict(&network.build()?),
        }
    }

    /// The name of the method that takes this step.
    fn method(&self) -> &'static str {
        match self {
            Self::Select(_) => "select",
            Self::SyncClocks => "sync_clocks",
            Self::Predict(..) => "predict",
        }
    }
}

/// A trace in any format. Results are dicts, with the fields that the command line's `--json` prints.
#[pyclass(frozen, module = "tracekit")]
#[derive(Clone)]
pub(crate) struct Trace {
    session: Arc<Session>,
    steps: Vec<Step>,
    /// A function and its arguments that make this trace again. That is all that a pickle holds.
    recipe: Arc<Py<PyTuple>>,
}

impl Trace {
    pub(crate) fn new(session: Session, recipe: Py<PyTuple>) -> Self {
        Self { session: Arc::new(session), steps: Vec::new(), recipe: Arc::new(recipe) }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.session.path
    }

    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&tracekit::Trace) -> tracekit::Result<T> + Send,
    ) -> PyResult<T> {
        self.session.run(py, |whole| work(&self.steps.iter().try_fold(whole, |trace, step| step.apply(&trace))?))
    }

    pub(crate) fn answer<'py, T: Send + Serialize>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&tracekit::Trace) -> tracekit::Result<T> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.run(py, work)?)
    }

    /// `keywords` are those of the step's method.
    fn then(&self, step: Step, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let py = keywords.py();
        let call = py.import("operator")?.getattr("methodcaller")?.call((step.method(),), Some(keywords))?;
        let recipe = Arc::new((call, (self.clone(),)).into_pyobject(py)?.unbind());
        let mut derived = Self { recipe, ..self.clone() };
        derived.steps.push(step);
        Ok(derived)
    }
}

// Keyword arguments are Python's builders, so some methods have many.
#[allow(clippy::too_many_arguments)]
#[pymethods]
impl Trace {
    /// A part of the trace. Open calls are clipped at its edges, and messages that cross them are left out.
    ///
    /// `within` is a region's name, and `iterations` is `"all"`, a number or a range. With `rebase`, the part starts at
    /// time 0 and numbers its ranks from 0.
    #[pyo3(signature = (
        *, start_ns=None, end_ns=None, ranks=None, exclude_startup=false, within=None, iterations=None, rebase=false,
    ))]
    fn select(
        &self,
        py: Python<'_>,
        start_ns: Option<u64>,
        end_ns: Option<u64>,
        ranks: Option<Bound<'_, PyAny>>,
        exclude_startup: bool,
        within: Option<&str>,
        iterations: Option<Bound<'_, PyAny>>,
        rebase: bool,
    ) -> PyResult<Self> {
        let list =
            |ranks: Bound<'_, PyAny>| -> PyResult<Vec<u32>> { ranks.try_iter()?.map(|rank| rank?.extract()).collect() };
        let ranks: Option<Vec<u32>> = ranks.map(list).transpose()?;

        let mut selection = Selection::new().exclude_startup(exclude_startup).rebase(rebase);
        selection = set(selection, start_ns, Selection::start_ns);
        selection = set(selection, end_ns, Selection::end_ns);
        selection = set(selection, within, Selection::within);
        if let Some(ranks) = &ranks {
            selection = arguments::with_ranks(selection, ranks)?;
        }
        if let Some(iterations) = &iterations {
            selection = arguments::with_iterations(selection, iterations)?;
        }

        let keywords = PyDict::new(py);
        keywords.set_item("start_ns", start_ns)?;
        keywords.set_item("end_ns", end_ns)?;
        keywords.set_item("ranks", ranks)?;
        keywords.set_item("exclude_startup", exclude_startup)?;
        keywords.set_item("within", within)?;
        keywords.set_item("iterations", iterations)?;
        keywords.set_item("rebase", rebase)?;
        self.then(Step::Select(selection), &keywords)
    }

    /// The trace with each process's clock shifted so that receives follow their sends, where that is possible.
    fn sync_clocks(&self, py: Python<'_>) -> PyResult<Self> {
        self.then(Step::SyncClocks, &PyDict::new(py))
    }

    /// The trace that the run would leave on a network. Each use simulates it again, so save it to use it often.
    #[pyo3(signature = (*, eager_limit=None, **network))]
    fn predict(&self, py: Python<'_>, eager_limit: Option<u64>, network: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let step = Step::Predict(NetworkKeywords::new(network)?, replay_options(eager_limit));
        let keywords = network.map_or_else(|| Ok(PyDict::new(py)), |network| network.copy())?;
        keywords.set_item("eager_limit", eager_limit)?;
        self.then(step, &keywords)
    }

    /// Metadata, without reading events.
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::info)
    }

    /// A table such as `calls`, `messages` or `paths`. Nothing is read yet.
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
    #[pyo3(signature = (*, by_rank=false, by_thread=false, paths=false, counters=false))]
    fn profile<'py>(
        &self,
        py: Python<'py>,
        by_rank: bool,
        by_thread: bool,
        paths: bool,
        counters: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let options = ProfileOptions::new().by_rank(by_rank).by_thread(by_thread).paths(paths).counters(counters);
        self.answer(py, |trace| trace.profile_with(&options))
    }

    /// The run's repeating structure, with the efficiencies of each iteration.
    fn iterations<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::iterations)
    }

    /// Who sends how much to whom.
    fn message_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::message_matrix)
    }

    /// Wait states, their root causes and the critical path: by region, or with `paths` by call path.
    #[pyo3(signature = (*, paths=false))]
    fn waits<'py>(&self, py: Python<'py>, paths: bool) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, if paths { tracekit::Trace::waits_by_path } else { tracekit::Trace::waits })
    }

    /// Reads everything, and lists what is wrong or irregular.
    fn check<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, tracekit::Trace::check)
    }

    /// Simulates the run on the ideal network, or on that of a Dimemas `config` file, changed by the other keywords.
    ///
    /// They are `latency_ns`, `bandwidth` (in bytes a second), `links`, `buses`, the same four with `intra_` before
    /// them, `collectives`, `cpu_ratio`, `ranks_per_node`, `placement`, `speed_up` and `balance`.
    #[pyo3(signature = (*, eager_limit=None, exclude_startup=false, by_region=false, **network))]
    fn replay<'py>(
        &self,
        py: Python<'py>,
        eager_limit: Option<u64>,
        exclude_startup: bool,
        by_region: bool,
        network: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let options = replay_options(eager_limit).exclude_startup(exclude_startup).by_region(by_region);
        let network = NetworkKeywords::new(network)?;
        self.answer(py, |trace| Ok(trace.sweep(&[network.build()?], &options)?.swap_remove(0)))
    }

    /// Reads the trace once, and simulates it on several networks side by side. Each is a dict of `replay`'s keywords.
    #[pyo3(signature = (networks, *, eager_limit=None))]
    fn sweep<'py>(
        &self,
        py: Python<'py>,
        networks: &Bound<'py, PyAny>,
        eager_limit: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut described = Vec::new();
        for network in networks.try_iter()? {
            described.push(NetworkKeywords::new(Some(network?.cast()?))?);
        }
        self.answer(py, |trace| {
            let networks = described.iter().map(NetworkKeywords::build).collect::<tracekit::Result<Vec<_>>>()?;
            trace.sweep(&networks, &replay_options(eager_limit))
        })
    }

    /// Groups the ranks onto nodes so that fewer bytes leave them, and replays both orders on `network`, if given.
    ///
    /// With `output`, it writes the order for `launcher`: `slurm`, which needs `hosts`, `openmpi` or `cray-mpich`.
    #[pyo3(signature = (
        *, ranks_per_node=None, network=None, output=None, launcher="cray-mpich", hosts=None, cores_per_rank=None,
        force=false,
    ))]
    fn place<'py>(
        &self,
        py: Python<'py>,
        ranks_per_node: Option<u32>,
        network: Option<&Bound<'py, PyDict>>,
        output: Option<PathBuf>,
        launcher: &str,
        hosts: Option<Vec<String>>,
        cores_per_rank: Option<u32>,
        force: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let network = network.map(|network| NetworkKeywords::new(Some(network))).transpose()?;
        let launcher = arguments::launcher(launcher, hosts, cores_per_rank)?;
        self.answer(py, |trace| {
            let options = set(PlaceOptions::new(), ranks_per_node, PlaceOptions::ranks_per_node);
            let network = network.map(|network| network.build()).transpose()?;
            let placement = trace.place(&set(options, network, PlaceOptions::network))?;
            if let Some(output) = output {
                trace.save_placement(&placement, &launcher, output, force)?;
            }
            Ok(placement)
        })
    }

    /// Writes one self-contained HTML page: what limits the run and why, with timelines and tables.
    #[pyo3(signature = (path, *, force=false))]
    fn report<'py>(&self, py: Python<'py>, path: PathBuf, force: bool) -> PyResult<Bound<'py, PyAny>> {
        self.answer(py, |trace| trace.report_with(path, &ReportOptions::new().force(force)))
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

    fn __reduce__<'py>(&self, py: Python<'py>) -> Bound<'py, PyTuple> {
        self.recipe.bind(py).clone()
    }

    fn __repr__(&self) -> String {
        let steps: String = self.steps.iter().map(|step| format!(", {}", step.method())).collect();
        format!("<tracekit.Trace {:?}{steps}>", self.session.path)
    }

    /// What a notebook shows. A prediction is not simulated for it.
    fn _repr_html_<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let info = to_python(py, &self.session.run(py, |whole| whole.info())?)?;
        py.import("tracekit._notebook")?.call_method1("summary", (self.__repr__(), info))
    }
}
