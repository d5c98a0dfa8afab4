//! From the relations to what may have held up each location.

mod landmarks;
mod ranks;
mod records;
mod threads;

use std::ops::Range;

pub(crate) use landmarks::Landmarks;
pub(super) use ranks::bystanders;
pub(super) use records::{Basis, Boundary, CollectiveEnd, Delay, Group, Span, Wake};
use tracekit_core::relations::messages::Outcome;
use tracekit_core::relations::{Recording, Relations, Wanted};
use tracekit_core::spool::{NoteWriter, Notes, NotesBuilder, Sorted, Spool, Writer};
use tracekit_core::walker::{Lifetime, Visitor, walk};
use tracekit_core::{Definitions, Findings, LocationId, Result, Task, Timeline};

/// Everything is by location. The collections of delays differ in how a delay finds its call.
pub(crate) struct Delays {
    /// Of calls that communicate, by `until`, which lies within the call.
    pub(super) calls: Sorted<Delay>,
    /// Of non-blocking sends. Only a scan shows which call completes them.
    pub(super) sends: Notes<Delay>,
    /// The same for non-blocking collectives.
    pub(super) collectives: Notes<Delay>,
    /// Of calls that wait for threads or devices.
    pub(super) spans: Sorted<Span>,
    /// By master thread, when each collective ended that one of its workers ran.
    pub(super) collective_ends: Sorted<CollectiveEnd>,
    pub(super) boundaries: Sorted<Boundary>,
    pub(crate) lifetimes: Vec<Option<Lifetime>>,
    /// The first event of any master thread.
    pub(super) origin: u64,
    /// Where the critical path ends.
    pub(super) end: (u64, LocationId),
    pub(super) findings: Findings,
}

impl Delays {
    /// Reads the timeline once for all that [`Delays::find`] needs, and lets another visitor share the walk.
    pub(crate) fn record<V: Visitor>(
        timeline: &Timeline,
        other: impl Fn(&Task) -> V + Sync,
    ) -> Result<(Relations, Landmarks, Vec<V::Output>)> {
        let recording = Recording::new(timeline, Wanted::ALL);
        let marking = landmarks::Recording::new(timeline);
        let visitors = |task: &Task| ((recording.recorder(task), marking.recorder(task)), other(task));
        let (own, outputs): (Vec<_>, Vec<_>) = walk(timeline, "reading", visitors)?.into_iter().unzip();
        let (recorded, marked) = own.into_iter().unzip();
        Ok((recording.finish(recorded)?, marking.finish(marked)?, outputs))
    }

    /// Also lets `tally` see every outcome of the join, with one `T` for each range of receivers.
    pub(crate) fn find<T: Default + Send>(
        timeline: &Timeline,
        relations: &Relations,
        landmarks: Landmarks,
        tally: impl Fn(&mut T, &Outcome) + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let definitions = timeline.definitions();
        let Landmarks { boundaries, task_ends, run } = landmarks;
        let spools = Spools::new(timeline, boundaries);
        let has_probes = ranks::has_probes(definitions);

        let join = |receivers: Range<u32>| {
            let mut sink = spools.sink(Phase::Messages, receivers.start as usize);
            let mut total = T::default();
            let findings = relations.messages.for_each(receivers, |outcome| {
                tally(&mut total, &outcome);
                if let Outcome::Matched(message) = &outcome { sink.message(message, has_probes) } else { Ok(()) }
            })?;
            sink.finish()?;
            Ok((total, findings))
        };
        let group = |scopes: Range<usize>| {
            let mut sink = spools.sink(Phase::Collectives, scopes.start);
            let findings =
                relations.collectives.for_each_meeting(scopes, |members, flow| sink.collective(members, flow))?;
            sink.finish()?;
            Ok(findings)
        };
        // Side by side, since one communicator often has all the collectives.
        let (grouped, joined) =
            rayon::join(|| relations.collectives.map_scopes(group), || relations.messages.map_receivers(join));
        let (joined, grouped) = (joined?, grouped?);
        if !relations.links.is_empty() {
            relations.links.map_partitions(|partitions| {
                let mut sink = spools.sink(Phase::Links, partitions.start);
                for partition in partitions {
                    let mut process = threads::Process::new(&mut sink, &task_ends);
                    relations.links.for_each(partition..partition + 1, |relation| process.take(relation))?;
                }
                sink.finish()
            })?;
        }
        let masters = definitions.processes.iter().filter_map(|process| relations.lifetimes[process.master().index()]);
        let origin = masters.map(|lifetime| lifetime.first).min().unwrap_or(0);
        let end = run.end(definitions, &relations.lifetimes, origin);
        let mut sink = spools.sink(Phase::Run, 0);
        run.send(&relations.lifetimes, end, &mut sink)?;
        sink.finish()?;

        let (totals, joined): (_, Vec<_>) = joined.into_iter().unzip();
        let delays = Self {
            calls: spools.calls.finish()?,
            sends: spools.sends.finish()?,
            collectives: spools.collectives.finish()?,
            spans: spools.spans.finish()?,
            collective_ends: spools.collective_ends.finish()?,
            boundaries: spools.boundaries.finish()?,
            lifetimes: relations.lifetimes.clone(),
            origin,
            end,
            findings: joined.into_iter().chain(grouped).chain([relations.findings.clone()]).collect(),
        };
        Ok((delays, totals))
    }
}

