//! From events to TAU's records.

use rustc_hash::FxHashMap;
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{
    Code, Collective, CommId, Definitions, Error, Event, EventKind, Findings, Location, LocationId, MetricId,
    MetricKind, Position, Result, Root, Timeline, Transfer, Value,
};

use super::decode::size_is_a_sum;
use super::infer::Operation;
use super::names::Names;
use crate::edf::{Class, EntryId, Table, Tracer};
use crate::read::EARLIEST_DATE;
use crate::record::{ENTER, LEAVE, Message, NS_PER_TICK, ThreadId};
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

/// What TAU cannot hold. These are frequent, so they are counted in an array rather than noted one by one.
#[derive(Clone, Copy)]
enum Loss {
    Time,
    Tag,
    Size,
    Value,
    Communicator,
    State,
    Request,
    Collective,
    Tracing,
}

/// By [`Loss`].
const LOSSES: [(Code, &str); 9] = [
    (Code::ValueChanged, "times were rounded to microseconds"),
    (Code::ValueChanged, "tags were cut to 16 bits"),
    (Code::ValueChanged, "sizes were cut to 63 bits"),
    (Code::ValueChanged, "samples were rounded to 64-bit integers"),
    (Code::RecordDropped, "communicators of messages"),
    (Code::RecordDropped, "states"),
    (Code::RecordDropped, "posts, completions and cancellations of requests"),
    (Code::RecordDropped, "details of collectives other than the call and one size"),
    (Code::RecordDropped, "switching recording on or off"),
];

struct Encoder<'a> {
    names: &'a Names,
    definitions: &'a Definitions,
    origin: u64,
    location: LocationId,
    drafts: Drafts,
    /// The current event's time, as the model has it.
    time_ns: u64,
    /// The same in TAU's ticks, once there has been an event.
    ticks: Option<u64>,
    /// The innermost MPI call, if it is a collective one.
    operation: Option<Operation>,
    /// The sums so far of metrics whose samples are increments.
    totals: FxHashMap<MetricId, i128>,
    /// By [`Loss`], the count and the first time.
    losses: [(u64, u64); LOSSES.len()],
}

impl<'a> Encoder<'a> {
    fn new(trace: &'a FromModel<'a>, location: LocationId) -> Self {
        let (names, definitions, origin) = (&trace.names, trace.timeline.definitions(), trace.origin);
        let (mut drafts, time_ns, ticks, operation, totals, losses): (Drafts, _, _, _, _, _) = Default::default();
        // At the trace's zero even if the thread starts later, since nothing else can say where zero is.
        drafts.init(origin);
        Self { names, definitions, origin, location, drafts, time_ns, ticks, operation, totals, losses }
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
        let time = self.ticks.unwrap_or(self.origin + self.definitions.start_ns / NS_PER_TICK);
        if self.ticks.is_none() {
            self.begin(time);
        }
        self.drafts.close(time);
        self.drafts.drain_into(sink)?;
        let mut findings = Findings::default();
        for ((code, what), (count, first)) in LOSSES.into_iter().zip(self.losses) {
            findings.note_many(code, what, count, Position::Event(self.location, first));
        }
        Ok(findings)
    }

    #[inline]
    fn lose(&mut self, loss: Loss, is_lost: bool) {
        let (count, first) = &mut self.losses[loss as usize];
        if *count == 0 {
            *first = self.time_ns;
        }
        *count += u64::from(is_lost);
    }

    #[inline(always)]
    fn encode(&mut self, event: Event<'_>) {
        let time = self.origin + (event.time + NS_PER_TICK / 2) / NS_PER_TICK;
        if self.ticks.replace(time).is_none() {
            self.begin(time);
        }
        self.time_ns = event.time;
        self.lose(Loss::Time, !event.time.is_multiple_of(NS_PER_TICK));
        match event.kind {
            EventKind::Thread(_)
            | EventKind::Device(_)
            | EventKind::OneSided(_)
            | EventKind::File(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => {}
            EventKind::Enter(region) => {
                if let Some(call) = self.definitions.mpi_call(region) {
                    self.operation = Operation::of(call);
                }
                self.drafts.push(self.names.regions[region.index()], ENTER, time);
            }
            EventKind::Leave(region) => self.drafts.push(self.names.regions[region.index()], LEAVE, time),
            EventKind::Flush(begins) => self.drafts.push(Tracer::Flush, if begins { ENTER } else { LEAVE }, time),
            EventKind::Send(transfer) => self.message(Tracer::Send, self.names.sent_size, transfer, time),
            EventKind::Receive(transfer) => self.message(Tracer::Receive, self.names.received_size, transfer, time),
            EventKind::Collective(collective) => self.collective(collective, time),
            EventKind::Samples(samples) => samples.iter().for_each(|(metric, value)| self.sample(metric, value, time)),
            EventKind::ReceivePosted(_) | EventKind::RequestCompleted(_) | EventKind::RequestCancelled(_) => {
                self.lose(Loss::Request, true);
            }
            EventKind::State(state) => self.lose(Loss::State, state.is_some()),
            EventKind::Tracing(_) => self.lose(Loss::Tracing, true),
            EventKind::Mark => {}
        }
    }

    #[inline]
    fn message(&mut self, event: Tracer, size_event: EntryId, transfer: Transfer, time: u64) {
        let Transfer { peer, communicator, tag, bytes, .. } = transfer;
        self.lose(Loss::Communicator, communicator != CommId::WORLD);
        self.lose(Loss::Tag, u16::try_from(tag).is_err());
        let size = self.size(bytes);
        if bytes >= Message::SIZE_MODULUS {
            self.drafts.user_event(size_event, size, time);
        }
        self.drafts.push(event, Message { peer: peer as u16, tag: tag as u16, bytes: size as u64 }.pack(), time);
    }

    fn collective(&mut self, collective: Collective, time: u64) {
        let Collective { operation: kind, root, sent, received, .. } = collective;
        self.lose(Loss::Collective, true);
        let Some(operation) = self.operation.take().filter(|operation| operation.kind == kind) else { return };
        let is_root = root == Root::Rank(self.definitions.rank_of(self.location));
        let has_size = is_root || root == Root::None || !operation.has_size_on_root_only();
        if let Some(&entry) = self.names.collective_sizes.get(&operation.index()).filter(|_| has_size) {
            let size = self.size(if size_is_a_sum(kind) { sent.saturating_add(received) } else { sent.max(received) });
            self.drafts.user_event(entry, size, time);
        }
    }

    #[inline]
    fn size(&mut self, bytes: u64) -> i64 {
        i64::try_from(bytes).unwrap_or_else(|_| {
            self.lose(Loss::Size, true);
            i64::MAX
        })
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
        self.lose(Loss::Value, !is_whole || held != number);
        match class {
            Class::UserEvent => self.drafts.user_event(entry, held as i64, time),
            _ => self.drafts.push(entry, held as i64, time),
        }
    }
}
