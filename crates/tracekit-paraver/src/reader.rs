//! The way into a trace.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Context, Detail, Findings, Input, Metadata, Result, Timeline};

use crate::read::opened::Opened;
use crate::read::scan::{Scanned, scan};
use crate::vocabulary::Meaning;
use crate::{copy, model, names};

/// A Paraver trace whose header and companions have been read.
pub struct Reader {
    trace: Opened,
    /// It serves any detail that its own contains. The first scan keeps only what is asked for, so that a profile
    /// does not pay for messages. If that proves too little, a second keeps everything.
    scanned: Mutex<Option<Arc<Scanned>>>,
}

impl Reader {
    /// Takes any of the trace's files.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        Ok(Self { trace: Opened::new(path, context)?, scanned: Mutex::default() })
    }

    /// Copies the trace without loss, compressed or not as the destination's name says.
    pub fn copy_with(&self, destination: &Destination, views: bool) -> Result<Written> {
        copy::copy(&self.trace, destination, views)
    }

    fn scanned(&self, detail: Detail) -> Result<Arc<Scanned>> {
        // The lock is not held during a scan, which waits for the thread pool.
        let latest = || self.scanned.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = latest().take();
        let scanned = match earlier {
            Some(scanned) if scanned.detail.contains(detail) => scanned,
            Some(too_little) => {
                drop(too_little);
                Arc::new(scan(&self.trace, Detail::EVERYTHING)?)
            }
            None => Arc::new(scan(&self.trace, detail)?),
        };
        *latest() = Some(Arc::clone(&scanned));
        Ok(scanned)
    }
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        let Opened { path, preamble, pcf, types, .. } = &self.trace;
        let header = &preamble.header;
        let (mut definitions, _) = model::declared(&self.trace, &mut Findings::default());
        preamble.remarks.common.apply(&mut definitions);
        let companions = ["pcf", "row"].map(|extension| names::existing_companion(path, extension));
        let (present, missing): (Vec<_>, _) = companions.into_iter().partition(|path| path.exists());
        let is_named_by_label = |meaning| {
            matches!(meaning, Meaning::Mpi | Meaning::Function | Meaning::Switch | Meaning::Routine | Meaning::Call)
        };
        let call_types = types.calls.iter().filter(|call| is_named_by_label(call.meaning));
        let labelled = call_types.filter_map(|call| pcf.types.get(&call.event_type));
        let calls = labelled.flat_map(|event_type| event_type.values.range(1..).map(|(_, name)| name.clone()));
        let unit = match header.nanoseconds_per_unit {
            1 => "ns",
            1000 => "us",
            _ => "ms",
        };
        Ok(Metadata {
            processes: header.tasks.len() as u64,
            locations: header.locations().into(),
            duration_ns: definitions.end_ns.map(|end| end - definitions.start_ns),
            communicators: definitions.communicators.into_iter().map(|communicator| communicator.name).collect(),
            hosts: definitions.hosts,
            regions: calls.collect(),
            properties: vec![
                ("date".to_owned(), header.date.clone()),
                ("time unit".to_owned(), unit.to_owned()),
                ("applications".to_owned(), header.applications.len().to_string()),
            ],
            files: std::iter::once(path.clone()).chain(present).collect(),
            missing,
        })
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        let source = model::Lifted::new(&self.trace, self.scanned(detail)?, detail)?;
        Ok(Timeline::new(source, &self.trace.context))
    }

    fn copy(&self, destination: &Destination) -> Result<Written> {
        self.copy_with(destination, false)
    }
}
