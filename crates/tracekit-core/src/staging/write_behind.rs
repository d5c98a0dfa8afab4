//! Keeps a large output file from filling the page cache.
//!
//! Left alone, the kernel takes fresh memory for every page written. That pushes the input out of the cache, and is
//! slow in a virtual machine whose host has to supply the pages: a conversion to Paraver then takes over twice as
//! long as when the same few pages are used again.
//!
//! All of it is a hint. Where it cannot be given, or the disk does not keep up, the file is cached as usual.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

/// A file of up to this size stays in the cache for whoever opens it next.
const SMALL_FILE_BYTES: u64 = 32 << 20;
/// How much is sent to the disk at once. Closing the file waits for at most one step.
const STEP_BYTES: u64 = 8 << 20;

/// Follows a file that grows at its end. Dropping it stops that.
#[derive(Default)]
pub(super) struct WriteBehind {
    growth: Arc<Growth>,
    /// A thread outside the pool, since it waits for the disk. `None` while the file is small.
    follower: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Growth {
    written_bytes: AtomicU64,
    has_ended: AtomicBool,
}

impl WriteBehind {
    /// Says that `file` has grown by that much.
    pub(super) fn add(&mut self, file: &File, bytes: u64) {
        let before = self.growth.written_bytes.fetch_add(bytes, Relaxed);
        let after = before + bytes;
        if after <= SMALL_FILE_BYTES || after / STEP_BYTES == before / STEP_BYTES {
            return;
        }
        match &self.follower {
            Some(follower) => follower.thread().unpark(),
            None => self.follower = self.start(file).ok(),
        }
    }

    fn start(&self, file: &File) -> std::io::Result<JoinHandle<()>> {
        let file = file.try_clone()?;
        let growth = Arc::clone(&self.growth);
        thread::Builder::new().spawn(move || follow(&file, &growth))
    }
}

impl Drop for WriteBehind {
    fn drop(&mut self) {
        self.growth.has_ended.store(true, Relaxed);
        if let Some(follower) = self.follower.take() {
            follower.thread().unpark();
            let _ = follower.join();
        }
    }
}

fn follow(file: &File, growth: &Growth) {
    let mut sent_bytes = 0;
    while !growth.has_ended.load(Relaxed) {
        if sent_bytes + STEP_BYTES <= growth.written_bytes.load(Relaxed) {
            sent_bytes += STEP_BYTES;
            release(file, sent_bytes);
        } else {
            thread::park();
        }
    }
}

/// Starts writing the first `bytes` to the disk, and frees the pages among them that are there already.
#[cfg(target_os = "linux")]
fn release(file: &File, bytes: u64) {
    use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
    let _ = posix_fadvise(file, 0, bytes as _, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
}

#[cfg(not(target_os = "linux"))]
fn release(_: &File, _: u64) {}
