//! Writing a new trace from a program.

use std::collections::HashMap;

use tracekit_core::spool::raw::{Records, Spool};
use tracekit_core::{
    Batch, Collective, CommId, Definitions, EventKind, Findings, LocationId, Members, Metric, MetricId, MpiCall,
    RegionId, Root, Samples, SpooledSource, Timeline, Transfer, ValueType, limits,
};

use crate::trace::{Origin, Resources};
use crate::{Error, LocationKind, MetricKind, OpenOptions, Result, Trace, Value};

/// Makes a [`Trace`] from events that a program supplies, in bounded memory.
///
/// Locations may take turns in any order. Events of one location are sorted by time, and ties keep their order.
///
/// ```
/// use tracekit::TraceBuilder;
///
/// let mut builder = TraceBuilder::new(2, 1)?;
/// builder.location(0, 0)?.enter(10, "MPI_Send")?.send(10, 1, 7, 1024, None)?.leave(15)?;
/// builder.location(1, 0)?.enter(5, "MPI_Recv")?.receive(40, 0, 7, 1024, None)?.leave(40)?;
/// let trace = builder.finish()?;
/// assert_eq!(trace.message_matrix()?.pairs[0].bytes, 1024);
/// # Ok::<(), tracekit::Error>(())
/// ```
pub struct TraceBuilder {
    definitions: Definitions,
    resources: Resources,
    spool: Spool,
    /// Events that have not reached the spool, and the location of each.
    pending: (Batch, Vec<LocationId>),
    batches_spooled: u64,
    /// By location, the open calls.
    stacks: Vec<Vec<RegionId>>,
    metrics: HashMap<String, MetricId>,
    end: u64,
}

impl TraceBuilder {
    /// A trace of `ranks` processes with `threads` threads each, and no events yet.
    ///
    /// # Errors
    ///
    /// If either count is 0, or their product is past the limit on locations.
    pub fn new(ranks: u32, threads: u32) -> Result<Self> {
        Self::with_options(ranks, threads, &OpenOptions::new())
    }

    /// As [`TraceBuilder::new`], with the threads, memory and scratch folder of `options`.
    ///
    /// # Errors
    ///
    /// As for [`TraceBuilder::new`].
    pub fn with_options(ranks: u32, threads: u32, options: &OpenOptions) -> Result<Self> {
        let locations = limits::check("locations", u64::from(ranks) * u64::from(threads), limits::LOCATIONS)?;
        if locations == 0 {
            return Err(Error::invalid("a trace needs at least one rank and one thread"));
        }
        let mut definitions = Definitions::default();
        for rank in 0..ranks {
            let threads = (0..threads).map(|thread| (format!("Thread {thread}"), LocationKind::Thread));
            definitions.add_process(format!("MPI Rank {rank}"), "host", threads);
        }
        definitions.add_world();
        let resources = options.resources()?;
        let (spool, stacks) = (Spool::new(&resources.context, locations), vec![Vec::new(); locations]);
        let (pending, metrics) = Default::default();
        Ok(Self { definitions, resources, spool, pending, batches_spooled: 0, stacks, metrics, end: 0 })
    }

    /// Defines a communicator of these world ranks, and returns its index for [`LocationBuilder::on`].
    ///
    /// # Errors
    ///
    /// If a rank is not in the trace, or is listed twice.
    pub fn communicator(&mut self, name: &str, ranks: &[u32]) -> Result<usize> {
        ranks.iter().try_for_each(|&rank| self.check_rank(rank))?;
        if ranks.iter().collect::<std::collections::HashSet<_>>().len() < ranks.len() {
            return Err(Error::invalid("a communicator lists a rank twice"));
        }
        Ok(self.definitions.add_communicator(name, Members::Ranks(ranks.to_vec())).index())
    }

    /// Adds events to one thread of one rank.
    ///
    /// # Errors
    ///
    /// If the trace has no such thread.
    pub fn location(&mut self, rank: u32, thread: u32) -> Result<LocationBuilder<'_>> {
        self.check_rank(rank)?;
        let location = self.definitions.processes[rank as usize].locations.clone().nth(thread as usize);
        let location = location.ok_or_else(|| Error::invalid(format!("the trace has no thread {thread}")))?;
        Ok(LocationBuilder { trace: self, location: LocationId(location), communicator: CommId::WORLD })
    }

    /// The trace, ready to save or analyse. Calls that are still open end with their location's last event.
    ///
    /// # Errors
    ///
    /// If the scratch folder cannot be written.
    pub fn finish(mut self) -> Result<Trace> {
        self.flush()?;
        self.definitions.end_ns = Some(self.end);
        let source = SpooledSource {
            definitions: self.definitions,
            events: self.spool.finish()?,
            findings: Findings::default(),
        };
        Ok(Trace::new(Origin::Model(Timeline::new(source, &self.resources.context)), self.resources))
    }

    fn check_rank(&self, rank: u32) -> Result<()> {
        let exists = (rank as usize) < self.definitions.processes.len();
        if exists { Ok(()) } else { Err(Error::invalid(format!("the trace has no rank {rank}"))) }
    }

    fn flush(&mut self) -> Result<()> {
        let (events, locations) = &mut self.pending;
        let mut writer = self.spool.writer(self.batches_spooled);
        Records::new(events.words())
            .zip(locations.drain(..))
            .try_for_each(|(event, at)| writer.push_slice(at.index(), event))?;
        events.clear();
        self.batches_spooled += 1;
        writer.finish()
    }
}

/// Adds events to one location. Times are nanoseconds, and ranks are world ranks.
///
/// Each method fails if a rank does not exist, or the scratch folder cannot be written.
pub struct LocationBuilder<'a> {
    trace: &'a mut TraceBuilder,
    location: LocationId,
    communicator: CommId,
}

impl LocationBuilder<'_> {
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
        limits::check("bytes in a name", region.len() as u64, limits::NAME_BYTES)?;
        let region = self.trace.definitions.region(region);
        limits::check("regions", self.trace.definitions.regions.len() as u64, limits::DEFINITIONS)?;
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
        self.push(
            time_ns,
            EventKind::Collective(Collective {
                operation,
                communicator,
                root,
                sent,
                received,
                request,
                payload: tracekit_core::Payload { sent: sent, received: received },
            }),
        )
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

    fn stack(&mut self) -> &mut Vec<RegionId> {
        &mut self.trace.stacks[self.location.index()]
    }

    fn transfer(&self, peer: u32, tag: i64, bytes: u64, request: Option<u64>) -> Result<Transfer> {
        self.trace.check_rank(peer)?;
        Ok(Transfer { peer, communicator: self.communicator, tag, bytes, request, link: None })
    }

    fn push(&mut self, time: u64, kind: EventKind<'_>) -> Result<&mut Self> {
        const EVENTS_PER_FLUSH: usize = 1 << 16;
        let (events, locations) = &mut self.trace.pending;
        events.push(time, kind);
        locations.push(self.location);
        self.trace.end = self.trace.end.max(time);
        if locations.len() == EVENTS_PER_FLUSH {
            self.trace.flush()?;
        }
        Ok(self)
    }
}
