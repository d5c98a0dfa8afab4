//! Samples of metrics, as pairs.

use rustc_hash::FxHashMap;
use tracekit_core::{Code, MetricId, Result, Samples, Value};

use super::ThreadRows;
use crate::extrae;
use crate::write::row;

/// One location's counters.
#[derive(Default)]
pub(super) struct Counting {
    has_begun: bool,
    totals: FxHashMap<MetricId, i128>,
}

impl ThreadRows<'_> {
    pub(super) fn add_samples(&mut self, time: u64, samples: Samples<'_>) -> Result<()> {
        let Some((first, _)) = samples.iter().next() else { return Ok(()) };
        // What a Paraver trace had on one line comes before that line's call, and stays with it.
        if self.definitions.metrics[first.index()].event_type.is_some() {
            self.held.open_row_for_next_text(time, self.location)?;
        }
        for (metric, value) in samples.iter() {
            let number = self.numbering.metrics[metric.index()];
            self.held.open_row(time, self.location)?;
            if number.as_increase && !self.counting.has_begun {
                self.counting.has_begun = true;
                if self.numbering.marks_counter_set {
                    self.held.add_pair(row::pair(extrae::COUNTER_SET, 1));
                }
            }
            self.usage.metrics[metric.index()] = true;
            if self.definitions.metrics[metric.index()].labels.contains_key(&value.bits()) {
                self.usage.labels.insert((metric, value.bits()));
            }
            let (mut whole, is_exact) = integer(value, number.decimals);
            if number.as_increase {
                whole -= self.counting.totals.insert(metric, whole).unwrap_or(0);
            }
            let written = whole.clamp(i64::MIN.into(), u64::MAX.into());
            if !is_exact || written != whole {
                self.losses.note(
                    Code::ValueChanged,
                    "a metric was rounded to six decimals, or to the range of 64 bits",
                    time,
                );
            } else if written > i64::MAX.into() {
                self.losses.note(Code::ValueChanged, "Paraver shows a value of 2^63 or more as negative", time);
            }
            self.held.add_pair(row::signed_pair(number.event_type, written));
        }
        Ok(())
    }
}

/// The value times ten to the `decimals`, and whether that is exact.
#[inline]
fn integer(value: Value, decimals: i32) -> (i128, bool) {
    match value {
        Value::Unsigned(value) if decimals == 0 => (value.into(), true),
        Value::Signed(value) if decimals == 0 => (value.into(), true),
        _ => {
            let scale = 10_f64.powi(decimals);
            let whole = ((value.to_f64() * scale).round() as i128).clamp(i64::MIN.into(), i64::MAX.into());
            (whole, whole as f64 / scale == value.to_f64())
        }
    }
}
