//! What the ids of a trace stand for, judged by their records alone.

use std::collections::BTreeMap;

use crate::edf::{TRACER_EVENTS, Tracer};
use crate::read::EARLIEST_DATE;
use crate::record::{Message, Record};

/// A send soon has its receive, so the first few ends are enough to pair their ids.
const ENDS_KEPT: usize = 64;
/// Ids that are compared with each other. Of a real trace's, only a few look like messages.
const MOST_CANDIDATES: usize = 64;

/// What the records of one id have in common.
pub(super) struct Evidence {
    records: u64,
    zeros: u64,
    last_record: u64,
    pub is_region: bool,
    tells_the_date: bool,
    /// The first records as messages to other nodes: node, peer and tag.
    ends: Vec<(u16, u16, u16)>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { records: 0, zeros: 0, last_record: 0, is_region: true, tells_the_date: true, ends: Vec::new() }
    }
}

impl Evidence {
    pub fn add(&mut self, number: u64, record: &Record) {
        const TICKS_PER_SECOND: u64 = 1_000_000;
        const SLACK_SECONDS: u64 = 60;
        self.records += 1;
        self.zeros += u64::from(record.parameter == 0);
        self.last_record = number;
        self.is_region &= record.enters().is_ok();
        let error_seconds = (record.parameter as u64).abs_diff(record.time / TICKS_PER_SECOND);
        self.tells_the_date &= record.time >= EARLIEST_DATE && error_seconds <= SLACK_SECONDS;
        let Message { peer, tag, .. } = Message::unpack(record.parameter);
        if self.ends.len() < ENDS_KEPT && peer != record.thread.node && record.enters().is_err() {
            self.ends.push((record.thread.node, peer, tag));
        }
    }

    /// Two of a user event's three records are 0, while a message is 0 only if it is empty, untagged and to rank 0.
    fn may_be_messages(&self) -> bool {
        !self.is_region && !self.tells_the_date && 3 * self.zeros < 2 * self.records
    }

    fn ends_mirrored_in(&self, other: &Self) -> usize {
        self.ends.iter().filter(|&&(node, peer, tag)| other.ends.contains(&(peer, node, tag))).count()
    }
}

/// The ids of the tracer's own events, each with its index in [`TRACER_EVENTS`]. `init` is the first record's id.
pub(super) fn tracer_ids(init: Option<u32>, evidence: &BTreeMap<u32, Evidence>) -> Vec<(u32, u32)> {
    let unmerged = TRACER_EVENTS.map(|(id, ..)| id);
    let Some(init) = init.filter(|&id| id != unmerged[Tracer::Init as usize]) else {
        return unmerged.into_iter().zip(0..).collect();
    };
    let wall_clock = evidence.iter().find(|(_, it)| it.tells_the_date).map(|(&id, _)| id);
    // `tau_merge` numbers them one after another, but its older versions do not.
    if wall_clock == init.checked_add(Tracer::WallClock as u32) {
        return (init..=u32::MAX).zip(0..TRACER_EVENTS.len() as u32).collect();
    }
    let threads = evidence.get(&init).map_or(0, |init| init.records);
    let lone_zeros = evidence.iter().filter(|(_, it)| it.zeros == it.records && it.records <= threads);
    let close = lone_zeros.max_by_key(|(_, it)| it.last_record).map(|(&id, _)| id);
    let (send, receive) = message_ids(init, evidence).unzip();
    let found = [
        (Some(init), Tracer::Init),
        (close, Tracer::Close),
        (wall_clock, Tracer::WallClock),
        (send, Tracer::Send),
        (receive, Tracer::Receive),
    ];
    found.into_iter().filter_map(|(id, event)| Some((id?, event as u32))).collect()
}

/// The two ids whose records name each other's nodes most often, with equal tags. TAU defines the send first.
fn message_ids(init: u32, evidence: &BTreeMap<u32, Evidence>) -> Option<(u32, u32)> {
    let candidates = evidence.iter().filter(|&(&id, it)| id != init && it.may_be_messages());
    let candidates: Vec<_> = candidates.take(MOST_CANDIDATES).collect();
    let mut best = (0, None);
    for (index, &(&send, sends)) in candidates.iter().enumerate() {
        for &(&receive, receives) in &candidates[index + 1..] {
            let mirrored = sends.ends_mirrored_in(receives);
            if mirrored > best.0 {
                best = (mirrored, Some((send, receive)));
            }
        }
    }
    best.1
}
