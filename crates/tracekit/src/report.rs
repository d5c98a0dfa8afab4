//! The HTML report.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tracekit_report::Subject;

use crate::{Finding, Result, Trace};

/// How a report is written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReportOptions {
    force: bool,
}

impl ReportOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to replace an existing file. The trace's own files are never replaced.
    pub fn force(self, force: bool) -> Self {
        Self { force }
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
    /// Writes one self-contained HTML page, of less than 10 MB: the POP efficiencies, the measured and the ideal
    /// timeline, the profile, the messages, the waits and the critical path.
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
        let mut info = self.info()?;
        let subject = Subject {
            path: self.path().map(Path::to_owned),
            format: info.format.map(|format| format.name()),
            producer: info.properties.remove("creator"),
        };
        let write = |timeline: &_| tracekit_report::write(timeline, &subject, &destination);
        let findings = self.with_timeline(tracekit_report::DETAIL, write)?;
        Ok(Report { files: vec![destination.path], findings })
    }
}
