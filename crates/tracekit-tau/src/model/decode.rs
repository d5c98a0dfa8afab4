//! From one thread's records to events.

use std::ops::Range;
use std::sync::Arc;

use tracekit_core::{
    Batch, Code, Collective, CollectiveOp, CommId, Cursor, Detail, Error, EventKind, Findings, LocationId, MetricId,
    MpiCall, Position, RegionId, Result, Root, Samples, Transfer, Value, limits,
};

use super::TauSource;
use super::infer::{Operation, Verdict};
use super::vocabulary::{Meaning, UserEvent};
use crate::read::Stream;
use crate::record::{ENTER, LEAVE, Message, NS_PER_TICK, Numbered, Record};

const MOST_TICKS: u64 = limits::TIME_NS / NS_PER_TICK;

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
        if more {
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
            match (source.vocabulary.meanings[entry.index()], record.time.saturating_sub(origin)) {
                (Meaning::Init, _) => {}
                (Meaning::Unknown, _) => {
                    let name = String::from_utf8_lossy(&contents.table.entry(entry).name);
                    self.findings.note(Code::UnknownRecord, &name, position());
                }
                (meaning, ticks) => {
                    if let Err(why) = self.record(meaning, record, ticks) {
                        source.context.tolerate(file.at(number, Error::malformed(why)), self.findings)?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, meaning: Meaning, record: Record, ticks: u64) -> Result<(), &'static str> {
        if ticks > MOST_TICKS {
            return Err("a time more than 146 years after the trace's first");
        }
        let (time, parameter) = (ticks * NS_PER_TICK, record.parameter);
        if self.state.latest.replace(time).is_none() {
            self.batch.push(time, EventKind::Mark);
        }
        let communicates = self.source.detail.contains(Detail::COMMUNICATION);
        match (meaning, parameter) {
            (Meaning::Mpi(region, kind), ENTER) if communicates => self.enter_mpi(time, region, kind),
            (Meaning::Mpi(region, _), LEAVE) if communicates => self.leave_mpi(time, region),
            (Meaning::Region(region) | Meaning::Mpi(region, _), ENTER) => {
                self.batch.push(time, EventKind::Enter(region))
            }
            (Meaning::Region(region) | Meaning::Mpi(region, _), LEAVE) => {
                self.batch.push(time, EventKind::Leave(region))
            }
            (Meaning::Flush, ENTER | LEAVE) => self.batch.push(time, EventKind::Flush(parameter == ENTER)),
            (Meaning::Region(_) | Meaning::Mpi(..) | Meaning::Flush, _) => {
                return Err("a region's record that neither enters nor leaves it");
            }
            _ if !communicates => {}
            (Meaning::Send, _) => self.send(time, parameter),
            (Meaning::Receive, _) => self.receive(time, parameter),
            (Meaning::Counter(metric), _) => self.sample(time, metric, Value::Unsigned(parameter as u64)),
            (Meaning::Level(metric), _) => self.sample(time, metric, Value::Signed(parameter)),
            (Meaning::UserEvent(event), _) => self.user_event(time, event, record),
            (Meaning::Init | Meaning::Bookkeeping | Meaning::Unknown, _) => {}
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
        self.state.call = Some(OpenCall { region, kind, has_sent: false, collective_size: None });
    }

    /// What a call did is known only once its records have been seen, so the inferred events come last in it.
    #[inline]
    fn leave_mpi(&mut self, time: u64, region: RegionId) {
        self.release_message_size(time);
        if let Some(call) = self.state.call.take_if(|call| call.region == region) {
            match call.kind {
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
        let (sent, received) = if size_is_a_sum(operation.kind) { (size / 2, size - size / 2) } else { (size, size) };
        let (operation, communicator) = (operation.kind, CommId::WORLD);
        self.batch.push(
            time,
            EventKind::Collective(Collective {
                operation,
                communicator,
                root,
                sent,
                received,
                request: None,
                payload: tracekit_core::Payload { sent: sent, received: received },
            }),
        );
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
            UserEvent::Host => {}
            UserEvent::Dropped(what) => self.drop_record(time, what),
        }
    }

    #[inline]
    fn sample(&mut self, time: u64, metric: MetricId, value: Value) {
        if self.source.detail == Detail::EVERYTHING {
            self.batch.push(time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])));
        }
    }

    fn drop_record(&mut self, time: u64, what: &str) {
        if self.source.detail == Detail::EVERYTHING {
            self.findings.note(Code::RecordDropped, what, Position::Event(self.state.location, time));
        }
    }
}

const LONE_ZERO: &str = "the first record of a user event, without the value that should follow";

/// Whether TAU's one size for the operation adds what a rank sends to what it receives.
pub(super) fn size_is_a_sum(operation: CollectiveOp) -> bool {
    matches!(operation, CollectiveOp::Alltoall | CollectiveOp::Alltoallv | CollectiveOp::Alltoallw)
}
