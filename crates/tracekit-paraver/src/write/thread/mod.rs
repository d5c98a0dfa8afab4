//! From the events of each location to rows.

mod hybrid;
mod samples;

use hybrid::Hybrid;
use samples::Counting;
use tracekit_core::spool::raw::Writer;
use tracekit_core::text::losses::Losses;
use tracekit_core::walker::{CallStack, Frame, Step, Visitor, Walker};
use tracekit_core::{
    Activity, Code, Collective, Definitions, EventKind, Findings, LocationId, LocationKind, Members, MpiCall,
    RegionRole, Result, Root,
};

use super::held::HeldRows;
use super::numbering::Numbering;
use super::row::{self, Pair};
use super::texts::{self, TextId};
use super::usage::{self, Usage};
use crate::extrae::{self, state};

/// Writes the rows of one task's locations, one location after another.
pub(super) struct ThreadRows<'a> {
    definitions: &'a Definitions,
    numbering: &'a Numbering,
    held: HeldRows<'a>,
    usage: Usage,
    findings: Findings,
    derives_states: bool,

    // Of the current location.
    location: LocationId,
    /// [`usage::CALLED_ON_HOST`] or [`usage::CALLED_ON_STREAM`].
    side: u8,
    /// The time of the current instant, from the first event on.
    now: Option<u64>,
    /// The state after the events so far.
    state: Option<u32>,
    /// The state whose row is not written yet, and when it began.
    open: Option<(u32, u64)>,
    counting: Counting,
    hybrid: Hybrid,
    losses: Losses,
}

impl<'a> ThreadRows<'a> {
    pub(super) fn new(definitions: &'a Definitions, numbering: &'a Numbering, writer: Option<Writer<'a>>) -> Self {
        Self {
            definitions,
            numbering,
            held: HeldRows::new(writer),
            usage: Usage::new(definitions),
            findings: Findings::default(),
            derives_states: !definitions.has_states(),
            location: LocationId(0),
            side: usage::CALLED_ON_HOST,
            now: None,
            state: None,
            open: None,
            counting: Counting::default(),
            hybrid: Hybrid::default(),
            losses: Losses::new(LocationId(0)),
        }
    }

    /// Hands over the finished rows, where there is no writer.
    pub(super) fn release(&mut self, take: impl FnOnce(&[u64])) {
        self.held.release(take);
    }

    /// No row that is still to be released is earlier, unless it describes a call that is open.
    pub(super) fn settled_until(&self) -> u64 {
        let state_begin = self.open.map(|(_, since)| since);
        [state_begin, self.held.least_time()].into_iter().flatten().fold(self.now.unwrap_or(0), u64::min)
    }

