//! tracekit's errors as Python exceptions.

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use tracekit::{ErrorKind, Place};

pyo3::create_exception!(
    tracekit,
    Error,
    PyException,
    "A failure, with its `kind`, and its `path` and `line` or `byte`."
);

/// For work on a trace.
pub(crate) fn failure(py: Python<'_>, error: &tracekit::Error) -> PyErr {
    let exception = Error::new_err(error.to_string());
    describe(exception.value(py), error).err().unwrap_or(exception)
}

/// For a name that is not one of the choices.
pub(crate) fn bad_value(error: tracekit::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn describe(exception: &Bound<'_, PyAny>, error: &tracekit::Error) -> PyResult<()> {
    let (line, byte) = match error.place() {
        Some(Place::Line(line)) => (Some(line), None),
        Some(Place::Byte(byte)) => (None, Some(byte)),
        _ => (None, None),
    };
    exception.setattr("kind", kind_name(error.kind()))?;
    exception.setattr("path", error.path())?;
    exception.setattr("line", line)?;
    exception.setattr("byte", byte)
}

fn kind_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Io => "io",
        ErrorKind::Damaged => "damaged",
        ErrorKind::Unsupported => "unsupported",
        ErrorKind::Limit => "limit",
        ErrorKind::InvalidArgument => "invalid-argument",
        ErrorKind::OutputExists => "output-exists",
        ErrorKind::Deadlock => "deadlock",
        ErrorKind::Cancelled => "cancelled",
        _ => "other",
    }
}
