//! Reading a partition from its start to its end.

use super::{Records, Slab, Slabs, Sorted, length};
use crate::Result;
use crate::ordered::Errand;

const SLAB_BYTES: usize = 64 << 10;
/// Enough to be worth passing between threads.
const SLAB_BYTES_AHEAD: usize = 512 << 10;

impl Sorted {
    /// Reads a partition in order. One that would hold up other threads is loaded ahead by them.
    pub fn reader(&self, partition: usize) -> Reader {
        let reads_ahead = self.is_heavy(partition);
        Reader {
            reads_ahead,
            ..self.reader_of_size(partition, if reads_ahead { SLAB_BYTES_AHEAD } else { SLAB_BYTES })
        }
    }

    /// As [`Sorted::reader`], holding roughly `bytes` at a time: for callers that keep many readers open.
    pub fn reader_of_size(&self, partition: usize, bytes: usize) -> Reader {
        Reader {
            slabs: self.slabs(partition, bytes),
            slab: Slab::default(),
            at: 0,
            reads_ahead: false,
            ahead: None,
            has_ended: false,
        }
    }

    /// Visits every record of a partition in order.
    #[inline]
    pub fn for_each(&self, partition: usize, mut visit: impl FnMut(&[u64]) -> Result<()>) -> Result<()> {
        let mut reader = self.reader(partition);
        while let words @ [_, ..] = reader.next_slab()? {
            Records::new(words).try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

/// Reads one partition in order, record by record or slab by slab.
pub struct Reader {
    slabs: Slabs,
    slab: Slab,
    at: usize,
    reads_ahead: bool,
    ahead: Option<Errand<Result<Slab>>>,
    /// Notes are mostly absent, and are asked for at every event all the same.
    has_ended: bool,
}

impl Reader {
    /// Returns false at the partition's end.
    #[inline(always)]
    fn ensure_loaded(&mut self) -> Result<bool> {
        if self.at < self.slab.words().len() {
            Ok(true)
        } else if self.has_ended {
            Ok(false)
        } else {
            self.load_next()
        }
    }

    #[cold]
    fn load_next(&mut self) -> Result<bool> {
        // A slab is never empty: it holds at least the first record of its first new page.
        let mut used = std::mem::take(&mut self.slab);
        self.at = 0;
        if let Some(ahead) = self.ahead.take() {
            self.slab = ahead.collect()?;
        } else {
            let Some(plan) = self.slabs.next() else {
                self.has_ended = true;
                return Ok(false);
            };
            self.slabs.sorted.load(&plan, &mut used)?;
            self.slab = std::mem::take(&mut used);
        }
        if self.reads_ahead
            && let Some(plan) = self.slabs.next()
        {
            let sorted = self.slabs.sorted.clone();
            self.ahead = Some(Errand::offer(move || sorted.load(&plan, &mut used).map(|()| used)));
        }
        Ok(true)
    }

    /// The next record, without moving past it.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Option<&[u64]>> {
        Ok(self.ensure_loaded()?.then(|| &self.slab.words()[self.at..self.at + length(self.slab.words()[self.at + 1])]))
    }

    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<&[u64]>> {
        Ok(self.ensure_loaded()?.then(|| {
            let start = self.at;
            self.at += length(self.slab.words()[start + 1]);
            &self.slab.words()[start..self.at]
        }))
    }

    /// As [`Reader::next_slab`], without moving past the records.
    #[inline(always)]
    pub fn peek_slab(&mut self) -> Result<&[u64]> {
        self.ensure_loaded().map(|_| &self.slab.words()[self.at..])
    }

    /// Moves past whole records at the start of [`Reader::peek_slab`].
    #[inline(always)]
    pub fn skip(&mut self, words: usize) {
        self.at += words;
    }

    /// All the records that are in memory now, or the next slab's. Empty at the partition's end.
    pub fn next_slab(&mut self) -> Result<&[u64]> {
        self.ensure_loaded()?;
        let start = std::mem::replace(&mut self.at, self.slab.words().len());
        Ok(&self.slab.words()[start..])
    }
}
