//! The translation of one-sided transfers and their synchronisation.

use tracekit_core::{Code, Detail, EventKind, OneSidedEvent, Peers, RemoteOperation, RemoteTransfer, Value, WindowId};

use super::communicators;
use super::translate::{Stream, Translator};
use super::windows::Window;
use crate::record::codes::lock_type;
use crate::record::events::*;
use crate::record::{Encode, UNDEFINED};

/// A put, a get or an atomic operation, with the archive's ids.
struct Access {
    operation: RemoteOperation,
    win: u32,
    remote: u32,
    sent: u64,
    received: u64,
    matching_id: u64,
}

impl<'a> Translator<'a> {
    pub fn one_sided_record(&mut self, time: u64, record: Event) {
        let Stream { source, location, detail, .. } = self.stream;
        if source.is_stream(*location) {
            return self.copy_record(time, record);
        }
        if !detail.contains(Detail::COMMUNICATION) {
            return;
        }
        let event = match record {
            // The end of the collective around them says it all.
            Event::RmaCollectiveBegin(_) => return,
            Event::RmaWinCreate(RmaWinCreate { win }) | Event::RmaWinDestroy(RmaWinDestroy { win })
                if self.window(win).is_some() =>
            {
                return;
            }
            Event::RmaPut(RmaPut { win, remote, bytes: sent, matching_id }) => self
                .access(time, Access { operation: RemoteOperation::Put, win, remote, sent, received: 0, matching_id }),
            Event::RmaGet(RmaGet { win, remote, bytes: received, matching_id }) => self
                .access(time, Access { operation: RemoteOperation::Get, win, remote, sent: 0, received, matching_id }),
            Event::RmaAtomic(RmaAtomic {
                win,
                remote,
                bytes_sent: sent,
                bytes_received: received,
                matching_id,
                ..
            }) => self
                .access(time, Access { operation: RemoteOperation::Atomic, win, remote, sent, received, matching_id }),
            Event::RmaOpCompleteBlocking(RmaOpCompleteBlocking { win, matching_id })
            | Event::RmaOpCompleteNonBlocking(RmaOpCompleteNonBlocking { win, matching_id })
            | Event::RmaOpCompleteRemote(RmaOpCompleteRemote { win, matching_id }) => {
                self.window(win).map(|(window, _)| OneSidedEvent::Completed { window, request: matching_id })
            }
            Event::RmaCollectiveEnd(RmaCollectiveEnd { win, .. }) => self.synchronise(win, UNDEFINED, false),
            Event::RmaGroupSync(RmaGroupSync { win, group, .. }) => self.synchronise_group(win, group),
            Event::RmaRequestLock(RmaRequestLock { win, remote, lock_type, .. })
            | Event::RmaAcquireLock(RmaAcquireLock { win, remote, lock_type, .. }) => {
                self.synchronise(win, remote, lock_type == lock_type::EXCLUSIVE)
            }
            Event::RmaReleaseLock(RmaReleaseLock { win, remote, .. }) => self.synchronise(win, remote, false),
            _ => None,
        };
        match event {
            Some(event) => self.batch.push(time, EventKind::OneSided(event)),
            None => self.dropped(time, record.id()),
        }
    }

    /// `None` unless it is one of MPI's.
    fn window(&self, id: u32) -> Option<(WindowId, &'a communicators::Peers)> {
        let Stream { source, local, .. } = self.stream;
        match source.windows.by_id.get(local.windows.global(id))? {
            Window::Mpi(window, peers) => Some((*window, peers)),
            Window::Other(_) => None,
        }
    }

    fn access(&mut self, time: u64, access: Access) -> Option<OneSidedEvent> {
        let Access { operation, win, remote, sent, received, matching_id } = access;
        let metrics = &self.stream.source.metrics;
        let window = self.window(win);
        let size_metric = if window.is_some() { metrics.one_sided_size } else { metrics.copy_size };
        self.typed_value(time, size_metric, Value::Unsigned(sent.saturating_add(received)));
        let (window, peers) = window?;
        let Some(target) = peers.world_rank(self.stream.rank, remote) else {
            self.note(Code::PeerOutsideCommunicator, "the target of a one-sided call", time);
            return None;
        };
        let request = (matching_id != u64::MAX).then_some(matching_id);
        Some(OneSidedEvent::Transfer(RemoteTransfer { window, operation, target, sent, received, request }))
    }

    fn synchronise(&self, win: u32, remote: u32, exclusive: bool) -> Option<OneSidedEvent> {
        let (window, ranks) = self.window(win)?;
        let peers = ranks.world_rank(self.stream.rank, remote).map_or(Peers::All, Peers::Rank);
        Some(OneSidedEvent::Synchronise { window, peers, exclusive })
    }

    fn synchronise_group(&self, win: u32, group: u32) -> Option<OneSidedEvent> {
        let Stream { source, local, .. } = self.stream;
        let (window, _) = self.window(win)?;
        let peers = source.windows.groups.get(local.groups.global(group)).copied().map_or(Peers::All, Peers::Group);
        Some(OneSidedEvent::Synchronise { window, peers, exclusive: false })
    }
}
