//! Against the system's libotf2. It decodes each record into a callback's arguments and encodes it from those, so
//! its output equals ours only if each side reads what the other writes.

use std::process::Command;

use proptest::prelude::*;
use tracekit_core::staging::Destination;
use tracekit_testkit::{Facts, Shape, proptest_config, testdata, valid_trace};

use super::*;
use crate::read::{Archive, library};
use crate::record::codes::value_type;
use crate::record::generate::{Age, Generate};
use crate::record::{Encode, Family, Fixed, Typed, Whole};

/// The first event that libotf2 3.0 does not know. `testdata` has the later ones from 3.2.
const FIRST_NEWER_EVENT: u8 = 89;

fn rewritten(anchor: &Path) -> Archive {
    let plain = library::as_plain_files(&Archive::open(anchor).unwrap(), "plain", &Context::default()).unwrap();
    assert!(plain.findings.is_empty());
    plain
}

#[track_caller]
fn assert_same_bytes(ours: &Path, theirs: &Path) {
    let (ours, theirs) = (fs::read(ours).unwrap(), fs::read(theirs).unwrap());
    let at = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let around = |bytes: &[u8]| bytes[at.saturating_sub(24)..bytes.len().min(at + 24)].to_vec();
    assert!(ours == theirs, "from byte {at}: {:02x?} here, {:02x?} in libotf2", around(&ours), around(&theirs));
}

fn definitions<F: Family>(archive: &Archive, path: std::path::PathBuf) -> Vec<F> {
    let mut records = Vec::new();
    let visit = |record: Whole<'_, F>, _: &mut _, _: &dyn Fn() -> _| {
        records.push(record.known);
        Ok(())
    };
    archive
        .definitions(path)
        .unwrap()
        .for_each_definition(&Context::default(), &mut Default::default(), visit)
        .unwrap();
    records
}

/// libotf2 derives the fields that it keeps for old readers, whatever they held.
fn without_old_fields(mut record: GlobalDefinition) -> GlobalDefinition {
    match &mut record {
        GlobalDefinition::Region(Region { old_type, .. }) | GlobalDefinition::Group(Group { old_type, .. }) => {
            *old_type = 0
        }
        GlobalDefinition::SystemTreeNodeProperty(SystemTreeNodeProperty { string_value, value, .. })
        | GlobalDefinition::LocationGroupProperty(LocationGroupProperty { string_value, value, .. })
        | GlobalDefinition::LocationProperty(LocationProperty { string_value, value, .. }) => {
            *string_value = match value {
                Some(Typed { value_type: value_type::STRING, bits }) => *bits as u32,
                _ => UNDEFINED,
            };
        }
        _ => {}
    }
    record
}

/// libotf2 opens no file of a location whose id means "undefined".
fn is_usable(record: &GlobalDefinition) -> bool {
    !matches!(record, GlobalDefinition::Location(Location { id: u64::MAX, .. }))
}

/// libotf2 writes no empty list, and refuses an attribute that occurs twice.
fn attribute_list() -> impl Strategy<Value = AttributeList> {
    let attributes = prop::collection::btree_map(u32::strategy(Age::Newest), Typed::strategy(Age::Newest), 1..20);
    attributes.prop_map(|attributes| AttributeList { attributes: attributes.into_iter().collect() })
}

