//! Finds the `MPI_Irecv` calls that get no receive. Readers pair the two by counting, so they must be told.

use rustc_hash::FxHashMap;
use tracekit_core::walker::{CallStack, Step};
use tracekit_core::{EventKind, MpiCall, RegionRole};

/// Follows one location.
#[derive(Default)]
pub(super) struct Irecvs {
    returned: u64,
    /// Whether the open call has posted a receive.
    has_posted: bool,
    /// The call of each open post, by the post's ordinal.
    calls: FxHashMap<u64, u64>,
}

impl Irecvs {
    /// The number of a call that this step shows to be one: it posted nothing, or its post is cancelled.
    #[inline(always)]
    pub(super) fn observe(&mut self, step: &Step<'_>, stack: &CallStack<'_>) -> Option<u64> {
        match step.kind {
            EventKind::Leave(_) if stack.left().role == RegionRole::Mpi(MpiCall::Irecv) => {
                self.returned += 1;
                (!std::mem::take(&mut self.has_posted)).then_some(self.returned - 1)
            }
            EventKind::ReceivePosted(_) if stack.mpi_call() == Some(MpiCall::Irecv) => {
                self.has_posted = true;
                self.calls.insert(step.ordinal, self.returned);
                None
            }
            EventKind::Receive(_) if step.posted.is_some() => {
                self.calls.remove(&step.ordinal);
                None
            }
            EventKind::RequestCancelled(_) if step.posted.is_some() => self.calls.remove(&step.ordinal),
            // Nothing else concerns a post.
            _ => None,
        }
    }
}
