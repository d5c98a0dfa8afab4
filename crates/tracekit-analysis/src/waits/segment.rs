//! A location's time between two points at which it stopped waiting, or let another go on.
//!
//! A segment's length varies with its call paths, so it lies in a raw spool, keyed by its end.

use tracekit_core::LocationId;
use tracekit_core::paths::PathId;
use tracekit_core::spool::{Fields, Words, raw};

use super::delays::Group;

/// How time was spent.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Usage {
    Work,
    /// A worker or a stream had nothing to do. That is no wait.
    Idle,
    Waiting,
    /// Work outside every region that ends with a call that communicates, and is booked to that call's path. In a
    /// trace of MPI calls alone, nothing else tells one computation from another. The lead-in to the empty path is
    /// the time before a rank's first event.
    LeadIn,
}

/// A path with a usage, as a dense index.
#[derive(Clone, Copy)]
pub(super) struct Account(pub(super) usize);

impl Account {
    const USAGES: usize = 4;

    #[inline(always)]
    pub(super) fn new(path: PathId, usage: Usage) -> Self {
        Self(path.index() * Self::USAGES + usage as usize)
    }

    #[inline(always)]
    pub(super) fn path(self) -> PathId {
        PathId((self.0 / Self::USAGES) as u32)
    }

    #[inline(always)]
    pub(super) fn usage(self) -> Usage {
        match self.0 % Self::USAGES {
            0 => Usage::Work,
            1 => Usage::Idle,
            2 => Usage::Waiting,
            _ => Usage::LeadIn,
        }
    }

    /// The path that the location was on.
    #[inline]
    pub(super) fn open_path(self) -> PathId {
        if self.usage() == Usage::LeadIn { PathId::ROOT } else { self.path() }
    }
}

/// Another location ends this one's waiting or idling.
#[derive(Clone, Copy)]
pub(super) struct Release {
    pub(super) cause: LocationId,
    /// The waiting since the last release. It is 0 after idling.
    pub(super) wait_ns: u64,
    /// False if the location was busy by then, so that the critical path stays on it.
    pub(super) was_blocked: bool,
}

/// What happens at a segment's end.
#[derive(Clone, Copy)]
pub(super) struct SegmentEnd {
    pub(super) time: u64,
    pub(super) location: LocationId,
    pub(super) release: Option<Release>,
    pub(super) group: Option<Group>,
}

const HAS_RELEASE: u8 = 1;
const WAS_BLOCKED: u8 = 2;
/// The words before the times.
const FIXED_WORDS: usize = 5;

impl SegmentEnd {
    /// Appends the segment that ends so.
    #[inline(always)]
    pub(super) fn write(&self, times: impl ExactSizeIterator<Item = (Account, u64)>, words: &mut Words) {
        let (kind, cause, wait_ns) = match self.release {
            Some(Release { cause, wait_ns, was_blocked: true }) => (HAS_RELEASE | WAS_BLOCKED, cause.0, wait_ns),
            Some(Release { cause, wait_ns, was_blocked: false }) => (HAS_RELEASE, cause.0, wait_ns),
            None => (0, 0, 0),
        };
        let header = raw::header(kind, FIXED_WORDS + 2 * times.len(), self.location.0);
        words.push([self.time, header, cause.into(), wait_ns, Group::to_word(self.group)]);
        for (account, time_ns) in times {
            words.push([account.0 as u64, time_ns]);
        }
    }
}

/// A segment in the spool.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a>(pub(super) &'a [u64]);

impl<'a> Segment<'a> {
    #[inline(always)]
    pub(super) fn end(self) -> SegmentEnd {
        let Fields { key, kind, small, words: [cause, wait_ns, group] } = Fields::read(self.0);
        let release = Release { cause: LocationId(cause as u32), wait_ns, was_blocked: kind & WAS_BLOCKED != 0 };
        SegmentEnd {
            time: key,
            location: LocationId(small),
            release: (kind & HAS_RELEASE != 0).then_some(release),
            group: Group::from_word(group),
        }
    }

    /// They add up to the segment's length.
    #[inline(always)]
    pub(super) fn times(self) -> impl Iterator<Item = (Account, u64)> + 'a {
        let (pairs, _) = self.0[FIXED_WORDS..].as_chunks();
        pairs.iter().map(|&[account, time_ns]| (Account(account as usize), time_ns))
    }
}
