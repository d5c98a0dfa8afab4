//! The records that a scan spools. They are words, because this is the hot path and some vary in length.
//!
//! The usual records of a partition are padded to one length, which the spool packs fastest.

use tracekit_core::LocationId;
use tracekit_core::spool::Words;
use tracekit_core::spool::raw::{self, header};

use crate::extrae;
use crate::record::Pair;
use crate::vocabulary::Fact;

const MARK: u8 = 0;
const STATE: u8 = 1;
/// Has its type's index and its value in the header. The word after it is a state that begins just before, or 0.
const CALL: u8 = 2;
/// Has in the header how its type differs from the first such, which takes fewer bytes.
const ATTRIBUTE: u8 = 3;
const FLUSH: u8 = 4;
const TRACING: u8 = 5;
const VALUES: u8 = 6;
const COLLECTIVE: u8 = 7;
const POST: u8 = 8;
const SEND: u8 = 9;
const RECEIVE: u8 = 10;
const LARGE_CALL: u8 = 11;
const FACT: u8 = 12;
const LINE: u8 = 13;

const VALUE_SHIFT: u32 = 6;
pub(crate) const MOST_CALL_TYPES: usize = 1 << VALUE_SHIFT;

/// The partition of a location's states and events. They arrive in order, and so need no sorting.
#[inline(always)]
pub(crate) fn events_of(location: LocationId) -> usize {
    2 * location.index()
}

/// The partition of the ends of its messages and other lines.
#[inline(always)]
pub(crate) fn ends_of(location: LocationId) -> usize {
    2 * location.index() + 1
}

#[inline(always)]
pub(crate) fn time_of(record: &[u64]) -> u64 {
    record[0]
}

/// A pair of a call type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    /// The index in [`super::types::Types::calls`].
    pub(crate) call_type: usize,
    pub(crate) value: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct State {
    pub(crate) state: u32,
    /// All ones if it has none.
    pub(crate) end: u64,
}

/// A record among a location's states and events.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spooled<'a> {
    /// A line with nothing else to keep.
    Mark,
    State(State),
    Call(Option<State>, Call),
    CollectiveAttribute {
        event_type: u32,
        value: u64,
    },
    Flush(bool),
    Tracing(bool),
    Values(Values<'a>),
    Fact {
        fact: Fact,
        level: u8,
        value: u64,
    },
    /// The obsolete kind 4.
    Collective {
        operation: u32,
        communicator: u64,
        sent: u64,
        received: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Values<'a>(&'a [[u64; 2]]);

impl Values<'_> {
    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = Pair> {
        self.0.iter().map(|&[head, bits]| Pair { event_type: head as u32, negative: head >> 32 != 0, bits })
    }
}

impl<'a> Spooled<'a> {
    #[inline(always)]
    pub(crate) fn unpack(record: &'a [u64]) -> Self {
        let &[time, head, ref words @ ..] = record else { return Self::Mark };
        let small = raw::small(head);
        let short_call = || Call { call_type: small as usize % MOST_CALL_TYPES, value: (small >> VALUE_SHIFT).into() };
        match (raw::kind(head), words) {
            (CALL, &[state]) if state != 0 => {
                Self::Call(Some(State { state: state as u32 & 0xFF, end: time + (state >> 8) }), short_call())
            }
            (CALL, _) => Self::Call(None, short_call()),
            (STATE, &[end]) => Self::State(State { state: small, end }),
            (LARGE_CALL, &[value]) => Self::Call(None, Call { call_type: small as usize, value }),
            (ATTRIBUTE, &[value]) => Self::CollectiveAttribute { event_type: small ^ extrae::COLLECTIVE_SENT, value },
            (FLUSH, _) => Self::Flush(small != 0),
            (TRACING, _) => Self::Tracing(small != 0),
            (VALUES, _) => Self::Values(Values(words.as_chunks().0)),
            (FACT, &[value]) => Self::Fact { fact: Fact::ALL[small as usize >> 8], level: small as u8, value },
            (COLLECTIVE, &[communicator, sent, received]) => {
                Self::Collective { operation: small, communicator, sent, received }
            }
            _ => Self::Mark,
        }
    }

    /// Pushes any record but [`Spooled::Values`] and a call with a state, which have functions of their own.
    #[inline(always)]
    pub(super) fn push(
        self,
        writer: &mut raw::Writer<'_>,
        location: LocationId,
        time: u64,
    ) -> tracekit_core::Result<()> {
        let partition = events_of(location);
        match self {
            Self::State(State { state, end }) => writer.push(partition, &[time, header(STATE, 3, state), end]),
            Self::Call(_, Call { call_type, value }) if value >> (32 - VALUE_SHIFT) == 0 => {
                writer.push(partition, &[time, header(CALL, 3, (value as u32) << VALUE_SHIFT | call_type as u32), 0])
            }
            Self::Call(_, Call { call_type, value }) => {
                writer.push(partition, &[time, header(LARGE_CALL, 3, call_type as u32), value])
            }
            Self::CollectiveAttribute { event_type, value } => {
                writer.push(partition, &[time, header(ATTRIBUTE, 3, event_type ^ extrae::COLLECTIVE_SENT), value])
            }
            Self::Flush(begins) => writer.push(partition, &[time, header(FLUSH, 3, begins.into()), 0]),
            Self::Tracing(is_on) => writer.push(partition, &[time, header(TRACING, 3, is_on.into()), 0]),
            Self::Fact { fact, level, value } => {
                writer.push(partition, &[time, header(FACT, 3, (fact as u32) << 8 | u32::from(level)), value])
            }
            Self::Collective { operation, communicator, sent, received } => {
                writer.push(partition, &[time, header(COLLECTIVE, 5, operation), communicator, sent, received])
            }
            Self::Mark | Self::Values(_) => writer.push(partition, &[time, header(MARK, 3, 0), 0]),
        }
    }
}

