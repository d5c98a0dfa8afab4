//! Pairs sends with receives: by communicator, sender, receiver and tag, in posting order, and never by size.
//!
//! A [`Recorder`] turns each location's events into message ends and spools them by receiving rank. [`Ends`] then
//! joins each rank's ends in time order, holding only the messages in flight.

mod join;
mod record;

pub use join::{Ends, Join, Outcome};
pub use record::Recorder;

use crate::spool::{self, Spool};
use crate::{CommId, LocationId, RegionId, Result, Task, Timeline};

/// The sending end. Outside any MPI call, both times are the event's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SendEnd {
    pub location: LocationId,
    /// What [`Recorder::observe`] returned for the send.
    pub ordinal: u64,
    pub call: Option<RegionId>,
    /// When the sending call began.
    pub begin: u64,
    /// When it returned.
    pub end: u64,
    pub bytes: u64,
}

/// The receiving end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReceiveEnd {
    pub location: LocationId,
    /// What [`Recorder::observe`] returned, for both the post and the completion.
    pub ordinal: u64,
    /// The call that completed the receive.
    pub call: Option<RegionId>,
    /// As in Extrae: when an Irecv returned, or when any other posting call began.
    pub posted: u64,
    /// When the completing call began.
    pub begin: u64,
    /// When it returned.
    pub end: u64,
}

/// What both ends agree on. The ranks are world ranks.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Envelope {
    pub sender: u32,
    pub receiver: u32,
    pub communicator: CommId,
    pub tag: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    pub envelope: Envelope,
    pub send: SendEnd,
    pub receive: ReceiveEnd,
}

/// Collects message ends, often during a pass that has other work to do.
pub struct Matcher {
    timeline: Timeline,
    spool: Spool,
}

impl Matcher {
    pub fn new(timeline: &Timeline) -> Self {
        let spool = Spool::new(timeline.context(), timeline.definitions().processes.len());
        Self { timeline: timeline.clone(), spool }
    }

    pub fn recorder(&self, task: &Task) -> Recorder<'_> {
        Recorder::new(self.timeline.definitions(), self.spool.writer(task.order()))
    }

    /// Every recorder must have been finished.
    pub fn finish(self) -> Result<Ends> {
        Ok(Ends::new(self.timeline, self.spool.finish()?))
    }

    /// Reads the whole timeline for its message ends alone. Returns them with the recorders' findings.
    pub fn collect(timeline: &Timeline) -> Result<(Ends, crate::Findings)> {
        let matcher = Self::new(timeline);
        let findings = timeline.map_tasks("reading", |task| {
            let mut recorder = matcher.recorder(task);
            for location in task.locations() {
                recorder.begin_location(location);
                timeline.scan(location, |batch| recorder.observe_all(batch))?;
            }
            recorder.finish()
        })?;
        Ok((matcher.finish()?, findings.into_iter().collect()))
    }
}

const SEND: u8 = 0;
const RECEIVE: u8 = 1;
const NO_CALL: u32 = u32::MAX;

/// One end as it is spooled. It is keyed by when it was posted.
#[derive(Clone, Copy, Default)]
struct PackedEnd([u64; 8]);

impl PackedEnd {
    /// Set in the kind when the end has a link, which follows as a ninth word.
    const LINKED: u8 = 2;

    #[inline]
    fn send(envelope: Envelope, end: SendEnd) -> Self {
        Self::new(SEND, envelope, end.location, end.call, [end.begin, end.ordinal, end.end, end.bytes])
    }

    #[inline]
    fn receive(envelope: Envelope, end: ReceiveEnd) -> Self {
        Self::new(RECEIVE, envelope, end.location, end.call, [end.posted, end.ordinal, end.end, end.begin])
    }

    #[inline]
    fn new(kind: u8, envelope: Envelope, location: LocationId, call: Option<RegionId>, words: [u64; 4]) -> Self {
        let [posted, ordinal, end, last] = words;
        let channel = u64::from(envelope.sender) | u64::from(envelope.communicator.0) << 32;
        let call = call.map_or(NO_CALL, |region| region.0).into();
        Self([posted, spool::header(kind, 8, location.0), channel, envelope.tag as u64, ordinal, end, last, call])
    }

    fn is_send(&self) -> bool {
        spool::kind(self.0[1]) & RECEIVE == 0
    }

    fn location(&self) -> LocationId {
        LocationId(spool::small(self.0[1]))
    }

    fn call(&self) -> Option<RegionId> {
        Some(RegionId(self.0[7] as u32)).filter(|region| region.0 != NO_CALL)
    }

    fn envelope(&self, receiver: u32) -> Envelope {
        let communicator = CommId((self.0[2] >> 32) as u32);
        Envelope { sender: self.0[2] as u32, receiver, communicator, tag: self.0[3] as i64 }
    }

    fn to_send(self) -> SendEnd {
        let [begin, _, _, _, ordinal, end, bytes, _] = self.0;
        SendEnd { location: self.location(), ordinal, call: self.call(), begin, end, bytes }
    }

    fn to_receive(self) -> ReceiveEnd {
        let [posted, _, _, _, ordinal, end, begin, _] = self.0;
        ReceiveEnd { location: self.location(), ordinal, call: self.call(), posted, begin, end }
    }
}

/// Numbers a location's message ends in posting order. Whoever walks the same events gets the same numbers, which
/// is how the result of a join finds its way back to events.
#[derive(Default)]
pub struct Ordinals {
    next: u64,
    open: rustc_hash::FxHashMap<u64, u64>,
}

impl Ordinals {
    /// The ordinal of the end that the event belongs to, if it is a send, a post, a receive or a cancelled post.
    #[inline(always)]
    pub fn of(&mut self, kind: &crate::EventKind<'_>) -> Option<u64> {
        use crate::EventKind::{Receive, ReceivePosted, RequestCancelled, Send};
        match *kind {
            Send(_) => {}
            ReceivePosted(request) => drop(self.open.insert(request, self.next)),
            Receive(transfer) => {
                if let Some(posted) = transfer.request.and_then(|request| self.open.remove(&request)) {
                    return Some(posted);
                }
            }
            RequestCancelled(request) => return self.open.remove(&request),
            _ => return None,
        }
        self.next += 1;
        Some(self.next - 1)
    }
}
