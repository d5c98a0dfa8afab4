//! File operations.

use tracekit_core::walker::{CallStack, Frame};
use tracekit_core::{FileAccess, FileOperation, MpiCall, RegionRole, Result};

use super::EventWriter;
use crate::record::codes::{io, value_type};
use crate::record::events::*;
use crate::write::registry::{AttributeName, Defined};

// The ids of the I/O paradigms.
pub const POSIX_IO: u8 = 0;
pub const MPI_IO: u8 = 1;

const UNKNOWN: u64 = u64::MAX;

impl EventWriter<'_> {
    #[inline(never)]
    pub fn file_access(&mut self, time: u64, access: FileAccess, stack: &CallStack<'_>) -> Result<()> {
        let is_mpi = stack.innermost().is_some_and(|call| matches!(call.role, RegionRole::Mpi(_)));
        let file = access.file.map(|name| self.used.reference(Defined::File(name))).transpose()?;
        if let (FileOperation::Other, None, Some(file)) = (access.operation, access.handle, file) {
            return self
                .rare(time, &IoDeleteFile { io_paradigm: if is_mpi { MPI_IO } else { POSIX_IO }, file: file.id });
        }
        let file = file.map(|file| file.key);
        let handle = self.used.id(Defined::Handle { rank: self.rank, handle: access.handle, file, is_mpi })?;
        let record = match access.operation {
            FileOperation::Open => Event::IoCreateHandle(IoCreateHandle {
                handle,
                mode: io::READ_AND_WRITE,
                creation_flags: 0,
                status_flags: 0,
            }),
            FileOperation::Close => Event::IoDestroyHandle(IoDestroyHandle { handle }),
            FileOperation::Seek => Event::IoSeek(IoSeek {
                handle,
                offset_request: access.offset.map_or(0, |offset| offset as i64),
                whence: io::SEEK_FROM_START,
                offset_result: access.offset.unwrap_or(UNKNOWN),
            }),
            FileOperation::Completion => Event::IoOperationComplete(IoOperationComplete {
                handle,
                bytes_result: UNKNOWN,
                matching_id: access.request.unwrap_or(UNKNOWN),
            }),
            FileOperation::Read => return self.file_operation(time, handle, io::READ, access, stack),
            FileOperation::Write => return self.file_operation(time, handle, io::WRITE, access, stack),
            FileOperation::Other => return self.file_operation(time, handle, io::FLUSH, access, stack),
        };
        self.rare(time, &record)
    }

    fn file_operation(
        &mut self,
        time: u64,
        handle: u32,
        mode: u8,
        access: FileAccess,
        stack: &CallStack<'_>,
    ) -> Result<()> {
        let offset = access.offset.map(|offset| self.typed(AttributeName::Fixed("Offset"), value_type::UINT64, offset));
        let attributes = offset.transpose()?.map(|offset| AttributeList { attributes: vec![offset] });
        let call = stack.innermost().filter(|call| {
            matches!(call.role, RegionRole::FileIo | RegionRole::FileMetadata | RegionRole::Mpi(MpiCall::File))
        });
        let mut operation_flags = if call.is_some_and(|call| self.is_collective(call)) { io::COLLECTIVE } else { 0 };
        self.matching_id += 1;
        let matching_id = access.request.unwrap_or(self.matching_id);
        let end = if access.request.is_some() {
            operation_flags |= io::NON_BLOCKING;
            Event::IoOperationIssued(IoOperationIssued { handle, matching_id })
        } else {
            Event::IoOperationComplete(IoOperationComplete { handle, bytes_result: access.bytes, matching_id })
        };
        let begin = IoOperationBegin { handle, mode, operation_flags, bytes_request: access.bytes, matching_id };
        let depth = if call.is_some() { stack.frames().len() } else { 0 };
        self.span_call(time, depth, attributes, &begin, end)
    }

    fn is_collective(&self, call: &Frame) -> bool {
        let stem = MpiCall::stem(&self.definitions.regions[call.region.index()].name);
        stem.is_some_and(|stem| stem.contains("_all") || stem.contains("_ordered"))
    }
}
