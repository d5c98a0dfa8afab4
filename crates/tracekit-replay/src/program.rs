//! A compiled trace, to be replayed on any network.

use std::sync::OnceLock;

use tracekit_core::devices::DeviceTime;
use tracekit_core::select::{self, Selection};
use tracekit_core::{Code, Detail, ErrorKind, Findings, Position, Result, Timeline, ordered};

use crate::compile::{Compiled, Settings, compile};
use crate::measure::by_region;
use crate::network::Machine;
use crate::predict::Schedule;
use crate::results::{Measured, Simulated, device_times, runtime_ns};
use crate::simulate::{Outcome, simulate};
use crate::what_if::{Change, Paces};
use crate::{DETAIL, Network, RegionEfficiency, Replay};

/// Roughly what a simulation holds for each location, beside a block of its tape.
const BYTES_PER_LOCATION: usize = 512;

/// How a trace is prepared for replay, whatever the network.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ReplayOptions {
    eager_limit: u64,
    exclude_startup: bool,
    by_region: bool,
}

impl Default for ReplayOptions {
    fn default() -> Self {
        Self { eager_limit: Self::DEFAULT_EAGER_LIMIT, exclude_startup: false, by_region: false }
    }
}

impl ReplayOptions {
    /// The limit that BasicAnalysis gives Dimemas, in bytes.
    pub const DEFAULT_EAGER_LIMIT: u64 = 32 << 10;

    /// A message of this many bytes or more is not transferred until its receive is posted.
    #[must_use]
    pub fn eager_limit(self, bytes: u64) -> Self {
        Self { eager_limit: bytes, ..self }
    }

    /// Keeps only the time from the first return from `MPI_Init` to the last entry into `MPI_Finalize`.
    #[must_use]
    pub fn exclude_startup(self, exclude: bool) -> Self {
        Self { exclude_startup: exclude, ..self }
    }

    /// Also gives the efficiencies inside each region, which reads the trace once more.
    #[must_use]
    pub fn by_region(self, by_region: bool) -> Self {
        Self { by_region, ..self }
    }
}

/// A trace that has been read, and can be replayed any number of times.
pub struct Program {
    timeline: Timeline,
    /// What of the caller's timeline is replayed.
    selection: Selection,
    eager_limit: u64,
    unchanged: Variant,
    devices: Vec<DeviceTime>,
    regions: Option<Vec<RegionEfficiency>>,
}

/// The tapes of the program with some changes.
struct Variant {
    changes: Vec<Change>,
    compiled: Compiled,
    /// What was found about the changes.
    findings: Findings,
    ideal: OnceLock<Outcome>,
}

impl Variant {
    fn new(timeline: &Timeline, changes: &[Change], eager_limit: u64, keeps_anchors: bool) -> Result<Self> {
        let paces = if changes.is_empty() { None } else { Some(Paces::find(timeline, changes)?) };
        Ok(Self {
            changes: changes.to_vec(),
            compiled: compile(timeline, Settings { eager_limit, keeps_anchors, paces: paces.as_ref() })?,
            findings: paces.map(|paces| paces.findings).unwrap_or_default(),
            ideal: OnceLock::new(),
        })
    }
}

impl Program {
    /// Reads a timeline of [`DETAIL`] or more, and replays it on the ideal network. A deadlock, which does not depend
    /// on the network, is reported here.
    pub fn compile(timeline: &Timeline, options: &ReplayOptions) -> Result<Self> {
        let program = Self::read(timeline, options)?;
        timeline.context().progress().begin("replaying", 1);
        program.ideal(&program.unchanged)?;
        Ok(program)
    }

    /// As [`Program::compile`], but leaves the ideal network to run beside the first others.
    pub fn read(timeline: &Timeline, options: &ReplayOptions) -> Result<Self> {
        let must_exclude = options.exclude_startup && !timeline.definitions().excludes_startup;
        let selection = if must_exclude { select::without_startup(timeline)? } else { Selection::default() };
        let timeline = apply(&selection, timeline, DETAIL)?;
        let unchanged = Variant::new(&timeline, &[], options.eager_limit, false)?;
        let run = &unchanged.compiled.run;
        let devices = device_times(&timeline, run)?;
        let regions = options.by_region.then(|| by_region(&timeline, run)).transpose()?;
        Ok(Self { timeline, selection, eager_limit: options.eager_limit, unchanged, devices, regions })
    }

    pub fn replay(&self, network: &Network) -> Result<Replay> {
        Ok(self.sweep(std::slice::from_ref(network))?.swap_remove(0))
    }

    /// Replays on each network, on as many at once as the memory budget allows. Neighbours that make the same changes
    /// to the program share their tapes.
    pub fn sweep(&self, networks: &[Network]) -> Result<Vec<Replay>> {
        let mut replays = Vec::new();
        for alike in networks.chunk_by(|one, next| one.changes() == next.changes()) {
            let changes = alike[0].changes();
            if changes.is_empty() {
                self.sweep_variant(&self.unchanged, alike, &mut replays)?;
            } else {
                let variant = Variant::new(&self.timeline, changes, self.eager_limit, false)?;
                self.sweep_variant(&variant, alike, &mut replays)?;
            }
        }
        Ok(replays)
    }

