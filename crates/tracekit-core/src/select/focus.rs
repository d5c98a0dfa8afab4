//! Windows that follow the program's structure.

use super::Selection;
use crate::observer::{Observer, scan};
use crate::{Batch, Error, EventKind, LocationId, MpiCall, RegionId, Result, Timeline};

/// From the first rank's return from `MPI_Init` to the last one's entry into `MPI_Finalize`, so that no rank loses
/// any of its work. A side without such calls stays open.
pub fn without_startup(timeline: &Timeline) -> Result<Selection> {
    let definitions = timeline.definitions();
    let is_call = |region: RegionId, call| definitions.mpi_call(region) == Some(call);
    let starts = |kind: &EventKind<'_>| matches!(*kind, EventKind::Leave(region) if is_call(region, MpiCall::Init));
    let ends = |kind: &EventKind<'_>| matches!(*kind, EventKind::Enter(region) if is_call(region, MpiCall::Finalize));
    let window = find_window(timeline, starts, ends)?;
    if window.end_ns.is_some_and(|end| end <= window.start_ns.unwrap_or(definitions.start_ns)) {
        return Err(Error::unsupported("nothing is left without the start-up: MPI_Finalize follows MPI_Init at once"));
    }
    Ok(Selection { excludes_startup: true, ..window })
}

/// From the region's first entry to its last exit, on any selected rank.
pub fn within(timeline: &Timeline, name: &str) -> Result<Selection> {
    let region = timeline.definitions().region_called(name)?;
    let window =
        find_window(timeline, |kind| *kind == EventKind::Enter(region), |kind| *kind == EventKind::Leave(region))?;
    if window.end_ns <= window.start_ns {
        return Err(Error::invalid(format!("no time is spent in {name:?}")));
    }
    Ok(window)
}

/// From the first event that `starts` to the last that `ends`.
fn find_window(
    timeline: &Timeline,
    starts: impl Fn(&EventKind<'_>) -> bool + Sync,
    ends: impl Fn(&EventKind<'_>) -> bool + Sync,
) -> Result<Selection> {
    let finder = |_: &_| Finder { starts: &starts, ends: &ends, first: None, last: None };
    let found = scan(&timeline.calls_only(), "finding the focus", |_| true, finder)?;
    let start_ns = found.iter().filter_map(|&(first, _)| first).min();
    let end_ns = found.iter().filter_map(|&(_, last)| last).max();
    Ok(Selection { start_ns, end_ns, is_focus: true, ..Selection::default() })
}

struct Finder<'a, S, E> {
    starts: &'a S,
    ends: &'a E,
    first: Option<u64>,
    last: Option<u64>,
}

impl<S, E> Observer for Finder<'_, S, E>
where
    S: Fn(&EventKind<'_>) -> bool + Sync,
    E: Fn(&EventKind<'_>) -> bool + Sync,
{
    type Output = (Option<u64>, Option<u64>);

    fn begin_location(&mut self, _: LocationId) {}

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            if (self.starts)(&event.kind) {
                self.first = Some(self.first.map_or(event.time, |first| first.min(event.time)));
            }
            if (self.ends)(&event.kind) {
                self.last = self.last.max(Some(event.time));
            }
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.first, self.last))
    }
}
