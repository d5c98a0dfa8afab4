//! Adds up one location's time by activity, and its counters over the useful time.

use tracekit_core::counters::{Count, CounterReader, Counters};
use tracekit_core::spool::Writer;
use tracekit_core::walker::{CallStack, Lifetime, Step, Walker};
use tracekit_core::{
    Activity, Definitions, EventKind, Findings, LocationId, LocationKind, Participation, RegionRole, Result, Samples,
};

use super::{Untraced, is_pause};

/// What was measured on one location.
#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadTimes {
    pub lifetime: Option<Lifetime>,
    /// When it first does anything.
    pub began_ns: Option<u64>,
    /// By [`Activity`], within the lifetime.
    pub activities: [u64; Activity::ALL.len()],
    /// Waiting for a lock, a condition or its turn, and not for a whole team.
    pub queueing_ns: u64,
    /// How long a master has no state, in a trace that has states.
    pub stateless_ns: u64,
    pub work: Work,
    pub has_calls: bool,
    /// Whether the efficiencies are taken over it.
    pub is_counted: bool,
    /// When its tape ends.
    pub end_ns: u64,
    /// In MPI, or in another library's collectives.
    pub in_calls_ns: u64,
    pub calls_library: bool,
    /// In `MPI_Init` and `MPI_Finalize`.
    pub startup_ns: u64,
    /// In calls such as `MPI_Comm_split`.
    pub unmodelled_ns: u64,
    /// How much longer it computes in a what-if; negative if shorter.
    pub added_ns: f64,
}

impl ThreadTimes {
    pub fn time_in(&self, activity: Activity) -> u64 {
        self.activities[activity as usize]
    }

    pub fn useful_ns(&self) -> u64 {
        self.time_in(Activity::Computing)
    }

    pub fn participation(&self) -> Participation {
        Participation { has_calls: self.has_calls, computes: self.useful_ns() > 0, calls_library: self.calls_library }
    }

    /// For a wait that the trace shows as computation.
    pub fn count_as_communication(&mut self, waited_ns: u64) {
        let waited_ns = waited_ns.min(self.useful_ns());
        self.activities[Activity::Computing as usize] -= waited_ns;
        self.activities[Activity::Communicating as usize] += waited_ns;
        self.in_calls_ns += waited_ns;
    }
}

/// What the processor did in useful time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub instructions: Count,
    pub cycles: Count,
}

/// Follows one location's instructions and cycles.
pub(super) struct WorkCounter<'a> {
    counters: &'a Counters,
    reader: CounterReader<'a>,
    pub work: Work,
}

impl<'a> WorkCounter<'a> {
    pub fn new(definitions: &'a Definitions, counters: &'a Counters, location: LocationId) -> Self {
        Self { counters, reader: counters.reader(definitions, location), work: Work::default() }
    }

    #[inline(never)]
    pub fn read(&mut self, time: u64, useful_ns: u64, samples: Samples<'_>) {
        let Counters { instructions, cycles, .. } = *self.counters;
        if instructions.is_none() && cycles.is_none() {
            return;
        }
        self.reader.read(time, useful_ns, samples, |increase| {
            if instructions == Some(increase.counter) {
                self.work.instructions.add(&increase);
            } else if cycles == Some(increase.counter) {
                self.work.cycles.add(&increase);
            }
        });
    }
}

pub(crate) struct Stopwatch<'a> {
    times: ThreadTimes,
    counter: WorkCounter<'a>,
    kind: LocationKind,
    is_master: bool,
    has_states: bool,
    /// What holds since `now`.
    activity: Activity,
    now: u64,
    /// Set while the activity is neither computing nor communicating.
    aside: Option<Aside>,
    /// The last event that is not a state.
    last_record: u64,
    /// When it last computed, and when it last did anything but pause.
    last_useful: u64,
    last_busy: Option<u64>,
}

/// More about an activity that is not useful.
#[derive(Clone, Copy)]
struct Aside {
    is_queueing: bool,
    is_stateless: bool,
}

impl<'a> Stopwatch<'a> {
    pub fn new(definitions: &'a Definitions, counters: &'a Counters, id: LocationId) -> Self {
        let location = &definitions.locations[id.index()];
        Self {
            times: ThreadTimes::default(),
            counter: WorkCounter::new(definitions, counters, id),
            kind: location.kind,
            is_master: location.is_master(),
            has_states: definitions.has_states(),
            activity: Activity::Idle,
            now: definitions.start_ns,
            aside: Some(Aside { is_queueing: false, is_stateless: false }),
            last_record: 0,
            last_useful: 0,
            last_busy: None,
        }
    }

