//! A trace as Arrow record batches, IPC files and Parquet.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! Each table has a row type, which lists its columns, and a builder that makes rows. [`reader`] pulls one table
//! from its builder; [`write()`] feeds the builders of all tables in one pass.

mod collectives;
mod columns;
mod export;
mod locations;
mod messages;
mod names;
mod part;
mod paths;
mod per_location;
mod read;
mod relations;
mod schema;
mod stream;
mod table;

pub use arrow_array;
pub use arrow_schema;
pub use export::write;
pub use messages::MessageEnd;
pub use part::Encoding;
pub use read::{Batches, message_ends, reader};
pub use table::{Table, detail};
