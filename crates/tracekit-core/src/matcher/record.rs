//! From one location's events to message ends.

use rustc_hash::FxHashMap;

use super::{Envelope, PackedEnd, ReceiveEnd, SendEnd};
use crate::spool::{self, Writer};
use crate::{
    Batch, Code, Definitions, Event, EventKind, Findings, LocationId, MpiCall, Position, RegionId, Result, Transfer,
};

#[derive(Clone, Copy)]
struct OpenCall {
    region: RegionId,
    begin: u64,
    /// How many ends and posts were pending when the call began.
    ends_before: usize,
    posts_before: usize,
}

/// An end that waits for its call to return.
struct Pending {
    receiver: u32,
    end: PackedEnd,
    link: Option<u64>,
}

#[derive(Clone, Copy)]
struct Post {
    ordinal: u64,
    time: u64,
}

/// Watches the events of one task's locations, one location after another.
pub struct Recorder<'a> {
    definitions: &'a Definitions,
    writer: Writer<'a>,
    findings: Findings,
    location: LocationId,
    rank: u32,
    ordinals: u64,
    calls: Vec<OpenCall>,
    pending: Vec<Pending>,
    /// Requests posted by an Irecv that has not returned.
    posting: Vec<u64>,
    posts: FxHashMap<u64, Post>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(definitions: &'a Definitions, writer: Writer<'a>) -> Self {
        let (findings, location, calls, pending, posting, posts) = Default::default();
        Self { definitions, writer, findings, location, rank: 0, ordinals: 0, calls, pending, posting, posts }
    }

    pub fn begin_location(&mut self, location: LocationId) {
        self.end_location();
        (self.location, self.rank, self.ordinals) = (location, self.definitions.rank_of(location), 0);
    }

    /// Takes the location's next event. For a send, a post, a receive or a cancelled post, returns the ordinal of
    /// its end, as [`super::Ordinals`] would. A post that never completes has an ordinal but no end.
    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>) -> Result<Option<u64>> {
        Ok(match event.kind {
            EventKind::Enter(region) if self.definitions.mpi_call(region).is_some() => {
                let (ends_before, posts_before) = (self.pending.len(), self.posting.len());
                self.calls.push(OpenCall { region, begin: event.time, ends_before, posts_before });
                None
            }
            EventKind::Leave(region) => {
                if let Some(call) = self.calls.pop_if(|call| call.region == region) {
                    self.returned(call.ends_before, call.posts_before, event.time)?;
                }
                None
            }
            EventKind::Send(transfer) => Some(self.send(event.time, transfer)?),
            EventKind::ReceivePosted(request) => Some(self.post(event.time, request)),
            EventKind::Receive(transfer) => Some(self.receive(event.time, transfer)?),
            EventKind::RequestCancelled(request) => self.posts.remove(&request).map(|post| post.ordinal),
            _ => None,
        })
    }

    /// As [`Recorder::observe`], for a caller that needs no ordinals.
    pub fn observe_all(&mut self, batch: &Batch) -> Result<()> {
        batch.for_each(
            #[inline(always)]
            |event| self.observe(&event).map(drop),
        )
    }

    /// Returns what was irregular about requests.
    pub fn finish(mut self) -> Result<Findings> {
        self.end_location();
        self.writer.finish()?;
        Ok(self.findings)
    }

    fn end_location(&mut self) {
        for (_, post) in self.posts.drain() {
            self.findings.note(Code::UnfinishedRequest, "receive", Position::Event(self.location, post.time));
        }
    }

    /// The innermost MPI call and when it began; outside any, the event's own time.
    #[inline]
    fn current_call(&self, time: u64) -> (Option<RegionId>, u64) {
        self.calls.last().map_or((None, time), |call| (Some(call.region), call.begin))
    }

    #[inline]
    fn next_ordinal(&mut self) -> u64 {
        self.ordinals += 1;
        self.ordinals - 1
    }

    #[inline]
    fn send(&mut self, time: u64, transfer: Transfer) -> Result<u64> {
        let Transfer { peer, communicator, tag, bytes, link, .. } = transfer;
        let ((call, begin), ordinal) = (self.current_call(time), self.next_ordinal());
        let envelope = Envelope { sender: self.rank, receiver: peer, communicator, tag };
        let end = SendEnd { location: self.location, ordinal, call, begin, end: time, bytes };
        self.hold(Pending { receiver: peer, end: PackedEnd::send(envelope, end), link }, time)?;
        Ok(ordinal)
    }

    #[inline]
    fn post(&mut self, time: u64, request: u64) -> u64 {
        let ((call, begin), ordinal) = (self.current_call(time), self.next_ordinal());
        if call.and_then(|region| self.definitions.mpi_call(region)) == Some(MpiCall::Irecv) {
            self.posting.push(request);
        }
        if let Some(replaced) = self.posts.insert(request, Post { ordinal, time: begin }) {
            self.findings.note(Code::UnfinishedRequest, "receive", Position::Event(self.location, replaced.time));
        }
        ordinal
    }

    #[inline]
    fn receive(&mut self, time: u64, transfer: Transfer) -> Result<u64> {
        let Transfer { peer, communicator, tag, request, link, .. } = transfer;
        let (call, begin) = self.current_call(time);
        let post = request.and_then(|request| self.posts.remove(&request)).unwrap_or_else(|| {
            if request.is_some() {
                self.findings.note(Code::ReceiveWithoutPost, "", Position::Event(self.location, time));
            }
            Post { ordinal: self.next_ordinal(), time: begin }
        });
        let envelope = Envelope { sender: peer, receiver: self.rank, communicator, tag };
        let (location, ordinal) = (self.location, post.ordinal);
        let end = ReceiveEnd { location, ordinal, call, posted: post.time, begin, end: time };
        self.hold(Pending { receiver: self.rank, end: PackedEnd::receive(envelope, end), link }, time)?;
        Ok(ordinal)
    }

    #[inline]
    fn hold(&mut self, pending: Pending, time: u64) -> Result<()> {
        self.pending.push(pending);
        if self.calls.is_empty() { self.returned(0, 0, time) } else { Ok(()) }
    }

    #[inline]
    fn returned(&mut self, ends_before: usize, posts_before: usize, time: u64) -> Result<()> {
        while self.posting.len() > posts_before {
            if let Some(post) = self.posting.pop().and_then(|request| self.posts.get_mut(&request)) {
                post.time = time;
            }
        }
        for Pending { receiver, end: PackedEnd(words), link } in &mut self.pending[ends_before..] {
            words[5] = time;
            match *link {
                None => self.writer.push(*receiver as usize, words)?,
                Some(link) => {
                    words[1] += spool::header(PackedEnd::LINKED, 1, 0);
                    self.writer.push_with(*receiver as usize, |record| {
                        record.extend_from_slice(words);
                        record.push(link);
                    })?;
                }
            }
        }
        self.pending.truncate(ends_before);
        Ok(())
    }
}
