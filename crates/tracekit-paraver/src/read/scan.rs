//! One parallel pass over the body, which sorts its records out by location.
//!
//! Ids are not known until every value has been seen, so records are spooled with Paraver's own numbers and
//! lifted into the model as they are read back.

use std::ops::Range;

use tracekit_core::spool::raw::{Sorted, Spool, Writer};
use tracekit_core::{Code, Detail, LocationId, LocationKind, Place, Position, Result, Samples, ordered};

use super::block::{Block, Line, ScanFindings};
use super::body::Body;
use super::opened::Opened;
use super::seen::{Seen, SeenInBlock, SmallSet};
use super::spooled::{self, Call, End, EndKind, LineEnd, LineKind, MessageEnd, Spooled, State};
use super::types::{MPI_TYPES, PLAIN_TYPES, Use};
use crate::extrae;
use crate::record::header::Thread;
use crate::record::{Endpoint, Pair, Parser, Record};
use crate::vocabulary::Fact;

/// How far the other threads may parse ahead of one that is held up, such as by a page fault or a slow read.
const BYTES_AHEAD: usize = 4 << 20;
/// A spooled link is the number of its block and, in these bits, its position among the block's lines of kind 3.
const LINK_BITS: u32 = 20;

pub(crate) struct Scanned {
    pub(crate) records: Sorted,
    pub(crate) detail: Detail,
    pub(crate) seen: Seen,
    pub(crate) findings: ScanFindings,
    /// By block, how many lines of kind 3 precede it.
    links_before: Vec<u64>,
}

impl Scanned {
    /// The position of a line among those of kind 3, which depends neither on the blocks nor on line endings.
    #[inline(always)]
    pub(crate) fn link(&self, spooled: u64) -> u64 {
        self.links_before[(spooled >> LINK_BITS) as usize] + spooled % (1 << LINK_BITS)
    }
}

pub(crate) fn scan(trace: &Opened, detail: Detail) -> Result<Scanned> {
    let (scanned, blocks_read) = scan_blocks(trace, detail, u64::MAX)?;
    let own_blocks = scanned.links_before.len() as u64;
    if own_blocks == blocks_read {
        return Ok(scanned);
    }
    // The other blocks belong to a second trace, and the spool cannot forget them.
    drop(scanned);
    Ok(scan_blocks(trace, detail, own_blocks)?.0)
}

/// Also returns how many blocks it read.
fn scan_blocks(trace: &Opened, detail: Detail, most_blocks: u64) -> Result<(Scanned, u64)> {
    let (context, path) = (&trace.context, &trace.path);
    let (preamble, mut body) = Body::open(path)?;
    let mut tally = body.begin(&preamble, context)?;
    let spool = Spool::new(context, 2 * trace.locations.len());
    // More locations need larger blocks to fill their pages; few do better with blocks that stay in the cache.
    let block_bytes = (trace.locations.len() * (16 << 10)).max(256 << 10).min(context.buffer_bytes());
    let unread = trace.types.unread_at(detail);
    let mut seen = Seen::default();
    seen.calls.resize_with(trace.types.calls.len(), Default::default);
    let mut blocks = 0;
    let mut links = 0;
    let mut links_before = Vec::new();
    ordered::bounded_pipeline(
        ordered::usual_items() + BYTES_AHEAD / block_bytes,
        || (Block::default(), Parser::new(&preamble.header, unread), Sorter::new(trace, spool.writer(0), detail)),
        |(block, _, sorter)| {
            sorter.next_link = blocks << LINK_BITS;
            let has_more = blocks < most_blocks && body.take(block, block_bytes, context)?;
            blocks += u64::from(has_more);
            Ok(has_more)
        },
        |(block, parser, sorter)| {
            sorter.writer.restart(block.load())?;
            block.for_each_line(
                path,
                context,
                parser,
                #[inline(always)]
                |line| sorter.add(line),
            )?;
            sorter.writer.flush()
        },
        |(block, _, sorter)| {
            if !tally.add(block)? {
                return Ok(());
            }
            links_before.push(links);
            links += sorter.next_link % (1 << LINK_BITS);
            seen.add(&mut sorter.seen).map_err(|error| error.in_file(path))
        },
    )?;
    Ok((Scanned { records: spool.finish()?, detail, seen, findings: tally.findings, links_before }, blocks))
}

