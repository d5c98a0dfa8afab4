//! Reads counters, whichever way a format stores them: each sample becomes an increase over an interval.

use crate::{Code, Definitions, Findings, LocationId, MetricId, MetricKind, Position, Samples, Value};

const INSTRUCTIONS: [&str; 5] =
    ["papi_tot_ins", "instructions", "perf_count_hw_instructions", "inst_retired", "instructions_retired"];
const CYCLES: [&str; 6] =
    ["papi_tot_cyc", "cycles", "cpu-cycles", "perf_count_hw_cpu_cycles", "cpu_clk_unhalted", "unhalted_core_cycles"];

/// At a million million a second, it would take most of a day between two readings.
const IMPLAUSIBLE_INCREASE: f64 = (1_u64 << 56) as f64;

/// The metrics of a trace that count something. A counter is known by its index in [`Counters::metrics`].
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub metrics: Vec<MetricId>,
    pub instructions: Option<usize>,
    pub cycles: Option<usize>,
    /// By metric.
    indexes: Vec<Option<usize>>,
}

impl Counters {
    pub fn of(definitions: &Definitions) -> Self {
        let mut counters = Self::default();
        for (id, metric) in (0..).zip(&definitions.metrics) {
            if !matches!(metric.kind, MetricKind::Total | MetricKind::Increment) {
                counters.indexes.push(None);
                continue;
            }
            let index = Some(counters.metrics.len());
            counters.indexes.push(index);
            counters.metrics.push(MetricId(id));
            if is_one_of(&metric.name, &INSTRUCTIONS) {
                counters.instructions = counters.instructions.or(index);
            } else if is_one_of(&metric.name, &CYCLES) {
                counters.cycles = counters.cycles.or(index);
            }
        }
        counters
    }

    /// Follows one location.
    pub fn reader<'a>(&'a self, definitions: &'a Definitions, location: LocationId) -> CounterReader<'a> {
        CounterReader {
            counters: self,
            definitions,
            location,
            previous: Vec::new(),
            latest: None,
            before_latest: None,
            findings: Findings::default(),
        }
    }
}

/// Tracers add descriptions, sources and modifiers: `PAPI_TOT_INS [Instr completed]`, `perf::instructions:u`.
fn is_one_of(name: &str, known: &[&str]) -> bool {
    let first_word = name.split_whitespace().next().unwrap_or_default();
    let without_source = first_word.rsplit("::").next().unwrap_or_default();
    let event = without_source.split([':', '.']).next().unwrap_or_default();
    known.iter().any(|known| event.eq_ignore_ascii_case(known))
}

/// How much one counter rose in the interval that ends at a sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Increase {
    /// Index into [`Counters::metrics`].
    pub counter: usize,
    /// Never negative, and scaled by the metric's exponent.
    pub amount: f64,
    /// The interval's length. 0 also if its beginning is unknown, as for a location's first increment.
    pub span_ns: u64,
    /// How far the caller's clock went in the interval.
    pub clock_ns: u64,
}

#[derive(Clone, Copy)]
struct Instant {
    time: u64,
    clock: u64,
}

/// Turns one location's samples into increases.
pub struct CounterReader<'a> {
    counters: &'a Counters,
    definitions: &'a Definitions,
    location: LocationId,
    /// By counter, its last sample. Empty until the location has one.
    previous: Vec<Option<(Instant, Value)>>,
    /// The last two times at which any counter was read.
    latest: Option<Instant>,
    before_latest: Option<Instant>,
    /// Running totals that went down, and rises that no hardware makes. Those intervals give no increase.
    pub findings: Findings,
}

impl CounterReader<'_> {
    /// Visits the increases that end at these samples. `clock` is any time that the caller adds up, such as the
    /// location's useful time so far.
    ///
    /// An increment covers the time since any counter was read, so a set that rotates covers only its own turns.
    pub fn read(&mut self, time: u64, clock: u64, samples: Samples<'_>, mut visit: impl FnMut(Increase)) {
        let now = Instant { time, clock };
        for (id, value) in samples.iter() {
            let Some(counter) = self.counters.indexes[id.index()] else { continue };
            if self.latest.is_none_or(|latest| latest.time != time) {
                self.before_latest = self.latest.replace(now);
                self.previous.resize(self.counters.metrics.len(), None);
            }
            let metric = &self.definitions.metrics[id.index()];
            let (since, amount) = match (metric.kind, self.previous[counter].replace((now, value))) {
                (MetricKind::Total, None) => continue,
                (MetricKind::Total, Some((since, before))) => (since, difference(value, before)),
                (_, Some((since, _))) if since.time == time => (since, value.to_f64()),
                _ => (self.before_latest.unwrap_or(now), value.to_f64()),
            };
            if amount < 0.0 {
                self.findings.note(Code::CounterDecreased, &metric.name, Position::Event(self.location, time));
            } else if amount >= IMPLAUSIBLE_INCREASE {
                self.findings.note(Code::CounterImplausible, &metric.name, Position::Event(self.location, time));
            } else if amount.is_finite() {
                let amount = if metric.exponent == 0 { amount } else { amount * 10_f64.powi(metric.exponent) };
                let clock_ns = clock.saturating_sub(since.clock);
                visit(Increase { counter, amount, span_ns: time - since.time, clock_ns });
            }
        }
    }
}

