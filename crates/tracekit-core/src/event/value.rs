//! Numbers, and samples of metrics.

use crate::MetricId;

/// A number in a trace, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An unsigned integer.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A floating-point number.
    Float(f64),
}

impl Value {
    /// The nearest floating-point number.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Unsigned(value) => value as f64,
            Self::Signed(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Self::Unsigned(value) => value,
            Self::Signed(value) => value as u64,
            Self::Float(value) => value.to_bits(),
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

/// One metric's value, packed.
pub type Sample = [u64; 2];

/// Samples taken together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Samples<'a>(pub &'a [Sample]);

impl<'a> Samples<'a> {
    /// The most that one event holds.
    pub const MAX: usize = 1 << 16;

    #[inline]
    pub fn pack(metric: MetricId, value: Value) -> Sample {
        let tag: u64 = match value {
            Value::Unsigned(_) => 0,
            Value::Signed(_) => 1,
            Value::Float(_) => 2,
        };
        [u64::from(metric.0) | tag << 32, value.bits()]
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (MetricId, Value)> + 'a {
        self.0.iter().map(|&[head, bits]| {
            let value = match head >> 32 {
                0 => Value::Unsigned(bits),
                1 => Value::Signed(bits as i64),
                _ => Value::Float(f64::from_bits(bits)),
            };
            (MetricId(head as u32), value)
        })
    }
}
