//! The stored form of a page whose records have one length.
//!
//! Such records differ in few of their bytes. The page keeps its first record whole, and a column for each run of bytes
//! that varies. Copying columns takes about half the instructions of [packing by record](super::by_record).

use std::ops::{Range, RangeInclusive};

use super::length;
use super::words::Words;

/// One bit for each byte of a record after its key.
type ByteSet = u128;

/// Fewer would not repay the first record and the setting up of the columns.
const FEWEST_RECORDS: usize = 12;
const KEY_BYTES: usize = 8;
/// A key is stored as its distance from the page's first, in as few bytes as the last needs, and is read as four.
const MOST_STEP_BYTES: usize = 4;

/// Consecutive bytes of each record.
struct Column {
    offset: usize,
    /// From 1 to 4.
    width: usize,
}

fn columns(mut varying: ByteSet) -> impl Iterator<Item = Column> {
    let mut at = KEY_BYTES;
    std::iter::from_fn(move || {
        if varying == 0 {
            return None;
        }
        let constant = varying.trailing_zeros() as usize;
        varying >>= constant;
        let column = Column { offset: at + constant, width: varying.trailing_ones().min(4) as usize };
        varying >>= column.width;
        at = column.offset + column.width;
        Some(column)
    })
}

/// Inlined, it would make the loop that finds `words` take each of them apart into bytes.
#[inline(never)]
fn nonzero_bytes(words: &[u64]) -> ByteSet {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | ByteSet::from(byte != 0))
}

fn step_bytes(first_key: u64, last_key: u64) -> usize {
    (last_key - first_key).checked_ilog2().map_or(1, |top_bit| top_bit as usize / 8 + 1)
}

/// The sorted records of one length that a page will hold.
pub(super) struct Uniform<'a> {
    words: &'a [u64],
    length: usize,
    varying: ByteSet,
}

impl<'a> Uniform<'a> {
    /// `None` unless all the whole records in `words` are fit for columns.
    pub(super) fn find(words: &'a [u64]) -> Option<Self> {
        match length(words[1]) {
            2 => Self::of_length::<2>(words),
            3 => Self::of_length::<3>(words),
            4 => Self::of_length::<4>(words),
            5 => Self::of_length::<5>(words),
            6 => Self::of_length::<6>(words),
            7 => Self::of_length::<7>(words),
            8 => Self::of_length::<8>(words),
            9 => Self::of_length::<9>(words),
            10 => Self::of_length::<10>(words),
            _ => None,
        }
    }

    /// With the length known, a record is compared in a few vector instructions.
    fn of_length<const LENGTH: usize>(words: &'a [u64]) -> Option<Self> {
        let records = words.as_chunks::<LENGTH>().0;
        if records.len() < FEWEST_RECORDS {
            return None;
        }
        let first = records[0];
        let mut differences = [0; LENGTH];
        let mut last_key = first[0];
        for record in records {
            if record[0] < last_key {
                return None;
            }
            last_key = record[0];
            for word in 1..LENGTH {
                differences[word] |= record[word] ^ first[word];
            }
        }
        if length(differences[1]) != 0 || step_bytes(first[0], last_key) > MOST_STEP_BYTES {
            return None;
        }
        Some(Self { words: records.as_flattened(), length: LENGTH, varying: nonzero_bytes(&differences[1..]) })
    }

    pub(super) fn words(&self) -> usize {
        self.words.len()
    }

    pub(super) fn last_key(&self) -> u64 {
        self.words[self.words.len() - self.length]
    }

    /// Writes the set of varying bytes, the first record, the keys and the columns. Returns how many bytes those are.
    pub(super) fn pack(&self, bytes: &mut [u8]) -> usize {
        let records: &[u8] = bytemuck::cast_slice(self.words);
        let (count, record_bytes) = (self.words.len() / self.length, 8 * self.length);
        let mut used = 0;
        for part in [&self.varying.to_le_bytes(), &records[..record_bytes]] {
            bytes[used..used + part.len()].copy_from_slice(part);
            used += part.len();
        }
        let (first_key, step_bytes) = (self.words[0], step_bytes(self.words[0], self.last_key()));
        for record in self.words.chunks_exact(self.length) {
            bytes[used..used + MOST_STEP_BYTES].copy_from_slice(&((record[0] - first_key) as u32).to_le_bytes());
            used += step_bytes;
        }
        used += MOST_STEP_BYTES - step_bytes;
        for Column { offset, width } in columns(self.varying) {
            let gather = [gather::<1>, gather::<2>, gather::<3>, gather::<4>][width - 1];
            gather(records, record_bytes, offset, &mut bytes[used..used + count * width]);
            used += count * width;
        }
        used
    }
}

