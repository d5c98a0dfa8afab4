//! A part of a trace, as a valid trace of its own. Times and ranks keep their values.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::matcher::{Matcher, Ordinals, Outcome};
use crate::spool::raw::{self, Reader, Sorted, Spool};
use crate::{
    Batch, Code, Cursor, Definitions, Detail, Error, Event, EventKind, Events, Findings, LocationId, Position,
    RegionId, Result, Source, Timeline,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub start_ns: Option<u64>,
    /// Events at this time are still inside.
    pub end_ns: Option<u64>,
    pub ranks: Option<Vec<Range<u32>>>,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Reading stops at the selection's end, and never opens the other ranks. What precedes its start is read,
    /// because no format stores the calls that are open at a given time.
    pub fn apply(&self, whole: &Timeline, detail: Detail) -> Result<Timeline> {
        let narrowed = self.narrow(whole.definitions())?;
        let context = whole.context();
        let cut = |definitions, messages| Cut { whole: whole.clone(), definitions, end: self.end_ns, messages };
        if detail == Detail::CALLS {
            return Ok(Timeline::new(cut(narrowed, Messages::None), context));
        }
        if self.start_ns.is_none() && self.end_ns.is_none() {
            return Ok(Timeline::new(cut(narrowed, Messages::AmongSelected), context));
        }
        // Dropping only one end of a message would shift every later match on its channel.
        let mut from_zero = narrowed.clone();
        from_zero.start_ns = 0;
        let kept = kept_ends(&Timeline::new(cut(from_zero, Messages::AmongSelected), context), narrowed.start_ns)?;
        Ok(Timeline::new(cut(narrowed, Messages::Listed(kept)), context))
    }

    fn narrow(&self, whole: &Definitions) -> Result<Definitions> {
        let mut narrowed = whole.clone();
        narrowed.start_ns = self.start_ns.unwrap_or(0).max(whole.start_ns);
        if let Some(end) = self.end_ns {
            if end <= narrowed.start_ns {
                return Err(Error::invalid("the selection must end after it starts"));
            }
            narrowed.end_ns = Some(whole.end_ns.map_or(end, |declared| end.min(declared.max(narrowed.start_ns))));
        }
        if let Some(ranges) = &self.ranks {
            let count = whole.processes.len();
            if let Some(range) = ranges.iter().find(|range| range.end as usize > count) {
                let (rank, last) = (range.end - 1, count.saturating_sub(1));
                return Err(Error::invalid(format!("there is no rank {rank}: the trace has ranks 0 to {last}")));
            }
            narrowed.processes.iter_mut().for_each(|process| process.selected = false);
            for rank in ranges.iter().cloned().flatten() {
                narrowed.processes[rank as usize].selected = whole.processes[rank as usize].selected;
            }
        }
        Ok(narrowed)
    }
}

/// By location, the ordinals of the ends of every message that lies wholly in the window.
fn kept_ends(until_end: &Timeline, start: u64) -> Result<Sorted> {
    let (ends, _) = Matcher::collect(until_end)?;
    let kept = Spool::new(until_end.context(), until_end.definitions().locations.len());
    ends.map_receivers(|receivers| {
        let mut writer = kept.writer(receivers.start.into());
        ends.for_each(receivers, |outcome| match outcome {
            Outcome::Matched(message) if message.send.begin >= start && message.receive.end >= start => {
                writer.push(message.send.location.index(), &[message.send.ordinal, raw::header(0, 2, 0)])?;
                writer.push(message.receive.location.index(), &[message.receive.ordinal, raw::header(0, 2, 0)])
            }
            _ => Ok(()),
        })?;
        writer.finish()
    })?;
    kept.finish()
}

enum Messages {
    None,
    AmongSelected,
    Listed(Sorted),
}

struct Cut {
    whole: Timeline,
    definitions: Definitions,
    end: Option<u64>,
    messages: Messages,
}

impl Cut {
    fn has_rank(&self, rank: u32) -> bool {
        self.definitions.processes[rank as usize].selected
    }
}

