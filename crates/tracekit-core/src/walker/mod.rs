//! The one account of a location's structure: its open calls, the ordinals of its events, and its open requests.
//!
//! A [`Walker`] hands each event on as a [`Step`]. A [`Visitor`] takes those, and several can share one walk.

mod by_request;
mod requests;
mod stack;
mod unfinished;
mod visitor;

pub use by_request::ByRequest;
pub use requests::Started;
use requests::{Operations, Post, Posts};
pub use stack::{CallStack, Frame};
pub use visitor::{Visitor, Walking, walk};

use crate::{
    Batch, Code, Collective, Definitions, Event, EventKind, Findings, LocationId, MpiCall, Position, RegionRole,
    Result, Timeline, Transfer,
};

/// An event, with what the walker knows about it.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub time: u64,
    pub kind: EventKind<'a>,
    /// The event's number on its location, by which [notes](crate::spool::Notes) find their way back to it.
    ///
    /// There are three series. Sends, posts and receives count in posting order, and a receive or a cancellation that
    /// ends a post has the post's number. Collectives count among themselves. Any other event has its index among all.
    pub ordinal: u64,
    /// For a receive or a cancellation that ends a post, when that was posted.
    pub posted: Option<u64>,
    /// For a completion or a cancellation, what it ends. Only a walker that follows completions sets it.
    pub completes: Option<Started>,
    /// Whether the walker made up this completion, or the request of this send or collective.
    pub is_inferred: bool,
}

impl<'a> Step<'a> {
    #[inline(always)]
    fn new(event: Event<'a>, ordinal: u64) -> Self {
        Self { time: event.time, kind: event.kind, ordinal, posted: None, completes: None, is_inferred: false }
    }

    /// A copy for a function that is not inlined. If the compiler saw through it, the walk would build every step in
    /// memory and ask for its kind again in each visitor, which takes a third more instructions.
    #[inline(always)]
    pub fn set_aside(&self) -> Self {
        std::hint::black_box(*self)
    }

    #[inline(always)]
    pub fn event(&self) -> Event<'a> {
        Event { time: self.time, kind: self.kind }
    }
}

/// The times of a location's first and last event.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Lifetime {
    pub first: u64,
    pub last: u64,
}

/// Follows the events of one location.
pub struct Walker<'a> {
    location: LocationId,
    stack: CallStack<'a>,
    first_time: Option<u64>,
    last_time: u64,
    events: u64,
    message_ends: u64,
    collectives: u64,
    posts: Posts,
    /// `None` unless completions are followed.
    operations: Option<Operations>,
    findings: Findings,
}

impl Walker<'static> {
    /// One that borrows nothing, for a cursor or an iterator to own.
    pub fn detached(timeline: &Timeline, location: LocationId) -> Self {
        Self::with_stack(CallStack::detached(timeline, location), location)
    }
}

impl<'a> Walker<'a> {
    pub fn new(definitions: &'a Definitions, location: LocationId) -> Self {
        Self::with_stack(CallStack::new(definitions, location), location)
    }

    fn with_stack(stack: CallStack<'a>, location: LocationId) -> Self {
        Self {
            location,
            stack,
            first_time: None,
            last_time: 0,
            events: 0,
            message_ends: 0,
            collectives: 0,
            posts: Posts::default(),
            operations: None,
            findings: Findings::default(),
        }
    }

    /// Also follows non-blocking sends and collectives. Those that the trace gives no request get one, and a
    /// completion in the call that is taken to complete them, just before its leave.
    #[must_use]
    pub fn following_completions(self) -> Self {
        Self { operations: Some(Operations::default()), ..self }
    }

    pub fn location(&self) -> LocationId {
        self.location
    }

