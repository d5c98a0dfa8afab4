//! The POP efficiencies.

use serde::Serialize;
use tracekit_core::devices::DeviceTime;
use tracekit_core::{Activity, Definitions};

use crate::measure::{Run, ThreadTimes};

/// The POP efficiencies of a run, each from 0 to 1. All are 0 if the trace has no time to judge.
///
/// `parallel = load_balance * communication`, and `communication = serialisation * transfer`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// The threads' mean useful time, over the measured runtime.
    pub parallel: f64,
    /// The mean useful time, over the greatest.
    pub load_balance: f64,
    /// The greatest useful time, over the measured runtime.
    pub communication: f64,
    /// The greatest useful time, over the runtime on an ideal network.
    pub serialisation: f64,
    /// The runtime on an ideal network, over the measured one.
    pub transfer: f64,
    /// MPI's share of the above, if the ranks communicate and some have several threads or a GPU.
    pub mpi: Option<MpiEfficiency>,
    /// What MPI does not explain, if some rank has several threads of any kind.
    pub openmp: Option<OpenMpEfficiency>,
    /// Why the threads are not useful, if some rank has several.
    pub threads: Option<ThreadEfficiency>,
    /// The share of the hosts' time outside MPI that is useful, if the run has kernels.
    pub offload: Option<f64>,
    /// How well the GPUs are used, if the run has kernels.
    pub device: Option<DeviceEfficiency>,
}

/// The factors of [`Efficiency`], taking all the time that a rank spends outside MPI as useful.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MpiEfficiency {
    /// The mean time outside MPI, over the measured runtime.
    pub parallel: f64,
    /// The mean time outside MPI, over the greatest.
    pub load_balance: f64,
    /// The greatest time outside MPI, over the measured runtime.
    pub communication: f64,
    /// The greatest time outside MPI, over the runtime on an ideal network.
    pub serialisation: f64,
    /// The runtime on an ideal network, over the measured one.
    pub transfer: f64,
}

/// Each factor of [`Efficiency`], divided by that of [`MpiEfficiency`]. The last two quotients can exceed 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OpenMpEfficiency {
    /// The share of the time outside MPI that the threads use.
    pub parallel: f64,
    /// How evenly the threads of a rank are loaded. Serial sections lower it.
    pub load_balance: f64,
    /// What synchronising the threads leaves.
    pub communication: f64,
}

/// POP's model of threads. Each factor is what remains after one more kind of loss.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ThreadEfficiency {
    /// Low when masters work alone.
    pub serial: f64,
    /// Low when the threads of a parallel region have unequal work.
    pub balance: f64,
    /// Low when forking, joining and handing out work take the time.
    pub scheduling: f64,
    /// Low when their work is unequal between the barriers of a region, although it evens out over the whole.
    pub barriers: f64,
    /// Low when threads queue for locks, critical sections and conditions.
    pub synchronisation: f64,
}

/// POP's model of GPUs: `parallel` is the product of the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceEfficiency {
    /// The mean time in which a GPU computes, over the measured runtime.
    pub parallel: f64,
    /// That mean, over the greatest.
    pub load_balance: f64,
    /// The greatest time computing, over the greatest with copies and collectives.
    pub communication: f64,
    /// The greatest time with copies and collectives, over the measured runtime.
    pub orchestration: f64,
}

/// 0/0 counts as 1.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}

impl MpiEfficiency {
    /// The five factors, from the useful time of each thread.
    fn new(useful: impl Iterator<Item = f64> + Clone, ideal_ns: u64, runtime_ns: u64) -> Self {
        let mean = useful.clone().sum::<f64>() / useful.clone().count().max(1) as f64;
        let greatest = useful.fold(0.0, f64::max);
        // A collective that is replayed as a barrier can make the ideal run the slower one.
        let runtime = greatest.max(runtime_ns as f64);
        let ideal = (ideal_ns as f64).clamp(greatest, runtime);
        Self {
            parallel: ratio(mean, runtime),
            load_balance: ratio(mean, greatest).min(1.0),
            communication: ratio(greatest, runtime),
            serialisation: ratio(greatest, ideal),
            transfer: ratio(ideal, runtime),
        }
    }

    /// Each rank weighs as much as it has threads.
    pub(crate) fn of_ranks(definitions: &Definitions, run: &Run, ideal_ns: u64) -> Self {
        let by_thread = definitions.processes.iter().flat_map(|process| {
            let threads = run.of(process).iter().filter(|thread| thread.is_counted).count();
            std::iter::repeat_n(run.outside_mpi_ns(process) as f64, threads)
        });
        Self::new(by_thread, ideal_ns, run.measured_ns())
    }
}

