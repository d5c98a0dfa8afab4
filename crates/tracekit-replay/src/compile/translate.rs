//! From a location's steps to a draft of its operations. The call, not the event, decides what happens.

use tracekit_core::walker::{Frame, Started, Step, Walker};
use tracekit_core::{
    Code, Collective, Definitions, EventKind, Findings, LocationId, MpiCall, Position, RegionId, RegionRole, Result,
    Transfer, state,
};

use super::Calls;
use crate::op::{Edge, Op, Series};
use crate::tape::TapeWriter;

/// Whether a call's measured length is thrown away, for the network to decide.
#[inline(always)]
pub(crate) fn is_replayed(role: RegionRole) -> bool {
    role.communicates() && role != RegionRole::Mpi(MpiCall::File)
}

/// Whether the event, outside any replayed call, is replayed as a call of no length.
#[inline(always)]
pub(crate) fn is_call_by_itself(kind: &EventKind<'_>) -> bool {
    matches!(
        kind,
        EventKind::Send(_) | EventKind::Receive(_) | EventKind::Collective(_) | EventKind::RequestCompleted(_)
    )
}

/// What translating one location found.
#[derive(Default)]
pub(super) struct Translated {
    /// When its tape ends.
    pub end_ns: u64,
    /// In replayed calls, and in MPI's file calls.
    pub in_calls_ns: u64,
    pub startup_ns: u64,
    /// In calls such as `MPI_Comm_split`, which may wait and are replayed as nothing.
    pub unmodelled_ns: u64,
    pub calls: Calls,
    pub findings: Findings,
}

pub(super) struct Translator<'a> {
    definitions: &'a Definitions,
    location: LocationId,
    is_timed: bool,
    result: Translated,
    /// How many replayed calls are open.
    depth: u32,
    /// The tape covers the measured time up to here.
    covered_until: u64,
    /// Computation that no operation carries yet.
    burst: u64,
    /// Set while a Running state goes on that began inside the open call, whose exit the tracer has then missed.
    running_since: Option<u64>,
    /// Whether the open collective call has said which collective it is.
    has_joined: bool,
    /// The sends and the receives of a call that must post first.
    held_sends: Vec<Op>,
    held_receives: Vec<Op>,
}

