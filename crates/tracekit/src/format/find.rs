//! From what a user pointed at to a trace and its format.

use std::path::{Path, PathBuf};

use tracekit_core::IoContext;

use super::table::{ENTRIES, Reading};
use super::{has_ending, refusals};
use crate::{Error, Format, Result};

/// The file or folder to open, and its format.
pub(crate) fn find(path: &Path) -> Result<(PathBuf, Format)> {
    let (path, format) = match path.metadata().in_file(path)?.is_dir() {
        true => find_in_folder(path)?,
        false => find_by_file(path)?,
    };
    if path.is_file() {
        refusals::check(&path)?;
        companions(&path, format).try_for_each(|companion| refusals::check_regular(&companion))?;
    }
    Ok((path, format))
}

fn readings() -> impl Iterator<Item = (Format, &'static Reading)> {
    ENTRIES.iter().filter_map(|entry| Some((entry.format, entry.reading.as_ref()?)))
}

fn find_by_file(path: &Path) -> Result<(PathBuf, Format)> {
    refusals::check_regular(path)?;
    if has_ending(path, "def") && path.with_extension("otf2").is_file() {
        return Ok((path.with_extension("otf2"), Format::Otf2));
    }
    let by_name = readings().find(|(_, reading)| reading.endings.iter().any(|ending| has_ending(path, ending)));
    let by_content = || readings().find(|(_, reading)| reading.is_trace.is_some_and(|is_trace| is_trace(path)));
    if let Some((format, _)) = by_name.or_else(by_content) {
        return Ok((path.to_owned(), format));
    }
    refusals::check(path)?;
    let endings: Vec<_> = readings().flat_map(|(_, reading)| reading.endings).copied().collect();
    Err(Error::unsupported(format!("not a trace: the name should end in .{}", endings.join(", ."))).in_file(path))
}

/// The names that the other files beside a trace's would have.
fn companions(path: &Path, format: Format) -> impl Iterator<Item = PathBuf> {
    let unpacked = if has_ending(path, "gz") { path.with_extension("") } else { path.to_owned() };
    let endings = match (format, &format.entry().reading) {
        (Format::Otf2, _) => &["def"],
        (_, Some(reading)) if reading.is_trace.is_none() => reading.endings,
        _ => &[],
    };
    endings.iter().map(move |ending| unpacked.with_extension(ending))
}

fn find_in_folder(folder: &Path) -> Result<(PathBuf, Format)> {
    // JSON or a database beside a trace of another format is a by-product of it.
    let mut traces = traces_in(folder, |reading| reading.is_trace.is_none())?;
    if traces.is_empty() {
        traces = traces_in(folder, |reading| reading.is_trace.is_some())?;
    }
    match traces.as_slice() {
        [only] => Ok(only.clone()),
        [] => {
            visible_in(folder)?.iter().filter(|path| !path.is_dir()).try_for_each(|path| refusals::check(path))?;
            Err(Error::unsupported("the folder holds no trace").in_file(folder))
        }
        several => {
            let name = |(path, format): &(PathBuf, Format)| match path.file_name().filter(|_| path != folder) {
                Some(name) => name.to_string_lossy().into_owned(),
                None => format!("the {format} files"),
            };
            let names: Vec<_> = several.iter().map(name).collect();
            let message = format!("the folder holds several traces; name one of {}", names.join(", "));
            Err(Error::invalid(message).in_file(folder))
        }
    }
}

fn traces_in(folder: &Path, is_wanted: impl Fn(&Reading) -> bool) -> Result<Vec<(PathBuf, Format)>> {
    let mut traces = Vec::new();
    for (format, reading) in readings().filter(|(_, reading)| is_wanted(reading)) {
        traces.extend((reading.traces_in)(folder)?.into_iter().map(|path| (path, format)));
    }
    traces.sort_by(|(first, _), (second, _)| first.cmp(second));
    Ok(traces)
}

/// The folder's regular files whose names have one of the endings.
pub(super) fn named_in(folder: &Path, endings: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = visible_in(folder)?;
    files.retain(|path| endings.iter().any(|ending| has_ending(path, ending)) && path.is_file());
    Ok(files)
}

/// macOS leaves a hidden `._x.prv` beside each file that it copies.
fn visible_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().in_file(folder)? {
        let entry = entry.in_file(folder)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
