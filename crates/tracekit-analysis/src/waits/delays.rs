//! From messages and collectives to what may have held up each location.

use tracekit_core::collectives::Member;
use tracekit_core::matcher::{Message, Outcome};
use tracekit_core::spool::raw::{self, Sorted, Spool, Writer};
use tracekit_core::{Code, Definitions, Findings, LocationId, MpiCall, Position, Result, Timeline, ordered};

use super::WaitKind;
use crate::communication::{Communication, Flow, is_binding, is_blocking};

/// An operation could not complete before `until`, when the location `cause` arrived.
#[derive(Clone, Copy)]
pub(super) struct Delay {
    pub(super) until: u64,
    pub(super) kind: WaitKind,
    pub(super) cause: LocationId,
    /// The receive began after the send, so only a probe before it can have waited.
    pub(super) probe_only: bool,
}

impl Delay {
    fn new(kind: WaitKind, until: u64, cause: LocationId) -> Self {
        Self { until, kind, cause, probe_only: false }
    }

    fn pack(self, key: u64) -> [u64; 3] {
        [key, raw::header((self.kind as u8) << 1 | u8::from(self.probe_only), 3, self.cause.0), self.until]
    }

    pub(super) fn unpack(record: &[u64]) -> Self {
        let (flags, cause) = (raw::kind(record[1]), LocationId(raw::small(record[1])));
        Self { until: record[2], kind: WaitKind::ALL[usize::from(flags >> 1)], cause, probe_only: flags & 1 != 0 }
    }
}

/// Three collections of delays by location. They differ in how a delay finds its call.
pub(super) struct Lanes<T> {
    /// Keyed by `until`, which lies within the call.
    pub(super) calls: T,
    /// Of non-blocking sends, keyed by their ordinal. Only a scan shows which call completes them.
    pub(super) sends: T,
    /// The same for non-blocking collectives.
    pub(super) collectives: T,
}

impl<T> Lanes<T> {
    pub(super) fn map<'a, U>(&'a self, convert: impl Fn(&'a T) -> U) -> Lanes<U> {
        Lanes { calls: convert(&self.calls), sends: convert(&self.sends), collectives: convert(&self.collectives) }
    }

    fn try_map<U>(self, convert: impl Fn(T) -> Result<U>) -> Result<Lanes<U>> {
        Ok(Lanes { calls: convert(self.calls)?, sends: convert(self.sends)?, collectives: convert(self.collectives)? })
    }
}

pub(crate) struct Delays {
    pub(super) lanes: Lanes<Sorted>,
    pub(crate) lifetimes: Vec<Option<(u64, u64)>>,
    pub(super) findings: Findings,
}

impl Delays {
    /// Also lets `tally` see every outcome of the join, with one `T` for each range of receivers.
    pub(crate) fn find<T: Default + Send>(
        timeline: &Timeline,
        communication: Communication,
        tally: impl Fn(&mut T, &Outcome) + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let definitions = timeline.definitions();
        let spool = || Spool::new(timeline.context(), definitions.locations.len());
        let spools = Lanes { calls: spool(), sends: spool(), collectives: spool() };
        let has_probes = definitions.regions.iter().any(|region| region.mpi() == Some(MpiCall::Probe));
        let finder = |order: usize| Finder {
            definitions,
            has_probes,
            writers: spools.map(|spool| spool.writer(order as u64)),
            arrivals: Vec::new(),
            findings: Findings::default(),
        };

        let joined = communication.ends.map_receivers(|receivers| {
            let (mut finder, mut total) = (finder(receivers.start as usize), T::default());
            let findings = communication.ends.for_each(receivers, |outcome| {
                tally(&mut total, &outcome);
                if let Outcome::Matched(message) = &outcome { finder.message(message) } else { Ok(()) }
            })?;
            Ok((total, finder.finish(findings)?))
        })?;
        let grouped = ordered::map(&ordered::ranges(definitions.communicators.len()), |communicators| {
            let mut finder = finder(definitions.processes.len() + communicators.start);
            let visit = |members: &[Member], flow| finder.collective(members, flow);
            let findings = communication.for_each_collective(definitions, communicators.clone(), visit)?;
            finder.finish(findings)
        })?;

        let (totals, joined): (_, Vec<_>) = joined.into_iter().unzip();
        let findings = joined.into_iter().chain(grouped).chain([communication.findings]).collect();
        Ok((Self { lanes: spools.try_map(Spool::finish)?, lifetimes: communication.lifetimes, findings }, totals))
    }
}

