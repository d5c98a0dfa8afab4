//! From the model's definitions to TAU's.

use rustc_hash::FxHashMap;
use tracekit_core::text::{self, remarks};
use tracekit_core::{
    Code, CollectiveOp, CopyDirection, Definitions, FileOperation, Findings, Metric, MetricKind, Position, Region,
    RegionRole, TextId,
};

use super::hybrid::{self, Fact};
use super::infer::Operation;
use super::vocabulary::{END_REMARK, UNKNOWN_HOST, source_of};
use crate::edf::{self, Entry, EntryId, METADATA_SEPARATOR, TRACER_EVENTS, Table};

/// TAU's tools read a definition into buffers of 64 KiB, and overrun them with a longer one.
const MOST_NAME_BYTES: usize = 60_000;

/// The entry for everything that events can refer to.
pub(super) struct Names {
    pub table: Table,
    pub regions: Vec<EntryId>,
    pub metrics: Vec<EntryId>,
    pub hosts: Vec<Option<EntryId>>,
    pub sent_size: EntryId,
    pub received_size: EntryId,
    /// By operation, for those that the trace has a call of.
    pub collective_sizes: FxHashMap<usize, EntryId>,
    /// The entries from here on are defined only where records use them.
    pub always_defined: usize,
    pub plain_call: EntryId,
    /// `None` if the trace has TAU's own user events for them as metrics, which would then be written twice.
    pub devices: Option<DeviceNames>,
    pub files: Option<FileNames>,
}

pub(super) struct DeviceNames {
    pub correlation: EntryId,
    copied: [(CopyDirection, EntryId); 3],
}

impl DeviceNames {
    fn new(table: &mut Table) -> Self {
        let correlation = table.intern(Entry::user_event(hybrid::CORRELATION));
        let copied = hybrid::COPIED_BYTES.map(|(direction, name)| (direction, table.intern(Entry::user_event(name))));
        Self { correlation, copied }
    }

    pub fn copied(&self, direction: CopyDirection) -> Option<EntryId> {
        self.copied.iter().find(|(known, _)| *known == direction).map(|&(_, entry)| entry)
    }
}

/// For an unnamed file and then for each text, the events of its bytes.
pub(super) struct FileNames(Vec<[(FileOperation, EntryId); 2]>);

impl FileNames {
    fn new(definitions: &Definitions, table: &mut Table) -> Self {
        // Most texts name no file, so changing them is not worth a finding.
        let fitted = definitions.texts.iter().map(|text| Some(fit(text, &mut Findings::default()).replace('|', "/")));
        let mut events_of = |file: Option<String>| {
            hybrid::FILE_BYTES.map(|(operation, bytes)| {
                (operation, table.intern(Entry::user_event(&hybrid::file_event(bytes, file.as_deref()))))
            })
        };
        Self(std::iter::once(None).chain(fitted).map(&mut events_of).collect())
    }

    pub fn bytes(&self, operation: FileOperation, file: Option<TextId>) -> Option<EntryId> {
        let events = &self.0[file.map_or(0, |file| file.index() + 1)];
        events.iter().find(|(known, _)| *known == operation).map(|&(_, entry)| entry)
    }
}

impl Names {
    pub fn of(definitions: &Definitions, findings: &mut Findings) -> Self {
        let mut table = Table::new();
        let regions = definitions.regions.iter().map(|region| table.intern(region_entry(region, findings))).collect();

        // `tau_merge` unifies events by name alone. Regions differ from the rest by the space that ends theirs.
        let reserved = TRACER_EVENTS.iter().map(|event| event.3).chain([edf::PLACEHOLDER, edf::PLAIN_CALL]);
        let mut uses: FxHashMap<String, u32> = reserved.map(|name| (name.to_owned(), 1)).collect();
        let metrics = definitions.metrics.iter().map(|metric| table.intern(metric_entry(metric, &mut uses, findings)));
        let metrics = metrics.collect();

        let known_hosts =
            definitions.hosts.iter().map(|host| Some(host).filter(|host| !["", UNKNOWN_HOST].contains(&host.trim())));
        let hosts = known_hosts.map(|host| Some(table.intern(Entry::host(&fit(host?, findings))))).collect();
        let [sent_size, received_size] =
            [edf::SENT_SIZE, edf::RECEIVED_SIZE].map(|name| table.intern(Entry::user_event(name)));
        let operations = definitions.regions.iter().filter_map(|region| Operation::of(region.mpi()?));
        let sized = operations.filter(|operation| operation.kind != CollectiveOp::Barrier);
        let collective_sizes = sized.map(|it| (it.index(), table.intern(Entry::user_event(&size_event(it))))).collect();
        note_dropped(definitions, findings);
        // Elsewhere the last record is the end, but here that may have been a rank's that was left out.
        let lacks_ranks = definitions.processes.iter().any(|process| !process.selected);
        let end = definitions.end_ns.filter(|_| lacks_ranks).map(|end| format!("{END_REMARK}{end}"));
        for line in remarks::lines(definitions, Region::named).into_iter().chain(end) {
            table.intern(Entry::remark(&fit(&line, &mut Findings::default())));
        }

        let always_defined = table.len();
        let plain_call = table.intern(Entry::user_event(edf::PLAIN_CALL));
        let facts: Vec<_> = definitions.metrics.iter().filter_map(|metric| hybrid::fact_of(&metric.name)).collect();
        let is_of_file = |fact: &Fact<&str>| matches!(fact, Fact::File(..));
        let devices = facts.iter().all(is_of_file).then(|| DeviceNames::new(&mut table));
        let files = (!facts.iter().any(is_of_file)).then(|| FileNames::new(definitions, &mut table));
        Self {
            table,
            regions,
            metrics,
            hosts,
            sent_size,
            received_size,
            collective_sizes,
            always_defined,
            plain_call,
            devices,
            files,
        }
    }
}

