//! Turns one location's spooled records into events.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tracekit_core::spool::raw::{self as words, Records};
use tracekit_core::{
    Batch, Code, Collective, CollectiveOp, CommId, Cursor, Detail, EventKind, Findings, LocationId, MpiCall, Position,
    RegionId, Result, Root, Sample, Samples, Transfer, Value, limits,
};

use super::Lifted;
use super::placement::{self, Candidate, End};
use crate::extrae::{self, CALL_TYPES};
use crate::read::raw;

/// How far down the stack a closing 0 looks for a call of its type.
const SEARCH_DEPTH: usize = 256;

pub(super) struct Lifter {
    records: words::Reader,
    ends: words::Reader,
    thread: Thread,
    /// The records, message ends and calls of an instant that has message ends.
    instant: Vec<u64>,
    instant_ends: Vec<End>,
    candidates: Vec<Candidate>,
}

impl Lifter {
    pub(super) fn new(source: Arc<Lifted>, location: LocationId) -> Self {
        let [records, ends] = raw::partitions(location).map(|partition| source.records.reader(partition));
        let (instant, instant_ends, candidates) = Default::default();
        Self { records, ends, thread: Thread::new(source, location), instant, instant_ends, candidates }
    }

    /// Lifts everything at `now`, with each message end inside the call that it belongs to.
    fn lift_instant(&mut self, now: u64, batch: &mut Batch, findings: &mut Findings) -> Result<()> {
        self.instant.clear();
        take_instant(&mut self.records, now, |records| self.instant.extend_from_slice(records))?;
        self.instant_ends.clear();
        take_instant(&mut self.ends, now, |ends| {
            Records::new(ends).for_each(|end| self.instant_ends.push(unpack_end(end)))
        })?;
        if self.instant_ends.len() > 1 {
            self.instant_ends.sort_by_key(|end| end.kind);
        }
        self.list_candidates();
        placement::place(&mut self.instant_ends, &mut self.candidates, now);
        if self.candidates.len() > 1 {
            self.instant_ends.sort_by_key(|end| end.call);
        }

        let thread = &mut self.thread;
        thread.end_state_before(now, batch);
        let mut ends = self.instant_ends.as_slice();
        let mut current = thread.innermost_mpi().map(|_| 0);
        let mut entered = usize::from(current.is_some());
        for record in Records::new(&self.instant) {
            let change = mpi_change(record);
            // A call's ends go just before whatever ends it or nests in it.
            if change.is_some() && current.is_some() {
                let own = ends.iter().take_while(|end| end.call <= current).count();
                ends.split_off(..own).into_iter().flatten().for_each(|end| thread.lift_end(now, end, batch));
            }
            thread.lift(record, batch, findings);
            match change {
                Some(0) => current = None,
                Some(_) => (current, entered) = (Some(entered), entered + 1),
                None => {}
            }
        }
        ends.iter().for_each(|end| thread.lift_end(now, end, batch));
        if let (Some(open), Some(index)) = (thread.innermost_mpi(), current) {
            open.awaited = self.candidates[index].awaited;
        }
        Ok(())
    }

    /// The MPI call that is open, then those that the instant's records open.
    fn list_candidates(&mut self) {
        self.candidates.clear();
        let open = self.thread.innermost_mpi();
        self.candidates.extend(open.and_then(|open| Some(Candidate::new(open.mpi?, false, open.awaited))));
        let source = &self.thread.source;
        for record in Records::new(&self.instant) {
            match (mpi_change(record), self.candidates.last_mut()) {
                (Some(0), Some(last)) => last.ends_now = true,
                (Some(1..), _) => {
                    let (index, value) = unpack_call(record);
                    let call = source.definitions.mpi_call(source.regions[index].get(value));
                    self.candidates.push(Candidate::new(call.unwrap_or(MpiCall::Other), true, None));
                }
                _ => {}
            }
        }
    }
}

impl Cursor for Lifter {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        while !batch.is_full() {
            let next_end = self.ends.peek()?.map_or(u64::MAX, |record| record[0]);
            let slab = self.records.peek_slab()?;
            let mut lifted = 0;
            for record in Records::new(slab) {
                if record[0] >= next_end || batch.is_full() {
                    break;
                }
                self.thread.end_state_before(record[0], batch);
                self.thread.lift(record, batch, findings);
                lifted += record.len();
            }
            let is_due = slab.get(lifted).map_or(slab.is_empty(), |&time| time >= next_end);
            self.records.skip(lifted);
            if !is_due {
                continue;
            }
            if next_end == u64::MAX {
                self.thread.finish(batch, findings);
                return Ok(false);
            }
            self.lift_instant(next_end, batch, findings)?;
        }
        limits::check("nested calls", self.thread.stack.len() as u64, limits::CALL_DEPTH).map(|_| true)
    }
}

/// Hands over the reader's next records at `now`, which may span slabs.
#[inline(always)]
fn take_instant(reader: &mut words::Reader, now: u64, mut take: impl FnMut(&[u64])) -> Result<()> {
    loop {
        let slab = reader.peek_slab()?;
        let words = Records::new(slab).take_while(|record| record[0] == now).map(<[u64]>::len).sum();
        take(&slab[..words]);
        let goes_on = words > 0 && words == slab.len();
        reader.skip(words);
        if !goes_on {
            return Ok(());
        }
    }
}

