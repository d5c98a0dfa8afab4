//! The text that describes a trace: the lines before its records, its `.pcf` and its `.row`.

use std::collections::BTreeMap;
use std::fmt::Display;

use tracekit_core::text::single_line;
use tracekit_core::{Code, Definitions, Findings, LocationKind, Members, MetricKind, Position};

use super::numbering::Numbering;
use super::rows::Usage;
use crate::extrae::{self, state};

/// How the label of a GPU stream begins.
pub(crate) const GPU_PREFIXES: [&str; 4] = ["GPU", "CUDA", "HIP", "OpenCL"];
pub(crate) const METRIC_PREFIX: &str = "METRIC";

/// Paraver counts objects in 16 bits, unless it was built with extended objects.
const MOST_THREADS_IN_PARAVER: usize = 65_535;

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The header and the communicator lines.
pub(super) fn preamble(definitions: &Definitions, numbering: &Numbering, end: u64, findings: &mut Findings) -> String {
    if definitions.locations.len() > MOST_THREADS_IN_PARAVER {
        let what = "Paraver needs its extended objects for more than 65,535 threads";
        findings.note(Code::LargeOutput, what, Position::Trace);
    }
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

pub(super) fn row(definitions: &Definitions, numbering: &Numbering, findings: &mut Findings) -> String {
    let mut label = |name: &str| match single_line(name, findings).trim() {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    };
    let hosts: Vec<String> = definitions.hosts.iter().map(|host| label(host)).collect();
    let cpus = hosts.iter().zip(&numbering.cpu_counts);
    let cpus = cpus.flat_map(|(host, &count)| (1..=count).map(move |cpu| format!("{cpu}.{host}"))).collect();
    let threads = definitions.locations.iter().map(|location| {
        let is_marked = |prefixes: &[&str]| prefixes.iter().any(|prefix| location.name.starts_with(prefix));
        match location.kind {
            // BasicAnalysis finds a thread's task by this label.
            LocationKind::Thread => format!("THREAD 1.{}.{}", location.rank + 1, location.thread + 1),
            LocationKind::Gpu if !is_marked(&GPU_PREFIXES) => label(&format!("{} {}", GPU_PREFIXES[0], location.name)),
            LocationKind::Metric if !is_marked(&[METRIC_PREFIX]) => {
                label(&format!("{METRIC_PREFIX} {}", location.name))
            }
            _ => label(&location.name),
        }
    });
    let threads: Vec<String> = threads.collect();
    let renamed = threads.iter().zip(&definitions.locations).filter(|(label, location)| **label != location.name);
    findings.note_many(Code::NameChanged, "threads are labelled as in Extrae", renamed.count() as u64, Position::Trace);
    let block =
        |level: &str, labels: &Vec<String>| format!("LEVEL {level} SIZE {}\n{}\n", labels.len(), labels.join("\n"));
    [block("CPU", &cpus), block("NODE", &hosts), block("THREAD", &threads)].join("\n")
}

const OPTIONS: &str = "\
DEFAULT_OPTIONS

LEVEL               THREAD
UNITS               NANOSEC
LOOK_BACK           100
SPEED               1
FLAG_ICONS          ENABLED
NUM_OF_STATE_COLORS 1000
YMAX_SCALE          37


DEFAULT_SEMANTIC

THREAD_FUNC          State As Is
";

/// One `EVENT_TYPE` section.
#[derive(Default)]
struct Section {
    label: String,
    precision: i32,
    values: BTreeMap<i128, String>,
}

impl Section {
    fn new(label: &str, values: &[(u32, &str)]) -> Self {
        let values = values.iter().map(|&(value, name)| (value.into(), name.to_owned())).collect();
        Self { label: label.to_owned(), precision: 0, values }
    }
}

pub(super) fn pcf(definitions: &Definitions, numbering: &Numbering, usage: &Usage, findings: &mut Findings) -> String {
    let mut sections = fixed_sections();
    add_regions(&mut sections, definitions, numbering, usage, findings);
    add_metrics(&mut sections, definitions, numbering, usage);
    let mut states: BTreeMap<u32, &str> = (0..).zip(state::NAMES).collect();
    states.extend(definitions.states.iter().map(|(&state, name)| (state, name.as_str())));

    let mut text = format!("{OPTIONS}\n\nSTATES\n");
    text.extend(states.iter().map(|(state, name)| format!("{state}    {}\n", single_line(name, findings))));
    text += "\n\nSTATES_COLOR\n";
    text.extend((0..).zip(state::COLOURS).map(|(state, [r, g, b])| format!("{state}    {{{r},{g},{b}}}\n")));
    // In ascending order, real OpenMP types precede user functions, as BasicAnalysis needs. It also needs three
    // spaces before a type, and must never find them before a label that looks like one.
    for (event_type, Section { label, precision, values }) in sections {
        text += &format!("\n\nEVENT_TYPE\n0   {event_type}    {}\n", single_line(&label, findings));
        if precision > 0 {
            text += &format!("PRECISION {precision}\n");
        }
        if !values.is_empty() {
            text += "VALUES\n";
            text.extend(values.iter().map(|(value, name)| format!("{value} {}\n", single_line(name, findings))));
        }
    }
    text
}

fn fixed_sections() -> BTreeMap<u32, Section> {
    const BEGIN_END: &[(u32, &str)] = &[(0, "End"), (1, "Begin")];
    BTreeMap::from([
        (extrae::APPLICATION, Section::new("Application", BEGIN_END)),
        (extrae::FLUSH, Section::new("Flushing Traces", BEGIN_END)),
        (extrae::TRACING, Section::new("Tracing", &[(0, "Disabled"), (1, "Enabled")])),
    ])
}

fn call_section(event_type: u32) -> Section {
    let (label, outside) = match event_type {
        extrae::MPI_POINT_TO_POINT => ("MPI Point-to-point", "Outside MPI"),
        extrae::MPI_COLLECTIVE => ("MPI Collective Comm", "Outside MPI"),
        extrae::MPI_OTHER => ("MPI Other", "Outside MPI"),
        extrae::MPI_ONE_SIDED => ("MPI One-sided", "Outside MPI"),
        extrae::MPI_IO => ("MPI I/O", "Outside MPI"),
        extrae::OPENMP_PARALLEL => ("Parallel (OMP)", "close"),
        extrae::OPENMP_BARRIER => ("OpenMP barrier", "End"),
        extrae::OPENMP_FUNCTION => ("Executed OpenMP parallel function", "End"),
        extrae::CUDA_CALL => ("CUDA library call", "End"),
        _ => ("User function", "End"),
    };
    Section::new(label, &[(0, outside)])
}

fn add_regions(
    sections: &mut BTreeMap<u32, Section>,
    definitions: &Definitions,
    numbering: &Numbering,
    usage: &Usage,
    findings: &mut Findings,
) {
    let mut name_value = |event_type: u32, value: u32, name: &str| {
        let section = sections.entry(event_type).or_insert_with(|| call_section(event_type));
        section.values.insert(value.into(), name.to_owned());
    };
    let regions = definitions.regions.iter().zip(&numbering.regions).zip(&usage.regions);
    for ((region, number), _) in regions.filter(|&(_, &used)| used) {
        let numbered = extrae::mpi_by_value(number.value.into()).filter(|_| extrae::is_mpi(number.event_type));
        let name = numbered.map_or(region.name.as_str(), |numbered| numbered.name);
        if name != region.name {
            findings.note(Code::NameChanged, &format!("{} became {name}", region.name), Position::Trace);
        }
        if region.source.is_some() {
            findings.note(Code::RecordDropped, "source file and line of a region", Position::Trace);
        }
        name_value(number.event_type, number.value, name);
        if let Some((event_type, value, label)) = number.construct {
            name_value(event_type, value, label);
        }
    }
    if sections.contains_key(&extrae::MPI_COLLECTIVE) {
        let attributes = ["Send Size", "Recv Size", "Root", "Communicator"].into_iter().zip(extrae::COLLECTIVE_SENT..);
        sections
            .extend(attributes.map(|(what, number)| (number, Section::new(&format!("{what} in MPI Global OP"), &[]))));
    }
}

fn add_metrics(sections: &mut BTreeMap<u32, Section>, definitions: &Definitions, numbering: &Numbering, usage: &Usage) {
    let metrics = definitions.metrics.iter().zip(&numbering.metrics).zip(&usage.metrics);
    for ((metric, number), _) in metrics.filter(|&(_, &used)| used) {
        let precision = number.decimals.saturating_sub(metric.exponent);
        let scale = if precision < 0 { format!("1e{} ", precision.unsigned_abs()) } else { String::new() };
        let name = if metric.name.trim().is_empty() { "unnamed" } else { &metric.name };
        let label = match format!("{scale}{}", metric.unit).trim() {
            "" | "#" if metric.kind == MetricKind::Typed || !name.ends_with(']') => name.to_owned(),
            unit => format!("{name} [{unit}]"),
        };
        sections.insert(number.event_type, Section { label, precision, values: BTreeMap::new() });
        if number.as_increase && numbering.marks_counter_set {
            sections.insert(extrae::COUNTER_SET, Section::new("Active hardware counter set", &[]));
        }
    }
    for &(metric, bits) in &usage.labels {
        let (definition, event_type) =
            (&definitions.metrics[metric.index()], numbering.metrics[metric.index()].event_type);
        let value =
            if definition.value_type == tracekit_core::ValueType::Signed { (bits as i64).into() } else { bits.into() };
        if let (Some(section), Some(label)) = (sections.get_mut(&event_type), definition.labels.get(&bits)) {
            section.values.insert(value, label.clone());
        }
    }
}
