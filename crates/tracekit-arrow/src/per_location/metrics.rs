//! The `metrics` table.

use tracekit_core::{Event, EventKind, LocationId, MetricId, Value};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;

pub(crate) struct Sample {
    location: LocationId,
    metric: MetricId,
    time: u64,
    value: Value,
}

impl Row for Sample {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .id("location", |sample| sample.location.0)
            .id("rank", |sample| names.rank_of(sample.location))
            .name("metric", &names.metrics, |sample| sample.metric.index())
            .time("time_ns", |sample| sample.time)
            .number("value", |sample| sample.value.to_f64())
            .optional_number("value_int64", |sample| int64(sample.value))
            .optional_number("value_uint64", |sample| beyond_int64(sample.value))
            .optional_name("label", &names.labels, |sample| names.label(sample.metric, sample.value))
            .name("kind", &names.metric_kinds, |sample| sample.metric.index())
            .name("unit", &names.units, |sample| sample.metric.index())
            .number("exponent", |sample| names.metric(sample.metric).exponent)
            .optional_number("event_type", |sample| names.metric(sample.metric).event_type.map(i64::from))
            .optional_name("scope", &names.scopes, |sample| {
                names.metric(sample.metric).scope.as_ref().map(|_| sample.metric.index())
            })
    }
}

/// The value, if it is an integer that fits.
pub(super) fn int64(value: Value) -> Option<i64> {
    match value {
        Value::Unsigned(value) => value.try_into().ok(),
        Value::Signed(value) => Some(value),
        _ => None,
    }
}

/// The value, if it is an integer that [`int64`] cannot hold.
pub(super) fn beyond_int64(value: Value) -> Option<u64> {
    match value {
        Value::Unsigned(value) if i64::try_from(value).is_err() => Some(value),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn observe(location: LocationId, event: &Event<'_>, rows: &mut Rows<Sample>) {
    if let EventKind::Samples(samples) = event.kind {
        samples.iter().for_each(|(metric, value)| rows.push(Sample { location, metric, time: event.time, value }));
    }
}
