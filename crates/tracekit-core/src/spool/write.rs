use std::ops::Range;

use super::pack::Packer;
use super::sort::Sorter;
use super::{Page, Records, Spool, header, length};
use crate::ordered::lock;
use crate::{EventKind, LocationId, Result};

/// One thread's way into a [`Spool`].
#[must_use = "records are lost unless the writer is finished"]
pub struct Writer<'a> {
    spool: &'a Spool,
    order: u64,
    pages_written: u32,
    first_bucket: usize,
    buckets: Vec<Vec<u64>>,
    held_words: usize,
    sorter: Sorter,
    spare: Vec<u64>,
    packer: Packer,
}

/// A page before it has an address.
struct Cut {
    bucket: usize,
    words: usize,
    bytes: Range<usize>,
    first: u64,
    last: u64,
}

impl<'a> Writer<'a> {
    pub(super) fn new(spool: &'a Spool, order: u64, buckets: Range<usize>) -> Self {
        let (first_bucket, buckets) = (buckets.start, vec![Vec::new(); buckets.len()]);
        let (sorter, spare, packer) = Default::default();
        Self { spool, order, pages_written: 0, first_bucket, buckets, held_words: 0, sorter, spare, packer }
    }

    #[inline(always)]
    pub fn push(&mut self, partition: usize, record: &[u64]) -> Result<()> {
        self.push_with(
            partition,
            #[inline(always)]
            |words| words.extend_from_slice(record),
        )
    }

    /// Pushes a model event into its location's partition, for a [`crate::SpooledSource`].
    #[inline]
    pub fn push_event(&mut self, location: LocationId, time: u64, kind: EventKind<'_>) -> Result<()> {
        if let EventKind::Samples(crate::Samples(samples)) = kind {
            return samples.chunks(crate::Samples::MAX).try_for_each(|part| {
                let kind = EventKind::Samples(crate::Samples(part));
                self.push_with(location.index(), |words| crate::Event { time, kind }.pack(words))
            });
        }
        self.push_with(location.index(), |words| crate::Event { time, kind }.pack(words))
    }

    /// Pushes the one record that `append` adds to the vector.
    #[inline(always)]
    pub fn push_with(&mut self, partition: usize, append: impl FnOnce(&mut Vec<u64>)) -> Result<()> {
        let shared_bits = self.spool.shared_bits;
        let words = &mut self.buckets[(partition >> shared_bits) - self.first_bucket];
        let start = words.len();
        append(words);
        debug_assert_eq!(length(words[start + 1]), words.len() - start);
        if shared_bits > 0 {
            words[start + 1] += header(0, 1, 0);
            words.push(partition as u64);
        }
        self.held_words += words.len() - start;
        if self.held_words >= self.spool.buffer_words { self.flush() } else { Ok(()) }
    }

    /// Goes on as a new writer of that `order`, keeping the buffers.
    pub fn restart(&mut self, order: u64) -> Result<()> {
        self.flush()?;
        (self.order, self.pages_written) = (order, 0);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    /// Hands everything pushed so far to the spool.
    #[inline(never)]
    pub fn flush(&mut self) -> Result<()> {
        if self.held_words == 0 {
            return Ok(());
        }
        self.spool.store.context().progress().advance(0)?;
        let page_words = self.page_words();
        let mut cuts = Vec::new();
        self.packer.used = 0;
        for (bucket, words) in self.buckets.iter_mut().enumerate() {
            let (cuts_before, bytes_before) = (cuts.len(), self.packer.used);
            while !cut_pages(words, page_words, bucket, &mut self.packer, &mut cuts) {
                cuts.truncate(cuts_before);
                self.packer.used = bytes_before;
                let keys = Records::new(words).map(|record| record[0]);
                let (least, greatest) = keys.fold((u64::MAX, 0), |span, key| (span.0.min(key), span.1.max(key)));
                self.sorter.sort(words, least..=greatest, &mut self.spare);
                words.copy_from_slice(&self.spare);
            }
        }
        let address = self.spool.store.append(self.packer.packed())?;
        lock(&self.spool.pages).extend(cuts.into_iter().map(|Cut { bucket, words, bytes, first, last }| {
            self.pages_written += 1;
            let (sequence, partition) = ((self.order, self.pages_written), (self.first_bucket + bucket) as u32);
            let (address, packed_bytes) = (address.plus(bytes.start), bytes.len() as u32);
            Page { first, last, sequence, partition, address, words: words as u32, packed_bytes }
        }));
        // A writer that visits one partition after another would otherwise keep a full buffer for each.
        let oversized = self.buckets.iter().map(Vec::capacity).sum::<usize>() > 4 * self.spool.buffer_words;
        self.buckets.iter_mut().for_each(|words| if oversized { *words = Vec::new() } else { words.clear() });
        self.held_words = 0;
        Ok(())
    }

    /// Small pages keep slabs in the cache, and readers of many partitions small. Large ones keep the index of a
    /// huge spool small.
    fn page_words(&self) -> usize {
        let affordable = self.spool.store.context().memory() / 16 / self.spool.partitions.max(1);
        (self.spool.store.bytes_on_disk() as usize >> 20).max(affordable.clamp(128, 1024)).min(8192)
    }
}

/// Returns false if the records are not sorted.
fn cut_pages(mut words: &[u64], page_words: usize, bucket: usize, packer: &mut Packer, cuts: &mut Vec<Cut>) -> bool {
    let mut previous = 0;
    while let Some(&first) = words.first() {
        let start = packer.used;
        let Some((count, last)) = packer.pack(words, page_words).filter(|_| first >= previous) else { return false };
        cuts.push(Cut { bucket, words: count, bytes: start..packer.used, first, last });
        (words, previous) = (&words[count..], last);
    }
    true
}
