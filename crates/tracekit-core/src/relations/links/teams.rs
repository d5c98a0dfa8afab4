//! Puts threads into the teams that they ran in. A thread joins the latest team with its id.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::barriers::Gathering;
use super::{Membership, Point, Relation, Team, Visit};
use crate::{LocationId, Result};

#[derive(Default)]
struct OpenTeam {
    team: Team,
    present: FxHashSet<LocationId>,
    members_inside: usize,
    takes_members: bool,
    barrier: Gathering,
}

#[derive(Default)]
pub(super) struct Teams {
    /// By a number that counts up.
    open: BTreeMap<u64, OpenTeam>,
    opened: u64,
    latest_by_id: FxHashMap<u64, u64>,
    /// By location, the teams that it is in and its index in each, the innermost last.
    memberships: FxHashMap<LocationId, Vec<(u64, usize)>>,
    /// By location, the teams that it has forked and not joined.
    forked: FxHashMap<LocationId, Vec<u64>>,
    /// Of threads that are in no team, such as POSIX threads.
    barrier: Gathering,
}

impl Teams {
    pub(super) fn fork(&mut self, id: u64, fork: Point, visit: &mut Visit<'_>) -> Result<()> {
        // Without fork events, a worker can enter its parallel region before the master does.
        let awaits_fork = |open: &OpenTeam| open.team.fork.is_none() && open.members_inside == open.team.members.len();
        let number = self.latest_or_new(id, awaits_fork, visit)?;
        self.open.entry(number).or_default().team.fork = Some(fork);
        self.forked.entry(fork.location).or_default().push(number);
        Ok(())
    }

    pub(super) fn begin(&mut self, id: u64, begin: Point, visit: &mut Visit<'_>) -> Result<()> {
        let may_join = |open: &OpenTeam| {
            let is_past = open.team.join.is_some_and(|join| join.end < begin.end);
            !is_past && !open.present.contains(&begin.location)
        };
        let number = self.latest_or_new(id, may_join, visit)?;
        let open = self.open.entry(number).or_default();
        self.memberships.entry(begin.location).or_default().push((number, open.team.members.len()));
        open.present.insert(begin.location);
        open.team.members.push(Membership { begin, end: None });
        open.members_inside += 1;
        Ok(())
    }

    pub(super) fn end(&mut self, end: Point, visit: &mut Visit<'_>) -> Result<()> {
        let Some((number, index)) = self.memberships.get_mut(&end.location).and_then(Vec::pop) else { return Ok(()) };
        if let Some(open) = self.open.get_mut(&number) {
            open.team.members[index].end = Some(end);
            open.members_inside -= 1;
        }
        self.close_if_over(number, visit)
    }

    pub(super) fn join(&mut self, join: Point, visit: &mut Visit<'_>) -> Result<()> {
        let Some(number) = self.forked.get_mut(&join.location).and_then(Vec::pop) else { return Ok(()) };
        if let Some(open) = self.open.get_mut(&number) {
            open.team.join = Some(join);
        }
        self.close_if_over(number, visit)
    }

    pub(super) fn barrier(&mut self, call: Point, visit: &mut Visit<'_>) -> Result<()> {
        let team = self.memberships.get(&call.location).and_then(|teams| teams.last());
        match team.and_then(|(number, _)| self.open.get_mut(number)) {
            Some(open) => open.barrier.add(call, visit),
            None => self.barrier.add(call, visit),
        }
    }

    pub(super) fn finish(mut self, visit: &mut Visit<'_>) -> Result<()> {
        self.barrier.close(visit)?;
        self.open.into_values().try_for_each(|open| open.close(visit))
    }

    /// The latest team with that id if it `fits`, or else a new one that takes its place.
    fn latest_or_new(&mut self, id: u64, fits: impl Fn(&OpenTeam) -> bool, visit: &mut Visit<'_>) -> Result<u64> {
        if let Some(&latest) = self.latest_by_id.get(&id)
            && let Some(open) = self.open.get_mut(&latest)
        {
            if fits(open) {
                return Ok(latest);
            }
            open.takes_members = false;
            self.close_if_over(latest, visit)?;
        }
        self.opened += 1;
        self.open.insert(self.opened, OpenTeam { takes_members: true, ..OpenTeam::default() });
        self.latest_by_id.insert(id, self.opened);
        Ok(self.opened)
    }

    /// A team stays open until the next with its id, since with a coarse clock a worker can seem to begin after the join.
    fn close_if_over(&mut self, number: u64, visit: &mut Visit<'_>) -> Result<()> {
        let is_over = |open: &OpenTeam| {
            let awaits_join = open.team.fork.is_some() && open.team.join.is_none();
            open.members_inside == 0 && !open.takes_members && !awaits_join
        };
        if !self.open.get(&number).is_some_and(is_over) {
            return Ok(());
        }
        self.open.remove(&number).map_or(Ok(()), |open| open.close(visit))
    }
}

impl OpenTeam {
    fn close(mut self, visit: &mut Visit<'_>) -> Result<()> {
        self.barrier.close(visit)?;
        let master = self.team.fork.map(|fork| fork.location);
        self.team.members.sort_by_key(|member| (Some(member.begin.location) != master, member.begin.location));
        visit(Relation::Team(&self.team))
    }
}
