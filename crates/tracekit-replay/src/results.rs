//! The results of a replay.

use serde::Serialize;
use tracekit_core::devices::{DeviceTime, DeviceWork};
use tracekit_core::{Activity, Code, Definitions, Error, Finding, Findings, Position, Result, Timeline, limits};

use crate::compile::Compiled;
use crate::measure::Run;
use crate::simulate::Outcome;
use crate::verdict::Evidence;
use crate::{Efficiency, Limit, MpiEfficiency, RegionEfficiency};

/// The result of replaying a trace on one network.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// When the run begins, from the trace's zero: at the start of a window, or else when anything first happens.
    pub start_ns: u64,
    /// How long the traced run took. Like the next two, it leaves out the time in which no rank was traced.
    pub measured_ns: u64,
    /// How long it takes on this network.
    pub simulated_ns: u64,
    /// How long it takes on the ideal network, unchanged.
    pub ideal_ns: u64,
    /// How many CPU threads the efficiencies are taken over.
    pub threads: u64,
    /// The measured useful time of all those threads together.
    pub useful_ns: u64,
    /// The share of the measured time that the average rank spends in `MPI_Init` and `MPI_Finalize`, from 0 to 1.
    pub startup_share: f64,
    /// Whether the run calls MPI.
    pub has_mpi: bool,
    /// Whether it calls MPI, or the collectives of NCCL or Gloo. If not, the network makes no difference.
    pub communicates: bool,
    /// The efficiencies of the measured run. They come from the ideal network, whichever one was replayed.
    pub efficiency: Efficiency,
    /// The five efficiencies of the simulated run, without any branch.
    pub predicted: Efficiency,
    /// What limits the measured run most.
    pub limit: Limit,
    /// A sentence on that, and one more if the trace leaves it in doubt. Their wording may change.
    pub verdict: String,
    /// The threads' time by activity, which adds up to `threads` times `measured_ns`.
    pub activities: Vec<ActivityTime>,
    /// The instructions of the useful time, if the trace counts them.
    pub instructions: Option<f64>,
    /// Instructions a cycle in the useful time, if the trace counts both.
    pub ipc: Option<f64>,
    /// Cycles a second in the useful time, if the trace counts them.
    pub frequency_hz: Option<f64>,
    /// With [`ReplayOptions::by_region`](crate::ReplayOptions::by_region), each region, the longest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<Vec<RegionEfficiency>>,
    /// Each selected rank.
    pub ranks: Vec<RankReplay>,
    /// What was irregular in the trace, and what the replay had to assume.
    pub findings: Vec<Finding>,
}

/// One rank in a [`Replay`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankReplay {
    /// The world rank.
    pub rank: u32,
    /// The measured useful time of its master thread.
    pub useful_ns: u64,
    /// When its last thread or kernel ends in the simulation, from the trace's zero.
    pub end_ns: u64,
}

/// The time of all counted threads in one activity.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ActivityTime {
    /// `computing`, `mpi`, `thread-synchronisation`, `thread-management`, `device-wait`, `offloading`, `io`, `idle`,
    /// `flushing` or `untraced`. Only the first is useful.
    pub name: &'static str,
    /// The sum over the threads.
    pub time_ns: u64,
}

/// The work of each GPU whose rank is part of the run.
pub(crate) fn device_times(timeline: &Timeline, run: &Run) -> Result<Vec<DeviceTime>> {
    let work = DeviceWork::collect(timeline)?;
    let processes = &timeline.definitions().processes;
    let has_events = |rank: u32| run.of(&processes[rank as usize]).iter().any(|thread| thread.lifetime.is_some());
    let times = work.devices().iter().zip(work.totals(run.origin_ns..run.end_ns)?);
    Ok(times.filter(|(device, _)| has_events(device.rank)).map(|(_, time)| time).collect())
}

/// When each rank ends in a simulation, from the trace's zero.
pub(crate) fn rank_ends(definitions: &Definitions, run: &Run, outcome: &Outcome) -> Result<Vec<u64>> {
    let mut ends = vec![run.origin_ns; definitions.processes.len()];
    for (location, length) in definitions.locations.iter().zip(&outcome.ends_ns) {
        let end = run.origin_ns.saturating_add(length.round() as u64);
        if end > limits::TIME_NS {
            return Err(Error::limit("on this network the run would take longer than the limit of 146 years"));
        }
        ends[location.rank as usize] = end.max(ends[location.rank as usize]);
    }
    Ok(ends)
}

/// How long a simulation takes. Untraced time is a burst on every rank, so it lies on every path through the run.
pub(crate) fn runtime_ns(definitions: &Definitions, run: &Run, outcome: &Outcome, burst_scale: f64) -> Result<u64> {
    let end_ns = rank_ends(definitions, run, outcome)?.into_iter().fold(run.origin_ns, u64::max);
    Ok((end_ns - run.origin_ns).saturating_sub((run.untraced_ns as f64 * burst_scale).round() as u64))
}

/// The measured run, judged with the help of its ideal replay.
pub(crate) struct Measured<'a> {
    pub timeline: &'a Timeline,
    pub compiled: &'a Compiled,
    pub devices: &'a [DeviceTime],
    pub regions: Option<&'a [RegionEfficiency]>,
    pub ideal: &'a Outcome,
}

/// The run on one network, and with its changes.
pub(crate) struct Simulated<'a> {
    pub run: &'a Run,
    pub outcome: &'a Outcome,
    /// With the same changes on the ideal network, and at the measured speed of the processors.
    pub ideal: &'a Outcome,
    pub burst_scale: f64,
    pub findings: Findings,
}

