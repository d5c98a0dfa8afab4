//! The native content of the three files, and its syntax.

mod digits;
mod flaw;
pub(crate) mod header;
mod number;
mod parser;
pub(crate) mod pcf;
pub(crate) mod remarks;
pub(crate) mod row;
mod usual;

pub(crate) use flaw::Flaw;
use header::Thread;
pub(crate) use number::{Millions, next_line};
pub(crate) use parser::Parser;

/// Bytes that must follow the text, so that the parser can load its windows at any field.
pub(crate) const PADDING: usize = usual::AHEAD;

/// A type with its value, which may be anywhere in the signed or the unsigned 64-bit range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pair {
    pub(crate) event_type: u32,
    pub(crate) negative: bool,
    pub(crate) bits: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Endpoint {
    pub(crate) thread: Thread,
    pub(crate) logical: u64,
    pub(crate) physical: u64,
}

/// One line of the body. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    /// `end` is `None` for a state left open with -1.
    State {
        thread: Thread,
        begin: u64,
        end: Option<u64>,
        state: u32,
        /// The whole of the next line, where that is one value below 10,000 at the same thread and time. Without
        /// counters most lines come in such couples, and the second need not be parsed again.
        event: Option<Pair>,
    },
    Events {
        thread: Thread,
        time: u64,
        pairs: &'a [Pair],
    },
    Message {
        send: Endpoint,
        receive: Endpoint,
        size: i64,
        tag: i64,
    },
    /// The obsolete kind 4.
    Collective {
        thread: Thread,
        time: u64,
        communicator: u64,
        sent: u64,
        received: u64,
        operation: u64,
    },
    /// A communicator line after the first record, where Paraver ignores it.
    LateCommunicator,
    Comment,
    Blank,
}
