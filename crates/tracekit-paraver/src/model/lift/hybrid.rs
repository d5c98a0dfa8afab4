//! The calls of threads, GPUs and files on one location, with the events that their roles imply.

use std::sync::Arc;

use tracekit_core::spool::raw::Records;
use tracekit_core::{
    Attribute, AttributeValue, Batch, Code, CopyDirection, Detail, DeviceEvent, EventKind, Findings, LocationId,
    MpiCall, OneSidedCall, OneSidedEvent, Position, RegionId, RegionRole, Stack, ThreadEvent,
};

use super::lines::{self, Lines};
use super::meaning::{self, Facts};
use super::thread::{OpenCall, Thread};
use crate::extrae::{self, state};
use crate::model::meanings::Meanings;
use crate::model::regions::{CallRegions, Effect};
use crate::read::spooled::{Call, LineEnd, LineKind, Spooled};
use crate::read::types::{MPI_TYPES, PLAIN_TYPES};
use crate::vocabulary::{Fact, Instant, Meaning};

/// How many records ahead an instant is searched. The bound keeps a crowded one from taking quadratic time.
const LOOK_AHEAD: usize = 256;
/// A thread that never releases its locks is taken to hold only the latest.
const MOST_HELD_LOCKS: usize = 1 << 10;
/// The value of ovni's thread state while the thread has a CPU and work.
const OVNI_RUNNING: u64 = 1;

/// A record of the instant.
#[derive(Clone, Copy)]
enum Item {
    Call(Call),
    Fact(Fact, u8, u64),
    /// Of another kind, or lifted before its turn.
    Done,
}

/// What the end of an open call means.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Nothing,
    Team,
    Task(u64),
    Thread,
    /// The region is the fork's, then none during the body, then the join's.
    Fork,
    Acquire,
    Copy {
        direction: CopyDirection,
        bytes: u64,
    },
}

pub(super) struct Hybrid {
    meanings: Arc<Meanings>,
    location: LocationId,
    now: u64,
    items: Vec<Item>,
    /// The index of the first item that has not had its turn.
    next: usize,
    facts: Facts,
    lines: Lines,
    /// One for each of the thread's open calls.
    endings: Vec<Ending>,
    teams: usize,
    /// Whether a fork has had no body yet.
    has_forked: bool,
    threads_created: u64,
    held_locks: Vec<u64>,
    is_running: bool,
    derived_state: Option<u32>,
    stack_entries: Vec<u64>,
}

impl Hybrid {
    pub(super) fn new(meanings: Arc<Meanings>, location: LocationId) -> Self {
        Self {
            meanings,
            location,
            now: 0,
            items: Vec::new(),
            next: 0,
            facts: Facts::default(),
            lines: Lines::default(),
            endings: Vec::new(),
            teams: 0,
            has_forked: false,
            threads_created: 0,
            held_locks: Vec::new(),
            is_running: false,
            derived_state: None,
            stack_entries: Vec::new(),
        }
    }

    pub(super) fn add_line(&mut self, end: LineEnd) {
        self.lines.add(end, &self.meanings);
    }

    pub(super) fn begin_instant(&mut self, now: u64, records: &[u64]) {
        self.now = now;
        self.items.clear();
        self.items.extend(Records::new(records).map(|record| match Spooled::unpack(record) {
            Spooled::Call(_, call) => Item::Call(call),
            Spooled::Fact { fact, level, value } if self.meanings.wants(fact.detail()) => {
                Item::Fact(fact, level, value)
            }
            _ => Item::Done,
        }));
    }

    /// Lifts the call or fact that is the instant's record number `index`.
    pub(super) fn lift(&mut self, index: usize, thread: &mut Thread, batch: &mut Batch, findings: &mut Findings) {
        self.next = index + 1;
        match self.items[index] {
            Item::Call(call) => self.lift_call(call, thread, batch, findings),
            Item::Fact(fact, level, value) => self.facts.add(fact, level, value),
            Item::Done => {}
        }
    }

    pub(super) fn end_instant(&mut self, thread: &Thread, batch: &mut Batch) {
        while let Some(end) = self.lines.take_any() {
            self.push_line(&end, self.endings.len().checked_sub(1), batch);
        }
        if !self.facts.sampled.is_empty() {
            self.meanings.stacks.pack(&mut self.facts.sampled, &mut self.stack_entries);
            if !self.stack_entries.is_empty() {
                batch.push(self.now, EventKind::StackSample(Stack(&self.stack_entries)));
            }
        }
        if self.meanings.derives_states {
            self.derive_state(thread, batch);
        }
        self.facts.end_instant();
    }

