//! The view of a trace that writers and analyses use.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::ordered;
use crate::tidy::Tidy;
use crate::{Batch, Context, Cursor, Definitions, Findings, LocationId, RegionRole, Result, Source};

/// What opening a location costs, in the unit of [`Source::weight`].
const OPENING_WEIGHT: u64 = 4096;

/// A [`Source`] whose events are regular: on each location time never decreases, every leave matches the
/// innermost enter, every call and flush ends, and no time exceeds [`crate::limits::TIME_NS`].
///
/// It keeps what reading finds, once however often a location is read. Clones are cheap.
#[derive(Clone)]
pub struct Timeline {
    shared: Arc<Shared>,
    calls_only: bool,
}

struct Shared {
    source: Arc<dyn Source>,
    context: Context,
    total_weight: u64,
    roles: Arc<[RegionRole]>,
    reported: Vec<AtomicBool>,
    findings: Mutex<Findings>,
}

/// How a trace's declared end lies to its last event.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DeclaredEnd {
    /// At most 5% of the run later. The run lasts until the later of the two, as in BasicAnalysis.
    Near(u64),
    /// Further off, in a whole trace with states. The run went on until then, untraced.
    AfterStates(u64),
    /// Further off, as EZTrace and killed jobs declare it. It means nothing.
    Doubtful,
}

/// Consecutive locations that one thread handles in order.
#[derive(Clone, Debug)]
pub struct Task {
    pub ranks: Range<u32>,
    pub locations: Range<u32>,
}

impl Task {
    pub fn locations(&self) -> impl Iterator<Item = LocationId> + use<> {
        self.locations.clone().map(LocationId)
    }

    /// Orders spool writers by location, however the locations were grouped.
    pub fn order(&self) -> u64 {
        self.locations.start.into()
    }
}

impl Timeline {
    pub fn new(source: impl Source, context: &Context) -> Self {
        let locations = 0..source.definitions().locations.len() as u32;
        let shared = Arc::new(Shared {
            total_weight: locations.clone().map(|location| source.weight(LocationId(location))).sum(),
            reported: locations.map(|_| AtomicBool::new(false)).collect(),
            roles: source.definitions().regions.iter().map(|region| region.role).collect(),
            source: Arc::new(source),
            context: context.clone(),
            findings: Mutex::default(),
        });
        Self { shared, calls_only: false }
    }

    /// The same timeline, for another scan that needs no more than [`crate::Detail::CALLS`].
    pub fn calls_only(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), calls_only: true }
    }

    pub fn definitions(&self) -> &Definitions {
        self.shared.source.definitions()
    }

    /// By region.
    pub(crate) fn roles(&self) -> Arc<[RegionRole]> {
        Arc::clone(&self.shared.roles)
    }

    pub fn context(&self) -> &Context {
        &self.shared.context
    }

    pub fn weight(&self, location: LocationId) -> u64 {
        self.shared.source.weight(location)
    }

    /// What to make of the declared end, given the times of the run's first and last event.
    pub fn declared_end(&self, first_ns: u64, last_ns: u64) -> DeclaredEnd {
        let declared_ns = self.definitions().end_ns.unwrap_or(0).min(crate::limits::TIME_NS);
        if declared_ns.saturating_sub(last_ns) <= last_ns.saturating_sub(first_ns) / 20 {
            DeclaredEnd::Near(declared_ns.max(last_ns))
        } else if self.definitions().has_states() && !self.findings().has_damage() {
            DeclaredEnd::AfterStates(declared_ns)
        } else {
            DeclaredEnd::Doubtful
        }
    }

    /// What opening the trace found, and reading the locations that have been read to their end.
    pub fn findings(&self) -> Findings {
        let mut findings = self.findings_of_opening();
        findings.merge(ordered::lock(&self.shared.findings).clone());
        findings
    }

    pub(crate) fn findings_of_opening(&self) -> Findings {
        self.shared.source.findings()
    }

    /// The events of one location, to pull batch by batch.
    pub fn events(&self, location: LocationId) -> Result<Events> {
        let mut findings = Findings::default();
        let source = Arc::clone(&self.shared.source);
        let cursor = match if self.calls_only { source.open_calls(location) } else { source.open(location) } {
            Ok(cursor) => Some(cursor),
            Err(error) => self.context().tolerate(error, &mut findings).map(|()| None)?,
        };
        let tidy = Tidy::new(location, self.definitions().start_ns);
        let (timeline, unreported_weight) = (self.clone(), self.weight(location));
        Ok(Events { timeline, location, cursor, tidy, findings, unreported_weight, ended: false, reports: true })
    }

    /// As [`Timeline::events`], for a caller that may stop at `end`. It takes the findings up to there itself, so that
    /// they neither stand for the whole location's nor depend on what was read before.
    pub(crate) fn events_apart(&self, location: LocationId, end: u64) -> Result<Events> {
        let mut events = self.events(location)?;
        events.reports = false;
        events.findings.ignore_events_after(end);
        Ok(events)
    }

    /// Hands every batch of a location to `consume`. A location that would hold up the other threads is decoded
    /// ahead, in parallel.
    pub fn scan(&self, location: LocationId, mut consume: impl FnMut(&Batch) -> Result<()> + Send) -> Result<()> {
        let mut events = self.events(location)?;
        if ordered::holds_up_others(self.weight(location), self.shared.total_weight) {
            return events.drain(&mut consume);
        }
        let mut batch = Batch::default();
        while events.next(&mut batch)? {
            consume(&batch)?;
        }
        Ok(())
    }

    /// Runs `work` on groups of locations in parallel, and returns the results in the order of the locations.
    ///
    /// The grouping depends on the number of threads, so output must not. A task may hold part of a process:
    /// its `ranks` are those that its locations belong to.
    pub fn map_tasks<T: Send>(&self, phase: &'static str, work: impl Fn(&Task) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.context().progress().begin(phase, self.shared.total_weight);
        ordered::map(&self.tasks(), work)
    }

    fn tasks(&self) -> Vec<Task> {
        let locations = &self.definitions().locations;
        let total = self.shared.total_weight + OPENING_WEIGHT * locations.len() as u64;
        let share = total / (rayon::current_num_threads() as u64 * 32);
        let (mut tasks, mut first, mut weight) = (Vec::new(), 0, 0);
        for (id, location) in (0..).zip(locations) {
            weight += self.weight(LocationId(id)) + OPENING_WEIGHT;
            if weight >= share || id as usize + 1 == locations.len() {
                tasks.push(Task { ranks: locations[first as usize].rank..location.rank + 1, locations: first..id + 1 });
                (first, weight) = (id + 1, 0);
            }
        }
        tasks
    }
}

