//! Turns messages, collectives and the handles of their requests into events.

use std::collections::{BTreeMap, VecDeque};

use tracekit_core::{
    Code, Collective, CollectiveOp, EventKind, Findings, LocationId, Payload, Position, Result, Root, Transfer,
};

use crate::communicators::{Communicators, Joined};
use crate::emit::Output;
use crate::{Communication, Library, Operation, Part, Request};

/// Past this many open requests in a file, further ones are left unfinished.
const MOST_OPEN: usize = 1 << 20;

/// The call that a fact belongs to, in the trace's time.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub location: LocationId,
    pub rank: u32,
    pub begin: u64,
    pub end: u64,
}

struct Open {
    /// The event of its completion.
    completion: EventKind<'static>,
    last_test: Option<Call>,
}

/// The requests of one file's processes, by rank and handle.
pub(crate) struct Requests<'a> {
    part: &'a Part,
    file: usize,
    communicators: &'a Communicators,
    /// Open MPI gives one handle to every send that completes at once, so a handle has a queue.
    open: BTreeMap<(u32, u64), VecDeque<Open>>,
    open_count: usize,
    persistent: BTreeMap<(u32, u64), Communication>,
    last_id: u64,
    findings: Findings,
}

impl<'a> Requests<'a> {
    pub(crate) fn new(part: &'a Part, file: usize, communicators: &'a Communicators) -> Self {
        Self {
            part,
            file,
            communicators,
            open: BTreeMap::new(),
            open_count: 0,
            persistent: BTreeMap::new(),
            last_id: 0,
            findings: Findings::default(),
        }
    }

    pub(crate) fn communicate(&mut self, communication: Communication, call: Call, output: &mut Output) -> Result<()> {
        let handle = match communication.request {
            Request::None => None,
            Request::Started(handle) => Some(handle),
            Request::Persistent(handle) => {
                if self.persistent.len() < MOST_OPEN {
                    let started = Communication { request: Request::Started(handle), ..communication };
                    self.persistent.insert((call.rank, handle), started);
                }
                return Ok(());
            }
        };
        self.last_id += 1;
        let id = self.last_id;
        let Some(event) = self.event(communication, handle.map(|_| id), call) else { return Ok(()) };
        let Some(handle) = handle else {
            let time = if matches!(event, EventKind::Receive(_)) { call.end } else { call.begin };
            return output.push_event(call.location, time, event);
        };
        let (start, completion) = match event {
            EventKind::Receive(_) => (EventKind::ReceivePosted(id), event),
            _ => (event, EventKind::RequestCompleted(id)),
        };
        let queue = self.open.entry((call.rank, handle)).or_default();
        while let Some(tested) = queue.pop_front_if(|open| open.last_test.is_some()) {
            self.open_count -= 1;
            complete_at_last_test(&tested, output)?;
        }
        if self.open_count < MOST_OPEN {
            self.open_count += 1;
            queue.push_back(Open { completion, last_test: None });
        } else if queue.is_empty() {
            self.open.remove(&(call.rank, handle));
        }
        output.push_event(call.location, call.begin, start)
    }

    pub(crate) fn start(&mut self, handle: u64, call: Call, output: &mut Output) -> Result<()> {
        match self.persistent.get(&(call.rank, handle)) {
            Some(&communication) => self.communicate(communication, call, output),
            None => {
                let position = Position::Event(call.location, call.begin);
                self.findings.note(Code::UndefinedReference, "a persistent request that was never made", position);
                Ok(())
            }
        }
    }

    /// A handle that is not open is a null request, or one that has no event.
    pub(crate) fn complete(&mut self, handle: u64, call: Call, output: &mut Output) -> Result<()> {
        let Some(queue) = self.open.get_mut(&(call.rank, handle)) else { return Ok(()) };
        let Some(open) = queue.pop_front() else { return Ok(()) };
        self.open_count -= 1;
        if queue.is_empty() {
            self.open.remove(&(call.rank, handle));
        }
        output.push_event(call.location, call.end, open.completion)
    }

