//! Meets each MPI call with its delays.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tracekit_core::matcher::Ordinals;
use tracekit_core::observer::Observer;
use tracekit_core::requests::Unfinished;
use tracekit_core::spool::raw::{Reader, Writer};
use tracekit_core::{Batch, Definitions, EventKind, LocationId, MpiCall, RegionId, Result};

use super::delays::{Delay, Delays, Lanes};
use super::path::Handover;
use super::{RankTime, WaitKind};
use crate::add;

#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Site {
    pub(super) kind: WaitKind,
    pub(super) caller: Option<RegionId>,
    pub(super) call: RegionId,
}

#[derive(Default)]
pub(super) struct Resolved {
    /// How many calls waited and for how long, by the rank that they waited for.
    pub(super) by_site_and_cause: FxHashMap<(Site, u32), (u64, u64)>,
    /// One entry for each location that waited.
    pub(super) waited: Vec<RankTime>,
    /// The master threads' exclusive time, less their waits.
    pub(super) busy: FxHashMap<Option<RegionId>, u64>,
    pub(super) mpi_ns: u64,
    /// When each call of `MPI_Finalize` began, and where.
    pub(super) finalizing: Vec<(u64, LocationId)>,
}

impl Resolved {
    pub(super) fn merge(&mut self, other: Self) {
        other.by_site_and_cause.into_iter().for_each(|(key, (count, time))| self.add_waits(key, count, time));
        self.waited.extend(other.waited);
        other.busy.into_iter().for_each(|(region, time)| add(self.busy.entry(region).or_default(), time));
        add(&mut self.mpi_ns, other.mpi_ns);
        self.finalizing.extend(other.finalizing);
    }

    #[inline]
    fn add_waits(&mut self, key: (Site, u32), count: u64, time: u64) {
        let total = self.by_site_and_cause.entry(key).or_default();
        total.0 += count;
        add(&mut total.1, time);
    }
}

/// The index into [`Resolver::busy`].
fn slot(region: Option<RegionId>) -> usize {
    region.map_or(0, |region| region.index() + 1)
}

struct OpenCall {
    region: RegionId,
    begin: u64,
    /// The innermost MPI call among this one and its callers.
    mpi: Option<MpiCall>,
}

pub(super) struct Resolver<'a> {
    definitions: &'a Definitions,
    delays: &'a Delays,
    handovers: Writer<'a>,
    busy: Vec<u64>,
    resolved: Resolved,
    stack: Vec<OpenCall>,
    /// The delays of the call that is about to return.
    offered: Vec<Delay>,
    thread: Option<Thread>,
}

/// What is particular to the current location.
struct Thread {
    location: LocationId,
    is_master: bool,
    readers: Lanes<Reader>,
    /// `None` if no non-blocking operation of this location is delayed, which saves following its requests.
    requests: Option<Requests>,
    /// The time of the last enter or leave.
    since: u64,
    waited_until: u64,
    waited_ns: u64,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(definitions: &'a Definitions, delays: &'a Delays, handovers: Writer<'a>) -> Self {
        let (busy, (resolved, stack, offered)) = (vec![0; definitions.regions.len() + 1], Default::default());
        Self { definitions, delays, handovers, busy, resolved, stack, offered, thread: None }
    }

    #[inline(always)]
    fn advance(&mut self, thread: &mut Thread, time: u64) {
        if thread.is_master {
            add(&mut self.busy[slot(self.stack.last().map(|call| call.region))], time - thread.since);
        }
        thread.since = time;
    }

    #[inline(always)]
    fn leave_mpi(&mut self, thread: &mut Thread, open: &OpenCall, call: MpiCall, end: u64) -> Result<()> {
        if self.stack.last().is_none_or(|caller| caller.mpi.is_none()) {
            add(&mut self.resolved.mpi_ns, end - open.begin);
        }
        if call == MpiCall::Finalize && thread.is_master {
            self.resolved.finalizing.pop_if(|&mut (_, location)| location == thread.location);
            self.resolved.finalizing.push((open.begin, thread.location));
        }
        if let Some(requests) = &mut thread.requests {
            requests.returned(call, &mut self.offered);
        }
        while thread.readers.calls.peek()?.is_some_and(|record| record[0] <= end) {
            let delay = thread.readers.calls.next_record()?.map(Delay::unpack);
            self.offered.extend(delay.filter(|delay| !delay.probe_only || call == MpiCall::Probe));
        }
        if self.offered.is_empty() { Ok(()) } else { self.settle(thread, open, end) }
    }

    /// The delays of one call overlap, so each kind claims only what earlier kinds left, up to its latest delay.
    fn settle(&mut self, thread: &mut Thread, open: &OpenCall, end: u64) -> Result<()> {
        self.offered.retain(|delay| delay.until <= end);
        self.offered.sort_unstable_by_key(|delay| (delay.kind, Reverse(delay.until), delay.cause));
        let (caller, mut last) = (self.stack.last().map(|caller| caller.region), None);
        for delay in self.offered.drain(..) {
            let time = delay.until.saturating_sub(open.begin.max(thread.waited_until));
            if time > 0 {
                let site = Site { kind: delay.kind, caller, call: open.region };
                self.resolved.add_waits((site, self.definitions.rank_of(delay.cause)), 1, time);
                if thread.is_master {
                    let busy = &mut self.busy[slot(Some(open.region))];
                    *busy = busy.saturating_sub(time);
                }
                (thread.waited_until, thread.waited_ns, last) = (delay.until, thread.waited_ns + time, Some(delay));
            }
        }
        let handover = last.map(|delay| Handover { time: delay.until, waiter: thread.location, cause: delay.cause });
        handover.map_or(Ok(()), |handover| self.handovers.push(0, &handover.pack()))
    }

