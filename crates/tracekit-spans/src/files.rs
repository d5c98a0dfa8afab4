//! The files of a trace that has one for each rank.

use std::path::{Path, PathBuf};

use tracekit_core::{IoContext, Result};

/// The regular files in `folder` that `belongs` accepts, with `rank2` before `rank10`.
pub fn files_in(folder: &Path, belongs: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().in_file(folder)? {
        let entry = entry.in_file(folder)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if !is_hidden && path.is_file() && belongs(&path) {
            files.push(path);
        }
    }
    files.sort_by_cached_key(|path| (natural_key(path), path.clone()));
    Ok(files)
}

/// Runs of digits compare by their length first, and so as numbers.
fn natural_key(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let runs = name.chunk_by(|first, second| first.is_ascii_digit() == second.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_sort_by_value() {
        assert!(natural_key(Path::new("rank2.json")) < natural_key(Path::new("rank10.json")));
    }
}
