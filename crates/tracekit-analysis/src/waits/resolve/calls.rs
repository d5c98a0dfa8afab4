//! The waits in calls that communicate.
//!
//! Which delays a call has is known only when it returns, since it may complete any request. So the time inside it
//! is held back until then.

use std::cmp::Reverse;
use std::collections::VecDeque;

use tracekit_core::spool::{NoteReader, Reader};
use tracekit_core::walker::{ByRequest, Frame, Step};
use tracekit_core::{EventKind, LocationId, MpiCall, RegionRole, Result};

use super::ledger::{Ledger, Slice};
use crate::waits::delays::{Delay, Delays};
use crate::waits::segment::Usage;

/// A call that makes more calls than this keeps the rest of its time on one path.
const MOST_HELD_SLICES: usize = 1 << 16;

pub(super) struct Calls {
    delays: Reader<Delay>,
    /// When the next of those ends, or `u64::MAX`.
    next_until: u64,
    /// `None` if no non-blocking operation of this location is delayed, which saves following its requests.
    requests: Option<Requests>,
    /// The delays of the call that is about to return.
    offered: Vec<Delay>,
    held: VecDeque<Slice>,
}

/// Carries the delays of non-blocking operations to the calls that complete them.
struct Requests {
    sends: NoteReader<Delay>,
    collectives: NoteReader<Delay>,
    by_request: ByRequest<Delay>,
}

impl Calls {
    pub(super) fn new(delays: &Delays, location: LocationId) -> Result<Self> {
        let has_requests = delays.sends.has_any(location) || delays.collectives.has_any(location);
        let requests = has_requests.then(|| Requests {
            sends: delays.sends.of(location),
            collectives: delays.collectives.of(location),
            by_request: ByRequest::default(),
        });
        let mut delays = delays.calls.reader(location.index());
        let next_until = delays.next_key()?.unwrap_or(u64::MAX);
        Ok(Self { delays, next_until, requests, offered: Vec::new(), held: VecDeque::new() })
    }

    #[inline(always)]
    pub(super) fn follows_requests(&self) -> bool {
        self.requests.is_some()
    }

    /// Whether a call that returns at `time` certainly did not wait, and has no time held back.
    #[inline(always)]
    pub(super) fn is_plain_return(&self, time: u64) -> bool {
        self.next_until > time
            && self.offered.is_empty()
            && self.held.is_empty()
            && self.requests.as_ref().is_none_or(|requests| requests.by_request.is_empty())
    }

    #[inline(always)]
    pub(super) fn hold(&mut self, slice: Slice) {
        let is_full = self.held.len() >= MOST_HELD_SLICES;
        match self.held.back_mut() {
            Some(last) if is_full => last.end = slice.end,
            _ => self.held.push_back(slice),
        }
    }

    #[inline(always)]
    pub(super) fn follow_request(&mut self, step: &Step<'_>, is_in_call: bool) -> Result<()> {
        let Some(requests) = &mut self.requests else { return Ok(()) };
        let (request, delay) = match step.kind {
            EventKind::Send(send) => (send.request, requests.sends.take(step.ordinal)?),
            EventKind::Collective(collective) => (collective.request, requests.collectives.take(step.ordinal)?),
            EventKind::RequestCompleted(request) => {
                self.offered.extend(requests.by_request.remove(request).filter(|_| is_in_call));
                return Ok(());
            }
            EventKind::RequestCancelled(request) => (Some(request), None),
            _ => return Ok(()),
        };
        match (request, delay) {
            (Some(request), Some(delay)) => requests.by_request.insert(request, delay),
            (Some(request), None) => requests.by_request.remove(request),
            (None, _) => None,
        };
        Ok(())
    }

    /// Books the waits of the call that returned at `end`, and shows each to `waited`.
    ///
    /// The delays of one call overlap, so each kind claims only what earlier kinds left, up to its latest delay.
    #[inline]
    pub(super) fn settle(
        &mut self,
        call: &Frame,
        end: u64,
        ledger: &mut Ledger<'_>,
        mut waited: impl FnMut(&Delay, u64),
    ) -> Result<()> {
        while self.next_until <= end {
            let delay = self.delays.next_record()?;
            self.offered
                .extend(delay.filter(|delay| !delay.probe_only || call.role == RegionRole::Mpi(MpiCall::Probe)));
            self.next_until = self.delays.next_key()?.unwrap_or(u64::MAX);
        }
        let mut offered = std::mem::take(&mut self.offered);
        offered.sort_unstable_by_key(|delay| (delay.kind, Reverse(delay.until), delay.cause));
        for delay in offered.drain(..) {
            let from = call.begin.max(ledger.now());
            if from < delay.until && delay.until <= end {
                self.book(from, None, ledger)?;
                self.book(delay.until, Some(Usage::Waiting), ledger)?;
                ledger.end_wait(&delay, true)?;
                waited(&delay, delay.until - from);
            }
        }
        self.offered = offered;
        Ok(())
    }

    /// Books the time that was held back, as far as `until`, and with another usage if one is given.
    #[inline]
    pub(super) fn book(&mut self, until: u64, usage: Option<Usage>, ledger: &mut Ledger<'_>) -> Result<()> {
        while ledger.now() < until
            && let Some(&slice) = self.held.front()
        {
            ledger.spend(slice.end.min(until), &Slice { usage: usage.unwrap_or(slice.usage), ..slice })?;
            if slice.end <= until {
                self.held.pop_front();
            }
        }
        Ok(())
    }
}
