//! The groups and user events by which TAU tells of GPUs and files.

use tracekit_core::{CopyDirection, FileOperation, Paradigm, Region, RegionRole};

use crate::edf::{Entry, StreamWork};

/// Every thread's outermost region, a stream's too.
pub(super) const TOP_LEVEL_REGION: &str = ".TAU application";
pub(super) const IO_GROUP: &str = "TAU_IO";

/// Fired in a launch and in the work that it started.
pub(super) const CORRELATION: &str = "Correlation ID";

pub(super) const COPIED_BYTES: [(CopyDirection, &str); 3] = [
    (CopyDirection::ToDevice, "Bytes copied from Host to Device"),
    (CopyDirection::ToHost, "Bytes copied from Device to Host"),
    (CopyDirection::OnDevice, "Bytes copied from Device to Device"),
];

/// TAU's name for the file of a descriptor that it did not see opened.
const UNKNOWN_FILE: &str = "unknown";
pub(super) const FILE_BYTES: [(FileOperation, &str); 2] =
    [(FileOperation::Read, "Bytes Read"), (FileOperation::Write, "Bytes Written")];

/// What a user event says besides its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fact<File> {
    Correlation,
    Copied(CopyDirection),
    File(FileOperation, Option<File>),
}

impl<File> Fact<File> {
    pub fn map_file<Other>(self, convert: impl FnOnce(File) -> Other) -> Fact<Other> {
        match self {
            Self::Correlation => Fact::Correlation,
            Self::Copied(direction) => Fact::Copied(direction),
            Self::File(operation, file) => Fact::File(operation, file.map(convert)),
        }
    }
}

/// A context event repeats a plain one, with ` : ` and a call path after its name, and so says nothing.
pub(super) fn fact_of(name: &str) -> Option<Fact<&str>> {
    if name == CORRELATION {
        return Some(Fact::Correlation);
    }
    let copied = name.strip_prefix("Unified Memory ").unwrap_or(name);
    if let Some(&(direction, _)) = COPIED_BYTES.iter().find(|(_, known)| *known == copied) {
        return Some(Fact::Copied(direction));
    }
    FILE_BYTES.iter().find_map(|&(operation, bytes)| {
        if name.strip_prefix("MPI-IO ") == Some(bytes) {
            return Some(Fact::File(operation, None));
        }
        let file = name.strip_prefix(bytes)?.strip_prefix(" <file=")?.strip_suffix('>')?;
        (!file.contains("> : ")).then_some(Fact::File(operation, Some(file).filter(|&file| file != UNKNOWN_FILE)))
    })
}

/// The name of the user event, for one of [`FILE_BYTES`].
pub(super) fn file_event(bytes: &str, file: Option<&str>) -> String {
    format!("{bytes} <file={}>", file.unwrap_or(UNKNOWN_FILE))
}

/// The role and paradigm of a region whose name alone makes it a plain function.
pub(super) fn role_of(entry: &Entry, name: &str) -> Option<(RegionRole, Paradigm)> {
    let role = match entry.stream_work() {
        Some(StreamWork::Kernel) => RegionRole::Kernel,
        Some(StreamWork::Copy) => RegionRole::Copy,
        Some(StreamWork::Synchronisation) => RegionRole::Annotation,
        None if entry.is_in_group(IO_GROUP) => {
            let function = Region::named(name.split('(').next()?);
            return (function.paradigm == Paradigm::Io).then_some((function.role, function.paradigm));
        }
        None => return None,
    };
    Some((role, Paradigm::User))
}
