//! Judges one site as a marker, by the *segments* between its calls. It takes a few numbers, whatever the trace's length.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tracekit_core::RegionId;

use super::sites::{Gate, MOST_SITES, hash};

/// How far a thread has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub(super) time: u64,
    pub(super) calls: u64,
    /// The sum of the hashes of the calls' paths. Equal differences mean the same calls, in any order.
    pub(super) signature: u64,
}

/// How often each stretch of code ran, and for how long. A stretch leads from one enter or leave to the next.
#[derive(Default)]
pub(super) struct Stretches {
    /// The last enter or leave, and its time.
    since: Option<(u64, u64)>,
    /// Runs and time, by both ends.
    totals: FxHashMap<u64, (u64, u64)>,
}

impl Stretches {
    pub(super) fn pass(&mut self, path: u64, is_enter: bool, time: u64) {
        let end = hash((path, is_enter));
        let Some((begin, since)) = self.since.replace((end, time)) else { return };
        let stretch = hash((begin, end));
        if self.totals.len() < MOST_SITES || self.totals.contains_key(&stretch) {
            let (runs, total_ns) = self.totals.entry(stretch).or_default();
            *runs += 1;
            *total_ns += time - since;
        }
    }

    pub(super) fn recurrence(&self) -> Recurrence {
        let mut by_runs: Vec<_> = self.totals.values().copied().collect();
        by_runs.sort_unstable_by(|a, b| b.cmp(a));
        let mut so_far_ns = 0;
        for (_, time) in &mut by_runs {
            so_far_ns += *time;
            *time = so_far_ns;
        }
        Recurrence(by_runs)
    }
}

/// Falling numbers of runs, each with the time of the stretches up to it.
pub(super) struct Recurrence(Vec<(u64, u64)>);

impl Recurrence {
    /// The time in code that ran often enough to be part of most of that many iterations.
    fn time_in_most_of(&self, iterations: u64) -> u64 {
        // The way from one iteration to the next is taken once less than there are iterations.
        let least_runs = (iterations - iterations / 4).min(iterations - 1).max(2);
        self.0[..self.0.partition_point(|&(runs, _)| runs >= least_runs)].last().map_or(0, |&(_, time)| time)
    }
}

/// How well a candidate's segments repeat. The greater, the better.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Grade {
    /// Otherwise they only cover most of what follows a long start-up.
    covers_whole_run: bool,
    /// Otherwise they differ, and much of their time is in code that not all of them run.
    are_alike: bool,
}

/// What is known of one possible marker.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    pub(super) region: RegionId,
    pub(super) count: u64,
    /// At its first call.
    pub(super) first: Progress,
    latest: Progress,
    /// When its latest call returned.
    left: Progress,
    gate: Gate,
    inclusive_ns: u64,
    longest_segment_ns: u64,
    most_calls_in_segment: u64,
    last_segment_ns: u64,
    last_segment_signature: u64,
    /// How many segments make the same calls as the one before.
    identical_segments: u64,
    /// The sum of the shorter of each two neighbouring segments.
    even_ns: u64,
    /// The sum of the binary logarithms of the segments' durations, each rounded down.
    magnitudes: u64,
}

impl Candidate {
    pub(super) fn new(region: RegionId) -> Self {
        Self { region, ..Self::default() }
    }

    pub(super) fn enter(&mut self, every: u32, now: Progress) {
        if !self.gate.enter(every) {
            return;
        }
        if self.count == 0 {
            self.first = now;
            self.latest = now;
        }
        let duration = now.time - self.latest.time;
        let signature = now.signature.wrapping_sub(self.latest.signature);
        if self.count >= 2 {
            self.identical_segments += u64::from(signature == self.last_segment_signature);
            self.even_ns += duration.min(self.last_segment_ns);
        }
        self.longest_segment_ns = self.longest_segment_ns.max(duration);
        self.magnitudes += u64::from(duration.max(1).ilog2());
        self.most_calls_in_segment = self.most_calls_in_segment.max(now.calls - self.latest.calls);
        self.last_segment_ns = duration;
        self.last_segment_signature = signature;
        self.latest = now;
        self.count += 1;
    }

