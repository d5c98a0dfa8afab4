//! How the files of one trace are named.

use std::path::{Path, PathBuf};

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// Like Paraver, goes by the suffix alone.
pub(crate) fn is_compressed(prv: &Path) -> bool {
    has_extension(prv, "gz")
}

/// The file beside `prv` with another extension: both `x.prv` and `x.prv.gz` pair with `x.pcf`.
pub(crate) fn companion(prv: &Path, extension: &str) -> PathBuf {
    let plain = if is_compressed(prv) { prv.with_extension("") } else { prv.to_owned() };
    plain.with_extension(extension)
}

/// As [`companion`], in upper case if only that exists.
pub(crate) fn existing_companion(prv: &Path, extension: &str) -> PathBuf {
    let [lower, upper] = [extension, &extension.to_ascii_uppercase()].map(|extension| companion(prv, extension));
    if !lower.exists() && upper.exists() { upper } else { lower }
}

/// The `.prv` or `.prv.gz` that any of a trace's files belongs to.
pub(crate) fn main_file(path: &Path) -> PathBuf {
    if !has_extension(path, "pcf") && !has_extension(path, "row") {
        return path.to_owned();
    }
    let candidates = ["prv", "prv.gz"].map(|extension| existing_companion(path, extension));
    candidates.iter().find(|candidate| candidate.exists()).unwrap_or(&candidates[0]).clone()
}
