//! A packet sequence: the scope of interned names and of the default track. Each location has its own.

use rustc_hash::FxHashMap;
use tracekit_core::Result;

use crate::output::Output;
use crate::proto::{
    self, DebugAnnotation, InternedData, InternedName, TracePacket, TracePacketDefaults, TrackDescriptor, TrackEvent,
    TrackEventDefaults,
};

pub(crate) struct Sequence<'a> {
    output: &'a mut Output,
    id: u32,
    event_names: FxHashMap<&'a str, u64>,
    annotation_names: FxHashMap<&'a str, u64>,
    /// Names that the next event is the first to use.
    unsent: Option<Box<InternedData>>,
}

impl<'a> Sequence<'a> {
    pub(crate) fn new(output: &'a mut Output, id: u32, default_track: u64) -> Result<Self> {
        let track_event_defaults = Some(TrackEventDefaults { track_uuid: default_track });
        output.push(TracePacket {
            trusted_packet_sequence_id: id,
            sequence_flags: proto::SEQ_INCREMENTAL_STATE_CLEARED,
            trace_packet_defaults: Some(TracePacketDefaults { track_event_defaults }),
            ..TracePacket::default()
        })?;
        let (event_names, annotation_names) = Default::default();
        Ok(Self { output, id, event_names, annotation_names, unsent: None })
    }

    pub(crate) fn describe(&mut self, track: TrackDescriptor) -> Result<()> {
        let track_descriptor = Some(Box::new(track));
        self.output.push(TracePacket {
            trusted_packet_sequence_id: self.id,
            track_descriptor,
            ..TracePacket::default()
        })
    }

    pub(crate) fn event(&mut self, time: u64, event: TrackEvent) -> Result<()> {
        self.output.push(TracePacket {
            timestamp: Some(time),
            trusted_packet_sequence_id: self.id,
            track_event: Some(event),
            interned_data: self.unsent.take(),
            sequence_flags: proto::SEQ_NEEDS_INCREMENTAL_STATE,
            ..TracePacket::default()
        })
    }

    /// The id of a name, for the next event.
    pub(crate) fn name(&mut self, name: &'a str) -> Option<u64> {
        Some(intern(&mut self.event_names, name, |new| self.unsent.get_or_insert_default().event_names.push(new)))
    }

    /// An argument of the next event.
    pub(crate) fn unsigned(&mut self, name: &'a str, value: impl Into<u64>) -> DebugAnnotation {
        DebugAnnotation { name_iid: self.annotation_name(name), uint_value: Some(value.into()), int_value: None }
    }

    pub(crate) fn signed(&mut self, name: &'a str, value: i64) -> DebugAnnotation {
        DebugAnnotation { name_iid: self.annotation_name(name), uint_value: None, int_value: Some(value) }
    }

    fn annotation_name(&mut self, name: &'a str) -> u64 {
        let send = |new| self.unsent.get_or_insert_default().debug_annotation_names.push(new);
        intern(&mut self.annotation_names, name, send)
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
