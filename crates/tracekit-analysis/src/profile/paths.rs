//! Calls, time and samples by call path.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tracekit_core::observer::{Observer, scan};
use tracekit_core::paths::{CallPaths, CallTree, PathId, PathTracker};
use tracekit_core::walker::CallStack;
use tracekit_core::{Batch, Definitions, EventKind, LocationId, Result, Timeline};

use crate::add;

/// The totals of one call path, over all threads or over all GPU streams.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PathProfile {
    /// The names of its regions, the outermost first.
    pub path: Vec<String>,
    /// The last of them.
    pub region: String,
    /// The one before the last.
    pub caller: Option<String>,
    /// How often it was entered: 0 for a function that is known only as a caller.
    pub calls: u64,
    /// The exclusive time of this path and of all that continue it.
    pub inclusive_ns: u64,
    /// The time during which it was the whole path.
    pub exclusive_ns: u64,
    /// The sampled stacks that begin with it.
    pub samples: u64,
    /// Whether the row is of GPU streams.
    pub on_device: bool,
    /// The source file of the region, or of its call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// One call path on one location.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct PathTime {
    pub location: LocationId,
    /// [`PathId::ROOT`] has the time outside every region, between the location's first and last event.
    pub path: PathId,
    pub calls: u64,
    pub exclusive_ns: u64,
}

/// The rows by location, and then in the order of the tree. Needs [`tracekit_core::paths::DETAIL`], and takes memory
/// for each path of each location.
pub fn path_times(timeline: &Timeline, paths: &CallPaths) -> Result<Vec<PathTime>> {
    let counter = |_: &_| PathCounter { is_by_location: true, ..PathCounter::by_side(timeline.definitions(), paths) };
    let parts = scan(timeline, "profiling", |_| true, counter)?;
    let mut rows: Vec<_> = parts.into_iter().flat_map(|part| part.by_location).collect();
    let tree = paths.tree();
    rows.sort_unstable_by_key(|row| (row.location, tree.position(row.path)));
    Ok(rows)
}

#[derive(Clone, Copy, Default)]
struct Usage {
    calls: u64,
    exclusive_ns: u64,
    samples: u64,
}

#[derive(Default)]
struct Usages(FxHashMap<PathId, Usage>);

impl Usages {
    fn at(&mut self, path: PathId) -> &mut Usage {
        self.0.entry(path).or_default()
    }

    fn merge(&mut self, other: Self) {
        for (path, usage) in other.0 {
            let total = self.at(path);
            add(&mut total.calls, usage.calls);
            add(&mut total.exclusive_ns, usage.exclusive_ns);
            add(&mut total.samples, usage.samples);
        }
    }
}

/// What one task counted.
#[derive(Default)]
pub(super) struct PathCounts {
    hosts: Usages,
    devices: Usages,
    by_location: Vec<PathTime>,
}

pub(super) struct PathCounter<'a> {
    definitions: &'a Definitions,
    is_by_location: bool,
    location: LocationId,
    stack: CallStack<'a>,
    tracker: PathTracker<'a>,
    latest_time: Option<u64>,
    of_location: Usages,
    counts: PathCounts,
}

impl<'a> PathCounter<'a> {
    /// Sums the threads, and apart from them the streams.
    pub(super) fn by_side(definitions: &'a Definitions, paths: &'a CallPaths) -> Self {
        Self {
            definitions,
            is_by_location: false,
            location: LocationId(0),
            stack: CallStack::new(definitions, LocationId(0)),
            tracker: paths.tracker(),
            latest_time: None,
            of_location: Usages::default(),
            counts: PathCounts::default(),
        }
    }
}

impl Observer for PathCounter<'_> {
    type Output = PathCounts;

    fn begin_location(&mut self, location: LocationId) {
        self.location = location;
        self.stack = CallStack::new(self.definitions, location);
        self.tracker.begin_location(location);
        self.latest_time = None;
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            if let Some(since) = self.latest_time.replace(event.time).filter(|&since| since < event.time) {
                self.of_location.at(self.tracker.current()).exclusive_ns += event.time - since;
            }
            self.stack.observe(&event);
            self.tracker.observe(&event, &self.stack)?;
            match event.kind {
                EventKind::Enter(_) => {
                    self.of_location.at(self.tracker.current()).calls += u64::from(self.tracker.is_new_call());
                }
                EventKind::StackSample(sample) => {
                    self.of_location.at(self.tracker.path_of_sample(sample, event.time)).samples += 1;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        let location = self.location;
        let usages = std::mem::take(&mut self.of_location);
        if self.is_by_location {
            let row = |(path, Usage { calls, exclusive_ns, .. })| PathTime { location, path, calls, exclusive_ns };
            self.counts.by_location.extend(usages.0.into_iter().map(row));
        } else if self.definitions.locations[location.index()].device.is_some() {
            self.counts.devices.merge(usages);
        } else {
            self.counts.hosts.merge(usages);
        }
        Ok(())
    }

    fn finish(self) -> Result<PathCounts> {
        Ok(self.counts)
    }
}

pub(super) fn describe(tree: &CallTree, parts: impl Iterator<Item = PathCounts>) -> Vec<PathProfile> {
    let mut hosts = Usages::default();
    let mut devices = Usages::default();
    for part in parts {
        hosts.merge(part.hosts);
        devices.merge(part.devices);
    }
    let mut rows = describe_side(tree, &hosts, false);
    rows.extend(describe_side(tree, &devices, true));
    rows
}

/// The paths that lead to any of `usages`, depth first and the longest first.
fn describe_side(tree: &CallTree, usages: &Usages, on_device: bool) -> Vec<PathProfile> {
    let usage = |path| usages.0.get(&path).copied().unwrap_or_default();
    let inclusive_ns = tree.inclusive(|path| usage(path).exclusive_ns);
    let samples = tree.inclusive(|path| usage(path).samples);
    let used_below = tree.inclusive(|path| usages.0.contains_key(&path).into());

    let mut rows = Vec::new();
    let mut unvisited = vec![PathId::ROOT];
    while let Some(path) = unvisited.pop() {
        let mut children = tree.children(path).to_vec();
        children.retain(|child| used_below[child.index()] > 0);
        children.sort_by_key(|child| Reverse((inclusive_ns[child.index()], samples[child.index()])));
        unvisited.extend(children.into_iter().rev());

        let Some(region) = tree.name(path) else { continue };
        let source = tree.source(path);
        rows.push(PathProfile {
            path: tree.names(path),
            region: region.to_owned(),
            caller: tree.parent(path).and_then(|parent| tree.name(parent)).map(str::to_owned),
            calls: usage(path).calls,
            inclusive_ns: inclusive_ns[path.index()],
            exclusive_ns: usage(path).exclusive_ns,
            samples: samples[path.index()],
            on_device,
            file: source.map(|(file, _)| file.to_owned()),
            line: source.map(|(_, line)| line),
        });
    }
    rows
}
