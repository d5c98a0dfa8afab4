//! Weaves a location's message ends and collectives into its calls.
//!
//! A send has the time of its call's entry, and a receive that of its call's exit. Many calls may share a nanosecond,
//! so an end is held until the first entry or exit of its function whose ticks are not before its own.

use std::sync::Arc;

use tracekit_core::spool::raw;
use tracekit_core::{
    Batch, Code, Collective, Cursor, EventKind, Findings, LocationId, MpiCall, Position, RegionId, Result, Sample,
    Samples, Transfer, limits,
};

use super::StfSource;
use super::calls::{Step, Steps};
use super::ends::{self, Anchor};
use super::posts::Posts;
use crate::clock::Clock;

/// More ends than this stop waiting for their calls, which keeps hostile input from taking quadratic time.
const MOST_HELD: usize = 256;

/// An end whose call may still come in the same nanosecond.
#[derive(Clone, Copy)]
enum Held {
    Send(Transfer, RegionId),
    Receive(Transfer, RegionId),
    /// With its ticks.
    Collective(Collective, u64),
}

pub(super) struct Weaver {
    source: Arc<StfSource>,
    clock: Clock,
    location: LocationId,
    steps: Steps,
    /// A step that was read, and that waits for earlier ends.
    next_step: Option<(u64, Step)>,
    steps_ended: bool,
    samples: Vec<Sample>,
    ends: raw::Reader,
    /// The ticks of the next end.
    next_end: Option<u64>,
    stack: Vec<Option<RegionId>>,
    /// The time of the latest step or held end.
    now: u64,
    held: Vec<Held>,
    /// `None` if receives are not paired with posts.
    posts: Option<Posts>,
    found_on_opening: Findings,
}

impl Weaver {
    pub(super) fn new(source: Arc<StfSource>, location: LocationId) -> Result<Self> {
        let mut findings = Findings::default();
        let mut ends = source.scattered.ends.reader(location.index());
        Ok(Self {
            clock: source.trace.declarations.clock,
            location,
            steps: Steps::open(&source, location, &mut findings)?,
            next_step: None,
            steps_ended: false,
            samples: Vec::new(),
            next_end: ends::next_ticks(&mut ends)?,
            ends,
            stack: Vec::new(),
            now: 0,
            held: Vec::new(),
            posts: posts_to_pair(&source, location, &mut findings)?,
            found_on_opening: findings,
            source,
        })
    }

    #[inline(always)]
    fn take_step(&mut self, ticks: u64, step: Step, batch: &mut Batch, findings: &mut Findings) {
        let time = self.clock.ns(ticks);
        self.move_to(time, batch);
        match step {
            Step::Enter(Some(region)) => self.enter(region, ticks, batch),
            Step::Enter(None) => {
                self.stack.push(None);
                batch.push(time, EventKind::Mark);
            }
            Step::Leave => {
                let innermost = self.stack.pop();
                if innermost.is_none() {
                    findings.note(Code::MismatchedLeave, "a leave with no enter", Position::Event(self.location, time));
                }
                self.leave(innermost.flatten(), batch);
            }
            Step::Samples => batch.push(time, EventKind::Samples(Samples(&self.samples))),
            Step::Mark | Step::NoPost(_) => batch.push(time, EventKind::Mark),
        }
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId, ticks: u64, batch: &mut Batch) {
        self.stack.push(Some(region));
        batch.push(self.now, EventKind::Enter(region));
        if self.held.is_empty() && self.posts.is_none() {
            return;
        }
        let call = self.source.trace.declarations.definitions.mpi_call(region);
        if call == Some(MpiCall::Irecv)
            && let Some(request) = self.posts.as_mut().and_then(Posts::post)
        {
            batch.push(self.now, EventKind::ReceivePosted(request));
        }
        let makes = |operation| {
            call == Some(MpiCall::Collective(operation)) || call == Some(MpiCall::NonBlockingCollective(operation))
        };
        self.release(batch, |end| match *end {
            Held::Send(_, function) => function == region,
            // Traces from other formats also have collectives inside calls such as MPI_Init.
            Held::Collective(part, begin) => makes(part.operation) || (call.is_some() && begin == ticks),
            Held::Receive(..) => false,
        });
    }

    #[inline(always)]
    fn leave(&mut self, region: Option<RegionId>, batch: &mut Batch) {
        self.release(batch, |end| matches!(*end, Held::Receive(_, function) if Some(function) == region));
        batch.push(self.now, region.map_or(EventKind::Mark, EventKind::Leave));
    }

    /// Ends that found no call in their nanosecond stay at their time, in whichever call is open then.
    #[inline(always)]
    fn move_to(&mut self, time: u64, batch: &mut Batch) {
        if time != self.now {
            self.release(batch, |_| true);
            self.now = time;
        }
    }

