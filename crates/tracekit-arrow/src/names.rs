//! The dictionaries that name columns draw on. Each is built once, and all batches share it.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, StringBuilder};
use rustc_hash::FxHashMap;
use tracekit_core::{CollectiveOp, Definitions, LocationId, Metric, MetricId, Result, Value, limits};

use crate::per_location::events;

/// The names of a list of things. Things with the same name share a key, since pandas refuses duplicates.
pub(crate) struct Dictionary {
    pub(crate) values: ArrayRef,
    keys: Vec<i32>,
}

impl Dictionary {
    pub(crate) fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (mut values, mut seen, mut keys) = (StringBuilder::new(), FxHashMap::default(), Vec::new());
        for name in names {
            let next = values.len() as i32;
            let key = *seen.entry(name).or_insert(next);
            if key == next {
                let bytes = values.values_slice().len() + name.len();
                limits::check("bytes of names in one column", bytes as u64, i32::MAX as usize)?;
                values.append_value(name);
            }
            keys.push(key);
        }
        Ok(Self { values: Arc::new(values.finish()), keys })
    }

    /// The key of the name at this position of the list.
    #[inline]
    pub(crate) fn key(&self, position: usize) -> i32 {
        self.keys[position]
    }
}

/// What turns the ids in rows into names.
pub(crate) struct Names {
    pub(crate) regions: Dictionary,
    pub(crate) communicators: Dictionary,
    pub(crate) operations: Dictionary,
    pub(crate) event_kinds: Dictionary,
    pub(crate) states: Dictionary,
    pub(crate) metrics: Dictionary,
    pub(crate) metric_kinds: Dictionary,
    pub(crate) units: Dictionary,
    pub(crate) labels: Dictionary,
    /// By location.
    ranks: Vec<u32>,
    metric_definitions: Vec<Metric>,
    /// In order.
    state_values: Vec<u32>,
    /// The labelled values of every label set, end to end. Each set is in order.
    labelled_values: Vec<u64>,
    /// By metric, where its set begins. Many Paraver types can share one large set.
    label_starts: Vec<usize>,
}

impl Names {
    pub(crate) fn new(definitions: &Definitions) -> Result<Arc<Self>> {
        let Definitions { locations, regions, communicators, metrics, states, .. } = definitions;
        let (mut labels, mut starts) = (Vec::new(), FxHashMap::default());
        let label_starts = metrics.iter().map(|metric| {
            *starts.entry(Arc::as_ptr(&metric.labels)).or_insert_with(|| {
                labels.extend(metric.labels.iter());
                labels.len() - metric.labels.len()
            })
        });
        Ok(Arc::new(Self {
            label_starts: label_starts.collect(),
            ranks: locations.iter().map(|location| location.rank).collect(),
            metric_definitions: metrics.clone(),
            regions: Dictionary::new(regions.iter().map(|region| region.name.as_str()))?,
            communicators: Dictionary::new(communicators.iter().map(|communicator| communicator.name.as_str()))?,
            operations: Dictionary::new(CollectiveOp::ALL.iter().map(|operation| operation.name()))?,
            event_kinds: Dictionary::new(events::KINDS.iter().copied())?,
            states: Dictionary::new(states.values().map(String::as_str))?,
            metrics: Dictionary::new(metrics.iter().map(|metric| metric.name.as_str()))?,
            metric_kinds: Dictionary::new(metrics.iter().map(|metric| metric.kind.name()))?,
            units: Dictionary::new(metrics.iter().map(|metric| metric.unit.as_str()))?,
            labels: Dictionary::new(labels.iter().map(|(_, label)| label.as_str()))?,
            state_values: states.keys().copied().collect(),
            labelled_values: labels.iter().map(|&(&value, _)| value).collect(),
        }))
    }

    #[inline]
    pub(crate) fn rank_of(&self, location: LocationId) -> u32 {
        self.ranks[location.index()]
    }

    #[inline]
    pub(crate) fn metric(&self, id: MetricId) -> &Metric {
        &self.metric_definitions[id.index()]
    }

    /// The position of a state in [`Names::states`].
    pub(crate) fn state(&self, value: u32) -> Option<usize> {
        self.state_values.binary_search(&value).ok()
    }

    /// The position of a value's label in [`Names::labels`].
    pub(crate) fn label(&self, metric: MetricId, value: Value) -> Option<usize> {
        let (start, count) = (self.label_starts[metric.index()], self.metric(metric).labels.len());
        Some(start + self.labelled_values[start..start + count].binary_search(&value.bits()).ok()?)
    }
}
