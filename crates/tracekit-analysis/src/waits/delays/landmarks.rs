//! What the analysis needs from the first scan that is in no relation.

use std::cmp::Reverse;

use tracekit_core::spool::{NoteWriter, Notes, NotesBuilder, Spool, Writer};
use tracekit_core::walker::{Lifetime, Step, Visitor, Walker};
use tracekit_core::{
    Activity, Definitions, EventKind, LocationId, LocationKind, MpiCall, RegionRole, Result, Task, ThreadEvent,
    Timeline,
};

use super::{Basis, Boundary, Group, Phase, Sink, Wake};

/// Work counts as the end of the run if it outlasts every master thread by more than this fraction of their time.
const OUTLASTING_FRACTION: u64 = 20;

pub(crate) struct Landmarks {
    /// So far, the guesses at who started work on streams and in Gloo's threads.
    pub(super) boundaries: Spool<Boundary>,
    /// When a thread finished the last task that it ran in a barrier. A note is on the barrier's leave, or on the
    /// end of the team for a closing barrier that the trace does not record.
    pub(super) task_ends: Notes<u64>,
    pub(super) run: Run,
}

/// How the ranks began and ended.
#[derive(Default)]
pub(super) struct Run {
    /// When each call of `MPI_Init` returned.
    initialised: Vec<u64>,
    /// When each master thread last entered `MPI_Finalize`.
    finalizing: Vec<(u64, LocationId)>,
    /// The last return from work on any other thread or stream.
    last_work: Option<(u64, Reverse<LocationId>)>,
}

impl Run {
    /// When and where the run ends. Tracers close workers and streams late, so those count only if that matters.
    pub(super) fn end(
        &self,
        definitions: &Definitions,
        lifetimes: &[Option<Lifetime>],
        origin: u64,
    ) -> (u64, LocationId) {
        let masters = definitions.processes.iter().map(|process| process.master());
        let last_master = masters.filter_map(|master| Some((lifetimes[master.index()]?.last, Reverse(master)))).max();
        let outlasts = |&(time, _): &(u64, _)| {
            last_master.is_none_or(|(end, _)| time.saturating_sub(end) > (end - origin) / OUTLASTING_FRACTION)
        };
        let last = self.last_work.filter(outlasts).or(last_master);
        last.map(|(time, Reverse(location))| (time, location)).unwrap_or_default()
    }

    pub(super) fn send(
        self,
        lifetimes: &[Option<Lifetime>],
        (end, waiter): (u64, LocationId),
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let definitions = sink.definitions;
        // Ranks are launched at different times, and `MPI_Init` absorbs that.
        let started = self.initialised.iter().copied().min();
        for ((id, location), lifetime) in (0..).zip(&definitions.locations).zip(lifetimes) {
            let Some(Lifetime { first, .. }) = *lifetime else { continue };
            if let Some(time) = started {
                sink.attend(LocationId(id), time, Group::Start)?;
            }
            let master = definitions.processes[location.rank as usize].master();
            sink.wake(LocationId(id), first, Wake { cause: master, work_begin: first, basis: Basis::Guess }, None)?;
        }

        sink.cut(waiter, end)?;

        // Which rank leaves `MPI_Finalize` last is chance. What matters is which one entered it last.
        let Some(&(own, _)) = self.finalizing.iter().find(|&&(_, location)| location == waiter) else { return Ok(()) };
        match self.finalizing.iter().filter(|&&(begin, _)| own < begin && begin <= end).max() {
            Some(&(time, cause)) => {
                sink.wake(waiter, time, Wake { cause, work_begin: end, basis: Basis::Finalize }, None)
            }
            None => Ok(()),
        }
    }
}

pub(super) struct Recording<'a> {
    definitions: &'a Definitions,
    boundaries: Spool<Boundary>,
    task_ends: NotesBuilder<u64>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(timeline: &'a Timeline) -> Self {
        let definitions = timeline.definitions();
        let boundaries = Spool::new(timeline.context(), definitions.locations.len());
        Self { definitions, boundaries, task_ends: NotesBuilder::new(timeline) }
    }

    pub(super) fn recorder(&self, task: &Task) -> Recorder<'_> {
        Recorder {
            definitions: self.definitions,
            boundaries: self.boundaries.writer(Phase::Landmarks.order(task.locations.start as usize)),
            task_ends: self.task_ends.writer(task.order()),
            run: Run::default(),
            has_siblings: false,
            team_end: None,
            last_task_end: None,
        }
    }

    pub(super) fn finish(self, parts: Vec<Run>) -> Result<Landmarks> {
        let mut run = Run::default();
        for part in parts {
            run.initialised.extend(part.initialised);
            run.finalizing.extend(part.finalizing);
            run.last_work = run.last_work.max(part.last_work);
        }
        Ok(Landmarks { boundaries: self.boundaries, task_ends: self.task_ends.finish()?, run })
    }
}

