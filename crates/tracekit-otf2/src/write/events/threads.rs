//! Teams, locks, tasks and threads.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracekit_core::spool::NoteReader;
use tracekit_core::walker::{CallStack, Step};
use tracekit_core::{Code, LocationId, LocationKind, Paradigm, Result, ThreadEvent};

use super::EventWriter;
use crate::record::codes::paradigm;
use crate::record::events::*;
use crate::write::registry::Defined;
use crate::write::teams::ThreadNote;

/// A location that never ends what it begins forgets its locks and suspended tasks past this many.
const MOST_OPEN: usize = 1 << 16;

#[derive(Clone)]
struct Team {
    id: u32,
    members: Arc<[LocationId]>,
}

impl Team {
    fn position(&self, location: LocationId) -> u32 {
        self.members.iter().position(|&member| member == location).unwrap_or(0) as u32
    }
}

struct Membership {
    team: Team,
    /// The depth of the parallel region that stands for the team, if the trace has no events for it.
    region_depth: Option<usize>,
    /// Whether this thread's fork was invented, so that its join must be too.
    must_join: bool,
    /// How many tasks were running outside the team.
    outer_tasks: usize,
}

pub struct Threads {
    notes: Option<NoteReader<ThreadNote>>,
    teams: Vec<Membership>,
    /// Extrae runs tasks after their team's body.
    last_team: Option<Team>,
    open_forks: u32,
    /// Whether a fork is waiting for its team.
    has_forked: bool,
    /// The paradigm and turn of each lock that is held.
    held: FxHashMap<u64, (u8, u32)>,
    /// Each task with the record that switches to it, the outermost first.
    running: Vec<(u64, ThreadTaskSwitch)>,
    suspended: FxHashMap<u64, ThreadTaskSwitch>,
}

impl Threads {
    pub fn new(notes: Option<NoteReader<ThreadNote>>) -> Self {
        Self {
            notes,
            teams: Vec::new(),
            last_team: None,
            open_forks: 0,
            has_forked: false,
            held: FxHashMap::default(),
            running: Vec::new(),
            suspended: FxHashMap::default(),
        }
    }

    fn note_on(&mut self, step: &Step<'_>) -> Result<Option<ThreadNote>> {
        self.notes.as_mut().map_or(Ok(None), |notes| notes.take(step.ordinal))
    }
}

