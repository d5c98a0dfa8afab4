//! Turns the records of one chunk into events.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{
    Batch, Code, CollectiveOp, Detail, EventKind, Findings, LocationId, MetricId, Position, RegionId, Result, Sample,
    Samples, Value,
};

use super::ArchiveSource;
use super::local::Local;
use super::metrics::{Target, label_value};
use super::plain::{Place, take_plain};
use super::regions::neighborhood;
use crate::read::{Chunk, ChunkedFile, Next, Stop, is_end_mark};
use crate::record::codes::{measurement, value_type};
use crate::record::events::*;
use crate::record::{ByteOrder, CHUNK_HEADER_BYTES, Decoded, Decoder, Family, Few, Record, TIMESTAMP};

/// What stays the same throughout a location.
pub struct Stream {
    pub source: Arc<ArchiveSource>,
    pub detail: Detail,
    pub location: LocationId,
    pub rank: u32,
    pub file: ChunkedFile,
    pub local: Local,
}

impl Stream {
    #[inline(always)]
    pub fn time(&self, ticks: u64) -> Option<u64> {
        self.source.time(&self.local, ticks)
    }
}

/// What one chunk leaves unfinished for the next. Usually nothing.
#[derive(Default)]
pub struct Carry {
    flush_end: Option<u64>,
    /// The operation of the open neighbourhood call.
    pub neighborhood: Option<CollectiveOp>,
    /// The requests of non-blocking collectives whose event was given at their start.
    pub collectives: FxHashSet<u64>,
    /// The envelopes of matched probes by message, and then by the request that receives the message.
    pub probed: FxHashMap<u64, MpiProbe>,
    pub probed_requests: FxHashMap<u64, MpiProbe>,
}

impl Carry {
    pub fn is_empty(&self) -> bool {
        let Self { flush_end, neighborhood, collectives, probed, probed_requests } = self;
        flush_end.is_none()
            && neighborhood.is_none()
            && collectives.is_empty()
            && probed.is_empty()
            && probed_requests.is_empty()
    }

    pub fn finish(self, batch: &mut Batch) {
        if let Some(end) = self.flush_end {
            batch.push(end, EventKind::Flush(false));
        }
    }
}

/// How far the translation of a chunk has come.
pub struct Progress {
    offset: usize,
    pub time: u64,
    pub events: u64,
    /// By record id, how many were dropped and when the first was.
    dropped: Vec<(u64, u64)>,
    /// How each of the chunk's remaining non-blocking collectives ends, once the first has been met.
    pub completions: Option<VecDeque<Option<NonBlockingCollectiveComplete>>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self { offset: CHUNK_HEADER_BYTES, time: 0, events: 0, dropped: Vec::new(), completions: None }
    }
}

impl Progress {
    pub fn report_dropped(&self, location: LocationId, findings: &mut Findings) {
        for (id, &(count, time)) in (0..=u8::MAX).zip(&self.dropped).filter(|(_, (count, _))| *count > 0) {
            let position = Position::Event(location, time);
            match Event::name(id) {
                Some(name) => findings.note_many(Code::RecordDropped, name, count, position),
                None => findings.note_many(Code::UnknownRecord, &format!("event {id}"), count, position),
            }
        }
    }
}

pub struct Translator<'a> {
    pub stream: &'a Stream,
    pub chunk: &'a Chunk,
    pub progress: &'a mut Progress,
    pub carry: &'a mut Carry,
    pub batch: &'a mut Batch,
    pub findings: &'a mut Findings,
}

/// Why the loop over records ended.
enum Exit {
    Paused,
    EndMark(u8),
    TimeOutOfRange,
}

