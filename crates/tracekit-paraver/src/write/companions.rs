//! The lines before a trace's records, and its `.row`.

use std::fmt::Display;

use rustc_hash::FxHashMap;
use tracekit_core::text::{remarks, single_line};
use tracekit_core::{Code, Definitions, Findings, Location, LocationKind, Members, Paradigm, Position, Region};

use super::numbering::Numbering;
use super::pcf::Declarations;
use super::regions;
use super::usage::Usage;
use crate::labels::{self, METRIC_PREFIX};
use crate::record::remarks::{Constructs, PREFIX};

/// Paraver counts objects in 16 bits, unless it was built with extended objects.
const MOST_THREADS_IN_PARAVER: usize = 65_535;

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The header and the communicator lines.
pub(super) fn preamble(definitions: &Definitions, numbering: &Numbering, end: u64) -> String {
    let group = |id: u64, ranks: &[u32]| {
        let tasks: String = ranks.iter().map(|rank| format!(":{}", rank + 1)).collect();
        format!("c:1:{id}:{}{tasks}\n", ranks.len())
    };
    let mut lines = Vec::new();
    for (communicator, &id) in definitions.communicators.iter().zip(&numbering.communicators) {
        match &communicator.members {
            Members::Ranks(ranks) => lines.push(group(id, ranks)),
            Members::EachAlone => {
                lines.extend((0..definitions.processes.len() as u32).map(|rank| group(id + u64::from(rank), &[rank])));
            }
            Members::Inter(first, second) => {
                let [leader, remote_leader] = [first, second].map(|ranks| ranks.first().map_or(0, |rank| rank + 1));
                let inter = format!("i:1:{id}:{}:{leader}:{}:{remote_leader}\n", id + 1, id + 2);
                lines.extend([group(id + 1, first), group(id + 2, second), inter]);
            }
        }
    }
    // The run's own date or none, since the time of writing would make equal conversions differ.
    let date = definitions.unix_origin_ns.and_then(|origin| jiff::Timestamp::from_nanosecond(origin.into()).ok());
    let tasks = definitions.processes.iter().map(|process| format!("{}:{}", process.locations.len(), process.host + 1));
    format!(
        "#Paraver ({}):{end}_ns:{}({}):1:{}({}),{}\n{}",
        date.unwrap_or_default().strftime("%d/%m/%Y at %H:%M"),
        numbering.cpu_counts.len(),
        joined(&numbering.cpu_counts, ","),
        definitions.processes.len(),
        joined(tasks, ","),
        lines.len(),
        lines.concat(),
    )
}

/// The comments that keep what Paraver has no records for. A whole MPI run needs none.
pub(super) fn remarks(definitions: &Definitions, numbering: &Numbering, usage: &Usage, types: &Declarations) -> String {
    let read_back = |name: &str| {
        let known =
            definitions.find_region(name).map(|id| (&definitions.regions[id.index()], usage.is_called(id.index())));
        let has_own_type =
            |region| numbering.constructs == Constructs::Calls && regions::native_construct(region).is_some();
        match known {
            Some((region, is_called)) if !is_called || has_own_type(region) => region.clone(),
            _ => Region::named(name),
        }
    };
    let mut lines = remarks::lines(definitions, read_back);
    if types.has_constructs() || definitions.locations.iter().any(|location| location.kind == LocationKind::Gpu) {
        lines.push(numbering.constructs.remark().to_owned());
    }
    // The `.pcf` and the `.row` report the names that change.
    lines.iter().map(|line| format!("{PREFIX}{}\n", single_line(line, &mut Findings::default()))).collect()
}

/// How Extrae's labels of streams begin.
fn gpu_runtime(definitions: &Definitions) -> &'static str {
    let has = |paradigm| definitions.regions.iter().any(|region| region.paradigm == paradigm);
    if has(Paradigm::Hip) {
        "HIP"
    } else if has(Paradigm::OpenCl) {
        "OpenCL"
    } else {
        "CUDA"
    }
}

pub(super) fn row(definitions: &Definitions, numbering: &Numbering, findings: &mut Findings) -> String {
    if definitions.locations.len() > MOST_THREADS_IN_PARAVER {
        let what = "Paraver needs its extended objects for more than 65,535 threads";
        findings.note(Code::LargeOutput, what, Position::Trace);
    }
    let mut label = |name: &str| match single_line(name, findings).trim() {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    };
    let hosts: Vec<String> = definitions.hosts.iter().map(|host| label(host)).collect();
    let cpus = hosts.iter().zip(&numbering.cpu_counts);
    let cpus = cpus.flat_map(|(host, &count)| (1..=count).map(move |cpu| format!("{cpu}.{host}"))).collect();
    let (runtime, mut streams) = (gpu_runtime(definitions), FxHashMap::<_, u32>::default());
    let threads = definitions.locations.iter().map(|Location { name, rank, thread, kind, device, .. }| {
        // BasicAnalysis finds a thread's task by this label.
        let of_thread = format!("THREAD 1.{}.{}", rank + 1, thread + 1);
        match kind {
            LocationKind::Gpu if labels::is_of_stream(name) => label(name),
            LocationKind::Gpu => {
                let stream = streams.entry((*rank, *device)).and_modify(|count| *count += 1).or_insert(1);
                let host = &hosts[definitions.processes[*rank as usize].host];
                format!("{runtime}-D{}.S{stream}-{host}", u64::from(device.unwrap_or(0)) + 1)
            }
            // prv2dim stops reading labels at one that is neither a thread's nor a stream's.
            LocationKind::Metric => {
                let name = label(name.strip_prefix(METRIC_PREFIX).unwrap_or(name));
                format!("{of_thread} ({METRIC_PREFIX} {name})")
            }
            _ => of_thread,
        }
    });
    let threads: Vec<String> = threads.collect();
    let renamed = threads.iter().zip(&definitions.locations).filter(|(label, location)| **label != location.name);
    findings.note_many(Code::NameChanged, "threads are labelled as in Extrae", renamed.count() as u64, Position::Trace);
    let block =
        |level: &str, labels: &Vec<String>| format!("LEVEL {level} SIZE {}\n{}\n", labels.len(), labels.join("\n"));
    [block("CPU", &cpus), block("NODE", &hosts), block("THREAD", &threads)].join("\n")
}
