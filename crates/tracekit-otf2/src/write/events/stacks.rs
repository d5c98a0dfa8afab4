//! Callers and samples, as calling contexts.

use tracekit_core::walker::CallStack;
use tracekit_core::{Code, RegionId, Result, Stack, StackEntry};

use super::EventWriter;
use crate::record::Typed;
use crate::record::codes::value_type;
use crate::record::events::*;
use crate::write::barriers::BarrierCall;
use crate::write::registry::{AttributeName, Defined, Reference};

const STACK_ATTRIBUTE: AttributeName = AttributeName::Fixed("CALLING_CONTEXT");

#[derive(Default)]
pub struct Stacks {
    /// The attribute for the next enter.
    pub callers: Option<(u32, Typed)>,
    /// The context of each open call, where calls are written as contexts.
    open: Vec<Reference>,
}

impl EventWriter<'_> {
    /// The context of `entries`, the outermost first, inside `parent`.
    fn context(
        &mut self,
        mut parent: Option<Reference>,
        entries: impl Iterator<Item = StackEntry>,
    ) -> Result<Option<Reference>> {
        for entry in entries {
            parent = Some(self.used.reference(Defined::Context { entry, parent: parent.map(|parent| parent.key) })?);
        }
        Ok(parent)
    }

    fn stack_attribute(&mut self, stack: Stack<'_>) -> Result<Option<(u32, Typed)>> {
        let Some(context) = self.context(None, stack.iter().rev())? else { return Ok(None) };
        self.typed(STACK_ATTRIBUTE, value_type::CALLING_CONTEXT, context.id.into()).map(Some)
    }

    #[inline(never)]
    pub fn callers(&mut self, callers: Stack<'_>) -> Result<()> {
        self.stacks.callers = self.stack_attribute(callers)?;
        Ok(())
    }

    fn region_id(&self, region: RegionId, begin: u64) -> u32 {
        self.shared.cut_barriers.region_of(self.definitions, BarrierCall { location: self.location, region, begin })
    }

    pub fn enter_record(&mut self, region: RegionId, time: u64) -> Result<Event> {
        if !self.shared.has_samples {
            return Ok(Event::Enter(Enter { region: self.region_id(region, time) }));
        }
        let entry = StackEntry { function: region, source: None };
        let parent = self.stacks.open.last().map(|parent| parent.key);
        let context = self.used.reference(Defined::Context { entry, parent })?;
        self.stacks.open.push(context);
        Ok(Event::CallingContextEnter(CallingContextEnter {
            calling_context: context.id,
            unwind_distance: unwind_distance(1),
        }))
    }

    pub fn leave_record(&mut self, region: RegionId, begin: u64) -> Event {
        match self.stacks.open.pop() {
            Some(context) => Event::CallingContextLeave(CallingContextLeave { calling_context: context.id }),
            None => Event::Leave(Leave { region: self.region_id(region, begin) }),
        }
    }

    /// Readers take a sample's context for the open calls, so it goes on from them. An attribute has the stack as it is.
    #[inline(never)]
    pub fn stack_sample(&mut self, time: u64, sampled: Stack<'_>, calls: &CallStack<'_>) -> Result<()> {
        let open = self.stacks.open.last().copied();
        let new = match open.and(calls.innermost()) {
            Some(call) => {
                let inside_call = sampled.iter().position(|entry| entry.function == call.region);
                inside_call.unwrap_or(if call.role.communicates() { 0 } else { sampled.iter().len() })
            }
            None => sampled.iter().len(),
        };
        let context = self.context(open, sampled.iter().take(new).rev())?;
        let Some((context, exact)) = context.zip(self.stack_attribute(sampled)?) else {
            self.note(Code::RecordDropped, "a sample with no stack", time);
            return Ok(());
        };
        let record = CallingContextSample {
            calling_context: context.id,
            unwind_distance: unwind_distance(new),
            interrupt_generator: self.used.id(Defined::InterruptGenerator)?,
        };
        self.file.event_with_attributes(time, &AttributeList { attributes: vec![exact] }, &record)
    }
}

fn unwind_distance(new_calls: usize) -> u32 {
    new_calls as u32 + 1
}
