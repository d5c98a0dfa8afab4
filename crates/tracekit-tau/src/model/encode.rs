//! From events to TAU's records.

use rustc_hash::FxHashMap;
use tracekit_core::staging::{Destination, Written};
use tracekit_core::text::losses::Losses;
use tracekit_core::walker::CallStack;
use tracekit_core::{
    Code, Collective, CommId, Definitions, DeviceEvent, Error, Event, EventKind, FileAccess, Findings, Location,
    LocationId, MetricId, MetricKind, MpiCall, RegionId, Result, Root, Timeline, Transfer, Value,
};

use super::infer::Operation;
use super::names::Names;
use super::sizes;
use crate::edf::{Class, EntryId, Table, Tracer};
use crate::read::EARLIEST_DATE;
use crate::record::{ENTER, LEAVE, Message, NS_PER_TICK, ThreadId, ticks_of};
use crate::write::{self as output, Drafts, Producer, Sink};

/// Writes a folder that holds an unmerged trace, or `tau.trc` and `tau.edf`.
///
/// Fails if there are more than 65,536 ranks, or threads in one rank. Only a merged trace needs the spool.
pub fn write(timeline: &Timeline, destination: &Destination, merged: bool) -> Result<Written> {
    let (definitions, context) = (timeline.definitions(), timeline.context());
    let threads = definitions.locations.iter().map(thread_id).collect::<Result<Vec<_>>>()?;
    output::in_folder(destination, |folder| {
        let mut findings = Findings::default();
        let names = Names::of(definitions, &mut findings);
        let origin = definitions.unix_origin_ns.map(|ns| ns / NS_PER_TICK).filter(|&ticks| ticks >= EARLIEST_DATE);
        let weights = (0..threads.len() as u32).map(|location| timeline.weight(LocationId(location)));
        context.progress().begin("writing", weights.sum());
        let producer = FromModel { timeline, names, threads, origin: origin.unwrap_or(0) };
        findings.merge(output::trace(&producer, folder, merged, context)?);
        Ok(findings)
    })
}

fn thread_id(location: &Location) -> Result<ThreadId> {
    match (location.rank.try_into(), location.thread.try_into()) {
        (Ok(node), Ok(thread)) => Ok(ThreadId { node, thread }),
        _ => Err(Error::limit("TAU's records hold at most 65,536 ranks of 65,536 threads each")),
    }
}

struct FromModel<'a> {
    timeline: &'a Timeline,
    names: Names,
    threads: Vec<ThreadId>,
    /// The model's zero, in ticks.
    origin: u64,
}

impl Producer for FromModel<'_> {
    fn table(&self) -> &Table {
        &self.names.table
    }

    fn always_defined(&self) -> usize {
        self.names.always_defined
    }

    fn threads(&self) -> &[ThreadId] {
        &self.threads
    }

    fn produce(&self, thread: usize, sink: &mut Sink<'_>) -> Result<Findings> {
        let location = LocationId(thread as u32);
        let mut encoder = Encoder::new(self, location);
        self.timeline.scan(location, |batch| {
            batch.iter().for_each(|event| encoder.encode(event));
            encoder.drafts.drain_into(sink)
        })?;
        encoder.finish(sink)
    }
}

struct Encoder<'a> {
    names: &'a Names,
    definitions: &'a Definitions,
    origin: u64,
    location: LocationId,
    stack: CallStack<'a>,
    drafts: Drafts,
    /// The current event's time, as the model has it.
    time_ns: u64,
    /// The same in TAU's ticks, once there has been an event.
    ticks: Option<u64>,
    /// Whether the open collective call has taken part in a collective, or the open `MPI_Irecv` has posted.
    has_partners: bool,
    /// The sums so far of metrics whose samples are increments.
    totals: FxHashMap<MetricId, i128>,
    losses: Losses,
}