fn gather<const WIDTH: usize>(records: &[u8], record_bytes: usize, offset: usize, column: &mut [u8]) {
    for (cell, record) in column.as_chunks_mut::<WIDTH>().0.iter_mut().zip(records.chunks_exact(record_bytes)) {
        cell.copy_from_slice(&record[offset..][..WIDTH]);
    }
}

fn scatter<const WIDTH: usize>(records: &mut [u8], record_bytes: usize, offset: usize, column: &[u8]) {
    for (cell, record) in column.as_chunks::<WIDTH>().0.iter().zip(records.chunks_exact_mut(record_bytes)) {
        record[offset..][..WIDTH].copy_from_slice(cell);
    }
}

/// A place in a page.
pub(super) struct Unpacker<'a> {
    varying: ByteSet,
    first_record: &'a [u8],
    keys: RangeInclusive<u64>,
    steps: &'a [u8],
    step_bytes: usize,
    columns: &'a [u8],
    /// The indices of the records that are still to come.
    unread: Range<usize>,
}

impl<'a> Unpacker<'a> {
    /// The page has that many `words`, in records of that `length`.
    pub(super) fn new(packed: &'a [u8], words: usize, length: usize, keys: RangeInclusive<u64>) -> Self {
        let (count, step_bytes) = (words / length, step_bytes(*keys.start(), *keys.end()));
        let (varying, rest) = packed.split_at(size_of::<ByteSet>());
        let (first_record, rest) = rest.split_at(8 * length);
        let (steps, columns) = rest.split_at((count - 1) * step_bytes + MOST_STEP_BYTES);
        let varying = ByteSet::from_le_bytes(varying.as_chunks().0[0]);
        Self { varying, first_record, keys, steps, step_bytes, columns, unread: 0..count }
    }

    #[inline]
    fn unread_keys(&self) -> impl Iterator<Item = u64> {
        let (first_key, mask) = (*self.keys.start(), u32::MAX >> (8 * (MOST_STEP_BYTES - self.step_bytes)));
        self.unread.clone().map(move |index| {
            let step = u32::from_le_bytes(self.steps[index * self.step_bytes..].as_chunks().0[0]);
            first_key + u64::from(step & mask)
        })
    }

    /// The next record's key, while any words are left.
    #[inline]
    pub(super) fn key(&self) -> u64 {
        self.unread_keys().next().unwrap_or(u64::MAX)
    }

    #[inline]
    pub(super) fn words_left(&self) -> usize {
        self.unread.len() * (self.first_record.len() / 8)
    }

    fn count_until(&self, last: u64) -> usize {
        if last >= *self.keys.end() {
            return self.unread.len();
        }
        self.unread_keys().take_while(|&key| key <= last).count()
    }

    pub(super) fn skip_until(&mut self, last: u64) {
        self.unread.start += self.count_until(last);
    }

    /// Appends the next records, as far as the key `last`.
    pub(super) fn unpack_until(&mut self, last: u64, out: &mut Words) {
        let count = self.count_until(last);
        let (record_bytes, length) = (self.first_record.len(), self.first_record.len() / 8);
        let words = out.room(count * length);
        let records: &mut [u8] = bytemuck::cast_slice_mut(words);
        repeat(self.first_record, records);
        let mut cells = self.columns;
        for Column { offset, width } in columns(self.varying) {
            let scatter = [scatter::<1>, scatter::<2>, scatter::<3>, scatter::<4>][width - 1];
            scatter(records, record_bytes, offset, &cells[self.unread.start * width..]);
            cells = &cells[self.unread.end * width..];
        }
        for (record, key) in words.chunks_exact_mut(length).zip(self.unread_keys()) {
            record[0] = key;
        }
        self.unread.start += count;
        out.used += count * length;
    }
}

/// Fills `records` with copies of one, twice as many at each turn.
fn repeat(record: &[u8], records: &mut [u8]) {
    let mut filled = record.len().min(records.len());
    records[..filled].copy_from_slice(&record[..filled]);
    while filled < records.len() {
        let more = filled.min(records.len() - filled);
        records.copy_within(..more, filled);
        filled += more;
    }
}
