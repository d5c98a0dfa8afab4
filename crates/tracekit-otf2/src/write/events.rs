//! One location's events as OTF2's records.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tracekit_core::collectives::LocationRoots;
use tracekit_core::requests::Unfinished;
use tracekit_core::{
    Code, Collective, CollectiveOp, Definitions, Event, EventKind, Findings, LocationId, MetricId, MetricKind, MpiCall,
    Position, RegionId, Result, Transfer, Value, ValueType,
};

use super::chunk::ChunkWriter;
use super::definitions::{EMPTY_STRING, state_metric};
use super::ranks::Ranks;
use crate::record::codes::collective::OPERATIONS;
use crate::record::codes::{measurement, value_type};
use crate::record::events::{self as records, *};
use crate::record::{Encode, Fixed, UNDEFINED};

/// Invented requests count up from here, far from any counter or address that a tracer uses as an id.
const INVENTED_REQUESTS: u64 = 1 << 63;
const UNKNOWN_EXIT_STATUS: i64 = i64::MIN;
/// The value of the state metric between states.
const NO_STATE: i64 = -1;

pub struct EventWriter<'a> {
    file: ChunkWriter,
    definitions: &'a Definitions,
    ranks: &'a Ranks,
    roots: LocationRoots,
    findings: &'a mut Findings,
    location: LocationId,
    rank: u32,
    /// The time of the latest event. `None` before the first.
    latest: Option<u64>,
    /// The open MPI calls, and whether the innermost has completed a receive.
    calls: Vec<(RegionId, MpiCall)>,
    received: bool,
    /// A blocking collective ends with its call.
    ending: Option<MpiCollectiveEnd>,
    /// Open non-blocking collectives, by request: OTF2 describes them where they complete.
    collectives: BTreeMap<u64, MpiCollectiveEnd>,
    unfinished: Unfinished<u64>,
    invented: u64,
    first_invented_at: u64,
    /// Where the record of the open flush ends.
    flush: Option<u64>,
    totals: FxHashMap<MetricId, Value>,
}

