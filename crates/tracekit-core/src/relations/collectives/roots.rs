//! The roots that a trace with [`crate::Definitions::roots_are_flags`] leaves unsaid, for writers that need them.

use super::Scope;
use crate::relations::{Relations, Wanted};
use crate::spool::{NoteReader, Notes, NotesBuilder};
use crate::{Collective, LocationId, Result, Root, Timeline};

pub struct Roots(Option<Notes<u32>>);

impl Roots {
    /// Reads the timeline, unless it names its roots anyway.
    pub fn find(timeline: &Timeline) -> Result<Self> {
        if !timeline.definitions().roots_are_flags {
            return Ok(Self(None));
        }
        let instances = Relations::collect(timeline, Wanted::COLLECTIVES)?.collectives;
        let roots = NotesBuilder::new(timeline);
        instances.map_scopes(|scopes| {
            let mut writer = roots.writer(scopes.start as u64);
            instances.for_each(scopes, |members| {
                members.iter().try_for_each(|member| match (member.scope, member.collective.root) {
                    (Scope::Communicator(_), Root::Rank(root)) => writer.push(member.location, member.ordinal, root),
                    _ => Ok(()),
                })
            })?;
            writer.finish()
        })?;
        Ok(Self(Some(roots.finish()?)))
    }

    pub fn of(&self, location: LocationId) -> LocationRoots {
        LocationRoots(self.0.as_ref().map(|roots| roots.of(location)))
    }
}

pub struct LocationRoots(Option<NoteReader<u32>>);

impl LocationRoots {
    /// The root's world rank, for the collective event with that [ordinal](crate::walker::Step::ordinal).
    pub fn resolve(&mut self, ordinal: u64, collective: &Collective) -> Result<Option<u32>> {
        match (collective.root, &mut self.0) {
            (Root::Rank(root), _) => Ok(Some(root)),
            (_, Some(notes)) => notes.take(ordinal),
            (_, None) => Ok(None),
        }
    }
}
