//! A trace as Arrow tables.

pub use tracekit_arrow::Table;
