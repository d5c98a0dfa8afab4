use std::path::{Path, PathBuf};

use tracekit::{ReportOptions, Scaling};

use super::replay::scalings;
use crate::failure::Result;
use crate::flags::{Common, default_output};
use crate::output::printable;

/// Write one self-contained HTML page: what limits the run and why, with timelines and tables
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit report app.otf2
  tracekit report app.prv --start 1.5s --end 2s -o solver.html
  tracekit report app-16.prv app-32.prv app-64.prv --exclude-startup")]
pub(crate) struct Args {
    /// Any file of the trace, or its folder; several traces give a scaling study
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// With several traces: whether the problem stays the same, or grows with the threads
    #[arg(long, value_parser = scalings(), default_value = "strong")]
    scaling: Scaling,
    /// Where to write [default: the input's name or scaling.html, in the current folder]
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
        let path_for = |default_name: PathBuf| if names_folder { output.join(default_name) } else { output.to_owned() };
        let options = ReportOptions::new().force(self.force).scaling(self.scaling);
        let report = self.common.with_opener(Some(output), |opener| {
            let traces = self.traces.iter().map(|path| opener.open(path)).collect::<tracekit::Result<Vec<_>>>()?;
            if let [trace] = &traces[..] {
                return Ok(trace.report_with(path_for(default_output(trace, "html")), &options)?);
            }
            Ok(tracekit::report_scaling(traces, path_for("scaling.html".into()), &options)?)
        })?;
        self.common.print(&report, &report.findings, |out| {
            let mut shown = report.files.iter().filter(|_| !self.common.quiet);
            shown.try_for_each(|file| writeln!(out, "wrote {}", printable(&file.to_string_lossy())))
        })
    }
}
