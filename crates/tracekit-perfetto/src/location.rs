//! From one location's events to track events.

use rustc_hash::FxHashSet;
use tracekit_core::collectives::{LocationRoots, Roots};
use tracekit_core::{
    Code, Collective, Definitions, Event, EventKind, Findings, LocationId, MetricId, MetricKind, Position, Result,
    Transfer, Value,
};

use crate::flows::{FlowEnd, Flows, LocationFlows};
use crate::output::Output;
use crate::proto::{TrackEvent, Type};
use crate::sequence::Sequence;
use crate::tracks::Track;

/// Perfetto's own tracing service writes as sequence 1.
const FIRST_SEQUENCE: u32 = 2;

pub(crate) struct LocationWriter<'a> {
    definitions: &'a Definitions,
    location: LocationId,
    sequence: Sequence<'a>,
    flows: LocationFlows,
    roots: LocationRoots,
    findings: &'a mut Findings,
    /// The side tracks that have been described.
    described: FxHashSet<Track>,
    in_state: bool,
    paused: bool,
    latest: u64,
    /// How many events of requests were left out, and the time of the first.
    requests: Option<(u64, u64)>,
}

impl<'a> LocationWriter<'a> {
    pub(crate) fn new(
        definitions: &'a Definitions,
        location: LocationId,
        flows: &Flows,
        roots: &Roots,
        output: &'a mut Output,
        findings: &'a mut Findings,
    ) -> Result<Self> {
        let mut sequence =
            Sequence::new(output, FIRST_SEQUENCE + location.0, Track::Calls.uuid(definitions, location))?;
        if definitions.locations[location.index()].thread == 0 {
            sequence.describe(Track::Process.descriptor(definitions, location))?;
        }
        sequence.describe(Track::Calls.descriptor(definitions, location))?;
        let (flows, roots) = (flows.of(location), roots.of(location));
        let (described, in_state, paused, latest, requests) = Default::default();
        Ok(Self {
            definitions,
            location,
            sequence,
            flows,
            roots,
            findings,
            described,
            in_state,
            paused,
            latest,
            requests,
        })
    }

