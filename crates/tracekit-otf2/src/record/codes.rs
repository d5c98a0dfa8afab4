//! The values of OTF2's enumerations that tracekit gives a meaning to. Records keep the others as they are.

pub mod value_type {
    pub const UINT8: u8 = 1;
    pub const UINT16: u8 = 2;
    pub const UINT32: u8 = 3;
    pub const UINT64: u8 = 4;
    pub const INT8: u8 = 5;
    pub const INT16: u8 = 6;
    pub const INT32: u8 = 7;
    pub const INT64: u8 = 8;
    pub const FLOAT: u8 = 9;
    pub const DOUBLE: u8 = 10;
    /// The first of the references.
    pub const STRING: u8 = 11;
    pub const LOCATION: u8 = 13;
    pub const SOURCE_CODE_LOCATION: u8 = 20;
    pub const CALLING_CONTEXT: u8 = 21;
    /// The last of the references.
    pub const LOCATION_GROUP: u8 = 25;
}

pub mod mapping {
    pub const STRING: u8 = 0;
    pub const ATTRIBUTE: u8 = 1;
    pub const LOCATION: u8 = 2;
    pub const REGION: u8 = 3;
    pub const GROUP: u8 = 4;
    pub const METRIC: u8 = 5;
    pub const COMM: u8 = 6;
    pub const PARAMETER: u8 = 7;
    pub const RMA_WIN: u8 = 8;
    pub const SOURCE_CODE_LOCATION: u8 = 9;
    pub const CALLING_CONTEXT: u8 = 10;
    pub const INTERRUPT_GENERATOR: u8 = 11;
    pub const IO_FILE: u8 = 12;
    pub const IO_HANDLE: u8 = 13;
}

pub mod paradigm {
    pub const UNKNOWN: u8 = 0;
    pub const USER: u8 = 1;
    pub const COMPILER: u8 = 2;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT_SYSTEM: u8 = 6;
    pub const PTHREAD: u8 = 7;
    pub const OMPSS: u8 = 9;
    pub const HARDWARE: u8 = 10;
    pub const SHMEM: u8 = 13;
    pub const WINTHREAD: u8 = 14;
    pub const TBBTHREAD: u8 = 17;
    pub const OPENACC: u8 = 18;
    pub const OPENCL: u8 = 19;
    pub const MTAPI: u8 = 20;
    pub const SAMPLING: u8 = 21;
    pub const NONE: u8 = 22;
    pub const HIP: u8 = 23;
    pub const KOKKOS: u8 = 24;
    pub const OPENMP_TARGET: u8 = 25;
}

pub mod paradigm_class {
    pub const PROCESS: u8 = 0;
    pub const FORK_JOIN: u8 = 1;
    pub const CREATE_WAIT: u8 = 2;
    pub const ACCELERATOR: u8 = 3;
}

pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const LOOP: u8 = 3;
    pub const PARALLEL: u8 = 5;
    pub const SECTIONS: u8 = 6;
    pub const SECTION: u8 = 7;
    pub const WORKSHARE: u8 = 8;
    pub const SINGLE: u8 = 9;
    pub const SINGLE_BLOCK: u8 = 10;
    pub const MASTER: u8 = 11;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BLOCK: u8 = 13;
    pub const ATOMIC: u8 = 14;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const FLUSH: u8 = 17;
    pub const ORDERED: u8 = 18;
    pub const ORDERED_BLOCK: u8 = 19;
    pub const TASK: u8 = 20;
    pub const TASK_CREATE: u8 = 21;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const RMA: u8 = 29;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
    pub const THREAD_CREATE: u8 = 32;
    pub const THREAD_WAIT: u8 = 33;
    pub const TASK_UNTIED: u8 = 34;
    pub const ALLOCATE: u8 = 35;
    pub const REALLOCATE: u8 = 37;
    pub const FILE_IO_METADATA: u8 = 38;
    pub const KERNEL: u8 = 40;
}

pub mod location_type {
    pub const CPU_THREAD: u8 = 1;
    pub const ACCELERATOR_STREAM: u8 = 2;
    pub const METRIC: u8 = 3;
}

