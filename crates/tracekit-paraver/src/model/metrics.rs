//! The types that are no calls, as metrics.

use tracekit_core::{Metric, MetricKind, ValueType};

use crate::extrae;
use crate::record::pcf::Pcf;

pub(super) fn metric(pcf: &Pcf, event_type: u32, signed: bool) -> Metric {
    let declared = pcf.types.get(&event_type).cloned().unwrap_or_default();
    let kind = extrae::metric_kind(event_type);
    // A quantity's label ends in brackets: Extrae's with a description, and tracekit's with the unit.
    let bracketed = declared.label.strip_suffix(']').and_then(|label| label.rsplit_once(" ["));
    let (name, unit) = match bracketed.filter(|_| kind != MetricKind::Typed) {
        Some((name, unit)) => (name, if kind == MetricKind::Level { unit } else { "" }),
        None => (declared.label.as_str(), ""),
    };
    let name = match name {
        "" => extrae::papi_name(event_type).unwrap_or_else(|| format!("Event type {event_type}")),
        name => name.to_owned(),
    };
    Metric {
        unit: unit.to_owned(),
        exponent: -i32::from(declared.precision),
        labels: declared.values,
        event_type: Some(event_type),
        ..Metric::new(name, kind, if signed { ValueType::Signed } else { ValueType::Unsigned })
    }
}
