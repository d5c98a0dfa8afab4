//! Files made of chunks, each of which decodes on its own.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tracekit_core::{Code, Context, Error, Findings, IoContext, Place, Position, Result};

use crate::record::events::{AttributeList, Event};
use crate::record::{
    ByteOrder, CHUNK_HEADER, CHUNK_HEADER_BYTES, Decoder, END_OF_BUFFER, END_OF_CHUNK, END_OF_FILE, Family, Fault,
    Record, TIMESTAMP, TIMESTAMP_BYTES, Whole,
};

/// How much of a chunk the translator holds at once. Chunks have up to 16 MiB, and every thread reads one.
const PART_BYTES: u64 = 128 << 10;

/// It is open only while a chunk is read, so any number of these may exist.
#[derive(Debug)]
pub struct ChunkedFile {
    path: PathBuf,
    chunk_bytes: u64,
    bytes: u64,
}

/// A chunk, or the part of it that is loaded. Offsets count from the beginning of that part.
#[derive(Debug, Default)]
pub struct Chunk {
    pub index: u64,
    pub order: ByteOrder,
    /// As the header declares.
    events: u64,
    /// Where `bytes` begin in the file.
    start: u64,
    bytes: Vec<u8>,
}

impl Chunk {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The records from `offset` on.
    #[inline(always)]
    pub fn decoder(&self, offset: usize) -> Decoder<'_> {
        Decoder::new(&self.bytes[offset..], self.order)
    }

    #[inline(always)]
    pub fn offset(&self, decoder: &Decoder<'_>) -> usize {
        self.bytes.len() - decoder.remaining().len()
    }

    /// The timestamp that opens a chunk of events.
    pub fn first_ticks(&self) -> Option<u64> {
        let mut from = self.decoder(CHUNK_HEADER_BYTES);
        (from.byte() == Ok(TIMESTAMP)).then(|| from.fixed(8).ok()).flatten()
    }
}

/// What follows a chunk.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Next {
    Chunk,
    End,
    /// The end, although the file goes on from this byte. [`ChunkedFile::after`] reports it.
    TrailingData(u64),
}

/// An event whose fields are not decoded yet.
pub struct RawEvent<'a> {
    pub ticks: u64,
    pub attributes: Option<Decoder<'a>>,
    pub id: u8,
    pub body: Decoder<'a>,
}

