//! CUDA's calls, the work on its streams, and what waits for them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::{CopyDirection, Findings, Result};
use tracekit_spans::{Communication, Fact, Point, Span, StreamWait, nccl};

use crate::database::{Cell, Database};
use crate::model::Decoder;
use crate::tracks::{Pid, Stream};

const CALLS: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const CUBLAS_CALLS: &str = "CUBLAS_EVENTS";
const CUDNN_CALLS: &str = "CUDNN_EVENTS";
const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const COPIES: &str = "CUPTI_ACTIVITY_KIND_MEMCPY";
const FILLS: &str = "CUPTI_ACTIVITY_KIND_MEMSET";
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
const WAITS: &str = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION";
const EVENTS: &str = "CUPTI_ACTIVITY_KIND_CUDA_EVENT";
pub(crate) const TABLES: &[&str] = &[CALLS, CUBLAS_CALLS, CUDNN_CALLS, KERNELS, COPIES, FILLS, GRAPHS, WAITS, EVENTS];

/// The `eventClass` of a second row for a call, which only adds its backtrace.
const BACKTRACE: i64 = 67;

// The values of `syncType`.
const HOST_WAITS_FOR_EVENT: i64 = 1;
const STREAM_WAITS_FOR_EVENT: i64 = 2;
const HOST_WAITS_FOR_STREAM: i64 = 3;

/// In a file that records CUDA events more often, waits are not told the streams of their events.
const MOST_RECORDINGS: usize = 1 << 20;

pub(crate) fn read(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    for table in [CUDNN_CALLS, CUBLAS_CALLS, CALLS] {
        read_calls(table, database, decoder, damage)?;
    }
    read_kernels(database, decoder, damage)?;
    read_copies(database, decoder, damage)?;
    read_work(GRAPHS, ["graphId", "graphExecId"], database, decoder, damage, |[graph, _], _, decoder| {
        let name = format!("CUDA graph {}", graph.integer().unwrap_or(0));
        Ok((decoder.name_by_text(name.as_bytes())?, None))
    })?;
    read_waits(database, decoder, damage)
}

fn read_calls(
    table: &str,
    database: &Database<'_>,
    decoder: &mut Decoder<'_, '_>,
    damage: &mut Findings,
) -> Result<()> {
    let mut plain_names = FxHashMap::default();
    let columns = ["start", "end", "globalTid", "nameId", "eventClass", "correlationId"];
    database.for_each(table, columns, damage, |[start, end, thread, name, class, correlation]| {
        if class.integer() == Some(BACKTRACE) {
            return Ok(());
        }
        let stored = decoder.name_by_id(name)?;
        let name = match plain_names.get(&stored) {
            Some(&name) => name,
            None => {
                let plain = without_version(decoder.text_of(stored)).to_owned();
                *plain_names.entry(stored).or_insert(decoder.name_by_text(plain.as_bytes())?)
            }
        };
        let track = decoder.thread(thread)?;
        let span = decoder.span(track, name, start.required()?, end.required()?);
        decoder.recorder.span(Span { correlation: correlation.number(), ..span }, None)
    })
}

/// `cudaMemcpy_v3020` is `cudaMemcpy`, but `cuMemAlloc_v2` is a function of that name.
fn without_version(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((plain, version)) if version.len() >= 4 && version.bytes().all(|byte| byte.is_ascii_digit()) => plain,
        _ => name,
    }
}

fn read_kernels(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    let mut operations = FxHashMap::default();
    read_work(KERNELS, ["demangledName", "shortName"], database, decoder, damage, |[full, short], track, decoder| {
        let name = decoder.name_by_id(if full.integer().is_some() { full } else { short })?;
        let operation = *operations.entry(name).or_insert_with(|| nccl::operation_of_kernel(decoder.text_of(name)));
        let Some(operation) = operation else { return Ok((name, None)) };
        let group = decoder.recorder.group_of_stream(track)?;
        Ok((name, Some(Fact::Communicates(Communication::new(operation, group)))))
    })
}

fn read_copies(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    for table in [COPIES, FILLS] {
        read_work(table, ["bytes", "copyKind"], database, decoder, damage, |[bytes, kind], _, decoder| {
            let direction = if table == FILLS { CopyDirection::Fill } else { direction_of(kind) };
            let name = decoder.name_by_text(direction.region_name().as_bytes())?;
            Ok((name, Some(Fact::Copy { direction, bytes: bytes.number().unwrap_or(0) })))
        })?;
    }
    Ok(())
}

