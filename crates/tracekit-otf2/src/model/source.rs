//! An archive as a [`Source`].

use std::sync::Arc;

use tracekit_core::{
    Code, Context, Cursor, Definitions, Detail, Error, Findings, LocationId, Metadata, Position, Result, Source,
    ordered,
};

use super::clock::Scale;
use super::communicators::{self, Communicator};
use super::cursor::{EventCursor, NoEvents};
use super::local::Local;
use super::lookup::Lookup;
use super::metrics::{self, Metrics, ParameterStrings};
use super::processes;
use super::regions::{self, Regions};
use crate::read::{Archive, Catalog, LocationFiles, salvaging, survey};
use crate::record::Record;
use crate::record::codes::parameter_type;
use crate::record::definitions::ClockProperties;
use crate::record::events::ParameterString;

pub struct ArchiveSource {
    pub(super) archive: Arc<Archive>,
    pub(super) context: Context,
    detail: Detail,
    pub(super) definitions: Definitions,
    pub(super) regions: Regions,
    pub(super) communicators: Lookup<Communicator>,
    pub(super) metrics: Metrics,
    scale: Scale,
    /// The trace's zero, in corrected ticks.
    origin: u64,
    /// By the model's location.
    files: Vec<Option<LocationFiles>>,
    findings: Findings,
}

impl ArchiveSource {
    /// `None` past the latest time that the model holds.
    #[inline(always)]
    pub(super) fn time(&self, local: &Local, ticks: u64) -> Option<u64> {
        self.scale.nanoseconds(local.drift.correct(ticks).saturating_sub(self.origin))
    }

    fn cursor(self: Arc<Self>, location: LocationId, detail: Detail) -> Result<Box<dyn Cursor>> {
        Ok(match self.files[location.index()] {
            Some(files) => Box::new(EventCursor::open(self, location, &files, detail)?),
            None => Box::new(NoEvents),
        })
    }

    pub fn new(archive: &Arc<Archive>, context: &Context, detail: Detail) -> Result<Self> {
        let (mut definitions, mut findings) = (Definitions::default(), Findings::default());
        let catalog = Catalog::read(archive, context, &mut findings)?;
        if catalog.locations.is_empty() {
            return Err(Error::malformed("no location is defined").in_file(&catalog.path).beyond_salvage());
        }
        let scale = scale(&catalog, context, &mut findings)?;
        let surveyed = survey(archive, &catalog, &mut findings)?;
        let first = first_ticks(archive, &surveyed, context)?;
        let origin = place_origin(&catalog, scale, first, &mut definitions, &mut findings);

        let processes = processes::add(&catalog, &mut definitions, &mut findings)?;
        let communicators = communicators::add(&catalog, processes.mpi_ranks, &mut definitions, &mut findings)?;
        let regions = regions::add(&catalog, &mut definitions, &mut findings)?;
        let has_strings =
            catalog.parameters.values().any(|parameter| parameter.parameter_type == parameter_type::STRING);
        let strings = match detail {
            Detail::EVERYTHING if has_strings => parameter_strings(archive, &surveyed, context)?,
            _ => ParameterStrings::new(),
        };
        let metrics = metrics::add(&catalog, &regions, &strings, &mut definitions, &mut findings)?;
        if detail == Detail::EVERYTHING && archive.layout.markers().is_file() {
            findings.note(Code::RecordDropped, "the marker file", Position::file(&archive.layout.markers()));
        }

        let find = |id| surveyed.binary_search_by_key(&id, |files| files.id).ok().map(|index| surveyed[index]);
        let files = processes.location_ids.iter().map(|&id| find(id?).filter(|files| files.expects_events)).collect();
        let (archive, context) = (Arc::clone(archive), context.clone());
        Ok(Self {
            archive,
            context,
            detail,
            definitions,
            regions,
            communicators,
            metrics,
            scale,
            origin,
            files,
            findings,
        })
    }
}

impl Source for ArchiveSource {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let detail = self.detail;
        self.cursor(location, detail)
    }

    fn open_calls(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        self.cursor(location, Detail::CALLS)
    }

    fn weight(&self, location: LocationId) -> u64 {
        // Packed events are about half as large again as OTF2's.
        self.files[location.index()].map_or(0, |files| files.event_bytes / 2 * 3)
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}

