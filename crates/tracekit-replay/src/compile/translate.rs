//! From a master thread's events to operations. The call, not the event, decides what happens.

use rustc_hash::FxHashMap;
use tracekit_core::matcher::Ordinals;
use tracekit_core::requests::Unfinished;
use tracekit_core::{
    Code, Collective, CollectiveOp, Definitions, Event, EventKind, Findings, LocationId, MpiCall, Position, RegionId,
    Result, Root, Timeline, Transfer, spool::raw,
};

use super::groups::{INIT_BARRIER, Usage};
use crate::op::{Op, Part};

/// An outermost replayed call, or a communication event outside any. Its measured length is thrown away.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Call {
    pub region: Option<RegionId>,
    pub begin: u64,
    pub end: u64,
}

impl Call {
    /// With the number of [steps](Op::is_step) that the call was compiled to.
    #[inline(always)]
    pub fn pack(self, steps: u64) -> [u64; 3] {
        [self.begin, raw::header(0, 3, steps.try_into().unwrap_or(u32::MAX)), self.end]
    }
}

/// The MPI call that a region is, unless it keeps its measured length.
#[inline(always)]
pub(crate) fn replayed_call(definitions: &Definitions, region: RegionId) -> Option<MpiCall> {
    definitions.mpi_call(region).filter(|&call| call != MpiCall::File)
}

/// Whether the event, outside any call, is replayed as a call of no length.
#[inline(always)]
pub(crate) fn is_call_by_itself(kind: &EventKind<'_>) -> bool {
    matches!(
        kind,
        EventKind::Send(_) | EventKind::Receive(_) | EventKind::Collective(_) | EventKind::RequestCompleted(_)
    )
}

pub(super) trait Sink {
    fn op(&mut self, burst: u64, op: Op) -> Result<()>;

    /// Follows the call's operations.
    fn call_ended(&mut self, _call: Call) -> Result<()> {
        Ok(())
    }

    /// The rank is the root of a Reduce, its `nth` collective on the communicator.
    fn is_reduce_root(&mut self, _communicator: u32, _nth: u64) -> Result<()> {
        Ok(())
    }
}

/// What translating one master thread found.
#[derive(Default)]
pub(super) struct Translated {
    /// Time outside replayed calls.
    pub computation_ns: u64,
    pub file_ns: u64,
    pub startup_ns: u64,
    pub calls_mpi: bool,
    pub calls_send: bool,
    /// Whether some collective call has no record of its communicator.
    pub lacks_collectives: bool,
    pub usages: FxHashMap<u32, Usage>,
    pub findings: Findings,
}

struct OpenCall {
    call: MpiCall,
    received: bool,
    joined: bool,
}

/// A collective, as its communicator and how many the rank joined there before it.
type Started = (u32, u64);

pub(super) struct Translator<'a> {
    definitions: &'a Definitions,
    location: LocationId,
    result: Translated,
    open: Vec<OpenCall>,
    outermost: Call,
    /// When the last call ended.
    resumed: u64,
    /// Computation that no operation carries yet.
    burst: u64,
    latest: u64,
    file_depth: u32,
    file_begin: u64,
    next_ordinal: u64,
    /// The sends and the receives of a call that must post first.
    held: [Vec<Op>; 2],
    requests: FxHashMap<u64, Started>,
    /// Requests with no id. Sends are `None`: nothing waits for them, but they explain waits.
    unnamed: Unfinished<Option<Started>>,
    /// The communicator of a collective whose call's end is still to be noted.
    unended: Option<u32>,
}

