use std::path::{Path, PathBuf};

use tracekit::ReportOptions;

use crate::failure::Result;
use crate::flags::{Common, TRACE_HELP, default_output};
use crate::output::printable;

/// Write one self-contained HTML page: efficiencies, timelines, profile, messages and waits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit report app.otf2
  tracekit report app.prv --start 1.5s --end 2s -o solver.html")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Where to write [default: the input's name, in the current folder]
    #[arg(short, long, value_name = "OUT.html")]
    output: Option<PathBuf>,
    /// Replace existing output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let output = self.output.as_deref().unwrap_or(Path::new(""));
        let names_folder = self.output.is_none() || output.is_dir() || output.to_string_lossy().ends_with('/');
        let report = self.common.with_opener(Some(output), |opener| {
            let trace = opener.open(&self.trace)?;
            let path = if names_folder { output.join(default_output(&trace, "html")) } else { output.to_owned() };
            Ok(trace.report_with(path, &ReportOptions::new().force(self.force))?)
        })?;
        self.common.print(&report, &report.findings, |out| {
            let mut shown = report.files.iter().filter(|_| !self.common.quiet);
            shown.try_for_each(|file| writeln!(out, "wrote {}", printable(&file.to_string_lossy())))
        })
    }
}
