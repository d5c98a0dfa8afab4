//! Hands each marker of a partition to whatever joins its kind.

use super::devices::Devices;
use super::epochs::Epochs;
use super::locks::Locks;
use super::marker::{Mark, Marker};
use super::pairing::Pairing;
use super::teams::Teams;
use super::{Link, LinkKind, Point, Relation, Visit};
use crate::{Definitions, Result};

pub(super) struct Sweep<'a> {
    teams: Teams,
    locks: Locks,
    devices: Devices<'a>,
    epochs: Epochs<'a>,
    task_starts: Pairing,
    thread_starts: Pairing,
    thread_joins: Pairing,
    flows: Pairing,
    last_unlock: Option<Point>,
    last_task_end: Option<Point>,
    last_thread_end: Option<Point>,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(definitions: &'a Definitions, partition: usize) -> Self {
        Self {
            teams: Teams::default(),
            locks: Locks::default(),
            devices: Devices::new(definitions, partition),
            epochs: Epochs::new(definitions),
            task_starts: Pairing::default(),
            thread_starts: Pairing::default(),
            thread_joins: Pairing::default(),
            flows: Pairing::default(),
            last_unlock: None,
            last_task_end: None,
            last_thread_end: None,
        }
    }

    pub(super) fn take(&mut self, marker: Marker, visit: &mut Visit<'_>) -> Result<()> {
        let (point, id) = (marker.point, marker.id.unwrap_or(0));
        let (kind, pair) = match marker.mark {
            Mark::Fork => return self.teams.fork(id, point, visit),
            Mark::Join => return self.teams.join(point, visit),
            Mark::TeamBegin => return self.teams.begin(id, point, visit),
            Mark::TeamEnd => return self.teams.end(point, visit),
            Mark::Barrier => return self.teams.barrier(point, visit),
            Mark::Acquire => return self.locks.acquire(id, point, visit),
            Mark::Release => return self.locks.release(id, point, visit),
            Mark::Unlock => {
                self.last_unlock = Some(point);
                return Ok(());
            }
            Mark::LockWait => (LinkKind::Lock, ended_inside(self.last_unlock, point)),
            Mark::KernelLaunch | Mark::CopyLaunch => return self.devices.launch(marker, visit),
            Mark::WorkBegin => return self.devices.begin_work(marker, visit),
            Mark::WorkEnd => {
                self.devices.end_work(point);
                return Ok(());
            }
            Mark::DeviceWait => (LinkKind::DeviceWait, self.devices.wait(marker)),
            Mark::TaskCreate => (LinkKind::TaskStart, self.task_starts.add_source(id, point)),
            Mark::TaskBegin => (LinkKind::TaskStart, self.task_starts.add_target(id, point)),
            Mark::TaskEnd => {
                self.last_task_end = Some(point);
                return Ok(());
            }
            Mark::TaskWait => (LinkKind::TaskWait, ended_inside(self.last_task_end, point)),
            Mark::ThreadCreate => (LinkKind::ThreadStart, self.thread_starts.add_source(id, point)),
            Mark::ThreadBegin => (LinkKind::ThreadStart, self.thread_starts.add_target(id, point)),
            Mark::ThreadEnd => {
                self.last_thread_end = Some(point);
                (LinkKind::ThreadJoin, self.thread_joins.add_source(id, point))
            }
            Mark::ThreadJoin if marker.id.is_some() => (LinkKind::ThreadJoin, self.thread_joins.add_target(id, point)),
            Mark::ThreadJoin => (LinkKind::ThreadJoin, ended_inside(self.last_thread_end, point)),
            Mark::FlowBegin => (LinkKind::Flow, self.flows.add_source(id, point)),
            Mark::FlowEnd => (LinkKind::Flow, self.flows.add_target(id, point)),
            Mark::WindowPost
            | Mark::WindowStart
            | Mark::WindowCompleting
            | Mark::WindowCompleted
            | Mark::WindowWait
            | Mark::WindowLock
            | Mark::WindowUnlocking
            | Mark::WindowUnlock => return self.epochs.take(marker, visit),
        };
        pair.map_or(Ok(()), |(from, to)| visit(Relation::Link(Link { id: marker.id, ..Link::new(kind, from, to) })))
    }

    pub(super) fn finish(self, visit: &mut Visit<'_>) -> Result<()> {
        self.teams.finish(visit)
    }
}

/// The pair, if something ended on another location while the call waited.
fn ended_inside(ended: Option<Point>, call: Point) -> Option<(Point, Point)> {
    ended.filter(|ended| ended.location != call.location && ended.end > call.begin).map(|ended| (ended, call))
}
