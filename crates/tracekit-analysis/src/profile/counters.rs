//! Hardware counters by region.
//!
//! An increase belongs to the regions that were innermost since the counter was last read, by their shares of that
//! time. Tracers read counters at every enter and leave, so that is usually one region.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tracekit_core::counters::{Count, CounterReader, Counters, Increase};
use tracekit_core::observer::Observer;
use tracekit_core::walker::CallStack;
use tracekit_core::{Batch, Definitions, EventKind, Findings, LocationId, LocationKind, RegionId, Result, Samples};

use crate::add;

/// What the counters of all threads and streams counted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CounterProfile {
    /// The counters that counted anything: instructions and cycles first, then in the trace's order.
    pub names: Vec<String>,
    /// Those of them that took turns with others. Their counts are scaled from the time that they cover.
    pub estimated: Vec<String>,
    /// The one with the most time first.
    pub regions: Vec<RegionCounters>,
}

/// What was counted while one region was the innermost.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RegionCounters {
    /// The region's name, or `(no region)`.
    pub name: String,
    /// Its exclusive time, as far as any counter covers it.
    pub time_ns: u64,
    /// Instructions per cycle.
    pub ipc: Option<f64>,
    /// Cycles per second.
    pub frequency_hz: Option<f64>,
    /// By counter. One that never ran during the region is absent.
    pub counts: BTreeMap<String, f64>,
}

/// `None` is the time outside any region.
type Innermost = Option<RegionId>;

/// Amounts are summed as integers in this unit, so that the sums do not depend on how locations are grouped.
const PARTS_PER_COUNT: f64 = (1 << 30) as f64;

/// One counter in one region.
#[derive(Clone, Copy, Default)]
struct Counted {
    parts: u128,
    covered_ns: u64,
    /// The region's time on the locations that have this counter, in which any counter ran.
    wanted_ns: u64,
}

impl Counted {
    fn merge(&mut self, other: Self) {
        self.parts = self.parts.saturating_add(other.parts);
        add(&mut self.covered_ns, other.covered_ns);
        add(&mut self.wanted_ns, other.wanted_ns);
    }

    fn count(self) -> Count {
        Count { amount: self.parts as f64 / PARTS_PER_COUNT, covered_ns: self.covered_ns as f64 }
    }
}

#[derive(Default)]
struct Usage {
    time_ns: u64,
    /// By counter.
    counted: FxHashMap<usize, Counted>,
}

impl Usage {
    fn merge(&mut self, other: Self) {
        add(&mut self.time_ns, other.time_ns);
        for (counter, counted) in other.counted {
            self.counted.entry(counter).or_default().merge(counted);
        }
    }
}

/// How one counter behaves on one location.
#[derive(Clone, Copy, Default)]
struct Readings {
    all: u64,
    /// Those that did not go down.
    increases: u64,
}

impl Readings {
    /// A running total may wrap around or be reset now and then. One that often goes down is a level, such as power,
    /// and its rises add up to nothing.
    fn are_of_gauge(self) -> bool {
        // The first reading has nothing to be compared with.
        let falls = self.all.saturating_sub(self.increases + 1);
        falls > 1 && falls > self.all / 20
    }
}

/// What one task counted.
#[derive(Default)]
pub(super) struct CounterCounts {
    regions: FxHashMap<Innermost, Usage>,
    findings: Findings,
}

pub(super) struct RegionCounter<'a> {
    definitions: &'a Definitions,
    counters: &'a Counters,
    is_sensor: bool,
    stack: CallStack<'a>,
    reader: CounterReader<'a>,
    latest_time: Option<u64>,
    /// Each region's time since counters were last read, and in the interval before that.
    since_reading: BTreeMap<Innermost, u64>,
    interval: BTreeMap<Innermost, u64>,
    is_interval_counted: bool,
    /// By counter.
    readings: FxHashMap<usize, Readings>,
    of_location: FxHashMap<Innermost, Usage>,
    counts: CounterCounts,
}

impl<'a> RegionCounter<'a> {
    pub(super) fn new(definitions: &'a Definitions, counters: &'a Counters) -> Self {
        Self {
            definitions,
            counters,
            is_sensor: false,
            stack: CallStack::new(definitions, LocationId(0)),
            reader: counters.reader(definitions, LocationId(0)),
            latest_time: None,
            since_reading: BTreeMap::new(),
            interval: BTreeMap::new(),
            is_interval_counted: false,
            readings: FxHashMap::default(),
            of_location: FxHashMap::default(),
            counts: CounterCounts::default(),
        }
    }

    fn read(&mut self, time: u64, samples: Samples<'_>) {
        let mut increases = Vec::new();
        self.reader.read(time, time, samples, |increase| increases.push(increase));
        let mut has_counters = false;
        for counter in samples.iter().filter_map(|(metric, _)| self.counters.metrics.binary_search(&metric).ok()) {
            self.readings.entry(counter).or_default().all += 1;
            has_counters = true;
        }
        for increase in &increases {
            self.readings.entry(increase.counter).or_default().increases += 1;
        }
        // A sensor has no regions. It is read for what is irregular about it.
        if self.is_sensor || !has_counters {
            return;
        }
        // Several events of one instant may share the counters among them.
        if !self.since_reading.is_empty() {
            self.interval = std::mem::take(&mut self.since_reading);
            self.is_interval_counted = false;
        }
        for increase in increases.iter().filter(|increase| increase.span_ns > 0) {
            self.share_out(increase);
        }
    }

