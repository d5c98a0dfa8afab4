//! The part of a run between `MPI_Init` and `MPI_Finalize`.

use tracekit_core::select::Selection;
use tracekit_core::{Error, EventKind, MpiCall, Result, Timeline};

/// From the first rank's return from `MPI_Init` to the last one's entry into `MPI_Finalize`, so that no rank loses
/// any of its work. A side without such calls stays open.
pub(crate) fn without_startup(timeline: &Timeline) -> Result<Selection> {
    let definitions = timeline.definitions();
    let bounds = timeline.map_tasks("finding the start-up", |task| {
        let mut bounds = Vec::new();
        for location in task.locations() {
            let (mut initialised, mut finalising) = (None, None);
            timeline.scan(location, |batch| {
                for event in batch.iter() {
                    match event.kind {
                        EventKind::Leave(region) if definitions.mpi_call(region) == Some(MpiCall::Init) => {
                            initialised = Some(event.time);
                        }
                        EventKind::Enter(region) if definitions.mpi_call(region) == Some(MpiCall::Finalize) => {
                            finalising.get_or_insert(event.time);
                        }
                        _ => {}
                    }
                }
                Ok(())
            })?;
            bounds.push((initialised, finalising));
        }
        Ok(bounds)
    })?;
    let start_ns = bounds.iter().flatten().filter_map(|bounds| bounds.0).min();
    let end_ns = bounds.iter().flatten().filter_map(|bounds| bounds.1).max();
    if end_ns.is_some_and(|end| end <= start_ns.unwrap_or(definitions.start_ns)) {
        return Err(Error::unsupported("nothing is left without the start-up: MPI_Finalize follows MPI_Init at once"));
    }
    Ok(Selection { start_ns, end_ns, ..Selection::default() })
}
