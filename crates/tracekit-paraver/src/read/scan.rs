//! One parallel pass over the body, which sorts its records out by location.
//!
//! Ids are not known until every value has been seen, so records are spooled with Paraver's own numbers and
//! lifted into the model as they are read back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::spool::raw::{Sorted, Spool, Writer, header};
use tracekit_core::{Code, Detail, Findings, LocationId, Place, Position, Result, Samples, limits, ordered};

use super::Reader;
use super::block::{Block, Line, Rejection};
use super::body::Body;
use crate::extrae::{self, CALL_TYPES, is_lifted};
use crate::record::{MessageEnd, Pair, Record};

/// How far the other threads may parse ahead of one that is held up, such as by a page fault or a slow read.
const BYTES_AHEAD: usize = 4 << 20;

/// The spooled records. Each is listed with the small field of its header, then its further words.
pub(crate) mod raw {
    /// A line with nothing else to keep.
    pub(crate) const MARK: u8 = 0;
    /// The state; its end, or all ones.
    pub(crate) const STATE: u8 = 1;
    /// The index in `CALL_TYPES` and, from [`VALUE_SHIFT`], the value. A state that begins just before it may follow
    /// in one word: its number in the low byte, and its length above.
    pub(crate) const CALL: u8 = 2;
    /// The index in `CALL_TYPES`; a value that is too large for a [`CALL`].
    pub(crate) const LARGE_CALL: u8 = 11;
    /// The type of a collective's attribute; its value.
    pub(crate) const ATTRIBUTE: u8 = 3;
    pub(crate) const FLUSH: u8 = 4;
    pub(crate) const TRACING: u8 = 5;
    /// For each pair the type, with bit 32 set for a negative value, and the value.
    pub(crate) const VALUES: u8 = 6;
    /// The operation; communicator, sent, received.
    pub(crate) const COLLECTIVE: u8 = 7;

    /// Link, physical receive. Message ends sort in this order at equal times.
    pub(crate) const POST: u8 = 8;
    /// The peer; link, physical send, size, tag.
    pub(crate) const SEND: u8 = 9;
    /// The peer; link, logical receive, size, tag.
    pub(crate) const RECEIVE: u8 = 10;

    pub(crate) const VALUE_SHIFT: u32 = 4;

    /// States and events arrive in order, and message ends do not. Apart, the former need no sorting.
    pub(crate) fn partitions(location: tracekit_core::LocationId) -> [usize; 2] {
        [2 * location.index(), 2 * location.index() + 1]
    }
}

pub(crate) struct Scanned {
    pub(crate) records: Sorted,
    pub(crate) detail: Detail,
    /// For each of `CALL_TYPES`.
    pub(crate) calls: [BTreeSet<u64>; CALL_TYPES.len()],
    pub(crate) states: BTreeSet<u64>,
    /// Each other type, and whether it has negative values.
    pub(crate) types: BTreeMap<u32, bool>,
    pub(crate) findings: Findings,
}

/// A set that is quick for the small values that Extrae uses.
#[derive(Default)]
pub(crate) struct SeenValues {
    small: [u64; Self::SMALL / 64],
    large: FxHashSet<u64>,
}

impl SeenValues {
    pub(crate) const SMALL: usize = 1024;

    #[inline(always)]
    fn insert(&mut self, value: u64) {
        match self.small.get_mut((value / 64) as usize) {
            Some(bits) => *bits |= 1 << (value % 64),
            None => drop(self.large.insert(value)),
        }
    }

    fn drain_into(&mut self, all: &mut BTreeSet<u64>) -> Result<()> {
        for (index, mut bits) in (0..).zip(std::mem::take(&mut self.small)) {
            while bits != 0 {
                all.insert(index * 64 + u64::from(bits.trailing_zeros()));
                bits &= bits - 1;
            }
        }
        all.extend(self.large.drain());
        limits::check("different functions or states", all.len() as u64, limits::DEFINITIONS / 4).map(drop)
    }
}

