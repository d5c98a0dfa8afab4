//! One generator of valid traces, for the property tests of every crate.
//!
//! Each rank has a clock of its own, which moves on only when the rank acts or has to wait. So senders and receivers
//! are late by turns, as in a real run.

mod hybrid;
mod mpi;

use hybrid::HybridStep;
use mpi::MpiStep;
use proptest::prelude::*;
use tracekit_core::{CommId, EventKind, LocationKind, Metric, MetricId, MetricKind, Value, ValueType};

use crate::{Script, Thread};

const NAMES: &[&str] =
    &["solve", "a \"quoted\" name", "f(x, y) [a:b]", "größe", "</script>", "=1+1", "# not a comment"];

/// What the format under test can hold.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Every time is a multiple of this.
    pub tick_ns: u64,
    /// Whether calls may take no time and follow each other at once.
    pub ties: bool,
    pub sub_communicators: bool,
    /// Receives that are posted and then cancelled.
    pub cancels: bool,
    pub flushes: bool,
    /// States, as Extrae would record them beside the calls.
    pub states: bool,
    /// Workers run only in teams, with barriers, locks and tasks. Otherwise each is a thread with a `main` of its own.
    pub teams: bool,
    /// Each rank has a GPU stream, with kernels and copies.
    pub gpus: bool,
}

impl Default for Shape {
    /// What every format holds.
    fn default() -> Self {
        Self {
            tick_ns: 1,
            ties: true,
            sub_communicators: true,
            cancels: false,
            flushes: false,
            states: false,
            teams: false,
            gpus: false,
        }
    }
}

impl Shape {
    /// Everything but states.
    pub fn hybrid() -> Self {
        Self { cancels: true, flushes: true, teams: true, gpus: true, ..Self::default() }
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// Nested calls on one thread, which may be recursive.
    Work {
        thread: usize,
        names: Vec<usize>,
    },
    Counter(u64),
    Flush,
    Mpi(MpiStep),
    Hybrid(HybridStep),
}

fn step() -> impl Strategy<Value = Step> {
    let work = (0..3_usize, prop::collection::vec(0..NAMES.len(), 1..4));
    prop_oneof![
        2 => work.prop_map(|(thread, names)| Step::Work { thread, names }),
        1 => (0..1_000_000_u64).prop_map(Step::Counter),
        1 => Just(Step::Flush),
        7 => mpi::step().prop_map(Step::Mpi),
        2 => hybrid::step().prop_map(Step::Hybrid),
    ]
}

/// Traces that an MPI program could have produced: every message is matched, and none arrives before it is sent.
pub fn valid_trace(shape: Shape) -> impl Strategy<Value = Script> {
    let placed = (step(), 0..64_usize, 0..64_usize, any::<bool>());
    let gaps = prop::collection::vec(u64::from(!shape.ties)..4, 1..16);
    (prop::collection::vec(1..4_usize, 2..6), prop::collection::vec(placed, 0..48), gaps).prop_map(
        move |(threads, steps, gaps)| {
            let mut run = Run::new(threads, gaps, shape);
            for (step, first, second, on_sub) in steps {
                run.add(step, first, second, on_sub);
            }
            run.finish()
        },
    )
}

type Span = (u64, u64);

struct Run {
    script: Script,
    shape: Shape,
    counter: MetricId,
    /// By rank: its CPU threads, its counter's total and its clock.
    threads: Vec<usize>,
    totals: Vec<u64>,
    clocks: Vec<u64>,
    gaps: std::iter::Cycle<std::vec::IntoIter<u64>>,
    /// The last id of a task or a launch.
    last_id: u64,
}

impl Run {
    fn new(threads: Vec<usize>, gaps: Vec<u64>, shape: Shape) -> Self {
        let ranks = threads.len();
        let mut script = Script::with_streams(&threads, usize::from(shape.gpus));
        if shape.sub_communicators {
            script = script.communicator(&[ranks as u32 - 1, 0]);
        }
        let counter =
            script.definitions.add_metric(Metric::new("PAPI_TOT_INS", MetricKind::Total, ValueType::Unsigned));
        let gaps = gaps.into_iter().cycle();
        let mut run =
            Self { script, shape, counter, threads, totals: vec![0; ranks], clocks: vec![0; ranks], gaps, last_id: 0 };
        for (rank, thread) in run.threads_with_main() {
            run.script.thread(rank, thread).enter(0, "main");
        }
        run
    }

    fn threads_with_main(&self) -> Vec<(u32, u32)> {
        let threads = self.script.definitions.locations.iter().filter(|location| location.kind == LocationKind::Thread);
        let with_main = threads.filter(|location| location.is_master() || !self.shape.teams);
        with_main.map(|location| (location.rank, location.thread)).collect()
    }

    /// A time a little after `time`.
    fn after(&mut self, time: u64) -> u64 {
        time + self.gaps.next().unwrap_or(1) * self.shape.tick_ns
    }

    /// Moves a rank's clock on, to a little after `needed` at least.
    fn tick_after(&mut self, rank: u32, needed: u64) -> u64 {
        let time = self.after(needed.max(self.clocks[rank as usize]));
        self.clocks[rank as usize] = time;
        time
    }

    fn tick(&mut self, rank: u32) -> u64 {
        self.tick_after(rank, 0)
    }

    /// A call that cannot return before `needed`.
    fn span_until(&mut self, rank: u32, needed: u64) -> Span {
        (self.tick(rank), self.tick_after(rank, needed))
    }

    fn span(&mut self, rank: u32) -> Span {
        self.span_until(rank, 0)
    }

    fn master(&mut self, rank: u32) -> Thread<'_> {
        self.script.thread(rank, 0)
    }

    fn add(&mut self, step: Step, first: usize, second: usize, on_sub: bool) {
        let on = if on_sub && self.shape.sub_communicators { CommId(1) } else { CommId::WORLD };
        let members: Vec<u32> = self.script.definitions.communicators[on.index()].ranks().collect();
        let (from, to) = (members[first % members.len()], members[second % members.len()]);
        match step {
            Step::Work { thread, names } => self.work(from, thread, &names),
            Step::Counter(increase) => {
                self.totals[from as usize] += increase;
                let (time, total, counter) = (self.tick(from), self.totals[from as usize], self.counter);
                self.master(from).sample(time, counter, Value::Unsigned(total));
            }
            Step::Flush if self.shape.flushes => {
                let (begin, end) = self.span(from);
                self.master(from).event(begin, EventKind::Flush(true)).event(end, EventKind::Flush(false));
            }
            Step::Flush => {}
            Step::Mpi(step) => self.communicate(step, on, from, to),
            Step::Hybrid(step) => self.add_hybrid(step, from),
        }
    }

    fn work(&mut self, rank: u32, thread: usize, names: &[usize]) {
        let thread = if self.shape.teams { 0 } else { (thread % self.threads[rank as usize]) as u32 };
        for &name in names {
            let time = self.tick(rank);
            self.script.thread(rank, thread).enter(time, NAMES[name]);
        }
        for &name in names.iter().rev() {
            let time = self.tick(rank);
            self.script.thread(rank, thread).leave(time, NAMES[name]);
        }
    }

    fn finish(mut self) -> Script {
        let end = self.clocks.iter().max().unwrap_or(&0) + self.shape.tick_ns;
        for (rank, thread) in self.threads_with_main() {
            self.script.thread(rank, thread).leave(end, "main");
        }
        self.script.definitions.end_ns = Some(end);
        if self.shape.states { self.script.with_derived_states() } else { self.script }
    }
}
