//! From TAU's definitions to the model's.

use rustc_hash::FxHashMap;
use tracekit_core::text::remarks::Remarks;
use tracekit_core::{
    Code, Definitions, Findings, LocationKind, Metric, MetricId, MetricKind, MpiCall, Paradigm, Position, RegionId,
    RegionRole, Result, TextId, ValueType, limits, text,
};

use super::hybrid::{self, Fact};
use crate::edf::{self, Class, Entry};
use crate::read::{Contents, Thread};
use crate::record::{NS_PER_TICK, ticks_of};

/// The host of a node whose metadata does not name one.
pub(super) const UNKNOWN_HOST: &str = "unknown";
/// Begins the remark that holds the declared end in nanoseconds, for which only TAU has no record.
pub(super) const END_REMARK: &str = "end ";

/// What the records of one entry become.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    Region(RegionId),
    Mpi(RegionId, MpiCall),
    Flush,
    Send,
    Receive,
    Counter(MetricId),
    Level(MetricId),
    UserEvent(UserEvent),
    /// Marks the trace's zero, and may be earlier than the thread.
    Init,
    /// Shows only that the thread existed.
    Bookkeeping,
    Unknown,
}

/// What the middle record of a triple holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum UserEvent {
    Level(MetricId),
    MessageSize(MetricId),
    CollectiveSize(MetricId),
    /// A sample that also tells of a launch, a copy or a file.
    Fact(MetricId, Fact<TextId>),
    /// See [`edf::PLAIN_CALL`].
    PlainCall,
    /// Already in the definitions.
    Defining,
    Dropped(&'static str),
}

#[derive(Default)]
pub(crate) struct Vocabulary {
    pub definitions: Definitions,
    /// By entry.
    pub(super) meanings: Vec<Meaning>,
    pub(super) findings: Findings,
    metrics: FxHashMap<(String, MetricKind), MetricId>,
    /// `None` unless tracekit wrote the trace, and had some.
    remarks: Option<Remarks>,
}

impl Vocabulary {
    pub fn of(contents: &Contents) -> Result<Self> {
        let mut vocabulary = Self::default();
        for id in contents.table.ids() {
            let entry = contents.table.entry(id);
            let name = text::decode_name(&entry.name, &mut vocabulary.findings, || Position::Trace)?;
            let meaning = vocabulary.define(entry, contents.table.class(id), name.trim());
            vocabulary.meanings.push(meaning);
        }
        for (rank, node) in (0..).zip(contents.nodes()) {
            let locations: Vec<_> = node.iter().map(|thread| vocabulary.location(thread)).collect();
            let host = contents.host_of(node);
            let host = host.as_deref().unwrap_or(UNKNOWN_HOST);
            vocabulary.definitions.add_process(format!("Rank {rank}"), host, locations);
        }
        let definitions = &mut vocabulary.definitions;
        definitions.add_world();
        definitions.end_ns = definitions.end_ns.max(contents.duration_ns());
        definitions.unix_origin_ns = contents.unix_origin_ns();
        if let Some(remarks) = &vocabulary.remarks {
            remarks.apply(definitions);
            // As the events at the start were rounded.
            definitions.start_ns = ticks_of(definitions.start_ns) * NS_PER_TICK;
        } else if contents.threads.iter().any(|thread| thread.is_stream) {
            vocabulary.adapt_to_streams(contents);
        }
        Ok(vocabulary)
    }

    fn location(&self, thread: &Thread) -> (String, LocationKind) {
        let plain = || (format!("Thread {}", thread.id.thread), LocationKind::Thread);
        match &self.remarks {
            Some(remarks) => remarks.location(thread.id.node.into(), thread.id.thread.into()).unwrap_or_else(plain),
            None if thread.is_stream => (format!("GPU thread {}", thread.id.thread), LocationKind::Gpu),
            None => plain(),
        }
    }

