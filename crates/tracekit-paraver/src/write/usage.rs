//! What the rows use, so that the `.pcf` declares that and no more.

use rustc_hash::FxHashSet;
use tracekit_core::{Definitions, MetricId, SourceId, TextId};

/// Bits for the ways in which a region is used.
pub(super) const CALLED_ON_HOST: u8 = 1;
pub(super) const CALLED_ON_STREAM: u8 = 2;
pub(super) const ON_STACK: u8 = 4;

#[derive(Default)]
pub(super) struct Usage {
    /// By region.
    pub(super) regions: Vec<u8>,
    /// By metric.
    pub(super) metrics: Vec<bool>,
    pub(super) labels: FxHashSet<(MetricId, u64)>,
    /// The types that belong to no region and no metric.
    pub(super) types: FxHashSet<u32>,
    pub(super) sources: FxHashSet<SourceId>,
    pub(super) files: FxHashSet<TextId>,
    /// The ends of flows that no line has been drawn for.
    pub(super) flow_ends: u64,
    pub(super) has_library_collectives: bool,
    pub(super) end: u64,
}

impl Usage {
    pub(super) fn new(definitions: &Definitions) -> Self {
        let regions = vec![0; definitions.regions.len()];
        Self { regions, metrics: vec![false; definitions.metrics.len()], ..Self::default() }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.regions.iter_mut().zip(other.regions).for_each(|(ours, theirs)| *ours |= theirs);
        self.metrics.iter_mut().zip(other.metrics).for_each(|(ours, theirs)| *ours |= theirs);
        self.labels.extend(other.labels);
        self.types.extend(other.types);
        self.sources.extend(other.sources);
        self.files.extend(other.files);
        self.flow_ends += other.flow_ends;
        self.has_library_collectives |= other.has_library_collectives;
        self.end = self.end.max(other.end);
    }

    pub(super) fn is_called(&self, region: usize) -> bool {
        self.regions[region] & (CALLED_ON_HOST | CALLED_ON_STREAM) != 0
    }
}
