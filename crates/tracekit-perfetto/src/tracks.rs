//! The tree of tracks: a process for each rank, a track for each location, and that location's side tracks.

use tracekit_core::{Definitions, LocationId, LocationKind, MetricId, MetricKind};

use crate::proto::{self, CounterDescriptor, ProcessDescriptor, ThreadDescriptor, TrackDescriptor};

/// One of a location's tracks.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Track {
    /// The location's process. Only master threads have this one.
    Process,
    Calls,
    States,
    /// Flushes and pauses have tracks of their own because they need not nest with calls, or with each other.
    Flushes,
    Pauses,
    Metric(MetricId),
    Samples,
}

impl Track {
    pub(crate) fn uuid(self, definitions: &Definitions, location: LocationId) -> u64 {
        let slot = match self {
            Self::Process => 0,
            Self::Calls => 1,
            Self::States => 2,
            Self::Flushes => 3,
            Self::Pauses => 4,
            Self::Metric(metric) => 5 + u64::from(metric.0),
            Self::Samples => 5 + definitions.metrics.len() as u64,
        };
        // Dense, since small numbers take fewer bytes. Zero means the global track.
        1 + slot * definitions.locations.len() as u64 + u64::from(location.0)
    }

    pub(crate) fn descriptor(self, definitions: &Definitions, id: LocationId) -> TrackDescriptor {
        let location = &definitions.locations[id.index()];
        let process = &definitions.processes[location.rank as usize];
        let bare = TrackDescriptor { uuid: self.uuid(definitions, id), ..TrackDescriptor::default() };
        let child = |parent: u64, name: &str| TrackDescriptor {
            parent_uuid: Some(parent),
            name: Some(name.to_owned()),
            sibling_merge_behavior: Some(proto::SIBLING_MERGE_BEHAVIOR_NONE),
            ..bare.clone()
        };
        let side_track = |name: &str| child(Self::Calls.uuid(definitions, id), name);
        // Perfetto takes 0 for the kernel's idle task, and a thread whose tid is its pid for the main one.
        let pid = location.rank as i32 + 1;
        match self {
            Self::Process => {
                let process_name = format!("Rank {}", location.rank);
                let process_labels = vec![definitions.hosts[process.host].clone(), process.name.clone()];
                TrackDescriptor { process: Some(ProcessDescriptor { pid, process_name, process_labels }), ..bare }
            }
            Self::Calls if location.kind == LocationKind::Thread => {
                let tid =
                    if location.thread == 0 { pid.into() } else { (definitions.processes.len() + id.index()) as i64 };
                TrackDescriptor {
                    thread: Some(ThreadDescriptor { pid, tid, thread_name: location.name.clone() }),
                    ..bare
                }
            }
            Self::Calls => child(Self::Process.uuid(definitions, process.master()), &location.name),
            Self::States => side_track("State"),
            Self::Flushes => side_track("Tracer flushes"),
            Self::Pauses => side_track("Tracer pauses"),
            Self::Samples => side_track("Sampled stacks"),
            Self::Metric(metric) => {
                let metric = &definitions.metrics[metric.index()];
                let counter =
                    (metric.kind != MetricKind::Typed).then(|| CounterDescriptor { unit_name: metric.unit.clone() });
                let name = match &metric.scope {
                    Some(scope) => format!("{} ({scope})", metric.name),
                    None => metric.name.clone(),
                };
                TrackDescriptor { counter, ..side_track(&name) }
            }
        }
    }
}
