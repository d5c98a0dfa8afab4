//! The scan that meets each call with its delays.

mod calls;
mod ledger;
mod silences;
mod spans;
mod totals;

use calls::Calls;
use ledger::{Ledger, Slice};
use spans::Spans;
pub(super) use totals::{Runner, Site, Totals, Waited};
use tracekit_core::observer::Observer;
use tracekit_core::paths::{PathId, PathTracker};
use tracekit_core::spool::raw::Writer;
use tracekit_core::walker::{CallStack, Lifetime, Step, Walker};
use tracekit_core::{Activity, Batch, Definitions, Event, EventKind, LocationId, Result};

use super::delays::{Delay, Delays};
use super::segment::{Account, Usage};
use crate::add;

pub(super) struct Resolver<'a> {
    delays: &'a Delays,
    books: Books<'a>,
    /// `None` until the location's first batch.
    open: Option<OpenLocation<'a>>,
}

/// What lasts from one location to the next.
struct Books<'a> {
    definitions: &'a Definitions,
    location: LocationId,
    runner: Runner,
    tracker: PathTracker<'a>,
    ledger: Ledger<'a>,
    totals: Totals,
}

struct OpenLocation<'a> {
    walker: Walker<'a>,
    waiting: Waiting,
}

/// What the current location may wait for.
struct Waiting {
    calls: Calls,
    /// `None` if it never waits for a thread or a device.
    spans: Option<Spans>,
    /// The time of the last enter or leave.
    since: u64,
    /// The slice before the call that is being entered, until that call's path is known.
    lead_in: Option<Slice>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(
        definitions: &'a Definitions,
        delays: &'a Delays,
        tracker: PathTracker<'a>,
        segments: Writer<'a>,
    ) -> Self {
        let books = Books {
            definitions,
            location: LocationId(0),
            runner: Runner::Master,
            tracker,
            ledger: Ledger::new(segments),
            totals: Totals::default(),
        };
        Self { delays, books, open: None }
    }

    fn lifetime(&self) -> Option<Lifetime> {
        self.delays.lifetimes[self.books.location.index()]
    }

    fn open_location(&mut self, first: u64) -> Result<OpenLocation<'a>> {
        let Books { definitions, location, runner, ledger, .. } = &mut self.books;
        let is_master = *runner == Runner::Master;
        let usage = if is_master { Usage::LeadIn } else { Usage::Idle };
        let before_first = Slice { end: first, path: PathId::ROOT, usage, is_available: !is_master };
        let boundaries = self.delays.boundaries.reader(location.index());
        ledger.begin_location(*location, boundaries, self.delays.origin, before_first)?;

        let calls = Calls::new(self.delays, *location)?;
        let spans = Spans::of(self.delays, *location);
        let walker = Walker::new(definitions, *location);
        let walker = if calls.follows_requests() { walker.following_completions() } else { walker };
        Ok(OpenLocation { walker, waiting: Waiting { calls, spans, since: first, lead_in: None } })
    }
}

