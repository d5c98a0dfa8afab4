//! From a writer's buffers to stored pages.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::pack::Packer;
use super::sort::Sorter;
use super::store::Store;
use super::words::Words;
use super::{CACHED_WORDS, Page, Records, Sorted};
use crate::ordered::lock;
use crate::{Context, Result};

/// The pages that a spool has so far.
pub(super) struct Shelf {
    store: Arc<Store>,
    pages: Mutex<Vec<Page>>,
    pub(super) partitions: usize,
}

impl Shelf {
    pub(super) fn new(context: &Context, partitions: usize) -> Self {
        Self { store: Arc::new(Store::new(context)), pages: Mutex::default(), partitions }
    }

    pub(super) fn seal(&self, buckets: usize) -> Sorted {
        let pages = std::mem::take(&mut *lock(&self.pages));
        Sorted::new(Arc::clone(&self.store).seal(), pages, buckets)
    }

    /// Small pages keep slabs, and readers of many partitions, small. Large ones keep the index of a huge spool small.
    fn page_words(&self) -> usize {
        let affordable = self.store.context().memory() / 16 / self.partitions.max(1);
        (self.store.bytes_on_disk() as usize >> 20).max(affordable.clamp(128, 1024)).min(8192)
    }
}

/// Whose records some buffers hold.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub(super) order: u64,
    /// The number of the writer's next page.
    pub(super) page: u32,
    pub(super) first_bucket: usize,
}

/// Records by bucket, and the working space to make pages of them.
#[derive(Default)]
pub(super) struct Buffers {
    pub(super) buckets: Vec<Words>,
    sorter: Sorter,
    sorted: Words,
    packer: Packer,
    /// The least key of the records that were shelved last.
    least_key: u64,
    /// How often a larger buffer would have made better pages.
    doublings: u32,
}

/// A page before it has an address.
struct Cut {
    bucket: usize,
    words: usize,
    bytes: Range<usize>,
    first: u64,
    last: u64,
}

impl Buffers {
    /// Says that the next records have nothing to do with the last.
    pub(super) fn begin_stream(&mut self) {
        self.least_key = 0;
    }

    /// How much to hold before shelving it.
    pub(super) fn worthwhile_words(&self) -> usize {
        CACHED_WORDS << self.doublings
    }

    /// A small buffer serves records that come nearly in order, and to few partitions. Others would make short runs,
    /// which are slow to merge, or small pages.
    fn judge_size(&mut self, cuts: &[Cut], page_words: usize) {
        const MOST_DOUBLINGS: u32 = 8;
        let words: usize = cuts.iter().map(|cut| cut.words).sum();
        let least_key = cuts.iter().map(|cut| cut.first).min().unwrap_or(0);
        let goes_back = least_key < std::mem::replace(&mut self.least_key, least_key);
        if words >= self.worthwhile_words() && (goes_back || words < cuts.len() * page_words / 2) {
            self.doublings = MOST_DOUBLINGS.min(self.doublings + 1);
        }
    }

    /// Empties the buckets, and returns the number of the writer's next page.
    pub(super) fn shelve(&mut self, shelf: &Shelf, label: Label) -> Result<u32> {
        let context = shelf.store.context();
        context.progress().advance(0)?;
        let (page_words, mut cuts) = (shelf.page_words(), Vec::new());
        self.packer.used = 0;
        for (bucket, words) in (label.first_bucket..).zip(&self.buckets) {
            let (cuts_before, bytes_before) = (cuts.len(), self.packer.used);
            if !cut_pages(words, page_words, bucket, &mut self.packer, &mut cuts) {
                cuts.truncate(cuts_before);
                (self.packer.used, self.sorted.used) = (bytes_before, 0);
                let keys = Records::new(words).map(|record| record[0]);
                let (least, greatest) = keys.fold((u64::MAX, 0), |span, key| (span.0.min(key), span.1.max(key)));
                self.sorter.sort(words, least..=greatest).append_to(&mut self.sorted);
                cut_pages(&self.sorted, page_words, bucket, &mut self.packer, &mut cuts);
            }
        }
        self.judge_size(&cuts, page_words);
        let (address, next_page) = (shelf.store.append(self.packer.packed())?, label.page + cuts.len() as u32);
        shelf.store.charge(cuts.len() * size_of::<Page>());
        lock(&shelf.pages).extend(cuts.into_iter().zip(label.page..).map(|(cut, number)| {
            let Cut { bucket, words, bytes, first, last } = cut;
            let (sequence, partition) = ((label.order, number), bucket as u32);
            let (address, packed_bytes) = (address.plus(bytes.start), bytes.len() as u32);
            Page { first, last, sequence, partition, address, words: words as u32, packed_bytes }
        }));
        // A writer that visits one partition after another would otherwise keep a full buffer for each.
        let oversized = 8 * self.buckets.iter().map(Words::capacity).sum::<usize>() > 4 * context.buffer_bytes();
        self.buckets.iter_mut().for_each(|words| if oversized { *words = Words::default() } else { words.clear() });
        Ok(next_page)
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
