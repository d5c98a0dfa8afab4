//! The rows that no location can write alone: the lines of messages, launches, tasks and other flows, and the time
//! before a thread began.

use tracekit_core::relations::links::{Link, LinkKind, Links, Point, Relation, Team};
use tracekit_core::relations::messages::{Ends, Message, Outcome};
use tracekit_core::spool::raw::{Spool, Writer};
use tracekit_core::walker::Lifetime;
use tracekit_core::{CopyDirection, Definitions, Findings, LocationId, MpiCall, RegionRole, Result};

use super::numbering::Numbering;
use super::row::{self, LineEnd};
use super::texts::NO_TEXT;
use super::usage::Usage;
use crate::extrae;

/// The orders of the spool's writers. As in Extrae, a line follows the states and events of its instant.
const MESSAGES: u64 = 1 << 32;
const LINKS: u64 = 2 << 32;
const LATE_THREADS: u64 = 3 << 32;

/// To bound memory, the creations of tasks are put in order only this many at a time.
const MOST_UNCOUNTED_TASKS: usize = 1 << 14;
const TASK_COUNTS: [u32; 2] = [extrae::TASKS_CREATED, extrae::TASKS_EXECUTED];

/// A thread is not created from the run's first event to its own. What precedes the run has no state.
pub(super) fn late_thread_rows(definitions: &Definitions, lifetimes: &[Option<Lifetime>]) -> Vec<[u64; 4]> {
    let start = lifetimes.iter().flatten().map(|lifetime| lifetime.first).min();
    let Some(start) = start.filter(|_| !definitions.has_states()) else { return Vec::new() };
    let row_of = |(location, lifetime): (u32, &Option<Lifetime>)| {
        let first = lifetime.map(|lifetime| lifetime.first).filter(|&first| first > start)?;
        Some(row::state(start, LocationId(location), first, extrae::state::NOT_CREATED))
    };
    (0..).zip(lifetimes).filter_map(row_of).collect()
}

pub(super) fn spool_late_threads(
    definitions: &Definitions,
    lifetimes: &[Option<Lifetime>],
    spool: &Spool,
) -> Result<()> {
    let mut writer = spool.writer(LATE_THREADS);
    late_thread_rows(definitions, lifetimes).iter().try_for_each(|row| writer.push(0, row))?;
    writer.finish()
}

pub(super) fn spool_messages(definitions: &Definitions, ends: &Ends, spool: &Spool) -> Result<Findings> {
    let findings = ends.map_receivers(|receivers| {
        let mut writer = spool.writer(MESSAGES + u64::from(receivers.start));
        let findings = ends.for_each(receivers, |outcome| match outcome {
            Outcome::Matched(message) => writer.push(0, &message_row(definitions, &message)),
            Outcome::UnmatchedSend(..) | Outcome::UnmatchedReceive(..) => Ok(()),
        })?;
        writer.finish().map(|()| findings)
    })?;
    Ok(findings.into_iter().collect())
}

#[inline(always)]
pub(super) fn message_row(definitions: &Definitions, Message { envelope, send, receive }: &Message) -> [u64; 8] {
    let left = match send.call.and_then(|region| definitions.mpi_call(region)) {
        Some(MpiCall::Sendrecv | MpiCall::Start) => send.begin,
        _ => send.end,
    };
    let from = LineEnd { location: send.location, logical: send.begin, physical: left };
    let to = LineEnd { location: receive.location, logical: receive.posted, physical: receive.end };
    row::line(from, to, send.bytes, envelope.tag)
}

/// Whether the trace can have lines inside a task. Plain MPI is spared the search for them.
pub(super) fn may_have_links(definitions: &Definitions) -> bool {
    let has_tasks = definitions.regions.iter().any(|region| region.role == RegionRole::Task);
    has_tasks || definitions.locations.len() > definitions.processes.len()
}

pub(super) fn spool_links(
    definitions: &Definitions,
    numbering: &Numbering,
    links: &Links,
    spool: &Spool,
    usage: &mut Usage,
) -> Result<()> {
    let parts = links.map_partitions(|partitions| {
        let writer = spool.writer(LINKS + partitions.start as u64);
        let mut rows = LinkRows {
            definitions,
            numbering,
            writer,
            launches: 0,
            counted_tasks: 0,
            tasks: Vec::new(),
            drawn: Drawn::default(),
        };
        for partition in partitions {
            (rows.launches, rows.counted_tasks) = (0, 0);
            links.for_each(partition..partition + 1, |relation| rows.add(relation))?;
            rows.count_tasks()?;
        }
        rows.writer.finish().map(|()| rows.drawn)
    })?;
    if parts.iter().any(|drawn| drawn.has_task_counts) {
        usage.types.extend(TASK_COUNTS);
    }
    usage.flow_ends = usage.flow_ends.saturating_sub(2 * parts.iter().map(|drawn| drawn.flows).sum::<u64>());
    Ok(())
}