impl<'a> Encoder<'a> {
    fn new(trace: &'a FromModel<'a>, location: LocationId) -> Self {
        let definitions = trace.timeline.definitions();
        let mut drafts = Drafts::default();
        // At the trace's zero even if the thread starts later, since nothing else can say where zero is.
        drafts.init(trace.origin);
        Self {
            names: &trace.names,
            definitions,
            origin: trace.origin,
            location,
            stack: CallStack::new(definitions, location),
            drafts,
            time_ns: 0,
            ticks: None,
            has_partners: false,
            totals: FxHashMap::default(),
            losses: Losses::new(location),
        }
    }

    #[cold]
    fn begin(&mut self, time: u64) {
        self.drafts.wall_clock(time);
        let process = &self.definitions.processes[self.definitions.rank_of(self.location) as usize];
        if let Some(host) = self.names.hosts[process.host].filter(|_| process.master() == self.location) {
            self.drafts.user_event(host, 1, time);
        }
    }

    fn finish(mut self, sink: &mut Sink<'_>) -> Result<Findings> {
        let time = self.ticks.unwrap_or(self.origin + ticks_of(self.definitions.start_ns));
        if self.ticks.is_none() {
            self.begin(time);
        }
        self.drafts.close(time);
        self.drafts.drain_into(sink)?;
        Ok(self.losses.finish())
    }

    #[inline]
    fn note_change(&mut self, is_changed: bool, what: &'static str) {
        if is_changed {
            self.losses.note(Code::ValueChanged, what, self.time_ns);
        }
    }

    #[inline]
    fn note_drop(&mut self, is_dropped: bool, what: &'static str) {
        if is_dropped {
            self.losses.note(Code::RecordDropped, what, self.time_ns);
        }
    }

