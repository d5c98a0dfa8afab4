//! Collectives in progress.

use std::collections::{BTreeMap, VecDeque};

use tracekit_core::Root;

use super::agenda::Happening;
use super::fabric::Cargo;
use super::{Cause, Key, Offer, Simulation, later};
use crate::compile::Groups;
use crate::network::{Machine, Spread};
use crate::op::Part;

/// What a rank waits for in its seat's `nth` collective. The top bit keeps it apart from the ordinals of receives.
#[inline(always)]
pub(super) fn key(seat: u32, nth: u64) -> Key {
    1 << 63 | u64::from(seat) << 32 | u64::from(nth as u32)
}

/// An instance of a collective that some member has reached.
struct Meeting {
    /// How many members have yet to arrive, or to get their contribution to the root.
    missing: usize,
    latest: f64,
    /// The part whose sizes count, ranked by whether it is the root's, then by when and from whom it came.
    sizing: (Part, (bool, f64, u32)),
    /// The seats to tell of the end.
    waiting: Vec<u32>,
    prefix: Option<Box<Prefix>>,
    over: bool,
}

/// An Exscan's progress along the group's seats.
#[derive(Default)]
struct Prefix {
    /// By seat, when the members that cannot leave yet came.
    held: BTreeMap<u32, f64>,
    /// How many seats are done, and the latest arrival among them.
    passed: u32,
    latest: f64,
}

/// One group's meetings.
struct Venue {
    spread: Spread,
    latency_ns: f64,
    /// The instance of the first open meeting.
    first: u64,
    open: VecDeque<Meeting>,
}

pub(super) struct Meetings {
    venues: Vec<Venue>,
    /// By seat, how many collectives it has joined.
    joined: Vec<u64>,
    /// The list of a past meeting, to use again.
    spare: Vec<u32>,
}

impl Meetings {
    pub fn new(groups: &Groups, machine: &Machine<'_>) -> Self {
        let venues = groups.groups.iter().map(|group| {
            let spread = machine.spread(group.seats.clone().map(|seat| groups.seats[seat as usize].rank));
            Venue { spread, latency_ns: machine.collective_latency_ns(spread), first: 0, open: VecDeque::new() }
        });
        Self { venues: venues.collect(), joined: vec![0; groups.seats.len()], spare: Vec::new() }
    }

    /// A rank that has yet to come to an instance.
    pub fn absentee(&self, groups: &Groups, group: u32, instance: u64) -> Option<u32> {
        groups.groups[group as usize].seats.clone().find_map(|index| {
            let seat = &groups.seats[index as usize];
            let ahead = seat.instances.start + self.joined[index as usize]..seat.instances.end;
            ahead.contains(&instance).then_some(seat.rank)
        })
    }

    #[inline(always)]
    fn open(&mut self, group: u32, instance: u64) -> &mut Meeting {
        let venue = &mut self.venues[group as usize];
        &mut venue.open[(instance - venue.first) as usize]
    }
}

