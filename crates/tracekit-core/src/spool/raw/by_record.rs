//! The stored form of a page of any records.
//!
//! Each word keeps only its low bytes that are not zero. A key is stored as the step from the one before, and a
//! payload word that lies near its key, as most times do, by how it differs. The values come first, then a code for
//! each word. With the codes apart, finding the next word never waits for the last one's value.

use super::words::Words;
use super::{length, with_length, without_length};

/// Every value is read and written as a whole word.
const SLACK: usize = 8;
/// In a payload word's code, above its count of bytes.
const NEAR_KEY: u8 = 0x80;
/// The code of a header is the record's length, or this if the length follows as a value.
const LONG: u8 = 0;
const LENGTH_BYTES: u8 = 3;

const MASKS: [u64; 16] = {
    let (mut masks, mut bytes) = ([u64::MAX; 16], 0);
    while bytes < 8 {
        masks[bytes] = (1 << (8 * bytes)) - 1;
        bytes += 1;
    }
    masks
};

/// Packs the whole records in `words`. Returns how many words those are, the last key and the bytes used; or `None` if
/// they are not sorted. `codes` is working space.
pub(super) fn pack(words: &[u64], bytes: &mut [u8], codes: &mut Vec<u8>) -> Option<(usize, u64, usize)> {
    codes.resize(codes.len().max(words.len()), 0);
    let (count, last, value_bytes) = pack_values(words, bytes, codes)?;
    let codes_start = value_bytes + SLACK;
    bytes[codes_start..codes_start + count].copy_from_slice(&codes[..count]);
    Some((count, last, codes_start + count))
}

/// Returns the words packed, the last key and the bytes of the values.
#[inline(never)]
fn pack_values(words: &[u64], bytes: &mut [u8], codes: &mut [u8]) -> Option<(usize, u64, usize)> {
    let (mut values, codes) = (Values { bytes, at: 0 }, &mut codes[..words.len()]);
    let (mut at, mut last) = (0, words[0]);
    while at + 1 < words.len() {
        let (key, head) = (words[at], words[at + 1]);
        let end = at + length(head);
        if end > words.len() {
            break;
        }
        codes[at] = values.put(key.checked_sub(last)?) | values.put(without_length(head)) << 4;
        codes[at + 1] = u8::try_from(length(head)).unwrap_or_else(|_| {
            let count = values.put(length(head) as u64);
            values.at += u32::from(LENGTH_BYTES - count);
            LONG
        });
        for index in at + 2..end {
            let (word, difference) = (words[index], words[index] ^ key);
            codes[index] = values.put(word.min(difference)) | if difference < word { NEAR_KEY } else { 0 };
        }
        (at, last) = (end, key);
    }
    Some((at, last, values.at as usize))
}

/// A place in a page.
pub(super) struct Unpacker<'a> {
    /// From just after the next record's key.
    bytes: &'a [u8],
    /// From the next record's.
    codes: &'a [u8],
    key: u64,
}

impl<'a> Unpacker<'a> {
    pub(super) fn new(packed: &'a [u8], words: usize, first: u64) -> Self {
        // The first key is a step of 0, which takes no bytes.
        let (bytes, codes) = packed.split_at(packed.len() - words);
        Self { bytes, codes, key: first }
    }

    /// The next record's key, while any words are left.
    #[inline]
    pub(super) fn key(&self) -> u64 {
        self.key
    }

    #[inline]
    pub(super) fn words_left(&self) -> usize {
        self.codes.len()
    }

    /// Appends the next records, as far as the key `last`.
    #[inline(never)]
    pub(super) fn unpack_until(&mut self, last: u64, out: &mut Words) {
        let (mut values, codes) = (Values { bytes: self.bytes, at: 0 }, self.codes);
        let (words, mut key, mut at) = (out.room(codes.len()), self.key, 0);
        while key <= last && at + 1 < codes.len() {
            let head = values.get(codes[at] >> 4);
            let length = match codes[at + 1] {
                LONG => values.get(LENGTH_BYTES) as usize,
                short => short.into(),
            };
            (words[at], words[at + 1]) = (key, with_length(head, length));
            for index in at + 2..codes.len().min(at + length) {
                words[index] = values.get(codes[index]) ^ if codes[index] & NEAR_KEY != 0 { key } else { 0 };
            }
            at += length;
            let Some(&code) = codes.get(at) else { break };
            key += values.get(code);
        }
        (self.bytes, self.codes, self.key) = (&self.bytes[values.at as usize..], &codes[at..], key);
        out.used += at;
    }
}

struct Values<B> {
    bytes: B,
    /// Narrow, so that adding to it needs no check for overflow.
    at: u32,
}

impl Values<&mut [u8]> {
    /// Returns how many bytes the value took.
    #[inline(always)]
    fn put(&mut self, value: u64) -> u8 {
        self.bytes[self.at as usize..self.at as usize + 8].copy_from_slice(&value.to_le_bytes());
        // Counting leading zeros takes four cycles on AMD's processors, unless the build names one.
        let count = 8 - value.swap_bytes().trailing_zeros() / 8;
        self.at += count;
        count as u8
    }
}

impl Values<&[u8]> {
    /// The count of bytes is the low half of `code`.
    #[inline(always)]
    fn get(&mut self, code: u8) -> u64 {
        let (word, count) =
            (self.bytes[self.at as usize..self.at as usize + 8].as_chunks().0[0], usize::from(code & 15));
        self.at += count as u32;
        u64::from_le_bytes(word) & MASKS[count]
    }
}
