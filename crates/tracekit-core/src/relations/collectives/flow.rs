//! Which members of a collective need which others.

use super::{Member, Scope};
use crate::{CollectiveOp, Definitions, Members, Root};

/// Which members cannot finish before which others have begun.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    AllToAll,
    /// From the member at this index.
    FromRoot(usize),
    ToRoot(usize),
    /// Each needs those before it in the communicator, and the members come in that order.
    Prefix,
    /// It depends on what the trace does not record, such as a topology or the sizes for each peer.
    Unknown,
}

impl Flow {
    pub(super) fn of(definitions: &Definitions, members: &[Member]) -> Self {
        let (operation, communicator) = (members[0].collective.operation, members[0].collective.communicator);
        let is_inter = matches!(definitions.communicators[communicator.index()].members, Members::Inter(..));
        if is_inter || members.iter().any(|member| member.collective.operation != operation) {
            return Self::Unknown;
        }
        let is_root = |member: &Member| member.collective.root == Root::Rank(definitions.rank_of(member.location));
        match members.iter().position(is_root) {
            _ if operation.synchronises() => Self::AllToAll,
            _ if matches!(operation, CollectiveOp::Scan | CollectiveOp::Exscan) => Self::Prefix,
            Some(root) if operation.is_one_to_all() => Self::FromRoot(root),
            Some(root) if operation.is_all_to_one() => Self::ToRoot(root),
            _ => Self::Unknown,
        }
    }

    /// Whether the calls must have obeyed their flow. MPI lets one that moves no data return at once, and a fence
    /// need not wait either.
    pub fn is_binding(definitions: &Definitions, members: &[Member]) -> bool {
        let moves_data = |member: &Member| member.collective.sent > 0 || member.collective.received > 0;
        let is_mpi = |member: &Member| member.call.is_some_and(|region| definitions.mpi_call(region).is_some());
        matches!(members[0].scope, Scope::Communicator(_))
            && members.iter().all(|member| member.is_blocking(definitions))
            && (members[0].collective.operation == CollectiveOp::Barrier
                || members.iter().all(|member| moves_data(member) || !is_mpi(member)))
    }

    /// A member that ended before one that it needs began, which only skewed clocks explain.
    pub(super) fn contradiction<'a>(self, definitions: &Definitions, members: &'a [Member]) -> Option<&'a Member> {
        let last_begin = members.iter().map(|member| member.begin).max()?;
        let (needed_begin, held) = match self {
            Self::AllToAll => (last_begin, members),
            Self::FromRoot(root) => (members[root].begin, members),
            Self::ToRoot(root) => (last_begin, &members[root..=root]),
            Self::Prefix | Self::Unknown => return None,
        };
        held.iter().find(|member| member.end < needed_begin).filter(|_| Self::is_binding(definitions, members))
    }
}
