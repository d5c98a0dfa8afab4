use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{Finding, Severity};

use crate::failure::{Failure, Result};
use crate::flags::{Common, TRACE_HELP};
use crate::output::{headline, printable};

/// Read everything and list what is wrong; exits with 1 if the trace is damaged
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracekit check app.otf2")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(mut self) -> Result {
        self.common.salvage = true;
        let findings = self.common.with_opener(None, |opener| match opener.open(&self.trace) {
            Ok(trace) => Ok(trace.check()?),
            Err(error) => Ok(vec![error.to_finding().ok_or(error)?]),
        })?;
        let printed = self.common.print(&serde_json::json!({ "findings": findings }), &[], |out| list(&findings, out));
        // The status must tell of damage even if nobody read the list.
        if findings.iter().any(|finding| finding.severity == Severity::Error) { Err(Failure::Damaged) } else { printed }
    }
}

fn list(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    for finding in findings {
        writeln!(out, "{}", headline(finding))?;
        finding.positions.iter().try_for_each(|position| writeln!(out, "    at {}", printable(position)))?;
        writeln!(out, "    {}\n", finding.advice)?;
    }
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note].map(count);
    writeln!(out, "errors: {errors}, warnings: {warnings}, notes: {notes}")
}