impl<'a> Translator<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId, is_timed: bool) -> Self {
        Self {
            definitions,
            location,
            is_timed,
            result: Translated::default(),
            depth: 0,
            covered_until: definitions.start_ns,
            burst: 0,
            running_since: None,
            has_joined: false,
            held_sends: Vec::new(),
            held_receives: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn is_in_call(&self) -> bool {
        self.depth > 0
    }

    #[inline(always)]
    pub fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>, tape: &mut TapeWriter<'_>) -> Result<()> {
        match step.kind {
            EventKind::Enter(region) => match walker.stack().innermost() {
                Some(frame) if is_replayed(frame.role) => self.enter(Some(region), step.time, tape),
                _ => Ok(()),
            },
            EventKind::Leave(_) if walker.stack().left().role.communicates() => self.leave(step, walker, tape),
            EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::Collective(_)
            | EventKind::RequestCompleted(_) => match self.depth {
                0 => self.outside_calls(step.set_aside(), tape),
                _ => self.communicate(step, walker.stack().mpi_call(), tape),
            },
            EventKind::State(state) if self.depth > 0 => {
                self.compute_in_call(step.time);
                self.running_since = (state == Some(state::RUNNING)).then_some(step.time);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// From `time` on, computation takes `factor` times as long.
    pub fn change_pace(&mut self, time: u64, factor: f64, extra_ns: u64, tape: &mut TapeWriter<'_>) -> Result<()> {
        if self.depth == 0 {
            self.compute_until(time);
        }
        self.emit(Op::Pace { factor, extra_ns }, tape)
    }

    /// Emits the last burst, which lasts until `end_ns` if the location has one.
    pub fn finish(mut self, end_ns: Option<u64>, walker: &Walker<'_>, tape: &mut TapeWriter<'_>) -> Result<Translated> {
        if let Some(end_ns) = end_ns {
            self.compute_until(end_ns);
            self.emit(Op::Compute, tape)?;
        }
        self.result.end_ns = self.covered_until;
        let unfinished = walker.unfinished();
        let unawaited = unfinished.iter().filter(|(started, _)| matches!(started, Started::Collective(_))).count();
        let detail = "non-blocking collectives that no call is seen to complete";
        let position = Position::Event(self.location, self.covered_until);
        self.result.findings.note_many(Code::ApproximateReplay, detail, unawaited as u64, position);
        Ok(self.result)
    }

    #[inline(always)]
    fn compute_until(&mut self, time: u64) {
        if time > self.covered_until {
            self.burst += time - self.covered_until;
            self.covered_until = time;
        }
    }

    #[inline(always)]
    fn compute_in_call(&mut self, time: u64) {
        if let Some(since) = &mut self.running_since {
            let length = time - std::mem::replace(since, time);
            self.burst += length;
            self.covered_until += length;
        }
    }

    #[inline(always)]
    fn emit(&mut self, op: Op, tape: &mut TapeWriter<'_>) -> Result<()> {
        tape.push(std::mem::take(&mut self.burst), op)
    }

    #[inline(never)]
    fn anchor(&mut self, edge: Edge, time: u64, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.emit(Op::Anchor { edge, time }, tape)
    }

    #[inline(always)]
    fn enter(&mut self, region: Option<RegionId>, time: u64, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.depth += 1;
        if self.depth > 1 {
            self.compute_in_call(time);
            return Ok(());
        }
        self.compute_until(time);
        self.has_joined = false;
        if self.is_timed { self.anchor(Edge::CallBegin(region), time, tape) } else { Ok(()) }
    }

    #[inline(always)]
    fn leave(&mut self, step: &Step<'_>, walker: &Walker<'_>, tape: &mut TapeWriter<'_>) -> Result<()> {
        let left = walker.stack().left();
        let RegionRole::Mpi(call) = left.role else {
            self.result.calls.library = true;
            self.check_joined(left.begin, step.time);
            return self.returned(step.time, tape);
        };
        self.result.calls.mpi = true;
        match call {
            MpiCall::Send | MpiCall::Isend => self.result.calls.sending = true,
            MpiCall::Sendrecv | MpiCall::Start => self.release_held(tape)?,
            MpiCall::Init | MpiCall::Finalize if self.depth == 1 => self.leave_startup(call, left, step.time, tape)?,
            MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_) => self.check_joined(left.begin, step.time),
            MpiCall::OneSided(call) if call.is_collective() => {
                self.emit(Op::Join { series: Series::Window, ordinal: step.ordinal }, tape)?;
            }
            MpiCall::Other if self.depth == 1 => self.result.unmodelled_ns += step.time - left.begin,
            MpiCall::File => {
                if walker.stack().communicating_depth() == 0 {
                    self.result.in_calls_ns += step.time - left.begin;
                }
                return Ok(());
            }
            _ => {}
        }
        self.returned(step.time, tape)
    }

    #[inline(always)]
    fn returned(&mut self, time: u64, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.depth -= 1;
        if self.depth > 0 {
            return Ok(());
        }
        self.compute_in_call(time);
        self.running_since = None;
        self.result.in_calls_ns += time.saturating_sub(self.covered_until);
        self.covered_until = self.covered_until.max(time);
        if self.is_timed { self.anchor(Edge::CallEnd, self.covered_until, tape) } else { Ok(()) }
    }

    #[inline]
    fn check_joined(&mut self, begin: u64, end: u64) {
        if !self.has_joined {
            self.report_unjoined(begin, end);
        }
    }

    #[cold]
    fn report_unjoined(&mut self, begin: u64, end: u64) {
        self.result.calls.lacks_collectives = true;
        // A selection reports what it cuts at its edges by itself.
        let window = self.definitions;
        if window.start_ns > 0 && begin == window.start_ns || window.end_ns == Some(end) {
            return;
        }
        let detail = "collective calls with no recorded communicator wait for nobody";
        self.result.findings.note(Code::ApproximateReplay, detail, Position::Event(self.location, end));
    }

    fn release_held(&mut self, tape: &mut TapeWriter<'_>) -> Result<()> {
        let mut held = self.held_sends.drain(..).chain(self.held_receives.drain(..));
        held.try_for_each(|op| tape.push(std::mem::take(&mut self.burst), op))
    }

    #[cold]
    fn leave_startup(&mut self, call: MpiCall, left: &Frame, time: u64, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.result.startup_ns += time - left.begin;
        let is_master = self.definitions.locations[self.location.index()].is_master();
        if call != MpiCall::Init || !is_master || self.result.calls.initialising > 0 {
            return Ok(());
        }
        self.result.calls.initialising = 1;
        self.emit(Op::Join { series: Series::Init, ordinal: 0 }, tape)
    }

    #[cold]
    fn outside_calls(&mut self, step: Step<'_>, tape: &mut TapeWriter<'_>) -> Result<()> {
        if !is_call_by_itself(&step.kind) {
            self.compute_until(step.time);
            return self.communicate(&step, None, tape);
        }
        if matches!(step.kind, EventKind::Receive(_) | EventKind::Collective(_)) {
            let detail = "waiting for communication outside any MPI call counts as computation";
            self.result.findings.note(Code::Assumption, detail, Position::Event(self.location, step.time));
        }
        self.result.calls.mpi = true;
        self.enter(None, step.time, tape)?;
        self.communicate(&step, None, tape)?;
        self.returned(step.time, tape)
    }

    #[inline(always)]
    fn communicate(&mut self, step: &Step<'_>, call: Option<MpiCall>, tape: &mut TapeWriter<'_>) -> Result<()> {
        match (step.kind, step.completes) {
            (EventKind::Send(transfer), _) => self.send(transfer, step.ordinal, call, tape),
            (EventKind::ReceivePosted(_), _) => self.emit(Op::Post { id: step.ordinal }, tape),
            (EventKind::Receive(transfer), _) => self.receive(transfer, step, call, tape),
            (EventKind::Collective(collective), _) => self.join(collective, step, tape),
            (_, Some(Started::Collective(ordinal))) => {
                self.emit(Op::Complete { ordinal, guessed: step.is_inferred }, tape)
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn master_of(&self, rank: u32) -> u32 {
        self.definitions.processes[rank as usize].master().0
    }

    /// Once one send is held the later ones are too, even in a nested call: linking needs them in order.
    #[inline(always)]
    fn must_hold(&self, call: Option<MpiCall>) -> bool {
        matches!(call, Some(MpiCall::Sendrecv | MpiCall::Start)) || !self.held_sends.is_empty()
    }

    #[inline(always)]
    fn send(&mut self, transfer: Transfer, id: u64, call: Option<MpiCall>, tape: &mut TapeWriter<'_>) -> Result<()> {
        let blocking = matches!(call, Some(MpiCall::Send | MpiCall::Sendrecv | MpiCall::Start));
        let peer = self.master_of(transfer.peer);
        let op = Op::Send { peer, id, bytes: transfer.bytes, blocking, rendezvous: false };
        if self.must_hold(call) {
            self.held_sends.push(op);
            return Ok(());
        }
        self.emit(op, tape)
    }

    #[inline(always)]
    fn receive(
        &mut self,
        transfer: Transfer,
        step: &Step<'_>,
        call: Option<MpiCall>,
        tape: &mut TapeWriter<'_>,
    ) -> Result<()> {
        let peer = self.master_of(transfer.peer);
        let id = step.ordinal;
        let posts = step.posted.is_none();
        if !self.must_hold(call) {
            return self.emit(Op::Receive { peer, id, posts }, tape);
        }
        self.held_receives.push(Op::Receive { peer, id, posts: false });
        if posts { self.emit(Op::Post { id }, tape) } else { Ok(()) }
    }

    #[inline(always)]
    fn join(&mut self, collective: Collective, step: &Step<'_>, tape: &mut TapeWriter<'_>) -> Result<()> {
        self.has_joined = true;
        if collective.operation.is_neighborhood() {
            let detail = "neighbourhood collectives wait for their whole communicator, as the topology is not known";
            self.result.findings.note(Code::Assumption, detail, Position::Event(self.location, step.time));
        }
        self.emit(Op::Join { series: Series::Communicator, ordinal: step.ordinal }, tape)
    }
}
