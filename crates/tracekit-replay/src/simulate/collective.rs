//! Collectives in progress.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{CommId, Definitions, LocationId};

use super::agenda::Happening;
use super::fabric::Delivery;
use super::{Cause, Key, Offer, Simulation, later};
use crate::network::{Machine, Spread};
use crate::op::{Membership, Part};

/// What a thread waits for in a meeting. The top bit keeps it apart from the ordinals of receives.
#[inline(always)]
pub(super) fn key(meeting: u64) -> Key {
    1 << 63 | meeting
}

/// An instance of a collective that some member has reached.
struct Meeting {
    communicator: CommId,
    /// How many members have yet to arrive, or to get their contribution to the root.
    missing: u32,
    latest: f64,
    /// The part whose sizes count, and its priority: whether it is the root's, then when and from whom it came.
    sizing: Part,
    priority: (bool, f64, u32),
    members: Vec<Attendee>,
    prefix: Option<Box<Prefix>>,
}

#[derive(Clone, Copy)]
struct Attendee {
    thread: u32,
    /// Whether it is to be told of the meeting's end.
    stays: bool,
}

/// An Exscan's progress along its members.
#[derive(Default)]
struct Prefix {
    /// By position, the members that cannot leave yet, and when they came.
    held: BTreeMap<u32, (u32, f64)>,
    /// How many members have left, and the latest arrival among them.
    passed: u32,
    latest: f64,
}

/// Where the ranks of a communicator lie.
#[derive(Clone, Copy)]
struct Layout {
    ranks: usize,
    spread: Spread,
    latency_ns: f64,
}

pub(super) struct Meetings<'a> {
    definitions: &'a Definitions,
    open: FxHashMap<u64, Meeting>,
    /// By communicator, once it has been used.
    layouts: Vec<Option<Layout>>,
    /// The list of a past meeting, to use again.
    spare: Vec<Attendee>,
}

impl<'a> Meetings<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let layouts = vec![None; definitions.communicators.len().max(1)];
        Self { definitions, open: FxHashMap::default(), layouts, spare: Vec::new() }
    }

    /// The ranks of a meeting's communicator that have not come.
    pub fn absentees(&self, meeting: u64) -> impl Iterator<Item = u32> {
        self.open.get(&meeting).into_iter().flat_map(|meeting| {
            let rank_of = |member: &Attendee| self.definitions.rank_of(LocationId(member.thread));
            let present: FxHashSet<u32> = meeting.members.iter().map(rank_of).collect();
            self.ranks_of(meeting.communicator).filter(move |rank| !present.contains(rank))
        })
    }

    fn ranks_of(&self, communicator: CommId) -> impl Iterator<Item = u32> + use<'a> {
        let definitions = self.definitions;
        let declared = definitions.communicators.get(communicator.index()).into_iter().flat_map(|it| it.ranks());
        declared.filter(|&rank| definitions.processes[rank as usize].selected)
    }

    #[inline]
    fn layout(&mut self, communicator: CommId, machine: &Machine<'_>) -> Layout {
        if let Some(layout) = self.layouts[communicator.index()] {
            return layout;
        }
        let spread = machine.spread(self.ranks_of(communicator).map(|rank| machine.locations_of(rank).start));
        let ranks = self.ranks_of(communicator).count();
        let layout = Layout { ranks, spread, latency_ns: machine.collective_latency_ns(spread) };
        *self.layouts[communicator.index()].insert(layout)
    }
}

