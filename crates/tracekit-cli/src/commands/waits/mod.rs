mod show;
mod tree;

use std::io::{self, Write};
use std::path::PathBuf;

use show::Layout;
use tracekit::{Trace, Waits};

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP};
use crate::units::parse_percentage;

/// Show the root causes of waiting, where ranks and threads wait, and the critical path
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit waits app.otf2
  tracekit waits app.otf2 --paths
  tracekit waits app.otf2 --sync-clocks --json")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Split the rows by call path, and show them as trees
    #[arg(long)]
    paths: bool,
    /// In the readable trees, fold the paths below this share of the time
    #[arg(long, value_name = "PERCENT", default_value_t = 1.0, value_parser = parse_percentage, requires = "paths")]
    fold: f64,
    /// Rows to show in each readable table; JSON has all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let analyse = if self.paths { Trace::waits_by_path } else { Trace::waits };
        let waits = self.common.with_trace(&self.trace, analyse)?;
        self.common.print(&waits, &waits.findings, |out| self.print_readable(&waits, out))
    }

    fn print_readable(&self, waits: &Waits, out: &mut dyn Write) -> io::Result<()> {
        let layout = match self.paths {
            true => Layout::Tree { least_share: self.fold / 100.0 },
            false => Layout::Table { top: self.top },
        };
        if waits.waits.is_empty() {
            writeln!(out, "No call waited for another rank, a thread or a device.")?;
        } else {
            show::causes(waits, layout, out)?;
            show::wait_states(waits, layout, out)?;
        }
        show::critical_path(waits, layout, out)?;
        if waits.findings.iter().any(|finding| finding.code == "receive-before-send") {
            writeln!(out, "\nThe ranks' clocks disagree, which distorts these figures; --sync-clocks aligns them.")?;
        }
        Ok(())
    }
}
