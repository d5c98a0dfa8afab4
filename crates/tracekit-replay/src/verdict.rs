//! What limits a run, or why the trace cannot tell.

use serde::Serialize;
use tracekit_core::devices::DeviceTime;
use tracekit_core::{Activity, Code, Findings, Severity};

use crate::efficiency::ratio;
use crate::measure::{Run, ThreadTimes};
use crate::{DeviceEfficiency, Efficiency, MpiEfficiency};

/// Above this efficiency, no cause is worth singling out.
pub(crate) const GOOD: f64 = 0.95;

/// Nor is one whose own factor is above this.
const SLIGHT: f64 = 0.97;

/// A smaller share of the run leaves a verdict as it is.
const NOTABLE: f64 = 0.1;

/// What limits a run most.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Limit {
    /// Some ranks have more work than others.
    LoadBalance,
    /// Ranks would wait for each other even on an ideal network.
    Serialisation,
    /// The network, and the library that drives it.
    Transfer,
    /// `MPI_Init` and `MPI_Finalize`.
    StartUp,
    /// Masters work while their other threads have nothing to do.
    SerialPart,
    /// The threads of a parallel region have unequal work.
    ThreadBalance,
    /// Threads wait for locks and each other, or are being scheduled.
    ThreadSynchronisation,
    /// The GPUs are idle or unevenly loaded.
    Device,
    /// Reading and writing files.
    Io,
    /// Nothing much.
    None,
    /// The trace cannot tell.
    Unknown,
}

impl Limit {
    /// The stable name that JSON has, such as `load-balance`.
    pub fn name(self) -> &'static str {
        match self {
            Self::LoadBalance => "load-balance",
            Self::Serialisation => "serialisation",
            Self::Transfer => "transfer",
            Self::StartUp => "start-up",
            Self::SerialPart => "serial-part",
            Self::ThreadBalance => "thread-balance",
            Self::ThreadSynchronisation => "thread-synchronisation",
            Self::Device => "device",
            Self::Io => "io",
            Self::None => "none",
            Self::Unknown => "unknown",
        }
    }
}

impl Serialize for Limit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

type Verdict = (Limit, String);

fn unknown(reason: &str) -> Verdict {
    (Limit::Unknown, format!("The trace cannot tell what limits this run: {reason}."))
}

pub(crate) struct Evidence<'a> {
    pub run: &'a Run,
    pub efficiency: &'a Efficiency,
    /// The factors between ranks, also where there is no MPI.
    pub ranks: MpiEfficiency,
    pub devices: &'a [DeviceTime],
    /// 0 once the start-up is excluded.
    pub startup_share: f64,
    /// The share of the run that passes before the average rank begins.
    pub late_start_share: f64,
    pub lacks_dependencies: bool,
    pub findings: &'a Findings,
}

