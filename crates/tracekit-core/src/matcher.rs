//! To be deleted: use [`crate::relations`] and [`crate::walker`].

use crate::relations::messages::{self, End};
pub use crate::relations::messages::{Ends, Envelope, Join, Message, Outcome, ReceiveEnd, SendEnd};
use crate::relations::{Relations, Wanted};
use crate::spool::Spool;
use crate::walker::{Visitor, Walker};
use crate::{Batch, Definitions, Event, EventKind, Findings, LocationId, Result, Task, Timeline};

pub struct Matcher(Timeline, Spool<End>);

impl Matcher {
    pub fn new(timeline: &Timeline) -> Self {
        Self(timeline.clone(), Spool::new(timeline.context(), timeline.definitions().processes.len()))
    }
    pub fn recorder(&self, task: &Task) -> Recorder<'_> {
        let definitions = self.0.definitions();
        Recorder(
            definitions,
            Walker::new(definitions, LocationId(0)),
            messages::Recorder::new(definitions, self.1.writer(task.order())),
        )
    }
    pub fn finish(self) -> Result<Ends> {
        Ok(Ends::new(self.0, self.1.finish()?))
    }
    pub fn collect(timeline: &Timeline) -> Result<(Ends, Findings)> {
        Relations::collect(timeline, Wanted::MESSAGES).map(|relations| (relations.messages, relations.findings))
    }
}

pub struct Recorder<'a>(&'a Definitions, Walker<'a>, messages::Recorder<'a>);

impl Recorder<'_> {
    pub fn begin_location(&mut self, location: LocationId) {
        let _ = self.2.end_location(&self.1);
        self.1 = Walker::new(self.0, location);
        self.2.begin_location(location);
    }
    pub fn observe(&mut self, event: &Event<'_>) -> Result<Option<u64>> {
        let mut ordinal = None;
        self.1.step(*event, |step, walker| {
            let is_end = matches!(step.kind, EventKind::Send(_) | EventKind::Receive(_) | EventKind::ReceivePosted(_));
            ordinal = (is_end || step.posted.is_some()).then_some(step.ordinal);
            self.2.visit(step, walker)
        })?;
        Ok(ordinal)
    }
    pub fn observe_all(&mut self, batch: &Batch) -> Result<()> {
        self.1.walk(batch, |step, walker| self.2.visit(step, walker))
    }
    pub fn finish(mut self) -> Result<Findings> {
        self.2.end_location(&self.1)?;
        self.2.finish()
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
