//! Writes records into chunks, cutting them where libotf2 would.

use std::ops::Range;
use std::path::Path;

use tracekit_core::staging::OutputFile;
use tracekit_core::{Error, Result};

use crate::record::{
    ByteOrder, CHUNK_HEADER, CHUNK_HEADER_BYTES, END_OF_BUFFER, END_OF_CHUNK, END_OF_FILE, Encode, Encoder, Sizing,
    TIMESTAMP, TIMESTAMP_BYTES,
};

/// Where a chunk's header has the number of its last event.
const LAST_EVENT_OFFSET: usize = 10;

pub struct ChunkWriter {
    file: OutputFile,
    chunk: Encoder,
    chunk_bytes: usize,
    /// The size of the chunks before this one.
    written: u64,
    events: u64,
    /// The chunk's latest timestamp, or 0 if it has none.
    ticks: u64,
    /// Where the last event begins in the chunk, after its timestamp.
    event_start: usize,
}

impl ChunkWriter {
    pub fn create(staged: &Path, chunk_bytes: u64, order: ByteOrder) -> Result<Self> {
        let (file, chunk) = (OutputFile::create(staged)?, Encoder::new(order));
        let mut writer =
            Self { file, chunk, chunk_bytes: chunk_bytes as usize, written: 0, events: 0, ticks: 0, event_start: 0 };
        writer.begin_chunk();
        Ok(writer)
    }

    pub fn definition(&mut self, record: &impl Encode) -> Result<()> {
        self.record(record, Sizing::Actual)
    }

    pub fn record(&mut self, record: &impl Encode, sizing: Sizing) -> Result<()> {
        self.make_room(record.room(sizing))?;
        record.write(sizing, &mut self.chunk);
        Ok(())
    }

    #[inline(always)]
    pub fn event(&mut self, ticks: u64, record: &impl Encode) -> Result<()> {
        self.begin_event(ticks, record.room(Sizing::WorstCase))?;
        record.write(Sizing::WorstCase, &mut self.chunk);
        Ok(())
    }

    pub fn event_with_attributes(&mut self, ticks: u64, attributes: &impl Encode, record: &impl Encode) -> Result<()> {
        self.begin_event(ticks, attributes.room(Sizing::WorstCase) + record.room(Sizing::WorstCase))?;
        attributes.write(Sizing::WorstCase, &mut self.chunk);
        record.write(Sizing::WorstCase, &mut self.chunk);
        Ok(())
    }

    #[inline(always)]
    fn begin_event(&mut self, ticks: u64, room: usize) -> Result<()> {
        self.make_room(TIMESTAMP_BYTES + room)?;
        // libotf2 also takes 0 for "no timestamp yet", and so repeats it.
        if ticks != self.ticks || ticks == 0 {
            self.chunk.bytes.push(TIMESTAMP);
            self.chunk.fixed(ticks, 8);
            self.ticks = ticks;
        }
        self.events += 1;
        self.event_start = self.chunk.bytes.len();
        Ok(())
    }

    /// Begins a new chunk unless this one has that many bytes left.
    #[inline(always)]
    pub fn make_room(&mut self, room: usize) -> Result<()> {
        if self.chunk.bytes.len() + room < self.chunk_bytes { Ok(()) } else { self.next_chunk() }
    }

    #[cold]
    fn next_chunk(&mut self) -> Result<()> {
        // An estimate may exceed a whole chunk and the record still fit.
        if self.chunk.bytes.len() > CHUNK_HEADER_BYTES {
            self.end_chunk(END_OF_CHUNK)?;
            self.chunk.bytes.resize(self.chunk_bytes, 0);
            self.file.append(&self.chunk.bytes)?;
            self.written += self.chunk_bytes as u64;
            self.begin_chunk();
        }
        Ok(())
    }

    fn begin_chunk(&mut self) {
        self.chunk.bytes.clear();
        self.chunk.bytes.extend([CHUNK_HEADER, self.chunk.order as u8]);
        self.chunk.fixed(self.events + 1, 8);
        self.chunk.fixed(0, 8);
        self.ticks = 0;
    }

    fn end_chunk(&mut self, mark: u8) -> Result<()> {
        if self.chunk.bytes.len() >= self.chunk_bytes {
            let why = format!("a record does not fit in a chunk of {} bytes", self.chunk_bytes);
            return Err(Error::limit(why).in_file(self.file.path()));
        }
        self.chunk.patch(LAST_EVENT_OFFSET, self.events);
        self.chunk.bytes.push(mark);
        Ok(())
    }

    /// The offset in the file after the last record.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.written + self.chunk.bytes.len() as u64
    }

    /// The offset in the file of the last event, with its attributes.
    #[inline(always)]
    pub fn event_offset(&self) -> u64 {
        self.written + self.event_start as u64
    }

    /// The time of the last event.
    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    /// Puts an event at `offset`, where it takes the time of the one before it. Returns its length, or `None` if that
    /// chunk is full or has been written.
    pub fn insert_event(&mut self, offset: u64, attributes: Option<&impl Encode>, record: &impl Encode) -> Option<u64> {
        let room = attributes.map_or(0, |list| list.room(Sizing::WorstCase)) + record.room(Sizing::WorstCase);
        let length = self.splice(offset..offset, room, |to| {
            if let Some(list) = attributes {
                list.write(Sizing::WorstCase, to);
            }
            record.write(Sizing::WorstCase, to);
        })?;
        self.events += 1;
        Some(length)
    }

    /// Replaces an event's list of attributes, which may be absent. The result is as for [`Self::insert_event`].
    pub fn replace_attributes(&mut self, old: Range<u64>, list: &impl Encode) -> Option<u64> {
        self.splice(old, list.room(Sizing::WorstCase), |to| list.write(Sizing::WorstCase, to))
    }

    fn splice(&mut self, old: Range<u64>, room: usize, write: impl FnOnce(&mut Encoder)) -> Option<u64> {
        let start = old.start.checked_sub(self.written)? as usize;
        let before = self.chunk.bytes.len();
        if before + room >= self.chunk_bytes {
            return None;
        }
        write(&mut self.chunk);
        let length = self.chunk.bytes.len() - before;
        self.chunk.bytes[start..].rotate_right(length);
        self.chunk.bytes.drain(start + length..start + length + (old.end - old.start) as usize);
        Some(length as u64)
    }

    /// Replaces the time that ends at the offset `end`.
    pub fn patch_time(&mut self, end: u64, ticks: u64) -> Result<()> {
        let start = end - 8;
        if let Some(within) = start.checked_sub(self.written) {
            self.chunk.patch(within as usize, ticks);
            return Ok(());
        }
        let mut time = Encoder::new(self.chunk.order);
        time.fixed(ticks, 8);
        self.file.overwrite(start, &time.bytes)
    }

    /// Returns the number of events.
    pub fn finish(mut self) -> Result<u64> {
        self.end_chunk(END_OF_FILE)?;
        self.chunk.bytes.push(END_OF_BUFFER);
        self.file.append(&self.chunk.bytes)?;
        self.file.finish().map(|()| self.events)
    }
}
