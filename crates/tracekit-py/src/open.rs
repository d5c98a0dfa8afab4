//! `tracekit.open`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracekit::OpenOptions;

use crate::arguments::set;
use crate::session::Session;
use crate::trace::Trace;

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
    threads: Option<NonZeroUsize>,
    memory: Option<usize>,
    scratch: Option<PathBuf>,
) -> PyResult<Trace> {
    // Files are read later, perhaps after a change of folder.
    let path = std::path::absolute(path)?;
    let scratch = scratch.map(std::path::absolute).transpose()?;

    let keywords = PyDict::new(py);
    keywords.set_item("salvage", salvage)?;
    keywords.set_item("threads", threads)?;
    keywords.set_item("memory", memory)?;
    keywords.set_item("scratch", &scratch)?;
    let this_function = py.import("tracekit")?.getattr("open")?;
    let reopen = py.import("functools")?.getattr("partial")?.call((this_function,), Some(&keywords))?;
    let recipe = (reopen, (&path,)).into_pyobject(py)?.unbind();

    // Never the global pool, whose threads a child of `multiprocessing` would inherit dead.
    let threads = threads.map_or_else(std::thread::available_parallelism, Ok)?;
    let mut options = OpenOptions::new().salvage(salvage).threads(threads.get());
    options = set(options, memory, OpenOptions::memory);
    options = set(options, scratch, OpenOptions::scratch);
    let trace = Trace::new(Session::new(path, options), recipe);
    trace.run(py, |_| Ok(()))?;
    Ok(trace)
}
