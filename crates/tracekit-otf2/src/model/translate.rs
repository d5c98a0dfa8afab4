//! Turns the records of one chunk into events.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Batch, Code, CollectiveOp, Detail, EventKind, Findings, LocationId, Position, RegionId, Result};

use super::ArchiveSource;
use super::calls::Calls;
use super::copies::OpenCopy;
use super::files::OpenOperation;
use super::local::Local;
use super::plain::{Place, take_plain};
use super::regions::neighborhood;
use crate::read::{Chunk, ChunkedFile, Next, Stop, is_end_mark};
use crate::record::codes::measurement;
use crate::record::events::*;
use crate::record::{ByteOrder, CHUNK_HEADER_BYTES, Decoder, Family, Fault, Record, TIMESTAMP, Typed};

/// What stays the same throughout a location.
pub struct Stream {
    pub source: Arc<ArchiveSource>,
    pub detail: Detail,
    pub location: LocationId,
    pub rank: u32,
    pub file: ChunkedFile,
    pub local: Local,
    /// Whether the meaning of some records depends on the open calls.
    pub follows_calls: bool,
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
    /// Empty unless [`Stream::follows_calls`].
    pub calls: Calls,
    pub copies: VecDeque<OpenCopy>,
    pub file_operations: Vec<OpenOperation>,
}

impl Carry {
    pub fn is_empty(&self) -> bool {
        let Self { flush_end, neighborhood, collectives, probed, probed_requests, calls, copies, file_operations } =
            self;
        flush_end.is_none()
            && neighborhood.is_none()
            && collectives.is_empty()
            && probed.is_empty()
            && probed_requests.is_empty()
            && calls.is_empty()
            && copies.is_empty()
            && file_operations.is_empty()
    }

    /// `time` is that of the location's last record.
    pub fn finish(mut self, location: LocationId, time: u64, batch: &mut Batch, findings: &mut Findings) {
        self.calls.leave_unwound(time, batch);
        let unfinished = self.file_operations.len() as u64;
        findings.note_many(Code::UnfinishedRequest, "a file operation", unfinished, Position::Event(location, time));
        if let Some(end) = self.flush_end {
            batch.push(end, EventKind::Flush(false));
        }
    }
}

/// Counts what may be too frequent to report one by one.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    count: u64,
    first_time: u64,
}

impl Tally {
    pub fn add(&mut self, time: u64) {
        if self.count == 0 {
            self.first_time = time;
        }
        self.count += 1;
    }

    pub fn report(self, code: Code, detail: &str, location: LocationId, findings: &mut Findings) {
        findings.note_many(code, detail, self.count, Position::Event(location, self.first_time));
    }
}

/// How far the translation of a chunk has come.
pub struct Progress {
    offset: usize,
    pub time: u64,
    pub events: u64,
    /// By record id.
    dropped: Vec<Tally>,
    /// Collectives whose sizes follow no known convention.
    pub assumed_sizes: Tally,
    /// How each of the chunk's remaining non-blocking collectives ends, once the first has been met.
    pub completions: Option<VecDeque<Option<NonBlockingCollectiveComplete>>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            offset: CHUNK_HEADER_BYTES,
            time: 0,
            events: 0,
            dropped: Vec::new(),
            assumed_sizes: Tally::default(),
            completions: None,
        }
    }
}

impl Progress {
    pub fn report(&self, location: LocationId, findings: &mut Findings) {
        for (id, tally) in (0..=u8::MAX).zip(&self.dropped).filter(|(_, tally)| tally.count > 0) {
            match Event::name(id) {
                Some(name) => tally.report(Code::RecordDropped, name, location, findings),
                None => tally.report(Code::UnknownRecord, &format!("event {id}"), location, findings),
            }
        }
        let assumption = "the producer is unknown, so a collective's sizes are taken to be those of its buffers";
        self.assumed_sizes.report(Code::Assumption, assumption, location, findings);
    }
}

pub struct Translator<'a> {
    pub stream: &'a Stream,
    pub chunk_index: u64,
    pub progress: &'a mut Progress,
    pub carry: &'a mut Carry,
    pub batch: &'a mut Batch,
    pub findings: &'a mut Findings,
    /// Those of the record that is being translated, until they are used.
    pub attributes: Vec<(u32, Typed)>,
}

/// Why the loop over records ended.
enum Exit {
    Paused,
    EndMark(u8),
}

