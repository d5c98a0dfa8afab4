//! The rows that no location can write alone: the lines of messages, launches, tasks and other flows, and the time
//! before a thread began.

use tracekit_core::relations::links::{Link, LinkKind, Links, Point, Relation, Team};
use tracekit_core::relations::messages::{Ends, Message, Outcome};
use tracekit_core::spool::raw::{Spool, Writer};
use tracekit_core::walker::Lifetime;
use tracekit_core::{Code, CopyDirection, Definitions, Findings, LocationId, MpiCall, Position, RegionRole, Result};

use super::numbering::Numbering;
use super::row::{self, LineEnd};
use super::texts::NO_TEXT;
use super::usage::Usage;
use crate::extrae;

/// The orders of the spool's writers. As in Extrae, a line follows the states and events of its instant.
const MESSAGES: u64 = 1 << 32;
const LINKS: u64 = 2 << 32;
const LATE_THREADS: u64 = 3 << 32;

/// A thread is not created from the run's first event to its own. What precedes the run has no state.
pub(super) fn spool_late_threads(lifetimes: &[Option<Lifetime>], spool: &Spool) -> Result<()> {
    let Some(start) = lifetimes.iter().flatten().map(|lifetime| lifetime.first).min() else { return Ok(()) };
    let mut writer = spool.writer(LATE_THREADS);
    for (location, lifetime) in (0..).map(LocationId).zip(lifetimes) {
        if let Some(lifetime) = lifetime.filter(|lifetime| lifetime.first > start) {
            writer.push(0, &row::state(start, location, lifetime.first, extrae::state::NOT_CREATED))?;
        }
    }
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
fn message_row(definitions: &Definitions, Message { envelope, send, receive }: &Message) -> [u64; 8] {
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
) -> Result<Findings> {
    let parts = links.map_partitions(|partitions| {
        let writer = spool.writer(LINKS + partitions.start as u64);
        let mut rows = LinkRows { definitions, numbering, writer, launches: 0, tasks: 0, drawn: Drawn::default() };
        for partition in partitions {
            (rows.launches, rows.tasks) = (0, 0);
            links.for_each(partition..partition + 1, |relation| rows.add(relation))?;
        }
        rows.writer.finish().map(|()| rows.drawn)
    })?;
    if parts.iter().any(|drawn| drawn.has_task_counts) {
        usage.types.extend([extrae::TASKS_CREATED, extrae::TASKS_EXECUTED]);
    }
    let undrawn = usage.flow_ends.saturating_sub(2 * parts.iter().map(|drawn| drawn.flows).sum::<u64>());
    let mut findings = Findings::default();
    findings.note_many(
        Code::RecordDropped,
        "ends of flows that do not lie within one process",
        undrawn,
        Position::Trace,
    );
    Ok(findings)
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
    tasks: u64,
    drawn: Drawn,
}

impl LinkRows<'_> {
    fn add(&mut self, relation: Relation<'_>) -> Result<()> {
        match relation {
            Relation::Link(link) => self.add_link(&link),
            Relation::Team(team) => self.add_task_counts(team),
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
                self.tasks += 1;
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

    /// Extrae counts a construct's tasks from its fork, and reports them at its join.
    fn add_task_counts(&mut self, team: &Team) -> Result<()> {
        let tasks = std::mem::take(&mut self.tasks);
        if tasks == 0 || !self.numbering.is_free(extrae::TASKS_CREATED) {
            return Ok(());
        }
        for (point, count) in [(team.fork, 0), (team.join, tasks)] {
            let Some(point) = point else { continue };
            self.drawn.has_task_counts = true;
            let pairs = [extrae::TASKS_CREATED, extrae::TASKS_EXECUTED].map(|event_type| row::pair(event_type, count));
            self.writer.push_with(0, |words| {
                words.extend_from_slice(&row::events(point.end, point.location, NO_TEXT, pairs.len()));
                words.extend_from_slice(pairs.as_flattened());
            })?;
        }
        Ok(())
    }
}

fn begin_of(point: Point) -> LineEnd {
    LineEnd { location: point.location, logical: point.begin, physical: point.begin }
}

fn end_of(point: Point) -> LineEnd {
    LineEnd { location: point.location, logical: point.end, physical: point.end }
}
