//! Filters one location's events.

use rustc_hash::FxHashSet;

use super::cut::{Communication, Cut};
use super::edges::OpenEvents;
use crate::spool::NoteReader;
use crate::walker::{CallStack, Step, Walker};
use crate::{Batch, Code, Event, EventKind, Findings, LocationId, OneSidedEvent, Position, Result};

pub(super) struct Window {
    walker: Walker<'static>,
    filter: Filter,
}

enum Stage {
    Before,
    Inside,
    /// Past the end, inside a call whose kept events have yet to come. It holds the events that end the window.
    Closing(Batch),
}

struct Filter {
    location: LocationId,
    stage: Stage,
    open: OpenEvents,
    /// `None` unless the kept relations are listed.
    kept: Option<KeptReaders>,
    /// The ordinals of the open posts that were let through.
    kept_posts: FxHashSet<u64>,
    dropped_requests: FxHashSet<u64>,
    /// Events of kept relations that precede the window. They move to its start.
    early: Batch,
}

struct KeptReaders {
    message_ends: NoteReader<()>,
    collectives: NoteReader<()>,
}

impl Window {
    pub(super) fn new(cut: &Cut, location: LocationId) -> Self {
        let kept = match &cut.communication {
            Communication::Listed(kept) => Some(KeptReaders {
                message_ends: kept.message_ends.of(location),
                collectives: kept.collectives.of(location),
            }),
            Communication::None | Communication::AmongSelected => None,
        };
        let filter = Filter {
            location,
            stage: Stage::Before,
            open: OpenEvents::default(),
            kept,
            kept_posts: FxHashSet::default(),
            dropped_requests: FxHashSet::default(),
            early: Batch::default(),
        };
        Self { walker: Walker::detached(&cut.whole, location), filter }
    }

    pub(super) fn has_events(&self) -> bool {
        !matches!(self.filter.stage, Stage::Before)
    }

    /// Returns false once the window has ended.
    pub(super) fn pass(
        &mut self,
        cut: &Cut,
        input: &mut Batch,
        output: &mut Batch,
        findings: &mut Findings,
    ) -> Result<bool> {
        // Following them would make the profile of a late window take two thirds longer.
        if matches!(cut.communication, Communication::None) {
            input.remove_bare_calls_before(cut.bounds.start);
        }
        let mut goes_on = true;
        input.for_each(
            #[inline(always)]
            |event| {
                if event.time < cut.bounds.start {
                    return self.skip(cut, event, output, findings);
                }
                goes_on = goes_on && self.pass_event(cut, event, output, findings)?;
                Ok(())
            },
        )?;
        Ok(goes_on)
    }

    /// Follows an event that precedes the window. Most of a trace can, so this is kept small enough to inline.
    #[inline(always)]
    fn skip(&mut self, cut: &Cut, event: Event<'_>, output: &mut Batch, findings: &mut Findings) -> Result<()> {
        self.walker.step(
            event,
            #[inline(always)]
            |step, walker| self.filter.take(cut, step, walker.stack(), output, findings),
        )
    }

    /// Returns false once the window has ended.
    #[inline(never)]
    fn pass_event(&mut self, cut: &Cut, event: Event<'_>, output: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let Self { walker, filter } = self;
        if matches!(filter.stage, Stage::Before) {
            match walker.lifetime() {
                Some(_) => filter.open_window(cut, walker.stack(), output, findings),
                None if event.time > cut.bounds.end => return Ok(false),
                None => filter.stage = Stage::Inside,
            }
        }
        if event.time > cut.bounds.end && matches!(filter.stage, Stage::Inside) {
            filter.close_window(cut, walker.stack(), findings);
        }
        let is_in_call = filter.kept.is_some() && walker.stack().communicating_depth() > 0;
        if is_in_call || !matches!(filter.stage, Stage::Closing(_)) {
            walker.step(event, |step, walker| filter.take(cut, step, walker.stack(), output, findings))?;
        }
        if let Stage::Closing(endings) = &filter.stage
            && (!is_in_call || walker.stack().communicating_depth() == 0)
        {
            endings.iter().for_each(|ending| output.push(ending.time, ending.kind));
            return Ok(false);
        }
        Ok(true)
    }
}

impl Filter {
    #[cold]
    fn open_window(&mut self, cut: &Cut, stack: &CallStack<'_>, output: &mut Batch, findings: &mut Findings) {
        self.stage = Stage::Inside;
        self.report_clipped(cut, stack, cut.bounds.start, findings);
        self.open.reopen(stack, cut.bounds.start, output);
        for early in std::mem::take(&mut self.early).iter() {
            output.push(cut.bounds.start, early.kind);
        }
    }

