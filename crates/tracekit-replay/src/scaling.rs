//! Runs of one program on different numbers of processors.

use serde::Serialize;
use tracekit_core::Finding;

use crate::efficiency::ratio;
use crate::tree::Branches;
use crate::verdict::{GOOD, percent};
use crate::{Efficiency, Limit, Replay};

/// How the problem changes from run to run.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scaling {
    /// It stays the same.
    Strong,
    /// It grows in proportion to the threads.
    Weak,
}

/// How a run compares with a reference run, usually the smallest.
///
/// The last three need the counters in both runs, and their product is the computation scalability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scalability {
    /// How many times faster it gets through the same work.
    pub speedup: f64,
    /// The reference's total useful time over this run's, for the same work. Caches can take it above 1.
    pub computation_scalability: f64,
    /// The computation scalability times the parallel efficiency.
    pub global_efficiency: f64,
    /// This run's instructions a cycle, over the reference's.
    pub ipc_scalability: Option<f64>,
    /// The reference's useful instructions over this run's, for the same work.
    pub instruction_scalability: Option<f64>,
    /// This run's cycles a second, over the reference's.
    pub frequency_scalability: Option<f64>,
}

impl Replay {
    /// Compares the measured run with that of `reference`.
    pub fn scalability(&self, reference: &Replay, scaling: Scaling) -> Scalability {
        let work = match scaling {
            Scaling::Strong => 1.0,
            Scaling::Weak => ratio(self.threads as f64, reference.threads as f64),
        };
        let computation_scalability = work * ratio(reference.useful_ns as f64, self.useful_ns as f64);
        let quotient = |part: Option<f64>, whole: Option<f64>| Some(ratio(part?, whole?));
        Scalability {
            speedup: work * ratio(reference.measured_ns as f64, self.measured_ns as f64),
            computation_scalability,
            global_efficiency: computation_scalability * self.efficiency.parallel,
            ipc_scalability: quotient(self.ipc, reference.ipc),
            instruction_scalability: quotient(reference.instructions, self.instructions).map(|share| work * share),
            frequency_scalability: quotient(self.frequency_hz, reference.frequency_hz),
        }
    }
}

/// Several runs, each compared with the one that has the fewest threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScalingStudy {
    /// How the problem changes from run to run.
    pub scaling: Scaling,
    /// By their number of threads. The first is the reference.
    pub runs: Vec<ScalingRun>,
    /// What limits the largest run most, the scaling of its computation included. Its wording may change.
    pub verdict: String,
    #[serde(skip)]
    branches: Branches,
}

/// A line of a scaling study's tree of efficiencies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScalingFactor {
    /// What to call it. Its wording may change.
    pub name: &'static str,
    /// 0 for a root. A line belongs to the last one before it that is less deep.
    pub depth: usize,
    /// One for each run, or `None` where it does not apply.
    pub values: Vec<Option<f64>>,
}

/// One run of a [`ScalingStudy`]. Its fields are those of its [`Replay`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScalingRun {
    /// The name that the caller gave it.
    pub trace: String,
    /// How many ranks it has.
    pub processes: usize,
    /// How many CPU threads the efficiencies are taken over.
    pub threads: u64,
    /// How long the traced run took.
    pub measured_ns: u64,
    /// How long it takes on the network that was replayed.
    pub simulated_ns: u64,
    /// The efficiencies of the measured run.
    pub efficiency: Efficiency,
    /// Instructions a cycle in the useful time.
    pub ipc: Option<f64>,
    /// Cycles a second in the useful time.
    pub frequency_hz: Option<f64>,
    /// How it compares with the reference.
    #[serde(flatten)]
    pub scalability: Scalability,
    /// What limits this run by itself.
    pub limit: Limit,
    /// A sentence on that.
    pub verdict: String,
    /// What was irregular in the trace, and what the replay had to assume.
    pub findings: Vec<Finding>,
}

