//! The statistics component (`.sts`). Its times are ticks without their event bits.

use std::path::Path;

use tracekit_core::spool::{Fields, Record, Words};
use tracekit_core::{LocationId, Result};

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

/// The calls of one function on one location. Spooled, profiles come out by location.
pub(super) struct FunctionProfile {
    pub(super) location: LocationId,
    pub(super) willy: u64,
    pub(super) function: u64,
    pub(super) calls: u64,
    pub(super) exclusive: Spread,
    pub(super) inclusive: Spread,
}

impl FunctionProfile {
    /// In the order of a `function_profile` record.
    pub(super) fn fields(&self) -> [u64; 9] {
        let Self { willy, function, calls, exclusive: own, inclusive: whole, .. } = *self;
        [willy, function, calls, own.min, own.max, own.sum, whole.min, whole.max, whole.sum]
    }
}

impl Record for FunctionProfile {
    fn pack(&self, words: &mut Words) {
        Fields { key: self.location.0.into(), kind: 0, small: 0, words: self.fields() }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, words, .. } = Fields::read(record);
        let [willy, function, calls, own_min, own_max, own_sum, min, max, sum] = words;
        let exclusive = Spread { min: own_min, max: own_max, sum: own_sum };
        let inclusive = Spread { min, max, sum };
        Self { location: LocationId(key as u32), willy, function, calls, exclusive, inclusive }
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
