//! A part of a trace, as a valid trace of its own.
//!
//! Dropping one end of a message, or one part of a collective, would shift every later match. So a first pass
//! (`kept`) finds the relations that lie wholly in the window, and the `cut` lets only those through. Both read
//! a trace that is abridged first, if most of it precedes the window.

mod abridge;
mod cut;
mod edges;
mod focus;
mod kept;
mod rebase;
mod regions;
mod window;

use std::ops::Range;

pub use focus::{within, without_startup};
pub use regions::{NewNames, edit_regions};

use crate::{Definitions, Detail, Error, Result, Timeline};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub start_ns: Option<u64>,
    /// Events at this time are still inside.
    pub end_ns: Option<u64>,
    pub ranks: Option<Vec<Range<u32>>>,
    /// Whether the result starts at time 0 and numbers its ranks from 0. Otherwise both keep their values.
    pub rebase: bool,
    /// Whether the window follows the program's structure, so that clipping `main` and the like is no finding.
    pub is_focus: bool,
    /// Whether the window lies between `MPI_Init` and `MPI_Finalize`.
    pub excludes_startup: bool,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Narrows the window to what `other` selects too.
    pub fn intersect_window(&mut self, other: &Self) {
        self.start_ns = self.start_ns.max(other.start_ns);
        self.end_ns = [self.end_ns, other.end_ns].into_iter().flatten().min();
        self.is_focus |= other.is_focus;
        self.excludes_startup |= other.excludes_startup;
    }

    /// Reading stops soon after the selection's end, and never opens the other ranks. What precedes its start is
    /// read, because no format stores the calls that are open at a given time.
    pub fn apply(&self, whole: &Timeline, detail: Detail) -> Result<Timeline> {
        let definitions = self.narrow(whole.definitions())?;
        let bounds = Bounds { start: definitions.start_ns, end: self.end_ns.unwrap_or(u64::MAX) };
        let has_window = self.start_ns.is_some() || self.end_ns.is_some();
        let must_list = has_window && detail.contains(Detail::COMMUNICATION);
        let abridged = if must_list { abridge::abridge(whole, &definitions, bounds)? } else { None };
        let whole = abridged.as_ref().unwrap_or(whole);
        let communication = if !detail.contains(Detail::COMMUNICATION) {
            cut::Communication::None
        } else if has_window {
            cut::Communication::Listed(kept::find(whole, &definitions, bounds)?)
        } else {
            cut::Communication::AmongSelected
        };
        let cut = cut::Cut::new(whole, definitions, bounds, communication, !self.is_focus);
        let cut = Timeline::new(cut, whole.context());
        Ok(if self.rebase { rebase::rebase(cut) } else { cut })
    }

    fn narrow(&self, whole: &Definitions) -> Result<Definitions> {
        let mut narrowed = whole.clone();
        narrowed.start_ns = self.start_ns.unwrap_or(0).max(whole.start_ns);
        narrowed.excludes_startup |= self.excludes_startup;
        if self.end_ns.is_some_and(|end| end <= narrowed.start_ns) {
            return Err(Error::invalid("the selection must end after it starts"));
        }
        let end_ns = [self.end_ns, whole.end_ns].into_iter().flatten().min();
        narrowed.end_ns = end_ns.map(|end| end.max(narrowed.start_ns));
        if let Some(ranges) = &self.ranks {
            let count = whole.processes.len();
            if let Some(range) = ranges.iter().find(|range| range.end as usize > count) {
                let (rank, last) = (range.end - 1, count.saturating_sub(1));
                return Err(Error::invalid(format!("there is no rank {rank}: the trace has ranks 0 to {last}")));
            }
            for process in &mut narrowed.processes {
                process.selected = false;
            }
            for rank in ranges.iter().cloned().flatten() {
                narrowed.processes[rank as usize].selected = whole.processes[rank as usize].selected;
            }
        }
        Ok(narrowed)
    }
}

/// A window, with both ends inside it.
#[derive(Clone, Copy)]
struct Bounds {
    start: u64,
    end: u64,
}

impl Bounds {
    fn contains(self, time: u64) -> bool {
        (self.start..=self.end).contains(&time)
    }

    /// Whether any part of a call lies inside.
    fn touches(self, begin: u64, end: u64) -> bool {
        begin <= self.end && end >= self.start
    }
}
