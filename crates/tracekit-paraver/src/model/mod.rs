//! From Paraver's records, with the conventions of their producer, to the model.

mod communicators;
mod lift;
mod meanings;
mod metrics;
mod processes;
mod regions;
mod stacks;
mod threads;

use std::sync::Arc;

use meanings::Meanings;
pub(crate) use processes::declared;
use tracekit_core::{Cursor, Definitions, Detail, Findings, LocationId, Result, Source};

use crate::read::opened::Opened;
use crate::read::scan::Scanned;
use crate::read::spooled;

/// A scanned trace, as a source.
pub(crate) struct Lifted {
    meanings: Arc<Meanings>,
    findings: Findings,
}

impl Lifted {
    /// The scan may have more than `detail`, and none of that shows.
    pub(crate) fn new(trace: &Opened, scanned: Arc<Scanned>, detail: Detail) -> Result<Self> {
        let mut findings = scanned.findings.at(detail);
        findings.merge(trace.findings.clone());
        let meanings = Arc::new(Meanings::new(trace, scanned, detail, &mut findings)?);
        Ok(Self { meanings, findings })
    }
}

impl Source for Lifted {
    fn definitions(&self) -> &Definitions {
        &self.meanings.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(lift::Lifter::new(Arc::clone(&self.meanings), location)))
    }

    fn weight(&self, location: LocationId) -> u64 {
        let records = &self.meanings.scanned.records;
        records.bytes(spooled::events_of(location)) + records.bytes(spooled::ends_of(location))
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}
