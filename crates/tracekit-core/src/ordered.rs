//! Parallel work whose results, and errors, keep their order.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::{Error, Result};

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

/// Runs a stream through three stages: `take` and `commit` one item at a time and in order, `work` in parallel.
///
/// Each thread carries one reusable `S` through all three, so memory is one `S` a thread. `take` loads the next
/// item into it, or returns false at the end. The stages must not use rayon: they run on threads of their own,
/// which wait for their turn.
pub fn pipeline<S>(
    state: impl Fn() -> S + Sync,
    take: impl FnMut(&mut S) -> Result<bool> + Send,
    work: impl Fn(&mut S) -> Result<()> + Sync,
    commit: impl FnMut(&mut S) -> Result<()> + Send,
) -> Result<()> {
    let input = Mutex::new(Input { take, taken: 0, ended: false });
    let output = Mutex::new(Output { commit, committed: 0, stopped: false, error: None });
    let turn = Condvar::new();
    let run = || {
        let _wake_others_on_panic = OnDrop(|| {
            if std::thread::panicking() {
                lock(&output).stopped = true;
                turn.notify_all();
            }
        });
        let mut state = state();
        loop {
            let Some((ticket, taken)) = lock(&input).next(&mut state) else { return };
            let worked = taken.and_then(|()| work(&mut state));
            let waiting = |output: &mut Output<_>| output.committed != ticket && !output.stopped;
            let mut output = turn.wait_while(lock(&output), waiting).unwrap_or_else(PoisonError::into_inner);
            if output.stopped {
                return;
            }
            output.error = worked.and_then(|()| (output.commit)(&mut state)).err();
            output.stopped = output.error.is_some();
            output.committed += 1;
            turn.notify_all();
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..rayon::current_num_threads() {
            // With fewer threads than asked for, the work still gets done.
            drop(std::thread::Builder::new().spawn_scoped(scope, run));
        }
        run();
    });
    output.into_inner().unwrap_or_else(PoisonError::into_inner).error.map_or(Ok(()), Err)
}

struct Input<F> {
    take: F,
    taken: u64,
    ended: bool,
}

impl<F> Input<F> {
    fn next<S>(&mut self, state: &mut S) -> Option<(u64, Result<()>)>
    where
        F: FnMut(&mut S) -> Result<bool>,
    {
        let taken = if self.ended { Ok(false) } else { (self.take)(state) };
        self.ended = !matches!(taken, Ok(true));
        self.taken += 1;
        (!matches!(taken, Ok(false))).then(|| (self.taken - 1, taken.map(drop)))
    }
}

struct Output<F> {
    commit: F,
    committed: u64,
    stopped: bool,
    error: Option<Error>,
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
