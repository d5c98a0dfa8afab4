//! The efficiencies of consecutive windows of time.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tracekit_core::devices::DeviceWork;
use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, EventKind, Location, LocationId, LocationKind, Participation, RegionRole, Result, Timeline,
};

use super::Iteration;

/// A row for each two neighbours of `indices`, which have those `times`; and the time from the first event to the last.
pub(super) fn rows(timeline: &Timeline, indices: &[u64], times: &[u64]) -> Result<(Vec<Iteration>, Range<u64>)> {
    let definitions = timeline.definitions();
    let totals = Mutex::new(Totals::new(times.len() - 1));
    let calls = timeline.calls_only();
    calls.map_tasks("measuring iterations", |task| {
        for id in task.locations() {
            let location = &definitions.locations[id.index()];
            if location.kind == LocationKind::Thread {
                let thread = measure_thread(&calls, id, times)?;
                totals.lock().unwrap_or_else(PoisonError::into_inner).add(location, &thread);
            }
        }
        Ok(())
    })?;
    let totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
    let on_devices = mean_device_times(timeline, times)?;

    let row = |position: usize| {
        let duration_ns = times[position + 1] - times[position];
        let (greatest_ns, Reverse(busiest_rank)) = totals.greatest[position];
        let mean_ns = totals.sums[position] as f64 / totals.threads.max(1) as f64;
        Iteration {
            index: indices[position],
            count: indices[position + 1] - indices[position],
            start_ns: times[position],
            end_ns: times[position + 1],
            duration_ns,
            parallel: ratio(mean_ns, duration_ns),
            load_balance: ratio(mean_ns, greatest_ns),
            communication: ratio(greatest_ns as f64, duration_ns),
            busiest_rank,
            device_parallel: on_devices.as_ref().map(|means| ratio(means[position], duration_ns)),
            unusual: false,
        }
    };
    Ok(((0..times.len() - 1).map(row).collect(), totals.first_event_ns..totals.last_event_ns))
}

/// 0/0 counts as 1.
fn ratio(part: f64, whole: u64) -> f64 {
    if whole == 0 { 1.0 } else { part / whole as f64 }
}

/// Divides stretches of time, which come in order, among the windows.
struct Windows<'a> {
    times: &'a [u64],
    current: usize,
    sums: Vec<u64>,
}

impl<'a> Windows<'a> {
    fn new(times: &'a [u64]) -> Self {
        Self { times, current: 0, sums: vec![0; times.len() - 1] }
    }

    #[inline]
    fn add(&mut self, stretch: Range<u64>) {
        while let Some(&[start, end]) = self.times.get(self.current..self.current + 2) {
            self.sums[self.current] += stretch.end.min(end).saturating_sub(stretch.start.max(start));
            if stretch.end <= end {
                return;
            }
            self.current += 1;
        }
    }
}

struct ThreadTimes {
    /// By window.
    useful_ns: Vec<u64>,
    lifetime: Option<Range<u64>>,
    participation: Participation,
}

fn measure_thread(timeline: &Timeline, thread: LocationId, times: &[u64]) -> Result<ThreadTimes> {
    let mut stack = CallStack::new(timeline.definitions(), thread);
    let mut windows = Windows::new(times);
    let mut lifetime: Option<Range<u64>> = None;
    let mut participation = Participation::default();
    timeline.scan(thread, |batch| {
        for event in batch.iter() {
            let lifetime = lifetime.get_or_insert(event.time..event.time);
            if event.time > lifetime.end && stack.activity() == Activity::Computing {
                windows.add(lifetime.end..event.time);
                participation.computes = true;
            }
            lifetime.end = event.time;
            if let EventKind::Enter(region) = event.kind {
                participation.has_calls = true;
                participation.calls_library |= timeline.definitions().role(region) == RegionRole::Collective;
            }
            stack.observe(&event);
        }
        Ok(())
    })?;
    Ok(ThreadTimes { useful_ns: windows.sums, lifetime, participation })
}

/// Useful time by window, over the threads.
struct Totals {
    threads: u64,
    sums: Vec<u128>,
    /// With the lowest rank that has it.
    greatest: Vec<(u64, Reverse<u32>)>,
    first_event_ns: u64,
    last_event_ns: u64,
}

impl Totals {
    fn new(windows: usize) -> Self {
        let greatest = vec![(0, Reverse(u32::MAX)); windows];
        Self { threads: 0, sums: vec![0; windows], greatest, first_event_ns: u64::MAX, last_event_ns: 0 }
    }

    fn add(&mut self, location: &Location, thread: &ThreadTimes) {
        let Some(lifetime) = thread.lifetime.as_ref().filter(|_| thread.participation.is_counted(location)) else {
            return;
        };
        self.threads += 1;
        self.first_event_ns = self.first_event_ns.min(lifetime.start);
        self.last_event_ns = self.last_event_ns.max(lifetime.end);
        for (window, &useful_ns) in thread.useful_ns.iter().enumerate() {
            self.sums[window] += u128::from(useful_ns);
            self.greatest[window] = self.greatest[window].max((useful_ns, Reverse(location.rank)));
        }
    }
}

/// By window, the time in which the mean device computes. `None` for a run without any.
fn mean_device_times(timeline: &Timeline, times: &[u64]) -> Result<Option<Vec<f64>>> {
    let work = DeviceWork::collect(timeline)?;
    let devices = work.devices().len();
    let mut means = vec![0.0; times.len() - 1];
    for device in 0..devices {
        let mut windows = Windows::new(times);
        work.for_each_stretch(device, |stretch, running| {
            if running.computations > 0 {
                windows.add(stretch);
            }
        })?;
        for (mean, computing_ns) in means.iter_mut().zip(windows.sums) {
            *mean += computing_ns as f64 / devices as f64;
        }
    }
    Ok((devices > 0).then_some(means))
}
