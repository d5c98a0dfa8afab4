//! Gives each member its number among its rank's collectives in the same scope.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::member::Numbered;
use super::{Instances, Member, Scope};
use crate::spool::{Spool, Writer};
use crate::walker::Lifetime;
use crate::{Definitions, LocationId, Result, Timeline, ordered};

/// What the ranks did in one scope.
#[derive(Default)]
pub(super) struct Tally {
    parts: AtomicU64,
    ranks: AtomicU64,
    most_parts_of_a_rank: AtomicU64,
    /// How many parts began with their location, as a call does that a cut has clipped.
    clipped: AtomicU64,
}

impl Tally {
    pub(super) fn parts(&self) -> u64 {
        self.parts.load(Relaxed)
    }

    pub(super) fn may_be_misaligned(&self) -> bool {
        let parts_if_even = self.most_parts_of_a_rank.load(Relaxed) * self.ranks.load(Relaxed);
        self.parts() != parts_if_even || self.clipped.load(Relaxed) > 0
    }
}

/// The members of a scan.
pub(crate) struct Numbering {
    by_scope: Spool<Numbered>,
    tallies: Arc<[Tally]>,
    /// Any thread of a process may take its turn, so its members must be put in time order first. Where each process
    /// has one location they already are, which spares them this spool.
    by_rank: Option<Spool<Member>>,
}

impl Numbering {
    pub(crate) fn new(timeline: &Timeline) -> Self {
        let definitions = timeline.definitions();
        let has_threads = definitions.locations.len() > definitions.processes.len();
        Self {
            by_scope: Spool::new(timeline.context(), Scope::count(definitions)),
            tallies: (0..Scope::count(definitions)).map(|_| Tally::default()).collect(),
            by_rank: has_threads.then(|| Spool::new(timeline.context(), definitions.processes.len())),
        }
    }

    /// `order` is as for [`Spool::writer`].
    pub(crate) fn writer<'a>(&'a self, definitions: &'a Definitions, order: u64) -> MemberWriter<'a> {
        match &self.by_rank {
            Some(by_rank) => MemberWriter::ByRank(by_rank.writer(order)),
            None => MemberWriter::Numbered(self.counter(definitions, order)),
        }
    }

    fn counter<'a>(&'a self, definitions: &'a Definitions, order: u64) -> Counter<'a> {
        Counter {
            definitions,
            tallies: &self.tallies,
            writer: self.by_scope.writer(order),
            counts: FxHashMap::default(),
        }
    }

    /// `lifetimes` is by location.
    pub(crate) fn finish(mut self, timeline: &Timeline, lifetimes: &[Option<Lifetime>]) -> Result<Instances> {
        if let Some(by_rank) = self.by_rank.take() {
            let definitions = timeline.definitions();
            let by_rank = by_rank.finish()?;
            ordered::map(&ordered::ranges(by_rank.partitions()), |ranks| {
                let mut counter = self.counter(definitions, ranks.start as u64);
                for rank in ranks.clone() {
                    by_rank.for_each(rank, |member| {
                        counter.push(member, || is_clipped(definitions, &member, lifetimes))
                    })?;
                    counter.end_rank();
                }
                counter.writer.finish()
            })?;
        }
        Ok(Instances { timeline: timeline.clone(), sorted: self.by_scope.finish()?, tallies: self.tallies })
    }
}

/// A collective is often the first event of a stream or a worker, so there its master thread must not precede it either.
fn is_clipped(definitions: &Definitions, member: &Member, lifetimes: &[Option<Lifetime>]) -> bool {
    let first =
        |location: LocationId| lifetimes.get(location.index()).copied().flatten().map(|lifetime| lifetime.first);
    let master = definitions.processes[definitions.rank_of(member.location) as usize].master();
    first(member.location) == Some(member.begin) && first(master).is_none_or(|time| time >= member.begin)
}

/// Takes the members of one location after another.
pub(crate) enum MemberWriter<'a> {
    ByRank(Writer<'a, Member>),
    Numbered(Counter<'a>),
}

impl MemberWriter<'_> {
    /// `lifetime` is that of the member's location so far.
    #[inline(always)]
    pub(super) fn push(&mut self, rank: usize, member: Member, lifetime: Option<Lifetime>) -> Result<()> {
        match self {
            Self::ByRank(writer) => writer.push(rank, &member),
            Self::Numbered(counter) => counter.push(member, || lifetime.is_some_and(|it| it.first == member.begin)),
        }
    }

    pub(super) fn end_location(&mut self) {
        if let Self::Numbered(counter) = self {
            counter.end_rank();
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        match self {
            Self::ByRank(writer) => writer.finish(),
            Self::Numbered(counter) => counter.writer.finish(),
        }
    }
}

/// Numbers the members of one rank after another, each in time order.
pub(crate) struct Counter<'a> {
    definitions: &'a Definitions,
    tallies: &'a [Tally],
    writer: Writer<'a, Numbered>,
    /// By scope, how many this rank has had.
    counts: FxHashMap<usize, u64>,
}

impl Counter<'_> {
    #[inline(always)]
    fn push(&mut self, member: Member, is_clipped: impl FnOnce() -> bool) -> Result<()> {
        let scope = member.scope.index(self.definitions);
        let count = self.counts.entry(scope).or_default();
        let sequence = std::mem::replace(count, *count + 1);
        if sequence == 0 && is_clipped() {
            self.tallies[scope].clipped.fetch_add(1, Relaxed);
        }
        self.writer.push(scope, &Numbered { sequence, member })
    }

    fn end_rank(&mut self) {
        for (scope, count) in self.counts.drain() {
            self.tallies[scope].parts.fetch_add(count, Relaxed);
            self.tallies[scope].ranks.fetch_add(1, Relaxed);
            self.tallies[scope].most_parts_of_a_rank.fetch_max(count, Relaxed);
        }
    }
}
