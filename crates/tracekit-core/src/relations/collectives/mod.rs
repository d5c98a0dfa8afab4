//! Groups the parts of collective operations: a rank's n-th in a [`Scope`] meets the n-th of its other ranks.

mod align;
mod flow;
mod member;
mod number;
mod record;
mod roots;

use std::ops::Range;
use std::sync::Arc;

use align::{OPENING, Queues};
pub use flow::Flow;
use member::Numbered;
pub use member::{Member, Scope};
pub(crate) use number::Numbering;
use number::Tally;
pub(crate) use record::Recorder;
pub use roots::{LocationRoots, Roots};
use rustc_hash::FxHashMap;

use crate::spool::{Reader, Sorted};
use crate::{Code, CommId, Definitions, Findings, Members, Position, Result, Root, Timeline, ordered};

/// Every collective of a trace, by scope. Clones are cheap.
#[derive(Clone)]
pub struct Instances {
    timeline: Timeline,
    sorted: Sorted<Numbered>,
    tallies: Arc<[Tally]>,
}

impl Instances {
    /// The instances on one communicator, in order.
    pub fn on(&self, communicator: CommId) -> InstanceReader {
        self.reader(communicator.index())
    }

    /// How many parts, of all instances together, lie on a communicator.
    pub fn parts(&self, communicator: CommId) -> u64 {
        self.tallies[communicator.index()].parts()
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
