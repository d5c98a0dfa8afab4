//! What a format hands over, and its form in the spool.

use tracekit_core::spool::{Fields, Record, Words, optional, optional_id, word_of};
use tracekit_core::{CollectiveOp, CopyDirection};

/// A call, a range, a kernel or a copy. Times are nanoseconds on the file's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// Index into [`crate::Part::tracks`].
    pub track: u32,
    /// Index into [`crate::Part::names`].
    pub name: u32,
    pub begin: i64,
    pub end: i64,
    pub placement: Placement,
    /// The number that a host call shares with the GPU work that it launches.
    pub correlation: Option<u64>,
}

/// How a span relates to the others of its track.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Placement {
    /// A call. It goes to an overflow only if it crosses an earlier one.
    Nested,
    /// A range that is independent of the calls. It always goes to an overflow, so that it displaces none.
    Detached,
    /// A call that may be recorded once for each of its facts.
    Repeated,
}

/// Something that a span did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Copy {
        direction: CopyDirection,
        bytes: u64,
    },
    Communicates(Communication),
    /// The kernel that is launched inside the span does this, with an input of that many bytes.
    Announces {
        operation: Operation,
        bytes: u64,
    },
    /// Starts the persistent request with this handle.
    Starts(u64),
    Completes(u64),
    /// Tests a request. The last test before its handle is used again is the one that succeeded.
    Tests(u64),
}

/// One rank's part in a message or a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Communication {
    pub operation: Operation,
    /// Index into [`crate::Part::groups`].
    pub group: u32,
    /// The other end or the root, as a rank within the group.
    pub peer: Option<u32>,
    pub tag: i64,
    pub sent: u64,
    pub received: u64,
    pub request: Request,
}

impl Communication {
    /// A blocking one, of which nothing more is known.
    pub fn new(operation: Operation, group: u32) -> Self {
        Self { operation, group, peer: None, tag: 0, sent: 0, received: 0, request: Request::None }
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Operation {
    Send,
    Receive,
    Collective(CollectiveOp),
}

/// Handles belong to a process, and are reused.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Request {
    None,
    Started(u64),
    /// Nothing happens until a [`Fact::Starts`].
    Persistent(u64),
}

/// Something without a length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// Index into [`crate::Part::names`].
    Instant(u32),
    Counter {
        name: u32,
        value: f64,
    },
    /// The id is unique within the file.
    FlowBegin(u64),
    FlowEnd(u64),
    /// The host call with this correlation waits for the point's stream.
    Awaited(u64),
    /// The point's stream is told to wait.
    StreamWait(StreamWait),
}

/// One stream's wait for an event on another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StreamWait {
    /// That of the host call that makes the stream wait.
    pub correlation: u64,
    /// The track of the other stream.
    pub source: u32,
    /// The correlation of the host call that recorded the event there.
    pub recorded: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content {
    Span { name: u32, placement: Placement, correlation: Option<u64> },
    Fact(Fact),
    Point(Point),
}

/// A record of the spool. A fact has the times and the `order` of its span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Item {
    pub begin: i64,
    pub end: i64,
    pub track: u32,
    /// The position in the file.
    pub order: u64,
    pub content: Content,
}

const NESTED: u8 = 0;
const DETACHED: u8 = 1;
const REPEATED: u8 = 2;
const COPY: u8 = 3;
const COMMUNICATES: u8 = 4;
const ANNOUNCES: u8 = 5;
const STARTS: u8 = 6;
const COMPLETES: u8 = 7;
const TESTS: u8 = 8;
const INSTANT: u8 = 9;
const COUNTER: u8 = 10;
const FLOW_BEGIN: u8 = 11;
const FLOW_END: u8 = 12;
const AWAITED: u8 = 13;
const STREAM_WAIT: u8 = 14;

/// Makes negative times sort first.
const SIGN: u64 = 1 << 63;

/// A time as the key of a record.
pub fn key_of_time(time: i64) -> u64 {
    time as u64 ^ SIGN
}

/// The inverse of [`key_of_time`].
pub fn time_of_key(key: u64) -> i64 {
    (key ^ SIGN) as i64
}

