//! What the threads of a rank lose to serial code and to imbalance, as in BasicAnalysis' model of OpenMP.

use tracekit_core::Activity;

use crate::measure::ThreadTimes;

/// Each is a sum over threads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TeamLosses {
    /// What the workers miss while their master computes alone.
    pub serial_ns: u128,
    /// What they miss while it is in MPI alone.
    pub serial_mpi_ns: u128,
    /// In each parallel region, the busiest thread's useful time less the thread's own.
    pub imbalance_ns: u128,
    /// The same from each barrier to the next. It is greater where threads take turns to be the busiest.
    pub imbalance_between_barriers_ns: u128,
}

impl TeamLosses {
    pub fn merge(&mut self, other: Self) {
        self.serial_ns += other.serial_ns;
        self.serial_mpi_ns += other.serial_mpi_ns;
        self.imbalance_ns += other.imbalance_ns;
        self.imbalance_between_barriers_ns += other.imbalance_between_barriers_ns;
    }
}

#[derive(Clone, Copy)]
struct Thread {
    is_counted: bool,
    activity: Activity,
    since: u64,
    /// In the current serial or parallel phase.
    useful_ns: u64,
    mpi_ns: u64,
    /// How much of the useful time precedes the phase's latest barrier.
    before_barrier_ns: u64,
}

impl Thread {
    fn advance(&mut self, time: u64) {
        let elapsed = time.saturating_sub(self.since);
        self.since = time;
        match self.activity {
            Activity::Computing => self.useful_ns += elapsed,
            Activity::Communicating => self.mpi_ns += elapsed,
            _ => {}
        }
    }
}

/// Follows one rank through its serial and parallel phases.
pub(super) struct Teams {
    threads: Vec<Thread>,
    /// Where the trace has no teams, a parallel phase lasts as long as any worker is not idle.
    has_teams: bool,
    /// How many teams, or else such workers, there are now.
    open: u64,
    now: u64,
    losses: TeamLosses,
}

impl Teams {
    pub fn new(threads: &[ThreadTimes], has_teams: bool) -> Self {
        let thread = |times: &ThreadTimes| Thread {
            is_counted: times.is_counted,
            activity: Activity::Idle,
            since: 0,
            useful_ns: 0,
            mpi_ns: 0,
            before_barrier_ns: 0,
        };
        Self {
            threads: threads.iter().map(thread).collect(),
            has_teams,
            open: 0,
            now: 0,
            losses: TeamLosses::default(),
        }
    }

    pub fn turn(&mut self, index: usize, time: u64, activity: Activity) {
        self.now = time;
        let thread = &mut self.threads[index];
        thread.advance(time);
        let was_idle = std::mem::replace(&mut thread.activity, activity) == Activity::Idle;
        if self.has_teams || index == 0 || !thread.is_counted {
            return;
        }
        match (was_idle, activity == Activity::Idle) {
            (true, false) => self.begin(time),
            (false, true) => self.end(time),
            _ => {}
        }
    }

    pub fn begin(&mut self, time: u64) {
        if self.open == 0 {
            self.end_phase(time);
        }
        self.open += 1;
    }

    pub fn end(&mut self, time: u64) {
        if self.open == 1 {
            self.end_phase(time);
        }
        self.open = self.open.saturating_sub(1);
    }

    pub fn pass_barrier(&mut self, time: u64) {
        // The barrier of a nested team does not hold the other threads.
        if self.open == 1 || self.open > 1 && !self.has_teams {
            self.end_stretch(time);
        }
    }

    pub fn finish(mut self) -> TeamLosses {
        self.end_phase(self.now);
        self.losses
    }

    fn counted(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| thread.is_counted)
    }

    /// How much less than the busiest all threads together have worked.
    fn shortfall_ns(&self, work_ns: fn(&Thread) -> u64) -> u128 {
        let busiest_ns = self.counted().map(work_ns).max().unwrap_or(0);
        self.counted().map(|thread| u128::from(busiest_ns - work_ns(thread))).sum()
    }

    /// Ends the part of a parallel phase that began at its latest barrier.
    fn end_stretch(&mut self, time: u64) {
        self.threads.iter_mut().for_each(|thread| thread.advance(time));
        self.losses.imbalance_between_barriers_ns += self.shortfall_ns(|it| it.useful_ns - it.before_barrier_ns);
        self.threads.iter_mut().for_each(|thread| thread.before_barrier_ns = thread.useful_ns);
    }

    fn end_phase(&mut self, time: u64) {
        if self.open > 0 {
            self.end_stretch(time);
            self.losses.imbalance_ns += self.shortfall_ns(|thread| thread.useful_ns);
        } else {
            self.threads.iter_mut().for_each(|thread| thread.advance(time));
            let workers = self.counted().count().saturating_sub(1) as u128;
            self.losses.serial_ns += self.shortfall_ns(|thread| thread.useful_ns);
            self.losses.serial_mpi_ns += workers * self.threads.first().map_or(0, |master| u128::from(master.mpi_ns));
        }
        for thread in &mut self.threads {
            *thread = Thread { useful_ns: 0, mpi_ns: 0, before_barrier_ns: 0, ..*thread };
        }
    }
}