    #[inline(always)]
    pub fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>, untraced: &mut Writer<'_, Untraced>) -> Result<()> {
        match step.kind {
            EventKind::Enter(_) => {
                self.times.has_calls = true;
                self.last_record = step.time;
            }
            EventKind::State(_) => {}
            // These are most of the other events. They change no activity, so the next change can count their time.
            EventKind::Send(_)
            | EventKind::ReceivePosted(_)
            | EventKind::Receive(_)
            | EventKind::RequestCompleted(_)
            | EventKind::Collective(_)
                if self.activity == Activity::Communicating && walker.stack().communicating_depth() > 0 =>
            {
                return Ok(());
            }
            _ => self.last_record = step.time,
        }
        let elapsed = step.time.saturating_sub(self.now);
        self.now = step.time;
        self.times.activities[self.activity as usize] += elapsed;
        if self.activity == Activity::Computing {
            self.last_useful = step.time;
        }
        if let EventKind::Samples(samples) = step.kind {
            self.counter.read(step.time, self.times.useful_ns(), samples);
        }
        let next = walker.stack().activity();
        if self.aside.is_some() || !matches!(next, Activity::Computing | Activity::Communicating) {
            self.visit_aside(elapsed, next, walker.stack(), untraced)?;
        }
        self.activity = next;
        Ok(())
    }

    /// The step ends or begins time that is neither computing nor communicating.
    #[inline(never)]
    fn visit_aside(
        &mut self,
        elapsed: u64,
        next: Activity,
        stack: &CallStack<'_>,
        untraced: &mut Writer<'_, Untraced>,
    ) -> Result<()> {
        if let Some(aside) = self.aside.take() {
            self.times.queueing_ns += if aside.is_queueing { elapsed } else { 0 };
            self.times.stateless_ns += if aside.is_stateless { elapsed } else { 0 };
        }
        if !is_pause(self.activity) {
            self.last_busy = Some(self.now);
        }
        if next != Activity::Idle {
            self.times.began_ns.get_or_insert(self.now);
        }
        if self.is_master && (self.activity == Activity::Untraced) != (next == Activity::Untraced) {
            untraced.push(0, &Untraced { time: self.now, begins: next == Activity::Untraced })?;
        }
        if !matches!(next, Activity::Computing | Activity::Communicating) {
            use RegionRole::{Atomic, ConditionWait, Critical, Lock, Ordered};
            let role = stack.innermost().map(|frame| frame.role);
            let queues = matches!(role, Some(Lock | Critical | Ordered | Atomic | ConditionWait));
            let lacks_state = self.is_master && self.has_states && stack.state().is_none();
            self.aside = Some(Aside {
                is_queueing: next == Activity::ThreadSynchronisation && queues,
                is_stateless: next == Activity::Idle && lacks_state,
            });
        }
        Ok(())
    }

    /// Until when the location is replayed. As in Dimemas, that is a master's last event, or the end of a Running
    /// state beyond it. Any other is done when it pauses for good.
    pub fn end_ns(&self, walker: &Walker<'_>) -> Option<u64> {
        let last = walker.lifetime().filter(|_| self.kind != LocationKind::Metric)?.last;
        if self.is_master {
            Some(self.last_record.max(self.last_useful))
        } else if is_pause(self.activity) {
            self.last_busy
        } else {
            Some(last)
        }
    }

    pub fn finish(
        self,
        walker: &Walker<'_>,
        untraced: &mut Writer<'_, Untraced>,
        findings: &mut Findings,
    ) -> Result<ThreadTimes> {
        let mut times = self.times;
        // A sensor takes no part in the run, whatever it records.
        if self.kind == LocationKind::Metric {
            times.began_ns = None;
        } else {
            times.lifetime = walker.lifetime();
        }
        times.work = self.counter.work;
        if self.is_master && self.activity == Activity::Untraced {
            untraced.push(0, &Untraced { time: self.now, begins: false })?;
        }
        findings.merge(self.counter.reader.findings);
        Ok(times)
    }
}
