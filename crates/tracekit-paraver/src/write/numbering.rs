//! Gives the model's definitions Paraver's numbers.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Definitions, Members, Metric, MetricKind, MpiCall, Region, RegionRole, ValueType};

use crate::extrae::{self, state};
use crate::vocabulary;

/// Decimal places that floating-point metrics keep.
const FLOAT_PRECISION: i32 = 6;

/// Index into [`Numbering::texts`].
pub(super) type TextId = u32;

pub(super) const NO_TEXT: TextId = 0;
pub(super) const APPLICATION_BEGINS: TextId = 1;
pub(super) const APPLICATION_ENDS: TextId = 2;
pub(super) const FLUSH_BEGINS: TextId = 3;
pub(super) const FLUSH_ENDS: TextId = 4;
pub(super) const TRACING_ON: TextId = 5;
pub(super) const TRACING_OFF: TextId = 6;

#[derive(Clone, Copy)]
pub(super) struct RegionNumber {
    pub(super) event_type: u32,
    pub(super) value: u32,
    /// A second type, value and label, by which Extrae's OpenMP and CUDA views know the region.
    pub(super) construct: Option<(u32, u32, &'static str)>,
    /// For an MPI call.
    pub(super) state: u32,
    pub(super) enter: TextId,
    pub(super) leave: TextId,
}

#[derive(Clone, Copy)]
pub(super) struct MetricNumber {
    pub(super) event_type: u32,
    /// The samples are totals, and Extrae's views expect increases.
    pub(super) as_increase: bool,
    /// Samples are multiplied by ten to this power.
    pub(super) decimals: i32,
}

pub(super) struct Numbering {
    pub(super) regions: Vec<RegionNumber>,
    pub(super) metrics: Vec<MetricNumber>,
    /// The `:type:value` pairs that entering or leaving a call writes.
    pub(super) texts: Vec<String>,
    /// The id of each communicator. A self communicator takes one for each rank, and an intercommunicator's two
    /// groups take the two after its own.
    pub(super) communicators: Vec<u64>,
    /// Of each location, counted from 1 across all nodes.
    pub(super) cpus: Vec<u32>,
    /// For each host.
    pub(super) cpu_counts: Vec<u32>,
    /// The trace has no events of its own for the begin and end of the application.
    pub(super) marks_application: bool,
    /// Likewise for the counter set.
    pub(super) marks_counter_set: bool,
}

impl Numbering {
    pub(super) fn new(definitions: &Definitions) -> Self {
        let switches = [extrae::APPLICATION, extrae::FLUSH, extrae::TRACING].into_iter();
        let switches = switches.flat_map(|event_type| [1, 0].map(|value| format!(":{event_type}:{value}")));
        let mut texts: Vec<String> = std::iter::once(String::new()).chain(switches).collect();
        let regions = number_regions(definitions, &mut texts);
        let lacks = |event_type| definitions.metrics.iter().all(|metric| metric.event_type != Some(event_type));
        let (cpus, cpu_counts) = number_cpus(definitions);
        let ids_taken = |members: &Members| match members {
            Members::Ranks(_) => 1,
            Members::EachAlone => definitions.processes.len() as u64,
            Members::Inter(..) => 3,
        };
        let communicators = (definitions.communicators.iter())
            .scan(1, |next, communicator| Some(std::mem::replace(next, *next + ids_taken(&communicator.members))));
        Self {
            regions,
            metrics: number_metrics(&definitions.metrics),
            texts,
            communicators: communicators.collect(),
            cpus,
            cpu_counts,
            marks_application: lacks(extrae::APPLICATION),
            marks_counter_set: lacks(extrae::COUNTER_SET),
        }
    }
}

fn number_regions(definitions: &Definitions, texts: &mut Vec<String>) -> Vec<RegionNumber> {
    let (mut functions, mut mpi_values) = (0, extrae::MPI_NUMBERS.len() as u32);
    let mut leaves = FxHashMap::default();
    let mut number = |region: &Region| {
        let (event_type, value, state) =
            match (region.mpi(), region.mpi().and_then(|_| extrae::mpi_by_name(&region.name))) {
                (_, Some(known)) => (known.event_type, known.value, known.state),
                (Some(call), None) => {
                    mpi_values += 1;
                    (extrae::MPI_OTHER, mpi_values, state_of_unnumbered(call))
                }
                (None, None) => {
                    functions += 1;
                    // Only a trace that came from Extrae has both states and outlined functions.
                    let is_outlined = definitions.has_states() && region.role == RegionRole::Parallel;
                    (
                        if is_outlined { extrae::OPENMP_FUNCTION } else { extrae::USER_FUNCTION },
                        functions,
                        state::RUNNING,
                    )
                }
            };
        let construct = construct_of(region).filter(|_| !definitions.has_states());
        let mut add_text = |text: String| {
            texts.push(text);
            texts.len() as TextId - 1
        };
        let (opens, closes) = construct
            .map(|(construct, value, _)| (format!(":{construct}:{value}"), format!(":{construct}:0")))
            .unwrap_or_default();
        let enter = add_text(format!(":{event_type}:{value}{opens}"));
        let leave = *leaves.entry(format!(":{event_type}:0{closes}")).or_insert_with_key(|text| add_text(text.clone()));
        RegionNumber { event_type, value, construct, state, enter, leave }
    };
    definitions.regions.iter().map(&mut number).collect()
}

fn state_of_unnumbered(call: MpiCall) -> u32 {
    match call {
        MpiCall::File => state::IO,
        MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_) => state::GROUP_COMMUNICATION,
        _ => state::OTHERS,
    }
}

