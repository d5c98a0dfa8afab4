//! Metrics, with the one that holds the states.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tracekit_core::{Definitions, Metric, MetricKind, Result, ValueType};

use super::{EMPTY_STRING, Writer};
use crate::model::annotation::{self, Annotation, Meaning};
use crate::record::codes::{metric, value_type};
use crate::record::definitions::{MetricClass, MetricMember};

/// Up to this many labels are spelled out for each metric that has them.
const REPEATED_LABELS: usize = 16;

pub fn state_metric(definitions: &Definitions) -> u32 {
    definitions.metrics.len() as u32
}

/// The id after those of the classes.
pub fn first_instance(definitions: &Definitions) -> u32 {
    state_metric(definitions) + u32::from(definitions.has_states())
}

impl Writer<'_> {
    /// Any metrics may be sampled together, so each is a class of its own.
    pub fn metrics(&mut self) -> Result<()> {
        let model = self.model;
        let mut owners = FxHashMap::default();
        for (id, metric) in (0..).zip(&model.metrics) {
            let meaning = if metric.kind == MetricKind::Typed { Meaning::Typed } else { Meaning::Quantity };
            let may_share = metric.labels.len() > REPEATED_LABELS;
            let owner = if may_share { *owners.entry(Arc::as_ptr(&metric.labels)).or_insert(id) } else { id };
            self.metric(id, metric, meaning, (owner != id).then_some(owner))?;
        }
        if model.has_states() {
            let mut states = Metric::new("State", MetricKind::Typed, ValueType::Signed);
            states.labels = Arc::new(model.states.iter().map(|(&state, name)| (state.into(), name.clone())).collect());
            self.metric(state_metric(model), &states, Meaning::States, None)?;
        }
        Ok(())
    }

    fn description(&mut self, annotation: &Annotation) -> Result<u32> {
        let first = self.next_string;
        for string in annotation::split(&annotation.describe()) {
            self.new_string(string.into())?;
        }
        Ok(first)
    }

    /// `like` is an earlier metric with the same labels.
    fn metric(&mut self, id: u32, model: &Metric, meaning: Meaning, like: Option<u32>) -> Result<()> {
        let labels = if like.is_some() { BTreeMap::new() } else { (*model.labels).clone() };
        let annotation = Annotation { meaning, event_type: model.event_type, labels, like };
        let is_plain = meaning == Meaning::Quantity && model.event_type.is_none() && model.labels.is_empty();
        let description = if is_plain { EMPTY_STRING } else { self.description(&annotation)? };
        let member = MetricMember {
            id,
            name: self.string(model.name.clone())?,
            description,
            metric_type: if model.name.starts_with("PAPI_") { metric::TYPE_PAPI } else { metric::TYPE_OTHER },
            metric_mode: match model.kind {
                MetricKind::Total | MetricKind::Increment => metric::ACCUMULATED_START,
                MetricKind::Typed => metric::ABSOLUTE_NEXT,
                _ => metric::ABSOLUTE_POINT,
            },
            value_type: match model.value_type {
                ValueType::Unsigned => value_type::UINT64,
                ValueType::Signed => value_type::INT64,
                ValueType::Float => value_type::DOUBLE,
            },
            base: metric::BASE_DECIMAL,
            exponent: model.exponent.into(),
            unit: self.string(model.unit.clone())?,
        };
        self.define(&member)?;
        let recorder_kind =
            Some(if model.scope.is_some() { metric::RECORDED_BY_INSTANCES } else { metric::RECORDED_BY_CPU });
        self.define(&MetricClass { id, members: smallvec![id], metric_occurrence: metric::ASYNCHRONOUS, recorder_kind })
    }
}
