//! An archive as a [`Source`].

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Code, Context, Cursor, Definitions, Detail, Findings, LocationId, LocationKind, Metadata, Position, Result, Source,
    ordered,
};

use super::attributes::Attributes;
use super::clock::{Clock, Scale};
use super::communicators::{self, Communicator};
use super::contexts::Contexts;
use super::cursor::{EventCursor, InTurn, NoEvents};
use super::extension;
use super::files::Files;
use super::lanes::{Lane, LaneCursor, StreamPlan};
use super::local::Local;
use super::lookup::Lookup;
use super::metrics::{self, Metrics, ParameterStrings};
use super::opened::{Opened, declared_length};
use super::payload::Convention;
use super::processes;
use super::regions::{self, Regions};
use super::windows::Windows;
use crate::read::{Archive, Catalog, LocationFiles, salvaging};
use crate::record::Record;
use crate::record::codes::parameter_type;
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
    clock: Clock,
    /// By the model's location.
    files: Vec<Option<(LocationFiles, Lane)>>,
    findings: Findings,
}

impl ArchiveSource {
    /// `None` past the latest time that the model holds.
    #[inline(always)]
    pub(super) fn time(&self, local: &Local, ticks: u64) -> Option<u64> {
        self.clock.time(local.drift.correct(ticks))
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
        let mut opened = Opened::read(archive, context)?;
        let has_strings =
            opened.catalog.parameters.values().any(|parameter| parameter.parameter_type == parameter_type::STRING);
        let strings = match detail {
            Detail::EVERYTHING if has_strings => parameter_strings(archive, &opened.locations, context)?,
            _ => ParameterStrings::new(),
        };
        if detail == Detail::EVERYTHING && archive.layout.markers().is_file() {
            opened.findings.note(Code::RecordDropped, "the marker file", Position::file(&archive.layout.markers()));
        }
        let define = |plan: &StreamPlan| Self::define(archive, context, &opened, &strings, plan, detail);

        let source = define(&StreamPlan::default())?;
        if source.streams.is_empty() || source.is_own {
            return Ok(source);
        }
        // Only the events of a stream tell which regions are kernels, and whether they overlap.
        define(&StreamPlan::find(&Arc::new(source))?)
    }

    fn define(
        archive: &Arc<Archive>,
        context: &Context,
        opened: &Opened,
        strings: &ParameterStrings,
        plan: &StreamPlan,
        detail: Detail,
    ) -> Result<Self> {
        let Opened { catalog, locations: surveyed, .. } = opened;
        let mut definitions = Definitions::default();
        let mut findings = opened.findings.clone();
        let is_own = extension::is_own(&archive.anchor);
        opened.define_end_and_date(&mut definitions, &mut findings);
        let latest_start = opened.first_ns().or(definitions.end_ns).unwrap_or(0);
        definitions.start_ns = extension::start_ns(&archive.anchor).min(latest_start);
        definitions.excludes_startup = archive.anchor.property(extension::EXCLUDES_STARTUP) == Some("true");

        let processes = processes::add(catalog, plan, &mut definitions, &mut findings)?;
        let communicators = communicators::add(catalog, processes.mpi_ranks, &mut definitions, &mut findings)?;
        let regions = regions::add(catalog, &mut definitions, &mut findings)?;
        plan.mark_kernels(&mut definitions);
        let streams = streams(&processes.lanes, &definitions);
        let contexts = Contexts::add(catalog, &regions, is_own, &mut definitions)?;
        let mut windows = Windows::add(catalog, &communicators, processes.mpi_ranks, &mut definitions, &mut findings)?;
        if !streams.is_empty() && !is_own {
            windows.name_copies(&mut definitions);
        }
        let io = Files::add(catalog, &mut definitions)?;
        let attributes = Attributes::add(catalog, &mut definitions, &mut findings)?;
        let mut metrics = metrics::add(catalog, strings, &mut definitions, &mut findings)?;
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
            clock: opened.clock,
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
