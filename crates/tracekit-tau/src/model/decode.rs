//! From one thread's records to events.

use std::ops::Range;
use std::sync::Arc;

use tracekit_core::{
    Batch, Code, Collective, CommId, Cursor, Detail, DeviceEvent, Error, EventKind, FileAccess, Findings, LocationId,
    LocationKind, MetricId, MpiCall, Position, RegionId, Result, Root, Samples, TextId, Transfer, Value,
};

use super::hybrid::Fact;
use super::infer::{Operation, Verdict};
use super::vocabulary::{Meaning, UserEvent};
use super::{TauSource, sizes};
use crate::read::Stream;
use crate::record::{Message, Numbered, Record};

pub(super) struct Decoder {
    source: Arc<TauSource>,
    stream: Stream,
    records: Vec<Numbered>,
    state: State,
}

impl Decoder {
    pub fn new(source: Arc<TauSource>, location: LocationId) -> Self {
        let posts = Posts { never_completed: source.inferences.never_completed(location), ..Posts::default() };
        let state = State { location, posts, ..State::default() };
        Self { stream: source.streams.open(location.index()), source, records: Vec::new(), state }
    }
}

impl Cursor for Decoder {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let more = self.stream.read(&mut self.records)?;
        let mut step = Step { source: &self.source, state: &mut self.state, batch, findings };
        let definitions = &self.source.vocabulary.definitions;
        if !definitions.is_selected(definitions.rank_of(step.state.location)) {
            step.pass_over(&self.records);
        } else if more {
            step.decode(&self.records)?;
        } else {
            step.finish();
        }
        Ok(more)
    }
}

#[derive(Default)]
struct State {
    location: LocationId,
    /// The time of the last record. `None` until one after `EV_INIT`.
    latest: Option<u64>,
    triple: Triple,
    /// A size that waits for its message.
    message_size: Option<(MetricId, i64)>,
    /// The innermost MPI call.
    call: Option<OpenCall>,
    posts: Posts,
}

struct OpenCall {
    region: RegionId,
    kind: MpiCall,
    has_sent: bool,
    is_plain: bool,
    collective_size: Option<u64>,
}

/// How far the three records of a user event have come, and its id. Zero is a legal value, so they are counted.
#[derive(Clone, Copy, Default, PartialEq)]
enum Triple {
    #[default]
    Closed,
    Opened(u32),
    Filled(u32),
}

/// Non-blocking receives, numbered as they are posted and taken to complete in that order.
#[derive(Default)]
struct Posts {
    open: Range<u64>,
    /// How many of those to come have no receive record: they were cancelled, or name `MPI_PROC_NULL`.
    never_completed: u64,
    has_waited: bool,
}

impl Posts {
    /// What a wait has left open when posting begins again is the likeliest never to complete. Left in the queue,
    /// it would make every later receive seem to be posted too early.
    fn abandoned(&mut self) -> Range<u64> {
        let left_over = if std::mem::take(&mut self.has_waited) { self.open.end - self.open.start } else { 0 };
        let count = left_over.min(self.never_completed);
        self.never_completed -= count;
        self.open.start += count;
        self.open.start - count..self.open.start
    }

    fn post(&mut self) -> u64 {
        self.open.end += 1;
        self.open.end - 1
    }
}

/// The decoding of one chunk.
struct Step<'a> {
    source: &'a TauSource,
    state: &'a mut State,
    batch: &'a mut Batch,
    findings: &'a mut Findings,
}

