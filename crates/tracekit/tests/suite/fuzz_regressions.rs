#![cfg(all(feature = "perfetto", feature = "report"))]

#[path = "../../../../fuzz/src/harness.rs"]
mod harness;

use std::path::Path;

use harness::{Harness, TARGETS};

/// The harness asserts that output reads back, and any panic fails the test.
#[test]
fn inputs_that_the_fuzzer_found_and_cut_seeds_are_survived() {
    let regressions = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/regressions");
    let mut found = 0;
    for (target, _) in TARGETS {
        let harness = Harness::new(target);
        harness.seeds().iter().for_each(|seed| harness.run(&seed[..seed.len() / 2 + 1]));
        for input in regressions.join(target).read_dir().into_iter().flatten() {
            harness.run(&std::fs::read(input.unwrap().path()).unwrap());
            found += 1;
        }
    }
    assert!(found > 0, "no inputs under {}", regressions.display());
}