    /// `measured` with the times that it would have on `network`. It must be the timeline that was compiled, at
    /// any detail that includes communication.
    pub fn predict(&self, network: &Network, measured: &Timeline) -> Result<Timeline> {
        let machine = Machine::new(network, self.timeline.definitions())?;
        let variant = Variant::new(&self.timeline, network.changes(), self.eager_limit, true)?;
        let (_, schedule) = Schedule::simulate(&self.timeline, &variant.compiled, &machine)?;
        Ok(schedule.retime(apply(&self.selection, measured, Detail::EVERYTHING)?))
    }

    fn sweep_variant(&self, variant: &Variant, networks: &[Network], replays: &mut Vec<Replay>) -> Result<()> {
        let context = self.timeline.context();
        let locations = self.timeline.definitions().locations.len().max(1);
        let each = locations * (BYTES_PER_LOCATION + variant.compiled.tapes.reader_bytes());
        let at_once = (context.memory() / 4 / each).max(1);

        let mut jobs = vec![Job::Ideal(&self.unchanged)];
        jobs.extend((!variant.changes.is_empty()).then_some(Job::Ideal(variant)));
        jobs.extend(networks.iter().map(Job::Described));
        context.progress().begin("replaying", jobs.len() as u64);
        for jobs in jobs.chunks(at_once) {
            let finished = ordered::map(jobs, |job| {
                let finished = self.run(job, variant)?;
                context.progress().advance(1)?;
                Ok(finished)
            })?;
            for finished in finished.into_iter().flatten() {
                replays.push(self.summarise(variant, finished)?);
            }
        }
        Ok(())
    }

    /// An ideal replay is kept with its variant, and gives nothing here.
    fn run<'a>(&self, job: &Job<'a>, variant: &Variant) -> Result<Option<Finished<'a>>> {
        let network = match *job {
            Job::Ideal(variant) => return self.ideal(variant).map(|_| None),
            Job::Described(network) => network,
        };
        let machine = Machine::new(network, self.timeline.definitions())?;
        let outcome = if network.has_ideal_machine() { None } else { Some(self.simulate(variant, &machine)?) };
        Ok(Some(Finished { network, burst_scale: machine.burst_scale, outcome }))
    }

    fn ideal<'a>(&self, variant: &'a Variant) -> Result<&'a Outcome> {
        if let Some(outcome) = variant.ideal.get() {
            return Ok(outcome);
        }
        let outcome = self.simulate(variant, &Machine::new(&Network::ideal(), self.timeline.definitions())?)?;
        Ok(variant.ideal.get_or_init(|| outcome))
    }

    fn simulate(&self, variant: &Variant, machine: &Machine<'_>) -> Result<Outcome> {
        match simulate(&self.timeline, &variant.compiled, machine, None) {
            // Only tapes with anchors know their calls, which the message should name.
            Err(error) if error.kind() == ErrorKind::Deadlock => {
                let anchored = Variant::new(&self.timeline, &variant.changes, self.eager_limit, true)?;
                simulate(&self.timeline, &anchored.compiled, machine, None).and(Err(error))
            }
            result => result,
        }
    }

    fn summarise(&self, variant: &Variant, finished: Finished<'_>) -> Result<Replay> {
        let mut findings = variant.findings.clone();
        if !variant.compiled.run.communicates && !finished.network.is_free() {
            findings.note(Code::NoMpi, "", Position::Trace);
        }
        let measured = Measured {
            timeline: &self.timeline,
            compiled: &self.unchanged.compiled,
            devices: &self.devices,
            regions: self.regions.as_deref(),
            ideal: self.ideal(&self.unchanged)?,
        };
        let ideal = self.ideal(variant)?;
        measured.summarise(Simulated {
            run: &variant.compiled.run,
            outcome: finished.outcome.as_ref().unwrap_or(ideal),
            ideal,
            burst_scale: finished.burst_scale,
            findings,
        })
    }
}

/// The runtime on the ideal network with one region [balanced](Network::balance), and nothing else about the run.
pub fn balanced_ns(timeline: &Timeline, region: &str) -> Result<u64> {
    let network = Network::ideal().balance(region);
    let compiled = Variant::new(timeline, network.changes(), ReplayOptions::DEFAULT_EAGER_LIMIT, false)?.compiled;
    let definitions = timeline.definitions();
    let outcome = simulate(timeline, &compiled, &Machine::new(&network, definitions)?, None)?;
    runtime_ns(definitions, &compiled.run, &outcome, 1.0)
}

/// One simulation of a sweep.
enum Job<'a> {
    Ideal(&'a Variant),
    Described(&'a Network),
}

struct Finished<'a> {
    network: &'a Network,
    burst_scale: f64,
    /// `None` if it is that of the ideal network.
    outcome: Option<Outcome>,
}

fn apply(selection: &Selection, timeline: &Timeline, detail: Detail) -> Result<Timeline> {
    if selection.is_whole() { Ok(timeline.clone()) } else { selection.apply(timeline, detail) }
}
