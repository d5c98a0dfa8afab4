use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{RankTime, Trace, Waits};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::output::table;
use crate::units::{count, share, time};

const RANKS_NAMED: usize = 3;

/// Show where ranks wait for each other, and the critical path
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit waits app.otf2
  tracekit waits app.otf2 --sync-clocks --json")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Rows to show in each readable table; JSON has all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let waits = self.common.with_trace(&self.trace, Trace::waits)?;
        self.common.print(&waits, &waits.findings, |out| {
            wait_states(&waits, self.top, out)?;
            critical_path(&waits, self.top, out)?;
            if waits.findings.iter().any(|finding| finding.code == "receive-before-send") {
                writeln!(
                    out,
                    "\nThe ranks' clocks disagree, which distorts these figures; --sync-clocks aligns them."
                )?;
            }
            Ok(())
        })
    }
}

fn wait_states(waits: &Waits, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let Waits { waiting_ns, mpi_ns, .. } = *waits;
    if waits.waits.is_empty() {
        return writeln!(out, "No MPI call waited for another rank.");
    }
    let (waiting, in_mpi) = (time(waiting_ns), time(mpi_ns));
    writeln!(out, "Waiting: {waiting} of the {in_mpi} in MPI ({}), over all ranks\n", share(waiting_ns, mpi_ns))?;
    let rows = waits.waits.iter().take(top).map(|wait| {
        [
            time(wait.time_ns),
            share(wait.time_ns, waiting_ns),
            count(wait.count),
            wait.kind.name().to_owned(),
            wait.call.clone(),
            first_ranks(&wait.caused_by, wait.time_ns),
            wait.region.clone(),
        ]
    });
    table(out, ["waiting", "share", "calls", "<kind", "<MPI call", "<for rank", "<called from"], rows)?;
    mention_rest(waits.waits.len(), top, out)
}

fn critical_path(waits: &Waits, top: usize, out: &mut dyn Write) -> io::Result<()> {
    if waits.critical_path.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\nCritical path: {}. A region's excess is what balancing it would gain.\n",
        time(waits.critical_path_ns)
    )?;
    let rows = waits.critical_path.iter().take(top).map(|region| {
        [
            time(region.time_ns),
            share(region.time_ns, waits.critical_path_ns),
            time(region.average_ns),
            time(region.excess_ns),
            first_ranks(&region.ranks, region.time_ns),
            region.region.clone(),
        ]
    });
    table(out, ["on path", "share", "average", "excess", "<on rank", "<region"], rows)?;
    mention_rest(waits.critical_path.len(), top, out)
}

fn first_ranks(ranks: &[RankTime], total_ns: u64) -> String {
    let named = ranks.iter().take(RANKS_NAMED).map(|part| format!("{} ({})", part.rank, share(part.time_ns, total_ns)));
    named.collect::<Vec<_>>().join(", ")
}

fn mention_rest(rows: usize, top: usize, out: &mut dyn Write) -> io::Result<()> {
    match rows.saturating_sub(top) {
        0 => Ok(()),
        more => writeln!(out, "and {more} more rows; --top shows them"),
    }
}
