//! The threads' useful time in equal windows of the run.

use serde::Serialize;
use tracekit_core::walker::Lifetime;
use tracekit_replay::Replay;

/// Windows should each span a few iterations, or all waiting looks like imbalance.
const WINDOWS: usize = 100;

/// The times that the page covers.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Span {
    pub(crate) start_ns: u64,
    pub(crate) span_ns: u64,
}

impl Span {
    /// From the start of the run that was replayed, or else from the first event, to the end of the run.
    pub(crate) fn of_run(lifetimes: &[Option<Lifetime>], replay: Option<&Replay>) -> Self {
        let first_ns = lifetimes.iter().flatten().map(|lifetime| lifetime.first).min().unwrap_or(0);
        let last_ns = lifetimes.iter().flatten().map(|lifetime| lifetime.last).max().unwrap_or(0);
        let (start_ns, run_ns) = replay.map_or((first_ns, 0), |replay| (replay.start_ns, replay.measured_ns));
        Self { start_ns, span_ns: last_ns.saturating_sub(start_ns).max(run_ns) }
    }

    /// When a window begins, from the span's start.
    fn window_start(self, window: usize) -> u64 {
        (u128::from(self.span_ns) * window as u128 / WINDOWS as u128) as u64
    }
}

/// One thread's useful time by window.
pub(crate) struct Windows {
    span: Span,
    current: usize,
    current_end: u64,
    useful_ns: [u64; WINDOWS],
}

impl Windows {
    pub(crate) fn new(span: Span) -> Self {
        Self { span, current: 0, current_end: span.window_start(1), useful_ns: [0; WINDOWS] }
    }

    /// Times count from the span's start, and must not decrease.
    #[inline]
    pub(crate) fn add(&mut self, mut from: u64, to: u64) {
        while to > self.current_end && self.current + 1 < WINDOWS {
            self.useful_ns[self.current] += self.current_end.saturating_sub(from);
            from = from.max(self.current_end);
            self.current += 1;
            self.current_end = self.span.window_start(self.current + 1);
        }
        self.useful_ns[self.current] += to - from;
    }
}

/// Useful time by window, over CPU threads.
pub(crate) struct Usage {
    total_ns: [u128; WINDOWS],
    greatest_ns: [u64; WINDOWS],
    /// What the masters compute outside parallel regions. 0 in a run that has none.
    pub(crate) serial_ns: u64,
}

#[derive(Serialize)]
pub(crate) struct OverTime {
    #[serde(flatten)]
    span: Span,
    /// The useful share of each window.
    mean: Vec<f32>,
    greatest: Vec<f32>,
}

impl Usage {
    pub(crate) const NONE: Self = Self { total_ns: [0; WINDOWS], greatest_ns: [0; WINDOWS], serial_ns: 0 };

    pub(crate) fn add_thread(&mut self, thread: &Windows, serial_ns: u64) {
        self.merge(&Self { total_ns: thread.useful_ns.map(u128::from), greatest_ns: thread.useful_ns, serial_ns });
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.serial_ns = self.serial_ns.saturating_add(other.serial_ns);
        for window in 0..WINDOWS {
            self.total_ns[window] += other.total_ns[window];
            self.greatest_ns[window] = self.greatest_ns[window].max(other.greatest_ns[window]);
        }
    }

    /// `threads` is how many the efficiencies are taken over.
    pub(crate) fn over_time(&self, span: Span, threads: u64) -> Option<OverTime> {
        if threads < 2 || span.span_ns < WINDOWS as u64 {
            return None;
        }
        let mut over_time = OverTime { span, mean: Vec::new(), greatest: Vec::new() };
        for window in 0..WINDOWS {
            let length = (span.window_start(window + 1) - span.window_start(window)) as f64;
            over_time.mean.push((self.total_ns[window] as f64 / threads as f64 / length) as f32);
            over_time.greatest.push((self.greatest_ns[window] as f64 / length) as f32);
        }
        Some(over_time)
    }
}
