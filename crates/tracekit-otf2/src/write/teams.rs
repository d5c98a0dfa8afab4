//! What OTF2's thread records say and one location's events do not: who is in a team, who created a task, and whose
//! turn it was at a lock.

use tracekit_core::relations::links::{Link, LinkKind, Relation, Team};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::spool::{Fields, NoteWriter, Notes, NotesBuilder, Record, Words};
use tracekit_core::{Definitions, LocationId, LocationKind, Paradigm, RegionRole, Result, Timeline};

use super::barriers::{CutBarriers, LastBarriers, complete_at_end};
use super::registry::{Defined, Key, Registry};
use crate::record::codes::paradigm;

#[derive(Clone, Copy, Debug)]
pub enum ThreadNote {
    /// On the event by which a thread joins a team: the team's communicator.
    Team(Key),
    /// On a task's beginning.
    Creator(LocationId),
    /// On an acquisition, counted from 1.
    Turn(u32),
}

const TEAM: u8 = 0;
const CREATOR: u8 = 1;
const TURN: u8 = 2;

impl Record for ThreadNote {
    fn pack(&self, words: &mut Words) {
        let (kind, small) = match *self {
            Self::Team(key) => (TEAM, key.0),
            Self::Creator(location) => (CREATOR, location.0),
            Self::Turn(turn) => (TURN, turn),
        };
        Fields { key: 0, kind, small, words: [] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { kind, small, .. } = Fields::<0>::read(record);
        match kind {
            TEAM => Self::Team(Key(small)),
            CREATOR => Self::Creator(LocationId(small)),
            _ => Self::Turn(small),
        }
    }
}

/// Reads the timeline, unless it has no threads.
pub fn find(timeline: &Timeline, registry: &Registry) -> Result<(Option<Notes<ThreadNote>>, CutBarriers)> {
    let model = timeline.definitions();
    if !has_threads(model) {
        return Ok((None, CutBarriers::default()));
    }
    let (relations, last_barriers) = Relations::collect_with(timeline, Wanted::LINKS, |_| LastBarriers::new(model))?;
    let links = relations.links;
    let notes = NotesBuilder::new(timeline);
    let complete_barriers = links.map_partitions(|partitions| {
        let mut complete = Vec::new();
        let mut writer = notes.writer(partitions.start as u64);
        links.for_each(partitions, |relation| match relation {
            Relation::Team(team) => note_team(team, registry, &mut writer),
            Relation::Link(Link { kind: LinkKind::TaskStart, from, to, .. }) => {
                writer.push(to.location, to.ordinal, ThreadNote::Creator(from.location))
            }
            Relation::Acquisition { at, order } => {
                writer.push(at.location, at.ordinal, ThreadNote::Turn((order + 1) as u32))
            }
            Relation::Barrier(calls) => {
                complete.extend(complete_at_end(model, calls));
                Ok(())
            }
            Relation::Link(_) => Ok(()),
        })?;
        writer.finish().map(|()| complete)
    })?;
    let complete_barriers = complete_barriers.into_iter().flatten().collect();
    Ok((Some(notes.finish()?), CutBarriers::new(last_barriers.into_iter().flatten(), &complete_barriers)))
}

fn has_threads(model: &Definitions) -> bool {
    let has_workers =
        model.locations.iter().any(|location| location.kind == LocationKind::Thread && location.thread > 0);
    has_workers
        || model.regions.iter().any(|region| region.role == RegionRole::Parallel || region.paradigm == Paradigm::OpenMp)
}

fn note_team(team: &Team, registry: &Registry, writer: &mut NoteWriter<'_, ThreadNote>) -> Result<()> {
    let members = team.members.iter().map(|member| member.begin.location).collect();
    let note = ThreadNote::Team(registry.key(&Defined::Communicator { paradigm: paradigm::OPENMP, members })?);
    team.members.iter().try_for_each(|member| writer.push(member.begin.location, member.begin.ordinal, note))
}
