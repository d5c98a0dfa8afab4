//! Functions, calls and other parts of a program, and what each means.

use super::vocabulary;
use crate::MpiCall;

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Unique within the trace.
    pub name: String,
    pub role: RegionRole,
    pub paradigm: Paradigm,
    /// The source file and first line.
    pub source: Option<(String, u32)>,
    pub native: Option<NativeRole>,
}

impl Region {
    /// With the role and paradigm that the name implies.
    pub fn named(name: &str) -> Self {
        let (role, paradigm) = vocabulary::meaning_of(name);
        Self { name: name.to_owned(), role, paradigm, source: None, native: None }
    }

    /// The file and first line. Tracers give a library's calls a file such as `MPI` and no line, which is no place.
    pub fn place(&self) -> Option<(&str, u32)> {
        self.source.as_ref().filter(|(_, line)| *line > 0).map(|(file, line)| (file.as_str(), *line))
    }

    #[inline]
    pub fn mpi(&self) -> Option<MpiCall> {
        match self.role {
            RegionRole::Mpi(call) => Some(call),
            _ => None,
        }
    }
}

/// How the source format marked a region, so that a selection saved in that format marks it alike.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum NativeRole {
    Otf2 { role: u8, paradigm: u8 },
    Paraver { event_type: u32, value: u64 },
}

macro_rules! named_enum {
    (
        $(#[$doc:meta])* $type:ident {
            $($(#[$case_doc:meta])* $case:ident $text:literal,)*
            $(; $other:ident($inner:ty) $other_text:literal)?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Eq, PartialEq)]
        // With a byte of its own for the case, asking for one is a single comparison.
        #[repr(u8)]
        pub enum $type {
            $($(#[$case_doc])* $case,)*
            $($other($inner),)?
        }

        impl $type {
            /// The stable name that users see.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$case => $text,)*
                    $(Self::$other(_) => $other_text,)?
                }
            }

            /// The inverse of [`Self::name`], for the cases that hold nothing.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$case),)*
                    _ => None,
                }
            }
        }
    };
}

named_enum! {
    /// What a region does. It decides the [activity](crate::Activity) inside it, and the relations that it is part of.
    RegionRole {
        Function "function",
        /// Score-P's region around the whole program. It is in no call path.
        Program "program",
        /// A collective of a library other than MPI: an NCCL kernel, or a Gloo call.
        Collective "collective",
        /// A thread's part in a parallel construct, or the function outlined from one.
        Parallel "parallel",
        Loop "loop",
        Sections "sections",
        Section "section",
        Workshare "workshare",
        Single "single",
        SingleBlock "single-block",
        Master "master",
        Barrier "barrier",
        ImplicitBarrier "implicit-barrier",
        /// Waits for a critical section, whose body is a [`RegionRole::CriticalBlock`] or follows it.
        Critical "critical",
        CriticalBlock "critical-block",
        /// Waits for its turn, and then holds a [`RegionRole::OrderedBlock`].
        Ordered "ordered",
        OrderedBlock "ordered-block",
        Atomic "atomic",
        MemoryFlush "memory-flush",
        Lock "lock",
        /// Releases a lock, or signals a condition.
        Unlock "unlock",
        ConditionWait "condition-wait",
        Task "task",
        TaskCreate "task-create",
        TaskWait "task-wait",
        ThreadCreate "thread-create",
        ThreadJoin "thread-join",
        /// Other work of a thread runtime, such as forking a team or fetching a chunk.
        Scheduling "scheduling",
        /// A worker or a stream with nothing to do.
        Idle "idle",
        /// Work on a GPU stream. A function there counts as one too.
        Kernel "kernel",
        /// A copy or a fill on a GPU stream.
        Copy "copy",
        /// A label over other calls, such as a GPU's copy of a host's range. It is not work.
        Annotation "annotation",
        /// A host call that launches kernels.
        DeviceLaunch "device-launch",
        /// A host call that starts a copy or a fill, and perhaps waits for it.
        DeviceCopy "device-copy",
        /// A host call that waits for a device, a stream or an event.
        DeviceWait "device-wait",
        /// Any other call to a GPU's runtime or driver.
        DeviceCall "device-call",
        /// Reads or writes a file.
        FileIo "file-io",
        /// Opens, closes or seeks.
        FileMetadata "file-metadata",
        /// The tracer's own work.
        Overhead "overhead",
        /// Stands for time in which recording was off.
        Untraced "untraced",
        ; Mpi(MpiCall) "mpi"
    }
}

named_enum! {
    /// The programming model that a region belongs to.
    Paradigm {
        /// The program's own code.
        User "user",
        Mpi "mpi",
        OpenMp "openmp",
        Pthread "pthread",
        /// A task runtime such as OmpSs or nOS-V.
        Tasks "tasks",
        Cuda "cuda",
        Hip "hip",
        OpenCl "opencl",
        OpenAcc "openacc",
        Nccl "nccl",
        Gloo "gloo",
        /// The file functions of C and POSIX.
        Io "io",
        Tracer "tracer",
    }
}

impl RegionRole {
    /// Whether messages and collectives take their times from it.
    #[inline]
    pub fn communicates(self) -> bool {
        matches!(self, Self::Mpi(_) | Self::Collective)
    }
}
