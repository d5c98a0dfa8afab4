//! The declarations (`.dcl`), as definitions of the model.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::text::decode_name;
use tracekit_core::text::remarks::Remarks;
use tracekit_core::{
    Code, CollectiveOp, CommId, Definitions, Error, Findings, LocationId, LocationKind, Members, Metadata, Metric,
    MetricId, MetricKind, MpiCall, Place, Position, Region, RegionId, Result, ValueType, limits,
};

use super::{Content, Index, Protocol};
use crate::clock::Clock;
use crate::record::{Field, Kind, Record, counter_type, remark};
use crate::willy::Numbering;

/// Members of all communicators together. A range of any size takes twelve bytes of the file.
const MEMBERS: usize = 64_000_000;
/// Bytes of all names together. One string may name any number of things.
const NAMES_BYTES: usize = 256 << 20;
const INFOS_SHOWN: usize = 16;
const UNKNOWN_HOST: &str = "unknown";

pub(crate) struct Declarations {
    pub(crate) definitions: Definitions,
    pub(crate) ids: Ids,
    pub(crate) clock: Clock,
    /// Whether the trace says what the sizes of its collectives mean.
    pub(crate) has_buffer_sizes: bool,
    numbering: Numbering,
    infos: Vec<String>,
}

/// From the numbers in records to the model's ids.
#[derive(Default)]
pub(crate) struct Ids {
    pub(crate) functions: FxHashMap<u64, RegionId>,
    pub(crate) communicators: FxHashMap<u64, CommId>,
    pub(crate) counters: FxHashMap<u64, MetricId>,
    pub(crate) operations: FxHashMap<u64, Option<MpiCall>>,
    /// The function that makes each blocking collective operation.
    pub(crate) collective_regions: FxHashMap<CollectiveOp, RegionId>,
}

struct Communicator {
    name: String,
    ranges: Vec<(u64, u64, i64)>,
    left_size: i64,
}

/// The records as they stand. They refer to each other in any order, and names are ids of strings.
#[derive(Default)]
struct Declared {
    clock: Option<Clock>,
    end: Option<u64>,
    threads: Vec<u64>,
    hosts: FxHashMap<u64, u64>,
    willy_names: FxHashMap<u64, u64>,
    functions: BTreeMap<u64, u64>,
    communicators: BTreeMap<u64, Communicator>,
    operations: BTreeMap<u64, String>,
    counters: BTreeMap<u64, (u64, Metric)>,
    infos: Vec<String>,
    remarks: Remarks,
    has_buffer_sizes: bool,
}

impl Declarations {
    /// If the file is missing, the ranks are those of the protocol file.
    pub(super) fn read(index: &Index, protocol: Option<&Protocol>, findings: &mut Findings) -> Result<Self> {
        let (mut declared, mut bytes, mut path) = (Declared::default(), 0, &index.path);
        for component in index.present(Content::Declarations) {
            (bytes, path) = (bytes + component.bytes.unwrap_or(0), &component.path);
            let Some(mut stream) = index.open(component, findings)? else { continue };
            stream.for_each(findings, |record, findings| {
                declared.add(record, findings, || Position::at(path, Place::Byte(record.offset)))
            })?;
        }
        if bytes > 0 && (declared.threads.is_empty() || declared.clock.is_none()) {
            let error = Error::truncated("the clock or the processes are not declared");
            index.context.tolerate(error.in_file(path), findings)?;
        }
        // Each thread has a record of its own, which keeps a small file from declaring millions.
        let threads = declared.threads.iter().fold(0, |sum: u64, &threads| sum.saturating_add(threads.max(1)));
        limits::check("locations", threads, limits::LOCATIONS).map_err(|error| error.in_file(path))?;
        if threads > bytes {
            let error =
                Error::malformed(format!("{threads} threads are declared, but the file is too short to define them"));
            return Err(error.in_file(path).beyond_salvage());
        }
        if let (true, Some(protocol)) = (declared.threads.is_empty(), protocol) {
            declared.threads = vec![1; protocol.hosts.len().min(limits::LOCATIONS)];
        }
        let names = Names { index, bytes: 0, position: Position::file(path), findings };
        declared.resolve(names, protocol).map_err(|error| error.in_file(path))
    }

    /// `None` also for a rank that a selection left out, which has no events.
    #[inline]
    pub(crate) fn location(&self, willy: u64) -> Option<LocationId> {
        let (rank, thread) = self.numbering.split(willy);
        let locations = &self.definitions.processes.get(rank).filter(|process| process.selected)?.locations;
        (thread < locations.len() as u64).then(|| LocationId(locations.start + thread as u32))
    }

