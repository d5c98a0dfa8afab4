//! Why a command did not succeed, and its exit status.

use std::io::{self, Write};

use tracekit::ErrorKind;

use crate::output::printable;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// The exit status after a signal.
pub(crate) const INTERRUPTED: u8 = 130;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Trace(#[from] tracekit::Error),
    #[error("cannot write the results: {0}")]
    Output(#[from] io::Error),
    #[error(transparent)]
    Arguments(#[from] clap::Error),
    /// Arguments that parse, and make no sense together.
    #[error("{0}")]
    Usage(String),
    /// `check` has listed damage.
    #[error("the trace is damaged")]
    Damaged,
}

impl Failure {
    /// Prints the cause, and returns the exit status.
    pub(crate) fn report(self) -> u8 {
        let (status, hint) = match &self {
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Self::Arguments(error) => return error.print().map_or(1, |()| error.exit_code() as u8),
            Self::Usage(_) => (2, ""),
            Self::Trace(error) => match error.kind() {
                ErrorKind::Cancelled => (INTERRUPTED, ""),
                ErrorKind::Damaged => (1, "\nhint: --salvage uses what is readable; `tracekit check` lists all damage"),
                _ => (1, ""),
            },
            Self::Output(_) | Self::Damaged => (1, ""),
        };
        // With no way left to say so, a failure to print changes nothing.
        let _ = writeln!(io::stderr(), "error: {}{hint}", printable(&self.to_string()));
        status
    }
}