fn event() -> impl Strategy<Value = (u64, Option<AttributeList>, Event)> {
    let is_known = |event: &Event| !matches!(event, Event::AttributeList(_)) && event.id() < FIRST_NEWER_EVENT;
    (
        0..3_u64,
        prop::option::weighted(0.2, attribute_list()),
        Event::strategy(Age::Newest).prop_filter("known", is_known),
    )
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..proptest_config(8) })]

    #[test]
    fn both_write_the_same_event_bytes_over_several_chunks(events in prop::collection::vec(event(), 1000), big in any::<bool>()) {
        let (mut records, mut ticks) = (Records::with_ranks(1), 0);
        for (gap, attributes, event) in events.into_iter().cycle().take(20_000) {
            ticks += gap;
            attributes.into_iter().for_each(|list| records.event(0, ticks, list));
            records.event(0, ticks, event);
        }
        let read = Records { order: if big { ByteOrder::Big } else { ByteOrder::Little }, ..records.clone() }.save();
        let (ours, theirs) = (records.save(), rewritten(&read.layout.anchor));
        prop_assert!(theirs.events(0).unwrap().chunks() > 2);
        assert_same_bytes(&ours.layout.of_location(0, EVENTS), &theirs.layout.of_location(0, EVENTS));
    }

    #[test]
    fn both_read_the_same_global_definitions(global in prop::collection::vec(GlobalDefinition::strategy(Age::Newest), 600)) {
        let mut records = Records::with_ranks(1);
        let first = records.global.len();
        records.global.extend(global.into_iter().filter(is_usable).map(without_old_fields));
        let locations = records.global.iter().filter_map(|record| match record {
            GlobalDefinition::Location(location) => Some(location.id),
            _ => None,
        });
        let (saved, locations) = (records.save(), locations.count() as u64);
        let anchor = Anchor { locations, ..Archive::open(&saved.layout.anchor).unwrap().anchor };
        fs::write(&saved.layout.anchor, anchor.encode()).unwrap();
        let theirs = rewritten(&saved.layout.anchor);
        let ours = definitions::<GlobalDefinition>(&theirs, saved.layout.global_definitions());
        let back = definitions(&theirs, theirs.layout.global_definitions());
        prop_assert_eq!(ours.len(), back.len());
        for (ours, back) in ours.into_iter().zip(back).skip(first) {
            prop_assert_eq!(ours, without_old_fields(back));
        }
    }

    #[test]
    fn both_write_the_same_local_definitions_and_markers(
        local in prop::collection::vec(LocalDefinition::strategy(Age::Newest), 14),
        markers in prop::collection::vec(MarkerRecord::strategy(Age::Newest), 1..100),
    ) {
        let mut records = Records { markers, ..Records::with_ranks(1) };
        // libotf2 takes one table of each type, and offsets in the order of their times.
        let numbered = (0..).zip(local).map(|(number, record)| match record {
            LocalDefinition::MappingTable(table) => MappingTable { mapping_type: number, ..table }.into(),
            LocalDefinition::ClockOffset(point) => ClockOffset { time: Fixed(number.into()), ..point }.into(),
            unknown => unknown,
        });
        records.local.insert(0, numbered.collect());
        let ours = records.save();
        let theirs = rewritten(&ours.layout.anchor);
        assert_same_bytes(&ours.layout.of_location(0, DEFINITIONS), &theirs.layout.of_location(0, DEFINITIONS));
        assert_same_bytes(&ours.layout.markers(), &theirs.layout.markers());
    }
}

fn event_records(archive: &Archive, location: u64) -> Vec<(u64, Option<AttributeList>, Event)> {
    let (file, mut records) = (archive.events(location).unwrap(), Vec::new());
    let visited = file.for_each_event(0, &Context::default(), &mut Default::default(), |_, event| {
        let attributes = event.attributes.map(|mut list| list.fields()).transpose()?;
        records.push((event.ticks, attributes, Whole::decode(event.id, event.body)?.known));
        Ok(())
    });
    visited.map(|()| records).unwrap()
}

