//! MPI's communicators, and the way from ranks within them to world ranks.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{CommId, Definitions, Findings, Members, Result};

use super::lookup::Lookup;
use crate::read::{AnyComm, Catalog};
use crate::record::codes::group;

/// The members of a group, which many communicators may share.
#[derive(Debug)]
pub struct Ranks {
    /// `None` keeps the place of a member that is no rank.
    world: Vec<Option<u32>>,
    sorted: Vec<u32>,
    /// If events carry world ranks already, how many of those there are.
    global: Option<u32>,
}

impl Ranks {
    #[inline(always)]
    fn world_rank(&self, rank: u32) -> Option<u32> {
        match self.global {
            Some(ranks) => (rank < ranks).then_some(rank),
            None => *self.world.get(rank as usize)?,
        }
    }

    fn members(&self, catalog: &Catalog) -> Result<Vec<u32>> {
        catalog.copy(self.world.len() * size_of::<u32>())?;
        Ok(self.world.iter().flatten().copied().collect())
    }
}

#[derive(Clone, Debug)]
pub enum Peers {
    Group(Arc<Ranks>),
    Alone,
    Inter(Arc<Ranks>, Arc<Ranks>),
}

impl Peers {
    /// The world rank of what the process `own` calls `rank`.
    #[inline(always)]
    pub fn world_rank(&self, own: u32, rank: u32) -> Option<u32> {
        match self {
            Self::Group(ranks) => ranks.world_rank(rank),
            Self::Alone => (rank == 0).then_some(own),
            Self::Inter(first, second) if first.sorted.binary_search(&own).is_ok() => second.world_rank(rank),
            Self::Inter(first, _) => first.world_rank(rank),
        }
    }

    /// How many ranks the process `own` exchanges data with, itself included unless it is an intercommunicator.
    pub fn size(&self, own: u32) -> u64 {
        let ranks = match self {
            Self::Alone => return 1,
            Self::Inter(first, second) if first.sorted.binary_search(&own).is_ok() => second,
            Self::Group(ranks) | Self::Inter(ranks, _) => ranks,
        };
        ranks.world.len() as u64
    }

    fn is_world(&self, mpi_ranks: u32) -> bool {
        matches!(self, Self::Group(ranks) if ranks.world.iter().copied().eq((0..mpi_ranks).map(Some)))
    }

    fn members(&self, catalog: &Catalog) -> Result<Members> {
        Ok(match self {
            Self::Group(ranks) => Members::Ranks(ranks.members(catalog)?),
            Self::Alone => Members::EachAlone,
            Self::Inter(first, second) => Members::Inter(first.members(catalog)?, second.members(catalog)?),
        })
    }
}

#[derive(Debug)]
pub enum Communicator {
    Mpi(CommId, Peers),
    /// A team of threads, or a group of accelerator streams.
    Other,
}

pub fn add(
    catalog: &Catalog,
    mpi_ranks: u32,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Lookup<Communicator>> {
    let groups = mpi_groups(catalog, mpi_ranks, findings);
    let (mut entries, mut mpi) = (Vec::new(), Vec::new());
    for (&id, communicator) in &catalog.communicators {
        let (name, group, peers) = match communicator {
            AnyComm::Intra(comm) => (comm.name, comm.group, groups.get(&comm.group).cloned()),
            AnyComm::Inter(comm) => match (groups.get(&comm.group_a), groups.get(&comm.group_b)) {
                (Some(Peers::Group(a)), Some(Peers::Group(b))) => {
                    (comm.name, comm.group_a, Some(Peers::Inter(Arc::clone(a), Arc::clone(b))))
                }
                _ => (comm.name, comm.group_a, None),
            },
        };
        match peers {
            Some(peers) => {
                mpi.push((id, catalog.name(name, "communicator", id.into(), findings)?, peers.members(catalog)?, peers))
            }
            None if catalog.groups.contains_key(&group) => entries.push((id, Communicator::Other)),
            None => catalog.note_undefined("the group of a communicator", findings),
        }
    }
    let worlds = mpi.iter().enumerate().filter(|(_, (.., peers))| peers.is_world(mpi_ranks));
    match worlds.min_by_key(|(_, (_, name, ..))| name != WORLD).map(|(index, _)| index) {
        Some(world) => mpi[..=world].rotate_right(1),
        None => drop(definitions.add_communicator(WORLD, Members::Ranks((0..mpi_ranks).collect()))),
    }
    for (id, name, members, peers) in mpi {
        let name = match name.is_empty() {
            true if definitions.communicators.is_empty() => WORLD.to_owned(),
            true => format!("communicator {id}"),
            false => name,
        };
        definitions.roots_are_flags |= matches!(peers, Peers::Inter(..));
        entries.push((id, Communicator::Mpi(definitions.add_communicator(name, members), peers)));
    }
    Ok(entries.into())
}

const WORLD: &str = "MPI_COMM_WORLD";

fn mpi_groups(catalog: &Catalog, mpi_ranks: u32, findings: &mut Findings) -> FxHashMap<u32, Peers> {
    let mut groups = FxHashMap::default();
    // A communicator that names the list of ranks itself means the world.
    if let Some(list) = catalog.rank_lists.get(&catalog.message_paradigm())
        && !catalog.groups.contains_key(&list.id)
    {
        let ranks = Ranks { world: (0..mpi_ranks).map(Some).collect(), sorted: (0..mpi_ranks).collect(), global: None };
        groups.insert(list.id, Peers::Group(Arc::new(ranks)));
    }
    for (&id, group) in catalog.groups.iter().filter(|(_, group)| group.kind().1 == catalog.message_paradigm()) {
        let peers = match group.kind().0 {
            group::COMM_SELF => Peers::Alone,
            group::COMM_GROUP => {
                let rank = |&member: &u64| (member < mpi_ranks.into()).then_some(member as u32);
                let world: Vec<_> = group.members.iter().map(rank).collect();
                let mut sorted: Vec<u32> = world.iter().flatten().copied().collect();
                sorted.sort_unstable();
                if sorted.len() < world.len() {
                    catalog.note_undefined("a member of a group of ranks", findings);
                }
                let is_global = group.group_flags.is_some_and(|flags| flags & group::GLOBAL_MEMBERS != 0);
                Peers::Group(Arc::new(Ranks { world, sorted, global: is_global.then_some(mpi_ranks) }))
            }
            _ => continue,
        };
        groups.insert(id, peers);
    }
    groups
}