    /// A running total that was not read each time spans more than the interval, which then gets its share alone.
    fn share_out(&mut self, increase: &Increase) {
        let is_first = !std::mem::replace(&mut self.is_interval_counted, true);
        for (&region, &time_ns) in &self.interval {
            let usage = self.of_location.entry(region).or_default();
            let amount = increase.amount * (time_ns as f64 / increase.span_ns as f64);
            let counted = Counted { parts: (amount * PARTS_PER_COUNT) as u128, covered_ns: time_ns, wanted_ns: 0 };
            usage.counted.entry(increase.counter).or_default().merge(counted);
            if is_first {
                usage.time_ns += time_ns;
            }
        }
    }
}

impl Observer for RegionCounter<'_> {
    type Output = CounterCounts;

    fn begin_location(&mut self, location: LocationId) {
        let counts = std::mem::take(&mut self.counts);
        *self = Self {
            is_sensor: self.definitions.locations[location.index()].kind == LocationKind::Metric,
            stack: CallStack::new(self.definitions, location),
            reader: self.counters.reader(self.definitions, location),
            counts,
            ..Self::new(self.definitions, self.counters)
        };
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            if let Some(since) = self.latest_time.replace(event.time).filter(|&since| since < event.time) {
                let innermost = self.stack.innermost().map(|call| call.region);
                *self.since_reading.entry(innermost).or_default() += event.time - since;
            }
            self.stack.observe(&event);
            if let EventKind::Samples(samples) = event.kind {
                self.read(event.time, samples);
            }
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        for usage in self.of_location.values_mut() {
            usage.counted.retain(|counter, _| !self.readings[counter].are_of_gauge());
        }
        self.of_location.retain(|_, usage| !usage.counted.is_empty());
        let mut used: Vec<_> = self.of_location.values().flat_map(|usage| usage.counted.keys().copied()).collect();
        used.sort_unstable();
        used.dedup();
        for (region, mut usage) in self.of_location.drain() {
            for &counter in &used {
                usage.counted.entry(counter).or_default().wanted_ns = usage.time_ns;
            }
            self.counts.regions.entry(region).or_default().merge(usage);
        }
        self.counts.findings.merge(std::mem::take(&mut self.reader.findings));
        Ok(())
    }

    fn finish(self) -> Result<CounterCounts> {
        Ok(self.counts)
    }
}

pub(super) fn describe(
    definitions: &Definitions,
    counters: &Counters,
    parts: impl Iterator<Item = CounterCounts>,
    findings: &mut Findings,
) -> CounterProfile {
    let mut usages: BTreeMap<Innermost, Usage> = BTreeMap::new();
    for part in parts {
        findings.merge(part.findings);
        for (region, usage) in part.regions {
            usages.entry(region).or_default().merge(usage);
        }
    }
    let mut totals = vec![Counted::default(); counters.metrics.len()];
    for (&counter, &counted) in usages.values().flat_map(|usage| &usage.counted) {
        totals[counter].merge(counted);
    }
    let name = |counter: usize| definitions.metrics[counters.metrics[counter].index()].name.clone();
    let mut used: Vec<_> = (0..totals.len()).filter(|&counter| totals[counter].covered_ns > 0).collect();
    used.sort_by_key(|&counter| (Some(counter) != counters.instructions, Some(counter) != counters.cycles));
    let took_turns = |counter: &usize| (totals[*counter].covered_ns as f64) < 0.99 * totals[*counter].wanted_ns as f64;

    let describe = |(region, usage): (&Innermost, &Usage)| {
        let count = |counter: Option<usize>| Some(usage.counted.get(&counter?)?.count());
        let mut counts = BTreeMap::new();
        for &counter in &used {
            if let Some(counted) = usage.counted.get(&counter).filter(|counted| counted.covered_ns > 0) {
                let scale = (counted.wanted_ns as f64 / counted.covered_ns as f64).max(1.0);
                *counts.entry(name(counter)).or_default() += counted.count().amount * scale;
            }
        }
        RegionCounters {
            name: region.map_or("(no region)", |region| &definitions.regions[region.index()].name).to_owned(),
            time_ns: usage.time_ns,
            ipc: count(counters.instructions).zip(count(counters.cycles)).and_then(|(work, cycles)| work.per(cycles)),
            frequency_hz: count(counters.cycles).and_then(Count::per_ns).map(|per_ns| per_ns * 1e9),
            counts,
        }
    };
    let mut regions: Vec<_> = usages.iter().map(describe).collect();
    regions.sort_by(|a, b| b.time_ns.cmp(&a.time_ns).then_with(|| a.name.cmp(&b.name)));
    CounterProfile {
        names: used.iter().copied().map(name).collect(),
        estimated: used.iter().copied().filter(took_turns).map(name).collect(),
        regions,
    }
}
