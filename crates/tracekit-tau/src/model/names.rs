//! From the model's definitions to TAU's.

use rustc_hash::FxHashMap;
use tracekit_core::{
    Code, CollectiveOp, Definitions, Findings, LocationKind, Metric, MetricKind, Position, Region, text,
};

use super::infer::Operation;
use super::vocabulary::{UNKNOWN_HOST, source_of};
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
}

impl Names {
    pub fn of(definitions: &Definitions, findings: &mut Findings) -> Self {
        let mut table = Table::new();
        let regions = definitions.regions.iter().map(|region| table.intern(region_entry(region, findings))).collect();

        // `tau_merge` unifies events by name alone. Regions differ from the rest by the space that ends theirs.
        let reserved = TRACER_EVENTS.iter().map(|event| event.3).chain([edf::PLACEHOLDER]);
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
        Self { table, regions, metrics, hosts, sent_size, received_size, collective_sizes }
    }
}

fn region_entry(region: &Region, findings: &mut Findings) -> Entry {
    let name = fit(&region.name, findings);
    match region.mpi() {
        Some(_) if name.starts_with("MPI_") => Entry::region("MPI", &format!("{name}()  ")),
        Some(_) => Entry::region("MPI", &format!("{name} ")),
        None => Entry::region("TAU_DEFAULT", &format!("{name} ")),
    }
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
        (
            "kinds of locations that are not threads",
            locations.iter().filter(|it| it.kind != LocationKind::Thread).count(),
        ),
        ("definitions of communicators", communicators.len().saturating_sub(1)),
    ];
    for (what, count) in dropped {
        findings.note_many(Code::RecordDropped, what, count as u64, Position::Trace);
    }
    let scaled = metrics.iter().filter(|metric| metric.exponent != 0).count() as u64;
    findings.note_many(Code::ValueChanged, "metrics are written without their power of ten", scaled, Position::Trace);
}