/// Arrays lie on a device, and 11 to 13 are migrations of unified memory.
fn direction_of(copy_kind: Cell<'_>) -> CopyDirection {
    match copy_kind.integer() {
        Some(1 | 3 | 11) => CopyDirection::ToDevice,
        Some(2 | 4 | 12) => CopyDirection::ToHost,
        Some(5..=8 | 10 | 13) => CopyDirection::OnDevice,
        _ => CopyDirection::Unknown,
    }
}

/// Reads a table of work on streams. `describe` takes a row's `own` columns and track, and gives its name and fact.
fn read_work(
    table: &str,
    own: [&str; 2],
    database: &Database<'_>,
    decoder: &mut Decoder<'_, '_>,
    damage: &mut Findings,
    mut describe: impl FnMut([Cell<'_>; 2], u32, &mut Decoder<'_, '_>) -> Result<(u32, Option<Fact>)>,
) -> Result<()> {
    let columns = ["start", "end", "globalPid", "deviceId", "streamId", "correlationId", own[0], own[1]];
    database.for_each(table, columns, damage, |[start, end, process, device, stream, correlation, own @ ..]| {
        let track = decoder.tracks.stream(stream_of(process, device, stream)?, decoder.recorder)?;
        let (name, fact) = describe(own, track, decoder)?;
        let span = decoder.span(track, name, start.required()?, end.required()?);
        decoder.recorder.span(Span { correlation: correlation.number(), ..span }, fact)
    })
}

fn stream_of(process: Cell<'_>, device: Cell<'_>, stream: Cell<'_>) -> Result<Stream> {
    Ok(Stream { process: Pid::of(process.required()?), device: device.required()?, id: stream.required()? })
}

/// Tells each stream, and each host call that waits for one stream, which it waits for. Other calls wait for all.
fn read_waits(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    let recordings = read_recordings(database, decoder, damage)?;
    let columns = ["start", "globalPid", "deviceId", "streamId", "correlationId", "syncType", "eventId"];
    database.for_each(WAITS, columns, damage, |[start, process, device, stream, correlation, kind, event]| {
        let (Ok(stream), Some(correlation)) = (stream_of(process, device, stream), correlation.number()) else {
            return Ok(());
        };
        let own = decoder.tracks.find_stream(stream);
        let earlier = (stream.process, event.integer(), 0)..(stream.process, event.integer(), correlation);
        let recording = recordings.range(earlier).next_back().map(|(&(_, _, recorded), &source)| (recorded, source));
        let (track, point) = match (kind.integer(), own, recording) {
            (Some(HOST_WAITS_FOR_STREAM), Some(own), _) => (own, Point::Awaited(correlation)),
            (Some(HOST_WAITS_FOR_EVENT), _, Some((_, source))) => (source, Point::Awaited(correlation)),
            (Some(STREAM_WAITS_FOR_EVENT), Some(own), Some((recorded, source))) => {
                (own, Point::StreamWait(StreamWait { correlation, source, recorded }))
            }
            (Some(STREAM_WAITS_FOR_EVENT), ..) => {
                decoder.recorder.count_dropped("waits of a stream for an unknown event", 1);
                return Ok(());
            }
            _ => return Ok(()),
        };
        decoder.recorder.point(track, start.required()?, point)
    })
}

/// The track on which an event was recorded, by its process, its id and the correlation of the recording.
type Recordings = BTreeMap<(Pid, Option<i64>, u64), u32>;

fn read_recordings(database: &Database<'_>, decoder: &Decoder<'_, '_>, damage: &mut Findings) -> Result<Recordings> {
    let mut recordings = Recordings::new();
    let mut is_whole = true;
    let columns = ["globalPid", "deviceId", "streamId", "eventId", "correlationId"];
    database.for_each(EVENTS, columns, damage, |[process, device, stream, event, correlation]| {
        is_whole &= recordings.len() < MOST_RECORDINGS;
        if let (Ok(stream), Some(correlation)) = (stream_of(process, device, stream), correlation.number())
            && let Some(track) = decoder.tracks.find_stream(stream)
            && is_whole
        {
            recordings.insert((stream.process, event.integer(), correlation), track);
        }
        Ok(())
    })?;
    // With some missing, a wait would be given an earlier recording of its event.
    Ok(if is_whole { recordings } else { Recordings::new() })
}
