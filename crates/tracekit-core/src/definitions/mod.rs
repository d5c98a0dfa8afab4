//! Everything that events refer to.

mod communicator;
mod ids;
mod location;
mod metric;
mod region;
mod suggestion;
mod vocabulary;

use std::collections::BTreeMap;

pub use communicator::{Communicator, Members, Window};
pub use ids::{CommId, GroupId, LocationId, MetricId, RegionId, SourceId, TextId, WindowId};
pub use location::{Location, LocationKind, Process};
pub use metric::{Metric, MetricKind, ValueType};
pub use region::{NativeRole, Paradigm, Region, RegionRole};
use rustc_hash::FxHashMap;

use crate::{Error, MpiCall, Result};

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
    pub windows: Vec<Window>,
    /// The world ranks that one-sided synchronisation names together.
    pub groups: Vec<Vec<u32>>,
    /// The names of files, and the names and texts of attributes. Each is here once.
    pub texts: Vec<String>,
    /// Places in the source code, as file and line. Each is here once.
    pub sources: Vec<(String, u32)>,
    /// The name of every state that events use. Empty for a format without states.
    pub states: BTreeMap<u32, String>,
    /// Where a selection begins; otherwise 0. No event is earlier.
    pub start_ns: u64,
    /// Whether a selection has left out `MPI_Init` and `MPI_Finalize`.
    pub excludes_startup: bool,
    /// The declared end of the run. Events may run past it.
    pub end_ns: Option<u64>,
    /// The date at time zero, in nanoseconds since 1970.
    pub unix_origin_ns: Option<u64>,
    /// Some collectives have [`crate::Root::Elsewhere`].
    pub roots_are_flags: bool,
    region_ids: FxHashMap<String, RegionId>,
    host_ids: FxHashMap<String, usize>,
    text_ids: FxHashMap<String, TextId>,
    source_ids: FxHashMap<(String, u32), SourceId>,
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
            self.locations.push(Location::new(name, rank, thread, kind));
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

    /// Removes every process, with its locations and host.
    pub(crate) fn clear_processes(&mut self) {
        self.processes.clear();
        self.locations.clear();
        self.hosts.clear();
        self.host_ids.clear();
    }

    /// Removes every region, and returns them.
    pub(crate) fn take_regions(&mut self) -> Vec<Region> {
        self.region_ids.clear();
        std::mem::take(&mut self.regions)
    }

    /// The region of that name, added if it is new. The name is trimmed, and gives a new region its role.
    pub fn region(&mut self, name: &str) -> RegionId {
        let name = match name.trim() {
            "" => "(unnamed)",
            trimmed => trimmed,
        };
        self.region_ids.get(name).copied().unwrap_or_else(|| {
            let id = RegionId(self.regions.len() as u32);
            self.regions.push(Region::named(name));
            self.region_ids.insert(name.to_owned(), id);
            id
        })
    }

    /// The region of that name, if there is one.
    pub fn find_region(&self, name: &str) -> Option<RegionId> {
        self.region_ids.get(name.trim()).copied()
    }

    /// The region that a user names.
    ///
    /// # Errors
    ///
    /// If there is none. The message suggests near names.
    pub fn region_called(&self, name: &str) -> Result<RegionId> {
        self.find_region(name).ok_or_else(|| {
            let names = self.regions.iter().map(|region| region.name.as_str());
            Error::invalid(format!("the trace has no region {name:?}{}", suggestion::near_names(name, names)))
        })
    }

    /// The id of a text, added if it is new.
    pub fn text(&mut self, text: &str) -> TextId {
        if let Some(&id) = self.text_ids.get(text) {
            return id;
        }
        let id = TextId(self.texts.len() as u32);
        self.texts.push(text.to_owned());
        self.text_ids.insert(text.to_owned(), id);
        id
    }

    /// The id of a place in the source code, added if it is new.
    pub fn source(&mut self, file: &str, line: u32) -> SourceId {
        *self.source_ids.entry((file.to_owned(), line)).or_insert_with_key(|place| {
            self.sources.push(place.clone());
            SourceId(self.sources.len() as u32 - 1)
        })
    }

    pub fn add_window(&mut self, name: impl Into<String>, communicator: CommId) -> WindowId {
        self.windows.push(Window { name: name.into(), communicator });
        WindowId(self.windows.len() as u32 - 1)
    }

    pub fn add_group(&mut self, ranks: Vec<u32>) -> GroupId {
        self.groups.push(ranks);
        GroupId(self.groups.len() as u32 - 1)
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

    #[inline]
    pub fn role(&self, region: RegionId) -> RegionRole {
        self.regions[region.index()].role
    }

    #[inline]
    pub fn is_selected(&self, rank: u32) -> bool {
        self.processes[rank as usize].selected
    }

    /// The ranks that a selection kept, in order.
    pub fn selected_ranks(&self) -> impl Iterator<Item = u32> + '_ {
        (0..).zip(&self.processes).filter(|(_, process)| process.selected).map(|(rank, _)| rank)
    }
}
