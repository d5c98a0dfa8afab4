//! Hosts, processes and locations, and MPI's communicators, groups and windows.

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Definitions, GroupId, LocationId, LocationKind, Members, Position, Result};

use super::{EMPTY_STRING, Writer};
use crate::model::extension;
use crate::record::codes::{domain, group, location_group_type, location_type, paradigm, value_type};
use crate::record::definitions::*;
use crate::record::{Typed, UNDEFINED};

/// The root of the system tree.
pub const MACHINE: u32 = 0;

pub fn host_node(host: usize) -> u32 {
    MACHINE + 1 + host as u32
}

/// As Score-P numbers them, which Scalasca relies on.
pub fn location_id(model: &Definitions, location: LocationId) -> u64 {
    let location = &model.locations[location.index()];
    u64::from(location.thread) << 32 | u64::from(location.rank)
}

/// The model's groups follow the list of ranks.
pub fn group_id(group: GroupId) -> u32 {
    group.0 + 1
}

impl<'a> Writer<'a> {
    pub fn system(&mut self, events: &[u64]) -> Result<()> {
        let model = self.model;
        self.node("machine", "machine", UNDEFINED, Some(domain::MACHINE))?;
        for host in &model.hosts {
            self.node(host, "node", MACHINE, Some(domain::SHARED_MEMORY))?;
        }
        for (id, process) in (0..).zip(&model.processes) {
            let name = self.string(&process.name)?;
            self.define(&LocationGroup {
                id,
                name,
                location_group_type: location_group_type::PROCESS,
                system_tree_parent: host_node(process.host),
                creating_location_group: Some(UNDEFINED),
            })?;
            if !process.selected {
                let name = self.string(extension::UNSELECTED)?;
                let value = Some(Typed { value_type: value_type::UINT8, bits: 1 });
                self.define(&LocationGroupProperty { location_group: id, name, string_value: UNDEFINED, value })?;
            }
        }
        for ((index, location), &number_of_events) in (0..).zip(&model.locations).zip(events) {
            let id = location_id(model, LocationId(index));
            let name = self.string(&location.name)?;
            let location_type = match location.kind {
                LocationKind::Gpu => location_type::ACCELERATOR_STREAM,
                LocationKind::Metric => location_type::METRIC,
                _ => location_type::CPU_THREAD,
            };
            self.define(&Location { id, name, location_type, number_of_events, location_group: location.rank })?;
            if let Some(device) = location.device {
                let name = self.string(extension::DEVICE)?;
                let value = Some(Typed { value_type: value_type::UINT32, bits: device.into() });
                self.define(&LocationProperty { location: id, name, string_value: UNDEFINED, value })?;
            }
        }
        Ok(())
    }

    pub fn node(&mut self, name: &'a str, class: &'a str, parent: u32, domain: Option<u8>) -> Result<u32> {
        let id = self.nodes;
        self.nodes += 1;
        let name = self.string(name)?;
        let class_name = self.string(class)?;
        self.define(&SystemTreeNode { id, name, class_name, parent })?;
        if let Some(system_tree_domain) = domain {
            self.define(&SystemTreeNodeDomain { system_tree_node: id, system_tree_domain })?;
        }
        Ok(id)
    }

    pub fn communicators(&mut self, has_everyone: bool) -> Result<()> {
        let model = self.model;
        let masters = model.processes.iter().map(|process| location_id(model, process.master()));
        self.group(group::COMM_LOCATIONS, paradigm::MPI, masters.collect())?;
        let mut groups = FxHashMap::<&[u32], u32>::default();
        for ranks in &model.groups {
            groups.insert(ranks, self.group_of_ranks(ranks)?);
        }
        let mut group_of = |writer: &mut Self, ranks: &'a [u32]| match groups.get(ranks) {
            Some(&id) => Ok(id),
            None => writer.group_of_ranks(ranks).inspect(|&id| _ = groups.insert(ranks, id)),
        };
        // libotf2 allows a paradigm one such group.
        let mut alone = None;
        for (id, communicator) in (0..).zip(&model.communicators) {
            let name = self.string(&communicator.name)?;
            let group = match &communicator.members {
                Members::Ranks(ranks) => group_of(self, ranks)?,
                Members::EachAlone => match alone {
                    Some(group) => group,
                    None => *alone.insert(self.group(group::COMM_SELF, paradigm::MPI, Vec::new())?),
                },
                Members::Inter(first, second) => {
                    let (group_a, group_b) = (group_of(self, first)?, group_of(self, second)?);
                    self.define(&InterComm { id, name, group_a, group_b, common_communicator: UNDEFINED, flags: 0 })?;
                    continue;
                }
            };
            self.define(&Comm { id, name, group, parent: UNDEFINED, flags: Some(0) })?;
        }
        if has_everyone {
            self.findings.note(Code::ValueInvented, "a communicator of every process", Position::Trace);
            let name = self.string("Every process")?;
            let group = self.group(group::COMM_GROUP, paradigm::MPI, (0..model.processes.len() as u64).collect())?;
            self.define(&Comm {
                id: model.communicators.len() as u32,
                name,
                group,
                parent: UNDEFINED,
                flags: Some(0),
            })?;
        }
        for (id, window) in (0..).zip(&model.windows) {
            self.window(id, &window.name, window.communicator.0)?;
        }
        Ok(())
    }

    pub fn window(&mut self, id: u32, name: &'a str, comm: u32) -> Result<()> {
        let name = self.string(name)?;
        self.define(&RmaWin { id, name, comm, flags: Some(0) })
    }

    fn group_of_ranks(&mut self, ranks: &[u32]) -> Result<u32> {
        self.group(group::COMM_GROUP, paradigm::MPI, ranks.iter().copied().map(u64::from).collect())
    }

    pub fn group(&mut self, group_type: u8, paradigm: u8, members: Vec<u64>) -> Result<u32> {
        let id = self.groups;
        self.groups += 1;
        let old_type = group::OLD_TYPES.iter().find(|(new, _)| *new == group_type && paradigm == paradigm::MPI);
        self.define(&Group {
            id,
            name: EMPTY_STRING,
            old_type: old_type.map_or(0, |&(_, old)| old),
            members,
            group_type: Some(group_type),
            paradigm: Some(paradigm),
            group_flags: Some(0),
        })?;
        Ok(id)
    }
}
