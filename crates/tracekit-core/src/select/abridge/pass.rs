//! The pass over one location.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::relations::messages::Envelope;
use crate::select::Bounds;
use crate::select::edges::OpenEvents;
use crate::spool::raw::Writer;
use crate::walker::CallStack;
use crate::{
    Batch, CommId, Definitions, Event, EventKind, Findings, LocationId, MpiCall, RegionRole, Result, Timeline, Transfer,
};

/// A location that is not quiet for this many words, as with a receive that is always posted, is not abridged.
const MOST_WORDS_UNQUIET: usize = 1 << 17;
/// How much of the memory budget allows one more channel to be counted.
const BUDGET_PER_CHANNEL: usize = 512;
const LEAST_CHANNELS: usize = 64;

/// What stands for the events that were left out.
pub(super) struct Summary {
    pub(super) location: LocationId,
    /// Sends less receives.
    pub(super) messages: FxHashMap<Envelope, i64>,
    pub(super) collectives: FxHashMap<CommId, u64>,
    pub(super) has_left_init: bool,
    /// Whether any of its events, left out or kept, is a message end or a collective.
    pub(super) communicates: bool,
    pub(super) findings: Findings,
}

pub(super) struct Pass<'a> {
    whole: &'a Timeline,
    bounds: Bounds,
    rank: u32,
    most_channels: usize,
    /// At the last event that was read.
    unfinished: Unfinished,
    /// The events after the last quiet point.
    unquiet: Batch,
    /// At that point.
    stack: CallStack<'a>,
    open: OpenEvents,
    quiet_time: Option<u64>,
    /// Such ends are paired by their links, which a count loses.
    has_links: bool,
    summary: Summary,
}

impl<'a> Pass<'a> {
    pub(super) fn new(whole: &'a Timeline, location: LocationId, bounds: Bounds) -> Self {
        let definitions = whole.definitions();
        let channels_in_all = whole.context().memory() / BUDGET_PER_CHANNEL;
        Self {
            whole,
            bounds,
            rank: definitions.rank_of(location),
            most_channels: (channels_in_all / definitions.locations.len()).max(LEAST_CHANNELS),
            unfinished: Unfinished::default(),
            unquiet: Batch::default(),
            stack: CallStack::new(definitions, location),
            open: OpenEvents::default(),
            quiet_time: None,
            has_links: false,
            summary: Summary {
                location,
                messages: FxHashMap::default(),
                collectives: FxHashMap::default(),
                has_left_init: false,
                communicates: false,
                findings: Findings::default(),
            },
        }
    }

    /// Spools what is kept. `None` if the location cannot be abridged.
    pub(super) fn read(mut self, writer: &mut Writer<'_>) -> Result<Option<Summary>> {
        let mut events = self.whole.events_apart(self.summary.location, self.bounds.end)?;
        let mut batch = Batch::default();
        let mut seen = Seen::default();
        while !seen.reaches_window && events.next(&mut batch)? {
            seen = self.look_through(&batch)?;
            self.leave_out(&batch, seen.skippable)?;
            let is_too_large =
                self.unquiet.words.len() > MOST_WORDS_UNQUIET || self.summary.messages.len() > self.most_channels;
            if self.has_links || (is_too_large && !seen.reaches_window) {
                return Ok(None);
            }
        }

        let mut reopened = Batch::default();
        if let Some(time) = self.quiet_time {
            self.open.reopen(&self.stack, time, &mut reopened);
        }
        let unquiet = std::mem::take(&mut self.unquiet);
        self.keep(&reopened, writer)?;
        self.keep(&unquiet, writer)?;
        while !seen.is_over && events.next(&mut batch)? {
            seen = self.look_through(&batch)?;
            self.keep(&batch, writer)?;
        }
        self.summary.communicates |= !self.summary.messages.is_empty() || !self.summary.collectives.is_empty();
        self.summary.findings = events.take_findings();
        Ok(Some(self.summary))
    }

