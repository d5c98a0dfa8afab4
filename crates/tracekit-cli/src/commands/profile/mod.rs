mod as_csv;
mod counters;
mod show;
mod tree;

use std::io::{self, Write};
use std::path::PathBuf;

use tracekit::{Profile, ProfileOptions};

use crate::failure::{Failure, Result};
use crate::flags::{Common, TRACE_HELP};
use crate::units::parse_percentage;

/// Show time by region, call path, GPU and file, and its imbalance across ranks and threads
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit profile app.otf2 --top 10
  tracekit profile app.otf2 --paths
  tracekit profile app.prv --counters
  tracekit profile app.prv --by-rank --csv > profile.csv")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// Give a row for each rank and region
    #[arg(long)]
    by_rank: bool,
    /// Give a row for each thread and region
    #[arg(long)]
    by_thread: bool,
    /// Give the call tree
    #[arg(long)]
    paths: bool,
    /// In the readable tree, fold the paths below this share of the time in any path
    #[arg(long, value_name = "PERCENT", default_value_t = 1.0, value_parser = parse_percentage, requires = "paths")]
    fold: f64,
    /// Give hardware counters and instructions per cycle by region
    #[arg(long)]
    counters: bool,
    /// Print the regions as CSV, or the rows that another flag asks for
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Rows to show in each readable table; JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let views = [self.by_rank, self.by_thread, self.paths, self.counters];
        if self.csv && views.into_iter().filter(|&is_asked| is_asked).count() > 1 {
            let message = "--csv prints one table: give one of --by-rank, --by-thread, --paths and --counters";
            return Err(Failure::Usage(message.to_owned()));
        }
        let options = ProfileOptions::new()
            .by_rank(self.by_rank)
            .by_thread(self.by_thread)
            .paths(self.paths)
            .counters(self.counters);
        let profile = self.common.with_trace(&self.trace, |trace| trace.profile_with(&options))?;
        self.common.print(&profile, &profile.findings, |out| match self.csv {
            true => self.print_csv(&profile, out),
            false => self.print_readable(&profile, out),
        })
    }

    fn print_csv(&self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        if self.by_rank {
            as_csv::ranks(profile, out)
        } else if self.by_thread {
            as_csv::threads(profile, out)
        } else if self.paths {
            as_csv::paths(profile, out)
        } else if let Some(counters) = &profile.counters {
            as_csv::counters(counters, out)
        } else {
            as_csv::regions(profile, out)
        }
    }

    fn print_readable(&self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        let mut sections = show::Sections::new(out);
        if self.by_rank {
            show::ranks(profile, sections.next()?)?;
        }
        if self.by_thread {
            show::threads(profile, sections.next()?)?;
        }
        if self.paths {
            tree::show(profile, self.fold / 100.0, &mut sections)?;
        }
        if let Some(counters) = &profile.counters {
            counters::show(counters, self.top, sections.next()?)?;
        }
        if sections.is_empty() {
            show::overview(profile, self.top, &mut sections)?;
        }
        Ok(())
    }
}
