//! Reads and writes Intel's Structured Trace Format (STF). `formats/stf.md` describes the format and the mapping.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod clock;
mod model;
mod read;
mod record;
mod willy;
mod write;

pub use read::{Reader, traces_in};
pub use write::write;
