//! What a collective costs: a fan-in and a fan-out, each some steps of one latency and one transfer.

use tracekit_core::CollectiveOp;

use super::Level;
use crate::op::Part;

/// How the number of steps in a phase of a collective grows with its `p` participants.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum CollectiveModel {
    /// One step.
    Constant,
    /// `p - 1` steps.
    Linear,
    /// `ceil(log2 p)` steps, or more where a round has more transfers than there are buses.
    Logarithmic,
}

impl CollectiveModel {
    fn steps(self, participants: u32, buses: u32) -> u32 {
        let others = participants.saturating_sub(1);
        let rounds = u32::BITS - others.leading_zeros();
        match self {
            Self::Constant => 1,
            Self::Linear => others,
            Self::Logarithmic if buses == 0 => rounds,
            Self::Logarithmic => {
                let transfers = |round: u32| (participants - (1 << round)).div_ceil(2 << round);
                (0..rounds).map(|round| transfers(round).div_ceil(buses)).sum()
            }
        }
    }
}

/// The size of a step, from the bytes that one member sends and receives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Size {
    Sent,
    Received,
    Min,
    Max,
    Mean,
    TwiceMax,
    Sum,
}

impl Size {
    fn bytes(self, sent: u64, received: u64) -> u64 {
        match self {
            Self::Sent => sent,
            Self::Received => received,
            Self::Min => sent.min(received),
            Self::Max => sent.max(received),
            Self::Mean => sent.midpoint(received),
            Self::TwiceMax => sent.max(received).saturating_mul(2),
            Self::Sum => sent.saturating_add(received),
        }
    }
}

/// The fan-in and the fan-out, where the operation has them.
pub(super) type Phases = [Option<(CollectiveModel, Size)>; 2];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct CollectiveTable([Phases; CollectiveOp::ALL.len()]);

impl CollectiveTable {
    pub fn uniform(model: CollectiveModel) -> Self {
        Self(std::array::from_fn(|operation| match CollectiveOp::ALL[operation].is_neighborhood() {
            // Neighbours exchange their data at once, however large the communicator is.
            true => [Some((CollectiveModel::Constant, Size::Max)), None],
            false => [Some((model, Size::Sent)), Some((model, Size::Received))],
        }))
    }

    /// The table that BasicAnalysis gives Dimemas.
    pub fn standard() -> Self {
        let mut table = Self::uniform(CollectiveModel::Constant);
        for &operation in &DIMEMAS_NUMBERING[..=13] {
            table.set(operation, [Some((CollectiveModel::Logarithmic, Size::Max)), None]);
        }
        table.set(CollectiveOp::Alltoall, [Some((CollectiveModel::Linear, Size::TwiceMax)); 2]);
        table
    }

    pub fn set(&mut self, operation: CollectiveOp, phases: Phases) {
        match operation {
            // As in Dimemas: Reduce is replayed as messages, and Ireduce keeps the machine's model.
            CollectiveOp::Reduce => return,
            CollectiveOp::Scan => self.0[CollectiveOp::Exscan as usize] = phases,
            _ => {}
        }
        self.0[operation as usize] = phases;
    }

    /// Both phases among `participants` on one level.
    pub fn cost_ns(&self, part: &Part, participants: u32, level: &Level, buses: u32) -> f64 {
        let phase = |&(model, size): &(CollectiveModel, Size)| {
            let step = level.latency_ns + size.bytes(part.sent, part.received) as f64 * level.ns_per_byte;
            f64::from(model.steps(participants, buses)) * step
        };
        self.0[part.operation as usize].iter().flatten().map(phase).sum()
    }
}

/// The operations, by their numbers in a Dimemas communications file.
pub(super) const DIMEMAS_NUMBERING: [CollectiveOp; 16] = {
    use CollectiveOp::*;
    [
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
        Reduce,
        Allreduce,
        ReduceScatter,
        ReduceScatterBlock,
        Scan,
        Alltoallw,
    ]
};

#[cfg(test)]
mod tests {
    use super::CollectiveModel::Logarithmic;

    #[test]
    fn a_tree_takes_longer_when_its_rounds_exceed_the_buses() {
        assert_eq!([1, 2, 3, 8, 9].map(|members| Logarithmic.steps(members, 0)), [0, 1, 2, 3, 4]);
        // Eight members need rounds of 4, 2 and 1 transfers; five need 2, 1 and 1.
        assert_eq!([1, 2, 4].map(|buses| Logarithmic.steps(8, buses)), [7, 4, 3]);
        assert_eq!(Logarithmic.steps(5, 1), 4);
    }
}
