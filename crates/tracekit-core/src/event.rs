//! The events of the model, and their packed form.
//!
//! A packed event is a [spool record](crate::spool): its time, a header, and as many more words as its kind
//! needs. An enter takes 16 bytes, and a line's samples stay together. Batches and the spool share this form.

use crate::{CollectiveOp, CommId, MetricId, RegionId, Result, spool};

/// A number in a trace, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An unsigned integer.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A floating-point number.
    Float(f64),
}

impl Value {
    /// The nearest floating-point number.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Unsigned(value) => value as f64,
            Self::Signed(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Self::Unsigned(value) => value,
            Self::Signed(value) => value as u64,
            Self::Float(value) => value.to_bits(),
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

/// One metric's value, packed.
pub type Sample = [u64; 2];

/// Samples taken together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Samples<'a>(pub &'a [Sample]);

impl<'a> Samples<'a> {
    /// The most that one event holds.
    pub const MAX: usize = 1 << 16;

    #[inline]
    pub fn pack(metric: MetricId, value: Value) -> Sample {
        let tag: u64 = match value {
            Value::Unsigned(_) => 0,
            Value::Signed(_) => 1,
            Value::Float(_) => 2,
        };
        [u64::from(metric.0) | tag << 32, value.bits()]
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (MetricId, Value)> + 'a {
        self.0.iter().map(|&[head, bits]| {
            let value = match head >> 32 {
                0 => Value::Unsigned(bits),
                1 => Value::Signed(bits as i64),
                _ => Value::Float(f64::from_bits(bits)),
            };
            (MetricId(head as u32), value)
        })
    }
}

/// One end of a point-to-point message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer {
    /// The world rank of the other end.
    pub peer: u32,
    pub communicator: CommId,
    pub tag: i64,
    pub bytes: u64,
    /// Set for a non-blocking operation whose request is known. Unique among the location's open requests.
    pub request: Option<u64>,
    /// Set by formats that store messages already matched: both ends share it, and no other message has it.
    pub link: Option<u64>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Root {
    /// The operation has none, or the trace does not say.
    None,
    /// A world rank.
    Rank(u32),
    /// Another member: the format only flags the root itself.
    Elsewhere,
}

/// One rank's part in a collective operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collective {
    pub operation: CollectiveOp,
    pub communicator: CommId,
    pub root: Root,
    pub sent: u64,
    pub received: u64,
    /// Set for a non-blocking operation whose completion is recorded.
    pub request: Option<u64>,
}

/// What happened. Communication events lie anywhere inside the call that caused them, whose bounds are their times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind<'a> {
    /// The location existed at this time. It stands for records that have no other counterpart.
    Mark,
    Enter(RegionId),
    Leave(RegionId),
    /// The location is in this state until the next such event; `None` is a gap. Numbered as in Extrae.
    State(Option<u32>),
    Send(Transfer),
    /// A non-blocking receive was posted. Its envelope comes with the [`EventKind::Receive`] of the same request.
    ReceivePosted(u64),
    /// A receive completed.
    Receive(Transfer),
    /// The request of a send or a collective completed.
    RequestCompleted(u64),
    RequestCancelled(u64),
    /// Inside the call that starts the operation, also for a non-blocking one.
    Collective(Collective),
    Samples(Samples<'a>),
    /// The tracer began (true) or finished writing out its buffer.
    Flush(bool),
    /// Recording was switched on (true) or off.
    Tracing(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    /// Nanoseconds from the trace's zero.
    pub time: u64,
    pub kind: EventKind<'a>,
}

const MARK: u8 = 0;
pub(crate) const ENTER: u8 = 1;
pub(crate) const LEAVE: u8 = 2;
const STATE: u8 = 3;
const GAP: u8 = 4;
const SEND: u8 = 5;
const POSTED: u8 = 6;
const RECEIVE: u8 = 7;
const COMPLETED: u8 = 8;
const CANCELLED: u8 = 9;
const COLLECTIVE: u8 = 10;
const SAMPLES: u8 = 11;
pub(crate) const FLUSH: u8 = 12;
const TRACING: u8 = 13;

const HAS_REQUEST: u64 = 1 << 32;
const HAS_LINK: u64 = 1 << 33;
const HAS_ROOT: u64 = 1 << 34;
const ROOT_ELSEWHERE: u64 = 1 << 35;
const OPERATION_SHIFT: u32 = 40;

#[inline(always)]
fn flag(set: bool, flag: u64) -> u64 {
    if set { flag } else { 0 }
}

impl<'a> Event<'a> {
    /// Appends the packed form.
    #[inline(always)]
    pub fn pack(&self, words: &mut Vec<u64>) {
        let time = self.time;
        let mut short = |kind: u8, small: u32| words.extend_from_slice(&[time, spool::header(kind, 2, small)]);
        match self.kind {
            EventKind::Mark => short(MARK, 0),
            EventKind::Enter(region) => short(ENTER, region.0),
            EventKind::Leave(region) => short(LEAVE, region.0),
            EventKind::State(Some(state)) => short(STATE, state),
            EventKind::State(None) => short(GAP, 0),
            EventKind::Flush(begins) => short(FLUSH, begins.into()),
            EventKind::Tracing(on) => short(TRACING, on.into()),
            EventKind::ReceivePosted(id) => words.extend_from_slice(&[time, spool::header(POSTED, 3, 0), id]),
            EventKind::RequestCompleted(id) => words.extend_from_slice(&[time, spool::header(COMPLETED, 3, 0), id]),
            EventKind::RequestCancelled(id) => words.extend_from_slice(&[time, spool::header(CANCELLED, 3, 0), id]),
            EventKind::Send(transfer) => words.extend_from_slice(&pack_transfer(time, SEND, transfer)),
            EventKind::Receive(transfer) => words.extend_from_slice(&pack_transfer(time, RECEIVE, transfer)),
            EventKind::Collective(collective) => words.extend_from_slice(&pack_collective(time, collective)),
            EventKind::Samples(Samples(samples)) => {
                for part in samples.chunks(Samples::MAX) {
                    words.extend_from_slice(&[time, spool::header(SAMPLES, 2 + 2 * part.len(), 0)]);
                    words.extend_from_slice(part.as_flattened());
                }
            }
        }
    }

    /// Reads what [`Event::pack`] wrote. One more word at the record's end is ignored.
    #[inline(always)]
    pub fn unpack(record: &'a [u64]) -> Self {
        Self::unpack_first(record).0
    }

    /// The event that `words` begin with, and its length. Taking the length from the kind, which the processor
    /// predicts, instead of from the header lets it start on the next event early.
    #[inline(always)]
    fn unpack_first(words: &'a [u64]) -> (Self, usize) {
        let (header, small) = (words[1], spool::small(words[1]));
        let (kind, length) = match spool::kind(header) {
            ENTER => (EventKind::Enter(RegionId(small)), 2),
            LEAVE => (EventKind::Leave(RegionId(small)), 2),
            STATE => (EventKind::State(Some(small)), 2),
            GAP => (EventKind::State(None), 2),
            SEND => (EventKind::Send(unpack_transfer(words)), 7),
            POSTED => (EventKind::ReceivePosted(words[2]), 3),
            RECEIVE => (EventKind::Receive(unpack_transfer(words)), 7),
            COMPLETED => (EventKind::RequestCompleted(words[2]), 3),
            CANCELLED => (EventKind::RequestCancelled(words[2]), 3),
            COLLECTIVE => (EventKind::Collective(unpack_collective(words)), 6),
            SAMPLES => {
                let length = spool::length(header);
                (EventKind::Samples(Samples(words[2..length].as_chunks().0)), length)
            }
            FLUSH => (EventKind::Flush(small != 0), 2),
            TRACING => (EventKind::Tracing(small != 0), 2),
            _ => (EventKind::Mark, 2),
        };
        (Self { time: words[0], kind }, length)
    }
}

struct Unpacked<'a>(&'a [u64]);

impl<'a> Iterator for Unpacked<'a> {
    type Item = Event<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Event<'a>> {
        if self.0.len() < 2 {
            return None;
        }
        let (event, length) = Event::unpack_first(self.0);
        self.0 = &self.0[length..];
        Some(event)
    }
}