    #[inline(always)]
    fn release(&mut self, batch: &mut Batch, belongs_here: impl Fn(&Held) -> bool) {
        if self.held.is_empty() {
            return;
        }
        let mut emit = |end: &Held| match *end {
            Held::Send(transfer, _) => batch.push(self.now, EventKind::Send(transfer)),
            Held::Receive(transfer, _) => batch.push(self.now, receive(transfer, &mut self.posts)),
            Held::Collective(collective, _) => batch.push(self.now, EventKind::Collective(collective)),
        };
        self.held.extract_if(.., |end| belongs_here(end)).for_each(|end| emit(&end));
        if self.held.len() > MOST_HELD {
            self.held.drain(..).for_each(|end| emit(&end));
        }
    }

    fn take_end(&mut self, ticks: u64, batch: &mut Batch) -> Result<()> {
        self.move_to(self.clock.ns(ticks), batch);
        let Some((event, anchor)) = self.ends.next_record()?.map(ends::unpack) else { return Ok(()) };
        match (event.kind, anchor) {
            (EventKind::Receive(transfer), Anchor::InFlight) => {
                self.posts.iter_mut().for_each(|posts| posts.announce(&transfer))
            }
            (EventKind::Send(transfer), Anchor::Function(region)) => self.held.push(Held::Send(transfer, region)),
            (EventKind::Receive(transfer), Anchor::Function(region)) => self.held.push(Held::Receive(transfer, region)),
            (EventKind::Collective(collective), _) => self.held.push(Held::Collective(collective, ticks)),
            (EventKind::Receive(transfer), _) => batch.push(self.now, receive(transfer, &mut self.posts)),
            (kind, _) => batch.push(self.now, kind),
        }
        self.next_end = ends::next_ticks(&mut self.ends)?;
        Ok(())
    }

    /// Calls that a cut file leaves open end here, or they would enclose all later messages.
    #[cold]
    fn end_steps(&mut self, batch: &mut Batch, findings: &mut Findings) {
        self.steps_ended = true;
        findings.note_many(Code::UnclosedRegion, "", self.stack.len() as u64, Position::Event(self.location, self.now));
        while let Some(region) = self.stack.pop() {
            self.leave(region, batch);
        }
    }
}

#[inline]
fn receive(transfer: Transfer, posts: &mut Option<Posts>) -> EventKind<'static> {
    EventKind::Receive(Transfer { request: posts.as_mut().and_then(|posts| posts.complete(&transfer)), ..transfer })
}

/// Pairing in order is sound only if the `MPI_Irecv` calls are as many as the receives that waits complete. After a
/// cancelled receive, one from `MPI_PROC_NULL` or a persistent one, every pair would be wrong.
fn posts_to_pair(source: &StfSource, location: LocationId, findings: &mut Findings) -> Result<Option<Posts>> {
    let waited = source.scattered.waited[location.index()];
    if waited == 0 {
        return Ok(None);
    }
    // Reading the steps for their events will find the same again.
    let (repeated, samples) = (&mut Findings::default(), &mut Vec::new());
    let mut steps = Steps::open(source, location, repeated)?;
    let (mut calls, mut first, mut idle_calls) = (0, None, Vec::new());
    while let Some((ticks, step)) = steps.next(source, location, samples, repeated)? {
        match step {
            Step::Enter(Some(region)) if source.is_irecv(region) => {
                calls += 1;
                first.get_or_insert(ticks);
            }
            Step::NoPost(call) => idle_calls.push(call),
            Step::Enter(_) | Step::Leave | Step::Samples | Step::Mark => {}
        }
    }
    let can_pair = calls == waited + idle_calls.len() as u64;
    let assumed = if can_pair {
        "receives that waits complete were posted by the MPI_Irecv calls in order"
    } else {
        "receives count as posted when their wait began, as their number differs from that of the MPI_Irecv calls"
    };
    let position = Position::Event(location, source.trace.declarations.clock.ns(first.unwrap_or(0)));
    findings.note_many(Code::Assumption, assumed, waited, position);
    Ok(can_pair.then(|| Posts::new(idle_calls)))
}

impl Cursor for Weaver {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        findings.merge(std::mem::take(&mut self.found_on_opening));
        while !batch.is_full() {
            if self.next_step.is_none() && !self.steps_ended {
                self.next_step = self.steps.next(&self.source, self.location, &mut self.samples, findings)?;
                if self.next_step.is_none() {
                    self.end_steps(batch, findings);
                }
            }
            match (self.next_step, self.next_end) {
                (Some((ticks, step)), end) if end.is_none_or(|end| end > ticks) => {
                    self.next_step = None;
                    self.take_step(ticks, step, batch, findings);
                }
                (_, Some(ticks)) => self.take_end(ticks, batch)?,
                (_, None) => {
                    self.release(batch, |_| true);
                    return Ok(false);
                }
            }
        }
        limits::check("nested calls", self.stack.len() as u64, limits::CALL_DEPTH).map(|_| true)
    }
}