fn region_entry(region: &Region, findings: &mut Findings) -> Entry {
    let name = fit(&region.name, findings);
    let group = match region.role {
        RegionRole::Mpi(_) if name.starts_with("MPI_") => return Entry::region("MPI", &format!("{name}()  ")),
        RegionRole::Mpi(_) => "MPI",
        RegionRole::Kernel => edf::KERNEL_GROUP,
        RegionRole::Copy => edf::COPY_GROUP,
        RegionRole::FileIo | RegionRole::FileMetadata => hybrid::IO_GROUP,
        _ => "TAU_DEFAULT",
    };
    Entry::region(group, &format!("{name} "))
}

/// `uses` counts the metrics so far of each name.
fn metric_entry(metric: &Metric, uses: &mut FxHashMap<String, u32>, findings: &mut Findings) -> Entry {
    let mut name = fit(&metric.name, findings);
    if name.contains(METADATA_SEPARATOR) {
        findings.note(Code::NameChanged, "a bar, which marks metadata, became a slash", Position::Trace);
        name = name.replace('|', "/");
    }
    while let Some(count) = uses.get_mut(&name) {
        findings.note(Code::NameChanged, "a metric got a number to tell it from another event", Position::Trace);
        *count += 1;
        name = format!("{name} ({count})");
    }
    uses.insert(name.clone(), 1);
    match metric.kind {
        MetricKind::Total | MetricKind::Increment => Entry::counter(&name),
        _ => Entry::user_event(&name),
    }
}

fn fit(name: &str, findings: &mut Findings) -> String {
    let name = text::single_line(name, findings);
    if name.len() > MOST_NAME_BYTES {
        findings.note(Code::NameChanged, "long names were cut", Position::Trace);
    }
    name[..name.floor_char_boundary(MOST_NAME_BYTES)].trim().to_owned()
}

/// TAU's name for the user event that holds the operation's size.
fn size_event(operation: Operation) -> String {
    let name = match operation.kind {
        CollectiveOp::Bcast => "broadcast",
        CollectiveOp::Allreduce => "all-reduce",
        CollectiveOp::Allgather | CollectiveOp::Allgatherv => "all-gather",
        CollectiveOp::Alltoall | CollectiveOp::Alltoallv | CollectiveOp::Alltoallw => "all-to-all",
        CollectiveOp::ReduceScatter => "reduce-scatter",
        other => other.name(),
    };
    format!("{}{}{name}", edf::COLLECTIVE_SIZE, if operation.is_blocking { "" } else { "i" })
}

fn note_dropped(definitions: &Definitions, findings: &mut Findings) {
    let Definitions { regions, metrics, locations, communicators, .. } = definitions;
    let dropped = [
        (
            "source positions of regions",
            regions.iter().filter(|it| it.source.is_some() && source_of(&it.name).is_none()).count(),
        ),
        ("names of processes and threads", definitions.processes.len() + locations.len()),
        ("units of metrics", metrics.iter().filter(|metric| !metric.unit.is_empty()).count()),
        ("labels of values", metrics.iter().map(|metric| metric.labels.len()).sum()),
        ("scopes of metrics", metrics.iter().filter(|metric| metric.scope.is_some()).count()),
        ("definitions of communicators", communicators.len().saturating_sub(1)),
    ];
    for (what, count) in dropped {
        findings.note_many(Code::RecordDropped, what, count as u64, Position::Trace);
    }
    let scaled = metrics.iter().filter(|metric| metric.exponent != 0).count() as u64;
    findings.note_many(Code::ValueChanged, "metrics are written without their power of ten", scaled, Position::Trace);
}