impl Books<'_> {
    /// The slice that ends at `end`, while the stack is still as it was.
    #[inline(always)]
    fn slice(&self, end: u64, stack: &CallStack<'_>) -> Slice {
        let activity = stack.activity_by_calls();
        let is_idle = activity == Activity::Idle;
        Slice {
            end,
            path: self.tracker.current(),
            usage: if is_idle && self.runner != Runner::Master { Usage::Idle } else { Usage::Work },
            is_available: is_idle || matches!(activity, Activity::ThreadSynchronisation | Activity::ThreadManagement),
        }
    }

    /// Books the time up to an enter or a leave.
    #[inline(always)]
    fn advance(&mut self, waiting: &mut Waiting, event: &Event<'_>, stack: &CallStack<'_>) -> Result<()> {
        if std::mem::replace(&mut waiting.since, event.time) == event.time {
            return Ok(());
        }
        let slice = self.slice(event.time, stack);
        if stack.communicating_depth() > 0 {
            let returns_from_outermost = matches!(event.kind, EventKind::Leave(_))
                && stack.frames().iter().nth_back(1).is_none_or(|caller| caller.activity == Activity::Computing);
            if returns_from_outermost && waiting.calls.is_plain_return(event.time) {
                return self.ledger.spend(event.time, &slice);
            }
            waiting.calls.hold(slice);
            return Ok(());
        }
        if slice.path == PathId::ROOT && self.is_lead_in(&slice, event, waiting) {
            waiting.lead_in = Some(slice);
            return Ok(());
        }
        match &mut waiting.spans {
            Some(spans) => self.spend_with_spans(spans, &slice, stack),
            None => self.ledger.spend(event.time, &slice),
        }
    }

    #[inline]
    fn is_lead_in(&self, slice: &Slice, event: &Event<'_>, waiting: &Waiting) -> bool {
        slice.usage == Usage::Work
            && matches!(event.kind, EventKind::Enter(region) if self.definitions.role(region).communicates())
            && !waiting.spans.as_ref().is_some_and(Spans::has_open)
    }

    #[inline(never)]
    fn spend_with_spans(&mut self, spans: &mut Spans, slice: &Slice, stack: &CallStack<'_>) -> Result<()> {
        let mut waited = counter(&mut self.totals, self.definitions, self.location);
        spans.spend(slice, (stack, &self.tracker), &mut self.ledger, &mut waited)
    }

    #[inline(always)]
    fn visit(&mut self, waiting: &mut Waiting, step: &Step<'_>, stack: &CallStack<'_>) -> Result<()> {
        let calls = &mut waiting.calls;
        self.tracker.observe(&step.event(), stack)?;
        match step.kind {
            EventKind::Enter(_) => match waiting.lead_in.take() {
                Some(slice) => {
                    self.ledger.spend(slice.end, &Slice { path: self.tracker.current(), usage: Usage::LeadIn, ..slice })
                }
                None => Ok(()),
            },
            EventKind::Leave(_) if stack.left().role.communicates() => self.leave_call(calls, step.time, stack),
            _ if calls.follows_requests() => calls.follow_request(step, stack.communicating_depth() > 0),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn leave_call(&mut self, calls: &mut Calls, end: u64, stack: &CallStack<'_>) -> Result<()> {
        if stack.communicating_depth() == 0 {
            add(&mut self.totals.mpi_ns, end - stack.left().begin);
        }
        if calls.is_plain_return(end) { Ok(()) } else { self.settle(calls, end, stack) }
    }

    #[inline(never)]
    fn settle(&mut self, calls: &mut Calls, end: u64, stack: &CallStack<'_>) -> Result<()> {
        let call = stack.left();
        let path = self.tracker.left();
        let caller = stack.innermost().map(|caller| caller.region);
        let mut waited = counter(&mut self.totals, self.definitions, self.location);
        calls.settle(call, end, &mut self.ledger, |delay, time_ns| {
            waited(Site { kind: delay.kind, path, caller, call: call.region }, delay, time_ns);
        })?;
        if stack.communicating_depth() == 0 { calls.book(end, None, &mut self.ledger) } else { Ok(()) }
    }

    fn close_location(&mut self, OpenLocation { walker, mut waiting }: OpenLocation<'_>, last: u64) -> Result<()> {
        self.advance(&mut waiting, &Event { time: last, kind: EventKind::Mark }, walker.stack())?;
        if let Some(spans) = waiting.spans {
            spans.finish(&mut self.ledger, &mut counter(&mut self.totals, self.definitions, self.location))?;
        }
        self.ledger.close_segment(None, None)?;

        let mut has_worked = false;
        let is_work = |account: Account| matches!(account.usage(), Usage::Work | Usage::LeadIn);
        for (account, time_ns) in self.ledger.take_totals().filter(|&(account, _)| is_work(account)) {
            add(self.totals.busy.entry((account.open_path(), self.runner)).or_default(), time_ns);
            has_worked = true;
        }
        self.totals.workers += u64::from(has_worked && self.runner == Runner::Worker);
        Ok(())
    }
}

/// Counts the waits of one location.
fn counter(totals: &mut Totals, definitions: &Definitions, location: LocationId) -> impl FnMut(Site, &Delay, u64) {
    move |site, delay, time_ns| totals.add_wait(site, location, definitions.rank_of(delay.cause), time_ns)
}

impl Observer for Resolver<'_> {
    type Output = Totals;

    fn begin_location(&mut self, location: LocationId) {
        self.books.location = location;
        self.books.runner = Runner::of(&self.books.definitions.locations[location.index()]);
        self.books.tracker.begin_location(location);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        if let (None, Some(lifetime)) = (&self.open, self.lifetime()) {
            self.open = Some(self.open_location(lifetime.first)?);
        }
        let Some(OpenLocation { walker, waiting }) = &mut self.open else { return Ok(()) };
        let books = &mut self.books;
        batch.for_each(
            #[inline(always)]
            |event| {
                if let EventKind::Enter(_) | EventKind::Leave(_) = event.kind {
                    books.advance(waiting, &event, walker.stack())?;
                }
                walker.step(
                    event,
                    #[inline(always)]
                    |step, walker| books.visit(waiting, step, walker.stack()),
                )
            },
        )
    }

    fn end_location(&mut self) -> Result<()> {
        match (self.open.take(), self.lifetime()) {
            (Some(open), Some(lifetime)) => self.books.close_location(open, lifetime.last),
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<Totals> {
        self.books.ledger.finish()?;
        Ok(self.books.totals)
    }
}