impl ThreadEfficiency {
    fn new(run: &Run) -> Self {
        let total = |time: &dyn Fn(&ThreadTimes) -> u64| run.counted().map(|thread| time(thread) as f64).sum::<f64>();
        let losses = run.team_losses;
        let active = total(&|thread| thread.useful_ns() + thread.time_in(Activity::Communicating));
        let with_serial = active + (losses.serial_ns + losses.serial_mpi_ns) as f64;
        let with_imbalance = with_serial + losses.imbalance_ns as f64;
        let with_scheduling = with_imbalance + total(&|thread| thread.time_in(Activity::ThreadManagement));
        let with_barriers = with_scheduling + (losses.imbalance_between_barriers_ns - losses.imbalance_ns) as f64;
        let with_queueing = with_barriers + total(&|thread| thread.queueing_ns);
        Self {
            serial: ratio(active, with_serial),
            balance: ratio(with_serial, with_imbalance),
            scheduling: ratio(with_imbalance, with_scheduling),
            barriers: ratio(with_scheduling, with_barriers),
            synchronisation: ratio(with_barriers, with_queueing),
        }
    }
}

impl DeviceEfficiency {
    fn new(devices: &[DeviceTime], measured_ns: u64) -> Self {
        let computing = || devices.iter().map(|device| device.computing_ns as f64);
        let mean = computing().sum::<f64>() / devices.len() as f64;
        let most_computing = computing().fold(0.0, f64::max);
        let most_busy = devices.iter().map(|device| device.busy_ns as f64).fold(0.0, f64::max);
        let runtime = most_busy.max(measured_ns as f64);
        Self {
            parallel: ratio(mean, runtime),
            load_balance: ratio(mean, most_computing).min(1.0),
            communication: ratio(most_computing, most_busy),
            orchestration: ratio(most_busy, runtime),
        }
    }
}

impl Efficiency {
    pub(crate) const UNKNOWN: Self = Self::without_branches(MpiEfficiency {
        parallel: 0.0,
        load_balance: 0.0,
        communication: 0.0,
        serialisation: 0.0,
        transfer: 0.0,
    });

    const fn without_branches(factors: MpiEfficiency) -> Self {
        let MpiEfficiency { parallel, load_balance, communication, serialisation, transfer } = factors;
        Self {
            parallel,
            load_balance,
            communication,
            serialisation,
            transfer,
            mpi: None,
            openmp: None,
            threads: None,
            offload: None,
            device: None,
        }
    }

    /// The five factors of a run in which all time outside MPI could be useful.
    pub(crate) fn as_mpi(&self) -> MpiEfficiency {
        let Self { parallel, load_balance, communication, serialisation, transfer, .. } = *self;
        MpiEfficiency { parallel, load_balance, communication, serialisation, transfer }
    }

    /// The five factors alone, from the useful time of each thread.
    pub(crate) fn of_useful(useful: impl Iterator<Item = f64> + Clone, ideal_ns: u64, runtime_ns: u64) -> Self {
        Self::without_branches(MpiEfficiency::new(useful, ideal_ns, runtime_ns))
    }

    pub(crate) fn of_run(definitions: &Definitions, run: &Run, devices: &[DeviceTime], ideal_ns: u64) -> Self {
        let all = Self::of_useful(run.counted().map(|thread| thread.useful_ns() as f64), ideal_ns, run.measured_ns());
        let ranks = MpiEfficiency::of_ranks(definitions, run, ideal_ns);
        let mut threads_by_rank =
            definitions.processes.iter().map(|process| run.of(process).iter().filter(|it| it.is_counted).count());
        let has_threads = threads_by_rank.any(|threads| threads > 1);
        let has_kernels = devices.iter().any(|device| device.kernel_ns > 0);
        let outside_mpi = ratio(all.parallel, ranks.parallel).min(1.0);
        Self {
            mpi: (run.communicates && (has_threads || has_kernels)).then_some(ranks),
            openmp: has_threads.then(|| OpenMpEfficiency {
                parallel: outside_mpi,
                load_balance: ratio(all.load_balance, ranks.load_balance),
                communication: ratio(all.communication, ranks.communication),
            }),
            threads: has_threads.then(|| ThreadEfficiency::new(run)),
            offload: has_kernels.then_some(outside_mpi),
            device: has_kernels.then(|| DeviceEfficiency::new(devices, run.measured_ns())),
            ..all
        }
    }
}
