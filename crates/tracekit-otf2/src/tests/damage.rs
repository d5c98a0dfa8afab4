//! Archives that are cut short, incomplete or corrupt.

use proptest::prelude::*;
use tracekit_core::staging::Destination;
use tracekit_core::{Code, ErrorKind, Place};
use tracekit_testkit::{proptest_config, salvaging_context};

use super::*;
use crate::record::Fixed;
use crate::record::events::BufferFlush;
use crate::record::generate::{Age, Generate};

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn enters(timeline: &Timeline, location: u32) -> usize {
    events(timeline, location).unwrap().iter().filter(|event| matches!(event.kind, EventKind::Enter(_))).count()
}

/// The findings of reading a salvaged copy without salvaging.
fn findings_of_salvaged_copy(saved: &Saved) -> Vec<(&'static str, u64)> {
    let folder = tempfile::tempdir().unwrap();
    let layout = Layout::new(&folder.path().join("copy.otf2"));
    Reader::open(&saved.layout.anchor, &salvaging_context()).unwrap().copy(&Destination::new(&layout.anchor)).unwrap();
    findings(&Saved { layout, _folder: folder }.timeline())
}

#[test]
fn an_event_file_cut_anywhere_is_truncated_and_salvaging_keeps_its_whole_records() {
    let mut records = Records::with_ranks(1);
    records.calls(0, 2..8);
    let saved = records.save();
    let path = saved.layout.of_location(0, EVENTS);
    // Nothing reads the byte after the end mark.
    for length in (0..path.metadata().unwrap().len() as usize - 1).rev() {
        edit(&path, |bytes| bytes.truncate(length));
        let error = events(&saved.timeline(), 0).unwrap_err();
        let expected = (Some(Code::TruncatedFile), Some(&*path), Some(Place::Byte(length as u64)));
        assert_eq!((error.damage(), error.path(), error.place()), expected);
        let whole_records = length.saturating_sub(18) / 11;
        assert_eq!(enters(&saved.timeline_in(&salvaging_context()).unwrap(), 0), whole_records.div_ceil(2));
        assert_eq!(findings_of_salvaged_copy(&saved), [("unclosed-region", 1)][..whole_records % 2]);
    }
}

#[test]
fn damage_in_one_chunk_spares_the_others() {
    const CHUNK: usize = CHUNK_BYTES as usize;
    let mut records = Records::with_ranks(1);
    records.calls(0, 2..60_002);
    let no_header: fn(&mut Vec<u8>) = |bytes| bytes[CHUNK] = 9;
    let hole: fn(&mut Vec<u8>) = |bytes| bytes[CHUNK + 18..2 * CHUNK].fill(0);
    let wide_region: fn(&mut Vec<u8>) = |bytes| bytes[CHUNK + 28] = 7;
    let far_time: fn(&mut Vec<u8>) = |bytes| bytes[CHUNK + 26] = 0x7F;
    for damage in [no_header, hole, wide_region, far_time] {
        let saved = records.save();
        edit(&saved.layout.of_location(0, EVENTS), damage);
        let error = events(&saved.timeline(), 0).unwrap_err();
        assert_eq!(error.damage(), Some(Code::MalformedRecord));
        assert!(matches!(error.place(), Some(Place::Byte(offset)) if offset - CHUNK_BYTES <= 18));
        let lost = 30_000 - enters(&saved.timeline_in(&salvaging_context()).unwrap(), 0);
        assert!(lost.abs_diff(CHUNK / 22) <= 2, "{lost} calls were lost");
    }
}

#[test]
fn a_file_cut_at_the_end_of_a_chunk_is_truncated() {
    let mut records = Records::with_ranks(1);
    records.calls(0, 0..30_000);
    let saved = records.save();
    edit(&saved.layout.of_location(0, EVENTS), |bytes| bytes.truncate(CHUNK_BYTES as usize));
    assert_eq!(events(&saved.timeline(), 0).unwrap_err().damage(), Some(Code::TruncatedFile));
}

#[test]
fn a_missing_event_file_is_damage_only_if_the_location_had_events() {
    let mut records = Records::with_ranks(3);
    records.calls(0, 0..2);
    records.calls(1, 0..2);
    let saved = records.save();
    let path = |location, extension| saved.layout.of_location(location, extension);
    [path(0, DEFINITIONS), path(1, EVENTS), path(2, EVENTS)].iter().for_each(|path| fs::remove_file(path).unwrap());
    fs::write(path(77, EVENTS), "").unwrap();

    let metadata = Reader::open(&saved.layout.anchor, &Context::default()).unwrap().metadata().unwrap();
    assert_eq!((metadata.processes, metadata.missing), (3, vec![path(1, EVENTS)]));
    assert_eq!(enters(&saved.timeline(), 0), 1);
    assert_eq!(events(&saved.timeline(), 1).unwrap_err().damage(), Some(Code::MissingFile));
    let salvaged = saved.timeline_in(&salvaging_context()).unwrap();
    assert_eq!(findings(&salvaged), [("missing-file", 1), ("missing-companion", 1), ("stale-file", 1)]);
    assert_eq!(findings_of_salvaged_copy(&saved), [("missing-companion", 1)]);
}

