//! Writing a new trace from a program.

mod layout;
mod location;

use std::collections::HashMap;

pub use layout::ProcessLayout;
pub use location::LocationBuilder;
use tracekit_core::spool::raw::{Records, Spool};
use tracekit_core::{
    Batch, Definitions, EventKind, Findings, LocationId, Members, MetricId, RegionId, RegionRole, SpooledSource,
    Timeline, limits,
};

use crate::trace::{Origin, Resources};
use crate::{Error, OpenOptions, Result, Trace};

const EVENTS_PER_FLUSH: usize = 1 << 16;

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
        limits::check("locations", u64::from(ranks) * u64::from(threads.max(1)), limits::LOCATIONS)?;
        Self::with_processes(&vec![ProcessLayout::new().threads(threads); ranks as usize], options)
    }

    /// A trace with a rank for each of these processes.
    ///
    /// # Errors
    ///
    /// If there is no process, one has no thread, or together they are past the limit on locations.
    ///
    /// ```
    /// use tracekit::{OpenOptions, ProcessLayout, TraceBuilder};
    ///
    /// let process = ProcessLayout::new().host("node7").gpu(2);
    /// let mut builder = TraceBuilder::with_processes(&[process], &OpenOptions::new())?;
    /// builder.location(0, 0)?.enter(0, "cudaLaunchKernel")?.launch(0, 1)?.leave(5)?;
    /// builder.location(0, 2)?.enter(10, "saxpy")?.launched(10, 1)?.leave(90)?;
    /// assert_eq!(builder.finish()?.profile()?.devices[0].kernel_ns, 80);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn with_processes(processes: &[ProcessLayout], options: &OpenOptions) -> Result<Self> {
        if processes.is_empty() || !processes.iter().all(ProcessLayout::has_threads) {
            return Err(Error::invalid("a trace needs at least one rank and one thread"));
        }
        let locations = processes.iter().map(ProcessLayout::location_count).sum();
        let locations = limits::check("locations", locations, limits::LOCATIONS)?;
        let mut definitions = Definitions::default();
        for process in processes {
            process.add_to(&mut definitions);
        }
        definitions.add_world();
        let resources = options.resources()?;
        Ok(Self {
            definitions,
            spool: Spool::new(&resources.context, locations),
            resources,
            pending: Default::default(),
            batches_spooled: 0,
            stacks: vec![Vec::new(); locations],
            metrics: HashMap::new(),
            end: 0,
        })
    }

    /// Gives a region a [role](crate::Region::role) that its name does not imply, such as `barrier` or `copy`.
    ///
    /// # Errors
    ///
    /// If there is no such role. MPI calls are known by their names alone.
    pub fn set_role(&mut self, region: &str, role: &str) -> Result<()> {
        let role = RegionRole::from_name(role).ok_or_else(|| Error::invalid(format!("there is no role {role:?}")))?;
        let region = self.region(region)?;
        self.definitions.regions[region.index()].role = role;
        Ok(())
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

    /// Adds events to one thread of one rank. Its GPU streams are numbered on from its threads.
    ///
    /// # Errors
    ///
    /// If the trace has no such thread.
    pub fn location(&mut self, rank: u32, thread: u32) -> Result<LocationBuilder<'_>> {
        self.check_rank(rank)?;
        let location = self.definitions.processes[rank as usize].locations.clone().nth(thread as usize);
        let location = location.ok_or_else(|| Error::invalid(format!("the trace has no thread {thread}")))?;
        Ok(LocationBuilder::new(self, LocationId(location)))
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

    fn region(&mut self, name: &str) -> Result<RegionId> {
        limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
        let region = self.definitions.region(name);
        limits::check("regions", self.definitions.regions.len() as u64, limits::DEFINITIONS)?;
        Ok(region)
    }

    fn push(&mut self, location: LocationId, time: u64, kind: EventKind<'_>) -> Result<()> {
        let (events, locations) = &mut self.pending;
        events.push(time, kind);
        locations.push(location);
        self.end = self.end.max(time);
        if locations.len() == EVENTS_PER_FLUSH { self.flush() } else { Ok(()) }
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
