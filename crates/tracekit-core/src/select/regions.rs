//! A trace with some regions renamed or dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::walker::CallStack;
use crate::{
    Batch, Cursor, Definitions, Event, EventKind, Events, Findings, LocationId, Region, RegionId, Result, Source,
    Stack, StackEntry, ThreadEvent, Timeline,
};

/// By a region's name, its new name, or `None` to drop it. The other regions stay as they are.
pub type NewNames = BTreeMap<String, Option<String>>;

/// A renamed region keeps its role, and regions that get one name become one, with the role of the first. The callees
/// and the communication of a dropped call go to its caller.
pub fn edit_regions(whole: &Timeline, new_names: &NewNames) -> Timeline {
    let mut definitions = whole.definitions().clone();
    let mut new_ids = Vec::new();
    for region in definitions.take_regions() {
        let name = new_names.get(&region.name).map_or(Some(region.name.clone()), Clone::clone);
        new_ids.push(name.map(|name| add_under_name(&mut definitions, region, &name)));
    }
    Timeline::new(Edited { whole: whole.clone(), definitions, new_ids }, whole.context())
}

fn add_under_name(definitions: &mut Definitions, region: Region, name: &str) -> RegionId {
    let known = definitions.regions.len();
    let id = definitions.region(name);
    if id.index() == known {
        let added = &mut definitions.regions[known];
        *added = Region { name: std::mem::take(&mut added.name), ..region };
    }
    id
}

struct Edited {
    whole: Timeline,
    definitions: Definitions,
    /// By old region.
    new_ids: Vec<Option<RegionId>>,
}

impl Edited {
    fn edit_stack(&self, stack: Stack<'_>) -> Vec<u64> {
        let edit = |entry: StackEntry| Some(StackEntry { function: self.new_ids[entry.function.index()]?, ..entry });
        stack.iter().filter_map(edit).map(StackEntry::pack).collect()
    }
}

impl Source for Edited {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let events = self.whole.events(location)?;
        let editor = Editor {
            stack: CallStack::detached(&self.whole, location),
            callers: Vec::new(),
            suspended_calls: FxHashMap::default(),
            source: self,
        };
        Ok(Box::new(EditedCursor { events, input: Batch::default(), editor }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.whole.weight(location)
    }

    fn findings(&self) -> Findings {
        self.whole.findings()
    }
}

struct EditedCursor {
    events: Events,
    input: Batch,
    editor: Editor,
}

impl Cursor for EditedCursor {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        let more = self.events.next(&mut self.input)?;
        self.input.iter().for_each(|event| self.editor.edit(event, batch));
        Ok(more)
    }
}

struct Editor {
    source: Arc<Edited>,
    /// Of the old regions.
    stack: CallStack<'static>,
    /// Those of the next call, held until it is known to stay.
    callers: Vec<u64>,
    /// By task, how many of its interrupted calls stay.
    suspended_calls: FxHashMap<u64, u32>,
}

impl Editor {
    fn edit(&mut self, event: Event<'_>, output: &mut Batch) {
        self.stack.observe(&event);
        let new_id = |region: RegionId| self.source.new_ids[region.index()];
        let mut push = |kind: EventKind<'_>| output.push(event.time, kind);
        match event.kind {
            EventKind::Callers(callers) => self.callers = self.source.edit_stack(callers),
            EventKind::StackSample(stack) => push(EventKind::StackSample(Stack(&self.source.edit_stack(stack)))),
            EventKind::Enter(region) => {
                let callers = std::mem::take(&mut self.callers);
                if new_id(region).is_some() && !callers.is_empty() {
                    push(EventKind::Callers(Stack(&callers)));
                }
                // A mark keeps the location's first and last time.
                push(new_id(region).map_or(EventKind::Mark, EventKind::Enter));
            }
            EventKind::Leave(region) => push(new_id(region).map_or(EventKind::Mark, EventKind::Leave)),
            EventKind::Attribute(_) if self.stack.innermost().is_some_and(|call| new_id(call.region).is_none()) => {}
            EventKind::Thread(ThreadEvent::TaskSuspend { task, calls }) => {
                let interrupted = self.stack.frames().iter().rev().take(calls as usize);
                let calls = interrupted.filter(|call| new_id(call.region).is_some()).count() as u32;
                self.suspended_calls.insert(task, calls);
                push(EventKind::Thread(ThreadEvent::TaskSuspend { task, calls }));
            }
            EventKind::Thread(ThreadEvent::TaskResume { task, calls }) => {
                let calls = self.suspended_calls.remove(&task).unwrap_or(calls);
                push(EventKind::Thread(ThreadEvent::TaskResume { task, calls }));
            }
            without_regions => push(without_regions),
        }
    }
}
