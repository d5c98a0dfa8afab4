//! The packed form of events.
//!
//! A packed event is a [raw spool record](crate::spool::raw): its time, a header, and as many more words as its kind
//! needs. An enter takes 16 bytes, and a line's samples stay together. Batches and the spool share this form.

use super::pack_hybrid::PackedFields;
use super::{
    Attribute, Collective, DeviceEvent, Event, EventKind, FileAccess, OneSidedEvent, Payload, Root, Samples, Stack,
    ThreadEvent, Transfer,
};
use crate::spool::Words;
use crate::spool::raw;
use crate::{CollectiveOp, CommId, RegionId};

const MARK: u8 = 0;
pub(crate) const ENTER: u8 = 1;
pub(crate) const LEAVE: u8 = 2;
pub(crate) const STATE: u8 = 3;
const GAP: u8 = 4;
pub(crate) const SEND: u8 = 5;
pub(crate) const POSTED: u8 = 6;
pub(crate) const RECEIVE: u8 = 7;
pub(crate) const COMPLETED: u8 = 8;
const CANCELLED: u8 = 9;
const COLLECTIVE: u8 = 10;
const SAMPLES: u8 = 11;
pub(crate) const FLUSH: u8 = 12;
const TRACING: u8 = 13;
const FLOW_BEGIN: u8 = 14;
const FLOW_END: u8 = 15;
const CALLERS: u8 = 16;
const STACK_SAMPLE: u8 = 17;
const THREAD: u8 = 18;
const DEVICE: u8 = 19;
const ONE_SIDED: u8 = 20;
const FILE: u8 = 21;
const ATTRIBUTE: u8 = 22;

pub(crate) const REQUEST_WORDS: usize = 3;
pub(crate) const TRANSFER_WORDS: usize = 7;
const COLLECTIVE_WORDS: usize = 8;

const HAS_REQUEST: u64 = 1 << 32;
const HAS_LINK: u64 = 1 << 33;
const HAS_ROOT: u64 = 1 << 34;
const ROOT_ELSEWHERE: u64 = 1 << 35;
const OPERATION_SHIFT: u32 = 40;

#[inline(always)]
fn flag(set: bool, flag: u64) -> u64 {
    if set { flag } else { 0 }
}

#[inline(always)]
fn short(time: u64, kind: u8, small: u32) -> [u64; 2] {
    [time, raw::header(kind, 2, small)]
}

impl<'a> Event<'a> {
    /// Appends the packed form.
    #[inline(always)]
    pub fn pack(&self, words: &mut Words) {
        let time = self.time;
        match self.kind {
            EventKind::Mark => words.push(short(time, MARK, 0)),
            EventKind::Enter(region) => words.push(short(time, ENTER, region.0)),
            EventKind::Leave(region) => words.push(short(time, LEAVE, region.0)),
            EventKind::State(Some(state)) => words.push(short(time, STATE, state)),
            EventKind::State(None) => words.push(short(time, GAP, 0)),
            EventKind::Flush(begins) => words.push(short(time, FLUSH, begins.into())),
            EventKind::Tracing(on) => words.push(short(time, TRACING, on.into())),
            EventKind::ReceivePosted(id) => words.push([time, raw::header(POSTED, REQUEST_WORDS, 0), id]),
            EventKind::RequestCompleted(id) => words.push([time, raw::header(COMPLETED, REQUEST_WORDS, 0), id]),
            EventKind::RequestCancelled(id) => words.push([time, raw::header(CANCELLED, REQUEST_WORDS, 0), id]),
            EventKind::Send(transfer) => words.push(pack_transfer(time, SEND, transfer)),
            EventKind::Receive(transfer) => words.push(pack_transfer(time, RECEIVE, transfer)),
            EventKind::Collective(collective) => words.push(pack_collective(time, collective)),
            EventKind::Samples(Samples(samples)) => {
                for part in samples.chunks(Samples::MAX) {
                    words.push([time, raw::header(SAMPLES, 2 + 2 * part.len(), 0)]);
                    words.extend_from_slice(part.as_flattened());
                }
            }
            EventKind::FlowBegin(id) => words.push([time, raw::header(FLOW_BEGIN, 3, 0), id]),
            EventKind::FlowEnd(id) => words.push([time, raw::header(FLOW_END, 3, 0), id]),
            EventKind::Callers(stack) => pack_stack(time, CALLERS, stack, words),
            EventKind::StackSample(stack) => pack_stack(time, STACK_SAMPLE, stack, words),
            EventKind::Thread(event) => event.pack(time, THREAD, words),
            EventKind::Device(event) => event.pack(time, DEVICE, words),
            EventKind::OneSided(event) => event.pack(time, ONE_SIDED, words),
            EventKind::File(access) => access.pack(time, FILE, words),
            EventKind::Attribute(attribute) => attribute.pack(time, ATTRIBUTE, words),
        }
    }

    /// Reads what [`Event::pack`] wrote. One more word at the record's end is ignored.
    #[inline(always)]
    pub fn unpack(record: &'a [u64]) -> Self {
        Self::unpack_first(record).0
    }

