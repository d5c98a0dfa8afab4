//! Runs of one program on different numbers of processors.

use serde::Serialize;

use crate::Replay;
use crate::efficiency::ratio;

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
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scalability {
    /// How many times faster it gets through the same work.
    pub speedup: f64,
    /// The reference's total useful time over this run's, for the same work. Caches can take it above 1.
    pub computation_scalability: f64,
    /// The computation scalability times the parallel efficiency.
    pub global_efficiency: f64,
}

impl Replay {
    /// Compares the measured run with that of `reference`.
    pub fn scalability(&self, reference: &Replay, scaling: Scaling) -> Scalability {
        let work = match scaling {
            Scaling::Strong => 1.0,
            Scaling::Weak => ratio(self.threads as f64, reference.threads as f64),
        };
        let computation_scalability = work * ratio(reference.useful_ns as f64, self.useful_ns as f64);
        Scalability {
            speedup: work * ratio(reference.measured_ns as f64, self.measured_ns as f64),
            computation_scalability,
            global_efficiency: computation_scalability * self.efficiency.parallel,
        }
    }
}
