//! The waits for threads and devices.
//!
//! Such a call may run tasks meanwhile, for any length of time. So its delay is known from its beginning on, and
//! only the time in which it does nothing else counts.

use tracekit_core::paths::PathTracker;
use tracekit_core::spool::Reader;
use tracekit_core::walker::CallStack;
use tracekit_core::{Activity, LocationId, Result};

use super::ledger::{Ledger, Slice};
use super::silences;
use super::totals::Site;
use crate::waits::delays::{CollectiveEnd, Delay, Delays, Span};
use crate::waits::segment::Usage;

/// A call whose delay is not over.
struct OpenSpan {
    delay: Delay,
    site: Site,
    /// How many frames reach up to the call. It is 0 for a worker that has left its parallel region.
    depth: usize,
    /// When the call began.
    begin: u64,
    activity: Activity,
    waited_ns: u64,
}

impl OpenSpan {
    fn is_call_open(&self, stack: &CallStack<'_>) -> bool {
        self.depth == 0 || stack.frames().get(self.depth - 1).is_some_and(|frame| frame.begin == self.begin)
    }

    /// A runtime's call into its driver still waits. A task does not.
    fn is_waiting(&self, stack: &CallStack<'_>) -> bool {
        stack.frames()[self.depth..].iter().all(|frame| frame.activity == self.activity)
    }
}

pub(super) struct Spans {
    unread: Reader<Span>,
    /// The ends of the collectives that the location may have waited for in [silence](silences).
    collective_ends: Option<Reader<CollectiveEnd>>,
    /// The innermost last.
    open: Vec<OpenSpan>,
}

impl Spans {
    /// `None` if the location never waits for a thread or a device.
    pub(super) fn of(delays: &Delays, location: LocationId) -> Option<Self> {
        let Delays { spans, collective_ends: ends, .. } = delays;
        let index = location.index();
        (!spans.is_empty(index) || !ends.is_empty(index)).then(|| Self {
            unread: spans.reader(index),
            collective_ends: (!ends.is_empty(index)).then(|| ends.reader(index)),
            open: Vec::new(),
        })
    }

    pub(super) fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Books a slice, with the stack and path that it has, and shows `waited` each wait that ends.
    pub(super) fn spend(
        &mut self,
        slice: &Slice,
        (stack, tracker): (&CallStack<'_>, &PathTracker<'_>),
        ledger: &mut Ledger<'_>,
        waited: &mut impl FnMut(Site, &Delay, u64),
    ) -> Result<()> {
        if let Some(ends) = self.collective_ends.as_mut().filter(|_| self.open.is_empty()) {
            silences::book(ends, slice, stack, ledger, waited)?;
        }
        while ledger.now() < slice.end {
            let now = ledger.now();
            while let Some(over) = self.open.pop_if(|span| span.delay.until <= now || !span.is_call_open(stack)) {
                close(&over, false, ledger, waited)?;
            }
            while let Some(span) = self.unread.next_if(|from| from <= now)? {
                // An earlier one began inside a call that communicates, and is that call's business.
                if span.from == now {
                    self.open(span, stack, tracker);
                }
            }

            let stop = self.unread.next_key()?.map_or(slice.end, |from| from.min(slice.end));
            let Some(span) = self.open.last_mut().filter(|span| span.is_waiting(stack)) else {
                ledger.spend(stop, slice)?;
                continue;
            };
            let stop = stop.min(span.delay.until);
            ledger.spend(stop, &Slice { usage: Usage::Waiting, ..*slice })?;
            span.waited_ns += stop - now;
            if let Some(over) = self.open.pop_if(|span| span.delay.until == stop) {
                close(&over, true, ledger, waited)?;
            }
        }
        Ok(())
    }

    /// At the location's end.
    pub(super) fn finish(self, ledger: &mut Ledger<'_>, waited: &mut impl FnMut(Site, &Delay, u64)) -> Result<()> {
        self.open.iter().rev().try_for_each(|span| close(span, false, ledger, waited))
    }

    fn open(&mut self, Span { from, delay }: Span, stack: &CallStack<'_>, tracker: &PathTracker<'_>) {
        let Some(depth) = depth_of_call(stack, from) else { return };
        if let Some(same) = self.open.last_mut().filter(|span| span.depth == depth) {
            if delay.until > same.delay.until {
                same.delay = delay;
            }
            return;
        }
        let frames = stack.frames();
        let (call, path, activity) = match depth.checked_sub(1) {
            Some(index) => (&frames[index], tracker.path_of_frame(index), frames[index].activity),
            None => (stack.left(), tracker.left(), Activity::Idle),
        };
        let caller = depth.checked_sub(2).map(|index| frames[index].region);
        let site = Site { kind: delay.kind, path, caller, call: call.region };
        self.open.push(OpenSpan { delay, site, depth, begin: call.begin, activity, waited_ns: 0 });
    }
}

/// How many frames reach up to the call that begins to wait at `from`. `None` if the location is at work.
fn depth_of_call(stack: &CallStack<'_>, from: u64) -> Option<usize> {
    let frames = stack.frames();
    let older = frames.iter().rposition(|frame| frame.begin < from).map_or(0, |index| index + 1);
    // Calls around it and inside it can begin at the same instant.
    match frames[older..].iter().rposition(|frame| frame.activity != Activity::Computing) {
        Some(index) => {
            let innermost = &frames[older + index];
            let alike =
                frames[older..older + index].iter().rev().take_while(|outer| outer.activity == innermost.activity);
            Some(older + index + 1 - alike.count())
        }
        None if older == 0 => (from > 0 && stack.left().begin < from).then_some(0),
        None => (frames[older - 1].activity != Activity::Computing).then_some(older),
    }
}

fn close(
    span: &OpenSpan,
    was_blocked: bool,
    ledger: &mut Ledger<'_>,
    waited: &mut impl FnMut(Site, &Delay, u64),
) -> Result<()> {
    if span.waited_ns > 0 {
        waited(span.site, &span.delay, span.waited_ns);
    }
    ledger.end_wait(&span.delay, was_blocked)
}