/// Fills in what the global definitions tell.
pub fn describe(catalog: &Catalog, metadata: &mut Metadata) -> Result<()> {
    let (mut definitions, mut ignored) = (Definitions::default(), Findings::default());
    let processes = processes::add(catalog, &mut definitions, &mut ignored)?;
    communicators::add(catalog, processes.mpi_ranks, &mut definitions, &mut ignored)?;
    regions::add(catalog, &mut definitions, &mut ignored)?;
    metadata.processes = definitions.processes.len() as u64;
    metadata.locations = definitions.locations.len() as u64;
    metadata.hosts = definitions.hosts;
    metadata.communicators = definitions.communicators.into_iter().map(|communicator| communicator.name).collect();
    metadata.regions = definitions.regions.into_iter().map(|region| region.name).collect();
    if let Some(clock) = &catalog.clock {
        let duration = Scale::new(clock.timer_resolution).and_then(|scale| scale.nanoseconds(declared_length(clock)?));
        metadata.duration_ns = duration;
        metadata.properties.push(("ticks per second".to_owned(), clock.timer_resolution.to_string()));
    }
    Ok(())
}

fn declared_length(clock: &ClockProperties) -> Option<u64> {
    Some(clock.trace_length).filter(|&length| length != 0 && length != u64::MAX)
}

fn scale(catalog: &Catalog, context: &Context, findings: &mut Findings) -> Result<Scale> {
    let Some(clock) = &catalog.clock else {
        context
            .tolerate(Error::malformed("the clock's properties are not defined").in_file(&catalog.path), findings)?;
        findings.note(Code::Assumption, "a tick is a nanosecond", Position::file(&catalog.path));
        return Ok(Scale::NANOSECONDS);
    };
    Scale::new(clock.timer_resolution).ok_or_else(|| {
        let why = format!("the timer resolution is {} ticks per second", clock.timer_resolution);
        Error::malformed(why).in_file(&catalog.path).beyond_salvage()
    })
}

/// The corrected time of the trace's first event.
fn first_ticks(archive: &Archive, locations: &[LocationFiles], context: &Context) -> Result<Option<u64>> {
    let context = salvaging(context);
    let firsts = ordered::map(&ordered::ranges(locations.len()), |range| {
        let corrected = locations[range.clone()].iter().filter_map(|files| {
            let ticks = files.first_ticks?;
            Some(
                Local::read(archive, files, &context, &mut Findings::default()).map(|local| local.drift.correct(ticks)),
            )
        });
        Ok(corrected.collect::<Result<Vec<_>>>()?.into_iter().min())
    })?;
    Ok(firsts.into_iter().flatten().min())
}

/// Returns the tick that is time zero, and sets the trace's end and date.
fn place_origin(
    catalog: &Catalog,
    scale: Scale,
    first: Option<u64>,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> u64 {
    let Some(clock) = &catalog.clock else { return first.unwrap_or(0) };
    let start = clock.global_offset;
    let end = declared_length(clock).map(|length| start.saturating_add(length));
    let origin = first.filter(|first| !(start..=end.unwrap_or(start)).contains(first)).unwrap_or(start);
    if origin != start {
        findings.note(Code::UnsetClockOrigin, "", Position::file(&catalog.path));
    }
    definitions.end_ns = end.and_then(|end| scale.nanoseconds(end.checked_sub(origin)?));
    definitions.unix_origin_ns = clock.realtime_timestamp.filter(|&date| date != u64::MAX).and_then(|date| {
        let shift = scale.nanoseconds(origin.abs_diff(start))?;
        if origin < start { date.checked_sub(shift) } else { date.checked_add(shift) }
    });
    origin
}

/// Labels are fixed before events are read, so finding the strings in use takes a pass of its own.
fn parameter_strings(archive: &Archive, locations: &[LocationFiles], context: &Context) -> Result<ParameterStrings> {
    let context = salvaging(context);
    let parts = ordered::map(&ordered::ranges(locations.len()), |range| {
        let (mut strings, mut ignored) = (ParameterStrings::new(), Findings::default());
        for files in locations[range.clone()].iter().filter(|files| files.event_bytes > 0) {
            let local = Local::read(archive, files, &context, &mut ignored)?;
            archive.events(files.id)?.for_each_event(0, &context, &mut ignored, |_, mut event| {
                if event.id == ParameterString::ID {
                    let ParameterString { parameter, string } = event.body.fields()?;
                    strings.insert((local.parameters.global(parameter), local.strings.global(string)));
                }
                Ok(())
            })?;
        }
        Ok(strings)
    })?;
    Ok(parts.into_iter().flatten().collect())
}