    fn follow(&mut self, thread: &mut Thread, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            match event.kind {
                EventKind::Enter(region) => {
                    self.advance(thread, event.time);
                    let mpi = self.definitions.mpi_call(region).or_else(|| self.stack.last()?.mpi);
                    self.stack.push(OpenCall { region, begin: event.time, mpi });
                }
                EventKind::Leave(region) => {
                    self.advance(thread, event.time);
                    if let (Some(open), Some(call)) = (self.stack.pop(), self.definitions.mpi_call(region)) {
                        self.leave_mpi(thread, &open, call, event.time)?;
                    }
                }
                _ => {
                    if let Some(requests) = &mut thread.requests {
                        let call = self.stack.last().and_then(|open| open.mpi);
                        requests.observe(&event.kind, call, &mut thread.readers, &mut self.offered)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Observer for Resolver<'_> {
    type Output = Resolved;

    fn begin_location(&mut self, location: LocationId) {
        let (lanes, index) = (&self.delays.lanes, location.index());
        self.offered.clear();
        self.thread = self.delays.lifetimes[index].map(|(first, _)| Thread {
            location,
            is_master: self.definitions.locations[index].thread == 0,
            readers: lanes.map(|sorted| sorted.reader(index)),
            requests: (lanes.sends.bytes(index) + lanes.collectives.bytes(index) > 0).then(Requests::default),
            since: first,
            waited_until: 0,
            waited_ns: 0,
        });
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let Some(mut thread) = self.thread.take() else { return Ok(()) };
        let followed = self.follow(&mut thread, batch);
        self.thread = Some(thread);
        followed
    }

    fn end_location(&mut self) -> Result<()> {
        let Some(mut thread) = self.thread.take() else { return Ok(()) };
        let last = self.delays.lifetimes[thread.location.index()].map_or(thread.since, |(_, last)| last);
        self.advance(&mut thread, last);
        if thread.waited_ns > 0 {
            let rank = self.definitions.rank_of(thread.location);
            self.resolved.waited.push(RankTime { rank, time_ns: thread.waited_ns });
        }
        Ok(())
    }

    fn finish(self) -> Result<Resolved> {
        self.handovers.finish()?;
        let regions = std::iter::once(None).chain((0..).map(|id| Some(RegionId(id))));
        Ok(Resolved { busy: regions.zip(self.busy).filter(|&(_, time)| time > 0).collect(), ..self.resolved })
    }
}

/// Carries the delays of non-blocking operations to the calls that complete them.
#[derive(Default)]
struct Requests {
    ordinals: Ordinals,
    collectives: u64,
    by_id: FxHashMap<u64, Delay>,
    anonymous: Unfinished<Option<Delay>>,
    /// Whether the current MPI call has completed a receive.
    received: bool,
}

impl Requests {
    #[inline(always)]
    fn observe(
        &mut self,
        kind: &EventKind<'_>,
        call: Option<MpiCall>,
        readers: &mut Lanes<Reader>,
        completed: &mut Vec<Delay>,
    ) -> Result<()> {
        match (*kind, self.ordinals.of(kind)) {
            (EventKind::Send(send), Some(ordinal)) if matches!(call, Some(MpiCall::Isend | MpiCall::Start)) => {
                let delay = take(&mut readers.sends, ordinal)?;
                match send.request {
                    Some(request) => self.start(request, delay),
                    None => drop(self.anonymous.start_send(delay)),
                }
            }
            (EventKind::Collective(collective), _) => {
                let delay = take(&mut readers.collectives, self.collectives)?;
                self.collectives += 1;
                match (call, collective.request) {
                    (Some(MpiCall::NonBlockingCollective(_)), Some(request)) => self.start(request, delay),
                    (Some(MpiCall::NonBlockingCollective(_)), None) => self.anonymous.start_collective(delay),
                    _ => {}
                }
            }
            (EventKind::Receive(_), _) => self.received = call.is_some(),
            (EventKind::RequestCompleted(request), _) => {
                completed.extend(self.by_id.remove(&request).filter(|_| call.is_some()));
            }
            (EventKind::RequestCancelled(request), _) => drop(self.by_id.remove(&request)),
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, request: u64, delay: Option<Delay>) {
        match delay {
            Some(delay) => self.by_id.insert(request, delay),
            None => self.by_id.remove(&request),
        };
    }

    #[inline]
    fn returned(&mut self, call: MpiCall, completed: &mut Vec<Delay>) {
        let received = std::mem::take(&mut self.received);
        if call.completes_requests() {
            completed.extend(self.anonymous.completed_by(call, received).flatten());
        }
    }
}

/// The next delay, if it has this key.
#[inline]
fn take(reader: &mut Reader, key: u64) -> Result<Option<Delay>> {
    let is_next = reader.peek()?.is_some_and(|record| record[0] == key);
    Ok(if is_next { reader.next_record()?.map(Delay::unpack) } else { None })
}
