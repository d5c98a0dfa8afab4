//! The profile's tables as CSV.

use std::io::{self, Write};

use tracekit::{CounterProfile, Profile};

use crate::output::{csv, csv_text};

pub(super) fn regions(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.regions.iter().map(|region| {
        [
            csv_text(&region.name),
            region.calls.to_string(),
            region.inclusive_ns.to_string(),
            region.exclusive_ns.to_string(),
            region.min_exclusive_ns.to_string(),
            region.mean_exclusive_ns.to_string(),
            region.max_exclusive_ns.to_string(),
            region.max_rank.to_string(),
        ]
    });
    #[rustfmt::skip]
    let headings = [
        "name", "calls", "inclusive_ns", "exclusive_ns", "min_exclusive_ns", "mean_exclusive_ns", "max_exclusive_ns",
        "max_rank",
    ];
    csv(out, headings, rows)
}

pub(super) fn ranks(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.by_rank.iter().map(|row| {
        let [calls, inclusive, exclusive] = [row.calls, row.inclusive_ns, row.exclusive_ns].map(|n| n.to_string());
        [row.rank.to_string(), csv_text(&row.name), calls, inclusive, exclusive]
    });
    csv(out, ["rank", "name", "calls", "inclusive_ns", "exclusive_ns"], rows)
}

pub(super) fn threads(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.by_thread.iter().map(|row| {
        let [calls, inclusive, exclusive] = [row.calls, row.inclusive_ns, row.exclusive_ns].map(|n| n.to_string());
        [row.rank.to_string(), row.thread.to_string(), csv_text(&row.name), calls, inclusive, exclusive]
    });
    csv(out, ["rank", "thread", "name", "calls", "inclusive_ns", "exclusive_ns"], rows)
}

pub(super) fn paths(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.paths.iter().map(|row| {
        [
            csv_text(&row.path.join(" > ")),
            csv_text(&row.region),
            row.calls.to_string(),
            row.inclusive_ns.to_string(),
            row.exclusive_ns.to_string(),
            row.samples.to_string(),
            row.on_device.to_string(),
            row.file.as_deref().map(csv_text).unwrap_or_default(),
            row.line.map(|line| line.to_string()).unwrap_or_default(),
        ]
    });
    csv(out, ["path", "region", "calls", "inclusive_ns", "exclusive_ns", "samples", "on_device", "file", "line"], rows)
}

/// A row for each region and counter.
pub(super) fn counters(profile: &CounterProfile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.regions.iter().flat_map(|region| {
        region.counts.iter().map(|(counter, count)| {
            let ipc = region.ipc.map(|ipc| ipc.to_string()).unwrap_or_default();
            [csv_text(&region.name), region.time_ns.to_string(), ipc, csv_text(counter), count.to_string()]
        })
    });
    csv(out, ["name", "time_ns", "ipc", "counter", "count"], rows)
}
