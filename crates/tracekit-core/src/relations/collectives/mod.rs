//! Groups the parts of collective operations: a rank's n-th in a [`Scope`] meets the n-th of its other ranks.

mod align;
mod flow;
mod member;
mod record;
mod roots;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use align::{OPENING, Queues};
pub use flow::Flow;
use member::Numbered;
pub use member::{Member, Scope};
pub(crate) use record::Recorder;
pub use roots::{LocationRoots, Roots};
use rustc_hash::FxHashMap;

use crate::spool::{Reader, Sorted, Spool};
use crate::walker::Lifetime;
use crate::{Code, CommId, Definitions, Findings, LocationId, Members, Position, Result, Root, Timeline, ordered};

/// Every collective of a trace, by scope. Clones are cheap.
#[derive(Clone)]
pub struct Instances {
    timeline: Timeline,
    sorted: Sorted<Numbered>,
    tallies: Arc<[Tally]>,
}

/// What the ranks did in one scope.
#[derive(Default)]
struct Tally {
    parts: AtomicU64,
    ranks: AtomicU64,
    most_parts_of_a_rank: AtomicU64,
    /// How many parts began with their location, as a call does that a cut has clipped.
    clipped: AtomicU64,
}

impl Tally {
    fn may_be_misaligned(&self) -> bool {
        let parts_if_even = self.most_parts_of_a_rank.load(Relaxed) * self.ranks.load(Relaxed);
        self.parts.load(Relaxed) != parts_if_even || self.clipped.load(Relaxed) > 0
    }
}

impl Instances {
    /// Any thread of a process may take its turn, so numbering needs each process's members in time order.
    pub(crate) fn number(timeline: &Timeline, by_rank: Sorted<Member>, lifetimes: &[Option<Lifetime>]) -> Result<Self> {
        let definitions = timeline.definitions();
        let tallies: Arc<[Tally]> = (0..Scope::count(definitions)).map(|_| Tally::default()).collect();
        let by_scope = Spool::new(timeline.context(), tallies.len());
        ordered::map(&ordered::ranges(by_rank.partitions()), |ranks| {
            let mut writer = by_scope.writer(ranks.start as u64);
            let mut counts = FxHashMap::<usize, u64>::default();
            for rank in ranks.clone() {
                by_rank.for_each(rank, |member| {
                    let scope = member.scope.index(definitions);
                    let count = counts.entry(scope).or_default();
                    let sequence = std::mem::replace(count, *count + 1);
                    if sequence == 0 && is_clipped(definitions, &member, lifetimes) {
                        tallies[scope].clipped.fetch_add(1, Relaxed);
                    }
                    writer.push(scope, &Numbered { sequence, member })
                })?;
                for (scope, count) in counts.drain() {
                    tallies[scope].parts.fetch_add(count, Relaxed);
                    tallies[scope].ranks.fetch_add(1, Relaxed);
                    tallies[scope].most_parts_of_a_rank.fetch_max(count, Relaxed);
                }
            }
            writer.finish()
        })?;
        drop(by_rank);
        Ok(Self { timeline: timeline.clone(), sorted: by_scope.finish()?, tallies })
    }

    /// The instances on one communicator, in order.
    pub fn on(&self, communicator: CommId) -> InstanceReader {
        self.reader(communicator.index())
    }

    /// How many parts, of all instances together, lie on a communicator.
    pub fn parts(&self, communicator: CommId) -> u64 {
        self.tallies[communicator.index()].parts.load(Relaxed)
    }

    /// Runs `work` on ranges of scopes in parallel, and returns the results in order. The ranges depend on the number
    /// of threads.
    pub fn map_scopes<T: Send>(&self, work: impl Fn(Range<usize>) -> Result<T> + Sync) -> Result<Vec<T>> {
        ordered::map(&ordered::ranges(self.tallies.len()), |scopes| work(scopes.clone()))
    }

    /// Visits every instance of consecutive scopes, and returns what was irregular.
    pub fn for_each(
        &self,
        scopes: Range<usize>,
        mut visit: impl FnMut(&mut Vec<Member>) -> Result<()>,
    ) -> Result<Findings> {
        let (mut members, mut findings) = (Vec::new(), Findings::default());
        for scope in scopes.filter(|&scope| !self.sorted.is_empty(scope)) {
            let mut reader = self.reader(scope);
            while reader.next_instance(&mut members)? {
                visit(&mut members)?;
            }
            findings.merge(reader.findings);
        }
        Ok(findings)
    }

