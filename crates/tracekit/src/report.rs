//! The HTML report.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tracekit_core::Error;
use tracekit_core::staging::Destination;
use tracekit_report::Subject;

use crate::{Finding, Network, Result, Scaling, Trace};

/// How a report is written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReportOptions {
    force: bool,
    scaling: Option<Scaling>,
}

impl ReportOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to replace an existing file. The trace's own files are never replaced.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// For [`report_scaling`], how the problem changes from run to run. By default it stays the same.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling: Some(scaling), ..self }
    }
}

/// What writing a report did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The files written: the page alone.
    #[serde(serialize_with = "crate::info::lossy_paths")]
    pub files: Vec<PathBuf>,
    /// What was irregular in the trace, and what the replay had to assume. The page lists the same.
    pub findings: Vec<Finding>,
}

impl Trace {
    /// Writes one self-contained HTML page, of less than 10 MB: what limits the run and why, the POP efficiencies, the
    /// measured and the ideal timeline, and whatever else the trace has figures for.
    ///
    /// # Errors
    ///
    /// If the trace is damaged, the file exists, or writing fails. A replay that deadlocks is no error: the page
    /// says so in place of the efficiencies.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// # let folder = tempfile::tempdir()?;
    /// let report = trace.report(folder.path().join("ring.html"))?;
    /// assert!(report.files[0].is_file());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn report(&self, path: impl AsRef<Path>) -> Result<Report> {
        self.report_with(path, &ReportOptions::new())
    }

    /// As [`Trace::report`], with options.
    ///
    /// # Errors
    ///
    /// As for [`Trace::report`].
    pub fn report_with(&self, path: impl AsRef<Path>, options: &ReportOptions) -> Result<Report> {
        let destination = self.destination(path.as_ref(), options.force)?;
        let subject = self.subject()?;
        let write = |timeline: &_| tracekit_report::write(timeline, &subject, &destination);
        let findings = self.with_timeline(tracekit_report::DETAIL, write)?;
        Ok(Report { files: vec![destination.path], findings })
    }

    fn subject(&self) -> Result<Subject> {
        let mut info = self.info()?;
        Ok(Subject {
            path: self.path().map(Path::to_owned),
            format: info.format.map(|format| format.name()),
            producer: info.properties.remove("creator"),
        })
    }
}

/// Writes one self-contained HTML page that compares runs of one program on different numbers of threads.
///
/// The traces may come in any order. Each is dropped once it has been replayed, which frees its memory.
///
/// # Errors
///
/// If there is no trace, one cannot be [replayed](Trace::replay), the file exists, or writing fails.
///
/// ```
/// # let paths = ["otf2/made-ring", "otf2/eztrace-ring"].map(tracekit_testkit::testdata);
/// # let folder = tempfile::tempdir()?;
/// let traces = paths.iter().map(tracekit::Trace::open).collect::<tracekit::Result<Vec<_>>>()?;
/// let options = tracekit::ReportOptions::new().scaling(tracekit::Scaling::Weak);
/// let report = tracekit::report_scaling(traces, folder.path().join("scaling.html"), &options)?;
/// assert!(report.files[0].is_file());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn report_scaling(
    traces: impl IntoIterator<Item = Trace>,
    path: impl AsRef<Path>,
    options: &ReportOptions,
) -> Result<Report> {
    let mut destination = Destination { force: options.force, ..Destination::new(path.as_ref()) };
    let mut runs = Vec::new();
    for trace in traces {
        destination.inputs.extend(trace.destination(path.as_ref(), options.force)?.inputs);
        runs.push((trace.subject()?, trace.replay(&Network::ideal())?));
    }
    if runs.is_empty() {
        return Err(Error::invalid("a scaling study needs at least one trace"));
    }
    let findings = tracekit_report::write_study(runs, options.scaling.unwrap_or(Scaling::Strong), &destination)?;
    Ok(Report { files: vec![destination.path], findings })
}
