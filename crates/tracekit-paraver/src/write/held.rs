//! The rows that may still change.
//!
//! A state's line needs its end, which comes later. Most states begin with a call and last until the next one, so
//! the state rides in the first row of the instant before. Other states get a row of their own, which is put in its
//! place among the rows that are still here, so that the spool has nothing to sort.

use tracekit_core::spool::raw::{self, Writer, header};
use tracekit_core::{LocationId, Result};

use super::row::{self, HEAD_WORDS, Head, Pair};
use super::texts::{NO_TEXT, TextId};

/// More words than this at one instant are let go at once, to bound memory and the length of a line.
const MOST_WORDS_AN_INSTANT: usize = 1 << 14;
/// Rows go to the spool in lots of about this many words.
const LOT_WORDS: usize = 1 << 10;

/// Finished rows, then those of the previous instant, then those of the current one.
pub(super) struct HeldRows<'a> {
    /// Without one, finished rows stay until they are [released](HeldRows::release).
    writer: Option<Writer<'a>>,
    words: Vec<u64>,
    /// Where each instant's rows begin, and its last row of events.
    previous: usize,
    previous_last: usize,
    current: usize,
    current_last: usize,
    /// Where the row of the open state belongs, if that is known.
    state_place: Option<usize>,
    /// Whether the last row has no text, and the instant's next one may go before its pairs.
    awaits_text: bool,
}

