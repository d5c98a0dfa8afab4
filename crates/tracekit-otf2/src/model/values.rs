//! The translation of metrics and parameters.

use tracekit_core::{
    Code, CopyDirection, Detail, DeviceEvent, EventKind, MetricId, MetricKind, Sample, Samples, Value,
};

use super::extension::{NO_LAUNCH_ID, OwnParameter};
use super::metrics::{ParameterTarget, Target, label_value};
use super::translate::{Stream, Translator};
use crate::record::codes::value_type;
use crate::record::events::{Event, Metric};
use crate::record::{Encode, Few};

impl Translator<'_> {
    pub fn metric(&mut self, time: u64, record: &Metric) {
        let Stream { source, local, .. } = self.stream;
        let targets = source.metrics.classes.get(local.metrics.global(record.metric)).map_or(&[][..], |class| class);
        let mut samples = Few::<Sample>::new();
        for (index, &(value_type, bits)) in record.values.iter().enumerate() {
            let value = match value_type {
                value_type::INT64 => Value::Signed(bits as i64),
                value_type::DOUBLE => Value::Float(f64::from_bits(bits)),
                _ => Value::Unsigned(bits),
            };
            match targets.get(index) {
                Some(&Target::Metric(metric)) if self.wants(metric) => samples.push(Samples::pack(metric, value)),
                Some(Target::Metric(_)) => {}
                Some(Target::State) => self.state(time, bits),
                Some(Target::Undefined) | None => self.note(Code::UndefinedReference, "a metric", time),
            }
        }
        if !samples.is_empty() {
            self.batch.push(time, EventKind::Samples(Samples(&samples)));
        }
    }

    fn wants(&self, metric: MetricId) -> bool {
        let Stream { source, detail, .. } = self.stream;
        let is_counter =
            || matches!(source.definitions.metrics[metric.index()].kind, MetricKind::Total | MetricKind::Increment);
        *detail == Detail::EVERYTHING || detail.contains(Detail::COUNTERS) && is_counter()
    }

    fn state(&mut self, time: u64, bits: u64) {
        let state = u32::try_from(bits).ok();
        let named = state.filter(|state| self.stream.source.definitions.states.contains_key(state));
        if named != state {
            self.note(Code::UndefinedReference, "a state", time);
        }
        self.batch.push(time, EventKind::State(named));
    }

    pub fn typed_value(&mut self, time: u64, metric: Option<MetricId>, value: Value) {
        if let Some(metric) = metric {
            self.push_for(Detail::EVERYTHING, time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])));
        }
    }

    pub fn parameter(&mut self, time: u64, record: Event) {
        let Stream { source, local, .. } = self.stream;
        let (parameter, value) = match &record {
            Event::ParameterString(record) => {
                (record.parameter, Value::Unsigned(label_value(local.strings.global(record.string))))
            }
            Event::ParameterInt(record) => (record.parameter, Value::Signed(record.value)),
            Event::ParameterUnsignedInt(record) => (record.parameter, Value::Unsigned(record.value)),
            _ => return,
        };
        match source.metrics.parameters.get(local.parameters.global(parameter)) {
            Some(&ParameterTarget::Metric(metric)) => self.typed_value(time, Some(metric), value),
            Some(&ParameterTarget::Own(own)) => self.own_parameter(time, own, value.bits()),
            None => self.dropped(time, record.id()),
        }
    }

    fn own_parameter(&mut self, time: u64, parameter: OwnParameter, value: u64) {
        let event = match parameter {
            OwnParameter::Mark => return,
            OwnParameter::FlowBegin => return self.push_for(Detail::THREADS, time, EventKind::FlowBegin(value)),
            OwnParameter::FlowEnd => return self.push_for(Detail::THREADS, time, EventKind::FlowEnd(value)),
            OwnParameter::Launch => {
                DeviceEvent::Launch { id: (value != NO_LAUNCH_ID).then_some(value), stream: self.take_stream() }
            }
            OwnParameter::Launched => DeviceEvent::Launched(value),
            OwnParameter::Fill => DeviceEvent::Copy { direction: CopyDirection::Fill, bytes: value },
            OwnParameter::UnknownCopy => DeviceEvent::Copy { direction: CopyDirection::Unknown, bytes: value },
        };
        self.push_for(Detail::DEVICES, time, EventKind::Device(event));
    }
}
