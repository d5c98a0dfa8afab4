//! Messages and collectives.

use proptest::prelude::*;
use tracekit_core::{CommId, EventKind};

use super::Run;

#[derive(Clone, Debug)]
pub(super) enum MpiStep {
    /// A send that `waits` returns only once its receive is posted.
    Blocking {
        tag: i64,
        bytes: u64,
        waits: bool,
    },
    /// Two non-blocking messages on one channel.
    NonBlocking {
        tag: i64,
        bytes: [u64; 2],
        completion: Completion,
    },
    Sendrecv {
        tag: i64,
        bytes: u64,
    },
    Cancel,
    Collective {
        name: &'static str,
        bytes: u64,
    },
    NonBlockingCollective,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Completion {
    InOrder,
    Reversed,
    Waitall,
}

pub(super) fn step() -> impl Strategy<Value = MpiStep> {
    let collectives = vec!["MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Allreduce", "MPI_Alltoall"];
    let completions = vec![Completion::InOrder, Completion::Reversed, Completion::Waitall];
    let bytes = || 1..100_000_u64;
    prop_oneof![
        2 => (0..3_i64, bytes(), any::<bool>()).prop_map(|(tag, bytes, waits)| MpiStep::Blocking { tag, bytes, waits }),
        2 => (0..3_i64, [bytes(), bytes()], prop::sample::select(completions))
            .prop_map(|(tag, bytes, completion)| MpiStep::NonBlocking { tag, bytes, completion }),
        1 => (0..3_i64, bytes()).prop_map(|(tag, bytes)| MpiStep::Sendrecv { tag, bytes }),
        1 => Just(MpiStep::Cancel),
        2 => (prop::sample::select(collectives), bytes()).prop_map(|(name, bytes)| MpiStep::Collective { name, bytes }),
        1 => Just(MpiStep::NonBlockingCollective),
    ]
}

impl Run {
    pub(super) fn communicate(&mut self, step: MpiStep, on: CommId, from: u32, to: u32) {
        match step {
            MpiStep::Blocking { tag, bytes, waits } if from != to => {
                let (sent, posted) = (self.tick(from), self.tick(to));
                let send = (sent, self.tick_after(from, if waits { posted } else { 0 }));
                let receive = (posted, self.tick_after(to, sent));
                self.master(from).on(on).send(send, to, tag, bytes);
                self.master(to).on(on).recv(receive, from, tag, bytes);
            }
            MpiStep::NonBlocking { tag, bytes, completion } => {
                self.non_blocking(on, (from, to), tag, bytes, completion)
            }
            MpiStep::Sendrecv { tag, bytes } if from != to => {
                let begins = [self.tick(from), self.tick(to)];
                for (own, (rank, peer)) in [(from, to), (to, from)].into_iter().enumerate() {
                    let span = (begins[own], self.tick_after(rank, begins[1 - own]));
                    self.master(rank).on(on).sendrecv(span, peer, tag, bytes);
                }
            }
            MpiStep::Cancel if self.shape.cancels => {
                let (post, wait) = (self.span(from), self.span(from));
                let waiting = self.master(from).irecv(post, 5).enter(wait.0, "MPI_Wait");
                waiting.event(wait.1, EventKind::RequestCancelled(5)).leave(wait.1, "MPI_Wait");
            }
            MpiStep::Blocking { .. } | MpiStep::Sendrecv { .. } | MpiStep::Cancel => {}
            MpiStep::Collective { name, bytes } => self.collective(on, from, name, bytes),
            MpiStep::NonBlockingCollective => self.non_blocking_collective(on),
        }
    }

    fn non_blocking(&mut self, on: CommId, (from, to): (u32, u32), tag: i64, bytes: [u64; 2], completion: Completion) {
        let posts = [self.span(to), self.span(to)];
        self.master(to).irecv(posts[0], 0).irecv(posts[1], 1);
        let sends = [self.span(from), self.span(from)];
        self.master(from).on(on).isend(sends[0], to, tag, bytes[0], 2).isend(sends[1], to, tag, bytes[1], 3);
        let order = match completion {
            Completion::InOrder => [0, 1],
            Completion::Reversed => [1, 0],
            Completion::Waitall => {
                let (begin, end) = self.span_until(to, sends[1].0);
                let mut receiver = self.master(to).on(on).enter(begin, "MPI_Waitall");
                for (request, bytes) in (0..).zip(bytes) {
                    let receive = receiver.transfer(from, tag, bytes, Some(request));
                    receiver = receiver.event(end, EventKind::Receive(receive));
                }
                receiver.leave(end, "MPI_Waitall");
                let (begin, end) = self.span_until(from, posts[1].1);
                let sender = self.master(from).enter(begin, "MPI_Waitall").event(end, EventKind::RequestCompleted(2));
                sender.event(end, EventKind::RequestCompleted(3)).leave(end, "MPI_Waitall");
                return;
            }
        };
        for message in order {
            let wait = self.span_until(to, sends[message].0);
            self.master(to).on(on).wait_receive(wait, message as u64, from, tag, bytes[message]);
        }
        let waits = [self.span(from), self.span_until(from, posts[1].1)];
        self.master(from).wait(waits[0], 2).wait(waits[1], 3);
    }

    fn members(&self, on: CommId) -> Vec<u32> {
        self.script.definitions.communicators[on.index()].ranks().collect()
    }

    fn collective(&mut self, on: CommId, root: u32, name: &str, bytes: u64) {
        let members = self.members(on);
        let begins: Vec<u64> = members.iter().map(|&rank| self.tick(rank)).collect();
        let (last_begin, root_begin) = (begins.iter().copied().max().unwrap_or(0), self.clocks[root as usize]);
        let bytes = if name == "MPI_Barrier" { 0 } else { bytes };
        for (rank, begin) in members.into_iter().zip(begins) {
            let (needed, root) = match name {
                "MPI_Bcast" => (root_begin, Some(root)),
                "MPI_Reduce" => (if rank == root { last_begin } else { 0 }, Some(root)),
                _ => (last_begin, None),
            };
            let end = self.tick_after(rank, needed);
            self.master(rank).on(on).collective((begin, end), name, root, bytes, None);
        }
    }

    fn non_blocking_collective(&mut self, on: CommId) {
        let mut last_begin = 0;
        for rank in self.members(on) {
            let span = self.span(rank);
            last_begin = last_begin.max(span.0);
            self.master(rank).on(on).collective(span, "MPI_Iallreduce", None, 8, Some(9));
        }
        for rank in self.members(on) {
            let span = self.span_until(rank, last_begin);
            self.master(rank).wait(span, 9);
        }
    }
}
