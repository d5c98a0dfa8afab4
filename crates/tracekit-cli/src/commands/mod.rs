mod check;
mod convert;
mod dump;
mod info;
mod iterations;
mod manual;
mod messages;
mod place;
mod profile;
mod replay;
mod report;
mod waits;

use crate::failure::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Convert(convert::Args),
    Info(info::Args),
    Profile(profile::Args),
    Messages(messages::Args),
    Iterations(iterations::Args),
    Replay(replay::Args),
    Waits(waits::Args),
    Place(place::Args),
    Report(report::Args),
    Check(check::Args),
    Dump(dump::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    pub(crate) fn run(self) -> Result {
        match self {
            Self::Convert(args) => args.run(),
            Self::Info(args) => args.run(),
            Self::Profile(args) => args.run(),
            Self::Messages(args) => args.run(),
            Self::Iterations(args) => args.run(),
            Self::Replay(args) => args.run(),
            Self::Waits(args) => args.run(),
            Self::Place(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Dump(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}
