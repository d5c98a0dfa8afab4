//! TAU's one size for a collective call, and the model's [`Payload`].

use tracekit_core::{CollectiveOp as Op, Payload};

/// What a rank sent and received, as far as TAU's size tells it.
pub(super) fn as_recorded(operation: Op, size: u64) -> (u64, u64) {
    match operation {
        // TAU adds what a rank sends to what it receives.
        Op::Alltoall | Op::Alltoallv | Op::Alltoallw => (size / 2, size - size / 2),
        _ => (size, size),
    }
}

/// TAU does not tell the root of a broadcast, a reduction or a scatter, so each rank gets what either part needs.
pub(super) fn payload(operation: Op, size: u64, ranks: u64) -> Payload {
    let (sent, received) = as_recorded(operation, size);
    let sum = |block: u64| block.saturating_mul(ranks);
    let block = |sum: u64| sum / ranks.max(1);
    let (sent, received) = match operation {
        Op::Gather | Op::Allgather | Op::Alltoall => (sent, sum(received)),
        Op::Scatter | Op::ReduceScatter => (sum(sent), received),
        Op::Gatherv | Op::Allgatherv => (block(sent), received),
        Op::Scatterv => (sent, block(received)),
        Op::ReduceScatterBlock => (0, received),
        _ => (sent, received),
    };
    Payload { sent, received }
}

/// The inverse of [`payload`]. With `MPI_IN_PLACE` a rank sends or receives nothing, so either side may give the block.
pub(super) fn size(operation: Op, Payload { sent, received }: Payload, ranks: u64) -> u64 {
    let block = |sum: u64| sum / ranks.max(1);
    match operation {
        Op::Gather | Op::Allgather => sent.max(block(received)),
        Op::Alltoall => sent.max(block(received)).saturating_mul(2),
        Op::Scatter => received.max(block(sent)),
        Op::ReduceScatter => received,
        Op::Alltoallv | Op::Alltoallw => sent.saturating_add(received),
        _ => sent.max(received),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_survives_its_payload() {
        for &operation in Op::ALL {
            assert_eq!(size(operation, payload(operation, 800, 4), 4), 800, "{operation:?}");
        }
    }
}
