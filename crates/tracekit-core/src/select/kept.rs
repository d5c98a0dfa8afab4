//! Which messages and collectives a window keeps.

use super::Bounds;
use crate::relations::collectives::{Member, Scope};
use crate::relations::messages::{Envelope, Outcome, ReceiveEnd, SendEnd};
use crate::relations::{Recorder, Recording, Relations, Wanted};
use crate::spool::{NoteWriter, Notes, NotesBuilder};
use crate::walker::{Step, Visitor, Walker};
use crate::{Batch, Definitions, EventKind, LocationId, Result, Timeline};

/// The events to keep, by their ordinals.
pub(super) struct Kept {
    pub(super) message_ends: Notes<()>,
    pub(super) collectives: Notes<()>,
}

/// What is irregular in the whole trace stays so in the window: an end is kept without its partner, unless the partner
/// may only be missing because of the cut.
pub(super) fn find(whole: &Timeline, selected: &Definitions, bounds: Bounds) -> Result<Kept> {
    let recording = Recording::new(whole, Wanted { links: false, ..Wanted::ALL });
    let message_ends = NotesBuilder::new(whole);
    let tasks = whole.map_tasks("selecting", |task| {
        let (recorder, posts) = (recording.recorder(task), message_ends.writer(task.order()));
        let mut reading = Reading { bounds, recorder, posts };
        let mut truncated_ranks = Vec::new();
        for location in task.locations() {
            let rank = selected.rank_of(location);
            if reading.read(whole, location, selected.is_selected(rank))? {
                truncated_ranks.push(rank);
            }
        }
        reading.posts.finish()?;
        Ok((reading.recorder.finish()?, truncated_ranks))
    })?;
    let (recorded, truncated_ranks): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let mut is_truncated = vec![false; selected.processes.len()];
    for rank in truncated_ranks.into_iter().flatten() {
        is_truncated[rank as usize] = true;
    }
    let (relations, judge) = (recording.finish(recorded)?, Judge { selected, bounds, is_truncated });
    judge.keep_messages(&relations, &message_ends)?;
    let collectives = NotesBuilder::new(whole);
    judge.keep_collectives(&relations, &collectives)?;
    Ok(Kept { message_ends: message_ends.finish()?, collectives: collectives.finish()? })
}

/// One task's pass up to the window's end.
struct Reading<'a> {
    bounds: Bounds,
    recorder: Recorder<'a>,
    /// Takes the posts that are kept although they belong to no message.
    posts: NoteWriter<'a, ()>,
}

impl Reading<'_> {
    /// Returns whether the location has events after the window.
    ///
    /// Receives match in posting order, so reading goes on until those posted in the window have completed.
    fn read(&mut self, whole: &Timeline, location: LocationId, is_selected: bool) -> Result<bool> {
        let mut walker = Walker::new(whole.definitions(), location);
        let mut events = is_selected.then(|| whole.events_apart(location, self.bounds.end)).transpose()?;
        let mut batch = Batch::default();
        let mut past_the_end = None;
        self.recorder.begin_location(location);
        'reading: while events.as_mut().map_or(Ok(false), |events| events.next(&mut batch))? {
            for event in batch.iter() {
                if event.time > self.bounds.end {
                    let awaited = *past_the_end.get_or_insert_with(|| Awaited::of(&walker));
                    if awaited.count == 0 && walker.stack().communicating_depth() == 0 {
                        break 'reading;
                    }
                }
                walker.step(event, |step, walker| {
                    if let Some(awaited) = &mut past_the_end {
                        awaited.observe(step);
                    }
                    self.visit(step, walker)
                })?;
            }
        }
        let is_truncated = past_the_end.is_some();
        if !is_truncated {
            for (ordinal, _) in walker.open_posts().filter(|&(_, time)| self.bounds.contains(time)) {
                self.posts.push(location, ordinal, ())?;
            }
        }
        self.recorder.end_location(&walker)?;
        Ok(is_truncated)
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let cancels_post = matches!(step.kind, EventKind::RequestCancelled(_)) && step.posted.is_some();
        if cancels_post && self.bounds.contains(step.time) {
            self.posts.push(walker.location(), step.ordinal, ())?;
        }
        self.recorder.visit(step, walker)
    }
}

