//! Which call each end of a line inside a task belongs to. Like a message's, its times lie on the bounds of calls.

use std::collections::VecDeque;

use tracekit_core::{Batch, Detail, DeviceEvent, EventKind, RegionRole};

use crate::model::meanings::Meanings;
use crate::read::spooled::{LineEnd, LineKind};
use crate::vocabulary::Fact;

/// How many ends a call looks through for its own. The bound keeps a crowded instant from taking quadratic time.
const SEARCH_DEPTH: usize = 64;

/// The ends of the instant that no call has taken yet.
#[derive(Default)]
pub(super) struct Lines(VecDeque<LineEnd>);

impl Lines {
    pub(super) fn add(&mut self, end: LineEnd, meanings: &Meanings) {
        let is_wanted = match end.kind {
            LineKind::FlowBegin | LineKind::FlowEnd => meanings.wants(Detail::THREADS),
            // The ids of tasks say the same.
            LineKind::TaskCreated | LineKind::TaskStarted => {
                meanings.wants(Detail::THREADS) && !meanings.has(Fact::Task)
            }
            _ => meanings.wants(Detail::DEVICES),
        };
        if is_wanted {
            self.0.push_back(end);
        }
    }

    /// The end that belongs to a call of this role that has just begun.
    pub(super) fn take_at_enter(&mut self, role: RegionRole) -> Option<LineEnd> {
        use LineKind::*;
        self.take(|kind| match kind {
            Launch => matches!(role, RegionRole::DeviceLaunch | RegionRole::DeviceCopy),
            KernelStart => is_work(role),
            // Not every producer ends the line of a copy where Extrae does.
            CopyStart | CopyEnd => role == RegionRole::Copy,
            FlowEnd | TaskStarted => true,
            TaskCreated => role == RegionRole::TaskCreate,
            FlowBegin | CopyReturn | WaitReturn => false,
        })
    }

    /// The end that belongs to a call of this role that is about to end.
    pub(super) fn take_at_leave(&mut self, role: RegionRole) -> Option<LineEnd> {
        use LineKind::*;
        self.take(|kind| match kind {
            CopyEnd => is_work(role),
            CopyReturn => matches!(role, RegionRole::DeviceCopy | RegionRole::DeviceLaunch),
            WaitReturn => role == RegionRole::DeviceWait,
            FlowBegin => true,
            Launch | KernelStart | CopyStart | FlowEnd | TaskCreated | TaskStarted => false,
        })
    }

    /// For the ends that lie in whichever call is open after the instant.
    pub(super) fn take_any(&mut self) -> Option<LineEnd> {
        self.0.pop_front()
    }

    fn take(&mut self, fits: impl Fn(LineKind) -> bool) -> Option<LineEnd> {
        let position = self.0.iter().take(SEARCH_DEPTH).position(|end| fits(end.kind))?;
        self.0.remove(position)
    }
}

fn is_work(role: RegionRole) -> bool {
    matches!(role, RegionRole::Kernel | RegionRole::Copy | RegionRole::Function | RegionRole::Collective)
}

pub(super) fn push(end: &LineEnd, time: u64, meanings: &Meanings, batch: &mut Batch) {
    use LineKind::*;
    let stream = meanings.definitions.locations[end.other.index()].thread;
    let event = match end.kind {
        FlowBegin | TaskCreated => EventKind::FlowBegin(end.link),
        FlowEnd | TaskStarted => EventKind::FlowEnd(end.link),
        Launch | CopyReturn => EventKind::Device(DeviceEvent::Launch { id: Some(end.link), stream: Some(stream) }),
        KernelStart | CopyStart | CopyEnd => EventKind::Device(DeviceEvent::Launched(end.link)),
        WaitReturn => EventKind::Device(DeviceEvent::Awaits { stream }),
    };
    batch.push(time, event);
}
