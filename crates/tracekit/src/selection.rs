//! Choosing a part of a trace.

use std::ops::Range;

use tracekit_analysis::{ITERATIONS_DETAIL, select_iterations};
use tracekit_core::{Detail, Timeline, select};

use crate::Result;

/// A time window and a set of ranks, for [`Trace::select`](crate::Trace::select).
///
/// The window is what all of its parts have in common. They narrow it in this order: the times and ranks, the
/// start-up, the region, and the iterations. So each is looked for in what the earlier ones have left.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Selection {
    fixed: select::Selection,
    rebase: bool,
    exclude_startup: bool,
    region: Option<String>,
    iterations: Option<Iterations>,
}

#[derive(Clone, Debug, PartialEq)]
enum Iterations {
    All,
    Some(Range<usize>),
}

impl Selection {
    /// The whole trace.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out what precedes this time.
    pub fn start_ns(mut self, time: u64) -> Self {
        self.fixed.start_ns = Some(time);
        self
    }

    /// Leaves out what follows this time.
    pub fn end_ns(mut self, time: u64) -> Self {
        self.fixed.end_ns = Some(time);
        self
    }

    /// Keeps only these world ranks, and those of earlier calls to this method.
    pub fn ranks(mut self, ranks: Range<u32>) -> Self {
        self.fixed.ranks.get_or_insert_default().extend(Some(ranks).filter(|ranks| !ranks.is_empty()));
        self
    }

    /// Whether the selection starts at time 0 and numbers its ranks from 0. Otherwise both keep their values.
    pub fn rebase(self, rebase: bool) -> Self {
        Self { rebase, ..self }
    }

    /// Whether to keep only the time from the first return from `MPI_Init` to the last entry into `MPI_Finalize`.
    pub fn exclude_startup(self, exclude_startup: bool) -> Self {
        Self { exclude_startup, ..self }
    }

    /// Keeps the time from this region's first entry to its last exit, on any selected rank.
    pub fn within(self, region: impl Into<String>) -> Self {
        Self { region: Some(region.into()), ..self }
    }

    /// Keeps these of the run's iterations, counted from 0.
    pub fn iterations(self, iterations: Range<usize>) -> Self {
        Self { iterations: Some(Iterations::Some(iterations)), ..self }
    }

    /// Keeps the time from the start of the run's first iteration to the end of its last.
    pub fn all_iterations(self) -> Self {
        Self { iterations: Some(Iterations::All), ..self }
    }

    pub(crate) fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// As times and ranks. `whole` gives the whole trace, if its structure has to be looked at.
    pub(crate) fn resolve(&self, whole: impl Fn(Detail) -> Result<Timeline>) -> Result<select::Selection> {
        let mut resolved = self.fixed.clone();
        let so_far = |resolved: &select::Selection, detail| match resolved.is_whole() {
            true => whole(detail),
            false => resolved.apply(&whole(detail)?, detail),
        };
        if self.exclude_startup {
            resolved.intersect_window(&select::without_startup(&so_far(&resolved, Detail::CALLS)?)?);
        }
        if let Some(region) = &self.region {
            resolved.intersect_window(&select::within(&so_far(&resolved, Detail::CALLS)?, region)?);
        }
        if let Some(iterations) = &self.iterations {
            let which = match iterations {
                Iterations::All => None,
                Iterations::Some(which) => Some(which.clone()),
            };
            resolved.intersect_window(&select_iterations(&so_far(&resolved, ITERATIONS_DETAIL)?, which)?);
        }
        Ok(select::Selection { rebase: self.rebase, ..resolved })
    }
}
