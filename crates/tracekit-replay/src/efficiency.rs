//! The POP efficiencies.

use serde::Serialize;

/// Above this parallel efficiency, no cause is worth singling out.
const GOOD: f64 = 0.95;

/// The POP efficiencies of a run, each from 0 to 1.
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
    /// MPI's share of the above, if some rank has several threads.
    pub mpi: Option<MpiEfficiency>,
    /// What MPI does not explain, if some rank has several threads.
    pub openmp: Option<OpenMpEfficiency>,
}

/// The factors of [`Efficiency`], taking all the time that a master thread spends outside MPI as useful.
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

/// Each factor of [`Efficiency`], divided by that of [`MpiEfficiency`]. A quotient can exceed 1.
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

/// What was measured on one rank.
#[derive(Clone, Debug, Default)]
pub(crate) struct RankTimes {
    /// The CPU threads that were traced.
    pub threads: u32,
    /// Summed over those threads.
    pub useful_ns: u128,
    pub busiest_thread_ns: u64,
    pub master_useful_ns: u64,
    pub outside_mpi_ns: u64,
    /// In `MPI_Init` and `MPI_Finalize`.
    pub startup_ns: u64,
}

impl RankTimes {
    pub fn of_thread(useful_ns: u64) -> Self {
        Self { threads: 1, useful_ns: useful_ns.into(), busiest_thread_ns: useful_ns, ..Self::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.threads += other.threads;
        self.useful_ns += other.useful_ns;
        self.busiest_thread_ns = self.busiest_thread_ns.max(other.busiest_thread_ns);
        self.master_useful_ns += other.master_useful_ns;
        self.outside_mpi_ns += other.outside_mpi_ns;
        self.startup_ns += other.startup_ns;
    }
}

/// Nothing is lost of nothing.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}

/// The five factors, from the mean and the greatest of some useful time.
fn factors(mean: f64, greatest: u64, ideal_ns: u64, measured_ns: u64) -> MpiEfficiency {
    // A collective that is replayed as a barrier can make the ideal run the slower one.
    let measured = measured_ns.max(greatest);
    let [ideal, greatest, measured] = [ideal_ns.clamp(greatest, measured), greatest, measured].map(|ns| ns as f64);
    MpiEfficiency {
        parallel: ratio(mean, measured),
        load_balance: ratio(mean, greatest),
        communication: ratio(greatest, measured),
        serialisation: ratio(greatest, ideal),
        transfer: ratio(ideal, measured),
    }
}

impl Efficiency {
    pub(crate) fn new(ranks: &[RankTimes], ideal_ns: u64, measured_ns: u64) -> Self {
        let traced = || ranks.iter().filter(|rank| rank.threads > 0);
        let threads = traced().map(|rank| f64::from(rank.threads)).sum::<f64>().max(1.0);
        let over = |total: fn(&RankTimes) -> u128, greatest: fn(&RankTimes) -> u64| {
            let mean = traced().map(total).sum::<u128>() as f64 / threads;
            factors(mean, traced().map(greatest).max().unwrap_or(0), ideal_ns, measured_ns)
        };
        let all = over(|rank| rank.useful_ns, |rank| rank.busiest_thread_ns);
        let mpi = traced().any(|rank| rank.threads > 1).then(|| {
            over(|rank| u128::from(rank.outside_mpi_ns) * u128::from(rank.threads), |rank| rank.outside_mpi_ns)
        });
        let openmp = mpi.map(|mpi| OpenMpEfficiency {
            parallel: ratio(all.parallel, mpi.parallel),
            load_balance: ratio(all.load_balance, mpi.load_balance),
            communication: ratio(all.communication, mpi.communication),
        });
        let MpiEfficiency { parallel, load_balance, communication, serialisation, transfer } = all;
        Self { parallel, load_balance, communication, serialisation, transfer, mpi, openmp }
    }

    /// One sentence on what limits the run. There is no `startup_share` once the start-up is excluded.
    pub(crate) fn verdict(&self, startup_share: Option<f64>, has_mpi: bool) -> String {
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        if self.parallel >= GOOD {
            return format!("Little limits this run: {} of its time is useful computation.", percent(self.parallel));
        }
        if let Some(startup_share) = startup_share.filter(|&share| share > (1.0 - self.parallel) / 2.0) {
            return format!(
                "Start-up limits this run most: MPI_Init and MPI_Finalize take {}, so exclude them to judge the rest.",
                percent(startup_share)
            );
        }
        let Self { load_balance, serialisation, transfer, .. } = *self;
        let [load_balance, serialisation, transfer] = self
            .mpi
            .map_or([load_balance, serialisation, transfer], |mpi| [mpi.load_balance, mpi.serialisation, mpi.transfer]);
        let threads = self.openmp.map_or(1.0, |openmp| openmp.parallel);
        let worst = load_balance.min(serialisation).min(transfer).min(threads);
        let (kept, lost) = (percent(worst), percent(1.0 - worst));
        if worst == threads {
            format!("The threads limit this run most: outside MPI they are idle or synchronising {lost} of the time.")
        } else if worst == load_balance {
            format!("Load imbalance limits this run most: the average rank computes {kept} as long as the busiest.")
        } else if !has_mpi {
            format!(
                "This run has no MPI calls, and is idle or untraced for {} of its time.",
                percent(1.0 - self.parallel)
            )
        } else if worst == transfer {
            format!("The network and the MPI library limit this run most: ideal ones would save {lost} of its time.")
        } else {
            format!(
                "Serialisation limits this run most: even on an ideal network, the busiest rank would wait {lost} of \
                 the time."
            )
        }
    }
}