/// Integers are subtracted as they are, since totals outgrow the precision of a float.
fn difference(value: Value, before: Value) -> f64 {
    let integer = |value| match value {
        Value::Unsigned(number) => Some(i128::from(number)),
        Value::Signed(number) => Some(i128::from(number)),
        Value::Float(_) => None,
    };
    match (integer(value), integer(before)) {
        (Some(value), Some(before)) => (value - before) as f64,
        _ => value.to_f64() - before.to_f64(),
    }
}

/// What a counter counted, and during how much time it was counting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub amount: f64,
    pub covered_ns: f64,
}

impl Count {
    /// Adds the share of an increase that fell while the caller's clock ran.
    pub fn add(&mut self, increase: &Increase) {
        if increase.span_ns > 0 {
            self.amount += increase.amount * (increase.clock_ns as f64 / increase.span_ns as f64);
            self.covered_ns += increase.clock_ns as f64;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.amount += other.amount;
        self.covered_ns += other.covered_ns;
    }

    /// The rate while it was counting. Rates compare even where counters took turns.
    pub fn per_ns(self) -> Option<f64> {
        (self.covered_ns > 0.0 && self.amount > 0.0).then(|| self.amount / self.covered_ns)
    }

    /// The ratio of two rates, such as instructions over cycles.
    pub fn per(self, other: Self) -> Option<f64> {
        Some(self.per_ns()? / other.per_ns()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Metric, ValueType};

    /// Reads samples of instructions (0) and cycles (1), given as time, counter and value.
    fn counted(kind: MetricKind, samples: &[(u64, u32, u64)]) -> ([Count; 2], Findings) {
        let mut definitions = Definitions::default();
        for name in ["PAPI_TOT_INS [Instr completed]", "perf::cycles:u"] {
            definitions.add_metric(Metric::new(name, kind, ValueType::Unsigned));
        }
        let counters = Counters::of(&definitions);
        assert_eq!((counters.instructions, counters.cycles), (Some(0), Some(1)));
        let mut reader = counters.reader(&definitions, LocationId(0));
        let mut counts = [Count::default(); 2];
        for &(time, metric, value) in samples {
            let sample = [Samples::pack(MetricId(metric), Value::Unsigned(value))];
            reader.read(time, time, Samples(&sample), |increase| counts[increase.counter].add(&increase));
        }
        (counts, reader.findings)
    }

    #[test]
    fn counters_that_take_turns_are_weighted_by_the_time_that_they_cover() {
        let ([instructions, cycles], _) =
            counted(MetricKind::Increment, &[(0, 0, 0), (10, 0, 40), (100, 1, 180), (110, 0, 40)]);
        assert_eq!((instructions.covered_ns, cycles.covered_ns), (20.0, 90.0));
        assert_eq!(instructions.per(cycles), Some(2.0));
    }

    #[test]
    fn an_impossible_increase_gives_a_finding_and_is_left_out() {
        let ([instructions, _], findings) = counted(MetricKind::Increment, &[(0, 0, 0), (10, 0, 1 << 61), (20, 0, 5)]);
        assert_eq!(instructions, Count { amount: 5.0, covered_ns: 10.0 });
        assert_eq!(findings.count(Code::CounterImplausible), 1);
    }

    #[test]
    fn a_total_that_goes_down_gives_a_finding_and_no_increase() {
        let large = 1 << 63;
        let ([instructions, _], findings) =
            counted(MetricKind::Total, &[(0, 0, large), (10, 0, large + 3), (20, 0, 5), (30, 0, 6)]);
        assert_eq!(instructions, Count { amount: 4.0, covered_ns: 20.0 });
        assert_eq!(findings.count(Code::CounterDecreased), 1);
    }
}
