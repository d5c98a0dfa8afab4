//! One location's events as OTF2's records.

mod calls;
mod devices;
mod files;
mod messages;
mod metrics;
mod one_sided;
mod stacks;
mod threads;

use std::collections::BTreeMap;

pub use files::{MPI_IO, POSIX_IO};
use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::relations::collectives::{LocationRoots, Roots};
use tracekit_core::spool::Notes;
use tracekit_core::walker::{CallStack, Lifetime, Step};
use tracekit_core::{
    Batch, Code, Definitions, EventKind, Findings, LocationId, MetricId, Position, Result, Timeline, Value,
};

use super::barriers::CutBarriers;
use super::chunk::ChunkWriter;
use super::definitions::PROGRAM_NAME;
use super::ranks::Ranks;
use super::registry::{Defined, Key, Registry, Used};
use super::teams::{self, ThreadNote};
use crate::model::extension::OwnParameter;
use crate::model::metrics::SAMPLED_FUNCTION;
use crate::model::{Tally, has_tasks};
use crate::record::codes::measurement;
use crate::record::events::*;
use crate::record::{Encode, Fixed};

const UNKNOWN_EXIT_STATUS: i64 = i64::MIN;

/// What the writers of all locations need.
pub struct Shared {
    pub ranks: Ranks,
    pub registry: Registry,
    pub cut_barriers: CutBarriers,
    roots: Roots,
    thread_notes: Option<Notes<ThreadNote>>,
    /// With samples, calls are written as calling contexts, since readers cannot mix the two kinds.
    has_samples: bool,
    has_tasks: bool,
}

impl Shared {
    /// May read the timeline.
    pub fn new(timeline: &Timeline) -> Result<Self> {
        let model = timeline.definitions();
        let ranks = Ranks::new(model);
        let registry = Registry::new(model, ranks.everyone.is_some());
        let (thread_notes, cut_barriers) = teams::find(timeline, &registry)?;
        Ok(Self {
            roots: Roots::find(timeline)?,
            thread_notes,
            cut_barriers,
            has_samples: model.metrics.iter().any(|metric| metric.event_type == Some(SAMPLED_FUNCTION)),
            has_tasks: has_tasks(model),
            ranks,
            registry,
        })
    }
}

/// What is known of a location once it is written.
pub struct Finished {
    pub events: u64,
    pub end_ns: u64,
    pub used: Vec<Key>,
}

/// How far the record of a location's first time has come.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Beginning {
    NoEvent,
    /// Only marks so far, the first at this time.
    Marked(u64),
    Written,
}

pub struct EventWriter<'a> {
    file: ChunkWriter,
    definitions: &'a Definitions,
    shared: &'a Shared,
    used: Used<'a>,
    roots: LocationRoots,
    findings: &'a mut Findings,
    location: LocationId,
    rank: u32,
    beginning: Beginning,
    calls: calls::Calls,
    stacks: stacks::Stacks,
    threads: threads::Threads,
    /// Open non-blocking collectives, by request.
    collectives: BTreeMap<u64, MpiCollectiveEnd>,
    /// The requests of sends that could not be written.
    unsent: FxHashSet<u64>,
    invented_requests: Tally,
    /// The last id that ties the records of a copy or of a blocking file operation together.
    matching_id: u64,
    /// The window that the open one-sided call has named.
    window: Option<u32>,
    /// Where the record of the open flush ends.
    flush: Option<u64>,
    totals: FxHashMap<MetricId, Value>,
}

impl<'a> EventWriter<'a> {
    pub fn new(
        file: ChunkWriter,
        definitions: &'a Definitions,
        shared: &'a Shared,
        location: LocationId,
        findings: &'a mut Findings,
    ) -> Self {
        Self {
            file,
            definitions,
            shared,
            used: Used::new(&shared.registry),
            roots: shared.roots.of(location),
            findings,
            location,
            rank: definitions.rank_of(location),
            beginning: Beginning::NoEvent,
            calls: calls::Calls::default(),
            stacks: stacks::Stacks::default(),
            threads: threads::Threads::new(shared.thread_notes.as_ref().map(|notes| notes.of(location))),
            collectives: BTreeMap::new(),
            unsent: FxHashSet::default(),
            invented_requests: Tally::default(),
            matching_id: 0,
            window: None,
            flush: None,
            totals: FxHashMap::default(),
        }
    }

    fn is_master(&self) -> bool {
        self.definitions.locations[self.location.index()].is_master()
    }

