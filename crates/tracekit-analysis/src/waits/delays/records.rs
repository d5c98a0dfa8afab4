//! What the relations tell each location.

use tracekit_core::spool::{Fields, Record, Words, optional, optional_id, word_of};
use tracekit_core::{CommId, LocationId};

use crate::WaitKind;

/// More than two locations that synchronise at once. Their extra time is counted from their last such meeting.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::waits) enum Group {
    /// Every rank, at the end of `MPI_Init`.
    Start,
    Communicator(CommId),
    /// Those who waited for a broadcast have met its root, and not each other. They remember that for the root.
    Broadcast,
    /// By its first member.
    Team(LocationId),
    /// The other locations of a rank whose stream or worker is in a collective. They meet nobody there, but their
    /// time since then is compared if the member is late the next time.
    Bystanders(CommId),
}

const GROUP_BITS: u32 = 3;

impl Group {
    #[inline]
    pub(in crate::waits) fn to_word(group: Option<Self>) -> u64 {
        let (case, id) = match group {
            None => (0, 0),
            Some(Self::Start) => (1, 0),
            Some(Self::Communicator(communicator)) => (2, communicator.0),
            Some(Self::Broadcast) => (3, 0),
            Some(Self::Team(first)) => (4, first.0),
            Some(Self::Bystanders(communicator)) => (5, communicator.0),
        };
        u64::from(id) << GROUP_BITS | case
    }

    #[inline]
    pub(in crate::waits) fn from_word(word: u64) -> Option<Self> {
        let id = (word >> GROUP_BITS) as u32;
        match word % (1 << GROUP_BITS) {
            0 => None,
            1 => Some(Self::Start),
            2 => Some(Self::Communicator(CommId(id))),
            3 => Some(Self::Broadcast),
            4 => Some(Self::Team(LocationId(id))),
            _ => Some(Self::Bystanders(CommId(id))),
        }
    }
}

/// An operation could not complete before `until`, when the location `cause` arrived.
#[derive(Clone, Copy)]
pub(in crate::waits) struct Delay {
    pub(in crate::waits) until: u64,
    pub(in crate::waits) kind: WaitKind,
    pub(in crate::waits) cause: LocationId,
    /// Who else met then, if more than the two did.
    pub(in crate::waits) group: Option<Group>,
    /// The receive began after the send, so only a probe before it can have waited.
    pub(in crate::waits) probe_only: bool,
}

impl Delay {
    #[inline]
    pub(in crate::waits) fn new(kind: WaitKind, until: u64, cause: LocationId) -> Self {
        Self { until, kind, cause, group: None, probe_only: false }
    }

    #[inline]
    fn pack_with_key(&self, key: u64, words: &mut Words) {
        let kind = (self.kind as u8) << 1 | u8::from(self.probe_only);
        Fields { key, kind, small: self.cause.0, words: [self.until, Group::to_word(self.group)] }.write(words);
    }
}

/// Keyed by `until`.
impl Record for Delay {
    #[inline]
    fn pack(&self, words: &mut Words) {
        self.pack_with_key(self.until, words);
    }

    #[inline]
    fn unpack(record: &[u64]) -> Self {
        let Fields { kind, small, words: [until, group], .. } = Fields::read(record);
        Self {
            until,
            kind: WaitKind::ALL[usize::from(kind >> 1)],
            cause: LocationId(small),
            group: Group::from_word(group),
            probe_only: kind & 1 != 0,
        }
    }
}

/// The delay of a call that may do other work meanwhile, as a barrier runs tasks.
#[derive(Clone, Copy)]
pub(in crate::waits) struct Span {
    /// When the call began. It is the key.
    pub(in crate::waits) from: u64,
    pub(in crate::waits) delay: Delay,
}

impl Record for Span {
    fn pack(&self, words: &mut Words) {
        self.delay.pack_with_key(self.from, words);
    }

    fn unpack(record: &[u64]) -> Self {
        Self { from: Fields::<0>::read(record).key, delay: Delay::unpack(record) }
    }
}

/// The end of a collective that a worker thread ran for its master.
pub(in crate::waits) struct CollectiveEnd {
    pub(in crate::waits) time: u64,
    pub(in crate::waits) worker: LocationId,
    /// When the worker stopped waiting for other ranks, if it did wait.
    pub(in crate::waits) waited_until: Option<u64>,
}

impl Record for CollectiveEnd {
    fn pack(&self, words: &mut Words) {
        Fields { key: self.time, kind: 0, small: self.worker.0, words: [word_of(self.waited_until)] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words: [waited_until], .. } = Fields::read(record);
        Self { time: key, worker: LocationId(small), waited_until: optional(waited_until) }
    }
}

/// A time at which a location's segment ends.
#[derive(Clone, Copy)]
pub(in crate::waits) struct Boundary {
    pub(in crate::waits) time: u64,
    pub(in crate::waits) group: Option<Group>,
    /// Without it, the boundary is there because this location lets another go on.
    pub(in crate::waits) wake: Option<Wake>,
}

/// Another location gives this one something to do. If it was idle, the critical path goes back to the other.
#[derive(Clone, Copy)]
pub(in crate::waits) struct Wake {
    pub(in crate::waits) cause: LocationId,
    /// When that work begins.
    pub(in crate::waits) work_begin: u64,
    pub(in crate::waits) basis: Basis,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::waits) enum Basis {
    /// A fork, a launch, or the creation of a task or a thread.
    Link,
    /// Work with no known origin is taken to come from its master thread. It gives way to a link.
    Guess,
    /// The last rank's entry into `MPI_Finalize`, which holds whatever the location is doing.
    Finalize,
}

impl Record for Boundary {
    #[inline]
    fn pack(&self, words: &mut Words) {
        let kind = self.wake.map_or(0, |wake| wake.basis as u8);
        let small = word_of(self.wake.map(|wake| wake.cause.0)) as u32;
        let work_begin = self.wake.map_or(0, |wake| wake.work_begin);
        Fields { key: self.time, kind, small, words: [Group::to_word(self.group), work_begin] }.write(words);
    }

    #[inline]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [group, work_begin] } = Fields::read(record);
        let basis = [Basis::Link, Basis::Guess, Basis::Finalize][usize::from(kind)];
        let wake = optional_id(small.into()).map(|cause| Wake { cause: LocationId(cause), work_begin, basis });
        Self { time: key, group: Group::from_word(group), wake }
    }
}
