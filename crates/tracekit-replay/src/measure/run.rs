//! The measured run as a whole: when it began and ended, which threads count, and what the trace cannot tell.

use tracekit_core::spool::{Fields, Record, Sorted, Words};
use tracekit_core::{
    Activity, Code, DeclaredEnd, Definitions, Findings, LocationId, Participation, Position, Process, Result, Timeline,
};

use super::ThreadTimes;
use super::stopwatch::Work;
use crate::hybrid::TeamLosses;

/// One part in this many of a run is taken for the tracer's slack, and needs no finding.
const SLACK: u64 = 20;

/// Tracing goes off or on again, on some master.
pub(crate) struct Untraced {
    pub time: u64,
    pub begins: bool,
}

impl Record for Untraced {
    fn pack(&self, words: &mut Words) {
        Fields { key: self.time, kind: self.begins.into(), small: 0, words: [] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, .. } = Fields::<0>::read(record);
        Self { time: key, begins: kind != 0 }
    }
}

pub(crate) struct Run {
    /// By location.
    pub threads: Vec<ThreadTimes>,
    /// The start of a window, or else the first event.
    pub origin_ns: u64,
    pub end_ns: u64,
    /// In between, the time in which no rank was traced.
    pub untraced_ns: u64,
    pub team_losses: TeamLosses,
    pub has_mpi: bool,
    /// Whether the trace holds a call of `MPI_Init`.
    pub initialises: bool,
    /// Whether it has MPI, or the collectives of another library.
    pub communicates: bool,
    /// How many are replayed.
    pub messages: u64,
    pub lacks_most_messages: bool,
    /// Whether some master communicates and has neither calls nor states, so that its waiting looks like work.
    pub lacks_calls: bool,
}

impl Run {
    pub fn new(
        timeline: &Timeline,
        mut threads: Vec<ThreadTimes>,
        untraced: &Sorted<Untraced>,
        findings: &mut Findings,
    ) -> Result<Self> {
        let definitions = timeline.definitions();
        choose_counted(definitions, &mut threads, findings);
        let (origin_ns, end_ns) = bounds(timeline, &threads, findings);
        let is_traced = |process: &&Process| threads[process.master().index()].is_counted;
        let untraced_ns = untraced_everywhere(untraced, definitions.processes.iter().filter(is_traced).count())?;
        let run = Self {
            threads,
            origin_ns,
            end_ns,
            untraced_ns,
            team_losses: TeamLosses::default(),
            has_mpi: false,
            initialises: false,
            communicates: false,
            messages: 0,
            lacks_most_messages: false,
            lacks_calls: false,
        };
        run.report_gaps(findings);
        run.report_mixed_runs(definitions, findings);
        Ok(run)
    }

    pub fn measured_ns(&self) -> u64 {
        (self.end_ns - self.origin_ns).saturating_sub(self.untraced_ns)
    }

    pub fn of(&self, process: &Process) -> &[ThreadTimes] {
        &self.threads[process.locations.start as usize..process.locations.end as usize]
    }

    pub fn counted(&self) -> impl Iterator<Item = &ThreadTimes> + Clone {
        self.threads.iter().filter(|thread| thread.is_counted)
    }

    /// A rank's time outside MPI. It goes on while any thread does, and the thread that is longest in MPI holds it up.
    pub fn outside_mpi_ns(&self, process: &Process) -> u64 {
        let counted = || self.of(process).iter().filter(|thread| thread.is_counted);
        let greatest = |time: fn(&ThreadTimes) -> u64| counted().map(time).max().unwrap_or(0);
        let span_ns = greatest(|thread| thread.end_ns).saturating_sub(self.origin_ns + self.untraced_ns);
        span_ns.saturating_sub(greatest(|thread| thread.in_calls_ns)).max(greatest(ThreadTimes::useful_ns))
    }

    /// A thread's time by activity, which adds up to the run's. It is idle before it begins and after it ends.
    pub fn activities(&self, thread: &ThreadTimes) -> [u64; Activity::ALL.len()] {
        let mut times = thread.activities;
        times[Activity::Idle as usize] = 0;
        times[Activity::Untraced as usize] = thread.time_in(Activity::Untraced).saturating_sub(self.untraced_ns);
        // A worker may go on while no master is traced, so that more than the run's time is accounted for.
        let mut left_ns = self.measured_ns();
        for time in &mut times {
            *time = left_ns.min(*time);
            left_ns -= *time;
        }
        times[Activity::Idle as usize] = left_ns;
        times
    }

    /// The greatest share of the run that any thread spends in an activity.
    pub fn greatest_share(&self, activity: Activity) -> f64 {
        let greatest_ns = self.counted().map(|thread| self.activities(thread)[activity as usize]).max();
        greatest_ns.unwrap_or(0) as f64 / self.measured_ns().max(1) as f64
    }

    /// The greatest share of the run of which some thread's doings are not known.
    pub fn unknown_share(&self) -> f64 {
        let stateless_ns = self.counted().map(|thread| thread.stateless_ns).max().unwrap_or(0);
        let stateless = stateless_ns as f64 / self.measured_ns().max(1) as f64;
        stateless.max(self.greatest_share(Activity::Untraced)).min(1.0)
    }

