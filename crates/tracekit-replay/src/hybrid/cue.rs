//! What is put into a location's tape at a measured time.

use tracekit_core::spool::{Fields, Record, Words};

use super::moment::{Cause, key_of, time_of};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cue {
    pub time: u64,
    pub action: Action,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    /// The measured time from here on was waiting.
    Wait {
        until: u64,
    },
    /// The `id` is unique on the location that awaits it.
    Signal {
        peer: u32,
        id: u64,
    },
    Await {
        peer: u32,
        id: u64,
    },
}

impl Cue {
    /// The time of the cue with this key.
    pub fn time_of(key: u64) -> u64 {
        time_of(key)
    }
}

// The kinds, in the order that they are followed within an instant. All locations keep to it, so they cannot wait for
// each other there.
const WAIT: u8 = 0;
const SIGNAL_FINISH: u8 = 1;
const AWAIT_FINISH: u8 = 2;
const SIGNAL_START: u8 = 3;
const AWAIT_START: u8 = 4;

impl Record for Cue {
    fn pack(&self, words: &mut Words) {
        let (kind, small, operand) = match (self.action, self.cause) {
            (Action::Wait { until }, _) => (WAIT, 0, until),
            (Action::Signal { peer, id }, Cause::Finish) => (SIGNAL_FINISH, peer, id),
            (Action::Await { peer, id }, Cause::Finish) => (AWAIT_FINISH, peer, id),
            (Action::Signal { peer, id }, Cause::Start) => (SIGNAL_START, peer, id),
            (Action::Await { peer, id }, Cause::Start) => (AWAIT_START, peer, id),
        };
        Fields { key: key_of(self.time, kind), kind, small, words: [operand] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small: peer, words: [operand] } = Fields::read(record);
        let action = match kind {
            WAIT => Action::Wait { until: operand },
            SIGNAL_FINISH | SIGNAL_START => Action::Signal { peer, id: operand },
            _ => Action::Await { peer, id: operand },
        };
        let cause = if kind < SIGNAL_START { Cause::Finish } else { Cause::Start };
        Self { time: time_of(key), action, cause }
    }
}
