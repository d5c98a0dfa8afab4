//! The operations that a rank is compiled to, and their packed form.

use tracekit_core::{CollectiveOp, Root};

/// One operation. Each follows a burst of computation, which is packed with it.
///
/// A message is known by the ordinal that its receive has on the receiving rank, and a rank's part in a
/// communicator by its seat. Until the program is linked, a send's `id` is its own ordinal, and `seat` is the
/// communicator.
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
    /// Waits for a message, after posting the receive if `posts`.
    Receive {
        peer: u32,
        id: u64,
        posts: bool,
    },
    /// A message end whose partner is not replayed. It costs its latency and never blocks.
    Unpaired {
        peer: u32,
    },
    Collective {
        seat: u32,
        part: Part,
    },
    /// Waits for the seat's `nth` collective. `guessed` if the trace does not say that this call completed it.
    AwaitCollective {
        seat: u32,
        nth: u64,
        guessed: bool,
    },
}

/// What a rank brings to a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub operation: CollectiveOp,
    pub blocking: bool,
    pub root: Root,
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
        self.blocking && self.operation == CollectiveOp::Reduce && self.root != Root::None
    }

    /// Whether no member of a real run can return before all have entered.
    pub fn synchronises(&self) -> bool {
        use CollectiveOp::{Allgather, Allreduce, Alltoall, Barrier, ReduceScatterBlock};
        self.blocking && matches!(self.operation, Barrier | Allreduce | Allgather | Alltoall | ReduceScatterBlock)
    }
}

// The first word holds the kind (4 bits), flags (4), a rank or an operation (24), and the burst (32).
const COMPUTE: u64 = 0;
const POST: u64 = 1;
const SEND: u64 = 2;
const RECEIVE: u64 = 3;
const UNPAIRED: u64 = 4;
const COLLECTIVE: u64 = 5;
const AWAIT_COLLECTIVE: u64 = 6;

const _: () = assert!(tracekit_core::limits::LOCATIONS < 1 << 24);

const NO_ROOT: u32 = u32::MAX;
const ROOT_ELSEWHERE: u32 = u32::MAX - 1;

impl Op {
    /// Whether the operation can take simulated time. Linking keeps the number and order of these.
    #[inline(always)]
    pub fn is_step(&self) -> bool {
        !matches!(self, Self::Compute | Self::Post { .. })
    }

    #[inline(always)]
    pub fn pack(self, burst: u64, words: &mut Vec<u64>) {
        let short_burst = u32::try_from(burst).unwrap_or(0);
        if self == Self::Compute || u64::from(short_burst) != burst {
            words.extend_from_slice(&[COMPUTE, burst]);
        }
        let head = |kind: u64, [first, second]: [bool; 2], small: u32| {
            kind | u64::from(first) << 4 | u64::from(second) << 5 | u64::from(small) << 8 | u64::from(short_burst) << 32
        };
        match self {
            Self::Compute => {}
            Self::Post { id } => words.extend_from_slice(&[head(POST, [false; 2], 0), id]),
            Self::Send { peer, id, bytes, blocking, rendezvous } => {
                words.extend_from_slice(&[head(SEND, [blocking, rendezvous], peer), id, bytes]);
            }
            Self::Receive { peer, id, posts } => words.extend_from_slice(&[head(RECEIVE, [posts, false], peer), id]),
            Self::Unpaired { peer } => words.extend_from_slice(&[head(UNPAIRED, [false; 2], peer), 0]),
            Self::Collective { seat, part: Part { operation, blocking, root, sent, received } } => {
                let root = match root {
                    Root::None => NO_ROOT,
                    Root::Elsewhere => ROOT_ELSEWHERE,
                    Root::Rank(rank) => rank,
                };
                let head = head(COLLECTIVE, [blocking, false], operation as u32);
                words.extend_from_slice(&[head, u64::from(seat) | u64::from(root) << 32, sent, received]);
            }
            Self::AwaitCollective { seat, nth, guessed } => {
                words.extend_from_slice(&[head(AWAIT_COLLECTIVE, [guessed, false], 0), seat.into(), nth]);
            }
        }
    }

    /// Reads the burst and the operation at `*at`, and moves past them. `None` at the end of `words`.
    #[inline(always)]
    pub fn unpack(words: &[u64], at: &mut usize) -> Option<(u64, Self)> {
        let words = &words[*at..];
        let &[head, operand] = words.first_chunk()?;
        let (first, second, small) = (head & 1 << 4 != 0, head & 1 << 5 != 0, head as u32 >> 8);
        let (length, op) = match head & 15 {
            POST => (2, Self::Post { id: operand }),
            SEND => (3, Self::Send { peer: small, id: operand, bytes: words[2], blocking: first, rendezvous: second }),
            RECEIVE => (2, Self::Receive { peer: small, id: operand, posts: first }),
            UNPAIRED => (2, Self::Unpaired { peer: small }),
            COLLECTIVE => {
                let root = match (operand >> 32) as u32 {
                    NO_ROOT => Root::None,
                    ROOT_ELSEWHERE => Root::Elsewhere,
                    rank => Root::Rank(rank),
                };
                let operation = CollectiveOp::ALL[small as usize];
                let part = Part { operation, blocking: first, root, sent: words[2], received: words[3] };
                (4, Self::Collective { seat: operand as u32, part })
            }
            AWAIT_COLLECTIVE => (3, Self::AwaitCollective { seat: operand as u32, nth: words[2], guessed: first }),
            _ => {
                *at += 2;
                return Some((operand, Self::Compute));
            }
        };
        *at += length;
        Some((head >> 32, op))
    }
}
