//! Groups the parts of collective operations: the n-th on a communicator meets the n-th of its other members.

use rustc_hash::FxHashMap;

use crate::event::{pack_collective, unpack_collective};
use crate::spool::{self, Reader, Sorted, Spool, Writer};
use crate::{
    Batch, Code, Collective, CommId, Definitions, Event, EventKind, Findings, LocationId, Members, Position, RegionId,
    Result, Root, Task, Timeline, ordered,
};

/// One rank's part in an instance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub location: LocationId,
    /// How many [`EventKind::Collective`] events precede it on its location.
    pub ordinal: u64,
    /// The enclosing MPI call. Score-P also records collectives inside calls such as `MPI_Init`.
    pub call: Option<RegionId>,
    /// The bounds of that call, or the event's time.
    pub begin: u64,
    pub end: u64,
    /// The root is resolved, if any member names it.
    pub collective: Collective,
}

const WORDS: usize = 11;

impl Member {
    /// A packed collective event, with more words after it.
    fn pack(&self) -> [u64; WORDS] {
        let [key, header, flags, sent, received, request] = pack_collective(self.begin, self.collective);
        let header = header + spool::header(0, WORDS - 6, 0);
        let call = self.call.map_or(u64::MAX, |region| region.0.into());
        [key, header, flags, sent, received, request, self.location.0.into(), self.ordinal, call, self.begin, self.end]
    }

    fn unpack(record: &[u64]) -> Self {
        let (location, call) = (LocationId(record[6] as u32), u32::try_from(record[8]).ok().map(RegionId));
        let collective = unpack_collective(record);
        Self { location, ordinal: record[7], call, begin: record[9], end: record[10], collective }
    }
}

/// Collects collective events, often during a pass that has other work to do.
pub struct Grouper {
    timeline: Timeline,
    by_rank: Spool,
}

impl Grouper {
    pub fn new(timeline: &Timeline) -> Self {
        let by_rank = Spool::new(timeline.context(), timeline.definitions().processes.len());
        Self { timeline: timeline.clone(), by_rank }
    }

    pub fn recorder(&self, task: &Task) -> Recorder<'_> {
        let (definitions, writer) = (self.timeline.definitions(), self.by_rank.writer(task.order()));
        Recorder { definitions, writer, location: LocationId(0), ordinal: 0, calls: Vec::new(), pending: Vec::new() }
    }

    /// Every recorder must have been finished.
    pub fn finish(self) -> Result<Instances> {
        // Any thread of a process may take its turn, so numbering needs the process's events in time order.
        let by_rank = self.by_rank.finish()?;
        let by_communicator = Spool::new(self.timeline.context(), self.timeline.definitions().communicators.len());
        ordered::map(&ordered::ranges(by_rank.partitions()), |ranks| {
            let mut writer = by_communicator.writer(ranks.start as u64);
            for rank in ranks.clone() {
                let mut counts = FxHashMap::<CommId, u64>::default();
                by_rank.for_each(rank, |record| {
                    let communicator = unpack_collective(record).communicator;
                    let count = counts.entry(communicator).or_default();
                    *count += 1;
                    writer.push_with(communicator.index(), |words| {
                        words.push(*count - 1);
                        words.extend_from_slice(&record[1..]);
                    })
                })?;
            }
            writer.finish()
        })?;
        drop(by_rank);
        Ok(Instances { timeline: self.timeline, sorted: by_communicator.finish()? })
    }

    /// Reads the whole timeline for its collectives alone.
    pub fn collect(timeline: &Timeline) -> Result<Instances> {
        let grouper = Self::new(timeline);
        timeline.map_tasks("reading", |task| {
            let mut recorder = grouper.recorder(task);
            for location in task.locations() {
                recorder.begin_location(location);
                timeline.scan(location, |batch| recorder.observe_all(batch))?;
            }
            recorder.finish()
        })?;
        grouper.finish()
    }
}

/// Watches the events of one task's locations, one location after another.
pub struct Recorder<'a> {
    definitions: &'a Definitions,
    writer: Writer<'a>,
    location: LocationId,
    ordinal: u64,
    /// Each open MPI call, when it began, and how many members were pending then.
    calls: Vec<(RegionId, u64, usize)>,
    pending: Vec<Member>,
}

