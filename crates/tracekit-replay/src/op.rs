//! The operations that a location is compiled to, and their packed form.

use tracekit_core::spool::{Fields, Record, Words, optional_id, word_of};
use tracekit_core::{CollectiveOp, CommId, RegionId};

/// One operation. Each follows a burst of computation, which is packed with it.
///
/// A `peer` is a location. A message is known by the ordinal that its receive has there; until the program is linked,
/// a send's `id` is its own ordinal. The last three operations occur in drafts alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    /// Nothing but the burst.
    Compute,
    /// Lets a rendezvous transfer begin.
    Post {
        id: u64,
    },
    Send {
        peer: u32,
        id: u64,
        bytes: u64,
        blocking: bool,
        rendezvous: bool,
    },
    /// Waits for a message, after posting the receive if `posts`. The peer is the master of the sending rank.
    Receive {
        peer: u32,
        id: u64,
        posts: bool,
    },
    /// A message end whose partner is not replayed. It costs its latency and never blocks.
    Unpaired {
        peer: u32,
    },
    Collective(Membership),
    /// Waits for a non-blocking collective. `guessed` if the trace does not say that this call completed it.
    AwaitCollective {
        meeting: u64,
        communicator: CommId,
        guessed: bool,
    },
    /// Lets the peer get past its [`Op::AwaitSignal`] with this id, at no cost.
    Signal {
        peer: u32,
        id: u64,
    },
    AwaitSignal {
        peer: u32,
        id: u64,
    },
    /// Ties a measured time to the simulated clock.
    Anchor {
        edge: Edge,
        time: u64,
    },
    /// Becomes an [`Op::Collective`].
    Join {
        series: Series,
        ordinal: u64,
    },
    /// Becomes an [`Op::AwaitCollective`].
    Complete {
        ordinal: u64,
        guessed: bool,
    },
    /// Adds `extra_ns` of computation, and multiplies the bursts that follow by `factor`.
    Pace {
        factor: f64,
        extra_ns: u64,
    },
}

/// Where an anchor lies.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Edge {
    /// A replayed call begins. Communication outside any call has no region.
    CallBegin(Option<RegionId>),
    CallEnd,
    BetweenCalls,
}

impl Edge {
    #[inline]
    pub fn to_word(self) -> u64 {
        match self {
            Self::BetweenCalls => 0,
            Self::CallEnd => 1,
            Self::CallBegin(region) => 2 + word_of(region.map(|region| region.0)),
        }
    }

    #[inline]
    pub fn from_word(word: u64) -> Self {
        match word {
            0 => Self::BetweenCalls,
            1 => Self::CallEnd,
            _ => Self::CallBegin(optional_id(word - 2).map(RegionId)),
        }
    }
}

/// What the ordinal of an [`Op::Join`] counts.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Series {
    Communicator,
    Window,
    /// The barrier that ends `MPI_Init`, which has no ordinal.
    Init,
}

impl Series {
    const ALL: [Self; 3] = [Self::Communicator, Self::Window, Self::Init];
}

/// A location's place in one instance of a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Membership {
    /// Names the instance. It is below 2^62.
    pub meeting: u64,
    pub communicator: CommId,
    /// How many members come, and how many of them precede this one in the communicator.
    pub attendance: u32,
    pub position: u32,
    pub part: Part,
}

/// What a member brings to a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub operation: CollectiveOp,
    pub blocking: bool,
    /// Whether the real run must have waited for every member here.
    pub certain: bool,
    /// A location.
    pub root: Option<u32>,
    pub sent: u64,
    pub received: u64,
}

impl Part {
    /// Whether the member waits only for those before it in the communicator.
    pub fn is_blocking_exscan(&self) -> bool {
        self.blocking && self.operation == CollectiveOp::Exscan
    }

    /// Whether it is replayed as messages to the root.
    pub fn is_blocking_reduce(&self) -> bool {
        self.blocking && self.operation == CollectiveOp::Reduce && self.root.is_some()
    }
}

const BLOCKING: u32 = 1 << 8;
const CERTAIN: u32 = 1 << 9;

impl Membership {
    #[inline(always)]
    fn to_words(self) -> (u32, [u64; 5]) {
        let Part { operation, blocking, certain, root, sent, received } = self.part;
        let small = operation as u32 | (u32::from(blocking) * BLOCKING) | (u32::from(certain) * CERTAIN);
        let communicator_and_root = u64::from(self.communicator.0) | word_of(root) << 32;
        let attendance_and_position = u64::from(self.attendance) | u64::from(self.position) << 32;
        (small, [self.meeting, communicator_and_root, attendance_and_position, sent, received])
    }

    #[inline(always)]
    fn from_words(small: u32, words: [u64; 5]) -> Self {
        let [meeting, communicator_and_root, attendance_and_position, sent, received] = words;
        Self {
            meeting,
            communicator: CommId(communicator_and_root as u32),
            attendance: attendance_and_position as u32,
            position: (attendance_and_position >> 32) as u32,
            part: Part {
                operation: CollectiveOp::ALL[usize::from(small as u8)],
                blocking: small & BLOCKING != 0,
                certain: small & CERTAIN != 0,
                root: optional_id(communicator_and_root >> 32),
                sent,
                received,
            },
        }
    }
}

impl Record for Membership {
    #[inline(always)]
    fn pack(&self, packed: &mut Words) {
        let (small, words) = self.to_words();
        Fields { key: 0, kind: 0, small, words }.write(packed);
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { small, words, .. } = Fields::read(record);
        Self::from_words(small, words)
    }
}

