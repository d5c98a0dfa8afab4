//! The numbers that Extrae gives to states, event types and calls.

use std::ops::Range;
use std::sync::LazyLock;

use tracekit_core::{CollectiveOp, MetricKind, MpiCall};

pub(crate) mod state {
    pub(crate) use tracekit_core::state::*;

    #[rustfmt::skip]
    pub(crate) const NAMES: [&str; 34] = [
        "Idle", "Running", "Not created", "Waiting a message", "Blocking Send", "Synchronization", "Test/Probe",
        "Scheduling and Fork/Join", "Wait/WaitAll", "Blocked", "Immediate Send", "Immediate Receive", "I/O",
        "Group Communication", "Tracing Disabled", "Others", "Send Receive", "Memory transfer", "Profiling",
        "On-line analysis", "Remote memory access", "Atomic memory operation", "Memory ordering operation",
        "Distributed locking", "Overhead", "One-sided op", "Startup latency", "Waiting links", "Data copy", "RTT",
        "Allocating memory", "Freeing memory", "Configuring accelerator", "Stream Registration",
    ];

    #[rustfmt::skip]
    pub(crate) const COLOURS: [[u8; 3]; 18] = [
        [117, 195, 255], [0, 0, 255], [255, 255, 255], [255, 0, 0], [255, 0, 174], [179, 0, 0], [0, 255, 0],
        [255, 255, 0], [235, 0, 0], [0, 162, 0], [255, 0, 255], [100, 100, 177], [172, 174, 41], [255, 144, 26],
        [2, 255, 177], [192, 224, 0], [66, 66, 66], [255, 0, 96],
    ];
}

