//! From TAU's definitions to the model's.

use rustc_hash::FxHashMap;
use tracekit_core::{
    Definitions, Findings, LocationKind, Metric, MetricId, MetricKind, MpiCall, Position, RegionId, Result, ValueType,
    text,
};

use crate::edf::{self, Class};
use crate::read::{Contents, Thread};

/// The host of a node whose metadata does not name one.
pub(super) const UNKNOWN_HOST: &str = "unknown";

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
    /// Already in the definitions.
    Host,
    Dropped(&'static str),
}

pub(crate) struct Vocabulary {
    pub definitions: Definitions,
    /// By entry.
    pub(super) meanings: Vec<Meaning>,
    pub(super) findings: Findings,
    metrics: FxHashMap<(String, MetricKind), MetricId>,
}

impl Vocabulary {
    pub fn of(contents: &Contents) -> Result<Self> {
        let (definitions, meanings, findings, metrics) = Default::default();
        let mut vocabulary = Self { definitions, meanings, findings, metrics };
        for id in contents.table.ids() {
            let name = text::decode_name(&contents.table.entry(id).name, &mut vocabulary.findings, || Position::Trace)?;
            let meaning = vocabulary.define(contents.table.class(id), name.trim());
            vocabulary.meanings.push(meaning);
        }
        let definitions = &mut vocabulary.definitions;
        for (rank, node) in contents.nodes().enumerate() {
            let location = |thread: &Thread| (format!("Thread {}", thread.id.thread), LocationKind::Thread);
            let host = contents.host_of(node);
            definitions.add_process(
                format!("Rank {rank}"),
                host.as_deref().unwrap_or(UNKNOWN_HOST),
                node.iter().map(location),
            );
        }
        definitions.add_world();
        definitions.end_ns = contents.duration_ns();
        definitions.unix_origin_ns = contents.unix_origin_ns();
        Ok(vocabulary)
    }

    fn define(&mut self, class: Class, name: &str) -> Meaning {
        match class {
            Class::Region => self.region(name),
            Class::Flush => Meaning::Flush,
            Class::Send => Meaning::Send,
            Class::Receive => Meaning::Receive,
            Class::Counter => Meaning::Counter(self.metric(name, MetricKind::Total)),
            Class::ClockOffset => Meaning::Level(self.metric(name, MetricKind::Level)),
            Class::UserEvent => Meaning::UserEvent(self.user_event(name)),
            Class::Host => Meaning::UserEvent(UserEvent::Host),
            Class::Metadata => Meaning::UserEvent(UserEvent::Dropped("TAU metadata other than the host")),
            Class::Init => Meaning::Init,
            Class::WallClock | Class::Close => Meaning::Bookkeeping,
            Class::Unknown => Meaning::Unknown,
        }
    }

    fn region(&mut self, name: &str) -> Meaning {
        let call = name.strip_suffix("()").or_else(|| name.strip_suffix("() C"));
        let call = call.filter(|call| call.starts_with("MPI_") && MpiCall::from_name(call).is_some());
        let id = self.definitions.region(call.unwrap_or(name));
        let region = &mut self.definitions.regions[id.index()];
        region.source = source_of(name);
        region.mpi().map_or(Meaning::Region(id), |call| Meaning::Mpi(id, call))
    }

    fn user_event(&mut self, name: &str) -> UserEvent {
        if name == edf::PLACEHOLDER {
            return UserEvent::Dropped("TAU's placeholder event");
        }
        let metric = self.metric(name, MetricKind::Level);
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