    /// Also of a rank that a selection left out, which may still be a root.
    pub(crate) fn rank(&self, willy: u64) -> Option<u32> {
        let (rank, thread) = self.numbering.split(willy);
        let threads = self.definitions.processes.get(rank)?.locations.len();
        (thread < threads as u64).then_some(rank as u32)
    }

    pub(super) fn describe(&self, metadata: &mut Metadata) {
        let definitions = &self.definitions;
        metadata.processes = definitions.processes.len() as u64;
        metadata.locations = definitions.locations.len() as u64;
        metadata.duration_ns = definitions.end_ns;
        metadata.hosts = definitions.hosts.clone();
        metadata.communicators = definitions.communicators.iter().map(|each| each.name.clone()).collect();
        metadata.regions = definitions.regions.iter().map(|each| each.name.clone()).collect();
        for (number, info) in self.infos.iter().enumerate() {
            let (label, text) = match (info.strip_prefix("$I_MPI_CMD="), info.strip_prefix("number of events:")) {
                (Some(command), _) => ("command".to_owned(), command),
                (_, Some(counts)) => ("events".to_owned(), counts),
                _ if number == 0 => ("collector".to_owned(), info.as_str()),
                _ => (format!("note {number}"), info.as_str()),
            };
            metadata.properties.push((label, text.trim().to_owned()));
        }
    }
}

/// Looks strings up.
struct Names<'a> {
    index: &'a Index,
    bytes: u64,
    position: Position,
    findings: &'a mut Findings,
}

impl Names<'_> {
    fn get(&mut self, id: u64) -> Result<String> {
        let name = self.index.strings.get(&id).cloned().unwrap_or_else(|| {
            self.findings.note(Code::UndefinedReference, "string", self.position.clone());
            format!("string {id}")
        });
        self.bytes += name.len() as u64;
        limits::check("bytes in all names", self.bytes, NAMES_BYTES).map(|_| name)
    }
}

impl Declared {
    fn add(&mut self, record: &Record<'_>, findings: &mut Findings, position: impl Fn() -> Position) -> Result<()> {
        let mut text = |field| decode_name(record.text(field), findings, &position);
        let id = record.get(Field::Id);
        let mut is_duplicate = false;
        match record.kind() {
            Kind::Clock => {
                let resolution = f64::from_bits(record.get(Field::Resolution));
                self.clock = Some(Clock::new(resolution, record.get(Field::EventBits))?);
            }
            Kind::Duration => self.end = Some(record.get(Field::End)),
            Kind::Processes => {
                limits::check("processes", record.column(Field::Threads).len() as u64, limits::LOCATIONS)?;
                self.threads = record.column(Field::Threads).collect();
            }
            Kind::Willy => drop(self.hosts.insert(record.get(Field::Willy), record.get(Field::Host))),
            Kind::WillyName => drop(self.willy_names.insert(record.get(Field::Willy), record.get(Field::Name))),
            Kind::Function => is_duplicate = self.functions.insert(id, record.get(Field::Name)).is_some(),
            Kind::Operation => is_duplicate = self.operations.insert(id, text(Field::Name)?).is_some(),
            Kind::Communicator => {
                let (ranges, left_size) = (record.ranges().collect(), record.get(Field::LeftSize) as i64);
                let communicator = Communicator { name: text(Field::Name)?, ranges, left_size };
                is_duplicate = self.communicators.insert(id, communicator).is_some();
            }
            Kind::Counter => {
                let metric = Metric { unit: text(Field::Text)?, ..unnamed_metric(record) };
                is_duplicate = self.counters.insert(id, (record.get(Field::Name), metric)).is_some();
            }
            Kind::Info if record.text(Field::Text).starts_with(remark::PREFIX.as_bytes()) => {
                let info = String::from_utf8_lossy(record.text(Field::Text));
                let line = &info[remark::PREFIX.len()..];
                if line == remark::BUFFER_SIZES {
                    self.has_buffer_sizes = true;
                } else if !self.remarks.add(line) {
                    findings.note(Code::UnknownRecord, "a remark of tracekit's", position());
                }
            }
            Kind::Info if self.infos.len() < INFOS_SHOWN => self.infos.push(text(Field::Text)?),
            _ => {}
        }
        if is_duplicate {
            findings.note(Code::DuplicateDefinition, record.name(), position());
        }
        let most = self.functions.len().max(self.communicators.len()).max(self.counters.len());
        limits::check("definitions of one kind", most as u64, limits::DEFINITIONS).map(drop)
    }