pub(crate) const APPLICATION: u32 = 40_000_001;
pub(crate) const FLUSH: u32 = 40_000_003;
pub(crate) const IO_CALL: u32 = 40_000_004;
pub(crate) const IO_DESCRIPTOR: u32 = 40_000_010;
pub(crate) const IO_BYTES: u32 = 40_000_011;
pub(crate) const TRACING: u32 = 40_000_012;
pub(crate) const TRACING_MODE: u32 = 40_000_018;
pub(crate) const FILE_NAME: u32 = 40_000_059;
pub(crate) const COUNTER_SET: u32 = 41_999_999;
pub(crate) const MPI_POINT_TO_POINT: u32 = 50_000_001;
pub(crate) const MPI_COLLECTIVE: u32 = 50_000_002;
pub(crate) const MPI_OTHER: u32 = 50_000_003;
pub(crate) const MPI_ONE_SIDED: u32 = 50_000_004;
pub(crate) const MPI_IO: u32 = 50_000_005;
pub(crate) const MPI_IO_BYTES: u32 = 50_000_110;
pub(crate) const REMOTE_BYTES: u32 = 50_001_000;
pub(crate) const REMOTE_TARGET: u32 = 50_001_001;
pub(crate) const COLLECTIVE_SENT: u32 = 50_100_001;
pub(crate) const COLLECTIVE_RECEIVED: u32 = 50_100_002;
pub(crate) const COLLECTIVE_ROOT: u32 = 50_100_003;
pub(crate) const COLLECTIVE_COMMUNICATOR: u32 = 50_100_004;
pub(crate) const OPENMP_PARALLEL: u32 = 60_000_001;
pub(crate) const OPENMP_WORKSHARING: u32 = 60_000_002;
pub(crate) const OPENMP_BARRIER: u32 = 60_000_005;
pub(crate) const OPENMP_LOCK: u32 = 60_000_006;
pub(crate) const OPENMP_WORKSHARING_END: u32 = 60_000_016;
pub(crate) const OPENMP_FUNCTION: u32 = 60_000_018;
pub(crate) const USER_FUNCTION: u32 = 60_000_019;
pub(crate) const PTHREAD_FUNCTION: u32 = 60_000_020;
pub(crate) const OPENMP_TASKWAIT: u32 = 60_000_022;
pub(crate) const OPENMP_TASK_FUNCTION: u32 = 60_000_023;
pub(crate) const OPENMP_TASK_CREATION: u32 = 60_000_024;
pub(crate) const OPENMP_TASK_ID: u32 = 60_000_028;
pub(crate) const OPENMP_LOCK_NAME: u32 = 60_000_032;
pub(crate) const OPENMP_ORDERED: u32 = 60_000_033;
pub(crate) const PTHREAD_CALL: u32 = 61_000_000;
pub(crate) const CUDA_CALL: u32 = 63_000_000;
pub(crate) const CUDA_COPY: u32 = 63_000_001;
pub(crate) const CUDA_BYTES: u32 = 63_000_004;
pub(crate) const CUDA_KERNEL: u32 = 63_000_006;
pub(crate) const CUDA_STREAM: u32 = 63_000_008;
/// Extrae 3's types, which Paraver's older views still use.
pub(crate) const EARLY_CUDA_BYTES: u32 = 63_000_002;
pub(crate) const EARLY_CUDA_KERNEL: u32 = 63_000_019;
pub(crate) const HIP_CALL: u32 = 63_500_000;
pub(crate) const HIP_COPY: u32 = 63_500_001;
pub(crate) const HIP_KERNEL: u32 = 63_500_006;
pub(crate) const OPENCL_CALL: u32 = 64_000_000;
pub(crate) const OPENCL_QUEUE_CALL: u32 = 64_100_000;
pub(crate) const OPENCL_KERNEL: u32 = 64_200_000;
pub(crate) const TASKS_CREATED: u32 = 65_000_000;
pub(crate) const TASKS_EXECUTED: u32 = 65_000_001;
pub(crate) const OPENACC_CALL: u32 = 66_000_000;
pub(crate) const OPENACC_LAUNCH: u32 = 66_000_002;
/// Extrae has no type that names a POSIX lock, so these two are tracekit's.
pub(crate) const LOCK_ACQUIRED: u32 = 990_000_001;
pub(crate) const LOCK_RELEASED: u32 = 990_000_002;
/// Nor has it one for a collective of NCCL or Gloo. This one has the operation, counted from 1 in the model's order,
/// and the next four what [`COLLECTIVE_SENT`] and its successors have for MPI.
pub(crate) const LIBRARY_OPERATION: u32 = 990_000_010;
pub(crate) const LIBRARY_SENT: u32 = LIBRARY_OPERATION + 1;
pub(crate) const LIBRARY_RECEIVED: u32 = LIBRARY_OPERATION + 2;
pub(crate) const LIBRARY_ROOT: u32 = LIBRARY_OPERATION + 3;
pub(crate) const LIBRARY_COMMUNICATOR: u32 = LIBRARY_OPERATION + 4;
/// Of the newer OpenMP libraries.
pub(crate) const NEW_OPENMP_FUNCTION: u32 = 60_012;
pub(crate) const NEW_OPENMP_TASK_FUNCTION: u32 = 60_018;

/// Each of these is followed by the types of the deeper levels. Callers count from 1, and samples from 0.
pub(crate) const CALLER: u32 = 70_000_000;
pub(crate) const CALLER_LINE: u32 = 80_000_000;
pub(crate) const SAMPLED: u32 = 30_000_000;
pub(crate) const SAMPLED_LINE: u32 = 30_000_100;
pub(crate) const STACK_LEVELS: u32 = 100;

