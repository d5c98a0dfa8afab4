//! Archives that libotf2 wrote, against what `otf2-print` shows of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tracekit_core::staging::Destination;
use tracekit_core::{Context, Detail, Input};
use tracekit_otf2::Reader;
use tracekit_testkit::{Facts, testdata};

/// The anchor and the `expected.json` of each archive that has one.
fn cases() -> Vec<(PathBuf, Value)> {
    let case = |folder: PathBuf| {
        let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).ok()?).unwrap();
        Some((folder.join(expected["trace"].as_str().unwrap()), expected))
    };
    let cases: Vec<_> =
        fs::read_dir(testdata("otf2")).unwrap().filter_map(|entry| case(entry.unwrap().path())).collect();
    assert!(cases.len() > 20);
    cases
}

fn open(anchor: &Path) -> Reader {
    Reader::open(anchor, &Context::default()).unwrap()
}

#[test]
fn calls_and_messages_are_those_of_otf2_print() {
    for (anchor, expected) in cases() {
        let Some(regions) = expected["regions"].as_object() else { continue };
        let facts = Facts::of(&open(&anchor).timeline(Detail::EVERYTHING).unwrap());
        for (name, totals) in regions {
            // The reference counts `MPI_Init_thread` as `MPI_Init`.
            let calls = facts.calls.iter().filter(|call| call.name.replace("MPI_Init_thread", "MPI_Init") == *name);
            assert_eq!(json!(calls.clone().count()), totals[0], "{anchor:?}: calls of {name}");
            // Calls are sorted by location and start, and a recursive call adds no time.
            let (mut inclusive, mut covered) = (0, ((0, 0), 0));
            for call in calls.clone() {
                let from = if covered.0 == call.place { call.begin.max(covered.1) } else { call.begin };
                inclusive += call.end.saturating_sub(from);
                covered = (call.place, call.end.max(from));
            }
            // Each time is rounded here, and only the sum there.
            let error = inclusive.abs_diff(totals[1].as_u64().unwrap());
            assert!(error <= calls.count() as u64, "{anchor:?}: {name} is off by {error} ns");
        }
        if let Some(expected) = expected.get("pairs") {
            let mut pairs = BTreeMap::<_, (u64, u64)>::new();
            for message in &facts.messages {
                let (count, bytes) = pairs.entry((message.sender, message.receiver)).or_default();
                (*count, *bytes) = (*count + 1, *bytes + message.bytes);
            }
            let pairs: Vec<_> =
                pairs.iter().map(|(pair, totals)| json!([pair.0, pair.1, totals.0, totals.1])).collect();
            assert_eq!(&json!(pairs), expected, "{anchor:?}");
        }
    }
}

#[test]
fn a_copy_has_the_bytes_that_libotf2_wrote() {
    for (anchor, _) in cases() {
        let (folder, reader) = (tempfile::tempdir().unwrap(), open(&anchor));
        reader.copy(&Destination::new(folder.path().join(anchor.file_name().unwrap()))).unwrap();
        for original in reader.metadata().unwrap().files {
            let copy = folder.path().join(original.strip_prefix(anchor.parent().unwrap()).unwrap());
            assert!(fs::read(&copy).unwrap() == fs::read(&original).unwrap(), "{original:?} differs");
        }
    }
}