impl Measured<'_> {
    pub fn summarise(&self, simulated: Simulated<'_>) -> Result<Replay> {
        let definitions = self.timeline.definitions();
        let run = &self.compiled.run;
        let measured_ns = run.measured_ns();
        let ideal_ns = runtime_ns(definitions, run, self.ideal, 1.0)?;
        let simulated_ns = runtime_ns(definitions, run, simulated.outcome, simulated.burst_scale)?;
        let threads = run.counted().count() as u64;
        let useful_ns = run.counted().map(|thread| thread.useful_ns()).fold(0, u64::saturating_add);
        let startup_share = self.startup_share();
        let mut findings = self.findings(ideal_ns);

        let (efficiency, predicted, (limit, verdict)) = if threads == 0 || measured_ns == 0 {
            let verdict = (Limit::Unknown, "The trace records no time to judge.".to_owned());
            (Efficiency::UNKNOWN, Efficiency::UNKNOWN, verdict)
        } else {
            let efficiency = Efficiency::of_run(definitions, run, self.devices, ideal_ns);
            explain_quotients(&efficiency, &mut findings);
            let evidence = Evidence {
                run,
                efficiency: &efficiency,
                ranks: MpiEfficiency::of_ranks(definitions, run, ideal_ns),
                devices: self.devices,
                startup_share: if definitions.excludes_startup { 0.0 } else { startup_share },
                late_start_share: run.late_start_share(definitions),
                lacks_dependencies: self.lacks_dependencies(&findings),
                findings: &findings,
            };
            (efficiency, self.predicted(&simulated, simulated_ns)?, evidence.verdict())
        };
        findings.merge(simulated.outcome.findings.clone());
        findings.merge(simulated.findings);

        let ends = rank_ends(definitions, run, simulated.outcome)?;
        let ranks = definitions.selected_ranks().map(|rank| RankReplay {
            rank,
            useful_ns: run.threads[definitions.processes[rank as usize].master().index()].useful_ns(),
            end_ns: ends[rank as usize],
        });
        let work = run.work();
        Ok(Replay {
            start_ns: run.origin_ns,
            measured_ns,
            simulated_ns,
            ideal_ns,
            threads,
            useful_ns,
            startup_share,
            has_mpi: run.has_mpi,
            communicates: run.communicates,
            efficiency,
            predicted,
            limit,
            verdict,
            activities: activities(run),
            instructions: work.instructions.per_ns().map(|rate| (rate * useful_ns as f64).round()),
            ipc: work.instructions.per(work.cycles),
            frequency_hz: work.cycles.per_ns().map(|rate| rate * 1e9),
            regions: self.regions.map(<[_]>::to_vec),
            ranks: ranks.collect(),
            findings: findings.list(definitions),
        })
    }

    fn predicted(&self, simulated: &Simulated<'_>, simulated_ns: u64) -> Result<Efficiency> {
        let scale = simulated.burst_scale;
        let useful = simulated.run.counted().map(|it| (it.useful_ns() as f64 + it.added_ns).max(0.0) * scale);
        let unscaled_ns = runtime_ns(self.timeline.definitions(), simulated.run, simulated.ideal, 1.0)?;
        let ideal_ns = (unscaled_ns as f64 * scale).round() as u64;
        Ok(Efficiency::of_useful(useful, ideal_ns, simulated_ns))
    }

    fn startup_share(&self) -> f64 {
        let run = &self.compiled.run;
        let longest =
            |process| run.of(process).iter().filter(|it| it.is_counted).map(|it| it.startup_ns as f64).reduce(f64::max);
        let by_rank = self.timeline.definitions().processes.iter().filter_map(longest);
        let total_ns = by_rank.clone().count() as f64 * run.measured_ns() as f64;
        (by_rank.fold(0.0, |sum, ns| sum + ns) / total_ns.max(1.0)).min(1.0)
    }

    /// Any window cuts a few messages, which changes little.
    fn lacks_dependencies(&self, findings: &Findings) -> bool {
        let cut = findings.count(Code::MessageCut);
        let others = findings.count(Code::ApproximateReplay) - cut + self.ideal.findings.count(Code::ApproximateReplay);
        others > 0 || cut > self.compiled.run.messages / 10
    }

    fn findings(&self, ideal_ns: u64) -> Findings {
        let mut findings = self.timeline.findings();
        findings.merge(self.compiled.findings.clone());
        let detail = "messages that cross the edge of the selection are not waited for";
        findings.note_many(Code::ApproximateReplay, detail, findings.count(Code::MessageCut), Position::Trace);
        if findings.count(Code::AbsentRanks) > 0 && self.compiled.run.communicates {
            findings.note(Code::ApproximateReplay, "nothing waits for the absent ranks", Position::Trace);
        }
        if ideal_ns > self.compiled.run.measured_ns() {
            let detail = "the ideal replay is longer than the measured run, so transfer efficiency is taken as 100%";
            findings.note(Code::Assumption, detail, Position::Trace);
        }
        findings
    }
}

fn explain_quotients(efficiency: &Efficiency, findings: &mut Findings) {
    // Anything less is shown as 100.0%.
    const ABOVE_ONE: f64 = 1.0005;
    if efficiency.openmp.is_some_and(|openmp| openmp.load_balance.max(openmp.communication) > ABOVE_ONE) {
        let detail = "a quotient in JSON's openmp exceeds 1, because useful time is spread more evenly over the \
                      threads than the time outside MPI is over the ranks";
        findings.note(Code::Assumption, detail, Position::Trace);
    }
}

fn activities(run: &Run) -> Vec<ActivityTime> {
    let mut totals = Activity::ALL.map(|activity| ActivityTime { name: activity.name(), time_ns: 0 });
    for thread in run.counted() {
        for (total, time_ns) in totals.iter_mut().zip(run.activities(thread)) {
            total.time_ns = total.time_ns.saturating_add(time_ns);
        }
    }
    totals.to_vec()
}
