//! The events of threads, GPUs, one-sided calls and files.
//!
//! They add ids and sizes to calls. Barriers, ordered blocks and waits for a device need none: their regions' roles
//! say enough. So do those of parallel regions and launches, in a trace that has no events for them.

use crate::{GroupId, TextId, Value, WindowId};

/// Every id is unique within its process, for as long as it is in use.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ThreadEvent {
    /// Before the forking thread's own [`ThreadEvent::TeamBegin`]. `threads` is 0 if the trace does not say.
    Fork {
        threads: u32,
    },
    /// After the forking thread's own [`ThreadEvent::TeamEnd`].
    Join,
    /// Each member has one, around its parallel region. Teams that never run at the same time may share an id.
    TeamBegin(u64),
    TeamEnd(u64),
    /// Inside the call that waited for the lock. `order` counts the lock's acquisitions, if the trace does.
    Acquire {
        lock: u64,
        order: Option<u32>,
    },
    Release {
        lock: u64,
        order: Option<u32>,
    },
    TaskCreate(u64),
    /// Before the task's region is entered.
    TaskBegin(u64),
    /// After its region is left.
    TaskEnd(u64),
    /// The task gives way to one that does not nest in it. The next `calls` leaves only interrupt its calls.
    TaskSuspend {
        task: u64,
        calls: u32,
    },
    /// The next `calls` enters go on with the task's interrupted calls, and are not new ones.
    TaskResume {
        task: u64,
        calls: u32,
    },
    /// Inside the call that creates a thread.
    Create(u64),
    /// On the new thread.
    Begin(u64),
    End(u64),
    /// Inside the call that waited for the thread's end.
    Joined(u64),
}

impl ThreadEvent {
    /// The id of the team, lock, task or thread.
    pub fn id(self) -> Option<u64> {
        match self {
            Self::Fork { .. } | Self::Join => None,
            Self::Acquire { lock: id, .. }
            | Self::Release { lock: id, .. }
            | Self::TaskSuspend { task: id, .. }
            | Self::TaskResume { task: id, .. }
            | Self::TeamBegin(id)
            | Self::TeamEnd(id)
            | Self::TaskCreate(id)
            | Self::TaskBegin(id)
            | Self::TaskEnd(id)
            | Self::Create(id)
            | Self::Begin(id)
            | Self::End(id)
            | Self::Joined(id) => Some(id),
        }
    }

    /// The threads of a fork, the order of an acquisition, or the calls of a suspended task.
    pub fn count(self) -> Option<u32> {
        match self {
            Self::Fork { threads } => (threads > 0).then_some(threads),
            Self::Acquire { order, .. } | Self::Release { order, .. } => order,
            Self::TaskSuspend { calls, .. } | Self::TaskResume { calls, .. } => Some(calls),
            Self::Join
            | Self::TeamBegin(_)
            | Self::TeamEnd(_)
            | Self::TaskCreate(_)
            | Self::TaskBegin(_)
            | Self::TaskEnd(_)
            | Self::Create(_)
            | Self::Begin(_)
            | Self::End(_)
            | Self::Joined(_) => None,
        }
    }
}

/// A `stream` is a [`crate::Location::thread`] of the same process.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DeviceEvent {
    /// Inside the host call that starts kernels or copies. Launches without an id pair with work in order.
    Launch { id: Option<u64>, stream: Option<u32> },
    /// Inside a kernel or a copy: the id of its launch, which is unique within the process.
    Launched(u64),
    /// Inside a region of role [`crate::RegionRole::Copy`].
    Copy { direction: CopyDirection, bytes: u64 },
    /// Inside a host call that waits for this stream alone.
    Awaits { stream: u32 },
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum CopyDirection {
    ToDevice,
    ToHost,
    /// Within a device, or between two.
    OnDevice,
    Fill,
    Unknown,
}

impl CopyDirection {
    /// In the order of the discriminants.
    pub const ALL: [Self; 5] = [Self::ToDevice, Self::ToHost, Self::OnDevice, Self::Fill, Self::Unknown];

    /// The stable name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::ToDevice => "to-device",
            Self::ToHost => "to-host",
            Self::OnDevice => "on-device",
            Self::Fill => "fill",
            Self::Unknown => "unknown",
        }
    }

    /// The name of the region of a copy that the trace leaves unnamed.
    pub fn region_name(self) -> &'static str {
        match self {
            Self::ToDevice => "Memcpy HtoD",
            Self::ToHost => "Memcpy DtoH",
            Self::OnDevice => "Memcpy DtoD",
            Self::Fill => "Memset",
            Self::Unknown => "Memcpy",
        }
    }
}

/// Each lies inside its MPI call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum OneSidedEvent {
    Transfer(RemoteTransfer),
    /// The transfer with this request is over.
    Completed {
        window: WindowId,
        request: u64,
    },
    /// What a call that creates, frees, fences, posts, starts, completes, waits, locks or unlocks applies to.
    /// Without it, the call is taken to concern the world.
    Synchronise {
        window: WindowId,
        peers: Peers,
        exclusive: bool,
    },
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct RemoteTransfer {
    pub window: WindowId,
    pub operation: RemoteOperation,
    /// A world rank.
    pub target: u32,
    pub sent: u64,
    pub received: u64,
    pub request: Option<u64>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum RemoteOperation {
    Put,
    Get,
    Atomic,
}

impl RemoteOperation {
    /// In the order of the discriminants.
    pub const ALL: [Self; 3] = [Self::Put, Self::Get, Self::Atomic];

    /// The stable name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::Get => "get",
            Self::Atomic => "atomic",
        }
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Peers {
    /// The window's ranks, or some that the trace does not name.
    All,
    /// A world rank.
    Rank(u32),
    Group(GroupId),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct FileAccess {
    pub operation: FileOperation,
    /// The file's name.
    pub file: Option<TextId>,
    /// Tells the process's open files apart, like a descriptor.
    pub handle: Option<u64>,
    /// What was read or written, or asked for if the trace has no more.
    pub bytes: u64,
    pub offset: Option<u64>,
    /// Set for a non-blocking operation, and for its [`FileOperation::Completion`].
    pub request: Option<u64>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FileOperation {
    Open,
    Close,
    Seek,
    Read,
    Write,
    /// Flushes, deletes or locks.
    Other,
    /// Ends a non-blocking operation, whose bytes have been counted.
    Completion,
}

impl FileOperation {
    /// In the order of the discriminants.
    pub const ALL: [Self; 7] =
        [Self::Open, Self::Close, Self::Seek, Self::Read, Self::Write, Self::Other, Self::Completion];

    /// The stable name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Close => "close",
            Self::Seek => "seek",
            Self::Read => "read",
            Self::Write => "write",
            Self::Other => "other",
            Self::Completion => "completion",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attribute {
    pub name: TextId,
    pub value: AttributeValue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttributeValue {
    Number(Value),
    Text(TextId),
}
