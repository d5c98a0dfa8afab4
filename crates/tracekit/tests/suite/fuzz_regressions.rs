//! Replays the fuzzers' inputs. The harness asserts that output reads back, and any panic fails the test.

#![cfg(all(feature = "nsys", feature = "perfetto", feature = "report"))]

#[path = "../../../../fuzz/src/harness.rs"]
mod harness;

use std::path::Path;

use harness::{Harness, TARGETS};

fn inputs(kind: &str, target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz").join(kind).join(target);
    folder.read_dir().into_iter().flatten().map(|input| std::fs::read(input.unwrap().path()).unwrap()).collect()
}

#[test]
fn each_targets_corpus_and_past_finds_are_survived() {
    for target in TARGETS {
        let harness = Harness::new(target.name);
        let corpus = inputs("corpus", target.name);
        assert!(!corpus.is_empty(), "{} has no corpus", target.name);
        corpus.iter().chain(&inputs("regressions", target.name)).for_each(|input| harness.run(input));
    }
}

#[test]
fn seeds_cut_in_half_are_survived() {
    for target in TARGETS {
        let harness = Harness::new(target.name);
        // One step for each file, and another for the next.
        let seeds = harness.seeds();
        let steps = target.steps.len();
        for (file, seeds) in seeds.chunks(steps).enumerate() {
            let seed = &seeds[file % steps];
            harness.run(&seed[..seed.len() / 2 + 1]);
        }
    }
}
