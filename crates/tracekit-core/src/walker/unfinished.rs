//! Guesses where requests complete, for formats that record no request ids.

use std::collections::VecDeque;

use crate::MpiCall;

/// Sends beyond this many are taken to have completed unseen, which keeps the queue bounded.
const MOST_OPEN_SENDS: usize = 1 << 16;

/// One location's non-blocking sends and collectives whose completion the trace does not record.
///
/// `T` is whatever the caller knows a request by.
#[derive(Debug)]
pub(super) struct Unfinished<T> {
    sends: VecDeque<T>,
    collectives: VecDeque<T>,
}

impl<T> Default for Unfinished<T> {
    fn default() -> Self {
        Self { sends: VecDeque::new(), collectives: VecDeque::new() }
    }
}

impl<T> Unfinished<T> {
    /// Returns the oldest send if it had to make room.
    pub(super) fn start_send(&mut self, request: T) -> Option<T> {
        self.sends.push_back(request);
        if self.sends.len() > MOST_OPEN_SENDS { self.sends.pop_front() } else { None }
    }

    pub(super) fn start_collective(&mut self, request: T) {
        self.collectives.push_back(request);
    }

    /// The requests that `call` is taken to complete, given whether it also completed a receive.
    ///
    /// A wait for one request that completes no receive takes the oldest collective, as in Dimemas, or else the
    /// oldest send. A Waitall takes every send, and the collectives if nothing else explains it.
    pub(super) fn completed_by(&mut self, call: MpiCall, received: bool) -> impl Iterator<Item = T> + '_ {
        let (open_sends, open_collectives) = (self.sends.len(), self.collectives.len());
        let (sends, collectives) = match call {
            MpiCall::WaitAll if received || open_sends > 0 => (open_sends, 0),
            MpiCall::WaitAll => (0, open_collectives),
            _ if received => (0, 0),
            MpiCall::Wait if open_collectives > 0 => (0, 1),
            MpiCall::Wait | MpiCall::WaitAny | MpiCall::Test if open_sends > 0 => (1, 0),
            MpiCall::WaitAny => (0, open_collectives.min(1)),
            _ => (0, 0),
        };
        self.sends.drain(..sends).chain(self.collectives.drain(..collectives))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.sends.is_empty() && self.collectives.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.sends.iter().chain(&self.collectives)
    }
}