/// Writes a trace, and has libotf2 read and write it again. Returns what `otf2-print` shows.
#[track_caller]
fn assert_libotf2_accepts(timeline: &Timeline) -> String {
    let folder = tempfile::tempdir().unwrap();
    let anchor = folder.path().join("x.otf2");
    crate::write(timeline, &Destination::new(&anchor)).unwrap();
    let (ours, theirs) = (Archive::open(&anchor).unwrap(), rewritten(&anchor));
    for (location, _) in ours.layout.location_files().unwrap().into_iter().filter(|file| file.1 == EVENTS) {
        assert_eq!(event_records(&ours, location), event_records(&theirs, location));
    }

    let printed = Command::new("otf2-print").arg("--show-all").arg(&anchor).output().expect("otf2-print is installed");
    assert!(printed.status.success() && printed.stderr.is_empty(), "{}", String::from_utf8_lossy(&printed.stderr));
    let listing = String::from_utf8(printed.stdout).unwrap();
    assert_eq!(listing.lines().find(|line| line.contains("INVALID")), None);
    listing
}

fn lines_of(listing: &str, records: &[&str]) -> usize {
    listing.lines().filter(|line| line.split(' ').next().is_some_and(|first| records.contains(&first))).count()
}

proptest! {
    #![proptest_config(proptest_config(24))]

    #[test]
    fn the_model_survives_libotf2_and_otf2_print_has_no_warning(script in valid_trace(Shape::hybrid())) {
        let (facts, listing) = (Facts::of(&script.timeline()), assert_libotf2_accepts(&script.timeline()));
        prop_assert_eq!(lines_of(&listing, &["ENTER", "LEAVE"]), 2 * facts.calls.len());
        prop_assert_eq!(lines_of(&listing, &["MPI_SEND", "MPI_ISEND"]), facts.messages.len());
    }
}

#[test]
fn otf2_print_shows_as_many_hybrid_records_in_our_archive_as_in_score_ps() {
    let cases: [(&str, &[&str]); 8] = [
        ("omp-locks", &["THREAD_FORK", "THREAD_JOIN", "THREAD_TEAM_BEGIN", "THREAD_ACQUIRE_LOCK", "PROGRAM_BEGIN"]),
        ("omp-tasks", &["THREAD_TASK_CREATE", "THREAD_TASK_COMPLETE"]),
        ("pthread", &["THREAD_CREATE", "THREAD_BEGIN", "THREAD_END", "THREAD_WAIT", "THREAD_RELEASE_LOCK"]),
        ("rma-fence", &["RMA_PUT", "RMA_GET", "RMA_WIN_CREATE", "RMA_COLLECTIVE_BEGIN", "RMA_COLLECTIVE_END"]),
        ("rma-pscw-lock", &["RMA_GROUP_SYNC", "RMA_REQUEST_LOCK", "RMA_RELEASE_LOCK"]),
        ("io", &["IO_CREATE_HANDLE", "IO_DESTROY_HANDLE", "IO_OPERATION_BEGIN", "IO_OPERATION_COMPLETE"]),
        ("sampled", &["CALLING_CONTEXT_SAMPLE"]),
        ("callpaths", &["MPI_COLLECTIVE_BEGIN", "MPI_COLLECTIVE_END"]),
    ];
    for (case, records) in cases {
        let anchor = testdata(&format!("otf2/scorep-{case}/traces.otf2"));
        let theirs = Command::new("otf2-print").arg(&anchor).output().expect("otf2-print is installed").stdout;
        let theirs = String::from_utf8(theirs).unwrap();
        let timeline = Reader::open(&anchor, &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap();
        let ours = assert_libotf2_accepts(&timeline);
        for &record in records {
            let expected = lines_of(&theirs, &[record]);
            assert!(expected > 0, "{record} in {case}");
            assert_eq!(lines_of(&ours, &[record]), expected, "{record} in {case}");
        }
    }
}

#[test]
fn a_recorded_archive_reads_the_same_through_the_library() {
    let anchor = testdata("otf2/eztrace-zoo/eztrace_log.otf2");
    let theirs = rewritten(&anchor);
    let [direct, through] = [&anchor, &theirs.layout.anchor].map(|anchor| {
        Facts::of(&Reader::open(anchor, &Context::default()).unwrap().timeline(Detail::EVERYTHING).unwrap())
    });
    assert!(!direct.calls.is_empty() && direct == through);
}
