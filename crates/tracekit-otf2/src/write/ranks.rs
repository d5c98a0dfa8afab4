//! From world ranks to ranks within a communicator, which is what OTF2's events carry.

use tracekit_core::{CommId, Definitions, Members};

use crate::record::codes::collective::{ROOT_SELF, ROOT_THIS_GROUP};

/// The position of each world rank in a group.
enum Positions {
    /// The group is the first this many ranks, in order.
    Prefix(u32),
    /// Sorted by world rank.
    Listed(Vec<(u32, u32)>),
}

impl Positions {
    fn new(members: &[u32]) -> Self {
        if members.iter().copied().eq(0..members.len() as u32) {
            return Self::Prefix(members.len() as u32);
        }
        let mut pairs: Vec<_> = members.iter().copied().zip(0..).collect();
        pairs.sort_unstable();
        Self::Listed(pairs)
    }

    fn len(&self) -> u64 {
        match self {
            Self::Prefix(count) => u64::from(*count),
            Self::Listed(pairs) => pairs.len() as u64,
        }
    }

    #[inline]
    fn of(&self, rank: u32) -> Option<u32> {
        match self {
            Self::Prefix(count) => (rank < *count).then_some(rank),
            Self::Listed(pairs) => pairs.binary_search_by_key(&rank, |pair| pair.0).ok().map(|index| pairs[index].1),
        }
    }
}

enum Groups {
    One(Positions),
    Alone,
    Two(Positions, Positions),
}

pub struct Ranks {
    communicators: Vec<Groups>,
    /// A further communicator of every process, if the world lacks some: its messages may name any of them.
    pub everyone: Option<u32>,
}

impl Ranks {
    pub fn new(definitions: &Definitions) -> Self {
        let groups = definitions.communicators.iter().map(|communicator| match &communicator.members {
            Members::Ranks(ranks) => Groups::One(Positions::new(ranks)),
            Members::EachAlone => Groups::Alone,
            Members::Inter(first, second) => Groups::Two(Positions::new(first), Positions::new(second)),
        });
        let mut ranks = Self { communicators: groups.collect(), everyone: None };
        let is_whole =
            (0..definitions.processes.len() as u32).all(|rank| ranks.within(CommId::WORLD, 0, rank).is_some());
        ranks.everyone = (!is_whole).then_some(ranks.communicators.len() as u32);
        ranks
    }

    /// The communicator to write, and what the process `own` calls `peer` in it.
    #[inline]
    pub fn peer(&self, communicator: CommId, own: u32, peer: u32) -> Option<(u32, u32)> {
        let rank = self.within(communicator, own, peer);
        match self.everyone.filter(|_| communicator == CommId::WORLD) {
            // Both ends of the message must come to the same choice.
            Some(everyone) if rank.is_none() || self.within(communicator, peer, own).is_none() => {
                Some((everyone, peer))
            }
            _ => Some((communicator.0, rank?)),
        }
    }

    pub fn root(&self, communicator: CommId, own: u32, root: u32) -> Option<u32> {
        match &self.communicators[communicator.index()] {
            Groups::Two(..) if root == own => Some(ROOT_SELF),
            Groups::Two(first, second) => {
                let is_member = first.of(root).or(second.of(root)).is_some();
                self.within(communicator, own, root).or(is_member.then_some(ROOT_THIS_GROUP))
            }
            _ => self.within(communicator, own, root),
        }
    }

    /// How many ranks the process `own` exchanges data with, and its position in its own group.
    pub fn size_and_position(&self, communicator: CommId, own: u32) -> (u64, u64) {
        let (size, position) = match &self.communicators[communicator.index()] {
            Groups::One(group) => (group.len(), group.of(own)),
            Groups::Alone => (1, None),
            Groups::Two(first, second) if first.of(own).is_some() => (second.len(), first.of(own)),
            Groups::Two(first, second) => (first.len(), second.of(own)),
        };
        (size, position.unwrap_or(0).into())
    }

    #[inline]
    pub fn within(&self, communicator: CommId, own: u32, peer: u32) -> Option<u32> {
        match &self.communicators[communicator.index()] {
            Groups::One(group) => group.of(peer),
            Groups::Alone => (peer == own).then_some(0),
            Groups::Two(first, second) if first.of(own).is_some() => second.of(peer),
            Groups::Two(first, _) => first.of(peer),
        }
    }
}
