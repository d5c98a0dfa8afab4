//! The profile's readable tables. Each says what its shares are of.

use std::io::{self, Write};

use tracekit::{Profile, RegionProfile};

use crate::output::{more_rows, shortened, table, table_of};
use crate::units::{count, share, size, time};

/// Puts a blank line between tables.
pub(super) struct Sections<'a> {
    out: &'a mut dyn Write,
    is_empty: bool,
}

impl<'a> Sections<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self { out, is_empty: true }
    }

    pub(super) fn next(&mut self) -> io::Result<&mut dyn Write> {
        if !std::mem::take(&mut self.is_empty) {
            writeln!(self.out)?;
        }
        Ok(self.out)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.is_empty
    }
}

/// Every table that the trace has rows for.
pub(super) fn overview(profile: &Profile, top: usize, sections: &mut Sections<'_>) -> io::Result<()> {
    host_regions(profile, top, sections.next()?)?;
    if !profile.device_regions.is_empty() {
        device_regions(profile, top, sections.next()?)?;
    }
    if !profile.devices.is_empty() {
        devices(profile, top, sections.next()?)?;
    }
    if !profile.samples.is_empty() {
        samples(profile, top, sections.next()?)?;
    }
    if !profile.files.is_empty() {
        files(profile, top, sections.next()?)?;
    }
    if !profile.states.is_empty() {
        states(profile, sections.next()?)?;
    }
    Ok(())
}

pub(super) fn sum(times: impl Iterator<Item = u64>) -> u64 {
    times.fold(0, u64::saturating_add)
}

/// Says what the shares of host time are of, given the time `in_regions`.
pub(super) fn thread_time(profile: &Profile, in_regions: u64, out: &mut dyn Write) -> io::Result<()> {
    let threads = match profile.threads {
        1 => "1 thread".to_owned(),
        threads => format!("{} threads", count(threads)),
    };
    write!(out, "Shares are of {}, the time of {threads}.", time(profile.thread_ns))?;
    let outside = profile.thread_ns.saturating_sub(in_regions);
    if outside > profile.thread_ns / 1000 {
        write!(out, " {} of it is outside any region.", share(outside, profile.thread_ns))?;
    }
    writeln!(out)
}

fn host_regions(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let regions = if profile.devices.is_empty() { &profile.regions } else { &profile.host_regions };
    if regions.is_empty() {
        let subject = if profile.regions.is_empty() { "The trace has" } else { "The hosts have" };
        return writeln!(out, "{subject} no calls.");
    }
    thread_time(profile, sum(regions.iter().map(|region| region.exclusive_ns)), out)?;
    let has_workers = profile.threads > profile.ranks;
    let rows = regions.iter().take(top).map(|region| {
        let mut row = region_cells(region, profile.thread_ns);
        if has_workers {
            row.push(imbalance(region.max_thread_exclusive_ns, region.exclusive_ns / region.threads.max(1)));
        }
        row.push(region.name.clone());
        row
    });
    let mut headings = REGION_HEADINGS.to_vec();
    if has_workers {
        headings.push("thread max/mean");
    }
    headings.push("<region");
    table_of(out, &headings, rows)?;
    more_rows(out, regions.len(), top, "regions")
}

fn device_regions(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let regions = &profile.device_regions;
    let total = sum(regions.iter().map(|region| region.exclusive_ns));
    writeln!(out, "On the GPUs. Shares are of {}, the sum of all kernels and copies.", time(total))?;
    let rows = regions.iter().take(top).map(|region| {
        let mut row = region_cells(region, total);
        row.push(shortened(&region.name));
        row
    });
    table_of(out, &[&REGION_HEADINGS[..], &["<kernel or copy"]].concat(), rows)?;
    more_rows(out, regions.len(), top, "kernels and copies")
}

const REGION_HEADINGS: [&str; 6] = ["exclusive", "share", "inclusive", "calls", "max/mean", "max on rank"];

fn region_cells(region: &RegionProfile, total: u64) -> Vec<String> {
    vec![
        time(region.exclusive_ns),
        share(region.exclusive_ns, total),
        time(region.inclusive_ns),
        count(region.calls),
        imbalance(region.max_exclusive_ns, region.mean_exclusive_ns),
        region.max_rank.to_string(),
    ]
}

fn imbalance(greatest: u64, mean: u64) -> String {
    format!("{:.2}", greatest as f64 / mean.max(1) as f64)
}

fn devices(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.devices.iter().take(top).map(|device| {
        [
            device.rank.to_string(),
            count(device.kernels),
            time(device.busy_ns),
            time(device.computing_ns),
            time(device.collective_ns),
            time(device.overlap_ns),
            time(device.copy_ns),
            device.name.clone(),
        ]
    });
    table(out, ["rank", "kernels", "busy", "computing", "collectives", "overlap", "copies", "<device"], rows)?;
    more_rows(out, profile.devices.len(), top, "devices")
}

fn samples(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let total = sum(profile.samples.iter().map(|row| row.count));
    let rows =
        profile.samples.iter().take(top).map(|row| [count(row.count), share(row.count, total), row.name.clone()]);
    table(out, ["samples", "of all samples", "<function"], rows)?;
    more_rows(out, profile.samples.len(), top, "functions")
}

fn files(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.files.iter().take(top).map(|file| {
        [time(file.time_ns), count(file.operations), size(file.bytes_read), size(file.bytes_written), file.name.clone()]
    });
    table(out, ["time", "operations", "read", "written", "<file"], rows)?;
    more_rows(out, profile.files.len(), top, "files")
}

fn states(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let total = sum(profile.states.iter().map(|state| state.time_ns));
    let streams = if profile.devices.is_empty() { "" } else { ", on threads and GPU streams" };
    writeln!(out, "Shares are of {}, the time in any state{streams}.", time(total))?;
    let rows = (profile.states.iter())
        .map(|state| [time(state.time_ns), share(state.time_ns, total), state.value.to_string(), state.name.clone()]);
    table(out, ["time", "share", "value", "<state"], rows)
}

pub(super) fn ranks(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.by_rank.iter().map(|row| {
        [row.rank.to_string(), time(row.exclusive_ns), time(row.inclusive_ns), count(row.calls), row.name.clone()]
    });
    table(out, ["rank", "exclusive", "inclusive", "calls", "<region"], rows)
}

pub(super) fn threads(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.by_thread.iter().map(|row| {
        [
            row.rank.to_string(),
            row.thread.to_string(),
            time(row.exclusive_ns),
            time(row.inclusive_ns),
            count(row.calls),
            row.name.clone(),
        ]
    });
    table(out, ["rank", "thread", "exclusive", "inclusive", "calls", "<region"], rows)
}
