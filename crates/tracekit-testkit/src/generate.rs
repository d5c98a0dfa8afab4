//! One generator of valid traces, for every format's round trip.

use proptest::prelude::*;
use tracekit_core::{CommId, Metric, MetricId, MetricKind, Value, ValueType};

use crate::Script;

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
}

impl Default for Shape {
    fn default() -> Self {
        Self { tick_ns: 1, ties: true, sub_communicators: true }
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
    Blocking {
        tag: i64,
        bytes: u64,
    },
    /// Two non-blocking messages on one channel, perhaps completed in reverse.
    NonBlocking {
        tag: i64,
        bytes: [u64; 2],
        reversed: bool,
    },
    Collective {
        name: &'static str,
        bytes: u64,
    },
    NonBlockingCollective,
}

fn step() -> impl Strategy<Value = Step> {
    let collectives = ["MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Allreduce", "MPI_Alltoall"];
    let bytes = || 1..100_000_u64;
    prop_oneof![
        (0..3_usize, prop::collection::vec(0..NAMES.len(), 1..4))
            .prop_map(|(thread, names)| Step::Work { thread, names }),
        (0..1_000_000_u64).prop_map(Step::Counter),
        (0..3_i64, bytes()).prop_map(|(tag, bytes)| Step::Blocking { tag, bytes }),
        (0..3_i64, [bytes(), bytes()], any::<bool>()).prop_map(|(tag, bytes, reversed)| Step::NonBlocking {
            tag,
            bytes,
            reversed
        }),
        (prop::sample::select(collectives.to_vec()), bytes())
            .prop_map(|(name, bytes)| Step::Collective { name, bytes }),
        Just(Step::NonBlockingCollective),
    ]
}

/// Traces that an MPI program could have produced: every message is matched, and none arrives before it is sent.
pub fn valid_trace(shape: Shape) -> impl Strategy<Value = Script> {
    let placed = (step(), 0..64_usize, 0..64_usize, any::<bool>());
    let gaps = prop::collection::vec(u64::from(!shape.ties)..4, 1..16);
    (prop::collection::vec(1..4_usize, 2..6), prop::collection::vec(placed, 0..40), gaps).prop_map(
        move |(threads, steps, gaps)| {
            let mut run = Run::new(&threads, gaps, shape);
            steps.into_iter().for_each(|(step, first, second, on_sub)| run.add(step, first, second, on_sub));
            run.finish()
        },
    )
}

struct Run {
    script: Script,
    shape: Shape,
    counter: MetricId,
    totals: Vec<u64>,
    gaps: std::iter::Cycle<std::vec::IntoIter<u64>>,
    now: u64,
}

impl Run {
    fn new(threads: &[usize], gaps: Vec<u64>, shape: Shape) -> Self {
        let ranks = threads.len() as u32;
        let mut script = Script::with_threads(threads);
        if shape.sub_communicators {
            script = script.communicator(&[ranks - 1, 0]);
        }
        let counter =
            script.definitions.add_metric(Metric::new("PAPI_TOT_INS", MetricKind::Total, ValueType::Unsigned));
        for (rank, &count) in (0..).zip(threads) {
            for thread in 0..count as u32 {
                script.thread(rank, thread).enter(0, "main");
            }
        }
        Self { script, shape, counter, totals: vec![0; threads.len()], gaps: gaps.into_iter().cycle(), now: 0 }
    }

    fn tick(&mut self) -> u64 {
        self.now += self.gaps.next().unwrap_or(1) * self.shape.tick_ns;
        self.now
    }

    fn span(&mut self) -> (u64, u64) {
        (self.tick(), self.tick())
    }

    fn add(&mut self, step: Step, first: usize, second: usize, on_sub: bool) {
        let on = if on_sub && self.shape.sub_communicators { CommId(1) } else { CommId::WORLD };
        let members: Vec<u32> = self.script.definitions.communicators[on.index()].ranks().collect();
        let (from, to) = (members[first % members.len()], members[second % members.len()]);
        match step {
            Step::Work { thread, names } => {
                let thread = (thread % self.script.definitions.processes[from as usize].locations.len()) as u32;
                for &name in &names {
                    let time = self.tick();
                    self.script.thread(from, thread).enter(time, NAMES[name]);
                }
                for &name in names.iter().rev() {
                    let time = self.tick();
                    self.script.thread(from, thread).leave(time, NAMES[name]);
                }
            }
            Step::Counter(increase) => {
                self.totals[from as usize] += increase;
                let (time, total) = (self.tick(), self.totals[from as usize]);
                self.script.thread(from, 0).sample(time, self.counter, Value::Unsigned(total));
            }
            Step::Blocking { tag, bytes } if from != to => {
                let [send, receive] = [self.span(), self.span()];
                self.script.thread(from, 0).on(on).send(send, to, tag, bytes);
                self.script.thread(to, 0).on(on).recv(receive, from, tag, bytes);
            }
            Step::Blocking { .. } => {}
            Step::NonBlocking { tag, bytes, reversed } => {
                let spans: [_; 8] = std::array::from_fn(|_| self.span());
                let [early, late] = if reversed { [1, 0] } else { [0, 1] };
                self.script.thread(to, 0).irecv(spans[0], 0).irecv(spans[1], 1);
                let sender = self.script.thread(from, 0).on(on);
                sender.isend(spans[2], to, tag, bytes[0], 2).isend(spans[3], to, tag, bytes[1], 3);
                let receiver = self.script.thread(to, 0).on(on);
                let receiver = receiver.wait_receive(spans[4], early as u64, from, tag, bytes[early]);
                receiver.wait_receive(spans[5], late as u64, from, tag, bytes[late]);
                self.script.thread(from, 0).wait(spans[6], 2).wait(spans[7], 3);
            }
            Step::Collective { name, bytes } => {
                let root = matches!(name, "MPI_Bcast" | "MPI_Reduce").then_some(from);
                let bytes = if name == "MPI_Barrier" { 0 } else { bytes };
                let begins: Vec<u64> = members.iter().map(|_| self.tick()).collect();
                for (&rank, begin) in members.iter().zip(begins) {
                    let end = self.tick();
                    self.script.thread(rank, 0).on(on).collective((begin, end), name, root, bytes, None);
                }
            }
            Step::NonBlockingCollective => {
                for &rank in &members {
                    let span = self.span();
                    self.script.thread(rank, 0).on(on).collective(span, "MPI_Iallreduce", None, 8, Some(9));
                }
                for &rank in &members {
                    let span = self.span();
                    self.script.thread(rank, 0).wait(span, 9);
                }
            }
        }
    }

    fn finish(mut self) -> Script {
        let end = self.now + self.shape.tick_ns;
        for location in self.script.definitions.locations.clone() {
            self.script.thread(location.rank, location.thread).leave(end, "main");
        }
        self.script.definitions.end_ns = Some(end);
        self.script
    }
}
