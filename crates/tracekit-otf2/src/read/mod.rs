//! Opens an archive and finds the records in its files.

mod archive;
mod catalog;
mod chunk;
pub mod library;
mod survey;

use std::path::Path;
use std::sync::Arc;

pub use archive::{Archive, DEFINITIONS, EVENTS, Layout, SNAPSHOTS, parse_location_file};
pub use catalog::{AnyComm, AnyMetric, Catalog};
pub use chunk::{Chunk, ChunkedFile, Next, Stop, is_end_mark};
pub use survey::{LocationFiles, survey};
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Context, Detail, Findings, Input, Metadata, Result, Timeline};

use crate::model::{self, ArchiveSource};

/// An OTF2 archive.
pub struct Reader {
    /// The user's files. Those of `archive` may be a rewrite of them.
    layout: Layout,
    archive: Arc<Archive>,
    context: Context,
}

impl Reader {
    /// Reads the anchor file, and nothing else yet. With the `libotf2` feature, an archive that is not stored in plain
    /// files is first rewritten whole into the scratch folder.
    ///
    /// # Errors
    ///
    /// If the anchor is unreadable, or the archive is stored in a way that this build cannot read.
    pub fn open(anchor: &Path, context: &Context) -> Result<Self> {
        let mut archive = Archive::open(anchor)?;
        if let Some(storage) = archive.anchor.special_storage() {
            archive = library::as_plain_files(&archive, storage, context)?;
        }
        Ok(Self { layout: Layout::new(anchor), archive: Arc::new(archive), context: context.clone() })
    }

    fn properties(&self) -> Vec<(String, String)> {
        let anchor = &self.archive.anchor;
        let text = |text: &crate::record::Text| String::from_utf8_lossy(&text.0).into_owned();
        let [major, minor, patch] = anchor.version;
        let own = [
            ("version", format!("{major}.{minor}.{patch}")),
            ("creator", text(&anchor.creator)),
            ("machine", text(&anchor.machine)),
            ("description", text(&anchor.description)),
        ];
        let own = own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value));
        own.chain(anchor.properties.iter().map(|(name, value)| (text(name), text(value)))).collect()
    }
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        let layout = &self.layout;
        let mut metadata = Metadata { properties: self.properties(), files: layout.files()?, ..Metadata::default() };
        if !self.archive.layout.global_definitions().is_file() {
            metadata.locations = self.archive.anchor.locations;
            metadata.missing.push(layout.global_definitions());
            return Ok(metadata);
        }
        let mut ignored = Findings::default();
        let catalog = Catalog::read(&self.archive, &salvaging(&self.context), &mut ignored)?;
        let present = self.archive.layout.location_files()?;
        let lacks_events = |id: u64| present.binary_search(&(id, EVENTS)).is_err();
        if catalog.locations.keys().any(|&id| lacks_events(id)) {
            let locations = survey(&self.archive, &catalog, &mut ignored)?;
            let missing = locations.iter().filter(|files| files.expects_events && lacks_events(files.id));
            metadata.missing.extend(missing.map(|files| layout.of_location(files.id, EVENTS)));
        }
        model::describe(&catalog, &mut metadata)?;
        Ok(metadata)
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        Ok(Timeline::new(ArchiveSource::new(&self.archive, &self.context, detail)?, &self.context))
    }

    fn copy(&self, destination: &Destination) -> Result<Written> {
        crate::write::copy(&self.archive, &self.context, destination)
    }
}

/// For a look at files whose damage another pass reports.
pub fn salvaging(context: &Context) -> Context {
    Context::new(context.memory(), context.scratch().to_owned(), true, context.progress().clone())
}
