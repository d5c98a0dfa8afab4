//! Messages, requests and collectives.

use tracekit_core::walker::{CallStack, Step};
use tracekit_core::{Code, Collective, CollectiveOp, Result, Transfer};

use super::EventWriter;
use crate::model::payload::{self, Part};
use crate::record::UNDEFINED;
use crate::record::codes::collective::OPERATIONS;
use crate::record::events::*;

impl EventWriter<'_> {
    /// The communicator, the peer within it, and the tag.
    #[inline(always)]
    fn envelope(&mut self, time: u64, transfer: &Transfer) -> Option<(u32, u32, u32)> {
        let Some((communicator, peer)) = self.shared.ranks.peer(transfer.communicator, self.rank, transfer.peer) else {
            self.note(Code::PeerOutsideCommunicator, "", time);
            return None;
        };
        if u32::try_from(transfer.tag).is_err() {
            self.note(Code::ValueChanged, "tags keep their low 32 bits", time);
        }
        Some((communicator, peer, transfer.tag as u32))
    }

    pub fn send(&mut self, step: &Step<'_>, transfer: Transfer) -> Result<()> {
        let time = step.time;
        let Some((communicator, receiver, tag)) = self.envelope(time, &transfer) else {
            self.unsent.extend(transfer.request);
            return Ok(());
        };
        if step.is_inferred {
            self.invented_requests.add(time);
        }
        let bytes = transfer.bytes;
        match transfer.request {
            Some(request) => self.file.event(time, &MpiIsend { receiver, communicator, tag, bytes, request }),
            None => self.file.event(time, &MpiSend { receiver, communicator, tag, bytes }),
        }
    }

    pub fn receive(&mut self, time: u64, transfer: Transfer) -> Result<()> {
        let bytes = transfer.bytes;
        match (self.envelope(time, &transfer), transfer.request) {
            (Some((communicator, sender, tag)), Some(request)) => {
                self.file.event(time, &MpiIrecv { sender, communicator, tag, bytes, request })
            }
            (Some((communicator, sender, tag)), None) => {
                self.file.event(time, &MpiRecv { sender, communicator, tag, bytes })
            }
            (None, Some(request)) => self.rare(time, &MpiRequestCancelled { request }),
            (None, None) => Ok(()),
        }
    }

    #[inline]
    pub fn complete(&mut self, time: u64, request: u64) -> Result<()> {
        match self.collectives.remove(&request) {
            Some(MpiCollectiveEnd { operation, communicator, root, sent, received }) => self
                .rare(time, &NonBlockingCollectiveComplete { operation, communicator, root, sent, received, request }),
            None if !self.unsent.is_empty() && self.unsent.remove(&request) => Ok(()),
            None => self.file.event(time, &MpiIsendComplete { request }),
        }
    }

    /// OTF2 describes a non-blocking collective only where it completes.
    pub fn complete_collectives(&mut self, time: u64) -> Result<()> {
        while let Some((&request, _)) = self.collectives.first_key_value() {
            self.note(Code::ValueInvented, "the completion of a collective, at its thread's end", time);
            self.complete(time, request)?;
        }
        Ok(())
    }

    #[inline(never)]
    pub fn collective(&mut self, step: &Step<'_>, collective: Collective, stack: &CallStack<'_>) -> Result<()> {
        let time = step.time;
        let end = self.describe(step, &collective)?;
        if let Some(request) = collective.request {
            if step.is_inferred {
                self.invented_requests.add(time);
            }
            if self.collectives.contains_key(&request) {
                self.note(Code::ValueInvented, "the completion of a collective, where its request is used again", time);
                self.complete(time, request)?;
            }
            self.collectives.insert(request, end);
            return self.rare(time, &NonBlockingCollectiveRequest { request });
        }
        let depth = stack.communicating_depth();
        self.span_call(time, depth, None, &MpiCollectiveBegin {}, Event::MpiCollectiveEnd(end))
    }

    fn describe(&mut self, step: &Step<'_>, collective: &Collective) -> Result<MpiCollectiveEnd> {
        let &Collective { operation, communicator, payload, .. } = collective;
        let ranks = &self.shared.ranks;
        let world_root = self.roots.resolve(step.ordinal, collective)?;
        let root = world_root.map_or(Some(UNDEFINED), |root| ranks.root(communicator, self.rank, root));
        let (size, position) = ranks.size_and_position(communicator, self.rank);
        let part = Part { operation, size, is_root: world_root == Some(self.rank) };
        let (sent, received) = payload::to_sums(part, position, payload);
        if root.is_none() {
            self.note(Code::PeerOutsideCommunicator, "a root", step.time);
        }
        if operation.is_neighborhood() {
            self.note(
                Code::ValueChanged,
                "neighbourhood collectives have the operation of their ordinary twins",
                step.time,
            );
        }
        let root = root.unwrap_or(UNDEFINED);
        Ok(MpiCollectiveEnd {
            operation: operation_code(operation),
            communicator: communicator.0,
            root,
            sent,
            received,
        })
    }
}

fn operation_code(operation: CollectiveOp) -> u8 {
    let twin = match operation {
        CollectiveOp::NeighborAllgather => CollectiveOp::Allgather,
        CollectiveOp::NeighborAllgatherv => CollectiveOp::Allgatherv,
        CollectiveOp::NeighborAlltoall => CollectiveOp::Alltoall,
        CollectiveOp::NeighborAlltoallv => CollectiveOp::Alltoallv,
        CollectiveOp::NeighborAlltoallw => CollectiveOp::Alltoallw,
        ordinary => ordinary,
    };
    OPERATIONS.iter().take_while(|&&known| known != twin).count() as u8
}
