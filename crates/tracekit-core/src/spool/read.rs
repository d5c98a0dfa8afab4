use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rayon::prelude::*;

use super::pack::unpack;
use super::sort::Sorter;
use super::store::Sealed;
use super::{FAN_IN, Page, Records, length};
use crate::{Context, Result};

/// A place in the sorted order: a key, and a page's sequence to split a run of equal keys.
type Bound = (u64, (u64, u32));

/// A finished spool. Clones are cheap, and any number of threads may read it.
#[derive(Clone)]
pub struct Sorted(Arc<Index>);

struct Index {
    store: Arc<Sealed>,
    /// By partition, then by first key and sequence.
    pages: Vec<Page>,
    /// Where each partition's pages begin, and the last one's end.
    starts: Vec<usize>,
}

impl Sorted {
    pub(super) fn new(store: impl Into<Arc<Sealed>>, mut pages: Vec<Page>, partitions: usize) -> Self {
        pages.par_sort_unstable_by_key(|page| (page.partition, page.first, page.sequence));
        let mut starts = vec![0; partitions + 1];
        pages.iter().for_each(|page| starts[page.partition as usize + 1] += 1);
        (0..partitions).for_each(|partition| starts[partition + 1] += starts[partition]);
        Self(Arc::new(Index { store: store.into(), pages, starts }))
    }

    pub fn partitions(&self) -> usize {
        self.0.starts.len() - 1
    }

    pub(super) fn context(&self) -> &Context {
        self.0.store.context()
    }

    fn page_range(&self, partition: usize) -> Range<usize> {
        self.0.starts[partition]..self.0.starts[partition + 1]
    }

    fn pages(&self, partition: usize) -> &[Page] {
        &self.0.pages[self.page_range(partition)]
    }

    /// The size of a partition's records.
    pub fn bytes(&self, partition: usize) -> u64 {
        self.pages(partition).iter().map(|page| u64::from(page.words) * 8).sum()
    }

    /// The greatest key of a partition.
    pub fn last_key(&self, partition: usize) -> Option<u64> {
        self.pages(partition).iter().map(|page| page.last).max()
    }

    /// Cuts a partition into slabs of roughly `bytes`. Where the cuts fall varies from run to run.
    pub fn slabs(&self, partition: usize, bytes: usize) -> Slabs {
        Slabs { sorted: self.clone(), unread: self.page_range(partition), carried: Vec::new(), words: bytes / 8 }
    }

    /// Reads a partition in order.
    pub fn reader(&self, partition: usize) -> Reader {
        self.reader_of_size(partition, 64 << 10)
    }

    /// As [`Sorted::reader`], holding roughly `bytes` at a time: for callers that keep many readers open.
    pub fn reader_of_size(&self, partition: usize, bytes: usize) -> Reader {
        Reader { slabs: self.slabs(partition, bytes), slab: Slab::default(), at: 0 }
    }