/// The index in [`CALL_TYPES`], and the value.
#[inline(always)]
fn unpack_call(record: &[u64]) -> (usize, u64) {
    let small = words::small(record[1]);
    let index = (small & ((1 << raw::VALUE_SHIFT) - 1)) as usize;
    (index, if words::kind(record[1]) == raw::CALL { (small >> raw::VALUE_SHIFT).into() } else { record[2] })
}

/// The value, if the record opens or closes an MPI call.
#[inline(always)]
fn mpi_change(record: &[u64]) -> Option<u64> {
    let (index, value) = matches!(words::kind(record[1]), raw::CALL | raw::LARGE_CALL).then(|| unpack_call(record))?;
    extrae::is_mpi(CALL_TYPES[index]).then_some(value)
}

#[inline(always)]
fn unpack_end(record: &[u64]) -> End {
    let [bytes, tag] = record[4..].first_chunk().copied().unwrap_or_default();
    let (kind, peer) = (words::kind(record[1]), words::small(record[1]));
    End { kind, peer, link: record[2], other_time: record[3], bytes, tag: tag as i64, call: None, blocking: false }
}

struct OpenCall {
    /// The index in [`CALL_TYPES`].
    call_type: usize,
    region: RegionId,
    mpi: Option<MpiCall>,
    awaited: Option<u64>,
}

/// What the `501000xx` events say about the collective call that they accompany.
#[derive(Default)]
struct Attributes {
    communicator: Option<u64>,
    sent: u64,
    received: u64,
    is_root: bool,
}

/// What is open on the location.
struct Thread {
    source: Arc<Lifted>,
    location: LocationId,
    stack: Vec<OpenCall>,
    /// All ones when no state is open, or it has no end.
    state_end: u64,
    latest: u64,
    attributes: Option<Attributes>,
    /// Links of receives whose post was no event of its own.
    unposted: FxHashSet<u64>,
    samples: Vec<Sample>,
}

impl Thread {
    fn new(source: Arc<Lifted>, location: LocationId) -> Self {
        let (stack, unposted, samples) = Default::default();
        Self { source, location, stack, state_end: u64::MAX, latest: 0, attributes: None, unposted, samples }
    }

    fn innermost_mpi(&mut self) -> Option<&mut OpenCall> {
        self.stack.iter_mut().rev().take(SEARCH_DEPTH).find(|open| extrae::is_mpi(CALL_TYPES[open.call_type]))
    }

    /// A state that the next one follows at once needs no end of its own.
    #[inline(always)]
    fn end_state_before(&mut self, time: u64, batch: &mut Batch) {
        if self.state_end < time {
            batch.push(std::mem::replace(&mut self.state_end, u64::MAX), EventKind::State(None));
        }
        self.latest = time;
    }

    #[inline(always)]
    fn lift(&mut self, record: &[u64], batch: &mut Batch, findings: &mut Findings) {
        let (time, small) = (record[0], words::small(record[1]));
        match words::kind(record[1]) {
            raw::STATE => self.begin_state(time, record[2], small, batch, findings),
            kind @ (raw::CALL | raw::LARGE_CALL) => {
                if let (raw::CALL, Some(&state)) = (kind, record.get(2)) {
                    self.begin_state(time, time + (state >> 8), state as u32 & 0xFF, batch, findings);
                }
                self.lift_call(time, unpack_call(record), batch, findings);
            }
            raw::ATTRIBUTE => {
                let attributes = self.attributes.get_or_insert_default();
                match small {
                    extrae::COLLECTIVE_SENT => attributes.sent = record[2],
                    extrae::COLLECTIVE_RECEIVED => attributes.received = record[2],
                    extrae::COLLECTIVE_ROOT => attributes.is_root = record[2] != 0,
                    _ => attributes.communicator = Some(record[2]),
                }
            }
            raw::VALUES => self.lift_values(time, &record[2..], batch),
            raw::FLUSH => batch.push(time, EventKind::Flush(small != 0)),
            raw::TRACING => batch.push(time, EventKind::Tracing(small != 0)),
            raw::COLLECTIVE => self.lift_obsolete_collective(record, batch, findings),
            _ => batch.push(time, EventKind::Mark),
        }
    }

    #[inline(always)]
    fn begin_state(&mut self, time: u64, end: u64, state: u32, batch: &mut Batch, findings: &mut Findings) {
        if time < self.state_end && self.state_end != u64::MAX {
            findings.note(Code::OverlappingState, "", Position::Event(self.location, time));
        }
        self.state_end = end;
        batch.push(time, EventKind::State(Some(state)));
    }

