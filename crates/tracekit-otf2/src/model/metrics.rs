//! Metrics, and the other records that the model keeps as samples.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::{Definitions, Findings, Metric, MetricId, MetricKind, RegionId, Result, ValueType};

use super::annotation::{Annotation, Meaning};
use super::lookup::Lookup;
use super::regions::Regions;
use crate::read::{AnyMetric, Catalog};
use crate::record::codes::{metric, parameter_type, value_type};
use crate::record::definitions::MetricMember;

// Extrae's event types for the same things.
const ONE_SIDED_SIZE: u32 = 50_001_000;
const SAMPLED_FUNCTION: u32 = 30_000_000;

/// What one value of a metric record becomes.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Metric(MetricId),
    State,
    Undefined,
}

/// The global ids of the strings that each parameter takes as values.
pub type ParameterStrings = BTreeSet<(u32, u32)>;

pub struct Metrics {
    /// By class or instance.
    pub classes: Lookup<Arc<[Target]>>,
    pub parameters: Lookup<MetricId>,
    pub one_sided_size: Option<MetricId>,
    pub sampled_function: Option<MetricId>,
}

/// The value that stands for a string or region. Paraver takes 0 to mean that nothing is going on.
pub fn label_value(id: u32) -> u64 {
    u64::from(id) + 1
}

pub fn add(
    catalog: &Catalog,
    regions: &Regions,
    strings: &ParameterStrings,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Metrics> {
    let mut members = FxHashMap::default();
    for (&id, member) in &catalog.metric_members {
        members.insert(id, add_member(catalog, member, definitions, findings)?);
    }
    let mut classes = FxHashMap::<u32, Arc<[Target]>>::default();
    for (&id, metric) in &catalog.metrics {
        if let AnyMetric::Class(class) = metric {
            classes.insert(id, class.members.iter().map(|id| *members.get(id).unwrap_or(&Target::Undefined)).collect());
        }
    }
    let classes = catalog.metrics.iter().filter_map(|(&id, metric)| {
        let class = if let AnyMetric::Instance(instance) = metric { instance.metric_class } else { id };
        Some((id, Arc::clone(classes.get(&class)?)))
    });
    let parameters = add_parameters(catalog, strings, definitions, findings)?;
    let one_sided_size = catalog.has_windows.then(|| {
        let metric = Metric::new("One-sided size", MetricKind::Typed, ValueType::Unsigned);
        definitions.add_metric(Metric { unit: "bytes".to_owned(), event_type: Some(ONE_SIDED_SIZE), ..metric })
    });
    let sampled_function = catalog.has_sampling.then(|| {
        let sampled: BTreeSet<RegionId> =
            catalog.calling_contexts.keys().filter_map(|&id| regions.by_calling_context.get(id).copied()).collect();
        let labels =
            sampled.iter().map(|region| (label_value(region.0), definitions.regions[region.index()].name.clone()));
        let metric = Metric::new("Sampled function", MetricKind::Typed, ValueType::Unsigned);
        let metric = Metric { labels: Arc::new(labels.collect()), event_type: Some(SAMPLED_FUNCTION), ..metric };
        definitions.add_metric(metric)
    });
    Ok(Metrics { classes: classes.collect::<Vec<_>>().into(), parameters, one_sided_size, sampled_function })
}

fn add_member(
    catalog: &Catalog,
    member: &MetricMember,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Target> {
    let kind = match member.metric_mode {
        metric::ACCUMULATED_START => MetricKind::Total,
        metric::ACCUMULATED_LAST => MetricKind::Increment,
        _ => MetricKind::Level,
    };
    let value_type = match member.value_type {
        value_type::INT64 => ValueType::Signed,
        value_type::DOUBLE => ValueType::Float,
        _ => ValueType::Unsigned,
    };
    let mut metric = Metric::new(catalog.name(member.name, "metric", member.id.into(), findings)?, kind, value_type);
    let unit = catalog.text(member.unit)?;
    (metric.exponent, metric.unit) = match (member.base, i32::try_from(member.exponent)) {
        (_, Ok(0)) => (0, unit.to_owned()),
        (metric::BASE_BINARY, _) => (0, format!("2^{} {unit}", member.exponent)),
        (_, Ok(exponent)) => (exponent, unit.to_owned()),
        (_, Err(_)) => (0, format!("10^{} {unit}", member.exponent)),
    };
    if let Some(Annotation { meaning, event_type, labels }) = Annotation::parse(catalog.text(member.description)?) {
        // Short labels take far more memory than text.
        catalog.copy(labels.len() * 64)?;
        match meaning {
            Meaning::Quantity => {}
            Meaning::Typed => metric.kind = MetricKind::Typed,
            Meaning::States => {
                definitions
                    .states
                    .extend(labels.into_iter().filter_map(|(state, name)| Some((state.try_into().ok()?, name))));
                return Ok(Target::State);
            }
        }
        (metric.event_type, metric.labels) = (event_type, Arc::new(labels));
    }
    Ok(Target::Metric(definitions.add_metric(metric)))
}

fn add_parameters(
    catalog: &Catalog,
    strings: &ParameterStrings,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Lookup<MetricId>> {
    let mut entries = Vec::new();
    for (&id, parameter) in &catalog.parameters {
        let name = catalog.name(parameter.name, "parameter", id.into(), findings)?;
        let signed = parameter.parameter_type == parameter_type::INT64;
        let metric = Metric::new(name, MetricKind::Typed, if signed { ValueType::Signed } else { ValueType::Unsigned });
        let mut labels = BTreeMap::new();
        for &(_, string) in strings.range((id, 0)..=(id, u32::MAX)) {
            labels.insert(label_value(string), catalog.name(string, "string", string.into(), findings)?);
        }
        entries.push((id, definitions.add_metric(Metric { labels: Arc::new(labels), ..metric })));
    }
    Ok(entries.into())
}
