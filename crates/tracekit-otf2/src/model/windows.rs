//! Windows: MPI's, and those through which Score-P records copies between a host and its GPUs.

use tracekit_core::{CopyDirection, Definitions, Findings, GroupId, RegionId, Result, WindowId};

use super::communicators::{Communicator, Peers};
use super::lookup::Lookup;
use crate::read::{AnyComm, Catalog};
use crate::record::codes::{group, location_type};

pub enum Window {
    Mpi(WindowId, Peers),
    /// Which of its members are GPU streams.
    Other(Vec<bool>),
}

pub struct Windows {
    pub by_id: Lookup<Window>,
    /// The groups that synchronisation may name.
    pub groups: Lookup<GroupId>,
    pub has_others: bool,
    /// By [`CopyDirection`].
    copy_regions: [Option<RegionId>; CopyDirection::ALL.len()],
}

impl Windows {
    pub fn add(
        catalog: &Catalog,
        communicators: &Lookup<Communicator>,
        mpi_ranks: u32,
        definitions: &mut Definitions,
        findings: &mut Findings,
    ) -> Result<Self> {
        let mut windows = Vec::new();
        for (&id, window) in &catalog.windows {
            let window = match communicators.get(window.comm) {
                Some(Communicator::Mpi(communicator, peers)) => {
                    let name = catalog.name(window.name, "window", id.into(), findings)?;
                    Window::Mpi(definitions.add_window(name, *communicator), peers.clone())
                }
                _ => {
                    let streams = streams_among(catalog, window.comm).unwrap_or_default();
                    catalog.copy(streams.len())?;
                    Window::Other(streams)
                }
            };
            windows.push((id, window));
        }
        let mut groups = Vec::new();
        for (&id, group) in &catalog.groups {
            if !definitions.windows.is_empty() && group.kind() == (group::COMM_GROUP, catalog.message_paradigm()) {
                let ranks = group.members.iter().filter(|&&member| member < mpi_ranks.into());
                groups.push((id, definitions.add_group(ranks.map(|&rank| rank as u32).collect())));
            }
        }
        let has_others = windows.len() > definitions.windows.len();
        Ok(Self { by_id: windows.into(), groups: groups.into(), has_others, copy_regions: Default::default() })
    }

    /// Score-P's copies have no regions.
    pub fn name_copies(&mut self, definitions: &mut Definitions) {
        if !self.has_others && definitions.windows.is_empty() {
            return;
        }
        for direction in [CopyDirection::ToDevice, CopyDirection::ToHost, CopyDirection::OnDevice] {
            self.copy_regions[direction as usize] = Some(definitions.region(direction.region_name()));
        }
    }

    pub fn copy_region(&self, direction: CopyDirection) -> Option<RegionId> {
        self.copy_regions[direction as usize]
    }
}

fn streams_among(catalog: &Catalog, communicator: u32) -> Option<Vec<bool>> {
    let AnyComm::Intra(communicator) = catalog.communicators.get(&communicator)? else { return None };
    let group = catalog.groups.get(&communicator.group)?;
    let locations = &catalog.rank_lists.get(&group.kind().1)?.members;
    let is_stream = |&member: &u64| {
        let location = locations.get(member as usize).and_then(|id| catalog.locations.get(id));
        location.is_some_and(|location| location.location_type == location_type::ACCELERATOR_STREAM)
    };
    Some(group.members.iter().map(is_stream).collect())
}