    fn resolve(self, mut names: Names<'_>, protocol: Option<&Protocol>) -> Result<Declarations> {
        let (clock, numbering) = (self.clock.unwrap_or(Clock::USUAL), Numbering::for_ranks(self.threads.len()));
        let (mut definitions, mut ids) = (Definitions::default(), Ids::default());
        definitions.end_ns = self.end.map(|end| clock.ns(end).min(limits::TIME_NS));
        for (rank, &threads) in (0..).zip(&self.threads) {
            let declared_host = self.hosts.get(&rank.into()).map(|&host| names.get(host)).transpose()?;
            let host = declared_host.as_ref().or_else(|| protocol?.hosts.get(&rank.into()));
            let location = |thread| {
                let name = match self.willy_names.get(&numbering.willy(rank, thread)) {
                    Some(&name) => names.get(name)?,
                    None if thread == 0 => "Master thread".to_owned(),
                    None => format!("Thread {thread}"),
                };
                Ok(self.remarks.location(rank, thread).unwrap_or((name, LocationKind::Thread)))
            };
            let locations = (0..threads as u32).map(location).collect::<Result<Vec<_>>>()?;
            definitions.add_process(format!("Rank {rank}"), host.map_or(UNKNOWN_HOST, String::as_str), locations);
        }
        for (id, name) in self.functions {
            ids.functions.insert(id, definitions.region(&names.get(name)?));
        }
        for (id, (name, metric)) in self.counters {
            ids.counters.insert(id, definitions.add_metric(Metric { name: names.get(name)?, ..metric }));
        }
        self.remarks.apply(&mut definitions);
        ids.communicators = add_communicators(self.communicators, &mut definitions, &mut names)?;
        let collective_region = |(id, region): (u32, &Region)| match region.mpi()? {
            MpiCall::Collective(operation) => Some((operation, RegionId(id))),
            _ => None,
        };
        ids.collective_regions = (0..).zip(&definitions.regions).filter_map(collective_region).collect();
        ids.operations = self.operations.iter().map(|(&id, name)| (id, MpiCall::from_name(name))).collect();
        Ok(Declarations {
            definitions,
            ids,
            clock,
            has_buffer_sizes: self.has_buffer_sizes,
            numbering,
            infos: self.infos,
        })
    }
}

fn unnamed_metric(record: &Record<'_>) -> Metric {
    let kind = if record.get(Field::IsTotal) != 0 { MetricKind::Total } else { MetricKind::Level };
    let value_type = match record.get(Field::Type) {
        counter_type::FLOAT => ValueType::Float,
        _ if (record.get(Field::LowerBound) as i64) < 0 => ValueType::Signed,
        _ => ValueType::Unsigned,
    };
    Metric::new("", kind, value_type)
}

fn add_communicators(
    declared: BTreeMap<u64, Communicator>,
    definitions: &mut Definitions,
    names: &mut Names<'_>,
) -> Result<FxHashMap<u64, CommId>> {
    let processes = definitions.processes.len() as u64;
    let sizes = declared.values().flat_map(|each| &each.ranges).filter_map(|&range| range_size(range, processes));
    limits::check("members of communicators", sizes.sum(), MEMBERS)?;
    definitions.add_world();
    // A saved selection lists only the ranks that it kept.
    let world = Members::Ranks(definitions.selected_ranks().collect());
    let (mut ids, mut has_world) = (FxHashMap::default(), false);
    for (id, Communicator { name, ranges, left_size }) in declared {
        let Some(mut ranks) = expand(&ranges, processes) else {
            names.findings.note(Code::UndefinedReference, "a communicator's member", names.position.clone());
            continue;
        };
        let members = match usize::try_from(left_size) {
            Ok(left @ 1..) if left < ranks.len() => {
                let right = ranks.split_off(left);
                Members::Inter(ranks, right)
            }
            _ => Members::Ranks(ranks),
        };
        let is_world = !has_world && name == "COMM_WORLD" && members == world;
        has_world |= is_world;
        ids.insert(id, if is_world { CommId::WORLD } else { definitions.add_communicator(name, members) });
    }
    Ok(ids)
}

/// `None` if the range leaves the ranks, or its stride leads away from its end.
fn range_size((first, last, stride): (u64, u64, i64), processes: u64) -> Option<u64> {
    if first.max(last) >= processes {
        return None;
    }
    let steps = if first == last { 0 } else { (last as i64 - first as i64).checked_div(stride)? };
    u64::try_from(steps).ok().map(|steps| steps + 1)
}

fn expand(ranges: &[(u64, u64, i64)], processes: u64) -> Option<Vec<u32>> {
    let mut ranks = Vec::new();
    for &range @ (first, _, stride) in ranges {
        ranks.extend((0..range_size(range, processes)? as i64).map(|step| (first as i64 + step * stride) as u32));
    }
    Some(ranks)
}