impl<'a> HeldRows<'a> {
    pub(super) fn new(writer: Option<Writer<'a>>) -> Self {
        Self {
            writer,
            words: Vec::new(),
            previous: 0,
            previous_last: 0,
            current: 0,
            current_last: 0,
            state_place: None,
            awaits_text: false,
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        let Some(mut writer) = self.writer else { return Ok(()) };
        writer.push_all(&self.words)?;
        writer.finish()
    }

    #[inline(always)]
    pub(super) fn begin_row(&mut self, time: u64, location: LocationId, text: TextId) {
        self.current_last = self.words.len();
        self.awaits_text = text == NO_TEXT;
        self.words.extend_from_slice(&row::events(time, location, text, 0));
    }

    #[inline(always)]
    pub(super) fn add_text(&mut self, time: u64, location: LocationId, text: TextId) -> Result<()> {
        if self.has_current() {
            // Counters that were read just before a call share its line.
            if std::mem::take(&mut self.awaits_text) {
                self.words[self.current_last + 2] = text.into();
                return Ok(());
            }
            self.limit_current()?;
        }
        self.begin_row(time, location, text);
        Ok(())
    }

    /// Makes sure that there is a row for [`HeldRows::add_pair`].
    #[inline(always)]
    pub(super) fn open_row(&mut self, time: u64, location: LocationId) -> Result<()> {
        self.limit_current()?;
        if !self.has_current() {
            self.begin_row(time, location, NO_TEXT);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn add_pair(&mut self, pair: Pair) {
        self.words[self.current_last + 1] += header(0, 2, 0);
        self.words.extend_from_slice(&pair);
    }

    /// As [`HeldRows::open_row`], for pairs that belong with the text that follows them.
    pub(super) fn open_row_for_next_text(&mut self, time: u64, location: LocationId) -> Result<()> {
        self.limit_current()?;
        if !self.has_current() || !self.awaits_text {
            self.begin_row(time, location, NO_TEXT);
        }
        Ok(())
    }

    /// Makes the next text begin a row of its own.
    pub(super) fn close_row(&mut self) {
        self.awaits_text = false;
    }

    pub(super) fn replace_last_text(&mut self, old: TextId, new: TextId) {
        if self.has_current() && Head(self.words[self.current_last + 2]).text() == old {
            self.words[self.current_last + 2] = new.into();
        }
    }

    /// Puts `pairs` first on the line with that time and text, which is usually still held, or else on a line of
    /// their own that follows it.
    pub(super) fn add_to_entry(&mut self, time: u64, location: LocationId, text: TextId, pairs: &[Pair]) {
        let (own_line, pairs) = (row::events(time, location, NO_TEXT, pairs.len()), pairs.as_flattened());
        let last_rows = [(self.has_current(), self.current_last), (self.previous_time().is_some(), self.previous_last)];
        let entry = last_rows.into_iter().find(|&(exists, row)| {
            exists
                && self.words[row] == time
                && Head(self.words[row + 2]).text() == text
                && raw::length(self.words[row + 1]) < MOST_WORDS_AN_INSTANT
        });
        if let Some((_, row)) = entry {
            self.words[row + 1] += header(0, pairs.len(), 0);
            return self.insert(row + HEAD_WORDS, pairs);
        }
        if self.words.get(self.current).is_some_and(|&current| current <= time) {
            self.let_go();
        } else if self.previous_time().is_some_and(|previous| previous <= time) {
            self.previous = self.current;
        }
        self.insert(self.previous, &own_line);
        self.insert(self.previous, pairs);
        self.state_place = None;
    }

    /// Says that a state begins with the current instant.
    #[inline(always)]
    pub(super) fn begin_state(&mut self) {
        self.state_place = Some(self.words.len());
    }

    #[inline(always)]
    pub(super) fn end_state(&mut self, location: LocationId, state: u32, since: u64, now: u64) {
        let place = match (self.previous_time() == Some(since), Head::state_bits(state, now - since)) {
            (true, Some(bits)) => return self.words[self.previous + 2] |= bits,
            (true, None) => self.previous,
            (false, _) => {
                // States with no events between them would pile up behind the previous instant.
                if self.current - self.previous > MOST_WORDS_AN_INSTANT {
                    self.previous = self.current;
                }
                self.state_place.unwrap_or(self.previous)
            }
        };
        self.insert(place, &row::state(since, location, now, state));
    }

    /// Makes the current instant the previous one, if it has rows.
    #[inline(always)]
    pub(super) fn end_instant(&mut self) -> Result<()> {
        if self.has_current() {
            (self.previous, self.previous_last, self.current) = (self.current, self.current_last, self.words.len());
        }
        if self.previous < 2 * LOT_WORDS || self.writer.is_none() { Ok(()) } else { self.spool_lot() }
    }

    /// Finishes every row.
    pub(super) fn let_go(&mut self) {
        (self.previous, self.current, self.state_place) = (self.words.len(), self.words.len(), None);
    }

    #[inline(always)]
    fn has_current(&self) -> bool {
        self.current < self.words.len()
    }

    #[inline(always)]
    fn previous_time(&self) -> Option<u64> {
        (self.previous < self.current).then(|| self.words[self.previous])
    }

    #[inline(always)]
    fn limit_current(&mut self) -> Result<()> {
        if self.words.len() - self.current > MOST_WORDS_AN_INSTANT { self.end_instant() } else { Ok(()) }
    }

    #[inline]
    fn insert(&mut self, at: usize, new: &[u64]) {
        let end = self.words.len();
        self.words.extend_from_slice(new);
        self.words.copy_within(at..end, at + new.len());
        self.words[at..at + new.len()].copy_from_slice(new);
        self.places().for_each(|place| *place += if *place >= at { new.len() } else { 0 });
    }

    #[inline(never)]
    fn spool_lot(&mut self) -> Result<()> {
        let lot = self.finished_words();
        if let Some(writer) = &mut self.writer {
            writer.push_all(&self.words[..lot])?;
        }
        self.forget(lot);
        Ok(())
    }

    /// Hands over the finished rows.
    pub(super) fn release(&mut self, take: impl FnOnce(&[u64])) {
        let lot = self.finished_words();
        take(&self.words[..lot]);
        self.forget(lot);
    }

    /// The earliest time of a row that is still here.
    pub(super) fn least_time(&self) -> Option<u64> {
        raw::Records::new(&self.words).map(|row| row[0]).min()
    }

    /// A state that has lasted long loses its place, so that the rows after it can go.
    fn finished_words(&mut self) -> usize {
        self.state_place = self.state_place.filter(|&place| place + LOT_WORDS > self.previous);
        self.state_place.unwrap_or(usize::MAX).min(self.previous)
    }

    fn forget(&mut self, words: usize) {
        self.words.drain(..words);
        self.places().for_each(|place| *place = place.saturating_sub(words));
    }

    #[inline(always)]
    fn places(&mut self) -> impl Iterator<Item = &mut usize> {
        let Self { previous, previous_last, current, current_last, state_place, .. } = self;
        [previous, previous_last, current, current_last].into_iter().chain(state_place)
    }
}
