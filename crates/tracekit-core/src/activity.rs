//! The one classification of time. States in Paraver, the efficiencies and the report's colours all come from it.

use crate::{Location, LocationKind, MpiCall, RegionRole, state};

/// What decides whether a location's time counts in efficiencies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Participation {
    pub has_calls: bool,
    /// Whether it spends any time [computing](Activity::Computing).
    pub computes: bool,
    /// Whether it makes a call of role [`RegionRole::Collective`].
    pub calls_library: bool,
}

impl Participation {
    /// Whether it is a thread that a library such as Gloo keeps for its collectives, which is no idle worker.
    pub fn is_helper(self, location: &Location) -> bool {
        location.kind == LocationKind::Thread && !location.is_master() && self.calls_library && !self.computes
    }

    /// The one rule: a CPU thread counts if it has calls or useful time, unless it is a helper or an overflow.
    pub fn is_counted(self, location: &Location) -> bool {
        let is_thread = location.kind == LocationKind::Thread && !location.is_overflow;
        is_thread && (self.has_calls || self.computes) && !self.is_helper(location)
    }
}

/// What a location is doing. [`crate::walker::CallStack`] follows it.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Activity {
    /// The only useful one. On a GPU stream, a kernel.
    Computing,
    /// In MPI, or in another library's collective.
    Communicating,
    /// At a barrier, or waiting for a lock, a condition, a task or a thread.
    ThreadSynchronisation,
    /// Forking, joining, scheduling, or creating tasks and threads.
    ThreadManagement,
    DeviceWait,
    /// On a host, launching, copying or otherwise calling a GPU's runtime. On a stream, a copy.
    Offloading,
    /// In a file operation, MPI's included.
    Io,
    /// A worker or a stream with nothing to do.
    Idle,
    /// The tracer's own work.
    Flushing,
    /// Recording is switched off.
    Untraced,
}

impl Activity {
    /// In the order of the discriminants.
    pub const ALL: [Self; 10] = [
        Self::Computing,
        Self::Communicating,
        Self::ThreadSynchronisation,
        Self::ThreadManagement,
        Self::DeviceWait,
        Self::Offloading,
        Self::Io,
        Self::Idle,
        Self::Flushing,
        Self::Untraced,
    ];

    /// The stable name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Computing => "computing",
            Self::Communicating => "mpi",
            Self::ThreadSynchronisation => "thread-synchronisation",
            Self::ThreadManagement => "thread-management",
            Self::DeviceWait => "device-wait",
            Self::Offloading => "offloading",
            Self::Io => "io",
            Self::Idle => "idle",
            Self::Flushing => "flushing",
            Self::Untraced => "untraced",
        }
    }

    /// The activity inside a region of that role, when it is entered from this one.
    #[inline(always)]
    pub fn entering(self, role: RegionRole) -> Self {
        match role {
            RegionRole::Mpi(MpiCall::File) => Self::Io,
            RegionRole::Mpi(_) => Self::Communicating,
            RegionRole::Function if self == Self::Computing => self,
            _ => self.entering_rare(role),
        }
    }

    fn entering_rare(self, role: RegionRole) -> Self {
        use RegionRole as Role;
        let is_in_library = matches!(self, Self::DeviceWait | Self::Offloading | Self::Io | Self::Flushing);
        match role {
            Role::Overhead => Self::Flushing,
            Role::Untraced => Self::Untraced,
            Role::Mpi(_) | Role::Collective => Self::Communicating,
            Role::Program | Role::Annotation => self,
            // What MPI does inside a call, such as locking or copying to a GPU, is still MPI.
            _ if self == Self::Communicating => self,
            Role::Function if is_in_library => self,
            Role::DeviceCall if self == Self::DeviceWait => self,
            // A task that runs inside a barrier is work again.
            Role::Function
            | Role::Parallel
            | Role::Loop
            | Role::Sections
            | Role::Section
            | Role::Workshare
            | Role::Single
            | Role::SingleBlock
            | Role::Master
            | Role::CriticalBlock
            | Role::OrderedBlock
            | Role::Task
            | Role::Kernel => Self::Computing,
            Role::Barrier
            | Role::ImplicitBarrier
            | Role::Critical
            | Role::Ordered
            | Role::Atomic
            | Role::MemoryFlush
            | Role::Lock
            | Role::Unlock
            | Role::ConditionWait
            | Role::TaskWait
            | Role::ThreadJoin => Self::ThreadSynchronisation,
            Role::TaskCreate | Role::ThreadCreate | Role::Scheduling => Self::ThreadManagement,
            Role::Idle => Self::Idle,
            Role::Copy | Role::DeviceLaunch | Role::DeviceCopy | Role::DeviceCall => Self::Offloading,
            Role::DeviceWait => Self::DeviceWait,
            Role::FileIo | Role::FileMetadata => Self::Io,
        }
    }

    /// In a trace that has states, they decide what is useful, as in BasicAnalysis. The calls then say what the rest
    /// is, where they can. `by_state` comes from [`Activity::of_state`].
    #[inline(always)]
    pub fn in_state(self, by_state: Self) -> Self {
        match (by_state, self) {
            (Self::Computing | Self::Untraced, _) | (_, Self::Computing | Self::Idle) => by_state,
            _ => self,
        }
    }

    /// What a state means by itself. Extrae writes no line for an idle thread.
    #[inline]
    pub fn of_state(state: Option<u32>) -> Self {
        match state.unwrap_or(state::IDLE) {
            state::RUNNING => Self::Computing,
            state::WAITING_FOR_MESSAGE
            | state::BLOCKING_SEND
            | state::TEST_OR_PROBE
            | state::WAIT
            | state::IMMEDIATE_SEND
            | state::IMMEDIATE_RECEIVE
            | state::GROUP_COMMUNICATION
            | state::SEND_RECEIVE => Self::Communicating,
            state::SYNCHRONIZATION | state::BLOCKED => Self::ThreadSynchronisation,
            state::SCHEDULING => Self::ThreadManagement,
            state::IO => Self::Io,
            state::TRACING_DISABLED => Self::Untraced,
            state::OVERHEAD => Self::Flushing,
            state::MEMORY_TRANSFER
            | state::ALLOCATING_MEMORY
            | state::FREEING_MEMORY
            | state::CONFIGURING_ACCELERATOR
            | state::STREAM_REGISTRATION => Self::Offloading,
            _ => Self::Idle,
        }
    }
}