impl Simulation<'_> {
    /// Returns whether the thread goes on.
    #[inline]
    pub(super) fn join(&mut self, me: u32, membership: &Membership) -> bool {
        let Membership { meeting: id, communicator, part, .. } = *membership;
        self.headroom -= 1;
        if !part.blocking || part.is_blocking_reduce() {
            self.threads[me as usize].clock += self.meetings.layout(communicator, self.machine).latency_ns;
        }
        let time = self.threads[me as usize].clock;
        let is_root = part.root == Some(me);
        let receiver = part.root.filter(|_| part.is_blocking_reduce() && !is_root);

        let priority = (is_root, time, me);
        let meeting = self.meetings.open.entry(id).or_insert_with(|| Meeting {
            communicator,
            missing: membership.attendance,
            latest: 0.0,
            sizing: part,
            priority,
            members: std::mem::take(&mut self.meetings.spare),
            prefix: None,
        });
        if priority > meeting.priority {
            meeting.sizing = part;
            meeting.priority = priority;
        }
        meeting.members.push(Attendee { thread: me, stays: receiver.is_none() && !part.is_blocking_exscan() });

        if let Some(root) = receiver {
            let contribution = Delivery::Contribution { member: me, meeting: id };
            self.transfer(Offer { sender: me, time, bytes: part.sent }, root, contribution);
        } else {
            if part.is_blocking_exscan() {
                self.advance_prefix(me, membership, time);
            }
            self.arrive(id, time);
        }
        let cause = Cause::Collective { meeting: id, certain: part.certain };
        !part.blocking || self.threads[me as usize].wait_for(key(id), cause)
    }

    /// Returns whether the thread goes on.
    pub(super) fn await_collective(&mut self, me: u32, meeting: u64, communicator: CommId, guessed: bool) -> bool {
        let thread = &mut self.threads[me as usize];
        thread.clock += self.meetings.layout(communicator, self.machine).latency_ns;
        thread.wait_for(key(meeting), Cause::Collective { meeting, certain: !guessed })
    }

    /// Lets go each member of an Exscan whose predecessors have all come.
    fn advance_prefix(&mut self, me: u32, membership: &Membership, time: f64) {
        let spread = self.meetings.layout(membership.communicator, self.machine).spread;
        let cost = self.machine.collective_cost_ns(&membership.part, spread);
        let Some(meeting) = self.meetings.open.get_mut(&membership.meeting) else { return };
        let prefix = meeting.prefix.get_or_insert_default();
        prefix.held.insert(membership.position, (me, time));
        let mut leaving = Vec::new();
        while let Some((thread, came)) = prefix.held.remove(&prefix.passed) {
            prefix.passed += 1;
            prefix.latest = later(prefix.latest, came);
            leaving.push((thread, prefix.latest + cost));
        }
        for (thread, time) in leaving {
            self.deliver(thread, key(membership.meeting), time);
        }
    }

    /// A member's data has reached the root of a Reduce, which is all that this member waits for.
    pub(super) fn contribution_arrived(&mut self, member: u32, meeting: u64, time: f64) {
        self.deliver(member, key(meeting), time);
        self.arrive(meeting, time);
    }

    #[inline(always)]
    fn arrive(&mut self, id: u64, time: f64) {
        let Some(meeting) = self.meetings.open.get_mut(&id) else { return };
        meeting.latest = later(meeting.latest, time);
        meeting.missing -= 1;
        if meeting.missing == 0 {
            self.begin(id);
        }
    }

    fn begin(&mut self, id: u64) {
        let Meeting { communicator, latest, sizing: part, .. } = self.meetings.open[&id];
        if part.is_blocking_reduce() || part.is_blocking_exscan() {
            return self.conclude(id, latest);
        }
        let layout = self.meetings.layout(communicator, self.machine);
        let members = &self.meetings.open[&id].members;
        let spread = match members.len() == layout.ranks {
            true => layout.spread,
            false => self.machine.spread(members.iter().map(|member| member.thread)),
        };
        let cost = self.machine.collective_cost_ns(&part, spread);
        match &mut self.fabric {
            Some(fabric) if self.machine.inter().buses > 0 => {
                let job = fabric.collective(cost, Delivery::Collective { meeting: id });
                self.agenda.add(latest, Happening::Request(job));
            }
            _ => self.conclude(id, latest + cost),
        }
    }

    pub(super) fn conclude(&mut self, id: u64, time: f64) {
        let Some(Meeting { mut members, prefix, .. }) = self.meetings.open.remove(&id) else { return };
        self.headroom += members.len() as i64;
        let staying = members.drain(..).filter(|member| member.stays).map(|member| member.thread);
        // Members of an Exscan are left only if a damaged trace has another operation at an earlier position.
        let held = prefix.into_iter().flat_map(|prefix| prefix.held.into_values()).map(|(thread, _)| thread);
        staying.chain(held).for_each(|thread| self.deliver(thread, key(id), time));
        self.meetings.spare = members;
    }
}
