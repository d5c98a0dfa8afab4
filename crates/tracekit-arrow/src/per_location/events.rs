//! The `events` table.

use tracekit_core::{Collective, Event, EventKind, LocationId, MetricId, RegionId, Transfer, Value};

use super::{Tracker, metrics};
use crate::collectives::named_root;
use crate::columns::{Columns, Row, Rows};
use crate::names::Names;

macro_rules! kinds {
    ($($variant:ident $name:literal),* $(,)?) => {
        #[derive(Clone, Copy)]
        enum Kind { $($variant),* }

        /// In the order of the discriminants of `Kind`.
        pub(crate) const KINDS: &[&str] = &[$($name),*];
    };
}

kinds! {
    Mark "mark", Enter "enter", Leave "leave", State "state", Send "send", ReceivePosted "receive_posted",
    Receive "receive", RequestCompleted "request_completed", RequestCancelled "request_cancelled",
    Collective "collective", Sample "sample", FlushBegin "flush_begin", FlushEnd "flush_end",
    TracingOn "tracing_on", TracingOff "tracing_off",
}

#[derive(Clone, Copy)]
enum Payload {
    None,
    Region(RegionId),
    State(u32),
    Transfer(Transfer),
    Request(u64),
    Collective(Collective),
    Sample(MetricId, Value),
}

pub(crate) struct Flat {
    location: LocationId,
    time: u64,
    kind: Kind,
    payload: Payload,
}

/// A column's function: `Some` of the value for the payloads that have one.
macro_rules! pick {
    ($($pattern:pat => $value:expr),+) => {
        |event: &Flat| match event.payload {
            $($pattern => Option::from($value),)+
            _ => None,
        }
    };
}

impl Row for Flat {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        use Payload::{Collective, Region, Request, Sample, State, Transfer};
        columns
            .id("location", |event| event.location.0)
            .id("rank", |event| names.rank_of(event.location))
            .time("time_ns", |event| event.time)
            .name("kind", &names.event_kinds, |event| event.kind as usize)
            .optional_name("region", &names.regions, pick!(Region(region) => region.index()))
            .optional_name("state", &names.states, pick!(State(state) => names.state(state)))
            .optional_id("peer", pick!(Transfer(end) => end.peer))
            .optional_id(
                "communicator",
                pick!(Transfer(end) => end.communicator.0, Collective(part) => part.communicator.0),
            )
            .optional_number::<i64>("tag", pick!(Transfer(end) => end.tag))
            .optional_number::<u64>("bytes", pick!(Transfer(end) => end.bytes))
            .optional_number::<u64>(
                "request",
                pick!(Transfer(end) => end.request, Collective(part) => part.request, Request(request) => request),
            )
            .optional_name("operation", &names.operations, pick!(Collective(part) => part.operation as usize))
            .optional_id("root", pick!(Collective(part) => named_root(&part)))
            .optional_number::<u64>("bytes_sent", pick!(Collective(part) => part.sent))
            .optional_number::<u64>("bytes_received", pick!(Collective(part) => part.received))
            .optional_name("metric", &names.metrics, pick!(Sample(metric, _) => metric.index()))
            .optional_number::<f64>("value", pick!(Sample(_, value) => value.to_f64()))
            .optional_number::<i64>("value_int64", pick!(Sample(_, value) => metrics::int64(value)))
            .optional_number::<u64>("value_uint64", pick!(Sample(_, value) => metrics::beyond_int64(value)))
            .optional_name("label", &names.labels, pick!(Sample(metric, value) => names.label(metric, value)))
    }
}

#[derive(Default)]
pub(super) struct Flattener;

impl Tracker for Flattener {
    type Row = Flat;

    #[inline(always)]
    fn observe(&mut self, location: LocationId, event: Event<'_>, rows: &mut Rows<Flat>) {
        let mut push = |kind, payload| rows.push(Flat { location, time: event.time, kind, payload });
        match event.kind {
            EventKind::Thread(_)
            | EventKind::Device(_)
            | EventKind::OneSided(_)
            | EventKind::File(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => {}
            EventKind::Mark => push(Kind::Mark, Payload::None),
            EventKind::Enter(region) => push(Kind::Enter, Payload::Region(region)),
            EventKind::Leave(region) => push(Kind::Leave, Payload::Region(region)),
            EventKind::State(state) => push(Kind::State, state.map_or(Payload::None, Payload::State)),
            EventKind::Send(transfer) => push(Kind::Send, Payload::Transfer(transfer)),
            EventKind::ReceivePosted(request) => push(Kind::ReceivePosted, Payload::Request(request)),
            EventKind::Receive(transfer) => push(Kind::Receive, Payload::Transfer(transfer)),
            EventKind::RequestCompleted(request) => push(Kind::RequestCompleted, Payload::Request(request)),
            EventKind::RequestCancelled(request) => push(Kind::RequestCancelled, Payload::Request(request)),
            EventKind::Collective(collective) => push(Kind::Collective, Payload::Collective(collective)),
            EventKind::Samples(samples) => {
                samples.iter().for_each(|(metric, value)| push(Kind::Sample, Payload::Sample(metric, value)));
            }
            EventKind::Flush(true) => push(Kind::FlushBegin, Payload::None),
            EventKind::Flush(false) => push(Kind::FlushEnd, Payload::None),
            EventKind::Tracing(true) => push(Kind::TracingOn, Payload::None),
            EventKind::Tracing(false) => push(Kind::TracingOff, Payload::None),
        }
    }
}
