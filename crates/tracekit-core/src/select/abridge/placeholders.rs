//! Ends are paired by their order, so those that were left out on one side alone need stand-ins.

use std::collections::BTreeMap;

use super::pass::Summary;
use crate::relations::messages::Envelope;
use crate::{Collective, CollectiveOp, CommId, Definitions, EventKind, LocationId, Payload, Result, Root, Transfer};

/// Counts keep the order of one thread's ends, and not that among several threads. Nor can they line up the
/// collectives of a trace that begins in the middle of a run.
pub(super) fn are_enough(selected: &Definitions, summaries: &[Summary]) -> bool {
    let has_collectives = summaries.iter().any(|summary| !summary.collectives.is_empty());
    summaries.chunk_by(|a, b| selected.rank_of(a.location) == selected.rank_of(b.location)).all(|of_rank| {
        let is_from_the_start = of_rank.iter().any(|summary| summary.has_left_init);
        of_rank.iter().filter(|summary| summary.communicates).count() <= 1 && (is_from_the_start || !has_collectives)
    })
}

pub(super) fn make(
    selected: &Definitions,
    summaries: &[Summary],
    mut push: impl FnMut(LocationId, EventKind<'_>) -> Result<()>,
) -> Result<()> {
    // By rank, a location that has events before the window, so that a placeholder does not make it begin earlier.
    let mut locations = BTreeMap::new();
    let mut surplus_sends: BTreeMap<_, i64> = BTreeMap::new();
    let mut parts: BTreeMap<CommId, BTreeMap<u32, u64>> = BTreeMap::new();
    for summary in summaries {
        let rank = selected.rank_of(summary.location);
        if summary.has_left_init || !summary.messages.is_empty() {
            locations.insert(rank, summary.location);
        }
        for (&Envelope { sender, receiver, communicator, tag }, sends) in &summary.messages {
            *surplus_sends.entry((sender, receiver, communicator, tag)).or_default() += sends;
        }
        for (&communicator, &count) in &summary.collectives {
            parts.entry(communicator).or_default().insert(rank, count);
        }
    }

    for ((sender, receiver, communicator, tag), surplus) in surplus_sends {
        let end = |peer| Transfer { peer, communicator, tag, bytes: 0, request: None, link: None };
        let (rank, kind) = match surplus > 0 {
            true => (sender, EventKind::Send(end(receiver))),
            false => (receiver, EventKind::Receive(end(sender))),
        };
        if selected.is_selected(sender) && selected.is_selected(receiver) {
            (0..surplus.unsigned_abs()).try_for_each(|_| push(locations[&rank], kind))?;
        }
    }
    for (communicator, mut by_rank) in parts {
        for rank in selected.communicators[communicator.index()].ranks().filter(|&rank| selected.is_selected(rank)) {
            by_rank.entry(rank).or_default();
        }
        let made_by_all = by_rank.values().copied().min().unwrap_or(0);
        for (rank, count) in by_rank {
            // One more on every rank, since a first instance that fits tells the relations that the ranks are in line.
            (made_by_all..=count).try_for_each(|_| push(locations[&rank], barrier(communicator)))?;
        }
    }
    Ok(())
}

fn barrier(communicator: CommId) -> EventKind<'static> {
    EventKind::Collective(Collective {
        operation: CollectiveOp::Barrier,
        communicator,
        root: Root::None,
        sent: 0,
        received: 0,
        payload: Payload::default(),
        request: None,
    })
}