/// The regular events of one location.
pub struct Events {
    timeline: Timeline,
    location: LocationId,
    cursor: Option<Box<dyn Cursor>>,
    tidy: Tidy,
    findings: Findings,
    unreported_weight: u64,
    ended: bool,
    /// Whether the timeline gets the findings at the end.
    reports: bool,
}

impl Events {
    /// Replaces the content of `batch`, perhaps with no events. Returns false once the location has ended.
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        if self.ended {
            return Ok(false);
        }
        let more = match self.cursor.as_deref_mut().map_or(Ok(false), |cursor| cursor.fill(batch, &mut self.findings)) {
            Ok(more) => more,
            Err(error) => self.timeline.context().tolerate(error, &mut self.findings).map(|()| false)?,
        };
        self.repair(batch)?;
        if !more {
            self.end(batch)?;
        }
        Ok(true)
    }

    /// Hands every batch to `consume`, through [`Cursor::drain`].
    fn drain(&mut self, consume: &mut (dyn FnMut(&Batch) -> Result<()> + Send)) -> Result<()> {
        if let Some(mut cursor) = self.cursor.take() {
            let (mut of_reading, mut is_refused) = (Findings::default(), false);
            let drained = cursor.drain(&mut of_reading, &mut |batch| {
                self.repair(batch).and_then(|()| consume(batch)).inspect_err(|_| is_refused = true)
            });
            self.findings.merge(of_reading);
            match drained {
                // Only the cursor's own damage can be salvaged.
                Err(error) if !is_refused => self.timeline.context().tolerate(error, &mut self.findings)?,
                other => other?,
            }
        }
        let mut last = Batch::default();
        self.end(&mut last).and_then(|()| consume(&last))
    }

    fn repair(&mut self, batch: &mut Batch) -> Result<()> {
        self.tidy.repair(batch, &mut self.findings)?;
        let done = self.unreported_weight.min(size_of_val(batch.words()) as u64);
        self.unreported_weight -= done;
        self.timeline.context().progress().advance(done)
    }

    fn end(&mut self, last: &mut Batch) -> Result<()> {
        self.tidy.close(last, &mut self.findings);
        (self.cursor, self.ended) = (None, true);
        self.report();
        self.timeline.context().progress().advance(std::mem::take(&mut self.unreported_weight))
    }

    pub(crate) fn take_findings(&mut self) -> Findings {
        self.findings.take()
    }

    fn report(&mut self) {
        let shared = &self.timeline.shared;
        if self.reports && !self.findings.is_empty() && !shared.reported[self.location.index()].swap(true, Relaxed) {
            ordered::lock(&shared.findings).merge(std::mem::take(&mut self.findings));
        }
    }
}
