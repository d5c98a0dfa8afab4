//! Which MPI call a message end belongs to.
//!
//! A message record gives only instants, and they lie on the bounds of calls. Where several calls touch one
//! instant, what each call can do and the record's other times decide.

use tracekit_core::MpiCall;

use crate::read::spooled::{EndKind, MessageEnd};

/// A message end at the instant being lifted.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub(super) message: MessageEnd,
    /// The index among the candidates.
    pub(super) call: Option<usize>,
    /// A post that is the start of a blocking receive, and so no event of its own.
    pub(super) blocking: bool,
}

/// An MPI call that is open at the instant, ends included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) call: MpiCall,
    pub(super) begins_now: bool,
    pub(super) ends_now: bool,
    /// The link of the receive that the call blocks for.
    pub(super) awaited: Option<u64>,
    /// For each kind of end, whether the call has one from this instant.
    taken: [bool; 3],
}

impl Candidate {
    pub(super) fn new(call: MpiCall, begins_now: bool, awaited: Option<u64>) -> Self {
        Self { call, begins_now, ends_now: false, awaited, taken: [false; 3] }
    }

    pub(super) fn ending_now(self) -> Self {
        Self { ends_now: true, ..self }
    }

    fn blocks_for_a_receive(&self) -> bool {
        matches!(self.call, MpiCall::Recv | MpiCall::Sendrecv)
    }

    /// From 0 for a call that merely touches the instant, to 3 for one that Extrae would have recorded this way.
    fn fit(&self, end: &End, now: u64) -> u8 {
        use MpiCall::*;
        let is_free = !self.taken[end.message.kind as usize];
        let (able, usual) = match (end.message.kind, self.call) {
            (EndKind::Send, Send | BufferedSend | Isend) => {
                (true, self.begins_now && self.ends_now == (end.message.other_time == now))
            }
            (EndKind::Send, Sendrecv) | (EndKind::Send | EndKind::Post, Start) => (true, self.begins_now),
            (EndKind::Post, Irecv) => (true, self.ends_now),
            (EndKind::Receive, _) if self.awaited == Some(end.message.link) => return 4,
            (EndKind::Receive, call) => (call.completes_requests(), call.completes_requests() && self.ends_now),
            _ => (false, false),
        };
        u8::from(able) + u8::from(usual) + u8::from(usual && is_free)
    }
}

/// The planning is quadratic, so among more calls than this an instant's ends go to the last few.
const MOST_CANDIDATES: usize = 64;

/// Sets the call of every end, and marks blocking posts. `ends` must be sorted by kind.
#[inline(always)]
pub(super) fn place(ends: &mut [End], candidates: &mut [Candidate], now: u64) {
    let first = candidates.len().saturating_sub(MOST_CANDIDATES);
    let is_alone = candidates.len() == 1;
    for (index, candidate) in candidates.iter_mut().enumerate().skip(first) {
        if candidate.blocks_for_a_receive() && candidate.awaited.is_none() {
            // A blocking receive completes before any that a later wait completes.
            let is_its_post = |end: &&mut End| {
                let agrees = candidate.begins_now && candidate.ends_now == (end.message.other_time == now);
                end.message.kind == EndKind::Post && !end.blocking && (is_alone || agrees)
            };
            if let Some(post) = ends.iter_mut().filter(is_its_post).min_by_key(|post| post.message.other_time) {
                (post.call, post.blocking, candidate.awaited) = (Some(index), true, Some(post.message.link));
            }
        }
    }
    if candidates.len() <= 1 {
        for end in ends {
            end.call = is_alone.then_some(0);
            end.blocking |= !is_alone && end.message.kind == EndKind::Post && end.message.other_time == now;
        }
        return;
    }
    for index in 0..ends.len() {
        let end = ends[index];
        if end.blocking {
            continue;
        }
        // A receive never precedes its own post.
        let post = (end.message.kind == EndKind::Receive && end.message.other_time == now).then(|| {
            ends.iter()
                .take(MOST_CANDIDATES)
                .find(|post| post.message.kind == EndKind::Post && post.message.link == end.message.link)
        });
        let earliest = post.map_or(first, |post| post.and_then(|post| post.call).unwrap_or(candidates.len() - 1));
        let best = (earliest..candidates.len()).rev().max_by_key(|&call| candidates[call].fit(&end, now));
        if let Some(call) = best {
            candidates[call].taken[end.message.kind as usize] = true;
        }
        ends[index].call = best;
    }
}