    pub(crate) fn test(&mut self, handle: u64, call: Call) {
        if let Some(open) = self.open.get_mut(&(call.rank, handle)).and_then(VecDeque::front_mut) {
            open.last_test = Some(call);
        }
    }

    pub(crate) fn finish(self, output: &mut Output) -> Result<Findings> {
        self.open.values().flatten().try_for_each(|open| complete_at_last_test(open, output))?;
        Ok(self.findings)
    }

    /// `None` for a message whose other end is not in the trace.
    fn event(&mut self, communication: Communication, request: Option<u64>, call: Call) -> Option<EventKind<'static>> {
        let Communication { operation, group, peer, tag, sent, received, .. } = communication;
        let communicator = self.communicators.of_groups[self.file][group as usize];
        let joined = &self.communicators.joined[communicator.index()];
        let library = self.part.groups[group as usize].library;
        let is_tensor_message = library == Library::Tensors && !matches!(operation, Operation::Collective(_));
        let world_peer = match peer {
            Some(peer) => joined.members.get(&peer).copied(),
            None => joined.other_of_two(call.rank).filter(|_| is_tensor_message),
        };
        if let Operation::Collective(operation) = operation {
            let payload = match library {
                Library::Mpi => payload_of_mpi(operation, communication, joined, world_peer == Some(call.rank)),
                Library::Tensors => payload_of_tensors(operation, communication, joined),
            };
            let root = world_peer.filter(|_| operation.has_root()).map_or(Root::None, Root::Rank);
            let collective = Collective { operation, communicator, root, sent, received, payload, request };
            return Some(EventKind::Collective(collective));
        }
        let Some(world_peer) = world_peer else {
            let position = Position::Event(call.location, call.begin);
            match peer {
                None => self.findings.note(Code::UnknownPeer, "", position),
                Some(peer) if u64::from(peer) < joined.size() => {
                    let code = if operation == Operation::Send { Code::UnmatchedSend } else { Code::UnmatchedReceive };
                    self.findings.note(code, "its other end is on an absent rank", position);
                }
                Some(_) => self.findings.note(Code::PeerOutsideCommunicator, "", position),
            }
            return None;
        };
        let transfer = |bytes| Transfer { peer: world_peer, communicator, tag, bytes, request, link: None };
        Some(match operation {
            Operation::Send => EventKind::Send(transfer(sent)),
            _ => EventKind::Receive(transfer(received)),
        })
    }
}

/// At the test's begin, since its leave is in the spool already.
fn complete_at_last_test(open: &Open, output: &mut Output) -> Result<()> {
    open.last_test.map_or(Ok(()), |test| output.push_event(test.location, test.begin, open.completion))
}

/// Nsight Systems counts an all-reduce, and a broadcast at its root, once for each member.
fn payload_of_mpi(operation: CollectiveOp, recorded: Communication, joined: &Joined, is_root: bool) -> Payload {
    let Communication { sent, received, .. } = recorded;
    match operation {
        CollectiveOp::Allreduce => Payload { sent: sent / joined.size(), received: received / joined.size() },
        CollectiveOp::Bcast if is_root => Payload { sent: sent / joined.size(), received: 0 },
        CollectiveOp::Bcast => Payload { sent: 0, received: received.max(sent) },
        _ => Payload { sent, received },
    }
}

/// An output whose size is not recorded follows from the input.
fn payload_of_tensors(operation: CollectiveOp, recorded: Communication, joined: &Joined) -> Payload {
    let Communication { sent: input, received: output, .. } = recorded;
    let output = match operation {
        _ if output > 0 => output,
        CollectiveOp::Allgather => input.saturating_mul(joined.size()),
        CollectiveOp::ReduceScatterBlock => input / joined.size(),
        _ => input,
    };
    match operation {
        CollectiveOp::Barrier => Payload::default(),
        CollectiveOp::Alltoall => Payload { sent: input.div_ceil(joined.size()), received: output },
        _ => Payload { sent: input, received: output },
    }
}
