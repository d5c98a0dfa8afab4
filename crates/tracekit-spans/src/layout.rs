//! The definitions of the whole trace, and what each file's own numbers stand for in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{
    Code, Definitions, Error, Findings, Location, LocationId, LocationKind, Metric, MetricId, MetricKind, Paradigm,
    RegionId, RegionRole, Result, ValueType, limits,
};

use crate::communicators::Communicators;
use crate::ranks::Ranks;
use crate::survey::{NameUse, Survey, TrackUse};
use crate::{Part, Process, Track, TrackKind, nccl};

/// What one of a file's names stands for. Only the fields that its uses call for are set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meaning {
    pub region: RegionId,
    pub counter: MetricId,
    /// The value of [`Layout::instants`] that is labelled with it.
    pub instant: u64,
}

pub(crate) struct FileLayout {
    pub names: Vec<Meaning>,
    /// The first lane of each track that has events. The other lanes follow it.
    pub tracks: Vec<Option<LocationId>>,
    /// What to add to the file's times.
    shift: i128,
}

impl FileLayout {
    pub(crate) fn time(&self, time: i64) -> u64 {
        // Only a point that has no event of its own can be earlier than the trace.
        (i128::from(time) + self.shift).max(0) as u64
    }
}

pub(crate) struct Layout {
    pub definitions: Definitions,
    pub files: Vec<FileLayout>,
    pub communicators: Communicators,
    /// The metric whose labels are the names of instants.
    pub instants: MetricId,
}

impl Layout {
    pub(crate) fn new(parts: &[Part], surveys: &[Survey], paths: &[PathBuf], findings: &mut Findings) -> Result<Self> {
        let mut definitions = Definitions::default();
        let ranks = Ranks::assign(parts, paths, findings)?;
        let shifts = align_clocks(parts, surveys, &mut definitions)?;
        let tracks = define_processes(parts, surveys, &ranks, &mut definitions)?;
        let communicators = Communicators::define(parts, &ranks, &mut definitions, findings);
        let (names, instants) = define_names(parts, surveys, &mut definitions)?;
        let files = names.into_iter().zip(tracks).zip(shifts);
        let files = files.map(|((names, tracks), shift)| FileLayout { names, tracks, shift }).collect();
        Ok(Self { definitions, files, communicators, instants })
    }
}

/// Makes the trace's first event time zero, and returns what to add to each file's times.
fn align_clocks(parts: &[Part], surveys: &[Survey], definitions: &mut Definitions) -> Result<Vec<i128>> {
    // A file may be cut before it gives its zero, which ranks usually share.
    let usual_zero = parts.iter().find_map(|part| part.zero_ns);
    let zero_of = |part: &Part| {
        let is_cut = part.findings.count(Code::TruncatedFile) + part.findings.count(Code::MalformedRecord) > 0;
        i128::from(part.zero_ns.or(usual_zero.filter(|_| is_cut)).unwrap_or(0))
    };
    let mut bounds = Vec::new();
    for (part, survey) in parts.iter().zip(surveys) {
        if let Some((first, last)) = survey.extent {
            bounds.extend([first, last].map(|time| zero_of(part) + i128::from(time)));
        }
    }
    let origin = bounds.iter().copied().min().unwrap_or(0);
    let length = bounds.iter().copied().max().unwrap_or(0) - origin;
    if length > i128::from(limits::TIME_NS) {
        return Err(Error::limit("the events span more than 146 years"));
    }
    // No host has been up for 30 years, so a later time is a date.
    const EARLIEST_DATE_NS: u64 = 30 * 365 * 86_400 * 1_000_000_000;
    definitions.unix_origin_ns = u64::try_from(origin).ok().filter(|&origin| origin >= EARLIEST_DATE_NS);
    definitions.end_ns = Some(length as u64);
    Ok(parts.iter().map(|part| zero_of(part) - origin).collect())
}

/// Returns the first location of each track, by file.
fn define_processes(
    parts: &[Part],
    surveys: &[Survey],
    ranks: &Ranks,
    definitions: &mut Definitions,
) -> Result<Vec<Vec<Option<LocationId>>>> {
    let mut first_locations: Vec<_> = parts.iter().map(|part| vec![None; part.tracks.len()]).collect();
    let used_tracks: Vec<_> = parts.iter().zip(surveys).map(|(part, survey)| tracks_by_process(part, survey)).collect();
    let mut private_hosts = FxHashMap::default();
    for (&rank, holder) in &ranks.holders {
        let part = &parts[holder.file];
        let process = &part.processes[holder.process];
        let host = host_name(process, &mut private_hosts);
        while definitions.processes.len() < rank as usize {
            let absent = definitions.add_process(format!("Rank {}", definitions.processes.len()), &host, []);
            definitions.processes[absent as usize].selected = false;
        }
        let mut locations = Vec::new();
        for &(kind, index) in &used_tracks[holder.file][holder.process] {
            if locations.is_empty() && kind != TrackKind::Thread {
                locations.push(("Master thread".to_owned(), LocationKind::Thread));
            }
            let first = definitions.locations.len() + locations.len();
            limits::check("threads and streams", first as u64, limits::LOCATIONS)?;
            first_locations[holder.file][index] = Some(LocationId(first as u32));
            locations.extend(locations_of(&part.tracks[index], kind, surveys[holder.file].tracks[index]));
        }
        let name = if process.name.is_empty() { format!("Rank {rank}") } else { process.name.clone() };
        definitions.add_process(name, &host, locations);
    }
    if definitions.processes.is_empty() {
        definitions.add_process("Rank 0", UNKNOWN_HOST, []);
    }
    Ok(first_locations)
}

