//! What a call does, from its name and the facts of its instant.

use rustc_hash::FxHashMap;
use tracekit_core::{
    CopyDirection, FileAccess, FileOperation, LocationId, LocationKind, Region, RemoteOperation, RemoteTransfer, TextId,
};

use crate::model::meanings::Meanings;
use crate::model::stacks::StackValue;
use crate::vocabulary::Fact;

/// Files that are never closed are forgotten after this many, to bound memory.
const MOST_OPEN_FILES: usize = 1 << 16;

/// The facts of the instant that no call has taken yet.
#[derive(Default)]
pub(super) struct Facts {
    values: [Option<u64>; Fact::ALL.len()],
    pub(super) callers: Vec<StackValue>,
    pub(super) sampled: Vec<StackValue>,
    /// By descriptor. Extrae names a file only where it is opened.
    open_files: FxHashMap<u64, TextId>,
}

impl Facts {
    pub(super) fn add(&mut self, fact: Fact, level: u8, value: u64) {
        match fact {
            _ if value == 0 && fact.is_of_stack() => {}
            Fact::Caller | Fact::CallerLine => self.callers.push((fact, level, value)),
            Fact::Sampled | Fact::SampledLine => self.sampled.push((fact, level, value)),
            _ => self.values[fact as usize] = Some(value),
        }
    }

    pub(super) fn take(&mut self, fact: Fact) -> Option<u64> {
        self.values[fact as usize].take()
    }

    pub(super) fn end_instant(&mut self) {
        self.values = Default::default();
        self.callers.clear();
        self.sampled.clear();
    }

    pub(super) fn file_access(&mut self, call: &Region, meanings: &Meanings) -> Option<FileAccess> {
        let operation = file_operation(&call.name);
        let (handle, bytes, name) =
            (self.take(Fact::Descriptor), self.take(Fact::FileBytes), self.take(Fact::FileName));
        let is_described = handle.or(bytes).or(name).is_some();
        if !is_described && (operation == FileOperation::Other || (meanings.has_echoes && call.mpi().is_none())) {
            return None;
        }
        let named = name.and_then(|name| meanings.file_names.get(&name)).copied();
        let opened = match (handle, operation, named) {
            (Some(handle), FileOperation::Open, Some(file)) if self.open_files.len() < MOST_OPEN_FILES => {
                self.open_files.insert(handle, file);
                None
            }
            (Some(handle), FileOperation::Open, _) => self.open_files.remove(&handle).and(None),
            (Some(handle), FileOperation::Close, _) => self.open_files.remove(&handle),
            (Some(handle), ..) => self.open_files.get(&handle).copied(),
            (None, ..) => None,
        };
        let moves_data = matches!(operation, FileOperation::Read | FileOperation::Write);
        let bytes = bytes.filter(|_| moves_data).unwrap_or(0);
        Some(FileAccess { operation, file: named.or(opened), handle, bytes, offset: None, request: None })
    }

    /// The target is a rank in the window's communicator, which Extrae does not name. It is taken to be the world.
    pub(super) fn remote_transfer(&mut self, call: &Region, meanings: &Meanings) -> Option<RemoteTransfer> {
        let bytes = self.take(Fact::RemoteBytes).unwrap_or(0);
        let target = self.take(Fact::Target).filter(|&rank| rank < meanings.definitions.processes.len() as u64)? as u32;
        let (operation, sent, received) = match tracekit_core::MpiCall::stem(&call.name)?.as_str() {
            "put" | "rput" => (RemoteOperation::Put, bytes, 0),
            "get" | "rget" => (RemoteOperation::Get, 0, bytes),
            "accumulate" | "raccumulate" => (RemoteOperation::Atomic, bytes, 0),
            _ => (RemoteOperation::Atomic, bytes, bytes),
        };
        Some(RemoteTransfer { window: meanings.window?, operation, target, sent, received, request: None })
    }

    /// The stream that a call on `host` waits for.
    pub(super) fn awaited_stream(&mut self, host: LocationId, meanings: &Meanings) -> Option<u32> {
        let definitions = &meanings.definitions;
        let thread = u32::try_from(self.take(Fact::Stream)?.checked_sub(1)?).ok()?;
        let process = &definitions.processes[definitions.rank_of(host) as usize];
        let stream = process.locations.clone().nth(thread as usize)?;
        (definitions.locations[stream as usize].kind == LocationKind::Gpu).then_some(thread)
    }
}

/// The first of `cases` with a word that is in the name.
fn by_words<T: Copy>(name: &str, cases: &[(&[&str], T)]) -> Option<T> {
    let name = name.to_ascii_lowercase();
    cases.iter().find(|(words, _)| words.iter().any(|word| name.contains(word))).map(|&(_, case)| case)
}

fn file_operation(name: &str) -> FileOperation {
    let cases: [(&[&str], _); 5] = [
        (&["read", "fget", "scanf"], FileOperation::Read),
        (&["write", "fput", "printf"], FileOperation::Write),
        (&["open", "creat"], FileOperation::Open),
        (&["close"], FileOperation::Close),
        (&["seek", "rewind"], FileOperation::Seek),
    ];
    by_words(name, &cases).unwrap_or(FileOperation::Other)
}

/// The direction that the name of a copy gives.
pub(super) fn copy_direction(name: &str) -> Option<CopyDirection> {
    let cases: [(&[&str], _); 4] = [
        (&["memset"], CopyDirection::Fill),
        (&["htod", "host-to-device", "tosymbol", "enqueuewrite"], CopyDirection::ToDevice),
        (&["dtoh", "device-to-host", "fromsymbol", "enqueueread"], CopyDirection::ToHost),
        (&["dtod", "ptop", "device-to-device", "peer", "enqueuecopy"], CopyDirection::OnDevice),
    ];
    by_words(name, &cases)
}