impl ScalingStudy {
    /// Compares named replays, given in any order.
    pub fn new(mut replays: Vec<(String, Replay)>, scaling: Scaling) -> Self {
        // A run with no threads to judge cannot be the reference.
        replays.sort_by_key(|(_, replay)| (replay.threads == 0, replay.threads));
        let run = |(trace, replay): &(String, Replay)| ScalingRun {
            trace: trace.clone(),
            processes: replay.ranks.len(),
            threads: replay.threads,
            measured_ns: replay.measured_ns,
            simulated_ns: replay.simulated_ns,
            efficiency: replay.efficiency,
            ipc: replay.ipc,
            frequency_hz: replay.frequency_hz,
            scalability: replay.scalability(&replays[0].1, scaling),
            limit: replay.limit,
            verdict: replay.verdict.clone(),
            findings: replay.findings.clone(),
        };
        let runs: Vec<_> = replays.iter().map(run).collect();
        let largest = runs.iter().max_by_key(|run| run.threads);
        let verdict = largest.map_or_else(|| "There are no runs to compare.".to_owned(), ScalingRun::scaling_verdict);
        Self { scaling, runs, verdict, branches: Branches::of(replays.iter().map(|(_, replay)| replay)) }
    }

    /// The tree of efficiencies and scalabilities, depth first, with the branches that apply to any run.
    pub fn factors(&self) -> Vec<ScalingFactor> {
        let scalability = |name, depth, value: fn(&Scalability) -> Option<f64>| {
            let of_run = |run: &ScalingRun| value(&run.scalability).filter(|_| run.is_judged());
            ScalingFactor { name, depth, values: self.runs.iter().map(of_run).collect() }
        };
        let trees: Vec<_> = self.runs.iter().map(|run| self.branches.lines(&run.efficiency)).collect();

        let mut factors = vec![scalability("global", 0, |it| Some(it.global_efficiency))];
        for (index, line) in trees.first().into_iter().flatten().enumerate() {
            let values = trees.iter().map(|tree| tree[index].value).collect();
            factors.push(ScalingFactor { name: line.name, depth: line.depth + 1, values });
        }
        // The global efficiency is of the hosts alone, so the devices' branch stands beside it.
        let devices = factors.iter().skip(2).position(|factor| factor.depth == 1).map(|index| index + 2);
        let mut devices = factors.split_off(devices.unwrap_or(factors.len()));
        devices.iter_mut().for_each(|factor| factor.depth -= 1);

        factors.push(scalability("computation", 1, |it| Some(it.computation_scalability)));
        factors.push(scalability("IPC", 2, |it| it.ipc_scalability));
        factors.push(scalability("instructions", 2, |it| it.instruction_scalability));
        factors.push(scalability("frequency", 2, |it| it.frequency_scalability));
        factors.extend(devices);
        factors.retain(|factor| factor.values.iter().any(Option::is_some));
        factors
    }
}

impl ScalingRun {
    /// Whether the trace has time to judge. If not, its efficiencies are 0 and mean nothing.
    pub fn is_judged(&self) -> bool {
        self.efficiency != Efficiency::UNKNOWN
    }

    fn scaling_verdict(&self) -> String {
        let threads = self.threads;
        let computation = self.scalability.computation_scalability;
        let by_itself = format!("At {threads} threads: {}", self.verdict);
        // The hosts' useful time says little about a run whose work is on GPUs.
        if self.efficiency.device.is_some() || !self.is_judged() {
            return by_itself;
        }
        if computation > 1.0 / GOOD {
            let share = percent(computation);
            return format!(
                "{by_itself} Computation scales to {share}, as it takes less time than in the smallest run."
            );
        }
        if computation >= GOOD {
            return by_itself;
        }
        let Scalability { ipc_scalability, instruction_scalability, frequency_scalability, .. } = self.scalability;
        let causes = [
            (ipc_scalability, "IPC"),
            (instruction_scalability, "the number of instructions"),
            (frequency_scalability, "the clock frequency"),
        ];
        let mut known: Vec<_> = causes.into_iter().filter_map(|(value, name)| Some((value?, name))).collect();
        known.sort_by(|one, other| one.0.total_cmp(&other.0));
        let listed: Vec<_> = known.iter().map(|&(value, name)| format!("{name} ({})", percent(value))).collect();
        let cause = match listed.split_first() {
            None => "Record instructions and cycles to see why.".to_owned(),
            Some((worst, [])) => format!("The counters give only the share of {worst}."),
            Some((worst, others)) => format!("Its worst factor is {worst}, then {}.", others.join(" and ")),
        };
        let share = percent(computation);
        if computation < self.efficiency.parallel {
            format!("At {threads} threads, computation limits the run most: it scales to {share}. {cause}")
        } else {
            format!("{by_itself} Computation scales to {share}. {cause}")
        }
    }
}
