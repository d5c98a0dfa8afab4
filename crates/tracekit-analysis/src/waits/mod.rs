//! Wait states, their root causes, and the critical path.
//!
//! 1. [`delays`]: the relations say until when a call may have had to wait, and for whom.
//! 2. [`resolve`]: a second scan meets each call with its delays, which gives its wait. It also cuts each location's
//!    time into [segments](segment), wherever the location stopped waiting or let another go on.
//! 3. [`causes`]: a sweep forwards over the segments finds whose extra time each wait is due to. A sweep backwards
//!    passes the costs along chains of waits, and follows the [critical path](path).
//!
//! Each step hands its records to the next through a spool, so memory does not grow with the trace's length.

mod causes;
mod delays;
mod list;
mod path;
mod resolve;
mod results;
mod segment;

use std::ops::Range;

pub(crate) use delays::Delays;
pub(crate) use list::Rows;
use resolve::{Resolver, Totals};
pub use results::{Cause, CriticalRegion, LocatedTime, LocatedWaits, RankTime, RankWaits, Wait, WaitKind, Waits};
use rustc_hash::FxHashMap;
use tracekit_core::observer::{Observer, scan};
use tracekit_core::paths::{self, CallPaths, CallTree, PathId};
use tracekit_core::spool::raw::Spool;
use tracekit_core::{Detail, Findings, LocationId, Result, Task, Timeline};

/// Stands for the time outside every region, which is all the computation in a trace of MPI calls alone.
pub const NO_REGION: &str = "(no region)";

/// The events that waits are found from.
pub const WAITS_DETAIL: Detail = Detail::RELATIONS.with(paths::DETAIL);

/// With rows by region. Needs [`WAITS_DETAIL`].
pub fn waits(timeline: &Timeline) -> Result<Waits> {
    Ok(Analysis::of(timeline, &CallPaths::new(timeline)?)?.list(timeline, Rows::ByRegion))
}

/// With rows by call path. Needs [`WAITS_DETAIL`].
pub fn waits_by_path(timeline: &Timeline) -> Result<Waits> {
    Ok(Analysis::of(timeline, &CallPaths::new(timeline)?)?.list(timeline, Rows::ByPath))
}

/// By call path and location. Needs [`WAITS_DETAIL`].
pub fn waits_by_location(timeline: &Timeline, paths: &CallPaths) -> Result<LocatedWaits> {
    Ok(Analysis::of(timeline, paths)?.locate())
}

/// A call path on one location.
type Place = (LocationId, PathId);

/// Everything that was found, before it is put into rows.
pub(crate) struct Analysis {
    tree: CallTree,
    totals: Totals,
    costs: Vec<(causes::Culprit, causes::Cost)>,
    critical_path: FxHashMap<Place, u64>,
    /// Without those of reading.
    findings: Findings,
}

impl Analysis {
    fn of(timeline: &Timeline, paths: &CallPaths) -> Result<Self> {
        let (relations, landmarks, _) = Delays::record(timeline, |_| ())?;
        let (delays, _) = Delays::find(timeline, &relations, landmarks, |(), _| {})?;
        drop(relations);
        Ok(Self::from_delays(timeline, &delays, paths, |_| (), |_, _| {})?.0)
    }

    /// Lets `other` watch the scan, and shows `on_path` each stretch of the critical path, last first.
    pub(crate) fn from_delays<O: Observer>(
        timeline: &Timeline,
        delays: &Delays,
        paths: &CallPaths,
        other: impl Fn(&Task) -> O + Sync,
        on_path: impl FnMut(LocationId, Range<u64>),
    ) -> Result<(Self, Vec<O::Output>)> {
        let definitions = timeline.definitions();
        let segments = Spool::new(timeline.context(), 1).for_streams(definitions.locations.len());
        let observers = |task: &Task| {
            let resolver = Resolver::new(definitions, delays, paths.tracker(), segments.writer(task.order()));
            (resolver, other(task))
        };
        let mut totals = Totals::default();
        let mut outputs = Vec::new();
        for (part, output) in scan(timeline, "finding waits", |_| true, observers)? {
            totals.merge(part);
            outputs.push(output);
        }
        let segments = segments.finish()?;
        let tree = paths.tree();

        let blames = causes::blame(timeline, &tree, &segments)?;
        let stretches = path::Stretches::new(timeline.context(), 1);
        let mut walk = path::Walk::from_end(definitions, delays, &stretches, on_path);
        let costs = causes::charge(timeline, &tree, &blames, |handover| walk.cross(handover))?;
        walk.finish()?;
        drop(blames);
        let critical_path = path::divide(timeline, stretches, &segments)?;

        let mut findings = delays.findings.clone();
        findings.merge(paths.findings());
        Ok((Self { tree, totals, costs, critical_path, findings }, outputs))
    }
}