#[test]
fn cut_definitions_are_salvaged_up_to_the_cut() {
    let mut records = Records::with_ranks(1);
    records.region(1, "lost", paradigm::USER, role::FUNCTION);
    records.calls(0, 0..2);
    records.event(0, 2, Enter { region: 1 });
    let saved = records.save();
    edit(&saved.layout.global_definitions(), |bytes| bytes.truncate(bytes.len() - 5));
    assert_eq!(
        saved.timeline_in(&Context::default()).err().and_then(|error| error.damage()),
        Some(Code::TruncatedFile)
    );
    let salvaged = saved.timeline_in(&salvaging_context()).unwrap();
    assert_eq!(
        (enters(&salvaged, 0), findings(&salvaged)),
        (1, vec![("truncated-file", 1), ("undefined-reference", 1)])
    );
    assert_eq!(findings_of_salvaged_copy(&saved), [("undefined-reference", 1)]);
}

#[test]
fn a_timer_resolution_of_zero_is_beyond_salvage() {
    let mut records = Records::with_ranks(1);
    records.clock(0, 0, 0);
    let error = records.save().timeline_in(&salvaging_context()).err().unwrap();
    assert_eq!(error.message(), "the timer resolution is 0 ticks per second");
}

#[test]
fn special_storage_is_refused_by_name() {
    for (offset, name) in [(28, "SION"), (29, "zlib")] {
        let saved = Records::with_ranks(1).save();
        edit(&saved.layout.anchor, |bytes| bytes[offset] = 2);
        let error = saved.timeline_in(&Context::default()).err().unwrap();
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains(name), "{error}");
    }
}

#[test]
fn a_name_shared_by_many_definitions_cannot_fill_the_memory() {
    let mut records = Records::with_ranks(1);
    let name = records.string("x".repeat(200_000));
    records.global.extend((0..5000).map(|id| Parameter { id, name, parameter_type: 1 }.into()));
    assert_eq!(records.save().timeline_in(&Context::default()).err().map(|error| error.kind()), Some(ErrorKind::Limit));
}

proptest! {
    #![proptest_config(proptest_config(40))]

    #[test]
    fn any_records_salvage_to_an_archive_without_damage(
        global in prop::collection::vec(GlobalDefinition::strategy(Age::Newest), 0..100),
        local in prop::collection::vec(LocalDefinition::strategy(Age::Newest), 0..4),
        events in prop::collection::vec((0..1000_u64, Event::strategy(Age::Newest)), 0..200),
    ) {
        let mut records = Records::with_ranks(2);
        records.global.extend(global);
        records.clock(1_000_000_000, 0, 1000);
        records.local.insert(0, local);
        records.events.extend([(0, events.clone()), (1, events)]);
        let (saved, folder) = (records.save(), tempfile::tempdir().unwrap());
        let layout = Layout::new(&folder.path().join("x.otf2"));
        crate::write(&saved.timeline_in(&salvaging_context()).unwrap(), &Destination::new(&layout.anchor)).unwrap();
        prop_assert_eq!(findings(&Saved { layout, _folder: folder }.timeline()), []);
    }
}

#[test]
fn a_flush_that_ends_centuries_later_is_refused_for_its_time() {
    let mut records = Records::with_ranks(1);
    records.event(0, 10, BufferFlush { stop_time: Fixed(u64::MAX - 1) });
    let error = events(&records.save().timeline(), 0).unwrap_err();
    assert!(error.to_string().contains("146 years"), "{error}");
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn the_short_cut_for_calls_keeps_the_calls_of_a_cut_archive(length in 0..900_usize) {
        let folder = tempfile::tempdir().unwrap();
        let (anchor, context) = (folder.path().join("x.otf2"), salvaging_context());
        let recorded = tracekit_testkit::testdata("otf2/eztrace-zoo/eztrace_log.otf2");
        Reader::open(&recorded, &context).unwrap().copy(&Destination::new(&anchor)).unwrap();
        edit(&Layout::new(&anchor).of_location(0, EVENTS), |bytes| bytes.truncate(length));
        let timeline = Reader::open(&anchor, &context).unwrap().timeline(Detail::EVERYTHING).unwrap();
        let [all, short] = [timeline.clone(), timeline.calls_only()].map(|timeline| events(&timeline, 0).unwrap());
        let is_call = |event: &tracekit_core::Event<'_>| matches!(event.kind, EventKind::Enter(_) | EventKind::Leave(_));
        prop_assert_eq!(Vec::from_iter(all.iter().filter(is_call)), Vec::from_iter(short.iter()));
    }
}

#[test]
fn a_copy_refuses_a_broken_clock_unless_it_salvages() {
    let offset = |ticks| ClockOffset { time: Fixed(ticks), offset: 0, standard_deviation: Fixed(0) }.into();
    let [mut unordered, mut undefined] = [(); 2].map(|()| Records::with_ranks(1));
    unordered.local.insert(0, vec![offset(5), offset(4)]);
    undefined.global.retain(|record| !matches!(record, GlobalDefinition::ClockProperties(_)));
    for mut records in [unordered, undefined] {
        records.calls(0, 2..4);
        let (saved, folder) = (records.save(), tempfile::tempdir().unwrap());
        let reader = Reader::open(&saved.layout.anchor, &Context::default()).unwrap();
        let error = reader.copy(&Destination::new(folder.path().join("x.otf2"))).unwrap_err();
        assert_eq!(error.damage(), Some(Code::MalformedRecord));
        assert_eq!(findings_of_salvaged_copy(&saved), []);
    }
}
