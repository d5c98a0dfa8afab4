//! Who sends how much to whom.

use rustc_hash::FxHashMap;
use serde::Serialize;
use tracekit_core::matcher::{Matcher, Outcome};
use tracekit_core::{Finding, PairStatistics, Result, Statistics, Timeline};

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

/// Needs [`tracekit_core::Detail::COMMUNICATION`]. Takes memory for each pair of ranks that communicate.
pub fn messages(timeline: &Timeline) -> Result<MessageMatrix> {
    let (ends, mut findings) = Matcher::collect(timeline)?;
    let joined = ends.map_receivers(|receivers| {
        let mut traffic = Traffic::default();
        let findings = ends.for_each(receivers, |outcome| {
            traffic.count(&outcome);
            Ok(())
        })?;
        Ok((traffic, findings))
    })?;
    let (parts, join_findings): (Vec<_>, Vec<_>) = joined.into_iter().unzip();
    findings.merge(join_findings.into_iter().collect());
    Ok(MessageMatrix::new(parts, all_findings(timeline, findings)))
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
        Self { pairs, unmatched_sends, unmatched_receives, findings }
    }
}
