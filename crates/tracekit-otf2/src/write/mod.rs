//! Writes archives, from the model or from another archive's records.

mod chunk;
mod copy;

use std::path::PathBuf;

pub use copy::copy;
use tracekit_core::staging::{Destination, Staging};
use tracekit_core::{Error, Result};

use crate::read::{Layout, parse_location_file};

/// Claims every name of an archive, so that no file of an earlier one stays behind. Returns where to write.
fn stage(destination: &Destination, thumbnails: usize) -> Result<(Staging, Layout)> {
    if destination.path.extension().is_none_or(|extension| extension != "otf2") {
        return Err(Error::invalid("an OTF2 archive's name must end in .otf2").in_file(&destination.path));
    }
    let target = Layout::new(&destination.path);
    let name = |path: PathBuf| Destination::new(path).name().map(ToOwned::to_owned);
    let mut staging = Staging::new(destination)?;
    let staged = Layout::new(&staging.claim(destination.name()?)?);
    staging.claim(name(target.global_definitions())?)?;
    staging.claim_folder(name(target.folder.clone())?, |file| parse_location_file(file).is_some())?;
    staging.claim(name(target.markers())?)?;
    for number in 0..thumbnails.max(target.thumbnails().count()) {
        staging.claim(name(target.thumbnail(number))?)?;
    }
    Ok((staging, staged))
}
