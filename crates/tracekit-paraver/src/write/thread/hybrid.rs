//! The pairs of threads, GPUs, one-sided calls, files and stacks.
//!
//! A trace that came from Paraver has most of these as metrics too, and then the metrics are written instead.

use tracekit_core::walker::{CallStack, Frame};
use tracekit_core::{
    Code, DeviceEvent, FileAccess, FileOperation, OneSidedEvent, RegionId, RegionRole, Result, Stack, StackEntry,
    ThreadEvent,
};

use super::ThreadRows;
use crate::extrae::{self, lock};
use crate::record::remarks::Constructs;
use crate::write::echoes::Opening;
use crate::write::{regions, row, texts, usage};

/// As many as Paraver's own views show.
const DERIVED_CALLERS: usize = 4;

/// What one location has open.
#[derive(Default)]
pub(super) struct Hybrid {
    teams: usize,
    /// The depth of the parallel region that stands for a fork, in a trace without forks.
    forking_depth: Option<usize>,
    /// The task whose region is about to be entered.
    next_task: Option<u64>,
    lock_status: u64,
    has_recorded_callers: bool,
}

impl ThreadRows<'_> {
    fn has_echoes(&self) -> bool {
        self.numbering.constructs == Constructs::Echoes
    }

    /// Adds a pair to the instant's last line.
    fn add_pair(&mut self, time: u64, event_type: u32, value: u64) -> Result<()> {
        if self.numbering.is_free(event_type) {
            self.usage.types.insert(event_type);
            self.held.open_row(time, self.location)?;
            self.held.add_pair(row::pair(event_type, value));
        }
        Ok(())
    }

    /// Adds a pair to the line that entered the innermost call.
    fn describe_call(&mut self, time: u64, stack: &CallStack<'_>, event_type: u32, value: u64) -> Result<()> {
        match stack.innermost() {
            Some(call) if self.numbering.is_free(event_type) => {
                self.usage.types.insert(event_type);
                self.add_to_entry(call, &[row::pair(event_type, value)]);
                Ok(())
            }
            _ => self.add_pair(time, event_type, value),
        }
    }

    fn add_echoes(&mut self, region: RegionId, caller: Option<&Frame>, value: fn(&Opening) -> u64) {
        // A runtime call that goes through the driver is one call.
        if caller.is_some_and(|caller| self.is_gpu_call(caller.region)) && self.is_gpu_call(region) {
            return;
        }
        let openings = &self.numbering.openings[region.index()];
        for echo in if self.side == usage::CALLED_ON_HOST { &openings.on_host } else { &openings.on_stream } {
            self.held.add_pair(row::pair(echo.event_type, value(echo)));
        }
    }

    fn is_gpu_call(&self, region: RegionId) -> bool {
        let first_echo = self.numbering.openings[region.index()].on_host.first();
        first_echo.is_some_and(|echo| matches!(echo.event_type, extrae::CUDA_CALL | extrae::HIP_CALL))
    }

    pub(super) fn enter_hybrid(&mut self, time: u64, id: RegionId, stack: &CallStack<'_>) -> Result<()> {
        let (region, text) = (&self.definitions.regions[id.index()], self.numbering.regions[id.index()].enter);
        let callers = &stack.frames()[..stack.frames().len() - 1];
        self.usage.regions[id.index()] |= self.side;
        if !self.has_echoes() {
            if !regions::is_part_of_fork(region) {
                return self.add_text(time, text);
            }
            // The fork's region says which kind of construct it is.
            if text != texts::JOIN {
                self.held.replace_last_text(texts::FORK, text);
            }
            return Ok(());
        }
        let is_master = self.definitions.locations[self.location.index()].is_master();
        if region.role == RegionRole::Parallel
            && is_master
            && self.hybrid.teams == 0
            && self.hybrid.forking_depth.is_none()
        {
            self.hybrid.forking_depth = Some(callers.len());
            self.fork_or_join(time, texts::FORK)?;
        }
        self.add_text(time, text)?;
        self.add_echoes(id, callers.last(), |echo| echo.value);
        match region.role {
            RegionRole::Mpi(_) if self.numbering.derives_callers && !self.hybrid.has_recorded_callers => {
                self.add_derived_callers(time, callers)
            }
            RegionRole::Task => match self.hybrid.next_task.take() {
                Some(task) => self.add_pair(time, extrae::OPENMP_TASK_ID, self.numbering.task_value(task)),
                None => Ok(()),
            },
            _ if !regions::is_openmp_lock(region) => Ok(()),
            RegionRole::CriticalBlock => self.set_lock_status(time, lock::HELD),
            RegionRole::Unlock => self.set_lock_status(time, lock::RELEASING),
            _ => self.set_lock_status(time, lock::ASKING),
        }
    }

    pub(super) fn leave_hybrid(&mut self, time: u64, id: RegionId, stack: &CallStack<'_>) -> Result<()> {
        let (region, text) = (&self.definitions.regions[id.index()], self.numbering.regions[id.index()].leave);
        if !self.has_echoes() {
            return if regions::is_part_of_fork(region) { Ok(()) } else { self.add_text(time, text) };
        }
        self.add_text(time, text)?;
        self.add_echoes(id, stack.innermost(), |echo| echo.closed_by);
        if self.hybrid.forking_depth.take_if(|&mut depth| depth == stack.frames().len()).is_some() {
            self.fork_or_join(time, texts::JOIN)?;
        }
        match region.role {
            _ if !regions::is_openmp_lock(region) => Ok(()),
            RegionRole::CriticalBlock => self.set_lock_status(time, lock::RELEASING),
            _ if self.hybrid.lock_status == lock::HELD => Ok(()),
            _ => self.set_lock_status(time, lock::FREE),
        }
    }

    fn fork_or_join(&mut self, time: u64, text: texts::TextId) -> Result<()> {
        if !self.numbering.is_free(extrae::OPENMP_PARALLEL) {
            return Ok(());
        }
        self.usage.types.insert(extrae::OPENMP_PARALLEL);
        self.add_text(time, text)
    }

    fn set_lock_status(&mut self, time: u64, status: u64) -> Result<()> {
        let is_new = std::mem::replace(&mut self.hybrid.lock_status, status) != status;
        if is_new { self.add_pair(time, extrae::OPENMP_LOCK, status) } else { Ok(()) }
    }

    /// Adds a pair that is an event of its own, and so must not move past the instant's calls.
    fn add_event(&mut self, time: u64, event_type: u32, value: u64) -> Result<()> {
        self.add_pair(time, event_type, value)?;
        self.held.close_row();
        Ok(())
    }

    pub(super) fn add_thread_event(&mut self, time: u64, event: ThreadEvent, stack: &CallStack<'_>) -> Result<()> {
        match event {
            ThreadEvent::Fork { .. } => return self.fork_or_join(time, texts::FORK),
            ThreadEvent::Join => return self.fork_or_join(time, texts::JOIN),
            // Extrae's own calls imply the others.
            _ if !self.has_echoes() => {}
            ThreadEvent::TeamBegin(_) => self.hybrid.teams += 1,
            ThreadEvent::TeamEnd(_) => self.hybrid.teams = self.hybrid.teams.saturating_sub(1),
            ThreadEvent::Acquire { lock, .. } => {
                if self.hybrid.lock_status == lock::ASKING {
                    self.set_lock_status(time, lock::HELD)?;
                    self.add_pair(time, extrae::OPENMP_LOCK_NAME, lock.wrapping_add(1))?;
                }
                self.add_event(time, extrae::LOCK_ACQUIRED, lock.wrapping_add(1))?;
            }
            ThreadEvent::Release { lock, .. } => {
                if self.hybrid.lock_status == lock::HELD {
                    self.set_lock_status(time, lock::FREE)?;
                }
                self.add_event(time, extrae::LOCK_RELEASED, lock.wrapping_add(1))?;
            }
            ThreadEvent::TaskCreate(task) => {
                self.describe_call(time, stack, extrae::OPENMP_TASK_ID, self.numbering.task_value(task))?;
            }
            ThreadEvent::TaskBegin(task) => self.hybrid.next_task = Some(task),
            ThreadEvent::TaskEnd(_) => self.hybrid.next_task = None,
            ThreadEvent::TaskSuspend { .. } | ThreadEvent::TaskResume { .. } => {
                self.losses.note(Code::RecordDropped, "suspension or resumption of a task", time);
            }
            ThreadEvent::Begin(_) => self.add_event(time, extrae::PTHREAD_FUNCTION, extrae::ANY_ROUTINE)?,
            ThreadEvent::End(_) => self.add_event(time, extrae::PTHREAD_FUNCTION, 0)?,
            ThreadEvent::Create(_) | ThreadEvent::Joined(_) => {
                self.losses.note(Code::RecordDropped, "which thread a call creates or joins", time);
            }
        }
        Ok(())
    }

    pub(super) fn add_device_event(&mut self, time: u64, event: DeviceEvent, stack: &CallStack<'_>) -> Result<()> {
        match event {
            _ if !self.has_echoes() => Ok(()),
            // These become lines.
            DeviceEvent::Launch { .. } | DeviceEvent::Launched(_) => Ok(()),
            DeviceEvent::Copy { bytes, .. } => {
                let types = [extrae::EARLY_CUDA_BYTES, extrae::CUDA_BYTES];
                types.into_iter().try_for_each(|event_type| self.describe_call(time, stack, event_type, bytes))
            }
            DeviceEvent::Awaits { stream } => {
                self.describe_call(time, stack, extrae::CUDA_STREAM, u64::from(stream) + 1)
            }
        }
    }

    pub(super) fn add_one_sided_event(&mut self, time: u64, event: OneSidedEvent, stack: &CallStack<'_>) -> Result<()> {
        let lost = match event {
            OneSidedEvent::Transfer(transfer) => {
                self.describe_call(time, stack, extrae::REMOTE_TARGET, transfer.target.into())?;
                let bytes = transfer.sent.max(transfer.received);
                return if bytes > 0 { self.describe_call(time, stack, extrae::REMOTE_BYTES, bytes) } else { Ok(()) };
            }
            OneSidedEvent::Completed { .. } => "completion of a one-sided transfer",
            OneSidedEvent::Synchronise { .. } => "window and ranks of one-sided synchronisation",
        };
        self.losses.note(Code::RecordDropped, lost, time);
        Ok(())
    }

    pub(super) fn add_file_access(&mut self, time: u64, access: &FileAccess, stack: &CallStack<'_>) -> Result<()> {
        if !self.has_echoes() {
            return Ok(());
        }
        if access.operation == FileOperation::Completion {
            self.losses.note(Code::RecordDropped, "completion of a file operation", time);
            return Ok(());
        }
        if access.offset.is_some() {
            self.losses.note(Code::RecordDropped, "offset in a file", time);
        }
        if let Some(file) = access.file.filter(|_| self.numbering.is_free(extrae::FILE_NAME)) {
            self.usage.files.insert(file);
            self.describe_call(time, stack, extrae::FILE_NAME, u64::from(file.0) + 1)?;
        }
        if matches!(access.operation, FileOperation::Read | FileOperation::Write) {
            let is_mpi = stack.innermost().is_some_and(|call| matches!(call.role, RegionRole::Mpi(_)));
            self.describe_call(
                time,
                stack,
                if is_mpi { extrae::MPI_IO_BYTES } else { extrae::IO_BYTES },
                access.bytes,
            )?;
        }
        access.handle.map_or(Ok(()), |handle| self.describe_call(time, stack, extrae::IO_DESCRIPTOR, handle))
    }

    pub(super) fn add_recorded_callers(&mut self, time: u64, callers: Stack<'_>) -> Result<()> {
        self.hybrid.has_recorded_callers = true;
        if callers.0.is_empty() || !self.numbering.is_free(extrae::CALLER + 1) {
            return Ok(());
        }
        self.held.open_row_for_next_text(time, self.location)?;
        self.add_stack(time, (extrae::CALLER, extrae::CALLER_LINE), 1, callers)
    }

    pub(super) fn add_sampled_stack(&mut self, time: u64, sampled: Stack<'_>) -> Result<()> {
        self.add_stack(time, (extrae::SAMPLED, extrae::SAMPLED_LINE), 0, sampled)
    }

    fn add_stack(&mut self, time: u64, types: (u32, u32), first_level: u32, stack: Stack<'_>) -> Result<()> {
        let mut entries = stack.iter();
        for (level, StackEntry { function, source }) in (first_level..extrae::STACK_LEVELS).zip(&mut entries) {
            self.add_function_on_stack(time, types.0 + level, function)?;
            if let Some(source) = source {
                self.usage.sources.insert(source);
                self.add_pair(time, types.1 + level, self.numbering.source_value(source))?;
            }
        }
        if entries.len() > 0 {
            self.losses.note(Code::RecordDropped, "outer end of a stack deeper than Extrae's 99 levels", time);
        }
        Ok(())
    }

    /// The trace has no call sites, so a caller's line is the one that it begins at.
    fn add_derived_callers(&mut self, time: u64, callers: &[Frame]) -> Result<()> {
        for (level, caller) in (1..).zip(callers.iter().rev().take(DERIVED_CALLERS)) {
            self.add_function_on_stack(time, extrae::CALLER + level, caller.region)?;
            if self.definitions.regions[caller.region.index()].source.is_some() {
                self.add_pair(time, extrae::CALLER_LINE + level, self.numbering.stack_value(caller.region))?;
            }
        }
        Ok(())
    }

    fn add_function_on_stack(&mut self, time: u64, event_type: u32, function: RegionId) -> Result<()> {
        self.usage.regions[function.index()] |= usage::ON_STACK;
        self.add_pair(time, event_type, self.numbering.stack_value(function))
    }
}
