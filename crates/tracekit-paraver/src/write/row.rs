//! Rows: the lines of the `.prv` as spool records, keyed by their time. They are words, since their length varies.

use tracekit_core::LocationId;
use tracekit_core::spool::raw::{self, header};

use super::texts::TextId;

const EVENTS: u8 = 0;
const STATE: u8 = 1;
const LINE: u8 = 2;

/// The words of a row of events before its pairs.
pub(super) const HEAD_WORDS: usize = 3;

/// The last of those words: the row's text, and the state that begins with it unless the length is 0.
#[derive(Clone, Copy)]
pub(super) struct Head(pub(super) u64);

impl Head {
    #[inline(always)]
    pub(super) fn state_bits(state: u32, length: u64) -> Option<u64> {
        Some(u64::from(u8::try_from(state).ok()?) << 24 | u64::from(u32::try_from(length).ok()?) << 32)
    }

    pub(super) fn text(self) -> TextId {
        self.0 as u32 & 0xFF_FFFF
    }

    pub(super) fn state(self) -> usize {
        (self.0 >> 24) as u8 as usize
    }

    pub(super) fn state_length(self) -> u64 {
        self.0 >> 32
    }
}

const _: () = assert!(tracekit_core::limits::DEFINITIONS + 100 < 1 << 24);

/// A type, with bit 32 set if the value is negative, and the value.
pub(super) type Pair = [u64; 2];

#[inline(always)]
pub(super) fn pair(event_type: u32, value: u64) -> Pair {
    [event_type.into(), value]
}

#[inline(always)]
pub(super) fn signed_pair(event_type: u32, value: i128) -> Pair {
    [u64::from(event_type) | u64::from(value < 0) << 32, value as u64]
}

/// The type, whether the value is negative, and its bits.
#[inline(always)]
pub(super) fn unpack_pair([head, bits]: Pair) -> (u32, bool, u64) {
    (head as u32, head >> 32 != 0, bits)
}

/// The words that `pairs` pairs will follow.
#[inline(always)]
pub(super) fn events(time: u64, location: LocationId, text: TextId, pairs: usize) -> [u64; HEAD_WORDS] {
    [time, header(EVENTS, HEAD_WORDS + 2 * pairs, location.0), text.into()]
}

#[inline(always)]
pub(super) fn state(begin: u64, location: LocationId, end: u64, state: u32) -> [u64; 4] {
    [begin, header(STATE, 4, location.0), end, state.into()]
}

/// One end of a line of kind 3.
#[derive(Clone, Copy)]
pub(super) struct LineEnd {
    pub(super) location: LocationId,
    pub(super) logical: u64,
    pub(super) physical: u64,
}

#[inline(always)]
pub(super) fn line(from: LineEnd, to: LineEnd, size: u64, tag: i64) -> [u64; 8] {
    let head = header(LINE, 8, from.location.0);
    [from.logical, head, from.physical, to.location.0.into(), to.logical, to.physical, size, tag as u64]
}

pub(super) enum Row<'a> {
    Events { head: Head, pairs: &'a [Pair] },
    State { end: u64, state: u64 },
    Line { left: u64, to: LineEnd, size: u64, tag: i64 },
}

impl<'a> Row<'a> {
    /// With its time and location.
    #[inline(always)]
    pub(super) fn unpack(words: &'a [u64]) -> (u64, LocationId, Self) {
        let row = match raw::kind(words[1]) {
            EVENTS => Self::Events { head: Head(words[2]), pairs: words[HEAD_WORDS..].as_chunks().0 },
            STATE => Self::State { end: words[2], state: words[3] },
            _ => {
                let to = LineEnd { location: LocationId(words[3] as u32), logical: words[4], physical: words[5] };
                Self::Line { left: words[2], to, size: words[6], tag: words[7] as i64 }
            }
        };
        (words[0], LocationId(raw::small(words[1])), row)
    }
}
