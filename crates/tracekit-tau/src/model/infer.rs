//! What can be concluded about communicators, roots and requests, none of which TAU records.
//!
//! The trace is decoded once as if every collective call were on the world communicator. An operation keeps that
//! reading only if nothing in the trace contradicts it.

use std::hash::{DefaultHasher, Hasher};

use tracekit_core::spool::{Fields, Record, Sorted, Spool, Words, Writer};
use tracekit_core::walker::{Step, Visitor, Walker, walk};
use tracekit_core::{
    Code, CollectiveOp, Context, EventKind, Findings, LocationId, MpiCall, Position, Region, Result, Root, Timeline,
    ordered,
};

/// Blocking and non-blocking.
const OPERATIONS: usize = CollectiveOp::ALL.len() * 2;

/// The calls that make a communicator of other members than its parent, by [`MpiCall::stem`].
const SPLITTING_CALLS: [&str; 12] = [
    "comm_split",
    "comm_split_type",
    "comm_create",
    "comm_create_group",
    "comm_create_from_group",
    "cart_sub",
    "intercomm_create",
    "intercomm_merge",
    "comm_spawn",
    "comm_spawn_multiple",
    "comm_connect",
    "comm_accept",
];

/// The calls of one collective function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operation {
    pub kind: CollectiveOp,
    pub is_blocking: bool,
}

impl Operation {
    #[inline]
    pub fn of(call: MpiCall) -> Option<Self> {
        match call {
            MpiCall::Collective(kind) => Some(Self { kind, is_blocking: true }),
            MpiCall::NonBlockingCollective(kind) => Some(Self { kind, is_blocking: false }),
            _ => None,
        }
    }

    /// In the order of [`Operation::index`].
    pub fn all() -> impl Iterator<Item = Self> {
        CollectiveOp::ALL.iter().flat_map(|&kind| [false, true].map(|is_blocking| Self { kind, is_blocking }))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.kind as usize * 2 + usize::from(self.is_blocking)
    }

    /// Whether TAU records a size on the root alone, which gives the root away.
    pub fn has_size_on_root_only(self) -> bool {
        matches!(self.kind, CollectiveOp::Gather | CollectiveOp::Gatherv | CollectiveOp::Scatterv)
    }

