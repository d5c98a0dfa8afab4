//! The flags that every command takes.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::Args;
use tracekit::{OpenOptions, Progress, Selection, Trace};

use crate::failure::{Failure, Result};
use crate::{progress, signals, units};

pub(crate) const TRACE_HELP: &str = "Any file of the trace (.otf2, .prv, .prv.gz, .pcf, .trc, .edf, .stf, .prot, .json, .json.gz, .sqlite), or its folder";

#[derive(Args, Clone)]
pub(crate) struct Common {
    /// Print the results as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Print no findings, progress or summary
    #[arg(short, long)]
    pub(crate) quiet: bool,

    /// Leave out what precedes this time, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = units::parse_time, help_heading = "Input")]
    start: Option<u64>,
    /// Leave out what follows this time, such as 200ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_time, help_heading = "Input")]
    end: Option<u64>,
    /// Keep only these world ranks, such as 0-3,8
    #[arg(long, value_parser = units::parse_ranks, value_delimiter = ',', help_heading = "Input")]
    ranks: Vec<Range<u32>>,
    /// Keep only the time between MPI_Init and MPI_Finalize
    #[arg(long, help_heading = "Input")]
    pub(crate) exclude_startup: bool,
    /// Keep the time from this region's first entry to its last exit
    #[arg(long, value_name = "REGION", help_heading = "Input")]
    within: Option<String>,
    /// Keep these iterations, as the command `iterations` counts them: all, 3 or 2-5
    #[arg(long, value_name = "WHICH", value_parser = parse_iterations, help_heading = "Input")]
    iterations: Option<Iterations>,
    /// Start the selection at time 0, and number its ranks from 0
    #[arg(long, help_heading = "Input")]
    rebase: bool,
    /// Use what is readable of a damaged or incomplete trace
    #[arg(long, help_heading = "Input")]
    pub(crate) salvage: bool,
    /// Shift each process's clock so that receives follow their sends
    #[arg(long, help_heading = "Input")]
    sync_clocks: bool,

    /// Threads to use [default: all allowed cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096), help_heading = "Resources")]
    threads: Option<u16>,
    /// Intermediate data to hold in memory before using the scratch folder [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size, help_heading = "Resources")]
    memory: Option<usize>,
    /// Folder for intermediate data [default: the output's folder, or else the system's temporary folder]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    scratch: Option<PathBuf>,
}

#[derive(Clone)]
enum Iterations {
    All,
    Some(Range<usize>),
}

fn parse_iterations(text: &str) -> std::result::Result<Iterations, &'static str> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Iterations::All);
    }
    let range = units::parse_ranks(text).map_err(|_| "expected all, an iteration such as 3, or a range such as 2-5")?;
    Ok(Iterations::Some(range.start as usize..range.end as usize))
}

/// Opens traces as the flags say.
pub(crate) struct Opener<'a> {
    flags: &'a Common,
    options: OpenOptions,
}

impl Common {
    /// Opens a trace and runs `work` on it, with a progress bar. Print only after this returns.
    pub(crate) fn with_trace<T>(&self, path: &Path, work: impl FnOnce(&Trace) -> tracekit::Result<T>) -> Result<T> {
        self.with_opener(None, |opener| Ok(work(&opener.open(path)?)?))
    }

    /// As [`Common::with_trace`], for a command that has several traces or writes to `output`.
    pub(crate) fn with_opener<T>(
        &self,
        output: Option<&Path>,
        work: impl FnOnce(&Opener<'_>) -> Result<T>,
    ) -> Result<T> {
        if self.end.is_some_and(|end| end <= self.start.unwrap_or(0)) {
            return Err(Failure::Usage("--end must be later than --start".to_owned()));
        }
        if let Some(scratch) = self.scratch.as_ref().filter(|scratch| !scratch.is_dir()) {
            return Err(Failure::Usage(format!("--scratch {} is not a folder", scratch.display())));
        }
        if output == Some(Path::new("-")) {
            return Err(Failure::Usage("output cannot go to standard output; name a file or a folder".to_owned()));
        }
        let progress = Progress::default();
        signals::cancel_on_signal(&progress, output.is_some());
        let opener = Opener { flags: self, options: self.options(output, &progress) };
        progress::watch(&progress, self.quiet, || work(&opener))
    }

    fn selection(&self) -> Selection {
        let mut selection = Selection::new().rebase(self.rebase).exclude_startup(self.exclude_startup);
        for ranks in &self.ranks {
            selection = selection.ranks(ranks.clone());
        }
        if let Some(start) = self.start {
            selection = selection.start_ns(start);
        }
        if let Some(end) = self.end {
            selection = selection.end_ns(end);
        }
        if let Some(region) = &self.within {
            selection = selection.within(region);
        }
        match self.iterations.clone() {
            Some(Iterations::All) => selection.all_iterations(),
            Some(Iterations::Some(iterations)) => selection.iterations(iterations),
            None => selection,
        }
    }

    fn options(&self, output: Option<&Path>, progress: &Progress) -> OpenOptions {
        let mut options =
            OpenOptions::new().threads(self.threads.unwrap_or(0).into()).salvage(self.salvage).progress(progress);
        if let Some(bytes) = self.memory {
            options = options.memory(bytes);
        }
        match self.scratch.clone().or_else(|| output.map(scratch_for)) {
            Some(folder) => options.scratch(folder),
            None => options,
        }
    }
}

/// On clusters the temporary folder may be memory, while the output's has room for a trace.
fn scratch_for(output: &Path) -> PathBuf {
    let output: PathBuf = output.components().collect();
    let target = output.read_link().map_or_else(|_| output.clone(), |target| output.with_file_name(target));
    target.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(".")).to_owned()
}

impl Opener<'_> {
    pub(crate) fn open(&self, path: &Path) -> tracekit::Result<Trace> {
        let trace = self.options.open(path)?;
        let trace = if self.flags.sync_clocks { trace.sync_clocks() } else { trace };
        Ok(trace.select(&self.flags.selection()))
    }
}

/// Where output goes without `-o`: the current folder, under the input's name with this extension.
pub(crate) fn default_output(trace: &Trace, extension: &str) -> PathBuf {
    let path = trace.path().and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // An unmerged TAU trace has no name but its folder's.
    let is_unmerged = name.starts_with("tautrace.") || (name.starts_with("events.") && name.ends_with(".edf"));
    let stem = match path.parent().and_then(|folder| folder.canonicalize().ok()) {
        Some(folder) if is_unmerged => folder.file_name().map(ToOwned::to_owned),
        _ if path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz")) => {
            path.with_extension("").file_stem().map(ToOwned::to_owned)
        }
        _ => path.file_stem().map(ToOwned::to_owned),
    };
    let mut name = stem.unwrap_or_else(|| "trace".into());
    name.push(format!(".{extension}"));
    name.into()
}
