//! The metrics of the file, and their values.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_analysis::{LocatedTime, LocatedWaits, PathTime, WaitKind};
use tracekit_core::paths::{CallTree, PathId};
use tracekit_core::{CollectiveOp, Definitions, LocationId, MpiCall, Paradigm, Region, RegionRole};

pub(crate) struct Metric {
    /// What scripts and Cube's tools know it by.
    pub name: String,
    pub title: String,
    pub description: &'static str,
    pub kind: Kind,
    /// Whether it is a part of the last metric before it that is not one.
    pub is_part: bool,
    /// In no order. Those of one path and location add up.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    Count,
    /// The time of a call path alone.
    ExclusiveTime,
    /// The time of a call path with its callees.
    InclusiveTime,
}

#[derive(Clone, Copy)]
pub(crate) struct Value {
    pub path: PathId,
    pub location: LocationId,
    /// A count, or nanoseconds.
    pub amount: u64,
}

impl From<&LocatedTime> for Value {
    fn from(time: &LocatedTime) -> Self {
        Self { path: time.path, location: time.location, amount: time.time_ns }
    }
}

impl Metric {
    fn time(name: &str, title: &str, description: &'static str, values: Vec<Value>) -> Self {
        let (name, title) = (name.to_owned(), title.to_owned());
        Self { name, title, description, kind: Kind::ExclusiveTime, is_part: false, values }
    }

    fn into_part(self) -> Self {
        Self { is_part: true, ..self }
    }
}

/// In the order of their ids.
pub(crate) fn of(definitions: &Definitions, tree: &CallTree, times: &[PathTime], waits: &LocatedWaits) -> Vec<Metric> {
    let values = |times: &[LocatedTime]| times.iter().map(Value::from).collect::<Vec<_>>();
    let visits = times.iter().map(|time| Value { path: time.path, location: time.location, amount: time.calls });
    let all_waits = waits.waits.iter().map(|(_, time)| Value::from(time)).collect();
    let direct = values(&waits.direct_costs);
    let indirect = values(&waits.indirect_costs);

    let time = Metric::time("time", "Time", "From a location's first event to its last", with_callees(tree, times));
    let visits = Metric::time("visits", "Visits", "How often the call path was entered", visits.collect());
    let mut metrics = vec![
        Metric { kind: Kind::InclusiveTime, ..time },
        Metric { kind: Kind::Count, ..visits },
        Metric::time("waiting", "Waiting", "Time spent waiting for another rank, thread or device", all_waits),
    ];
    metrics.extend(waits_by_kind(definitions, tree, waits));
    metrics.extend([
        Metric::time(
            "critical_path",
            "Critical path",
            "Time that decides the run's length",
            values(&waits.critical_path),
        ),
        Metric::time("delay", "Causes", "Waiting, charged to where it began", [&direct[..], &indirect].concat()),
        Metric::time("delay_direct", "Direct", "The waiting of those who waited for it", direct).into_part(),
        Metric::time("delay_indirect", "Indirect", "The waiting that they passed on to others", indirect).into_part(),
    ]);
    metrics
}

fn with_callees(tree: &CallTree, times: &[PathTime]) -> Vec<Value> {
    let mut values = Vec::new();
    for of_location in times.chunk_by(|first, second| first.location == second.location) {
        let mut sums = FxHashMap::<PathId, u64>::default();
        for time in of_location {
            for path in std::iter::successors(Some(time.path), |&path| tree.parent(path)) {
                *sums.entry(path).or_default() += time.exclusive_ns;
            }
        }
        let location = of_location[0].location;
        values.extend(sums.into_iter().map(|(path, amount)| Value { path, location, amount }));
    }
    values
}

/// A metric for each kind that occurs.
fn waits_by_kind(definitions: &Definitions, tree: &CallTree, waits: &LocatedWaits) -> impl Iterator<Item = Metric> {
    let mut by_kind = BTreeMap::<_, Vec<Value>>::new();
    for (kind, time) in &waits.waits {
        let call = tree.region(time.path).map(|region| &definitions.regions[region.index()]);
        by_kind.entry((*kind, call.and_then(|call| scalasca_metric(*kind, call)))).or_default().push(time.into());
    }
    by_kind.into_iter().map(|((kind, known), values)| {
        let own = (kind.name().replace('-', "_"), kind.name().replace('-', " "));
        let (name, title) = known.unwrap_or((&own.0, &own.1));
        let title = title[..1].to_ascii_uppercase() + &title[1..];
        Metric::time(name, &title, "One kind of waiting", values).into_part()
    })
}

/// The name that Scalasca has for such a wait, and a title. Equal names let Cube's tools compare the two files.
fn scalasca_metric(kind: WaitKind, call: &Region) -> Option<(&'static str, &'static str)> {
    let is_openmp = call.paradigm == Paradigm::OpenMp;
    Some(match (kind, call.role) {
        (WaitKind::WaitAtThreadBarrier, RegionRole::Barrier) if is_openmp => {
            ("omp_ebarrier_wait", "wait at OpenMP barrier")
        }
        (WaitKind::WaitAtThreadBarrier, _) if is_openmp => ("omp_ibarrier_wait", "wait at implicit OpenMP barrier"),
        (WaitKind::WaitAtCollective, RegionRole::Mpi(MpiCall::Collective(operation))) => match operation {
            CollectiveOp::Barrier => ("mpi_barrier_wait", "wait at MPI barrier"),
            CollectiveOp::Scan | CollectiveOp::Exscan => ("mpi_earlyscan", "wait at MPI scan"),
            _ => ("mpi_wait_nxn", "wait at MPI collective"),
        },
        (WaitKind::LateSender, RegionRole::Mpi(_)) => ("mpi_latesender", "late sender"),
        (WaitKind::LateReceiver, RegionRole::Mpi(_)) => ("mpi_latereceiver", "late receiver"),
        (WaitKind::LateBroadcast, RegionRole::Mpi(_)) => ("mpi_latebroadcast", "late broadcast"),
        (WaitKind::EarlyReduce, RegionRole::Mpi(_)) => ("mpi_earlyreduce", "early reduce"),
        _ => return None,
    })
}
