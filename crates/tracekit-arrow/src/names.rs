//! The dictionaries that name columns draw on. Each is built once, and all batches share it.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, StringBuilder};
use rustc_hash::FxHashMap;
use tracekit_core::relations::links::LinkKind;
use tracekit_core::{
    CollectiveOp, CopyDirection, Definitions, EventName, FileOperation, LocationId, Metric, MetricId, RegionId,
    RemoteOperation, Result, SourceId, Value, limits,
};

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

/// What a row of the transfers, the file operations or the events did.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Collective(CollectiveOp),
    Remote(RemoteOperation),
    Copy(CopyDirection),
    File(FileOperation),
}

impl Operation {
    fn all_names() -> impl Iterator<Item = &'static str> {
        (CollectiveOp::ALL.iter().map(|operation| operation.name()))
            .chain(RemoteOperation::ALL.map(RemoteOperation::name))
            .chain(CopyDirection::ALL.map(CopyDirection::name))
            .chain(FileOperation::ALL.map(FileOperation::name))
    }

    /// In [`Names::any_operations`].
    pub(crate) fn position(self) -> usize {
        let first_remote = CollectiveOp::ALL.len();
        let first_copy = first_remote + RemoteOperation::ALL.len();
        let first_file = first_copy + CopyDirection::ALL.len();
        match self {
            Self::Collective(operation) => operation as usize,
            Self::Remote(operation) => first_remote + operation as usize,
            Self::Copy(direction) => first_copy + direction as usize,
            Self::File(operation) => first_file + operation as usize,
        }
    }
}

/// Places in the source code: those that stacks name, and then where regions begin.
pub(crate) struct Places {
    pub(crate) files: Dictionary,
    lines: Vec<u32>,
    /// By region.
    declarations: Vec<Option<usize>>,
}

impl Places {
    fn new(definitions: &Definitions) -> Result<Self> {
        let mut all: Vec<_> = definitions.sources.iter().map(|(file, line)| (file.as_str(), *line)).collect();
        let mut declarations = Vec::new();
        for region in &definitions.regions {
            declarations.push(region.place().map(|_| all.len()));
            all.extend(region.place());
        }
        let files = Dictionary::new(all.iter().map(|&(file, _)| file))?;
        Ok(Self { files, lines: all.iter().map(|&(_, line)| line).collect(), declarations })
    }

    /// The position of the place that a stack gives, or else of where the region begins.
    #[inline]
    pub(crate) fn position(&self, region: RegionId, unwound: Option<SourceId>) -> Option<usize> {
        unwound.map(SourceId::index).or(self.declarations[region.index()])
    }

    pub(crate) fn line(&self, position: usize) -> u32 {
        self.lines[position]
    }
}

/// What turns the ids in rows into names.
pub(crate) struct Names {
    pub(crate) regions: Dictionary,
    pub(crate) communicators: Dictionary,
    pub(crate) operations: Dictionary,
    pub(crate) any_operations: Dictionary,
    pub(crate) link_kinds: Dictionary,
    pub(crate) windows: Dictionary,
    pub(crate) texts: Dictionary,
    pub(crate) scopes: Dictionary,
    pub(crate) places: Places,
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
        let Definitions { locations, regions, communicators, metrics, states, windows, texts, .. } = definitions;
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
            any_operations: Dictionary::new(Operation::all_names())?,
            link_kinds: Dictionary::new(LinkKind::ALL.map(LinkKind::name))?,
            windows: Dictionary::new(windows.iter().map(|window| window.name.as_str()))?,
            texts: Dictionary::new(texts.iter().map(String::as_str))?,
            scopes: Dictionary::new(metrics.iter().map(|metric| metric.scope.as_deref().unwrap_or_default()))?,
            places: Places::new(definitions)?,
            event_kinds: Dictionary::new(EventName::TEXTS.iter().copied())?,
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
