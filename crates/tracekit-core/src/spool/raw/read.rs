//! The index of a finished spool, and how it is cut into slabs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rayon::prelude::*;

use super::store::Sealed;
use super::{FAN_IN, Page};
use crate::{Context, ordered};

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
    bytes: u64,
}

impl Sorted {
    pub(super) fn new(store: impl Into<Arc<Sealed>>, mut pages: Vec<Page>, partitions: usize) -> Self {
        pages.par_sort_unstable_by_key(|page| (page.partition, page.first, page.sequence));
        let mut starts = vec![0; partitions + 1];
        pages.iter().for_each(|page| starts[page.partition as usize + 1] += 1);
        (0..partitions).for_each(|partition| starts[partition + 1] += starts[partition]);
        Self(Arc::new(Index { store: store.into(), bytes: bytes_of(&pages), pages, starts }))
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
        bytes_of(self.pages(partition))
    }

    /// Cuts a partition into slabs of roughly `bytes`. Where the cuts fall varies from run to run.
    pub fn slabs(&self, partition: usize, bytes: usize) -> Slabs {
        Slabs { sorted: self.clone(), unread: self.page_range(partition), carried: Vec::new(), words: bytes / 8 }
    }

    pub(super) fn store(&self) -> &Sealed {
        &self.0.store
    }

    pub(super) fn pages_of<'a>(&'a self, plan: &'a SlabPlan) -> impl Iterator<Item = &'a Page> + Clone {
        plan.pages.iter().map(|&page| &self.0.pages[page])
    }

    /// Whether reading the partition on one thread would hold up those that read the others.
    pub(super) fn is_heavy(&self, partition: usize) -> bool {
        ordered::holds_up_others(self.bytes(partition), self.0.bytes)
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

fn bytes_of(pages: &[Page]) -> u64 {
    pages.iter().map(|page| u64::from(page.words) * 8).sum()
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
    /// No record of the slab has a greater key, and none of a later slab has a smaller one.
    pub fn last_key(&self) -> u64 {
        self.upper.map_or(u64::MAX, |(key, _)| key)
    }

    /// The keys that the slab takes from one of its pages, which begins before `upper` and ends at or past `lower`.
    pub(super) fn keys_of(&self, page: &Page) -> RangeInclusive<u64> {
        let greatest = self.upper.map_or(u64::MAX, |(key, sequence)| key - u64::from(page.sequence >= sequence));
        self.lower.0 + u64::from(page.sequence < self.lower.1)..=greatest
    }
}

/// The slabs of a partition, in order.
pub struct Slabs {
    pub(super) sorted: Sorted,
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
