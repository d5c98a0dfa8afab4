//! Everything that events refer to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::MpiCall;

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

identifier!(
    /// Index into [`Definitions::locations`]; not the number stored in the file.
    LocationId
);
identifier!(
    /// Index into [`Definitions::regions`].
    RegionId
);
identifier!(
    /// Index into [`Definitions::communicators`].
    CommId
);
identifier!(
    /// Index into [`Definitions::metrics`].
    MetricId
);

impl CommId {
    /// Always defined. Messages of formats that record no communicator use it, whatever their ranks.
    pub const WORLD: Self = Self(0);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub name: String,
    /// Index into [`Definitions::hosts`].
    pub host: usize,
    /// Never empty. The first is the master thread.
    pub locations: Range<u32>,
    /// False if a selection left the process out. It keeps its rank and has no events.
    pub selected: bool,
}

impl Process {
    pub fn master(&self) -> LocationId {
        LocationId(self.locations.start)
    }
}

/// What records a stream of events.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum LocationKind {
    /// A CPU thread.
    Thread,
    /// A stream or queue of an accelerator.
    Gpu,
    /// A recorder of metrics, such as a power sensor.
    Metric,
}

impl LocationKind {
    /// `thread`, `gpu` or `metric`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Gpu => "gpu",
            Self::Metric => "metric",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub name: String,
    pub rank: u32,
    /// The position among the locations of its process. 0 is the master thread.
    pub thread: u32,
    pub kind: LocationKind,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum RegionRole {
    Function,
    Mpi(MpiCall),
    /// An OpenMP parallel construct, or the function outlined from one.
    Parallel,
    /// An OpenMP barrier.
    Barrier,
    /// Other waiting among threads: for tasks, locks, critical sections or a join.
    ThreadWait,
    /// An OpenMP worker with nothing to do.
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Unique within the trace.
    pub name: String,
    pub role: RegionRole,
    /// The source file and first line.
    pub source: Option<(String, u32)>,
}

impl Region {
    #[inline]
    pub fn mpi(&self) -> Option<MpiCall> {
        match self.role {
            RegionRole::Mpi(call) => Some(call),
            _ => None,
        }
    }
}

/// World ranks, in the order of their ranks within the communicator.
#[derive(Clone, Debug, PartialEq)]
pub enum Members {
    Ranks(Vec<u32>),
    /// `MPI_COMM_SELF`: one definition, and each process is alone in it.
    EachAlone,
    Inter(Vec<u32>, Vec<u32>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Communicator {
    pub name: String,
    pub members: Members,
}

impl Communicator {
    /// Both groups of an intercommunicator; nothing for [`Members::EachAlone`].
    pub fn ranks(&self) -> impl Iterator<Item = u32> + '_ {
        let (first, second): (&[u32], &[u32]) = match &self.members {
            Members::Ranks(ranks) => (ranks, &[]),
            Members::EachAlone => (&[], &[]),
            Members::Inter(first, second) => (first, second),
        };
        first.iter().chain(second).copied()
    }
}

/// How to read the samples of a metric.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum MetricKind {
    /// A counter's running total.
    Total,
    /// A counter's increase since the location's previous sample.
    Increment,
    /// A quantity at that instant, such as power or memory in use.
    Level,
    /// A code rather than a quantity, perhaps with a label. Paraver's other event types are these.
    Typed,
}

impl MetricKind {
    /// `total`, `increment`, `level` or `typed`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Total => "total",
            Self::Increment => "increment",
            Self::Level => "level",
            Self::Typed => "typed",
        }
    }
}

/// The type that holds a metric's samples. A `Signed` one may still have unsigned samples above 2^63.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum ValueType {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub kind: MetricKind,
    pub value_type: ValueType,
    /// The quantity is a sample times ten to this power.
    pub exponent: i32,
    /// Names of values, by [`crate::Value::bits`].
    pub labels: Arc<BTreeMap<u64, String>>,
    /// The Paraver event type, where the metric came from one.
    pub event_type: Option<u32>,
}