impl Translator<'_> {
    /// Returns `None` if it paused before the chunk's end.
    pub fn run(mut self, chunk: &mut Chunk, pause_when_full: bool) -> Result<Option<Next>> {
        let file = &self.stream.file;
        loop {
            let exit = self.translate_loaded(chunk, pause_when_full);
            let Progress { offset, events, .. } = *self.progress;
            match exit {
                Ok(Exit::Paused) => return Ok(None),
                Ok(Exit::EndMark(id)) => return file.end_chunk(chunk, offset, id, events).map(Some),
                // A record has no effect until all of it is there.
                Err(Stop::Undecodable(Fault::Short)) if file.load_more(chunk, offset)? => self.progress.offset = 0,
                Err(stop) => return file.stopped(chunk, offset, stop).map(Some),
            }
        }
    }

    /// Leaves the progress at the record that it stops at.
    fn translate_loaded(&mut self, chunk: &Chunk, pause_when_full: bool) -> Result<Exit, Stop> {
        let mut from = chunk.decoder(self.progress.offset);
        let (mut time, mut events) = (self.progress.time, self.progress.events);
        let has_short_cut = chunk.order == ByteOrder::Little && !self.stream.follows_calls;
        loop {
            if has_short_cut && self.carry.flush_end.is_none() && self.attributes.is_empty() {
                let at = Place { offset: chunk.offset(&from), time, events };
                let at = take_plain(self.stream, chunk.bytes(), at, self.batch, pause_when_full);
                (from, time, events) = (chunk.decoder(at.offset), at.time, at.events);
            }
            let offset = chunk.offset(&from);
            if let Some(exit) = self.step(&mut from, &mut time, &mut events, pause_when_full).transpose() {
                (self.progress.offset, self.progress.time, self.progress.events) = (offset, time, events);
                return exit;
            }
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
        if pause && self.batch.is_full() && self.attributes.is_empty() {
            return Ok(Some(Exit::Paused));
        }
        let Stream { source, local, .. } = self.stream;
        let mut id = from.byte()?;
        while id == TIMESTAMP {
            let Some(next) = self.stream.time(from.fixed(8)?) else { return Err(Stop::TooLate) };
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
                self.read_attributes(from.body()?)?;
                return Ok(None);
            }
            _ if is_end_mark(id) => return Ok(Some(Exit::EndMark(id))),
            BufferFlush::ID => {
                let end = self.stream.time(BufferFlush::read(from)?.stop_time.0).ok_or(Stop::TooLate)?;
                self.flush(time, end);
            }
            _ => self.other(time, id, Event::body(id, from)?)?,
        }
        if !self.attributes.is_empty() {
            self.remaining_attributes(time, id);
        }
        self.carry.calls.latest = time;
        *events += 1;
        Ok(None)
    }

    #[inline(never)]
    fn other(&mut self, time: u64, id: u8, mut body: Decoder<'_>) -> Result<(), Stop> {
        let Stream { source, detail, .. } = self.stream;
        match id {
            Metric::ID if detail.contains(Detail::COUNTERS) || source.definitions.has_states() => {
                self.metric(time, &body.fields()?);
            }
            MeasurementOnOff::ID => {
                let mode = body.fields::<MeasurementOnOff>()?.measurement_mode;
                self.batch.push(time, EventKind::Tracing(mode != measurement::OFF));
            }
            ProgramBegin::ID | ProgramEnd::ID => self.batch.push(time, EventKind::Mark),
            NonBlockingCollectiveRequest::ID | NonBlockingCollectiveComplete::ID | MpiProbe::ID..=MpiImrecv::ID
                if detail.contains(Detail::COMMUNICATION) =>
            {
                self.split_operation(time, Event::decode(id, &mut body)?)?;
            }
            CallingContextEnter::ID => self.enter_context(time, &body.fields()?),
            CallingContextLeave::ID => self.leave_context(time, &body.fields()?),
            CallingContextSample::ID => self.sample_context(time, &body.fields()?),
            OmpFork::ID..=OmpTaskComplete::ID | ThreadFork::ID..=ThreadEnd::ID => {
                self.thread_record(time, Event::decode(id, &mut body)?);
            }
            RmaWinCreate::ID..=RmaOpCompleteRemote::ID => self.one_sided_record(time, Event::decode(id, &mut body)?),
            IoCreateHandle::ID..=IoTryLock::ID if detail.contains(Detail::FILES) => {
                self.file_record(time, Event::decode(id, &mut body)?);
            }
            ParameterString::ID..=ParameterUnsignedInt::ID if *detail != Detail::CALLS => {
                self.parameter(time, Event::decode(id, &mut body)?);
            }
            _ if *detail == Detail::EVERYTHING => self.dropped(time, Event::decode(id, &mut body).map(|_| id)?),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn call(&mut self, time: u64, region: Option<&RegionId>, enters: bool) {
        let Some(&region) = region else { return self.note(Code::UndefinedReference, "a region", time) };
        if !self.stream.follows_calls && self.attributes.is_empty() {
            self.batch.push(time, if enters { EventKind::Enter(region) } else { EventKind::Leave(region) });
        } else if enters {
            self.enter(time, region);
        } else {
            self.leave(time, region);
        }
        self.follow_neighborhood(region, enters);
    }

    #[inline(always)]
    pub fn follow_neighborhood(&mut self, region: RegionId, enters: bool) {
        let source = &self.stream.source;
        if source.regions.has_neighborhoods
            && let Some(operation) = neighborhood(source.definitions.mpi_call(region))
        {
            self.carry.neighborhood = enters.then_some(operation);
        }
    }

    /// Adds an event, if the consumer has asked for such events.
    pub fn push_for(&mut self, need: Detail, time: u64, kind: EventKind<'_>) {
        if self.stream.detail.contains(need) {
            self.batch.push(time, kind);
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

    /// Some traces drop most of their records, so this counts by id and leaves the naming to the chunk's end.
    pub fn dropped(&mut self, time: u64, id: u8) {
        if self.stream.detail == Detail::EVERYTHING {
            let dropped = &mut self.progress.dropped;
            dropped.resize(dropped.len().max(usize::from(id) + 1), Tally::default());
            dropped[usize::from(id)].add(time);
        }
    }

    #[cold]
    pub fn note(&mut self, code: Code, detail: &str, time: u64) {
        self.findings.note(code, detail, Position::Event(self.stream.location, time));
    }
}