    /// The calls that are open after the current step.
    #[inline(always)]
    pub fn stack(&self) -> &CallStack<'a> {
        &self.stack
    }

    /// Up to the current step. `None` before the first.
    pub fn lifetime(&self) -> Option<Lifetime> {
        self.first_time.map(|first| Lifetime { first, last: self.last_time })
    }

    /// The sends and collectives that have not completed, each with its request, in the order that they started.
    pub fn unfinished(&self) -> Vec<(Started, u64)> {
        let Some(operations) = &self.operations else { return Vec::new() };
        let recorded = operations.by_request.iter().map(|(request, started)| (started, request));
        let inferred = operations.without_request.iter().map(|&started| (started, started.invented_request()));
        let mut all: Vec<_> = recorded.chain(inferred).collect();
        all.sort_unstable_by_key(|(started, _)| match *started {
            Started::Send(ordinal) => (0, ordinal),
            Started::Collective(ordinal) => (1, ordinal),
        });
        all
    }

    /// The ordinal and time of each receive that is posted and not complete, in no order.
    pub fn open_posts(&self) -> impl Iterator<Item = (u64, u64)> {
        self.posts.iter().map(|post| (post.ordinal, post.time))
    }

    /// What was irregular about receives, once the location has ended.
    pub fn findings(&self) -> Findings {
        let mut findings = self.findings.clone();
        self.posts.report_unfinished(self.location, &mut findings);
        findings
    }

    /// Hands over each event of the location's next batch.
    #[inline(always)]
    pub fn walk(&mut self, batch: &Batch, mut visit: impl FnMut(&Step<'_>, &Self) -> Result<()>) -> Result<()> {
        if self.first_time.is_none() {
            self.first_time = batch.iter().next().map(|event| event.time);
        }
        batch.for_each(
            #[inline(always)]
            |event| self.advance(event, &mut visit),
        )
    }

    /// As [`Walker::walk`], for one event.
    #[inline(always)]
    pub fn step(&mut self, event: Event<'_>, mut visit: impl FnMut(&Step<'_>, &Self) -> Result<()>) -> Result<()> {
        self.first_time.get_or_insert(event.time);
        self.advance(event, &mut visit)
    }

    #[inline(always)]
    fn advance(&mut self, event: Event<'_>, visit: &mut impl FnMut(&Step<'_>, &Self) -> Result<()>) -> Result<()> {
        let mut step = Step::new(event, next(&mut self.events));
        self.last_time = event.time;
        match event.kind {
            EventKind::Leave(_) => self.before_leave(event.time, visit)?,
            EventKind::Send(send) => {
                if let Some(displaced) = self.send(send, &mut step) {
                    self.infer_completion(displaced, event.time, visit)?;
                }
            }
            EventKind::ReceivePosted(request) => self.post(request, &mut step),
            EventKind::Receive(receive) => self.receive(receive, &mut step),
            EventKind::Collective(collective) => self.collective(collective, &mut step),
            EventKind::RequestCompleted(request) => step.completes = self.complete(request),
            EventKind::RequestCancelled(request) => self.cancel(request, &mut step),
            _ => {}
        }
        self.stack.observe(&event);
        visit(&step, self)
    }

    #[inline(always)]
    fn before_leave(&mut self, time: u64, visit: &mut impl FnMut(&Step<'_>, &Self) -> Result<()>) -> Result<()> {
        let Some(&Frame { role: RegionRole::Mpi(call), .. }) = self.stack.innermost() else { return Ok(()) };
        if call == MpiCall::Irecv {
            self.posts.irecv_returned(time);
        }
        let Some(operations) = &mut self.operations else { return Ok(()) };
        let has_received = std::mem::take(&mut operations.has_received);
        if operations.without_request.is_empty() || !call.completes_requests() {
            return Ok(());
        }
        let completed: Vec<_> = operations.without_request.completed_by(call, has_received).collect();
        completed.into_iter().try_for_each(|started| self.infer_completion(started, time, visit))
    }

    #[inline(never)]
    fn infer_completion(
        &self,
        started: Started,
        time: u64,
        visit: &mut impl FnMut(&Step<'_>, &Self) -> Result<()>,
    ) -> Result<()> {
        let event = Event { time, kind: EventKind::RequestCompleted(started.invented_request()) };
        visit(&Step { completes: Some(started), is_inferred: true, ..Step::new(event, self.events - 1) }, self)
    }

    /// Returns an older send that had to make room, and is taken to be complete.
    #[inline(always)]
    fn send(&mut self, send: Transfer, step: &mut Step<'_>) -> Option<Started> {
        step.ordinal = next(&mut self.message_ends);
        let operations = self.operations.as_mut()?;
        let started = Started::Send(step.ordinal);
        if let Some(request) = send.request {
            operations.by_request.insert(request, started);
        } else if matches!(self.stack.mpi_call(), Some(MpiCall::Isend | MpiCall::Start)) {
            step.kind = EventKind::Send(Transfer { request: Some(started.invented_request()), ..send });
            step.is_inferred = true;
            return operations.without_request.start_send(started);
        }
        None
    }

    #[inline(always)]
    fn post(&mut self, request: u64, step: &mut Step<'_>) {
        step.ordinal = next(&mut self.message_ends);
        let time = self.stack.communicating_call().map_or(step.time, |call| call.begin);
        if let Some(replaced) = self.posts.add(request, Post { ordinal: step.ordinal, time }, self.stack.mpi_call()) {
            replaced.report_unfinished(self.location, &mut self.findings);
        }
    }

    #[inline(always)]
    fn receive(&mut self, receive: Transfer, step: &mut Step<'_>) {
        if let Some(operations) = &mut self.operations {
            operations.has_received = self.stack.communicating_depth() > 0;
        }
        if let Some(post) = receive.request.and_then(|request| self.posts.take(request)) {
            (step.ordinal, step.posted) = (post.ordinal, Some(post.time));
            return;
        }
        step.ordinal = next(&mut self.message_ends);
        if receive.request.is_some() {
            self.findings.note(Code::ReceiveWithoutPost, "", Position::Event(self.location, step.time));
        }
    }

    #[inline(always)]
    fn collective(&mut self, collective: Collective, step: &mut Step<'_>) {
        step.ordinal = next(&mut self.collectives);
        let Some(operations) = &mut self.operations else { return };
        let started = Started::Collective(step.ordinal);
        if let Some(request) = collective.request {
            operations.by_request.insert(request, started);
        } else if matches!(self.stack.mpi_call(), Some(MpiCall::NonBlockingCollective(_))) {
            step.kind = EventKind::Collective(Collective { request: Some(started.invented_request()), ..collective });
            step.is_inferred = true;
            operations.without_request.start_collective(started);
        }
    }

    #[inline(always)]
    fn complete(&mut self, request: u64) -> Option<Started> {
        self.operations.as_mut()?.by_request.remove(request)
    }

    #[inline(always)]
    fn cancel(&mut self, request: u64, step: &mut Step<'_>) {
        match self.posts.take(request) {
            Some(post) => (step.ordinal, step.posted) = (post.ordinal, Some(post.time)),
            None => step.completes = self.complete(request),
        }
    }
}

#[inline(always)]
fn next(counter: &mut u64) -> u64 {
    *counter += 1;
    *counter - 1
}
