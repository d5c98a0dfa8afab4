//! A stable sort of records by key.

use std::ops::RangeInclusive;

use super::length;
use super::words::Words;

const DIGIT_BITS: u32 = 12;
const DIGITS: usize = 1 << DIGIT_BITS;
/// Below this many records, the counting tables of a radix sort cost more than they save.
const FEW_RECORDS: usize = 256;
/// Up to this many sorted runs, merging beats a radix sort.
const FEW_RUNS: usize = 2;
/// Runs shorter than this, on average, suggest that records are only a few places out of order.
const SHORT_RUN: usize = 16;

/// Keeps its working space between sorts.
#[derive(Default)]
pub struct Sorter {
    /// The key above the offset, so that entries are unique and ties keep their order.
    entries: Vec<u64>,
    spare: Vec<u64>,
    /// Two tables for the radix sort, all zeros between sorts.
    counts: Vec<[u32; DIGITS]>,
}

impl Sorter {
    /// Orders the records of `words` by key, without moving them. `keys` must span them.
    pub fn sort<'a>(&'a mut self, words: &'a [u64], keys: RangeInclusive<u64>) -> InOrder<'a> {
        let offset_bits = usize::BITS - words.len().leading_zeros();
        let key_bits = u64::BITS - (keys.end() - keys.start()).leading_zeros();
        let fits = key_bits + offset_bits <= u64::BITS;
        let runs = self.list_entries(words, *keys.start(), if fits { 1 << offset_bits } else { 0 });
        if !fits {
            self.entries.sort_by_key(|&at| words[at as usize]);
        } else if runs * SHORT_RUN > self.entries.len() && insertion_sort(&mut self.entries) {
            // Sorted.
        } else if runs <= FEW_RUNS || self.entries.len() < FEW_RECORDS {
            self.entries.sort();
        } else {
            self.radix_sort(offset_bits, key_bits);
        }
        InOrder { words, entries: self.entries.iter(), offset_mask: (1 << offset_bits) - 1 }
    }

    /// Returns how many sorted runs the records make.
    fn list_entries(&mut self, words: &[u64], least_key: u64, key_scale: u64) -> usize {
        let mut entries = std::mem::take(&mut self.entries);
        entries.clear();
        let mut runs = 1;
        let mut previous_key = 0;
        let mut add = |key: u64, at: usize| {
            entries.push((key - least_key) * key_scale + at as u64);
            runs += usize::from(key < previous_key);
            previous_key = key;
        };
        // While records have one length, finding the next need not wait for the last one's header.
        let first_length = words.get(1).map_or(2, |&header| length(header));
        let mut at = 0;
        for record in words.chunks_exact(first_length).take_while(|record| length(record[1]) == first_length) {
            add(record[0], at);
            at += first_length;
        }
        while let Some(&[key, header]) = words.get(at..at + 2) {
            add(key, at);
            at += length(header);
        }
        self.entries = entries;
        runs
    }

    fn radix_sort(&mut self, low_bit: u32, bits: u32) {
        let passes = bits.div_ceil(self.entries.len().ilog2().min(DIGIT_BITS));
        let width = bits.div_ceil(passes);
        let mask = (1 << width) - 1;
        let digit = |entry: u64, shift: u32| (entry.wrapping_shr(shift) & mask) as usize % DIGITS;
        self.spare.resize(self.entries.len(), 0);
        self.counts.resize_with(2, || [0; DIGITS]);
        let [starts, next_counts] = &mut self.counts[..] else { return };
        let (mut starts, mut next_counts) = (starts, next_counts);
        self.entries.iter().for_each(|&entry| starts[digit(entry, low_bit)] += 1);
        for shift in (low_bit..low_bit + bits).step_by(width as usize) {
            starts[..=mask as usize].iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
            let (sorted, is_last) = (self.spare.as_mut_slice(), shift + width >= low_bit + bits);
            for &entry in &self.entries {
                let start = &mut starts[digit(entry, shift)];
                sorted[*start as usize] = entry;
                *start += 1;
                if !is_last {
                    next_counts[digit(entry, shift + width)] += 1;
                }
            }
            starts[..=mask as usize].fill(0);
            std::mem::swap(&mut starts, &mut next_counts);
            std::mem::swap(&mut self.entries, &mut self.spare);
        }
    }
}

/// Gives up, returning false, once the entries prove to be far from their places. Ties keep their order even then.
fn insertion_sort(entries: &mut [u64]) -> bool {
    let mut moves = 0;
    for next in 1..entries.len() {
        let (entry, mut at) = (entries[next], next);
        while at > 0 && entries[at - 1] > entry {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
        moves += next - at;
        if moves > 4 * next + 256 {
            return false;
        }
    }
    true
}

/// Records in the order of their keys.
pub struct InOrder<'a> {
    words: &'a [u64],
    entries: std::slice::Iter<'a, u64>,
    offset_mask: u64,
}

impl<'a> Iterator for InOrder<'a> {
    type Item = &'a [u64];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u64]> {
        let rest = &self.words[(self.entries.next()? & self.offset_mask) as usize..];
        Some(&rest[..length(rest[1])])
    }
}

impl InOrder<'_> {
    pub(super) fn bytes(&self) -> u64 {
        size_of_val(self.words) as u64
    }

    pub(super) fn append_to(self, sorted: &mut Words) {
        // Copying a fixed size and overwriting the excess avoids a call to memcpy for each short record.
        const SHORT: usize = 8;
        let (target, mut end) = (sorted.room(self.words.len() + SHORT), 0);
        for entry in self.entries {
            let rest = &self.words[(entry & self.offset_mask) as usize..];
            let length = length(rest[1]);
            match rest.first_chunk::<SHORT>() {
                Some(short) if length <= SHORT => target[end..end + SHORT].copy_from_slice(short),
                _ => target[end..end + length].copy_from_slice(&rest[..length]),
            }
            end += length;
        }
        sorted.used += end;
    }
}