impl Record for Item {
    fn pack(&self, words: &mut Words) {
        let key = key_of_time(self.begin);
        let length = self.end.abs_diff(self.begin);
        let (kind, first, second) = match self.content {
            Content::Span { name, placement, correlation } => {
                let kind = match placement {
                    Placement::Nested => NESTED,
                    Placement::Detached => DETACHED,
                    Placement::Repeated => REPEATED,
                };
                (kind, name.into(), word_of(correlation))
            }
            Content::Fact(Fact::Communicates(communication)) => {
                let Communication { operation, group, peer, tag, sent, received, request } = communication;
                let (request, handle) = request.pack();
                let (operation, group, peer, tag) = (operation.pack(), group.into(), word_of(peer), tag as u64);
                let fields = [length, self.order, operation, group, peer, tag, sent, received, request, handle];
                return Fields { key, kind: COMMUNICATES, small: self.track, words: fields }.write(words);
            }
            Content::Fact(Fact::Copy { direction, bytes }) => (COPY, direction as u64, bytes),
            Content::Fact(Fact::Announces { operation, bytes }) => (ANNOUNCES, operation.pack(), bytes),
            Content::Fact(Fact::Starts(handle)) => (STARTS, handle, 0),
            Content::Fact(Fact::Completes(handle)) => (COMPLETES, handle, 0),
            Content::Fact(Fact::Tests(handle)) => (TESTS, handle, 0),
            Content::Point(Point::Instant(name)) => (INSTANT, name.into(), 0),
            Content::Point(Point::Counter { name, value }) => (COUNTER, name.into(), value.to_bits()),
            Content::Point(Point::FlowBegin(id)) => (FLOW_BEGIN, id, 0),
            Content::Point(Point::FlowEnd(id)) => (FLOW_END, id, 0),
            Content::Point(Point::Awaited(correlation)) => (AWAITED, correlation, 0),
            Content::Point(Point::StreamWait(StreamWait { correlation, source, recorded })) => {
                let fields = [length, self.order, correlation, source.into(), recorded];
                return Fields { key, kind: STREAM_WAIT, small: self.track, words: fields }.write(words);
            }
        };
        Fields { key, kind, small: self.track, words: [length, self.order, first, second] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small: track, words: [length, order, first, second] } = Fields::read(record);
        let span = |placement| Content::Span { name: first as u32, placement, correlation: optional(second) };
        let content = match kind {
            NESTED => span(Placement::Nested),
            DETACHED => span(Placement::Detached),
            REPEATED => span(Placement::Repeated),
            COPY => Content::Fact(Fact::Copy { direction: CopyDirection::ALL[first as usize], bytes: second }),
            COMMUNICATES => Content::Fact(Fact::Communicates(unpack_communication(record))),
            ANNOUNCES => Content::Fact(Fact::Announces { operation: Operation::unpack(first), bytes: second }),
            STARTS => Content::Fact(Fact::Starts(first)),
            COMPLETES => Content::Fact(Fact::Completes(first)),
            TESTS => Content::Fact(Fact::Tests(first)),
            INSTANT => Content::Point(Point::Instant(first as u32)),
            COUNTER => Content::Point(Point::Counter { name: first as u32, value: f64::from_bits(second) }),
            FLOW_BEGIN => Content::Point(Point::FlowBegin(first)),
            FLOW_END => Content::Point(Point::FlowEnd(first)),
            STREAM_WAIT => {
                let [_length, _order, correlation, source, recorded] = Fields::read(record).words;
                Content::Point(Point::StreamWait(StreamWait { correlation, source: source as u32, recorded }))
            }
            _ => Content::Point(Point::Awaited(first)),
        };
        let begin = time_of_key(key);
        Self { begin, end: begin.wrapping_add_unsigned(length), track, order, content }
    }
}

fn unpack_communication(record: &[u64]) -> Communication {
    let [_length, _order, operation, group, peer, tag, sent, received, request, handle] = Fields::read(record).words;
    Communication {
        operation: Operation::unpack(operation),
        group: group as u32,
        peer: optional_id(peer),
        tag: tag as i64,
        sent,
        received,
        request: Request::unpack(request, handle),
    }
}

impl Operation {
    fn pack(self) -> u64 {
        match self {
            Self::Send => 0,
            Self::Receive => 1,
            Self::Collective(operation) => 2 + operation as u64,
        }
    }

    fn unpack(word: u64) -> Self {
        match word {
            0 => Self::Send,
            1 => Self::Receive,
            _ => Self::Collective(CollectiveOp::ALL[word as usize - 2]),
        }
    }
}

impl Request {
    fn pack(self) -> (u64, u64) {
        match self {
            Self::None => (0, 0),
            Self::Started(handle) => (1, handle),
            Self::Persistent(handle) => (2, handle),
        }
    }

    fn unpack(kind: u64, handle: u64) -> Self {
        match kind {
            0 => Self::None,
            1 => Self::Started(handle),
            _ => Self::Persistent(handle),
        }
    }
}
