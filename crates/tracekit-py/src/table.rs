//! Tables through the Arrow PyCapsule interface.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tracekit::arrow_schema::{ArrowError, SchemaRef};
use tracekit::{Batches, Finding, MessageEnd};

use crate::session::lock;
use crate::to_python;
use crate::trace::Trace;

pub(crate) enum Content {
    Table(tracekit::Table),
    Ends(MessageEnd, Range<u32>),
}

type SharedFindings = Arc<Mutex<Option<Vec<Finding>>>>;

/// A table that pyarrow, Polars and DuckDB take as it is. Each use streams it from the trace again.
#[pyclass(frozen, module = "tracekit")]
pub(crate) struct Table {
    trace: Trace,
    content: Content,
    findings: SharedFindings,
}

impl Table {
    pub(crate) fn new(trace: &Trace, content: Content) -> Self {
        Self { trace: trace.clone(), content, findings: Arc::default() }
    }
}

#[pymethods]
impl Table {
    /// What was irregular, such as unmatched sends. None until the table has been read to its end.
    #[getter]
    fn findings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let findings = lock(&self.findings).clone();
        to_python(py, &findings)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = match self.content {
            Content::Table(table) => table.schema(),
            Content::Ends(end, _) => end.schema(),
        };
        let schema = FFI_ArrowSchema::try_from(&*schema).map_err(|error| PyValueError::new_err(error.to_string()))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the request. The consumer then casts.
        drop(requested_schema);
        let batches = self.trace.run(py, |trace| match &self.content {
            Content::Table(table) => trace.table(*table),
            Content::Ends(end, ranks) => trace.message_ends(*end, ranks.clone()),
        })?;
        let stream = Stream { batches, findings: Arc::clone(&self.findings) };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(stream)), c"arrow_array_stream")
    }

    fn __repr__(&self) -> String {
        match &self.content {
            Content::Table(table) => format!("<tracekit.Table {table}>"),
            Content::Ends(end, ranks) => format!("<tracekit.Table {end:?} {ranks:?}>"),
        }
    }
}

/// Leaves its findings behind, since the consumer owns the stream and sees only batches.
struct Stream {
    batches: Batches,
    findings: SharedFindings,
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(next) = self.batches.next() else {
            *lock(&self.findings) = Some(self.batches.findings());
            return None;
        };
        // The message becomes a C string, and may quote a damaged file.
        Some(next.map_err(|error| match error {
            ArrowError::ExternalError(error) => ArrowError::ExternalError(error.to_string().replace('\0', " ").into()),
            other => other,
        }))
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }
}