    /// The share of the run that passes before the average rank begins.
    pub fn late_start_share(&self, definitions: &Definitions) -> f64 {
        let began_ns = |process| self.of(process).iter().filter_map(|thread| thread.began_ns).min();
        let delays =
            definitions.processes.iter().filter_map(began_ns).map(|ns| ns.saturating_sub(self.origin_ns) as f64);
        let total_ns = delays.clone().count() as f64 * self.measured_ns() as f64;
        (delays.fold(0.0, |sum, ns| sum + ns) / total_ns.max(1.0)).min(1.0)
    }

    pub fn work(&self) -> Work {
        let mut work = Work::default();
        for thread in self.counted() {
            work.instructions.merge(thread.work.instructions);
            work.cycles.merge(thread.work.cycles);
        }
        work
    }

    fn report_gaps(&self, findings: &mut Findings) {
        if self.untraced_ns > 0 {
            let detail = format!("no rank was traced for {} ns, which are left out", self.untraced_ns);
            findings.note(Code::UntracedTime, &detail, Position::Trace);
        }
        let slack_ns = self.measured_ns() / SLACK;
        for thread in self.counted() {
            if self.activities(thread)[Activity::Untraced as usize] > 0 {
                findings.note(Code::UntracedTime, "a thread was untraced while others ran", Position::Trace);
            }
            if thread.stateless_ns > slack_ns {
                findings.note(Code::UntracedTime, "a rank goes on without states", Position::Trace);
            }
        }
    }

    /// Looks for a stretch in which some ranks are over and the others have yet to begin.
    fn report_mixed_runs(&self, definitions: &Definitions, findings: &mut Findings) {
        let span = |process: &Process| {
            let counted = || self.of(process).iter().filter(|thread| thread.is_counted);
            let began_ns = counted().filter_map(|thread| thread.began_ns).min()?;
            Some((began_ns, counted().map(|thread| thread.end_ns).fold(began_ns, u64::max)))
        };
        let mut spans: Vec<(u64, u64)> = definitions.processes.iter().filter_map(span).collect();
        spans.sort_unstable();
        let mut over = spans.first().map_or(0, |&(_, last)| last);
        for (earlier, &(first, last)) in spans.iter().enumerate() {
            if first.saturating_sub(over) > (self.end_ns - self.origin_ns) / SLACK {
                let detail = format!("{earlier} of {} end {} ns before the next begins", spans.len(), first - over);
                return findings.note(Code::MixedRuns, &detail, Position::Trace);
            }
            over = over.max(last);
        }
    }
}

fn choose_counted(definitions: &Definitions, threads: &mut [ThreadTimes], findings: &mut Findings) {
    let has_events = threads.iter().any(|thread| thread.lifetime.is_some());
    for ((id, location), thread) in (0..).zip(&definitions.locations).zip(threads) {
        let participation = thread.participation();
        thread.is_counted = participation.is_counted(location);
        let would_count = Participation { computes: true, ..participation }.is_counted(location);
        let is_missed = would_count && !thread.is_counted && !participation.is_helper(location);
        if is_missed && has_events && definitions.is_selected(location.rank) {
            let time = thread.lifetime.map_or(definitions.start_ns, |lifetime| lifetime.first);
            findings.note(Code::UncountedLocation, "", Position::Event(LocationId(id), time));
        }
    }
}

/// When the run begins and ends. Time without events at either side would be blamed on the network.
fn bounds(timeline: &Timeline, threads: &[ThreadTimes], findings: &mut Findings) -> (u64, u64) {
    let definitions = timeline.definitions();
    let lifetimes = || threads.iter().filter_map(|thread| thread.lifetime);
    let Some(first) = lifetimes().map(|lifetime| lifetime.first).min() else {
        return (definitions.start_ns, definitions.start_ns);
    };
    let last = lifetimes().map(|lifetime| lifetime.last).fold(first, u64::max);
    // A cut or a conversion may fill the time before the run with states in which nothing happens.
    let began = threads.iter().filter_map(|thread| thread.began_ns).min().unwrap_or(first);
    let first = if began - first > (last - first) / SLACK { began } else { first };
    let origin_ns = if definitions.start_ns > 0 { definitions.start_ns } else { first };
    if origin_ns - definitions.start_ns > last - origin_ns {
        let detail = format!("the first event is {origin_ns} ns after the clock's zero, and the run begins there");
        findings.note(Code::UntracedTime, &detail, Position::Trace);
    }

    match timeline.declared_end(origin_ns, last) {
        DeclaredEnd::Near(end_ns) => return (origin_ns, end_ns),
        DeclaredEnd::AfterStates(declared_ns) => {
            let detail =
                format!("all states stop {} ns before the declared end, which are left out", declared_ns - last);
            findings.note(Code::UntracedTime, &detail, Position::Trace);
        }
        DeclaredEnd::Doubtful => {
            let detail = "the run ends at its last event, as the declared end is more than 5% later";
            findings.note(Code::Assumption, detail, Position::Trace);
        }
    }
    (origin_ns, last)
}

/// For how long all of the `masters` were untraced at once.
fn untraced_everywhere(changes: &Sorted<Untraced>, masters: usize) -> Result<u64> {
    let mut untraced = 0;
    let mut since = 0;
    let mut total_ns = 0;
    changes.for_each(0, |Untraced { time, begins }| {
        if untraced >= masters.max(1) {
            total_ns += time - since;
        }
        since = time;
        untraced = if begins { untraced + 1 } else { untraced.saturating_sub(1) };
        Ok(())
    })?;
    Ok(total_ns)
}
