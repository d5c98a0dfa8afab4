//! MPI's calls. A call has a row for each of its messages or requests, and only its name says what they do.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Code, Findings, MpiCall, Result};
use tracekit_spans::{Communication, Fact, Membership, Operation, Placement, Request, Span};

use crate::communicators::{self, Reference};
use crate::database::{Cell, Database};
use crate::model::Decoder;
use crate::tracks::Pid;

const MESSAGES: &str = "MPI_P2P_EVENTS";
const COLLECTIVES: &str = "MPI_COLLECTIVES_EVENTS";
const REQUESTS: &str = "MPI_START_WAIT_EVENTS";
const OTHERS: &str = "MPI_OTHER_EVENTS";
const ONE_SIDED: &str = "MPI_RMA_EVENTS";
pub(crate) const TABLES: &[&str] = &[MESSAGES, COLLECTIVES, REQUESTS, OTHERS, ONE_SIDED];

/// Whether each name is an MPI call's, so that its text is looked at once.
#[derive(Default)]
pub(crate) struct CallsByName(FxHashMap<u32, Option<Call>>);

#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// For a persistent request, the call that it stands for.
    kind: MpiCall,
    is_persistent: bool,
}

impl CallsByName {
    pub(crate) fn get(&mut self, name: u32, decoder: &Decoder<'_, '_>) -> Option<Call> {
        *self.0.entry(name).or_insert_with(|| {
            let text = decoder.text_of(name);
            let stem = text.strip_suffix("_init");
            Some(Call { kind: MpiCall::from_name(stem.unwrap_or(text))?, is_persistent: stem.is_some() })
        })
    }
}

impl Call {
    fn operation(self) -> Option<Operation> {
        match self.kind {
            MpiCall::Send | MpiCall::BufferedSend | MpiCall::Isend => Some(Operation::Send),
            MpiCall::Recv | MpiCall::Irecv | MpiCall::Sendrecv => Some(Operation::Receive),
            MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation) => {
                Some(Operation::Collective(operation))
            }
            _ => None,
        }
    }

    fn request(self, handle: Cell<'_>) -> Request {
        let is_non_blocking = matches!(self.kind, MpiCall::Isend | MpiCall::Irecv | MpiCall::NonBlockingCollective(_));
        match handle.integer() {
            Some(handle) if self.is_persistent => Request::Persistent(handle as u64),
            Some(handle) if is_non_blocking => Request::Started(handle as u64),
            _ => Request::None,
        }
    }
}

/// What a call does that older versions record as a bare NVTX range.
pub(crate) fn fact_without_arguments(
    call: Call,
    global_tid: i64,
    decoder: &mut Decoder<'_, '_>,
) -> Result<Option<Fact>> {
    let Some(operation) = call.operation().filter(|_| !call.is_persistent) else { return Ok(None) };
    let reference = Reference { process: Pid::of(global_tid), handle: None, uid: None, time: 0 };
    Ok(Some(Fact::Communicates(Communication::new(operation, communicators::find(reference, decoder)?))))
}

pub(crate) fn read(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    let mut rows = Rows { decoder, calls: CallsByName::default() };
    rows.read_messages(database, damage)?;
    rows.read_collectives(database, damage)?;
    for table in [REQUESTS, OTHERS, ONE_SIDED] {
        rows.read_others(table, database, damage)?;
    }
    Ok(())
}

struct Rows<'a, 'b, 'c> {
    decoder: &'a mut Decoder<'b, 'c>,
    calls: CallsByName,
}

