//! From one location's events to track events.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tracekit_core::relations::collectives::{LocationRoots, Roots};
use tracekit_core::text::losses::Losses;
use tracekit_core::walker::{Step, Walker};
use tracekit_core::{
    AttributeValue, Code, Collective, Definitions, DeviceEvent, EventKind, FileAccess, Findings, LocationId, MetricId,
    MetricKind, OneSidedEvent, RegionId, RemoteTransfer, Result, Stack, TextId, ThreadEvent, Transfer, Value,
};

use crate::flows::{FlowEnd, Flows, LocationFlows};
use crate::output::Output;
use crate::proto::{DebugAnnotation, TrackEvent, Type};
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
    losses: Losses,
    /// The side tracks that have been described.
    described: FxHashSet<Track>,
    in_state: bool,
    paused: bool,
    latest: u64,
    /// The callers of the next call, as text.
    callers: Option<String>,
    /// The attributes of the open calls, by the number of frames up to their call.
    attributes: BTreeMap<(usize, TextId), AttributeValue>,
}

impl<'a> LocationWriter<'a> {
    pub(crate) fn new(
        definitions: &'a Definitions,
        location: LocationId,
        flows: &Flows,
        roots: &Roots,
        output: Output,
    ) -> Self {
        let mut sequence = Sequence::new(output, FIRST_SEQUENCE + location.0, Track::Calls.uuid(definitions, location));
        if definitions.locations[location.index()].thread == 0 {
            sequence.describe(Track::Process.descriptor(definitions, location));
        }
        sequence.describe(Track::Calls.descriptor(definitions, location));
        Self {
            definitions,
            location,
            sequence,
            flows: flows.of(location),
            roots: roots.of(location),
            losses: Losses::new(location),
            described: FxHashSet::default(),
            in_state: false,
            paused: false,
            latest: 0,
            callers: None,
            attributes: BTreeMap::new(),
        }
    }

    pub(crate) fn output(&mut self) -> &mut Output {
        &mut self.sequence.output
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.latest = step.time;
        match step.kind {
            EventKind::Enter(region) => self.enter(region),
            EventKind::Leave(_) => self.leave(walker.stack().frames().len() + 1),
            _ => self.write_other(step, walker)?,
        }
        while let Some(end) = self.flows.next_of_link(step)? {
            self.link_end(end);
        }
        Ok(())
    }

