//! The translation of messages and collectives.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Collective, CommId, Detail, EventKind, Findings, Result, Root, Transfer};

use super::communicators::{Communicator, Peers};
use super::payload::{Convention, Part};
use super::translate::{Stream, Translator};
use crate::read::{Stop, salvaging};
use crate::record::codes::collective::{OPERATIONS, ROOT_SELF, ROOT_THIS_GROUP};
use crate::record::events::*;
use crate::record::{Encode, Record, UNDEFINED};

/// `MPI_PROC_NULL` is -1 in MPICH and -2 in Open MPI, and `MPI_ANY_SOURCE` is the other of the two.
const NULL_PEERS: [u32; 2] = [-1_i32 as u32, -2_i32 as u32];

impl<'a> Translator<'a> {
    #[inline(always)]
    pub fn send(&mut self, time: u64, peer: u32, communicator: u32, tag: u32, bytes: u64, request: Option<u64>) {
        if let Some((communicator, peer)) = self.peer(time, communicator, peer, false) {
            let transfer = Transfer { peer, communicator, tag: tag.into(), bytes, request, link: None };
            self.batch.push(time, EventKind::Send(transfer));
        }
    }

    #[inline(always)]
    pub fn receive(&mut self, time: u64, peer: u32, communicator: u32, tag: u32, bytes: u64, request: Option<u64>) {
        if let Some((communicator, peer)) = self.peer(time, communicator, peer, bytes > 0) {
            let transfer = Transfer { peer, communicator, tag: tag.into(), bytes, request, link: None };
            self.batch.push(time, EventKind::Receive(transfer));
        } else if let Some(request) = request {
            // The request is over, though it brought no message.
            self.batch.push(time, EventKind::RequestCancelled(request));
        }
    }

    #[inline(always)]
    fn peer(&mut self, time: u64, communicator: u32, rank: u32, has_received_data: bool) -> Option<(CommId, u32)> {
        let (communicator, peers) = self.communicator(time, communicator, "a message outside MPI")?;
        let peer = peers.world_rank(self.stream.rank, rank);
        if peer.is_none() {
            let code = match NULL_PEERS.contains(&rank) {
                // Nothing arrives from `MPI_PROC_NULL`.
                true if has_received_data => Code::UnknownPeer,
                true => Code::NullPeer,
                false => Code::PeerOutsideCommunicator,
            };
            self.note(code, "", time);
        }
        Some((communicator, peer?))
    }

    #[inline(always)]
    fn communicator(&mut self, time: u64, id: u32, if_not_mpi: &str) -> Option<(CommId, &'a Peers)> {
        let Stream { source, local, .. } = self.stream;
        match source.communicators.get(local.communicators.global(id)) {
            Some(Communicator::Mpi(id, peers)) => return Some((*id, peers)),
            Some(Communicator::Other) => self.dropped_because(time, if_not_mpi),
            None => self.note(Code::UndefinedReference, "a communicator", time),
        }
        None
    }

    pub fn dropped_because(&mut self, time: u64, why: &str) {
        if self.stream.detail == Detail::EVERYTHING {
            self.note(Code::RecordDropped, why, time);
        }
    }

    #[inline(never)]
    pub fn collective(&mut self, time: u64, record: &MpiCollectiveEnd, request: Option<u64>) {
        let Some(&recorded) = OPERATIONS.get(usize::from(record.operation)) else {
            return self.dropped_because(time, "a collective that creates or frees a handle");
        };
        let operation = self.carry.neighborhood.unwrap_or(recorded);
        let Some((communicator, peers)) = self.communicator(time, record.communicator, "a collective outside MPI")
        else {
            return;
        };
        let root = match record.root {
            // Some producers put a rank here whatever the operation.
            _ if !operation.has_root() => Root::None,
            UNDEFINED => Root::None,
            ROOT_SELF => Root::Rank(self.stream.rank),
            ROOT_THIS_GROUP => Root::Elsewhere,
            rank => peers.world_rank(self.stream.rank, rank).map(Root::Rank).unwrap_or_else(|| {
                self.note(Code::PeerOutsideCommunicator, "a root", time);
                Root::None
            }),
        };
        let &MpiCollectiveEnd { sent, received, .. } = record;
        let Stream { source, rank, .. } = self.stream;
        let part = Part { operation, size: peers.size(*rank), is_root: root == Root::Rank(*rank) };
        let payload = source.convention.payload(part, sent, received);
        if source.convention == Convention::Unknown && (sent, received) != (0, 0) {
            self.progress.assumed_sizes.add(time);
        }
        let collective = Collective { operation, communicator, root, sent, received, payload, request };
        self.batch.push(time, EventKind::Collective(collective));
    }

