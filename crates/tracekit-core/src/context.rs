//! What one job shares: the memory budget, the scratch folder, the policy on damage, and progress.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::ordered::lock;
use crate::{Error, ErrorKind, Findings, Result};

/// Settings and shared counters. Clones share the budget.
#[derive(Clone, Debug)]
pub struct Context {
    memory: usize,
    reserved: Arc<AtomicUsize>,
    scratch: PathBuf,
    salvage: bool,
    progress: Progress,
}

impl Default for Context {
    fn default() -> Self {
        Self::new(Self::DEFAULT_MEMORY, std::env::temp_dir(), false, Progress::default())
    }
}

impl Context {
    /// Leaves room under 512 MiB for definitions, and for what the allocator keeps.
    pub const DEFAULT_MEMORY: usize = 256 << 20;

    pub fn new(memory: usize, scratch: PathBuf, salvage: bool, progress: Progress) -> Self {
        Self { memory, reserved: Arc::default(), scratch, salvage, progress }
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn salvage(&self) -> bool {
        self.salvage
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// How large one thread's working buffer should be. Output must never depend on it.
    pub fn buffer_bytes(&self) -> usize {
        (self.memory / 16 / rayon::current_num_threads()).clamp(128 << 10, 2 << 20)
    }

    /// When salvaging, turns damage into a finding so that the caller can skip past it. Otherwise returns it.
    pub fn tolerate(&self, error: Error, findings: &mut Findings) -> Result<()> {
        if self.salvage && error.kind() == ErrorKind::Damaged { findings.note_damage(error) } else { Err(error) }
    }

    /// Takes from what the threads' buffers leave of the budget, unless that is spent.
    pub(crate) fn reserve(&self, bytes: usize) -> bool {
        // A thread fills a few spools at once, and sorts and packs what it has for each.
        const BUFFERS_A_THREAD: usize = 6;
        let for_threads = rayon::current_num_threads() * BUFFERS_A_THREAD * self.buffer_bytes();
        // A small trace needs no scratch file, however many threads there are.
        let most = self.memory.saturating_sub(for_threads).max(self.memory / 8);
        let grown = |held: usize| held.checked_add(bytes).filter(|&total| total <= most);
        self.reserved.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    /// As [`Context::reserve`], for what must stay in memory even past the budget.
    pub(crate) fn charge(&self, bytes: usize) {
        self.reserved.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes, Relaxed);
    }
}

/// Watches and cancels a job from another thread. Clones refer to the same job.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    phase: Mutex<&'static str>,
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// What the job is doing, such as `reading`. Empty before it starts.
    pub fn phase(&self) -> &'static str {
        *lock(&self.0.phase)
    }

    /// How much of the current phase is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        (self.0.done.load(Relaxed) as f64 / self.0.total.load(Relaxed).max(1) as f64).min(1.0)
    }

    /// Makes the job stop soon with [`ErrorKind::Cancelled`], leaving no output.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    #[doc(hidden)]
    pub fn begin(&self, phase: &'static str, total: u64) {
        *lock(&self.0.phase) = phase;
        self.0.done.store(0, Relaxed);
        self.0.total.store(total, Relaxed);
    }

    /// Counts work as done, and fails if the job was cancelled. Every long loop calls it now and then.
    #[doc(hidden)]
    pub fn advance(&self, done: u64) -> Result<()> {
        if done > 0 {
            self.0.done.fetch_add(done, Relaxed);
        }
        if self.0.cancelled.load(Relaxed) { Err(Error::new(ErrorKind::Cancelled, "interrupted")) } else { Ok(()) }
    }
}
