//! Work that an idle thread may do ahead of time.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use super::lock;

/// A job on offer to the pool. If no thread has begun it when its result is needed, the owner does it, so the owner
/// never waits for a thread to become free.
pub(crate) struct Errand<T>(Arc<Mutex<Option<Stage<T>>>>);

enum Stage<T> {
    Offered(Box<dyn FnOnce() -> T + Send>),
    Done(std::thread::Result<T>),
}

impl<T: Send + 'static> Errand<T> {
    /// The job must not use rayon, since it runs under a lock.
    pub(crate) fn offer(job: impl FnOnce() -> T + Send + 'static) -> Self {
        let stage = Arc::new(Mutex::new(Some(Stage::Offered(Box::new(job)))));
        let shared = Arc::clone(&stage);
        rayon::spawn(move || {
            let mut stage = lock(&shared);
            if let Some(Stage::Offered(job)) = stage.take() {
                *stage = Some(Stage::Done(catch_unwind(AssertUnwindSafe(job))));
            }
        });
        Self(stage)
    }

    pub(crate) fn collect(self) -> T {
        let stage = lock(&self.0).take();
        match stage {
            Some(Stage::Offered(job)) => job(),
            Some(Stage::Done(result)) => result.unwrap_or_else(|panic| resume_unwind(panic)),
            None => unreachable!("only the owner leaves an errand empty"),
        }
    }
}

impl<T> Drop for Errand<T> {
    /// No job outlives its owner, nor keeps what it holds of the memory budget.
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}
