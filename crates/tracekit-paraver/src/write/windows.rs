//! Merging the rows of a small MPI run without the spool.
//!
//! All locations are walked side by side, a few batches at a time. Whatever lies before every open state and every
//! unmatched send is final, and goes out as one window. Nothing is packed or stored, which on 20 million events
//! of 64 ranks saves a fifth of the processor time and four fifths of the memory.
//!
//! One long state or message holds back everything after its start. When that outgrows its share of the budget, the
//! attempt is given up, and the spool does the job. Both give the same bytes.

use rayon::prelude::*;
use tracekit_core::relations::messages::{HeldEnds, Inbox, Outcome};
use tracekit_core::spool::raw::{Records, Sorter};
use tracekit_core::walker::{Visitor, Walker};
use tracekit_core::{Batch, Definitions, Events, Findings, LocationId, Result, Timeline};

use super::lines::Formatter;
use super::numbering::Numbering;
use super::relations;
use super::sink::Sink;
use super::thread::ThreadRows;
use super::usage::Usage;

/// The budget must have this much for each location, since all their cursors are open at once.
const BYTES_A_LOCATION: usize = 1 << 20;
/// Rows and message ends that are held back may take one part in this many of the budget.
const SHARE_HELD_BACK: usize = 8;
/// How many words of rows the locations read ahead together. It is about the size of a window.
const WORDS_AHEAD: usize = 96 << 10;
/// A location that holds up the others reads at most this many batches more, before the total is checked.
const MOST_EXTRA_BATCHES: usize = 8;

/// Whether the attempt is worth making. Lines inside a task need a sweep over the whole run.
pub(super) fn suits(timeline: &Timeline) -> bool {
    let definitions = timeline.definitions();
    definitions.locations.len() <= timeline.context().memory() / BYTES_A_LOCATION
        && !relations::may_have_links(definitions)
}

/// Writes the records, or gives up with `None`, having written some.
pub(super) fn write(timeline: &Timeline, numbering: &Numbering, sink: &mut Sink) -> Result<Option<(Usage, Findings)>> {
    // The spool's pass meets the same errors, and reports the first in the order of the locations.
    let Ok(mut merge) = Merge::new(timeline, numbering) else { return Ok(None) };
    let formatter = Formatter::new(timeline.definitions(), numbering);
    let mut has_given_up = false;
    sink.pump(
        |window: &mut Window| {
            has_given_up = !matches!(merge.fill(window), Ok(true));
            Ok(!has_given_up && !window.words.is_empty())
        },
        |window, text| Ok(formatter.format(window.sorter.sort(&window.words, window.first..=window.last), text, 0)),
        |_| Ok(true),
    )?;
    if has_given_up { Ok(None) } else { merge.finish().map(Some) }
}

/// The rows of a span of time, in the order of the spool's writers.
#[derive(Default)]
struct Window {
    words: Vec<u64>,
    first: u64,
    last: u64,
    sorter: Sorter,
}

/// Rows that wait for their window.
#[derive(Default)]
struct Queue {
    words: Vec<u64>,
    /// How many of the words have left.
    taken: usize,
    greatest_time: u64,
    is_unsorted: bool,
    sorter: Sorter,
}

impl Queue {
    fn waiting(&self) -> &[u64] {
        &self.words[self.taken..]
    }

    #[inline]
    fn add(&mut self, rows: &[u64]) {
        if self.taken > self.words.len() / 2 {
            self.words.drain(..std::mem::take(&mut self.taken));
        }
        for row in Records::new(rows) {
            self.is_unsorted |= row[0] < self.greatest_time;
            self.greatest_time = self.greatest_time.max(row[0]);
        }
        self.words.extend_from_slice(rows);
    }

    fn sort(&mut self) {
        if std::mem::take(&mut self.is_unsorted) {
            let waiting = &self.words[std::mem::take(&mut self.taken)..];
            let least_time = Records::new(waiting).map(|row| row[0]).min().unwrap_or(0);
            let mut sorted = Vec::with_capacity(self.words.capacity());
            self.sorter.sort(waiting, least_time..=self.greatest_time).for_each(|row| sorted.extend_from_slice(row));
            self.words = sorted;
        }
    }

    /// Moves the sorted rows before `end` into the window.
    fn move_until(&mut self, end: u64, window: &mut Window) {
        let mut length = 0;
        for row in Records::new(self.waiting()).take_while(|row| row[0] < end) {
            window.first = window.first.min(row[0]);
            window.last = window.last.max(row[0]);
            length += row.len();
        }
        window.words.extend_from_slice(&self.waiting()[..length]);
        self.taken += length;
    }
}

/// One location, part of the way through its events.
struct Lane<'a> {
    events: Events,
    batch: Batch,
    walker: Walker<'a>,
    visitor: (HeldEnds<'a>, ThreadRows<'a>),
    rows: Queue,
    /// Its part of [`WORDS_AHEAD`].
    words_ahead: usize,
    /// No row or message end that is still to come is earlier. All ones once the location has ended.
    settled_until: u64,
}

