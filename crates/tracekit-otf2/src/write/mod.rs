//! Writes archives, from the model or from another archive's records.

mod chunk;
mod copy;
mod definitions;
mod events;
mod ranks;

use std::path::PathBuf;

pub use chunk::ChunkWriter;
pub use copy::copy;
use tracekit_core::collectives::Roots;
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::{Definitions, Error, Findings, Result, Timeline};

use self::definitions::Totals;
use self::events::EventWriter;
use self::ranks::Ranks;
use crate::read::{DEFINITIONS, EVENTS, Layout, parse_location_file};
use crate::record::{Anchor, Text};

/// Writes a trace as the archive whose anchor is `destination`, in parallel by location.
///
/// # Errors
///
/// If reading or writing fails, the name does not end in `.otf2`, or a file is in the way.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    let (staging, staged) = stage(destination, 0)?;
    let model = timeline.definitions();
    let (mut anchor, ranks, roots) = (new_anchor(model), Ranks::new(model), Roots::find(timeline)?);
    let create = |path: PathBuf, chunk_bytes| ChunkWriter::create(&path, chunk_bytes, anchor.order);

    let tasks = timeline.map_tasks("writing", |task| {
        let (mut findings, mut written) = (Findings::default(), Vec::new());
        for location in task.locations() {
            let path = |extension| staged.of_location(location.0.into(), extension);
            // Ids are global already, but libotf2 complains unless the file exists.
            create(path(DEFINITIONS), anchor.definition_chunk_bytes)?.finish()?;
            let file = create(path(EVENTS), anchor.event_chunk_bytes)?;
            let mut writer = EventWriter::new(file, model, &ranks, roots.of(location), location, &mut findings);
            timeline.scan(location, |batch| batch.iter().try_for_each(|event| writer.write(event)))?;
            written.push(writer.finish()?);
        }
        Ok((findings, written))
    })?;
    let (findings, written): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let (events, ends): (Vec<u64>, Vec<u64>) = written.into_iter().flatten().unzip();
    let mut findings = Findings::from_iter(findings);

    let end_ns = ends.into_iter().chain(model.end_ns).max().unwrap_or(0);
    let totals = Totals { events: &events, end_ns, has_everyone: ranks.everyone.is_some() };
    let file = create(staged.global_definitions(), anchor.definition_chunk_bytes)?;
    anchor.global_definitions = definitions::write(file, model, &totals, &mut findings)?;
    OutputFile::write(&staged.anchor, &anchor.encode())?;
    Ok(Written { files: staging.commit()?, findings })
}

fn new_anchor(model: &Definitions) -> Anchor {
    let (smallest, largest) = Anchor::CHUNK_BYTES.into_inner();
    // libotf2 holds a chunk of every location in memory, and a list of every rank must fit in one chunk.
    let (events, definitions) = match model.locations.len() {
        ..=1024 => (1 << 20, 4 << 20),
        1025..=500_000 => (smallest, 4 << 20),
        _ => (smallest, largest),
    };
    Anchor {
        creator: Text(b"tracekit".to_vec()),
        locations: model.locations.len() as u64,
        ..Anchor::new(events, definitions)
    }
}

/// Claims every name of an archive, so that no file of an earlier one stays behind. Returns where to write.
fn stage(destination: &Destination, thumbnails: usize) -> Result<(Staging, Layout)> {
    let has_own_stem = destination.path.file_stem().is_some_and(|stem| stem != "." && stem != "..");
    if !has_own_stem || destination.path.extension().is_none_or(|extension| extension != "otf2") {
        return Err(Error::invalid("an OTF2 archive's name must have the form NAME.otf2").in_file(&destination.path));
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