impl<'a> Translator<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId) -> Self {
        let (result, open, outermost, held, requests, unnamed) = Default::default();
        Self {
            definitions,
            location,
            result,
            open,
            outermost,
            resumed: definitions.start_ns,
            burst: 0,
            latest: definitions.start_ns,
            file_depth: 0,
            file_begin: 0,
            next_ordinal: 0,
            held,
            requests,
            unnamed,
            unended: None,
        }
    }

    /// `ordinal` is the matcher's for this event.
    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>, ordinal: Option<u64>, sink: &mut impl Sink) -> Result<()> {
        let time = event.time;
        match event.kind {
            EventKind::State(_) => return Ok(()),
            EventKind::Enter(region) => match self.definitions.mpi_call(region) {
                None => {}
                Some(MpiCall::File) => self.enter_file(time),
                Some(call) => self.enter(call, Some(region), time),
            },
            EventKind::Leave(region) => match self.definitions.mpi_call(region) {
                None => {}
                Some(MpiCall::File) => self.leave_file(time),
                Some(_) => self.leave(time, sink)?,
            },
            EventKind::Mark | EventKind::Samples(_) | EventKind::Flush(_) | EventKind::Tracing(_) => {}
            _ if self.open.is_empty() => self.outside_calls(*event, ordinal, sink)?,
            _ => self.communicate(event, ordinal, sink)?,
        }
        self.latest = time;
        Ok(())
    }

    /// Emits the last burst, stretched if need be so that the rank computes for `useful_ns` at least: states may
    /// reach past the last event.
    pub fn finish(mut self, useful_ns: u64, sink: &mut impl Sink) -> Result<Translated> {
        self.compute_until(self.latest);
        self.compute_until(self.latest + useful_ns.saturating_sub(self.result.computation_ns));
        self.emit(Op::Compute, sink)?;
        let unawaited = self.requests.len() + self.unnamed.drain().flatten().count();
        let (detail, position) = ("non-blocking collectives that no call is seen to complete", self.position());
        self.result.findings.note_many(Code::ApproximateReplay, detail, unawaited as u64, position);
        Ok(self.result)
    }

    fn position(&self) -> Position {
        Position::Event(self.location, self.latest)
    }

    #[inline(always)]
    fn compute_until(&mut self, time: u64) {
        let length = time.saturating_sub(self.resumed);
        self.burst += length;
        self.result.computation_ns += length;
        self.resumed = time;
    }

    #[inline(always)]
    fn emit(&mut self, op: Op, sink: &mut impl Sink) -> Result<()> {
        sink.op(std::mem::take(&mut self.burst), op)
    }

    fn enter_file(&mut self, time: u64) {
        if self.file_depth == 0 {
            self.file_begin = self.result.computation_ns + self.uncounted(time);
        }
        self.file_depth += 1;
        self.result.calls_mpi = true;
    }

    fn leave_file(&mut self, time: u64) {
        self.file_depth -= 1;
        if self.file_depth == 0 {
            self.result.file_ns += self.result.computation_ns + self.uncounted(time) - self.file_begin;
        }
    }

    /// The computation since the last call.
    fn uncounted(&self, time: u64) -> u64 {
        if self.open.is_empty() { time.saturating_sub(self.resumed) } else { 0 }
    }

    #[inline(always)]
    fn enter(&mut self, call: MpiCall, region: Option<RegionId>, time: u64) {
        if self.open.is_empty() {
            self.compute_until(time);
            self.outermost = Call { region, begin: time, end: time };
        }
        self.result.calls_mpi = true;
        self.open.push(OpenCall { call, received: false, joined: false });
    }

    #[inline(always)]
    fn leave(&mut self, time: u64, sink: &mut impl Sink) -> Result<()> {
        let Some(OpenCall { call, received, joined }) = self.open.pop() else { return Ok(()) };
        match call {
            MpiCall::Send | MpiCall::Isend => self.result.calls_send = true,
            MpiCall::Sendrecv | MpiCall::Start => self.release_held(sink)?,
            MpiCall::Init | MpiCall::Finalize if self.open.is_empty() => self.leave_startup(call, time, sink)?,
            MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_) if !joined => {
                let detail = "collective calls with no recorded communicator wait for nobody";
                self.result.findings.note(Code::ApproximateReplay, detail, self.position());
                self.result.lacks_collectives = true;
            }
            _ if call.completes_requests() => {
                for (seat, nth) in self.unnamed.completed_by(call, received).flatten() {
                    sink.op(std::mem::take(&mut self.burst), Op::AwaitCollective { seat, nth, guessed: true })?;
                }
            }
            _ => {}
        }
        if !self.open.is_empty() {
            return Ok(());
        }
        if let Some(usage) = self.unended.take().and_then(|communicator| self.result.usages.get_mut(&communicator)) {
            usage.end_last(time);
        }
        self.resumed = time;
        sink.call_ended(Call { end: time, ..self.outermost })
    }

    fn release_held(&mut self, sink: &mut impl Sink) -> Result<()> {
        let [sends, receives] = &mut self.held;
        sends.drain(..).chain(receives.drain(..)).try_for_each(|op| sink.op(std::mem::take(&mut self.burst), op))
    }

    #[cold]
    fn leave_startup(&mut self, call: MpiCall, time: u64, sink: &mut impl Sink) -> Result<()> {
        self.result.startup_ns += time - self.outermost.begin;
        if call != MpiCall::Init {
            return Ok(());
        }
        let part = Part { operation: CollectiveOp::Barrier, blocking: true, root: Root::None, sent: 0, received: 0 };
        self.result.usages.entry(INIT_BARRIER).or_default().count += 1;
        self.emit(Op::Collective { seat: INIT_BARRIER, part }, sink)
    }

    #[cold]
    fn outside_calls(&mut self, event: Event<'_>, ordinal: Option<u64>, sink: &mut impl Sink) -> Result<()> {
        if !is_call_by_itself(&event.kind) {
            self.compute_until(event.time);
            return self.communicate(&event, ordinal, sink);
        }
        let call = match event.kind {
            EventKind::Collective(Collective { operation, request: None, .. }) => MpiCall::Collective(operation),
            EventKind::Collective(Collective { operation, .. }) => MpiCall::NonBlockingCollective(operation),
            _ => MpiCall::Other,
        };
        if matches!(event.kind, EventKind::Receive(_) | EventKind::Collective(_)) {
            let detail = "waiting for communication outside any MPI call counts as computation";
            self.result.findings.note(Code::Assumption, detail, Position::Event(self.location, event.time));
        }
        self.enter(call, None, event.time);
        self.communicate(&event, ordinal, sink)?;
        self.leave(event.time, sink)
    }

    #[inline(always)]
    fn communicate(&mut self, event: &Event<'_>, ordinal: Option<u64>, sink: &mut impl Sink) -> Result<()> {
        match (event.kind, ordinal) {
            (EventKind::Send(transfer), Some(id)) => self.send(transfer, id, sink),
            (EventKind::ReceivePosted(_), Some(id)) => {
                self.next_ordinal = id + 1;
                self.emit(Op::Post { id }, sink)
            }
            (EventKind::Receive(transfer), Some(id)) => self.receive(transfer.peer, id, sink),
            (EventKind::Collective(collective), _) => self.join(collective, sink),
            (EventKind::RequestCompleted(request), _) if !self.requests.is_empty() => {
                let Some((seat, nth)) = self.requests.remove(&request) else { return Ok(()) };
                self.emit(Op::AwaitCollective { seat, nth, guessed: false }, sink)
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn send(&mut self, transfer: Transfer, id: u64, sink: &mut impl Sink) -> Result<()> {
        let call = self.open.last().map_or(MpiCall::Other, |open| open.call);
        if transfer.request.is_none() && matches!(call, MpiCall::Isend | MpiCall::Start) {
            self.unnamed.start_send(None);
        }
        let blocking = matches!(call, MpiCall::Send | MpiCall::Sendrecv | MpiCall::Start);
        let op = Op::Send { peer: transfer.peer, id, bytes: transfer.bytes, blocking, rendezvous: false };
        // Once one send is held the later ones are too, even in a nested call: linking needs them in order.
        if matches!(call, MpiCall::Sendrecv | MpiCall::Start) || !self.held[0].is_empty() {
            self.held[0].push(op);
            return Ok(());
        }
        self.emit(op, sink)
    }

    #[inline(always)]
    fn receive(&mut self, peer: u32, id: u64, sink: &mut impl Sink) -> Result<()> {
        let posts = id >= self.next_ordinal;
        self.next_ordinal = self.next_ordinal.max(id + 1);
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        open.received = true;
        if !matches!(open.call, MpiCall::Sendrecv | MpiCall::Start) && self.held[0].is_empty() {
            return self.emit(Op::Receive { peer, id, posts }, sink);
        }
        self.held[1].push(Op::Receive { peer, id, posts: false });
        if posts { self.emit(Op::Post { id }, sink) } else { Ok(()) }
    }

    #[inline]
    fn join(&mut self, collective: Collective, sink: &mut impl Sink) -> Result<()> {
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        let (operation, blocking) = match open.call {
            MpiCall::Collective(operation) => (operation, true),
            MpiCall::NonBlockingCollective(operation) => (operation, false),
            // Score-P also records collectives in calls such as MPI_Comm_split, which Dimemas does not replay.
            _ => return Ok(()),
        };
        open.joined = true;
        let Collective { communicator, root, sent, received, request, .. } = collective;
        let (part, seat) = (Part { operation, blocking, root, sent, received }, communicator.0);
        let usage = self.result.usages.entry(seat).or_default();
        let nth = usage.count;
        self.unended = usage.add(&part, self.outermost.begin).then_some(seat);
        match request {
            _ if blocking => {}
            Some(request) => drop(self.requests.insert(request, (seat, nth))),
            None => self.unnamed.start_collective(Some((seat, nth))),
        }
        if operation.is_neighborhood() {
            let detail = "neighbourhood collectives wait for their whole communicator, as the topology is not known";
            self.result.findings.note(Code::Assumption, detail, self.position());
        }
        if part.is_blocking_reduce() && root == Root::Rank(self.definitions.rank_of(self.location)) {
            sink.is_reduce_root(seat, nth)?;
        }
        self.emit(Op::Collective { seat, part }, sink)
    }
}

/// Visits a rank's calls, each with the number of [steps](Op::is_step) that it was compiled to.
pub(crate) fn for_each_call(
    timeline: &Timeline,
    rank: u32,
    visit: impl FnMut(Call, u64) -> Result<()> + Send,
) -> Result<()> {
    struct Counter<F> {
        steps: u64,
        visit: F,
    }

    impl<F: FnMut(Call, u64) -> Result<()>> Sink for Counter<F> {
        fn op(&mut self, _: u64, op: Op) -> Result<()> {
            self.steps += u64::from(op.is_step());
            Ok(())
        }

        fn call_ended(&mut self, call: Call) -> Result<()> {
            (self.visit)(call, std::mem::take(&mut self.steps))
        }
    }

    let master = timeline.definitions().processes[rank as usize].master();
    let mut translator = Translator::new(timeline.definitions(), master);
    let (mut ordinals, mut counter) = (Ordinals::default(), Counter { steps: 0, visit });
    timeline.scan(master, |batch| {
        batch.iter().try_for_each(|event| translator.observe(&event, ordinals.of(&event.kind), &mut counter))
    })
}
