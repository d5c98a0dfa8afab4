//! Python's arguments as the library's options.

use std::ops::Range;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tracekit::{Launcher, ReplayOptions, Scaling, Selection};

/// Calls a builder's method if the argument was given.
pub(crate) fn set<B, V>(builder: B, value: Option<V>, method: impl FnOnce(B, V) -> B) -> B {
    match value {
        Some(value) => method(builder, value),
        None => builder,
    }
}

pub(crate) fn replay_options(eager_limit: Option<u64>) -> ReplayOptions {
    set(ReplayOptions::default(), eager_limit, ReplayOptions::eager_limit)
}

pub(crate) fn with_ranks(mut selection: Selection, ranks: &[u32]) -> PyResult<Selection> {
    // An empty list selects no rank, rather than all.
    selection = selection.ranks(0..0);
    for &rank in ranks {
        let end = rank.checked_add(1).ok_or_else(|| PyValueError::new_err(format!("there is no rank {rank}")))?;
        selection = selection.ranks(rank..end);
    }
    Ok(selection)
}

/// `which` is `"all"`, an iteration's number, or a range of them.
pub(crate) fn with_iterations(selection: Selection, which: &Bound<'_, PyAny>) -> PyResult<Selection> {
    if which.eq("all")? {
        return Ok(selection.all_iterations());
    }
    let range = consecutive(which).ok_or_else(|| {
        PyValueError::new_err(format!("iterations must be \"all\", a number from 0 or a range of them, not {which:?}"))
    })?;
    Ok(selection.iterations(range))
}

fn consecutive(which: &Bound<'_, PyAny>) -> Option<Range<usize>> {
    if let Ok(one) = which.extract::<usize>() {
        return Some(one..one.checked_add(1)?);
    }
    let [start, stop, step] = ["start", "stop", "step"].map(|name| which.getattr(name).ok()?.extract::<usize>().ok());
    (step? == 1).then_some(start?..stop?)
}

pub(crate) fn scaling(name: &str) -> PyResult<Scaling> {
    match name {
        "strong" => Ok(Scaling::Strong),
        "weak" => Ok(Scaling::Weak),
        _ => Err(PyValueError::new_err(format!("scaling is strong or weak, not {name:?}"))),
    }
}

pub(crate) fn launcher(name: &str, hosts: Option<Vec<String>>, cores_per_rank: Option<u32>) -> PyResult<Launcher> {
    match name {
        "slurm" => Ok(Launcher::Slurm { hosts: hosts.ok_or_else(|| PyValueError::new_err("slurm needs hosts"))? }),
        "openmpi" => Ok(Launcher::OpenMpi { cores_per_rank }),
        "cray-mpich" => Ok(Launcher::CrayMpich),
        _ => Err(PyValueError::new_err(format!("the launchers are slurm, openmpi and cray-mpich, not {name:?}"))),
    }
}
