//! Arranges locations into ranks and threads.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Definitions, Findings, LocationKind, Result, limits};

use super::extension::{DEVICE, UNSELECTED};
use super::lanes::{Lane, StreamPlan};
use crate::read::Catalog;
use crate::record::UNDEFINED;
use crate::record::codes::{domain, group, location_group_type, location_type};
use crate::record::definitions::Location;

/// System trees are a few levels deep. The bound ends a cycle.
const TREE_DEPTH: usize = 32;

pub struct Processes {
    /// Where each location of the model is in the archive. A rank with no location gets an idle one, which is nowhere.
    pub lanes: Vec<Option<Lane>>,
    /// The first this many processes are MPI's.
    pub mpi_ranks: u32,
}

struct Process<'a> {
    group: u32,
    /// The location that MPI's list of ranks names.
    master: Option<&'a Location>,
    others: Vec<&'a Location>,
}

pub fn add(
    catalog: &Catalog,
    plan: &StreamPlan,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Processes> {
    let mut processes = mpi_processes(catalog, findings)?;
    let listed = processes.len();
    let masters: FxHashSet<u64> = processes.iter().filter_map(|process| Some(process.master?.id)).collect();
    // Some simulators put every rank in one location group. Its other locations then go to the first.
    let ranks: FxHashMap<u32, usize> =
        processes.iter().enumerate().rev().map(|(rank, process)| (process.group, rank)).collect();
    let mut unlisted = BTreeMap::<u32, Vec<&Location>>::new();
    for location in catalog.locations.values().filter(|location| !masters.contains(&location.id)) {
        let own = location.location_group;
        let group = if ranks.contains_key(&own) { own } else { creator(catalog, own).unwrap_or(own) };
        match ranks.get(&group) {
            Some(&rank) => processes[rank].others.push(location),
            None => unlisted.entry(group).or_default().push(location),
        }
    }
    processes.extend(unlisted.into_iter().map(|(group, others)| Process { group, master: None, others }));

    let mpi_ranks = if listed > 0 { listed } else { processes.len() } as u32;
    let unselected = catalog.group_properties.iter().filter(|(name, _)| catalog.string(*name) == UNSELECTED);
    let unselected: FxHashSet<u32> = unselected.map(|&(_, group)| group).collect();
    let mut lanes = Vec::new();
    for (rank, mut process) in (0..).zip(processes) {
        process.others.sort_by_key(|location| kind(location));
        let mut named = Vec::new();
        for location in process.master.into_iter().chain(process.others) {
            let name = catalog.name(location.name, "location", location.id, findings)?;
            for lane in plan.lanes_of(location.id) {
                catalog.copy(name.len())?;
                let name = match lane.number {
                    0 => name.clone(),
                    nth => tracekit_core::Location::overflow_name(&name, nth),
                };
                named.push((name, kind(location)));
                lanes.push(Some(lane));
            }
        }
        let group = catalog.location_groups.get(&process.group);
        let name = catalog.name(group.map_or(UNDEFINED, |group| group.name), "process", rank, findings)?;
        let host = host(catalog, group.map_or(UNDEFINED, |group| group.system_tree_parent))?;
        definitions.add_process(name, host, named);
        definitions.processes[rank as usize].selected = !unselected.contains(&process.group);
        lanes.resize(definitions.locations.len(), None);
    }
    set_devices(catalog, &lanes, definitions);
    Ok(Processes { lanes, mpi_ranks })
}

/// Where no property says otherwise, a stream's name has told its device.
fn set_devices(catalog: &Catalog, lanes: &[Option<Lane>], definitions: &mut Definitions) {
    let properties = catalog.location_properties.iter().filter(|property| catalog.string(property.name) == DEVICE);
    let devices: FxHashMap<u64, u32> =
        properties.filter_map(|property| Some((property.location, property.value?.bits as u32))).collect();
    for (location, lane) in definitions.locations.iter_mut().zip(lanes) {
        if let (Some(device), Some(lane)) = (&mut location.device, lane) {
            *device = devices.get(&lane.location).copied().unwrap_or(*device);
        }
    }
}

fn mpi_processes<'a>(catalog: &'a Catalog, findings: &mut Findings) -> Result<Vec<Process<'a>>> {
    let Some(list) = catalog.rank_lists.get(&catalog.message_paradigm()) else { return Ok(Vec::new()) };
    limits::check("ranks", list.members.len() as u64, limits::LOCATIONS)
        .map_err(|error| error.in_file(&catalog.path))?;
    let mut seen = FxHashSet::default();
    let process = |&member: &u64| {
        if list.kind().0 == group::COMM_LOCATION_GROUPS {
            return Process { group: member as u32, master: None, others: Vec::new() };
        }
        let master = catalog.locations.get(&member).filter(|_| seen.insert(member));
        if master.is_none() {
            catalog.note_undefined("the location of a rank", findings);
        }
        Process { group: master.map_or(UNDEFINED, |master| master.location_group), master, others: Vec::new() }
    };
    Ok(list.members.iter().map(process).collect())
}

/// The process that created an accelerator's location group.
fn creator(catalog: &Catalog, group: u32) -> Option<u32> {
    let group = catalog.location_groups.get(&group)?;
    // A process may name its creator too, and is still a process of its own.
    let is_process = group.location_group_type == location_group_type::PROCESS;
    group.creating_location_group.filter(|creator| !is_process && catalog.location_groups.contains_key(creator))
}

fn kind(location: &Location) -> LocationKind {
    match location.location_type {
        location_type::ACCELERATOR_STREAM => LocationKind::Gpu,
        location_type::METRIC => LocationKind::Metric,
        _ => LocationKind::Thread,
    }
}

/// The name of the node that `parent` is or belongs to, as opposed to a socket or device within it.
fn host(catalog: &Catalog, parent: u32) -> Result<&str> {
    let ancestors = std::iter::successors(catalog.nodes.get(&parent), |node| catalog.nodes.get(&node.parent));
    let ancestors = ancestors.take(TREE_DEPTH);
    let domain = |id| catalog.domains.get(&id).copied();
    let is_called_node = |class| catalog.strings.get(&class).is_some_and(|class| class.eq_ignore_ascii_case("node"));
    let node = (ancestors.clone())
        .find(|node| domain(node.id) == Some(domain::SHARED_MEMORY) || is_called_node(node.class_name))
        .or_else(|| ancestors.clone().find(|node| domain(node.id) <= Some(domain::SHARED_MEMORY)));
    let name = catalog.text(node.map_or(UNDEFINED, |node| node.name))?;
    Ok(if name.is_empty() { "unknown" } else { name })
}
