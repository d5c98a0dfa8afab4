//! Which of the locations' files exist and how they begin, without reading events.

use tracekit_core::{Code, Findings, Position, Result, ordered};

use super::archive::{DEFINITIONS, EVENTS};
use super::{Archive, Catalog};

#[derive(Clone, Copy, Debug)]
pub struct LocationFiles {
    pub id: u64,
    pub declared_events: u64,
    pub event_bytes: u64,
    /// Before clock offsets.
    pub first_ticks: Option<u64>,
    pub has_definitions: bool,
    /// False if the event file is absent or empty, and the location evidently recorded nothing.
    pub expects_events: bool,
}

/// In the order of the ids. Damage is left for whoever reads the files, so that a selection can avoid it.
pub fn survey(archive: &Archive, catalog: &Catalog, findings: &mut Findings) -> Result<Vec<LocationFiles>> {
    let (layout, present) = (&archive.layout, archive.layout.location_files()?);
    for &(id, extension) in present.iter().filter(|(id, _)| !catalog.locations.contains_key(id)) {
        findings.note(Code::StaleFile, "", Position::file(&layout.of_location(id, extension)));
    }
    let declared: Vec<_> = catalog.locations.values().collect();
    let parts = ordered::map(&ordered::ranges(declared.len()), |range| {
        let surveyed = declared[range.clone()].iter().map(|location| {
            let events = archive.events(location.id).ok();
            LocationFiles {
                id: location.id,
                declared_events: location.number_of_events,
                event_bytes: events.as_ref().map_or(0, |file| file.bytes()),
                first_ticks: events.and_then(|file| file.head().ok()?.first_ticks()),
                has_definitions: present.binary_search(&(location.id, DEFINITIONS)).is_ok(),
                expects_events: true,
            }
        });
        Ok(surveyed.collect::<Vec<_>>())
    })?;
    let mut locations = parts.concat();
    // Some producers declare no events for every location.
    let zero_means_none = locations.iter().any(|files| files.declared_events > 0)
        && !locations.iter().any(|files| files.declared_events == 0 && files.first_ticks.is_some());
    for files in &mut locations {
        let position = |extension| Position::file(&layout.of_location(files.id, extension));
        let is_absent = present.binary_search(&(files.id, EVENTS)).is_err();
        let is_blank = is_absent || files.event_bytes == 0 && archive.events(files.id).is_ok();
        if is_absent && catalog.locations_conflict {
            // Definitions that contradict each other are no proof that a file ever existed.
            findings.note(
                Code::MissingCompanion,
                "the events of a location, whose definitions conflict",
                position(EVENTS),
            );
            files.expects_events = false;
        } else if is_blank && files.declared_events == 0 && zero_means_none {
            files.expects_events = false;
        } else if !files.has_definitions {
            findings.note(Code::MissingCompanion, "a location's own definitions", position(DEFINITIONS));
        }
    }
    Ok(locations)
}
