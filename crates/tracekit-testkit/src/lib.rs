//! Support for the tests of the other crates.

mod facts;
mod generate;
mod same_run;
mod script;

use std::path::{Path, PathBuf};

pub use facts::{Call, CollectiveFact, Facts, LinkFact, MessageFact, links};
pub use generate::{Shape, valid_trace};
use proptest::test_runner::{Config, RngSeed};
pub use same_run::{activity_times, assert_same_run, event_counts};
pub use script::{Script, Thread};
use tracekit_core::{Context, Progress};

/// Seeded, and leaves no regression files behind.
pub fn proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20_261_225), failure_persistence: None, ..Config::default() }
}

/// A path under the project's `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(path)
}

/// A context that spills everything to disk.
pub fn tiny_context() -> Context {
    Context::new(0, std::env::temp_dir(), false, Progress::default())
}

pub fn salvaging_context() -> Context {
    Context::new(Context::DEFAULT_MEMORY, std::env::temp_dir(), true, Progress::default())
}

pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a thread pool").install(work)
}
