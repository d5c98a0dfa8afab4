//! Salvaging an archive into another gives a valid one, or an error.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use tracekit_core::staging::Destination;
use tracekit_core::{Code, Context, Detail, EventKind, Input, LocationId, Result};
use tracekit_otf2::Reader;
use tracekit_testkit::{proptest_config, salvaging_context, testdata};

use crate::{picked_everywhere, read, read_case};

fn copy(from: &Path, context: &Context, to: &Path) -> Result<()> {
    Reader::open(from, context)?.copy(&Destination::new(to)).map(drop)
}

/// Fails on any damage.
fn read_strictly(anchor: &Path) -> Result<()> {
    let timeline = Reader::open(anchor, &Context::default())?.timeline(Detail::EVERYTHING)?;
    let mut locations = (0..timeline.definitions().locations.len() as u32).map(LocationId);
    locations.try_for_each(|location| timeline.scan(location, |_| Ok(())))
}

/// Copies an archive of `testdata` into `folder`. Returns its files, the anchor first.
fn editable(case: &str, folder: &Path) -> Vec<PathBuf> {
    let anchor = folder.join("original.otf2");
    copy(&testdata(case).join("traces.otf2"), &Context::default(), &anchor).unwrap();
    Reader::open(&anchor, &Context::default()).unwrap().metadata().unwrap().files
}

#[test]
fn an_archive_that_has_lost_every_location_is_not_copied() {
    let folder = tempfile::tempdir().unwrap();
    let damaged = testdata("small/damaged-otf2/traces.otf2");
    let error = copy(&damaged, &salvaging_context(), &folder.path().join("x.otf2")).unwrap_err();
    assert_eq!(error.message(), "no location is defined");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn times_that_the_model_cannot_hold_are_left_out_of_a_salvaged_copy() {
    let folder = tempfile::tempdir().unwrap();
    let (original, salvaged) = (testdata("otf2/made-every-record/traces.otf2"), folder.path().join("x.otf2"));
    assert!(read_strictly(&original).is_err());
    copy(&original, &salvaging_context(), &salvaged).unwrap();
    read_strictly(&salvaged).unwrap();
}

#[test]
fn bytes_after_the_end_of_an_event_file_are_reported_and_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let files = editable("otf2/made-ring", folder.path());
    let events = folder.path().join("original/0.evt");
    let (bytes, times) = (fs::read(&events).unwrap(), |timeline: &_| picked_everywhere(timeline, |time, _| Some(time)));
    for (appended, findings) in [(&bytes[..], 1), (b"x", 1), (&vec![0; 3 << 20], 1), (b"\r\n", 0)] {
        fs::write(&events, [&bytes, appended].concat()).unwrap();
        let timeline = read(&files[0]);
        assert_eq!(times(&timeline), times(&read_case("otf2/made-ring")));
        assert_eq!(timeline.findings().count(Code::TrailingData), findings);
    }
}

#[test]
fn a_receive_of_data_from_no_rank_has_an_unknown_sender() {
    let timeline = read_case("small/any-source");
    let receives = picked_everywhere(&timeline, |_, kind| matches!(kind, EventKind::Receive(_)).then_some(()));
    let counts = [Code::UnknownPeer, Code::NullPeer].map(|code| timeline.findings().count(code));
    assert_eq!((receives.len(), counts), (0, [1, 0]));
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    Cut,
    FlipBit(u8),
    ZeroTail,
    Remove,
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        2 => Just(Damage::Cut),
        8 => (0..8_u8).prop_map(Damage::FlipBit),
        2 => Just(Damage::ZeroTail),
        1 => Just(Damage::Remove),
    ]
}

fn inflict(damage: Damage, path: &Path, place: prop::sample::Index) {
    let Some(mut bytes) = fs::read(path).ok().filter(|bytes| !bytes.is_empty()) else { return };
    let at = place.index(bytes.len());
    match damage {
        Damage::Cut => bytes.truncate(at),
        Damage::FlipBit(bit) => bytes[at] ^= 1 << bit,
        Damage::ZeroTail => bytes[at..].fill(0),
        Damage::Remove => return fs::remove_file(path).unwrap(),
    }
    fs::write(path, bytes).unwrap();
}

proptest! {
    #![proptest_config(proptest_config(200))]

    #[test]
    fn whatever_the_damage_a_salvaged_copy_is_valid_or_refused_like_the_original(
        case in prop::sample::select(&["otf2/made-ring", "otf2/made-clock-skew", "small/cuda-scorep", "small/task-switch"]),
        damages in prop::collection::vec((damage(), any::<prop::sample::Index>(), any::<prop::sample::Index>()), 1..6),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let files = editable(case, folder.path());
        for (damage, file, place) in damages {
            inflict(damage, &files[file.index(files.len())], place);
        }
        let (context, salvaged) = (salvaging_context(), folder.path().join("salvaged.otf2"));
        let is_readable = Reader::open(&files[0], &context).and_then(|reader| reader.timeline(Detail::EVERYTHING)).is_ok();
        prop_assert_eq!(copy(&files[0], &context, &salvaged).is_ok(), is_readable);
        prop_assert_eq!(read_strictly(&salvaged).is_ok(), is_readable);
    }
}
