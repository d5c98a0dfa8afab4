//! Enters and leaves, and what OTF2 attaches to them: attributes, and records that span a call.
//!
//! The model says such things anywhere inside the call. What belongs at its entry is put there afterwards, while that
//! chunk is still in memory.

use tracekit_core::walker::{CallStack, Step};
use tracekit_core::{Attribute, AttributeValue, Code, MpiCall, RegionId, RegionRole, Result, Value};

use super::EventWriter;
use crate::record::codes::value_type;
use crate::record::events::*;
use crate::record::{Encode, Typed};
use crate::write::barriers::is_barrier;
use crate::write::definitions::string_id;
use crate::write::registry::{AttributeName, Defined};

/// The room that a collective's call wants in its chunk, for its counters and states up to its begin record.
const COLLECTIVE_ROOM: usize = 4096;
/// One record holds no more, since finding a repeated one takes a search.
const MOST_ATTRIBUTES: usize = 1024;

/// Where the last enter is in the file.
#[derive(Default)]
struct Entry {
    /// The number of open calls after it; 0 once nothing more may be added to it.
    depth: usize,
    start: u64,
    /// The length of its attributes, which precede it.
    list_bytes: u64,
    end: u64,
}

#[derive(Default)]
pub struct Calls {
    entry: Entry,
    entry_attributes: Vec<(u32, Typed)>,
    /// The next two wait for the leave of the call at some depth.
    leave_attributes: Vec<(usize, Vec<(u32, Typed)>)>,
    endings: Vec<(usize, Event)>,
    /// How many enters or leaves to pass over, since they only stand for a switch of tasks.
    pub implied: u32,
}

