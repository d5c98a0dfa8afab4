//! The open calls as the records imply them. OTF2 gives each task a stack of its own and leaves unwound calls
//! implicit, and the model has one stack for each location, on which every call is entered and left.

use std::collections::BTreeMap;

use tracekit_core::{Batch, Code, Detail, EventKind, RegionId, Stack, StackEntry, ThreadEvent};

use super::translate::Translator;

/// How far down the stack a record looks for a call or a task. The bound keeps the time linear.
const SEARCH_DEPTH: usize = 256;
/// The calls of suspended tasks that are remembered. A task that is forgotten goes on like one from another thread.
const SUSPENDED_CALLS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Call {
    entry: StackEntry,
    /// Whether only a stack showed it, so that no record will leave it.
    is_unwound: bool,
}

#[derive(Clone, Copy)]
struct Running {
    /// `None` is a team's implicit task.
    task: Option<u64>,
    /// How many open calls are not its own.
    base: usize,
}

#[derive(Default)]
pub struct Calls {
    open: Vec<Call>,
    /// The tasks that have calls on the stack, the outermost first.
    running: Vec<Running>,
    suspended: BTreeMap<u64, Vec<Call>>,
    /// Each suspended task counts for one more than its calls.
    suspended_calls: usize,
    pub has_plain_enters: bool,
    /// The time of the previous record.
    pub latest: u64,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.running.is_empty() && self.suspended.is_empty()
    }

    pub fn innermost(&self) -> Option<RegionId> {
        self.open.last().map(|call| call.entry.function)
    }

    /// How many open calls do not belong to the running task.
    fn base(&self) -> usize {
        self.running.last().map_or(0, |running| running.base).min(self.open.len())
    }

    fn push(&mut self, call: Call, time: u64, batch: &mut Batch) {
        self.open.push(call);
        batch.push(time, EventKind::Enter(call.entry.function));
    }

    fn leave_down_to(&mut self, depth: usize, time: u64, batch: &mut Batch) {
        for call in self.open.drain(depth..).rev() {
            batch.push(time, EventKind::Leave(call.entry.function));
        }
    }

    pub fn enter_context(&mut self, entry: StackEntry, time: u64, batch: &mut Batch) {
        self.push(Call { entry, is_unwound: false }, time, batch);
    }

    /// Leaves the unwound calls inside the innermost one that a record entered.
    pub fn leave_unwound(&mut self, time: u64, batch: &mut Batch) {
        let entered = self.open.iter().rposition(|call| !call.is_unwound);
        self.leave_down_to(entered.map_or(0, |index| index + 1), time, batch);
    }

    /// Makes `stack`, whose innermost entry is first, the open calls. Its innermost `distance - 1` entries are new.
    pub fn unwind_to(&mut self, stack: &[StackEntry], distance: u32, time: u64, batch: &mut Batch) {
        let base = self.base();
        let new = distance.saturating_sub(1) as usize;
        // Score-P often calls every entry new, `main` included. Then only the functions and lines can tell.
        let may_go_on = if new < stack.len() { stack.len() - new } else { stack.len() };
        let mut kept = 0;
        let mut has_moved_on = false;
        for (call, &entry) in self.open[base..].iter_mut().zip(stack.iter().rev()) {
            let has_ended = call.is_unwound && (has_moved_on || kept >= may_go_on);
            if has_ended || call.entry.function != entry.function {
                break;
            }
            has_moved_on = call.entry.source != entry.source;
            call.entry = entry;
            kept += 1;
        }
        // A call that a record entered stays open until a record leaves it, even if the unwinder missed it.
        let entered = self.open.iter().rposition(|call| !call.is_unwound).map_or(0, |index| index + 1);
        if entered > base + kept {
            return self.leave_down_to(entered, time, batch);
        }
        self.leave_down_to(base + kept, time, batch);
        for &entry in stack.iter().rev().skip(kept) {
            self.push(Call { entry, is_unwound: true }, time, batch);
        }
    }

    fn remember(&mut self, task: u64, calls: Vec<Call>) {
        self.suspended_calls += calls.len() + 1;
        self.suspended.insert(task, calls);
        while self.suspended_calls > SUSPENDED_CALLS
            && let Some((_, forgotten)) = self.suspended.pop_first()
        {
            self.suspended_calls -= forgotten.len() + 1;
        }
    }

    fn recall(&mut self, task: u64) -> Option<Vec<Call>> {
        self.suspended.remove(&task).inspect(|calls| self.suspended_calls -= calls.len() + 1)
    }
}

