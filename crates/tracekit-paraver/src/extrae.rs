//! The numbers that Extrae gives to states, event types and calls.

use std::ops::Range;
use std::sync::LazyLock;

use tracekit_core::{CollectiveOp, MetricKind, MpiCall};

pub(crate) mod state {
    pub(crate) use tracekit_core::legacy_activity::RUNNING;

    pub(crate) const NOT_CREATED: u32 = 2;
    pub(crate) const SYNCHRONIZATION: u32 = 5;
    pub(crate) const IO: u32 = 12;
    pub(crate) const GROUP_COMMUNICATION: u32 = 13;
    pub(crate) const TRACING_DISABLED: u32 = 14;
    pub(crate) const OTHERS: u32 = 15;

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
pub(crate) const TRACING: u32 = 40_000_012;
pub(crate) const COUNTER_SET: u32 = 41_999_999;
pub(crate) const MPI_POINT_TO_POINT: u32 = 50_000_001;
pub(crate) const MPI_COLLECTIVE: u32 = 50_000_002;
pub(crate) const MPI_OTHER: u32 = 50_000_003;
pub(crate) const MPI_ONE_SIDED: u32 = 50_000_004;
pub(crate) const MPI_IO: u32 = 50_000_005;
pub(crate) const COLLECTIVE_SENT: u32 = 50_100_001;
pub(crate) const COLLECTIVE_RECEIVED: u32 = 50_100_002;
pub(crate) const COLLECTIVE_ROOT: u32 = 50_100_003;
pub(crate) const COLLECTIVE_COMMUNICATOR: u32 = 50_100_004;
pub(crate) const OPENMP_PARALLEL: u32 = 60_000_001;
pub(crate) const OPENMP_BARRIER: u32 = 60_000_005;
pub(crate) const OPENMP_FUNCTION: u32 = 60_000_018;
pub(crate) const USER_FUNCTION: u32 = 60_000_019;
pub(crate) const PTHREAD_FUNCTION: u32 = 60_000_020;
pub(crate) const OPENMP_TASK_FUNCTION: u32 = 60_000_023;
pub(crate) const CUDA_CALL: u32 = 63_000_000;

/// The value of [`OPENMP_PARALLEL`] for a parallel region.
pub(crate) const PARALLEL_REGION: u32 = 3;

/// The types whose values open a call and whose 0 closes it. The five MPI types come first.
pub(crate) const CALL_TYPES: [u32; 9] = [
    MPI_POINT_TO_POINT,
    MPI_COLLECTIVE,
    MPI_OTHER,
    MPI_ONE_SIDED,
    MPI_IO,
    OPENMP_FUNCTION,
    USER_FUNCTION,
    PTHREAD_FUNCTION,
    OPENMP_TASK_FUNCTION,
];

pub(crate) fn is_mpi(event_type: u32) -> bool {
    (MPI_POINT_TO_POINT..=MPI_IO).contains(&event_type)
}

/// The position in [`CALL_TYPES`].
#[inline(always)]
pub(crate) fn call_type_index(event_type: u32) -> Option<usize> {
    match event_type {
        MPI_POINT_TO_POINT..=MPI_IO => Some((event_type - MPI_POINT_TO_POINT) as usize),
        OPENMP_FUNCTION..=PTHREAD_FUNCTION => Some((event_type - OPENMP_FUNCTION) as usize + 5),
        OPENMP_TASK_FUNCTION => Some(8),
        _ => None,
    }
}

/// Whether the model has an event of its own for a type. The others are metrics.
#[inline(always)]
pub(crate) fn is_lifted(event_type: u32) -> bool {
    call_type_index(event_type).is_some()
        || matches!(event_type, FLUSH | TRACING | COLLECTIVE_SENT..=COLLECTIVE_COMMUNICATOR)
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

/// The values of [`CUDA_CALL`], with a label and the runtime and driver functions that each stands for.
pub(crate) const CUDA_CALLS: [(u32, &str, &[&str]); 10] = [
    (1, "Kernel launch", &["cudaLaunch", "cudaLaunchKernel", "cuLaunchKernel"]),
    (2, "Launch configuration", &["cudaConfigureCall"]),
    (3, "Memory copy", &["cudaMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2"]),
    (4, "Device synchronisation", &["cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize"]),
    (5, "Stream synchronisation", &["cudaStreamSynchronize", "cuStreamSynchronize"]),
    (6, "Stream creation", &["cudaStreamCreate", "cuStreamCreate"]),
    (7, "Asynchronous memory copy", &["cudaMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2"]),
    (8, "Device reset", &["cudaDeviceReset"]),
    (11, "Device allocation", &["cudaMalloc", "cuMemAlloc_v2"]),
    (13, "Device deallocation", &["cudaFree", "cuMemFree_v2"]),
];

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
        assert!(CALL_TYPES.iter().enumerate().all(|(index, &call)| call_type_index(call) == Some(index)));
    }
}