    #[inline(always)]
    fn encode(&mut self, event: Event<'_>) {
        let time = self.origin + ticks_of(event.time);
        if self.ticks.replace(time).is_none() {
            self.begin(time);
        }
        self.time_ns = event.time;
        self.stack.observe(&event);
        self.note_change(!event.time.is_multiple_of(NS_PER_TICK), "times were rounded to microseconds");
        match event.kind {
            EventKind::Enter(region) => self.drafts.push(self.names.regions[region.index()], ENTER, time),
            EventKind::Leave(region) => self.leave(region, time),
            EventKind::Flush(begins) => self.drafts.push(Tracer::Flush, if begins { ENTER } else { LEAVE }, time),
            EventKind::Send(transfer) => self.message(Tracer::Send, self.names.sent_size, transfer, time),
            EventKind::Receive(transfer) => self.message(Tracer::Receive, self.names.received_size, transfer, time),
            EventKind::Collective(collective) => self.collective(collective, time),
            EventKind::Samples(samples) => samples.iter().for_each(|(metric, value)| self.sample(metric, value, time)),
            EventKind::Device(device) => self.device(device, time),
            EventKind::File(access) => self.file(access, time),
            EventKind::ReceivePosted(_) => {
                self.has_partners = self.stack.mpi_call() == Some(MpiCall::Irecv);
                self.losses.drop_event(event.time, &event.kind);
            }
            EventKind::Mark
            | EventKind::State(_)
            | EventKind::RequestCompleted(_)
            | EventKind::RequestCancelled(_)
            | EventKind::Tracing(_)
            | EventKind::Thread(_)
            | EventKind::OneSided(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => self.losses.drop_event(event.time, &event.kind),
        }
    }

    /// Readers pair collective calls and posts by counting them, so one that has no partners must say so.
    #[inline(always)]
    fn leave(&mut self, region: RegionId, time: u64) {
        let is_counted = |call| call == MpiCall::Irecv || Operation::of(call).is_some();
        if self.definitions.mpi_call(region).is_some_and(is_counted) && !std::mem::take(&mut self.has_partners) {
            self.drafts.user_event(self.names.plain_call, 1, time);
        }
        self.drafts.push(self.names.regions[region.index()], LEAVE, time);
    }

    #[inline]
    fn message(&mut self, event: Tracer, size_event: EntryId, transfer: Transfer, time: u64) {
        let Transfer { peer, communicator, tag, bytes, .. } = transfer;
        self.note_drop(communicator != CommId::WORLD, "communicators of messages");
        self.note_change(u16::try_from(tag).is_err(), "tags were cut to 16 bits");
        let size = self.size(bytes);
        if bytes >= Message::SIZE_MODULUS {
            self.drafts.user_event(size_event, size, time);
        }
        self.drafts.push(event, Message { peer: peer as u16, tag: tag as u16, bytes: size as u64 }.pack(), time);
    }

    fn collective(&mut self, collective: Collective, time: u64) {
        let Collective { operation: kind, communicator, root, payload, .. } = collective;
        self.note_drop(true, "details of collectives other than the call and one size");
        let Some(operation) = self.stack.mpi_call().and_then(Operation::of) else { return };
        self.has_partners = true;
        let is_root = root == Root::Rank(self.definitions.rank_of(self.location));
        let has_size = operation.kind == kind && (is_root || root == Root::None || !operation.has_size_on_root_only());
        if let Some(&entry) = self.names.collective_sizes.get(&operation.index()).filter(|_| has_size) {
            let ranks = self.definitions.communicators[communicator.index()].ranks().count() as u64;
            let size = self.size(sizes::size(kind, payload, ranks));
            self.drafts.user_event(entry, size, time);
        }
    }

    fn device(&mut self, event: DeviceEvent, time: u64) {
        let Some(names) = &self.names.devices else { return };
        let user_event = match event {
            DeviceEvent::Launch { id, .. } => id.map(|id| (names.correlation, id as i64)),
            DeviceEvent::Launched(id) => Some((names.correlation, id as i64)),
            DeviceEvent::Copy { direction, bytes } => names.copied(direction).map(|entry| (entry, self.size(bytes))),
            DeviceEvent::Awaits { .. } => None,
        };
        match user_event {
            Some((entry, value)) => self.drafts.user_event(entry, value, time),
            None => self.losses.drop_event(self.time_ns, &EventKind::Device(event)),
        }
    }

    fn file(&mut self, access: FileAccess, time: u64) {
        let Some(names) = &self.names.files else { return };
        let Some(entry) = names.bytes(access.operation, access.file) else {
            return self.losses.drop_event(self.time_ns, &EventKind::File(access));
        };
        let has_more = access.handle.or(access.offset).or(access.request).is_some();
        self.note_drop(has_more, "handles, offsets and requests of reads and writes");
        let bytes = self.size(access.bytes);
        self.drafts.user_event(entry, bytes, time);
    }

    #[inline]
    fn size(&mut self, bytes: u64) -> i64 {
        let size = i64::try_from(bytes);
        self.note_change(size.is_err(), "sizes were cut to 63 bits");
        size.unwrap_or(i64::MAX)
    }

    fn sample(&mut self, metric: MetricId, value: Value, time: u64) {
        let (mut number, is_whole) = match value {
            Value::Unsigned(value) => (value.into(), true),
            Value::Signed(value) => (value.into(), true),
            other => (other.to_f64().round() as i128, other.to_f64().fract() == 0.0),
        };
        if self.definitions.metrics[metric.index()].kind == MetricKind::Increment {
            let total = self.totals.entry(metric).or_default();
            *total = total.saturating_add(number);
            number = *total;
        }
        let entry = self.names.metrics[metric.index()];
        let class = self.names.table.class(entry);
        let held = match class {
            Class::Counter => number.clamp(0, u64::MAX.into()),
            _ => number.clamp(i64::MIN.into(), i64::MAX.into()),
        };
        self.note_change(!is_whole || held != number, "samples were rounded to 64-bit integers");
        match class {
            Class::UserEvent => self.drafts.user_event(entry, held as i64, time),
            _ => self.drafts.push(entry, held as i64, time),
        }
    }
}
