//! The workload of the benchmarks.

use tracekit::{LocationBuilder, MetricKind, Result, Trace, TraceBuilder, Value};

/// The model's events for each rank and step, without counters. As OTF2 they are 24 records.
pub const EVENTS_PER_STEP: u64 = 23;

const STEP_NS: u64 = 100_000;
const COUNTERS: [&str; 8] = [
    "PAPI_TOT_INS",
    "PAPI_TOT_CYC",
    "PAPI_L1_DCM",
    "PAPI_L2_DCM",
    "PAPI_L3_TCM",
    "PAPI_BR_INS",
    "PAPI_BR_MSP",
    "PAPI_FP_OPS",
];

/// A periodic halo exchange with non-blocking messages, and an allreduce in each step.
#[derive(Clone, Copy, Debug)]
pub struct Halo {
    pub ranks: u32,
    pub steps: u64,
    /// Whether eight counters are read at every enter and leave, as in a typical Extrae trace.
    pub counters: bool,
}

impl Halo {
    pub fn events(self) -> u64 {
        u64::from(self.ranks) * self.steps * EVENTS_PER_STEP
    }

    pub fn trace(self) -> Result<Trace> {
        let mut builder = TraceBuilder::new(self.ranks, 1)?;
        for rank in 0..self.ranks {
            let neighbours = [(rank + self.ranks - 1) % self.ranks, (rank + 1) % self.ranks];
            let (events, counters) = (builder.location(rank, 0)?, self.counters);
            let mut thread = Thread { events, counters, now: 0, random: u64::from(rank) + 1 };
            thread.call("MPI_Init", |_| Ok(()))?;
            (0..self.steps).try_for_each(|step| thread.step((step + 1) * STEP_NS, neighbours))?;
            thread.call("MPI_Finalize", |_| Ok(()))?;
        }
        builder.finish()
    }
}

struct Thread<'a> {
    events: LocationBuilder<'a>,
    counters: bool,
    now: u64,
    random: u64,
}

impl Thread<'_> {
    fn step(&mut self, end: u64, neighbours: [u32; 2]) -> Result<()> {
        for side in 0..2 {
            self.call("MPI_Irecv", |thread| thread.events.post(thread.now, side).map(drop))?;
        }
        for (side, peer) in (0..).zip(neighbours) {
            self.call("MPI_Isend", |thread| {
                thread.events.send(thread.now, peer, side as i64, 4096, Some(2 + side)).map(drop)
            })?;
        }
        self.call("compute", |thread| {
            thread.now += 50_000 + thread.noise(30_000);
            Ok(())
        })?;
        self.call("MPI_Waitall", |thread| {
            (0..).zip(neighbours).try_for_each(|(side, peer)| {
                let now = thread.tick();
                thread.events.receive(now, peer, 1 - side as i64, 4096, Some(side))?.complete(now, 2 + side).map(drop)
            })
        })?;
        self.call("MPI_Allreduce", |thread| {
            thread.now = end - 1000;
            thread.events.collective(thread.now, None, 8, 8, None).map(drop)
        })
    }

    fn call(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let begin = self.read_counters()?;
        self.events.enter(begin, name)?;
        self.tick();
        body(self)?;
        let end = self.read_counters()?;
        self.events.leave(end).map(drop)
    }

    fn read_counters(&mut self) -> Result<u64> {
        let now = self.tick();
        for (name, rarity) in COUNTERS.into_iter().zip(0..).filter(|_| self.counters) {
            self.events.sample(now, name, MetricKind::Total, Value::Unsigned((now * 40) >> rarity))?;
        }
        Ok(now)
    }

    fn tick(&mut self) -> u64 {
        self.now += 20 + self.noise(200);
        self.now
    }

    fn noise(&mut self, below: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % below
    }
}
