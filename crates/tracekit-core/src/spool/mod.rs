//! The one out-of-core mechanism: records go in by partition in any order, and come out sorted by key.
//!
//! Records with equal keys come out by their writer's `order`, then in the order they were pushed, whatever the budget
//! or threads. This module takes and returns structs. [`raw`] has the machinery, and serves records that are events or
//! whose length varies.

mod notes;
pub mod raw;
mod record;

use std::marker::PhantomData;

pub use notes::{NoteReader, NoteWriter, Notes, NotesBuilder};
pub use raw::Words;
pub use record::{Fields, Record, optional, optional_id, word_of};

use crate::{Context, Result};

/// Holds no `R`, so it is `Send` and `Sync` whatever `R` is.
type Holds<R> = PhantomData<fn(R) -> R>;

/// A spool being written.
pub struct Spool<R>(raw::Spool, Holds<R>);

impl<R: Record> Spool<R> {
    pub fn new(context: &Context, partitions: usize) -> Self {
        Self(raw::Spool::new(context, partitions), PhantomData)
    }

    /// See [`raw::Spool::for_streams`].
    #[must_use]
    pub fn for_streams(self, streams: usize) -> Self {
        Self(self.0.for_streams(streams), PhantomData)
    }

    /// A writer for one thread. No two writers to one partition may have the same `order`.
    pub fn writer(&self, order: u64) -> Writer<'_, R> {
        Writer(self.0.writer(order), PhantomData)
    }

    /// Ends the writing. Every writer must have been finished.
    pub fn finish(self) -> Result<Sorted<R>> {
        Ok(Sorted(self.0.finish()?, PhantomData))
    }
}

/// One thread's way into a [`Spool`].
#[must_use = "records are lost unless the writer is finished"]
pub struct Writer<'a, R>(raw::Writer<'a>, Holds<R>);

impl<R: Record> Writer<'_, R> {
    #[inline(always)]
    pub fn push(&mut self, partition: usize, record: &R) -> Result<()> {
        self.0.push_with(
            partition,
            #[inline(always)]
            |words| record.pack(words),
        )
    }

    /// Goes on as a new writer of that `order`, keeping the buffers.
    pub fn restart(&mut self, order: u64) -> Result<()> {
        self.0.restart(order)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

/// A finished spool. Clones are cheap, and any number of threads may read it.
pub struct Sorted<R>(raw::Sorted, Holds<R>);

impl<R> Clone for Sorted<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<R: Record> Sorted<R> {
    pub fn partitions(&self) -> usize {
        self.0.partitions()
    }

    /// The size of a partition's records.
    pub fn bytes(&self, partition: usize) -> u64 {
        self.0.bytes(partition)
    }

    pub fn is_empty(&self, partition: usize) -> bool {
        self.bytes(partition) == 0
    }

    /// Reads a partition in order.
    pub fn reader(&self, partition: usize) -> Reader<R> {
        Reader(self.0.reader(partition), PhantomData)
    }

    /// As [`Sorted::reader`], holding roughly `bytes` at a time: for callers that keep many readers open.
    pub fn reader_of_size(&self, partition: usize, bytes: usize) -> Reader<R> {
        Reader(self.0.reader_of_size(partition, bytes), PhantomData)
    }

    /// Visits every record of a partition in order.
    #[inline]
    pub fn for_each(&self, partition: usize, mut visit: impl FnMut(R) -> Result<()>) -> Result<()> {
        self.0.for_each(partition, |record| visit(R::unpack(record)))
    }

    /// For merging the slabs of one partition in parallel.
    pub fn raw(&self) -> &raw::Sorted {
        &self.0
    }
}

/// Reads one partition in order.
pub struct Reader<R>(raw::Reader, Holds<R>);

impl<R: Record> Reader<R> {
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<R>> {
        Ok(self.0.next_record()?.map(R::unpack))
    }

    /// The next record, without moving past it.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Option<R>> {
        Ok(self.0.peek()?.map(R::unpack))
    }

    /// The next record's key.
    #[inline(always)]
    pub fn next_key(&mut self) -> Result<Option<u64>> {
        Ok(self.0.peek()?.map(|record| record[0]))
    }

    /// The next record, if its key is `wanted`.
    #[inline(always)]
    pub fn next_if(&mut self, wanted: impl FnOnce(u64) -> bool) -> Result<Option<R>> {
        if self.next_key()?.is_some_and(wanted) { self.next_record() } else { Ok(None) }
    }

    /// All the records that are in memory now, or the next slab's. `None` at the partition's end.
    #[inline]
    pub fn next_slab(&mut self) -> Result<Option<impl Iterator<Item = R>>> {
        let words = self.0.next_slab()?;
        Ok((!words.is_empty()).then(|| raw::Records::new(words).map(R::unpack)))
    }
}