// The first word holds the kind (4 bits), flags (4), a small number such as a peer (24), and the burst (32).
const COMPUTE: u64 = 0;
const POST: u64 = 1;
const SEND: u64 = 2;
const RECEIVE: u64 = 3;
const UNPAIRED: u64 = 4;
const COLLECTIVE: u64 = 5;
const AWAIT_COLLECTIVE: u64 = 6;
const SIGNAL: u64 = 7;
const AWAIT_SIGNAL: u64 = 8;
const ANCHOR: u64 = 9;
const JOIN: u64 = 10;
const COMPLETE: u64 = 11;
const PACE: u64 = 12;
const KIND_MASK: u64 = 15;
const FIRST_FLAG: u64 = 1 << 4;
const SECOND_FLAG: u64 = 1 << 5;

const _: () = assert!(tracekit_core::limits::LOCATIONS < 1 << 22);

impl Op {
    #[inline(always)]
    pub fn pack(self, burst: u64, words: &mut Words) {
        let short_burst = u32::try_from(burst).unwrap_or(0);
        if matches!(self, Self::Compute) || u64::from(short_burst) != burst {
            words.push([COMPUTE, burst]);
        }
        let head = |kind: u64, small: u32| kind | u64::from(small) << 8 | u64::from(short_burst) << 32;
        let first = |is_set: bool| u64::from(is_set) * FIRST_FLAG;
        let second = |is_set: bool| u64::from(is_set) * SECOND_FLAG;
        match self {
            Self::Compute => {}
            Self::Post { id } => words.push([head(POST, 0), id]),
            Self::Send { peer, id, bytes, blocking, rendezvous } => {
                words.push([head(SEND, peer) | first(blocking) | second(rendezvous), id, bytes]);
            }
            Self::Receive { peer, id, posts } => words.push([head(RECEIVE, peer) | first(posts), id]),
            Self::Unpaired { peer } => words.push([head(UNPAIRED, peer), 0]),
            Self::Collective(membership) => {
                let (small, rest) = membership.to_words();
                words.push([head(COLLECTIVE, small)]);
                words.push(rest);
            }
            Self::AwaitCollective { meeting, communicator, guessed } => {
                words.push([head(AWAIT_COLLECTIVE, 0) | first(guessed), meeting, communicator.0.into()]);
            }
            Self::Signal { peer, id } => words.push([head(SIGNAL, peer), id]),
            Self::AwaitSignal { peer, id } => words.push([head(AWAIT_SIGNAL, peer), id]),
            Self::Anchor { edge, time } => words.push([head(ANCHOR, 0), time, edge.to_word()]),
            Self::Join { series, ordinal } => words.push([head(JOIN, series as u32), ordinal]),
            Self::Complete { ordinal, guessed } => {
                words.push([head(COMPLETE, 0) | first(guessed), ordinal]);
            }
            Self::Pace { factor, extra_ns } => words.push([head(PACE, 0), factor.to_bits(), extra_ns]),
        }
    }

    /// Hands `visit` the burst and the operation at `*at`, and moves past them. `None` at the end of `words`.
    ///
    /// Each common kind has a call of its own, so that once they are inlined nothing has to ask for the kind again.
    #[inline(always)]
    pub fn unpack<T>(words: &[u64], at: &mut usize, mut visit: impl FnMut(u64, Self) -> T) -> Option<T> {
        let (&[head, operand], rest) = words.get(*at..)?.split_first_chunk()?;
        let first = head & FIRST_FLAG != 0;
        let second = head & SECOND_FLAG != 0;
        let small = head as u32 >> 8;
        let mut take = |length: usize| {
            *at += length;
            head >> 32
        };
        Some(match head & KIND_MASK {
            POST => visit(take(2), Self::Post { id: operand }),
            SEND => {
                let &bytes = rest.first()?;
                visit(take(3), Self::Send { peer: small, id: operand, bytes, blocking: first, rendezvous: second })
            }
            RECEIVE => visit(take(2), Self::Receive { peer: small, id: operand, posts: first }),
            COLLECTIVE => {
                let &[communicator, attendance, sent, received] = rest.first_chunk()?;
                let membership = Membership::from_words(small, [operand, communicator, attendance, sent, received]);
                visit(take(6), Self::Collective(membership))
            }
            JOIN => visit(take(2), Self::Join { series: Series::ALL[small as usize], ordinal: operand }),
            COMPUTE => {
                take(2);
                visit(operand, Self::Compute)
            }
            _ => {
                let (length, op) = Self::unpack_rare(head, operand, rest)?;
                visit(take(length), op)
            }
        })
    }

    /// Also returns how many words it has.
    #[inline]
    fn unpack_rare(head: u64, operand: u64, rest: &[u64]) -> Option<(usize, Self)> {
        let first = head & FIRST_FLAG != 0;
        let small = head as u32 >> 8;
        Some(match head & KIND_MASK {
            UNPAIRED => (2, Self::Unpaired { peer: small }),
            AWAIT_COLLECTIVE => {
                let communicator = CommId(*rest.first()? as u32);
                (3, Self::AwaitCollective { meeting: operand, communicator, guessed: first })
            }
            SIGNAL => (2, Self::Signal { peer: small, id: operand }),
            AWAIT_SIGNAL => (2, Self::AwaitSignal { peer: small, id: operand }),
            ANCHOR => (3, Self::Anchor { edge: Edge::from_word(*rest.first()?), time: operand }),
            COMPLETE => (2, Self::Complete { ordinal: operand, guessed: first }),
            PACE => (3, Self::Pace { factor: f64::from_bits(operand), extra_ns: *rest.first()? }),
            _ => return None,
        })
    }
}
