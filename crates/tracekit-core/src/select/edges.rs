//! What is open on a location at an edge of the window, and so must be opened again or closed there.

use crate::walker::CallStack;
use crate::{Batch, DeviceEvent, EventKind, OneSidedEvent, ThreadEvent};

/// A location that never ends what it begins forgets the oldest past this many.
const MOST_OPEN: usize = 256;

/// The events that still hold, beside the calls themselves. Each is here with the depth of calls that it lies at.
#[derive(Default)]
pub(super) struct OpenEvents(Vec<(usize, EventKind<'static>)>);

impl OpenEvents {
    /// `depth` is the number of open calls after the event.
    #[inline(always)]
    pub(super) fn observe(&mut self, kind: &EventKind<'_>, depth: usize) {
        match *kind {
            EventKind::Leave(_) if !self.0.is_empty() => self.leave(depth),
            EventKind::Thread(event) => self.thread_event(event, depth),
            EventKind::Device(event @ (DeviceEvent::Launched(_) | DeviceEvent::Copy { .. })) => {
                self.add(depth, EventKind::Device(event));
            }
            EventKind::OneSided(event @ OneSidedEvent::Synchronise { .. }) => {
                self.add(depth, EventKind::OneSided(event))
            }
            _ => {}
        }
    }

    fn add(&mut self, depth: usize, kind: EventKind<'static>) {
        if self.0.len() == MOST_OPEN {
            self.0.remove(0);
        }
        self.0.push((depth, kind));
    }

    /// What described the call goes with it. A lock or a team outlasts the call that began it.
    fn leave(&mut self, depth: usize) {
        self.0.retain(|(own, kind)| *own <= depth || matches!(kind, EventKind::Thread(_)));
        for (own, _) in &mut self.0 {
            *own = depth.min(*own);
        }
    }

    fn thread_event(&mut self, event: ThreadEvent, depth: usize) {
        let event = match event {
            ThreadEvent::TaskResume { task, .. } => ThreadEvent::TaskBegin(task),
            ThreadEvent::TaskSuspend { task, .. } => ThreadEvent::TaskEnd(task),
            other => other,
        };
        if counterpart(event).is_some() {
            return self.add(depth, EventKind::Thread(event));
        }
        let is_ended = |(_, kind): &(usize, EventKind<'_>)| match (*kind, event) {
            (EventKind::Thread(ThreadEvent::Acquire { lock, .. }), ThreadEvent::Release { lock: released, .. }) => {
                lock == released
            }
            (EventKind::Thread(open), _) => counterpart(open) == Some(event),
            _ => false,
        };
        if let Some(index) = self.0.iter().rposition(is_ended) {
            self.0.remove(index);
        }
    }

    /// Begins everything that is open, the outermost first.
    pub(super) fn reopen(&self, stack: &CallStack<'_>, time: u64, batch: &mut Batch) {
        batch.push(time, stack.state().map_or(EventKind::Mark, |state| EventKind::State(Some(state))));
        let mut events = self.0.iter().peekable();
        for (depth, frame) in stack.frames().iter().enumerate() {
            while let Some((_, kind)) = events.next_if(|(own, _)| *own <= depth) {
                batch.push(time, *kind);
            }
            batch.push(time, EventKind::Enter(frame.region));
        }
        for (_, kind) in events {
            batch.push(time, *kind);
        }
        if stack.is_flushing() {
            batch.push(time, EventKind::Flush(true));
        }
        if stack.is_untraced() {
            batch.push(time, EventKind::Tracing(false));
        }
    }

    /// Ends everything that is open, the innermost first.
    pub(super) fn close(&self, stack: &CallStack<'_>, time: u64, batch: &mut Batch) {
        if stack.is_flushing() {
            batch.push(time, EventKind::Flush(false));
        }
        let ending = |&(depth, kind): &(usize, EventKind<'_>)| match kind {
            EventKind::Thread(event) => Some((depth, EventKind::Thread(counterpart(event)?))),
            _ => None,
        };
        let mut endings = self.0.iter().rev().filter_map(ending).peekable();
        for (depth, frame) in stack.frames().iter().enumerate().rev() {
            while let Some((_, kind)) = endings.next_if(|(own, _)| *own > depth) {
                batch.push(time, kind);
            }
            batch.push(time, EventKind::Leave(frame.region));
        }
        for (_, kind) in endings {
            batch.push(time, kind);
        }
        if stack.state().is_some() {
            batch.push(time, EventKind::State(None));
        }
        batch.push(time, EventKind::Mark);
    }
}

/// The event that ends what this one begins.
fn counterpart(event: ThreadEvent) -> Option<ThreadEvent> {
    match event {
        ThreadEvent::Fork { .. } => Some(ThreadEvent::Join),
        ThreadEvent::TeamBegin(team) => Some(ThreadEvent::TeamEnd(team)),
        ThreadEvent::Acquire { lock, order } => Some(ThreadEvent::Release { lock, order }),
        ThreadEvent::TaskBegin(task) => Some(ThreadEvent::TaskEnd(task)),
        ThreadEvent::Begin(thread) => Some(ThreadEvent::End(thread)),
        _ => None,
    }
}
