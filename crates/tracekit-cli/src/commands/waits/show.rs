//! The readable sections.

use std::io::{self, Write};

use tracekit::{Cause, RankTime, Waits};

use super::tree::{self, Row};
use crate::output::{more_rows, printable, shortened, table_of, with_place};
use crate::units::{count, share, time};

const RANKS_NAMED: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Table { top: usize },
    Tree { least_share: f64 },
}

pub(super) fn causes(waits: &Waits, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let Some(costliest) = waits.causes.first() else { return Ok(()) };
    let run_ns = waits.critical_path_ns.saturating_mul(waits.ranks.len() as u64);
    if waits.all_waiting_ns < run_ns / 100 {
        writeln!(out, "The waiting that was found is under 1% of the ranks' time, so removing it gains little.")?;
    }
    headline(costliest, waits.all_waiting_ns, out)?;
    writeln!(out, "\nCauses: whose extra time made others wait, directly or through those who waited\n")?;
    let rows = waits.causes.iter().map(|cause| {
        let place = cause.file.as_deref().zip(cause.line);
        let (label, path) = match (cause.before.as_deref(), layout) {
            (Some([callers @ .., call]), Layout::Tree { .. }) => {
                let name = format!("computation before {call}");
                (with_place(&name, place), [callers, &[name]].concat())
            }
            _ => (with_place(&cause.description(), place), cause.path.clone().unwrap_or_default()),
        };
        let cells = vec![time(cause.direct_ns), time(cause.indirect_ns), first_ranks(&cause.ranks, cause.cost_ns)];
        Row { time_ns: cause.cost_ns, cells, label, path }
    });
    section("cost", &["direct", "passed on", "<on rank"], "<region", rows.collect(), layout, out)
}

fn headline(cause: &Cause, all_waiting_ns: u64, out: &mut dyn Write) -> io::Result<()> {
    let ranks = match cause.ranks[..] {
        [] => String::new(),
        [first, ..] if first.time_ns >= cause.cost_ns - cause.cost_ns / 20 => format!(" on rank {}", first.rank),
        [first, ..] => format!(", most of all on rank {} ({}),", first.rank, share(first.time_ns, cause.cost_ns)),
    };
    let region = shortened(&cause.description());
    write!(out, "Root cause: {}{ranks} costs {} of waiting", printable(&region), time(cause.cost_ns))?;
    write!(out, " ({} of all)", share(cause.cost_ns, all_waiting_ns))?;
    if cause.indirect_ns > 0 {
        write!(out, ", {} of it passed on by others", share(cause.indirect_ns, cause.cost_ns))?;
    }
    writeln!(out, ".")?;

    if let Some((innermost, callers)) = cause.before.as_ref().unwrap_or(&cause.costliest_path).split_last()
        && (!callers.is_empty() || cause.file.is_some())
    {
        let mut names: Vec<_> = callers.iter().map(|caller| shortened(caller)).collect();
        names.push(with_place(innermost, cause.file.as_deref().zip(cause.line)));
        writeln!(out, "  {}", printable(&names.join(" > ")))?;
    }
    Ok(())
}

pub(super) fn wait_states(waits: &Waits, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let Waits { waiting_ns, mpi_ns, all_waiting_ns, .. } = *waits;
    let mut parts = Vec::new();
    if mpi_ns > 0 {
        let part = share(waiting_ns, mpi_ns);
        parts.push(format!("{} of the {} in communication ({part})", time(waiting_ns), time(mpi_ns)));
    }
    if all_waiting_ns > waiting_ns {
        parts.push(format!("{} for threads and devices", time(all_waiting_ns - waiting_ns)));
    }
    writeln!(out, "\nWaiting, over all ranks: {}\n", parts.join(", and "))?;

    let is_table = matches!(layout, Layout::Table { .. });
    let rows = waits.waits.iter().map(|wait| {
        let call = with_place(&wait.call, wait.file.as_deref().zip(wait.line));
        let mut cells = vec![count(wait.count), wait.kind.name().to_owned()];
        cells.extend(is_table.then(|| call.clone()));
        cells.push(first_ranks(&wait.caused_by, wait.time_ns));
        let label = if is_table { shortened(&wait.region) } else { call };
        Row { time_ns: wait.time_ns, cells, label, path: wait.path.clone().unwrap_or_default() }
    });
    let headings: &[&str] = match is_table {
        true => &["calls", "<kind", "<call", "<for rank"],
        false => &["calls", "<kind", "<for rank"],
    };
    section("waiting", headings, "<called from", rows.collect(), layout, out)
}

pub(super) fn critical_path(waits: &Waits, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    if waits.critical_path.is_empty() {
        return Ok(());
    }
    let length = time(waits.critical_path_ns);
    writeln!(out, "\nCritical path: {length}. A region's excess is what balancing it would gain.\n")?;
    let rows = waits.critical_path.iter().map(|region| Row {
        time_ns: region.time_ns,
        cells: vec![time(region.average_ns), time(region.excess_ns), first_ranks(&region.ranks, region.time_ns)],
        label: with_place(&region.region, region.file.as_deref().zip(region.line)),
        path: region.path.clone().unwrap_or_default(),
    });
    section("on path", &["average", "excess", "<on rank"], "<region", rows.collect(), layout, out)
}

/// Each row's time and its share, its cells, and its label.
fn section(
    time_heading: &str,
    cell_headings: &[&str],
    label_heading: &str,
    rows: Vec<Row>,
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let total_ns = tree::time_of(&rows);
    let cells_of = |row: Row| {
        let mut cells = vec![time(row.time_ns), share(row.time_ns, total_ns)];
        cells.extend(row.cells);
        cells.resize(2 + cell_headings.len(), String::new());
        cells.push(row.label);
        cells
    };
    let headings = |last| [&[time_heading, "share"], cell_headings, &[last]].concat();
    match layout {
        Layout::Table { top } => {
            let all = rows.len();
            table_of(out, &headings(label_heading), rows.into_iter().take(top).map(cells_of))?;
            more_rows(out, all, top, "rows")
        }
        Layout::Tree { least_share } => {
            let lines = tree::lines(rows, least_share * total_ns as f64);
            table_of(out, &headings("<call path"), lines.into_iter().map(cells_of))
        }
    }
}

fn first_ranks(ranks: &[RankTime], total_ns: u64) -> String {
    let named = ranks.iter().take(RANKS_NAMED).map(|part| format!("{} ({})", part.rank, share(part.time_ns, total_ns)));
    named.collect::<Vec<_>>().join(", ")
}
