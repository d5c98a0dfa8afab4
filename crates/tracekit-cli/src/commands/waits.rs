use crate::failure::{Failure, Result};

#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> Result {
        Err(Failure::Usage("waits is not available in this version".to_owned()))
    }
}
