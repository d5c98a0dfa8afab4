//! Brings each arrow back to the events at its two ends.

use rustc_hash::FxHashMap;
use tracekit_core::relations::links::{Link, LinkKind, Links};
use tracekit_core::relations::messages::{Ends, Message, Outcome};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::spool::{Fields, NoteReader, Notes, NotesBuilder, Record, Words};
use tracekit_core::walker::Step;
use tracekit_core::{EventKind, Findings, LocationId, Result, Timeline};

/// Keeps the ids of links apart from those of messages.
const FIRST_LINK_ID: u64 = 1 << 63;

/// One end of an arrow.
#[derive(Clone, Copy)]
pub(crate) struct FlowEnd {
    pub(crate) id: u64,
    /// Where the arrow begins or ends, which is not always the time of its event.
    pub(crate) time: u64,
    /// Whether it is strictly the later end. Perfetto drops an arrow that it sees terminated before it began.
    pub(crate) terminates: bool,
    /// `None` for a message.
    pub(crate) link: Option<LinkKind>,
}

impl Record for FlowEnd {
    fn pack(&self, words: &mut Words) {
        let small = self.link.map_or(0, |kind| kind as u32 + 1);
        Fields { key: 0, kind: self.terminates.into(), small, words: [self.id, self.time] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { kind, small, words: [id, time], .. } = Fields::read(record);
        let link = small.checked_sub(1).map(|kind| LinkKind::ALL[kind as usize]);
        Self { id, time, terminates: kind != 0, link }
    }
}

/// The ends of all arrows, by location.
pub(crate) struct Flows {
    messages: Notes<FlowEnd>,
    links: Notes<FlowEnd>,
}

impl Flows {
    pub(crate) fn find(timeline: &Timeline) -> Result<(Self, Findings)> {
        let relations = Relations::collect(timeline, Wanted { collectives: false, ..Wanted::ALL })?;
        let (messages, of_joins) = note_messages(timeline, &relations.messages)?;
        let links = note_links(timeline, &relations.links)?;
        Ok((Self { messages, links }, [relations.findings, of_joins].into_iter().collect()))
    }

    pub(crate) fn of(&self, location: LocationId) -> LocationFlows {
        LocationFlows {
            messages: self.messages.of(location),
            links: self.links.has_any(location).then(|| self.links.of(location)),
            posted: FxHashMap::default(),
        }
    }
}

/// Unique among the events of one series of ordinals.
fn id_of(timeline: &Timeline, location: LocationId, ordinal: u64) -> u64 {
    1 + ordinal * timeline.definitions().locations.len() as u64 + u64::from(location.0)
}

fn note_messages(timeline: &Timeline, ends: &Ends) -> Result<(Notes<FlowEnd>, Findings)> {
    let notes = NotesBuilder::new(timeline);
    let findings = ends.map_receivers(|receivers| {
        let mut writer = notes.writer(receivers.start.into());
        let findings = ends.for_each(receivers, |outcome| {
            let Outcome::Matched(Message { send, receive, .. }) = outcome else { return Ok(()) };
            let id = id_of(timeline, send.location, send.ordinal);
            let tail = FlowEnd { id, time: send.begin, terminates: false, link: None };
            let head = FlowEnd { time: receive.end, terminates: receive.end > send.begin, ..tail };
            writer.push(send.location, send.ordinal, tail)?;
            writer.push(receive.location, receive.ordinal, head)
        })?;
        writer.finish().map(|()| findings)
    })?;
    Ok((notes.finish()?, findings.into_iter().collect()))
}

/// Only what starts work gets an arrow. One for every barrier and lock would hide the calls.
fn starts_work(link: &Link) -> bool {
    matches!(link.kind, LinkKind::Launch | LinkKind::TaskStart | LinkKind::ThreadStart | LinkKind::Flow)
}

fn note_links(timeline: &Timeline, links: &Links) -> Result<Notes<FlowEnd>> {
    let notes = NotesBuilder::new(timeline);
    links.map_partitions(|partitions| {
        let mut writer = notes.writer(partitions.start as u64);
        links.for_each_link(partitions, |link| {
            if !starts_work(&link) {
                return Ok(());
            }
            let Link { kind, from, to, .. } = link;
            let id = FIRST_LINK_ID + id_of(timeline, to.location, to.ordinal);
            let tail = FlowEnd { id, time: link.ready_ns(), terminates: false, link: Some(kind) };
            let head = FlowEnd { time: to.begin, terminates: to.begin > tail.time, ..tail };
            writer.push(from.location, from.ordinal, tail)?;
            writer.push(to.location, to.ordinal, head)
        })?;
        writer.finish()
    })?;
    notes.finish()
}

pub(crate) struct LocationFlows {
    messages: NoteReader<FlowEnd>,
    links: Option<NoteReader<FlowEnd>>,
    /// The ends of receives that are posted and not yet complete, by ordinal.
    posted: FxHashMap<u64, FlowEnd>,
}

impl LocationFlows {
    /// Notes come in posting order, so a receive's is taken when it is posted.
    pub(crate) fn post(&mut self, step: &Step<'_>) -> Result<()> {
        self.posted.extend(self.messages.take(step.ordinal)?.map(|end| (step.ordinal, end)));
        Ok(())
    }

    /// The arrow's end at a send or a receive, if it is matched.
    pub(crate) fn of_message(&mut self, step: &Step<'_>) -> Result<Option<FlowEnd>> {
        match step.posted {
            Some(_) => Ok(self.posted.remove(&step.ordinal)),
            None => self.messages.take(step.ordinal),
        }
    }

    /// The next end of a link at this event.
    #[inline(always)]
    pub(crate) fn next_of_link(&mut self, step: &Step<'_>) -> Result<Option<FlowEnd>> {
        let Some(links) = &mut self.links else { return Ok(None) };
        let can_be_linked = matches!(
            step.kind,
            EventKind::Enter(_)
                | EventKind::Leave(_)
                | EventKind::Thread(_)
                | EventKind::Device(_)
                | EventKind::FlowBegin(_)
                | EventKind::FlowEnd(_)
        );
        if can_be_linked { links.take(step.ordinal) } else { Ok(None) }
    }
}
