//! One location's states, calls, collectives and messages.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tracekit_core::{
    Batch, Code, Collective, CollectiveOp, CommId, Detail, EventKind, Findings, LocationId, MpiCall, Payload, Position,
    RegionId, RegionRole, Root, Sample, Samples, Transfer, Value,
};

use super::placement::{Candidate, End};
use crate::extrae;
use crate::model::meanings::Meanings;
use crate::model::regions::Effect;
use crate::read::spooled::{Call, EndKind, MessageEnd, Spooled, State, Values};
use crate::read::types::MPI_TYPES;

/// How far down the stack a closing 0 looks for a call of its type.
const SEARCH_DEPTH: usize = 256;

pub(super) struct OpenCall {
    pub(super) call_type: usize,
    /// `None` for a span that is no region.
    pub(super) region: Option<RegionId>,
    pub(super) mpi: Option<MpiCall>,
    /// The link of the receive that the call blocks for.
    pub(super) awaited: Option<u64>,
}

/// What the `501000xx` events say about the collective call that they accompany.
#[derive(Default)]
struct Attributes {
    /// Of a library's collective, whose call does not say.
    operation: Option<CollectiveOp>,
    communicator: Option<u64>,
    sent: u64,
    received: u64,
    is_root: bool,
}

/// What is open on the location.
pub(super) struct Thread {
    pub(super) meanings: Arc<Meanings>,
    location: LocationId,
    /// Types nest independently in Paraver, so this is the order of opening and may not be that of closing.
    pub(super) stack: Vec<OpenCall>,
    /// The latest state. Its end is all ones once that has passed.
    pub(super) state: State,
    latest: u64,
    attributes: Option<Attributes>,
    /// Links of receives whose post was no event of its own.
    unposted: FxHashSet<u64>,
    samples: Vec<Sample>,
}

