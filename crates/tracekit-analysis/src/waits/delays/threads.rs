//! The delays of teams, locks, tasks, devices and one-sided epochs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::relations::links::{Link, LinkKind, Point, Relation, Team};
use tracekit_core::spool::{NoteReader, Notes};
use tracekit_core::{LocationId, Result};

use super::{Basis, Delay, Group, Sink, Span, Wake};
use crate::WaitKind;

/// Launched work that lets its stream idle for longer than this was held by something other than its launch.
const LAUNCH_LATENCY_NS: u64 = 20_000;

/// Takes the relations of one partition.
pub(super) struct Process<'a, 'b> {
    sink: &'a mut Sink<'b>,
    task_ends: &'a Notes<u64>,
    task_end_readers: FxHashMap<LocationId, NoteReader<u64>>,
    /// By stream, when its last work but one ended, and its last.
    work_ends: BTreeMap<LocationId, [u64; 2]>,
}

impl<'a, 'b> Process<'a, 'b> {
    pub(super) fn new(sink: &'a mut Sink<'b>, task_ends: &'a Notes<u64>) -> Self {
        Self { sink, task_ends, task_end_readers: FxHashMap::default(), work_ends: BTreeMap::new() }
    }

    pub(super) fn take(&mut self, relation: Relation<'_>) -> Result<()> {
        match relation {
            Relation::Link(link) => self.link(&link),
            Relation::Team(team) => self.team(team),
            Relation::Barrier(calls) => self.barrier(calls),
            Relation::Acquisition { .. } => Ok(()),
        }
    }

    fn link(&mut self, link: &Link) -> Result<()> {
        let kind = match link.kind {
            LinkKind::Lock => WaitKind::LockContention,
            LinkKind::TaskWait => WaitKind::WaitForTask,
            LinkKind::ThreadJoin => WaitKind::WaitForThread,
            LinkKind::DeviceWait => WaitKind::WaitForDevice,
            LinkKind::Post => WaitKind::LatePost,
            LinkKind::Complete => WaitKind::EarlyWait,
            LinkKind::Barrier | LinkKind::Join => WaitKind::WaitAtThreadBarrier,
            LinkKind::Launch => return self.launch(link),
            LinkKind::Fork | LinkKind::TaskStart | LinkKind::ThreadStart | LinkKind::Flow => {
                return self.wake(link.to, link.ready_ns(), link.from.location, None);
            }
        };
        let call = link.to;
        let delay = Delay::new(kind, link.ready_ns().min(call.end), link.from.location);
        if call.region.is_some_and(|region| self.sink.definitions.role(region).communicates()) {
            self.sink.within_call(call.location, (call.begin, call.end), delay)
        } else {
            self.span(call.location, call.begin, delay)
        }
    }

    fn span(&mut self, location: LocationId, from: u64, delay: Delay) -> Result<()> {
        if delay.until > from {
            self.sink.cut(delay.cause, delay.until)?;
            self.sink.spans.push(location.index(), &Span { from, delay })
        } else {
            delay.group.map_or(Ok(()), |group| self.sink.attend(location, delay.until, group))
        }
    }

    fn wake(&mut self, work: Point, ready: u64, cause: LocationId, group: Option<Group>) -> Result<()> {
        let wake = Wake { cause, work_begin: work.begin, basis: Basis::Link };
        self.sink.wake(work.location, ready.min(work.begin), wake, group)
    }

    /// Traces seldom record that one stream waits for another. Work that begins long after its launch, on an idle
    /// stream, is taken to have needed the last work that ended on another stream meanwhile.
    fn launch(&mut self, link: &Link) -> Result<()> {
        let work = link.to;
        self.wake(work, link.ready_ns(), link.from.location, None)?;
        let own_ends = self.work_ends.entry(work.location).or_default();
        let could_begin = own_ends[1].max(link.from.end);
        *own_ends = [own_ends[1], work.end];
        if work.begin.saturating_sub(could_begin) <= LAUNCH_LATENCY_NS {
            return Ok(());
        }
        let others = self.work_ends.iter().filter(|&(&stream, _)| stream != work.location);
        let ends = others.flat_map(|(&stream, ends)| ends.map(|end| (end, stream)));
        match ends.filter(|&(end, _)| could_begin < end && end <= work.begin).max() {
            Some((end, stream)) => self.wake(work, end, stream, None),
            None => Ok(()),
        }
    }

    fn team(&mut self, team: &Team) -> Result<()> {
        let Some(first) = team.members.iter().map(|member| member.begin.location).min() else { return Ok(()) };
        let group = Group::Team(first);
        if let Some(fork) = team.fork {
            self.sink.attend(fork.location, fork.begin, group)?;
            for member in &team.members {
                self.wake(member.begin, fork.begin, fork.location, Some(group))?;
            }
        }

        // Score-P records the closing barrier, and then joins at an instant. Extrae records only a call that joins.
        let Some(join) = team.join.filter(|join| join.begin < join.end && team.members.len() > 1) else {
            return Ok(());
        };
        let closing_call = |end: Point| {
            let begin = if end.location == join.location { join.begin.max(end.begin) } else { end.begin };
            Point { begin, end: join.end, ..end }
        };
        let calls: Vec<_> = team.members.iter().filter_map(|member| member.end).map(closing_call).collect();
        self.barrier(&calls)
    }

    /// A barrier holds until every thread has arrived and has finished the tasks that it ran there.
    fn barrier(&mut self, calls: &[Point]) -> Result<()> {
        let Some(first) = calls.iter().map(|call| call.location).min() else { return Ok(()) };
        let mut last = (0, first);
        for call in calls {
            let ready = self.last_task_end(call)?.unwrap_or(call.begin);
            last = last.max((ready, call.location));
        }
        let (until, cause) = last;
        for call in calls {
            let delay = Delay::new(WaitKind::WaitAtThreadBarrier, until.min(call.end), cause);
            self.span(call.location, call.begin, Delay { group: Some(Group::Team(first)), ..delay })?;
        }
        Ok(())
    }

    fn last_task_end(&mut self, call: &Point) -> Result<Option<u64>> {
        if !self.task_ends.has_any(call.location) {
            return Ok(None);
        }
        let reader = self.task_end_readers.entry(call.location).or_insert_with(|| self.task_ends.of(call.location));
        reader.take(call.ordinal)
    }
}