#[inline(always)]
fn pack_transfer(time: u64, kind: u8, transfer: Transfer) -> [u64; 7] {
    let Transfer { peer, communicator, tag, bytes, request, link } = transfer;
    let flags = u64::from(communicator.0) | flag(request.is_some(), HAS_REQUEST) | flag(link.is_some(), HAS_LINK);
    [time, spool::header(kind, 7, peer), flags, tag as u64, bytes, request.unwrap_or(0), link.unwrap_or(0)]
}

#[inline(always)]
fn unpack_transfer(record: &[u64]) -> Transfer {
    let record = &record[..7];
    Transfer {
        peer: spool::small(record[1]),
        communicator: CommId(record[2] as u32),
        tag: record[3] as i64,
        bytes: record[4],
        request: (record[2] & HAS_REQUEST != 0).then_some(record[5]),
        link: (record[2] & HAS_LINK != 0).then_some(record[6]),
    }
}

#[inline(always)]
pub(crate) fn pack_collective(time: u64, collective: Collective) -> [u64; 6] {
    let Collective { operation, communicator, root, sent, received, request } = collective;
    let (root, root_flag) = match root {
        Root::None => (0, 0),
        Root::Rank(rank) => (rank, HAS_ROOT),
        Root::Elsewhere => (0, ROOT_ELSEWHERE),
    };
    let flags = u64::from(communicator.0)
        | flag(request.is_some(), HAS_REQUEST)
        | root_flag
        | (operation as u64) << OPERATION_SHIFT;
    [time, spool::header(COLLECTIVE, 6, root), flags, sent, received, request.unwrap_or(0)]
}

