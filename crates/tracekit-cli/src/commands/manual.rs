//! Shell completions and manual pages, generated from the arguments.

use std::io::Write;
use std::path::PathBuf;

use clap::CommandFactory;

use crate::Cli;
use crate::failure::Result;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracekit completions bash > ~/.local/share/bash-completion/completions/tracekit")]
pub(crate) struct Completions {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Result {
        // Through a buffer, because clap_complete panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tracekit", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}

/// Print the manual page, or write a page for every command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tracekit man | man -l -\n  tracekit man ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// The folder to write the pages into, replacing earlier ones
    folder: Option<PathBuf>,
}

impl Man {
    pub(crate) fn run(self) -> Result {
        match self.folder {
            Some(folder) => {
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder))?
            }
            None => clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?,
        }
        Ok(())
    }
}