/// Why a visit of events stops early.
pub enum Stop {
    Undecodable(Fault),
    /// The model cannot hold the event's time.
    TooLate,
    Failed(Error),
    Done,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Undecodable(fault)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl ChunkedFile {
    pub fn open(path: PathBuf, chunk_bytes: u64) -> Result<Self> {
        let metadata = path.metadata().in_component(&path)?;
        if !metadata.is_file() {
            return Err(Error::missing(&path));
        }
        Ok(Self { path, chunk_bytes, bytes: metadata.len() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn chunk_bytes(&self) -> u64 {
        self.chunk_bytes
    }

    /// An empty file counts as one chunk, which is cut short.
    pub fn chunks(&self) -> u64 {
        self.bytes.div_ceil(self.chunk_bytes).max(1)
    }

    /// Loads the beginning of a chunk of events. [`ChunkedFile::load_more`] goes on from there.
    pub fn begin_events(&self, index: u64, chunk: &mut Chunk) -> Result<()> {
        self.load_events(index, PART_BYTES, chunk)
    }

    /// Loads the chunk's next part, which begins at `offset` of this one. Returns false if this one is its last.
    pub fn load_more(&self, chunk: &mut Chunk, offset: usize) -> Result<bool> {
        if chunk.start + chunk.bytes.len() as u64 >= self.end_of_chunk(chunk.index) {
            return Ok(false);
        }
        // One record may be longer than a part.
        let unused = (chunk.bytes.len() - offset) as u64;
        self.read(chunk.start + offset as u64, PART_BYTES.max(2 * unused), chunk).map(|()| true)
    }

    fn load_events(&self, index: u64, most: u64, chunk: &mut Chunk) -> Result<()> {
        self.load(index, most, chunk)?;
        match chunk.bytes.get(CHUNK_HEADER_BYTES) {
            None | Some(&(TIMESTAMP | END_OF_CHUNK | END_OF_FILE)) => Ok(()),
            Some(_) => Err(self.malformed(chunk, CHUNK_HEADER_BYTES, "the chunk does not open with a timestamp")),
        }
    }

    /// The first chunk's header and timestamp, without its records.
    pub fn head(&self) -> Result<Chunk> {
        let mut chunk = Chunk::default();
        self.load(0, (CHUNK_HEADER_BYTES + TIMESTAMP_BYTES) as u64, &mut chunk).map(|()| chunk)
    }

    fn end_of_chunk(&self, index: u64) -> u64 {
        self.bytes.min((index + 1) * self.chunk_bytes)
    }

    fn read(&self, start: u64, most: u64, chunk: &mut Chunk) -> Result<()> {
        let length = self.end_of_chunk(chunk.index).saturating_sub(start).min(most) as usize;
        chunk.start = start;
        if length > chunk.bytes.capacity() {
            chunk.bytes = vec![0; length];
        }
        chunk.bytes.resize(length, 0);
        File::open(&self.path).and_then(|file| file.read_exact_at(&mut chunk.bytes, start)).in_component(&self.path)
    }

    /// Loads `most` bytes from the beginning of a chunk, and checks its header.
    fn load(&self, index: u64, most: u64, chunk: &mut Chunk) -> Result<()> {
        chunk.index = index;
        self.read(index * self.chunk_bytes, most, chunk)?;
        let Some([id, order, numbers @ ..]) = chunk.bytes.first_chunk::<CHUNK_HEADER_BYTES>() else {
            return Err(self.truncated());
        };
        let order = ByteOrder::from_mark(*order).filter(|_| *id == CHUNK_HEADER);
        chunk.order = order.ok_or_else(|| self.malformed(chunk, 0, "the chunk has no header"))?;
        let mut numbers = Decoder::new(numbers, chunk.order);
        let [first, last] = [(); 2].map(|()| numbers.fixed(8).unwrap_or_default());
        chunk.events = last.saturating_add(1).saturating_sub(first);
        Ok(())
    }

    /// Checks the end mark `id`, which stands at `offset` after that many `events`.
    pub fn end_chunk(&self, chunk: &Chunk, offset: usize, id: u8, events: u64) -> Result<Next> {
        match id {
            END_OF_CHUNK if chunk.index + 1 == self.chunks() => Err(self.truncated()),
            // A crash can leave a hole of zeros, which looks like the end of the chunk.
            _ if events < chunk.events => Err(self.malformed(chunk, offset, "the chunk ends before its last record")),
            END_OF_CHUNK => Ok(Next::Chunk),
            END_OF_FILE => Ok(self.end_of_file(chunk, offset)),
            _ => Err(self.fault(chunk, offset, Fault::Invalid)),
        }
    }

    fn end_of_file(&self, chunk: &Chunk, offset: usize) -> Next {
        // The end of the buffer follows the end of the file, and a text editor may have added a line end.
        const LONGEST_ENDING: u64 = 4;
        let start = chunk.start + offset as u64;
        let is_line_end = chunk.bytes.get(offset + 2..).is_none_or(|rest| rest.trim_ascii().is_empty());
        if is_line_end && self.bytes - start <= LONGEST_ENDING { Next::End } else { Next::TrailingData(start + 2) }
    }

    /// Whether a chunk follows, or the end. When salvaging, goes on after a damaged chunk.
    pub fn after(&self, index: u64, outcome: Result<Next>, context: &Context, findings: &mut Findings) -> Result<Next> {
        match outcome {
            Ok(Next::TrailingData(start)) => {
                findings.note(Code::TrailingData, "", Position::at(&self.path, Place::Byte(start)));
                Ok(Next::End)
            }
            Ok(next) => Ok(next),
            Err(error) => {
                context.tolerate(error, findings)?;
                Ok(if index + 1 < self.chunks() { Next::Chunk } else { Next::End })
            }
        }
    }

    /// The outcome of a chunk whose reading stopped at the record at `offset`.
    pub fn stopped(&self, chunk: &Chunk, offset: usize, stop: Stop) -> Result<Next> {
        match stop {
            Stop::Undecodable(fault) => Err(self.fault(chunk, offset, fault)),
            Stop::TooLate => Err(self.malformed(chunk, offset, "the time is over 146 years into the trace")),
            Stop::Failed(error) => Err(error),
            Stop::Done => Ok(Next::End),
        }
    }

    /// The error for a record at `offset` that could not be decoded.
    #[cold]
    fn fault(&self, chunk: &Chunk, offset: usize, fault: Fault) -> Error {
        match fault {
            Fault::Short if chunk.index + 1 == self.chunks() => self.truncated(),
            Fault::Short => self.malformed(chunk, offset, "the record runs past the end of its chunk"),
            Fault::Invalid => self.malformed(chunk, offset, "the record's fields do not fit its kind"),
        }
    }

    #[cold]
    fn malformed(&self, chunk: &Chunk, offset: usize, why: &str) -> Error {
        Error::malformed(why).at(&self.path, self.place(chunk, offset))
    }

    fn truncated(&self) -> Error {
        let why = if self.bytes == 0 { "the file is empty" } else { "the file is cut short" };
        Error::truncated(why).at(&self.path, Place::Byte(self.bytes))
    }

    fn place(&self, chunk: &Chunk, offset: usize) -> Place {
        Place::Byte(chunk.start + offset as u64)
    }

    /// Visits every record of a definition or marker file. `visit` may report damage of its own.
    pub fn for_each_definition<F: Family>(
        &self,
        context: &Context,
        findings: &mut Findings,
        mut visit: impl FnMut(Whole<'_, F>, &mut Findings, &dyn Fn() -> Position) -> Result<()>,
    ) -> Result<()> {
        let mut chunk = Chunk::default();
        let mut visit_chunk = |index, findings: &mut Findings| {
            self.load(index, self.chunk_bytes, &mut chunk)?;
            let mut from = chunk.decoder(CHUNK_HEADER_BYTES);
            loop {
                let offset = chunk.offset(&from);
                let fault = |fault| self.fault(&chunk, offset, fault);
                let id = from.byte().map_err(fault)?;
                if is_end_mark(id) {
                    return self.end_chunk(&chunk, offset, id, u64::MAX);
                }
                let body = F::body(id, &mut from).map_err(fault)?;
                let place = self.place(&chunk, offset);
                let record = Whole::decode(id, body).map_err(fault);
                // The length is known, so salvaging loses this record only.
                record.and_then(|record| visit(record, findings, &|| Position::at(&self.path, place))).or_else(
                    |error| {
                        context.tolerate(
                            if error.path().is_none() { error.at(&self.path, place) } else { error },
                            findings,
                        )
                    },
                )?;
            }
        };
        for index in 0.. {
            context.progress().advance(0)?;
            if self.after(index, visit_chunk(index, findings), context, findings)? == Next::End {
                break;
            }
        }
        Ok(())
    }

    /// Visits the events from the chunk `first` on. Salvaging skips from damage to the next chunk.
    pub fn for_each_event(
        &self,
        first: u64,
        context: &Context,
        findings: &mut Findings,
        mut visit: impl FnMut(u64, RawEvent<'_>) -> Result<(), Stop>,
    ) -> Result<()> {
        let mut chunk = Chunk::default();
        for index in first.. {
            context.progress().advance(0)?;
            let loaded = self.load_events(index, self.chunk_bytes, &mut chunk);
            let outcome = loaded.and_then(|()| self.visit_events(&chunk, &mut visit));
            if self.after(index, outcome, context, findings)? == Next::End {
                break;
            }
        }
        Ok(())
    }

    fn visit_events(
        &self,
        chunk: &Chunk,
        visit: &mut impl FnMut(u64, RawEvent<'_>) -> Result<(), Stop>,
    ) -> Result<Next> {
        let mut from = chunk.decoder(CHUNK_HEADER_BYTES);
        let (mut ticks, mut attributes, mut events) = (0, None, 0);
        loop {
            let offset = chunk.offset(&from);
            let fault = |fault| self.fault(chunk, offset, fault);
            match from.byte().map_err(fault)? {
                id if is_end_mark(id) => return self.end_chunk(chunk, offset, id, events),
                TIMESTAMP => ticks = from.fixed(8).map_err(fault)?,
                AttributeList::ID => attributes = Some(from.body().map_err(fault)?),
                id => {
                    let body = Event::body(id, &mut from).map_err(fault)?;
                    events += 1;
                    if let Err(stop) = visit(chunk.index, RawEvent { ticks, attributes: attributes.take(), id, body }) {
                        return self.stopped(chunk, offset, stop);
                    }
                }
            }
        }
    }
}

/// Whether `id` ends the records of a chunk, rightly or not.
#[inline(always)]
pub fn is_end_mark(id: u8) -> bool {
    matches!(id, END_OF_CHUNK | END_OF_BUFFER | END_OF_FILE | CHUNK_HEADER)
}
