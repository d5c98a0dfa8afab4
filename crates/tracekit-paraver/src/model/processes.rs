//! From tasks and threads to processes and locations.

use tracekit_core::{Definitions, Findings, Location, LocationId, Result};

use super::communicators::{self, CommunicatorIds};
use crate::labels;
use crate::read::opened::Opened;
use crate::read::scan::Scanned;
use crate::read::spooled;

/// The definitions that the header and the `.row` give, without reading records.
pub(crate) fn declared(trace: &Opened, findings: &mut Findings) -> (Definitions, CommunicatorIds) {
    let (header, row) = (&trace.preamble.header, &trace.row);
    let mut definitions = Definitions::default();
    definitions.end_ns = header.nanoseconds(header.end).ok();
    definitions.roots_are_flags = true;
    for (ranks, application) in header.applications.iter().zip(1..) {
        for (rank, number) in ranks.clone().zip(1..) {
            let task = &header.tasks[rank as usize];
            let locations = task.locations.start as usize..task.locations.end as usize;
            let threads = trace.locations[locations.clone()].iter().zip(1..).map(|((name, kind), thread)| {
                (name.clone().unwrap_or_else(|| format!("THREAD {application}.{number}.{thread}")), *kind)
            });
            let name = row.tasks.get(rank as usize).cloned().unwrap_or_else(|| format!("TASK {application}.{number}"));
            let node = task.node.max(1);
            let host = row.nodes.get(node as usize - 1).cloned().unwrap_or_else(|| format!("node {node}"));
            definitions.add_process(name, &host, threads);
            number_devices_by_id(&mut definitions.locations[locations]);
        }
    }
    number_devices_from_zero(&mut definitions.locations);
    // Where a remark has restored a stream's name, its label still says which device it is on.
    for (location, label) in definitions.locations.iter_mut().zip(&row.threads) {
        if location.device.is_some() && trace.preamble.remarks.constructs.is_some() && *label != location.name {
            location.device = labels::device_number(label).map(|number| number.saturating_sub(1)).or(location.device);
        }
    }
    let ids = communicators::define(trace, &mut definitions, findings);
    (definitions, ids)
}

fn number_devices_by_id(process: &mut [Location]) {
    let mut numbers = rustc_hash::FxHashMap::default();
    for Location { name, device, .. } in process {
        if let (Some(id), Some(device)) = (labels::device_id(name), device) {
            let next = numbers.len() as u32;
            *device = *numbers.entry(id).or_insert(next);
        }
    }
}

/// Extrae counts devices from 1, and nsys2prv from 0.
fn number_devices_from_zero(locations: &mut [Location]) {
    if locations.iter().any(|location| labels::device_number(&location.name) == Some(0)) {
        for stream in locations.iter_mut().filter(|location| location.device.is_some()) {
            stream.device = labels::device_number(&stream.name).or(stream.device);
        }
    }
}

/// Paraver's cutter keeps comments while it moves times, so a remarked selection holds only if the records agree.
pub(super) fn verify_selection(definitions: &mut Definitions, scanned: &Scanned) -> Result<()> {
    let partition_of = |location| spooled::events_of(LocationId(location));
    for process in &mut definitions.processes {
        process.selected |= process.locations.clone().any(|location| scanned.records.bytes(partition_of(location)) > 0);
    }
    for location in 0..definitions.locations.len() as u32 {
        if definitions.start_ns == 0 {
            break;
        }
        let first_time = scanned.records.reader(partition_of(location)).peek()?.map(spooled::time_of);
        if first_time.is_some_and(|time| time < definitions.start_ns) {
            definitions.start_ns = 0;
        }
    }
    Ok(())
}
