//! The index: record types, strings, and the list of components.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::text::decode_name;
use tracekit_core::{Code, Context, Error, Findings, IoContext, Metadata, Place, Position, Result};

use crate::record::{Field, HEADER, Kind, MAGIC, Record, Schema, Stream, category, filetype};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Longer than any file system allows a name to be.
const SUFFIX_BYTES: usize = 255;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Content {
    Declarations,
    Statistics,
    /// Seek points, which tracekit does not need.
    Anchors,
    /// The bits of [`category`].
    Events(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Component {
    pub(crate) id: u64,
    /// What follows the index's name and a dot.
    pub(crate) suffix: String,
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
    /// The id of its anchor file.
    pub(crate) anchors: Option<u64>,
    /// The process or thread that it belongs to, if there is just one.
    pub(crate) owner: Option<u64>,
    /// `None` if the file is missing.
    pub(crate) bytes: Option<u64>,
}

impl Component {
    pub(crate) fn holds_events(&self) -> bool {
        matches!(self.content, Content::Events(_))
    }

    pub(crate) fn holds(&self, category: u64) -> bool {
        matches!(self.content, Content::Events(categories) if categories & category != 0)
    }
}

pub(crate) struct Index {
    pub(crate) path: PathBuf,
    pub(crate) header: Vec<u8>,
    pub(crate) context: Context,
    schema: Arc<Schema>,
    pub(crate) strings: FxHashMap<u64, String>,
    /// In the order of their ids.
    pub(crate) components: Vec<Component>,
}

/// What an `anchor_file_declaration` says of a data file.
struct FileContent {
    anchors: u64,
    categories: u64,
    willies: u64,
}

/// The records that describe components. They refer to each other in any order.
#[derive(Default)]
struct Listing {
    files: BTreeMap<u64, (u64, String)>,
    contents: FxHashMap<u64, FileContent>,
    /// The willy of each list that has just one.
    lone_willies: FxHashMap<u64, u64>,
}

impl Index {
    pub(super) fn read(path: &Path, context: &Context, findings: &mut Findings) -> Result<Self> {
        let header = read_header(path)?;
        let mut stream =
            Stream::open(path, header.len() as u64, Arc::default(), context).map_err(Error::beyond_salvage)?;
        let (mut strings, mut listing) = (FxHashMap::default(), Listing::default());
        stream.for_each(findings, |record, findings| {
            if record.kind() != Kind::String {
                return listing.add(record);
            }
            let position = || Position::at(path, Place::Byte(record.offset));
            let text = decode_name(record.text(Field::Text), findings, position)?;
            if strings.insert(record.get(Field::Id), text).is_some() {
                findings.note(Code::DuplicateDefinition, "string", position());
            }
            Ok(())
        })?;
        let components = listing.into_components(path, findings);
        if !components.iter().any(|component| component.content == Content::Declarations) {
            return Err(Error::truncated("the index names no declarations file").in_file(path).beyond_salvage());
        }
        Ok(Self {
            path: path.to_owned(),
            header,
            context: context.clone(),
            schema: stream.schema(),
            strings,
            components,
        })
    }

    /// The records of a component. When salvaging, a missing or empty one is `None`.
    pub(crate) fn open(&self, component: &Component, findings: &mut Findings) -> Result<Option<Stream>> {
        let opened = match component.bytes {
            Some(_) => Stream::open(&component.path, 0, Arc::clone(&self.schema), &self.context),
            None => Err(Error::missing(&component.path)),
        };
        opened.map(Some).or_else(|error| self.context.tolerate(error, findings).map(|()| None))
    }

    /// The components of that content whose files exist.
    pub(crate) fn present(&self, content: Content) -> impl Iterator<Item = &Component> {
        self.components.iter().filter(move |component| component.content == content && component.bytes.is_some())
    }

    /// The components whose files are missing, apart from anchors, which may be deleted at will.
    pub(crate) fn missing(&self) -> impl Iterator<Item = &Component> {
        self.components.iter().filter(|component| component.bytes.is_none() && component.content != Content::Anchors)
    }

    /// Reports each missing component. The statistics only repeat the events, so they are optional.
    pub(crate) fn require_components(&self, findings: &mut Findings) -> Result<()> {
        for component in self.missing() {
            match component.content {
                Content::Statistics => {
                    findings.note(Code::MissingCompanion, "statistics", Position::file(&component.path))
                }
                _ => self.context.tolerate(Error::missing(&component.path), findings)?,
            }
        }
        Ok(())
    }

    pub(super) fn describe(&self, metadata: &mut Metadata) {
        let present = self.components.iter().filter(|component| component.bytes.is_some());
        metadata.files.push(self.path.clone());
        metadata.files.extend(present.map(|component| component.path.clone()));
        metadata.missing.extend(self.missing().map(|component| component.path.clone()));
    }
}

fn read_header(path: &Path) -> Result<Vec<u8>> {
    let mut header = Vec::new();
    File::open(path).and_then(|file| file.take(HEADER.len() as u64).read_to_end(&mut header)).in_file(path)?;
    let refusal = if super::is_single_file(path) {
        "single-file STF is not supported; record or convert the trace with LOGFILE-FORMAT STF"
    } else if header.starts_with(GZIP_MAGIC) {
        "compressed STF is not supported; decompress the index and its components first"
    } else if !header.starts_with(MAGIC) {
        "not an Intel STF index: it does not begin with \"STF@\""
    } else {
        return Ok(header);
    };
    Err(Error::unsupported(refusal).in_file(path))
}

/// The name of a component of the index that has the name `index`.
pub(crate) fn component_name(index: impl Into<OsString>, suffix: &str) -> OsString {
    let mut name = index.into();
    name.extend([".", suffix].map(OsString::from));
    name
}

impl Listing {
    fn add(&mut self, record: &Record<'_>) -> Result<()> {
        match record.kind() {
            Kind::File => {
                let file = (record.get(Field::Type), plain_suffix(record)?.to_owned());
                self.files.insert(record.get(Field::Id), file);
            }
            Kind::FileContent => {
                let [anchors, categories, willies] =
                    [Field::AnchorFile, Field::Categories, Field::Willies].map(|field| record.get(field));
                self.contents.insert(record.get(Field::DataFile), FileContent { anchors, categories, willies });
            }
            Kind::WillyList => {
                let mut ranges = record.ranges();
                if let (Some((first, last, _)), None) = (ranges.next(), ranges.next())
                    && first == last
                {
                    self.lone_willies.insert(record.get(Field::Id), first);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn into_components(self, index: &Path, findings: &mut Findings) -> Vec<Component> {
        let (mut components, mut suffixes) = (Vec::new(), FxHashSet::default());
        for (id, (file_type, mut suffix)) in self.files {
            let listed = self.contents.get(&id);
            let content = match (file_type, listed.map_or(0, |listed| listed.categories)) {
                (filetype::ANCHORS, _) => Content::Anchors,
                (filetype::DECLARATIONS, _) => Content::Declarations,
                (_, category::STATISTICS) => Content::Statistics,
                (_, categories) => Content::Events(categories),
            };
            if content == Content::Anchors {
                suffix.push_str(".anc");
            }
            if !suffixes.insert(suffix.clone()) {
                findings.note(Code::DuplicateDefinition, "component", Position::file(index));
                continue;
            }
            let path = PathBuf::from(component_name(index, &suffix));
            let bytes = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
            let anchors = listed.map(|listed| listed.anchors);
            let owner = listed.and_then(|listed| self.lone_willies.get(&listed.willies).copied());
            components.push(Component { id, suffix, path, content, anchors, owner, bytes });
        }
        components
    }
}

/// A suffix only ever lengthens the index's own name, so without a separator it cannot leave the folder.
fn plain_suffix<'a>(record: &Record<'a>) -> Result<&'a str> {
    let is_plain = |suffix: &&str| {
        (1..=SUFFIX_BYTES).contains(&suffix.len())
            && !suffix.contains(|c: char| c == '/' || c == '\\' || c.is_control())
    };
    let suffix = str::from_utf8(record.text(Field::Text)).ok().filter(is_plain);
    suffix.ok_or_else(|| Error::malformed("a component's name is not that of a file in the trace's folder"))
}