/// The posts that were open at the window's end, and still are.
#[derive(Clone, Copy)]
struct Awaited {
    count: usize,
    last_ordinal: u64,
}

impl Awaited {
    fn of(walker: &Walker<'_>) -> Self {
        let last_ordinal = walker.open_posts().map(|(ordinal, _)| ordinal).max().unwrap_or(0);
        Self { count: walker.open_posts().count(), last_ordinal }
    }

    fn observe(&mut self, step: &Step<'_>) {
        if step.posted.is_some() && step.ordinal <= self.last_ordinal {
            self.count = self.count.saturating_sub(1);
        }
    }
}

struct Judge<'a> {
    selected: &'a Definitions,
    bounds: Bounds,
    /// By rank, whether it has events after the window.
    is_truncated: Vec<bool>,
}

impl Judge<'_> {
    fn keep_messages(&self, relations: &Relations, kept: &NotesBuilder<()>) -> Result<()> {
        // The first pass has taken the orders below this.
        let first_order = self.selected.locations.len() as u64;
        let joined = relations.messages.map_receivers(|receivers| {
            let mut kept = kept.writer(first_order + u64::from(receivers.start));
            relations.messages.for_each(receivers, |outcome| match outcome {
                Outcome::Matched(message) if self.has_send(&message.send) && self.has_receive(&message.receive) => {
                    kept.push(message.send.location, message.send.ordinal, ())?;
                    kept.push(message.receive.location, message.receive.ordinal, ())
                }
                Outcome::UnmatchedSend(Envelope { receiver, .. }, send)
                    if self.has_send(&send) && self.was_read_whole(receiver) =>
                {
                    kept.push(send.location, send.ordinal, ())
                }
                // Its send would have come before it, and so have been read.
                Outcome::UnmatchedReceive(Envelope { sender, .. }, receive)
                    if self.has_receive(&receive) && self.selected.is_selected(sender) =>
                {
                    kept.push(receive.location, receive.ordinal, ())
                }
                _ => Ok(()),
            })?;
            kept.finish()
        });
        joined.map(drop)
    }

    fn keep_collectives(&self, relations: &Relations, kept: &NotesBuilder<()>) -> Result<()> {
        let joined = relations.collectives.map_scopes(|scopes| {
            let mut kept = kept.writer(scopes.start as u64);
            relations.collectives.for_each(scopes, |members| {
                if !self.has_instance(members) {
                    return Ok(());
                }
                members.iter().try_for_each(|member| kept.push(member.location, member.ordinal, ()))
            })?;
            kept.finish()
        });
        joined.map(drop)
    }

    fn has_send(&self, send: &SendEnd) -> bool {
        self.bounds.touches(send.begin, send.end)
    }

    fn has_receive(&self, receive: &ReceiveEnd) -> bool {
        self.bounds.contains(receive.end)
    }

    fn was_read_whole(&self, rank: u32) -> bool {
        self.selected.is_selected(rank) && !self.is_truncated[rank as usize]
    }

    /// The calls on a window have no events to drop. They are lined up when they are read.
    fn has_instance(&self, members: &[Member]) -> bool {
        let Scope::Communicator(communicator) = members[0].scope else { return false };
        if !members.iter().all(|member| self.bounds.touches(member.begin, member.end)) {
            return false;
        }
        let rank_of = |member: &Member| self.selected.rank_of(member.location);
        let may_come_later =
            |rank: u32| self.is_truncated[rank as usize] && members.binary_search_by_key(&rank, rank_of).is_err();
        !self.selected.communicators[communicator.index()].ranks().any(may_come_later)
    }
}
