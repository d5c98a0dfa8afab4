//! One-sided transfers and their synchronisation.

use tracekit_core::walker::CallStack;
use tracekit_core::{
    Code, CommId, MpiCall, OneSidedCall, OneSidedEvent, Peers, RemoteOperation, RemoteTransfer, Result, WindowId,
};

use super::EventWriter;
use crate::record::UNDEFINED;
use crate::record::codes::{collective, lock_type, one_sided};
use crate::record::events::*;
use crate::write::definitions::group_id;
use crate::write::registry::Defined;

impl EventWriter<'_> {
    #[inline(never)]
    pub fn one_sided_event(&mut self, time: u64, event: OneSidedEvent, stack: &CallStack<'_>) -> Result<()> {
        match event {
            OneSidedEvent::Transfer(transfer) => self.remote_transfer(time, transfer),
            OneSidedEvent::Completed { window, request } => {
                self.rare(time, &RmaOpCompleteNonBlocking { win: window.0, matching_id: request })
            }
            OneSidedEvent::Synchronise { window, peers, exclusive } => {
                let call = match stack.mpi_call() {
                    Some(MpiCall::OneSided(call)) => call,
                    _ => OneSidedCall::Other,
                };
                self.synchronise(time, call, window, peers, exclusive)
            }
        }
    }

    fn remote(&mut self, time: u64, window: WindowId, target: u32) -> Option<u32> {
        let remote = self.shared.ranks.within(self.definitions.windows[window.index()].communicator, self.rank, target);
        if remote.is_none() {
            self.note(Code::PeerOutsideCommunicator, "the target of a one-sided call", time);
        }
        remote
    }

    fn remote_transfer(&mut self, time: u64, transfer: RemoteTransfer) -> Result<()> {
        let RemoteTransfer { window, operation, target, sent, received, request } = transfer;
        let Some(remote) = self.remote(time, window, target) else { return Ok(()) };
        let win = window.0;
        let matching_id = request.unwrap_or(u64::MAX);
        let record = match operation {
            RemoteOperation::Put => Event::RmaPut(RmaPut { win, remote, bytes: sent, matching_id }),
            RemoteOperation::Get => Event::RmaGet(RmaGet { win, remote, bytes: received, matching_id }),
            RemoteOperation::Atomic => Event::RmaAtomic(RmaAtomic {
                win,
                remote,
                atomic_type: if received > 0 { one_sided::FETCH_AND_ACCUMULATE } else { one_sided::ACCUMULATE },
                bytes_sent: sent,
                bytes_received: received,
                matching_id,
            }),
        };
        self.rare(time, &record)
    }

    fn synchronise(
        &mut self,
        time: u64,
        call: OneSidedCall,
        window: WindowId,
        peers: Peers,
        exclusive: bool,
    ) -> Result<()> {
        let win = window.0;
        if call.is_collective() {
            self.window = Some(win);
            return Ok(());
        }
        let group_sync =
            |group| Event::RmaGroupSync(RmaGroupSync { sync_level: one_sided::SYNCHRONISES_PROCESSES, win, group });
        let remote = match peers {
            Peers::Rank(target) => self.remote(time, window, target).unwrap_or(UNDEFINED),
            Peers::All | Peers::Group(_) => UNDEFINED,
        };
        let record = match (call, peers) {
            (_, Peers::Group(group)) => group_sync(group_id(group)),
            (OneSidedCall::Unlock, _) => Event::RmaReleaseLock(RmaReleaseLock { win, remote, lock_id: 0 }),
            (OneSidedCall::Lock, _) | (_, Peers::Rank(_)) => {
                let lock_type = if exclusive { lock_type::EXCLUSIVE } else { lock_type::SHARED };
                Event::RmaRequestLock(RmaRequestLock { win, remote, lock_id: 0, lock_type })
            }
            (_, Peers::All) => group_sync(UNDEFINED),
        };
        self.rare(time, &record)
    }

    /// Before the leave of the call at `depth`. One that all ranks of a window make is a collective of its own.
    pub fn leave_one_sided(&mut self, time: u64, call: OneSidedCall, depth: usize) -> Result<()> {
        let (operation, sync_level) = match call {
            OneSidedCall::Create => (collective::CREATE_HANDLE, one_sided::SYNCHRONISES_PROCESSES),
            OneSidedCall::Free => (collective::DESTROY_HANDLE, one_sided::SYNCHRONISES_PROCESSES),
            OneSidedCall::Fence => {
                (collective::BARRIER, one_sided::SYNCHRONISES_PROCESSES | one_sided::SYNCHRONISES_MEMORY)
            }
            _ => return Ok(()),
        };
        let win = match self.window.take() {
            Some(named) => named,
            None => self.window_of_world()?,
        };
        let end = RmaCollectiveEnd { operation, sync_level, win, root: UNDEFINED, bytes_sent: 0, bytes_received: 0 };
        self.span_call(time, depth, None, &RmaCollectiveBegin {}, Event::RmaCollectiveEnd(end))?;
        match call {
            OneSidedCall::Create => self.rare(time, &RmaWinCreate { win }),
            OneSidedCall::Free => self.rare(time, &RmaWinDestroy { win }),
            _ => Ok(()),
        }
    }

    fn window_of_world(&mut self) -> Result<u32> {
        match self.definitions.windows.first() {
            Some(only) if only.communicator == CommId::WORLD => Ok(0),
            _ => self.used.id(Defined::Window(CommId::WORLD)),
        }
    }
}
