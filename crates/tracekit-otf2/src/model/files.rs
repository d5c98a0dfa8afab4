//! The translation of file operations.

use tracekit_core::{Code, Definitions, EventKind, FileAccess, FileOperation, Result, TextId};

use super::lookup::Lookup;
use super::translate::{Stream, Translator};
use crate::read::Catalog;
use crate::record::Encode;
use crate::record::codes::io;
use crate::record::events::*;

/// Blocking operations nest only as deep as I/O libraries do. Past this many, the oldest has lost its completion.
const MOST_OPEN: usize = 64;
const UNKNOWN: u64 = u64::MAX;

/// The names of files.
pub struct Files {
    by_file: Lookup<TextId>,
    by_handle: Lookup<TextId>,
}

impl Files {
    pub fn add(catalog: &Catalog, definitions: &mut Definitions) -> Result<Self> {
        let mut by_file = Vec::new();
        for (&id, &name) in &catalog.io_files {
            by_file.push((id, definitions.text(catalog.text(name)?)));
        }
        let by_file = Lookup::from(by_file);
        let mut by_handle = Vec::new();
        for (&id, handle) in &catalog.io_handles {
            // The standard streams have a name, and no file.
            match (by_file.get(handle.file), catalog.text(handle.name)?) {
                (Some(&file), _) => by_handle.push((id, file)),
                (None, "") => {}
                (None, name) => by_handle.push((id, definitions.text(name))),
            }
        }
        Ok(Self { by_file, by_handle: by_handle.into() })
    }
}

/// A blocking operation, which becomes an event once its result is known.
pub struct OpenOperation {
    access: FileAccess,
    matching_id: u64,
}

impl Translator<'_> {
    pub fn file_record(&mut self, time: u64, record: Event) {
        let Stream { source, local, .. } = self.stream;
        let access = match record {
            Event::IoCreateHandle(IoCreateHandle { handle, .. })
            | Event::IoDuplicateHandle(IoDuplicateHandle { new_handle: handle, .. }) => {
                self.on_handle(handle, FileOperation::Open)
            }
            Event::IoDestroyHandle(record) => self.on_handle(record.handle, FileOperation::Close),
            Event::IoSeek(record) => {
                FileAccess { offset: known(record.offset_result), ..self.on_handle(record.handle, FileOperation::Seek) }
            }
            Event::IoDeleteFile(record) => {
                let file = source.io.by_file.get(local.io_files.global(record.file)).copied();
                FileAccess {
                    operation: FileOperation::Other,
                    file,
                    handle: None,
                    bytes: 0,
                    offset: None,
                    request: None,
                }
            }
            Event::IoChangeStatusFlags(IoChangeStatusFlags { handle, .. })
            | Event::IoAcquireLock(IoAcquireLock { handle, .. })
            | Event::IoReleaseLock(IoReleaseLock { handle, .. })
            | Event::IoTryLock(IoTryLock { handle, .. }) => self.on_handle(handle, FileOperation::Other),
            Event::IoOperationBegin(record) => return self.begin_file_operation(time, &record),
            Event::IoOperationIssued(IoOperationIssued { handle, matching_id }) => {
                let Some(access) = self.take_file_operation(handle, matching_id) else { return };
                FileAccess { request: Some(matching_id), ..access }
            }
            Event::IoOperationComplete(IoOperationComplete { handle, bytes_result, matching_id }) => {
                self.end_file_operation(handle, matching_id, known(bytes_result).unwrap_or(0))
            }
            Event::IoOperationCancelled(record) => self.end_file_operation(record.handle, record.matching_id, 0),
            other => return self.dropped(time, other.id()),
        };
        self.batch.push(time, EventKind::File(access));
    }

    fn on_handle(&self, handle: u32, operation: FileOperation) -> FileAccess {
        let Stream { source, local, .. } = self.stream;
        let handle = local.io_handles.global(handle);
        let file = source.io.by_handle.get(handle).copied();
        FileAccess { operation, file, handle: Some(handle.into()), bytes: 0, offset: None, request: None }
    }

    fn begin_file_operation(&mut self, time: u64, record: &IoOperationBegin) {
        let operation = match record.mode {
            io::READ => FileOperation::Read,
            io::WRITE => FileOperation::Write,
            _ => FileOperation::Other,
        };
        let bytes = known(record.bytes_request).unwrap_or(0);
        let access = FileAccess { bytes, offset: self.take_file_offset(), ..self.on_handle(record.handle, operation) };
        let matching_id = record.matching_id;
        if record.operation_flags & io::NON_BLOCKING != 0 {
            return self.batch.push(time, EventKind::File(FileAccess { request: Some(matching_id), ..access }));
        }
        if self.carry.file_operations.len() == MOST_OPEN {
            self.carry.file_operations.remove(0);
            self.note(Code::UnfinishedRequest, "a file operation", time);
        }
        self.carry.file_operations.push(OpenOperation { access, matching_id });
    }

    fn end_file_operation(&mut self, handle: u32, matching_id: u64, bytes: u64) -> FileAccess {
        match self.take_file_operation(handle, matching_id) {
            Some(access) => FileAccess { bytes, ..access },
            None => FileAccess { request: Some(matching_id), ..self.on_handle(handle, FileOperation::Completion) },
        }
    }

    fn take_file_operation(&mut self, handle: u32, matching_id: u64) -> Option<FileAccess> {
        let handle = Some(self.stream.local.io_handles.global(handle).into());
        let open = &mut self.carry.file_operations;
        let index = open.iter().rposition(|open| open.access.handle == handle && open.matching_id == matching_id)?;
        Some(open.remove(index).access)
    }
}

fn known(number: u64) -> Option<u64> {
    (number != UNKNOWN).then_some(number)
}
