//! Events as readers hand them over.

use super::pack::{
    COMPLETED, ENTER, LEAVE, POSTED, RECEIVE, REQUEST_WORDS, SEND, STATE, TRANSFER_WORDS, unpack_transfer,
};
use super::{Event, EventKind};
use crate::spool::{Words, raw};
use crate::{RegionId, Result};

/// Consecutive events of one location.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub(crate) words: Words,
}

impl Batch {
    /// Small enough to stay in the first-level cache between a reader and its consumer.
    const FULL_WORDS: usize = 2048;

    #[inline(always)]
    pub fn push(&mut self, time: u64, kind: EventKind<'_>) {
        Event { time, kind }.pack(&mut self.words);
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Event<'_>> {
        Unpacked(&self.words)
    }

    /// Visits every event. With `visit` inlined, each common kind gets code of its own, in which nothing has to ask
    /// for the kind again.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
        let mut words = self.words();
        while let &[time, header, ..] = words {
            let (small, mut visit) = (
                raw::small(header),
                #[inline(always)]
                |kind| visit(Event { time, kind }),
            );
            let (length, visited) = match raw::kind(header) {
                ENTER => (2, visit(EventKind::Enter(RegionId(small)))),
                LEAVE => (2, visit(EventKind::Leave(RegionId(small)))),
                SEND => (TRANSFER_WORDS, visit(EventKind::Send(unpack_transfer(words)))),
                POSTED => (REQUEST_WORDS, visit(EventKind::ReceivePosted(words[2]))),
                RECEIVE => (TRANSFER_WORDS, visit(EventKind::Receive(unpack_transfer(words)))),
                COMPLETED => (REQUEST_WORDS, visit(EventKind::RequestCompleted(words[2]))),
                STATE => (2, visit(EventKind::State(Some(small)))),
                _ => {
                    let (event, length) = Event::unpack_first(words);
                    (length, visit(event.kind))
                }
            };
            visited?;
            words = &words[length..];
        }
        Ok(())
    }

    /// Removes the calls that end before `time` and hold nothing but such calls. The first event always stays, to
    /// show that the location had begun.
    pub(crate) fn remove_bare_calls_before(&mut self, time: u64) {
        let words = &mut *self.words;
        let mut kept = 0;
        // How many of the last events that were kept are enters that may yet go.
        let mut enters = 0;
        let mut at = 0;
        while let Some(&[now, header]) = words.get(at..at + 2)
            && now < time
        {
            match raw::kind(header) {
                ENTER => {
                    words[kept..kept + 2].copy_from_slice(&[now, header]);
                    kept += 2;
                    enters += usize::from(at > 0);
                    at += 2;
                }
                LEAVE if enters > 0 => {
                    kept -= 2;
                    enters -= 1;
                    at += 2;
                }
                _ => {
                    let length = raw::length(header);
                    words.copy_within(at..at + length, kept);
                    kept += length;
                    enters = 0;
                    at += length;
                }
            }
        }
        words.copy_within(at.., kept);
        let length = kept + words.len() - at;
        self.words.truncate(length);
    }

    /// The packed events.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// A hint that a reader should hand the batch over. Larger ones are legal.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.words.len() >= Self::FULL_WORDS
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }
}

struct Unpacked<'a>(&'a [u64]);

impl<'a> Iterator for Unpacked<'a> {
    type Item = Event<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Event<'a>> {
        if self.0.len() < 2 {
            return None;
        }
        let (event, length) = Event::unpack_first(self.0);
        self.0 = &self.0[length..];
        Some(event)
    }
}
