//! The model's definitions as OTF2's. Ids are the model's indices, and everything is defined before its use.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tracekit_core::{
    Code, CollectiveOp, Definitions, Findings, LocationKind, Members, Metric, MetricKind, MpiCall, Position,
    RegionRole, Result, ValueType, limits,
};

use super::chunk::ChunkWriter;
use crate::model::annotation::{Annotation, Meaning};
use crate::record::codes::{domain, group, location_group_type, location_type, metric, paradigm, role, value_type};
use crate::record::definitions::*;
use crate::record::{Encode, Text, UNDEFINED};

/// The first string.
pub const EMPTY_STRING: u32 = 0;
/// The root of the system tree. The hosts follow it.
const MACHINE: u32 = 0;

/// The metric that holds the states.
pub fn state_metric(definitions: &Definitions) -> u32 {
    definitions.metrics.len() as u32
}

/// What writing the events established.
pub struct Totals<'a> {
    /// By location.
    pub events: &'a [u64],
    pub end_ns: u64,
    pub has_everyone: bool,
}

/// Returns the number of definitions.
pub fn write(file: ChunkWriter, model: &Definitions, totals: &Totals<'_>, findings: &mut Findings) -> Result<u64> {
    let mut writer = Writer { file, findings, count: 0, strings: FxHashMap::default(), groups: 0 };
    writer.define(&ClockProperties {
        timer_resolution: 1_000_000_000,
        global_offset: 0,
        trace_length: totals.end_ns,
        realtime_timestamp: Some(model.unix_origin_ns.unwrap_or(u64::MAX)),
    })?;
    writer.string("")?;
    writer.system(model, totals.events)?;
    writer.regions(model)?;
    writer.communicators(model, totals.has_everyone)?;
    writer.metrics(model)?;
    writer.file.finish().map(|_| writer.count)
}

struct Writer<'a> {
    file: ChunkWriter,
    findings: &'a mut Findings,
    count: u64,
    strings: FxHashMap<Cow<'a, str>, u32>,
    groups: u32,
}

impl<'a> Writer<'a> {
    fn define(&mut self, record: &impl Encode) -> Result<()> {
        self.count += 1;
        self.file.definition(record)
    }

    fn string(&mut self, text: impl Into<Cow<'a, str>>) -> Result<u32> {
        let text = text.into();
        if let Some(&id) = self.strings.get(&text) {
            return Ok(id);
        }
        if text.contains('\0') {
            self.findings.note(Code::NameChanged, "NUL characters became spaces", Position::Trace);
        }
        let id = self.strings.len() as u32;
        self.define(&StringDefinition { id, string: Text(text.replace('\0', " ").into_bytes()) })?;
        self.strings.insert(text, id);
        Ok(id)
    }

    fn system(&mut self, model: &'a Definitions, events: &[u64]) -> Result<()> {
        self.node(MACHINE, "machine", "machine", UNDEFINED, domain::MACHINE)?;
        for (id, host) in (MACHINE + 1..).zip(&model.hosts) {
            self.node(id, host, "node", MACHINE, domain::SHARED_MEMORY)?;
        }
        for (id, process) in (0..).zip(&model.processes) {
            let name = self.string(&process.name)?;
            self.define(&LocationGroup {
                id,
                name,
                location_group_type: location_group_type::PROCESS,
                system_tree_parent: MACHINE + 1 + process.host as u32,
                creating_location_group: Some(UNDEFINED),
            })?;
        }
        for ((id, location), &number_of_events) in (0..).zip(&model.locations).zip(events) {
            let name = self.string(&location.name)?;
            let location_type = match location.kind {
                LocationKind::Gpu => location_type::ACCELERATOR_STREAM,
                LocationKind::Metric => location_type::METRIC,
                _ => location_type::CPU_THREAD,
            };
            self.define(&Location { id, name, location_type, number_of_events, location_group: location.rank })?;
        }
        Ok(())
    }

    fn node(&mut self, id: u32, name: &'a str, class: &'a str, parent: u32, domain: u8) -> Result<()> {
        let (name, class_name) = (self.string(name)?, self.string(class)?);
        self.define(&SystemTreeNode { id, name, class_name, parent })?;
        self.define(&SystemTreeNodeDomain { system_tree_node: id, system_tree_domain: domain })
    }

    fn regions(&mut self, model: &'a Definitions) -> Result<()> {
        for (id, region) in (0..).zip(&model.regions) {
            let name = self.string(&region.name)?;
            let (source_file, begin_line_number) = match &region.source {
                Some((file, line)) => (self.string(file)?, *line),
                None => (EMPTY_STRING, 0),
            };
            let (paradigm, role) = match region.role {
                RegionRole::Mpi(call) => (paradigm::MPI, mpi_role(call)),
                RegionRole::Parallel => (paradigm::OPENMP, role::PARALLEL),
                RegionRole::Barrier | RegionRole::ImplicitBarrier => (paradigm::OPENMP, role::BARRIER),
                RegionRole::TaskWait => (paradigm::OPENMP, role::TASK_WAIT),
                RegionRole::Idle => (paradigm::OPENMP, role::ARTIFICIAL),
                _ => (paradigm::USER, role::FUNCTION),
            };
            self.define(&Region {
                id,
                name,
                description: EMPTY_STRING,
                old_type: 0,
                source_file,
                begin_line_number,
                end_line_number: 0,
                canonical_name: Some(name),
                region_role: Some(role),
                paradigm: Some(paradigm),
                region_flags: Some(0),
            })?;
        }
        Ok(())
    }