impl<'a> EventWriter<'a> {
    pub fn new(
        file: ChunkWriter,
        definitions: &'a Definitions,
        ranks: &'a Ranks,
        roots: LocationRoots,
        location: LocationId,
        findings: &'a mut Findings,
    ) -> Self {
        Self {
            file,
            definitions,
            ranks,
            roots,
            findings,
            location,
            rank: definitions.rank_of(location),
            latest: None,
            calls: Vec::new(),
            received: false,
            ending: None,
            collectives: BTreeMap::new(),
            unfinished: Unfinished::default(),
            invented: 0,
            first_invented_at: 0,
            flush: None,
            totals: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, Event { time, kind }: Event<'_>) -> Result<()> {
        let previous = self.latest.replace(time);
        if previous.is_none() {
            self.rare(time, &ProgramBegin { program_name: EMPTY_STRING, arguments: Vec::new() })?;
        }
        match kind {
            EventKind::Thread(_)
            | EventKind::Device(_)
            | EventKind::OneSided(_)
            | EventKind::File(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => Ok(()),
            EventKind::Mark => Ok(()),
            EventKind::Enter(region) => {
                self.calls.extend(self.definitions.mpi_call(region).map(|call| (region, call)));
                self.file.event(time, &Enter { region: region.0 })
            }
            EventKind::Leave(region) => {
                if let Some((_, call)) = self.calls.pop_if(|call| call.0 == region) {
                    self.returned(time, call)?;
                }
                self.file.event(time, &Leave { region: region.0 })
            }
            EventKind::State(state) => {
                self.metric(time, state_metric(self.definitions), Value::Signed(state.map_or(NO_STATE, i64::from)))
            }
            EventKind::Send(transfer) => self.send(time, transfer),
            EventKind::ReceivePosted(request) => self.file.event(time, &MpiIrecvRequest { request }),
            EventKind::Receive(transfer) => self.receive(time, transfer),
            EventKind::RequestCompleted(request) => self.complete(time, request),
            EventKind::RequestCancelled(request) => self.rare(time, &MpiRequestCancelled { request }),
            EventKind::Collective(collective) => self.collective(previous.unwrap_or(time), time, collective),
            EventKind::Samples(samples) => {
                samples.iter().try_for_each(|(metric, value)| self.sample(time, metric, value))
            }
            EventKind::Flush(true) => {
                self.rare(time, &BufferFlush { stop_time: Fixed(time) })?;
                self.flush = Some(self.file.offset());
                Ok(())
            }
            EventKind::Flush(false) => self.flush.take().map_or(Ok(()), |end| self.file.patch_time(end, time)),
            EventKind::Tracing(on) => self.rare(
                time,
                &MeasurementOnOff { measurement_mode: if on { measurement::ON } else { measurement::OFF } },
            ),
        }
    }

    /// Keeps the encoder of a rare record out of the loop over events.
    #[inline(never)]
    fn rare(&mut self, time: u64, record: &impl Encode) -> Result<()> {
        self.file.event(time, record)
    }

    /// Returns the number of records, and the time of the last.
    pub fn finish(mut self) -> Result<(u64, u64)> {
        if let Some(time) = self.latest {
            while let Some((&request, _)) = self.collectives.first_key_value() {
                self.note(Code::ValueInvented, "the completion of a collective, at its thread's end", time);
                self.complete(time, request)?;
            }
            self.rare(time, &ProgramEnd { exit_status: UNKNOWN_EXIT_STATUS })?;
        }
        let position = Position::Event(self.location, self.first_invented_at);
        self.findings.note_many(
            Code::ValueInvented,
            "requests, and the waits that complete them",
            self.invented,
            position,
        );
        Ok((self.file.finish()?, self.latest.unwrap_or(0)))
    }

    fn call(&self) -> Option<MpiCall> {
        self.calls.last().map(|call| call.1)
    }

    #[inline]
    fn returned(&mut self, time: u64, call: MpiCall) -> Result<()> {
        self.end_collective(time)?;
        let received = std::mem::take(&mut self.received);
        if self.invented > 0 && call.completes_requests() {
            let mut unfinished = std::mem::take(&mut self.unfinished);
            unfinished.completed_by(call, received).try_for_each(|request| self.complete(time, request))?;
            self.unfinished = unfinished;
        }
        Ok(())
    }

    fn invent_request(&mut self, time: u64) -> u64 {
        if self.invented == 0 {
            self.first_invented_at = time;
        }
        self.invented += 1;
        INVENTED_REQUESTS + self.invented
    }

    #[inline]
    fn complete(&mut self, time: u64, request: u64) -> Result<()> {
        match self.collectives.remove(&request) {
            Some(MpiCollectiveEnd { operation, communicator, root, sent, received }) => self
                .rare(time, &NonBlockingCollectiveComplete { operation, communicator, root, sent, received, request }),
            None => self.file.event(time, &MpiIsendComplete { request }),
        }
    }

    /// The communicator, the peer within it, and the tag.
    #[inline(always)]
    fn envelope(&mut self, time: u64, transfer: &Transfer) -> Option<(u32, u32, u32)> {
        let Some((communicator, peer)) = self.ranks.peer(transfer.communicator, self.rank, transfer.peer) else {
            self.note(Code::PeerOutsideCommunicator, "", time);
            return None;
        };
        if u32::try_from(transfer.tag).is_err() {
            self.note(Code::ValueChanged, "tags keep their low 32 bits", time);
        }
        Some((communicator, peer, transfer.tag as u32))
    }

    fn send(&mut self, time: u64, transfer: Transfer) -> Result<()> {
        let Some((communicator, receiver, tag)) = self.envelope(time, &transfer) else { return Ok(()) };
        let (bytes, mut request) = (transfer.bytes, transfer.request);
        if request.is_none() && matches!(self.call(), Some(MpiCall::Isend | MpiCall::Start)) {
            let invented = *request.insert(self.invent_request(time));
            self.unfinished.start_send(invented);
        }
        match request {
            Some(request) => self.file.event(time, &MpiIsend { receiver, communicator, tag, bytes, request }),
            None => self.file.event(time, &MpiSend { receiver, communicator, tag, bytes }),
        }
    }

    fn receive(&mut self, time: u64, transfer: Transfer) -> Result<()> {
        self.received = !self.calls.is_empty();
        let bytes = transfer.bytes;
        match (self.envelope(time, &transfer), transfer.request) {
            (Some((communicator, sender, tag)), Some(request)) => {
                self.file.event(time, &MpiIrecv { sender, communicator, tag, bytes, request })
            }
            (Some((communicator, sender, tag)), None) => {
                self.file.event(time, &MpiRecv { sender, communicator, tag, bytes })
            }
            (None, Some(request)) => self.rare(time, &MpiRequestCancelled { request }),
            (None, None) => Ok(()),
        }
    }

    /// `previous` is the time of the event before this one.
    fn collective(&mut self, previous: u64, time: u64, collective: Collective) -> Result<()> {
        let root = self.roots.resolve(&collective)?.map_or(UNDEFINED, |root| {
            self.ranks.root(collective.communicator, self.rank, root).unwrap_or_else(|| {
                self.note(Code::PeerOutsideCommunicator, "a root", time);
                UNDEFINED
            })
        });
        if collective.operation.is_neighborhood() {
            self.note(Code::ValueChanged, "neighbourhood collectives have the operation of their ordinary twins", time);
        }
        let Collective { operation, communicator, sent, received, mut request, .. } = collective;
        let end = MpiCollectiveEnd {
            operation: operation_code(operation),
            communicator: communicator.0,
            root,
            sent,
            received,
        };
        if request.is_none() && matches!(self.call(), Some(MpiCall::NonBlockingCollective(_))) {
            let invented = *request.insert(self.invent_request(time));
            self.unfinished.start_collective(invented);
        }
        // Tools draw a collective from its begin to its end, so those go as close to the call's bounds as they can.
        let begin = if self.calls.is_empty() { time } else { previous };
        self.end_collective(begin)?;
        if let Some(request) = request {
            if self.collectives.contains_key(&request) {
                self.note(Code::ValueInvented, "the completion of a collective, where its request is used again", time);
                self.complete(time, request)?;
            }
            self.collectives.insert(request, end);
            return self.rare(time, &NonBlockingCollectiveRequest { request });
        }
        self.file.event(begin, &MpiCollectiveBegin {})?;
        self.ending = Some(end);
        if self.calls.is_empty() { self.end_collective(time) } else { Ok(()) }
    }

    #[inline]
    fn end_collective(&mut self, time: u64) -> Result<()> {
        self.ending.take().map_or(Ok(()), |end| self.rare(time, &end))
    }

    #[inline]
    fn sample(&mut self, time: u64, metric: MetricId, mut value: Value) -> Result<()> {
        let definition = &self.definitions.metrics[metric.index()];
        if definition.kind == MetricKind::Increment {
            let total = self.totals.entry(metric).or_insert(Value::Unsigned(0));
            let sum = add(*total, value);
            *total = sum.unwrap_or(value);
            value = *total;
            if sum.is_none() {
                self.note(Code::ValueChanged, "a counter's total starts again past 64 bits", time);
            }
        }
        // Most tools go by the metric's type and not by the value's own.
        let value = match (definition.value_type, value) {
            (ValueType::Signed, Value::Unsigned(number)) => i64::try_from(number).map_or(value, Value::Signed),
            (ValueType::Unsigned, Value::Signed(number)) => u64::try_from(number).map_or(value, Value::Unsigned),
            _ => value,
        };
        self.metric(time, metric.0, value)
    }

    fn metric(&mut self, time: u64, metric: u32, value: Value) -> Result<()> {
        let value_type = match value {
            Value::Signed(_) => value_type::INT64,
            Value::Float(_) => value_type::DOUBLE,
            _ => value_type::UINT64,
        };
        self.file.event(time, &records::Metric { metric, values: smallvec![(value_type, value.bits())] })
    }

    #[cold]
    fn note(&mut self, code: Code, detail: &str, time: u64) {
        self.findings.note(code, detail, Position::Event(self.location, time));
    }
}

/// `None` if a sum of integers does not fit 64 bits.
fn add(total: Value, increment: Value) -> Option<Value> {
    let integer = |value| match value {
        Value::Unsigned(number) => Some(i128::from(number)),
        Value::Signed(number) => Some(i128::from(number)),
        _ => None,
    };
    match integer(total).zip(integer(increment)).map(|(total, increment)| total + increment) {
        Some(sum) => u64::try_from(sum).map(Value::Unsigned).or(i64::try_from(sum).map(Value::Signed)).ok(),
        None => Some(Value::Float(total.to_f64() + increment.to_f64())),
    }
}

fn operation_code(operation: CollectiveOp) -> u8 {
    let twin = match operation {
        CollectiveOp::NeighborAllgather => CollectiveOp::Allgather,
        CollectiveOp::NeighborAllgatherv => CollectiveOp::Allgatherv,
        CollectiveOp::NeighborAlltoall => CollectiveOp::Alltoall,
        CollectiveOp::NeighborAlltoallv => CollectiveOp::Alltoallv,
        CollectiveOp::NeighborAlltoallw => CollectiveOp::Alltoallw,
        ordinary => ordinary,
    };
    OPERATIONS.iter().take_while(|&&known| known != twin).count() as u8
}
