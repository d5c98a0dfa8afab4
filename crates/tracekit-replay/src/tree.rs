//! The efficiencies as a tree, with only the branches that apply.

use serde::Serialize;

use crate::{Efficiency, Replay};

/// A line of the tree of efficiencies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Factor {
    /// What to call it. Its wording may change.
    pub name: &'static str,
    /// 0 for a root. A line belongs to the last one before it that is less deep.
    pub depth: usize,
    /// From 0 to 1.
    pub value: f64,
}

/// A line of a tree that several runs share.
pub(crate) struct Line {
    pub name: &'static str,
    pub depth: usize,
    /// `None` if this run lacks the branch.
    pub value: Option<f64>,
}

/// Which branches a tree has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Branches {
    has_mpi: bool,
    communicates: bool,
    has_threads: bool,
    has_devices: bool,
}

impl Branches {
    /// Those that any of the runs has.
    pub fn of<'a>(replays: impl IntoIterator<Item = &'a Replay>) -> Self {
        let mut branches = Self::default();
        for replay in replays {
            branches.has_mpi |= replay.has_mpi;
            branches.communicates |= replay.communicates;
            branches.has_threads |= replay.efficiency.threads.is_some();
            branches.has_devices |= replay.efficiency.device.is_some();
        }
        branches
    }

    /// Depth first.
    pub fn lines(self, efficiency: &Efficiency) -> Vec<Line> {
        let is_known = *efficiency != Efficiency::UNKNOWN;
        let mut lines = Vec::new();
        let mut add = |depth, name, value: Option<f64>| {
            lines.push(Line { name, depth, value: value.filter(|_| is_known) });
        };

        add(0, if self.has_devices { "host" } else { "parallel" }, Some(efficiency.parallel));
        if !self.has_threads && !self.has_devices {
            add(1, "load balance", Some(efficiency.load_balance));
            if self.communicates {
                add(1, "communication", Some(efficiency.communication));
                add(2, "serialisation", Some(efficiency.serialisation));
                add(2, "transfer", Some(efficiency.transfer));
            } else {
                add(1, "busiest process", Some(efficiency.communication));
            }
        } else if self.has_mpi || self.communicates && !self.has_devices {
            // NCCL's collectives are on the GPUs, so they show in that branch instead.
            let is_hybrid = efficiency.threads.is_some() || efficiency.device.is_some();
            let mpi = if is_hybrid { efficiency.mpi } else { Some(efficiency.as_mpi()) };
            add(1, if self.has_mpi { "MPI" } else { "processes" }, mpi.map(|mpi| mpi.parallel));
            add(2, "load balance", mpi.map(|mpi| mpi.load_balance));
            add(2, "communication", mpi.map(|mpi| mpi.communication));
            add(3, "serialisation", mpi.map(|mpi| mpi.serialisation));
            add(3, "transfer", mpi.map(|mpi| mpi.transfer));
        }

        if self.has_devices {
            let device = efficiency.device;
            add(1, "offload", efficiency.offload);
            add(0, "device", device.map(|device| device.parallel));
            add(1, "load balance", device.map(|device| device.load_balance));
            add(1, "communication", device.map(|device| device.communication));
            add(1, "orchestration", device.map(|device| device.orchestration));
        } else if self.has_threads {
            let threads = efficiency.threads;
            add(1, "threads", efficiency.openmp.map(|quotients| quotients.parallel));
            add(2, "serial part", threads.map(|threads| threads.serial));
            add(2, "balance", threads.map(|threads| threads.balance));
            add(2, "balance between barriers", threads.map(|threads| threads.barriers));
            add(2, "scheduling", threads.map(|threads| threads.scheduling));
            add(2, "synchronisation", threads.map(|threads| threads.synchronisation));
        }
        lines
    }
}

impl Replay {
    /// The tree of the measured run's efficiencies, depth first, with only the branches that apply. It is empty if the
    /// trace has no time to judge.
    pub fn factors(&self) -> Vec<Factor> {
        let known = |Line { name, depth, value }| Some(Factor { name, depth, value: value? });
        Branches::of([self]).lines(&self.efficiency).into_iter().filter_map(known).collect()
    }
}
