//! The records of event files.

use super::{Few, Fixed, Typed, records};

records! {
    /// An event, or the attribute list of the next one.
    Event, sized by WorstCase;
    6 AttributeList { attributes: Vec<(u32, Typed)> }
    10 BufferFlush { stop_time: Fixed }
    11 MeasurementOnOff { measurement_mode: u8 }
    12 Enter bare { region: u32 }
    13 Leave bare { region: u32 }
    14 MpiSend { receiver: u32, communicator: u32, tag: u32, bytes: u64 }
    15 MpiIsend { receiver: u32, communicator: u32, tag: u32, bytes: u64, request: u64 }
    16 MpiIsendComplete bare { request: u64 }
    17 MpiIrecvRequest bare { request: u64 }
    18 MpiRecv { sender: u32, communicator: u32, tag: u32, bytes: u64 }
    19 MpiIrecv { sender: u32, communicator: u32, tag: u32, bytes: u64, request: u64 }
    20 MpiRequestTest bare { request: u64 }
    21 MpiRequestCancelled bare { request: u64 }
    22 MpiCollectiveBegin {}
    23 MpiCollectiveEnd { operation: u8, communicator: u32, root: u32, sent: u64, received: u64 }
    24 OmpFork bare { number_of_requested_threads: u32 }
    25 OmpJoin {}
    26 OmpAcquireLock { lock_id: u32, acquisition_order: u32 }
    27 OmpReleaseLock { lock_id: u32, acquisition_order: u32 }
    28 OmpTaskCreate bare { task_id: u64 }
    29 OmpTaskSwitch bare { task_id: u64 }
    30 OmpTaskComplete bare { task_id: u64 }
    31 Metric { metric: u32, values: Few<(u8, u64)> }
    32 ParameterString { parameter: u32, string: u32 }
    33 ParameterInt { parameter: u32, value: i64 }
    34 ParameterUnsignedInt { parameter: u32, value: u64 }
    35 RmaWinCreate { win: u32 }
    36 RmaWinDestroy { win: u32 }
    37 RmaCollectiveBegin {}
    38 RmaCollectiveEnd { operation: u8, sync_level: u32, win: u32, root: u32, bytes_sent: u64, bytes_received: u64 }
    39 RmaGroupSync { sync_level: u32, win: u32, group: u32 }
    40 RmaRequestLock { win: u32, remote: u32, lock_id: u64, lock_type: u8 }
    41 RmaAcquireLock { win: u32, remote: u32, lock_id: u64, lock_type: u8 }
    42 RmaTryLock { win: u32, remote: u32, lock_id: u64, lock_type: u8 }
    43 RmaReleaseLock { win: u32, remote: u32, lock_id: u64 }
    44 RmaSync { win: u32, remote: u32, sync_type: u8 }
    45 RmaWaitChange { win: u32 }
    46 RmaPut { win: u32, remote: u32, bytes: u64, matching_id: u64 }
    47 RmaGet { win: u32, remote: u32, bytes: u64, matching_id: u64 }
    48 RmaAtomic { win: u32, remote: u32, atomic_type: u8, bytes_sent: u64, bytes_received: u64, matching_id: u64 }
    49 RmaOpCompleteBlocking { win: u32, matching_id: u64 }
    50 RmaOpCompleteNonBlocking { win: u32, matching_id: u64 }
    51 RmaOpTest { win: u32, matching_id: u64 }
    52 RmaOpCompleteRemote { win: u32, matching_id: u64 }
    53 ThreadFork { model: u8, number_of_requested_threads: u32 }
    54 ThreadJoin { model: u8 }
    55 ThreadTeamBegin { thread_team: u32 }
    56 ThreadTeamEnd { thread_team: u32 }
    57 ThreadAcquireLock { model: u8, lock_id: u32, acquisition_order: u32 }
    58 ThreadReleaseLock { model: u8, lock_id: u32, acquisition_order: u32 }
    59 ThreadTaskCreate { thread_team: u32, creating_thread: u32, generation_number: u32 }
    60 ThreadTaskSwitch { thread_team: u32, creating_thread: u32, generation_number: u32 }
    61 ThreadTaskComplete { thread_team: u32, creating_thread: u32, generation_number: u32 }
    62 ThreadCreate { thread_contingent: u32, sequence_count: u64 }
    63 ThreadBegin { thread_contingent: u32, sequence_count: u64 }
    64 ThreadWait { thread_contingent: u32, sequence_count: u64 }
    65 ThreadEnd { thread_contingent: u32, sequence_count: u64 }
    66 CallingContextEnter { calling_context: u32, unwind_distance: u32 }
    67 CallingContextLeave { calling_context: u32 }
    68 CallingContextSample { calling_context: u32, unwind_distance: u32, interrupt_generator: u32 }
    69 IoCreateHandle { handle: u32, mode: u8, creation_flags: u32, status_flags: u32 }
    70 IoDestroyHandle { handle: u32 }
    71 IoDuplicateHandle { old_handle: u32, new_handle: u32, status_flags: u32 }
    72 IoSeek { handle: u32, offset_request: i64, whence: u8, offset_result: u64 }
    73 IoChangeStatusFlags { handle: u32, status_flags: u32 }
    74 IoDeleteFile { io_paradigm: u8, file: u32 }
    75 IoOperationBegin { handle: u32, mode: u8, operation_flags: u32, bytes_request: u64, matching_id: u64 }
    76 IoOperationTest { handle: u32, matching_id: u64 }
    77 IoOperationIssued { handle: u32, matching_id: u64 }
    78 IoOperationComplete { handle: u32, bytes_result: u64, matching_id: u64 }
    79 IoOperationCancelled { handle: u32, matching_id: u64 }
    80 IoAcquireLock { handle: u32, lock_type: u8 }
    81 IoReleaseLock { handle: u32, lock_type: u8 }
    82 IoTryLock { handle: u32, lock_type: u8 }
    83 ProgramBegin { program_name: u32, arguments: Vec<u32> }
    84 ProgramEnd { exit_status: i64 }
    85 NonBlockingCollectiveRequest { request: u64 }
    86 NonBlockingCollectiveComplete {
        operation: u8, communicator: u32, root: u32, sent: u64, received: u64, request: u64,
    }
    87 CommCreate { communicator: u32 }
    88 CommDestroy { communicator: u32 }
    89 MpiProbe { sender: u32, communicator: u32, tag: u32, message: u64 }
    90 MpiMrecv { message: u64, bytes: u64 }
    91 MpiImrecvRequest { message: u64, request: u64 }
    92 MpiImrecv { request: u64, bytes: u64 }
}
