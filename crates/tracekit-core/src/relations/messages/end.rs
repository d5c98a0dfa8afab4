//! A message end as it is spooled.

use super::{Envelope, ReceiveEnd, SendEnd};
use crate::spool::{Fields, Record, Words, optional_id, word_of};
use crate::{CommId, LocationId, RegionId};

/// Either end, in the partition of the receiving rank.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(super) is_send: bool,
    /// What ends are ordered by. For a send, when its call began.
    pub(super) posted: u64,
    pub(super) location: LocationId,
    pub(super) ordinal: u64,
    pub(super) call: Option<RegionId>,
    /// When the call returned.
    pub(super) end: u64,
    /// A send's size, or when the call that completed a receive began.
    pub(super) bytes_or_begin: u64,
    pub(super) sender: u32,
    pub(super) communicator: CommId,
    pub(super) tag: i64,
    pub(super) link: Option<u64>,
}

/// What ends must share to be matched.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Channel {
    origin: u64,
    tag_or_link: u64,
}

impl End {
    #[inline(always)]
    fn origin(&self) -> u64 {
        u64::from(self.sender) | u64::from(self.communicator.0) << 32
    }

    #[inline(always)]
    pub(super) fn channel(&self) -> Channel {
        match self.link {
            Some(link) => Channel { origin: u64::MAX, tag_or_link: link },
            None => Channel { origin: self.origin(), tag_or_link: self.tag as u64 },
        }
    }

    #[inline(always)]
    pub(super) fn envelope(&self, receiver: u32) -> Envelope {
        Envelope { sender: self.sender, receiver, communicator: self.communicator, tag: self.tag }
    }

    #[inline(always)]
    pub(super) fn to_send(self) -> SendEnd {
        let Self { location, ordinal, call, posted, end, bytes_or_begin, .. } = self;
        SendEnd { location, ordinal, call, begin: posted, end, bytes: bytes_or_begin }
    }

    #[inline(always)]
    pub(super) fn to_receive(self) -> ReceiveEnd {
        let Self { location, ordinal, call, posted, end, bytes_or_begin, .. } = self;
        ReceiveEnd { location, ordinal, call, posted, begin: bytes_or_begin, end }
    }
}

const IS_SEND: u8 = 1;
/// The link follows as one more word.
const HAS_LINK: u8 = 2;

impl Record for End {
    #[inline(always)]
    fn pack(&self, words: &mut Words) {
        let Self { posted: key, ordinal, end, bytes_or_begin, .. } = *self;
        let (kind, small) = (if self.is_send { IS_SEND } else { 0 }, self.location.0);
        let (origin, tag, call) = (self.origin(), self.tag as u64, word_of(self.call.map(|region| region.0)));
        match self.link {
            None => Fields { key, kind, small, words: [origin, tag, ordinal, end, bytes_or_begin, call] }.write(words),
            Some(link) => {
                let linked = [origin, tag, ordinal, end, bytes_or_begin, call, link];
                Fields { key, kind: kind | HAS_LINK, small, words: linked }.write(words);
            }
        }
    }

    #[inline(always)]
    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [origin, tag, ordinal, end, bytes_or_begin, call] } =
            Fields::read(record);
        Self {
            is_send: kind & IS_SEND != 0,
            posted: key,
            location: LocationId(small),
            ordinal,
            call: optional_id(call).map(RegionId),
            end,
            bytes_or_begin,
            sender: origin as u32,
            communicator: CommId((origin >> 32) as u32),
            tag: tag as i64,
            link: record.last().copied().filter(|_| kind & HAS_LINK != 0),
        }
    }
}
