//! Metrics, and the other records that the model keeps as samples.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Definitions, Findings, Metric, MetricId, MetricKind, RegionId, Result, ValueType};

use super::annotation::{self, Annotation, Meaning};
use super::extension::OwnParameter;
use super::lookup::Lookup;
use crate::read::{AnyMetric, Catalog};
use crate::record::UNDEFINED;
use crate::record::codes::{metric, parameter_type, value_type};
use crate::record::definitions::{MetricClass, MetricInstance, MetricMember};

// Extrae's event types for the same things.
const ONE_SIDED_SIZE: u32 = 50_001_000;
pub const SAMPLED_FUNCTION: u32 = 30_000_000;

/// What one value of a metric record becomes.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Metric(MetricId),
    State,
    Undefined,
}

/// The global ids of the strings that each parameter takes as values.
pub type ParameterStrings = BTreeSet<(u32, u32)>;

#[derive(Clone, Copy, Debug)]
pub enum ParameterTarget {
    Metric(MetricId),
    Own(OwnParameter),
}

pub struct Metrics {
    /// By class or instance.
    pub classes: Lookup<Arc<[Target]>>,
    pub parameters: Lookup<ParameterTarget>,
    /// The next three repeat a value of a record that also has an event of its own.
    pub one_sided_size: Option<MetricId>,
    pub copy_size: Option<MetricId>,
    pub sampled_function: Option<MetricId>,
}

/// The value that stands for a string or region. Paraver takes 0 to mean that nothing is going on.
pub fn label_value(id: u32) -> u64 {
    u64::from(id) + 1
}

pub fn add(
    catalog: &Catalog,
    strings: &ParameterStrings,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Metrics> {
    let scopes = scopes_of_members(catalog)?;
    let unscoped = BTreeSet::from([None]);
    let mut labels = SharedLabels::default();
    let mut targets = FxHashMap::default();
    for (&id, member) in &catalog.metric_members {
        let metric = read_member(catalog, member, &mut labels, definitions, findings)?;
        for &scope in scopes.get(&id).unwrap_or(&unscoped) {
            let target = match &metric {
                Some(metric) => {
                    catalog.copy(
                        size_of::<Metric>() + metric.name.len() + metric.unit.len() + scope.map_or(0, str::len),
                    )?;
                    Target::Metric(definitions.add_metric(Metric { scope: scope.map(str::to_owned), ..metric.clone() }))
                }
                None => Target::State,
            };
            targets.insert((id, scope), target);
            // Events should not name a class that is only a pattern. If they do, its first instance takes them.
            targets.entry((id, None)).or_insert(target);
        }
    }
    let classes = uses(catalog).map(|(id, class, scope)| {
        let target = |&member| targets.get(&(member, scope)).copied().unwrap_or(Target::Undefined);
        (id, class.members.iter().map(target).collect())
    });
    Ok(Metrics {
        classes: classes.collect(),
        parameters: add_parameters(catalog, strings, definitions, findings)?,
        one_sided_size: None,
        copy_size: None,
        sampled_function: None,
    })
}

impl Metrics {
    /// Adds the metrics that repeat the sizes of one-sided records and the innermost function of samples.
    pub fn add_repeated(
        &mut self,
        has_copies: bool,
        catalog: &Catalog,
        sampled: BTreeSet<RegionId>,
        definitions: &mut Definitions,
    ) {
        let typed = |name| Metric::new(name, MetricKind::Typed, ValueType::Unsigned);
        let size = Metric { unit: "bytes".to_owned(), ..typed("One-sided size") };
        if !definitions.windows.is_empty() {
            let metric = Metric { event_type: Some(ONE_SIDED_SIZE), ..size.clone() };
            self.one_sided_size = Some(definitions.add_metric(metric));
        }
        // Extrae's type is for MPI alone.
        if has_copies {
            self.copy_size = Some(definitions.add_metric(size));
        }
        if catalog.has_sampling {
            let label = |region: RegionId| (label_value(region.0), definitions.regions[region.index()].name.clone());
            let labels = Arc::new(sampled.into_iter().map(label).collect());
            let metric = Metric { labels, event_type: Some(SAMPLED_FUNCTION), ..typed("Sampled function") };
            self.sampled_function = Some(definitions.add_metric(metric));
        }
    }
}

/// Each id that a metric record may have, with its class and its scope.
fn uses(catalog: &Catalog) -> impl Iterator<Item = (u32, &MetricClass, Option<&str>)> {
    catalog.metrics.iter().filter_map(|(&id, metric)| match metric {
        AnyMetric::Class(class) => Some((id, class, None)),
        AnyMetric::Instance(instance) => match catalog.metrics.get(&instance.metric_class)? {
            AnyMetric::Class(class) => Some((id, class, scope_of(catalog, instance))),
            AnyMetric::Instance(_) => None,
        },
    })
}

/// A member becomes one metric for each of its scopes.
fn scopes_of_members(catalog: &Catalog) -> Result<FxHashMap<u32, BTreeSet<Option<&str>>>> {
    let instantiated: FxHashSet<u32> =
        uses(catalog).filter(|(id, class, _)| *id != class.id).map(|(_, class, _)| class.id).collect();
    let mut scopes = FxHashMap::<u32, BTreeSet<_>>::default();
    for (id, class, scope) in uses(catalog) {
        catalog.copy(class.members.len() * (size_of::<Target>() + scope.map_or(0, str::len)))?;
        let is_pattern = class.recorder_kind == Some(metric::RECORDED_BY_INSTANCES) && instantiated.contains(&id);
        for &member in class.members.iter().filter(|_| !is_pattern) {
            scopes.entry(member).or_default().insert(scope);
        }
    }
    Ok(scopes)
}

/// The name of what an instance measures, unless that is its recorder or the recorder's process.
fn scope_of<'a>(catalog: &'a Catalog, instance: &MetricInstance) -> Option<&'a str> {
    let id = u32::try_from(instance.scope).unwrap_or(UNDEFINED);
    let recorder = catalog.locations.get(&instance.recorder);
    let name = match instance.metric_scope {
        metric::SCOPE_LOCATION if instance.scope == instance.recorder => return None,
        metric::SCOPE_LOCATION => catalog.locations.get(&instance.scope)?.name,
        metric::SCOPE_LOCATION_GROUP if recorder.is_some_and(|recorder| recorder.location_group == id) => return None,
        metric::SCOPE_LOCATION_GROUP => catalog.location_groups.get(&id)?.name,
        metric::SCOPE_SYSTEM_TREE_NODE => catalog.nodes.get(&id)?.name,
        _ => catalog.groups.get(&id)?.name,
    };
    Some(catalog.string(name)).filter(|name| !name.is_empty())
}