impl Lane<'_> {
    /// Reads until it has its share of rows, and no longer holds the others at `joined_until`.
    fn read_ahead(&mut self, joined_until: u64) -> Result<()> {
        // Counting batches bounds a location whose events make few rows.
        for _ in 0..self.words_ahead / 256 + MOST_EXTRA_BATCHES {
            let has_enough = self.rows.waiting().len() >= self.words_ahead && self.settled_until > joined_until;
            if has_enough || self.settled_until == u64::MAX {
                break;
            }
            self.read_batch()?;
        }
        self.rows.sort();
        Ok(())
    }

    fn read_batch(&mut self) -> Result<()> {
        let has_more = self.events.next(&mut self.batch)?;
        if has_more {
            self.walker.walk(
                &self.batch,
                #[inline(always)]
                |step, walker| self.visitor.visit(step, walker),
            )?;
        } else {
            self.visitor.end_location(&self.walker)?;
        }
        let (ends, rows) = &mut self.visitor;
        rows.release(|finished| self.rows.add(finished));
        self.settled_until =
            if has_more { ends.settled_until(&self.walker).min(rows.settled_until()) } else { u64::MAX };
        Ok(())
    }
}

struct Merge<'a> {
    definitions: &'a Definitions,
    most_bytes: usize,
    lanes: Vec<Lane<'a>>,
    /// Both by receiving rank.
    inboxes: Vec<Inbox>,
    lines: Vec<Queue>,
    /// `None` until every location has begun.
    late_threads: Option<Queue>,
    joined_until: u64,
    written_until: u64,
}

impl<'a> Merge<'a> {
    fn new(timeline: &'a Timeline, numbering: &'a Numbering) -> Result<Self> {
        let definitions = timeline.definitions();
        let locations: Vec<_> = (0..definitions.locations.len() as u32).map(LocationId).collect();
        let total_weight: u64 = locations.iter().map(|&location| timeline.weight(location)).sum();
        timeline.context().progress().begin("converting", total_weight);
        let lane = |&location: &LocationId| {
            let mut visitor = (HeldEnds::new(definitions), ThreadRows::new(definitions, numbering, None));
            visitor.begin_location(location);
            let share = timeline.weight(location) as f64 / total_weight.max(1) as f64;
            Ok(Lane {
                events: timeline.events(location)?,
                batch: Batch::default(),
                walker: Walker::new(definitions, location),
                visitor,
                rows: Queue::default(),
                words_ahead: (share * WORDS_AHEAD as f64) as usize + 1,
                settled_until: 0,
            })
        };
        let ranks = 0..definitions.processes.len() as u32;
        Ok(Self {
            definitions,
            most_bytes: timeline.context().memory() / SHARE_HELD_BACK,
            lanes: locations.par_iter().map(lane).collect::<Result<_>>()?,
            inboxes: ranks.clone().map(Inbox::new).collect(),
            lines: ranks.map(|_| Queue::default()).collect(),
            late_threads: None,
            joined_until: 0,
            written_until: 0,
        })
    }

    /// Fills the next window, which is empty at the end. Returns false to give up.
    fn fill(&mut self, window: &mut Window) -> Result<bool> {
        window.words.clear();
        (window.first, window.last) = (u64::MAX, 0);
        while window.words.len() < WORDS_AHEAD / 2 && self.written_until < u64::MAX {
            let end = self.advance()?;
            let mut held_bytes: usize = self.inboxes.iter().map(Inbox::bytes).sum();
            let queues =
                self.lanes.iter_mut().map(|lane| &mut lane.rows).chain(&mut self.lines).chain(&mut self.late_threads);
            for queue in queues {
                // A fact about a long call, such as a file access in `main`, can arrive after the call's line has gone.
                if queue.waiting().first().is_some_and(|&time| time < self.written_until) {
                    return Ok(false);
                }
                queue.move_until(end, window);
                held_bytes += size_of_val(queue.waiting());
            }
            self.written_until = self.written_until.max(end);
            if held_bytes > self.most_bytes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads and matches some more, and returns the time before which the rows are complete.
    fn advance(&mut self) -> Result<u64> {
        let (definitions, previous) = (self.definitions, self.joined_until);
        self.lanes.par_iter_mut().try_for_each(|lane| lane.read_ahead(previous))?;
        let until = self.lanes.iter().map(|lane| lane.settled_until).min().unwrap_or(u64::MAX);
        self.joined_until = until;

        for lane in &mut self.lanes {
            lane.visitor.0.deliver(&mut self.inboxes);
        }
        self.inboxes.par_iter_mut().zip(&mut self.lines).try_for_each(|(inbox, lines)| {
            let joined = inbox.join_until(until, |outcome| {
                if let Outcome::Matched(message) = outcome {
                    lines.add(&relations::message_row(definitions, &message));
                }
                Ok(())
            });
            joined.map(|()| lines.sort())
        })?;

        if until > 0 && self.late_threads.is_none() {
            let lifetimes: Vec<_> = self.lanes.iter().map(|lane| lane.walker.lifetime()).collect();
            let queue = self.late_threads.insert(Queue::default());
            relations::late_thread_rows(definitions, &lifetimes).iter().for_each(|row| queue.add(row));
        }
        let open_sends = self.inboxes.iter().filter_map(Inbox::oldest_open_send);
        Ok(if until == u64::MAX { until } else { open_sends.fold(until, u64::min) })
    }

    fn finish(self) -> Result<(Usage, Findings)> {
        let mut usage = Usage::new(self.definitions);
        let mut findings = Findings::default();
        for lane in self.lanes {
            let (of_ends, (part, of_rows)) = lane.visitor.finish()?;
            usage.merge(part);
            findings.merge(of_ends);
            findings.merge(of_rows);
        }
        for inbox in self.inboxes {
            findings.merge(inbox.finish(|_| Ok(()))?);
        }
        Ok((usage, findings))
    }
}