impl Thread {
    pub(super) fn new(meanings: Arc<Meanings>, location: LocationId) -> Self {
        Self {
            meanings,
            location,
            stack: Vec::new(),
            state: State { state: extrae::state::IDLE, end: u64::MAX },
            latest: 0,
            attributes: None,
            unposted: FxHashSet::default(),
            samples: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn innermost_mpi(&mut self) -> Option<&mut OpenCall> {
        self.stack.iter_mut().rev().take(SEARCH_DEPTH).find(|open| open.call_type < MPI_TYPES)
    }

    /// The innermost MPI call, as one that message ends may belong to.
    #[inline(always)]
    pub(super) fn open_candidate(&mut self) -> Option<Candidate> {
        let open = self.innermost_mpi()?;
        Some(Candidate::new(open.mpi?, false, open.awaited))
    }

    /// `None` if the pair, which is of an MPI type, closes a call.
    #[inline(always)]
    pub(super) fn candidate_opened_by(&self, call: Call) -> Option<Candidate> {
        let Effect::Opens(region) = self.meanings.calls[call.call_type].effect(call.value) else { return None };
        Some(Candidate::new(self.meanings.definitions.mpi_call(region).unwrap_or(MpiCall::Other), true, None))
    }

    /// Says which receive the innermost MPI call blocks for.
    #[inline(always)]
    pub(super) fn await_receive(&mut self, link: Option<u64>) {
        if let Some(open) = self.innermost_mpi() {
            open.awaited = link;
        }
    }

    /// Where in the stack the innermost open call of a type is.
    pub(super) fn position_of(&self, call_type: usize) -> Option<usize> {
        let depth = self.stack.iter().rev().take(SEARCH_DEPTH).position(|open| open.call_type == call_type)?;
        Some(self.stack.len() - 1 - depth)
    }

    /// A state that the next one follows at once needs no end of its own.
    #[inline(always)]
    pub(super) fn end_state_before(&mut self, time: u64, batch: &mut Batch) {
        if self.state.end < time {
            batch.push(std::mem::replace(&mut self.state.end, u64::MAX), EventKind::State(None));
        }
        self.latest = time;
    }

    #[inline(always)]
    pub(super) fn lift(&mut self, time: u64, record: Spooled<'_>, batch: &mut Batch, findings: &mut Findings) {
        match record {
            Spooled::State(state) => self.begin_state(time, state, batch, findings),
            Spooled::Call(state, call) => {
                if let Some(state) = state {
                    self.begin_state(time, state, batch, findings);
                }
                self.lift_call(time, call, batch, findings);
            }
            Spooled::CollectiveAttribute { event_type, value } if self.meanings.wants(Detail::COMMUNICATION) => {
                self.add_attribute(event_type, value);
            }
            Spooled::Values(values) => self.lift_values(time, values, batch),
            Spooled::Flush(begins) => batch.push(time, EventKind::Flush(begins)),
            Spooled::Tracing(is_on) => batch.push(time, EventKind::Tracing(is_on)),
            Spooled::Collective { operation, communicator, sent, received } => {
                let attributes =
                    Attributes { communicator: Some(communicator), sent, received, ..Attributes::default() };
                self.lift_obsolete_collective(time, operation, &attributes, batch, findings);
            }
            Spooled::Mark | Spooled::Fact { .. } | Spooled::CollectiveAttribute { .. } => {
                batch.push(time, EventKind::Mark)
            }
        }
    }

    #[inline(always)]
    pub(super) fn begin_state(&mut self, time: u64, state: State, batch: &mut Batch, findings: &mut Findings) {
        if time < self.state.end && self.state.end != u64::MAX {
            findings.note(Code::OverlappingState, "", Position::Event(self.location, time));
        }
        self.state = state;
        batch.push(time, EventKind::State(Some(state.state)));
    }

    #[inline(always)]
    pub(super) fn lift_call(&mut self, time: u64, call: Call, batch: &mut Batch, findings: &mut Findings) {
        if call.value != 0
            && let Effect::Opens(region) = self.meanings.calls[call.call_type].effect(call.value)
        {
            return self.enter(time, call.call_type, region, batch);
        }
        let innermost = self.stack.pop_if(|open| open.call_type == call.call_type);
        match innermost.or_else(|| self.take_outer(call.call_type)) {
            Some(open) => self.leave(time, &open, batch, findings),
            None => self.leave_nothing(time, batch, findings),
        }
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, time: u64, call_type: usize, region: RegionId, batch: &mut Batch) {
        let mpi = self.meanings.definitions.mpi_call(region);
        self.stack.push(OpenCall { call_type, region: Some(region), mpi, awaited: None });
        batch.push(time, EventKind::Enter(region));
    }

    /// Takes a call that is no longer on the stack.
    #[inline(always)]
    pub(super) fn leave(&mut self, time: u64, open: &OpenCall, batch: &mut Batch, findings: &mut Findings) {
        if open.mpi.is_some() && (self.attributes.is_some() || self.meanings.assumes_world) {
            self.lift_attributes(time, open.mpi, batch, findings);
        } else if let Some(Attributes { operation: Some(operation), .. }) = self.attributes
            && open.region.is_some_and(|region| self.meanings.definitions.role(region) == RegionRole::Collective)
        {
            self.lift_attributes(time, Some(MpiCall::Collective(operation)), batch, findings);
        }
        batch.push(time, open.region.map_or(EventKind::Mark, EventKind::Leave));
    }

    #[cold]
    pub(super) fn leave_nothing(&self, time: u64, batch: &mut Batch, findings: &mut Findings) {
        findings.note(Code::MismatchedLeave, "a leave with no enter", Position::Event(self.location, time));
        batch.push(time, EventKind::Mark);
    }

    /// Where calls overlap, the timeline repairs and counts it.
    #[cold]
    fn take_outer(&mut self, call_type: usize) -> Option<OpenCall> {
        self.position_of(call_type).map(|position| self.stack.remove(position))
    }

    #[inline(always)]
    fn add_attribute(&mut self, event_type: u32, value: u64) {
        // nsys2prv repeats the sizes as 0 after the call.
        let is_size = matches!(event_type, extrae::COLLECTIVE_SENT | extrae::COLLECTIVE_RECEIVED);
        if value == 0 && is_size && self.attributes.is_none() && self.innermost_mpi().is_none() {
            return;
        }
        let attributes = self.attributes.get_or_insert_default();
        match event_type {
            extrae::LIBRARY_OPERATION => {
                attributes.operation = CollectiveOp::ALL.get(value.wrapping_sub(1) as usize).copied()
            }
            extrae::COLLECTIVE_SENT | extrae::LIBRARY_SENT => attributes.sent = value,
            extrae::COLLECTIVE_RECEIVED | extrae::LIBRARY_RECEIVED => attributes.received = value,
            extrae::COLLECTIVE_ROOT | extrae::LIBRARY_ROOT => attributes.is_root = value != 0,
            _ => attributes.communicator = Some(value),
        }
    }

    fn lift_attributes(&mut self, time: u64, call: Option<MpiCall>, batch: &mut Batch, findings: &mut Findings) {
        let attributes = self.attributes.take();
        match call {
            Some(MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation))
                if attributes.is_some() || self.meanings.assumes_world =>
            {
                self.push_collective(time, operation, &attributes.unwrap_or_default(), batch, findings);
            }
            _ if attributes.is_some() && self.meanings.wants(Detail::EVERYTHING) => {
                let what = "collective attributes with no collective call";
                findings.note(Code::RecordDropped, what, Position::Event(self.location, time));
            }
            _ => {}
        }
    }

    fn push_collective(
        &self,
        time: u64,
        operation: CollectiveOp,
        attributes: &Attributes,
        batch: &mut Batch,
        findings: &mut Findings,
    ) {
        let position = Position::Event(self.location, time);
        let rank = self.meanings.definitions.rank_of(self.location);
        let application = self.meanings.applications.partition_point(|&first| first <= rank) - 1;
        let communicator = match attributes.communicator.map(|id| self.meanings.communicators.get(&(application, id))) {
            Some(Some(&communicator)) => communicator,
            Some(None) => return findings.note(Code::UndefinedReference, "communicator of a collective", position),
            None => {
                findings.note(Code::Assumption, "a collective that names no communicator is on the world", position);
                CommId::WORLD
            }
        };
        let root = match (operation.has_root(), attributes.is_root) {
            (false, _) => Root::None,
            (true, true) => Root::Rank(rank),
            (true, false) => Root::Elsewhere,
        };
        let Attributes { sent, received, .. } = *attributes;
        let payload = Payload { sent, received };
        let collective = Collective { operation, communicator, root, sent, received, payload, request: None };
        batch.push(time, EventKind::Collective(collective));
    }

    #[cold]
    fn lift_obsolete_collective(
        &self,
        time: u64,
        operation: u32,
        attributes: &Attributes,
        batch: &mut Batch,
        findings: &mut Findings,
    ) {
        batch.push(time, EventKind::Mark);
        match extrae::obsolete_operation(operation.into()) {
            Some(operation) => self.push_collective(time, operation, attributes, batch, findings),
            None => {
                findings.note(Code::UnknownRecord, "operation of a type-4 record", Position::Event(self.location, time))
            }
        }
    }

    fn lift_values(&mut self, time: u64, values: Values<'_>, batch: &mut Batch) {
        self.samples.clear();
        self.samples.extend(values.iter().filter_map(|pair| {
            let value = if pair.negative { Value::Signed(pair.bits as i64) } else { Value::Unsigned(pair.bits) };
            Some(Samples::pack(*self.meanings.metrics.get(&pair.event_type)?, value))
        }));
        batch.push(
            time,
            if self.samples.is_empty() { EventKind::Mark } else { EventKind::Samples(Samples(&self.samples)) },
        );
    }

    #[inline(always)]
    pub(super) fn lift_end(&mut self, time: u64, end: &End, batch: &mut Batch) {
        let MessageEnd { kind, peer, link, bytes, tag, .. } = end.message;
        let transfer = Transfer { peer, communicator: CommId::WORLD, tag, bytes, request: None, link: Some(link) };
        match kind {
            EndKind::Send => batch.push(time, EventKind::Send(transfer)),
            EndKind::Post if end.blocking => drop(self.unposted.insert(link)),
            EndKind::Post => batch.push(time, EventKind::ReceivePosted(link)),
            EndKind::Receive => {
                let request = (self.unposted.is_empty() || !self.unposted.remove(&link)).then_some(link);
                batch.push(time, EventKind::Receive(Transfer { request, ..transfer }));
            }
        }
    }

    pub(super) fn finish(&mut self, batch: &mut Batch, findings: &mut Findings) {
        let call = self.innermost_mpi().and_then(|open| open.mpi);
        self.lift_attributes(self.latest, call, batch, findings);
        self.end_state_before(u64::MAX, batch);
    }
}
