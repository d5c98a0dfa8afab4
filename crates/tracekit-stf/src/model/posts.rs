//! Pairs the receives that waits complete with the `MPI_Irecv` calls that posted them. STF records no requests.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tracekit_core::{CommId, Transfer};

/// The sender, the communicator and the tag.
type Channel = (u32, CommId, i64);

/// Posts go to receives in the order that those complete, except that MPI lets no message overtake another on its
/// channel: an earlier message gets the earlier post, even if it completes later.
#[derive(Default)]
pub(super) struct Posts {
    /// The numbers of the calls to come that post nothing, the next one last.
    idle_calls: Vec<u32>,
    calls: u64,
    /// Requests are numbered as they are posted, and claimed in the same order.
    posted: u64,
    claimed: u64,
    /// Messages with no post yet. Links increase in the order of sending.
    in_flight: BTreeSet<(Channel, u64)>,
    /// The requests of messages that a later one has completed before, by link.
    reserved: FxHashMap<u64, u64>,
}

fn key(receive: &Transfer) -> (Channel, u64) {
    ((receive.peer, receive.communicator, receive.tag), receive.link.unwrap_or(0))
}

impl Posts {
    /// `idle_calls` are the numbers of the `MPI_Irecv` calls that get no receive.
    pub(super) fn new(mut idle_calls: Vec<u32>) -> Self {
        idle_calls.sort_unstable_by(|one, other| other.cmp(one));
        Self { idle_calls, ..Self::default() }
    }

    /// The request of the next `MPI_Irecv`.
    pub(super) fn post(&mut self) -> Option<u64> {
        self.calls += 1;
        if self.idle_calls.pop_if(|&mut idle| u64::from(idle) < self.calls).is_some() {
            return None;
        }
        self.posted += 1;
        Some(self.posted - 1)
    }

    /// Takes note of a message that was sent, and that a wait will complete.
    pub(super) fn announce(&mut self, receive: &Transfer) {
        self.in_flight.insert(key(receive));
    }

    /// The receive's request. A blocking receive has none, but it too shows that earlier messages were posted.
    pub(super) fn complete(&mut self, receive: &Transfer) -> Option<u64> {
        let (channel, link) = key(receive);
        while let Some(&(_, earliest)) = self.in_flight.range((channel, 0)..=(channel, link)).next() {
            self.in_flight.remove(&(channel, earliest));
            let request = (self.claimed < self.posted).then_some(self.claimed);
            self.claimed += u64::from(request.is_some());
            if earliest == link {
                return request;
            }
            self.reserved.extend(request.map(|request| (earliest, request)));
        }
        self.reserved.remove(&link)
    }
}
