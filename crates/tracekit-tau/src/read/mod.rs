//! Opens a trace in either form.

mod contents;
mod dictionary;
mod file;
mod guess;
mod streams;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use contents::{Contents, EARLIEST_DATE, Thread};
pub(crate) use streams::{Stream, Streams};
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Context, Detail, Input, Metadata, Result, Timeline};

use crate::edf::Class;
use crate::files::Files;
use crate::{model, write};

/// The run's metadata that is worth showing. TAU records about 70 keys, most of them its own settings.
const SHOWN_KEYS: [&str; 7] =
    ["TAU Version", "Executable", "Command Line", "UTC Time", "CPU Type", "OS Name", "Metric Name"];

/// A TAU trace, merged or not.
pub struct Reader {
    files: Files,
    context: Context,
    contents: OnceLock<Arc<Contents>>,
}

impl Reader {
    /// Opens the trace that a `.trc` or `.edf` file belongs to. One file of an unmerged set stands for all of it.
    ///
    /// Only names are looked at, so damage is reported by whatever reads the trace.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        Ok(Self { files: Files::around(path)?, context: context.clone(), contents: OnceLock::new() })
    }

    /// Copies the records and definitions, without loss, into a folder that holds a merged or an unmerged trace.
    pub fn copy_as(&self, destination: &Destination, merged: bool) -> Result<Written> {
        write::copy(self.contents(&self.context)?, &self.context, destination, merged)
    }

    fn contents(&self, context: &Context) -> Result<Arc<Contents>> {
        // What was salvaged must not serve a caller that wants the error.
        if let Some(loaded) = self.contents.get().filter(|loaded| context.salvage() || !loaded.is_damaged()) {
            return Ok(Arc::clone(loaded));
        }
        let loaded = Arc::new(Contents::load(&self.files, context)?);
        Ok(Arc::clone(self.contents.get_or_init(|| loaded)))
    }
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        let Self { context, .. } = self;
        let salvaging = Context::new(context.memory(), context.scratch().to_owned(), true, context.progress().clone());
        let contents = self.contents(&salvaging)?;
        let definitions = model::Vocabulary::of(&contents)?.definitions;
        let records = contents.files.iter().map(|file| &file.path);
        let paths = records.chain(contents.dictionaries.iter().map(|dictionary| &dictionary.path));
        let (files, missing) = paths.cloned().partition(|path| path.exists());
        let hosts: BTreeSet<String> = contents.nodes().filter_map(|node| contents.host_of(node)).collect();
        Ok(Metadata {
            processes: definitions.processes.len() as u64,
            locations: definitions.locations.len() as u64,
            duration_ns: contents.duration_ns(),
            hosts: hosts.into_iter().collect(),
            communicators: Vec::new(),
            regions: definitions.regions.into_iter().map(|region| region.name).collect(),
            properties: properties(&contents),
            files,
            missing,
        })
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        model::timeline(Streams::new(self.contents(&self.context)?, &self.context)?, detail, &self.context)
    }

    fn copy(&self, destination: &Destination) -> Result<Written> {
        self.copy_as(destination, self.files.is_merged())
    }
}

fn properties(contents: &Contents) -> Vec<(String, String)> {
    let Contents { table, files, .. } = contents;
    let mut properties = vec![
        ("form".to_owned(), if contents.is_merged { "merged" } else { "unmerged" }.to_owned()),
        ("records".to_owned(), files.iter().map(|file| file.records).sum::<u64>().to_string()),
    ];
    let layout = files.iter().find(|file| file.records > 0).map(|file| file.layout);
    properties.extend(layout.map(|layout| ("record layout".to_owned(), layout.name().to_owned())));
    let metadata = table.ids().filter(|&id| table.class(id) == Class::Metadata);
    for (key, value) in metadata.filter_map(|id| table.entry(id).key_and_value()) {
        if SHOWN_KEYS.contains(&key.as_str()) && properties.iter().all(|(shown, _)| *shown != key) {
            properties.push((key, value));
        }
    }
    properties
}
