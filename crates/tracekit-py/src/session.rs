//! Runs work on a trace without the GIL, and stops it when Python is interrupted.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tracekit::{OpenOptions, Progress, Trace};

use crate::error::failure;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// An opened trace, which its selections share.
pub(crate) struct Session {
    pub(crate) path: PathBuf,
    options: OpenOptions,
    /// Cancelling is for good, so an interrupt empties this and the next call opens the trace again.
    opened: Mutex<Option<(Trace, Progress)>>,
}

impl Session {
    pub(crate) fn new(path: PathBuf, options: OpenOptions) -> Self {
        Self { path, options, opened: Mutex::default() }
    }

    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Trace) -> tracekit::Result<T> + Send,
    ) -> PyResult<T> {
        let result = py.detach(|| match self.opened() {
            Ok((trace, progress)) => interruptibly(
                || work(trace),
                || {
                    *lock(&self.opened) = None;
                    progress.cancel();
                },
            ),
            Err(error) => Ok(Err(error)),
        });
        result?.map_err(|error| failure(py, &error))
    }

    fn opened(&self) -> tracekit::Result<(Trace, Progress)> {
        let mut slot = lock(&self.opened);
        if let Some(opened) = &*slot {
            return Ok(opened.clone());
        }
        let progress = Progress::default();
        let trace = self.options.clone().progress(&progress).open(&self.path)?;
        Ok(slot.insert((trace, progress)).clone())
    }
}

/// Python handles signals only on its main thread, so the work goes to another while this one watches.
fn interruptibly<T: Send>(work: impl FnOnce() -> T + Send, cancel: impl FnOnce()) -> PyResult<T> {
    std::thread::scope(|scope| {
        let (running, watch) = mpsc::channel::<()>();
        let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
            let _hangs_up_at_the_end = running;
            work()
        })?;
        while watch.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if let Some(Err(interrupt)) = Python::try_attach(|py| py.check_signals()) {
                cancel();
                return Err(interrupt);
            }
        }
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
