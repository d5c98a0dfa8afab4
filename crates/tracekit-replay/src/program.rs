//! A compiled trace, and the results of replaying it.

use serde::Serialize;
use tracekit_core::matcher::Ends;
use tracekit_core::observer::Observer;
use tracekit_core::select::Selection;
use tracekit_core::spool::raw::{Sorted, Spool};
use tracekit_core::{Code, Detail, Error, Finding, Findings, Position, Result, Task, Timeline, limits, ordered};

use crate::compile::{Compiled, Compiler, Survey, compile};
use crate::network::Machine;
use crate::predict::Schedule;
use crate::simulate::{Outcome, simulate};
use crate::{Efficiency, Network, predict, startup};

/// Roughly what a simulation holds for each rank, beside a block of its tape.
const BYTES_PER_RANK: usize = 512;

/// How a trace is prepared for replay, whatever the network.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ReplayOptions {
    eager_limit: u64,
    exclude_startup: bool,
}

impl Default for ReplayOptions {
    fn default() -> Self {
        Self { eager_limit: Self::DEFAULT_EAGER_LIMIT, exclude_startup: false }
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
}

/// The result of replaying a trace on one network.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// How long the traced run took.
    pub measured_ns: u64,
    /// How long it takes on this network.
    pub simulated_ns: u64,
    /// How long it takes on the ideal network.
    pub ideal_ns: u64,
    /// How many CPU threads the efficiencies are taken over.
    pub threads: u64,
    /// The measured useful time of all those threads together.
    pub useful_ns: u64,
    /// The share of the measured time that the average rank spends in `MPI_Init` and `MPI_Finalize`, from 0 to 1.
    pub startup_share: f64,
    /// The efficiencies of the measured run. They come from the ideal network, whichever one was replayed.
    pub efficiency: Efficiency,
    /// One sentence on what limits the measured run. Its wording may change.
    pub verdict: String,
    /// Each selected rank.
    pub ranks: Vec<RankReplay>,
    /// What was irregular in the trace, and what the replay had to assume.
    pub findings: Vec<Finding>,
}

/// One rank's master thread in a [`Replay`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankReplay {
    /// The world rank.
    pub rank: u32,
    /// Its measured useful time.
    pub useful_ns: u64,
    /// When it ends in the simulation, from the trace's zero.
    pub end_ns: u64,
}

/// A trace that has been read, and can be replayed any number of times.
pub struct Program {
    timeline: Timeline,
    /// What of the caller's timeline is replayed.
    selection: Selection,
    compiled: Compiled,
    ideal: Outcome,
}

impl Program {
    /// Reads a timeline of [`Detail::COMMUNICATION`] or more, and replays it on the ideal network. A deadlock, which
    /// does not depend on the network, is reported here.
    pub fn compile(timeline: &Timeline, options: &ReplayOptions) -> Result<Self> {
        let cut = timeline.definitions().start_ns > 0;
        let selection =
            if options.exclude_startup { startup::without_startup(timeline)? } else { Selection::default() };
        let timeline = select(timeline, &selection)?;
        let compiled = compile(&timeline, options.eager_limit, cut)?;
        timeline.context().progress().begin("replaying", 1);
        let ideal = simulate(&timeline, &compiled, &Machine::new(&Network::ideal(), compiled.times.len())?, None)?;
        Ok(Self { timeline, selection, compiled, ideal })
    }

    pub fn replay(&self, network: &Network) -> Result<Replay> {
        let machine = self.place(network)?;
        if network.is_ideal() {
            self.summarise(&self.ideal)
        } else {
            self.summarise(&simulate(&self.timeline, &self.compiled, &machine, None)?)
        }
    }

    /// Replays on each network, on as many at once as the memory budget allows.
    pub fn sweep(&self, networks: &[Network]) -> Result<Vec<Replay>> {
        let context = self.timeline.context();
        let each = self.compiled.times.len().max(1) * (BYTES_PER_RANK + self.compiled.tapes.reader_bytes());
        let mut replays = Vec::new();
        context.progress().begin("replaying", networks.len() as u64);
        for networks in networks.chunks((context.memory() / 4 / each).max(1)) {
            replays.extend(ordered::map(networks, |network| {
                let replay = self.replay(network)?;
                context.progress().advance(1).map(|()| replay)
            })?);
        }
        Ok(replays)
    }

    /// `measured` with the times that it would have on `network`. It must be the timeline that was compiled, at
    /// any detail that includes communication.
    pub fn predict(&self, network: &Network, measured: &Timeline) -> Result<Timeline> {
        let machine = self.place(network)?;
        let (outcome, steps) = simulate_with_log(&self.timeline, &self.compiled, &machine)?;
        let schedule = self.schedule(&outcome, predict::calls(&self.timeline)?, steps, machine.burst_scale)?;
        Ok(schedule.retime(select(measured, &self.selection)?))
    }

    fn schedule(&self, outcome: &Outcome, calls: Sorted, steps: Sorted, burst_scale: f64) -> Result<Schedule> {
        let end_ns = self.timeline.definitions().start_ns + self.runtime_ns(outcome)?;
        Ok(Schedule { calls, steps, burst_scale, end_ns })
    }

