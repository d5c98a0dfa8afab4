//! What the fuzz targets run. `cargo test` runs the same code on the inputs in `corpus/` and `regressions/`.

mod harness;

pub use harness::{Harness, TARGETS};

/// Works on the fuzzer's own thread: on inputs this small, waking another takes longer than the work.
pub fn single_threaded(target: &str) -> Harness {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool so far");
    Harness::new(target)
}

/// The body of the target of this name.
#[macro_export]
macro_rules! target {
    ($name:literal) => {
        static HARNESS: std::sync::LazyLock<$crate::Harness> =
            std::sync::LazyLock::new(|| $crate::single_threaded($name));
        libfuzzer_sys::fuzz_target!(|input: &[u8]| HARNESS.run(input));
    };
}