    fn regions(&self, call_type: usize) -> &CallRegions {
        &self.meanings.calls[call_type]
    }

    fn role_opened_by(&self, call: Call) -> Option<RegionRole> {
        match self.regions(call.call_type).effect(call.value) {
            Effect::Opens(region) => Some(self.meanings.definitions.role(region)),
            _ => None,
        }
    }

    /// The instant's calls that are still to come, with their indices.
    fn later_calls(&self) -> impl Iterator<Item = (usize, Call)> {
        let items = self.items.iter().enumerate().skip(self.next).take(LOOK_AHEAD);
        items.filter_map(|(index, item)| if let Item::Call(call) = item { Some((index, *call)) } else { None })
    }

    fn opens_later(&self, wanted: impl Fn(RegionRole) -> bool) -> bool {
        self.later_calls().any(|(_, call)| self.role_opened_by(call).is_some_and(&wanted))
    }

    /// The instant's next record of that type, if it closes a call.
    fn later_close(&self, call_type: usize) -> Option<usize> {
        let (index, call) = self.later_calls().find(|(_, call)| call.call_type == call_type)?;
        (self.regions(call_type).effect(call.value) == Effect::Closes).then_some(index)
    }

    /// The facts that follow a call, up to the next call, may be about it.
    fn take_following_facts(&mut self) {
        for item in self.items.iter_mut().skip(self.next).take_while(|item| !matches!(item, Item::Call(_))) {
            if let Item::Fact(fact, level, value) = std::mem::replace(item, Item::Done) {
                self.facts.add(fact, level, value);
            }
        }
    }

    fn push_thread_event(&self, event: ThreadEvent, batch: &mut Batch) {
        if self.meanings.wants(Detail::THREADS) {
            batch.push(self.now, EventKind::Thread(event));
        }
    }

    fn thread_id(&self) -> u64 {
        self.meanings.definitions.locations[self.location.index()].thread.into()
    }

    fn lift_call(&mut self, call: Call, thread: &mut Thread, batch: &mut Batch, findings: &mut Findings) {
        self.take_following_facts();
        let regions = self.regions(call.call_type);
        let (meaning, effect) = (regions.meaning, regions.effect(call.value));
        if let Meaning::Instant(instant) = meaning {
            return self.lift_instant(instant, call.value, batch);
        }
        if meaning == Meaning::Switch && effect != Effect::Closes && thread.position_of(call.call_type).is_some() {
            self.close(call.call_type, thread, batch, findings);
        }
        match effect {
            Effect::Closes => self.close(call.call_type, thread, batch, findings),
            Effect::OpensSpan => {
                if self.meanings.wants(Detail::EVERYTHING) {
                    let what = "a span that other calls describe";
                    findings.note(Code::RecordDropped, what, Position::Event(self.location, self.now));
                }
                self.open_span(call.call_type, Ending::Nothing, thread);
            }
            Effect::Opens(region) if meaning == Meaning::Fork => self.fork(call.call_type, region, thread, batch),
            Effect::Opens(_) if meaning == Meaning::Routine && self.is_creating(thread) => {
                self.open_span(call.call_type, Ending::Nothing, thread);
                self.name_routine(call.value, thread, batch, findings);
            }
            Effect::Opens(region) if self.repeats_body(call.call_type, region, thread) => {}
            Effect::Opens(region) => self.enter(call.call_type, region, thread, batch),
        }
    }

    fn lift_instant(&mut self, instant: Instant, value: u64, batch: &mut Batch) {
        let lock = value.wrapping_sub(1);
        let event = match (instant, value) {
            (Instant::Acquired, _) => ThreadEvent::Acquire { lock, order: None },
            (Instant::Released, _) => ThreadEvent::Release { lock, order: None },
            (Instant::Fork, 0) => ThreadEvent::Join,
            (Instant::Fork, _) => ThreadEvent::Fork { threads: 0 },
            (Instant::Routine, 0) => ThreadEvent::End(self.thread_id()),
            (Instant::Routine, _) => ThreadEvent::Begin(self.thread_id()),
        };
        if instant == Instant::Fork {
            self.has_forked = value != 0;
        }
        self.push_thread_event(event, batch);
    }