/// One thread's part in the scan.
struct Sorter<'a> {
    trace: &'a Opened,
    writer: Writer<'a>,
    detail: Detail,
    seen: SeenInBlock,
    next_link: u64,
    /// Working space.
    values: Vec<Pair>,
}

impl<'a> Sorter<'a> {
    fn new(trace: &'a Opened, writer: Writer<'a>, detail: Detail) -> Self {
        let calls = vec![SmallSet::default(); trace.types.calls.len()];
        let seen = SeenInBlock { calls, ..SeenInBlock::default() };
        Self { trace, writer, detail, seen, next_link: 0, values: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, line: Line<'_>) -> Result<()> {
        match line.record {
            Record::State { thread: Thread { location, .. }, begin, end, state, event } => {
                let end = end.unwrap_or(u64::MAX);
                match (event.and_then(plain_call), u8::try_from(state), u32::try_from(end.wrapping_sub(begin))) {
                    (Some(call), Ok(state), Ok(length @ 1..)) => {
                        self.seen.calls[call.call_type].insert(call.value);
                        self.seen.states.insert(state.into());
                        let record = spooled::state_with_call(begin, state, length, call);
                        self.writer.push(spooled::events_of(location), &record)?;
                    }
                    _ => self.add_state(location, begin..end, state, event, line.place, line.findings)?,
                }
            }
            Record::Events { thread, time, pairs } => self.add_events(thread.location, time, pairs)?,
            Record::Message { send, receive, size, tag } => self.add_message([send, receive], size, tag, line)?,
            Record::Collective { thread, time, communicator, sent, received, operation } => {
                let operation = u32::try_from(operation).unwrap_or(u32::MAX);
                let record = Spooled::Collective { operation, communicator, sent, received };
                self.seen.traits.has_communicators = true;
                record.push(&mut self.writer, thread.location, time)?;
            }
            Record::LateCommunicator => self.dropped("communicator line among the records", line.place, line.findings),
            Record::Comment | Record::Blank => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn add_state(
        &mut self,
        location: LocationId,
        span: Range<u64>,
        state: u32,
        event: Option<Pair>,
        place: Place,
        findings: &mut ScanFindings,
    ) -> Result<()> {
        if span.end == span.start {
            self.dropped("state of no length", place, findings);
        } else if span.end < span.start {
            // COMPSs writes these when it merges the traces of its workers.
            let position = Position::at(&self.trace.path, place);
            findings.always.note(Code::TimeReversal, "a state that ends before it begins is left out", position);
        } else {
            self.seen.states.insert(state.into());
            Spooled::State(State { state, end: span.end }).push(&mut self.writer, location, span.start)?;
        }
        event.map_or(Ok(()), |pair| self.add_events(location, span.start, &[pair]))
    }

    #[cold]
    fn dropped(&self, what: &str, place: Place, findings: &mut ScanFindings) {
        if self.detail == Detail::EVERYTHING {
            findings.dropped.note(Code::RecordDropped, what, Position::at(&self.trace.path, place));
        }
    }

    #[inline(always)]
    fn is_stream(&self, location: LocationId) -> bool {
        self.trace.locations[location.index()].1 == LocationKind::Gpu
    }

    #[inline(always)]
    fn use_of(&self, pair: &Pair, location: LocationId) -> Use {
        self.trace.types.use_of(pair.event_type, || self.is_stream(location))
    }

    #[inline(always)]
    fn add_events(&mut self, location: LocationId, time: u64, pairs: &[Pair]) -> Result<()> {
        // Counters describe the time before the line, so they precede the call that it opens or closes.
        let mut kept_any = self.detail.contains(Detail::COUNTERS) && self.add_values(location, time, pairs)?;
        for (index, pair) in pairs.iter().enumerate() {
            let value = pair.bits;
            match self.use_of(pair, location) {
                Use::Call(call_type) => {
                    let call = self.see_call(Call { call_type: call_type.into(), value }, &pairs[index + 1..]);
                    Spooled::Call(None, call).push(&mut self.writer, location, time)?;
                }
                Use::Flush => Spooled::Flush(value != 0).push(&mut self.writer, location, time)?,
                Use::Tracing => Spooled::Tracing(value != 0).push(&mut self.writer, location, time)?,
                Use::CollectiveAttribute if self.detail.contains(Detail::COMMUNICATION) => {
                    let event_type = pair.event_type;
                    self.seen.traits.has_communicators |= event_type == extrae::COLLECTIVE_COMMUNICATOR;
                    Spooled::CollectiveAttribute { event_type, value }.push(&mut self.writer, location, time)?;
                }
                Use::Fact(fact, level) if self.detail.contains(fact.detail()) => {
                    self.add_fact(location, time, fact, level, value)?;
                }
                Use::Mode => {
                    self.seen.traits.has_bursts |= value == extrae::BURSTS;
                    continue;
                }
                Use::Metric | Use::Echo | Use::CollectiveAttribute | Use::Fact(..) => continue,
            }
            kept_any = true;
        }
        if kept_any { Ok(()) } else { Spooled::Mark.push(&mut self.writer, location, time) }
    }

    /// Returns the call with the table's value.
    #[inline(always)]
    fn see_call(&mut self, mut call: Call, later: &[Pair]) -> Call {
        if call.call_type >= PLAIN_TYPES && call.value != 0 {
            let call_type = &self.trace.types.calls[call.call_type];
            if !call_type.meaning.opens_calls() {
                self.seen.calls[call.call_type].insert(0);
                return call;
            }
            call.value = call.value.saturating_add(call_type.value_shift);
        }
        if self.seen.calls[call.call_type].insert(call.value) {
            let event_type = self.trace.types.calls[call.call_type].event_type;
            let line = later.iter().find(|pair| extrae::is_line_of(pair.event_type, event_type));
            self.seen.followers.extend(line.map(|&pair| (call, pair)));
        }
        call
    }

    #[inline(never)]
    fn add_fact(&mut self, location: LocationId, time: u64, fact: Fact, level: u8, value: u64) -> Result<()> {
        self.seen.traits.add_fact(fact);
        if fact.is_of_stack() && value != 0 {
            self.seen.stack_values.insert((fact, level, value));
        }
        Spooled::Fact { fact, level, value }.push(&mut self.writer, location, time)
    }

    /// Returns whether there were any. Every metric is seen, so that ids are the same whichever are kept.
    #[inline(always)]
    fn add_values(&mut self, location: LocationId, time: u64, pairs: &[Pair]) -> Result<bool> {
        self.values.clear();
        for pair in pairs {
            if self.use_of(pair, location).is_metric() {
                *self.seen.metrics.entry(pair.event_type).or_default() |= pair.negative;
                if self.detail == Detail::EVERYTHING || extrae::is_counter(pair.event_type) {
                    self.values.push(*pair);
                }
            }
        }
        for part in self.values.chunks(Samples::MAX) {
            self.writer.push_with(spooled::events_of(location), |words| spooled::pack_values(words, time, part))?;
        }
        Ok(!self.values.is_empty())
    }

    #[inline(always)]
    fn add_message(&mut self, [send, receive]: [Endpoint; 2], size: i64, tag: i64, line: Line<'_>) -> Result<()> {
        let Endpoint { thread: Thread { rank: sender, location: from }, logical: sent, physical: left } = send;
        let Endpoint { thread: Thread { rank: receiver, location: to }, logical: posted, physical: arrived } = receive;
        // In simulated traces a message can arrive before its receive is posted.
        let completed = arrived.max(posted);
        let link = self.next_link;
        self.next_link += 1;
        if sender == receiver
            && let Some(kinds) = self.kinds_of_line([from, to], sent == left && posted == completed, size, tag)
        {
            return self.add_line(kinds, [(from, sent), (to, completed)], link, size);
        }
        if !self.detail.contains(Detail::COMMUNICATION) {
            return Ok(());
        }
        let bytes = match u64::try_from(size) {
            Ok(bytes) => bytes,
            Err(_) => self.overflowed_size(size, line.place, line.findings),
        };
        let end = |kind, peer, other_time| End::Message(MessageEnd { kind, peer, link, other_time, bytes, tag });
        end(EndKind::Send, receiver, left).push(&mut self.writer, from, sent)?;
        end(EndKind::Post, sender, completed).push(&mut self.writer, to, posted)?;
        end(EndKind::Receive, sender, posted).push(&mut self.writer, to, completed)
    }

    #[cold]
    fn overflowed_size(&self, size: i64, place: Place, findings: &mut ScanFindings) -> u64 {
        let what = "a negative message size is an overflow of 32 bits";
        findings.of_messages.note(Code::Assumption, what, Position::at(&self.trace.path, place));
        u64::from(size as u32)
    }

    /// What the two ends of a line inside one task are, unless it is a rank's message to itself.
    #[inline(never)]
    fn kinds_of_line(&self, ends: [LocationId; 2], has_instants: bool, size: i64, tag: i64) -> Option<LineKinds> {
        use LineKind::*;
        let [from, to] = ends;
        let both = |from, to| Some([Some(from), Some(to)]);
        match (self.is_stream(from), self.is_stream(to), size) {
            (_, _, 0) if has_instants && tag == extrae::TASK_TAG => both(FlowBegin, FlowEnd),
            (false, true, 0) => both(Launch, KernelStart),
            (false, true, _) => both(Launch, CopyEnd),
            (true, false, 0) => Some([None, Some(WaitReturn)]),
            (true, false, _) => both(CopyStart, CopyReturn),
            _ if !has_instants => None,
            _ if tag == extrae::TASK_TAG || (size == 0 && self.trace.types.has_new_tasks) => {
                both(TaskCreated, TaskStarted)
            }
            _ if from != to => both(FlowBegin, FlowEnd),
            _ => None,
        }
    }

    #[inline(never)]
    fn add_line(&mut self, kinds: LineKinds, ends: [(LocationId, u64); 2], link: u64, size: i64) -> Result<()> {
        if !self.detail.contains(Detail::THREADS) && !self.detail.contains(Detail::DEVICES) {
            return Ok(());
        }
        self.seen.traits.has_lines = true;
        let bytes = u64::try_from(size).unwrap_or(u64::from(size as u32));
        let others = ends.into_iter().rev();
        for ((kind, (location, time)), (other, _)) in kinds.into_iter().zip(ends).zip(others) {
            if let Some(kind) = kind {
                End::Line(LineEnd { kind, link, other, bytes }).push(&mut self.writer, location, time)?;
            }
        }
        Ok(())
    }
}

/// At a line's beginning, and at its end.
type LineKinds = [Option<LineKind>; 2];

/// The pair as a call, if it is MPI's or a user function.
#[inline(always)]
fn plain_call(pair: Pair) -> Option<Call> {
    let call_type = match pair.event_type {
        extrae::MPI_POINT_TO_POINT..=extrae::MPI_IO => (pair.event_type - extrae::MPI_POINT_TO_POINT) as usize,
        extrae::USER_FUNCTION => MPI_TYPES,
        _ => return None,
    };
    Some(Call { call_type, value: pair.bits })
}
