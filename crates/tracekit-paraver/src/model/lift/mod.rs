//! Turns one location's spooled records into events.
//!
//! Plain MPI is lifted record by record, apart from the instants that have message ends. Anything else is lifted
//! instant by instant, since what describes a call may stand before or after it.

mod hybrid;
mod lines;
mod meaning;
mod placement;
mod thread;

use std::sync::Arc;

use hybrid::Hybrid;
use placement::{Candidate, End};
use thread::Thread;
use tracekit_core::spool::raw::{Reader, Records};
use tracekit_core::{Batch, Cursor, Detail, EventKind, Findings, LocationId, Result, limits};

use super::meanings::Meanings;
use crate::read::spooled::{self, Call, LineEnd, MessageEnd, Spooled, time_of};
use crate::read::types::MPI_TYPES;

/// An instant with more records is lifted in parts, to bound memory.
const MOST_RECORDS_AN_INSTANT: usize = 1 << 16;

pub(super) struct Lifter {
    records: Reader,
    /// `None` if no end is wanted.
    ends: Option<Reader>,
    thread: Thread,
    /// `None` for plain MPI.
    hybrid: Option<Box<Hybrid>>,
    /// The records, message ends and MPI calls of the instant being lifted.
    instant: Vec<u64>,
    instant_ends: Vec<End>,
    candidates: Vec<Candidate>,
}

impl Lifter {
    pub(super) fn new(meanings: Arc<Meanings>, location: LocationId) -> Self {
        let spool = &meanings.scanned.records;
        let wants_ends = [Detail::COMMUNICATION, Detail::THREADS, Detail::DEVICES].map(|part| meanings.wants(part));
        Self {
            records: spool.reader(spooled::events_of(location)),
            ends: wants_ends.contains(&true).then(|| spool.reader(spooled::ends_of(location))),
            hybrid: (!meanings.is_plain).then(|| Box::new(Hybrid::new(Arc::clone(&meanings), location))),
            thread: Thread::new(meanings, location),
            instant: Vec::new(),
            instant_ends: Vec::new(),
            candidates: Vec::new(),
        }
    }

    /// Lifts the records before `end`, and returns whether it got that far.
    #[inline(always)]
    fn lift_plain_until(&mut self, end: u64, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let slab = self.records.peek_slab()?;
        let mut lifted = 0;
        for record in Records::new(slab) {
            let time = time_of(record);
            if time >= end || batch.is_full() {
                break;
            }
            self.thread.end_state_before(time, batch);
            self.thread.lift(time, Spooled::unpack(record), batch, findings);
            lifted += record.len();
        }
        let is_there = slab.get(lifted).map_or(slab.is_empty(), |&time| time >= end);
        self.records.skip(lifted);
        Ok(is_there)
    }

    /// Takes the instant's ends, in the order of their kinds.
    #[inline(always)]
    fn take_ends(&mut self, now: u64) -> Result<()> {
        self.instant_ends.clear();
        let Some(ends) = &mut self.ends else { return Ok(()) };
        let meanings = &*self.thread.meanings;
        take_instant(
            ends,
            now,
            usize::MAX,
            #[inline(always)]
            |record| match (spooled::End::unpack(record), &mut self.hybrid) {
                (Some(spooled::End::Message(end)), _) if meanings.wants(Detail::COMMUNICATION) => {
                    let message = MessageEnd { link: meanings.scanned.link(end.link), ..end };
                    self.instant_ends.push(End { message, call: None, blocking: false });
                }
                (Some(spooled::End::Line(end)), Some(hybrid)) => {
                    hybrid.add_line(LineEnd { link: meanings.scanned.link(end.link), ..end });
                }
                _ => {}
            },
        )?;
        if !self.instant_ends.is_sorted_by_key(|end| end.message.kind) {
            self.instant_ends.sort_by_key(|end| end.message.kind);
        }
        Ok(())
    }

    /// Lifts the usual instant of plain MPI, whose one record begins or ends the call that its message ends belong
    /// to. That saves a quarter of the instructions of lifting. Returns false for any other instant.
    #[inline(always)]
    fn lift_lone_call(&mut self, now: u64, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let mut records = Records::new(self.records.peek_slab()?);
        let (Some(record), Some(following)) = (records.next(), records.next()) else { return Ok(false) };
        let Spooled::Call(state, call) = Spooled::unpack(record) else { return Ok(false) };
        if time_of(record) != now || time_of(following) == now || call.call_type >= MPI_TYPES {
            return Ok(false);
        }
        let mut candidate = match (self.thread.open_candidate(), self.thread.candidate_opened_by(call)) {
            (None, Some(opened)) => opened,
            (Some(open), None) if call.value == 0 => open.ending_now(),
            _ => return Ok(false),
        };
        let words = record.len();
        self.records.skip(words);
        self.take_ends(now)?;
        placement::place(&mut self.instant_ends, std::slice::from_mut(&mut candidate), now);

        let thread = &mut self.thread;
        thread.end_state_before(now, batch);
        if let Some(state) = state {
            thread.begin_state(now, state, batch, findings);
        }
        if candidate.begins_now {
            thread.lift_call(now, call, batch, findings);
            thread.await_receive(candidate.awaited);
        }
        for end in &self.instant_ends {
            thread.lift_end(now, end, batch);
        }
        if candidate.ends_now {
            thread.lift_call(now, call, batch, findings);
        }
        Ok(true)
    }

