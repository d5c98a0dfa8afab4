use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{Iteration, Iterations, Trace};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::{csv, more_rows, printable, table_of};
use crate::units::time;

/// Find the run's iterations, their efficiencies and the unusual ones
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit iterations app.otf2
  tracekit replay app.otf2 --iterations 2-5")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Print the iterations as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Iterations to show in the readable table: the most unusual, and then the first; JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let found = self.common.with_trace(&self.trace, Trace::iterations)?;
        self.common.print(&found, &found.findings, |out| match self.csv {
            true => as_csv(&found, out),
            false => readable(&found, self.top, out),
        })
    }
}

fn readable(found: &Iterations, top: usize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", printable(&found.summary))?;
    let Some(first) = found.iterations.first() else {
        return writeln!(out, "To focus on a part, use --within, or --start and --end.");
    };
    let mut shown: Vec<_> = found.iterations.iter().collect();
    shown.sort_by_key(|row| std::cmp::Reverse(row.unusual.then(|| row.duration_ns.abs_diff(found.typical_ns))));
    shown.truncate(top);
    shown.sort_by_key(|row| row.index);

    let mut headings =
        vec!["iteration", "start", "duration", "parallel", "load balance", "communication", "busiest rank"];
    headings.extend(first.device_parallel.map(|_| "device parallel"));
    headings.push("<");
    writeln!(out)?;
    table_of(out, &headings, shown.into_iter().map(cells))?;
    more_rows(out, found.iterations.len(), top, "rows")
}

fn cells(row: &Iteration) -> Vec<String> {
    let percentage = |efficiency: f64| format!("{:.1}%", 100.0 * efficiency);
    let mut cells = vec![
        if row.count == 1 { row.index.to_string() } else { format!("{}-{}", row.index, row.index + row.count - 1) },
        time(row.start_ns),
        time(row.duration_ns),
        percentage(row.parallel),
        percentage(row.load_balance),
        percentage(row.communication),
        row.busiest_rank.to_string(),
    ];
    cells.extend(row.device_parallel.map(percentage));
    cells.push(if row.unusual { "unusual" } else { "" }.to_owned());
    cells
}

fn as_csv(found: &Iterations, out: &mut dyn Write) -> io::Result<()> {
    let rows = found.iterations.iter().map(|row| {
        [
            row.index.to_string(),
            row.count.to_string(),
            row.start_ns.to_string(),
            row.end_ns.to_string(),
            row.duration_ns.to_string(),
            row.parallel.to_string(),
            row.load_balance.to_string(),
            row.communication.to_string(),
            row.busiest_rank.to_string(),
            row.device_parallel.map(|efficiency| efficiency.to_string()).unwrap_or_default(),
            row.unusual.to_string(),
        ]
    });
    #[rustfmt::skip]
    let headings = [
        "index", "count", "start_ns", "end_ns", "duration_ns", "parallel", "load_balance", "communication",
        "busiest_rank", "device_parallel", "unusual",
    ];
    csv(out, headings, rows)
}