    /// The event that `words` begin with, and its length. Taking the length from the kind, which the processor
    /// predicts, instead of from the header lets it start on the next event early.
    #[inline(always)]
    pub(super) fn unpack_first(words: &'a [u64]) -> (Self, usize) {
        let (header, small) = (words[1], raw::small(words[1]));
        let (kind, length) = match raw::kind(header) {
            ENTER => (EventKind::Enter(RegionId(small)), 2),
            LEAVE => (EventKind::Leave(RegionId(small)), 2),
            STATE => (EventKind::State(Some(small)), 2),
            GAP => (EventKind::State(None), 2),
            SEND => (EventKind::Send(unpack_transfer(words)), TRANSFER_WORDS),
            POSTED => (EventKind::ReceivePosted(words[2]), REQUEST_WORDS),
            RECEIVE => (EventKind::Receive(unpack_transfer(words)), TRANSFER_WORDS),
            COMPLETED => (EventKind::RequestCompleted(words[2]), REQUEST_WORDS),
            CANCELLED => (EventKind::RequestCancelled(words[2]), REQUEST_WORDS),
            COLLECTIVE => (EventKind::Collective(unpack_collective(words)), COLLECTIVE_WORDS),
            SAMPLES => {
                let length = raw::length(header);
                (EventKind::Samples(Samples(words[2..length].as_chunks().0)), length)
            }
            FLUSH => (EventKind::Flush(small != 0), 2),
            TRACING => (EventKind::Tracing(small != 0), 2),
            MARK => (EventKind::Mark, 2),
            _ => (unpack_rare(words), raw::length(header)),
        };
        (Self { time: words[0], kind }, length)
    }
}

/// Out of line, so that the loops over plain MPI stay small.
#[inline(never)]
fn unpack_rare(words: &[u64]) -> EventKind<'_> {
    let header = words[1];
    let stack = || Stack(&words[2..][..raw::small(header) as usize]);
    match raw::kind(header) {
        FLOW_BEGIN => EventKind::FlowBegin(words[2]),
        FLOW_END => EventKind::FlowEnd(words[2]),
        CALLERS => EventKind::Callers(stack()),
        STACK_SAMPLE => EventKind::StackSample(stack()),
        THREAD => EventKind::Thread(ThreadEvent::unpack(words)),
        DEVICE => EventKind::Device(DeviceEvent::unpack(words)),
        ONE_SIDED => EventKind::OneSided(OneSidedEvent::unpack(words)),
        FILE => EventKind::File(FileAccess::unpack(words)),
        _ => EventKind::Attribute(Attribute::unpack(words)),
    }
}

fn pack_stack(time: u64, kind: u8, Stack(entries): Stack<'_>, words: &mut Words) {
    let entries = &entries[..entries.len().min(Stack::MAX)];
    words.push([time, raw::header(kind, 2 + entries.len(), entries.len() as u32)]);
    words.extend_from_slice(entries);
}

#[inline(always)]
fn pack_transfer(time: u64, kind: u8, transfer: Transfer) -> [u64; TRANSFER_WORDS] {
    let Transfer { peer, communicator, tag, bytes, request, link } = transfer;
    let flags = u64::from(communicator.0) | flag(request.is_some(), HAS_REQUEST) | flag(link.is_some(), HAS_LINK);
    [time, raw::header(kind, TRANSFER_WORDS, peer), flags, tag as u64, bytes, request.unwrap_or(0), link.unwrap_or(0)]
}

#[inline(always)]
pub(super) fn unpack_transfer(record: &[u64]) -> Transfer {
    let record = &record[..TRANSFER_WORDS];
    Transfer {
        peer: raw::small(record[1]),
        communicator: CommId(record[2] as u32),
        tag: record[3] as i64,
        bytes: record[4],
        request: (record[2] & HAS_REQUEST != 0).then_some(record[5]),
        link: (record[2] & HAS_LINK != 0).then_some(record[6]),
    }
}

#[inline(always)]
fn pack_collective(time: u64, collective: Collective) -> [u64; COLLECTIVE_WORDS] {
    let Collective { operation, communicator, root, sent, received, payload, request } = collective;
    let (root, root_flag) = match root {
        Root::None => (0, 0),
        Root::Rank(rank) => (rank, HAS_ROOT),
        Root::Elsewhere => (0, ROOT_ELSEWHERE),
    };
    let flags = u64::from(communicator.0)
        | flag(request.is_some(), HAS_REQUEST)
        | root_flag
        | (operation as u64) << OPERATION_SHIFT;
    let header = raw::header(COLLECTIVE, COLLECTIVE_WORDS, root);
    [time, header, flags, sent, received, request.unwrap_or(0), payload.sent, payload.received]
}

#[inline(always)]
fn unpack_collective(record: &[u64]) -> Collective {
    let record = &record[..COLLECTIVE_WORDS];
    let flags = record[2];
    let unnamed_root = if flags & ROOT_ELSEWHERE != 0 { Root::Elsewhere } else { Root::None };
    Collective {
        operation: CollectiveOp::ALL[(flags >> OPERATION_SHIFT) as usize],
        communicator: CommId(flags as u32),
        root: if flags & HAS_ROOT != 0 { Root::Rank(raw::small(record[1])) } else { unnamed_root },
        sent: record[3],
        received: record[4],
        payload: Payload { sent: record[6], received: record[7] },
        request: (flags & HAS_REQUEST != 0).then_some(record[5]),
    }
}