#[inline(always)]
pub(crate) fn unpack_collective(record: &[u64]) -> Collective {
    let record = &record[..6];
    let flags = record[2];
    let unnamed_root = if flags & ROOT_ELSEWHERE != 0 { Root::Elsewhere } else { Root::None };
    Collective {
        operation: CollectiveOp::ALL[(flags >> OPERATION_SHIFT) as usize],
        communicator: CommId(flags as u32),
        root: if flags & HAS_ROOT != 0 { Root::Rank(spool::small(record[1])) } else { unnamed_root },
        sent: record[3],
        received: record[4],
        request: (flags & HAS_REQUEST != 0).then_some(record[5]),
    }
}

/// Consecutive events of one location.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub(crate) words: Vec<u64>,
}

impl Batch {
    /// Small enough to stay in the first-level cache between a reader and its consumer.
    const FULL_WORDS: usize = 2048;

    #[inline(always)]
    pub fn push(&mut self, time: u64, kind: EventKind<'_>) {
        Event { time, kind }.pack(&mut self.words);
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Event<'_>> {
        Unpacked(&self.words)
    }

    /// Visits every event. With `visit` inlined, each common kind gets code of its own, in which nothing has to ask
    /// for the kind again.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
        let mut words = self.words.as_slice();
        while let &[time, header, ..] = words {
            let (small, mut visit) = (
                spool::small(header),
                #[inline(always)]
                |kind| visit(Event { time, kind }),
            );
            let length = match spool::kind(header) {
                ENTER => visit(EventKind::Enter(RegionId(small))).map(|()| 2),
                LEAVE => visit(EventKind::Leave(RegionId(small))).map(|()| 2),
                SEND => visit(EventKind::Send(unpack_transfer(words))).map(|()| 7),
                POSTED => visit(EventKind::ReceivePosted(words[2])).map(|()| 3),
                RECEIVE => visit(EventKind::Receive(unpack_transfer(words))).map(|()| 7),
                STATE => visit(EventKind::State(Some(small))).map(|()| 2),
                _ => {
                    let (event, length) = Event::unpack_first(words);
                    visit(event.kind).map(|()| length)
                }
            };
            words = &words[length?..];
        }
        Ok(())
    }

    /// The packed events.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// A hint that a reader should hand the batch over. Larger ones are legal.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.words.len() >= Self::FULL_WORDS
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }
}