fn construct_of(region: &Region) -> Option<(u32, u32, &'static str)> {
    match region.role {
        RegionRole::Parallel => Some((extrae::OPENMP_PARALLEL, 3, "REGION (open)")),
        RegionRole::Barrier => Some((extrae::OPENMP_BARRIER, 1, "Begin")),
        _ => vocabulary::values_of(extrae::CUDA_CALL)
            .find(|row| row.name == Some(&region.name))
            .map(|row| (extrae::CUDA_CALL, *row.values.start() as u32, row.label)),
    }
}

fn number_metrics(metrics: &[Metric]) -> Vec<MetricNumber> {
    let is_counter = |metric: &Metric| matches!(metric.kind, MetricKind::Total | MetricKind::Increment);
    let mut taken = FxHashSet::default();
    let preferred = |metric: &Metric| {
        let own =
            metric.event_type.filter(|&event_type| !extrae::is_mpi(event_type) && event_type != extrae::USER_FUNCTION);
        own.or_else(|| extrae::papi_type(&metric.name).filter(|_| is_counter(metric)))
    };
    let chosen: Vec<_> = metrics.iter().map(|metric| preferred(metric).filter(|&wish| taken.insert(wish))).collect();
    let (mut counters, mut levels, mut others) = (extrae::NATIVE_COUNTERS, extrae::LEVELS, extrae::OTHER_TYPES);
    let mut number = |(metric, chosen): (&Metric, Option<u32>)| {
        let mut free_in = |range: &mut std::ops::Range<u32>| range.find(|&candidate| taken.insert(candidate));
        let event_type = chosen.or_else(|| match metric.kind {
            MetricKind::Level => free_in(&mut levels),
            _ if is_counter(metric) => free_in(&mut counters),
            _ => None,
        });
        let event_type = event_type.or_else(|| free_in(&mut others)).unwrap_or(extrae::OTHER_TYPES.end);
        MetricNumber {
            event_type,
            as_increase: metric.kind == MetricKind::Total && extrae::metric_kind(event_type) == MetricKind::Increment,
            decimals: if metric.value_type == ValueType::Float { FLOAT_PRECISION } else { 0 },
        }
    };
    metrics.iter().zip(chosen).map(&mut number).collect()
}

/// Traces do not say where a thread ran, so each gets a CPU of its own on its host, as in Extrae.
fn number_cpus(definitions: &Definitions) -> (Vec<u32>, Vec<u32>) {
    let mut counts = vec![0; definitions.hosts.len()];
    definitions.processes.iter().for_each(|process| counts[process.host] += process.locations.len() as u32);
    let mut last: Vec<u32> =
        counts.iter().scan(0, |before, count| Some(std::mem::replace(before, *before + count))).collect();
    let cpus = definitions.locations.iter().map(|location| {
        let last = &mut last[definitions.processes[location.rank as usize].host];
        *last += 1;
        *last
    });
    (cpus.collect(), counts)
}