    fn name(self) -> String {
        format!("{}{}", if self.is_blocking { "" } else { "non-blocking " }, self.kind.name())
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Verdict {
    /// The calls stay plain calls.
    Unknown,
    World,
    WorldWithRoots,
}

/// By default, nothing is inferred about collectives.
#[derive(Default)]
pub(super) struct Inferences {
    /// By operation.
    verdicts: Vec<Verdict>,
    /// By location, how many posted receives have no receive record.
    never_completed: Vec<u64>,
    pub findings: Findings,
}

impl Inferences {
    /// The reading that [`Inferences::test`] examines.
    pub fn unchecked() -> Self {
        let verdict = |it: Operation| if it.has_size_on_root_only() { Verdict::WorldWithRoots } else { Verdict::World };
        Self { verdicts: Operation::all().map(verdict).collect(), ..Self::default() }
    }

    #[inline]
    pub fn verdict(&self, operation: Operation) -> Verdict {
        self.verdicts.get(operation.index()).copied().unwrap_or(Verdict::Unknown)
    }

    pub fn has_roots(&self) -> bool {
        self.verdicts.contains(&Verdict::WorldWithRoots)
    }

    pub fn never_completed(&self, location: LocationId) -> u64 {
        self.never_completed.get(location.index()).copied().unwrap_or(0)
    }

    /// Keeps what holds of a timeline that was decoded with [`Inferences::unchecked`], and says so in findings.
    pub fn test(timeline: &Timeline) -> Result<Self> {
        let survey = Survey::of(timeline)?;
        let mut inferences = Self::default();
        inferences.judge_collectives(&survey, timeline)?;
        inferences.never_completed = survey.tallies.iter().map(|tally| tally.posts - tally.paired).collect();
        let mut assume = |what, count: fn(&Tally) -> u64| {
            inferences.findings.note_many(
                Code::Assumption,
                what,
                survey.tallies.iter().map(count).sum(),
                Position::Trace,
            );
        };
        assume("non-blocking receives complete in the order they were posted", |tally| tally.paired);
        assume("posted receives with no receive record were cancelled or had no peer", |tally| {
            tally.posts - tally.paired
        });
        assume("messages with equal ranks and tags are on one communicator", |tally| tally.sends);
        Ok(inferences)
    }

    fn judge_collectives(&mut self, survey: &Survey, timeline: &Timeline) -> Result<()> {
        let objections = survey.objections(timeline)?;
        let ranks = timeline.definitions().selected_ranks().count() as u64;
        for (operation, objection) in Operation::all().zip(objections) {
            let (calls, roots) = survey.totals[operation.index()];
            let verdict = match objection {
                Some(_) => Verdict::Unknown,
                None if calls == 0 => Verdict::Unknown,
                None if roots * ranks == calls => Verdict::WorldWithRoots,
                None => Verdict::World,
            };
            let conclusion = match (objection, verdict) {
                (Some(why), _) => format!("stays a plain call, because {why}"),
                (_, Verdict::WorldWithRoots) => {
                    "is on MPI_COMM_WORLD, rooted at the rank that records its size".to_owned()
                }
                _ if operation.kind.has_root() => "is on MPI_COMM_WORLD, with an unknown root".to_owned(),
                _ => "is on MPI_COMM_WORLD".to_owned(),
            };
            self.findings.note_many(
                Code::Assumption,
                &format!("{} {conclusion}", operation.name()),
                calls,
                Position::Trace,
            );
            self.verdicts.push(verdict);
        }
        Ok(())
    }
}

/// Counts for one location.
#[derive(Default)]
struct Tally {
    sends: u64,
    posts: u64,
    /// Receives that complete a post.
    paired: u64,
    collectives: u64,
    splits_communicators: bool,
}

/// One rank's call of a collective function.
#[derive(Clone, Copy)]
struct Call {
    /// Among the calls of its location, or of its operation there.
    number: u64,
    /// See [`Operation::index`].
    operation: usize,
    is_root: bool,
    begin: u64,
    end: u64,
}

impl Record for Call {
    fn pack(&self, words: &mut Words) {
        let (kind, small) = (self.operation as u8, self.is_root.into());
        Fields { key: self.number, kind, small, words: [self.begin, self.end] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [begin, end] } = Fields::read(record);
        Self { number: key, operation: kind.into(), is_root: small != 0, begin, end }
    }
}

/// Counts what one task's locations do, and spools their collective calls.
struct Surveyor<'a> {
    /// By region.
    is_splitting: &'a [bool],
    calls: Writer<'a, Call>,
    current: Tally,
    tallies: Vec<Tally>,
}

impl Visitor for Surveyor<'_> {
    type Output = Vec<Tally>;

    fn begin_location(&mut self, _: LocationId) {}

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let tally = &mut self.current;
        match step.kind {
            EventKind::Enter(region) => tally.splits_communicators |= self.is_splitting[region.index()],
            EventKind::Send(_) => tally.sends += 1,
            EventKind::ReceivePosted(_) => tally.posts += 1,
            EventKind::Receive(transfer) => tally.paired += u64::from(transfer.request.is_some()),
            EventKind::Collective(collective) => {
                let stack = walker.stack();
                let Some(operation) = stack.mpi_call().and_then(Operation::of) else { return Ok(()) };
                let call = Call {
                    number: step.ordinal,
                    operation: operation.index(),
                    is_root: matches!(collective.root, Root::Rank(_)),
                    begin: stack.communicating_call().map_or(step.time, |call| call.begin),
                    end: step.time,
                };
                tally.collectives += 1;
                self.calls.push(walker.location().index(), &call)?;
            }
            // The rest says nothing about communicators or requests.
            _ => {}
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        self.tallies.push(std::mem::take(&mut self.current));
        Ok(())
    }

    fn finish(self) -> Result<Vec<Tally>> {
        self.calls.finish().map(|()| self.tallies)
    }
}

struct Survey {
    tallies: Vec<Tally>,
    /// By location, in order.
    calls: Sorted<Call>,
    /// By operation, the calls of all ranks and how many of them are a root.
    totals: [(u64, u64); OPERATIONS],
}