/// A state and the call that begins with it. The call's value must be below 2^26.
#[inline(always)]
pub(super) fn state_with_call(time: u64, state: u8, length: u32, call: Call) -> [u64; 3] {
    let head = header(CALL, 3, (call.value as u32) << VALUE_SHIFT | call.call_type as u32);
    [time, head, u64::from(state) | u64::from(length) << 8]
}

#[inline(always)]
pub(super) fn pack_values(words: &mut Words, time: u64, pairs: &[Pair]) {
    words.push([time, header(VALUES, 2 + 2 * pairs.len(), 0)]);
    for pair in pairs {
        words.push([u64::from(pair.event_type) | u64::from(pair.negative) << 32, pair.bits]);
    }
}

/// Message ends sort in this order at equal times.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum EndKind {
    Post,
    Send,
    Receive,
}

/// One of the three instants of a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MessageEnd {
    pub(crate) kind: EndKind,
    pub(crate) peer: u32,
    pub(crate) link: u64,
    /// For a send, when it left; for a post, when it completed; for a receive, when it was posted.
    pub(crate) other_time: u64,
    pub(crate) bytes: u64,
    pub(crate) tag: i64,
}

/// What one end of a line inside a task is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum LineKind {
    FlowBegin,
    FlowEnd,
    /// From a task's creation to its execution.
    TaskCreated,
    TaskStarted,
    /// From a host call's entry to a kernel's start.
    Launch,
    KernelStart,
    /// Where that line ends if it is a copy's.
    CopyEnd,
    /// From a copy's start to the exit of the host call.
    CopyStart,
    CopyReturn,
    /// The exit of a host call that waited for a stream.
    WaitReturn,
}

impl LineKind {
    const ALL: [Self; 10] = [
        Self::FlowBegin,
        Self::FlowEnd,
        Self::TaskCreated,
        Self::TaskStarted,
        Self::Launch,
        Self::KernelStart,
        Self::CopyEnd,
        Self::CopyStart,
        Self::CopyReturn,
        Self::WaitReturn,
    ];
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LineEnd {
    pub(crate) kind: LineKind,
    pub(crate) link: u64,
    pub(crate) other: LocationId,
    pub(crate) bytes: u64,
}

/// A record among a location's ends.
pub(crate) enum End {
    Message(MessageEnd),
    Line(LineEnd),
}

impl End {
    #[inline(always)]
    pub(crate) fn unpack(record: &[u64]) -> Option<Self> {
        let &[_, head, link, other, ref rest @ ..] = record else { return None };
        let small = raw::small(head);
        let message = |kind, bytes, tag: u64| {
            Self::Message(MessageEnd { kind, peer: small, link, other_time: other, bytes, tag: tag as i64 })
        };
        Some(match (raw::kind(head), rest) {
            (POST, _) => message(EndKind::Post, 0, 0),
            (SEND, &[bytes, tag]) => message(EndKind::Send, bytes, tag),
            (RECEIVE, &[bytes, tag]) => message(EndKind::Receive, bytes, tag),
            (LINE, &[bytes, _]) => Self::Line(LineEnd {
                kind: LineKind::ALL[small as usize],
                link,
                other: LocationId(other as u32),
                bytes,
            }),
            _ => return None,
        })
    }

    #[inline(always)]
    pub(super) fn push(
        self,
        writer: &mut raw::Writer<'_>,
        location: LocationId,
        time: u64,
    ) -> tracekit_core::Result<()> {
        let partition = ends_of(location);
        match self {
            Self::Message(MessageEnd { kind: EndKind::Post, link, other_time, .. }) => {
                writer.push(partition, &[time, header(POST, 6, 0), link, other_time, 0, 0])
            }
            Self::Message(MessageEnd { kind, peer, link, other_time, bytes, tag }) => {
                let kind = if kind == EndKind::Send { SEND } else { RECEIVE };
                writer.push(partition, &[time, header(kind, 6, peer), link, other_time, bytes, tag as u64])
            }
            Self::Line(LineEnd { kind, link, other, bytes }) => {
                writer.push(partition, &[time, header(LINE, 6, kind as u32), link, other.0.into(), bytes, 0])
            }
        }
    }
}
