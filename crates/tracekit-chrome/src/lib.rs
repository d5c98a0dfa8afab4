//! Chrome trace JSON, as PyTorch's profiler and many other tools write it.
//!
//! This crate is internal to `tracekit` and makes no promise of stability. Depend on `tracekit` instead.

mod document;
mod json;
mod kineto;
mod model;
mod pairs;
mod record;
mod text;
mod tracks;

use std::path::{Path, PathBuf};

use memchr::memmem;
use tracekit_core::{Context, Result};
pub use tracekit_spans::Reader;

/// Opens one file, or a folder with a file for each rank. Nothing is read yet.
pub fn open(path: &Path, context: &Context) -> Result<Reader> {
    let files = if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] };
    Ok(Reader::new(files, model::decode, context))
}

/// The folder's files that are named as JSON and begin as a trace.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    tracekit_spans::files_in(folder, |path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        (name.ends_with(".json") || name.ends_with(".json.gz")) && is_trace(path)
    })
}

/// Whether the file begins as a trace does, perhaps gzipped.
pub fn is_trace(path: &Path) -> bool {
    let Ok(head) = text::head(path) else { return false };
    let has = |key: &str| memmem::find(&head, key.as_bytes()).is_some();
    match tracekit_core::text::without_bom(&head).trim_ascii_start().first() {
        Some(b'[') => has("\"ph\"") && (has("\"ts\"") || has("\"pid\"")),
        // PyTorch lists its devices and groups first, which may take more than the head.
        Some(b'{') => has("\"traceEvents\"") || has("\"deviceProperties\"") || has("\"distributedInfo\""),
        _ => false,
    }
}