pub(super) fn scan(reader: &Reader, detail: Detail) -> Result<Scanned> {
    let (context, path) = (&reader.context, &reader.path);
    let (preamble, mut body) = Body::open(path)?;
    let mut tally = body.begin(&preamble, context)?;
    let spool = Spool::new(context, 2 * reader.preamble.header.locations() as usize);
    let (mut calls, mut states, mut types) =
        (<[BTreeSet<u64>; CALL_TYPES.len()]>::default(), BTreeSet::new(), BTreeMap::new());
    // More locations need larger blocks to fill their pages; few do better with blocks that stay in the cache.
    let block_bytes =
        (reader.preamble.header.locations() as usize * (16 << 10)).clamp(256 << 10, context.buffer_bytes());
    ordered::bounded_pipeline(
        ordered::usual_items() + BYTES_AHEAD / block_bytes,
        || (Block::default(), Sorter::new(reader, spool.writer(0), detail)),
        |(block, _)| body.take(block, block_bytes, context),
        |(block, sorter)| {
            sorter.writer.restart(block.load())?;
            block.for_each_line(
                path,
                context,
                #[inline(always)]
                |line| sorter.add(line),
            )?;
            sorter.writer.flush()
        },
        |(block, sorter)| {
            tally.add(block)?;
            for (event_type, negative) in sorter.types.drain() {
                *types.entry(event_type).or_default() |= negative;
            }
            limits::check("event types", types.len() as u64, limits::DEFINITIONS)
                .and_then(|_| sorter.calls.iter_mut().zip(&mut calls).try_for_each(|(seen, all)| seen.drain_into(all)))
                .and_then(|()| sorter.states.drain_into(&mut states))
                .map_err(|error| error.in_file(path))
        },
    )?;
    Ok(Scanned { records: spool.finish()?, detail, calls, states, types, findings: tally.findings })
}

/// One thread's part in the scan.
struct Sorter<'a> {
    reader: &'a Reader,
    writer: Writer<'a>,
    detail: Detail,
    calls: [SeenValues; CALL_TYPES.len()],
    states: SeenValues,
    types: FxHashMap<u32, bool>,
}

impl<'a> Sorter<'a> {
    fn new(reader: &'a Reader, writer: Writer<'a>, detail: Detail) -> Self {
        let (calls, states, types) = Default::default();
        Self { reader, writer, detail, calls, states, types }
    }

