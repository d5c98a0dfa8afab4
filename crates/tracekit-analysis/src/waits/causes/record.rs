//! Whom one wait is blamed on. Its length varies, so it lies in a raw spool.

use tracekit_core::LocationId;
use tracekit_core::spool::{Fields, Words, raw};

use super::Slot;
use crate::waits::path::Handover;

/// A location's extra time in a call path.
#[derive(Clone, Copy)]
pub(super) struct ExtraWork {
    pub(super) location: LocationId,
    pub(super) slot: Slot,
    pub(super) time_ns: u64,
}

/// A location's own waits, back to where it had waited `waited_before` in all.
#[derive(Clone, Copy)]
pub(super) struct OwnWaits {
    pub(super) location: LocationId,
    pub(super) waited_before: u64,
    pub(super) time_ns: u64,
}

/// A wait, or the end of idle time.
#[derive(Clone, Copy)]
pub(super) struct Blamed {
    pub(super) handover: Handover,
    /// Whether the critical path takes the handover.
    pub(super) was_blocked: bool,
    pub(super) wait_ns: u64,
    /// All the waiter's waiting before it.
    pub(super) waited_before: u64,
}

/// The words before the lists.
const FIXED_WORDS: usize = 6;

impl Blamed {
    /// Appends the record. There are at most two `waits`: the cause's, and its master thread's.
    #[inline]
    pub(super) fn write(&self, key: u64, waits: &[OwnWaits], work: &[ExtraWork], words: &mut Words) {
        let Handover { time, waiter, cause } = self.handover;
        let kind = (waits.len() as u8) << 1 | u8::from(self.was_blocked);
        let header = raw::header(kind, FIXED_WORDS + 3 * waits.len() + 2 * work.len(), waiter.0);
        words.push([key, header, time, cause.0.into(), self.wait_ns, self.waited_before]);
        for own in waits {
            words.push([own.location.0.into(), own.waited_before, own.time_ns]);
        }
        for extra in work {
            words.push([u64::from(extra.slot.0) << 32 | u64::from(extra.location.0), extra.time_ns]);
        }
    }
}

/// A record in the spool.
#[derive(Clone, Copy)]
pub(super) struct Blame<'a>(pub(super) &'a [u64]);

impl<'a> Blame<'a> {
    #[inline]
    pub(super) fn blamed(self) -> Blamed {
        let Fields { kind, small, words: [time, cause, wait_ns, waited_before], .. } = Fields::read(self.0);
        let handover = Handover { time, waiter: LocationId(small), cause: LocationId(cause as u32) };
        Blamed { handover, was_blocked: kind & 1 != 0, wait_ns, waited_before }
    }

    #[inline]
    pub(super) fn waits(self) -> impl Iterator<Item = OwnWaits> + 'a {
        let (triples, _) = self.lists().0.as_chunks();
        triples.iter().map(|&[location, waited_before, time_ns]| OwnWaits {
            location: LocationId(location as u32),
            waited_before,
            time_ns,
        })
    }

    #[inline]
    pub(super) fn work(self) -> impl Iterator<Item = ExtraWork> + 'a {
        let (pairs, _) = self.lists().1.as_chunks();
        pairs.iter().map(|&[place, time_ns]| ExtraWork {
            location: LocationId(place as u32),
            slot: Slot((place >> 32) as u32),
            time_ns,
        })
    }

    #[inline]
    fn lists(self) -> (&'a [u64], &'a [u64]) {
        let waits = usize::from(Fields::<0>::read(self.0).kind >> 1);
        self.0[FIXED_WORDS..].split_at(3 * waits)
    }
}
