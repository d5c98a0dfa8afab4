//! Reads and writes TAU traces: `.trc` files of fixed-size records, and the `.edf` files that name their events.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! `formats/tau.md` describes the format and its mapping to the model.

mod edf;
mod files;
mod model;
mod read;
mod record;
mod write;

pub use files::traces_in;
pub use model::write;
pub use read::Reader;