    #[inline(always)]
    fn add(&mut self, line: Line<'_>) -> Result<(), Rejection> {
        let trace = &self.reader.preamble.header;
        match line.record {
            Record::State { object, begin, end, state, event } => {
                let (location, begin) = (trace.locate(object)?.1, trace.nanoseconds(begin)?);
                let end = end.map_or(Ok(u64::MAX), |end| trace.nanoseconds(end))?;
                let call = event.and_then(|pair| Some((extrae::call_type_index(pair.event_type)?, pair.bits)));
                match (call, state, u32::try_from(end.wrapping_sub(begin))) {
                    (Some((index, value)), ..256, Ok(length @ 1..)) => {
                        self.calls[index].insert(value);
                        self.states.insert(state.into());
                        let header = header(raw::CALL, 3, (value as u32) << raw::VALUE_SHIFT | index as u32);
                        let state = u64::from(state) | u64::from(length) << 8;
                        self.writer.push(raw::partitions(location)[0], &[begin, header, state])?;
                    }
                    _ => self.add_state(location, begin..end, state, event, line.place, line.findings)?,
                }
            }
            Record::Events { object, time, pairs } => {
                self.add_events(trace.locate(object)?.1, trace.nanoseconds(time)?, pairs)?;
            }
            Record::Message { send, receive, size, tag } => self.add_message([send, receive], size, tag, line)?,
            Record::Collective { object, time, communicator, sent, received, operation } => {
                let ([partition, _], time) = (raw::partitions(trace.locate(object)?.1), trace.nanoseconds(time)?);
                let header = header(raw::COLLECTIVE, 5, u32::try_from(operation).unwrap_or(u32::MAX));
                self.writer.push(partition, &[time, header, communicator, sent, received])?;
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
        findings: &mut Findings,
    ) -> Result<()> {
        if span.end == span.start {
            self.dropped("state of no length", place, findings);
        } else if span.end < span.start {
            // COMPSs writes these when it merges the traces of its workers.
            let position = Position::at(&self.reader.path, place);
            findings.note(Code::TimeReversal, "a state that ends before it begins is left out", position);
        } else {
            self.states.insert(state.into());
            self.writer.push(raw::partitions(location)[0], &[span.start, header(raw::STATE, 3, state), span.end])?;
        }
        event.map_or(Ok(()), |pair| self.add_events(location, span.start, &[pair]))
    }

    #[cold]
    fn dropped(&self, what: &str, place: Place, findings: &mut Findings) {
        if self.detail == Detail::EVERYTHING {
            findings.note(Code::RecordDropped, what, Position::at(&self.reader.path, place));
        }
    }

    #[inline(always)]
    fn add_events(&mut self, location: LocationId, time: u64, pairs: &[Pair]) -> Result<()> {
        let [partition, _] = raw::partitions(location);
        // Counters describe the time before the line, so they precede the call that it opens or closes.
        let mut kept_any = self.detail == Detail::EVERYTHING && self.add_values(partition, time, pairs)?;
        for &Pair { event_type, bits, .. } in pairs.iter().filter(|pair| is_lifted(pair.event_type)) {
            if let Some(index) = extrae::call_type_index(event_type) {
                self.calls[index].insert(bits);
                match u32::try_from(bits).ok().filter(|value| value.leading_zeros() >= raw::VALUE_SHIFT) {
                    Some(value) => {
                        let call = value << raw::VALUE_SHIFT | index as u32;
                        self.writer.push(partition, &[time, header(raw::CALL, 2, call)])?;
                    }
                    None => self.writer.push(partition, &[time, header(raw::LARGE_CALL, 3, index as u32), bits])?,
                }
            } else if matches!(event_type, extrae::FLUSH | extrae::TRACING) {
                let kind = if event_type == extrae::FLUSH { raw::FLUSH } else { raw::TRACING };
                self.writer.push(partition, &[time, header(kind, 2, (bits != 0).into())])?;
            } else if self.detail.contains(Detail::COMMUNICATION) {
                self.writer.push(partition, &[time, header(raw::ATTRIBUTE, 3, event_type), bits])?;
            } else {
                continue;
            }
            kept_any = true;
        }
        if kept_any { Ok(()) } else { self.writer.push(partition, &[time, header(raw::MARK, 2, 0)]) }
    }

    /// Returns whether there were any.
    #[inline(always)]
    fn add_values(&mut self, partition: usize, time: u64, pairs: &[Pair]) -> Result<bool> {
        let mut any = false;
        for part in pairs.chunks(Samples::MAX).filter(|part| part.iter().any(|pair| !is_lifted(pair.event_type))) {
            any = true;
            self.writer.push_with(partition, |words| {
                let start = words.len();
                words.extend_from_slice(&[time, 0]);
                for pair in part.iter().filter(|pair| !is_lifted(pair.event_type)) {
                    *self.types.entry(pair.event_type).or_default() |= pair.negative;
                    words.extend_from_slice(&[u64::from(pair.event_type) | u64::from(pair.negative) << 32, pair.bits]);
                }
                words[start + 1] = header(raw::VALUES, words.len() - start, 0);
            })?;
        }
        Ok(any)
    }

    #[inline(always)]
    fn add_message(&mut self, ends: [MessageEnd; 2], size: i64, tag: i64, line: Line<'_>) -> Result<(), Rejection> {
        let (trace, [send, receive]) = (&self.reader.preamble.header, ends);
        let ((sender, from), (receiver, to)) = (trace.locate(send.object)?, trace.locate(receive.object)?);
        let (sent, left) = (trace.nanoseconds(send.logical)?, trace.nanoseconds(send.physical)?);
        let posted = trace.nanoseconds(receive.logical)?;
        // In simulated traces a message can arrive before its receive is posted.
        let completed = trace.nanoseconds(receive.physical)?.max(posted);
        if !self.detail.contains(Detail::COMMUNICATION) {
            return Ok(());
        }
        let size = u64::try_from(size).unwrap_or_else(|_| {
            let position = Position::at(&self.reader.path, line.place);
            line.findings.note(Code::Assumption, "a negative message size is an overflow of 32 bits", position);
            u64::from(size as u32)
        });
        let ([_, from], [_, to], link, tag) = (raw::partitions(from), raw::partitions(to), line.offset, tag as u64);
        self.writer.push(from, &[sent, header(raw::SEND, 6, receiver), link, left, size, tag])?;
        self.writer.push(to, &[posted, header(raw::POST, 4, 0), link, completed])?;
        Ok(self.writer.push(to, &[completed, header(raw::RECEIVE, 6, sender), link, posted, size, tag])?)
    }
}