#[derive(Default)]
struct Drawn {
    flows: u64,
    has_task_counts: bool,
}

struct LinkRows<'a> {
    definitions: &'a Definitions,
    numbering: &'a Numbering,
    writer: Writer<'a>,
    /// Of the process so far.
    launches: i64,
    /// Since its last parallel construct ended.
    counted_tasks: u64,
    /// The creation and the start of each task that is not counted yet.
    tasks: Vec<[Point; 2]>,
    drawn: Drawn,
}

impl LinkRows<'_> {
    fn add(&mut self, relation: Relation<'_>) -> Result<()> {
        match relation {
            Relation::Link(link) => self.add_link(&link),
            Relation::Team(team) => self.end_construct(team),
            Relation::Barrier(_) | Relation::Acquisition { .. } => Ok(()),
        }
    }

    fn add_link(&mut self, link: &Link) -> Result<()> {
        let Link { from, to, .. } = *link;
        // A line between two tasks would read as a message.
        if self.definitions.rank_of(from.location) != self.definitions.rank_of(to.location) {
            return Ok(());
        }
        let row = match link.kind {
            LinkKind::Launch => {
                let tag = extrae::FIRST_LAUNCH_TAG + self.launches;
                self.launches += 1;
                match link.copy {
                    Some((CopyDirection::ToHost, bytes @ 1..)) => row::line(begin_of(to), end_of(from), bytes, tag),
                    Some((_, bytes @ 1..)) => row::line(begin_of(from), end_of(to), bytes, tag),
                    _ => row::line(begin_of(from), begin_of(to), 0, tag),
                }
            }
            LinkKind::TaskStart => {
                self.tasks.push([from, to]);
                if self.tasks.len() == MOST_UNCOUNTED_TASKS {
                    self.count_tasks()?;
                }
                let task = self.numbering.task_value(link.id.unwrap_or(0));
                row::line(begin_of(from), begin_of(to), task, extrae::TASK_TAG)
            }
            LinkKind::Flow => {
                self.drawn.flows += 1;
                row::line(end_of(from), end_of(to), 0, extrae::TASK_TAG)
            }
            // Extrae draws no others, and they follow from the calls again.
            _ => return Ok(()),
        };
        self.writer.push(0, &row)
    }

    /// Extrae counts the tasks that are created and executed, from 0 in each parallel construct.
    fn end_construct(&mut self, team: &Team) -> Result<()> {
        self.count_tasks()?;
        match team.join {
            Some(join) if std::mem::take(&mut self.counted_tasks) > 0 => {
                TASK_COUNTS.into_iter().try_for_each(|event_type| self.add_count(join, event_type, 0))
            }
            _ => Ok(()),
        }
    }

    fn count_tasks(&mut self) -> Result<()> {
        let mut tasks = std::mem::take(&mut self.tasks);
        for (side, event_type) in TASK_COUNTS.into_iter().enumerate() {
            tasks.sort_by_key(|task| task[side].begin);
            for (task, count) in tasks.iter().zip(self.counted_tasks + 1..) {
                self.add_count(task[side], event_type, count)?;
            }
        }
        self.counted_tasks += tasks.len() as u64;
        Ok(())
    }

    /// A process's counts are on its first thread.
    fn add_count(&mut self, at: Point, event_type: u32, count: u64) -> Result<()> {
        if !self.numbering.is_free(event_type) {
            return Ok(());
        }
        self.drawn.has_task_counts = true;
        let master = self.definitions.processes[self.definitions.rank_of(at.location) as usize].master();
        self.writer.push_with(0, |words| {
            words.extend_from_slice(&row::events(at.begin, master, NO_TEXT, 1));
            words.extend_from_slice(&row::pair(event_type, count));
        })
    }
}

fn begin_of(point: Point) -> LineEnd {
    LineEnd { location: point.location, logical: point.begin, physical: point.begin }
}

fn end_of(point: Point) -> LineEnd {
    LineEnd { location: point.location, logical: point.end, physical: point.end }
}
