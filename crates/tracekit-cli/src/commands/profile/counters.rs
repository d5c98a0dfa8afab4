//! The readable table of counters by region.

use std::io::{self, Write};

use tracekit::{CounterProfile, RegionCounters};

use crate::output::{more_rows, printable, shortened, table_of};
use crate::units::time;

/// More would not fit a terminal.
const MOST_COLUMNS: usize = 6;

pub(super) fn show(profile: &CounterProfile, top: usize, out: &mut dyn Write) -> io::Result<()> {
    if profile.names.is_empty() {
        return writeln!(out, "No thread has samples of a counter.");
    }
    let shown = &profile.names[..profile.names.len().min(MOST_COLUMNS)];
    let has_ipc = profile.regions.iter().any(|region| region.ipc.is_some());
    // Tracers put a description in brackets after the name.
    let labels: Vec<_> = shown.iter().map(|name| printable(name.split(" [").next().unwrap_or(name))).collect();
    let mut headings = vec!["exclusive"];
    if has_ipc {
        headings.extend(["IPC", "GHz"]);
    }
    headings.extend(labels.iter().map(|label| label.trim_start_matches('<')));
    headings.push("<region");

    let cells = |region: &RegionCounters| {
        let two_digits = |value: Option<f64>| value.map(|value| format!("{value:.2}")).unwrap_or_default();
        let mut cells = vec![time(region.time_ns)];
        if has_ipc {
            cells.extend([two_digits(region.ipc), two_digits(region.frequency_hz.map(|hertz| hertz / 1e9))]);
        }
        cells.extend(shown.iter().map(|name| region.counts.get(name).map(|&count| amount(count)).unwrap_or_default()));
        cells.push(shortened(&region.name));
        cells
    };
    table_of(out, &headings, profile.regions.iter().take(top).map(cells))?;
    more_rows(out, profile.regions.len(), top, "regions")?;
    if profile.names.len() > shown.len() {
        writeln!(out, "and {} more counters; --json and --csv have all", profile.names.len() - shown.len())?;
    }
    if !profile.estimated.is_empty() {
        let estimated = profile.estimated.len();
        writeln!(out, "{estimated} counters took turns, so their counts are scaled up to each region's whole time.")?;
    }
    Ok(())
}

fn amount(count: f64) -> String {
    if count < 1e4 { format!("{count:.0}") } else { format!("{count:.2e}") }
}