struct Finder<'a> {
    definitions: &'a Definitions,
    has_probes: bool,
    writers: Lanes<Writer<'a>>,
    arrivals: Vec<(u64, LocationId)>,
    findings: Findings,
}

impl Finder<'_> {
    #[inline]
    fn message(&mut self, &Message { send, receive, .. }: &Message) -> Result<()> {
        let late_sender = Delay::new(WaitKind::LateSender, send.begin, send.location);
        if send.begin > receive.begin {
            return self.within_call(receive.location, (receive.begin, receive.end), late_sender);
        }
        if receive.posted < send.begin {
            return Ok(());
        }
        if self.has_probes {
            let probe = Delay { probe_only: true, ..late_sender };
            self.writers.calls.push(receive.location.index(), &probe.pack(probe.until))?;
        }
        let late_receiver = Delay::new(WaitKind::LateReceiver, receive.posted, receive.location);
        match send.call.and_then(|region| self.definitions.mpi_call(region)) {
            Some(MpiCall::Isend | MpiCall::Start) => {
                self.writers.sends.push(send.location.index(), &late_receiver.pack(send.ordinal))
            }
            // A send that returns before its receive is posted was eager.
            Some(MpiCall::Send | MpiCall::Sendrecv) if receive.posted <= send.end => {
                self.within_call(send.location, (send.begin, send.end), late_receiver)
            }
            _ => Ok(()),
        }
    }

    fn collective(&mut self, members: &[Member], flow: Flow) -> Result<()> {
        let arrival = |member: &Member| (member.begin, member.location);
        let last = members.iter().map(arrival).max().unwrap_or_default();
        let (kind, (until, cause), held) = match flow {
            Flow::AllToAll => (WaitKind::WaitAtCollective, last, members),
            Flow::FromRoot(root) => (WaitKind::LateBroadcast, arrival(&members[root]), members),
            Flow::ToRoot(root) => (WaitKind::EarlyReduce, last, &members[root..=root]),
            Flow::Unknown => return self.loose_collective(members, last),
        };
        if let Some(early) = held.iter().find(|member| member.end < until)
            && is_binding(self.definitions, members)
        {
            let detail = "a collective ends before a member that it needs has begun";
            self.findings.note(Code::ReceiveBeforeSend, detail, Position::Event(early.location, early.end));
        }
        held.iter().try_for_each(|member| self.hold(member, Delay::new(kind, until, cause)))
    }

    /// Each member is taken to need the last one that arrived before it left.
    fn loose_collective(&mut self, members: &[Member], last: (u64, LocationId)) -> Result<()> {
        self.arrivals.clear();
        self.arrivals.extend(members.iter().map(|member| (member.begin, member.location)));
        self.arrivals.sort_unstable();
        members.iter().try_for_each(|member| {
            let (until, cause) = if is_blocking(self.definitions, member) {
                // The member's own arrival is among these.
                self.arrivals[self.arrivals.partition_point(|&(begin, _)| begin <= member.end) - 1]
            } else {
                last
            };
            self.hold(member, Delay::new(WaitKind::WaitAtCollective, until, cause))
        })
    }

    fn hold(&mut self, member: &Member, delay: Delay) -> Result<()> {
        if is_blocking(self.definitions, member) {
            self.within_call(member.location, (member.begin, member.end), delay)
        } else if delay.until > member.end {
            self.writers.collectives.push(member.location.index(), &delay.pack(member.ordinal))
        } else {
            Ok(())
        }
    }

    /// With skewed clocks a delay can outlast its call, and is cut short.
    #[inline]
    fn within_call(&mut self, location: LocationId, (begin, end): (u64, u64), delay: Delay) -> Result<()> {
        let until = delay.until.min(end);
        if until > begin {
            self.writers.calls.push(location.index(), &Delay { until, ..delay }.pack(until))
        } else {
            Ok(())
        }
    }

    fn finish(mut self, findings: Findings) -> Result<Findings> {
        self.writers.try_map(Writer::finish)?;
        self.findings.merge(findings);
        Ok(self.findings)
    }
}
