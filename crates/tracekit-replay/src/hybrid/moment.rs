//! What the sweep of a rank meets.

use tracekit_core::spool::{Fields, Record, Words, optional, word_of};
use tracekit_core::{Activity, LocationId};

/// A key holds a time and, in these bits, an order within that instant.
const ORDER_BITS: u32 = 3;

/// Times beyond 73 years count as that instant.
pub(super) fn key_of(time: u64, order: u8) -> u64 {
    time.min(u64::MAX >> ORDER_BITS) << ORDER_BITS | u64::from(order)
}

pub(super) fn time_of(key: u64) -> u64 {
    key >> ORDER_BITS
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(super) time: u64,
    pub(super) location: LocationId,
    pub(super) what: What,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum What {
    Needs(Need),
    /// It ends work or a call, which others may have waited for.
    Stops(Doing),
    /// Any other change.
    Turns(Doing),
    /// Another location needs it to have come this far.
    IsNeeded,
    /// It seemed to compute, but has recorded nothing since that time.
    BreaksSilence(u64),
    /// The first thread returns from a barrier, so all work before it is done.
    BarrierOpens,
    TeamEnds,
    TeamBegins,
}

/// The location cannot go on before `peer` has reached `ready`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub peer: LocationId,
    pub ready: u64,
    pub cause: Cause,
    /// Set if it waits from this time on, whatever its activity.
    pub waits_since: Option<u64>,
}

/// What the peer does for the location that needs it. Within one instant, things finish before others start.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Cause {
    Finish,
    Start,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Doing {
    pub activity: Activity,
    /// Whether it is in a replayed call.
    pub is_in_call: bool,
}

impl Doing {
    pub const NOTHING: Self = Self { activity: Activity::Idle, is_in_call: false };

    pub fn is_paused(self) -> bool {
        !self.is_in_call && crate::measure::is_pause(self.activity)
    }

    fn to_words(self) -> [u64; 3] {
        [self.activity as u64, self.is_in_call.into(), 0]
    }

    fn from_words([activity, is_in_call, _]: [u64; 3]) -> Self {
        Self { activity: Activity::ALL[activity as usize], is_in_call: is_in_call != 0 }
    }
}

// The kinds, in the order that they are met within an instant.
const NEEDS: u8 = 0;
const STOPS: u8 = 1;
const BREAKS_SILENCE: u8 = 2;
const TURNS: u8 = 3;
const IS_NEEDED: u8 = 4;
const BARRIER_OPENS: u8 = 5;
const TEAM_ENDS: u8 = 6;
const TEAM_BEGINS: u8 = 7;

impl Record for Moment {
    fn pack(&self, packed: &mut Words) {
        let (kind, words) = match self.what {
            What::Needs(Need { peer, ready, cause, waits_since }) => {
                let peer_and_cause = u64::from(peer.0) << 1 | u64::from(cause == Cause::Start);
                (NEEDS, [peer_and_cause, ready, word_of(waits_since)])
            }
            What::Stops(doing) => (STOPS, doing.to_words()),
            What::Turns(doing) => (TURNS, doing.to_words()),
            What::BreaksSilence(since) => (BREAKS_SILENCE, [since, 0, 0]),
            What::IsNeeded => (IS_NEEDED, [0; 3]),
            What::BarrierOpens => (BARRIER_OPENS, [0; 3]),
            What::TeamEnds => (TEAM_ENDS, [0; 3]),
            What::TeamBegins => (TEAM_BEGINS, [0; 3]),
        };
        Fields { key: key_of(self.time, kind), kind, small: self.location.0, words }.write(packed);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words } = Fields::read(record);
        let what = match (kind, words) {
            (NEEDS, [peer_and_cause, ready, waits_since]) => What::Needs(Need {
                peer: LocationId((peer_and_cause >> 1) as u32),
                ready,
                cause: if peer_and_cause & 1 == 0 { Cause::Finish } else { Cause::Start },
                waits_since: optional(waits_since),
            }),
            (STOPS, _) => What::Stops(Doing::from_words(words)),
            (TURNS, _) => What::Turns(Doing::from_words(words)),
            (BREAKS_SILENCE, [since, ..]) => What::BreaksSilence(since),
            (IS_NEEDED, _) => What::IsNeeded,
            (BARRIER_OPENS, _) => What::BarrierOpens,
            (TEAM_ENDS, _) => What::TeamEnds,
            _ => What::TeamBegins,
        };
        Self { time: time_of(key), location: LocationId(small), what }
    }
}
