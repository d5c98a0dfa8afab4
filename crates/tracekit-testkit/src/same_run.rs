//! Comparisons for formats that hold threads, GPUs, one-sided calls, files and stacks.

use std::collections::BTreeMap;
use std::fmt::Debug;

use tracekit_core::walker::CallStack;
use tracekit_core::{
    Activity, Attribute, AttributeValue, Definitions, Event, EventKind, FileAccess, LocationId, OneSidedEvent, Peers,
    Stack, TextId, Timeline,
};

use crate::{Facts, links};

/// That a conversion has kept everything but the ids that a writer may choose, and the times of events inside calls.
#[track_caller]
pub fn assert_same_run(back: &Timeline, original: &Timeline, case: &str) {
    let meanings = |timeline: &Timeline| -> Vec<_> {
        let regions = timeline.definitions().regions.iter();
        regions.map(|region| (region.name.clone(), region.role, region.paradigm)).collect()
    };
    assert_eq!(meanings(back), meanings(original), "{case}");
    assert_eq!(back.definitions().locations, original.definitions().locations, "{case}");
    for location in locations(original) {
        assert_eq!(details(back, location), details(original, location), "{case}, {location:?}");
        assert_eq!(activity_times(back, location), activity_times(original, location), "{case}, {location:?}");
    }
    assert_eq!(facts(back), facts(original), "{case}");
    assert_eq!(links(back), links(original), "{case}");
}

/// How many events a trace has of each kind, such as `Fork`, `Put`, `Write` or `StackSample`.
pub fn event_counts(timeline: &Timeline) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for location in locations(timeline) {
        for_each_event(timeline, location, |event| {
            let name = match event.kind {
                EventKind::Thread(event) => variant(event),
                EventKind::Device(event) => variant(event),
                EventKind::OneSided(OneSidedEvent::Transfer(transfer)) => variant(transfer.operation),
                EventKind::File(access) => variant(access.operation),
                other => variant(other),
            };
            *counts.entry(name).or_default() += 1;
        });
    }
    counts
}

/// The time in each activity, from the location's first event to its last.
pub fn activity_times(timeline: &Timeline, location: LocationId) -> BTreeMap<Activity, u64> {
    let mut stack = CallStack::new(timeline.definitions(), location);
    let mut times = BTreeMap::new();
    let mut latest = None;
    for_each_event(timeline, location, |event| {
        let since = latest.replace(event.time).unwrap_or(event.time);
        if since < event.time {
            *times.entry(stack.activity()).or_default() += event.time - since;
        }
        stack.observe(&event);
    });
    times
}

fn locations(timeline: &Timeline) -> impl Iterator<Item = LocationId> + use<> {
    (0..timeline.definitions().locations.len() as u32).map(LocationId)
}

fn for_each_event(timeline: &Timeline, location: LocationId, mut visit: impl FnMut(Event<'_>) + Send) {
    let scanned = timeline.scan(location, |batch| {
        batch.iter().for_each(&mut visit);
        Ok(())
    });
    scanned.expect("a readable location");
}

/// The root of a broadcast or a reduction has one block, whether a tracer calls it sent, received or both.
fn facts(timeline: &Timeline) -> Facts {
    let mut facts = Facts::of(timeline);
    for instance in facts.collectives.iter_mut().filter(|instance| matches!(instance.operation, "bcast" | "reduce")) {
        for (_, _, _, sent, received) in instance.members.iter_mut().filter(|member| Some(member.0) == instance.root) {
            (*sent, *received) = (u64::max(*sent, *received), 0);
        }
    }
    facts
}

/// How often each [`detail`] occurs on a location.
fn details(timeline: &Timeline, location: LocationId) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for_each_event(timeline, location, |event| {
        if let Some(detail) = detail(timeline.definitions(), event.kind) {
            *counts.entry(detail).or_default() += 1;
        }
    });
    counts
}

/// An event that [`Facts`] do not cover, without the ids that a writer may choose. [`links`] show that those pair up.
fn detail(model: &Definitions, kind: EventKind<'_>) -> Option<String> {
    let text = |id: TextId| &model.texts[id.index()];
    Some(match kind {
        EventKind::Thread(event) => variant(event),
        EventKind::File(FileAccess { operation, file, bytes, offset, request, .. }) => {
            format!("{operation:?} {:?} {bytes} {offset:?} {request:?}", file.map(text))
        }
        EventKind::Callers(stack) => format!("Callers {}", stack_text(model, stack)),
        EventKind::StackSample(stack) => format!("Sample {}", stack_text(model, stack)),
        EventKind::Attribute(Attribute { name, value: AttributeValue::Text(value) }) => {
            format!("{} = {}", text(name), text(value))
        }
        EventKind::Attribute(Attribute { name, value }) => format!("{} = {value:?}", text(name)),
        // A writer may spell out what a call without it implies.
        EventKind::OneSided(OneSidedEvent::Synchronise { peers: Peers::All, exclusive: false, .. }) => return None,
        EventKind::Device(_)
        | EventKind::OneSided(_)
        | EventKind::FlowBegin(_)
        | EventKind::FlowEnd(_)
        | EventKind::Flush(_)
        | EventKind::Tracing(_) => format!("{kind:?}"),
        _ => return None,
    })
}

fn stack_text(model: &Definitions, stack: Stack<'_>) -> String {
    let entries = stack.iter().map(|entry| {
        (&model.regions[entry.function.index()].name, entry.source.map(|source| &model.sources[source.index()]))
    });
    format!("{:?}", entries.collect::<Vec<_>>())
}

/// The name of an enum's variant, from its debug form.
fn variant(value: impl Debug) -> String {
    format!("{value:?}").split(['(', ' ']).next().unwrap_or_default().to_owned()
}
