//! Follows a draft in measured time, to put in its cues and to change the length of its bursts.

use tracekit_core::spool::Reader;
use tracekit_core::{Result, limits};

use crate::hybrid::{Action, Cue};
use crate::op::{Edge, Op};

/// Takes a burst, and the operation after it.
type Emit<'a> = dyn FnMut(u64, Op) -> Result<()> + 'a;

pub(super) struct Timing {
    cues: Option<Reader<Cue>>,
    keeps_anchors: bool,
    now: u64,
    /// The measured time up to here was waiting, and is no part of any burst.
    waiting_until: u64,
    is_in_call: bool,
    pace: f64,
    /// Computation that no operation carries yet, and what rounding has left over from it.
    burst: u64,
    remainder: f64,
}

impl Timing {
    pub fn new(cues: Option<Reader<Cue>>, start_ns: u64, origin_ns: u64, keeps_anchors: bool) -> Self {
        Self {
            cues,
            keeps_anchors,
            now: start_ns,
            waiting_until: origin_ns,
            is_in_call: false,
            pace: 1.0,
            burst: 0,
            remainder: 0.0,
        }
    }

    pub fn take(&mut self, burst: u64, op: Op, emit: &mut Emit<'_>) -> Result<()> {
        if self.is_in_call {
            self.burst = self.burst.saturating_add(burst);
        } else {
            let time = self.now + burst;
            while let Some(cue) = self.next_cue_before(time + 1)? {
                self.compute_until(cue.time);
                self.follow(cue, emit)?;
            }
            self.compute_until(time);
        }
        match op {
            Op::Compute => Ok(()),
            Op::Anchor { edge: Edge::CallEnd, time } => {
                while let Some(cue) = self.next_cue_before(time)? {
                    self.follow(cue, emit)?;
                }
                self.now = time;
                self.is_in_call = false;
                self.anchor(Edge::CallEnd, emit)
            }
            Op::Anchor { edge, .. } => {
                self.anchor(edge, emit)?;
                self.is_in_call = true;
                Ok(())
            }
            Op::Pace { factor, extra_ns } => {
                self.anchor(Edge::BetweenCalls, emit)?;
                self.pace = factor;
                self.burst = self.burst.saturating_add(extra_ns);
                if extra_ns > 0 { self.anchor(Edge::BetweenCalls, emit) } else { Ok(()) }
            }
            _ => self.emit(op, emit),
        }
    }

    /// A worker's draft stops with its last work, but it may still be on its way to a join.
    pub fn finish(mut self, is_master: bool, is_draft_empty: bool, emit: &mut Emit<'_>) -> Result<()> {
        let mut is_empty = is_draft_empty;
        while let Some(cue) = self.next_cue_before(u64::MAX)? {
            if !is_master {
                self.compute_until(cue.time);
            }
            self.follow(cue, emit)?;
            is_empty = false;
        }
        if is_empty {
            return Ok(());
        }
        self.anchor(Edge::BetweenCalls, emit)?;
        self.emit(Op::Compute, emit)
    }

    fn next_cue_before(&mut self, time: u64) -> Result<Option<Cue>> {
        match &mut self.cues {
            Some(cues) => cues.next_if(|key| Cue::time_of(key) < time),
            None => Ok(None),
        }
    }

    fn follow(&mut self, cue: Cue, emit: &mut Emit<'_>) -> Result<()> {
        match cue.action {
            Action::Wait { until } => {
                self.anchor(Edge::BetweenCalls, emit)?;
                self.waiting_until = self.waiting_until.max(until);
                Ok(())
            }
            Action::Signal { peer, id } => self.emit(Op::Signal { peer, id }, emit),
            Action::Await { peer, id } => {
                // Otherwise the work that led here would be stretched over the wait.
                if self.waiting_until < self.now {
                    self.anchor(Edge::BetweenCalls, emit)?;
                }
                self.emit(Op::AwaitSignal { peer, id }, emit)?;
                self.anchor(Edge::BetweenCalls, emit)
            }
        }
    }

    fn compute_until(&mut self, time: u64) {
        let mut length = time.saturating_sub(self.now.max(self.waiting_until));
        if self.pace != 1.0 {
            let exact = length as f64 * self.pace + self.remainder;
            length = exact as u64;
            self.remainder = exact.fract();
        }
        self.burst = self.burst.saturating_add(length).min(limits::TIME_NS + 1);
        self.now = self.now.max(time);
    }

    fn anchor(&mut self, edge: Edge, emit: &mut Emit<'_>) -> Result<()> {
        if !self.keeps_anchors || self.is_in_call {
            return Ok(());
        }
        self.emit(Op::Anchor { edge, time: self.now }, emit)
    }

    fn emit(&mut self, op: Op, emit: &mut Emit<'_>) -> Result<()> {
        emit(std::mem::take(&mut self.burst), op)
    }
}