impl EventWriter<'_> {
    #[inline(never)]
    pub fn thread_event(&mut self, step: &Step<'_>, event: ThreadEvent, stack: &CallStack<'_>) -> Result<()> {
        let time = step.time;
        let record = match event {
            ThreadEvent::Fork { threads } => return self.fork(time, threads),
            ThreadEvent::Join => return self.join(time),
            ThreadEvent::TeamBegin(_) => return self.begin_team(step, None),
            ThreadEvent::TeamEnd(_) => return self.end_team(time),
            ThreadEvent::Acquire { lock, order } => self.acquire(step, lock, order, stack)?,
            ThreadEvent::Release { lock, .. } => {
                // Readers pass over a release whose turn is 0.
                let (model, acquisition_order) =
                    self.threads.held.remove(&lock).unwrap_or((self.lock_model(lock, stack), 0));
                Event::ThreadReleaseLock(ThreadReleaseLock { model, lock_id: lock as u32, acquisition_order })
            }
            ThreadEvent::TaskCreate(task) => {
                let ThreadTaskSwitch { thread_team, creating_thread, generation_number } =
                    self.name_task(task, Some(self.location))?;
                Event::ThreadTaskCreate(ThreadTaskCreate { thread_team, creating_thread, generation_number })
            }
            ThreadEvent::TaskBegin(task) => {
                let creator = match self.threads.note_on(step)? {
                    Some(ThreadNote::Creator(creator)) => Some(creator),
                    _ => None,
                };
                let switch = self.name_task(task, creator)?;
                return self.run_task(time, task, switch);
            }
            ThreadEvent::TaskEnd(task) => return self.end_task(time, task),
            ThreadEvent::TaskSuspend { task, calls } => return self.suspend_task(time, task, calls),
            ThreadEvent::TaskResume { task, calls } => return self.resume_task(time, task, calls),
            ThreadEvent::Create(sequence_count) => {
                Event::ThreadCreate(ThreadCreate { thread_contingent: self.contingent()?, sequence_count })
            }
            ThreadEvent::Begin(sequence_count) => {
                Event::ThreadBegin(ThreadBegin { thread_contingent: self.contingent()?, sequence_count })
            }
            ThreadEvent::End(sequence_count) => {
                Event::ThreadEnd(ThreadEnd { thread_contingent: self.contingent()?, sequence_count })
            }
            ThreadEvent::Joined(sequence_count) => {
                Event::ThreadWait(ThreadWait { thread_contingent: self.contingent()?, sequence_count })
            }
        };
        self.rare(time, &record)
    }

    /// The process's master thread, and its other locations of that kind.
    pub fn locations_like(&self, kind: LocationKind) -> Arc<[LocationId]> {
        let locations = self.definitions.processes[self.rank as usize].locations.clone().map(LocationId);
        let is_member = |id: &LocationId| {
            let location = &self.definitions.locations[id.index()];
            location.thread == 0 || location.kind == kind
        };
        locations.filter(is_member).collect()
    }

    fn contingent(&mut self) -> Result<u32> {
        let members = self.locations_like(LocationKind::Thread);
        self.used.id(Defined::Communicator { paradigm: paradigm::PTHREAD, members })
    }

    fn team_of(&mut self, members: Arc<[LocationId]>) -> Result<Team> {
        let id = self.used.id(Defined::Communicator { paradigm: paradigm::OPENMP, members: Arc::clone(&members) })?;
        Ok(Team { id, members })
    }

    fn fork(&mut self, time: u64, mut threads: u32) -> Result<()> {
        if threads == 0 {
            self.note(Code::ValueInvented, "a fork asks for every thread of its process", time);
            threads = self.locations_like(LocationKind::Thread).len() as u32;
        }
        self.threads.open_forks += 1;
        self.threads.has_forked = true;
        self.rare(time, &ThreadFork { model: paradigm::OPENMP, number_of_requested_threads: threads })
    }

    fn join(&mut self, time: u64) -> Result<()> {
        if self.threads.open_forks == 0 {
            self.note(Code::RecordDropped, "a join with no fork", time);
            return Ok(());
        }
        self.threads.open_forks -= 1;
        self.threads.has_forked = false;
        self.rare(time, &ThreadJoin { model: paradigm::OPENMP })
    }

    /// Before the enter of a parallel region.
    #[inline(never)]
    pub fn enter_parallel(&mut self, step: &Step<'_>, stack: &CallStack<'_>) -> Result<()> {
        if self.threads.teams.is_empty() { self.begin_team(step, Some(stack.frames().len())) } else { Ok(()) }
    }

    /// After the leave of the call that was at `depth`.
    pub fn leave_parallel(&mut self, time: u64, depth: usize) -> Result<()> {
        let ends_team = self.threads.teams.last().is_some_and(|team| team.region_depth == Some(depth));
        if ends_team { self.end_team(time) } else { Ok(()) }
    }

    fn begin_team(&mut self, step: &Step<'_>, region_depth: Option<usize>) -> Result<()> {
        let noted = match self.threads.note_on(step)? {
            Some(ThreadNote::Team(key)) => Some(self.shared.registry.get(key)),
            _ => None,
        };
        let team = match noted {
            Some(Defined::Communicator { members, .. }) => self.team_of(members)?,
            _ => self.team_of([self.location].into())?,
        };
        let must_join = self.is_master() && team.members.first() == Some(&self.location) && !self.threads.has_forked;
        if must_join {
            self.note(Code::ValueInvented, "the fork and join of a team", step.time);
            self.fork(step.time, team.members.len() as u32)?;
        }
        self.threads.has_forked = false;
        self.rare(step.time, &ThreadTeamBegin { thread_team: team.id })?;
        self.threads.teams.push(Membership { team, region_depth, must_join, outer_tasks: self.threads.running.len() });
        Ok(())
    }

    fn end_team(&mut self, time: u64) -> Result<()> {
        let Some(Membership { team, must_join, .. }) = self.threads.teams.pop() else {
            self.note(Code::RecordDropped, "the end of a team that did not begin", time);
            return Ok(());
        };
        self.rare(time, &ThreadTeamEnd { thread_team: team.id })?;
        self.threads.last_team = Some(team);
        if must_join { self.join(time) } else { Ok(()) }
    }

    /// Ends what is open when the location does.
    pub fn end_teams(&mut self, time: u64) -> Result<()> {
        while !self.threads.teams.is_empty() || self.threads.open_forks > 0 {
            self.note(Code::ValueInvented, "the end of a team, at its thread's end", time);
            if self.threads.teams.is_empty() { self.join(time)? } else { self.end_team(time)? }
        }
        Ok(())
    }

    fn acquire(&mut self, step: &Step<'_>, lock: u64, order: Option<u32>, stack: &CallStack<'_>) -> Result<Event> {
        // Scalasca follows the turns from 1, also in a part of a run.
        let acquisition_order = match self.threads.note_on(step)? {
            Some(ThreadNote::Turn(turn)) => turn,
            _ => order.unwrap_or(0),
        };
        let model = self.lock_model(lock, stack);
        if self.threads.held.len() == MOST_OPEN {
            self.threads.held.clear();
        }
        self.threads.held.insert(lock, (model, acquisition_order));
        Ok(Event::ThreadAcquireLock(ThreadAcquireLock { model, lock_id: lock as u32, acquisition_order }))
    }

    /// The reader puts the paradigm above a lock's number. In other formats, the call tells it.
    fn lock_model(&self, lock: u64, stack: &CallStack<'_>) -> u8 {
        let call = stack.innermost().map(|call| self.definitions.regions[call.region.index()].paradigm);
        let is_posix = lock >> 32 == paradigm::PTHREAD.into() || call == Some(Paradigm::Pthread);
        if is_posix { paradigm::PTHREAD } else { paradigm::OPENMP }
    }

    fn team_of_tasks(&mut self) -> Result<Team> {
        let open = self.threads.teams.last().map(|membership| &membership.team);
        match open.or(self.threads.last_team.as_ref()) {
            Some(team) => Ok(team.clone()),
            None => {
                let team = self.team_of(self.locations_like(LocationKind::Thread))?;
                Ok(self.threads.last_team.insert(team).clone())
            }
        }
    }

    /// Without a known creator, the id may have the creator's position, where the reader puts it.
    fn name_task(&mut self, task: u64, creator: Option<LocationId>) -> Result<ThreadTaskSwitch> {
        let team = self.team_of_tasks()?;
        let in_id = u32::from((task >> 32) as u16) % team.members.len() as u32;
        Ok(ThreadTaskSwitch {
            thread_team: team.id,
            creating_thread: creator.map_or(in_id, |creator| team.position(creator)),
            // 0 is the implicit task.
            generation_number: if task as u32 == 0 { u32::MAX - 1 } else { task as u32 },
        })
    }

    fn run_task(&mut self, time: u64, task: u64, switch: ThreadTaskSwitch) -> Result<()> {
        self.rare(time, &switch)?;
        self.threads.running.push((task, switch));
        Ok(())
    }

    /// Switches to the task that the last one interrupted.
    fn go_back(&mut self, time: u64) -> Result<()> {
        let outer_tasks = self.threads.teams.last().map_or(0, |membership| membership.outer_tasks);
        if let Some((_, switch)) = self.threads.running.get(outer_tasks..).and_then(<[_]>::last) {
            return self.file.event(time, switch);
        }
        let team = self.team_of_tasks()?;
        let creating_thread = team.position(self.location);
        self.rare(time, &ThreadTaskSwitch { thread_team: team.id, creating_thread, generation_number: 0 })
    }

    fn end_task(&mut self, time: u64, task: u64) -> Result<()> {
        let running = self.threads.running.pop_if(|(innermost, _)| *innermost == task);
        let ThreadTaskSwitch { thread_team, creating_thread, generation_number } = match &running {
            Some((_, switch)) => switch.clone(),
            None => self.name_task(task, None)?,
        };
        self.rare(time, &ThreadTaskComplete { thread_team, creating_thread, generation_number })?;
        if running.is_some() { self.go_back(time) } else { Ok(()) }
    }

    fn suspend_task(&mut self, time: u64, task: u64, calls: u32) -> Result<()> {
        let Some((_, switch)) = self.threads.running.pop_if(|(innermost, _)| *innermost == task) else { return Ok(()) };
        // A task that cannot be remembered leaves its calls, and enters them again.
        if self.shared.has_tasks && self.threads.suspended.len() < MOST_OPEN {
            self.threads.suspended.insert(task, switch);
            self.calls.implied = calls;
        }
        self.go_back(time)
    }

    fn resume_task(&mut self, time: u64, task: u64, calls: u32) -> Result<()> {
        if let Some(switch) = self.threads.suspended.remove(&task) {
            self.calls.implied = calls;
            return self.run_task(time, task, switch);
        }
        // It was suspended on another thread or before a cut, so its calls are entered here.
        if self.threads.running.last().is_some_and(|(innermost, _)| *innermost == task) {
            return Ok(());
        }
        let switch = self.name_task(task, None)?;
        self.run_task(time, task, switch)
    }
}
