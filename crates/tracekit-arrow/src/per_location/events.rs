//! The `events` table.

use tracekit_core::{
    Attribute, AttributeValue, Collective, DeviceEvent, Event, EventKind, EventName, FileAccess, LocationId, MetricId,
    OneSidedEvent, Peers, RegionId, StackEntry, ThreadEvent, Transfer, Value,
};

use super::metrics;
use crate::collectives::named_root;
use crate::columns::{Columns, Row, Rows};
use crate::names::{Names, Operation};

/// What an event carries, without borrowing from its batch.
#[derive(Clone, Copy)]
enum Content {
    None,
    Region(RegionId),
    State(u32),
    Transfer(Transfer),
    Request(u64),
    Collective(Collective),
    Sample(MetricId, Value),
    Thread(ThreadEvent),
    Device(DeviceEvent),
    OneSided(OneSidedEvent),
    File(FileAccess),
    Flow(u64),
    /// With its level, 0 for the innermost.
    StackEntry(u32, StackEntry),
    Attribute(Attribute),
}

impl Content {
    fn number(self) -> Option<Value> {
        match self {
            Self::Sample(_, value) | Self::Attribute(Attribute { value: AttributeValue::Number(value), .. }) => {
                Some(value)
            }
            _ => None,
        }
    }
}

pub(crate) struct Flat {
    location: LocationId,
    time: u64,
    kind: EventName,
    content: Content,
}

/// A column's function: `Some` of the value for the contents that have one.
macro_rules! pick {
    ($($pattern:pat => $value:expr),+ $(,)?) => {
        |event: &Flat| match event.content {
            $($pattern => Option::from($value),)+
            _ => None,
        }
    };
}

impl Row for Flat {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        let columns = columns
            .id("location", |event| event.location.0)
            .id("rank", |event| names.rank_of(event.location))
            .time("time_ns", |event| event.time)
            .name("kind", &names.event_kinds, |event| event.kind as usize)
            .optional_name(
                "region",
                &names.regions,
                pick!(Content::Region(region) => region.index(), Content::StackEntry(_, at) => at.function.index()),
            )
            .optional_name("state", &names.states, pick!(Content::State(state) => names.state(state)));
        let columns = with_communication(columns, names);
        let columns = with_values(columns, names);
        with_details(columns, names)
    }
}

fn with_communication<'a>(columns: Columns<'a, Flat>, names: &Names) -> Columns<'a, Flat> {
    use Content::{Collective, Device, File, OneSided, Request, Transfer};
    let peer = pick!(
        Transfer(end) => end.peer,
        OneSided(OneSidedEvent::Transfer(remote)) => remote.target,
        OneSided(OneSidedEvent::Synchronise { peers: Peers::Rank(rank), .. }) => rank,
    );
    let communicator = pick!(Transfer(end) => end.communicator.0, Collective(part) => part.communicator.0);
    let bytes = pick!(
        Transfer(end) => end.bytes,
        Device(DeviceEvent::Copy { bytes, .. }) => bytes,
        File(access) => access.bytes,
    );
    let request = pick!(
        Transfer(end) => end.request,
        Collective(part) => part.request,
        Request(request) | OneSided(OneSidedEvent::Completed { request, .. }) => request,
        OneSided(OneSidedEvent::Transfer(remote)) => remote.request,
        File(access) => access.request,
    );
    let operation = pick!(
        Collective(part) => Operation::Collective(part.operation).position(),
        OneSided(OneSidedEvent::Transfer(remote)) => Operation::Remote(remote.operation).position(),
        Device(DeviceEvent::Copy { direction, .. }) => Operation::Copy(direction).position(),
        File(access) => Operation::File(access.operation).position(),
    );
    let sent = pick!(Collective(part) => part.sent, OneSided(OneSidedEvent::Transfer(remote)) => remote.sent);
    let received =
        pick!(Collective(part) => part.received, OneSided(OneSidedEvent::Transfer(remote)) => remote.received);
    columns
        .optional_id("peer", peer)
        .optional_id("communicator", communicator)
        .optional_number::<i64>("tag", pick!(Transfer(end) => end.tag))
        .optional_number::<u64>("bytes", bytes)
        .optional_number::<u64>("request", request)
        .optional_name("operation", &names.any_operations, operation)
        .optional_id("root", pick!(Collective(part) => named_root(&part)))
        .optional_number::<u64>("bytes_sent", sent)
        .optional_number::<u64>("bytes_received", received)
}

