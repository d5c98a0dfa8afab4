use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::cut::{Buffers, Label};
use super::{CACHED_WORDS, Spool, Words, header, length};
use crate::ordered::{Errand, lock};
use crate::{EventKind, LocationId, Result};

/// Enough to be worth passing between threads.
const HANDED_OVER_WORDS: usize = 4 * CACHED_WORDS;

/// One thread's way into a [`Spool`].
#[must_use = "records are lost unless the writer is finished"]
pub struct Writer<'a> {
    spool: &'a Spool,
    label: Label,
    shared_bits: u32,
    buffers: Buffers,
    held_words: usize,
    most_words: usize,
    /// The records before these, which another thread may be cutting into pages.
    handed_over: Option<Errand<Result<(Buffers, u32)>>>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(spool: &'a Spool, order: u64, buckets: Range<usize>) -> Self {
        spool.writers.fetch_add(1, Relaxed);
        let mut buffers = lock(&spool.spare_buffers).pop().unwrap_or_default();
        buffers.buckets.resize_with(buckets.len(), Words::default);
        buffers.begin_stream();
        let label = Label { order, page: 0, first_bucket: buckets.start };
        let most_words = buffers.worthwhile_words().min(spool.unaided_buffer_words);
        Self { spool, label, shared_bits: spool.shared_bits, buffers, held_words: 0, most_words, handed_over: None }
    }

    #[inline(always)]
    pub fn push<const WORDS: usize>(&mut self, partition: usize, record: &[u64; WORDS]) -> Result<()> {
        self.push_with(
            partition,
            #[inline(always)]
            |words| words.push(*record),
        )
    }

    #[inline]
    pub fn push_slice(&mut self, partition: usize, record: &[u64]) -> Result<()> {
        self.push_with(partition, |words| words.extend_from_slice(record))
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
    pub fn push_with(&mut self, partition: usize, append: impl FnOnce(&mut Words)) -> Result<()> {
        let shared_bits = self.shared_bits;
        let words = &mut self.buffers.buckets[(partition >> shared_bits) - self.label.first_bucket];
        let start = words.len();
        append(words);
        debug_assert_eq!(length(words[start + 1]), words.len() - start);
        if shared_bits > 0 {
            words[start + 1] += header(0, 1, 0);
            words.push([partition as u64]);
        }
        self.held_words += words.len() - start;
        if self.held_words >= self.most_words { self.hand_over() } else { Ok(()) }
    }

    /// Pushes whole records into a spool that has only one partition.
    pub fn push_all(&mut self, records: &[u64]) -> Result<()> {
        debug_assert_eq!(self.spool.shelf.partitions, 1);
        self.buffers.buckets[0].extend_from_slice(records);
        self.held_words += records.len();
        if self.held_words >= self.most_words { self.hand_over() } else { Ok(()) }
    }

    /// Goes on as a new writer of that `order`, keeping the buffers.
    pub fn restart(&mut self, order: u64) -> Result<()> {
        self.flush()?;
        self.buffers.begin_stream();
        (self.label.order, self.label.page) = (order, 0);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        lock(&self.spool.spare_buffers).push(std::mem::take(&mut self.buffers));
        Ok(())
    }

    /// Puts everything pushed so far into the spool.
    pub fn flush(&mut self) -> Result<()> {
        self.take_back()?;
        if std::mem::take(&mut self.held_words) > 0 {
            self.label.page = self.buffers.shelve(&self.spool.shelf, self.label)?;
        }
        Ok(())
    }

    /// As [`Writer::flush`], but leaves the work to another thread if some have no writer.
    #[inline(never)]
    fn hand_over(&mut self) -> Result<()> {
        if self.spool.writers.load(Relaxed) >= rayon::current_num_threads() {
            self.flush()?;
            self.most_words = self.buffers.worthwhile_words().min(self.spool.unaided_buffer_words);
            return Ok(());
        }
        let mut empty = self.take_back()?;
        self.held_words = 0;
        self.most_words = empty.worthwhile_words().max(HANDED_OVER_WORDS).min(self.spool.buffer_words);
        empty.buckets.resize_with(self.buffers.buckets.len(), Words::default);
        let mut full = std::mem::replace(&mut self.buffers, empty);
        let (shelf, label) = (Arc::clone(&self.spool.shelf), self.label);
        self.handed_over = Some(Errand::offer(move || full.shelve(&shelf, label).map(|page| (full, page))));
        Ok(())
    }

    /// Waits for what was handed over, and returns its empty buffers.
    fn take_back(&mut self) -> Result<Buffers> {
        let Some(errand) = self.handed_over.take() else { return Ok(Buffers::default()) };
        let (buffers, page) = errand.collect()?;
        self.label.page = page;
        Ok(buffers)
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.spool.writers.fetch_sub(1, Relaxed);
    }
}
