//! From the model's events, which hold ids, to the public ones, which borrow definitions.

use tracekit_core::{self as model, AttributeValue, DeviceEvent, OneSidedEvent, Peers, Root, ThreadEvent};

use super::{EventKind, Lock, StackEntry, TaskSwitch, Transfer};
use crate::Definitions;

/// Samples and stacks give several events, and a mark gives none.
#[inline]
pub(super) fn publish<'a>(
    definitions: &'a Definitions,
    kind: model::EventKind<'_>,
    mut push: impl FnMut(EventKind<'a>),
) {
    let transfer = |model::Transfer { peer, communicator, tag, bytes, request, .. }| Transfer {
        peer,
        communicator: &definitions.communicators[communicator.index()],
        tag,
        bytes,
        request,
    };
    let text = |id: model::TextId| definitions.texts[id.index()].as_str();
    match kind {
        model::EventKind::Mark => {}
        model::EventKind::Enter(region) => push(EventKind::Enter(&definitions.regions[region.index()])),
        model::EventKind::Leave(region) => push(EventKind::Leave(&definitions.regions[region.index()])),
        model::EventKind::State(state) => push(EventKind::State(state)),
        model::EventKind::Send(end) => push(EventKind::Send(transfer(end))),
        model::EventKind::ReceivePosted(request) => push(EventKind::ReceivePosted(request)),
        model::EventKind::Receive(end) => push(EventKind::Receive(transfer(end))),
        model::EventKind::RequestCompleted(request) => push(EventKind::RequestCompleted(request)),
        model::EventKind::RequestCancelled(request) => push(EventKind::RequestCancelled(request)),
        model::EventKind::Collective(collective) => push(EventKind::Collective {
            operation: collective.operation.name(),
            communicator: &definitions.communicators[collective.communicator.index()],
            root: if let Root::Rank(root) = collective.root { Some(root) } else { None },
            bytes_sent: collective.sent,
            bytes_received: collective.received,
            request: collective.request,
        }),
        model::EventKind::Samples(samples) => {
            for (metric, value) in samples.iter() {
                push(EventKind::Sample(&definitions.metrics[metric.index()], value));
            }
        }
        model::EventKind::Flush(begins) => push(EventKind::Flush(begins)),
        model::EventKind::Tracing(on) => push(EventKind::Tracing(on)),
        model::EventKind::Thread(event) => push(of_thread(event)),
        model::EventKind::Device(event) => push(of_device(event)),
        model::EventKind::OneSided(event) => push(of_one_sided(definitions, event)),
        model::EventKind::File(model::FileAccess { operation, file, handle, bytes, offset, request }) => {
            let (operation, file) = (operation.name(), file.map(text));
            push(EventKind::FileAccess { operation, file, handle, bytes, offset, request });
        }
        model::EventKind::FlowBegin(id) => push(EventKind::FlowBegin(id)),
        model::EventKind::FlowEnd(id) => push(EventKind::FlowEnd(id)),
        model::EventKind::Callers(stack) => entries(definitions, stack).map(EventKind::Caller).for_each(push),
        model::EventKind::StackSample(stack) => entries(definitions, stack).map(EventKind::StackSample).for_each(push),
        model::EventKind::Attribute(attribute) => push(match attribute.value {
            AttributeValue::Number(number) => EventKind::NumberAttribute(text(attribute.name), number),
            AttributeValue::Text(value) => EventKind::TextAttribute(text(attribute.name), text(value)),
        }),
    }
}

fn of_thread(event: ThreadEvent) -> EventKind<'static> {
    match event {
        ThreadEvent::Fork { .. } => EventKind::Fork { threads: event.count() },
        ThreadEvent::Join => EventKind::Join,
        ThreadEvent::TeamBegin(team) => EventKind::TeamBegin(team),
        ThreadEvent::TeamEnd(team) => EventKind::TeamEnd(team),
        ThreadEvent::Acquire { lock, order } => EventKind::LockAcquired(Lock { id: lock, order }),
        ThreadEvent::Release { lock, order } => EventKind::LockReleased(Lock { id: lock, order }),
        ThreadEvent::TaskCreate(task) => EventKind::TaskCreate(task),
        ThreadEvent::TaskBegin(task) => EventKind::TaskBegin(task),
        ThreadEvent::TaskEnd(task) => EventKind::TaskEnd(task),
        ThreadEvent::TaskSuspend { task, calls } => EventKind::TaskSuspend(TaskSwitch { task, calls }),
        ThreadEvent::TaskResume { task, calls } => EventKind::TaskResume(TaskSwitch { task, calls }),
        ThreadEvent::Create(thread) => EventKind::ThreadCreate(thread),
        ThreadEvent::Begin(thread) => EventKind::ThreadBegin(thread),
        ThreadEvent::End(thread) => EventKind::ThreadEnd(thread),
        ThreadEvent::Joined(thread) => EventKind::ThreadJoined(thread),
    }
}

fn of_device(event: DeviceEvent) -> EventKind<'static> {
    match event {
        DeviceEvent::Launch { id, stream } => EventKind::Launch { id, stream },
        DeviceEvent::Launched(id) => EventKind::Launched(id),
        DeviceEvent::Copy { direction, bytes } => EventKind::Copy { direction: direction.name(), bytes },
        DeviceEvent::Awaits { stream } => EventKind::AwaitsStream(stream),
    }
}

fn of_one_sided(definitions: &Definitions, event: OneSidedEvent) -> EventKind<'_> {
    match event {
        OneSidedEvent::Transfer(transfer) => EventKind::RemoteTransfer {
            operation: transfer.operation.name(),
            window: &definitions.windows[transfer.window.index()],
            target: transfer.target,
            bytes_sent: transfer.sent,
            bytes_received: transfer.received,
            request: transfer.request,
        },
        OneSidedEvent::Completed { window, request } => {
            EventKind::RemoteCompleted { window: &definitions.windows[window.index()], request }
        }
        OneSidedEvent::Synchronise { window, peers, exclusive } => {
            let (peer, group) = match peers {
                Peers::All => (None, None),
                Peers::Rank(rank) => (Some(rank), None),
                Peers::Group(group) => (None, Some(definitions.groups[group.index()].as_slice())),
            };
            EventKind::WindowSynchronise { window: &definitions.windows[window.index()], peer, group, exclusive }
        }
    }
}

fn entries<'a>(definitions: &'a Definitions, stack: model::Stack<'_>) -> impl Iterator<Item = StackEntry<'a>> {
    (0..).zip(stack.iter()).map(|(level, entry)| StackEntry {
        level,
        function: &definitions.regions[entry.function.index()],
        source: entry.source.map(|source| &definitions.sources[source.index()]),
    })
}
