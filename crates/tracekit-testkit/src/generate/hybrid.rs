//! Teams and GPUs, as Score-P records them.

use proptest::prelude::*;
use tracekit_core::{CopyDirection, DeviceEvent, EventKind, ThreadEvent};

use super::Run;

const PARALLEL: &str = "!$omp parallel @solver.c:10";
const BARRIER: &str = "!$omp implicit barrier @solver.c:20";
const TEAM: u64 = 1;
const LOCK: u64 = 1;

#[derive(Clone, Debug)]
pub(super) enum HybridStep {
    Team {
        locks: bool,
        tasks: bool,
    },
    /// The host launches some kernels, and waits for them.
    Kernels(usize),
    Copy(u64),
}

pub(super) fn step() -> impl Strategy<Value = HybridStep> {
    prop_oneof![
        2 => any::<(bool, bool)>().prop_map(|(locks, tasks)| HybridStep::Team { locks, tasks }),
        1 => (1..4_usize).prop_map(HybridStep::Kernels),
        1 => (1..100_000_u64).prop_map(HybridStep::Copy),
    ]
}

impl Run {
    pub(super) fn add_hybrid(&mut self, step: HybridStep, rank: u32) {
        match step {
            HybridStep::Team { locks, tasks } if self.shape.teams => self.team(rank, locks, tasks),
            HybridStep::Kernels(count) if self.shape.gpus => self.kernels(rank, count),
            HybridStep::Copy(bytes) if self.shape.gpus => self.copy(rank, bytes),
            _ => {}
        }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn team(&mut self, rank: u32, locks: bool, tasks: bool) {
        let threads = self.threads[rank as usize] as u32;
        let forked = self.tick(rank);
        self.master(rank).threading(forked, ThreadEvent::Fork { threads });
        // Each thread's own clock.
        let mut clocks = Vec::new();
        for thread in 0..threads {
            let begin = self.after(forked);
            let end = self.after(begin);
            let member = self.script.thread(rank, thread).threading(begin, ThreadEvent::TeamBegin(TEAM));
            member.enter(begin, PARALLEL).call((begin, end), "relax");
            clocks.push(end);
        }
        if locks {
            self.queue_for_lock(rank, &mut clocks);
        }
        if tasks {
            self.hand_task_to_last_thread(rank, &mut clocks);
        }
        let last_arrival = clocks.iter().copied().max().unwrap_or(forked);
        let mut last_end = 0;
        for (thread, arrival) in (0..).zip(clocks) {
            let end = self.after(last_arrival);
            let member = self.script.thread(rank, thread).call((arrival, end), BARRIER).leave(end, PARALLEL);
            member.threading(end, ThreadEvent::TeamEnd(TEAM));
            last_end = last_end.max(end);
        }
        let joined = self.tick_after(rank, last_end);
        self.master(rank).threading(joined, ThreadEvent::Join);
    }

    fn queue_for_lock(&mut self, rank: u32, clocks: &mut [u64]) {
        let mut free = 0;
        for (thread, clock) in (0..).zip(clocks) {
            let acquired = self.after(free.max(*clock));
            let released = self.after(acquired);
            let holder = self.script.thread(rank, thread).enter(*clock, "omp_set_lock");
            let holder = holder.threading(acquired, ThreadEvent::Acquire { lock: LOCK, order: None });
            let holder = holder.leave(acquired, "omp_set_lock").enter(released, "omp_unset_lock");
            holder
                .threading(released, ThreadEvent::Release { lock: LOCK, order: None })
                .leave(released, "omp_unset_lock");
            (free, *clock) = (released, released);
        }
    }

    fn hand_task_to_last_thread(&mut self, rank: u32, clocks: &mut [u64]) {
        const CREATE: &str = "!$omp create task @solver.c:15";
        let (task, runner) = (self.next_id(), clocks.len() - 1);
        let (creating, created) = (clocks[0], self.after(clocks[0]));
        self.master(rank)
            .enter(creating, CREATE)
            .threading(creating, ThreadEvent::TaskCreate(task))
            .leave(created, CREATE);
        clocks[0] = created;
        let begin = self.after(created.max(clocks[runner]));
        let end = self.after(begin);
        let thread = self.script.thread(rank, runner as u32).threading(begin, ThreadEvent::TaskBegin(task));
        thread.call((begin, end), "!$omp task @solver.c:15").threading(end, ThreadEvent::TaskEnd(task));
        clocks[runner] = end;
    }

    fn kernels(&mut self, rank: u32, count: usize) {
        let stream = self.threads[rank as usize] as u32;
        let mut stream_free = 0;
        for _ in 0..count {
            let (id, launch) = (self.next_id(), self.span(rank));
            let begin = self.after(launch.1.max(stream_free));
            stream_free = self.after(begin + 3 * self.shape.tick_ns);
            self.master(rank).launch(launch, "cudaLaunchKernel", id);
            self.script.thread(rank, stream).kernel((begin, stream_free), "saxpy", id);
        }
        let wait = self.span_until(rank, stream_free);
        self.master(rank).call(wait, "cudaDeviceSynchronize");
    }

    fn copy(&mut self, rank: u32, bytes: u64) {
        let (id, stream, direction) = (self.next_id(), self.threads[rank as usize] as u32, CopyDirection::ToDevice);
        let called = self.tick(rank);
        let begin = self.after(called);
        let end = self.after(begin + self.shape.tick_ns);
        let returned = self.tick_after(rank, end);
        self.master(rank).launch((called, returned), "cudaMemcpy", id);
        let copying = self.script.thread(rank, stream).enter(begin, direction.region_name());
        let copying = copying.event(begin, EventKind::Device(DeviceEvent::Launched(id)));
        copying
            .event(begin, EventKind::Device(DeviceEvent::Copy { direction, bytes }))
            .leave(end, direction.region_name());
    }
}
