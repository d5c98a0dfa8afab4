use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{Profile, Trace};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::{csv, csv_text, table};
use crate::units::{count, share, time};

/// Show time by region and state, and its imbalance across ranks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit profile app.otf2 --top 10
  tracekit profile app.prv --by-rank --csv > profile.csv")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Give a row for each rank and region
    #[arg(long)]
    by_rank: bool,
    /// Print the regions as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Regions to show in the readable table; JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let profile =
            self.common.with_trace(&self.trace, if self.by_rank { Trace::profile_by_rank } else { Trace::profile })?;
        self.common.print(&profile, &profile.findings, |out| match (self.csv, self.by_rank) {
            (true, true) => ranks_as_csv(&profile, out),
            (true, false) => regions_as_csv(&profile, out),
            (false, true) => ranks(&profile, out),
            (false, false) => regions(&profile, self.top, out).and_then(|()| states(&profile, out)),
        })
    }
}

fn regions(profile: &Profile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    if profile.regions.is_empty() {
        return writeln!(out, "The trace has no calls.");
    }
    let total = profile.regions.iter().fold(0_u64, |total, region| total.saturating_add(region.exclusive_ns));
    let rows = profile.regions.iter().take(top).map(|region| {
        let imbalance = region.max_exclusive_ns as f64 / (region.mean_exclusive_ns as f64).max(1.0);
        [
            time(region.exclusive_ns),
            share(region.exclusive_ns, total),
            time(region.inclusive_ns),
            count(region.calls),
            format!("{imbalance:.2}"),
            region.max_rank.to_string(),
            region.name.clone(),
        ]
    });
    table(out, ["exclusive", "share", "inclusive", "calls", "max/mean", "max on rank", "<region"], rows)?;
    match profile.regions.len().saturating_sub(top) {
        0 => Ok(()),
        more => writeln!(out, "and {more} more regions; --top shows them"),
    }
}

fn states(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    if profile.states.is_empty() {
        return Ok(());
    }
    let total = profile.states.iter().fold(0_u64, |total, state| total.saturating_add(state.time_ns));
    let rows = (profile.states.iter())
        .map(|state| [time(state.time_ns), share(state.time_ns, total), state.value.to_string(), state.name.clone()]);
    writeln!(out)?;
    table(out, ["time", "share", "value", "<state"], rows)
}

fn ranks(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = (profile.by_rank.iter()).map(|row| {
        [row.rank.to_string(), time(row.exclusive_ns), time(row.inclusive_ns), count(row.calls), row.name.clone()]
    });
    table(out, ["rank", "exclusive", "inclusive", "calls", "<region"], rows)
}

fn regions_as_csv(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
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

fn ranks_as_csv(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.by_rank.iter().map(|row| {
        let [calls, inclusive, exclusive] = [row.calls, row.inclusive_ns, row.exclusive_ns].map(|n| n.to_string());
        [row.rank.to_string(), csv_text(&row.name), calls, inclusive, exclusive]
    });
    csv(out, ["rank", "name", "calls", "inclusive_ns", "exclusive_ns"], rows)
}
