//! Joins the processes' views of each communicator. Ranks that the trace lacks are in none.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, CommId, Definitions, Findings, Members, Position};

use crate::ranks::Ranks;
use crate::{Group, Membership, Part};

const WORLD_NAME: &str = "MPI_COMM_WORLD";

/// A communicator, as far as the files show it.
#[derive(Default)]
pub(crate) struct Joined {
    name: String,
    /// World ranks, by rank within the communicator.
    pub members: BTreeMap<u32, u32>,
    declared_size: u32,
}

impl Joined {
    /// How many members it had in the run.
    pub(crate) fn size(&self) -> u64 {
        (self.members.len() as u64).max(self.declared_size.into()).max(1)
    }

    /// In a communicator of two, the only rank that a message can go to or come from.
    pub(crate) fn other_of_two(&self, rank: u32) -> Option<u32> {
        (self.declared_size == 2).then(|| self.members.values().copied().find(|&other| other != rank))?
    }

    fn add(&mut self, group: &Group, rank: u32, ranks: &Ranks) {
        self.declared_size = self.declared_size.max(group.size.unwrap_or(0));
        match &group.membership {
            // Every member lists all of them, and one list is enough.
            Membership::World | Membership::Everyone | Membership::Ranks(_) if !self.members.is_empty() => {}
            Membership::World | Membership::Everyone => self.add_everyone(ranks),
            Membership::Ranks(members) => {
                self.members.extend((0..).zip(members.iter().copied()).filter(|&(_, rank)| ranks.is_present(rank)));
                self.declared_size = members.len() as u32;
            }
            &Membership::Position(position) => drop(self.members.insert(position, rank)),
            Membership::Users | Membership::Stream(_) | Membership::Unknown => drop(self.members.insert(rank, rank)),
        }
    }

    fn add_everyone(&mut self, ranks: &Ranks) {
        self.members.extend(ranks.holders.keys().map(|&rank| (rank, rank)));
        self.declared_size = ranks.world_size;
    }
}

pub(crate) struct Communicators {
    /// By [`CommId`].
    pub joined: Vec<Joined>,
    /// By file, then group.
    pub of_groups: Vec<Vec<CommId>>,
}

impl Communicators {
    pub(crate) fn define(
        parts: &[Part],
        ranks: &Ranks,
        definitions: &mut Definitions,
        findings: &mut Findings,
    ) -> Self {
        let mut world = Joined { name: WORLD_NAME.to_owned(), ..Joined::default() };
        world.add_everyone(ranks);
        let mut joined = vec![world];
        let mut ids = FxHashMap::from_iter([(WORLD_NAME.to_owned(), CommId::WORLD)]);
        let mut of_groups = Vec::new();
        for (part, ranks_of_part) in parts.iter().zip(&ranks.of_processes) {
            let stream_numbers = number_streams(part);
            let mut of_part = Vec::new();
            for group in &part.groups {
                let rank = ranks_of_part[group.process];
                let name = shared_name(group, rank, &stream_numbers, ranks, findings);
                let id = *ids.entry(name).or_insert_with_key(|name| {
                    joined.push(Joined { name: name.clone(), ..Joined::default() });
                    CommId(joined.len() as u32 - 1)
                });
                joined[id.index()].add(group, rank, ranks);
                of_part.push(id);
            }
            of_groups.push(of_part);
        }
        for communicator in &joined {
            let mut seen = rustc_hash::FxHashSet::default();
            let members = communicator.members.values().copied().filter(|&rank| seen.insert(rank));
            definitions.add_communicator(&communicator.name, Members::Ranks(members.collect()));
        }
        Self { joined, of_groups }
    }
}

/// The name under which the members of a group find each other.
fn shared_name(
    group: &Group,
    rank: u32,
    stream_numbers: &FxHashMap<u32, u32>,
    ranks: &Ranks,
    findings: &mut Findings,
) -> String {
    let mut assume = |detail| findings.note(Code::Assumption, detail, Position::Trace);
    match group.membership {
        Membership::World => WORLD_NAME.to_owned(),
        // The few ranks at hand need not share a group, and a wrong match would invent waits.
        Membership::Stream(track) if ranks.absent() > 0 => {
            assume("NCCL kernels name no group and ranks are absent, so they are not matched");
            format!("NCCL stream {} of rank {rank}", stream_numbers[&track])
        }
        Membership::Stream(track) => {
            assume("NCCL kernels name no group, so those on each rank's n-th NCCL stream are matched in order");
            format!("NCCL stream {}", stream_numbers[&track])
        }
        Membership::Unknown => {
            assume("the members of a group are unknown, so its collectives are not matched");
            format!("{} of rank {rank}", group.name)
        }
        Membership::Everyone | Membership::Ranks(_) | Membership::Position(_) | Membership::Users => group.name.clone(),
    }
}

/// For each track that stands for a group, which of its process's such tracks it is, counted from 1.
fn number_streams(part: &Part) -> FxHashMap<u32, u32> {
    let mut streams = Vec::new();
    for group in &part.groups {
        if let Membership::Stream(track) = group.membership {
            streams.push((group.process, part.tracks[track as usize].order, track));
        }
    }
    streams.sort_unstable();
    let by_process = streams.chunk_by(|(first, ..), (second, ..)| first == second);
    by_process.flat_map(|streams| streams.iter().map(|&(_, _, track)| track).zip(1..)).collect()
}
