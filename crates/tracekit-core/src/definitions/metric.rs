//! What is sampled.

use std::collections::BTreeMap;
use std::sync::Arc;

/// How to read the samples of a metric.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum MetricKind {
    /// A counter's running total.
    Total,
    /// A counter's increase since the location's previous sample.
    Increment,
    /// A quantity at that instant, such as power or memory in use.
    Level,
    /// A code rather than a quantity, perhaps with a label. Paraver's other event types are these.
    Typed,
}

impl MetricKind {
    /// `total`, `increment`, `level` or `typed`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Increment => "increment",
            Self::Level => "level",
            Self::Typed => "typed",
        }
    }
}

/// The type that holds a metric's samples. A `Signed` one may still have unsigned samples above 2^63.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ValueType {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub kind: MetricKind,
    pub value_type: ValueType,
    /// The quantity is a sample times ten to this power.
    pub exponent: i32,
    /// Names of values, by [`crate::Value::bits`].
    pub labels: Arc<BTreeMap<u64, String>>,
    /// The Paraver event type, where the metric came from one.
    pub event_type: Option<u32>,
    /// What it measures, such as a socket, if not the location that samples it. Sensors may share a name.
    pub scope: Option<String>,
}

impl Metric {
    pub fn new(name: impl Into<String>, kind: MetricKind, value_type: ValueType) -> Self {
        Self {
            name: name.into(),
            unit: String::new(),
            kind,
            value_type,
            exponent: 0,
            labels: Arc::default(),
            event_type: None,
            scope: None,
        }
    }
}