    /// Visits every record of a partition in order.
    #[inline]
    pub fn for_each(&self, partition: usize, mut visit: impl FnMut(&[u64]) -> Result<()>) -> Result<()> {
        let mut slab = Slab::default();
        for plan in self.slabs(partition, 128 << 10) {
            self.load(&plan, &mut slab)?;
            slab.records().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Replaces the content of `slab` with the sorted records that `plan` covers.
    pub fn load(&self, plan: &SlabPlan, slab: &mut Slab) -> Result<()> {
        self.context().progress().advance(0)?;
        slab.words.clear();
        let (mut in_order, mut greatest) = (true, 0);
        for page in plan.pages.iter().map(|&page| &self.0.pages[page]) {
            let packed = self.0.store.read(page.address, page.packed_bytes as usize, &mut slab.packed)?;
            let wanted = plan.keys_of(page);
            let start = slab.words.len();
            if let Some(last) = unpack(packed, page.words as usize, page.first, wanted, &mut slab.words) {
                in_order &= greatest <= slab.words[start];
                greatest = greatest.max(last);
            }
        }
        if !in_order {
            slab.sorter.sort(&slab.words, plan.lower.0..=greatest, &mut slab.spare);
            std::mem::swap(&mut slab.words, &mut slab.spare);
        }
        Ok(())
    }

    /// The most pages of one partition that span one key.
    pub(super) fn deepest_overlap(&self) -> usize {
        let depth = |pages: &[Page]| {
            let mut open = BinaryHeap::new();
            let open_at = |page: &Page| {
                while open.peek().is_some_and(|&Reverse(end)| end < (page.first, page.sequence)) {
                    open.pop();
                }
                open.push(Reverse((page.last, page.sequence)));
                open.len()
            };
            pages.iter().map(open_at).max().unwrap_or(0)
        };
        let partitions = (0..self.partitions()).into_par_iter().map(|partition| self.pages(partition));
        partitions.filter(|pages| pages.len() >= FAN_IN).map(depth).max().unwrap_or(0)
    }

    /// Makes a partition of every `runs` consecutive sorted runs, and says which partition each came from.
    pub(super) fn regroup(&self, runs: usize) -> (Sorted, Vec<usize>) {
        let mut pages = self.0.pages.clone();
        pages.par_sort_unstable_by_key(|page| (page.partition, page.sequence));
        let (mut partition_of, mut runs_in_group, mut previous) = (Vec::new(), 0, 0);
        for page in &mut pages {
            runs_in_group += usize::from(page.first < previous);
            if runs_in_group == runs || partition_of.last() != Some(&(page.partition as usize)) {
                partition_of.push(page.partition as usize);
                runs_in_group = 0;
            }
            (previous, page.partition) = (page.last, partition_of.len() as u32 - 1);
        }
        (Sorted::new(Arc::clone(&self.0.store), pages, partition_of.len()), partition_of)
    }
}

/// Which records make up one slab.
#[derive(Default)]
pub struct SlabPlan {
    /// By sequence, so that a stable sort puts ties in order.
    pages: Vec<usize>,
    lower: Bound,
    upper: Option<Bound>,
}

impl SlabPlan {
    /// The keys that the slab takes from one of its pages, which begins before `upper` and ends at or past `lower`.
    fn keys_of(&self, page: &Page) -> RangeInclusive<u64> {
        let greatest = self.upper.map_or(u64::MAX, |(key, sequence)| key - u64::from(page.sequence >= sequence));
        self.lower.0 + u64::from(page.sequence < self.lower.1)..=greatest
    }
}

/// The slabs of a partition, in order.
pub struct Slabs {
    sorted: Sorted,
    unread: Range<usize>,
    /// Pages that began in an earlier slab and reach into this one.
    carried: Vec<usize>,
    words: usize,
}

impl Iterator for Slabs {
    type Item = SlabPlan;

    fn next(&mut self) -> Option<SlabPlan> {
        let all = &self.sorted.0.pages;
        let start_of = |unread: &Range<usize>| all[unread.clone()].first().map(|page| (page.first, page.sequence));
        let lower = start_of(&self.unread)?;
        let mut pages = std::mem::take(&mut self.carried);
        // Carried pages are read twice, so new ones must outnumber them.
        let (fewest, mut words) = (pages.len() * 4, 0);
        for page in self.unread.by_ref() {
            pages.push(page);
            words += all[page].words as usize;
            if words >= self.words && pages.len() >= fewest {
                break;
            }
        }
        let upper = start_of(&self.unread);
        pages.sort_unstable_by_key(|&page| all[page].sequence);
        let reaches_on = |&page: &usize| upper.is_some_and(|upper| (all[page].last, all[page].sequence) >= upper);
        self.carried = pages.iter().copied().filter(reaches_on).collect();
        Some(SlabPlan { pages, lower, upper })
    }
}

/// Sorted records in memory. Reusing one saves allocations.
#[derive(Default)]
pub struct Slab {
    words: Vec<u64>,
    spare: Vec<u64>,
    packed: Vec<u8>,
    sorter: Sorter,
}

impl Slab {
    #[inline]
    pub fn records(&self) -> Records<'_> {
        Records::new(&self.words)
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }
}

/// Reads one partition in order, record by record or slab by slab.
pub struct Reader {
    slabs: Slabs,
    slab: Slab,
    at: usize,
}

impl Reader {
    /// Returns false at the partition's end.
    #[inline(always)]
    fn ensure_loaded(&mut self) -> Result<bool> {
        if self.at < self.slab.words.len() { Ok(true) } else { self.load_next() }
    }

    #[cold]
    fn load_next(&mut self) -> Result<bool> {
        self.at = 0;
        let Some(plan) = self.slabs.next() else {
            self.slab = Slab::default();
            return Ok(false);
        };
        // A slab is never empty: it holds at least the first record of its first new page.
        self.slabs.sorted.load(&plan, &mut self.slab).map(|()| true)
    }

    /// The next record, without moving past it.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Option<&[u64]>> {
        Ok(self.ensure_loaded()?.then(|| &self.slab.words[self.at..self.at + length(self.slab.words[self.at + 1])]))
    }

    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<&[u64]>> {
        Ok(self.ensure_loaded()?.then(|| {
            let start = self.at;
            self.at += length(self.slab.words[start + 1]);
            &self.slab.words[start..self.at]
        }))
    }

    /// As [`Reader::next_slab`], without moving past the records.
    #[inline(always)]
    pub fn peek_slab(&mut self) -> Result<&[u64]> {
        self.ensure_loaded().map(|_| &self.slab.words[self.at..])
    }

    /// Moves past whole records at the start of [`Reader::peek_slab`].
    #[inline(always)]
    pub fn skip(&mut self, words: usize) {
        self.at += words;
    }

    /// All the records that are in memory now, or the next slab's. Empty at the partition's end.
    pub fn next_slab(&mut self) -> Result<&[u64]> {
        self.ensure_loaded()?;
        let start = std::mem::replace(&mut self.at, self.slab.words.len());
        Ok(&self.slab.words[start..])
    }
}
