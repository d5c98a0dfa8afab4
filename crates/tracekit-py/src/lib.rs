//! The extension module of the `tracekit` Python package: a thin layer on the `tracekit` crate.
//!
//! `python/tracekit/_native.pyi` states its interface with types, and a test compares the two.

mod arguments;
mod error;
mod network;
mod open;
mod session;
mod study;
mod table;
mod trace;

use pyo3::prelude::*;
use serde::Serialize;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{error::Error, open::open, study::report_scaling, study::scaling, table::Table, trace::Trace};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, given the command's name and then its arguments, and returns the exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| tracekit_cli::run(arguments));
        // Rust's runtime would do this for a binary, and ignore a failure too.
        let _ = std::io::stdout().flush();
        status
    }
}

/// A result as dicts and lists. Going through JSON keeps them the same as what `--json` prints.
fn to_python<'py>(py: Python<'py>, result: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(result).map_err(std::io::Error::from)?;
    py.import("json")?.call_method1("loads", (json,))
}
