//! The spool's machinery, on records as words.
//!
//! A record is a run of 64-bit words: its key (usually a time), a [`header`], and a payload.
//!
//! Writers cut their records into sorted, packed pages, kept in memory up to the budget and then in one unlinked
//! scratch file. Reading sweeps over the pages' key ranges and cuts them into slabs, which load independently, so they
//! can be merged in parallel. Pages that are already in order are never sorted.

mod by_record;
mod cut;
mod merge;
mod pack;
mod read;
mod reader;
mod sort;
mod store;
mod uniform;
mod words;
mod write;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use cut::{Buffers, Shelf};
pub use merge::Slab;
pub use read::{SlabPlan, Slabs, Sorted};
pub use reader::Reader;
pub use sort::{InOrder, Sorter};
pub use words::Words;
pub use write::Writer;

use crate::{Context, Result, ordered};

/// A writer buffers only as many partitions at once as get this much of its buffer each. More would make the pages
/// tiny and their index huge, so they take a second pass.
const SMALLEST_PAGE_BYTES: usize = 2 << 10;
/// The most pages that may overlap one key. More would make slabs huge, so they are merged in groups first.
const FAN_IN: usize = 512;

/// A buffer of this size stays in the cache. A writer takes a larger one only when that makes better pages.
const CACHED_WORDS: usize = 16 << 10;

/// The second word of a record of `length` words in all. `kind` and `small` are the caller's to use.
#[inline(always)]
pub const fn header(kind: u8, length: usize, small: u32) -> u64 {
    kind as u64 | (length as u64) << 8 | (small as u64) << 32
}

#[inline(always)]
pub const fn kind(header: u64) -> u8 {
    header as u8
}

#[inline(always)]
pub const fn length(header: u64) -> usize {
    (header as u32 >> 8) as usize
}

#[inline(always)]
pub const fn small(header: u64) -> u32 {
    (header >> 32) as u32
}

/// A header as pages store it: without its length, which would lie between the bytes that vary.
#[inline(always)]
fn without_length(header: u64) -> u64 {
    u64::from(kind(header)) | u64::from(small(header)) << 8
}

/// The header that [`without_length`] was given.
#[inline(always)]
fn with_length(stored: u64, length: usize) -> u64 {
    header(stored as u8, length, (stored >> 8) as u32)
}

/// The records in a run of words.
#[derive(Clone)]
pub struct Records<'a>(&'a [u64]);

impl<'a> Records<'a> {
    #[inline(always)]
    pub fn new(words: &'a [u64]) -> Self {
        Self(words)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = &'a [u64];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u64]> {
        let (record, rest) = self.0.split_at(length(*self.0.get(1)?));
        self.0 = rest;
        Some(record)
    }
}

/// Sorted records of one partition, stored together.
#[derive(Clone, Copy, Debug)]
struct Page {
    first: u64,
    last: u64,
    /// The writer's order, and the page's number within that writer.
    sequence: (u64, u32),
    partition: u32,
    address: store::Address,
    words: u32,
    packed_bytes: u32,
}

/// A spool being written.
pub struct Spool {
    shelf: Arc<Shelf>,
    /// Partitions that differ only in this many low bits share a bucket until the second pass.
    shared_bits: u32,
    /// The most that a writer buffers, and the most if it has to cut its pages itself.
    buffer_words: usize,
    unaided_buffer_words: usize,
    /// While there are fewer than threads, the other threads cut the pages.
    writers: AtomicUsize,
    /// What finished writers have left. Fresh memory costs a page fault for every 4 KiB.
    spare_buffers: Mutex<Vec<Buffers>>,
}

impl Spool {
    pub fn new(context: &Context, partitions: usize) -> Self {
        // Past the square of what a buffer serves, the two passes share the excess.
        let buckets = (context.buffer_bytes() / SMALLEST_PAGE_BYTES).max(partitions.isqrt());
        let shared_bits = partitions.div_ceil(buckets).next_power_of_two().trailing_zeros();
        Self::with_shared_bits(context, partitions, shared_bits)
    }

    fn with_shared_bits(context: &Context, partitions: usize, shared_bits: u32) -> Self {
        let (shelf, buffer_words) = (Arc::new(Shelf::new(context, partitions)), context.buffer_bytes() / 8);
        let (writers, spare_buffers) = Default::default();
        Self { shelf, shared_bits, buffer_words, unaided_buffer_words: buffer_words, writers, spare_buffers }
    }

    /// Says that records come as that many streams, each nearly in order, such as one for each location. Few streams
    /// need only small buffers, which stay in the cache. Output does not depend on it.
    #[must_use]
    pub fn for_streams(self, streams: usize) -> Self {
        /// Each flush looks at every bucket.
        const CHEAP_BUCKETS: usize = 1024;
        if streams > FAN_IN / 4 {
            return self;
        }
        // Few streams fill few partitions at a time, so their pages are large without a second pass.
        let shared_bits = if self.shelf.partitions <= CHEAP_BUCKETS { 0 } else { self.shared_bits };
        Self { unaided_buffer_words: CACHED_WORDS, shared_bits, ..self }
    }

    fn buckets(&self) -> usize {
        self.shelf.partitions.div_ceil(1 << self.shared_bits)
    }

    /// A writer for one thread. No two writers to one partition may have the same `order`.
    pub fn writer(&self, order: u64) -> Writer<'_> {
        Writer::new(self, order, 0..self.buckets())
    }

    /// Ends the writing. Every writer must have been finished.
    pub fn finish(self) -> Result<Sorted> {
        let (partitions, shared_bits) = (self.shelf.partitions, self.shared_bits);
        let mut sorted = self.seal();
        while let overlap @ FAN_IN.. = sorted.deepest_overlap() {
            sorted = merge_in_groups(sorted, (overlap / 64).clamp(16, FAN_IN / 2))?;
        }
        if shared_bits == 0 { Ok(sorted) } else { split_buckets(&sorted, partitions, shared_bits) }
    }

    fn seal(self) -> Sorted {
        self.shelf.seal(self.buckets())
    }
}

fn merge_in_groups(sorted: Sorted, runs: usize) -> Result<Sorted> {
    let merged = Spool::with_shared_bits(sorted.context(), sorted.partitions(), 0);
    let (groups, partition_of) = sorted.regroup(runs);
    ordered::map(&Vec::from_iter(0..partition_of.len()), |&group| {
        let partition = partition_of[group];
        let mut writer = Writer::new(&merged, group as u64, partition..partition + 1);
        groups.for_each(group, |record| writer.push_slice(partition, record))?;
        writer.finish()
    })?;
    Ok(merged.seal())
}

fn split_buckets(buckets: &Sorted, partitions: usize, shared_bits: u32) -> Result<Sorted> {
    let split = Spool::with_shared_bits(buckets.context(), partitions, 0);
    ordered::map(&Vec::from_iter(0..buckets.partitions()), |&bucket| {
        let mut writer = Writer::new(&split, 0, bucket << shared_bits..(bucket + 1) << shared_bits);
        buckets.for_each(bucket, |tagged| {
            let (record, partition) = tagged.split_at(tagged.len() - 1);
            writer.push_with(partition[0] as usize, |words| {
                words.push([record[0], record[1] - header(0, 1, 0)]);
                words.extend_from_slice(&record[2..]);
            })
        })?;
        writer.finish()
    })?;
    Ok(split.seal())
}
