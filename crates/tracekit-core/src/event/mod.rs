//! The events of the model.

mod batch;
mod hybrid;
mod name;
mod pack;
mod pack_hybrid;
mod stack;
mod value;

pub use batch::Batch;
pub use hybrid::{
    Attribute, AttributeValue, CopyDirection, DeviceEvent, FileAccess, FileOperation, OneSidedEvent, Peers,
    RemoteOperation, RemoteTransfer, ThreadEvent,
};
pub use name::EventName;
pub(crate) use pack::{COMPLETED, ENTER, FLUSH, LEAVE, POSTED, RECEIVE, REQUEST_WORDS, SEND, STATE, TRANSFER_WORDS};
pub use stack::{Stack, StackEntry};
pub use value::{Sample, Samples, Value};

use crate::{CollectiveOp, CommId, RegionId};

/// One end of a point-to-point message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer {
    /// The world rank of the other end.
    pub peer: u32,
    pub communicator: CommId,
    pub tag: i64,
    pub bytes: u64,
    /// Set for a non-blocking operation whose request is known. Unique among the location's open requests.
    pub request: Option<u64>,
    /// Set by formats that store messages already matched: both ends share it, and no other message has it.
    pub link: Option<u64>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Root {
    /// The operation has none, or the trace does not say.
    None,
    /// A world rank.
    Rank(u32),
    /// Another member: the format only flags the root itself.
    Elsewhere,
}

/// One rank's part in a collective operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collective {
    pub operation: CollectiveOp,
    pub communicator: CommId,
    pub root: Root,
    /// As the tracer recorded it.
    pub sent: u64,
    /// As the tracer recorded it.
    pub received: u64,
    /// What the replay and the writers use.
    pub payload: Payload,
    /// Set for a non-blocking operation whose completion is recorded.
    pub request: Option<u64>,
}

/// A rank's sizes in a collective, whatever the tracer: those of its buffers, as Extrae records them.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Payload {
    pub sent: u64,
    pub received: u64,
}

/// What happened. Communication events lie anywhere inside the call that caused them, whose bounds are their times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind<'a> {
    /// The location existed at this time. It stands for records that have no other counterpart.
    Mark,
    Enter(RegionId),
    Leave(RegionId),
    /// The location is in this state until the next such event; `None` is a gap. Numbered as in Extrae.
    State(Option<u32>),
    Send(Transfer),
    /// A non-blocking receive was posted. Its envelope comes with the [`EventKind::Receive`] of the same request.
    ReceivePosted(u64),
    /// A receive completed.
    Receive(Transfer),
    /// The request of a send or a collective completed.
    RequestCompleted(u64),
    RequestCancelled(u64),
    /// Inside the call that starts the operation, also for a non-blocking one.
    Collective(Collective),
    Samples(Samples<'a>),
    /// The tracer began (true) or finished writing out its buffer.
    Flush(bool),
    /// Recording was switched on (true) or off.
    Tracing(bool),
    Thread(ThreadEvent),
    Device(DeviceEvent),
    OneSided(OneSidedEvent),
    /// Inside the call that does it.
    File(FileAccess),
    /// Something here must precede the [`EventKind::FlowEnd`] with this id, which is unique in the trace.
    FlowBegin(u64),
    FlowEnd(u64),
    /// The functions that make the next call. It comes right before that call's enter.
    Callers(Stack<'a>),
    /// What the location was running when it was interrupted.
    StackSample(Stack<'a>),
    /// A fact about the innermost open call.
    Attribute(Attribute),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    /// Nanoseconds from the trace's zero.
    pub time: u64,
    pub kind: EventKind<'a>,
}
