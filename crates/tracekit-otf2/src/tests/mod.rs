//! Tests on archives built from native records, to reach what tracekit's own writer never produces.

mod damage;
#[cfg(feature = "libotf2")]
mod differential;
mod reading;
mod short_cut;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tracekit_core::{Batch, Context, Detail, EventKind, Input, LocationId, Result, Timeline};

use crate::Reader;
use crate::read::{DEFINITIONS, EVENTS, Layout};
use crate::record::codes::{group, location_group_type, location_type, paradigm, role};
use crate::record::definitions::*;
use crate::record::events::{AttributeList, Enter, Event, Leave};
use crate::record::{Anchor, ByteOrder, Family, Text, UNDEFINED};
use crate::write::ChunkWriter;

const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Default)]
struct Records {
    order: ByteOrder,
    global: Vec<GlobalDefinition>,
    local: BTreeMap<u64, Vec<LocalDefinition>>,
    /// An attribute list takes the time of the event after it.
    events: BTreeMap<u64, Vec<(u64, Event)>>,
    markers: Vec<MarkerRecord>,
}

impl Records {
    /// Rank r is location r in location group r. Communicator 0 is the world, region 0 is `main`, and a tick is 1 ns.
    fn with_ranks(ranks: u32) -> Self {
        let mut records = Self::default();
        records.clock(1_000_000_000, 0, 1 << 40);
        for rank in 0..ranks {
            records.location_group(rank, location_group_type::PROCESS, UNDEFINED, UNDEFINED);
            records.location(rank.into(), location_type::CPU_THREAD, rank);
        }
        let world: Vec<u64> = (0..ranks.into()).collect();
        records.group(0, group::COMM_LOCATIONS, &world, 0);
        records.group(1, group::COMM_GROUP, &world, 0);
        records.communicator(0, 1);
        records.region(0, "main", paradigm::USER, role::FUNCTION);
        records
    }

    fn string(&mut self, text: impl AsRef<[u8]>) -> u32 {
        let id =
            self.global.iter().filter(|record| matches!(record, GlobalDefinition::StringDefinition(_))).count() as u32;
        self.global.push(StringDefinition { id, string: Text(text.as_ref().to_vec()) }.into());
        id
    }

    fn clock(&mut self, timer_resolution: u64, global_offset: u64, trace_length: u64) {
        self.global.retain(|record| !matches!(record, GlobalDefinition::ClockProperties(_)));
        self.global
            .push(ClockProperties { timer_resolution, global_offset, trace_length, realtime_timestamp: None }.into());
    }

    fn location_group(&mut self, id: u32, location_group_type: u8, system_tree_parent: u32, creator: u32) {
        let (name, creating_location_group) = (self.string(format!("group {id}")), Some(creator));
        self.global
            .push(LocationGroup { id, name, location_group_type, system_tree_parent, creating_location_group }.into());
    }

    fn location(&mut self, id: u64, location_type: u8, location_group: u32) {
        let name = self.string(id.to_string());
        self.global.push(Location { id, name, location_type, number_of_events: 0, location_group }.into());
        self.events.entry(id).or_default();
        self.local.entry(id).or_default();
    }

    fn group(&mut self, id: u32, group_type: u8, members: &[u64], flags: u32) {
        let (group_type, paradigm, group_flags) = (Some(group_type), Some(paradigm::MPI), Some(flags));
        let members = members.to_vec();
        self.global.push(Group { id, name: UNDEFINED, old_type: 0, members, group_type, paradigm, group_flags }.into());
    }

    fn communicator(&mut self, id: u32, group: u32) {
        self.global.push(Comm { id, name: UNDEFINED, group, parent: UNDEFINED, flags: None }.into());
    }

    fn region(&mut self, id: u32, name: impl AsRef<[u8]>, paradigm: u8, role: u8) {
        let region = Region {
            id,
            name: self.string(name),
            description: UNDEFINED,
            old_type: 0,
            source_file: UNDEFINED,
            begin_line_number: 0,
            end_line_number: 0,
            canonical_name: Some(UNDEFINED),
            region_role: Some(role),
            paradigm: Some(paradigm),
            region_flags: Some(0),
        };
        self.global.push(region.into());
    }