    fn open_span(&mut self, call_type: usize, ending: Ending, thread: &mut Thread) {
        thread.stack.push(OpenCall { call_type, region: None, mpi: None, awaited: None });
        self.endings.push(ending);
    }

    fn fork(&mut self, call_type: usize, region: RegionId, thread: &mut Thread, batch: &mut Batch) {
        self.push_thread_event(ThreadEvent::Fork { threads: 0 }, batch);
        self.has_forked = true;
        if self.opens_later(|role| role == RegionRole::Parallel) {
            return self.open_span(call_type, Ending::Fork, thread);
        }
        thread.enter(self.now, call_type, region, batch);
        self.endings.push(Ending::Fork);
    }

    /// The position of the fork that is innermost, but for spans that are no regions.
    fn innermost_fork(&self, thread: &Thread) -> Option<usize> {
        let mut open = thread.stack.iter().zip(&self.endings).enumerate().rev().take(LOOK_AHEAD);
        let (position, (_, ending)) =
            open.find(|(_, (call, ending))| call.region.is_some() || **ending == Ending::Fork)?;
        (*ending == Ending::Fork).then_some(position)
    }

    fn is_creating(&self, thread: &Thread) -> bool {
        let creates = |role| role == RegionRole::ThreadCreate;
        let innermost = thread.stack.last().and_then(|open| open.region);
        innermost.is_some_and(|region| creates(self.meanings.definitions.role(region))) || self.opens_later(creates)
    }

    /// Makes the function that a creator names an attribute of its `pthread_create`.
    fn name_routine(&mut self, value: u64, thread: &mut Thread, batch: &mut Batch, findings: &mut Findings) {
        let creation =
            self.later_calls().find(|&(_, call)| self.role_opened_by(call) == Some(RegionRole::ThreadCreate));
        if let Some((index, call)) = creation.filter(|(_, call)| call.call_type >= MPI_TYPES) {
            self.items[index] = Item::Done;
            self.lift_call(call, thread, batch, findings);
        }
        if let Some((name, texts)) = &self.meanings.routines
            && let Some(&text) = texts.get(&value)
        {
            batch.push(self.now, EventKind::Attribute(Attribute { name: *name, value: AttributeValue::Text(text) }));
        }
    }

    /// A combined `parallel for` names its function again, and closes it once.
    fn repeats_body(&self, call_type: usize, region: RegionId, thread: &Thread) -> bool {
        self.regions(call_type).row.event_type == extrae::OPENMP_FUNCTION
            && !self.has_forked
            && thread.position_of(call_type).is_some_and(|position| thread.stack[position].region == Some(region))
    }

    fn enter(&mut self, call_type: usize, mut region: RegionId, thread: &mut Thread, batch: &mut Batch) {
        let regions = self.regions(call_type);
        let meaning = regions.meaning;
        // Extrae gives the end of a construct one value with and without `nowait`. Only the state differs.
        if thread.state.state == state::SCHEDULING {
            region = regions.companion.unwrap_or(region);
        }
        let role = self.meanings.definitions.role(region);
        // In Extrae's own traces, a user function is no more than that, whatever its name.
        let acts = call_type != MPI_TYPES || self.meanings.has_echoes;
        let ending = if acts { self.before_enter(meaning, role, thread, batch) } else { Ending::Nothing };
        let is_the_callee = role != RegionRole::Function || !self.opens_later(|_| true);
        if !self.facts.callers.is_empty() && is_the_callee {
            self.meanings.stacks.pack(&mut self.facts.callers, &mut self.stack_entries);
            self.facts.callers.clear();
            if !self.stack_entries.is_empty() {
                batch.push(self.now, EventKind::Callers(Stack(&self.stack_entries)));
            }
        }
        thread.enter(self.now, call_type, region, batch);
        self.endings.push(ending);
        if acts {
            self.after_enter(meaning, region, batch);
        }
        if let Some(end) = self.lines.take_at_enter(role) {
            self.push_line(&end, Some(self.endings.len() - 1), batch);
        }
    }

