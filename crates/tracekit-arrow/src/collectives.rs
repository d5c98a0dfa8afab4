//! The `collectives` table.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::relations::collectives::{InstanceReader, Instances, Member};
use tracekit_core::{Collective, CommId, Definitions, Members, Root, Timeline};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;
use crate::stream::{self, Stream};

pub(crate) struct Share {
    instance: u64,
    member: Member,
}

impl Row for Share {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .number("instance", |row| row.instance as i64)
            .id("location", |row| row.member.location.0)
            .id("rank", |row| names.rank_of(row.member.location))
            .name("operation", &names.operations, |row| row.member.collective.operation as usize)
            .optional_name("region", &names.regions, |row| row.member.call.map(|region| region.index()))
            .id("communicator", |row| row.member.collective.communicator.0)
            .name("communicator_name", &names.communicators, |row| row.member.collective.communicator.index())
            .optional_id("root", |row| named_root(&row.member.collective))
            .number("bytes_sent", |row| row.member.collective.sent)
            .number("bytes_received", |row| row.member.collective.received)
            .time("start_ns", |row| row.member.begin)
            .time("end_ns", |row| row.member.end)
            .number("payload_sent", |row| row.member.collective.payload.sent)
            .number("payload_received", |row| row.member.collective.payload.received)
    }
}

pub(crate) fn named_root(collective: &Collective) -> Option<u32> {
    match collective.root {
        Root::Rank(rank) => Some(rank),
        Root::None | Root::Elsewhere => None,
    }
}

/// The collectives on some communicators.
pub(crate) fn stream(
    timeline: &Timeline,
    instances: &Instances,
    mut communicators: Range<u32>,
    names: &Arc<Names>,
) -> Box<dyn Stream> {
    let (timeline, instances) = (timeline.clone(), instances.clone());
    let (mut current, mut members) = (None::<(InstanceReader, Numbering)>, Vec::new());
    stream::from_steps(Rows::new(names), move |rows, findings| {
        let Some((reader, numbering)) = &mut current else {
            current = communicators.next().map(|id| (instances.on(CommId(id)), Numbering::default()));
            return Ok(current.is_some());
        };
        if reader.next_instance(&mut members)? {
            let instance = numbering.next(timeline.definitions(), &members[0]);
            members.iter().for_each(|&member| rows.push(Share { instance, member }));
        } else {
            findings.merge(std::mem::take(&mut reader.findings));
            current = None;
        }
        Ok(true)
    })
}

/// Gives one communicator's instances numbers that no other communicator has, and that do not depend on which ranks
/// were read, so that tables made from different ranks fit together.
#[derive(Default)]
struct Numbering {
    shared: u64,
    /// By rank, on `MPI_COMM_SELF`.
    alone: FxHashMap<u32, u64>,
}

impl Numbering {
    fn next(&mut self, definitions: &Definitions, first: &Member) -> u64 {
        let interleave = |count: u64, ways: usize, way: u32| count.wrapping_mul(ways as u64).wrapping_add(way.into());
        let take = |count: &mut u64| std::mem::replace(count, *count + 1);
        let communicator = first.collective.communicator;
        let number = if matches!(definitions.communicators[communicator.index()].members, Members::EachAlone) {
            let rank = definitions.rank_of(first.location);
            interleave(take(self.alone.entry(rank).or_default()), definitions.processes.len(), rank)
        } else {
            take(&mut self.shared)
        };
        interleave(number, definitions.communicators.len(), communicator.0)
    }
}
