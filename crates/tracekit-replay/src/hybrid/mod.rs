//! What the threads and streams of a process, and the ranks of a one-sided epoch, wait for.
//!
//! The scan leaves a [`Moment`] wherever a location changes its activity, and the links add theirs. A sweep over each
//! rank's moments then finds how much of every pause was waiting, and for whom. It leaves [`Cue`]s that take that time
//! out of the tape and put a signal in its place. What follows the signal, such as the latency of a launch, stays. So
//! where nothing changes, the replay gives the measured times again.

mod cue;
mod moment;
mod sweep;
mod teams;
mod watch;

use tracekit_core::relations::links::{Link, LinkKind, Links, Point, Relation, Team};
use tracekit_core::spool::{Sorted, Spool, Writer};
use tracekit_core::{Code, Definitions, Findings, Position, Result, Timeline, ordered};

pub(crate) use self::cue::{Action, Cue};
pub(crate) use self::moment::Moment;
use self::moment::{Cause, Need, What};
use self::sweep::Sweep;
pub(crate) use self::teams::TeamLosses;
pub(crate) use self::watch::Watch;
use crate::measure::Run;

/// Finds each location's cues, and adds to `run` what the sweeps measure.
pub(crate) fn cues(
    timeline: &Timeline,
    links: &Links,
    moments: Spool<Moment>,
    run: &mut Run,
    findings: &mut Findings,
) -> Result<Sorted<Cue>> {
    let definitions = timeline.definitions();
    let mut has_teams = vec![false; definitions.processes.len()];
    let ranks_with_teams = links.map_partitions(|partitions| {
        // The scan's writers were ordered by location.
        let writer = moments.writer((definitions.locations.len() + partitions.start) as u64);
        let mut needs = Needs { definitions, writer, ranks_with_teams: Vec::new() };
        links.for_each(partitions, |relation| needs.add(relation))?;
        needs.writer.finish()?;
        Ok(needs.ranks_with_teams)
    })?;
    for rank in ranks_with_teams.into_iter().flatten() {
        has_teams[rank as usize] = true;
    }

    let moments = moments.finish()?;
    let cues = Spool::new(timeline.context(), definitions.locations.len());
    let swept = ordered::map(&ordered::ranges(moments.partitions()), |ranks| {
        let mut writer = cues.writer(ranks.start as u64);
        let mut swept = Vec::new();
        for rank in ranks.clone().filter(|&rank| !moments.is_empty(rank)) {
            let mut sweep = Sweep::new(definitions, run, rank, has_teams[rank], &mut writer);
            moments.for_each(rank, |moment| sweep.take(moment))?;
            swept.push(sweep.finish());
            timeline.context().progress().advance(0)?;
        }
        writer.finish()?;
        Ok(swept)
    })?;
    for (losses, hidden_waits) in swept.into_iter().flatten() {
        run.team_losses.merge(losses);
        for (location, waited_ns) in hidden_waits {
            run.threads[location.index()].count_as_communication(waited_ns);
            let detail = "a thread that records nothing until just after another's collective ends waits for it";
            findings.note(Code::Assumption, detail, Position::Trace);
        }
    }
    cues.finish()
}

/// Turns relations into moments.
struct Needs<'a> {
    definitions: &'a Definitions,
    writer: Writer<'a, Moment>,
    ranks_with_teams: Vec<u32>,
}

impl Needs<'_> {
    fn add(&mut self, relation: Relation<'_>) -> Result<()> {
        match relation {
            Relation::Barrier(calls) => return self.add_barrier(calls),
            Relation::Team(team) => self.add_team(team)?,
            Relation::Link(_) | Relation::Acquisition { .. } => {}
        }
        relation.for_each_link(|link| self.add_link(link))
    }

    fn push(&mut self, point: &Point, time: u64, what: What) -> Result<()> {
        let rank = self.definitions.rank_of(point.location);
        self.writer.push(rank as usize, &Moment { time, location: point.location, what })
    }

    fn add_link(&mut self, link: Link) -> Result<()> {
        use LinkKind as Kind;
        let Link { kind, from, to, .. } = link;
        // A flow does not say that anything waited, and between ranks it would cross the network for free.
        let is_between_ranks = self.definitions.rank_of(from.location) != self.definitions.rank_of(to.location);
        if from.location == to.location || kind == Kind::Flow && is_between_ranks {
            return Ok(());
        }
        let cause = match kind {
            Kind::Fork | Kind::Launch | Kind::TaskStart | Kind::ThreadStart | Kind::Post | Kind::Flow => Cause::Start,
            _ => Cause::Finish,
        };
        let time = match kind {
            Kind::Launch => to.begin,
            // A one-sided call has no measured length to take the wait out of, so it only needs to lie inside.
            _ if is_between_ranks => to.end.min(to.begin + 1),
            _ => to.end,
        };
        let ready = link.ready_ns();
        // A call that copies is not a pause by itself, but up to the end of its copy it only waits.
        let waits_since = (kind == Kind::DeviceWait).then_some(to.begin);
        self.push(&to, time, What::Needs(Need { peer: from.location, ready, cause, waits_since }))?;
        self.push(&from, ready, What::IsNeeded)
    }

    /// Any thread may come last in a replay. So the first collects all arrivals, and then lets the others go.
    fn add_barrier(&mut self, calls: &[Point]) -> Result<()> {
        let Some((first, others)) = calls.split_first() else { return Ok(()) };
        let ready = calls.iter().map(|call| call.begin).max().unwrap_or(0);
        let need = |peer: &Point, cause| What::Needs(Need { peer: peer.location, ready, cause, waits_since: None });
        for other in others {
            self.push(first, ready, need(other, Cause::Finish))?;
            self.push(other, ready, need(first, Cause::Start))?;
        }
        self.push(first, calls.iter().map(|call| call.end).min().unwrap_or(ready), What::BarrierOpens)
    }

    fn add_team(&mut self, team: &Team) -> Result<()> {
        let Some(first) = team.members.first().map(|member| member.begin) else { return Ok(()) };
        let begins = team.members.iter().map(|member| member.begin).chain(team.fork);
        let ends = team.members.iter().filter_map(|member| member.end).chain(team.join);
        let begin = begins.map(|point| point.begin).min().unwrap_or(0);
        let end = ends.map(|point| point.end).max();
        let rank = self.definitions.rank_of(first.location);
        if self.ranks_with_teams.last() != Some(&rank) {
            self.ranks_with_teams.push(rank);
        }
        if end.is_some_and(|end| end <= begin) {
            return Ok(());
        }
        self.push(&first, begin, What::TeamBegins)?;
        end.map_or(Ok(()), |end| self.push(&first, end, What::TeamEnds))
    }
}
