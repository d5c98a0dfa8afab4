//! What the fuzz targets run. `cargo test` runs the same code on the inputs in `regressions/`.

mod harness;

pub use harness::{Harness, TARGETS};

/// The body of the target of this name.
#[macro_export]
macro_rules! target {
    ($name:literal) => {
        static HARNESS: std::sync::LazyLock<$crate::Harness> = std::sync::LazyLock::new(|| $crate::Harness::new($name));
        libfuzzer_sys::fuzz_target!(|input: &[u8]| HARNESS.run(input));
    };
}