/// What is added to the type of a function to get that of its source line.
pub(crate) const TO_LINE: u32 = 100;
/// The value of [`TRACING_MODE`] for bursts.
pub(crate) const BURSTS: u64 = 2;
/// The value of [`OPENMP_WORKSHARING_END`] for a construct with no barrier.
pub(crate) const NOWAIT: u64 = 2;
/// The value of [`OPENMP_PARALLEL`] for a parallel region.
pub(crate) const PARALLEL_REGION: u64 = 3;
/// The value of [`PTHREAD_FUNCTION`] where the routine is a user function too, and named by that.
pub(crate) const ANY_ROUTINE: u64 = 1;
/// The values of callers and sampled functions begin here. Lower ones stand for what is unresolved.
pub(crate) const FIRST_RESOLVED: u64 = 3;
/// The tags of a process's lines between host and GPU rise from here.
pub(crate) const FIRST_LAUNCH_TAG: i64 = 49_370;
/// The tag of a line from a task's creation to its execution.
pub(crate) const TASK_TAG: i64 = 60_000_000;

pub(crate) fn is_mpi(event_type: u32) -> bool {
    (MPI_POINT_TO_POINT..=MPI_IO).contains(&event_type)
}

/// The type of a function's source line is its own plus 100 or, in newer libraries, plus 1.
pub(crate) fn is_line_of(event_type: u32, function_type: u32) -> bool {
    matches!(event_type.checked_sub(function_type), Some(1 | TO_LINE))
}

/// Whether it is a type of MPI calls, or that of user functions.
pub(crate) fn is_plain_call(event_type: u32) -> bool {
    is_mpi(event_type) || event_type == USER_FUNCTION
}

/// The values of [`OPENMP_LOCK`].
pub(crate) mod lock {
    pub(crate) const FREE: u64 = 0;
    pub(crate) const ASKING: u64 = 3;
    pub(crate) const RELEASING: u64 = 5;
    pub(crate) const HELD: u64 = 6;
}

pub(crate) const PAPI_PRESETS: Range<u32> = 42_000_000..43_000_000;
const PAPI_TOTALS: Range<u32> = 43_000_000..44_000_000;
pub(crate) const NATIVE_COUNTERS: Range<u32> = 44_000_000..45_000_000;
/// Below 46000100 lie memory statistics, which are not increments.
const UNCORE_COUNTERS: Range<u32> = 46_000_100..47_000_000;
/// Extrae has no types for other tools' metrics, so these two ranges are tracekit's.
pub(crate) const LEVELS: Range<u32> = 950_000_000..970_000_000;
pub(crate) const OTHER_TYPES: Range<u32> = 970_000_000..990_000_000;

pub(crate) fn metric_kind(event_type: u32) -> MetricKind {
    match event_type {
        _ if [PAPI_PRESETS, NATIVE_COUNTERS, UNCORE_COUNTERS].iter().any(|range| range.contains(&event_type)) => {
            MetricKind::Increment
        }
        _ if PAPI_TOTALS.contains(&event_type) => MetricKind::Total,
        _ if LEVELS.contains(&event_type) => MetricKind::Level,
        _ => MetricKind::Typed,
    }
}

/// In the order of PAPI's preset codes.
const PAPI_NAMES: &str = "L1_DCM L1_ICM L2_DCM L2_ICM L3_DCM L3_ICM L1_TCM L2_TCM L3_TCM CA_SNP CA_SHR CA_CLN CA_INV \
    CA_ITV L3_LDM L3_STM BRU_IDL FXU_IDL FPU_IDL LSU_IDL TLB_DM TLB_IM TLB_TL L1_LDM L1_STM L2_LDM L2_STM BTAC_M \
    PRF_DM L3_DCH TLB_SD CSR_FAL CSR_SUC CSR_TOT MEM_SCY MEM_RCY MEM_WCY STL_ICY FUL_ICY STL_CCY FUL_CCY HW_INT \
    BR_UCN BR_CN BR_TKN BR_NTK BR_MSP BR_PRC FMA_INS TOT_IIS TOT_INS INT_INS FP_INS LD_INS SR_INS BR_INS VEC_INS \
    RES_STL FP_STAL TOT_CYC LST_INS SYC_INS L1_DCH L2_DCH L1_DCA L2_DCA L3_DCA L1_DCR L2_DCR L3_DCR L1_DCW L2_DCW \
    L3_DCW L1_ICH L2_ICH L3_ICH L1_ICA L2_ICA L3_ICA L1_ICR L2_ICR L3_ICR L1_ICW L2_ICW L3_ICW L1_TCH L2_TCH L3_TCH \
    L1_TCA L2_TCA L3_TCA L1_TCR L2_TCR L3_TCR L1_TCW L2_TCW L3_TCW FML_INS FAD_INS FDV_INS FSQ_INS FNV_INS FP_OPS \
    SP_OPS DP_OPS VEC_SP VEC_DP REF_CYC";