impl Rows<'_, '_, '_> {
    /// Takes the columns that every table has.
    fn call(&mut self, [start, end, thread, name]: [Cell<'_>; 4]) -> Result<(Span, Option<Call>)> {
        let (track, name) = (self.decoder.thread(thread)?, self.decoder.name_by_id(name)?);
        let span = self.decoder.span(track, name, start.required()?, end.required()?);
        Ok((Span { placement: Placement::Repeated, ..span }, self.calls.get(name, self.decoder)))
    }

    /// Without the peer, if it cannot be told from a rank within the communicator.
    fn communication(&mut self, operation: Operation, reference: Reference, peer: Cell<'_>) -> Result<Communication> {
        let group = communicators::find(reference, self.decoder)?;
        let has_positions = self.decoder.recorder.part.groups[group as usize].membership != Membership::Users;
        let peer = rank_in(peer).and_then(|peer| u32::try_from(peer).ok()).filter(|_| has_positions);
        Ok(Communication { peer, ..Communication::new(operation, group) })
    }

    fn read_messages(&mut self, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        let null_peers = self.null_peers(database)?;
        let columns = [
            "start",
            "end",
            "globalTid",
            "textId",
            "commHandle",
            "commUid",
            "remoteRank",
            "tag",
            "size",
            "requestHandle",
        ];
        database.for_each(
            MESSAGES,
            columns,
            damage,
            |[start, end, thread, name, handle, uid, peer, tag, size, request]| {
                let (span, call) = self.call([start, end, thread, name])?;
                let Some((call, mut operation)) = call.and_then(|call| Some((call, call.operation()?))) else {
                    return self.decoder.recorder.span(span, None);
                };
                // `MPI_Sendrecv` has a row without a length for its send, beside the row of the call.
                let is_extra_row = call.kind == MpiCall::Sendrecv && span.begin == span.end;
                if is_extra_row {
                    operation = Operation::Send;
                }
                let fact = if rank_in(peer).is_some_and(|peer| null_peers.contains(&peer)) {
                    self.decoder.note(Code::NullPeer, "");
                    None
                } else {
                    let bytes = size.number().unwrap_or(0);
                    Some(Fact::Communicates(Communication {
                        tag: tag.integer().unwrap_or(0),
                        sent: bytes,
                        received: bytes,
                        request: call.request(request),
                        ..self.communication(operation, reference(thread, handle, uid, span)?, peer)?
                    }))
                };
                match fact {
                    _ if !is_extra_row => self.decoder.recorder.span(span, fact),
                    Some(fact) => self.decoder.recorder.fact(span.track, span.begin, fact),
                    None => Ok(()),
                }
            },
        )
    }

    /// Libraries differ in which negative number is `MPI_PROC_NULL` and which `MPI_ANY_SOURCE`. Only the first can be
    /// sent to.
    fn null_peers(&mut self, database: &Database<'_>) -> Result<FxHashSet<i32>> {
        let mut peers = FxHashSet::default();
        let columns = ["start", "end", "textId", "remoteRank"];
        // The next pass counts the same damage.
        database.for_each(MESSAGES, columns, &mut Findings::default(), |[start, end, name, peer]| {
            let Some(peer @ -8..0) = rank_in(peer) else { return Ok(()) };
            let name = self.decoder.name_by_id(name)?;
            let is_send = |call: Call| {
                call.operation() == Some(Operation::Send)
                    || (call.kind == MpiCall::Sendrecv && start.integer() == end.integer())
            };
            if self.calls.get(name, self.decoder).is_some_and(is_send) {
                peers.insert(peer);
            }
            Ok(())
        })?;
        Ok(peers)
    }

    fn read_collectives(&mut self, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        let columns = [
            "start",
            "end",
            "globalTid",
            "textId",
            "commHandle",
            "commUid",
            "rootRank",
            "size",
            "recvSize",
            "requestHandle",
        ];
        database.for_each(COLLECTIVES, columns, damage, |row| {
            let [start, end, thread, name, handle, uid, root, sent, received, request] = row;
            let (span, call) = self.call([start, end, thread, name])?;
            let Some((call, operation)) = call.and_then(|call| Some((call, call.operation()?))) else {
                return self.decoder.recorder.span(span, None);
            };
            let communication = Communication {
                sent: sent.number().unwrap_or(0),
                received: received.number().unwrap_or(0),
                request: call.request(request),
                ..self.communication(operation, reference(thread, handle, uid, span)?, root)?
            };
            self.decoder.recorder.span(span, Some(Fact::Communicates(communication)))
        })
    }

    fn read_others(&mut self, table: &str, database: &Database<'_>, damage: &mut Findings) -> Result<()> {
        let columns = ["start", "end", "globalTid", "textId", "requestHandle"];
        database.for_each(table, columns, damage, |[common @ .., request]| {
            let (span, call) = self.call(common)?;
            let fact = call.zip(request.integer()).and_then(|(call, handle)| match call.kind {
                MpiCall::Start => Some(Fact::Starts(handle as u64)),
                MpiCall::Test => Some(Fact::Tests(handle as u64)),
                kind => kind.completes_requests().then_some(Fact::Completes(handle as u64)),
            });
            self.decoder.recorder.span(span, fact)
        })
    }
}

fn reference(thread: Cell<'_>, handle: Cell<'_>, uid: Cell<'_>, span: Span) -> Result<Reference> {
    Ok(Reference {
        process: Pid::of(thread.required()?),
        handle: handle.integer(),
        uid: uid.integer(),
        time: span.begin,
    })
}

/// A rank is a C `int`, whether or not it is stored with its sign.
fn rank_in(cell: Cell<'_>) -> Option<i32> {
    cell.integer().map(|rank| rank as i32)
}
