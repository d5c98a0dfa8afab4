//! Attributes: facts about a call, its place in the source, and the GPU stream that it concerns.

use tracekit_core::{
    Attribute, AttributeValue, Definitions, Detail, DeviceEvent, EventKind, Findings, RegionId, RegionRole, Result,
    Stack, StackEntry, TextId, Value,
};

use super::lookup::Lookup;
use super::translate::{Stream, Translator};
use crate::read::Catalog;
use crate::record::codes::value_type;
use crate::record::events::*;
use crate::record::{Decoded, Decoder, Record, Typed};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Meaning {
    Stream,
    FileOffset,
    Other,
}

pub struct Attributes {
    by_id: Lookup<(TextId, Meaning)>,
    /// Any string may be a value, if some attribute takes strings.
    strings: Lookup<TextId>,
}

impl Attributes {
    pub fn add(catalog: &Catalog, definitions: &mut Definitions, findings: &mut Findings) -> Result<Self> {
        let mut by_id = Vec::new();
        for (&id, attribute) in &catalog.attributes {
            let name = catalog.name(attribute.name, "attribute", id.into(), findings)?;
            let meaning = match attribute.value_type {
                value_type::LOCATION if name.ends_with("_STREAM_REF") || name.ends_with("_QUEUE_REF") => {
                    Meaning::Stream
                }
                value_type::UINT64 if name == "Offset" => Meaning::FileOffset,
                _ => Meaning::Other,
            };
            by_id.push((id, (definitions.text(&name), meaning)));
        }
        let mut strings = Vec::new();
        if catalog.attributes.values().any(|attribute| attribute.value_type == value_type::STRING) {
            let mut ids: Vec<u32> = catalog.strings.keys().copied().collect();
            ids.sort_unstable();
            strings.extend(ids.into_iter().map(|id| (id, definitions.text(catalog.string(id)))));
        }
        Ok(Self { by_id: by_id.into(), strings: strings.into() })
    }
}

impl Translator<'_> {
    /// Keeps the list for the record that follows it.
    #[inline(never)]
    pub fn read_attributes(&mut self, mut list: Decoder<'_>) -> Decoded<()> {
        let needs = [Detail::DEVICES, Detail::FILES, Detail::CALLERS, Detail::SAMPLED_STACKS, Detail::ATTRIBUTES];
        if needs.into_iter().any(|need| self.stream.detail.contains(need)) {
            self.attributes = list.fields::<AttributeList>()?.attributes;
        }
        Ok(())
    }

    /// Removes the first attribute that `read` understands.
    fn take<T>(&mut self, read: impl Fn(Meaning, Typed) -> Option<T>) -> Option<T> {
        let Stream { source, local, .. } = self.stream;
        let (index, value) = self.attributes.iter().enumerate().find_map(|(index, &(id, value))| {
            let &(_, meaning) = source.attributes.by_id.get(local.attributes.global(id))?;
            Some((index, read(meaning, value)?))
        })?;
        self.attributes.remove(index);
        Some(value)
    }

    /// The stream's position among the locations of this process.
    pub fn take_stream(&mut self) -> Option<u32> {
        let Stream { source, local, rank, .. } = self.stream;
        self.take(|meaning, value| {
            let stream =
                source.streams.get(&local.global_location(value.bits)).filter(|_| meaning == Meaning::Stream)?;
            let stream = &source.definitions.locations[stream.index()];
            (stream.rank == *rank).then_some(stream.thread)
        })
    }

    pub fn take_file_offset(&mut self) -> Option<u64> {
        self.take(|meaning, value| (meaning == Meaning::FileOffset).then_some(value.bits))
    }

    /// The location's id of a calling context.
    pub fn take_context(&mut self) -> Option<u32> {
        self.take(|_, value| (value.value_type == value_type::CALLING_CONTEXT).then_some(value.bits as u32))
    }

    /// Gives the call that is about to be entered its callers: a calling context, or a line in the open call.
    pub fn callers_from_attributes(&mut self, time: u64) {
        let Stream { source, local, detail, .. } = self.stream;
        if self.attributes.is_empty() || !detail.contains(Detail::CALLERS) {
            return;
        }
        if let Some(context) = self.take_context() {
            let stack: Vec<u64> =
                source.contexts.stack(local.calling_contexts.global(context)).map(StackEntry::pack).collect();
            return self.batch.push(time, EventKind::Callers(Stack(&stack)));
        }
        let Some(function) = self.carry.calls.innermost() else { return };
        let line = self.take(|_, value| {
            let place = source.contexts.sources.get(local.source_locations.global(value.bits as u32));
            place.copied().filter(|_| value.value_type == value_type::SOURCE_CODE_LOCATION)
        });
        if line.is_some() {
            self.batch.push(time, EventKind::Callers(Stack(&[StackEntry { function, source: line }.pack()])));
        }
    }

    /// Translates the attributes of an enter or a leave, inside the call.
    pub fn attributes_of_call(&mut self, time: u64, region: RegionId) {
        if self.attributes.is_empty() {
            return;
        }
        let event = match self.stream.source.definitions.role(region) {
            RegionRole::DeviceWait => self.take_stream().map(|stream| DeviceEvent::Awaits { stream }),
            RegionRole::DeviceLaunch | RegionRole::DeviceCopy => {
                self.take_stream().map(|stream| DeviceEvent::Launch { id: None, stream: Some(stream) })
            }
            _ => None,
        };
        if let Some(event) = event {
            self.push_for(Detail::DEVICES, time, EventKind::Device(event));
        }
        self.push_attributes(time);
    }

    /// Deals with the attributes that the record `id` has not used.
    #[inline(never)]
    pub fn remaining_attributes(&mut self, time: u64, id: u8) {
        match id {
            // These describe a process or a thread, and no call.
            ProgramBegin::ID | ProgramEnd::ID | ThreadTeamBegin::ID | ThreadBegin::ID | Metric::ID => {
                self.attributes.clear();
                self.dropped(time, AttributeList::ID);
            }
            _ => self.push_attributes(time),
        }
    }

    fn push_attributes(&mut self, time: u64) {
        let Stream { source, local, detail, .. } = self.stream;
        let attributes = std::mem::take(&mut self.attributes);
        if !detail.contains(Detail::ATTRIBUTES) {
            return;
        }
        for (id, value) in attributes {
            let name = source.attributes.by_id.get(local.attributes.global(id));
            let value = match value.value_type {
                value_type::STRING => source
                    .attributes
                    .strings
                    .get(local.strings.global(value.bits as u32))
                    .copied()
                    .map(AttributeValue::Text),
                _ => number(value).map(AttributeValue::Number),
            };
            match name.zip(value) {
                Some((&(name, _), value)) => self.batch.push(time, EventKind::Attribute(Attribute { name, value })),
                None => self.dropped(time, AttributeList::ID),
            }
        }
    }
}

/// `None` for a reference to a definition.
fn number(Typed { value_type, bits }: Typed) -> Option<Value> {
    Some(match value_type {
        value_type::UINT8..=value_type::UINT64 => Value::Unsigned(bits),
        value_type::INT8 => Value::Signed((bits as i8).into()),
        value_type::INT16 => Value::Signed((bits as i16).into()),
        value_type::INT32 => Value::Signed((bits as i32).into()),
        value_type::INT64 => Value::Signed(bits as i64),
        value_type::FLOAT => Value::Float(f32::from_bits(bits as u32).into()),
        value_type::DOUBLE => Value::Float(f64::from_bits(bits)),
        _ => return None,
    })
}