impl Source for Cut {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let selected = self.has_rank(self.definitions.rank_of(location));
        Ok(Box::new(CutCursor {
            events: selected.then(|| self.whole.events(location)).transpose()?,
            input: Batch::default(),
            window: Window {
                kept: if let Messages::Listed(kept) = &self.messages {
                    Some(kept.reader(location.index()))
                } else {
                    None
                },
                cut: self,
                location,
                state: WindowState::default(),
            },
        }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        if self.has_rank(self.definitions.rank_of(location)) { self.whole.weight(location) } else { 0 }
    }

    fn findings(&self) -> Findings {
        self.whole.findings()
    }
}

struct CutCursor {
    events: Option<Events>,
    input: Batch,
    window: Window,
}

impl Cursor for CutCursor {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let Some(events) = &mut self.events else { return Ok(false) };
        if !events.next(&mut self.input)? {
            return Ok(false);
        }
        for event in self.input.iter() {
            if !self.window.pass(event, batch, findings)? {
                events.report();
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Filters one location's events.
struct Window {
    cut: Arc<Cut>,
    location: LocationId,
    kept: Option<Reader>,
    state: WindowState,
}

#[derive(Default)]
struct WindowState {
    seen_any: bool,
    inside: bool,
    stack: Vec<RegionId>,
    state: Option<u32>,
    flushing: bool,
    untraced: bool,
    ordinals: Ordinals,
    next_ordinal: u64,
    /// Whether each open receive belongs to a kept message, by ordinal.
    open_posts: BTreeMap<u64, bool>,
    /// Posts and receives of kept messages that precede the window. They move to its start.
    early: Batch,
    dropped_requests: rustc_hash::FxHashSet<u64>,
}

impl Window {
    /// Returns false once the window has ended.
    fn pass(&mut self, event: Event<'_>, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let start = self.cut.definitions.start_ns;
        if event.time >= start && !self.state.inside {
            self.open(batch, findings);
        }
        if let Some(end) = self.cut.end.filter(|&end| event.time > end) {
            self.close(end, batch, findings);
            return Ok(false);
        }
        let state = &mut self.state;
        state.seen_any = true;
        match event.kind {
            EventKind::Enter(region) => state.stack.push(region),
            EventKind::Leave(_) => drop(state.stack.pop()),
            EventKind::State(next) => state.state = next,
            EventKind::Flush(begins) => state.flushing = begins,
            EventKind::Tracing(on) => state.untraced = !on,
            EventKind::Send(_) | EventKind::ReceivePosted(_) | EventKind::Receive(_) => {
                return self.pass_message_end(event, batch, findings).map(|()| true);
            }
            EventKind::Collective(collective) if !state.inside => state.dropped_requests.extend(collective.request),
            EventKind::RequestCompleted(request) if state.dropped_requests.remove(&request) => return Ok(true),
            EventKind::RequestCancelled(_) if self.kept.is_some() => {
                state.ordinals.of(&event.kind).and_then(|ordinal| state.open_posts.remove(&ordinal));
                return Ok(true);
            }
            _ => {}
        }
        if state.inside {
            batch.push(event.time, event.kind);
        }
        Ok(true)
    }

    fn pass_message_end(&mut self, event: Event<'_>, batch: &mut Batch, findings: &mut Findings) -> Result<()> {
        let (state, cut) = (&mut self.state, &*self.cut);
        let transfer = match event.kind {
            EventKind::Send(transfer) | EventKind::Receive(transfer) => Some(transfer),
            _ => None,
        };
        let among_selected = transfer.is_none_or(|transfer| cut.has_rank(transfer.peer));
        let keep = match (&cut.messages, &mut self.kept) {
            (Messages::None, _) => return Ok(()),
            (_, Some(kept)) if among_selected => state.is_listed(&event.kind, kept)?,
            _ => among_selected,
        };
        if keep && state.inside {
            batch.push(event.time, event.kind);
        } else if keep {
            state.early.push(event.time, event.kind);
        } else if let Some(transfer) = transfer {
            if state.inside {
                findings.note(Code::MessageCut, "", Position::Event(self.location, event.time));
            }
            match (event.kind, transfer.request) {
                (EventKind::Send(_), request) => state.dropped_requests.extend(request),
                // The post has been let through, since its peer was not known yet.
                (_, Some(request)) if self.kept.is_none() => {
                    batch.push(event.time, EventKind::RequestCancelled(request))
                }
                (_, Some(request)) if !among_selected => {
                    let ordinal = state.ordinals.of(&EventKind::RequestCancelled(request));
                    ordinal.and_then(|ordinal| state.open_posts.remove(&ordinal));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn open(&mut self, batch: &mut Batch, findings: &mut Findings) {
        let (state, start) = (&mut self.state, self.cut.definitions.start_ns);
        state.inside = true;
        if !state.seen_any {
            return;
        }
        findings.note_many(Code::CallClipped, "", state.stack.len() as u64, Position::Event(self.location, start));
        batch.push(start, state.state.map_or(EventKind::Mark, |state| EventKind::State(Some(state))));
        state.stack.iter().for_each(|&region| batch.push(start, EventKind::Enter(region)));
        std::mem::take(&mut state.early).iter().for_each(|early| batch.push(start, early.kind));
        if state.flushing {
            batch.push(start, EventKind::Flush(true));
        }
        if state.untraced {
            batch.push(start, EventKind::Tracing(false));
        }
    }

    fn close(&mut self, end: u64, batch: &mut Batch, findings: &mut Findings) {
        let state = &self.state;
        if !state.seen_any {
            return;
        }
        findings.note_many(Code::CallClipped, "", state.stack.len() as u64, Position::Event(self.location, end));
        if state.flushing {
            batch.push(end, EventKind::Flush(false));
        }
        state.stack.iter().rev().for_each(|&region| batch.push(end, EventKind::Leave(region)));
        if state.state.is_some() {
            batch.push(end, EventKind::State(None));
        }
        batch.push(end, EventKind::Mark);
    }
}

impl WindowState {
    fn is_listed(&mut self, kind: &EventKind<'_>, kept: &mut Reader) -> Result<bool> {
        let Some(ordinal) = self.ordinals.of(kind) else { return Ok(false) };
        if ordinal < self.next_ordinal {
            return Ok(self.open_posts.remove(&ordinal).unwrap_or(false));
        }
        self.next_ordinal = ordinal + 1;
        let listed = kept.peek()?.is_some_and(|record| record[0] == ordinal);
        if listed {
            kept.next_record()?;
        }
        if matches!(kind, EventKind::ReceivePosted(_)) {
            self.open_posts.insert(ordinal, listed);
        }
        Ok(listed)
    }
}