impl Metric {
    pub fn new(name: impl Into<String>, kind: MetricKind, value_type: ValueType) -> Self {
        let (unit, labels) = Default::default();
        Self { name: name.into(), unit, kind, value_type, exponent: 0, labels, event_type: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definitions {
    pub hosts: Vec<String>,
    /// By world rank.
    pub processes: Vec<Process>,
    /// Ordered by rank, then thread.
    pub locations: Vec<Location>,
    pub regions: Vec<Region>,
    /// The first is [`CommId::WORLD`].
    pub communicators: Vec<Communicator>,
    pub metrics: Vec<Metric>,
    /// The name of every state that events use. Empty for a format without states.
    pub states: BTreeMap<u32, String>,
    /// Where a selection begins; otherwise 0. No event is earlier.
    pub start_ns: u64,
    /// The declared end of the run. Events may run past it.
    pub end_ns: Option<u64>,
    /// The date at time zero, in nanoseconds since 1970.
    pub unix_origin_ns: Option<u64>,
    /// Some collectives have [`crate::Root::Elsewhere`].
    pub roots_are_flags: bool,
    region_ids: FxHashMap<String, RegionId>,
    host_ids: FxHashMap<String, usize>,
}

impl Definitions {
    /// Adds the next rank, with its locations, the master thread first. With none, it gets an idle master thread.
    pub fn add_process(
        &mut self,
        name: impl Into<String>,
        host: &str,
        locations: impl IntoIterator<Item = (String, LocationKind)>,
    ) -> u32 {
        let (rank, first) = (self.processes.len() as u32, self.locations.len() as u32);
        let mut locations = locations.into_iter();
        let master = locations.next().unwrap_or_else(|| ("Master thread".to_owned(), LocationKind::Thread));
        for (thread, (name, kind)) in (0..).zip(std::iter::once(master).chain(locations)) {
            self.locations.push(Location { name, rank, thread, kind });
        }
        let host = self.host_ids.get(host).copied().unwrap_or_else(|| {
            self.host_ids.insert(host.to_owned(), self.hosts.len());
            self.hosts.push(host.to_owned());
            self.hosts.len() - 1
        });
        let locations = first..self.locations.len() as u32;
        self.processes.push(Process { name: name.into(), host, locations, selected: true });
        rank
    }

    /// The region of that name, added if it is new. The name is trimmed, and decides whether it is an MPI call.
    pub fn region(&mut self, name: &str) -> RegionId {
        let name = match name.trim() {
            "" => "(unnamed)",
            trimmed => trimmed,
        };
        self.region_ids.get(name).copied().unwrap_or_else(|| {
            let id = RegionId(self.regions.len() as u32);
            self.regions.push(Region { name: name.to_owned(), role: role_by_name(name), source: None });
            self.region_ids.insert(name.to_owned(), id);
            id
        })
    }

    /// Adds the world communicator, of every process so far. It must be the first communicator.
    pub fn add_world(&mut self) {
        self.add_communicator("MPI_COMM_WORLD", Members::Ranks((0..self.processes.len() as u32).collect()));
    }

    pub fn add_communicator(&mut self, name: impl Into<String>, members: Members) -> CommId {
        self.communicators.push(Communicator { name: name.into(), members });
        CommId(self.communicators.len() as u32 - 1)
    }

    pub fn add_metric(&mut self, metric: Metric) -> MetricId {
        self.metrics.push(metric);
        MetricId(self.metrics.len() as u32 - 1)
    }

    pub fn has_states(&self) -> bool {
        !self.states.is_empty()
    }

    #[inline]
    pub fn rank_of(&self, location: LocationId) -> u32 {
        self.locations[location.index()].rank
    }

    #[inline]
    pub fn mpi_call(&self, region: RegionId) -> Option<MpiCall> {
        self.regions[region.index()].mpi()
    }

    /// The ranks that a selection kept, in order.
    pub fn selected_ranks(&self) -> impl Iterator<Item = u32> + '_ {
        (0..).zip(&self.processes).filter(|(_, process)| process.selected).map(|(rank, _)| rank)
    }
}

/// Only OTF2 has roles, and not every producer fills them in, so the usual names count too.
fn role_by_name(name: &str) -> RegionRole {
    if let Some(call) = MpiCall::from_name(name) {
        return RegionRole::Mpi(call);
    }
    let Some(construct) = ["!$omp ", "OpenMP ", "OpenMP_"].iter().find_map(|prefix| name.strip_prefix(prefix)) else {
        return RegionRole::Function;
    };
    let construct = construct.split(['@', '[']).next().unwrap_or_default().to_ascii_lowercase();
    match construct.trim() {
        barrier if barrier.contains("barrier") => RegionRole::Barrier,
        "taskwait" | "wait_lock" => RegionRole::ThreadWait,
        "idle" => RegionRole::Idle,
        parallel if parallel.starts_with("parallel") => RegionRole::Parallel,
        _ => RegionRole::Function,
    }
}
