//! The file: one location after another, while other threads encode the next ones into memory.

use tracekit_core::relations::collectives::Roots;
use tracekit_core::staging::OutputFile;
use tracekit_core::walker::Walker;
use tracekit_core::{Batch, Events, Findings, LocationId, Result, Timeline, ordered};

use crate::flows::Flows;
use crate::location::LocationWriter;
use crate::output::Output;

/// How much is encoded at a time once it is a location's turn.
const APPEND_BYTES: usize = 256 << 10;

/// A location that is being encoded.
struct Encoding<'a> {
    events: Events,
    walker: Walker<'a>,
    writer: LocationWriter<'a>,
    batch: Batch,
}

impl Encoding<'_> {
    /// Returns false if the location has ended before its output holds that many bytes.
    fn encode_up_to(&mut self, bytes: usize) -> Result<bool> {
        while self.writer.output().bytes.len() < bytes {
            if !self.events.next(&mut self.batch)? {
                return Ok(false);
            }
            self.walker.walk(
                &self.batch,
                #[inline(always)]
                |step, walker| self.writer.write(step, walker),
            )?;
        }
        Ok(true)
    }
}

/// A place in the pipeline. Its buffer serves one location after another.
#[derive(Default)]
struct Slot<'a> {
    location: LocationId,
    encoding: Option<Encoding<'a>>,
    spare_output: Output,
}

/// Returns the file's size, and what was lost.
pub(crate) fn write(
    timeline: &Timeline,
    flows: &Flows,
    roots: &Roots,
    mut file: OutputFile,
) -> Result<(u64, Findings)> {
    let definitions = timeline.definitions();
    let all = (0..definitions.locations.len() as u32).map(LocationId);
    timeline.context().progress().begin("writing", all.clone().map(|location| timeline.weight(location)).sum());
    let mut locations = all.filter(|&location| definitions.is_selected(definitions.rank_of(location)));
    // A growing vector takes up to twice its length, and the arrows need the other half of the budget.
    let bytes_ahead = timeline.context().memory() / 4 / ordered::usual_items();

    let (mut size, mut findings) = (0, Findings::default());
    let mut append = |output: &mut Output| {
        size += output.bytes.len() as u64;
        file.append(&output.bytes).map(|()| output.bytes.clear())
    };
    ordered::pipeline(
        Slot::default,
        |slot| Ok(locations.next().map(|location| slot.location = location).is_some()),
        |slot| {
            let output = std::mem::take(&mut slot.spare_output);
            let encoding = slot.encoding.insert(Encoding {
                events: timeline.events(slot.location)?,
                walker: Walker::new(definitions, slot.location),
                writer: LocationWriter::new(definitions, slot.location, flows, roots, output),
                batch: Batch::default(),
            });
            encoding.encode_up_to(bytes_ahead).map(drop)
        },
        |slot| {
            let Some(mut encoding) = slot.encoding.take() else { return Ok(()) };
            while encoding.encode_up_to(APPEND_BYTES)? {
                append(encoding.writer.output())?;
            }
            let (output, losses) = encoding.writer.finish();
            slot.spare_output = output;
            findings.merge(losses);
            append(&mut slot.spare_output)
        },
    )?;
    file.finish()?;
    Ok((size, findings))
}