    pub(super) fn leave(&mut self, every: u32, now: Progress) {
        if self.gate.leave() && every == 1 {
            self.inclusive_ns += now.time - self.latest.time;
            self.left = now;
        }
    }

    /// Whether its calls make others, and leave little time between them.
    pub(super) fn wraps(&self) -> bool {
        let has_callees = self.left.calls > self.latest.calls + 1;
        has_callees && self.inclusive_ns as f64 >= 0.9 * (self.left.time - self.first.time) as f64
    }

    /// Near 1 if the segments take alike times, but for one. Near 0 for calls that come in bursts.
    fn evenness(&self) -> f64 {
        self.even_ns as f64 / self.time_but_longest()
    }

    /// Whether segments of the typical duration, the geometric mean, account for a fair part of the time.
    fn is_time_spread(&self) -> bool {
        let segments = (self.count - 1) as f64;
        let typical_ns = (self.magnitudes as f64 / segments + 0.5).exp2();
        typical_ns * segments > 0.2 * self.time_but_longest()
    }

    /// The segments' time without the longest, which may warm up or write a checkpoint. Never 0.
    fn time_but_longest(&self) -> f64 {
        (self.latest.time - self.first.time - self.longest_segment_ns).max(1) as f64
    }

    /// Whether one segment has nearly all the calls, as when a few calls of the set-up are repeated at the end.
    fn is_lopsided(&self) -> bool {
        self.count > 2 && self.most_calls_in_segment as f64 > 0.7 * (self.latest.calls - self.first.calls) as f64
    }

    /// `None` if it marks no iterations in a `run`, which leaves out MPI's start and end.
    pub(super) fn grade(&self, every: u32, recurrence: &Recurrence, run: &RangeInclusive<u64>) -> Option<Grade> {
        let least_calls = match every {
            1 if self.wraps() => 2,
            1 => 3,
            // Among so many ways to count, a few segments are alike by chance.
            _ => 5,
        };
        if self.count < least_calls || self.is_lopsided() {
            return None;
        }
        let are_identical = self.identical_segments as f64 >= 0.75 * (self.count - 2).max(1) as f64;
        let is_regular = match every {
            1 => self.wraps() || (self.evenness() > 0.5 && self.is_time_spread()),
            // Segments of many calls are even by averaging, so they must do better.
            _ => are_identical && self.evenness() > 0.8 && self.is_time_spread(),
        };

        let from_first_ns = run.end().saturating_sub(self.first.time) as f64;
        let last_ns = self.last_segment_ns.max(self.left.time.saturating_sub(self.latest.time));
        let span_ns = from_first_ns.min((self.latest.time - self.first.time + last_ns) as f64);
        let repeated_ns = span_ns.min(recurrence.time_in_most_of(self.count) as f64);
        let run_ns = run.end().saturating_sub(*run.start()) as f64;
        let covers_enough = |left_out_ns: f64| {
            let repeated_ns = repeated_ns.min(span_ns - left_out_ns);
            repeated_ns > 0.5 * (from_first_ns - left_out_ns) && repeated_ns > 0.05 * (run_ns - left_out_ns)
        };
        // One long call, such as the first to use a GPU, does not make the short ones after it the run's loop.
        let outlier_ns = if self.count > 2 { self.longest_segment_ns as f64 - self.time_but_longest() } else { 0.0 };
        let is_enough = covers_enough(0.0) && covers_enough(outlier_ns.max(0.0));
        let are_alike = are_identical || repeated_ns > 0.75 * span_ns;
        // Two calls are a loop only if they do the same.
        let repeats = are_alike || self.count > 2;
        (is_regular && is_enough && repeats)
            .then_some(Grade { covers_whole_run: repeated_ns > 0.5 * run_ns, are_alike })
    }
}
