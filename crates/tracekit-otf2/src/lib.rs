//! Reads and writes OTF2 archives, without libotf2. `formats/otf2.md` describes the bytes.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! `record` describes each native record once. `read` finds records in an archive's files, `model` turns them into
//! tracekit's events, and `write` goes the other way, from the model or from another archive's records.

mod model;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod write;

pub use read::Reader;
pub use write::write;