    fn communicators(&mut self, model: &'a Definitions, has_everyone: bool) -> Result<()> {
        self.group(group::COMM_LOCATIONS, model.processes.iter().map(|process| process.master().0))?;
        let mut groups = FxHashMap::<&[u32], u32>::default();
        let mut group_of = |writer: &mut Self, ranks: &'a [u32]| match groups.get(ranks) {
            Some(&id) => Ok(id),
            None => writer.group(group::COMM_GROUP, ranks.iter().copied()).inspect(|&id| _ = groups.insert(ranks, id)),
        };
        for (id, communicator) in (0..).zip(&model.communicators) {
            let name = self.string(&communicator.name)?;
            let group = match &communicator.members {
                Members::Ranks(ranks) => group_of(self, ranks)?,
                Members::EachAlone => self.group(group::COMM_SELF, [])?,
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
            let (id, name) = (model.communicators.len() as u32, self.string("Every process")?);
            let group = self.group(group::COMM_GROUP, 0..model.processes.len() as u32)?;
            self.define(&Comm { id, name, group, parent: UNDEFINED, flags: Some(0) })?;
        }
        Ok(())
    }

    fn group(&mut self, group_type: u8, members: impl IntoIterator<Item = u32>) -> Result<u32> {
        let id = self.groups;
        self.groups += 1;
        self.define(&Group {
            id,
            name: EMPTY_STRING,
            old_type: group::OLD_TYPES.iter().find(|(new, _)| *new == group_type).map_or(0, |&(_, old)| old),
            members: members.into_iter().map(u64::from).collect(),
            group_type: Some(group_type),
            paradigm: Some(paradigm::MPI),
            group_flags: Some(0),
        })?;
        Ok(id)
    }

    /// Any metrics may be sampled together, so each is a class of its own.
    fn metrics(&mut self, model: &Definitions) -> Result<()> {
        for (id, metric) in (0..).zip(&model.metrics) {
            self.metric(id, metric, if metric.kind == MetricKind::Typed { Meaning::Typed } else { Meaning::Quantity })?;
        }
        if model.has_states() {
            let mut states = Metric::new("State", MetricKind::Typed, ValueType::Signed);
            states.labels = Arc::new(model.states.iter().map(|(&state, name)| (state.into(), name.clone())).collect());
            self.metric(state_metric(model), &states, Meaning::States)?;
        }
        Ok(())
    }

    fn metric(&mut self, id: u32, model: &Metric, meaning: Meaning) -> Result<()> {
        let annotation =
            Annotation { meaning, event_type: model.event_type, labels: (*model.labels).clone(), like: None };
        let is_plain = meaning == Meaning::Quantity && model.event_type.is_none() && model.labels.is_empty();
        let (description, left_out) = if is_plain { Default::default() } else { annotation.describe() };
        let why = format!("labels past {} MiB for one metric", limits::NAME_BYTES >> 20);
        self.findings.note_many(Code::RecordDropped, &why, left_out as u64, Position::Trace);
        let member = MetricMember {
            id,
            name: self.string(model.name.clone())?,
            description: self.string(description)?,
            metric_type: if model.name.starts_with("PAPI_") { metric::TYPE_PAPI } else { metric::TYPE_OTHER },
            metric_mode: match model.kind {
                MetricKind::Total | MetricKind::Increment => metric::ACCUMULATED_START,
                MetricKind::Typed => metric::ABSOLUTE_NEXT,
                _ => metric::ABSOLUTE_POINT,
            },
            value_type: match model.value_type {
                ValueType::Unsigned => value_type::UINT64,
                ValueType::Signed => value_type::INT64,
                ValueType::Float => value_type::DOUBLE,
            },
            base: metric::BASE_DECIMAL,
            exponent: model.exponent.into(),
            unit: self.string(model.unit.clone())?,
        };
        self.define(&member)?;
        let recorder_kind = Some(metric::RECORDED_BY_CPU);
        self.define(&MetricClass { id, members: smallvec![id], metric_occurrence: metric::ASYNCHRONOUS, recorder_kind })
    }
}

/// As Score-P assigns them.
fn mpi_role(call: MpiCall) -> u8 {
    match call {
        MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation) => match operation {
            CollectiveOp::Barrier => role::BARRIER,
            CollectiveOp::Scan | CollectiveOp::Exscan => role::OTHER_COLLECTIVE,
            _ if operation.is_one_to_all() => role::ONE_TO_ALL,
            _ if operation.is_all_to_one() => role::ALL_TO_ONE,
            _ => role::ALL_TO_ALL,
        },
        MpiCall::OneSided(_) => role::RMA,
        MpiCall::File => role::FILE_IO,
        MpiCall::Init | MpiCall::Finalize | MpiCall::Other => role::FUNCTION,
        _ => role::POINT_TO_POINT,
    }
}
