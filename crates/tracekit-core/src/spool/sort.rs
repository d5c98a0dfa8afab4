//! A stable sort of records by key.

use super::length;

const DIGIT_BITS: u32 = 11;
/// Below this many records, the counting tables of a radix sort cost more than they save.
const FEW_RECORDS: usize = 512;

/// Keeps its working space between sorts.
#[derive(Default)]
pub(super) struct Sorter {
    offsets: Vec<u32>,
    /// The key above the offset, so that entries are unique and ties keep their order.
    entries: Vec<u64>,
    spare: Vec<u64>,
}

impl Sorter {
    /// Replaces `sorted` with the records of `words`, ordered by key.
    pub(super) fn sort(&mut self, words: &[u64], sorted: &mut Vec<u64>) {
        let (mut least, mut greatest, mut previous, mut descents) = (u64::MAX, 0, 0, 0_usize);
        self.offsets.clear();
        let mut at = 0;
        while let Some(&[key, header]) = words.get(at..at + 2) {
            self.offsets.push(at as u32);
            (least, greatest) = (least.min(key), greatest.max(key));
            descents += usize::from(key < previous);
            previous = key;
            at += length(header);
        }
        let offset_bits = usize::BITS - words.len().leading_zeros();
        let key_bits = u64::BITS - greatest.saturating_sub(least).leading_zeros();
        if key_bits + offset_bits > u64::BITS {
            self.offsets.sort_by_key(|&at| words[at as usize]);
            return gather(words, self.offsets.iter().map(|&at| at as usize), sorted);
        }
        self.entries.clear();
        self.entries.extend(self.offsets.iter().map(|&at| (words[at as usize] - least) << offset_bits | u64::from(at)));
        if descents <= 1 || self.entries.len() < FEW_RECORDS {
            self.entries.sort();
        } else {
            self.radix_sort(offset_bits, key_bits);
        }
        gather(words, self.entries.iter().map(|entry| (entry & ((1 << offset_bits) - 1)) as usize), sorted);
    }

    fn radix_sort(&mut self, low_bit: u32, bits: u32) {
        const DIGITS: usize = 1 << DIGIT_BITS;
        let passes = bits.div_ceil(DIGIT_BITS);
        let width = bits.div_ceil(passes);
        let mask = (1 << width) - 1;
        self.spare.resize(self.entries.len(), 0);
        for shift in (low_bit..low_bit + bits).step_by(width as usize) {
            let digit = |entry: u64| (entry >> shift & mask) as usize % DIGITS;
            let mut starts = [0_u32; DIGITS];
            self.entries.iter().for_each(|&entry| starts[digit(entry)] += 1);
            starts[..=mask as usize].iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
            for &entry in &self.entries {
                let start = &mut starts[digit(entry)];
                self.spare[*start as usize] = entry;
                *start += 1;
            }
            std::mem::swap(&mut self.entries, &mut self.spare);
        }
    }
}

fn gather(words: &[u64], order: impl Iterator<Item = usize>, sorted: &mut Vec<u64>) {
    // Copying a fixed size and overwriting the excess avoids a call to memcpy for each short record.
    const SHORT: usize = 8;
    sorted.resize(words.len() + SHORT, 0);
    let mut end = 0;
    for at in order {
        let length = length(words[at + 1]);
        match words[at..].first_chunk::<SHORT>() {
            Some(short) if length <= SHORT => sorted[end..end + SHORT].copy_from_slice(short),
            _ => sorted[end..end + length].copy_from_slice(&words[at..at + length]),
        }
        end += length;
    }
    sorted.truncate(end);
}
