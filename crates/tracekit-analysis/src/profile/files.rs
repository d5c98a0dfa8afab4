//! Operations, bytes and time by file.

use std::collections::BTreeMap;

use serde::Serialize;
use tracekit_core::walker::{CallStack, Frame};
use tracekit_core::{Definitions, FileAccess, FileOperation, MpiCall, RegionRole, TextId};

use crate::add;

/// What all ranks did with one file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FileProfile {
    /// The name in the trace. The files that it does not name share the row `(unnamed)`.
    pub name: String,
    /// Reads, writes, opens, closes, seeks and the like.
    pub operations: u64,
    /// What was read, or asked for where the trace records no more.
    pub bytes_read: u64,
    /// What was written.
    pub bytes_written: u64,
    /// The time in the calls that made those operations or completed them.
    pub time_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    operations: u64,
    bytes_read: u64,
    bytes_written: u64,
    time_ns: u64,
}

impl Usage {
    fn of(access: &FileAccess) -> Self {
        let bytes_if = |operation| if access.operation == operation { access.bytes } else { 0 };
        Self {
            operations: u64::from(access.operation != FileOperation::Completion),
            bytes_read: bytes_if(FileOperation::Read),
            bytes_written: bytes_if(FileOperation::Write),
            time_ns: 0,
        }
    }

    fn merge(&mut self, other: Self) {
        add(&mut self.operations, other.operations);
        add(&mut self.bytes_read, other.bytes_read);
        add(&mut self.bytes_written, other.bytes_written);
        add(&mut self.time_ns, other.time_ns);
    }
}

/// Usage by the file's name.
#[derive(Default)]
pub(super) struct Files(BTreeMap<Option<TextId>, Usage>);

impl Files {
    fn add(&mut self, file: Option<TextId>, usage: Usage) {
        self.0.entry(file).or_default().merge(usage);
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (file, usage) in other.0 {
            self.add(file, usage);
        }
    }

    pub(super) fn describe(self, definitions: &Definitions) -> Vec<FileProfile> {
        let describe = |(file, usage): (Option<TextId>, Usage)| FileProfile {
            name: file.map_or("(unnamed)", |file| &definitions.texts[file.index()]).to_owned(),
            operations: usage.operations,
            bytes_read: usage.bytes_read,
            bytes_written: usage.bytes_written,
            time_ns: usage.time_ns,
        };
        let mut files: Vec<_> = self.0.into_iter().map(describe).collect();
        files.sort_by(|a, b| b.time_ns.cmp(&a.time_ns).then_with(|| a.name.cmp(&b.name)));
        files
    }
}

/// An open call that uses files.
#[derive(Default)]
struct OpenCall {
    depth: usize,
    own: Files,
    /// Of the calls that it made, as MPI-IO calls `pwrite`.
    of_callees: Files,
}

/// Where one layer of I/O calls another, the outermost that records its operations counts. Otherwise the same bytes
/// would count twice.
#[derive(Default)]
pub(super) struct FileCounter {
    /// The outermost first.
    open_calls: Vec<OpenCall>,
    files: Files,
}

impl FileCounter {
    #[inline(always)]
    pub(super) fn has_open_calls(&self) -> bool {
        !self.open_calls.is_empty()
    }

    #[cold]
    pub(super) fn access(&mut self, access: &FileAccess, stack: &CallStack<'_>) {
        // The time of a function that merely holds the record is not the file's.
        let files = match stack.innermost().is_some_and(is_library_call) {
            true => &mut self.call_at(stack.frames().len()).own,
            false => &mut self.files,
        };
        files.add(access.file, Usage::of(access));
    }

    /// After the leave of any call, which took `duration`.
    #[cold]
    pub(super) fn leave(&mut self, duration: u64, stack: &CallStack<'_>) {
        let Some(call) = self.open_calls.pop_if(|call| call.depth > stack.frames().len()) else { return };
        let mut files = call.own;
        match files.0.len() as u64 {
            0 => files = call.of_callees,
            count => files.0.values_mut().for_each(|usage| usage.time_ns = duration / count),
        }
        if stack.innermost().is_some_and(is_library_call) {
            self.call_at(stack.frames().len()).of_callees.merge(files);
        } else {
            self.files.merge(files);
        }
    }

    fn call_at(&mut self, depth: usize) -> &mut OpenCall {
        if self.open_calls.last().is_none_or(|call| call.depth != depth) {
            self.open_calls.push(OpenCall { depth, ..OpenCall::default() });
        }
        let innermost = self.open_calls.len() - 1;
        &mut self.open_calls[innermost]
    }

    pub(super) fn finish(self) -> Files {
        self.files
    }
}

/// Whether the call is there to use a file, or to complete such a use.
fn is_library_call(call: &Frame) -> bool {
    match call.role {
        RegionRole::FileIo | RegionRole::FileMetadata => true,
        RegionRole::Mpi(call) => call == MpiCall::File || call.completes_requests(),
        _ => false,
    }
}