impl Translator<'_> {
    #[inline(never)]
    pub fn enter(&mut self, time: u64, region: RegionId) {
        self.callers_from_attributes(time);
        if self.stream.follows_calls {
            let calls = &mut self.carry.calls;
            calls.has_plain_enters = true;
            calls.open.push(Call { entry: StackEntry { function: region, source: None }, is_unwound: false });
        }
        self.batch.push(time, EventKind::Enter(region));
        self.attributes_of_call(time, region);
    }

    #[inline(never)]
    pub fn leave(&mut self, time: u64, region: RegionId) {
        let calls = &mut self.carry.calls;
        let own = &calls.open[calls.base()..];
        let inner = own.iter().rev().take(SEARCH_DEPTH).position(|call| call.entry.function == region);
        match (inner, calls.running.last()) {
            (Some(inner), _) => _ = calls.open.remove(calls.open.len() - 1 - inner),
            (None, Some(&Running { task: Some(task), .. })) if own.is_empty() && self.stream.follows_calls => {
                self.resume_migrated_call(time, task, region);
            }
            (None, _) => {}
        }
        self.attributes_of_call(time, region);
        self.batch.push(time, EventKind::Leave(region));
    }

    /// An untied task leaves a call that it entered on another thread. It has been in it since the previous record.
    fn resume_migrated_call(&mut self, time: u64, task: u64, region: RegionId) {
        let since = self.carry.calls.latest.min(time);
        self.push_for(Detail::CALLS, since, EventKind::Thread(ThreadEvent::TaskResume { task, calls: 1 }));
        self.batch.push(since, EventKind::Enter(region));
        self.note(Code::Assumption, "a task that moved between threads was in the call that it left next", time);
    }

    /// A team has an implicit task of its own, inside whichever task forked it.
    pub fn begin_implicit_task(&mut self) {
        if self.stream.follows_calls {
            let calls = &mut self.carry.calls;
            calls.running.push(Running { task: None, base: calls.base() });
        }
    }

    pub fn end_implicit_task(&mut self, time: u64) {
        self.switch_task(time, None);
        self.carry.calls.running.pop();
    }

    /// A task that is new to the thread nests in what it interrupts. Going back to an outer task suspends it.
    pub fn switch_task(&mut self, time: u64, to: Option<u64>) {
        let running = &self.carry.calls.running;
        let inner = running.iter().rev().take(SEARCH_DEPTH).position(|running| running.task == to);
        match (inner, to) {
            (Some(inner), _) => (0..inner).for_each(|_| self.suspend_task(time)),
            (None, None) => (0..running.len()).for_each(|_| self.suspend_task(time)),
            (None, Some(task)) => self.run_task(time, task),
        }
    }

    fn run_task(&mut self, time: u64, task: u64) {
        let calls = &mut self.carry.calls;
        calls.running.push(Running { task: Some(task), base: calls.open.len() });
        let Some(interrupted) = calls.recall(task) else {
            return self.push_for(Detail::THREADS, time, EventKind::Thread(ThreadEvent::TaskBegin(task)));
        };
        // A consumer of calls alone needs it too, in order not to count them twice.
        self.batch.push(time, EventKind::Thread(ThreadEvent::TaskResume { task, calls: interrupted.len() as u32 }));
        interrupted.into_iter().for_each(|call| calls.push(call, time, self.batch));
    }

    fn suspend_task(&mut self, time: u64) {
        let calls = &mut self.carry.calls;
        let base = calls.base();
        let Some(Running { task: Some(task), .. }) = calls.running.pop() else { return };
        let own = &calls.open[base..];
        self.batch.push(time, EventKind::Thread(ThreadEvent::TaskSuspend { task, calls: own.len() as u32 }));
        calls.remember(task, own[..own.len().min(Stack::MAX)].to_vec());
        calls.leave_down_to(base, time, self.batch);
    }

    pub fn complete_task(&mut self, time: u64, task: u64) {
        let calls = &mut self.carry.calls;
        if calls.running.last().is_some_and(|running| running.task == Some(task)) {
            calls.running.pop();
        }
        calls.recall(task);
        self.push_for(Detail::THREADS, time, EventKind::Thread(ThreadEvent::TaskEnd(task)));
    }
}
