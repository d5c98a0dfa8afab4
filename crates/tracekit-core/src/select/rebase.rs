//! A selection that starts at time 0 and numbers its ranks from 0, for tools that count from there.

use std::sync::Arc;

use crate::{
    Batch, Code, Collective, CommId, Communicator, Cursor, Definitions, EventKind, Events, Findings, LocationId,
    Members, OneSidedEvent, Peers, Position, RemoteTransfer, Result, Root, Source, Timeline, Transfer,
};

pub(super) fn rebase(cut: Timeline) -> Timeline {
    let old = cut.definitions();
    let mut definitions = old.clone();
    let (ranks, old_locations) = keep_selected_processes(old, &mut definitions);
    let communicators = keep_inhabited_communicators(&ranks, &mut definitions);
    for group in &mut definitions.groups {
        *group = renumber(group, &ranks);
    }
    let origin = std::mem::take(&mut definitions.start_ns);
    definitions.end_ns = old.end_ns.map(|end| end.saturating_sub(origin));
    definitions.unix_origin_ns = old.unix_origin_ns.map(|date| date.saturating_add(origin));
    let context = cut.context().clone();
    Timeline::new(Rebased { cut, definitions, origin, ranks, old_locations, communicators }, &context)
}

/// Returns each old rank's new number, and each new location's old id.
fn keep_selected_processes(old: &Definitions, new: &mut Definitions) -> (Vec<Option<u32>>, Vec<LocationId>) {
    let mut ranks = vec![None; old.processes.len()];
    let mut old_locations = Vec::new();
    new.clear_processes();
    for rank in old.selected_ranks() {
        let process = &old.processes[rank as usize];
        let locations = process.locations.clone().map(|id| &old.locations[id as usize]);
        let described = locations.map(|location| (location.name.clone(), location.kind));
        ranks[rank as usize] = Some(new.add_process(&*process.name, &old.hosts[process.host], described));
        old_locations.extend(process.locations.clone().map(LocationId));
    }
    for (location, old_id) in new.locations.iter_mut().zip(&old_locations) {
        location.device = old.locations[old_id.index()].device;
    }
    (ranks, old_locations)
}

/// Returns each old communicator's new id. One that is left without members has no events, and maps to the world.
fn keep_inhabited_communicators(ranks: &[Option<u32>], definitions: &mut Definitions) -> Vec<CommId> {
    let mut ids = Vec::new();
    for Communicator { name, members } in std::mem::take(&mut definitions.communicators) {
        let members = match members {
            Members::EachAlone => Members::EachAlone,
            Members::Ranks(members) => Members::Ranks(renumber(&members, ranks)),
            Members::Inter(first, second) => match (renumber(&first, ranks), renumber(&second, ranks)) {
                (first, second) if first.is_empty() || second.is_empty() => Members::Ranks([first, second].concat()),
                (first, second) => Members::Inter(first, second),
            },
        };
        let is_needed = ids.is_empty() || members != Members::Ranks(Vec::new());
        ids.push(if is_needed { definitions.add_communicator(name, members) } else { CommId::WORLD });
    }
    for window in &mut definitions.windows {
        window.communicator = ids[window.communicator.index()];
    }
    ids
}

fn renumber(members: &[u32], ranks: &[Option<u32>]) -> Vec<u32> {
    members.iter().filter_map(|&rank| ranks[rank as usize]).collect()
}

struct Rebased {
    cut: Timeline,
    definitions: Definitions,
    origin: u64,
    ranks: Vec<Option<u32>>,
    old_locations: Vec<LocationId>,
    communicators: Vec<CommId>,
}

impl Rebased {
    /// `None` for an event whose peer is not among the ranks.
    fn renumbered<'a>(&self, kind: EventKind<'a>) -> Option<EventKind<'a>> {
        let rank = |old: u32| self.ranks[old as usize];
        let transfer = |old: Transfer| {
            Some(Transfer { peer: rank(old.peer)?, communicator: self.communicators[old.communicator.index()], ..old })
        };
        Some(match kind {
            EventKind::Send(send) => EventKind::Send(transfer(send)?),
            EventKind::Receive(receive) => EventKind::Receive(transfer(receive)?),
            EventKind::Collective(old) => {
                let root = match old.root {
                    Root::Rank(root) => rank(root).map_or(Root::None, Root::Rank),
                    unnamed => unnamed,
                };
                let communicator = self.communicators[old.communicator.index()];
                EventKind::Collective(Collective { root, communicator, ..old })
            }
            EventKind::OneSided(OneSidedEvent::Transfer(old)) => {
                EventKind::OneSided(OneSidedEvent::Transfer(RemoteTransfer { target: rank(old.target)?, ..old }))
            }
            EventKind::OneSided(OneSidedEvent::Synchronise { window, peers: Peers::Rank(peer), exclusive }) => {
                EventKind::OneSided(OneSidedEvent::Synchronise { window, peers: Peers::Rank(rank(peer)?), exclusive })
            }
            without_ranks => without_ranks,
        })
    }
}

impl Source for Rebased {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let events = self.cut.events(self.old_locations[location.index()])?;
        Ok(Box::new(RebasedCursor { source: self, location, events, input: Batch::default() }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.cut.weight(self.old_locations[location.index()])
    }

    fn findings(&self) -> Findings {
        let mut findings = self.cut.findings();
        findings.move_positions(|location, time| {
            let location = self.old_locations.binary_search(&location).ok()?;
            Some((LocationId(location as u32), time.saturating_sub(self.origin)))
        });
        findings
    }
}

struct RebasedCursor {
    source: Arc<Rebased>,
    location: LocationId,
    events: Events,
    input: Batch,
}

impl Cursor for RebasedCursor {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let more = self.events.next(&mut self.input)?;
        for event in self.input.iter() {
            let time = event.time - self.source.origin;
            match self.source.renumbered(event.kind) {
                Some(kind) => batch.push(time, kind),
                None => {
                    let detail = "a one-sided call to a rank that is left out";
                    findings.note(Code::RelationCut, detail, Position::Event(self.location, time));
                }
            }
        }
        Ok(more)
    }
}