fn with_values<'a>(columns: Columns<'a, Flat>, names: &Names) -> Columns<'a, Flat> {
    columns
        .optional_name("metric", &names.metrics, pick!(Content::Sample(metric, _) => metric.index()))
        .optional_number("value", |event| event.content.number().map(Value::to_f64))
        .optional_number("value_int64", |event| metrics::int64(event.content.number()?))
        .optional_number("value_uint64", |event| metrics::beyond_int64(event.content.number()?))
        .optional_name("label", &names.labels, pick!(Content::Sample(metric, value) => names.label(metric, value)))
}

fn with_details<'a>(columns: Columns<'a, Flat>, names: &Names) -> Columns<'a, Flat> {
    use Content::{Device, File, Flow, OneSided, Thread};
    let id = pick!(
        Thread(event) => event.id(),
        Device(DeviceEvent::Launch { id, .. }) => id,
        Device(DeviceEvent::Launched(id)) | Flow(id) => id,
        File(access) => access.handle,
    );
    let count = pick!(Thread(event) => event.count().map(i64::from), Content::StackEntry(level, _) => i64::from(level));
    let stream = pick!(
        Device(DeviceEvent::Launch { stream, .. }) => stream,
        Device(DeviceEvent::Awaits { stream }) => stream,
    );
    let window = pick!(
        OneSided(OneSidedEvent::Transfer(remote)) => remote.window.0,
        OneSided(OneSidedEvent::Completed { window, .. } | OneSidedEvent::Synchronise { window, .. }) => window.0,
    );
    let text = pick!(
        File(FileAccess { file: Some(text), .. })
        | Content::Attribute(Attribute { value: AttributeValue::Text(text), .. }) => text.index(),
    );
    columns
        .optional_number::<u64>("id", id)
        .optional_number::<i64>("count", count)
        .optional_id("stream", stream)
        .optional_id("window", window)
        .optional_number::<u64>("offset", pick!(File(access) => access.offset))
        .optional_name("attribute", &names.texts, pick!(Content::Attribute(attribute) => attribute.name.index()))
        .optional_name("text", &names.texts, text)
        .place(names, pick!(Content::StackEntry(_, at) => names.places.position(at.function, at.source)))
}

#[inline(never)]
pub(super) fn flatten(location: LocationId, event: Event<'_>, rows: &mut Rows<Flat>) {
    let mut push = |content| rows.push(Flat { location, time: event.time, kind: event.kind.name(), content });
    match event.kind {
        EventKind::Mark | EventKind::Flush(_) | EventKind::Tracing(_) => push(Content::None),
        EventKind::Enter(region) | EventKind::Leave(region) => push(Content::Region(region)),
        EventKind::State(state) => push(state.map_or(Content::None, Content::State)),
        EventKind::Send(transfer) | EventKind::Receive(transfer) => push(Content::Transfer(transfer)),
        EventKind::ReceivePosted(request)
        | EventKind::RequestCompleted(request)
        | EventKind::RequestCancelled(request) => push(Content::Request(request)),
        EventKind::Collective(collective) => push(Content::Collective(collective)),
        EventKind::Samples(samples) => samples.iter().for_each(|(metric, value)| push(Content::Sample(metric, value))),
        EventKind::Thread(event) => push(Content::Thread(event)),
        EventKind::Device(event) => push(Content::Device(event)),
        EventKind::OneSided(event) => push(Content::OneSided(event)),
        EventKind::File(access) => push(Content::File(access)),
        EventKind::FlowBegin(id) | EventKind::FlowEnd(id) => push(Content::Flow(id)),
        EventKind::Callers(stack) | EventKind::StackSample(stack) => {
            (0..).zip(stack.iter()).for_each(|(level, entry)| push(Content::StackEntry(level, entry)));
        }
        EventKind::Attribute(attribute) => push(Content::Attribute(attribute)),
    }
}
