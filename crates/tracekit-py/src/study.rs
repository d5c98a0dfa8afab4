//! Scaling studies: several runs of one program.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracekit::{ReportOptions, ScalingStudy};

use crate::arguments;
use crate::network::NetworkKeywords;
use crate::to_python;
use crate::trace::Trace;

/// Compares runs on different numbers of threads, as `tracekit replay` does when it is given several traces.
#[pyfunction]
#[pyo3(signature = (traces, *, scaling="strong", eager_limit=None, **network))]
pub(crate) fn scaling<'py>(
    py: Python<'py>,
    traces: Vec<PyRef<'py, Trace>>,
    scaling: &str,
    eager_limit: Option<u64>,
    network: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let scaling = arguments::scaling(scaling)?;
    let (network, options) = (NetworkKeywords::new(network)?, arguments::replay_options(eager_limit));
    first_of(&traces)?;
    let mut replays = Vec::new();
    for trace in &traces {
        let mut replay = trace.run(py, |trace| trace.sweep(&[network.build()?], &options))?;
        replays.push((trace.path().display().to_string(), replay.swap_remove(0)));
    }
    to_python(py, &ScalingStudy::new(replays, scaling))
}

/// Writes the scaling study as one self-contained HTML page.
#[pyfunction]
#[pyo3(signature = (traces, path, *, scaling="strong", force=false))]
pub(crate) fn report_scaling<'py>(
    py: Python<'py>,
    traces: Vec<PyRef<'py, Trace>>,
    path: PathBuf,
    scaling: &str,
    force: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let options = ReportOptions::new().scaling(arguments::scaling(scaling)?).force(force);
    let opened = traces.iter().map(|trace| trace.run(py, |trace| Ok(trace.clone()))).collect::<PyResult<Vec<_>>>()?;
    first_of(&traces)?.answer(py, |_| tracekit::report_scaling(opened, path, &options))
}

fn first_of<'a>(traces: &'a [PyRef<'_, Trace>]) -> PyResult<&'a Trace> {
    traces
        .first()
        .map(|trace| &**trace)
        .ok_or_else(|| PyValueError::new_err("a scaling study needs at least one trace"))
}