    pub(crate) fn write(&mut self, Event { time, kind }: Event<'_>) -> Result<()> {
        self.latest = time;
        let flow = self.flows.observe(&kind)?;
        match kind {
            EventKind::Thread(_)
            | EventKind::Device(_)
            | EventKind::OneSided(_)
            | EventKind::File(_)
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_)
            | EventKind::Callers(_)
            | EventKind::StackSample(_)
            | EventKind::Attribute(_) => Ok(()),
            EventKind::Mark => Ok(()),
            EventKind::Enter(region) => self.begin(Track::Calls, &self.definitions.regions[region.index()].name),
            EventKind::Leave(_) => self.end(Track::Calls),
            EventKind::State(state) => self.set_state(state),
            EventKind::Send(transfer) => self.message_end("send", "receiver", transfer, flow),
            EventKind::Receive(transfer) => self.message_end("receive", "sender", transfer, flow),
            EventKind::ReceivePosted(_) | EventKind::RequestCompleted(_) | EventKind::RequestCancelled(_) => {
                self.requests.get_or_insert((0, time)).0 += 1;
                Ok(())
            }
            EventKind::Collective(collective) => self.collective(collective),
            EventKind::Samples(samples) => samples.iter().try_for_each(|(metric, value)| self.sample(metric, value)),
            EventKind::Flush(true) => self.begin(Track::Flushes, "Flush"),
            EventKind::Flush(false) => self.end(Track::Flushes),
            EventKind::Tracing(on) => self.set_paused(!on),
        }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if let Some((count, first)) = self.requests {
            let detail = "the posting, completion or cancelling of a request";
            self.findings.note_many(Code::RecordDropped, detail, count, Position::Event(self.location, first));
        }
        self.set_state(None)?;
        self.set_paused(false)
    }

    /// An event on one of the location's tracks, which is described first if it is new.
    fn on(&mut self, track: Track, r#type: Type) -> Result<TrackEvent> {
        let mut event = TrackEvent { r#type: r#type.into(), ..TrackEvent::default() };
        if track != Track::Calls {
            if self.described.insert(track) {
                self.sequence.describe(track.descriptor(self.definitions, self.location))?;
            }
            event.track_uuid = Some(track.uuid(self.definitions, self.location));
        }
        Ok(event)
    }

    fn begin(&mut self, track: Track, name: &'a str) -> Result<()> {
        let event = TrackEvent { name_iid: self.sequence.name(name), ..self.on(track, Type::SliceBegin)? };
        self.sequence.event(self.latest, event)
    }

    fn end(&mut self, track: Track) -> Result<()> {
        let event = self.on(track, Type::SliceEnd)?;
        self.sequence.event(self.latest, event)
    }

    fn set_state(&mut self, state: Option<u32>) -> Result<()> {
        if std::mem::replace(&mut self.in_state, state.is_some()) {
            self.end(Track::States)?;
        }
        let Some(state) = state else { return Ok(()) };
        self.begin(Track::States, self.definitions.states.get(&state).map_or("(unnamed)", String::as_str))
    }

    fn set_paused(&mut self, paused: bool) -> Result<()> {
        match (std::mem::replace(&mut self.paused, paused), paused) {
            (false, true) => self.begin(Track::Pauses, "Tracing off"),
            (true, false) => self.end(Track::Pauses),
            _ => Ok(()),
        }
    }

    /// Perfetto draws an arrow from the end of one slice to the start of another, which between two calls would
    /// often point back in time. So each end of a message is an instant inside its call.
    fn message_end(&mut self, name: &'a str, peer: &'a str, transfer: Transfer, flow: Option<FlowEnd>) -> Result<()> {
        let mut event = self.on(Track::Calls, Type::Instant)?;
        event.name_iid = self.sequence.name(name);
        event.debug_annotations = vec![
            self.sequence.unsigned(peer, transfer.peer),
            self.sequence.unsigned("communicator", transfer.communicator.0),
            self.sequence.signed("tag", transfer.tag),
            self.sequence.unsigned("bytes", transfer.bytes),
        ];
        match flow {
            Some(FlowEnd { id, terminates: true, .. }) => event.terminating_flow_ids = Some(id),
            _ => event.flow_ids = flow.map(|end| end.id),
        }
        self.sequence.event(flow.map_or(self.latest, |end| end.time), event)
    }

    fn collective(&mut self, collective: Collective) -> Result<()> {
        let mut event = self.on(Track::Calls, Type::Instant)?;
        event.name_iid = self.sequence.name(collective.operation.name());
        event.debug_annotations = vec![
            self.sequence.unsigned("communicator", collective.communicator.0),
            self.sequence.unsigned("bytes_sent", collective.sent),
            self.sequence.unsigned("bytes_received", collective.received),
        ];
        event
            .debug_annotations
            .extend(self.roots.resolve(&collective)?.map(|root| self.sequence.unsigned("root", root)));
        self.sequence.event(self.latest, event)
    }

    fn sample(&mut self, id: MetricId, value: Value) -> Result<()> {
        let metric = &self.definitions.metrics[id.index()];
        if metric.kind == MetricKind::Typed {
            let mut event = self.on(Track::Metric(id), Type::Instant)?;
            match metric.labels.get(&value.bits()) {
                Some(label) => event.name_iid = self.sequence.name(label),
                // Addresses and the like are too many to intern.
                None => event.name = Some(value.to_string()),
            }
            return self.sequence.event(self.latest, event);
        }
        let mut event = self.on(Track::Metric(id), Type::Counter)?;
        match value {
            _ if metric.exponent != 0 => event.double_counter_value = Some(scaled(value, metric.exponent)),
            Value::Signed(value) => event.counter_value = Some(value),
            Value::Unsigned(value) if value <= i64::MAX as u64 => event.counter_value = Some(value as i64),
            Value::Unsigned(_) => {
                let position = Position::Event(self.location, self.latest);
                self.findings.note(Code::ValueChanged, "a counter above 2^63 became a floating-point number", position);
                event.double_counter_value = Some(value.to_f64());
            }
            _ => event.double_counter_value = Some(value.to_f64()),
        }
        self.sequence.event(self.latest, event)
    }
}

/// Negative powers of ten are inexact, so it divides by the positive one.
fn scaled(value: Value, exponent: i32) -> f64 {
    let factor = 10_f64.powi(exponent.saturating_abs());
    if exponent < 0 { value.to_f64() / factor } else { value.to_f64() * factor }
}
