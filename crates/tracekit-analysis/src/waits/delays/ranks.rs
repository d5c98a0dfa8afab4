//! The delays of messages and collectives.

use tracekit_core::relations::collectives::{Flow, Member, Scope};
use tracekit_core::relations::messages::Message;
use tracekit_core::{Definitions, LocationId, LocationKind, MpiCall, RegionRole, Result};

use super::{CollectiveEnd, Delay, Group, Sink};
use crate::WaitKind;

pub(super) fn has_probes(definitions: &Definitions) -> bool {
    definitions.regions.iter().any(|region| region.mpi() == Some(MpiCall::Probe))
}

/// When a member entered, and where.
type Arrival = (u64, LocationId);

fn arrival(member: &Member) -> Arrival {
    (member.begin, member.location)
}

fn last_arrival(members: &[Member]) -> Arrival {
    members.iter().map(arrival).max().unwrap_or_default()
}

impl Sink<'_> {
    #[inline]
    pub(super) fn message(&mut self, &Message { send, receive, .. }: &Message, has_probes: bool) -> Result<()> {
        let late_sender = Delay::new(WaitKind::LateSender, send.begin, send.location);
        if send.begin > receive.begin {
            return self.within_call(receive.location, (receive.begin, receive.end), late_sender);
        }
        if receive.posted < send.begin {
            return Ok(());
        }
        if has_probes {
            self.cut(send.location, send.begin)?;
            self.calls.push(receive.location.index(), &Delay { probe_only: true, ..late_sender })?;
        }
        let late_receiver = Delay::new(WaitKind::LateReceiver, receive.posted, receive.location);
        match send.call.and_then(|region| self.definitions.mpi_call(region)) {
            Some(MpiCall::Isend | MpiCall::Start) if receive.posted > send.end => {
                self.cut(receive.location, receive.posted)?;
                self.sends.push(send.location, send.ordinal, late_receiver)
            }
            // A send that returns before its receive is posted was eager.
            Some(MpiCall::Send | MpiCall::Sendrecv) if receive.posted <= send.end => {
                self.within_call(send.location, (send.begin, send.end), late_receiver)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn collective(&mut self, members: &[Member], flow: Flow) -> Result<()> {
        let scope = members[0].scope;
        let (last_begin, last) = last_arrival(members);
        let kind = if matches!(scope, Scope::Window(_)) { WaitKind::WaitAtFence } else { WaitKind::WaitAtCollective };
        let needed = match flow {
            Flow::AllToAll => Some(last_begin),
            Flow::FromRoot(root) => Some(members[root].begin),
            Flow::ToRoot(_) | Flow::Prefix | Flow::Unknown => None,
        };
        members.iter().try_for_each(|member| self.note_end_on_worker(member, needed))?;
        match flow {
            // A fence need not hold a rank that has nothing to wait for.
            Flow::AllToAll if kind == WaitKind::WaitAtFence && members.iter().any(|member| member.end < last_begin) => {
                self.loose_collective(members, kind)
            }
            Flow::AllToAll => self.meeting(members, Delay::new(kind, last_begin, last)),
            Flow::FromRoot(root) => {
                let delay = Delay::new(WaitKind::LateBroadcast, members[root].begin, members[root].location);
                let delay = Delay { group: Some(Group::Broadcast), ..delay };
                members.iter().try_for_each(|member| self.hold(member, delay))
            }
            Flow::ToRoot(root) => self.hold(&members[root], Delay::new(WaitKind::EarlyReduce, last_begin, last)),
            Flow::Prefix => self.scan(members),
            Flow::Unknown => self.loose_collective(members, kind),
        }
    }

    /// `needed` is the arrival that every member has to wait for.
    #[inline]
    fn note_end_on_worker(&mut self, member: &Member, needed: Option<u64>) -> Result<()> {
        let location = &self.definitions.locations[member.location.index()];
        let is_worker = !location.is_master() && location.kind == LocationKind::Thread;
        if !is_worker || member.call.is_none_or(|call| self.definitions.role(call) != RegionRole::Collective) {
            return Ok(());
        }
        let master = self.definitions.processes[location.rank as usize].master();
        self.cut(member.location, member.end)?;
        let waited_until = needed.map(|arrival| arrival.min(member.end)).filter(|&until| until > member.begin);
        self.collective_ends
            .push(master.index(), &CollectiveEnd { time: member.end, worker: member.location, waited_until })
    }

    /// Every member needs every other.
    fn meeting(&mut self, members: &[Member], delay: Delay) -> Result<()> {
        let communicator = members[0].scope.communicator(self.definitions);
        let group = Group::Communicator(communicator);
        for member in members {
            if !member.is_blocking(self.definitions) {
                self.hold(member, delay)?;
                continue;
            }
            let until = delay.until.min(member.end);
            if until > member.begin {
                self.hold(member, Delay { group: Some(group), ..delay })?;
            } else {
                self.attend(member.location, until, group)?;
            }
            let location = &self.definitions.locations[member.location.index()];
            if !location.is_master() {
                for bystander in bystanders(self.definitions, member.location) {
                    self.attend(bystander, until, Group::Bystanders(communicator))?;
                }
            }
        }
        Ok(())
    }

    /// Each member needs those before it.
    fn scan(&mut self, members: &[Member]) -> Result<()> {
        let mut latest = arrival(&members[0]);
        for member in &members[1..] {
            self.hold(member, Delay::new(WaitKind::WaitAtCollective, latest.0, latest.1))?;
            latest = latest.max(arrival(member));
        }
        Ok(())
    }

    /// Each member is taken to need the last one that arrived before it left.
    fn loose_collective(&mut self, members: &[Member], kind: WaitKind) -> Result<()> {
        let mut arrivals: Vec<_> = members.iter().map(arrival).collect();
        arrivals.sort_unstable();
        members.iter().try_for_each(|member| {
            let left = if member.is_blocking(self.definitions) { member.end } else { u64::MAX };
            // The member's own arrival is among these.
            let (until, cause) = arrivals[arrivals.partition_point(|&(begin, _)| begin <= left) - 1];
            self.hold(member, Delay::new(kind, until, cause))
        })
    }

    #[inline]
    fn hold(&mut self, member: &Member, delay: Delay) -> Result<()> {
        if member.is_blocking(self.definitions) {
            self.within_call(member.location, (member.begin, member.end), delay)
        } else if delay.until > member.end {
            self.cut(delay.cause, delay.until)?;
            self.collectives.push(member.location, member.ordinal, delay)
        } else {
            Ok(())
        }
    }
}

/// The master thread and the streams of a location's process, but for itself: those whose work it may idle for.
pub(in crate::waits) fn bystanders(definitions: &Definitions, of: LocationId) -> impl Iterator<Item = LocationId> {
    let process = &definitions.processes[definitions.rank_of(of) as usize];
    process.locations.clone().map(LocationId).filter(move |&id| {
        let location = &definitions.locations[id.index()];
        id != of && (location.is_master() || location.kind == LocationKind::Gpu)
    })
}
