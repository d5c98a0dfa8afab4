use std::path::{Path, PathBuf};

use serde::Serialize;
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Definitions, Detail, IoContext};

use crate::trace::Origin;
use crate::{Error, Finding, Format, Result, Trace};

/// How a trace is saved.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SaveOptions {
    format: Option<Format>,
    force: bool,
    pub(crate) views: bool,
    pub(crate) merged: bool,
    #[cfg(feature = "arrow")]
    pub(crate) tables: Vec<crate::Table>,
}

impl SaveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The format to write. By default the output's extension decides.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Whether to replace existing output. The input, and a folder of other files, are never replaced.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// For Paraver: whether to write views (`.cfg`) of user functions, MPI calls and counters beside the trace.
    pub fn views(self, views: bool) -> Self {
        Self { views, ..self }
    }

    /// For TAU: whether to write one merged trace, instead of a file for each thread.
    pub fn merged(self, merged: bool) -> Self {
        Self { merged, ..self }
    }

    /// For Parquet and Arrow: which tables to write. The default is all but [`Table::Events`](crate::Table::Events).
    #[cfg(feature = "arrow")]
    pub fn tables(self, tables: impl IntoIterator<Item = crate::Table>) -> Self {
        Self { tables: tables.into_iter().collect(), ..self }
    }

    /// Refuses an option that the format would ignore.
    fn check(&self, format: Format) -> Result<()> {
        let misplaced = [
            (self.views && format != Format::Paraver, "views are for Paraver output"),
            (self.merged && format != Format::Tau, "merging is for TAU output"),
            #[cfg(feature = "arrow")]
            (
                !self.tables.is_empty() && !matches!(format, Format::Parquet | Format::Arrow),
                "tables are for Parquet and Arrow output",
            ),
        ];
        misplaced.iter().find(|option| option.0).map_or(Ok(()), |(_, why)| Err(Error::invalid(*why)))
    }
}

/// What saving wrote.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Saved {
    /// The format written.
    pub format: Format,
    /// The files and folders written, the main one first.
    #[serde(serialize_with = "crate::info::lossy_paths")]
    pub files: Vec<PathBuf>,
    /// What was irregular in the trace, and what was dropped, changed or invented.
    pub findings: Vec<Finding>,
}

impl Trace {
    /// Saves the trace in the format that the extension names: `.otf2`, `.prv`, `.prv.gz`, `.tau`, `.stf`,
    /// `.pftrace`, `.parquet`, `.arrow` or `.cubex`.
    ///
    /// A whole trace that is saved in its own format is copied without loss. Output appears whole or not at all.
    ///
    /// # Errors
    ///
    /// If the trace is damaged, any of the output's files exists, or writing fails.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Saved> {
        self.save_with(path, &SaveOptions::new())
    }

    /// As [`Trace::save`], with options.
    ///
    /// # Errors
    ///
    /// As for [`Trace::save`], and if an option does not apply to the format.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// # let folder = tempfile::tempdir()?;
    /// let saved = trace.save_with(folder.path().join("ring.prv"), &tracekit::SaveOptions::new().views(true))?;
    /// assert!(saved.files.iter().any(|file| file.ends_with("ring.mpi-calls.cfg")));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save_with(&self, path: impl AsRef<Path>, options: &SaveOptions) -> Result<Saved> {
        let path = path.as_ref();
        let unnamed = || Error::invalid("the extension names no format, so one must be chosen").in_file(path);
        let format = options.format.or_else(|| Format::of_output(path)).ok_or_else(unnamed)?;
        let read_only = || Error::invalid(format!("{format} can be read, but not written")).in_file(path);
        let write = format.entry().write.ok_or_else(read_only)?;
        options.check(format).map_err(|error| error.in_file(path))?;
        let destination = self.destination(path, options.force)?;
        if let Origin::Files { input, .. } = self.origin()
            && input.format() == format
        {
            let Written { files, findings } = self.run(|| input.copy(&destination, options))?;
            return Ok(Saved { format, files, findings: findings.list(&Definitions::default()) });
        }
        self.with_timeline(Detail::EVERYTHING, |timeline| {
            let Written { files, mut findings } = write(timeline, &destination, options)?;
            findings.merge(timeline.findings());
            Ok(Saved { format, files, findings: findings.list(timeline.definitions()) })
        })
    }

    /// Where to write something made from this trace, without ever replacing the trace.
    pub(crate) fn destination(&self, path: &Path, force: bool) -> Result<Destination> {
        let inputs = self.files().map(|(_, opened)| self.run(|| opened.input().metadata())).transpose()?;
        // A folder such as `.` needs its own name.
        let path = if path.file_name().is_none() { path.canonicalize().in_file(path)? } else { path.to_owned() };
        let destination = Destination { path, force, inputs: inputs.unwrap_or_default().files };
        // Some traces are read whole before their writer starts, which is too long to wait for a refusal.
        if destination.path.exists() && !destination.path.is_dir() {
            tracekit_core::staging::Staging::new(&destination)?.claim(destination.name()?)?;
        }
        Ok(destination)
    }
}
