//! Writes archives, from the model or from another archive's records.

mod barriers;
mod chunk;
mod copy;
mod definitions;
mod events;
mod ranks;
mod registry;
mod teams;

use std::path::PathBuf;

pub use chunk::ChunkWriter;
pub use copy::copy;
use tracekit_core::staging::{Destination, OutputFile, Staging, Written};
use tracekit_core::walker::Walker;
use tracekit_core::{Definitions, Error, Findings, LocationId, Result, Timeline, ordered};

use self::definitions::{Totals, location_id};
use self::events::{EventWriter, Finished, Shared};
use self::registry::Numbering;
use crate::model::{extension, payload};
use crate::read::{DEFINITIONS, EVENTS, Layout, parse_location_file};
use crate::record::{Anchor, Text};

/// A group or a mapping table must fit in one chunk. With more ids than this, it needs the largest.
const IDS_IN_USUAL_CHUNK: usize = 400_000;

/// Writes a trace as the archive whose anchor is `destination`, in parallel by location.
///
/// # Errors
///
/// If reading or writing fails, the name does not end in `.otf2`, or a file is in the way.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    let (staging, staged) = stage(destination, 0)?;
    let model = timeline.definitions();
    let mut anchor = new_anchor(model);
    let shared = Shared::new(timeline)?;
    let (locations, mut findings) = write_events(timeline, &shared, &staged, &anchor)?;

    let has_everyone = shared.ranks.everyone.is_some();
    let numbering = shared.registry.number(locations.iter().map(|location| &location.used[..]));
    if locations.iter().any(|location| location.used.len() > IDS_IN_USUAL_CHUNK) {
        anchor.definition_chunk_bytes = *Anchor::CHUNK_BYTES.end();
    }
    write_mappings(model, &locations, &numbering, &staged, &anchor)?;

    let events: Vec<u64> = locations.iter().map(|location| location.events).collect();
    let end_ns = locations.iter().map(|location| location.end_ns).chain(model.end_ns).max().unwrap_or(0);
    let totals =
        Totals { events: &events, end_ns, has_everyone, numbering: &numbering, twins: &shared.cut_barriers.regions };
    let file = ChunkWriter::create(&staged.global_definitions(), anchor.definition_chunk_bytes, anchor.order)?;
    anchor.global_definitions = definitions::write(file, model, &totals, &mut findings)?;
    OutputFile::write(&staged.anchor, &anchor.encode())?;
    Ok(Written { files: staging.commit()?, findings })
}

fn write_events(
    timeline: &Timeline,
    shared: &Shared,
    staged: &Layout,
    anchor: &Anchor,
) -> Result<(Vec<Finished>, Findings)> {
    let model = timeline.definitions();
    let tasks = timeline.map_tasks("writing", |task| {
        let mut findings = Findings::default();
        let mut finished = Vec::new();
        for location in task.locations() {
            let path = staged.of_location(location_id(model, location), EVENTS);
            let file = ChunkWriter::create(&path, anchor.event_chunk_bytes, anchor.order)?;
            let mut writer = EventWriter::new(file, model, shared, location, &mut findings);
            let mut walker = Walker::new(model, location).following_completions();
            timeline.scan(location, |batch| {
                writer.begin(batch)?;
                walker.walk(
                    batch,
                    #[inline(always)]
                    |step, walker| writer.write(step, walker.stack()),
                )
            })?;
            finished.push(writer.finish(walker.lifetime())?);
        }
        Ok((finished, findings))
    })?;
    let (finished, findings): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    Ok((finished.into_iter().flatten().collect(), Findings::from_iter(findings)))
}

/// libotf2 complains unless every location has the file, even an empty one.
fn write_mappings(
    model: &Definitions,
    locations: &[Finished],
    numbering: &Numbering,
    staged: &Layout,
    anchor: &Anchor,
) -> Result<()> {
    ordered::map(&ordered::ranges(locations.len()), |range| {
        for index in range.clone() {
            let path = staged.of_location(location_id(model, LocationId(index as u32)), DEFINITIONS);
            let mut file = ChunkWriter::create(&path, anchor.definition_chunk_bytes, anchor.order)?;
            numbering.mappings(&locations[index].used).iter().try_for_each(|table| file.definition(table))?;
            file.finish()?;
        }
        Ok(())
    })
    .map(drop)
}

fn new_anchor(model: &Definitions) -> Anchor {
    let (smallest, largest) = Anchor::CHUNK_BYTES.into_inner();
    // Each of our threads holds a chunk of events, and libotf2 one of every location.
    let events = smallest;
    // The list of every location must fit in one chunk.
    let definitions = if model.locations.len() > IDS_IN_USUAL_CHUNK { largest } else { 4 << 20 };
    let mut properties = vec![(extension::COLLECTIVE_SIZES, payload::SCORE_P.to_owned())];
    if model.start_ns > 0 {
        properties.push((extension::START_NS, model.start_ns.to_string()));
    }
    if model.excludes_startup {
        properties.push((extension::EXCLUDES_STARTUP, true.to_string()));
    }
    Anchor {
        creator: Text(b"tracekit".to_vec()),
        locations: model.locations.len() as u64,
        properties: properties.into_iter().map(|(name, value)| (Text(name.into()), Text(value.into()))).collect(),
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
