//! What the names of NCCL's kernels and of PyTorch's collectives say.

use tracekit_core::CollectiveOp;

use crate::Operation;

/// The first that a name contains wins. `SendRecv` kernels run all-to-alls, and groups of sends and receives.
const OPERATIONS: &[(&str, Operation)] = &[
    ("allreduce", Operation::Collective(CollectiveOp::Allreduce)),
    ("reducescatter", Operation::Collective(CollectiveOp::ReduceScatterBlock)),
    ("allgather", Operation::Collective(CollectiveOp::Allgather)),
    ("alltoall", Operation::Collective(CollectiveOp::Alltoall)),
    ("sendrecv", Operation::Collective(CollectiveOp::Alltoall)),
    ("broadcast", Operation::Collective(CollectiveOp::Bcast)),
    ("barrier", Operation::Collective(CollectiveOp::Barrier)),
    ("reduce", Operation::Collective(CollectiveOp::Reduce)),
    ("gather", Operation::Collective(CollectiveOp::Gather)),
    ("scatter", Operation::Collective(CollectiveOp::Scatter)),
    ("send", Operation::Send),
    ("recv", Operation::Receive),
];

/// Takes any spelling, such as `AllReduce`, `all_reduce` or `_allgather_base`.
pub fn operation_named(name: &str) -> Option<Operation> {
    let letters = name.replace('_', "").to_ascii_lowercase();
    OPERATIONS.iter().find(|(word, _)| letters.contains(word)).map(|&(_, operation)| operation)
}

/// What a kernel does, if it is one of NCCL's or RCCL's. One that runs any operation counts as an all-reduce.
pub fn operation_of_kernel(name: &str) -> Option<Operation> {
    let function = name.strip_prefix("void ").unwrap_or(name).split(['(', '<']).next()?;
    let is_nccl = (function.starts_with("nccl") || function.starts_with("rccl")) && function.contains("Kernel");
    is_nccl.then(|| operation_named(function).unwrap_or(Operation::Collective(CollectiveOp::Allreduce)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_name_their_operations() {
        let expected = [
            ("ncclDevKernel_ReduceScatter_Sum_f32_RING_LL(ncclDevComm*)", Some(CollectiveOp::ReduceScatterBlock)),
            ("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWork*)", Some(CollectiveOp::Alltoall)),
            ("ncclAllGatherRingLLKernel_copy_i8(ncclColl)", Some(CollectiveOp::Allgather)),
            ("void at::native::reduce_kernel<512>(ncclKernel)", None),
            ("nccl:all_reduce", None),
        ];
        for (name, operation) in expected {
            assert_eq!(operation_of_kernel(name), operation.map(Operation::Collective), "{name}");
        }
    }
}
