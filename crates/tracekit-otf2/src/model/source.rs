//! An archive as a [`Source`].

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Code, Context, Cursor, Definitions, Detail, Error, Findings, LocationId, LocationKind, Metadata, Position, Result,
    Source, ordered,
};

use super::attributes::Attributes;
use super::clock::Scale;
use super::communicators::{self, Communicator};
use super::contexts::Contexts;
use super::cursor::{EventCursor, InTurn, NoEvents};
use super::extension;
use super::files::Files;
use super::lanes::{Lane, LaneCursor, StreamPlan};
use super::local::Local;
use super::lookup::Lookup;
use super::metrics::{self, Metrics, ParameterStrings};
use super::payload::Convention;
use super::processes;
use super::regions::{self, Regions};
use super::windows::Windows;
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
    pub(super) contexts: Contexts,
    pub(super) attributes: Attributes,
    pub(super) windows: Windows,
    pub(super) io: Files,
    pub(super) convention: Convention,
    /// Whether tracekit wrote it from the model, so that its calls are complete and nest.
    pub(super) is_own: bool,
    /// The GPU streams, by the archive's id.
    pub(super) streams: FxHashMap<u64, LocationId>,
    scale: Scale,
    /// The trace's zero, in corrected ticks.
    origin: u64,
    /// By the model's location.
    files: Vec<Option<(LocationFiles, Lane)>>,
    findings: Findings,
}

/// What is read from an archive's files before its events are.
struct Opened<'a> {
    archive: &'a Arc<Archive>,
    context: &'a Context,
    catalog: Catalog,
    scale: Scale,
    surveyed: Vec<LocationFiles>,
    first_ticks: Option<u64>,
    strings: ParameterStrings,
    findings: Findings,
}

impl ArchiveSource {
    /// `None` past the latest time that the model holds.
    #[inline(always)]
    pub(super) fn time(&self, local: &Local, ticks: u64) -> Option<u64> {
        self.scale.nanoseconds(local.drift.correct(ticks).saturating_sub(self.origin))
    }

    pub(super) fn is_stream(&self, location: LocationId) -> bool {
        self.definitions.locations[location.index()].kind == LocationKind::Gpu
    }

    /// Tasks, calling contexts, call sites and copies all refer to the open calls.
    pub(super) fn follows_calls(&self, location: LocationId) -> bool {
        self.regions.has_tasks || self.contexts.need_calls || self.is_stream(location)
    }

    pub(super) fn cursor(self: Arc<Self>, location: LocationId, detail: Detail) -> Result<Box<dyn Cursor>> {
        let Some((files, lane)) = self.files[location.index()] else { return Ok(Box::new(NoEvents)) };
        let cursor = EventCursor::open(Arc::clone(&self), location, &files, detail)?;
        Ok(if lane.is_shared() {
            Box::new(LaneCursor::new(self, cursor, lane))
        } else if self.follows_calls(location) {
            Box::new(InTurn(cursor))
        } else {
            Box::new(cursor)
        })
    }

    pub fn new(archive: &Arc<Archive>, context: &Context, detail: Detail) -> Result<Self> {
        let mut findings = Findings::default();
        let catalog = Catalog::read(archive, context, &mut findings)?;
        if catalog.locations.is_empty() {
            return Err(Error::malformed("no location is defined").in_file(&catalog.path).beyond_salvage());
        }
        let scale = scale(&catalog, context, &mut findings)?;
        let surveyed = survey(archive, &catalog, &mut findings)?;
        let first_ticks = first_ticks(archive, &surveyed, context)?;
        let has_strings =
            catalog.parameters.values().any(|parameter| parameter.parameter_type == parameter_type::STRING);
        let strings = match detail {
            Detail::EVERYTHING if has_strings => parameter_strings(archive, &surveyed, context)?,
            _ => ParameterStrings::new(),
        };
        if detail == Detail::EVERYTHING && archive.layout.markers().is_file() {
            findings.note(Code::RecordDropped, "the marker file", Position::file(&archive.layout.markers()));
        }
        let opened = Opened { archive, context, catalog, scale, surveyed, first_ticks, strings, findings };

        let source = Self::define(&opened, &StreamPlan::default(), detail)?;
        if source.streams.is_empty() || source.is_own {
            return Ok(source);
        }
        // Only the events of a stream tell which regions are kernels, and whether they overlap.
        Self::define(&opened, &StreamPlan::find(&Arc::new(source))?, detail)
    }