    #[inline(always)]
    fn lift_call(&mut self, time: u64, (call_type, value): (usize, u64), batch: &mut Batch, findings: &mut Findings) {
        if value == 0 {
            return self.leave(time, call_type, batch, findings);
        }
        let region = self.source.regions[call_type].get(value);
        let mpi = self.source.definitions.mpi_call(region);
        self.stack.push(OpenCall { call_type, region, mpi, awaited: None });
        batch.push(time, EventKind::Enter(region));
    }

    #[inline(always)]
    fn leave(&mut self, time: u64, call_type: usize, batch: &mut Batch, findings: &mut Findings) {
        let Some(open) = self.stack.pop_if(|open| open.call_type == call_type).or_else(|| self.take_outer(call_type))
        else {
            findings.note(Code::MismatchedLeave, "a leave with no enter", Position::Event(self.location, time));
            return batch.push(time, EventKind::Mark);
        };
        if self.attributes.is_some() && open.mpi.is_some() {
            self.lift_attributes(time, open.mpi, batch, findings);
        }
        batch.push(time, EventKind::Leave(open.region));
    }

    /// Types nest independently in Paraver. Where they overlap, the timeline repairs and counts it.
    #[cold]
    fn take_outer(&mut self, call_type: usize) -> Option<OpenCall> {
        let depth = self.stack.iter().rev().take(SEARCH_DEPTH).position(|open| open.call_type == call_type)?;
        Some(self.stack.remove(self.stack.len() - 1 - depth))
    }

    fn lift_attributes(&mut self, time: u64, call: Option<MpiCall>, batch: &mut Batch, findings: &mut Findings) {
        let attributes = self.attributes.take();
        match (call, attributes) {
            (
                Some(MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation)),
                Some(attributes @ Attributes { communicator: Some(_), .. }),
            ) => self.push_collective(time, operation, &attributes, batch, findings),
            (_, Some(_)) if self.source.detail == Detail::EVERYTHING => {
                let what = "collective attributes with no collective call or no communicator";
                findings.note(Code::RecordDropped, what, Position::Event(self.location, time));
            }
            _ => {}
        }
    }

    fn push_collective(
        &self,
        time: u64,
        operation: CollectiveOp,
        attributes: &Attributes,
        batch: &mut Batch,
        findings: &mut Findings,
    ) {
        let rank = self.source.definitions.rank_of(self.location);
        let application = self.source.applications.partition_point(|&first| first <= rank) - 1;
        let known = attributes.communicator.and_then(|id| self.source.communicators.get(&(application, id)));
        let Some(&communicator) = known else {
            let position = Position::Event(self.location, time);
            return findings.note(Code::UndefinedReference, "communicator of a collective", position);
        };
        let root = match (operation.has_root(), attributes.is_root) {
            (false, _) => Root::None,
            (true, true) => Root::Rank(rank),
            (true, false) => Root::Elsewhere,
        };
        let Attributes { sent, received, .. } = *attributes;
        let collective = Collective {
            operation,
            communicator,
            root,
            sent,
            received,
            request: None,
            payload: tracekit_core::Payload { sent: sent, received: received },
        };
        batch.push(time, EventKind::Collective(collective));
    }

    #[cold]
    fn lift_obsolete_collective(&self, record: &[u64], batch: &mut Batch, findings: &mut Findings) {
        let time = record[0];
        batch.push(time, EventKind::Mark);
        let Some(operation) = extrae::obsolete_operation(words::small(record[1]).into()) else {
            let position = Position::Event(self.location, time);
            return findings.note(Code::UnknownRecord, "operation of a type-4 record", position);
        };
        let attributes =
            Attributes { communicator: Some(record[2]), sent: record[3], received: record[4], is_root: false };
        self.push_collective(time, operation, &attributes, batch, findings);
    }

    fn lift_values(&mut self, time: u64, pairs: &[u64], batch: &mut Batch) {
        self.samples.clear();
        self.samples.extend(pairs.as_chunks().0.iter().filter_map(|&[head, bits]| {
            let value = if head >> 32 == 0 { Value::Unsigned(bits) } else { Value::Signed(bits as i64) };
            Some(Samples::pack(*self.source.metrics.get(&(head as u32))?, value))
        }));
        batch.push(time, EventKind::Samples(Samples(&self.samples)));
    }

    #[inline]
    fn lift_end(&mut self, time: u64, end: &End, batch: &mut Batch) {
        let End { peer, link, bytes, tag, .. } = *end;
        let transfer = Transfer { peer, communicator: CommId::WORLD, tag, bytes, request: None, link: Some(link) };
        match end.kind {
            raw::SEND => batch.push(time, EventKind::Send(transfer)),
            raw::POST if end.blocking => drop(self.unposted.insert(link)),
            raw::POST => batch.push(time, EventKind::ReceivePosted(link)),
            _ => {
                let request = (self.unposted.is_empty() || !self.unposted.remove(&link)).then_some(link);
                batch.push(time, EventKind::Receive(Transfer { request, ..transfer }));
            }
        }
    }

    fn finish(&mut self, batch: &mut Batch, findings: &mut Findings) {
        let call = self.innermost_mpi().and_then(|open| open.mpi);
        self.lift_attributes(self.latest, call, batch, findings);
        self.end_state_before(u64::MAX, batch);
    }
}
