use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tracekit::{Format, SaveOptions};

use crate::failure::{Failure, Result};
use crate::flags::{Common, TRACE_HELP, default_output};
use crate::output::printable;
use crate::units;

/// Convert a trace to another format, to tables, to a Perfetto timeline or to a Cube profile
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit convert app.otf2 --to paraver --views
  tracekit convert app.prv -o app.otf2
  tracekit convert app.prv --to cube
  tracekit convert app.otf2 --to parquet --tables calls,messages
  tracekit convert app.otf2 --to perfetto --start 1.5s --end 2s --ranks 0-3")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// The format to write [default: as the output's extension says]
    #[arg(long, value_name = "FORMAT", value_parser = formats(), ignore_case = true, required_unless_present = "output")]
    to: Option<Format>,
    /// Where to write; .prv.gz compresses [default: the input's name, in the current folder]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace existing output
    #[arg(long)]
    force: bool,
    /// For Paraver: also write views of user functions, MPI calls and counters
    #[arg(long)]
    views: bool,
    /// For TAU: write one merged trace, instead of a file for each thread
    #[arg(long)]
    merged: bool,
    /// For Parquet and Arrow: which of locations, calls, messages, collectives, states, metrics and events to write
    /// [default: all but events]
    #[cfg(feature = "arrow")]
    #[arg(long, value_delimiter = ',')]
    tables: Vec<tracekit::Table>,
    #[command(flatten)]
    common: Common,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let names = Format::ALL.iter().map(|format| PossibleValue::new(format.name()).alias(format.extension()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let format = self.format()?;
        let options = SaveOptions::new().format(format).force(self.force).views(self.views).merged(self.merged);
        #[cfg(feature = "arrow")]
        let options = options.tables(self.tables.iter().copied());
        let saved = self.common.with_opener(Some(self.output.as_deref().unwrap_or(Path::new(""))), |opener| {
            let trace = opener.open(&self.trace)?;
            Ok(trace.save_with(self.output_path(format, default_output(&trace, format.extension())), &options)?)
        })?;
        self.common.print(&saved, &saved.findings, |out| {
            let shown = if self.common.quiet { 0 } else { 8 };
            for file in saved.files.iter().take(shown) {
                writeln!(out, "wrote {} ({})", printable(&file.to_string_lossy()), units::size(bytes_under(file)))?;
            }
            match saved.files.len().saturating_sub(shown) {
                more @ 1.. if shown > 0 => writeln!(out, "and {} more files", units::count(more as u64)),
                _ => Ok(()),
            }
        })
    }

    fn format(&self) -> Result<Format> {
        let format = match (self.to, self.output.as_ref().and_then(Format::of_output)) {
            (Some(to), Some(named)) if to != named => {
                Err(format!("--to says {to}, but the output's extension says {named}"))
            }
            (to, named) => to.or(named).ok_or_else(|| "the output's extension names no format; add --to".to_owned()),
        };
        format.map_err(Failure::Usage)
    }

    /// For a format whose main file needs its extension, `-o` may also name a folder or leave the extension out.
    fn output_path(&self, format: Format, default: PathBuf) -> PathBuf {
        let Some(output) = &self.output else { return default };
        let is_folder_format = matches!(format, Format::Tau | Format::Parquet | Format::Arrow);
        // `/dev/null` must be refused, and not become `/dev/null.prv`.
        let is_special = output.exists() && !output.is_file() && !output.is_dir();
        if is_folder_format || is_special || Format::of_output(output).is_some() {
            output.clone()
        } else if output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/") {
            output.join(default)
        } else {
            output.with_added_extension(format.extension())
        }
    }
}

fn bytes_under(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}