    /// Makes `time` the current instant.
    #[inline(always)]
    fn advance(&mut self, time: u64) -> Result<()> {
        match self.now.replace(time) {
            Some(now) if now == time => Ok(()),
            Some(now) => self.close_instant(now),
            None => {
                if self.numbering.marks_application {
                    self.held.begin_row(time, self.location, texts::APPLICATION_BEGINS);
                }
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn close_instant(&mut self, now: u64) -> Result<()> {
        if self.open.map(|(state, _)| state) != self.state {
            let ended = std::mem::replace(&mut self.open, self.state.map(|state| (state, now)));
            if let Some((state, since)) = ended.filter(|&(_, since)| since < now) {
                self.held.end_state(self.location, state, since, now);
            }
            self.held.begin_state();
        }
        self.held.end_instant()
    }

    #[inline(always)]
    fn follow_state(&mut self, stack: &CallStack<'_>) {
        if !self.derives_states {
            return;
        }
        self.state = match (stack.activity_by_calls(), stack.communicating_call()) {
            (Activity::Computing, _) => Some(state::RUNNING),
            (Activity::Communicating, Some(call)) => Some(self.numbering.regions[call.region.index()].state),
            (activity, _) => state_of(activity, stack),
        };
    }

    #[inline(always)]
    fn add_text(&mut self, time: u64, text: TextId) -> Result<()> {
        self.advance(time)?;
        self.held.add_text(time, self.location, text)
    }

    /// Puts pairs on the line that entered a call.
    fn add_to_entry(&mut self, call: &Frame, pairs: &[Pair]) {
        self.held.add_to_entry(call.begin, self.location, self.numbering.regions[call.region.index()].enter, pairs);
    }

    fn add_collective(&mut self, time: u64, collective: &Collective, stack: &CallStack<'_>) -> Result<()> {
        self.advance(time)?;
        let is_collective = |call: &&Frame| {
            matches!(
                call.role,
                RegionRole::Mpi(MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_)) | RegionRole::Collective
            )
        };
        let Some(call) = stack.frames()[..stack.communicating_depth()].iter().rev().find(is_collective) else {
            self.losses.note(Code::RecordDropped, "collective outside a collective call, as in MPI_Init", time);
            return Ok(());
        };
        let rank = self.definitions.rank_of(self.location);
        let communicator = collective.communicator.index();
        let is_alone = self.definitions.communicators[communicator].members == Members::EachAlone;
        let id = self.numbering.communicators[communicator] + if is_alone { rank.into() } else { 0 };
        let is_mpi = call.role != RegionRole::Collective;
        let sent = if is_mpi { extrae::COLLECTIVE_SENT } else { extrae::LIBRARY_SENT };
        let [received, root, communicator] = [sent + 1, sent + 2, sent + 3];
        let pairs = [
            row::pair(extrae::LIBRARY_OPERATION, collective.operation as u64 + 1),
            row::pair(sent, collective.payload.sent),
            row::pair(received, collective.payload.received),
            row::pair(communicator, id),
            row::pair(root, 1),
        ];
        self.usage.has_library_collectives |= !is_mpi;
        self.add_to_entry(call, &pairs[usize::from(is_mpi)..if collective.root == Root::Rank(rank) { 5 } else { 4 }]);
        Ok(())
    }

    /// An event with no row of its own matters only as a location's first.
    #[inline(always)]
    fn pass_over(&mut self, time: u64, stack: &CallStack<'_>) -> Result<()> {
        if self.now.is_none() { self.begin_living(time, stack) } else { Ok(()) }
    }

    #[cold]
    fn begin_living(&mut self, time: u64, stack: &CallStack<'_>) -> Result<()> {
        self.follow_state(stack);
        self.advance(time)
    }

    #[inline(never)]
    fn add_rare(&mut self, time: u64, kind: EventKind<'_>, stack: &CallStack<'_>) -> Result<()> {
        self.advance(time)?;
        self.follow_state(stack);
        match kind {
            EventKind::Enter(region) => self.enter_hybrid(time, region, stack),
            EventKind::Leave(region) => self.leave_hybrid(time, region, stack),
            EventKind::Collective(collective) => self.add_collective(time, &collective, stack),
            EventKind::Samples(samples) => self.add_samples(time, samples),
            EventKind::Flush(begins) => {
                self.add_text(time, if begins { texts::FLUSH_BEGINS } else { texts::FLUSH_ENDS })
            }
            EventKind::Tracing(is_on) => {
                self.add_text(time, if is_on { texts::TRACING_ON } else { texts::TRACING_OFF })
            }
            EventKind::Thread(event) => self.add_thread_event(time, event, stack),
            EventKind::Device(event) => self.add_device_event(time, event, stack),
            EventKind::OneSided(event) => self.add_one_sided_event(time, event, stack),
            EventKind::File(access) => self.add_file_access(time, &access, stack),
            EventKind::Callers(callers) => self.add_recorded_callers(time, callers),
            EventKind::StackSample(sampled) => self.add_sampled_stack(time, sampled),
            EventKind::FlowBegin(_) | EventKind::FlowEnd(_) => {
                self.usage.flow_ends += 1;
                Ok(())
            }
            EventKind::RequestCancelled(_) => {
                self.losses.note(Code::RecordDropped, "cancellation of a request", time);
                Ok(())
            }
            EventKind::Attribute(_) => {
                self.losses.drop_event(time, &kind);
                Ok(())
            }
            // `visit` takes these.
            EventKind::Mark
            | EventKind::State(_)
            | EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::RequestCompleted(_) => Ok(()),
        }
    }
}

impl Visitor for ThreadRows<'_> {
    type Output = (Usage, Findings);

    fn begin_location(&mut self, location: LocationId) {
        let is_stream = self.definitions.locations[location.index()].kind == LocationKind::Gpu;
        self.location = location;
        self.side = if is_stream { usage::CALLED_ON_STREAM } else { usage::CALLED_ON_HOST };
        self.now = None;
        self.state = None;
        self.open = None;
        self.counting = Counting::default();
        self.hybrid = Hybrid::default();
        self.losses = Losses::new(location);
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let (time, stack) = (step.time, walker.stack());
        let is_plain = |region: usize| self.numbering.regions[region].is_plain && self.side == usage::CALLED_ON_HOST;
        match step.kind {
            EventKind::Enter(region) if is_plain(region.index()) => {
                self.usage.regions[region.index()] |= usage::CALLED_ON_HOST;
                self.add_text(time, self.numbering.regions[region.index()].enter)?;
                self.follow_state(stack);
                Ok(())
            }
            EventKind::Leave(region) if is_plain(region.index()) => {
                self.add_text(time, self.numbering.regions[region.index()].leave)?;
                self.follow_state(stack);
                Ok(())
            }
            EventKind::State(state) => self.advance(time).map(|()| self.state = state),
            // Matching turns these into lines.
            EventKind::Send(_) | EventKind::ReceivePosted(_) | EventKind::Receive(_) | EventKind::Mark => {
                self.pass_over(time, stack)
            }
            EventKind::RequestCompleted(_) => {
                self.losses.note(Code::RecordDropped, "completion of a send or a collective", time);
                self.pass_over(time, stack)
            }
            EventKind::Collective(collective) if self.now.is_some() => self.add_collective(time, &collective, stack),
            _ => self.add_rare(time, step.kind, stack),
        }
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        let Some(lifetime) = walker.lifetime() else { return Ok(()) };
        self.advance(lifetime.last)?;
        if self.numbering.marks_application {
            self.held.begin_row(lifetime.last, self.location, texts::APPLICATION_ENDS);
        }
        self.state = None;
        self.close_instant(lifetime.last)?;
        self.held.let_go();
        self.usage.end = self.usage.end.max(lifetime.last);
        self.findings.merge(std::mem::replace(&mut self.losses, Losses::new(self.location)).finish());
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        self.held.finish().map(|()| (self.usage, self.findings))
    }
}

/// The state that Extrae has for an activity. It writes no line for an idle thread.
fn state_of(activity: Activity, stack: &CallStack<'_>) -> Option<u32> {
    Some(match activity {
        Activity::Computing => state::RUNNING,
        Activity::Communicating => state::GROUP_COMMUNICATION,
        Activity::ThreadSynchronisation | Activity::DeviceWait => state::SYNCHRONIZATION,
        Activity::ThreadManagement => state::SCHEDULING,
        Activity::Offloading => match stack.innermost()?.role {
            RegionRole::Copy | RegionRole::DeviceCopy => state::MEMORY_TRANSFER,
            RegionRole::DeviceLaunch => state::CONFIGURING_ACCELERATOR,
            _ => state::OTHERS,
        },
        Activity::Io => state::IO,
        Activity::Flushing if stack.is_flushing() => state::IO,
        Activity::Flushing => state::OVERHEAD,
        Activity::Untraced => state::TRACING_DISABLED,
        Activity::Idle => return None,
    })
}