    #[inline(never)]
    fn write_other(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Mark | EventKind::Enter(_) | EventKind::Leave(_) => {}
            EventKind::State(state) => self.set_state(state),
            EventKind::Send(transfer) => self.message_end("send", "receiver", transfer, step)?,
            EventKind::Receive(transfer) => self.message_end("receive", "sender", transfer, step)?,
            EventKind::ReceivePosted(_) => {
                self.flows.post(step)?;
                self.losses.drop_event(step.time, &step.kind);
            }
            EventKind::Collective(collective) => self.collective(step.ordinal, collective)?,
            EventKind::Samples(samples) => samples.iter().for_each(|(metric, value)| self.sample(metric, value)),
            EventKind::Flush(true) => self.begin(Track::Flushes, "Flush"),
            EventKind::Flush(false) => self.end(Track::Flushes),
            EventKind::Tracing(on) => self.set_paused(!on),
            EventKind::Device(DeviceEvent::Copy { direction, bytes }) => {
                let arguments =
                    vec![self.sequence.text("direction", direction.name()), self.sequence.unsigned("bytes", bytes)];
                self.instant("copy", arguments);
            }
            EventKind::OneSided(OneSidedEvent::Transfer(transfer)) => self.remote_transfer(transfer),
            EventKind::File(access) => self.file_access(access),
            EventKind::Callers(callers) => self.callers = Some(self.describe_stack(callers)),
            EventKind::StackSample(stack) => self.stack_sample(stack),
            EventKind::Attribute(attribute) if walker.stack().innermost().is_some() => {
                self.attributes.insert((walker.stack().frames().len(), attribute.name), attribute.value);
            }
            // These are the ends of arrows.
            EventKind::Device(DeviceEvent::Launch { .. } | DeviceEvent::Launched(_))
            | EventKind::Thread(ThreadEvent::TaskCreate(_) | ThreadEvent::TaskBegin(_))
            | EventKind::Thread(ThreadEvent::Create(_) | ThreadEvent::Begin(_))
            | EventKind::FlowBegin(_)
            | EventKind::FlowEnd(_) => {}
            EventKind::RequestCompleted(_)
            | EventKind::RequestCancelled(_)
            | EventKind::Thread(_)
            | EventKind::Device(DeviceEvent::Awaits { .. })
            | EventKind::OneSided(OneSidedEvent::Completed { .. } | OneSidedEvent::Synchronise { .. })
            | EventKind::Attribute(_) => self.losses.drop_event(step.time, &step.kind),
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> (Output, Findings) {
        self.set_state(None);
        self.set_paused(false);
        (self.sequence.output, self.losses.finish())
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId) {
        let name = &self.definitions.regions[region.index()].name;
        let Some(callers) = self.callers.take() else { return self.sequence.begin_call(self.latest, region, name) };
        let mut event = TrackEvent::of_type(Type::SliceBegin);
        event.name_iid = self.sequence.name(name);
        event.debug_annotations = vec![self.sequence.text("callers", callers)];
        self.sequence.event(self.latest, event);
    }

    #[inline(always)]
    fn leave(&mut self, frames: usize) {
        if self.attributes.is_empty() {
            self.sequence.end_call(self.latest);
        } else {
            self.leave_with_attributes(frames);
        }
    }

    /// Perfetto shows the arguments of a slice's end as the slice's own.
    fn leave_with_attributes(&mut self, frames: usize) {
        let mut event = TrackEvent::of_type(Type::SliceEnd);
        let texts = &self.definitions.texts;
        for ((_, name), value) in self.attributes.split_off(&(frames, TextId(0))) {
            event.debug_annotations.push(match value {
                AttributeValue::Number(number) => self.sequence.number(&texts[name.index()], number),
                AttributeValue::Text(text) => self.sequence.text(&texts[name.index()], &texts[text.index()]),
            });
        }
        self.sequence.event(self.latest, event);
    }

    /// An event on one of the location's side tracks, which is described first if it is new.
    fn on(&mut self, track: Track, r#type: Type) -> TrackEvent {
        if self.described.insert(track) {
            self.sequence.describe(track.descriptor(self.definitions, self.location));
        }
        TrackEvent { track_uuid: Some(track.uuid(self.definitions, self.location)), ..TrackEvent::of_type(r#type) }
    }

    fn begin(&mut self, track: Track, name: &'a str) {
        let event = TrackEvent { name_iid: self.sequence.name(name), ..self.on(track, Type::SliceBegin) };
        self.sequence.event(self.latest, event);
    }

    fn end(&mut self, track: Track) {
        let event = self.on(track, Type::SliceEnd);
        self.sequence.event(self.latest, event);
    }

    fn set_state(&mut self, state: Option<u32>) {
        if std::mem::replace(&mut self.in_state, state.is_some()) {
            self.end(Track::States);
        }
        if let Some(state) = state {
            self.begin(Track::States, self.definitions.states.get(&state).map_or("(unnamed)", String::as_str));
        }
    }

    fn set_paused(&mut self, paused: bool) {
        match (std::mem::replace(&mut self.paused, paused), paused) {
            (false, true) => self.begin(Track::Pauses, "Tracing off"),
            (true, false) => self.end(Track::Pauses),
            _ => {}
        }
    }

    fn instant(&mut self, name: &'a str, arguments: Vec<DebugAnnotation>) {
        self.arrow_end(name, arguments, None);
    }

    /// Perfetto draws an arrow from the end of one slice to the start of another, which between two calls would
    /// often point back in time. So each end of an arrow is an instant inside its call.
    fn arrow_end(&mut self, name: &'a str, arguments: Vec<DebugAnnotation>, flow: Option<FlowEnd>) {
        let mut event = TrackEvent::of_type(Type::Instant);
        event.name_iid = self.sequence.name(name);
        event.debug_annotations = arguments;
        match flow {
            Some(FlowEnd { id, terminates: true, .. }) => event.terminating_flow_ids = Some(id),
            _ => event.flow_ids = flow.map(|end| end.id),
        }
        self.sequence.event(flow.map_or(self.latest, |end| end.time), event);
    }

    #[inline(never)]
    fn link_end(&mut self, end: FlowEnd) {
        self.arrow_end(end.link.map_or("", |kind| kind.name()), Vec::new(), Some(end));
    }

    fn message_end(&mut self, name: &'a str, peer: &'a str, transfer: Transfer, step: &Step<'_>) -> Result<()> {
        let arguments = vec![
            self.sequence.unsigned(peer, transfer.peer),
            self.sequence.unsigned("communicator", transfer.communicator.0),
            self.sequence.signed("tag", transfer.tag),
            self.sequence.unsigned("bytes", transfer.bytes),
        ];
        let flow = self.flows.of_message(step)?;
        self.arrow_end(name, arguments, flow);
        Ok(())
    }

    fn collective(&mut self, ordinal: u64, collective: Collective) -> Result<()> {
        let mut arguments = vec![
            self.sequence.unsigned("communicator", collective.communicator.0),
            self.sequence.unsigned("bytes_sent", collective.sent),
            self.sequence.unsigned("bytes_received", collective.received),
        ];
        arguments.extend(self.roots.resolve(ordinal, &collective)?.map(|root| self.sequence.unsigned("root", root)));
        self.instant(collective.operation.name(), arguments);
        Ok(())
    }

    fn remote_transfer(&mut self, transfer: RemoteTransfer) {
        let arguments = vec![
            self.sequence.unsigned("target", transfer.target),
            self.sequence.unsigned("window", transfer.window.0),
            self.sequence.unsigned("bytes_sent", transfer.sent),
            self.sequence.unsigned("bytes_received", transfer.received),
        ];
        self.instant(transfer.operation.name(), arguments);
    }

    fn file_access(&mut self, access: FileAccess) {
        let mut arguments = vec![self.sequence.unsigned("bytes", access.bytes)];
        arguments.extend(access.file.map(|file| self.sequence.text("file", &self.definitions.texts[file.index()])));
        arguments.extend(access.handle.map(|handle| self.sequence.unsigned("handle", handle)));
        arguments.extend(access.offset.map(|offset| self.sequence.unsigned("offset", offset)));
        self.instant(access.operation.name(), arguments);
    }

    fn stack_sample(&mut self, stack: Stack<'_>) {
        let Some(innermost) = stack.iter().next() else { return };
        let mut event = self.on(Track::Samples, Type::Instant);
        event.name_iid = self.sequence.name(&self.definitions.regions[innermost.function.index()].name);
        event.debug_annotations = vec![self.sequence.text("stack", self.describe_stack(stack))];
        self.sequence.event(self.latest, event);
    }

    /// A line for each function, the innermost first.
    fn describe_stack(&self, stack: Stack<'_>) -> String {
        let lines = stack.iter().map(|entry| {
            let name = &self.definitions.regions[entry.function.index()].name;
            match entry.source.map(|source| &self.definitions.sources[source.index()]) {
                Some((file, line)) => format!("{name} ({file}:{line})"),
                None => name.clone(),
            }
        });
        Vec::from_iter(lines).join("\n")
    }

    fn sample(&mut self, id: MetricId, value: Value) {
        let metric = &self.definitions.metrics[id.index()];
        if metric.kind == MetricKind::Typed {
            let mut event = self.on(Track::Metric(id), Type::Instant);
            match metric.labels.get(&value.bits()) {
                Some(label) => event.name_iid = self.sequence.name(label),
                // Addresses and the like are too many to intern.
                None => event.name = Some(value.to_string()),
            }
            return self.sequence.event(self.latest, event);
        }
        let mut event = self.on(Track::Metric(id), Type::Counter);
        match value {
            _ if metric.exponent != 0 => event.double_counter_value = Some(scaled(value, metric.exponent)),
            Value::Signed(value) => event.counter_value = Some(value),
            Value::Unsigned(value) if value <= i64::MAX as u64 => event.counter_value = Some(value as i64),
            Value::Unsigned(_) => {
                self.losses.note(
                    Code::ValueChanged,
                    "a counter above 2^63 became a floating-point number",
                    self.latest,
                );
                event.double_counter_value = Some(value.to_f64());
            }
            _ => event.double_counter_value = Some(value.to_f64()),
        }
        self.sequence.event(self.latest, event);
    }
}

/// Negative powers of ten are inexact, so it divides by the positive one.
fn scaled(value: Value, exponent: i32) -> f64 {
    let factor = 10_f64.powi(exponent.saturating_abs());
    if exponent < 0 { value.to_f64() / factor } else { value.to_f64() * factor }
}