    /// Translates a part of an operation that takes several records: a non-blocking collective or a matched probe.
    pub fn split_operation(&mut self, time: u64, record: Event) -> Result<()> {
        match record {
            Event::NonBlockingCollectiveRequest(NonBlockingCollectiveRequest { request }) => {
                match self.next_completion()? {
                    Some(completion) => {
                        self.collective(time, &as_blocking(&completion), Some(request));
                        self.carry.collectives.insert(request);
                    }
                    None => self.note(Code::UnfinishedRequest, "a non-blocking collective", time),
                }
            }
            Event::NonBlockingCollectiveComplete(completion) if self.carry.collectives.remove(&completion.request) => {
                self.batch.push(time, EventKind::RequestCompleted(completion.request));
            }
            // Another thread started it, or the trace begins after its start.
            Event::NonBlockingCollectiveComplete(completion) => {
                self.collective(time, &as_blocking(&completion), None);
            }
            Event::MpiProbe(probe) if probe.message != u64::MAX => drop(self.carry.probed.insert(probe.message, probe)),
            Event::MpiMrecv(MpiMrecv { message, bytes }) => {
                let probe = self.carry.probed.remove(&message);
                self.receive_probed(time, probe, bytes, None);
            }
            Event::MpiImrecvRequest(MpiImrecvRequest { message, request }) => {
                self.carry.probed_requests.extend(self.carry.probed.remove(&message).map(|probe| (request, probe)));
                self.batch.push(time, EventKind::ReceivePosted(request));
            }
            Event::MpiImrecv(MpiImrecv { request, bytes }) => {
                let probe = self.carry.probed_requests.remove(&request);
                self.receive_probed(time, probe, bytes, Some(request));
            }
            other => self.dropped(time, other.id()),
        }
        Ok(())
    }

    fn receive_probed(&mut self, time: u64, probe: Option<MpiProbe>, bytes: u64, request: Option<u64>) {
        match probe {
            Some(probe) => self.receive(time, probe.sender, probe.communicator, probe.tag, bytes, request),
            None => self.note(Code::UndefinedReference, "a message that its thread did not probe", time),
        }
    }

    /// The model describes a non-blocking collective where it starts, and OTF2 where it completes.
    fn next_completion(&mut self) -> Result<Option<NonBlockingCollectiveComplete>> {
        let completions = match &mut self.progress.completions {
            Some(completions) => completions,
            unknown => unknown.insert(look_ahead(self.stream, self.chunk_index)?),
        };
        Ok(completions.pop_front().flatten())
    }
}

/// The completion of each non-blocking collective that starts in a chunk, in the order of their starts.
fn look_ahead(stream: &Stream, chunk: u64) -> Result<VecDeque<Option<NonBlockingCollectiveComplete>>> {
    let (mut completions, mut open) = (VecDeque::new(), FxHashMap::default());
    let context = salvaging(&stream.source.context);
    stream.file.for_each_event(chunk, &context, &mut Findings::default(), |index, mut event| {
        match event.id {
            _ if index > chunk && open.is_empty() => return Err(Stop::Done),
            NonBlockingCollectiveRequest::ID => {
                let NonBlockingCollectiveRequest { request } = event.body.fields()?;
                // An id that is used again ends the search for its earlier use.
                open.remove(&request);
                if index == chunk {
                    open.insert(request, completions.len());
                    completions.push_back(None);
                }
            }
            NonBlockingCollectiveComplete::ID => {
                let completion: NonBlockingCollectiveComplete = event.body.fields()?;
                if let Some(start) = open.remove(&completion.request) {
                    completions[start] = Some(completion);
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(completions)
}

fn as_blocking(completion: &NonBlockingCollectiveComplete) -> MpiCollectiveEnd {
    let &NonBlockingCollectiveComplete { operation, communicator, root, sent, received, .. } = completion;
    MpiCollectiveEnd { operation, communicator, root, sent, received }
}
