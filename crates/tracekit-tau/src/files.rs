//! Which files make up a trace. Only their names tie them together.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tracekit_core::{Error, IoContext, Result};

use crate::record::ThreadId;

/// The names that `tau_merge` and `tau_treemerge.pl` use by default.
pub(crate) const MERGED_RECORDS: &str = "tau.trc";
pub(crate) const MERGED_EVENTS: &str = "tau.edf";

pub(crate) fn records_name(id: ThreadId) -> String {
    format!("tautrace.{}.0.{}.trc", id.node, id.thread)
}

pub(crate) fn events_name(node: u16) -> String {
    format!("events.{node}.edf")
}

fn thread_of(name: &str) -> Option<ThreadId> {
    let (node, thread) = name.strip_prefix("tautrace.")?.strip_suffix(".trc")?.split_once(".0.")?;
    Some(ThreadId { node: node.parse().ok()?, thread: thread.parse().ok()? }).filter(|&id| records_name(id) == name)
}

fn node_of(name: &str) -> Option<u16> {
    name.strip_prefix("events.")?.strip_suffix(".edf")?.parse().ok().filter(|&node| events_name(node) == name)
}

/// Whether a writer could have made a file of this name.
pub(crate) fn is_output_name(name: &str) -> bool {
    name == MERGED_RECORDS || name == MERGED_EVENTS || thread_of(name).is_some() || node_of(name).is_some()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// One path for each TAU trace in `folder`: one for a whole unmerged set, or else each merged `.trc` file.
///
/// Merged files beside an unmerged set usually hold the same run, so they are not listed.
pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = Listing::of(folder)?;
    Ok(match listing.threads.first() {
        Some(&first) => vec![folder.join(records_name(first))],
        None => listing.other_records.into_iter().collect(),
    })
}

/// The TAU files in one folder.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub folder: PathBuf,
    pub threads: BTreeSet<ThreadId>,
    /// The nodes that have an `.edf` file.
    pub nodes: BTreeSet<u16>,
    pub other_records: BTreeSet<PathBuf>,
}

impl Listing {
    fn of(folder: &Path) -> Result<Self> {
        let mut listing = Self { folder: folder.to_owned(), ..Self::default() };
        let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        for entry in fs::read_dir(listed).in_file(listed)? {
            let name = entry.in_file(listed)?.file_name();
            let text = name.to_string_lossy();
            if let Some(thread) = thread_of(&text) {
                listing.threads.insert(thread);
            } else if let Some(node) = node_of(&text) {
                listing.nodes.insert(node);
            } else if has_extension(name.as_ref(), "trc") && !text.starts_with('.') {
                listing.other_records.insert(folder.join(name));
            }
        }
        Ok(listing)
    }
}

#[derive(Debug)]
pub(crate) enum Files {
    Unmerged(Listing),
    Merged { records: PathBuf, events: PathBuf },
}

impl Files {
    /// The trace that a `.trc` or `.edf` file belongs to.
    pub fn around(path: &Path) -> Result<Self> {
        path.metadata().in_file(path)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(Path::new(""));
        if thread_of(&name).is_some() || node_of(&name).is_some() {
            return Listing::of(folder).map(Self::Unmerged);
        }
        if !has_extension(path, "edf") {
            // `tau_merge` names its definitions tau.edf, whatever it calls the records.
            let (own, default) = (path.with_extension("edf"), folder.join(MERGED_EVENTS));
            let events = if own.exists() || !default.exists() { own } else { default };
            return Ok(Self::Merged { records: path.to_owned(), events });
        }
        let mut records = path.with_extension("trc");
        if !records.exists() && name == MERGED_EVENTS {
            let mut candidates = Listing::of(folder)?.other_records;
            candidates.retain(|candidate| !candidate.with_extension("edf").exists());
            if candidates.len() > 1 {
                return Err(Error::invalid("several .trc files could belong to it; name one of them").in_file(path));
            }
            records = candidates.pop_first().unwrap_or(records);
        }
        Ok(Self::Merged { records, events: path.to_owned() })
    }

    pub fn is_merged(&self) -> bool {
        matches!(self, Self::Merged { .. })
    }
}
