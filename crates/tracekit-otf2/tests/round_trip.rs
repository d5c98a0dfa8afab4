//! The model through the writer and the reader.

use proptest::prelude::*;
use tempfile::TempDir;
use tracekit_core::staging::Destination;
use tracekit_core::{Context, Detail, Findings, Input, Timeline};
use tracekit_otf2::Reader;
use tracekit_testkit::{Facts, Script, Shape, proptest_config, valid_trace};

struct Trip {
    back: Timeline,
    written: Findings,
    _folder: TempDir,
}

fn trip(script: &Script) -> Trip {
    let folder = tempfile::tempdir().unwrap();
    let anchor = folder.path().join("x.otf2");
    let written = tracekit_otf2::write(&script.timeline(), &Destination::new(&anchor)).unwrap().findings;
    let back = Reader::open(&anchor, &Context::default()).unwrap().timeline(Detail::Everything).unwrap();
    Trip { back, written, _folder: folder }
}

proptest! {
    #![proptest_config(proptest_config(48))]

    #[test]
    fn valid_traces_come_back_whole_and_without_findings(script in valid_trace(Shape::default())) {
        let trip = trip(&script);
        prop_assert_eq!(Facts::of(&trip.back), Facts::of(&script.timeline()));
        prop_assert_eq!(trip.back.definitions(), &script.definitions);
        prop_assert!(trip.written.is_empty() && trip.back.findings().is_empty());
    }
}