    fn before_enter(&mut self, meaning: Meaning, role: RegionRole, thread: &mut Thread, batch: &mut Batch) -> Ending {
        match role {
            _ if meaning == Meaning::Routine => {
                self.push_thread_event(ThreadEvent::Begin(self.thread_id()), batch);
                Ending::Thread
            }
            // Without forks, the roles alone say as much.
            RegionRole::Parallel if self.meanings.has_forks && (self.teams == 0 || self.has_forked) => {
                if let Some(fork) =
                    self.innermost_fork(thread).and_then(|position| thread.stack[position].region.take())
                {
                    batch.push(self.now, EventKind::Leave(fork));
                }
                self.push_thread_event(ThreadEvent::TeamBegin(self.team_id()), batch);
                (self.teams, self.has_forked) = (self.teams + 1, false);
                Ending::Team
            }
            RegionRole::Task => self.facts.take(Fact::Task).map_or(Ending::Nothing, |task| {
                self.push_thread_event(ThreadEvent::TaskBegin(task), batch);
                Ending::Task(task)
            }),
            RegionRole::Critical if meaning == Meaning::Lock => Ending::Acquire,
            RegionRole::Copy => {
                Ending::Copy { direction: CopyDirection::Unknown, bytes: self.facts.take(Fact::CopyBytes).unwrap_or(0) }
            }
            _ => Ending::Nothing,
        }
    }

    /// The trace does not say which workers a nested construct has, so its master is alone in a team of its own.
    fn team_id(&self) -> u64 {
        if self.teams == 0 { 0 } else { self.thread_id() << 32 | self.teams as u64 }
    }

    fn after_enter(&mut self, meaning: Meaning, region: RegionId, batch: &mut Batch) {
        let meanings = &*self.meanings;
        let call = &meanings.definitions.regions[region.index()];
        let event = match call.role {
            RegionRole::TaskCreate => {
                self.facts.take(Fact::Task).map(|task| EventKind::Thread(ThreadEvent::TaskCreate(task)))
            }
            RegionRole::ThreadCreate => {
                self.threads_created += 1;
                let created = meanings.creations.get(&(self.location, self.threads_created - 1));
                created.map(|&thread| EventKind::Thread(ThreadEvent::Create(thread.into())))
            }
            RegionRole::Unlock if meaning == Meaning::Lock && meanings.wants(Detail::THREADS) => {
                let named = self.facts.take(Fact::LockName).filter(|&lock| lock != 0);
                let position = self.held_locks.iter().rposition(|&held| named.is_none_or(|named| named == held));
                let lock = position.map(|position| self.held_locks.remove(position)).or(named);
                lock.map(|lock| EventKind::Thread(ThreadEvent::Release { lock, order: None }))
            }
            RegionRole::DeviceWait => {
                let stream = self.facts.awaited_stream(self.location, meanings);
                stream.map(|stream| EventKind::Device(DeviceEvent::Awaits { stream }))
            }
            RegionRole::FileIo | RegionRole::FileMetadata | RegionRole::Mpi(MpiCall::File)
                if meanings.wants(Detail::FILES) =>
            {
                self.facts.file_access(call, meanings).map(EventKind::File)
            }
            RegionRole::Mpi(MpiCall::OneSided(OneSidedCall::Transfer)) => {
                let transfer = self.facts.remote_transfer(call, meanings);
                transfer.map(|transfer| EventKind::OneSided(OneSidedEvent::Transfer(transfer)))
            }
            _ => None,
        };
        if let Some(event) = event {
            batch.push(self.now, event);
        }
    }

    /// Pushes a line's end into the open call at `position`. The way that it points is that of a copy.
    fn push_line(&mut self, end: &LineEnd, position: Option<usize>, batch: &mut Batch) {
        lines::push(end, self.now, &self.meanings, batch);
        if let Some(Ending::Copy { direction, bytes }) = position.map(|position| &mut self.endings[position]) {
            *bytes = if *bytes == 0 { end.bytes } else { *bytes };
            match end.kind {
                LineKind::CopyEnd => *direction = CopyDirection::ToDevice,
                LineKind::CopyStart => *direction = CopyDirection::ToHost,
                _ => {}
            }
        }
    }

