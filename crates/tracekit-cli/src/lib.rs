//! The `tracekit` command: arguments and printing only.
//!
//! It is a library so that the Python package can offer the same command. It makes no other promise of stability.

mod commands;
mod failure;
mod flags;
mod output;
mod progress;
mod signals;
mod units;

use std::ffi::OsString;

use clap::Parser;

use commands::Command;

/// Convert, profile, replay and check HPC performance traces: OTF2, Paraver, TAU and Intel STF.
#[derive(Parser)]
#[command(name = "tracekit", bin_name = "tracekit", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  tracekit convert app.otf2 --to paraver
  tracekit replay app.prv --ideal-network
  tracekit report app.otf2";

/// Runs the command, given its own name and then its arguments, and returns the exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let result = Cli::try_parse_from(args).map_err(failure::Failure::from).and_then(|cli| cli.command.run());
    result.map_or_else(failure::Failure::report, |()| 0)
}