    fn define(opened: &Opened<'_>, plan: &StreamPlan, detail: Detail) -> Result<Self> {
        let &Opened { archive, context, ref catalog, scale, ref surveyed, first_ticks, .. } = opened;
        let mut definitions = Definitions::default();
        let mut findings = opened.findings.clone();
        let is_own = extension::is_own(&archive.anchor);
        let origin = place_origin(catalog, scale, first_ticks, &mut definitions, &mut findings);
        let first_ns = first_ticks.and_then(|ticks| scale.nanoseconds(ticks.saturating_sub(origin)));
        definitions.start_ns = extension::start_ns(&archive.anchor).min(first_ns.or(definitions.end_ns).unwrap_or(0));

        let processes = processes::add(catalog, plan, &mut definitions, &mut findings)?;
        let communicators = communicators::add(catalog, processes.mpi_ranks, &mut definitions, &mut findings)?;
        let regions = regions::add(catalog, &mut definitions, &mut findings)?;
        plan.mark_kernels(&mut definitions);
        let streams = streams(&processes.lanes, &definitions);
        let contexts = Contexts::add(catalog, &regions, is_own, &mut definitions)?;
        let mut windows = Windows::add(catalog, &communicators, processes.mpi_ranks, &mut definitions, &mut findings)?;
        if !streams.is_empty() {
            windows.name_copies(is_own, &mut definitions);
        }
        let io = Files::add(catalog, &mut definitions)?;
        let attributes = Attributes::add(catalog, &mut definitions, &mut findings)?;
        let mut metrics = metrics::add(catalog, &opened.strings, &mut definitions, &mut findings)?;
        // An archive of tracekit's has them as metrics already.
        if !is_own {
            metrics.add_repeated(windows.has_others, catalog, contexts.regions(catalog), &mut definitions);
        }

        let files_of = |lane: &Option<Lane>| {
            let lane = (*lane)?;
            let files = surveyed[surveyed.binary_search_by_key(&lane.location, |files| files.id).ok()?];
            files.expects_events.then_some((files, lane))
        };
        Ok(Self {
            archive: Arc::clone(archive),
            context: context.clone(),
            detail,
            convention: Convention::of(&archive.anchor, &definitions),
            definitions,
            regions,
            communicators,
            metrics,
            contexts,
            attributes,
            windows,
            io,
            is_own,
            streams,
            scale,
            origin,
            files: processes.lanes.iter().map(files_of).collect(),
            findings,
        })
    }
}

fn streams(lanes: &[Option<Lane>], definitions: &Definitions) -> FxHashMap<u64, LocationId> {
    let mut streams = FxHashMap::default();
    for ((id, location), lane) in (0..).zip(&definitions.locations).zip(lanes) {
        if let Some(lane) = lane.filter(|lane| lane.number == 0 && location.kind == LocationKind::Gpu) {
            streams.insert(lane.location, LocationId(id));
        }
    }
    streams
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
        self.files[location.index()].map_or(0, |(files, _)| files.event_bytes / 2 * 3)
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}

/// Fills in what the global definitions tell.
pub fn describe(catalog: &Catalog, metadata: &mut Metadata) -> Result<()> {
    let (mut definitions, mut ignored) = (Definitions::default(), Findings::default());
    let processes = processes::add(catalog, &StreamPlan::default(), &mut definitions, &mut ignored)?;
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