    fn adapt_to_streams(&mut self, contents: &Contents) {
        let definitions = &mut self.definitions;
        // As a function, it would count as one kernel as long as the stream.
        if let Some(top_level) = definitions.find_region(hybrid::TOP_LEVEL_REGION) {
            definitions.regions[top_level.index()].role = RegionRole::Annotation;
        }
        let is_host_call = |role| matches!(role, RegionRole::DeviceLaunch | RegionRole::DeviceCopy);
        let paradigm = definitions.regions.iter().find(|region| is_host_call(region.role)).map(|call| call.paradigm);
        for work in definitions.regions.iter_mut().filter(|it| matches!(it.role, RegionRole::Kernel | RegionRole::Copy))
        {
            work.paradigm = paradigm.unwrap_or(Paradigm::Cuda);
        }
        let has_several = |node: &&[Thread]| node.iter().filter(|thread| thread.is_stream).count() > 1;
        let ranks = contents.nodes().filter(has_several).count() as u64;
        self.findings.note_many(Code::Assumption, "a rank's GPU threads run on one device", ranks, Position::Trace);
    }

    fn define(&mut self, entry: &Entry, class: Class, name: &str) -> Meaning {
        match class {
            Class::Region | Class::StreamRegion => self.region(entry, name),
            Class::Flush => Meaning::Flush,
            Class::Send => Meaning::Send,
            Class::Receive => Meaning::Receive,
            Class::Counter => Meaning::Counter(self.metric(name, MetricKind::Total)),
            Class::LoneValue => Meaning::Level(self.metric(name, MetricKind::Level)),
            Class::UserEvent => Meaning::UserEvent(self.user_event(name)),
            Class::Host => Meaning::UserEvent(UserEvent::Defining),
            Class::Remark => self.remark(entry),
            Class::Metadata => Meaning::UserEvent(UserEvent::Dropped("TAU metadata other than the host")),
            Class::Init => Meaning::Init,
            Class::WallClock | Class::Close => Meaning::Bookkeeping,
            Class::Unknown => Meaning::Unknown,
        }
    }

    fn remark(&mut self, entry: &Entry) -> Meaning {
        let (_, line) = entry.key_and_value().unwrap_or_default();
        if let Some(end) = line.strip_prefix(END_REMARK).and_then(|end| end.parse().ok()) {
            self.definitions.end_ns = Some(limits::TIME_NS.min(end));
        } else if !self.remarks.get_or_insert_default().add(&line) {
            self.findings.note(Code::UnknownRecord, "a remark of tracekit's", Position::Trace);
        }
        Meaning::UserEvent(UserEvent::Defining)
    }

    fn region(&mut self, entry: &Entry, name: &str) -> Meaning {
        let call = name.strip_suffix("()").or_else(|| name.strip_suffix("() C"));
        let call = call.filter(|call| call.starts_with("MPI_") && MpiCall::from_name(call).is_some());
        let id = self.definitions.region(call.unwrap_or(name));
        let region = &mut self.definitions.regions[id.index()];
        region.source = source_of(name);
        if let (RegionRole::Function, Some(meaning)) = (region.role, hybrid::role_of(entry, name)) {
            (region.role, region.paradigm) = meaning;
        }
        region.mpi().map_or(Meaning::Region(id), |call| Meaning::Mpi(id, call))
    }

    fn user_event(&mut self, name: &str) -> UserEvent {
        if name == edf::PLACEHOLDER {
            return UserEvent::Dropped("TAU's placeholder event");
        }
        if name == edf::PLAIN_CALL {
            return UserEvent::PlainCall;
        }
        let metric = self.metric(name, MetricKind::Level);
        if let Some(fact) = hybrid::fact_of(name) {
            return UserEvent::Fact(metric, fact.map_file(|file| self.definitions.text(file)));
        }
        match name {
            edf::SENT_SIZE | edf::RECEIVED_SIZE => UserEvent::MessageSize(metric),
            // With a call path after a colon, it is a context event that repeats the plain one.
            _ if name.starts_with(edf::COLLECTIVE_SIZE) && !name.contains(" : ") => UserEvent::CollectiveSize(metric),
            _ => UserEvent::Level(metric),
        }
    }

    fn metric(&mut self, name: &str, kind: MetricKind) -> MetricId {
        let value_type = if kind == MetricKind::Total { ValueType::Unsigned } else { ValueType::Signed };
        let add = || self.definitions.add_metric(Metric::new(name, kind, value_type));
        *self.metrics.entry((name.to_owned(), kind)).or_insert_with(add)
    }
}

/// The file and line in a name such as `solve [{solver.c} {31,0}]`.
pub(super) fn source_of(name: &str) -> Option<(String, u32)> {
    let (file, position) = name.rsplit_once("[{")?.1.split_once("} {")?;
    let line = position.split([',', '}']).next()?.parse().ok().filter(|&line| line > 0)?;
    Some((file.to_owned(), line))
}
