//! The stored form of a page whose records have one length.
//!
//! Such records differ in few of their bytes. The page says once which bytes of each word vary, and then has a row of
//! just those for each record. Rows of one size need no codes and no branches, unlike [packing by
//! record](super::by_record).

use std::ops::RangeInclusive;

use super::words::Words;
use super::{length, with_length, without_length};

/// Fewer would not repay the description of the columns.
const FEWEST_RECORDS: usize = 12;
const LONGEST_RECORD: usize = 10;
/// Every cell is read and written as a whole word, so this much follows the last row.
const SLACK: usize = 8;

/// Calls a function whose constant is the length of the records, so that its loop over their words is unrolled.
macro_rules! unrolled {
    ($length:expr, $function:ident $arguments:tt) => {
        match $length {
            2 => $function::<2> $arguments,
            3 => $function::<3> $arguments,
            4 => $function::<4> $arguments,
            5 => $function::<5> $arguments,
            6 => $function::<6> $arguments,
            7 => $function::<7> $arguments,
            8 => $function::<8> $arguments,
            9 => $function::<9> $arguments,
            _ => $function::<LONGEST_RECORD> $arguments,
        }
    };
}

/// How one word of every record is stored: as its distance from a base, without the bytes that are always 0.
#[derive(Clone, Copy)]
struct Column {
    base: u64,
    low_zero_bytes: u8,
    width: u8,
}

impl Column {
    const STORED_BYTES: usize = 9;

    fn of_keys(keys: RangeInclusive<u64>) -> Self {
        let span = keys.end() - keys.start();
        Self { base: *keys.start(), low_zero_bytes: 0, width: significant_bytes(span).max(1) }
    }

    /// For words that differ from `first` in the `varying` bits alone.
    fn of_words(first: u64, varying: u64) -> Self {
        let low_zero_bytes = if varying == 0 { 0 } else { varying.trailing_zeros() as u8 / 8 };
        Self { base: first & !varying, low_zero_bytes, width: significant_bytes(varying) - low_zero_bytes }
    }

    fn to_bytes(self) -> [u8; Self::STORED_BYTES] {
        let mut bytes = [self.low_zero_bytes << 4 | self.width; Self::STORED_BYTES];
        bytes[1..].copy_from_slice(&self.base.to_le_bytes());
        bytes
    }

    #[inline(always)]
    fn from_bytes([sizes, base @ ..]: [u8; Self::STORED_BYTES]) -> Self {
        Self { base: u64::from_le_bytes(base), low_zero_bytes: sizes >> 4, width: sizes & 15 }
    }

    /// Writes a word at the start of `cell`. The next cell overwrites what lies past its width.
    #[inline(always)]
    fn write(self, word: u64, cell: &mut [u8]) {
        cell[..8].copy_from_slice(&((word - self.base) >> (8 * self.low_zero_bytes)).to_le_bytes());
    }

    #[inline(always)]
    fn read(self, cell: &[u8]) -> u64 {
        let mask = u64::MAX.unbounded_shr(64 - 8 * u32::from(self.width));
        self.base + ((u64::from_le_bytes(cell[..8].as_chunks().0[0]) & mask) << (8 * self.low_zero_bytes))
    }
}

fn significant_bytes(value: u64) -> u8 {
    8 - value.leading_zeros() as u8 / 8
}

/// Packs the whole records in `words`. Returns how many words those are, the last key and the bytes used; or `None`
/// unless they are sorted and fit for this form.
pub(super) fn pack(words: &[u64], bytes: &mut [u8]) -> Option<(usize, u64, usize)> {
    let length = length(words[1]);
    if length > LONGEST_RECORD || words.len() < FEWEST_RECORDS * length {
        return None;
    }
    unrolled!(length, pack_records(words, bytes))
}

fn pack_records<const LENGTH: usize>(words: &[u64], bytes: &mut [u8]) -> Option<(usize, u64, usize)> {
    let records = words.as_chunks::<LENGTH>().0;
    let columns = find_columns(records)?;
    bytes.as_chunks_mut().0[..LENGTH].copy_from_slice(&columns.map(Column::to_bytes));
    let row_bytes: usize = columns.iter().map(|column| usize::from(column.width)).sum();
    let mut used = LENGTH * Column::STORED_BYTES;
    for &(mut record) in records {
        record[1] = without_length(record[1]);
        let row = &mut bytes[used..][..row_bytes + SLACK];
        let mut at = 0;
        for word in 0..LENGTH {
            columns[word].write(record[word], &mut row[at..]);
            at += usize::from(columns[word].width);
        }
        used += row_bytes;
    }
    Some((records.len() * LENGTH, records.last()?[0], used + SLACK))
}

