//! The files of an archive.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tracekit_core::{Findings, IoContext, Result, limits};

use super::ChunkedFile;
use crate::record::Anchor;

/// The extensions of a location's files.
pub const EVENTS: &str = "evt";
pub const DEFINITIONS: &str = "def";
pub const SNAPSHOTS: &str = "snap";

/// Anchors are a few hundred bytes. The bound keeps a large file with the wrong name out of memory.
const ANCHOR_BYTES: usize = 16 << 20;

/// Where the files of an archive are, which follows from the anchor's path alone.
#[derive(Clone, Debug)]
pub struct Layout {
    pub anchor: PathBuf,
    /// Holds the locations' files.
    pub folder: PathBuf,
}

impl Layout {
    pub fn new(anchor: &Path) -> Self {
        Self { anchor: anchor.to_owned(), folder: anchor.with_extension("") }
    }

    pub fn global_definitions(&self) -> PathBuf {
        self.anchor.with_extension(DEFINITIONS)
    }

    pub fn markers(&self) -> PathBuf {
        self.anchor.with_extension("marker")
    }

    /// The thumbnails that exist. They are numbered from 0.
    pub fn thumbnails(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number| self.thumbnail(number)).take_while(|path| path.is_file())
    }

    pub fn thumbnail(&self, number: usize) -> PathBuf {
        self.anchor.with_extension(format!("{number}.thumb"))
    }

    pub fn of_location(&self, location: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{location}.{extension}"))
    }

    /// Every file that exists.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let beside = [self.anchor.clone(), self.global_definitions(), self.markers()];
        let within = self.location_files()?.into_iter().map(|(id, extension)| self.of_location(id, extension));
        Ok(beside.into_iter().filter(|path| path.is_file()).chain(self.thumbnails()).chain(within).collect())
    }

    /// The location and extension of each location's file that exists, in order.
    pub fn location_files(&self) -> Result<Vec<(u64, &'static str)>> {
        let names: io::Result<Vec<OsString>> = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listing => listing.and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect()),
        };
        let names = names.in_file(&self.folder)?;
        let mut files: Vec<_> = names.iter().filter_map(|name| parse_location_file(name.to_str()?)).collect();
        files.sort_unstable();
        Ok(files)
    }
}

/// The location and extension in the name of a location's file.
pub fn parse_location_file(name: &str) -> Option<(u64, &'static str)> {
    let (location, extension) = name.split_once('.')?;
    Some((location.parse().ok()?, [EVENTS, DEFINITIONS, SNAPSHOTS].into_iter().find(|&known| known == extension)?))
}

#[derive(Debug)]
pub struct Archive {
    pub layout: Layout,
    pub anchor: Anchor,
    /// What was lost before these files: nothing, unless libotf2 rewrote them.
    pub findings: Findings,
    /// Holds the files that libotf2 rewrote.
    #[cfg(feature = "libotf2")]
    pub scratch: Option<tempfile::TempDir>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let file = fs::File::open(path).in_file(path)?;
        file.take(ANCHOR_BYTES as u64 + 1).read_to_end(&mut bytes).in_file(path)?;
        let anchor = Anchor::decode(&bytes).map_err(|error| error.in_file(path))?;
        limits::check("bytes or more in an anchor", bytes.len() as u64, ANCHOR_BYTES)
            .map_err(|error| error.in_file(path))?;
        Ok(Self {
            layout: Layout::new(path),
            anchor,
            findings: Findings::default(),
            #[cfg(feature = "libotf2")]
            scratch: None,
        })
    }

    pub fn events(&self, location: u64) -> Result<ChunkedFile> {
        ChunkedFile::open(self.layout.of_location(location, EVENTS), self.anchor.event_chunk_bytes)
    }

    /// A file of definitions or markers.
    pub fn definitions(&self, path: PathBuf) -> Result<ChunkedFile> {
        ChunkedFile::open(path, self.anchor.definition_chunk_bytes)
    }
}
