//! Sets of ranks that communicate.

use crate::CommId;

/// World ranks, in the order of their ranks within the communicator.
#[derive(Clone, Debug, PartialEq)]
pub enum Members {
    Ranks(Vec<u32>),
    /// `MPI_COMM_SELF`: one definition, and each process is alone in it.
    EachAlone,
    Inter(Vec<u32>, Vec<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Communicator {
    pub name: String,
    pub members: Members,
}

impl Communicator {
    /// Both groups of an intercommunicator; nothing for [`Members::EachAlone`].
    pub fn ranks(&self) -> impl Iterator<Item = u32> + '_ {
        let (first, second): (&[u32], &[u32]) = match &self.members {
            Members::Ranks(ranks) => (ranks, &[]),
            Members::EachAlone => (&[], &[]),
            Members::Inter(first, second) => (first, second),
        };
        first.iter().chain(second).copied()
    }
}

/// Memory that the ranks of a communicator reach by one-sided calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub name: String,
    pub communicator: CommId,
}
