//! The translation of teams, locks, tasks and threads.

use tracekit_core::{Detail, EventKind, ThreadEvent};

use super::translate::{Stream, Translator};
use crate::record::Encode;
use crate::record::codes::paradigm;
use crate::record::events::*;

/// OTF2 names a task by its team, its creator's position there, and a number from 1. The id keeps enough of the team
/// to tell those of a process apart, and stays below 2^63.
fn task_id(team: u32, creating_thread: u32, generation_number: u32) -> u64 {
    u64::from(team & 0x7fff) << 48 | u64::from(creating_thread as u16) << 32 | u64::from(generation_number)
}

/// Each paradigm numbers its locks from 0.
fn lock(model: u8, id: u32) -> u64 {
    let series = if model == paradigm::OPENMP { 0 } else { u64::from(model) };
    series << 32 | u64::from(id)
}

impl Translator<'_> {
    pub fn thread_record(&mut self, time: u64, record: Event) {
        let Stream { source, local, location, .. } = self.stream;
        let team = |id| local.communicators.global(id);
        let task = |thread_team, creating_thread, generation_number| {
            task_id(team(thread_team), creating_thread, generation_number)
        };
        let event = match record {
            Event::ThreadFork(ThreadFork { number_of_requested_threads: threads, .. })
            | Event::OmpFork(OmpFork { number_of_requested_threads: threads }) => {
                ThreadEvent::Fork { threads: if threads == u32::MAX { 0 } else { threads } }
            }
            Event::ThreadJoin(_) | Event::OmpJoin(_) => ThreadEvent::Join,
            Event::ThreadTeamBegin(record) => {
                self.begin_implicit_task();
                ThreadEvent::TeamBegin(team(record.thread_team).into())
            }
            Event::ThreadTeamEnd(record) => {
                self.end_implicit_task(time);
                ThreadEvent::TeamEnd(team(record.thread_team).into())
            }
            Event::ThreadAcquireLock(ThreadAcquireLock { model, lock_id, acquisition_order }) => {
                ThreadEvent::Acquire { lock: lock(model, lock_id), order: Some(acquisition_order) }
            }
            Event::ThreadReleaseLock(ThreadReleaseLock { model, lock_id, acquisition_order }) => {
                ThreadEvent::Release { lock: lock(model, lock_id), order: Some(acquisition_order) }
            }
            Event::OmpAcquireLock(record) => {
                ThreadEvent::Acquire { lock: record.lock_id.into(), order: Some(record.acquisition_order) }
            }
            Event::OmpReleaseLock(record) => {
                ThreadEvent::Release { lock: record.lock_id.into(), order: Some(record.acquisition_order) }
            }
            Event::ThreadTaskCreate(ThreadTaskCreate { thread_team, creating_thread, generation_number }) => {
                ThreadEvent::TaskCreate(task(thread_team, creating_thread, generation_number))
            }
            Event::ThreadTaskSwitch(ThreadTaskSwitch { thread_team, creating_thread, generation_number }) => {
                let to = (generation_number != 0).then(|| task(thread_team, creating_thread, generation_number));
                return self.switch_task(time, to);
            }
            Event::ThreadTaskComplete(ThreadTaskComplete { thread_team, creating_thread, generation_number }) => {
                return self.complete_task(time, task(thread_team, creating_thread, generation_number));
            }
            Event::OmpTaskCreate(record) => ThreadEvent::TaskCreate(record.task_id),
            Event::OmpTaskSwitch(record) => return self.switch_task(time, Some(record.task_id).filter(|&id| id != 0)),
            Event::OmpTaskComplete(record) => return self.complete_task(time, record.task_id),
            // EZTrace has them on the master thread too, which no other thread creates.
            Event::ThreadBegin(_) | Event::ThreadEnd(_)
                if source.definitions.locations[location.index()].is_master() =>
            {
                return self.dropped(time, record.id());
            }
            Event::ThreadCreate(record) => ThreadEvent::Create(record.sequence_count),
            Event::ThreadBegin(record) => ThreadEvent::Begin(record.sequence_count),
            Event::ThreadEnd(record) => {
                self.carry.calls.leave_unwound(time, self.batch);
                ThreadEvent::End(record.sequence_count)
            }
            Event::ThreadWait(record) => ThreadEvent::Joined(record.sequence_count),
            other => return self.dropped(time, other.id()),
        };
        self.push_for(Detail::THREADS, time, EventKind::Thread(event));
    }
}