pub(crate) fn papi_type(name: &str) -> Option<u32> {
    let preset = name.strip_prefix("PAPI_")?;
    PAPI_NAMES.split(' ').position(|known| known == preset).map(|code| PAPI_PRESETS.start + code as u32)
}

pub(crate) fn papi_name(event_type: u32) -> Option<String> {
    let code = event_type.checked_sub(PAPI_PRESETS.start)?;
    PAPI_NAMES.split(' ').nth(code as usize).map(|preset| format!("PAPI_{preset}"))
}

/// An MPI call as Extrae numbers it. Values are unique across the five types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MpiNumber {
    pub(crate) value: u32,
    pub(crate) name: &'static str,
    pub(crate) event_type: u32,
    pub(crate) state: u32,
}

/// By value, from 1 with no gaps.
pub(crate) static MPI_NUMBERS: LazyLock<Vec<MpiNumber>> = LazyLock::new(|| {
    let parse = |line: &'static str| {
        let mut fields = line.split('\t');
        let (value, name) = (fields.next()?.parse().ok()?, fields.next()?);
        Some(MpiNumber { value, name, event_type: fields.next()?.parse().ok()?, state: fields.next()?.parse().ok()? })
    };
    include_str!("mpi-calls.tsv").lines().filter_map(parse).collect()
});

pub(crate) fn mpi_by_value(value: u64) -> Option<MpiNumber> {
    MPI_NUMBERS.get(usize::try_from(value).ok()?.checked_sub(1)?).copied()
}

pub(crate) fn mpi_by_name(name: &str) -> Option<MpiNumber> {
    let stem = MpiCall::stem(name)?;
    let stem = if stem == "init_thread" { "init" } else { &stem };
    MPI_NUMBERS.iter().find(|number| number.name["MPI_".len()..].eq_ignore_ascii_case(stem)).copied()
}

/// The state that Extrae is in during an MPI call.
pub(crate) fn mpi_state(name: &str, call: MpiCall) -> u32 {
    match (mpi_by_name(name), call) {
        (Some(number), _) => number.state,
        (None, MpiCall::File) => state::IO,
        (None, MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_)) => state::GROUP_COMMUNICATION,
        (None, _) => state::OTHERS,
    }
}

pub(crate) fn is_counter(event_type: u32) -> bool {
    matches!(metric_kind(event_type), MetricKind::Total | MetricKind::Increment)
}

/// The operation of an obsolete type-4 record, which uses Dimemas' numbers.
pub(crate) fn obsolete_operation(number: u64) -> Option<CollectiveOp> {
    use CollectiveOp::*;
    #[rustfmt::skip]
    const OPERATIONS: [CollectiveOp; 16] = [
        Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Reduce,
        Allreduce, ReduceScatter, ReduceScatterBlock, Scan, Alltoallw,
    ];
    OPERATIONS.get(usize::try_from(number).ok()?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_agree_with_numbers_seen_in_extrae_traces() {
        assert!(MPI_NUMBERS.iter().zip(1..).all(|(number, value)| number.value == value));
        assert_eq!(MPI_NUMBERS.len(), 215);
        assert_eq!(mpi_by_name("mpi_init_thread_").map(|number| number.value), Some(31));
        assert_eq!(["PAPI_TOT_INS", "PAPI_TOT_CYC"].map(papi_type), [Some(42_000_050), Some(42_000_059)]);
    }
}