pub mod location_group_type {
    pub const PROCESS: u8 = 1;
}

pub mod domain {
    pub const MACHINE: u8 = 0;
    /// A host. Greater values are parts of one.
    pub const SHARED_MEMORY: u8 = 1;
}

pub mod group {
    pub const COMM_LOCATIONS: u8 = 4;
    pub const COMM_GROUP: u8 = 5;
    pub const COMM_SELF: u8 = 6;
    pub const COMM_LOCATION_GROUPS: u8 = 7;

    /// Each MPI group type, and its value before version 1.2.
    pub const OLD_TYPES: [(u8, u8); 3] = [(COMM_GROUP, 4), (COMM_SELF, 5), (COMM_LOCATIONS, 6)];

    /// The flag that says that events carry world ranks.
    pub const GLOBAL_MEMBERS: u32 = 1;
}

pub mod metric {
    pub const TYPE_OTHER: u8 = 0;
    pub const TYPE_PAPI: u8 = 1;

    pub const ACCUMULATED_START: u8 = 0;
    pub const ABSOLUTE_POINT: u8 = 17;
    pub const ACCUMULATED_LAST: u8 = 32;
    pub const ABSOLUTE_NEXT: u8 = 49;

    pub const BASE_BINARY: u8 = 0;
    pub const BASE_DECIMAL: u8 = 1;

    pub const ASYNCHRONOUS: u8 = 2;

    /// The class is only a pattern for its instances.
    pub const RECORDED_BY_INSTANCES: u8 = 1;
    pub const RECORDED_BY_CPU: u8 = 2;

    pub const SCOPE_LOCATION: u8 = 0;
    pub const SCOPE_LOCATION_GROUP: u8 = 1;
    pub const SCOPE_SYSTEM_TREE_NODE: u8 = 2;
}

pub mod parameter_type {
    pub const STRING: u8 = 0;
    pub const INT64: u8 = 1;
    pub const UINT64: u8 = 2;
}

pub mod lock_type {
    pub const EXCLUSIVE: u8 = 0;
    pub const SHARED: u8 = 1;
}

pub mod io {
    pub const READ: u8 = 0;
    pub const WRITE: u8 = 1;
    pub const FLUSH: u8 = 2;

    pub const NON_BLOCKING: u32 = 1;
    pub const COLLECTIVE: u32 = 2;

    pub const READ_AND_WRITE: u8 = 2;
    pub const SEEK_FROM_START: u8 = 0;

    pub const CLASS_SERIAL: u8 = 0;
    pub const CLASS_PARALLEL: u8 = 1;
}

pub mod one_sided {
    pub const ACCUMULATE: u8 = 0;
    pub const FETCH_AND_ACCUMULATE: u8 = 7;

    pub const SYNCHRONISES_PROCESSES: u32 = 1;
    pub const SYNCHRONISES_MEMORY: u32 = 2;
}

pub mod measurement {
    pub const ON: u8 = 1;
    pub const OFF: u8 = 2;
}

pub mod collective {
    use tracekit_core::CollectiveOp::{self, *};

    /// On an intercommunicator, this rank is the root.
    pub const ROOT_SELF: u32 = u32::MAX - 1;
    /// On an intercommunicator, another rank of this group is the root.
    pub const ROOT_THIS_GROUP: u32 = u32::MAX - 2;

    pub const BARRIER: u8 = 0;
    pub const CREATE_HANDLE: u8 = 17;
    pub const DESTROY_HANDLE: u8 = 18;

    /// By OTF2's value. The values after these create and destroy handles.
    pub const OPERATIONS: [CollectiveOp; 17] = [
        Barrier,
        Bcast,
        Gather,
        Gatherv,
        Scatter,
        Scatterv,
        Allgather,
        Allgatherv,
        Alltoall,
        Alltoallv,
        Alltoallw,
        Allreduce,
        Reduce,
        ReduceScatter,
        Scan,
        Exscan,
        ReduceScatterBlock,
    ];
}