impl Translator<'_> {
    /// Returns `None` if it paused before the chunk's end.
    pub fn run(mut self, pause_when_full: bool) -> Result<Option<Next>> {
        let (file, chunk) = (&self.stream.file, self.chunk);
        let mut from = chunk.decoder(self.progress.offset);
        let (mut time, mut events) = (self.progress.time, self.progress.events);
        let (mut offset, exit);
        let has_short_cut = chunk.order == ByteOrder::Little && !self.stream.source.regions.has_neighborhoods;
        loop {
            if has_short_cut && self.carry.flush_end.is_none() {
                let at = Place { offset: chunk.offset(&from), time, events };
                let at = take_plain(self.stream, chunk.bytes(), at, self.batch, pause_when_full);
                (from, time, events) = (chunk.decoder(at.offset), at.time, at.events);
            }
            offset = chunk.offset(&from);
            match self.step(&mut from, &mut time, &mut events, pause_when_full) {
                Ok(None) => {}
                stopped => {
                    exit = stopped;
                    break;
                }
            }
        }
        (self.progress.offset, self.progress.time, self.progress.events) = (offset, time, events);
        match exit {
            Ok(None | Some(Exit::Paused)) => Ok(None),
            Ok(Some(Exit::EndMark(id))) => file.end_chunk(chunk, offset, id, events).map(Some),
            Ok(Some(Exit::TimeOutOfRange)) => {
                Err(file.malformed(chunk, offset, "the time is over 146 years into the trace"))
            }
            Err(Stop::Undecodable(fault)) => Err(file.fault(chunk, offset, fault)),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Done) => Ok(Some(Next::End)),
        }
    }

    /// Translates one event, with its timestamp if it has one. Only the commonest records are dealt with inline.
    #[inline(always)]
    fn step(
        &mut self,
        from: &mut Decoder<'_>,
        time: &mut u64,
        events: &mut u64,
        pause: bool,
    ) -> Result<Option<Exit>, Stop> {
        if pause && self.batch.is_full() {
            return Ok(Some(Exit::Paused));
        }
        let Stream { source, local, .. } = self.stream;
        let mut id = from.byte()?;
        while id == TIMESTAMP {
            let Some(next) = self.stream.time(from.fixed(8)?) else { return Ok(Some(Exit::TimeOutOfRange)) };
            *time = next;
            if let Some(end) = self.carry.flush_end.take_if(|end| *end <= next) {
                std::hint::cold_path();
                self.batch.push(end, EventKind::Flush(false));
            }
            id = from.byte()?;
        }
        let time = *time;
        let communication = self.stream.detail.contains(Detail::COMMUNICATION);
        match id {
            Enter::ID => {
                let region = source.regions.by_id.get(local.regions.global(Enter::read(from)?.region));
                self.call(time, region, true);
            }
            Leave::ID => {
                let region = source.regions.by_id.get(local.regions.global(Leave::read(from)?.region));
                self.call(time, region, false);
            }
            MpiIsendComplete::ID | MpiIrecvRequest::ID | MpiRequestCancelled::ID if !communication => {
                from.bare_body()?;
            }
            MpiSend::ID | MpiIsend::ID | MpiRecv::ID | MpiIrecv::ID | MpiCollectiveEnd::ID if !communication => {
                from.body()?;
            }
            MpiCollectiveBegin::ID => _ = MpiCollectiveBegin::read(from)?,
            MpiSend::ID => {
                let MpiSend { receiver, communicator, tag, bytes } = Record::read(from)?;
                self.send(time, receiver, communicator, tag, bytes, None);
            }
            MpiIsend::ID => {
                let MpiIsend { receiver, communicator, tag, bytes, request } = Record::read(from)?;
                self.send(time, receiver, communicator, tag, bytes, Some(request));
            }
            MpiRecv::ID => {
                let MpiRecv { sender, communicator, tag, bytes } = Record::read(from)?;
                self.receive(time, sender, communicator, tag, bytes, None);
            }
            MpiIrecv::ID => {
                let MpiIrecv { sender, communicator, tag, bytes, request } = Record::read(from)?;
                self.receive(time, sender, communicator, tag, bytes, Some(request));
            }
            MpiIsendComplete::ID => {
                self.batch.push(time, EventKind::RequestCompleted(MpiIsendComplete::read(from)?.request))
            }
            MpiIrecvRequest::ID => {
                self.batch.push(time, EventKind::ReceivePosted(MpiIrecvRequest::read(from)?.request))
            }
            MpiRequestCancelled::ID => {
                self.batch.push(time, EventKind::RequestCancelled(MpiRequestCancelled::read(from)?.request));
            }
            MpiCollectiveEnd::ID => self.collective(time, &Record::read(from)?, None),
            AttributeList::ID => {
                from.body()?;
                self.dropped(time, id);
                return Ok(None);
            }
            _ if is_end_mark(id) => return Ok(Some(Exit::EndMark(id))),
            BufferFlush::ID => {
                let Some(end) = self.stream.time(BufferFlush::read(from)?.stop_time.0) else {
                    return Ok(Some(Exit::TimeOutOfRange));
                };
                self.flush(time, end);
            }
            _ => self.other(time, id, Event::body(id, from)?)?,
        }
        *events += 1;
        Ok(None)
    }

    #[inline(never)]
    fn other(&mut self, time: u64, id: u8, mut body: Decoder<'_>) -> Result<(), Stop> {
        let Stream { source, local, .. } = self.stream;
        match id {
            Metric::ID if self.stream.detail == Detail::EVERYTHING || source.definitions.has_states() => {
                self.metric(time, &body.fields()?);
            }
            // A leave has the same first field.
            CallingContextEnter::ID | CallingContextLeave::ID => {
                let context = local.calling_contexts.global(body.fields::<CallingContextLeave>()?.calling_context);
                self.call(time, source.regions.by_calling_context.get(context), id == CallingContextEnter::ID);
            }
            MeasurementOnOff::ID => {
                let mode = body.fields::<MeasurementOnOff>()?.measurement_mode;
                self.batch.push(time, EventKind::Tracing(mode != measurement::OFF));
            }
            ProgramBegin::ID | ProgramEnd::ID => self.batch.push(time, EventKind::Mark),
            NonBlockingCollectiveRequest::ID | NonBlockingCollectiveComplete::ID | MpiProbe::ID..=MpiImrecv::ID
                if self.stream.detail.contains(Detail::COMMUNICATION) =>
            {
                self.split_operation(time, Event::decode(id, &mut body)?)?;
            }
            _ if self.stream.detail == Detail::EVERYTHING => self.typed_value(time, id, body)?,
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn call(&mut self, time: u64, region: Option<&RegionId>, enters: bool) {
        let source = &self.stream.source;
        let Some(&region) = region else { return self.note(Code::UndefinedReference, "a region", time) };
        self.batch.push(time, if enters { EventKind::Enter(region) } else { EventKind::Leave(region) });
        if source.regions.has_neighborhoods
            && let Some(operation) = neighborhood(source.definitions.mpi_call(region))
        {
            self.carry.neighborhood = enters.then_some(operation);
        }
    }

    #[cold]
    fn flush(&mut self, time: u64, end: u64) {
        if self.carry.flush_end.take().is_some() {
            self.batch.push(time, EventKind::Flush(false));
        }
        self.batch.push(time, EventKind::Flush(true));
        if end > time { self.carry.flush_end = Some(end) } else { self.batch.push(time, EventKind::Flush(false)) }
    }

    fn metric(&mut self, time: u64, record: &Metric) {
        let Stream { source, local, .. } = self.stream;
        let targets = source.metrics.classes.get(local.metrics.global(record.metric)).map_or(&[][..], |class| class);
        let mut samples = Few::<Sample>::new();
        for (index, &(value_type, bits)) in record.values.iter().enumerate() {
            let value = match value_type {
                value_type::INT64 => Value::Signed(bits as i64),
                value_type::DOUBLE => Value::Float(f64::from_bits(bits)),
                _ => Value::Unsigned(bits),
            };
            match targets.get(index) {
                Some(&Target::Metric(metric)) => samples.push(Samples::pack(metric, value)),
                Some(Target::State) => self.state(time, bits),
                Some(Target::Undefined) | None => self.note(Code::UndefinedReference, "a metric", time),
            }
        }
        if self.stream.detail == Detail::EVERYTHING {
            self.batch.push(time, EventKind::Samples(Samples(&samples)));
        }
    }

    fn state(&mut self, time: u64, bits: u64) {
        let state = u32::try_from(bits).ok();
        let named = state.filter(|state| self.stream.source.definitions.states.contains_key(state));
        if named != state {
            self.note(Code::UndefinedReference, "a state", time);
        }
        self.batch.push(time, EventKind::State(named));
    }

    /// Keeps the one value of a record that has no event of its own, or counts the record as dropped.
    fn typed_value(&mut self, time: u64, id: u8, mut body: Decoder<'_>) -> Decoded<()> {
        let Stream { source, local, .. } = self.stream;
        let parameter =
            |id, value| source.metrics.parameters.get(local.parameters.global(id)).map(|&metric| (metric, value));
        let one_sided = |bytes| source.metrics.one_sided_size.map(|metric| (metric, Value::Unsigned(bytes)));
        let sample: Option<(MetricId, Value)> = match Event::decode(id, &mut body)? {
            Event::ParameterString(record) => {
                parameter(record.parameter, Value::Unsigned(label_value(local.strings.global(record.string))))
            }
            Event::ParameterInt(record) => parameter(record.parameter, Value::Signed(record.value)),
            Event::ParameterUnsignedInt(record) => parameter(record.parameter, Value::Unsigned(record.value)),
            Event::RmaPut(RmaPut { bytes, .. }) | Event::RmaGet(RmaGet { bytes, .. }) => one_sided(bytes),
            Event::RmaAtomic(record) => one_sided(record.bytes_sent.saturating_add(record.bytes_received)),
            Event::CallingContextSample(record) => {
                let region =
                    source.regions.by_calling_context.get(local.calling_contexts.global(record.calling_context));
                source.metrics.sampled_function.zip(region.map(|region| Value::Unsigned(label_value(region.0))))
            }
            _ => None,
        };
        match sample {
            Some((metric, value)) => {
                self.batch.push(time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])))
            }
            None => self.dropped(time, id),
        }
        Ok(())
    }

    /// Some traces drop most of their records, so this counts by id and leaves the naming to the chunk's end.
    pub fn dropped(&mut self, time: u64, id: u8) {
        if self.stream.detail == Detail::EVERYTHING {
            let dropped = &mut self.progress.dropped;
            dropped.resize(dropped.len().max(usize::from(id) + 1), (0, 0));
            let (count, first) = &mut dropped[usize::from(id)];
            (*count, *first) = (*count + 1, if *count == 0 { time } else { *first });
        }
    }

    #[cold]
    pub fn note(&mut self, code: Code, detail: &str, time: u64) {
        self.findings.note(code, detail, Position::Event(self.stream.location, time));
    }
}
