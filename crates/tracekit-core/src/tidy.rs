//! Repairs the order and nesting of one location's events.

use crate::event::{COMPLETED, ENTER, FLUSH, LEAVE, POSTED, RECEIVE, REQUEST_WORDS, SEND, STATE, TRANSFER_WORDS};
use crate::spool::raw;
use crate::{Batch, Code, Error, EventKind, Findings, LocationId, Position, RegionId, Result, limits};

/// How far down the stack a leave looks for its enter. The bound keeps hostile input from taking quadratic time.
const SEARCH_DEPTH: usize = 256;

pub(crate) struct Tidy {
    location: LocationId,
    stack: Vec<u32>,
    latest: u64,
    flushing: bool,
    repaired: Batch,
}

impl Tidy {
    /// No event may precede `start`.
    pub(crate) fn new(location: LocationId, start: u64) -> Self {
        Self { location, stack: Vec::new(), latest: start, flushing: false, repaired: Batch::default() }
    }

    pub(crate) fn repair(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<()> {
        let mut start = 0;
        let mut end = self.regular_until(&batch.words, start);
        if end < batch.words.len() {
            self.repaired.clear();
            loop {
                self.repaired.words.extend_from_slice(&batch.words[start..end]);
                if end == batch.words.len() {
                    break;
                }
                start = self.repair_one(&mut batch.words, end, findings);
                end = self.regular_until(&batch.words, start);
            }
            std::mem::swap(batch, &mut self.repaired);
        }
        if self.latest > limits::TIME_NS {
            return Err(Error::limit(format!("an event at {} ns, but the limit is 146 years", self.latest)));
        }
        limits::check("nested calls", self.stack.len() as u64, limits::CALL_DEPTH).map(drop)
    }

    /// Follows events from `at`, and returns the offset of the first irregular one, or the end.
    #[inline]
    fn regular_until(&mut self, words: &[u64], mut at: usize) -> usize {
        // Locals, so that they stay in registers.
        let (mut latest, mut stack) = (self.latest, std::mem::take(&mut self.stack));
        while let Some(&[time, header]) = words.get(at..at + 2) {
            if time < latest {
                break;
            }
            latest = time;
            let small = raw::small(header);
            match raw::kind(header) {
                ENTER => match words.get(at + 2..at + 4) {
                    // Most calls make no others, and need no stack.
                    Some(&[end, leave]) if leave == raw::header(LEAVE, 2, small) && end >= time => {
                        latest = end;
                        at += 2;
                    }
                    _ => stack.push(small),
                },
                LEAVE if stack.last() == Some(&small) => drop(stack.pop()),
                FLUSH if self.flushing != (small != 0) => self.flushing = !self.flushing,
                LEAVE | FLUSH => break,
                // The processor predicts a length that follows from the kind, which saves a third of this loop's time.
                STATE => {}
                POSTED | COMPLETED => at += REQUEST_WORDS - 2,
                SEND | RECEIVE => at += TRANSFER_WORDS - 2,
                _ => at += raw::length(header) - 2,
            }
            at += 2;
        }
        (self.latest, self.stack) = (latest, stack);
        at
    }

    /// Deals with the irregular event at `at`, and returns where to go on.
    #[cold]
    fn repair_one(&mut self, words: &mut [u64], at: usize, findings: &mut Findings) -> usize {
        let (time, header) = (words[at], words[at + 1]);
        let position = Position::Event(self.location, time);
        if time < self.latest {
            findings.note(Code::TimeReversal, "", position);
            words[at] = self.latest;
            return at;
        }
        let region = raw::small(header);
        if raw::kind(header) == FLUSH {
            findings.note(Code::MismatchedLeave, "a flush that begins or ends twice", position);
        } else if let Some(inner) = self.stack.iter().rev().take(SEARCH_DEPTH).position(|&open| open == region) {
            findings.note(Code::MismatchedLeave, "overlapping calls", position);
            for open in self.stack.drain(self.stack.len() - inner..).rev() {
                self.repaired.push(time, EventKind::Leave(RegionId(open)));
            }
            return at;
        } else {
            findings.note(Code::MismatchedLeave, "a leave with no enter", position);
        }
        self.repaired.push(time, EventKind::Mark);
        at + raw::length(header)
    }

    /// Appends the ends of whatever is still open.
    pub(crate) fn close(&mut self, batch: &mut Batch, findings: &mut Findings) {
        let position = Position::Event(self.location, self.latest);
        findings.note_many(Code::UnclosedRegion, "", self.stack.len() as u64 + u64::from(self.flushing), position);
        if self.flushing {
            batch.push(self.latest, EventKind::Flush(false));
        }
        for open in self.stack.drain(..).rev() {
            batch.push(self.latest, EventKind::Leave(RegionId(open)));
        }
    }
}
