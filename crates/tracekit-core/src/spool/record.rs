//! How a struct becomes a record.

use super::{Words, raw};

/// Something that a [`super::Spool`] holds. Only the two methods know how it is laid out.
pub trait Record: Sized {
    /// Appends one record, usually by [`Fields::write`].
    fn pack(&self, words: &mut Words);

    /// Reads what [`Record::pack`] wrote, usually by [`Fields::read`].
    fn unpack(record: &[u64]) -> Self;
}

/// A record of a fixed size. Small words, and times near the key, take the least room in the spool.
#[derive(Clone, Copy, Debug)]
pub struct Fields<const WORDS: usize> {
    /// What the record is sorted by.
    pub key: u64,
    /// These two share one word with the length.
    pub kind: u8,
    pub small: u32,
    pub words: [u64; WORDS],
}

impl<const WORDS: usize> Fields<WORDS> {
    #[inline(always)]
    pub fn write(self, words: &mut Words) {
        words.push([self.key, raw::header(self.kind, 2 + WORDS, self.small)]);
        words.push(self.words);
    }

    /// The record may be longer.
    #[inline(always)]
    pub fn read(record: &[u64]) -> Self {
        let record = &record[..2 + WORDS];
        let words = std::array::from_fn(|index| record[2 + index]);
        Self { key: record[0], kind: raw::kind(record[1]), small: raw::small(record[1]), words }
    }
}

/// An optional number as a small word. `Some(u64::MAX)` reads back as `None`.
#[inline]
pub fn word_of(number: Option<impl Into<u64>>) -> u64 {
    number.map_or(0, |number| number.into().wrapping_add(1))
}

/// The inverse of [`word_of`].
#[inline]
pub fn optional(word: u64) -> Option<u64> {
    word.checked_sub(1)
}

/// The inverse of [`word_of`], for a 32-bit number.
#[inline]
pub fn optional_id(word: u64) -> Option<u32> {
    optional(word).map(|number| number as u32)
}
