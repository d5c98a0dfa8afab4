//! Who sends how much to whom.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tracekit_core::relations::messages::Outcome;
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::walker::{Step, Visitor, Walker};
use tracekit_core::{
    CollectiveOp, Definitions, EventKind, Finding, LocationId, OneSidedEvent, PairStatistics, Payload, RemoteOperation,
    RemoteTransfer, Result, Statistics, Timeline,
};

use crate::{add, all_findings};

/// The point-to-point traffic between ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MessageMatrix {
    /// Every pair with a matched message, by sender and then receiver.
    pub pairs: Vec<PairTraffic>,
    /// Sends with no recorded receive. They are not in `pairs`.
    pub unmatched_sends: u64,
    /// Receives with no recorded send. They are not in `pairs`.
    pub unmatched_receives: u64,
    /// The collectives by operation, in the order of their names. They are not in `pairs`.
    pub collectives: Vec<CollectiveTraffic>,
    /// What puts, gets and atomic operations moved, by the direction of the data. It is not in `pairs`.
    pub one_sided: Vec<PairTraffic>,
    /// What was irregular in the trace.
    pub findings: Vec<Finding>,
}

/// The messages from one rank to another.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PairTraffic {
    /// The sender's world rank.
    pub sender: u32,
    /// The receiver's world rank.
    pub receiver: u32,
    /// How many messages were matched.
    pub messages: u64,
    /// Their size, as the sends give it.
    pub bytes: u64,
}

/// All the ranks' parts in one kind of collective.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CollectiveTraffic {
    /// Such as `allreduce`. A non-blocking one counts with its blocking twin.
    pub operation: &'static str,
    /// One for each rank that takes part, each time.
    pub calls: u64,
    /// The size of their send buffers.
    pub bytes_sent: u64,
    /// The size of their receive buffers.
    pub bytes_received: u64,
}

/// Needs [`tracekit_core::Detail::COMMUNICATION`]. Takes memory for each pair of ranks that communicate.
pub fn messages(timeline: &Timeline) -> Result<MessageMatrix> {
    let definitions = timeline.definitions();
    let (relations, others) = Relations::collect_with(timeline, Wanted::MESSAGES, |_| OtherTraffic::new(definitions))?;
    let ends = &relations.messages;
    let joined = ends.map_receivers(|receivers| {
        let mut traffic = Traffic::default();
        let findings = ends.for_each(receivers, |outcome| {
            traffic.count(&outcome);
            Ok(())
        })?;
        Ok((traffic, findings))
    })?;
    let (parts, join_findings): (Vec<_>, Vec<_>) = joined.into_iter().unzip();
    let mut findings = relations.findings;
    findings.merge(join_findings.into_iter().collect());

    let mut other = OtherTraffic::new(definitions);
    for part in others {
        other.merge(part);
    }
    let mut matrix = MessageMatrix::new(parts, all_findings(timeline, findings));
    matrix.collectives = other.collectives.into_values().collect();
    matrix.collectives.sort_unstable_by_key(|row| row.operation);
    matrix.one_sided = MessageMatrix::new(vec![other.one_sided], Vec::new()).pairs;
    Ok(matrix)
}

/// The matrix that the producer stored.
pub fn messages_from_statistics(statistics: &Statistics) -> MessageMatrix {
    let definitions = &statistics.definitions;
    let is_selected = |rank: u32| definitions.processes.get(rank as usize).is_some_and(|process| process.selected);
    let mut traffic = Traffic::default();
    for &PairStatistics { sender, receiver, messages, bytes } in &statistics.pairs {
        if messages > 0 && is_selected(sender) && is_selected(receiver) {
            traffic.add(sender, receiver, messages, bytes);
        }
    }
    MessageMatrix::new(vec![traffic], statistics.findings.list(definitions))
}

/// The part of the matrix for some receivers.
#[derive(Default)]
pub(crate) struct Traffic {
    /// Messages and bytes, by sender and receiver.
    pairs: FxHashMap<(u32, u32), (u64, u64)>,
    unmatched_sends: u64,
    unmatched_receives: u64,
}

impl Traffic {
    #[inline]
    pub(crate) fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Matched(message) => {
                self.add(message.envelope.sender, message.envelope.receiver, 1, message.send.bytes);
            }
            Outcome::UnmatchedSend(..) => self.unmatched_sends += 1,
            Outcome::UnmatchedReceive(..) => self.unmatched_receives += 1,
        }
    }

    #[inline]
    fn add(&mut self, sender: u32, receiver: u32, messages: u64, bytes: u64) {
        let totals = self.pairs.entry((sender, receiver)).or_default();
        add(&mut totals.0, messages);
        add(&mut totals.1, bytes);
    }
}

impl MessageMatrix {
    /// No two `parts` may share a receiver.
    pub(crate) fn new(parts: Vec<Traffic>, findings: Vec<Finding>) -> Self {
        let unmatched_sends = parts.iter().map(|part| part.unmatched_sends).sum();
        let unmatched_receives = parts.iter().map(|part| part.unmatched_receives).sum();
        let pair = |((sender, receiver), (messages, bytes))| PairTraffic { sender, receiver, messages, bytes };
        let mut pairs: Vec<_> = parts.into_iter().flat_map(|part| part.pairs).map(pair).collect();
        pairs.sort_unstable_by_key(|pair| (pair.sender, pair.receiver));
        Self { pairs, unmatched_sends, unmatched_receives, collectives: Vec::new(), one_sided: Vec::new(), findings }
    }
}

/// Counts what moves between ranks without being a message.
struct OtherTraffic<'a> {
    definitions: &'a Definitions,
    collectives: BTreeMap<CollectiveOp, CollectiveTraffic>,
    one_sided: Traffic,
}

impl<'a> OtherTraffic<'a> {
    fn new(definitions: &'a Definitions) -> Self {
        Self { definitions, collectives: BTreeMap::new(), one_sided: Traffic::default() }
    }

    fn add_collectives(&mut self, operation: CollectiveOp, calls: u64, sizes: Payload) {
        let none = CollectiveTraffic { operation: operation.name(), calls: 0, bytes_sent: 0, bytes_received: 0 };
        let total = self.collectives.entry(operation).or_insert(none);
        add(&mut total.calls, calls);
        add(&mut total.bytes_sent, sizes.sent);
        add(&mut total.bytes_received, sizes.received);
    }

    #[cold]
    fn add_transfer(&mut self, location: LocationId, transfer: &RemoteTransfer) {
        let origin = self.definitions.rank_of(location);
        if transfer.operation != RemoteOperation::Get {
            self.one_sided.add(origin, transfer.target, 1, transfer.sent);
        }
        if transfer.operation == RemoteOperation::Get || transfer.received > 0 {
            self.one_sided.add(transfer.target, origin, 1, transfer.received);
        }
    }

    fn merge(&mut self, other: Self) {
        for (operation, row) in other.collectives {
            self.add_collectives(operation, row.calls, Payload { sent: row.bytes_sent, received: row.bytes_received });
        }
        for ((sender, receiver), (transfers, bytes)) in other.one_sided.pairs {
            self.one_sided.add(sender, receiver, transfers, bytes);
        }
    }
}

impl Visitor for OtherTraffic<'_> {
    type Output = Self;

    fn begin_location(&mut self, _: LocationId) {}

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match &step.kind {
            EventKind::Collective(collective) => self.add_collectives(collective.operation, 1, collective.payload),
            EventKind::OneSided(OneSidedEvent::Transfer(transfer)) => self.add_transfer(walker.location(), transfer),
            _ => {}
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<Self> {
        Ok(self)
    }
}
