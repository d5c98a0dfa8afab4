//! From records to the model.
//!
//! Calls lie in a file per location, but messages and collectives in one file for all ranks. So [`scatter`] first
//! spools their ends by location, and a [`cursor`] then weaves each end into the call that it belongs to.

mod calls;
mod cursor;
mod ends;
mod posts;
mod scatter;

use std::sync::Arc;

use scatter::Scattered;
use tracekit_core::{
    Context, Cursor, Definitions, Detail, Error, Findings, LocationId, MpiCall, RegionId, Result, Source, Timeline,
};

use crate::read::{Component, Content, StoredCounts, Trace};
use crate::record::category;

struct StfSource {
    trace: Arc<Trace>,
    detail: Detail,
    own_files: OwnFiles,
    stored: StoredCounts,
    scattered: Scattered,
    findings: Findings,
}

pub(crate) fn timeline(trace: &Arc<Trace>, detail: Detail, context: &Context) -> Result<Timeline> {
    let mut findings = trace.findings.clone();
    if trace.declarations.definitions.processes.is_empty() {
        let declarations = trace.index.missing().find(|component| component.content == Content::Declarations);
        let undeclared = || Error::unsupported("the trace declares no processes").in_file(&trace.index.path);
        return Err(declarations.map_or_else(undeclared, |component| Error::missing(&component.path).beyond_salvage()));
    }
    trace.index.require_components(&mut findings)?;
    let own_files = OwnFiles::find(trace).unwrap_or_default();
    let stored = StoredCounts::read(trace, &mut findings)?;
    let scattered = scatter::scatter(trace, &own_files, &stored, detail, &mut findings)?;
    Ok(Timeline::new(StfSource { trace: Arc::clone(trace), detail, own_files, stored, scattered, findings }, context))
}

/// Each location's function file, as an index into the components. Such a file is read in place.
///
/// Empty if locations share function files, which then go through the spool.
#[derive(Default)]
struct OwnFiles(Vec<Option<usize>>);

impl OwnFiles {
    fn find(Trace { index, declarations, .. }: &Trace) -> Option<Self> {
        let mut files = vec![None; declarations.definitions.locations.len()];
        for (number, component) in
            index.components.iter().enumerate().filter(|(_, each)| each.holds(category::FUNCTIONS))
        {
            let location = declarations.location(component.owner?)?;
            let is_mixed = component.content != Content::Events(category::FUNCTIONS);
            if files[location.index()].replace(number).is_some() || is_mixed {
                return None;
            }
        }
        // A master thread has the number of its process, so its file may hold the other threads too.
        let may_share = |threads: &[Option<usize>]| match threads {
            [Some(_), workers @ ..] => !workers.is_empty() && workers.iter().all(Option::is_none),
            _ => false,
        };
        let mut processes = declarations.definitions.processes.iter().map(|process| &process.locations);
        let shared = processes.any(|threads| may_share(&files[threads.start as usize..threads.end as usize]));
        (!shared).then_some(Self(files))
    }

    fn are_used(&self) -> bool {
        !self.0.is_empty()
    }

    fn of<'a>(&self, location: LocationId, trace: &'a Trace) -> Option<&'a Component> {
        self.0.get(location.index())?.map(|number| &trace.index.components[number])
    }
}

impl StfSource {
    #[inline]
    fn is_irecv(&self, region: RegionId) -> bool {
        self.definitions().mpi_call(region) == Some(MpiCall::Irecv)
    }
}

impl Source for StfSource {
    fn definitions(&self) -> &Definitions {
        &self.trace.declarations.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(cursor::Weaver::new(self, location)?))
    }

    fn weight(&self, location: LocationId) -> u64 {
        let own = self.own_files.of(location, &self.trace).and_then(|file| file.bytes).unwrap_or(0);
        own + self.scattered.calls.bytes(location.index()) + self.scattered.ends.bytes(location.index())
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}
