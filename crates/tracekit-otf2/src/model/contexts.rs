//! Calling contexts: the stacks that a tracer unwound, from which the calls are rebuilt.

use std::collections::BTreeSet;

use tracekit_core::{Code, Definitions, Detail, EventKind, RegionId, Result, SourceId, Stack, StackEntry, Value};

use super::lookup::Lookup;
use super::metrics::label_value;
use super::regions::Regions;
use super::translate::{Stream, Translator};
use crate::read::Catalog;
use crate::record::events::{CallingContextEnter, CallingContextLeave, CallingContextSample};

struct Context {
    entry: StackEntry,
    parent: u32,
}

pub struct Contexts {
    by_id: Lookup<Context>,
    pub sources: Lookup<SourceId>,
    /// Whether records may change the open calls, or name a line in the innermost.
    pub need_calls: bool,
}

impl Contexts {
    pub fn add(catalog: &Catalog, regions: &Regions, is_own: bool, definitions: &mut Definitions) -> Result<Self> {
        let mut sources = Vec::new();
        for (&id, place) in &catalog.source_locations {
            sources.push((id, definitions.source(catalog.text(place.file)?, place.line_number)));
        }
        let sources = Lookup::from(sources);
        let contexts = catalog.calling_contexts.iter().filter_map(|(&id, context)| {
            let function = *regions.by_id.get(context.region)?;
            let source = sources.get(context.source_code_location).copied();
            Some((id, Context { entry: StackEntry { function, source }, parent: context.parent }))
        });
        let has_any = !catalog.calling_contexts.is_empty() || !catalog.source_locations.is_empty();
        Ok(Self { by_id: contexts.collect(), sources, need_calls: has_any && !is_own })
    }

    /// The regions that some context has.
    pub fn regions(&self, catalog: &Catalog) -> BTreeSet<RegionId> {
        catalog.calling_contexts.keys().filter_map(|&id| Some(self.by_id.get(id)?.entry.function)).collect()
    }

    /// The innermost entry first. The bound also ends a cycle.
    pub fn stack(&self, id: u32) -> impl Iterator<Item = StackEntry> {
        let contexts = std::iter::successors(self.by_id.get(id), |context| self.by_id.get(context.parent));
        contexts.take(Stack::MAX).map(|context| context.entry)
    }
}

impl Translator<'_> {
    pub fn enter_context(&mut self, time: u64, record: &CallingContextEnter) {
        let stack = self.stack_of(time, record.calling_context);
        let Some((&entered, callers)) = stack.split_first() else { return };
        if self.stream.source.is_own {
            self.enter(time, entered.function);
        } else {
            self.carry.calls.unwind_to(callers, record.unwind_distance.saturating_sub(1), time, self.batch);
            if !callers.is_empty() && self.stream.detail.contains(Detail::CALLERS) {
                self.batch.push(time, EventKind::Callers(Stack(&packed(callers))));
            }
            self.carry.calls.enter_context(entered, time, self.batch);
            self.attributes_of_call(time, entered.function);
        }
        self.follow_neighborhood(entered.function, true);
    }

    pub fn leave_context(&mut self, time: u64, record: &CallingContextLeave) {
        let Stream { source, local, .. } = self.stream;
        let Some(left) = source.contexts.stack(local.calling_contexts.global(record.calling_context)).next() else {
            return self.note(Code::UndefinedReference, "a region", time);
        };
        self.carry.calls.leave_unwound(time, self.batch);
        self.leave(time, left.function);
        self.follow_neighborhood(left.function, false);
    }

    pub fn sample_context(&mut self, time: u64, record: &CallingContextSample) {
        let source = &self.stream.source;
        // The context of tracekit's own samples is fitted to the open calls, and an attribute has the stack as it was.
        let exact = if source.is_own { self.take_context() } else { None };
        let stack = self.stack_of(time, exact.unwrap_or(record.calling_context));
        let Some(innermost) = stack.first() else { return };
        // Where plain enters tell the calls, samples only add to them.
        if source.contexts.need_calls && !self.carry.calls.has_plain_enters {
            self.carry.calls.unwind_to(&stack, record.unwind_distance, time, self.batch);
        }
        self.push_for(Detail::SAMPLED_STACKS, time, EventKind::StackSample(Stack(&packed(&stack))));
        self.typed_value(time, source.metrics.sampled_function, Value::Unsigned(label_value(innermost.function.0)));
    }

    fn stack_of(&mut self, time: u64, context: u32) -> Vec<StackEntry> {
        let Stream { source, local, .. } = self.stream;
        let stack: Vec<_> = source.contexts.stack(local.calling_contexts.global(context)).collect();
        if stack.is_empty() {
            self.note(Code::UndefinedReference, "a region", time);
        }
        stack
    }
}

fn packed(stack: &[StackEntry]) -> Vec<u64> {
    stack.iter().map(|entry| entry.pack()).collect()
}