/// `None` if the records are not sorted, or have several lengths.
fn find_columns<const LENGTH: usize>(records: &[[u64; LENGTH]]) -> Option<[Column; LENGTH]> {
    let first = records[0];
    let mut varying = [0; LENGTH];
    let mut last_key = first[0];
    for record in records {
        if record[0] < last_key {
            return None;
        }
        last_key = record[0];
        for word in 1..LENGTH {
            varying[word] |= record[word] ^ first[word];
        }
    }
    let column = |word| match word {
        0 => Column::of_keys(first[0]..=last_key),
        1 => Column::of_words(without_length(first[1]), without_length(varying[1])),
        _ => Column::of_words(first[word], varying[word]),
    };
    (length(varying[1]) == 0).then(|| std::array::from_fn(column))
}

/// A place in a page.
pub(super) struct Unpacker<'a> {
    columns: &'a [[u8; Column::STORED_BYTES]],
    row_bytes: usize,
    /// Those that are still to come, and the slack.
    rows: &'a [u8],
    records_left: usize,
}

impl<'a> Unpacker<'a> {
    /// The page has that many `words`, in records of that `length`.
    pub(super) fn new(packed: &'a [u8], words: usize, length: usize) -> Self {
        let (columns, rows) = packed.split_at(length * Column::STORED_BYTES);
        let records_left = words / length;
        Self { columns: columns.as_chunks().0, row_bytes: (rows.len() - SLACK) / records_left, rows, records_left }
    }

    /// The next record's key, while any words are left.
    #[inline]
    pub(super) fn key(&self) -> u64 {
        if self.records_left == 0 { u64::MAX } else { Column::from_bytes(self.columns[0]).read(self.rows) }
    }

    #[inline]
    pub(super) fn words_left(&self) -> usize {
        self.records_left * self.columns.len()
    }

    pub(super) fn skip_until(&mut self, last: u64) {
        while self.records_left > 0 && self.key() <= last {
            self.skip(1);
        }
    }

    #[inline]
    fn skip(&mut self, records: usize) {
        self.rows = &self.rows[records * self.row_bytes..];
        self.records_left -= records;
    }

    /// Appends the next records, as far as the key `last`.
    pub(super) fn unpack_until(&mut self, last: u64, out: &mut Words) {
        let room = out.room(self.words_left());
        let count = unrolled!(self.columns.len(), unpack_records(self, last, room));
        out.used += count * self.columns.len();
        self.skip(count);
    }
}

/// Returns how many records it put into `room`.
fn unpack_records<const LENGTH: usize>(page: &Unpacker<'_>, last: u64, room: &mut [u64]) -> usize {
    let columns: [Column; LENGTH] = std::array::from_fn(|word| Column::from_bytes(page.columns[word]));
    for (index, record) in room.as_chunks_mut::<LENGTH>().0.iter_mut().enumerate() {
        let row = &page.rows[index * page.row_bytes..][..page.row_bytes + SLACK];
        let mut at = 0;
        for word in 0..LENGTH {
            record[word] = columns[word].read(&row[at..]);
            at += usize::from(columns[word].width);
        }
        record[1] = with_length(record[1], LENGTH);
        if record[0] > last {
            return index;
        }
    }
    page.records_left
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tracekit_testkit::proptest_config;

    use super::*;
    use crate::spool::raw::{header, kind, small};

    /// A run of bits of any length, anywhere in a word.
    fn any_mask() -> impl Strategy<Value = u64> {
        (0..=64_u32, 0..64_u32).prop_map(|(cut, shift)| u64::MAX.unbounded_shr(cut) << shift)
    }

    proptest! {
        #![proptest_config(proptest_config(256))]

        #[test]
        fn whichever_bits_vary_the_records_come_back_up_to_any_key(
            columns in prop::collection::vec((any::<u64>(), any_mask()), 2..=LONGEST_RECORD),
            noise in prop::collection::vec(any::<[u64; LONGEST_RECORD]>(), FEWEST_RECORDS..40),
            pause in 0..FEWEST_RECORDS,
        ) {
            let record = |noise: &[u64; LONGEST_RECORD]| {
                let mut words: Vec<_> = columns.iter().zip(noise).map(|((base, mask), bits)| base ^ (bits & mask)).collect();
                words[1] = header(kind(words[1]), columns.len(), small(words[1]));
                words
            };
            let mut records: Vec<_> = noise.iter().map(record).collect();
            records.sort();
            let words = records.concat();
            let mut bytes = vec![0xAA; 10 * words.len()];
            let (count, last_key, used) = pack(&words, &mut bytes).unwrap();
            prop_assert_eq!((count, last_key), (words.len(), records[records.len() - 1][0]));

            let mut page = Unpacker::new(&bytes[..used], count, columns.len());
            let mut unpacked = Words::default();
            let pause_key = records[pause][0];
            page.unpack_until(pause_key, &mut unpacked);
            let reached = records.partition_point(|record| record[0] <= pause_key);
            prop_assert_eq!(&unpacked[..], &records[..reached].concat()[..]);
            page.unpack_until(u64::MAX, &mut unpacked);
            prop_assert_eq!(&unpacked[..], &words[..]);
        }
    }
}
