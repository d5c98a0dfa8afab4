//! From one location's steps to markers.

mod devices;
mod threads;

use super::Point;
use super::marker::{Mark, Marker, MarkerDetail};
use crate::spool::Writer;
use crate::walker::{Frame, Step, Visitor, Walker};
use crate::{
    Definitions, EventKind, LocationId, LocationKind, MpiCall, OneSidedCall, OneSidedEvent, Peers, RegionRole, Result,
    WindowId,
};

pub(crate) struct Recorder<'a> {
    definitions: &'a Definitions,
    writer: Writer<'a, Marker>,
    rank: usize,
    is_stream: bool,
    threads: threads::Open,
    devices: devices::Open,
    /// What the open one-sided call has named.
    window: Option<(WindowId, Peers)>,
}

impl Marker {
    /// One that the sweep meets at the point's end.
    fn new(mark: Mark, point: Point, id: Option<u64>) -> Self {
        Self { time: point.end, mark, point, id, detail: MarkerDetail::None }
    }

    fn at_begin(self) -> Self {
        Self { time: self.point.begin, ..self }
    }

    /// For a call that waits: the sweep meets it after whatever ended with it, or up to `slack_ns` later.
    fn after_end(self, slack_ns: u64) -> Self {
        Self { time: self.point.end + slack_ns + 1, ..self }
    }
}

impl Point {
    fn of_event(step: &Step<'_>, walker: &Walker<'_>) -> Self {
        let region = walker.stack().innermost().map(|frame| frame.region);
        Self { location: walker.location(), ordinal: step.ordinal, region, begin: step.time, end: step.time }
    }

    /// From the call's beginning up to the step.
    fn in_call(call: &Frame, step: &Step<'_>, walker: &Walker<'_>) -> Self {
        Self { region: Some(call.region), begin: call.begin, ..Self::of_event(step, walker) }
    }
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(definitions: &'a Definitions, writer: Writer<'a, Marker>) -> Self {
        Self {
            definitions,
            writer,
            rank: 0,
            is_stream: false,
            threads: threads::Open::default(),
            devices: devices::Open::default(),
            window: None,
        }
    }

    fn push(&mut self, marker: Marker) -> Result<()> {
        self.writer.push(self.rank, &marker)
    }

    fn push_across_ranks(&mut self, marker: Marker) -> Result<()> {
        self.writer.push(self.definitions.processes.len(), &marker)
    }

    /// Whether a call can take part in a link. Plain MPI has none that does.
    #[inline(always)]
    fn concerns(&self, role: RegionRole) -> bool {
        match role {
            RegionRole::Function => self.is_stream,
            RegionRole::Mpi(call) => matches!(call, MpiCall::OneSided(_)),
            _ => true,
        }
    }

    #[inline(never)]
    fn mark(&mut self, step: Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Enter(_) => self.enter(&step, walker),
            EventKind::Leave(_) => self.leave(&step, walker),
            EventKind::Thread(event) => self.thread_event(event, &step, walker),
            EventKind::Device(event) => self.device_event(event, &step, walker),
            EventKind::FlowBegin(id) => self.flow(Mark::FlowBegin, id, &step, walker),
            EventKind::FlowEnd(id) => self.flow(Mark::FlowEnd, id, &step, walker),
            EventKind::OneSided(OneSidedEvent::Synchronise { window, peers, .. }) => {
                self.window = Some((window, peers));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn enter(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.enter_device_call(step, walker);
        self.enter_thread_call(step, walker)
    }

    fn leave(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        if let RegionRole::Mpi(MpiCall::OneSided(call)) = walker.stack().left().role {
            return self.leave_one_sided(call, Point::in_call(walker.stack().left(), step, walker));
        }
        self.leave_device_call(step, walker)?;
        self.leave_thread_call(step, walker)
    }

    fn leave_one_sided(&mut self, call: OneSidedCall, point: Point) -> Result<()> {
        let named = self.window.take();
        let marker = |mark| Marker {
            detail: MarkerDetail::Peers(named.map_or(Peers::All, |(_, peers)| peers)),
            ..Marker::new(mark, point, named.map(|(window, _)| window.0.into()))
        };
        match call {
            OneSidedCall::Post => self.push_across_ranks(marker(Mark::WindowPost).at_begin()),
            OneSidedCall::Start => self.push_across_ranks(marker(Mark::WindowStart).after_end(0)),
            OneSidedCall::Complete => {
                self.push_across_ranks(marker(Mark::WindowCompleting).at_begin())?;
                self.push_across_ranks(marker(Mark::WindowCompleted).after_end(0))
            }
            OneSidedCall::Wait => self.push_across_ranks(marker(Mark::WindowWait).after_end(0)),
            OneSidedCall::Lock => self.push_across_ranks(marker(Mark::WindowLock).after_end(0)),
            OneSidedCall::Unlock => {
                self.push_across_ranks(marker(Mark::WindowUnlocking).at_begin())?;
                self.push_across_ranks(marker(Mark::WindowUnlock))
            }
            OneSidedCall::Transfer
            | OneSidedCall::Create
            | OneSidedCall::Free
            | OneSidedCall::Fence
            | OneSidedCall::Other => Ok(()),
        }
    }

    fn flow(&mut self, mark: Mark, id: u64, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.push_across_ranks(Marker::new(mark, Point::of_event(step, walker), Some(id)))
    }
}

impl Visitor for Recorder<'_> {
    type Output = ();

    fn begin_location(&mut self, location: LocationId) {
        let location = &self.definitions.locations[location.index()];
        self.rank = location.rank as usize;
        self.is_stream = location.kind == LocationKind::Gpu;
        self.threads = threads::Open::new(location.is_master());
        self.devices = devices::Open::default();
        self.window = None;
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Enter(region) if !self.concerns(self.definitions.role(region)) => Ok(()),
            EventKind::Leave(_) if !self.concerns(walker.stack().left().role) => Ok(()),
            EventKind::State(_)
            | EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::RequestCompleted(_)
            | EventKind::Collective(_) => Ok(()),
            _ => self.mark(step.set_aside(), walker),
        }
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}