impl Recorder<'_> {
    pub fn begin_location(&mut self, location: LocationId) {
        (self.location, self.ordinal) = (location, 0);
    }

    #[inline(always)]
    pub fn observe(&mut self, event: &Event<'_>) -> Result<()> {
        match event.kind {
            EventKind::Enter(region) if self.definitions.mpi_call(region).is_some() => {
                self.calls.push((region, event.time, self.pending.len()));
            }
            EventKind::Leave(region) => match self.calls.pop_if(|call| call.0 == region) {
                Some((_, _, before)) if before < self.pending.len() => return self.returned(before, event.time),
                _ => {}
            },
            EventKind::Collective(collective) => {
                let (call, begin) = self.calls.last().map_or((None, event.time), |call| (Some(call.0), call.1));
                let (location, ordinal) = (self.location, self.ordinal);
                self.pending.push(Member { location, ordinal, call, begin, end: event.time, collective });
                self.ordinal += 1;
                if call.is_none() {
                    return self.returned(0, event.time);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn observe_all(&mut self, batch: &Batch) -> Result<()> {
        batch.for_each(
            #[inline(always)]
            |event| self.observe(&event),
        )
    }

    fn returned(&mut self, pending_before: usize, end: u64) -> Result<()> {
        let rank = self.definitions.rank_of(self.location) as usize;
        self.pending.drain(pending_before..).try_for_each(|part| self.writer.push(rank, &Member { end, ..part }.pack()))
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}

/// Every collective of a trace, by communicator. Clones are cheap.
#[derive(Clone)]
pub struct Instances {
    timeline: Timeline,
    sorted: Sorted,
}

impl Instances {
    /// The instances on one communicator, in order.
    pub fn on(&self, communicator: CommId) -> InstanceReader {
        let definitions = self.timeline.definitions();
        let definition = &definitions.communicators[communicator.index()];
        InstanceReader {
            reader: self.sorted.reader(communicator.index()),
            alone: definition.members == Members::EachAlone,
            expected: definition.ranks().filter(|&rank| definitions.processes[rank as usize].selected).count(),
            findings: Findings::default(),
        }
    }

    /// How many parts, of all instances together, lie on a communicator.
    pub fn parts(&self, communicator: CommId) -> u64 {
        self.sorted.bytes(communicator.index()) / (WORDS as u64 * 8)
    }
}

pub struct InstanceReader {
    reader: Reader,
    alone: bool,
    expected: usize,
    /// Instances that lack members, so far.
    pub findings: Findings,
}

impl InstanceReader {
    /// Replaces `members` with those of the next instance, by world rank. Returns false at the end.
    pub fn next_instance(&mut self, members: &mut Vec<Member>) -> Result<bool> {
        members.clear();
        let Some(first) = self.reader.next_record()? else { return Ok(false) };
        let sequence = first[0];
        members.push(Member::unpack(first));
        while !self.alone && self.reader.peek()?.is_some_and(|record| record[0] == sequence) {
            members.extend(self.reader.next_record()?.map(Member::unpack));
        }
        let named = members.iter().map(|member| member.collective.root).find(|root| matches!(root, Root::Rank(_)));
        for member in members.iter_mut().filter(|member| member.collective.root == Root::Elsewhere) {
            member.collective.root = named.unwrap_or(Root::None);
        }
        if members.len() < self.expected {
            self.findings.note(Code::IncompleteCollective, "", Position::Event(members[0].location, members[0].begin));
        }
        Ok(true)
    }
}

/// The roots that a trace with [`Definitions::roots_are_flags`] leaves unsaid, for writers that need them.
pub struct Roots(Option<Sorted>);

impl Roots {
    pub fn find(timeline: &Timeline) -> Result<Self> {
        let definitions = timeline.definitions();
        if !definitions.roots_are_flags {
            return Ok(Self(None));
        }
        let instances = Grouper::collect(timeline)?;
        let roots = Spool::new(timeline.context(), definitions.locations.len());
        ordered::map(&ordered::ranges(definitions.communicators.len()), |communicators| {
            let (mut writer, mut members) = (roots.writer(communicators.start as u64), Vec::new());
            for communicator in communicators.clone() {
                let mut reader = instances.on(CommId(communicator as u32));
                while reader.next_instance(&mut members)? {
                    for member in &members {
                        if let Root::Rank(root) = member.collective.root {
                            writer.push(member.location.index(), &[member.ordinal, spool::header(0, 2, root)])?;
                        }
                    }
                }
            }
            writer.finish()
        })?;
        Ok(Self(Some(roots.finish()?)))
    }

    pub fn of(&self, location: LocationId) -> LocationRoots {
        LocationRoots { reader: self.0.as_ref().map(|roots| roots.reader(location.index())), ordinal: 0 }
    }
}

pub struct LocationRoots {
    reader: Option<Reader>,
    ordinal: u64,
}

impl LocationRoots {
    /// The root's world rank. Must be called for each collective event of the location, in order.
    pub fn resolve(&mut self, collective: &Collective) -> Result<Option<u32>> {
        let ordinal = self.ordinal;
        self.ordinal += 1;
        if let Some(reader) = &mut self.reader
            && reader.peek()?.is_some_and(|record| record[0] == ordinal)
        {
            return Ok(reader.next_record()?.map(|record| spool::small(record[1])));
        }
        Ok(if let Root::Rank(root) = collective.root { Some(root) } else { None })
    }
}