    fn look_through(&mut self, batch: &Batch) -> Result<Seen> {
        let definitions = self.whole.definitions();
        let Bounds { start, end } = self.bounds;
        // Locals, so that they stay in registers.
        let mut unfinished = self.unfinished;
        let mut seen = Seen::default();
        let mut events = 0;
        batch.for_each(
            #[inline(always)]
            |event| {
                unfinished.observe(definitions, &event.kind);
                events += 1;
                if event.time >= start {
                    seen.reaches_window = true;
                    seen.is_over |= event.time > end && unfinished.is_quiet();
                } else if unfinished.is_quiet() {
                    seen.skippable = events;
                }
                Ok(())
            },
        )?;
        self.unfinished = unfinished;
        Ok(seen)
    }

    /// Counts the events up to the batch's last quiet point before the window, and holds the rest back.
    fn leave_out(&mut self, batch: &Batch, mut skippable: usize) -> Result<()> {
        if skippable > 0 {
            for event in std::mem::take(&mut self.unquiet).iter() {
                self.count(&event);
            }
        }
        batch.for_each(
            #[inline(always)]
            |event| {
                if skippable > 0 {
                    skippable -= 1;
                    self.count(&event);
                } else {
                    self.unquiet.push(event.time, event.kind);
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn count(&mut self, event: &Event<'_>) {
        self.quiet_time = Some(event.time);
        self.stack.observe(event);
        self.open.observe(&event.kind, self.stack.frames().len());
        match event.kind {
            EventKind::Send(send) => self.count_end(self.rank, send.peer, &send, 1),
            EventKind::Receive(receive) => self.count_end(receive.peer, self.rank, &receive, -1),
            EventKind::Collective(part) => *self.summary.collectives.entry(part.communicator).or_default() += 1,
            EventKind::Leave(_) => {
                self.summary.has_left_init |= matches!(self.stack.left().role, RegionRole::Mpi(MpiCall::Init));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn count_end(&mut self, sender: u32, receiver: u32, end: &Transfer, sends: i64) {
        self.has_links |= end.link.is_some();
        let envelope = Envelope { sender, receiver, communicator: end.communicator, tag: end.tag };
        *self.summary.messages.entry(envelope).or_default() += sends;
    }

    fn keep(&mut self, batch: &Batch, writer: &mut Writer<'_>) -> Result<()> {
        for Event { time, kind } in batch.iter() {
            self.summary.communicates |=
                matches!(kind, EventKind::Send(_) | EventKind::Receive(_) | EventKind::Collective(_));
            writer.push_event(self.summary.location, time, kind)?;
        }
        Ok(())
    }
}

/// Where one batch lies.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// How many of its events precede its last quiet point before the window.
    skippable: usize,
    reaches_window: bool,
    /// Whether it has a quiet point after the window.
    is_over: bool,
}

/// Whether any request or communicating call is open.
#[derive(Clone, Copy, Default)]
struct Unfinished {
    calls: u32,
    /// The hashes of the requests that started, less those of the ones that ended. It needs no table, and never comes
    /// back to 0 once a request has lacked its start or its end.
    requests: u64,
}

impl Unfinished {
    #[inline(always)]
    fn observe(&mut self, definitions: &Definitions, kind: &EventKind<'_>) {
        match *kind {
            EventKind::Enter(region) => self.calls += u32::from(definitions.role(region).communicates()),
            EventKind::Leave(region) => self.calls -= u32::from(definitions.role(region).communicates()),
            EventKind::ReceivePosted(request) => self.start(Some(request)),
            EventKind::Send(send) => self.start(send.request),
            EventKind::Collective(collective) => self.start(collective.request),
            EventKind::Receive(receive) => self.end(receive.request),
            EventKind::RequestCompleted(request) | EventKind::RequestCancelled(request) => self.end(Some(request)),
            _ => {}
        }
    }

    #[inline(always)]
    fn start(&mut self, request: Option<u64>) {
        self.requests = self.requests.wrapping_add(request.map_or(0, hash));
    }

    #[inline(always)]
    fn end(&mut self, request: Option<u64>) {
        self.requests = self.requests.wrapping_sub(request.map_or(0, hash));
    }

    #[inline(always)]
    fn is_quiet(self) -> bool {
        self.calls == 0 && self.requests == 0
    }
}

/// Odd, so that no single request has the hash 0; and well mixed, so that sums of different requests differ.
#[inline(always)]
fn hash(request: u64) -> u64 {
    let rough = FxBuildHasher.hash_one(request);
    FxBuildHasher.hash_one(rough ^ (rough >> 32)) | 1
}
