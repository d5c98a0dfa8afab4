//! Paraver traces (`.prv`, `.prv.gz`, `.pcf`, `.row`), with the conventions of Extrae.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod extrae;
mod model;
mod names;
mod read;
mod record;
mod write;

pub use read::Reader;
pub use write::write;