    #[cold]
    fn close_window(&mut self, cut: &Cut, stack: &CallStack<'_>, findings: &mut Findings) {
        let mut endings = Batch::default();
        self.report_clipped(cut, stack, cut.bounds.end, findings);
        self.open.close(stack, cut.bounds.end, &mut endings);
        self.stage = Stage::Closing(endings);
    }

    fn report_clipped(&self, cut: &Cut, stack: &CallStack<'_>, time: u64, findings: &mut Findings) {
        if cut.reports_clipping {
            let calls = stack.frames().len() as u64;
            findings.note_many(Code::CallClipped, "", calls, Position::Event(self.location, time));
        }
    }

    #[inline(always)]
    fn take(
        &mut self,
        cut: &Cut,
        step: &Step<'_>,
        stack: &CallStack<'_>,
        output: &mut Batch,
        findings: &mut Findings,
    ) -> Result<()> {
        self.open.observe(&step.kind, stack.frames().len());
        let is_inside = matches!(self.stage, Stage::Inside);
        let is_kept = match step.kind {
            EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::Collective(_)
            | EventKind::RequestCompleted(_)
            | EventKind::RequestCancelled(_) => self.keeps_communication(cut, step, output, findings)?,
            // It names the window of a call that is open at the end.
            EventKind::OneSided(OneSidedEvent::Synchronise { .. }) => !matches!(self.stage, Stage::Before),
            _ => is_inside,
        };
        match self.stage {
            _ if !is_kept => {}
            Stage::Before => self.early.push(step.time, step.kind),
            Stage::Inside | Stage::Closing(_) => output.push(step.time.min(cut.bounds.end), step.kind),
        }
        Ok(())
    }

    fn keeps_communication(
        &mut self,
        cut: &Cut,
        step: &Step<'_>,
        output: &mut Batch,
        findings: &mut Findings,
    ) -> Result<bool> {
        if matches!(cut.communication, Communication::None) {
            return Ok(false);
        }
        let is_inside = matches!(self.stage, Stage::Inside);
        let is_kept = self.is_kept(cut, step)?;
        let position = Position::Event(self.location, step.time);
        match step.kind {
            EventKind::ReceivePosted(_) if is_kept => drop(self.kept_posts.insert(step.ordinal)),
            EventKind::Send(send) => self.note_start(send.request, is_kept),
            EventKind::Collective(collective) => self.note_start(collective.request, is_kept),
            EventKind::Receive(receive) if !is_kept && self.kept.is_none() && step.posted.is_some() => {
                // The post has been let through, since its peer was not known yet.
                receive
                    .request
                    .into_iter()
                    .for_each(|request| output.push(step.time, EventKind::RequestCancelled(request)));
            }
            _ => {}
        }
        match step.kind {
            _ if is_kept || !is_inside => {}
            EventKind::Send(_) | EventKind::Receive(_) => findings.note(Code::MessageCut, "", position),
            EventKind::Collective(_) => findings.note(Code::RelationCut, "a collective", position),
            _ => {}
        }
        Ok(is_kept)
    }

    fn is_kept(&mut self, cut: &Cut, step: &Step<'_>) -> Result<bool> {
        let is_post_kept = step.posted.map(|_| self.kept_posts.remove(&step.ordinal));
        Ok(match (step.kind, &mut self.kept, is_post_kept) {
            (EventKind::Send(end) | EventKind::Receive(end), None, _) => cut.definitions.is_selected(end.peer),
            (_, _, Some(is_post_kept)) => is_post_kept,
            (EventKind::RequestCompleted(request) | EventKind::RequestCancelled(request), _, None) => {
                !self.dropped_requests.remove(&request) && matches!(self.stage, Stage::Inside)
            }
            (_, None, None) => true,
            (EventKind::Collective(_), Some(kept), None) => kept.collectives.take(step.ordinal)?.is_some(),
            (_, Some(kept), None) => kept.message_ends.take(step.ordinal)?.is_some(),
        })
    }

    /// A completion goes the way of its start. Requests are used again, so a kept start also clears an earlier drop.
    fn note_start(&mut self, request: Option<u64>, is_kept: bool) {
        match request {
            Some(request) if is_kept => drop(self.dropped_requests.remove(&request)),
            Some(request) => drop(self.dropped_requests.insert(request)),
            None => {}
        }
    }
}
