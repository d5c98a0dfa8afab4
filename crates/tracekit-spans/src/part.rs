//! What one file says about itself, in numbers of its own.

use rustc_hash::FxHashMap;
use tracekit_core::spool::Writer;
use tracekit_core::{Code, Error, Findings, Position, Result, limits};

use crate::item::{Content, Fact, Item, Point, Span};

/// One file of a trace. A format may change any of it until the file ends, since metadata can come last.
#[derive(Debug, Default)]
pub struct Part {
    pub names: Vec<String>,
    pub processes: Vec<Process>,
    pub tracks: Vec<Track>,
    pub groups: Vec<Group>,
    /// How many ranks the run had, if the file says.
    pub world_size: Option<u32>,
    /// The date at the file's time zero, in nanoseconds since 1970.
    pub zero_ns: Option<i64>,
    /// Whether a call is written when it ends. Of two spans with the same times, the later is then the caller.
    pub is_written_on_leaving: bool,
    /// Facts for `info`.
    pub properties: Vec<(String, String)>,
    pub findings: Findings,
    /// Records with no counterpart, which only conversions report.
    pub dropped: Findings,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub rank: Option<u32>,
    /// Empty for one that is named by its rank.
    pub name: String,
    pub host: String,
    /// Whether `host` may only tell hosts apart, and not appear in any output.
    pub is_host_private: bool,
}

/// A thread, a stream, or a process's counters.
#[derive(Clone, Debug)]
pub struct Track {
    /// Index into [`Part::processes`].
    pub process: usize,
    pub name: String,
    pub kind: TrackKind,
    /// Orders the tracks of one kind in a process.
    pub order: (i64, i64),
    /// Whether its process began with it. Without such a thread, the master is the one whose spans last longest.
    pub is_main: bool,
}

/// In the order of a process's locations.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum TrackKind {
    Thread,
    /// The profiler's own work, on no particular thread.
    Overhead,
    Stream,
    /// A stream that only copies.
    CopyEngine,
    /// It has points and no spans.
    Counters,
    /// It is not part of the run. The format counts what it holds as dropped.
    Omitted,
}

impl TrackKind {
    pub(crate) fn is_on_device(self) -> bool {
        matches!(self, Self::Stream | Self::CopyEngine)
    }
}

/// One process's view of a communicator.
#[derive(Clone, Debug)]
pub struct Group {
    /// Index into [`Part::processes`].
    pub process: usize,
    /// The same on all of its members, and on no other communicator.
    pub name: String,
    pub library: Library,
    pub membership: Membership,
    /// How many members it had in the run, if the file says.
    pub size: Option<u32>,
}

/// Whose communicator it is, which decides what sizes mean.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Library {
    /// Sizes are as Nsight Systems records them.
    Mpi,
    /// NCCL or Gloo. Sizes are those of the whole input and output.
    Tensors,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Membership {
    /// `MPI_COMM_WORLD` itself.
    World,
    /// Every rank of the run.
    Everyone,
    Ranks(Vec<u32>),
    /// The process has this rank in it, and so each member adds itself.
    Position(u32),
    /// The processes that have a group of this name.
    Users,
    /// The file names no group for this track's kernels. Those of each process's n-th such stream are taken as one.
    Stream(u32),
    /// Nothing says who the other members are, so nothing is matched.
    Unknown,
}

/// Takes what a format finds in one file.
pub struct Recorder<'a> {
    pub part: Part,
    writer: Writer<'a, Item>,
    file: usize,
    order: u64,
    stream_groups: FxHashMap<u32, u32>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(writer: Writer<'a, Item>, file: usize) -> Self {
        Self { part: Part::default(), writer, file, order: 0, stream_groups: FxHashMap::default() }
    }

    pub(crate) fn finish(self) -> Result<Part> {
        self.writer.finish()?;
        Ok(self.part)
    }

    /// Equal names become one region later, so a format need only avoid adding one for every span.
    pub fn add_name(&mut self, name: String) -> Result<u32> {
        limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
        add(&mut self.part.names, name, "names", limits::DEFINITIONS)
    }

    pub fn add_track(&mut self, track: Track) -> Result<u32> {
        add(&mut self.part.tracks, track, "threads and streams", limits::LOCATIONS)
    }

    pub fn add_group(&mut self, group: Group) -> Result<u32> {
        add(&mut self.part.groups, group, "communicators", limits::DEFINITIONS)
    }

    /// The group of a stream's NCCL kernels, where the file names none.
    pub fn group_of_stream(&mut self, track: u32) -> Result<u32> {
        if let Some(&group) = self.stream_groups.get(&track) {
            return Ok(group);
        }
        let group = self.add_group(Group {
            process: self.part.tracks[track as usize].process,
            name: String::new(),
            library: Library::Tensors,
            membership: Membership::Stream(track),
            size: None,
        })?;
        self.stream_groups.insert(track, group);
        Ok(group)
    }

    /// Counts records that have no counterpart in the model.
    pub fn count_dropped(&mut self, what: &str, count: u64) {
        self.part.dropped.note_many(Code::RecordDropped, what, count, Position::Trace);
    }

    /// Takes the next position in the file, for a span that is added later by [`Recorder::span_at`].
    pub fn next_order(&mut self) -> u64 {
        self.order += 1;
        self.order
    }

    /// Adds a span, and what it did.
    #[inline]
    pub fn span(&mut self, span: Span, fact: Option<Fact>) -> Result<()> {
        let order = self.next_order();
        self.span_at(order, span, fact)
    }

    pub fn span_at(&mut self, order: u64, span: Span, fact: Option<Fact>) -> Result<()> {
        let Span { track, name, begin, mut end, placement, correlation } = span;
        if end < begin {
            let detail = "a span ends before it begins, and is given no length";
            self.part.findings.note(Code::TimeReversal, detail, Position::Trace);
            end = begin;
        }
        let item = Item { begin, end, track, order, content: Content::Span { name, placement, correlation } };
        self.push(&item)?;
        fact.map_or(Ok(()), |fact| self.push(&Item { content: Content::Fact(fact), ..item }))
    }

    /// Adds a fact to the span of that track that begins at `time` and has a length.
    pub fn fact(&mut self, track: u32, time: i64, fact: Fact) -> Result<()> {
        let order = self.next_order();
        self.push(&Item { begin: time, end: time, track, order, content: Content::Fact(fact) })
    }

    pub fn point(&mut self, track: u32, time: i64, point: Point) -> Result<()> {
        let order = self.next_order();
        self.push(&Item { begin: time, end: time, track, order, content: Content::Point(point) })
    }

    fn push(&mut self, item: &Item) -> Result<()> {
        if item.begin.unsigned_abs().max(item.end.unsigned_abs()) > limits::TIME_NS {
            return Err(Error::limit("a time is more than 146 years from the clock's zero"));
        }
        self.writer.push(self.file, item)
    }
}

fn add<T>(table: &mut Vec<T>, entry: T, what: &str, limit: usize) -> Result<u32> {
    limits::check(what, table.len() as u64 + 1, limit)?;
    table.push(entry);
    Ok(table.len() as u32 - 1)
}