    fn close(&mut self, call_type: usize, thread: &mut Thread, batch: &mut Batch, findings: &mut Findings) {
        let Some(position) = thread.position_of(call_type) else {
            // These types also set 0 where it was 0 before.
            if !matches!(self.regions(call_type).meaning, Meaning::Switch | Meaning::Lock) {
                thread.leave_nothing(self.now, batch, findings);
            }
            return;
        };
        // A line closes its types in any order, so those that were opened inside go first.
        while let Some(inner) = thread.stack.get(position + 1..).and_then(<[_]>::last).map(|open| open.call_type) {
            let may_move = inner >= PLAIN_TYPES || (inner >= MPI_TYPES && call_type >= PLAIN_TYPES);
            // OpenCL's name of a kernel ends with the call of its queue.
            let ends_with_it = self.regions(call_type).meaning == Meaning::Transfer && inner >= PLAIN_TYPES;
            match self.later_close(inner).filter(|_| may_move) {
                Some(index) => self.items[index] = Item::Done,
                None if ends_with_it => {}
                None => break,
            }
            self.close_at(thread.stack.len() - 1, thread, batch, findings);
        }
        self.close_at(position, thread, batch, findings);
    }

    fn close_at(&mut self, position: usize, thread: &mut Thread, batch: &mut Batch, findings: &mut Findings) {
        let region = thread.stack[position].region.map(|region| &self.meanings.definitions.regions[region.index()]);
        let is_copy = matches!(self.endings[position], Ending::Copy { .. });
        let named_direction = region.filter(|_| is_copy).and_then(|region| meaning::copy_direction(&region.name));
        if let Some(end) = region.and_then(|region| self.lines.take_at_leave(region.role)) {
            self.push_line(&end, Some(position), batch);
        }
        let open = thread.stack.remove(position);
        let ending = self.endings.remove(position);
        match ending {
            Ending::Fork => {
                self.has_forked = false;
                self.push_thread_event(ThreadEvent::Join, batch);
            }
            Ending::Acquire => self.acquire(batch),
            Ending::Copy { direction, bytes } if self.meanings.wants(Detail::DEVICES) => {
                let direction = named_direction.unwrap_or(direction);
                batch.push(self.now, EventKind::Device(DeviceEvent::Copy { direction, bytes }));
            }
            _ => {}
        }
        thread.leave(self.now, &open, batch, findings);
        match ending {
            Ending::Team => self.end_team(thread, batch),
            Ending::Task(task) => self.push_thread_event(ThreadEvent::TaskEnd(task), batch),
            Ending::Thread => self.push_thread_event(ThreadEvent::End(self.thread_id()), batch),
            _ => {}
        }
    }

    /// Unnamed critical sections are all one lock.
    fn acquire(&mut self, batch: &mut Batch) {
        let lock = self.facts.take(Fact::LockName).unwrap_or(0);
        if self.held_locks.len() == MOST_HELD_LOCKS {
            self.held_locks.remove(0);
        }
        self.held_locks.push(lock);
        self.push_thread_event(ThreadEvent::Acquire { lock, order: None }, batch);
    }

    fn end_team(&mut self, thread: &mut Thread, batch: &mut Batch) {
        self.teams -= 1;
        self.push_thread_event(ThreadEvent::TeamEnd(self.team_id()), batch);
        let Some(fork) = self.innermost_fork(thread).map(|position| &mut thread.stack[position]) else { return };
        let joins_now =
            self.later_calls().filter(|(_, call)| call.call_type == fork.call_type && call.value == 0).count();
        let spans = usize::from(self.regions(fork.call_type).row.event_type != extrae::OPENMP_PARALLEL);
        if fork.region.is_none()
            && joins_now <= spans
            && let Some(join) = self.regions(fork.call_type).companion
        {
            fork.region = Some(join);
            batch.push(self.now, EventKind::Enter(join));
        }
    }

    /// For ovni, a running thread is useful outside MPI, unless it is a worker between tasks.
    fn derive_state(&mut self, thread: &Thread, batch: &mut Batch) {
        if let Some(state) = self.facts.take(Fact::ThreadState) {
            self.is_running = state == OVNI_RUNNING;
        }
        let definitions = &self.meanings.definitions;
        let has_tasks = || self.meanings.calls.iter().any(|call| call.is_used && call.row.role == RegionRole::Task);
        let mpi_call = thread.stack.iter().rev().take(LOOK_AHEAD).find_map(|open| open.region.zip(open.mpi));
        let state = match mpi_call {
            _ if !self.is_running => None,
            Some((region, call)) => Some(extrae::mpi_state(&definitions.regions[region.index()].name, call)),
            None if thread.stack.is_empty() && self.thread_id() > 0 && has_tasks() => None,
            None => Some(state::RUNNING),
        };
        if std::mem::replace(&mut self.derived_state, state) != state {
            batch.push(self.now, EventKind::State(state));
        }
    }
}