/// By member.
type SharedLabels = FxHashMap<u32, Arc<BTreeMap<u64, String>>>;

/// `None` for the member that holds the states, which it defines.
fn read_member(
    catalog: &Catalog,
    member: &MetricMember,
    shared: &mut SharedLabels,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Option<Metric>> {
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
    let description = annotation::join(catalog, member.description)?;
    if let Some(Annotation { meaning, event_type, labels, like }) = Annotation::parse(&description) {
        // Short labels take far more memory than text.
        catalog.copy(labels.len() * 64)?;
        match meaning {
            Meaning::Quantity => {}
            Meaning::Typed => metric.kind = MetricKind::Typed,
            Meaning::States => {
                definitions
                    .states
                    .extend(labels.into_iter().filter_map(|(state, name)| Some((state.try_into().ok()?, name))));
                return Ok(None);
            }
        }
        metric.event_type = event_type;
        metric.labels = like.and_then(|like| shared.get(&like).cloned()).unwrap_or_else(|| Arc::new(labels));
        shared.insert(member.id, Arc::clone(&metric.labels));
    }
    Ok(Some(metric))
}

fn add_parameters(
    catalog: &Catalog,
    strings: &ParameterStrings,
    definitions: &mut Definitions,
    findings: &mut Findings,
) -> Result<Lookup<ParameterTarget>> {
    let mut entries = Vec::new();
    for (&id, parameter) in &catalog.parameters {
        let name = catalog.name(parameter.name, "parameter", id.into(), findings)?;
        if let Some(own) = OwnParameter::named(&name) {
            entries.push((id, ParameterTarget::Own(own)));
            continue;
        }
        let signed = parameter.parameter_type == parameter_type::INT64;
        let metric = Metric::new(name, MetricKind::Typed, if signed { ValueType::Signed } else { ValueType::Unsigned });
        let mut labels = BTreeMap::new();
        for &(_, string) in strings.range((id, 0)..=(id, u32::MAX)) {
            labels.insert(label_value(string), catalog.name(string, "string", string.into(), findings)?);
        }
        let metric = definitions.add_metric(Metric { labels: Arc::new(labels), ..metric });
        entries.push((id, ParameterTarget::Metric(metric)));
    }
    Ok(entries.into())
}
