//! Who meets whom in collectives. A group is the ranks that were seen to use a communicator, each on a seat.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, CollectiveOp, Definitions, Findings, Members, Position};

use crate::op::Part;

/// Stands for the communicator of the barrier that ends `MPI_Init`, which not every rank of a cut trace has.
pub(super) const INIT_BARRIER: u32 = u32::MAX;

/// How many of a rank's first collectives on a communicator are kept, to line it up with the other members.
const OPENING: usize = 8;

#[derive(Clone, Copy)]
struct Sighting {
    operation: CollectiveOp,
    synchronises: bool,
    begin: u64,
    end: u64,
}

/// One rank's collectives on one communicator.
#[derive(Default)]
pub(super) struct Usage {
    pub count: u64,
    opening: Vec<Sighting>,
}

impl Usage {
    /// Returns whether [`Usage::end_last`] should follow.
    #[inline]
    pub fn add(&mut self, part: &Part, begin: u64) -> bool {
        self.count += 1;
        let kept = self.opening.len() < OPENING;
        if kept {
            self.opening.push(Sighting {
                operation: part.operation,
                synchronises: part.synchronises(),
                begin,
                end: begin,
            });
        }
        kept
    }

    pub fn end_last(&mut self, end: u64) {
        if let Some(last) = self.opening.last_mut() {
            last.end = end;
        }
    }
}

/// A rank's use of a communicator, before groups are formed.
pub(super) struct Claim {
    pub communicator: u32,
    pub rank: u32,
    pub usage: Usage,
}

pub(crate) struct Seat {
    pub rank: u32,
    pub group: u32,
    /// The group's collectives that the rank takes part in: all of them, unless the trace is cut.
    pub instances: Range<u64>,
}

pub(crate) struct Group {
    /// In the order of their ranks within the communicator.
    pub seats: Range<u32>,
    /// Where the seats' instances start and end, each sorted. Empty if every seat has every instance.
    bounds: [Vec<u64>; 2],
}

impl Group {
    /// How many members come to an instance.
    #[inline]
    pub fn attendance(&self, instance: u64) -> usize {
        let [started, ended] = self.bounds.each_ref().map(|bounds| bounds.partition_point(|&at| at <= instance));
        if self.bounds[0].is_empty() { self.seats.len() } else { started - ended }
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    pub groups: Vec<Group>,
    pub seats: Vec<Seat>,
    /// Whether some member misses some collective.
    pub ragged: bool,
    /// By communicator and rank.
    seat_of: FxHashMap<(u32, u32), u32>,
}

impl Groups {
    /// `cut` says that the trace is known to begin in the middle of the run.
    pub(super) fn form(mut claims: Vec<Claim>, definitions: &Definitions, cut: bool, findings: &mut Findings) -> Self {
        let declared = |claim: &Claim| definitions.communicators.get(claim.communicator as usize);
        let alone = |claim: &Claim| declared(claim).is_some_and(|declared| declared.members == Members::EachAlone);
        claims.sort_unstable_by_key(|claim| (claim.communicator, claim.rank));
        let mut formed = Self::default();
        for members in claims.chunk_by_mut(|one, next| one.communicator == next.communicator && !alone(one)) {
            if let Some(declared) = declared(&members[0]).filter(|declared| !declared.ranks().is_sorted()) {
                let position: FxHashMap<u32, usize> = declared.ranks().zip(0..).collect();
                members.sort_by_key(|member| position.get(&member.rank));
            }
            let uneven = members.iter().any(|member| member.usage.count != members[0].usage.count);
            let orphans = if cut || uneven { leading_orphans(members) } else { None };
            let (instances, complete) = formed.add(members, &orphans.unwrap_or_else(|| vec![0; members.len()]));
            let Some(declared) = declared(&members[0]) else { continue };
            let incomplete = if members.len() < declared.ranks().count() { instances } else { instances - complete };
            findings.note_many(Code::IncompleteCollective, "", incomplete, Position::Trace);
            let detail = "collectives that lack members wait only for those that come";
            findings.note_many(Code::ApproximateReplay, detail, incomplete, Position::Trace);
            formed.ragged |= complete < instances;
        }
        formed
    }

    /// Returns how many instances the group has, and how many of them every seat attends.
    fn add(&mut self, members: &[Claim], orphans: &[u64]) -> (u64, u64) {
        let (group, first_seat) = (self.groups.len() as u32, self.seats.len());
        let first_common = orphans.iter().copied().max().unwrap_or(0);
        for (member, orphans) in members.iter().zip(orphans) {
            let first = first_common - orphans;
            self.seat_of.insert((member.communicator, member.rank), self.seats.len() as u32);
            self.seats.push(Seat { rank: member.rank, group, instances: first..first + member.usage.count });
        }
        let (mut starts, mut ends): (Vec<u64>, Vec<u64>) =
            self.seats[first_seat..].iter().map(|seat| (seat.instances.start, seat.instances.end)).unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        let (instances, complete) = (ends[ends.len() - 1], ends[0].saturating_sub(starts[starts.len() - 1]));
        let bounds = if complete == instances { Default::default() } else { [starts, ends] };
        self.groups.push(Group { seats: first_seat as u32..self.seats.len() as u32, bounds });
        (instances, complete)
    }

    /// The rank must have joined a collective on the communicator.
    #[inline]
    pub(super) fn seat_of(&self, communicator: u32, rank: u32) -> u32 {
        self.seat_of[&(communicator, rank)]
    }
}

/// For each member, how many of its collectives precede the first that all of them recorded. A cut falls inside a
/// collective for some ranks and before it for others, and counting from there would pair the wrong calls for ever.
fn leading_orphans(members: &[Claim]) -> Option<Vec<u64>> {
    let mut orphans = vec![0; members.len()];
    loop {
        let heads = members.iter().zip(&orphans).map(|(member, &skipped)| member.usage.opening.get(skipped as usize));
        let heads: Vec<&Sighting> = heads.collect::<Option<_>>()?;
        let last_begin = heads.iter().map(|head| head.begin).max()?;
        let first_over = heads.iter().min_by_key(|head| head.end)?.operation;
        let mixed = heads.iter().any(|head| head.operation != first_over);
        let is_orphan = |head: &Sighting| match mixed {
            true => head.operation == first_over,
            false => head.synchronises && head.end < last_begin,
        };
        if !heads.iter().any(|head| is_orphan(head)) {
            return Some(orphans);
        }
        orphans.iter_mut().zip(heads).for_each(|(skipped, head)| *skipped += u64::from(is_orphan(head)));
    }
}
