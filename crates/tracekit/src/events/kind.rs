//! What an event can say.

use crate::{Communicator, Metric, Region, SourceLine, Value, Window};

/// What happened. Communication lies between the enter and the leave of the call that caused it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// A call began.
    Enter(&'a Region),
    /// The innermost call ended.
    Leave(&'a Region),
    /// The location is in this state of [`Definitions::states`](crate::Definitions::states) until the next such event; `None` is a gap.
    State(Option<u32>),
    /// A message was sent.
    Send(Transfer<'a>),
    /// A non-blocking receive with this request was posted.
    ReceivePosted(u64),
    /// A receive completed.
    Receive(Transfer<'a>),
    /// This request of a send or a collective completed.
    RequestCompleted(u64),
    /// This request was cancelled.
    RequestCancelled(u64),
    /// The location took part in a collective operation, or started a non-blocking one.
    #[non_exhaustive]
    Collective {
        /// The blocking call's name in lower case, without `MPI_`: `allreduce`.
        operation: &'static str,
        /// Among whom.
        communicator: &'a Communicator,
        /// The root's world rank. Paraver traces give it on the root alone.
        root: Option<u32>,
        /// What this rank sent.
        bytes_sent: u64,
        /// What this rank received.
        bytes_received: u64,
        /// Set for a non-blocking operation whose completion is recorded.
        request: Option<u64>,
    },
    /// A metric was sampled.
    Sample(&'a Metric, Value),
    /// The tracer began (`true`) or finished writing out its buffer.
    Flush(bool),
    /// Recording was switched on (`true`) or off.
    Tracing(bool),
    /// The thread is about to start a team.
    #[non_exhaustive]
    Fork {
        /// How many threads it asked for.
        threads: Option<u32>,
    },
    /// The team that the thread started has ended.
    Join,
    /// The thread began its part in this team. Like all ids of threads' events, it is unique within its process
    /// while it is in use.
    TeamBegin(u64),
    /// The thread's part in this team ended.
    TeamEnd(u64),
    /// The thread acquired a lock, or entered a critical section.
    LockAcquired(Lock),
    /// The thread released a lock.
    LockReleased(Lock),
    /// The task with this id was created.
    TaskCreate(u64),
    /// The task began. The enter of its region follows.
    TaskBegin(u64),
    /// The task ended.
    TaskEnd(u64),
    /// The task gave way to another. The leaves that follow only interrupt its calls.
    TaskSuspend(TaskSwitch),
    /// The task goes on. The enters that follow are its interrupted calls.
    TaskResume(TaskSwitch),
    /// The thread with this id was created.
    ThreadCreate(u64),
    /// The location began as the thread with this id.
    ThreadBegin(u64),
    /// The thread ended.
    ThreadEnd(u64),
    /// The open call has waited for the end of this thread.
    ThreadJoined(u64),
    /// The open call starts work on a GPU.
    #[non_exhaustive]
    Launch {
        /// The id that [`EventKind::Launched`] repeats. Launches without one pair with work in order.
        id: Option<u64>,
        /// The [`Location::thread`](crate::Location::thread) of the stream.
        stream: Option<u32>,
    },
    /// The open kernel or copy was started by the launch with this id.
    Launched(u64),
    /// The open call of a GPU stream copies or fills memory.
    #[non_exhaustive]
    Copy {
        /// `to-device`, `to-host`, `on-device`, `fill` or `unknown`.
        direction: &'static str,
        /// Its size.
        bytes: u64,
    },
    /// The open call waits only for the stream with this [`Location::thread`](crate::Location::thread).
    AwaitsStream(u32),
    /// The open call moves data to or from another rank's window.
    #[non_exhaustive]
    RemoteTransfer {
        /// `put`, `get` or `atomic`.
        operation: &'static str,
        /// The memory that it reaches.
        window: &'a Window,
        /// The world rank whose memory that is.
        target: u32,
        /// What went to the target.
        bytes_sent: u64,
        /// What came from it.
        bytes_received: u64,
        /// Set if its completion is recorded.
        request: Option<u64>,
    },
    /// A one-sided transfer is over.
    #[non_exhaustive]
    RemoteCompleted {
        /// As in the transfer.
        window: &'a Window,
        /// As in the transfer.
        request: u64,
    },
    /// The open call creates, frees or synchronises a window.
    #[non_exhaustive]
    WindowSynchronise {
        /// Which one.
        window: &'a Window,
        /// The world rank that it concerns, if it is one alone.
        peer: Option<u32>,
        /// The world ranks that it concerns, if it names a group.
        group: Option<&'a [u32]>,
        /// Whether it takes an exclusive lock.
        exclusive: bool,
    },
    /// The open call works on a file.
    #[non_exhaustive]
    FileAccess {
        /// `open`, `close`, `seek`, `read`, `write`, `other`, or the `completion` of a non-blocking operation.
        operation: &'static str,
        /// The file's name.
        file: Option<&'a str>,
        /// Tells the process's open files apart, like a descriptor.
        handle: Option<u64>,
        /// What was read or written.
        bytes: u64,
        /// Where in the file.
        offset: Option<u64>,
        /// Set for a non-blocking operation and its completion.
        request: Option<u64>,
    },
    /// Something here must precede the [`EventKind::FlowEnd`] with this id.
    FlowBegin(u64),
    /// See [`EventKind::FlowBegin`].
    FlowEnd(u64),
    /// One of the functions that make the next call. They come right before its enter, the innermost first.
    Caller(StackEntry<'a>),
    /// One of the functions that were running when the location was interrupted, the innermost first.
    StackSample(StackEntry<'a>),
    /// A named number that describes the innermost open call.
    NumberAttribute(&'a str, Value),
    /// A named text that describes the innermost open call.
    TextAttribute(&'a str, &'a str),
}

/// One end of a point-to-point message. [`Trace::messages`](crate::Trace::messages) pairs the ends.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transfer<'a> {
    /// The world rank of the other end.
    pub peer: u32,
    /// The world, in formats that record none.
    pub communicator: &'a Communicator,
    /// The message's tag.
    pub tag: i64,
    /// The size as this end recorded it.
    pub bytes: u64,
    /// Set for a non-blocking operation whose request is known.
    pub request: Option<u64>,
}

/// A lock, a mutex or a critical section, as it is acquired or released.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Lock {
    /// Unique within its process.
    pub id: u64,
    /// Counts the lock's acquisitions, if the trace does.
    pub order: Option<u32>,
}

/// A task that is suspended or resumed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct TaskSwitch {
    /// The task's id.
    pub task: u64,
    /// How many of its calls are open.
    pub calls: u32,
}

/// A function on a stack that the tracer unwound.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StackEntry<'a> {
    /// 0 for the innermost, with which each stack begins.
    pub level: u32,
    /// The function.
    pub function: &'a Region,
    /// Where in it the program was.
    pub source: Option<&'a SourceLine>,
}
