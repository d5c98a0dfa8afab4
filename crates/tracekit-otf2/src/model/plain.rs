//! A short cut through plain records: the calls and messages that make up nearly all of a trace.
//!
//! A loop that knows nothing else keeps its state in registers, and a window of fixed size spares it bounds checks.
//! It leaves any other record, the end of a chunk and every irregularity to the translator.

use tracekit_core::{Batch, Detail, EventKind, Transfer};

use super::ArchiveSource;
use super::communicators::Communicator;
use super::translate::Stream;
use crate::record::events::*;
use crate::record::{Record, TIMESTAMP, TIMESTAMP_BYTES};

/// An id, a length and the fields of a message, if each of the five claims the most bytes that is let through.
const RECORD_BYTES: usize = 2 + 5 * 9;
const WINDOW: usize = TIMESTAMP_BYTES + RECORD_BYTES;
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
#[inline(always)]
pub fn take_plain(stream: &Stream, bytes: &[u8], at: Place, batch: &mut Batch, pause: bool) -> Place {
    if !stream.detail.contains(Detail::COMMUNICATION) {
        take::<false>(stream, &stream.source, bytes, at, batch, pause)
    } else {
        take::<true>(stream, &stream.source, bytes, at, batch, pause)
    }
}

#[inline(never)]
fn take<const MESSAGES: bool>(
    stream: &Stream,
    source: &ArchiveSource,
    bytes: &[u8],
    from: Place,
    callers_batch: &mut Batch,
    pause: bool,
) -> Place {
    // Locals, so that they stay in registers.
    let Place { mut offset, time: mut latest_time, mut events } = from;
    let mut batch = std::mem::take(callers_batch);
    let skips_metrics = !stream.detail.contains(Detail::COUNTERS) && !source.definitions.has_states();
    while let Some(window) = bytes[offset..].first_chunk::<WINDOW>() {
        let (time, start) = match *window {
            [TIMESTAMP, a, b, c, d, e, f, g, h, ..] => {
                match source.time(&stream.local, u64::from_le_bytes([a, b, c, d, e, f, g, h])) {
                    Some(time) => (time, TIMESTAMP_BYTES),
                    None => break,
                }
            }
            _ => (latest_time, 0),
        };
        let record = &window[start..].as_chunks::<RECORD_BYTES>().0[0];
        let (id, size) = (record[0], record[1]);
        let end = offset + start + 2 + usize::from(size);
        match (id, size) {
            _ if end > bytes.len() => break,
            (Enter::ID | Leave::ID, ..=4) => {
                let local = integer(record, 2, size) as u32;
                let Some(&region) = source.regions.plain_by_id.get(stream.local.regions.global(local)) else { break };
                if pause && batch.is_full() {
                    break;
                }
                batch.push(time, if id == Enter::ID { EventKind::Enter(region) } else { EventKind::Leave(region) });
            }
            (Metric::ID, ..=LONGEST) if skips_metrics => {}
            (MpiCollectiveBegin::ID, ..=LONGEST) => {}
            (MpiSend::ID..=MpiCollectiveEnd::ID, ..=8) if !MESSAGES => {}
            (MpiSend::ID | MpiIsend::ID | MpiRecv::ID | MpiIrecv::ID | MpiCollectiveEnd::ID, ..=LONGEST)
                if !MESSAGES => {}
            _ if pause && batch.is_full() => break,
            (MpiIsendComplete::ID, ..=8) => batch.push(time, EventKind::RequestCompleted(integer(record, 2, size))),
            (MpiIrecvRequest::ID, ..=8) => batch.push(time, EventKind::ReceivePosted(integer(record, 2, size))),
            (MpiSend::ID | MpiIsend::ID, ..=LONGEST) => {
                let Some(transfer) = transfer(stream, source, record, id == MpiIsend::ID) else { break };
                batch.push(time, EventKind::Send(transfer));
            }
            (MpiRecv::ID | MpiIrecv::ID, ..=LONGEST) => {
                let Some(transfer) = transfer(stream, source, record, id == MpiIrecv::ID) else { break };
                batch.push(time, EventKind::Receive(transfer));
            }
            _ => break,
        }
        offset = end;
        latest_time = time;
        events += 1;
    }
    *callers_batch = batch;
    Place { offset, time: latest_time, events }
}

#[inline(always)]
fn integer(record: &[u8; RECORD_BYTES], at: usize, size: u8) -> u64 {
    const MASKS: [u64; 9] = [0, !0 >> 56, !0 >> 48, !0 >> 40, !0 >> 32, !0 >> 24, !0 >> 16, !0 >> 8, !0];
    u64::from_le_bytes(record[at..at + 8].as_chunks().0[0]) & MASKS[usize::from(size)]
}

#[inline(always)]
fn transfer(
    stream: &Stream,
    source: &ArchiveSource,
    record: &[u8; RECORD_BYTES],
    has_request: bool,
) -> Option<Transfer> {
    let mut at = 2;
    let mut field = |widest: u8| {
        let size = record[at];
        if size > widest {
            return None;
        }
        let value = integer(record, at + 1, size);
        at += 1 + usize::from(size);
        Some(value)
    };
    let (rank, communicator, tag, bytes) = (field(4)? as u32, field(4)? as u32, field(4)? as i64, field(8)?);
    let request = if has_request { Some(field(8)?) } else { None };
    match source.communicators.get(stream.local.communicators.global(communicator))? {
        &Communicator::Mpi(communicator, ref peers) if at <= 2 + usize::from(record[1]) => {
            Some(Transfer { peer: peers.world_rank(stream.rank, rank)?, communicator, tag, bytes, request, link: None })
        }
        _ => None,
    }
}
