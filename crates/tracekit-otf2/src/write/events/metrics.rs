//! Samples of metrics, and states.

use smallvec::smallvec;
use tracekit_core::{Code, MetricId, MetricKind, Result, Value, ValueType};

use super::EventWriter;
use crate::record::codes::value_type;
use crate::record::events as records;
use crate::write::definitions::state_metric;
use crate::write::registry::Defined;

/// The value of the state metric between states.
const NO_STATE: i64 = -1;

impl EventWriter<'_> {
    pub fn state(&mut self, time: u64, state: Option<u32>) -> Result<()> {
        self.metric(time, state_metric(self.definitions), Value::Signed(state.map_or(NO_STATE, i64::from)))
    }

    #[inline]
    pub fn sample(&mut self, time: u64, metric: MetricId, mut value: Value) -> Result<()> {
        let definition = &self.definitions.metrics[metric.index()];
        if definition.kind == MetricKind::Increment {
            let total = self.totals.entry(metric).or_insert(Value::Unsigned(0));
            let sum = add(*total, value);
            *total = sum.unwrap_or(value);
            value = *total;
            if sum.is_none() {
                self.note(Code::ValueChanged, "a counter's total starts again past 64 bits", time);
            }
        }
        // Most tools go by the metric's type and not by the value's own.
        let value = match (definition.value_type, value) {
            (ValueType::Signed, Value::Unsigned(number)) => i64::try_from(number).map_or(value, Value::Signed),
            (ValueType::Unsigned, Value::Signed(number)) => u64::try_from(number).map_or(value, Value::Unsigned),
            _ => value,
        };
        let id = match definition.scope {
            Some(_) => self.used.id(Defined::MetricInstance { metric, recorder: self.location })?,
            None => metric.0,
        };
        self.metric(time, id, value)
    }

    fn metric(&mut self, time: u64, metric: u32, value: Value) -> Result<()> {
        let value_type = match value {
            Value::Signed(_) => value_type::INT64,
            Value::Float(_) => value_type::DOUBLE,
            _ => value_type::UINT64,
        };
        self.file.event(time, &records::Metric { metric, values: smallvec![(value_type, value.bits())] })
    }
}

/// `None` if a sum of integers does not fit 64 bits.
fn add(total: Value, increment: Value) -> Option<Value> {
    let integer = |value| match value {
        Value::Unsigned(number) => Some(i128::from(number)),
        Value::Signed(number) => Some(i128::from(number)),
        _ => None,
    };
    match integer(total).zip(integer(increment)).map(|(total, increment)| total + increment) {
        Some(sum) => u64::try_from(sum).map(Value::Unsigned).or(i64::try_from(sum).map(Value::Signed)).ok(),
        None => Some(Value::Float(total.to_f64() + increment.to_f64())),
    }
}