    fn place<'a>(&self, network: &'a Network) -> Result<Machine<'a>> {
        Machine::new(network, self.compiled.times.len())
    }

    fn runtime_ns(&self, outcome: &Outcome) -> Result<u64> {
        let runtime = outcome.ends_ns.iter().map(|end| end.round() as u64).max().unwrap_or(0);
        if runtime > limits::TIME_NS.saturating_sub(self.timeline.definitions().start_ns) {
            return Err(Error::limit("on this network the run would take longer than the limit of 146 years"));
        }
        Ok(runtime)
    }

    fn measured_ns(&self, findings: &mut Findings) -> u64 {
        let (definitions, run_ns) = (self.timeline.definitions(), self.timeline.run_ns(self.compiled.latest_ns));
        if definitions.end_ns.is_some_and(|declared| declared > definitions.start_ns + run_ns) {
            let detail = "the run ends at its last event, as the declared end is more than 5% later";
            findings.note(Code::Assumption, detail, Position::Trace);
        }
        run_ns
    }

    fn summarise(&self, outcome: &Outcome) -> Result<Replay> {
        let (definitions, Compiled { times, has_mpi, .. }) = (self.timeline.definitions(), &self.compiled);
        let mut findings = self.timeline.findings();
        let measured_ns = self.measured_ns(&mut findings);
        let (simulated_ns, ideal_ns) = (self.runtime_ns(outcome)?, self.runtime_ns(&self.ideal)?);
        let efficiency = Efficiency::new(times, ideal_ns, measured_ns);
        let traced_ranks = times.iter().filter(|rank| rank.threads > 0).count();
        let startup_ns = times.iter().map(|rank| rank.startup_ns as f64).sum::<f64>();
        let startup_share = startup_ns / (traced_ranks as f64 * measured_ns as f64).max(1.0);

        findings.merge(self.compiled.findings.clone());
        findings.merge(outcome.findings.clone());
        let detail = "messages that cross the edge of the selection are not waited for";
        findings.note_many(Code::ApproximateReplay, detail, findings.count(Code::MessageCut), Position::Trace);
        if ideal_ns > measured_ns {
            let detail = "the ideal replay is longer than the measured run, so transfer efficiency is taken as 100%";
            findings.note(Code::Assumption, detail, Position::Trace);
        }
        let mut findings = findings.list(definitions);
        // Excluding the start-up clips `main` and the like, which is what was asked for.
        findings.retain(|finding| self.selection.is_whole() || finding.code != Code::CallClipped.name());
        let ranks = definitions.selected_ranks().map(|rank| RankReplay {
            rank,
            useful_ns: times[rank as usize].master_useful_ns,
            end_ns: definitions.start_ns + outcome.ends_ns[rank as usize].round() as u64,
        });
        Ok(Replay {
            measured_ns,
            simulated_ns,
            ideal_ns,
            threads: times.iter().map(|rank| u64::from(rank.threads)).sum(),
            useful_ns: times.iter().map(|rank| rank.useful_ns).sum::<u128>().try_into().unwrap_or(u64::MAX),
            startup_share,
            efficiency,
            verdict: match measured_ns {
                0 => "The trace records no time to judge.".to_owned(),
                _ => efficiency.verdict(self.selection.is_whole().then_some(startup_share), *has_mpi),
            },
            ranks: ranks.collect(),
            findings,
        })
    }
}

/// A replay on the ideal network that shares another analysis' scan and matcher, instead of reading the trace itself.
pub struct SharedReplay<'a> {
    timeline: &'a Timeline,
    compiler: Compiler<'a>,
    calls: Spool,
}

impl<'a> SharedReplay<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let calls = Spool::new(timeline.context(), timeline.definitions().processes.len());
        Self { timeline, compiler: Compiler::new(timeline), calls }
    }

    /// Must see every location.
    pub fn observer(&self, task: &Task) -> impl Observer<Output = Survey> + use<'_> {
        self.compiler.reading(task, Some(&self.calls))
    }

    /// The findings lack those of the matcher's recorders.
    pub fn finish(self, observed: Vec<Survey>, ends: Ends) -> Result<(Replay, Schedule)> {
        let (timeline, network) = (self.timeline.clone(), Network::ideal());
        let cut = timeline.definitions().start_ns > 0;
        let compiled = self.compiler.finish(observed, ends, ReplayOptions::DEFAULT_EAGER_LIMIT, cut)?;
        let machine = Machine::new(&network, compiled.times.len())?;
        let (ideal, steps) = simulate_with_log(&timeline, &compiled, &machine)?;
        let program = Program { timeline, selection: Selection::default(), compiled, ideal };
        let schedule = program.schedule(&program.ideal, self.calls.finish()?, steps, machine.burst_scale)?;
        Ok((program.summarise(&program.ideal)?, schedule))
    }
}

fn simulate_with_log(timeline: &Timeline, compiled: &Compiled, machine: &Machine<'_>) -> Result<(Outcome, Sorted)> {
    let steps = Spool::new(timeline.context(), machine.ranks());
    let mut log = steps.writer(0);
    timeline.context().progress().begin("replaying", 1);
    let outcome = simulate(timeline, compiled, machine, Some(&mut log))?;
    log.finish()?;
    Ok((outcome, steps.finish()?))
}

fn select(timeline: &Timeline, selection: &Selection) -> Result<Timeline> {
    if selection.is_whole() { Ok(timeline.clone()) } else { selection.apply(timeline, Detail::COMMUNICATION) }
}
