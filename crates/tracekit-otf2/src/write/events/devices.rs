//! Launches, waits and copies.

use tracekit_core::walker::CallStack;
use tracekit_core::{Code, CopyDirection, DeviceEvent, LocationId, LocationKind, RegionRole, Result};

use super::EventWriter;
use crate::model::extension::{NO_LAUNCH_ID, OwnParameter};
use crate::record::Typed;
use crate::record::codes::{paradigm, value_type};
use crate::record::events::*;
use crate::write::definitions::location_id;
use crate::write::registry::{AttributeName, Defined};

/// The host's position among the members of its window.
const HOST: u32 = 0;

impl EventWriter<'_> {
    #[inline(never)]
    pub fn device_event(&mut self, time: u64, event: DeviceEvent, stack: &CallStack<'_>) -> Result<()> {
        let role = stack.innermost().map(|call| call.role);
        match (event, role) {
            (
                DeviceEvent::Launch { id: None, stream: Some(stream) },
                Some(RegionRole::DeviceLaunch | RegionRole::DeviceCopy),
            )
            | (DeviceEvent::Awaits { stream }, Some(RegionRole::DeviceWait)) => {
                if let Some(attribute) = self.stream_attribute(time, stream)? {
                    self.attach(time, attribute, stack);
                }
                Ok(())
            }
            (DeviceEvent::Awaits { .. }, _) => {
                self.note(Code::RecordDropped, "the stream of a call that is no wait", time);
                Ok(())
            }
            (DeviceEvent::Launch { id, stream }, _) => self.launch(time, id, stream),
            (DeviceEvent::Launched(id), _) => self.parameter(time, OwnParameter::Launched, id),
            (DeviceEvent::Copy { direction, bytes }, Some(RegionRole::Copy)) => {
                self.copy(time, direction, bytes, stack.frames().len())
            }
            (DeviceEvent::Copy { direction, bytes }, _) => self.copy(time, direction, bytes, 0),
        }
    }

    fn stream_attribute(&mut self, time: u64, stream: u32) -> Result<Option<(u32, Typed)>> {
        let Some(stream) = self.definitions.processes[self.rank as usize].locations.clone().nth(stream as usize) else {
            self.note(Code::UndefinedReference, "a stream", time);
            return Ok(None);
        };
        let id = location_id(self.definitions, LocationId(stream));
        self.typed(AttributeName::Fixed("CUDA_STREAM_REF"), value_type::LOCATION, id).map(Some)
    }

    fn launch(&mut self, time: u64, id: Option<u64>, stream: Option<u32>) -> Result<()> {
        let value = id.unwrap_or(NO_LAUNCH_ID);
        let Some(attribute) = stream.map_or(Ok(None), |stream| self.stream_attribute(time, stream))? else {
            return self.parameter(time, OwnParameter::Launch, value);
        };
        let parameter = self.used.id(Defined::Parameter(OwnParameter::Launch))?;
        let attributes = AttributeList { attributes: vec![attribute] };
        self.file.event_with_attributes(time, &attributes, &ParameterUnsignedInt { parameter, value })
    }

    /// As in Score-P, the stream gets from its host or from itself, and puts to its host.
    fn copy(&mut self, time: u64, direction: CopyDirection, bytes: u64, depth: usize) -> Result<()> {
        if direction == CopyDirection::Fill {
            return self.parameter(time, OwnParameter::Fill, bytes);
        }
        let is_stream = self.definitions.locations[self.location.index()].kind == LocationKind::Gpu;
        if direction == CopyDirection::Unknown || !is_stream {
            if direction != CopyDirection::Unknown {
                self.note(Code::ValueChanged, "a copy outside any stream loses its direction", time);
            }
            return self.parameter(time, OwnParameter::UnknownCopy, bytes);
        }
        let members = self.locations_like(LocationKind::Gpu);
        let own = members.partition_point(|&member| member < self.location) as u32;
        let communicator = self.used.reference(Defined::Communicator { paradigm: paradigm::CUDA, members })?.key;
        let win = self.used.id(Defined::DeviceWindow { communicator })?;
        self.matching_id += 1;
        let matching_id = self.matching_id;
        let begin = match direction {
            CopyDirection::ToHost => Event::RmaPut(RmaPut { win, remote: HOST, bytes, matching_id }),
            CopyDirection::ToDevice => Event::RmaGet(RmaGet { win, remote: HOST, bytes, matching_id }),
            _ => Event::RmaGet(RmaGet { win, remote: own, bytes, matching_id }),
        };
        self.span_call(
            time,
            depth,
            None,
            &begin,
            Event::RmaOpCompleteBlocking(RmaOpCompleteBlocking { win, matching_id }),
        )
    }
}
