//! When the iterations begin, over all the ranks that make the marker's call as often as there are iterations.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashSet;
use tracekit_core::{Location, LocationKind, Result, Timeline};

use super::search::Structure;
use super::sites::{Edge, Families, Gate, MOST_SITES, Precision, Site, Sites};

/// The start of each iteration in `indices`, which rise. The index after the last iteration gives its end.
pub(super) fn find(timeline: &Timeline, structure: &Structure, indices: &[u64]) -> Result<Vec<u64>> {
    let definitions = timeline.definitions();
    let families = Families::of(definitions);
    let may_iterate = |location: &Location| {
        location.is_master() || (structure.on_any_thread && location.kind == LocationKind::Thread)
    };
    // The first and the last iteration tell whether the ranks drift apart.
    let mut wanted = [&[0, structure.count - 1, structure.count], indices].concat();
    wanted.sort_unstable();
    wanted.dedup();

    let extremes = Mutex::new(vec![Extremes { earliest: u64::MAX, latest: 0 }; wanted.len()]);
    timeline.map_tasks("finding iterations", |task| {
        for thread in task.locations().filter(|thread| may_iterate(&definitions.locations[thread.index()])) {
            let mut sites = Sites::new(&families);
            let mut cutter = Cutter::new(structure, &wanted);
            timeline.scan(thread, |batch| {
                for event in batch.iter() {
                    match sites.observe(&event) {
                        Some(Edge::Enter(site)) => cutter.enter(&site, event.time),
                        Some(Edge::Leave(site)) => cutter.leave(&site, event.time),
                        None => {}
                    }
                }
                Ok(())
            })?;
            let mut extremes = extremes.lock().unwrap_or_else(PoisonError::into_inner);
            for (extremes, time) in extremes.iter_mut().zip(cutter.finish()) {
                extremes.earliest = extremes.earliest.min(time);
                extremes.latest = extremes.latest.max(time);
            }
        }
        Ok(())
    })?;

    let extremes = extremes.into_inner().unwrap_or_else(PoisonError::into_inner);
    let at = |index: u64| extremes[wanted.partition_point(|&wanted| wanted < index)];
    let last = at(structure.count - 1);
    let mean_ns = at(structure.count).latest.saturating_sub(at(0).earliest) / structure.count;
    // A rank that runs ahead, as the head of a pipeline may, says nothing about the pace of the run.
    let ranks_drift = last.latest.saturating_sub(last.earliest) > mean_ns;
    let time_of = |&index: &u64| match index == structure.count || (ranks_drift && index > 0) {
        true => at(index).latest,
        false => at(index).earliest.min(at(index).latest),
    };
    Ok(indices.iter().map(time_of).collect())
}

/// Of one time, over the ranks.
#[derive(Clone, Copy)]
struct Extremes {
    earliest: u64,
    latest: u64,
}

/// Finds the times on one thread.
///
/// Nothing marks the end of the last iteration. It lasts while its calls are those of the iteration before it.
struct Cutter<'a> {
    structure: &'a Structure,
    wanted: &'a [u64],
    gate: Gate,
    begun: u64,
    times: Vec<u64>,
    latest_begin: u64,
    previous_duration: u64,
    /// The paths of the iteration before the last, and how many of its calls the last has not made yet.
    usual_paths: FxHashSet<u64>,
    calls_to_come: u64,
    /// The calls of the last iteration that have not returned.
    open_calls: u64,
    end: u64,
    is_over: bool,
}

impl<'a> Cutter<'a> {
    fn new(structure: &'a Structure, wanted: &'a [u64]) -> Self {
        Self {
            structure,
            wanted,
            gate: Gate::default(),
            begun: 0,
            times: Vec::new(),
            latest_begin: 0,
            previous_duration: 0,
            usual_paths: FxHashSet::default(),
            calls_to_come: 0,
            open_calls: 0,
            end: 0,
            is_over: false,
        }
    }

    fn is_at_marker(&self, site: &Site) -> bool {
        site.hash(self.structure.marker.precision) == self.structure.marker.hash
    }

    fn enter(&mut self, site: &Site, time: u64) {
        let begins = self.is_at_marker(site) && self.gate.enter(self.structure.marker.every);
        if begins {
            if self.wanted.get(self.times.len()) == Some(&self.begun) {
                self.times.push(time);
            }
            self.previous_duration = time - self.latest_begin;
            self.latest_begin = time;
            self.begun += 1;
        }

        let path = site.hash(Precision::Path);
        if self.begun > 0 && self.begun + 1 == self.structure.count {
            self.calls_to_come += 1;
            if self.usual_paths.len() < MOST_SITES {
                self.usual_paths.insert(path);
            }
        } else if self.begun == self.structure.count && !self.is_over {
            let is_usual = !self.structure.wraps && self.calls_to_come > 0 && self.usual_paths.contains(&path);
            if begins || self.open_calls > 0 || is_usual {
                self.open_calls += 1;
                self.calls_to_come = self.calls_to_come.saturating_sub(1);
            } else {
                self.end_before(time);
            }
        }
    }

    fn leave(&mut self, site: &Site, time: u64) {
        if self.is_at_marker(site) {
            self.gate.leave();
        }
        if self.open_calls > 0 {
            self.open_calls -= 1;
            self.end = time;
        }
    }

    /// The computation between the last iteration's last call and the next call is the iteration's, as far as usual.
    fn end_before(&mut self, next_call: u64) {
        self.is_over = true;
        if !self.structure.wraps {
            self.end = self.end.max(next_call.min(self.latest_begin + self.previous_duration));
        }
    }

    /// The wanted times, or none if the thread has another number of iterations.
    fn finish(mut self) -> Vec<u64> {
        if self.begun != self.structure.count {
            return Vec::new();
        }
        self.times.push(self.end);
        self.times
    }
}
