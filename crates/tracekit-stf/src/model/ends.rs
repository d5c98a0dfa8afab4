//! The spooled form of whatever waits to be woven into a location's calls.
//!
//! The records are packed events, whose length varies, so they use the spool's words.

use tracekit_core::spool::Fields;
use tracekit_core::spool::raw::{self, Writer};
use tracekit_core::{Event, EventKind, LocationId, RegionId, Result};

/// Where an event goes among the calls of its nanosecond.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Anchor {
    /// In the order of the ticks.
    None,
    /// A send at the entry of that function, or a receive at its exit.
    Function(RegionId),
    /// At the entry of the operation's call.
    Collective,
    /// Nowhere: it only announces, at the time of the send, a receive that a wait will complete.
    InFlight,
}

const NONE: u64 = u64::MAX;
const COLLECTIVE: u64 = u64::MAX - 1;
const IN_FLIGHT: u64 = u64::MAX - 2;

/// Spools a packed event, keyed by ticks, with its anchor as one more word.
#[inline(always)]
pub(super) fn push(
    writer: &mut Writer<'_>,
    location: LocationId,
    ticks: u64,
    kind: EventKind<'_>,
    anchor: Anchor,
) -> Result<()> {
    writer.push_with(location.index(), |words| {
        let start = words.len();
        Event { time: ticks, kind }.pack(words);
        words[start + 1] += raw::header(0, 1, 0);
        let anchor = match anchor {
            Anchor::None => NONE,
            Anchor::Collective => COLLECTIVE,
            Anchor::InFlight => IN_FLIGHT,
            Anchor::Function(region) => region.0.into(),
        };
        words.push([anchor]);
    })
}

/// The ticks of the reader's next record.
#[inline(always)]
pub(super) fn next_ticks(reader: &mut raw::Reader) -> Result<Option<u64>> {
    Ok(reader.peek()?.map(|record| Fields::<0>::read(record).key))
}

/// The event's time is in ticks.
#[inline(always)]
pub(super) fn unpack(record: &[u64]) -> (Event<'_>, Anchor) {
    let anchor = match record[record.len() - 1] {
        NONE => Anchor::None,
        COLLECTIVE => Anchor::Collective,
        IN_FLIGHT => Anchor::InFlight,
        region => Anchor::Function(RegionId(region as u32)),
    };
    (Event::unpack(record), anchor)
}
