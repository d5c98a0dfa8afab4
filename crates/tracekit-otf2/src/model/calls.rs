//! A short cut for a consumer that wants only calls, as a profile does.
//!
//! Nearly every record is a call or can be skipped, and then is an id, a size and that many bytes. A loop that knows
//! nothing else keeps its state in registers. It leaves any other record, and every fault, to the translator.

use tracekit_core::{Batch, EventKind};

use super::ArchiveSource;
use super::translate::Stream;
use crate::record::events::*;
use crate::record::{Record, TIMESTAMP, TIMESTAMP_BYTES};

/// A timestamp, then an id, a size and the most bytes of a region.
const WINDOW: usize = TIMESTAMP_BYTES + 6;
/// Longer records have a length of eight bytes.
const LONGEST: u8 = 254;

/// A place in a chunk.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: usize,
    pub time: u64,
    /// How many events precede it.
    pub events: u64,
}

/// Translates little-endian `bytes` from `at`, until the batch is full or a record is not a plain one.
#[inline(never)]
pub fn take_calls(
    stream: &Stream,
    source: &ArchiveSource,
    bytes: &[u8],
    mut at: Place,
    batch: &mut Batch,
    pause: bool,
) -> Place {
    let skips_metrics = !source.definitions.has_states();
    while let Some(window) = bytes[at.offset..].first_chunk::<WINDOW>() {
        let (time, start) = match *window {
            [TIMESTAMP, a, b, c, d, e, f, g, h, ..] => {
                match source.time(&stream.local, u64::from_le_bytes([a, b, c, d, e, f, g, h])) {
                    Some(time) => (time, TIMESTAMP_BYTES),
                    None => break,
                }
            }
            _ => (at.time, 0),
        };
        let [id, size, region @ ..] = window[start..].as_chunks::<6>().0[0];
        let end = at.offset + start + 2 + usize::from(size);
        match (id, size) {
            _ if end > bytes.len() => break,
            (Enter::ID | Leave::ID, ..=4) => {
                let local = u32::from_le_bytes(region) & [0, 0xFF, 0xFFFF, 0xFF_FFFF, u32::MAX][usize::from(size)];
                let Some(&region) = source.regions.by_id.get(stream.local.regions.global(local)) else { break };
                if pause && batch.is_full() {
                    break;
                }
                batch.push(time, if id == Enter::ID { EventKind::Enter(region) } else { EventKind::Leave(region) });
            }
            (MpiSend::ID..=MpiCollectiveEnd::ID, ..=8) => {}
            (MpiSend::ID | MpiIsend::ID | MpiRecv::ID | MpiIrecv::ID | MpiCollectiveEnd::ID, ..=LONGEST) => {}
            (Metric::ID, ..=LONGEST) if skips_metrics => {}
            _ => break,
        }
        at = Place { offset: end, time, events: at.events + 1 };
    }
    at
}