impl Simulation<'_> {
    /// Returns whether the rank goes on.
    #[inline]
    pub(super) fn join(&mut self, me: u32, seat: u32, part: &Part) -> bool {
        let groups = &self.program.groups;
        let (group, nth) = (groups.seats[seat as usize].group, self.meetings.joined[seat as usize]);
        let instance = groups.seats[seat as usize].instances.start + nth;
        self.meetings.joined[seat as usize] += 1;
        self.headroom -= 1;

        let (venue, clock) = (&mut self.meetings.venues[group as usize], &mut self.ranks[me as usize].clock);
        if !part.blocking || part.is_blocking_reduce() {
            *clock += venue.latency_ns;
        }
        let (time, is_root) = (*clock, part.root == Root::Rank(me));
        while venue.first + venue.open.len() as u64 <= instance {
            let missing = groups.groups[group as usize].attendance(venue.first + venue.open.len() as u64);
            let (sizing, waiting) = ((*part, (false, -1.0, 0)), std::mem::take(&mut self.meetings.spare));
            venue.open.push_back(Meeting { missing, latest: 0.0, sizing, waiting, prefix: None, over: false });
        }
        let meeting = self.meetings.open(group, instance);
        if (is_root, time, me) > meeting.sizing.1 {
            meeting.sizing = (*part, (is_root, time, me));
        }

        if part.is_blocking_exscan() {
            self.advance_prefix(seat, instance, time, part);
            self.arrive(group, instance, time);
        } else if is_root || !part.is_blocking_reduce() {
            meeting.waiting.push(seat);
            self.arrive(group, instance, time);
        } else if let Root::Rank(root) = part.root {
            self.transfer(Offer { sender: me, time, bytes: part.sent }, root, Cargo::Contribution { seat, instance });
        } else {
            self.contribution_arrived(seat, instance, time);
        }
        let cause = Cause::Collective { seat, nth, certain: part.synchronises() };
        !part.blocking || self.ranks[me as usize].wait_for(key(seat, nth), cause)
    }

    /// Returns whether the rank goes on.
    pub(super) fn await_collective(&mut self, me: u32, seat: u32, nth: u64, guessed: bool) -> bool {
        let (group, rank) = (self.program.groups.seats[seat as usize].group, &mut self.ranks[me as usize]);
        rank.clock += self.meetings.venues[group as usize].latency_ns;
        rank.wait_for(key(seat, nth), Cause::Collective { seat, nth, certain: !guessed })
    }

    /// Lets go each member of an Exscan whose predecessors have all come.
    fn advance_prefix(&mut self, seat: u32, instance: u64, time: f64, part: &Part) {
        let groups = &self.program.groups;
        let group = groups.seats[seat as usize].group;
        let cost = self.machine.collective_cost_ns(part, self.meetings.venues[group as usize].spread);
        let mut prefix = self.meetings.open(group, instance).prefix.take().unwrap_or_default();
        prefix.held.insert(seat, time);
        for next in groups.groups[group as usize].seats.clone().skip(prefix.passed as usize) {
            if let Some(came) = prefix.held.remove(&next) {
                prefix.latest = later(prefix.latest, came);
                self.tell(next, instance, prefix.latest + cost);
            } else if groups.seats[next as usize].instances.contains(&instance) {
                break;
            }
            prefix.passed += 1;
        }
        self.meetings.open(group, instance).prefix = Some(prefix);
    }

    /// A member's data has reached the root of a Reduce, which is all that this member waits for.
    pub(super) fn contribution_arrived(&mut self, seat: u32, instance: u64, time: f64) {
        self.tell(seat, instance, time);
        self.arrive(self.program.groups.seats[seat as usize].group, instance, time);
    }

    #[inline(always)]
    fn arrive(&mut self, group: u32, instance: u64, time: f64) {
        let meeting = self.meetings.open(group, instance);
        meeting.latest = later(meeting.latest, time);
        meeting.missing -= 1;
        if meeting.missing == 0 {
            self.begin(group, instance);
        }
    }

    fn begin(&mut self, group: u32, instance: u64) {
        let &mut Meeting { latest, sizing: (part, _), .. } = self.meetings.open(group, instance);
        if part.is_blocking_reduce() || part.is_blocking_exscan() {
            return self.conclude(group, instance, latest);
        }
        let cost = self.machine.collective_cost_ns(&part, self.meetings.venues[group as usize].spread);
        match &mut self.fabric {
            Some(fabric) if self.machine.inter().buses > 0 => {
                let job = fabric.collective(cost, Cargo::Collective { group, instance });
                self.agenda.add(latest, Happening::Request(job));
            }
            _ => self.conclude(group, instance, latest + cost),
        }
    }

    pub(super) fn conclude(&mut self, group: u32, instance: u64, time: f64) {
        let meeting = self.meetings.open(group, instance);
        meeting.over = true;
        let mut waiting = std::mem::take(&mut meeting.waiting);
        // Members of an Exscan are left only if a damaged trace has another operation on an earlier seat.
        if let Some(prefix) = meeting.prefix.take() {
            waiting.extend(prefix.held.keys());
        }
        waiting.drain(..).for_each(|seat| self.tell(seat, instance, time));
        self.meetings.spare = waiting;
        self.headroom += self.program.groups.groups[group as usize].attendance(instance) as i64;
        let venue = &mut self.meetings.venues[group as usize];
        while venue.open.pop_front_if(|meeting| meeting.over).is_some() {
            venue.first += 1;
        }
    }

    #[inline(always)]
    fn tell(&mut self, index: u32, instance: u64, time: f64) {
        let seat = &self.program.groups.seats[index as usize];
        self.deliver(seat.rank, key(index, instance - seat.instances.start), time);
    }
}
