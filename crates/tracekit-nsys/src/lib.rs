//! The SQLite export of Nsight Systems.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.
//!
//! An export holds the user's environment, process list and host name. Only numbers are taken from those.

mod communicators;
mod cuda;
mod database;
mod model;
mod mpi;
mod nvtx;
mod session;
mod tracks;

use std::path::{Path, PathBuf};

use tracekit_core::{Context, Result};
pub use tracekit_spans::Reader;

use crate::database::Database;

/// Opens one file, or a folder with a file for each rank or host. Nothing is read yet.
pub fn open(path: &Path, context: &Context) -> Result<Reader> {
    let files = if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] };
    Ok(Reader::new(files, model::decode, context))
}

/// The folder's exports.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    tracekit_spans::files_in(folder, is_trace)
}

/// Whether the file is an export. One named `.sqlite` that cannot be opened counts, so that its damage is reported.
pub fn is_trace(path: &Path) -> bool {
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sqlite"));
    Database::open(path, &Context::default()).map_or(is_named, |database| database.is_export())
}