/// Who writes. Records with equal keys come out in this order, so guesses follow the links that they give way to.
#[derive(Clone, Copy)]
enum Phase {
    Messages,
    Collectives,
    Links,
    Landmarks,
    Run,
}

impl Phase {
    fn order(self, part: usize) -> u64 {
        (self as u64) << 32 | part as u64
    }
}

struct Spools<'a> {
    definitions: &'a Definitions,
    calls: Spool<Delay>,
    sends: NotesBuilder<Delay>,
    collectives: NotesBuilder<Delay>,
    spans: Spool<Span>,
    collective_ends: Spool<CollectiveEnd>,
    boundaries: Spool<Boundary>,
}

impl<'a> Spools<'a> {
    fn new(timeline: &'a Timeline, boundaries: Spool<Boundary>) -> Self {
        let definitions = timeline.definitions();
        Self {
            definitions,
            calls: Spool::new(timeline.context(), definitions.locations.len()),
            sends: NotesBuilder::new(timeline),
            collectives: NotesBuilder::new(timeline),
            spans: Spool::new(timeline.context(), definitions.locations.len()),
            collective_ends: Spool::new(timeline.context(), definitions.locations.len()),
            boundaries,
        }
    }

    fn sink(&self, phase: Phase, part: usize) -> Sink<'_> {
        let order = phase.order(part);
        Sink {
            definitions: self.definitions,
            calls: self.calls.writer(order),
            sends: self.sends.writer(order),
            collectives: self.collectives.writer(order),
            spans: self.spans.writer(order),
            collective_ends: self.collective_ends.writer(order),
            boundaries: self.boundaries.writer(order),
            last_cut: None,
        }
    }
}

/// One thread's way into the spools. Each delay also ends a segment of its cause.
struct Sink<'a> {
    definitions: &'a Definitions,
    calls: Writer<'a, Delay>,
    sends: NoteWriter<'a, Delay>,
    collectives: NoteWriter<'a, Delay>,
    spans: Writer<'a, Span>,
    collective_ends: Writer<'a, CollectiveEnd>,
    boundaries: Writer<'a, Boundary>,
    /// The members of a collective share their cause, and one cut serves them all.
    last_cut: Option<(LocationId, u64)>,
}

impl Sink<'_> {
    /// Ends a segment of the location.
    #[inline]
    fn cut(&mut self, location: LocationId, time: u64) -> Result<()> {
        if self.last_cut.replace((location, time)) == Some((location, time)) {
            return Ok(());
        }
        self.boundaries.push(location.index(), &Boundary { time, group: None, wake: None })
    }

    /// For a location that is at a meeting without waiting.
    fn attend(&mut self, location: LocationId, time: u64, group: Group) -> Result<()> {
        self.boundaries.push(location.index(), &Boundary { time, group: Some(group), wake: None })
    }

    fn wake(&mut self, location: LocationId, time: u64, wake: Wake, group: Option<Group>) -> Result<()> {
        if wake.cause == location {
            return Ok(());
        }
        self.cut(wake.cause, time)?;
        self.boundaries.push(location.index(), &Boundary { time, group, wake: Some(wake) })
    }

    /// For a call that communicates. With skewed clocks a delay can outlast its call, and is cut short.
    #[inline]
    fn within_call(&mut self, location: LocationId, (begin, end): (u64, u64), delay: Delay) -> Result<()> {
        let until = delay.until.min(end);
        if until <= begin {
            return Ok(());
        }
        self.cut(delay.cause, until)?;
        self.calls.push(location.index(), &Delay { until, ..delay })
    }

    fn finish(self) -> Result<()> {
        self.calls.finish()?;
        self.sends.finish()?;
        self.collectives.finish()?;
        self.spans.finish()?;
        self.collective_ends.finish()?;
        self.boundaries.finish()
    }
}
