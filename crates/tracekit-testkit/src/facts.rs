//! What a conversion should keep, in a form that does not depend on ids.

use std::collections::BTreeMap;

use tracekit_core::relations::collectives::{Instances, Member};
use tracekit_core::relations::links::{Link, LinkKind};
use tracekit_core::relations::messages::{Ends, Outcome};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::walker::CallStack;
use tracekit_core::{CommId, EventKind, LocationId, MetricKind, Root, Timeline};

/// A (rank, thread).
type Place = (u32, u32);

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Call {
    pub place: Place,
    pub begin: u64,
    pub end: u64,
    pub depth: usize,
    pub name: String,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct MessageFact {
    pub sent: u64,
    pub sender: u32,
    pub receiver: u32,
    pub tag: i64,
    pub bytes: u64,
    pub posted: u64,
    pub received: u64,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct CollectiveFact {
    pub operation: &'static str,
    pub root: Option<u32>,
    /// Each member's rank, begin and end, and what its payload sends and receives.
    pub members: Vec<(u32, u64, u64, u64, u64)>,
}

/// Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub calls: Vec<Call>,
    pub messages: Vec<MessageFact>,
    pub unmatched: usize,
    pub collectives: Vec<CollectiveFact>,
    /// By place and the metric's name, each (time, value). Increments are added up to totals.
    pub samples: BTreeMap<(Place, String), Vec<(u64, f64)>>,
    /// The time in each state.
    pub states: BTreeMap<u32, u64>,
}

impl Facts {
    pub fn of(timeline: &Timeline) -> Self {
        let mut facts = Self::default();
        for location in 0..timeline.definitions().locations.len() as u32 {
            facts.add_location(timeline, LocationId(location));
        }
        let relations = Relations::collect(timeline, Wanted::ALL).expect("readable relations");
        facts.add_messages(timeline, &relations.messages);
        facts.add_collectives(timeline, &relations.collectives);
        facts.calls.sort();
        facts.messages.sort();
        facts.collectives.sort();
        facts
    }

    fn add_location(&mut self, timeline: &Timeline, location: LocationId) {
        let definitions = timeline.definitions();
        let place = (definitions.rank_of(location), definitions.locations[location.index()].thread);
        let (mut stack, mut state) = (CallStack::new(definitions, location), None);
        let scanned = timeline.scan(location, |batch| {
            for event in batch.iter() {
                stack.observe(&event);
                match event.kind {
                    EventKind::Leave(region) => {
                        let begin = stack.left().begin;
                        let name = definitions.regions[region.index()].name.clone();
                        self.calls.push(Call { place, begin, end: event.time, depth: stack.frames().len(), name });
                    }
                    EventKind::State(next) => {
                        if let Some((ended, since)) = std::mem::replace(&mut state, next.map(|next| (next, event.time)))
                        {
                            *self.states.entry(ended).or_default() += event.time - since;
                        }
                    }
                    EventKind::Samples(samples) => {
                        for (metric, value) in samples.iter() {
                            let metric = &definitions.metrics[metric.index()];
                            let series = self.samples.entry((place, metric.name.clone())).or_default();
                            let before = series.last().filter(|_| metric.kind == MetricKind::Increment);
                            series.push((event.time, before.map_or(0.0, |sample| sample.1) + value.to_f64()));
                        }
                    }
                    _ => {}
                }
            }
            Ok(())
        });
        scanned.expect("a readable location");
    }

    fn add_messages(&mut self, timeline: &Timeline, ends: &Ends) {
        let joined = ends.for_each(0..timeline.definitions().processes.len() as u32, |outcome| {
            match outcome {
                Outcome::Matched(message) => self.messages.push(MessageFact {
                    sent: message.send.begin,
                    sender: message.envelope.sender,
                    receiver: message.envelope.receiver,
                    tag: message.envelope.tag,
                    bytes: message.send.bytes,
                    posted: message.receive.posted,
                    received: message.receive.end,
                }),
                _ => self.unmatched += 1,
            }
            Ok(())
        });
        joined.expect("a join");
    }

    fn add_collectives(&mut self, timeline: &Timeline, instances: &Instances) {
        let (definitions, mut members) = (timeline.definitions(), Vec::new());
        for communicator in 0..definitions.communicators.len() as u32 {
            let mut reader = instances.on(CommId(communicator));
            while reader.next_instance(&mut members).expect("an instance") {
                let first = members[0].collective;
                let part = |&Member { location, begin, end, collective, .. }: &Member| {
                    (definitions.rank_of(location), begin, end, collective.payload.sent, collective.payload.received)
                };
                let root = if let Root::Rank(root) = first.root { Some(root) } else { None };
                self.collectives.push(CollectiveFact {
                    operation: first.operation.name(),
                    root,
                    members: members.iter().map(part).collect(),
                });
            }
        }
    }
}

/// One link, with each end as its place and time.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct LinkFact {
    pub kind: LinkKind,
    /// When it let the other end go on.
    pub from: (Place, u64),
    /// When the call or the event that needs it began.
    pub to: (Place, u64),
}

/// Every link of a trace, sorted. They are not among the [`Facts`], since few formats hold them.
pub fn links(timeline: &Timeline) -> Vec<LinkFact> {
    let definitions = timeline.definitions();
    let place = |location: LocationId| (definitions.rank_of(location), definitions.locations[location.index()].thread);
    let mut facts = Vec::new();
    let links = Relations::collect(timeline, Wanted::LINKS).expect("readable links").links;
    let joined = links.for_each_link(0..definitions.processes.len() + 1, |link @ Link { kind, from, to, .. }| {
        facts.push(LinkFact {
            kind,
            from: (place(from.location), link.ready_ns()),
            to: (place(to.location), to.begin),
        });
        Ok(())
    });
    joined.expect("a sweep");
    facts.sort();
    facts
}
