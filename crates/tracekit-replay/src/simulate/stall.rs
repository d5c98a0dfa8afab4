//! When no thread can run, some wait for each other in a cycle. Most such cycles are the model's fault, and are broken.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Code, Definitions, Error, ErrorKind, Findings, LocationId, Position, Result, Timeline};

use super::{Cause, Simulation, Slot, State};

/// How many threads of a deadlock its message describes.
const THREADS_NAMED: usize = 8;

pub(super) struct Stalls {
    /// The threads that ran since the last stall. Searching from them alone keeps repeated stalls cheap.
    recent: Vec<u32>,
    is_recent: Vec<bool>,
    forced_sends: u64,
    largest_forced: u64,
    findings: Findings,
}

impl Stalls {
    pub fn new(threads: u32) -> Self {
        Self {
            recent: Vec::new(),
            is_recent: vec![false; threads as usize],
            forced_sends: 0,
            largest_forced: 0,
            findings: Findings::default(),
        }
    }

    #[inline(always)]
    pub fn has_run(&mut self, thread: u32) {
        if !std::mem::replace(&mut self.is_recent[thread as usize], true) {
            self.recent.push(thread);
        }
    }

    pub fn findings(mut self) -> Findings {
        let detail = format!("the largest has {} bytes", self.largest_forced);
        self.findings.note_many(Code::ForcedEager, &detail, self.forced_sends, Position::Trace);
        self.findings
    }
}

impl Simulation<'_> {
    /// Lets at least one thread go on, or reports the deadlock.
    pub(super) fn resolve_stall(&mut self, timeline: &Timeline) -> Result<()> {
        let recent = std::mem::take(&mut self.stalls.recent);
        recent.iter().for_each(|&thread| self.stalls.is_recent[thread as usize] = false);
        let mut cycles = self.cycles_from(recent);
        if cycles.is_empty() {
            cycles = self.cycles_from(0..self.threads.len() as u32);
        }
        for cycle in cycles {
            if !self.force_sends(&cycle) && !self.skip_a_wait(&cycle) {
                return Err(Error::new(ErrorKind::Deadlock, self.describe(cycle, timeline.definitions())));
            }
        }
        Ok(())
    }

    /// The cycles that these threads wait in or behind. Each thread of a cycle waits for the next.
    fn cycles_from(&self, starts: impl IntoIterator<Item = u32>) -> Vec<Vec<u32>> {
        let mut cycles = Vec::new();
        let mut path = Vec::new();
        let mut reached = FxHashSet::default();
        let mut absentees = FxHashMap::default();
        for start in starts.into_iter().filter(|&thread| self.is_blocked(thread)) {
            path.clear();
            let mut thread = start;
            while reached.insert(thread) {
                path.push(thread);
                thread =
                    self.blocker(thread, &mut absentees).filter(|&blocker| self.is_blocked(blocker)).unwrap_or(thread);
            }
            cycles.extend(path.iter().position(|&on_path| on_path == thread).map(|first| path[first..].to_vec()));
        }
        cycles
    }

    fn is_blocked(&self, thread: u32) -> bool {
        !matches!(self.threads[thread as usize].state, State::Active | State::Finished)
    }

    /// `absentees` remembers, by meeting, whom a collective waits for.
    fn blocker(&self, thread: u32, absentees: &mut FxHashMap<u64, Option<u32>>) -> Option<u32> {
        match self.threads[thread as usize].state {
            State::Offering { peer, .. } | State::Awaiting { cause: Cause::Signal { sender: peer }, .. } => Some(peer),
            State::Awaiting { cause: Cause::Message { sender }, .. } => self.held_up(self.machine.rank_of(sender)),
            State::Awaiting { cause: Cause::Collective { meeting, .. }, .. } => *absentees
                .entry(meeting)
                .or_insert_with(|| self.meetings.absentees(meeting).find_map(|absent| self.held_up(absent))),
            State::Active | State::Finished => None,
        }
    }

    /// Operations do not say which thread of a process they wait for. One that waits for the network is the likeliest.
    fn held_up(&self, rank: u32) -> Option<u32> {
        let awaits_signal = |&thread: &u32| {
            matches!(self.threads[thread as usize].state, State::Awaiting { cause: Cause::Signal { .. }, .. })
        };
        self.machine.locations_of(rank).filter(|&thread| self.is_blocked(thread)).min_by_key(awaits_signal)
    }

    /// The real run got past these sends, so its MPI library sent them eagerly. Returns whether there were any.
    fn force_sends(&mut self, cycle: &[u32]) -> bool {
        let before = self.stalls.forced_sends;
        for &sender in cycle {
            if let State::Offering { peer, id } = self.threads[sender as usize].state
                && let Some(Slot::Offered(offer)) = self.threads[peer as usize].inbox.insert(id, Slot::Forced)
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
        let first_that = |fits: fn(Cause) -> bool| {
            let waits_so = |&thread: &u32| matches!(self.threads[thread as usize].state, State::Awaiting { cause, .. } if fits(cause));
            cycle.iter().copied().filter(waits_so).min()
        };
        let in_collective = first_that(|cause| matches!(cause, Cause::Collective { certain: false, .. }));
        let for_signal = first_that(|cause| matches!(cause, Cause::Signal { .. }));
        let (thread, detail) = match (in_collective, for_signal, cycle.iter().min()) {
            (Some(thread), ..) => (thread, "waits for a collective were skipped, as the run cannot have waited there"),
            (_, Some(thread), _) => {
                (thread, "waits for a thread, a stream or an epoch were skipped, as they are circular")
            }
            (.., Some(&thread)) if self.program.incomplete => {
                (thread, "waits were skipped, as what is missing from the trace makes them circular")
            }
            _ => return false,
        };
        self.stalls.findings.note(Code::ApproximateReplay, detail, Position::Trace);
        self.wake(thread, 0.0);
        true
    }

    fn describe(&self, mut cycle: Vec<u32>, definitions: &Definitions) -> String {
        let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
        cycle.rotate_left(lowest);
        let mut clauses = Vec::new();
        for (&thread, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)).take(THREADS_NAMED) {
            let (region, begin) = self.threads[thread as usize].call;
            let name = region.map_or("no MPI call", |id| &definitions.regions[id.index()].name);
            let [waiting, awaited] = [thread, *next].map(|id| definitions.rank_of(LocationId(id)));
            clauses.push(format!("rank {waiting}, in {name} at {begin} ns, waits for rank {awaited}"));
        }
        let others = self.unfinished as usize - cycle.len().min(THREADS_NAMED);
        if others > 0 {
            clauses.push(format!("{others} more cannot finish"));
        }
        format!("the replay deadlocks: {}", clauses.join("; "))
    }
}