impl Step<'_> {
    fn decode(&mut self, records: &[Numbered]) -> Result<()> {
        let source = self.source;
        let contents = &source.streams.contents;
        let thread = &contents.threads[self.state.location.index()];
        let (file, dictionary) = (&contents.files[thread.file], &contents.dictionaries[thread.dictionary]);
        let origin = contents.origin();
        for &(number, record) in records {
            let position = || Position::at(&file.path, file.place(number));
            let Some(entry) = dictionary.get(record.event) else {
                self.findings.note(Code::UndefinedReference, "event", position());
                continue;
            };
            match source.vocabulary.meanings[entry.index()] {
                Meaning::Init => {}
                Meaning::Unknown => {
                    let name = String::from_utf8_lossy(&contents.table.entry(entry).name);
                    self.findings.note(Code::UnknownRecord, &name, position());
                }
                meaning => {
                    if let Err(why) = self.record(meaning, record, origin) {
                        source.context.tolerate(file.at(number, Error::malformed(why)), self.findings)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// A rank that a selection left out has only the records that frame its threads.
    fn pass_over(&mut self, records: &[Numbered]) {
        let contents = &self.source.streams.contents;
        let thread = &contents.threads[self.state.location.index()];
        let (file, dictionary) = (&contents.files[thread.file], &contents.dictionaries[thread.dictionary]);
        for &(number, record) in records {
            let meaning = dictionary.get(record.event).map(|entry| self.source.vocabulary.meanings[entry.index()]);
            if !matches!(meaning, Some(Meaning::Init | Meaning::Bookkeeping | Meaning::UserEvent(UserEvent::Defining)))
            {
                let position = Position::at(&file.path, file.place(number));
                self.findings.note(Code::UndefinedReference, "a rank that the selection left out", position);
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, meaning: Meaning, record: Record, origin: u64) -> Result<(), &'static str> {
        let (time, parameter) = (record.time_ns(origin)?, record.parameter);
        if self.state.latest.replace(time).is_none() {
            self.batch.push(time, EventKind::Mark);
        }
        let detail = self.source.detail;
        let communicates = detail.contains(Detail::COMMUNICATION);
        match meaning {
            Meaning::Mpi(region, kind) if communicates => match record.enters()? {
                true => self.enter_mpi(time, region, kind),
                false => self.leave_mpi(time, region),
            },
            Meaning::Region(region) | Meaning::Mpi(region, _) => match record.enters()? {
                true => self.batch.push(time, EventKind::Enter(region)),
                false => self.batch.push(time, EventKind::Leave(region)),
            },
            Meaning::Flush => self.batch.push(time, EventKind::Flush(record.enters()?)),
            _ if detail == Detail::CALLS => {}
            Meaning::Send if communicates => self.send(time, parameter),
            Meaning::Receive if communicates => self.receive(time, parameter),
            Meaning::Counter(metric) if detail.contains(Detail::COUNTERS) => {
                self.push_sample(time, metric, Value::Unsigned(parameter as u64));
            }
            Meaning::Level(metric) => self.sample(time, metric, Value::Signed(parameter)),
            Meaning::UserEvent(event) => self.user_event(time, event, record),
            Meaning::Send | Meaning::Receive | Meaning::Counter(_) => {}
            Meaning::Init | Meaning::Bookkeeping | Meaning::Unknown => {}
        }
        Ok(())
    }

    fn finish(&mut self) {
        let Some(time) = self.state.latest else { return };
        if matches!(self.state.triple, Triple::Opened(_)) {
            self.drop_record(time, LONE_ZERO);
        }
        self.release_message_size(time);
        self.batch.push(time, EventKind::Mark);
    }

    #[inline]
    fn enter_mpi(&mut self, time: u64, region: RegionId, kind: MpiCall) {
        self.batch.push(time, EventKind::Enter(region));
        self.state.call = Some(OpenCall { region, kind, has_sent: false, is_plain: false, collective_size: None });
    }

    /// What a call did is known only once its records have been seen, so the inferred events come last in it.
    #[inline]
    fn leave_mpi(&mut self, time: u64, region: RegionId) {
        self.release_message_size(time);
        if let Some(call) = self.state.call.take_if(|call| call.region == region) {
            match call.kind {
                _ if call.is_plain => {}
                MpiCall::Irecv => self.post(time),
                MpiCall::Start if !call.has_sent => self.post(time),
                MpiCall::Wait | MpiCall::WaitAll => self.state.posts.has_waited = true,
                kind => Operation::of(kind).into_iter().for_each(|it| self.collective(time, it, call.collective_size)),
            }
        }
        self.batch.push(time, EventKind::Leave(region));
    }

    fn post(&mut self, time: u64) {
        self.state.posts.abandoned().for_each(|request| self.batch.push(time, EventKind::RequestCancelled(request)));
        self.batch.push(time, EventKind::ReceivePosted(self.state.posts.post()));
    }

    fn collective(&mut self, time: u64, operation: Operation, size: Option<u64>) {
        let root = match (self.source.inferences.verdict(operation), size) {
            (Verdict::Unknown, _) => return,
            (Verdict::World, _) => Root::None,
            (Verdict::WorldWithRoots, None) => Root::Elsewhere,
            (Verdict::WorldWithRoots, Some(_)) => {
                Root::Rank(self.source.vocabulary.definitions.rank_of(self.state.location))
            }
        };
        let size = size.unwrap_or(0);
        let (operation, communicator) = (operation.kind, CommId::WORLD);
        let (sent, received) = sizes::as_recorded(operation, size);
        let payload = sizes::payload(operation, size, self.source.vocabulary.definitions.processes.len() as u64);
        let collective = Collective { operation, communicator, root, sent, received, payload, request: None };
        self.batch.push(time, EventKind::Collective(collective));
    }

    #[inline]
    fn send(&mut self, time: u64, parameter: i64) {
        if let Some(call) = &mut self.state.call {
            call.has_sent = true;
        }
        if let Some(transfer) = self.transfer(time, parameter) {
            self.batch.push(time, EventKind::Send(transfer));
        }
    }

    #[inline]
    fn receive(&mut self, time: u64, parameter: i64) {
        if let Some(transfer) = self.transfer(time, parameter) {
            let completes = self.state.call.as_ref().is_some_and(|call| call.kind.completes_requests());
            let request = if completes { self.state.posts.open.next() } else { None };
            self.batch.push(time, EventKind::Receive(Transfer { request, ..transfer }));
        }
    }

    #[inline]
    fn transfer(&mut self, time: u64, parameter: i64) -> Option<Transfer> {
        let Message { peer, tag, bytes } = Message::unpack(parameter);
        let full_size = self.state.message_size.take_if(|&mut (_, size)| size as u64 % Message::SIZE_MODULUS == bytes);
        if usize::from(peer) >= self.source.vocabulary.definitions.processes.len() {
            let position = Position::Event(self.state.location, time);
            self.findings.note(Code::PeerOutsideCommunicator, "a message names a rank that has no files", position);
            return None;
        }
        // A negative size has overflowed a C `int`.
        let unwrap = |size: i64| if size < 0 { u64::from(size as u32) } else { size as u64 };
        let bytes = full_size.map_or(bytes, |(_, size)| unwrap(size));
        Some(Transfer { peer: peer.into(), tag: tag.into(), bytes, ..Transfer::default() })
    }

    /// A size that no message took is a sample like any other.
    #[inline]
    fn release_message_size(&mut self, time: u64) {
        if let Some((metric, size)) = self.state.message_size.take() {
            self.sample(time, metric, Value::Signed(size));
        }
    }

    #[inline]
    fn user_event(&mut self, time: u64, event: UserEvent, Record { event: id, parameter, .. }: Record) {
        let before = std::mem::take(&mut self.state.triple);
        if before == Triple::Opened(id) {
            self.state.triple = Triple::Filled(id);
            return self.user_value(time, event, parameter);
        }
        if matches!(before, Triple::Opened(_)) {
            self.drop_record(time, LONE_ZERO);
        }
        if parameter != 0 {
            // Other programs that write the format give the value alone.
            self.user_value(time, event, parameter);
        } else if before != Triple::Filled(id) {
            self.state.triple = Triple::Opened(id);
        }
    }

    #[inline]
    fn user_value(&mut self, time: u64, event: UserEvent, value: i64) {
        match event {
            UserEvent::Level(metric) => self.sample(time, metric, Value::Signed(value)),
            UserEvent::MessageSize(metric) => {
                self.release_message_size(time);
                self.state.message_size = Some((metric, value));
            }
            UserEvent::CollectiveSize(metric) => {
                let is_inferred = |operation| self.source.inferences.verdict(operation) != Verdict::Unknown;
                let call = self.state.call.as_mut().filter(|call| Operation::of(call.kind).is_some_and(is_inferred));
                match (call, u64::try_from(value)) {
                    (Some(OpenCall { collective_size: size @ None, .. }), Ok(value)) => *size = Some(value),
                    _ => self.sample(time, metric, Value::Signed(value)),
                }
            }
            UserEvent::Fact(metric, fact) => {
                self.sample(time, metric, Value::Signed(value));
                self.fact(time, fact, value as u64);
            }
            UserEvent::PlainCall => self.state.call.iter_mut().for_each(|call| call.is_plain = true),
            UserEvent::Defining => {}
            UserEvent::Dropped(what) => self.drop_record(time, what),
        }
    }

    fn fact(&mut self, time: u64, fact: Fact<TextId>, value: u64) {
        let is_stream =
            self.source.vocabulary.definitions.locations[self.state.location.index()].kind == LocationKind::Gpu;
        let on_device = |event| (Detail::DEVICES, EventKind::Device(event));
        let (detail, kind) = match fact {
            Fact::Correlation if is_stream => on_device(DeviceEvent::Launched(value)),
            Fact::Correlation => on_device(DeviceEvent::Launch { id: Some(value), stream: None }),
            // A size that overflowed a C `int` is negative, and a host only repeats what its stream says.
            Fact::Copied(_) | Fact::File(..) if value > i64::MAX as u64 => return,
            Fact::Copied(_) if !is_stream => return,
            Fact::Copied(direction) => on_device(DeviceEvent::Copy { direction, bytes: value }),
            Fact::File(operation, file) => {
                let access = FileAccess { operation, file, handle: None, bytes: value, offset: None, request: None };
                (Detail::FILES, EventKind::File(access))
            }
        };
        if self.source.detail.contains(detail) {
            self.batch.push(time, kind);
        }
    }

    #[inline]
    fn sample(&mut self, time: u64, metric: MetricId, value: Value) {
        if self.source.detail == Detail::EVERYTHING {
            self.push_sample(time, metric, value);
        }
    }

    #[inline]
    fn push_sample(&mut self, time: u64, metric: MetricId, value: Value) {
        self.batch.push(time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])));
    }

    fn drop_record(&mut self, time: u64, what: &str) {
        if self.source.detail == Detail::EVERYTHING {
            self.findings.note(Code::RecordDropped, what, Position::Event(self.state.location, time));
        }
    }
}

const LONE_ZERO: &str = "the first record of a user event, without the value that should follow";