    /// Takes the instant's records and ends, and gives each message end its call.
    #[inline(always)]
    fn plan_instant(&mut self, now: u64) -> Result<()> {
        self.instant.clear();
        let instant = &mut self.instant;
        take_instant(&mut self.records, now, MOST_RECORDS_AN_INSTANT, |record| instant.extend_from_slice(record))?;
        self.take_ends(now)?;
        self.candidates.clear();
        if self.instant_ends.is_empty() {
            return Ok(());
        }
        self.list_candidates();
        placement::place(&mut self.instant_ends, &mut self.candidates, now);
        if self.candidates.len() > 1 {
            self.instant_ends.sort_by_key(|end| end.call);
        }
        Ok(())
    }

    /// Lifts everything at `now`, with each message end inside the call that it belongs to.
    #[inline(never)]
    fn lift_instant(&mut self, now: u64, batch: &mut Batch, findings: &mut Findings) -> Result<()> {
        self.plan_instant(now)?;
        let thread = &mut self.thread;
        thread.end_state_before(now, batch);
        let words_before = batch.words().len();
        if let Some(hybrid) = &mut self.hybrid {
            hybrid.begin_instant(now, &self.instant);
        }
        let mut ends = self.instant_ends.as_slice();
        let mut current = thread.innermost_mpi().map(|_| 0);
        let mut entered = usize::from(current.is_some());
        for (index, record) in Records::new(&self.instant).enumerate() {
            let mut record = Spooled::unpack(record);
            // Whether a state shares a record with its call depends on the blocks and line endings, and must not show.
            if let Spooled::Call(state, _) = &mut record
                && let Some(state) = state.take()
            {
                thread.begin_state(now, state, batch, findings);
            }
            let change = mpi_call_in(record);
            // A call's ends go just before whatever ends it or nests in it.
            if change.is_some() && current.is_some() {
                let own = ends.iter().take_while(|end| end.call <= current).count();
                ends.split_off(..own).into_iter().flatten().for_each(|end| thread.lift_end(now, end, batch));
            }
            match (&mut self.hybrid, record) {
                (Some(hybrid), Spooled::Call(..) | Spooled::Fact { .. }) => hybrid.lift(index, thread, batch, findings),
                _ => thread.lift(now, record, batch, findings),
            }
            match change {
                Some(Call { value: 0, .. }) => current = None,
                Some(_) => (current, entered) = (Some(entered), entered + 1),
                None => {}
            }
        }
        ends.iter().for_each(|end| thread.lift_end(now, end, batch));
        if let Some(candidate) = current.and_then(|at| self.candidates.get(at)) {
            thread.await_receive(candidate.awaited);
        }
        if let Some(hybrid) = &mut self.hybrid {
            hybrid.end_instant(thread, batch);
            // The location existed now, whatever became of the records.
            if batch.words().len() == words_before && !self.instant.is_empty() {
                batch.push(now, EventKind::Mark);
            }
        }
        Ok(())
    }

    /// The MPI call that is open, then those that the instant's records open.
    fn list_candidates(&mut self) {
        self.candidates.extend(self.thread.open_candidate());
        for call in Records::new(&self.instant).filter_map(|record| mpi_call_in(Spooled::unpack(record))) {
            match (self.thread.candidate_opened_by(call), self.candidates.last_mut()) {
                (Some(opened), _) => self.candidates.push(opened),
                (None, Some(last)) => *last = last.ending_now(),
                (None, None) => {}
            }
        }
    }
}

impl Cursor for Lifter {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        while !batch.is_full() {
            let mut next = match &mut self.ends {
                Some(ends) => ends.peek()?.map_or(u64::MAX, time_of),
                None => u64::MAX,
            };
            if self.hybrid.is_some() {
                next = next.min(self.records.peek()?.map_or(u64::MAX, time_of));
            } else if !self.lift_plain_until(next, batch, findings)? {
                continue;
            }
            if next == u64::MAX {
                self.thread.finish(batch, findings);
                return Ok(false);
            }
            if self.hybrid.is_some() || !self.lift_lone_call(next, batch, findings)? {
                self.lift_instant(next, batch, findings)?;
            }
        }
        limits::check("nested calls", self.thread.stack.len() as u64, limits::CALL_DEPTH).map(|_| true)
    }
}

/// Hands over, one by one, at most `most` of the reader's next records at `now`, which may span slabs.
#[inline(always)]
fn take_instant(reader: &mut Reader, now: u64, mut most: usize, mut take: impl FnMut(&[u64])) -> Result<()> {
    loop {
        let slab = reader.peek_slab()?;
        let mut words = 0;
        for record in Records::new(slab) {
            if time_of(record) != now || most == 0 {
                break;
            }
            take(record);
            words += record.len();
            most -= 1;
        }
        let goes_on = words > 0 && words == slab.len();
        reader.skip(words);
        if !goes_on {
            return Ok(());
        }
    }
}

#[inline(always)]
fn mpi_call_in(record: Spooled<'_>) -> Option<Call> {
    match record {
        Spooled::Call(_, call) if call.call_type < MPI_TYPES => Some(call),
        _ => None,
    }
}
