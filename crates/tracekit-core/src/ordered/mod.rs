//! Parallel work whose results, and errors, keep their order.

mod errand;
mod pipeline;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use errand::Errand;
pub use pipeline::{bounded_pipeline, pipeline, usual_items};
use rayon::prelude::*;

use crate::Result;

/// Maps in parallel. Of several errors the first in order wins, whichever happened first.
pub fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> Result<T> + Sync) -> Result<Vec<T>> {
    let first_failed = AtomicUsize::new(usize::MAX);
    let attempt = |(index, item): (usize, &I)| {
        (index < first_failed.load(Relaxed)).then(|| {
            work(item).inspect_err(|_| {
                first_failed.fetch_min(index, Relaxed);
            })
        })
    };
    let results: Vec<_> = items.par_iter().with_max_len(1).enumerate().map(attempt).collect();
    results.into_iter().flatten().collect()
}

/// Cuts `0..count` into enough ranges to keep every thread busy. Output must not depend on the cuts.
pub fn ranges(count: usize) -> Vec<Range<usize>> {
    let size = count.div_ceil(rayon::current_num_threads() * 32).max(1);
    (0..count).step_by(size).map(|start| start..count.min(start + size)).collect()
}

/// Whether one thread would still be at a part of this size long after the others have shared out the rest.
pub(crate) fn holds_up_others(bytes: u64, total_bytes: u64) -> bool {
    const WORTH_SHARING: u64 = 4 << 20;
    // Each such part is read ahead, outside the memory budget. This keeps them to six on any machine.
    const MOST_THREADS: usize = 8;
    let threads = rayon::current_num_threads().min(MOST_THREADS) as u64;
    bytes >= WORTH_SHARING && bytes * threads > total_bytes / 4 * 5
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use tracekit_testkit::with_threads;

    use super::*;

    #[test]
    fn few_parts_are_read_ahead_however_many_threads_there_are() {
        const PART: u64 = 1 << 30;
        let most_equal_parts =
            |threads| with_threads(threads, || (1..200).filter(|parts| holds_up_others(PART, parts * PART)).count());
        assert_eq!([1, 2, 4, 8, 100].map(most_equal_parts), [0, 1, 3, 6, 6]);
    }
}
