//! Gives the model's definitions Paraver's numbers.

use rustc_hash::FxHashSet;
use tracekit_core::{Definitions, Members, Metric, MetricKind, RegionId, SourceId, ValueType};

use super::regions::{self, Openings, RegionNumber, RegionNumberer};
use super::texts::Texts;
use crate::extrae;
use crate::record::remarks::Constructs;

/// Decimal places that floating-point metrics keep.
const FLOAT_PRECISION: i32 = 6;

#[derive(Clone, Copy)]
pub(super) struct MetricNumber {
    pub(super) event_type: u32,
    /// The samples are totals, and Extrae's views expect increases.
    pub(super) as_increase: bool,
    /// Samples are multiplied by ten to this power.
    pub(super) decimals: i32,
}

pub(super) struct Numbering {
    pub(super) constructs: Constructs,
    /// Whether MPI calls get the open calls as their callers.
    pub(super) derives_callers: bool,
    pub(super) regions: Vec<RegionNumber>,
    /// By region.
    pub(super) openings: Vec<Openings>,
    pub(super) metrics: Vec<MetricNumber>,
    metric_types: FxHashSet<u32>,
    pub(super) texts: Texts,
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
        let metrics = number_metrics(&definitions.metrics);
        let metric_types: FxHashSet<u32> = metrics.iter().map(|metric| metric.event_type).collect();
        let constructs = regions::constructs_of(definitions);
        // Callers are Paraver's link to the source. A trace with states is Extrae's, and has them or was not meant to.
        let has_sources = definitions.regions.iter().any(|region| region.source.is_some() && region.mpi().is_none());
        let derives_callers = has_sources && !definitions.has_states();
        let mut texts = Texts::new();
        let mut numberer = RegionNumberer::new(definitions, constructs, derives_callers, &metric_types);
        let (regions, openings) = definitions.regions.iter().map(|region| numberer.number(region, &mut texts)).unzip();
        let (cpus, cpu_counts) = number_cpus(definitions);
        let ids_taken = |members: &Members| match members {
            Members::Ranks(_) => 1,
            Members::EachAlone => definitions.processes.len() as u64,
            Members::Inter(..) => 3,
        };
        let communicators = (definitions.communicators.iter())
            .scan(1, |next, communicator| Some(std::mem::replace(next, *next + ids_taken(&communicator.members))));
        Self {
            constructs,
            derives_callers,
            regions,
            openings,
            metrics,
            texts,
            communicators: communicators.collect(),
            cpus,
            cpu_counts,
            marks_application: !metric_types.contains(&extrae::APPLICATION),
            marks_counter_set: !metric_types.contains(&extrae::COUNTER_SET),
            metric_types,
        }
    }

    /// Whether no metric has the type. One that has it came from Paraver, and says the same as the events would.
    #[inline]
    pub(super) fn is_free(&self, event_type: u32) -> bool {
        !self.metric_types.contains(&event_type)
    }

    /// Extrae counts tasks from 1.
    pub(super) fn task_value(&self, task: u64) -> u64 {
        task.wrapping_add(self.is_free(extrae::OPENMP_TASK_ID).into())
    }

    /// Of a function on a stack, and of the line that it begins at.
    pub(super) fn stack_value(&self, function: RegionId) -> u64 {
        extrae::FIRST_RESOLVED + u64::from(function.0)
    }

    /// Of a line on a stack.
    pub(super) fn source_value(&self, source: SourceId) -> u64 {
        extrae::FIRST_RESOLVED + self.regions.len() as u64 + u64::from(source.0)
    }
}

fn is_written_from_events(event_type: u32) -> bool {
    extrae::is_plain_call(event_type)
        || matches!(
            event_type,
            extrae::FLUSH | extrae::TRACING | extrae::COLLECTIVE_SENT..=extrae::COLLECTIVE_COMMUNICATOR
        )
}

fn number_metrics(metrics: &[Metric]) -> Vec<MetricNumber> {
    let is_counter = |metric: &Metric| matches!(metric.kind, MetricKind::Total | MetricKind::Increment);
    let mut taken = FxHashSet::default();
    let preferred = |metric: &Metric| {
        let own = metric.event_type.filter(|&event_type| !is_written_from_events(event_type));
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