    /// Call it before each batch. It keeps the location's first time, which only a master has a record for.
    pub fn begin(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            match self.beginning {
                Beginning::Written => break,
                Beginning::NoEvent if self.is_master() => {
                    self.rare(event.time, &ProgramBegin { program_name: PROGRAM_NAME, arguments: Vec::new() })?;
                }
                Beginning::NoEvent if event.kind == EventKind::Mark => {
                    self.beginning = Beginning::Marked(event.time);
                    continue;
                }
                Beginning::Marked(_) if event.kind == EventKind::Mark => continue,
                Beginning::Marked(first) if first < event.time => self.parameter(first, OwnParameter::Mark, 0)?,
                Beginning::NoEvent | Beginning::Marked(_) => {}
            }
            self.beginning = Beginning::Written;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write(&mut self, step: &Step<'_>, stack: &CallStack<'_>) -> Result<()> {
        let time = step.time;
        match step.kind {
            EventKind::Mark => Ok(()),
            EventKind::Enter(region) => self.enter(step, region, stack),
            EventKind::Leave(region) => self.leave(time, region, stack),
            EventKind::State(state) => self.state(time, state),
            EventKind::Send(transfer) => self.send(step, transfer),
            EventKind::ReceivePosted(request) => self.file.event(time, &MpiIrecvRequest { request }),
            EventKind::Receive(transfer) => self.receive(time, transfer),
            EventKind::RequestCompleted(request) => self.complete(time, request),
            EventKind::RequestCancelled(request) => self.rare(time, &MpiRequestCancelled { request }),
            EventKind::Collective(collective) => self.collective(step, collective, stack),
            EventKind::Samples(samples) => {
                samples.iter().try_for_each(|(metric, value)| self.sample(time, metric, value))
            }
            EventKind::Flush(true) => {
                self.rare(time, &BufferFlush { stop_time: Fixed(time) })?;
                self.flush = Some(self.file.offset());
                Ok(())
            }
            EventKind::Flush(false) => self.flush.take().map_or(Ok(()), |end| self.file.patch_time(end, time)),
            EventKind::Tracing(on) => {
                let measurement_mode = if on { measurement::ON } else { measurement::OFF };
                self.rare(time, &MeasurementOnOff { measurement_mode })
            }
            EventKind::Thread(event) => self.thread_event(step, event, stack),
            EventKind::Device(event) => self.device_event(time, event, stack),
            EventKind::OneSided(event) => self.one_sided_event(time, event, stack),
            EventKind::File(access) => self.file_access(time, access, stack),
            EventKind::FlowBegin(id) => self.parameter(time, OwnParameter::FlowBegin, id),
            EventKind::FlowEnd(id) => self.parameter(time, OwnParameter::FlowEnd, id),
            EventKind::Callers(callers) => self.callers(callers),
            EventKind::StackSample(sampled) => self.stack_sample(time, sampled, stack),
            EventKind::Attribute(attribute) => self.attribute(time, attribute, stack),
        }
    }

    /// Keeps the encoder of a rare record out of the loop over events.
    #[inline(never)]
    fn rare(&mut self, time: u64, record: &impl Encode) -> Result<()> {
        self.file.event(time, record)
    }

    #[inline(never)]
    fn parameter(&mut self, time: u64, parameter: OwnParameter, value: u64) -> Result<()> {
        let parameter = self.used.id(Defined::Parameter(parameter))?;
        self.file.event(time, &ParameterUnsignedInt { parameter, value })
    }

    pub fn finish(mut self, lifetime: Option<Lifetime>) -> Result<Finished> {
        if let Some(Lifetime { last, .. }) = lifetime {
            if let Beginning::Marked(first) = self.beginning {
                self.parameter(first, OwnParameter::Mark, 0)?;
            }
            self.complete_collectives(last)?;
            self.end_teams(last)?;
            if self.is_master() {
                self.rare(last, &ProgramEnd { exit_status: UNKNOWN_EXIT_STATUS })?;
            } else if self.file.ticks() < last {
                self.parameter(last, OwnParameter::Mark, 0)?;
            }
        }
        let invented = "requests, and the waits that complete them";
        self.invented_requests.report(Code::ValueInvented, invented, self.location, self.findings);
        let end_ns = lifetime.map_or(0, |lifetime| lifetime.last);
        Ok(Finished { events: self.file.finish()?, end_ns, used: self.used.finish() })
    }

    #[cold]
    fn note(&mut self, code: Code, detail: &str, time: u64) {
        self.findings.note(code, detail, Position::Event(self.location, time));
    }
}
