//! A packet sequence: the scope of interned names and of the default track. Each location has its own.

use prost::Message;
use rustc_hash::FxHashMap;
use tracekit_core::{RegionId, Value};

use crate::output::Output;
use crate::proto::{
    self, DebugAnnotation, InternedData, InternedName, TracePacket, TracePacketDefaults, TrackDescriptor, TrackEvent,
    TrackEventDefaults, Type,
};

pub(crate) struct Sequence<'a> {
    pub(crate) output: Output,
    id: u32,
    event_names: FxHashMap<&'a str, u64>,
    annotation_names: FxHashMap<&'a str, u64>,
    /// Names that the next event is the first to use.
    unsent: Option<Box<InternedData>>,
    /// The packets that begin a call of each region, and that end any, without their timestamps.
    encoded_begins: FxHashMap<RegionId, Vec<u8>>,
    encoded_end: Vec<u8>,
}

impl<'a> Sequence<'a> {
    pub(crate) fn new(mut output: Output, id: u32, default_track: u64) -> Self {
        let track_event_defaults = Some(TrackEventDefaults { track_uuid: default_track });
        output.push(TracePacket {
            trusted_packet_sequence_id: id,
            sequence_flags: proto::SEQ_INCREMENTAL_STATE_CLEARED,
            trace_packet_defaults: Some(TracePacketDefaults { track_event_defaults }),
            ..TracePacket::default()
        });
        Self {
            output,
            id,
            event_names: FxHashMap::default(),
            annotation_names: FxHashMap::default(),
            unsent: None,
            encoded_begins: FxHashMap::default(),
            encoded_end: packet(id, TrackEvent::of_type(Type::SliceEnd)).encode_to_vec(),
        }
    }

    pub(crate) fn describe(&mut self, track: TrackDescriptor) {
        let track_descriptor = Some(Box::new(track));
        self.output.push(TracePacket {
            trusted_packet_sequence_id: self.id,
            track_descriptor,
            ..TracePacket::default()
        });
    }

    pub(crate) fn event(&mut self, time: u64, event: TrackEvent) {
        let interned_data = self.unsent.take();
        self.output.push(TracePacket { timestamp: Some(time), interned_data, ..packet(self.id, event) });
    }

    /// Begins a slice without arguments on the default track.
    #[inline]
    pub(crate) fn begin_call(&mut self, time: u64, region: RegionId, name: &'a str) {
        if let Some(encoded) = self.encoded_begins.get(&region) {
            return self.output.push_at(time, encoded);
        }
        let event = TrackEvent { name_iid: self.name(name), ..TrackEvent::of_type(Type::SliceBegin) };
        self.encoded_begins.insert(region, packet(self.id, event.clone()).encode_to_vec());
        self.event(time, event);
    }

    #[inline]
    pub(crate) fn end_call(&mut self, time: u64) {
        self.output.push_at(time, &self.encoded_end);
    }

    /// The id of a name, for the next event.
    pub(crate) fn name(&mut self, name: &'a str) -> Option<u64> {
        Some(intern(&mut self.event_names, name, |new| self.unsent.get_or_insert_default().event_names.push(new)))
    }

    /// An argument of the next event.
    pub(crate) fn unsigned(&mut self, name: &'a str, value: impl Into<u64>) -> DebugAnnotation {
        DebugAnnotation { uint_value: Some(value.into()), ..self.annotation(name) }
    }

    pub(crate) fn signed(&mut self, name: &'a str, value: i64) -> DebugAnnotation {
        DebugAnnotation { int_value: Some(value), ..self.annotation(name) }
    }

    pub(crate) fn number(&mut self, name: &'a str, value: Value) -> DebugAnnotation {
        match value {
            Value::Unsigned(value) => self.unsigned(name, value),
            Value::Signed(value) => self.signed(name, value),
            _ => DebugAnnotation { double_value: Some(value.to_f64()), ..self.annotation(name) },
        }
    }

    pub(crate) fn text(&mut self, name: &'a str, value: impl Into<String>) -> DebugAnnotation {
        DebugAnnotation { string_value: Some(value.into()), ..self.annotation(name) }
    }

    fn annotation(&mut self, name: &'a str) -> DebugAnnotation {
        let send = |new| self.unsent.get_or_insert_default().debug_annotation_names.push(new);
        DebugAnnotation { name_iid: intern(&mut self.annotation_names, name, send), ..DebugAnnotation::default() }
    }
}

fn packet(sequence: u32, event: TrackEvent) -> TracePacket {
    TracePacket {
        trusted_packet_sequence_id: sequence,
        track_event: Some(event),
        sequence_flags: proto::SEQ_NEEDS_INCREMENTAL_STATE,
        ..TracePacket::default()
    }
}

fn intern<'a>(ids: &mut FxHashMap<&'a str, u64>, name: &'a str, send: impl FnOnce(InternedName)) -> u64 {
    // Zero is not a valid id.
    let iid = ids.len() as u64 + 1;
    *ids.entry(name).or_insert_with(|| {
        send(InternedName { iid, name: name.to_owned() });
        iid
    })
}