impl Survey {
    fn of(timeline: &Timeline) -> Result<Self> {
        let definitions = timeline.definitions();
        let splits = |region: &Region| MpiCall::stem(&region.name).is_some_and(|it| SPLITTING_CALLS.contains(&&*it));
        let is_splitting: Vec<bool> = definitions.regions.iter().map(splits).collect();
        let spool = Spool::new(timeline.context(), definitions.locations.len());
        let tallies = walk(timeline, "surveying MPI calls", |task| Surveyor {
            is_splitting: &is_splitting,
            calls: spool.writer(task.order()),
            current: Tally::default(),
            tallies: Vec::new(),
        })?;
        let calls = spool.finish()?;
        let mut totals = [(0, 0); OPERATIONS];
        for location in 0..calls.partitions() {
            calls.for_each(location, |call| {
                let (calls, roots) = &mut totals[call.operation];
                *calls += 1;
                *roots += u64::from(call.is_root);
                Ok(())
            })?;
        }
        Ok(Self { tallies: tallies.into_iter().flatten().collect(), calls, totals })
    }

    /// By operation, why its calls cannot be taken for collectives of all ranks.
    fn objections(&self, timeline: &Timeline) -> Result<[Option<&'static str>; OPERATIONS]> {
        let processes = &timeline.definitions().processes;
        let mut callers = Vec::new();
        for process in processes.iter().filter(|process| process.selected) {
            let locations = process.locations.clone().map(|location| location as usize);
            let mut calling = locations.filter(|&location| self.tallies[location].collectives > 0);
            callers.push(calling.next().unwrap_or(process.master().index()));
            if calling.next().is_some() {
                return Ok([Some("several threads of a rank call collectives"); OPERATIONS]);
            }
        }

        let mut objections = [None; OPERATIONS];
        let counts = |&caller: &usize| self.for_each_call(caller, |_| Ok(()));
        let first = counts(&callers[0])?;
        for caller in &callers[1..] {
            for (objection, (theirs, ours)) in objections.iter_mut().zip(counts(caller)?.into_iter().zip(first)) {
                if theirs != ours {
                    *objection = Some("ranks differ in how often they call it");
                }
            }
        }
        // Clocks of different hosts are not aligned, so times are consulted only where there is cause for doubt.
        if self.tallies.iter().any(|tally| tally.splits_communicators) {
            let by_operation = self.by_operation(&callers, timeline.context())?;
            for (operation, objection) in objections.iter_mut().enumerate().filter(|(_, it)| it.is_none()) {
                if !always_overlap(&by_operation, operation)? {
                    *objection = Some("the program splits communicators, and not all ranks are in it at once");
                }
            }
        }
        let orders = ordered::map(&callers, |&caller| {
            let mut order = DefaultHasher::new();
            self.calls.for_each(caller, |call| {
                if objections[call.operation].is_none() {
                    order.write_usize(call.operation);
                }
                Ok(())
            })?;
            Ok(order.finish())
        })?;
        if orders.iter().any(|&order| order != orders[0]) {
            objections = objections.map(|it| it.or(Some("ranks differ in the order of their collectives")));
        }
        Ok(objections)
    }

    /// Visits a location's calls, each with its number among those of its operation. Returns their counts.
    fn for_each_call(&self, location: usize, mut visit: impl FnMut(Call) -> Result<()>) -> Result<[u64; OPERATIONS]> {
        let mut counts = [0; OPERATIONS];
        self.calls.for_each(location, |call| {
            counts[call.operation] += 1;
            visit(Call { number: counts[call.operation], ..call })
        })?;
        Ok(counts)
    }

    /// The calls again, partitioned by operation, with the n-th call of every rank together.
    fn by_operation(&self, callers: &[usize], context: &Context) -> Result<Sorted<Call>> {
        let spool = Spool::new(context, OPERATIONS);
        ordered::map(&ordered::ranges(callers.len()), |ranks| {
            let mut writer = spool.writer(ranks.start as u64);
            for &caller in &callers[ranks.clone()] {
                self.for_each_call(caller, |call| writer.push(call.operation, &call))?;
            }
            writer.finish()
        })?;
        spool.finish()
    }
}

/// Whether, for every n, there is a moment when all ranks are in their n-th call of the operation.
fn always_overlap(by_operation: &Sorted<Call>, operation: usize) -> Result<bool> {
    let (mut instance, mut shared, mut overlap) = (0, (0, 0), true);
    by_operation.for_each(operation, |Call { number, begin, end, .. }| {
        shared = if number == instance { (begin.max(shared.0), end.min(shared.1)) } else { (begin, end) };
        instance = number;
        overlap &= shared.0 <= shared.1;
        Ok(())
    })?;
    Ok(overlap)
}
