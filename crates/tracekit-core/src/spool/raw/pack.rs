//! Packs pages to under half the room of their words, in the [uniform] form where their records allow it.

use super::words::Words;
use super::{Page, by_record, length, uniform};

/// A page's first byte is the length of its records if it is uniform, or else this.
const BY_RECORD: u8 = 0;
/// Neither form takes more than this for a word, and for the rest of a page.
const MOST_BYTES_A_WORD: usize = 12;
const MOST_OTHER_BYTES: usize = 32;

/// Packed pages, one after the other.
#[derive(Default)]
pub(super) struct Packer {
    /// Never shrinks, so that it is cleared only once.
    bytes: Vec<u8>,
    pub(super) used: usize,
    codes: Vec<u8>,
}

impl Packer {
    pub(super) fn packed(&self) -> &[u8] {
        &self.bytes[..self.used]
    }

    /// Packs the first record of `words`, and as many more as fit in `page_words`. Returns how many words those are,
    /// and the last key; or `None` if they are not sorted.
    pub(super) fn pack(&mut self, words: &[u64], page_words: usize) -> Option<(usize, u64)> {
        let words = &words[..words.len().min(page_words.max(length(words[1])))];
        let most_bytes = self.used + MOST_BYTES_A_WORD * words.len() + MOST_OTHER_BYTES;
        self.bytes.resize(self.bytes.len().max(most_bytes), 0);
        let (form, body) = self.bytes[self.used..].split_first_mut()?;
        let (count, last, body_bytes) = match uniform::pack(words, body) {
            Some(packed) => {
                *form = length(words[1]) as u8;
                packed
            }
            None => {
                *form = BY_RECORD;
                by_record::pack(words, body, &mut self.codes)?
            }
        };
        self.used += 1 + body_bytes;
        Some((count, last))
    }
}

/// A place in a page.
pub(super) struct Unpacker<'a> {
    form: Form<'a>,
    /// The next record's key, while any words are left.
    key: u64,
    /// The page ends for this reader after that key.
    pub(super) greatest: u64,
}

/// Touches every cache line, so that they come from memory together and not one by one while the page is unpacked.
/// That saves 2% of the replay of a `.prv`.
fn fetch_into_cache(bytes: &[u8]) {
    const LINE_BYTES: usize = 64;
    std::hint::black_box(bytes.iter().step_by(LINE_BYTES).fold(0, |all, byte| all | byte));
}

enum Form<'a> {
    Uniform(uniform::Unpacker<'a>),
    ByRecord(by_record::Unpacker<'a>),
}

impl<'a> Unpacker<'a> {
    pub(super) fn new(packed: &'a [u8], page: &Page, greatest: u64) -> Self {
        let &Page { first, words, .. } = page;
        fetch_into_cache(packed);
        let form = match packed[0] {
            BY_RECORD => Form::ByRecord(by_record::Unpacker::new(&packed[1..], words as usize, first)),
            length => Form::Uniform(uniform::Unpacker::new(&packed[1..], words as usize, length.into())),
        };
        Self { form, key: first, greatest }
    }

    #[inline]
    pub(super) fn key(&self) -> u64 {
        self.key
    }

    /// At most how many words are still to come, and 0 at the end.
    #[inline]
    pub(super) fn words_left(&self) -> usize {
        match &self.form {
            _ if self.key > self.greatest => 0,
            Form::Uniform(page) => page.words_left(),
            Form::ByRecord(page) => page.words_left(),
        }
    }

    /// Moves past the next records, as far as the key `last`. It may overwrite `space`.
    pub(super) fn skip_until(&mut self, last: u64, space: &mut Words) {
        if let Form::Uniform(page) = &mut self.form {
            page.skip_until(last);
            self.key = page.key();
        } else {
            space.clear();
            self.unpack_until(last, space);
        }
    }

    /// Appends the next records, as far as the key `last`.
    pub(super) fn unpack_until(&mut self, last: u64, out: &mut Words) {
        let last = last.min(self.greatest);
        self.key = match &mut self.form {
            Form::Uniform(page) => {
                page.unpack_until(last, out);
                page.key()
            }
            Form::ByRecord(page) => {
                page.unpack_until(last, out);
                page.key()
            }
        };
    }
}