const UNKNOWN_HOST: &str = "unknown host";

fn host_name<'a>(process: &'a Process, private_hosts: &mut FxHashMap<&'a str, usize>) -> String {
    if process.is_host_private {
        let next = private_hosts.len() + 1;
        format!("host {}", private_hosts.entry(&process.host).or_insert(next))
    } else if process.host.is_empty() {
        UNKNOWN_HOST.to_owned()
    } else {
        process.host.clone()
    }
}

/// The kind and index of the tracks that have events, in the order of their locations.
fn tracks_by_process(part: &Part, survey: &Survey) -> Vec<Vec<(TrackKind, usize)>> {
    let mut by_process = vec![Vec::new(); part.processes.len()];
    for (index, (track, usage)) in part.tracks.iter().zip(&survey.tracks).enumerate() {
        if usage.lanes > 0 {
            by_process[track.process].push((track.kind, index));
        } else if usage.has_points {
            by_process[track.process].push((TrackKind::Counters, index));
        }
    }
    for tracks in &mut by_process {
        tracks.sort_by_key(|&(kind, index)| (kind, part.tracks[index].order));
        let threads = tracks.partition_point(|&(kind, _)| kind == TrackKind::Thread);
        let claim = |&position: &usize| {
            let (_, index) = tracks[position];
            Reverse((part.tracks[index].is_main, survey.tracks[index].extent.map(|(first, last)| last - first)))
        };
        if let Some(master) = (0..threads).min_by_key(claim) {
            tracks[..=master].rotate_right(1);
        }
    }
    by_process
}

fn locations_of(track: &Track, kind: TrackKind, usage: TrackUse) -> impl Iterator<Item = (String, LocationKind)> {
    let location_kind = match kind {
        TrackKind::Thread | TrackKind::Overhead => LocationKind::Thread,
        TrackKind::Stream | TrackKind::CopyEngine => LocationKind::Gpu,
        TrackKind::Counters | TrackKind::Omitted => LocationKind::Metric,
    };
    // The profiler's work overlaps the threads' calls, and must not count as one more thread.
    let first = usize::from(kind == TrackKind::Overhead);
    (first..first + usage.lanes.max(1)).map(move |nth| match nth {
        0 => (track.name.clone(), location_kind),
        _ => (Location::overflow_name(&track.name, nth), location_kind),
    })
}

/// Returns the meaning of each name by file, and the metric of instants.
fn define_names(
    parts: &[Part],
    surveys: &[Survey],
    definitions: &mut Definitions,
) -> Result<(Vec<Vec<Meaning>>, MetricId)> {
    let mut region_uses: Vec<NameUse> = Vec::new();
    let mut counters = FxHashMap::<&str, MetricId>::default();
    let mut instants = FxHashMap::<&str, u64>::default();
    let mut meanings = Vec::new();
    for (part, survey) in parts.iter().zip(surveys) {
        let mut of_part = vec![Meaning::default(); part.names.len()];
        for ((name, usage), meaning) in part.names.iter().zip(&survey.names).zip(&mut of_part) {
            if usage.is_region() {
                meaning.region = definitions.region(name);
                region_uses.resize(definitions.regions.len(), NameUse::default());
                region_uses[meaning.region.index()].merge(*usage);
            }
            if usage.as_counter {
                let define = || definitions.add_metric(Metric::new(name, MetricKind::Level, ValueType::Float));
                meaning.counter = *counters.entry(name).or_insert_with(define);
            }
            if usage.as_instant {
                let next = instants.len() as u64 + 1;
                meaning.instant = *instants.entry(name).or_insert(next);
            }
        }
        limits::check("regions", definitions.regions.len() as u64, limits::DEFINITIONS)?;
        meanings.push(of_part);
    }
    give_roles(definitions, &region_uses);
    if instants.is_empty() {
        return Ok((meanings, MetricId::default()));
    }
    let labels: BTreeMap<_, _> = instants.into_iter().map(|(name, value)| (value, name.to_owned())).collect();
    let metric = Metric { labels: Arc::new(labels), ..Metric::new("Instant", MetricKind::Typed, ValueType::Unsigned) };
    Ok((meanings, definitions.add_metric(metric)))
}

/// A name that a host also uses, as Triton's kernels have, stays a function. On a stream that counts as a kernel.
fn give_roles(definitions: &mut Definitions, uses: &[NameUse]) {
    let has_hip = definitions.regions.iter().any(|region| region.paradigm == Paradigm::Hip);
    let device = if has_hip { Paradigm::Hip } else { Paradigm::Cuda };
    for (region, usage) in definitions.regions.iter_mut().zip(uses).filter(|(_, usage)| !usage.on_host) {
        (region.role, region.paradigm) = if usage.as_overhead {
            (RegionRole::Overhead, Paradigm::Tracer)
        } else if usage.as_copy {
            (RegionRole::Copy, device)
        } else if nccl::operation_of_kernel(&region.name).is_some() {
            (RegionRole::Collective, Paradigm::Nccl)
        } else {
            (RegionRole::Kernel, device)
        };
    }
}
