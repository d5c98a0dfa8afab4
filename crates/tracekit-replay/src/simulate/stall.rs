//! When no rank can run, some wait for each other in a cycle. Most such cycles are the model's fault, and are broken.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Code, Error, ErrorKind, Findings, Position, Result, Timeline};

use super::{Cause, Simulation, Slot, State};
use crate::compile::for_each_call;

/// How many ranks of a deadlock its message describes.
const RANKS_NAMED: usize = 8;

pub(super) struct Stalls {
    /// The ranks that ran since the last stall. Searching from them alone keeps repeated stalls cheap.
    recent: Vec<u32>,
    is_recent: Vec<bool>,
    forced_sends: u64,
    largest_forced: u64,
    findings: Findings,
}

impl Stalls {
    pub fn new(ranks: u32) -> Self {
        let (recent, findings) = Default::default();
        Self { recent, is_recent: vec![false; ranks as usize], forced_sends: 0, largest_forced: 0, findings }
    }

    #[inline(always)]
    pub fn has_run(&mut self, rank: u32) {
        if !std::mem::replace(&mut self.is_recent[rank as usize], true) {
            self.recent.push(rank);
        }
    }

    pub fn findings(mut self) -> Findings {
        let detail = format!("the largest has {} bytes", self.largest_forced);
        self.findings.note_many(Code::ForcedEager, &detail, self.forced_sends, Position::Trace);
        self.findings
    }
}

impl Simulation<'_> {
    /// Lets at least one rank go on, or reports the deadlock.
    pub(super) fn resolve_stall(&mut self, timeline: &Timeline) -> Result<()> {
        let recent = std::mem::take(&mut self.stalls.recent);
        recent.iter().for_each(|&rank| self.stalls.is_recent[rank as usize] = false);
        let mut cycles = self.cycles_from(recent);
        if cycles.is_empty() {
            cycles = self.cycles_from(0..self.ranks.len() as u32);
        }
        for cycle in cycles {
            if !self.force_sends(&cycle) && !self.skip_a_wait(&cycle) {
                return Err(Error::new(ErrorKind::Deadlock, self.describe(cycle, timeline)?));
            }
        }
        Ok(())
    }

    /// The cycles that these ranks wait in or behind. Each rank of a cycle waits for the next.
    fn cycles_from(&self, starts: impl IntoIterator<Item = u32>) -> Vec<Vec<u32>> {
        let (mut cycles, mut path) = (Vec::new(), Vec::new());
        let (mut reached, mut absentees) = (FxHashSet::default(), FxHashMap::default());
        for start in starts.into_iter().filter(|&rank| self.is_blocked(rank)) {
            path.clear();
            let mut rank = start;
            while reached.insert(rank) {
                path.push(rank);
                rank = self.blocker(rank, &mut absentees).filter(|&blocker| self.is_blocked(blocker)).unwrap_or(rank);
            }
            cycles.extend(path.iter().position(|&on_path| on_path == rank).map(|first| path[first..].to_vec()));
        }
        cycles
    }

    fn is_blocked(&self, rank: u32) -> bool {
        !matches!(self.ranks[rank as usize].state, State::Active | State::Finished)
    }

    /// `absentees` remembers, by group and instance, whom a collective waits for.
    fn blocker(&self, rank: u32, absentees: &mut FxHashMap<(u32, u64), Option<u32>>) -> Option<u32> {
        match self.ranks[rank as usize].state {
            State::Offering { peer, .. } | State::Awaiting { cause: Cause::Message { sender: peer }, .. } => Some(peer),
            State::Awaiting { cause: Cause::Collective { seat, nth, .. }, .. } => {
                let (groups, seat) = (&self.program.groups, &self.program.groups.seats[seat as usize]);
                let (group, instance) = (seat.group, seat.instances.start + nth);
                *absentees.entry((group, instance)).or_insert_with(|| self.meetings.absentee(groups, group, instance))
            }
            State::Active | State::Finished => None,
        }
    }

    /// The real run got past these sends, so its MPI library sent them eagerly. Returns whether there were any.
    fn force_sends(&mut self, cycle: &[u32]) -> bool {
        let before = self.stalls.forced_sends;
        for &sender in cycle {
            if let State::Offering { peer, id } = self.ranks[sender as usize].state
                && let Some(Slot::Offered(offer)) = self.ranks[peer as usize].inbox.insert(id, Slot::Forced)
            {
                self.stalls.forced_sends += 1;
                self.stalls.largest_forced = self.stalls.largest_forced.max(offer.bytes);
                self.accept(offer, peer, id);
            }
        }
        self.stalls.forced_sends > before
    }

    /// Ends one wait that the real run may not have had. Returns whether there was one.
    fn skip_a_wait(&mut self, cycle: &[u32]) -> bool {
        let is_doubtful = |&rank: &u32| {
            let state = self.ranks[rank as usize].state;
            matches!(state, State::Awaiting { cause: Cause::Collective { certain: false, .. }, .. })
        };
        let (rank, detail) = match (cycle.iter().copied().filter(is_doubtful).min(), cycle.iter().min()) {
            (Some(rank), _) => (rank, "waits for a collective were skipped, as the run cannot have waited there"),
            (None, Some(&rank)) if self.program.incomplete => {
                (rank, "waits were skipped, as what is missing from the trace makes them circular")
            }
            _ => return false,
        };
        self.stalls.findings.note(Code::ApproximateReplay, detail, Position::Trace);
        self.wake(rank, 0.0);
        true
    }

    /// Operations do not know their calls, so this reads the ranks' events again.
    fn describe(&self, mut cycle: Vec<u32>, timeline: &Timeline) -> Result<String> {
        let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
        cycle.rotate_left(lowest);
        let mut clauses = Vec::new();
        for (&rank, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)).take(RANKS_NAMED) {
            let (mut remaining, mut blocked) = (self.ranks[rank as usize].steps, Default::default());
            for_each_call(timeline, rank, |call, steps| {
                if remaining > 0 {
                    (remaining, blocked) = (remaining.saturating_sub(steps), call);
                }
                Ok(())
            })?;
            let name = blocked.region.map_or("no MPI call", |id| &timeline.definitions().regions[id.index()].name);
            clauses.push(format!("rank {rank}, in {name} at {} ns, waits for rank {next}", blocked.begin));
        }
        let others = self.unfinished as usize - cycle.len().min(RANKS_NAMED);
        if others > 0 {
            clauses.push(format!("{others} more cannot finish"));
        }
        Ok(format!("the replay deadlocks: {}", clauses.join("; ")))
    }
}