impl EventWriter<'_> {
    #[inline(always)]
    pub fn enter(&mut self, step: &Step<'_>, region: RegionId, stack: &CallStack<'_>) -> Result<()> {
        let role = self.definitions.role(region);
        match role {
            RegionRole::Mpi(MpiCall::Collective(_)) => self.file.make_room(COLLECTIVE_ROOM)?,
            RegionRole::Parallel => self.enter_parallel(step, stack)?,
            _ => {}
        }
        self.calls.entry_attributes.clear();
        if self.shared.has_samples || self.calls.implied > 0 || self.stacks.callers.is_some() || is_barrier(role) {
            return self.enter_rarely(step.time, region, stack.frames().len());
        }
        self.file.event(step.time, &Enter { region: region.0 })?;
        self.mark_entry(stack.frames().len());
        Ok(())
    }

    #[inline(always)]
    fn mark_entry(&mut self, depth: usize) {
        self.calls.entry = Entry { depth, start: self.file.event_offset(), list_bytes: 0, end: self.file.offset() };
    }

    #[inline(never)]
    fn enter_rarely(&mut self, time: u64, region: RegionId, depth: usize) -> Result<()> {
        let record = self.enter_record(region, time)?;
        let callers = self.stacks.callers.take();
        if self.calls.implied > 0 {
            self.calls.implied -= 1;
            self.calls.entry.depth = 0;
            return Ok(());
        }
        self.file.make_room(COLLECTIVE_ROOM)?;
        self.file.event(time, &record)?;
        self.mark_entry(depth);
        if let Some(callers) = callers {
            self.attach_to_entry(callers);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn leave(&mut self, time: u64, region: RegionId, stack: &CallStack<'_>) -> Result<()> {
        let Calls { leave_attributes, endings, implied, .. } = &self.calls;
        let has_more = !endings.is_empty() || !leave_attributes.is_empty() || *implied > 0 || self.shared.has_samples;
        let role = stack.left().role;
        if has_more || is_barrier(role) || matches!(role, RegionRole::Parallel | RegionRole::Mpi(MpiCall::OneSided(_)))
        {
            return self.leave_rarely(time, region, stack);
        }
        self.file.event(time, &Leave { region: region.0 })
    }

    #[inline(never)]
    fn leave_rarely(&mut self, time: u64, region: RegionId, stack: &CallStack<'_>) -> Result<()> {
        let depth = stack.frames().len() + 1;
        if let RegionRole::Mpi(MpiCall::OneSided(call)) = stack.left().role {
            self.leave_one_sided(time, call, depth)?;
        }
        self.end_spans(time, depth)?;
        let record = self.leave_record(region, stack.left().begin);
        match self.calls.leave_attributes.pop_if(|(own, _)| *own == depth) {
            Some((_, attributes)) if self.calls.implied > 0 => {
                attributes
                    .iter()
                    .for_each(|_| self.note(Code::RecordDropped, "an attribute of a suspended task", time));
                self.calls.implied -= 1;
            }
            None if self.calls.implied > 0 => self.calls.implied -= 1,
            Some((_, attributes)) => self.file.event_with_attributes(time, &AttributeList { attributes }, &record)?,
            None => self.file.event(time, &record)?,
        }
        self.leave_parallel(time, depth)
    }

    /// Writes `begin` at the entry of the call at `depth`, and `end` when it returns. At depth 0, both are written now.
    pub fn span_call(
        &mut self,
        time: u64,
        depth: usize,
        attributes: Option<AttributeList>,
        begin: &impl Encode,
        end: Event,
    ) -> Result<()> {
        // A second operation in a call begins where the first ends.
        if self.calls.endings.last().is_some_and(|(own, _)| *own == depth) {
            self.end_spans(time, depth)?;
        }
        let is_inserted = self.may_change_entry(depth)
            && self.file.insert_event(self.calls.entry.end, attributes.as_ref(), begin).is_some();
        self.calls.entry.depth = 0;
        match attributes {
            _ if is_inserted => {}
            Some(attributes) => self.file.event_with_attributes(time, &attributes, begin)?,
            None => self.file.event(time, begin)?,
        }
        if depth == 0 {
            return self.file.event(time, &end);
        }
        self.calls.endings.push((depth, end));
        Ok(())
    }

    fn end_spans(&mut self, time: u64, depth: usize) -> Result<()> {
        while let Some((_, end)) = self.calls.endings.pop_if(|(own, _)| *own >= depth) {
            self.file.event(time, &end)?;
        }
        Ok(())
    }

    /// An open flush has yet to get its end, so its record must stay where it is.
    fn may_change_entry(&self, depth: usize) -> bool {
        let entry = &self.calls.entry;
        depth > 0 && entry.depth == depth && self.flush.is_none_or(|flush| flush <= entry.start)
    }

    #[inline(never)]
    pub fn attribute(&mut self, time: u64, attribute: Attribute, stack: &CallStack<'_>) -> Result<()> {
        let (value_type, bits) = match attribute.value {
            AttributeValue::Text(text) => (value_type::STRING, string_id(text).into()),
            AttributeValue::Number(number @ Value::Signed(_)) => (value_type::INT64, number.bits()),
            AttributeValue::Number(number @ Value::Float(_)) => (value_type::DOUBLE, number.bits()),
            AttributeValue::Number(number) => (value_type::UINT64, number.bits()),
        };
        let attribute = self.typed(AttributeName::Text(attribute.name), value_type, bits)?;
        self.attach(time, attribute, stack);
        Ok(())
    }

    pub fn typed(&mut self, name: AttributeName, value_type: u8, bits: u64) -> Result<(u32, Typed)> {
        Ok((self.used.id(Defined::Attribute { name, value_type })?, Typed { value_type, bits }))
    }

    /// Puts an attribute on the enter of the innermost call if it was known then, and otherwise on the leave.
    pub fn attach(&mut self, time: u64, attribute: (u32, Typed), stack: &CallStack<'_>) {
        let depth = stack.frames().len();
        let Some(call) = stack.innermost() else {
            return self.note(Code::RecordDropped, "an attribute outside any call", time);
        };
        if call.begin == time && self.may_change_entry(depth) && self.attach_to_entry(attribute) {
            return;
        }
        match self.calls.leave_attributes.last_mut() {
            Some((own, list)) if *own == depth && has_room_for(list, attribute.0) => list.push(attribute),
            Some((own, _)) if *own == depth => self.note(Code::RecordDropped, "a repeated attribute of a call", time),
            _ => self.calls.leave_attributes.push((depth, vec![attribute])),
        }
    }

    /// Returns whether it did.
    fn attach_to_entry(&mut self, attribute: (u32, Typed)) -> bool {
        let Calls { entry, entry_attributes, .. } = &mut self.calls;
        if !has_room_for(entry_attributes, attribute.0) {
            return false;
        }
        let list = AttributeList { attributes: entry_attributes.iter().copied().chain([attribute]).collect() };
        let Some(list_bytes) = self.file.replace_attributes(entry.start..entry.start + entry.list_bytes, &list) else {
            return false;
        };
        entry.end += list_bytes - entry.list_bytes;
        entry.list_bytes = list_bytes;
        *entry_attributes = list.attributes;
        true
    }
}

/// libotf2 refuses a list that has an attribute twice.
fn has_room_for(list: &[(u32, Typed)], id: u32) -> bool {
    list.len() < MOST_ATTRIBUTES && list.iter().all(|(known, _)| *known != id)
}
