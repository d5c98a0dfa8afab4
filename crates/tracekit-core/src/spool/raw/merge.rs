//! From the pages of a slab to its sorted records.
//!
//! A slab of many runs is far larger than the cache. So it is merged a window of keys at a time, with every page
//! unpacked only as far as the window reaches.

use super::Records;
use super::pack::Unpacker;
use super::read::{SlabPlan, Sorted};
use super::sort::{InOrder, Sorter};
use super::words::Words;
use crate::Result;

/// With the sort's entries and whatever is made of it, a window should fit the second-level cache.
const WINDOW_WORDS: usize = 8 << 10;
/// Each window looks at every page, which must not outweigh its records.
const WINDOW_WORDS_A_PAGE: usize = 16;

/// Sorted records in memory. Reusing one saves allocations.
#[derive(Default)]
pub struct Slab {
    words: Words,
    /// The pages that were on disk.
    packed: Vec<u8>,
    window: Window,
}

impl Slab {
    #[inline]
    pub fn records(&self) -> Records<'_> {
        Records::new(&self.words)
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.words
    }
}

impl Sorted {
    /// Replaces the content of `slab` with the sorted records that `plan` covers.
    pub fn load(&self, plan: &SlabPlan, slab: &mut Slab) -> Result<()> {
        let Slab { words, packed, window } = slab;
        let mut pages = self.open_pages(plan, packed, words)?;
        if pages.is_sorted_by(|one, next| one.greatest <= next.key()) {
            pages.iter_mut().for_each(|page| page.unpack_until(u64::MAX, words));
        } else {
            window.merge(pages, |records| records.append_to(words));
        }
        Ok(())
    }

    /// Visits the sorted records that `plan` covers, some at a time, and returns their bytes. It spares the copy
    /// that [`Sorted::load`] makes. `space` is left empty.
    pub fn visit(&self, plan: &SlabPlan, space: &mut Slab, mut visit: impl FnMut(InOrder<'_>)) -> Result<u64> {
        let (Slab { words, packed, window }, mut bytes) = (space, 0);
        window.merge(self.open_pages(plan, packed, words)?, |records| {
            bytes += records.bytes();
            visit(records);
        });
        Ok(bytes)
    }

    /// The pages that have records in the slab, each at its first. Leaves `space` empty.
    fn open_pages<'a>(
        &'a self,
        plan: &SlabPlan,
        packed: &'a mut Vec<u8>,
        space: &mut Words,
    ) -> Result<Vec<Unpacker<'a>>> {
        self.context().progress().advance(0)?;
        let stored =
            self.store().read(self.pages_of(plan).map(|page| (page.address, page.packed_bytes as usize)), packed)?;
        let open = self.pages_of(plan).zip(stored).filter_map(|(page, bytes)| {
            let wanted = plan.keys_of(page);
            let mut page = Unpacker::new(bytes, page, page.last.min(*wanted.end()));
            if page.key() < *wanted.start() {
                page.skip_until(wanted.start() - 1, space);
            }
            (page.words_left() > 0).then_some(page)
        });
        let open = open.collect();
        space.used = 0;
        Ok(open)
    }
}

#[derive(Default)]
struct Window {
    words: Words,
    sorter: Sorter,
}

impl Window {
    /// Each window's span of keys is guessed from how full the last one was. At worst it holds the whole slab.
    fn merge(&mut self, mut pages: Vec<Unpacker<'_>>, mut visit: impl FnMut(InOrder<'_>)) {
        let least_key = |pages: &[Unpacker<'_>]| pages.iter().map(Unpacker::key).min();
        let greatest = pages.iter().map(|page| page.greatest).max().unwrap_or(0);
        let wanted_words = WINDOW_WORDS.max(WINDOW_WORDS_A_PAGE * pages.len());
        let rescale = |span: u64, words: usize| (span as f64 * wanted_words as f64 / words as f64) as u64;
        let all_words = pages.iter().map(Unpacker::words_left).sum();
        let mut span = rescale(greatest - least_key(&pages).unwrap_or(0), all_words);
        while let Some(first) = least_key(&pages) {
            let last = first.saturating_add(span).min(greatest);
            self.words.used = 0;
            pages.retain_mut(|page| {
                if page.key() <= last {
                    page.unpack_until(last, &mut self.words);
                }
                page.words_left() > 0
            });
            visit(self.sorter.sort(&self.words, first..=last));
            span = rescale(span.saturating_add(1), self.words.len().max(wanted_words / 4));
        }
    }
}
