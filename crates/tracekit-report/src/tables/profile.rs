//! Regions, kernels, devices, samples, files and the call tree.

use std::cmp::Reverse;

use serde::Serialize;
use tracekit_analysis::{DeviceProfile, FileProfile, PathProfile, Profile, RegionCounters, RegionProfile};

use super::Top;
use crate::names::{Name, Names};
use crate::text::{clip, file_name, total};

const MOST_DEVICES: usize = 32;
const MOST_COUNTERS: usize = 5;
const MOST_CALL_PATHS: usize = 300;
/// They cannot be folded away.
const MOST_OUTERMOST_CALLS: usize = 12;

#[derive(Serialize)]
pub(crate) struct ProfileTables {
    thread_ns: u64,
    /// Those of CPU threads.
    regions: Top<RegionRow>,
    /// Those of GPU streams.
    kernels: Top<RegionRow>,
    /// Of all kernels.
    kernel_ns: u64,
    devices: Top<DeviceProfile>,
    samples: Top<SampleRow>,
    sample_count: u64,
    files: Top<FileProfile>,
    call_tree: Top<TreeRow>,
    counter_names: Vec<String>,
    counters: Top<CounterRow>,
}

#[derive(Serialize)]
struct CounterRow {
    #[serde(flatten)]
    name: Name,
    ipc: Option<f64>,
    /// In the order of the counters' names.
    values: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct RegionRow {
    #[serde(flatten)]
    name: Name,
    calls: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
    min_exclusive_ns: u64,
    mean_exclusive_ns: u64,
    max_exclusive_ns: u64,
    max_rank: u32,
}

#[derive(Serialize)]
struct SampleRow {
    #[serde(flatten)]
    name: Name,
    count: u64,
}

#[derive(Serialize)]
struct TreeRow {
    depth: usize,
    name: String,
    source: Option<String>,
    calls: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
}

impl ProfileTables {
    pub(crate) fn new(profile: &Profile, names: &Names) -> Self {
        let region_row = |region: &RegionProfile| RegionRow {
            name: names.name(&region.name),
            calls: region.calls,
            inclusive_ns: region.inclusive_ns,
            exclusive_ns: region.exclusive_ns,
            min_exclusive_ns: region.min_exclusive_ns,
            mean_exclusive_ns: region.mean_exclusive_ns,
            max_exclusive_ns: region.max_exclusive_ns,
            max_rank: region.max_rank,
        };
        let file_row = |file: &FileProfile| {
            let mut row = file.clone();
            row.name = file_name(&file.name);
            row
        };
        let counters: Vec<_> = profile.counters.iter().flat_map(|counted| &counted.names).take(MOST_COUNTERS).collect();
        let counter_row = |region: &RegionCounters| CounterRow {
            name: names.name(&region.name),
            ipc: region.ipc,
            values: counters.iter().map(|&counter| region.counts.get(counter).copied()).collect(),
        };
        Self {
            thread_ns: profile.thread_ns,
            regions: Top::of(host_regions(profile), region_row),
            kernels: Top::of(&profile.device_regions, region_row),
            kernel_ns: total(profile.device_regions.iter().map(|region| region.exclusive_ns)),
            devices: devices(&profile.devices),
            samples: Top::of(&profile.samples, |sample| SampleRow {
                name: names.name(&sample.name),
                count: sample.count,
            }),
            sample_count: total(profile.samples.iter().map(|sample| sample.count)),
            files: Top::of(&profile.files, file_row),
            call_tree: call_tree(&profile.paths, names),
            counter_names: counters.iter().map(|name| clip(name)).collect(),
            counters: Top::of(profile.counters.as_ref().map_or(&[], |counted| &counted.regions), counter_row),
        }
    }
}

/// The regions of CPU threads, which the profile lists apart only where there are GPUs.
pub(crate) fn host_regions(profile: &Profile) -> &[RegionProfile] {
    let has_gpus = !profile.host_regions.is_empty() || !profile.device_regions.is_empty();
    if has_gpus { &profile.host_regions } else { &profile.regions }
}

/// All if they are few. Otherwise the busiest and the least busy.
fn devices(all: &[DeviceProfile]) -> Top<DeviceProfile> {
    let mut rows = all.to_vec();
    if all.len() > MOST_DEVICES {
        rows.sort_by_key(|device| Reverse(device.kernel_ns));
        rows.drain(MOST_DEVICES / 2..all.len() - MOST_DEVICES / 2);
    }
    for row in &mut rows {
        row.name = clip(&row.name);
    }
    Top { rows, total: all.len() }
}

/// The CPU threads' longest paths, in their depth-first order. A caller is never shorter than its callee, and comes before it, so
/// the stable sort keeps the callers of whatever it keeps.
fn call_tree(paths: &[PathProfile], names: &Names) -> Top<TreeRow> {
    let paths = &paths[..paths.partition_point(|path| !path.on_device)];
    // The outermost calls come by falling time.
    let mut outermost = (0..paths.len()).filter(|&index| paths[index].path.len() <= 1);
    let end = outermost.nth(MOST_OUTERMOST_CALLS).unwrap_or(paths.len());
    let mut kept: Vec<usize> = (0..end).collect();
    kept.sort_by_key(|&index| Reverse(paths[index].inclusive_ns));
    kept.truncate(MOST_CALL_PATHS);
    kept.sort_unstable();
    let describe = |path: &PathProfile| TreeRow {
        depth: path.path.len().saturating_sub(1),
        name: names.short(&path.region),
        source: source(path.file.as_deref(), path.line),
        calls: path.calls,
        inclusive_ns: path.inclusive_ns,
        exclusive_ns: path.exclusive_ns,
    };
    Top { rows: kept.into_iter().map(|index| describe(&paths[index])).collect(), total: paths.len() }
}

/// Score-P gives a library's calls its name as their file, and no line.
pub(super) fn source(file: Option<&str>, line: Option<u32>) -> Option<String> {
    let line = line.filter(|&line| line > 0)?;
    Some(format!("{}:{line}", file_name(file?)))
}
