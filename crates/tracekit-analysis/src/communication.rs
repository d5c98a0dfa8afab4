//! The first scan of the analyses that need both messages and collectives.

use std::ops::Range;

use tracekit_core::collectives::{self, Grouper, Instances, Member};
use tracekit_core::matcher::{self, Ends, Matcher};
use tracekit_core::observer::{Observer, scan};
use tracekit_core::{
    Batch, CollectiveOp, CommId, Definitions, Findings, LocationId, Members, MpiCall, Result, Root, Task, Timeline,
};

pub(crate) struct Communication {
    pub(crate) ends: Ends,
    instances: Instances,
    /// By location, the times of its first and last event.
    pub(crate) lifetimes: Vec<Option<(u64, u64)>>,
    /// What was irregular about requests.
    pub(crate) findings: Findings,
}

impl Communication {
    /// Reads the timeline once, and lets another observer watch.
    pub(crate) fn record<O: Observer>(
        timeline: &Timeline,
        other: impl Fn(&Task) -> O + Sync,
    ) -> Result<(Self, Vec<O::Output>)> {
        let (matcher, grouper) = (Matcher::new(timeline), Grouper::new(timeline));
        let observer = |task: &Task| {
            let (messages, collectives) = (matcher.recorder(task), grouper.recorder(task));
            (Recorders { messages, collectives, lifetimes: Vec::new() }, other(task))
        };
        let (recorded, outputs): (Vec<_>, _) = scan(timeline, "reading", |_| true, observer)?.into_iter().unzip();
        let (lifetimes, findings): (Vec<_>, Vec<_>) = recorded.into_iter().unzip();
        let (ends, instances) = (matcher.finish()?, grouper.finish()?);
        Ok((Self { ends, instances, lifetimes: lifetimes.concat(), findings: findings.into_iter().collect() }, outputs))
    }

    /// Visits the collectives of consecutive communicators, and returns what was irregular.
    ///
    /// As in the replay, the call decides: what Score-P records inside `MPI_Init` or `MPI_Comm_split` is left out.
    pub(crate) fn for_each_collective(
        &self,
        definitions: &Definitions,
        communicators: Range<usize>,
        mut visit: impl FnMut(&[Member], Flow) -> Result<()>,
    ) -> Result<Findings> {
        let (mut members, mut findings) = (Vec::new(), Findings::default());
        for communicator in communicators {
            let id = CommId(communicator as u32);
            if self.instances.parts(id) == 0 {
                continue;
            }
            let is_inter = matches!(definitions.communicators[communicator].members, Members::Inter(..));
            let mut reader = self.instances.on(id);
            while reader.next_instance(&mut members)? {
                members.retain(|member| {
                    let call = member.call.and_then(|region| definitions.mpi_call(region));
                    matches!(call, Some(MpiCall::Collective(_) | MpiCall::NonBlockingCollective(_)))
                });
                if members.len() > 1 {
                    visit(&members, if is_inter { Flow::Unknown } else { Flow::of(definitions, &members) })?;
                }
            }
            findings.merge(reader.findings);
        }
        Ok(findings)
    }
}

/// Which members of a collective cannot finish before which others have begun.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    AllToAll,
    /// From the member at this index.
    FromRoot(usize),
    ToRoot(usize),
    /// It depends on what the trace does not record, such as a topology or the sizes for each peer.
    Unknown,
}

impl Flow {
    fn of(definitions: &Definitions, members: &[Member]) -> Self {
        use CollectiveOp::{Allgather, Allreduce, Alltoall, Barrier, ReduceScatterBlock};
        let operation = members[0].collective.operation;
        if members.iter().any(|member| member.collective.operation != operation) {
            return Self::Unknown;
        }
        let is_root = |member: &Member| member.collective.root == Root::Rank(definitions.rank_of(member.location));
        match (operation, members.iter().position(is_root)) {
            (Barrier | Allreduce | Allgather | Alltoall | ReduceScatterBlock, _) => Self::AllToAll,
            (_, Some(root)) if operation.is_one_to_all() => Self::FromRoot(root),
            (_, Some(root)) if operation.is_all_to_one() => Self::ToRoot(root),
            _ => Self::Unknown,
        }
    }
}

pub(crate) fn is_blocking(definitions: &Definitions, member: &Member) -> bool {
    matches!(member.call.and_then(|region| definitions.mpi_call(region)), Some(MpiCall::Collective(_)))
}

/// Whether the calls must have obeyed their [`Flow`]. MPI lets one that moves no data return at once.
pub(crate) fn is_binding(definitions: &Definitions, members: &[Member]) -> bool {
    let moves_data = |member: &Member| member.collective.sent > 0 || member.collective.received > 0;
    members.iter().all(|member| is_blocking(definitions, member))
        && (members[0].collective.operation == CollectiveOp::Barrier || members.iter().all(moves_data))
}

struct Recorders<'a> {
    messages: matcher::Recorder<'a>,
    collectives: collectives::Recorder<'a>,
    lifetimes: Vec<Option<(u64, u64)>>,
}

impl Observer for Recorders<'_> {
    type Output = (Vec<Option<(u64, u64)>>, Findings);

    fn begin_location(&mut self, location: LocationId) {
        self.messages.begin_location(location);
        self.collectives.begin_location(location);
        self.lifetimes.push(None);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let mut latest = 0;
        for event in batch.iter() {
            latest = event.time;
            self.messages.observe(&event)?;
            self.collectives.observe(&event)?;
        }
        if let (Some(first), Some(lifetime)) = (batch.iter().next(), self.lifetimes.last_mut()) {
            lifetime.get_or_insert((first.time, latest)).1 = latest;
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        self.collectives.finish()?;
        Ok((self.lifetimes, self.messages.finish()?))
    }
}