pub(super) struct Recorder<'a> {
    definitions: &'a Definitions,
    boundaries: Writer<'a, Boundary>,
    task_ends: NoteWriter<'a, u64>,
    run: Run,
    /// Whether the location's process has others.
    has_siblings: bool,
    /// The ordinal and time of the end of the location's last team, until it joins or is in the next.
    team_end: Option<(u64, u64)>,
    last_task_end: Option<u64>,
}

impl Recorder<'_> {
    #[cold]
    fn leave_init_or_finalize(&mut self, call: MpiCall, time: u64, walker: &Walker<'_>) {
        let location = walker.location();
        if call == MpiCall::Init {
            let earliest = self.run.initialised.pop().map_or(time, |earlier| earlier.min(time));
            self.run.initialised.push(earliest);
        } else if self.definitions.locations[location.index()].is_master() {
            self.run.finalizing.pop_if(|&mut (_, earlier)| earlier == location);
            self.run.finalizing.push((walker.stack().left().begin, location));
        }
    }

    #[inline(never)]
    fn visit_hybrid(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Enter(_) => self.guess_origin(step.time, walker),
            EventKind::Leave(_) => {
                let left = walker.stack().left();
                let is_master = self.definitions.locations[walker.location().index()].is_master();
                if !is_master && matches!(left.activity, Activity::Computing | Activity::Communicating) {
                    self.run.last_work = self.run.last_work.max(Some((step.time, Reverse(walker.location()))));
                }
                match left.role {
                    RegionRole::Task => self.last_task_end = Some(step.time),
                    RegionRole::Barrier | RegionRole::ImplicitBarrier => {
                        return self.note_tasks_since(left.begin, step.ordinal, walker.location());
                    }
                    _ => {}
                }
                Ok(())
            }
            EventKind::Thread(ThreadEvent::TeamEnd(_)) => {
                self.team_end = Some((step.ordinal, step.time));
                Ok(())
            }
            EventKind::Thread(ThreadEvent::TeamBegin(_) | ThreadEvent::Join) => self.close_team(walker.location()),
            _ => Ok(()),
        }
    }

    fn close_team(&mut self, location: LocationId) -> Result<()> {
        self.team_end.take().map_or(Ok(()), |(ordinal, time)| self.note_tasks_since(time, ordinal, location))
    }

    fn note_tasks_since(&mut self, begin: u64, ordinal: u64, location: LocationId) -> Result<()> {
        match self.last_task_end.filter(|&end| end > begin) {
            Some(end) => self.task_ends.push(location, ordinal, end),
            None => Ok(()),
        }
    }

    /// Work on an idle stream, and a collective on an idle worker, come from somewhere even if no link says so.
    fn guess_origin(&mut self, time: u64, walker: &Walker<'_>) -> Result<()> {
        let [callers @ .., entered] = walker.stack().frames() else { return Ok(()) };
        let location = &self.definitions.locations[walker.location().index()];
        let is_served = location.kind == LocationKind::Gpu || entered.role == RegionRole::Collective;
        let was_idle = !location.is_master() && callers.last().is_none_or(|caller| caller.activity == Activity::Idle);
        if !is_served || !was_idle || entered.activity == Activity::Idle {
            return Ok(());
        }
        let master = self.definitions.processes[location.rank as usize].master();
        if master == walker.location() {
            return Ok(());
        }
        let wake = Wake { cause: master, work_begin: time, basis: Basis::Guess };
        self.boundaries.push(master.index(), &Boundary { time, group: None, wake: None })?;
        self.boundaries.push(walker.location().index(), &Boundary { time, group: None, wake: Some(wake) })
    }
}

impl Visitor for Recorder<'_> {
    type Output = Run;

    fn begin_location(&mut self, location: LocationId) {
        self.has_siblings = self.definitions.processes[self.definitions.rank_of(location) as usize].locations.len() > 1;
        self.last_task_end = None;
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        if let EventKind::Leave(_) = step.kind
            && let RegionRole::Mpi(call @ (MpiCall::Init | MpiCall::Finalize)) = walker.stack().left().role
        {
            self.leave_init_or_finalize(call, step.time, walker);
        }
        if self.has_siblings { self.visit_hybrid(step, walker) } else { Ok(()) }
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.close_team(walker.location())
    }

    fn finish(self) -> Result<Run> {
        self.boundaries.finish()?;
        self.task_ends.finish()?;
        Ok(self.run)
    }
}
