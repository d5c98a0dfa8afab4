//! The sizes that each producer records for a collective, and the model's [`Payload`].

use tracekit_core::{CollectiveOp as Op, Definitions, Payload};

use super::extension::COLLECTIVE_SIZES;
use crate::record::Anchor;

/// The name of Score-P's convention, and the beginning of what it gives as the creator.
pub const SCORE_P: &str = "Score-P";

/// One rank's place in a collective.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub operation: Op,
    /// The number of ranks; on an intercommunicator, those of the other group.
    pub size: u64,
    pub is_root: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Convention {
    /// The sum over all peers. With `MPI_IN_PLACE`, a rank is no peer of its own.
    ScoreP,
    /// As Score-P's, but never in place.
    Own,
    /// One peer's block, whether or not the rank sends or receives it.
    EzTrace,
    Unknown,
}

impl Convention {
    pub fn of(anchor: &Anchor, definitions: &Definitions) -> Self {
        // A tool that rewrites an archive, as tracekit's first version did, keeps its sizes and its regions.
        let defines = |name| definitions.find_region(name).is_some();
        match anchor.property(COLLECTIVE_SIZES) {
            Some(SCORE_P) => Self::Own,
            Some(_) => Self::Unknown,
            None if anchor.creator.0.starts_with(SCORE_P.as_bytes()) => Self::ScoreP,
            None if defines("EZTrace finalize") => Self::EzTrace,
            None if defines("TRACE BUFFER FLUSH") && defines("MEASUREMENT OFF") => Self::ScoreP,
            None => Self::Unknown,
        }
    }

    pub fn payload(self, part: Part, sent: u64, received: u64) -> Payload {
        let (sent, received) = match self {
            Self::ScoreP | Self::Own => from_sums(part, sent, received, self == Self::ScoreP),
            Self::EzTrace => from_blocks(part, sent, received),
            Self::Unknown => (sent, received),
        };
        Payload { sent, received }
    }
}

fn from_sums(part: Part, sent: u64, received: u64, may_be_in_place: bool) -> (u64, u64) {
    let size = part.size.max(1);
    let others = (size - 1).max(1);
    // Nothing says whether a call was in place, so the divisor that leaves whole elements wins.
    let block = |sum: u64| {
        let fits = |peers: u64, element: u64| sum.is_multiple_of(peers * element);
        // On two ranks, one integer would pass for a double in place.
        let elements: &[u64] = if size > 2 { &[8, 4, 1] } else { &[4, 1] };
        let element = elements.iter().copied().find(|&element| fits(size, element) || fits(others, element));
        let is_in_place = may_be_in_place && element.is_some_and(|element| !fits(size, element));
        sum / if is_in_place { others } else { size }
    };
    let both = |block| (block, block);
    match part.operation {
        Op::Bcast if part.is_root => (if received > 0 { received } else { sent / size }, 0),
        Op::Reduce if part.is_root => (0, if sent > 0 { sent } else { block(received) }),
        Op::Allreduce => (block(sent), block(received)),
        Op::Allgather | Op::Allgatherv | Op::Alltoall => (block(sent), received),
        Op::ReduceScatter => (sent, block(received)),
        Op::ReduceScatterBlock => (0, block(received)),
        Op::Scan => both(sent.saturating_add(received) / (size + 1)),
        Op::Exscan => both(sent.saturating_add(received) / others),
        _ => (sent, received),
    }
}

/// What Score-P records as sent and received, on the rank at `position` in the communicator.
pub fn to_sums(part: Part, position: u64, Payload { sent, received }: Payload) -> (u64, u64) {
    let size = part.size.max(1);
    let later = size.saturating_sub(position + 1);
    let block = sent.max(received);
    let sum = |block: u64| block.saturating_mul(size);
    match part.operation {
        Op::Bcast if part.is_root => (sum(block), block),
        Op::Reduce if part.is_root => (block, sum(block)),
        Op::Allreduce => (sum(sent), sum(received)),
        Op::Allgather | Op::Allgatherv | Op::Alltoall => (sum(sent), received),
        Op::ReduceScatter => (sent, sum(received)),
        Op::ReduceScatterBlock => (sum(received), sum(received)),
        Op::Scan => (block.saturating_mul(later + 1), block.saturating_mul(position + 1)),
        Op::Exscan => (block.saturating_mul(later), block.saturating_mul(position)),
        _ => (sent, received),
    }
}

fn from_blocks(part: Part, sent: u64, received: u64) -> (u64, u64) {
    let at_root = |bytes| if part.is_root { bytes } else { 0 };
    let elsewhere = |bytes| if part.is_root { 0 } else { bytes };
    let sum = |block: u64| block.saturating_mul(part.size);
    let block = sent.max(received);
    match part.operation {
        Op::Bcast => (at_root(block), elsewhere(block)),
        Op::Reduce => (elsewhere(block), at_root(block)),
        Op::Gather => (sent, at_root(sum(received))),
        Op::Scatter => (at_root(sum(sent)), received),
        Op::Allgather | Op::Alltoall => (sent, sum(received)),
        _ => (sent, received),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allreduce_in_place_is_told_by_its_elements() {
        let part = Part { operation: Op::Allreduce, size: 4, is_root: false };
        let block = |convention: Convention, sum| convention.payload(part, sum, sum).sent;
        assert_eq!([32, 24, 96, 1200, 3, 4].map(|sum| block(Convention::ScoreP, sum)), [8, 8, 24, 400, 1, 1]);
        assert_eq!(block(Convention::Own, 24), 6);
    }
}
