//! Adding events to one location of a new trace.

use tracekit_core::{
    Collective, CommId, DeviceEvent, EventKind, LocationId, Metric, MpiCall, Payload, RegionId, Root, Samples,
    Transfer, ValueType, limits,
};

use super::TraceBuilder;
use crate::{Error, MetricKind, Result, Value};

/// Adds events to one location. Times are nanoseconds, and ranks are world ranks.
///
/// Each method fails if a rank does not exist, or the scratch folder cannot be written.
pub struct LocationBuilder<'a> {
    trace: &'a mut TraceBuilder,
    location: LocationId,
    communicator: CommId,
}

impl<'a> LocationBuilder<'a> {
    pub(super) fn new(trace: &'a mut TraceBuilder, location: LocationId) -> Self {
        Self { trace, location, communicator: CommId::WORLD }
    }

    /// Chooses the communicator of the messages and collectives that follow. It starts as 0, the world.
    pub fn on(&mut self, communicator: usize) -> Result<&mut Self> {
        if communicator >= self.trace.definitions.communicators.len() {
            return Err(Error::invalid(format!("the trace has no communicator {communicator}")));
        }
        self.communicator = CommId(communicator as u32);
        Ok(self)
    }

    /// Begins a call. A name such as `MPI_Send` makes it that MPI call.
    pub fn enter(&mut self, time_ns: u64, region: &str) -> Result<&mut Self> {
        let region = self.trace.region(region)?;
        self.stack().push(region);
        self.push(time_ns, EventKind::Enter(region))
    }

    /// Ends the innermost call, and fails if none is open.
    pub fn leave(&mut self, time_ns: u64) -> Result<&mut Self> {
        let region = self.stack().pop().ok_or_else(|| Error::invalid("no call is open"))?;
        self.push(time_ns, EventKind::Leave(region))
    }

    /// Sends a message. A non-blocking send has a `request`, which [`LocationBuilder::complete`] ends.
    pub fn send(&mut self, time_ns: u64, to: u32, tag: i64, bytes: u64, request: Option<u64>) -> Result<&mut Self> {
        self.push(time_ns, EventKind::Send(self.transfer(to, tag, bytes, request)?))
    }

    /// Posts a non-blocking receive, which [`LocationBuilder::receive`] with the same request completes.
    pub fn post(&mut self, time_ns: u64, request: u64) -> Result<&mut Self> {
        self.push(time_ns, EventKind::ReceivePosted(request))
    }

    /// Completes a receive.
    pub fn receive(
        &mut self,
        time_ns: u64,
        from: u32,
        tag: i64,
        bytes: u64,
        request: Option<u64>,
    ) -> Result<&mut Self> {
        self.push(time_ns, EventKind::Receive(self.transfer(from, tag, bytes, request)?))
    }

    /// Completes the request of a send or a collective.
    pub fn complete(&mut self, time_ns: u64, request: u64) -> Result<&mut Self> {
        self.push(time_ns, EventKind::RequestCompleted(request))
    }

    /// Describes the collective call that is open, such as `MPI_Bcast`, and fails in any other call.
    pub fn collective(
        &mut self,
        time_ns: u64,
        root: Option<u32>,
        bytes_sent: u64,
        bytes_received: u64,
        request: Option<u64>,
    ) -> Result<&mut Self> {
        let call = self.stack().last().copied().and_then(|region| self.trace.definitions.mpi_call(region));
        let Some(MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation)) = call else {
            return Err(Error::invalid("the innermost open call is not a collective"));
        };
        let root = root.map_or(Ok(Root::None), |root| self.trace.check_rank(root).map(|()| Root::Rank(root)))?;
        let (communicator, sent, received) = (self.communicator, bytes_sent, bytes_received);
        let payload = Payload { sent, received };
        let collective = Collective { operation, communicator, root, sent, received, payload, request };
        self.push(time_ns, EventKind::Collective(collective))
    }

    /// Samples a metric. Its first sample defines it, and a later one of another kind or type of value fails.
    pub fn sample(&mut self, time_ns: u64, metric: &str, kind: MetricKind, value: Value) -> Result<&mut Self> {
        let value_type = match value {
            Value::Unsigned(_) => ValueType::Unsigned,
            Value::Signed(_) => ValueType::Signed,
            _ => ValueType::Float,
        };
        let TraceBuilder { definitions, metrics, .. } = &mut *self.trace;
        let id = metrics.get(metric).copied().unwrap_or_else(|| {
            *metrics.entry(metric.to_owned()).or_insert(definitions.add_metric(Metric::new(metric, kind, value_type)))
        });
        let defined = &definitions.metrics[id.index()];
        if (defined.kind, defined.value_type) != (kind, value_type) {
            return Err(Error::invalid(format!("the metric {metric:?} began with another kind or type of value")));
        }
        self.push(time_ns, EventKind::Samples(Samples(&[Samples::pack(id, value)])))
    }

    /// Puts the location in a state until the next one. `number` is Extrae's, such as 1 for computing, and its first
    /// use gives it its name.
    ///
    /// In a trace with any state, states decide what is useful time, so every thread and stream needs them.
    pub fn state(&mut self, time_ns: u64, number: u32, name: &str) -> Result<&mut Self> {
        limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
        self.trace.definitions.states.entry(number).or_insert_with(|| name.to_owned());
        self.push(time_ns, EventKind::State(Some(number)))
    }

    /// Ends the location's state, and begins no other.
    pub fn end_state(&mut self, time_ns: u64) -> Result<&mut Self> {
        self.push(time_ns, EventKind::State(None))
    }

    /// Says that the open call, such as `cudaLaunchKernel`, starts work on a GPU. `id` is unique within the rank.
    pub fn launch(&mut self, time_ns: u64, id: u64) -> Result<&mut Self> {
        self.push(time_ns, EventKind::Device(DeviceEvent::Launch { id: Some(id), stream: None }))
    }

    /// On a GPU stream, says that the open kernel is the work of the launch with this id.
    pub fn launched(&mut self, time_ns: u64, id: u64) -> Result<&mut Self> {
        self.push(time_ns, EventKind::Device(DeviceEvent::Launched(id)))
    }

    fn stack(&mut self) -> &mut Vec<RegionId> {
        &mut self.trace.stacks[self.location.index()]
    }

    fn transfer(&self, peer: u32, tag: i64, bytes: u64, request: Option<u64>) -> Result<Transfer> {
        self.trace.check_rank(peer)?;
        Ok(Transfer { peer, communicator: self.communicator, tag, bytes, request, link: None })
    }

    fn push(&mut self, time: u64, kind: EventKind<'_>) -> Result<&mut Self> {
        self.trace.push(self.location, time, kind)?;
        Ok(self)
    }
}
