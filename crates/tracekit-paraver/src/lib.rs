//! Paraver traces (`.prv`, `.prv.gz`, `.pcf`, `.row`), with the conventions of Extrae.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! Each module uses only those before it: `record` (syntax); `extrae`, `vocabulary` and `labels` (conventions);
//! `read`; `model`; `write`; `copy`; `reader`.

mod copy;
mod extrae;
mod labels;
mod model;
mod names;
mod read;
mod reader;
mod record;
mod vocabulary;
mod write;

pub use reader::Reader;
pub use write::write;
