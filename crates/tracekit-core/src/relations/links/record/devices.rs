//! The markers of launches, of the work on GPU streams, and of waits for it.

use super::{Mark, Marker, MarkerDetail, Point, Recorder};
use crate::walker::{Step, Walker};
use crate::{CopyDirection, DeviceEvent, RegionRole, Result};

/// A device's clock is only roughly its host's, so work may seem to end this long after the wait for it.
const CLOCK_SLACK_NS: u64 = 5_000;

/// The outermost call that launches, copies or waits, or on a stream the outermost work. A runtime call that goes
/// through the driver counts once.
#[derive(Default)]
pub(super) struct Open(Option<Call>);

struct Call {
    depth: usize,
    role: RegionRole,
    point: Point,
    ids: Vec<u64>,
    detail: MarkerDetail,
}

impl Recorder<'_> {
    pub(super) fn enter_device_call(&mut self, step: &Step<'_>, walker: &Walker<'_>) {
        let [callers @ .., entered] = walker.stack().frames() else { return };
        let counts = match entered.role {
            RegionRole::DeviceLaunch | RegionRole::DeviceCopy | RegionRole::DeviceWait => !self.is_stream,
            RegionRole::Function | RegionRole::Kernel | RegionRole::Copy | RegionRole::Collective => self.is_stream,
            _ => false,
        };
        if counts && self.devices.0.is_none() {
            let detail = match entered.role {
                RegionRole::Copy => MarkerDetail::Copy(CopyDirection::Unknown, 0),
                _ => MarkerDetail::None,
            };
            let point = Point::of_event(step, walker);
            self.devices.0 = Some(Call { depth: callers.len(), role: entered.role, point, ids: Vec::new(), detail });
        }
    }

    pub(super) fn device_event(&mut self, event: DeviceEvent, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let (id, detail) = match event {
            DeviceEvent::Launch { id, stream } => (id, stream.map(MarkerDetail::Stream)),
            DeviceEvent::Launched(id) => (Some(id), None),
            DeviceEvent::Copy { direction, bytes } => (None, Some(MarkerDetail::Copy(direction, bytes))),
            DeviceEvent::Awaits { stream } => (None, Some(MarkerDetail::Stream(stream))),
        };
        match (&mut self.devices.0, event) {
            (Some(call), _) => {
                call.ids.extend(id);
                call.detail = detail.unwrap_or(call.detail);
                Ok(())
            }
            // The trace says that something launches, although its name does not.
            (None, DeviceEvent::Launch { .. }) => {
                let marker = Marker::new(Mark::KernelLaunch, Point::of_event(step, walker), id);
                self.push(Marker { detail: detail.unwrap_or_default(), ..marker })
            }
            (None, _) => Ok(()),
        }
    }

    pub(super) fn leave_device_call(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let Some(call) = self.devices.0.take_if(|call| call.depth == walker.stack().frames().len()) else {
            return Ok(());
        };
        let point = Point { end: step.time, ..call.point };
        let marker = |mark, id| Marker { detail: call.detail, ..Marker::new(mark, point, id) };
        let launch = match call.role {
            RegionRole::DeviceWait => return self.push(marker(Mark::DeviceWait, None).after_end(CLOCK_SLACK_NS)),
            RegionRole::DeviceLaunch => Mark::KernelLaunch,
            RegionRole::DeviceCopy => Mark::CopyLaunch,
            _ => {
                self.push(marker(Mark::WorkBegin, call.ids.first().copied()).at_begin())?;
                return self.push(marker(Mark::WorkEnd, None));
            }
        };
        if call.ids.is_empty() {
            return self.push(marker(launch, None).at_begin());
        }
        call.ids.iter().try_for_each(|&id| self.push(marker(launch, Some(id)).at_begin()))
    }
}
