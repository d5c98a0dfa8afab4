//! From Paraver's records, with Extrae's conventions, to the model.

mod communicators;
mod lift;
mod placement;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::spool::raw::Sorted;
use tracekit_core::{
    CommId, Cursor, Definitions, Detail, Findings, LocationId, LocationKind, Metric, MetricId, MetricKind, MpiCall,
    RegionId, RegionRole, Result, Source, ValueType,
};

use crate::extrae::{self, CALL_TYPES};
use crate::read::{Reader, Scanned, SeenValues, raw};
use crate::record::pcf::Pcf;

/// By application (from 0) and the id in the file.
type CommunicatorIds = FxHashMap<(usize, u64), CommId>;

/// The definitions that the header and the `.row` give, without reading records.
pub(crate) fn declared(reader: &Reader, findings: &mut Findings) -> (Definitions, CommunicatorIds) {
    let (header, row) = (&reader.preamble.header, &reader.row);
    let mut definitions = Definitions::default();
    definitions.end_ns = header.nanoseconds(header.end).ok();
    definitions.roots_are_flags = true;
    for (ranks, application) in header.applications.iter().zip(1..) {
        for (rank, number) in ranks.clone().zip(1..) {
            let task = &header.tasks[rank as usize];
            let threads =
                task.locations.clone().zip(1..).map(|(location, thread)| match row.threads.get(location as usize) {
                    Some(label) => (label.clone(), location_kind(label)),
                    None => (format!("THREAD {application}.{number}.{thread}"), LocationKind::Thread),
                });
            let name = row.tasks.get(rank as usize).cloned().unwrap_or_else(|| format!("TASK {application}.{number}"));
            let node = task.node.max(1);
            let host = row.nodes.get(node as usize - 1).cloned().unwrap_or_else(|| format!("node {node}"));
            definitions.add_process(name, &host, threads);
        }
    }
    let ids = communicators::define(reader, &mut definitions, findings);
    (definitions, ids)
}

fn location_kind(label: &str) -> LocationKind {
    match label {
        _ if crate::write::GPU_PREFIXES.iter().any(|prefix| label.starts_with(prefix)) => LocationKind::Gpu,
        _ if label.starts_with(crate::write::METRIC_PREFIX) => LocationKind::Metric,
        _ => LocationKind::Thread,
    }
}

/// The regions that the values of one call type stand for.
#[derive(Default)]
struct CallRegions {
    small: Vec<RegionId>,
    large: FxHashMap<u64, RegionId>,
}

impl CallRegions {
    #[inline(always)]
    fn get(&self, value: u64) -> RegionId {
        self.small.get(value as usize).or_else(|| self.large.get(&value)).copied().unwrap_or_default()
    }
}

/// A scanned trace, as a source.
pub(crate) struct Lifted {
    definitions: Definitions,
    records: Sorted,
    detail: Detail,
    regions: [CallRegions; CALL_TYPES.len()],
    metrics: FxHashMap<u32, MetricId>,
    communicators: CommunicatorIds,
    /// The first rank of each application.
    applications: Vec<u32>,
    findings: Findings,
}

impl Lifted {
    pub(crate) fn new(reader: &Reader, scanned: Scanned) -> Result<Self> {
        let Scanned { records, detail, calls, states, types, mut findings } = scanned;
        findings.merge(reader.findings.clone());
        let (mut definitions, communicators) = declared(reader, &mut findings);
        let mut regions = <[CallRegions; CALL_TYPES.len()]>::default();
        for ((event_type, values), regions) in CALL_TYPES.into_iter().zip(calls).zip(&mut regions) {
            regions.small.resize(SeenValues::SMALL, RegionId(0));
            for value in values.into_iter().filter(|&value| value != 0) {
                let region = define_region(&mut definitions, &reader.pcf, event_type, value);
                match regions.small.get_mut(value as usize) {
                    Some(slot) => *slot = region,
                    None => drop(regions.large.insert(value, region)),
                }
            }
        }
        for state in states.into_iter().map(|state| state as u32) {
            let usual = || extrae::state::NAMES.get(state as usize).map(|&name| name.to_owned());
            let name = reader.pcf.states.get(&state).cloned().or_else(usual);
            definitions.states.insert(state, name.unwrap_or_else(|| format!("State {state}")));
        }
        let define =
            |(event_type, signed)| (event_type, definitions.add_metric(metric(&reader.pcf, event_type, signed)));
        let metrics = types.into_iter().map(define).collect();
        let applications = reader.preamble.header.applications.iter().map(|ranks| ranks.start).collect();
        Ok(Self { definitions, records, detail, regions, metrics, communicators, applications, findings })
    }
}

fn define_region(definitions: &mut Definitions, pcf: &Pcf, event_type: u32, value: u64) -> RegionId {
    // Extrae's own .pcf swaps two MPI names, so its numbers count for more than its labels.
    let numbered = extrae::mpi_by_value(value).filter(|_| extrae::is_mpi(event_type)).map(|number| number.name);
    let region = match numbered.or_else(|| pcf.label(event_type, value)) {
        Some(name) => definitions.region(name),
        None => definitions.region(&match event_type {
            extrae::USER_FUNCTION => format!("user function {value}"),
            extrae::OPENMP_FUNCTION => format!("OpenMP parallel function {value}"),
            extrae::OPENMP_TASK_FUNCTION => format!("OpenMP task function {value}"),
            extrae::PTHREAD_FUNCTION => format!("pthread function {value}"),
            _ => format!("MPI_Call_{value}"),
        }),
    };
    let role = &mut definitions.regions[region.index()].role;
    match (*role, event_type) {
        (RegionRole::Function, extrae::OPENMP_FUNCTION) => *role = RegionRole::Parallel,
        (RegionRole::Function, _) if extrae::is_mpi(event_type) => *role = RegionRole::Mpi(MpiCall::Other),
        _ => {}
    }
    region
}

fn metric(pcf: &Pcf, event_type: u32, signed: bool) -> Metric {
    let declared = pcf.types.get(&event_type).cloned().unwrap_or_default();
    let kind = extrae::metric_kind(event_type);
    // A quantity's label ends in brackets: Extrae's with a description, and tracekit's with the unit.
    let bracketed = declared.label.strip_suffix(']').and_then(|label| label.rsplit_once(" ["));
    let (name, unit) = match bracketed.filter(|_| kind != MetricKind::Typed) {
        Some((name, unit)) => (name, if kind == MetricKind::Level { unit } else { "" }),
        None => (declared.label.as_str(), ""),
    };
    let name = match name {
        "" => extrae::papi_name(event_type).unwrap_or_else(|| format!("Event type {event_type}")),
        name => name.to_owned(),
    };
    Metric {
        unit: unit.to_owned(),
        exponent: -i32::from(declared.precision),
        labels: declared.values,
        event_type: Some(event_type),
        ..Metric::new(name, kind, if signed { ValueType::Signed } else { ValueType::Unsigned })
    }
}

impl Source for Lifted {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(lift::Lifter::new(self, location)))
    }

    fn weight(&self, location: LocationId) -> u64 {
        raw::partitions(location).iter().map(|&partition| self.records.bytes(partition)).sum()
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}
