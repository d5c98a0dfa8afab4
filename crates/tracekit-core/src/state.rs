//! Extrae's numbers for the states, which the model uses for every format.

pub const IDLE: u32 = 0;
/// The only useful one.
pub const RUNNING: u32 = 1;
pub const NOT_CREATED: u32 = 2;
pub const WAITING_FOR_MESSAGE: u32 = 3;
pub const BLOCKING_SEND: u32 = 4;
pub const SYNCHRONIZATION: u32 = 5;
pub const TEST_OR_PROBE: u32 = 6;
pub const SCHEDULING: u32 = 7;
pub const WAIT: u32 = 8;
pub const BLOCKED: u32 = 9;
pub const IMMEDIATE_SEND: u32 = 10;
pub const IMMEDIATE_RECEIVE: u32 = 11;
pub const IO: u32 = 12;
pub const GROUP_COMMUNICATION: u32 = 13;
pub const TRACING_DISABLED: u32 = 14;
pub const OTHERS: u32 = 15;
pub const SEND_RECEIVE: u32 = 16;
pub const MEMORY_TRANSFER: u32 = 17;
pub const OVERHEAD: u32 = 24;
pub const ALLOCATING_MEMORY: u32 = 30;
pub const FREEING_MEMORY: u32 = 31;
pub const CONFIGURING_ACCELERATOR: u32 = 32;
pub const STREAM_REGISTRATION: u32 = 33;
