//! The buffer that records are appended to.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// A vector of words that appends a short record in a few instructions. In a large loop, `Vec::extend_from_slice` is
/// not inlined and costs several times as many.
#[derive(Clone, Default)]
pub struct Words {
    /// The room behind the words in use is kept, so that it is cleared only once.
    buffer: Vec<u64>,
    pub(super) used: usize,
}

impl Words {
    #[inline(always)]
    pub fn push<const COUNT: usize>(&mut self, words: [u64; COUNT]) {
        *self.room(COUNT).first_chunk_mut().expect("the room has that many words") = words;
        self.used += COUNT;
    }

    #[inline]
    pub fn extend_from_slice(&mut self, words: &[u64]) {
        self.room(words.len()).copy_from_slice(words);
        self.used += words.len();
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.used
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    pub fn clear(&mut self) {
        self.used = 0;
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.used = self.used.min(length);
    }

    pub(super) fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    /// The next `count` words, which are not in use until `used` says so.
    #[inline(always)]
    pub(super) fn room(&mut self, count: usize) -> &mut [u64] {
        let wanted = self.used..self.used + count;
        if wanted.start <= wanted.end && wanted.end <= self.buffer.len() {
            &mut self.buffer[wanted]
        } else {
            self.buffer = grown(std::mem::take(&mut self.buffer), wanted.end);
            &mut self.buffer[wanted]
        }
    }
}

/// Clears little more than is needed, since memory that is never touched costs nothing. Taking the buffer by
/// value lets a caller keep its [`Words`] in registers.
#[cold]
fn grown(mut buffer: Vec<u64>, needed: usize) -> Vec<u64> {
    const MOST_SPARE_WORDS: usize = 512;
    buffer.resize((needed + MOST_SPARE_WORDS).min(needed.next_power_of_two()), 0);
    buffer
}

impl Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.buffer[..self.used]
    }
}

impl DerefMut for Words {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[..self.used]
    }
}

impl PartialEq for Words {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