    /// As [`Instances::for_each`], for the instances in which ranks wait for each other, with who needs whom. It also
    /// finds where the clocks contradict that.
    ///
    /// The call decides: what Score-P records inside `MPI_Init` or `MPI_Comm_split` is left out.
    pub fn for_each_meeting(
        &self,
        scopes: Range<usize>,
        mut visit: impl FnMut(&[Member], Flow) -> Result<()>,
    ) -> Result<Findings> {
        let definitions = self.timeline.definitions();
        let mut contradictions = Findings::default();
        let mut findings = self.for_each(scopes, |members| {
            members.retain(|member| member.is_own_call(definitions));
            if members.len() < 2 {
                return Ok(());
            }
            let flow = Flow::of(definitions, members);
            if flow == Flow::Prefix {
                sort_as_in_communicator(definitions, members);
            }
            if let Some(early) = flow.contradiction(definitions, members) {
                let detail = "a collective ends before a member that it needs has begun";
                contradictions.note(Code::ReceiveBeforeSend, detail, Position::Event(early.location, early.end));
            }
            visit(members, flow)
        })?;
        findings.merge(contradictions);
        Ok(findings)
    }

    fn reader(&self, index: usize) -> InstanceReader {
        let definitions = self.timeline.definitions();
        let scope = Scope::at(index, definitions);
        let communicator = &definitions.communicators[scope.communicator(definitions).index()];
        let is_alone = communicator.members == Members::EachAlone;
        let selected = communicator.ranks().filter(|&rank| definitions.processes[rank as usize].selected);
        InstanceReader {
            timeline: self.timeline.clone(),
            reader: self.sorted.reader(index),
            is_alone,
            // A window that the trace does not name may be any communicator's.
            expected: if scope == Scope::Window(None) { 0 } else { selected.count() },
            must_align: !is_alone && self.tallies[index].may_be_misaligned(),
            queues: None,
            findings: Findings::default(),
        }
    }
}

/// A collective is often the first event of a stream or a worker, so there its master thread must not precede it either.
fn is_clipped(definitions: &Definitions, member: &Member, lifetimes: &[Option<Lifetime>]) -> bool {
    let first =
        |location: LocationId| lifetimes.get(location.index()).copied().flatten().map(|lifetime| lifetime.first);
    let master = definitions.processes[definitions.rank_of(member.location) as usize].master();
    first(member.location) == Some(member.begin) && first(master).is_none_or(|time| time >= member.begin)
}

/// Puts the members of one instance in the order of their ranks in its communicator.
pub fn sort_as_in_communicator(definitions: &Definitions, members: &mut [Member]) {
    let communicator = &definitions.communicators[members[0].collective.communicator.index()];
    if !communicator.ranks().is_sorted() {
        let positions: FxHashMap<u32, usize> = communicator.ranks().zip(0..).collect();
        members.sort_by_key(|member| positions.get(&definitions.rank_of(member.location)));
    }
}

pub struct InstanceReader {
    timeline: Timeline,
    reader: Reader<Numbered>,
    is_alone: bool,
    expected: usize,
    must_align: bool,
    /// `None` while the ranks' n-th members simply belong together.
    queues: Option<Queues>,
    /// Instances that lack members, so far.
    pub findings: Findings,
}

impl InstanceReader {
    /// Replaces `members` with those of the next instance, by world rank. Returns false at the end.
    pub fn next_instance(&mut self, members: &mut Vec<Member>) -> Result<bool> {
        members.clear();
        if std::mem::take(&mut self.must_align) {
            self.align(members)?;
        }
        self.read_same_sequence(members)?;
        if let Some(queues) = &mut self.queues {
            queues.add(self.timeline.definitions(), members);
            queues.take_instance(members);
        }
        let Some(&first) = members.first() else { return Ok(false) };
        let named = members.iter().map(|member| member.collective.root).find(|root| matches!(root, Root::Rank(_)));
        for member in members.iter_mut().filter(|member| member.collective.root == Root::Elsewhere) {
            member.collective.root = named.unwrap_or(Root::None);
        }
        if members.len() < self.expected {
            let detail = self.name_absentee(members);
            self.findings.note(Code::IncompleteCollective, &detail, Position::Event(first.location, first.begin));
        }
        Ok(true)
    }

    fn read_same_sequence(&mut self, members: &mut Vec<Member>) -> Result<()> {
        let Some(first) = self.reader.next_record()? else { return Ok(()) };
        members.push(first.member);
        while let Some(next) = self.reader.next_if(|sequence| !self.is_alone && sequence == first.sequence)? {
            members.push(next.member);
        }
        Ok(())
    }

    fn align(&mut self, space: &mut Vec<Member>) -> Result<()> {
        let mut queues = Queues::default();
        for _ in 0..OPENING {
            self.read_same_sequence(space)?;
            queues.add(self.timeline.definitions(), space);
        }
        queues.align(self.timeline.definitions());
        self.queues = Some(queues);
        Ok(())
    }

    fn name_absentee(&self, members: &[Member]) -> String {
        let definitions = self.timeline.definitions();
        let communicator = &definitions.communicators[members[0].collective.communicator.index()];
        let came =
            |rank: &u32| members.binary_search_by_key(rank, |member| definitions.rank_of(member.location)).is_ok();
        let absentee = communicator.ranks().find(|rank| definitions.processes[*rank as usize].selected && !came(rank));
        absentee.map_or_else(String::new, |rank| format!("rank {rank} is absent"))
    }
}