    fn event(&mut self, location: u64, ticks: u64, event: impl Into<Event>) {
        self.events.entry(location).or_default().push((ticks, event.into()));
    }

    /// Calls of `main` that take one tick each, and 22 bytes.
    fn calls(&mut self, location: u64, ticks: std::ops::Range<u64>) {
        for start in ticks.step_by(2) {
            self.event(location, start, Enter { region: 0 });
            self.event(location, start + 1, Leave { region: 0 });
        }
    }

    fn save(&self) -> Saved {
        let folder = tempfile::tempdir().unwrap();
        let layout = Layout::new(&folder.path().join("x.otf2"));
        fs::create_dir(&layout.folder).unwrap();
        let mut global = self.global.clone();
        for (&id, events) in &self.events {
            let mut file = ChunkWriter::create(&layout.of_location(id, EVENTS), CHUNK_BYTES, self.order).unwrap();
            let mut attributes: Option<&AttributeList> = None;
            for (ticks, event) in events {
                match (event, attributes.take()) {
                    (Event::AttributeList(list), _) => attributes = Some(list),
                    (_, Some(list)) => file.event_with_attributes(*ticks, list, event).unwrap(),
                    (_, None) => file.event(*ticks, event).unwrap(),
                }
            }
            let count = file.finish().unwrap();
            for record in &mut global {
                match record {
                    GlobalDefinition::Location(location) if location.id == id => location.number_of_events = count,
                    _ => {}
                }
            }
        }
        self.save_definitions(&layout.global_definitions(), &global);
        self.local.iter().for_each(|(&id, local)| self.save_definitions(&layout.of_location(id, DEFINITIONS), local));
        if !self.markers.is_empty() {
            self.save_definitions(&layout.markers(), &self.markers);
        }
        let (locations, global_definitions) = (self.events.len() as u64, global.len() as u64);
        let anchor =
            Anchor { order: self.order, locations, global_definitions, ..Anchor::new(CHUNK_BYTES, CHUNK_BYTES) };
        fs::write(&layout.anchor, anchor.encode()).unwrap();
        Saved { layout, _folder: folder }
    }

    fn save_definitions<F: Family>(&self, path: &Path, records: &[F]) {
        let mut file = ChunkWriter::create(path, CHUNK_BYTES, self.order).unwrap();
        records.iter().for_each(|record| file.record(record, F::SIZING).unwrap());
        file.finish().unwrap();
    }
}

struct Saved {
    layout: Layout,
    _folder: TempDir,
}

impl Saved {
    fn timeline(&self) -> Timeline {
        self.timeline_in(&Context::default()).unwrap()
    }

    fn timeline_in(&self, context: &Context) -> Result<Timeline> {
        Reader::open(&self.layout.anchor, context)?.timeline(Detail::EVERYTHING)
    }
}

/// A location's events, without its marks.
fn events(timeline: &Timeline, location: u32) -> Result<Batch> {
    let mut all = Batch::default();
    timeline.scan(LocationId(location), |batch| {
        batch.iter().filter(|event| event.kind != EventKind::Mark).for_each(|event| all.push(event.time, event.kind));
        Ok(())
    })?;
    Ok(all)
}

#[track_caller]
fn assert_events(timeline: &Timeline, location: u32, expected: &[(u64, EventKind<'_>)]) {
    let events = events(timeline, location).unwrap();
    assert_eq!(events.iter().map(|event| (event.time, event.kind)).collect::<Vec<_>>(), expected);
}

/// Each finding's code and count, after reading every location.
fn findings(timeline: &Timeline) -> Vec<(&'static str, u64)> {
    (0..timeline.definitions().locations.len() as u32).for_each(|location| drop(events(timeline, location).unwrap()));
    timeline.findings().list(timeline.definitions()).iter().map(|finding| (finding.code, finding.count)).collect()
}

/// Every file under a folder, by its path there.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(contents(&entry.path()).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}