impl Evidence<'_> {
    pub fn verdict(&self) -> Verdict {
        if self.has(Code::MixedRuns) {
            return unknown("some ranks end before others begin, so it mixes runs or its clocks disagree");
        }
        if self.has(Code::UnknownVocabulary) {
            return unknown("it has no states, and none of its events are known as calls");
        }
        if self.run.lacks_calls {
            return unknown("some ranks record messages but no calls, so their waiting looks like computation");
        }
        let (limit, mut sentence) = match self.efficiency.device {
            Some(device) => self.judge_devices(device),
            None => self.judge_threads(),
        };
        let rests_on_replay = matches!(limit, Limit::Transfer | Limit::Serialisation);
        if rests_on_replay && self.run.lacks_most_messages {
            return unknown("it loses time in MPI, but too few messages are recorded to tell waiting from transfer");
        }
        if let Some(doubt) = self.doubt(rests_on_replay).filter(|_| limit != Limit::Unknown) {
            sentence = format!("{sentence} {doubt}");
        }
        (limit, sentence)
    }

    fn has(&self, code: Code) -> bool {
        self.findings.count(code) > 0
    }

    fn doubt(&self, rests_on_replay: bool) -> Option<&'static str> {
        if Code::ALL.iter().any(|&code| code.severity() == Severity::Error && self.has(code)) {
            Some("That holds only for what is readable of a damaged trace.")
        } else if self.has(Code::AbsentRanks) {
            Some("That holds only for the ranks in the trace, which may have waited for the others.")
        } else if self.has(Code::BurstMode) {
            Some("That rests on bursts alone, as no MPI calls were recorded.")
        } else if rests_on_replay && self.lacks_dependencies {
            Some("The replay lacks some dependencies, so it may take waiting for transfer.")
        } else if rests_on_replay && self.has(Code::ReceiveBeforeSend) {
            Some("The ranks' clocks disagree, so it may take their offsets for waiting.")
        } else if self.late_start_share > NOTABLE && !self.run.initialises {
            Some("The ranks' records begin at different times, and what precedes them counts as lost.")
        } else if self.has(Code::UntracedTime) {
            Some("That holds only for the time that was traced.")
        } else if self.has(Code::UncountedLocation) {
            Some("That leaves out the threads that did nothing.")
        } else {
            None
        }
    }

    /// Causes that the factors would take for something else, if one explains most of the `lost` share of the run.
    fn outside_cause(&self, lost: f64) -> Option<Verdict> {
        let explains = |share: f64| share > lost / 2.0;
        let unknown_share = self.run.unknown_share();
        let flushing = self.run.greatest_share(Activity::Flushing);
        let io = self.run.greatest_share(Activity::Io);
        let launch_share = if self.run.initialises { self.late_start_share } else { 0.0 };
        if self.startup_share > 0.0 && explains(self.startup_share + launch_share) {
            Some(self.startup(launch_share))
        } else if self.late_start_share > NOTABLE && explains(self.late_start_share) {
            let share = percent(self.late_start_share);
            Some(unknown(&format!("the ranks' records begin at different times, on average {share} into it")))
        } else if explains(unknown_share) {
            Some(unknown(&format!("some thread is untraced or has no state for {} of it", percent(unknown_share))))
        } else if explains(flushing) {
            Some(unknown(&format!("the tracer's own work takes up to {} of a thread's time", percent(flushing))))
        } else if explains(io) {
            Some((Limit::Io, format!("I/O limits this run most: files take up to {} of a thread's time.", percent(io))))
        } else {
            None
        }
    }

    fn startup(&self, launch_share: f64) -> Verdict {
        let (in_calls, launch) = (percent(self.startup_share), percent(launch_share));
        let loss = match (self.startup_share > NOTABLE, launch_share > NOTABLE) {
            (true, true) => format!("MPI_Init and MPI_Finalize take {in_calls} and launching the ranks {launch}"),
            (false, true) => format!("the ranks take {launch} to launch"),
            (_, false) => format!("MPI_Init and MPI_Finalize take {in_calls}"),
        };
        let sentence = format!("Start-up limits this run most: {loss}, so exclude that to judge the rest.");
        (Limit::StartUp, sentence)
    }

    fn transfer(&self) -> Verdict {
        let library = if self.run.has_mpi { "the MPI library" } else { "its collectives" };
        let saved = percent(1.0 - self.efficiency.transfer.min(self.ranks.transfer));
        let mut sentence =
            format!("The network and {library} limit this run most: ideal ones would save {saved} of its time.");
        let unmodelled_ns = self.run.counted().map(|thread| thread.unmodelled_ns).max().unwrap_or(0);
        if unmodelled_ns as f64 > (1.0 - self.ranks.transfer) * self.run.measured_ns() as f64 / 2.0 {
            sentence += " Most of that is in calls such as MPI_Comm_split, and may be waiting for other ranks.";
        }
        (Limit::Transfer, sentence)
    }

    /// A host that waits for a busy GPU is no fault, so only the GPUs' losses count.
    fn judge_devices(&self, device: DeviceEfficiency) -> Verdict {
        let computing = percent(device.parallel);
        if device.parallel >= GOOD {
            return (Limit::None, format!("Little limits this run: its GPUs compute {computing} of the time."));
        }
        let lost = 1.0 - device.parallel;
        if let Some(verdict) = self.outside_cause(lost) {
            return verdict;
        }
        if self.run.communicates && 1.0 - self.efficiency.transfer > lost / 2.0 {
            return self.transfer();
        }
        let mean_share = |time_ns: fn(&DeviceTime) -> u64| {
            let total_ns: f64 = self.devices.iter().map(|device| time_ns(device) as f64).sum();
            ratio(total_ns / self.devices.len() as f64, self.run.measured_ns() as f64).min(1.0)
        };
        let in_collectives = mean_share(|time| time.collective_ns - time.overlap_ns);
        let in_copies = mean_share(|time| time.busy_ns - time.kernel_ns);
        let idle = 1.0 - mean_share(|time| time.busy_ns);
        let is_uneven = device.load_balance <= device.communication.min(device.orchestration);
        if !is_uneven && in_collectives > lost / 2.0 {
            let sentence = format!(
                "Serialisation limits this run most: the GPUs spend {} of the time in collectives alone, and an ideal \
                 network would save little of it.",
                percent(in_collectives)
            );
            return (Limit::Serialisation, sentence);
        }

        let mut clauses = vec![format!("they compute {computing} of the time")];
        for (doing, share) in [("only copy for", in_copies), ("are only in collectives for", in_collectives)] {
            clauses.extend((share > lost * NOTABLE).then(|| format!("{doing} {}", percent(share))));
        }
        let mut sentence = format!(
            "The use of the GPUs limits this run most: {}, and are idle for {}.",
            clauses.join(", "),
            percent(idle)
        );
        if device.load_balance < 1.0 - NOTABLE || is_uneven {
            sentence += &format!(" The average one computes {} as long as the busiest.", percent(device.load_balance));
        }
        (Limit::Device, sentence)
    }

    fn judge_threads(&self) -> Verdict {
        let Efficiency { parallel, load_balance, serialisation, transfer, openmp, .. } = *self.efficiency;
        if parallel >= GOOD {
            let sentence = format!("Little limits this run: {} of its time is useful computation.", percent(parallel));
            return (Limit::None, sentence);
        }
        if let Some(verdict) = self.outside_cause(1.0 - parallel) {
            return verdict;
        }
        let (load_balance, serialisation, transfer, threads) = match openmp {
            Some(openmp) => (self.ranks.load_balance, self.ranks.serialisation, self.ranks.transfer, openmp.parallel),
            None => (load_balance, serialisation, transfer, 1.0),
        };
        // Without calls, the replay cannot split what the busiest rank loses.
        let serialisation = if self.run.communicates { serialisation } else { serialisation * transfer };
        let worst = load_balance.min(serialisation).min(transfer).min(threads);
        let lost = percent(1.0 - worst);
        if worst >= SLIGHT {
            let useful = percent(parallel);
            let sentence =
                format!("Little limits this run: {useful} of its time is useful, and no cause costs over {lost}.");
            (Limit::None, sentence)
        } else if worst == threads {
            self.judge_teams(threads)
        } else if worst == load_balance {
            let kept = percent(worst);
            let sentence = format!(
                "Load imbalance limits this run most: the average rank computes {kept} as long as the busiest."
            );
            (Limit::LoadBalance, sentence)
        } else if self.has(Code::BurstMode) {
            unknown(&format!("the busiest rank is outside its bursts {lost} of the time, and no calls say why"))
        } else if let Some(verdict) = self.waits_within_ranks(1.0 - worst).filter(|_| worst != transfer) {
            verdict
        } else if !self.run.communicates {
            unknown(&format!("even its busiest process is idle for {lost} of the time, and no calls say why"))
        } else if worst == transfer {
            self.transfer()
        } else {
            let sentence = format!(
                "Serialisation limits this run most: even on an ideal network, the busiest rank would wait {lost} of \
                 the time."
            );
            (Limit::Serialisation, sentence)
        }
    }

    /// For ranks that wait for files, or for GPUs or threads that the trace does not hold.
    fn waits_within_ranks(&self, lost: f64) -> Option<Verdict> {
        let share = |activity| self.run.greatest_share(activity);
        let offloading = share(Activity::DeviceWait) + share(Activity::Offloading);
        let synchronising = share(Activity::ThreadSynchronisation) + share(Activity::ThreadManagement);
        if offloading > lost / 2.0 {
            let share = percent(offloading.min(1.0));
            Some(unknown(&format!("calls to GPUs take up to {share} of a host's time, and no kernels are recorded")))
        } else if synchronising > lost / 2.0 {
            Some(thread_synchronisation(synchronising.min(1.0)))
        } else {
            self.outside_cause(lost)
        }
    }

    /// Splits what the threads lose outside MPI, of which they use the share `used`.
    fn judge_teams(&self, used: f64) -> Verdict {
        let total = |time: fn(&ThreadTimes) -> u64| self.run.counted().map(|thread| time(thread) as f64).sum::<f64>();
        let threads = self.run.counted().count() as f64;
        let outside_mpi_ns = self.ranks.parallel * threads * self.run.measured_ns() as f64;
        let share = |ns: f64| ratio(ns, outside_mpi_ns).min(1.0 - used);
        let serial = share(self.run.team_losses.serial_ns as f64);
        let queueing = share(total(|thread| thread.queueing_ns));
        // A thread that queues also computes less than the others, which is not imbalance.
        let imbalance =
            share(self.run.team_losses.imbalance_between_barriers_ns as f64).min(1.0 - used - serial - queueing);
        let waiting = share(total(|thread| {
            thread.time_in(Activity::ThreadSynchronisation) + thread.time_in(Activity::ThreadManagement)
        }));
        let rest = 1.0 - used - serial - imbalance.max(0.0);
        if serial >= imbalance.max(rest) {
            let sentence = format!(
                "The serial part limits this run most: threads lose {} of their time while one works alone.",
                percent(serial)
            );
            (Limit::SerialPart, sentence)
        } else if imbalance >= rest {
            let sentence = format!(
                "Imbalance between threads limits this run most: they lose {} of their time to the busiest of their \
                 team.",
                percent(imbalance)
            );
            (Limit::ThreadBalance, sentence)
        } else if waiting > rest / 2.0 {
            thread_synchronisation(rest.min(waiting))
        } else {
            let idle =
                || unknown(&format!("its threads are idle for {} of the time, and no calls say why", percent(rest)));
            self.waits_within_ranks(rest).unwrap_or_else(idle)
        }
    }
}

fn thread_synchronisation(share: f64) -> Verdict {
    let sentence = format!(
        "Synchronising threads limits this run most: locks, waits and scheduling take {} of their time.",
        percent(share)
    );
    (Limit::ThreadSynchronisation, sentence)
}
