//! The statistics component (`.sts`). Its times are ticks without their event bits.

use std::path::Path;

use tracekit_core::Result;

use super::files::{ComponentFile, Counts};
use crate::record::{Cell, Encoder, Kind, TypesUsed};

/// The least, the greatest and the sum of some values.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) sum: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { min: u64::MAX, max: 0, sum: 0 }
    }
}

impl Spread {
    #[inline]
    pub(super) fn add(&mut self, value: u64) {
        *self = Self { min: self.min.min(value), max: self.max.max(value), sum: self.sum.saturating_add(value) };
    }
}

pub(super) struct StatisticsFile<'a>(ComponentFile<'a>);

impl<'a> StatisticsFile<'a> {
    /// Leaves room for the summary, which comes first so that readers find it at once.
    pub(super) fn new(path: &'a Path) -> Self {
        let mut file = ComponentFile::new(path);
        file.records.bytes = summary(Counts::default());
        Self(file)
    }

    pub(super) fn put(&mut self, kind: Kind, cells: &[Cell<'_>]) -> Result<()> {
        self.0.records.put(kind, cells);
        self.0.spill()
    }

    /// Takes a spool record that has the fields after its header.
    pub(super) fn put_function_profile(&mut self, spooled: &[u64]) -> Result<()> {
        self.put(Kind::FunctionProfile, &std::array::from_fn::<_, 9, _>(|field| Cell::Number(spooled[2 + field])))
    }

    pub(super) fn finish(mut self, counts: Counts) -> Result<TypesUsed> {
        self.0.flush()?.overwrite(0, &summary(counts))?;
        self.0.finish()
    }
}

/// The counts stop at 32 bits, so that the record's size is fixed.
fn summary(counts: Counts) -> Vec<u8> {
    let mut record = Encoder::default();
    let counts = [counts.calls, counts.messages, counts.collectives, 0, counts.counters];
    record.put_numbers(Kind::Summary, counts.map(|count| count.min(u32::MAX.into())));
    record.bytes
}
