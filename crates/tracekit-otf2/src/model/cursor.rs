//! Walks through one location's chunks, in turn or several at once.

use std::sync::Arc;

use rayon::prelude::*;
use tracekit_core::{Batch, Code, Cursor, Detail, EventKind, Findings, LocationId, Position, Result};

use super::ArchiveSource;
use super::local::Local;
use super::translate::{Carry, Progress, Stream, Translator};
use crate::read::{Chunk, LocationFiles, Next};

/// How much of the file [`Cursor::fill_many`] reads for each batch, unless a chunk is larger.
const BYTES_PER_BATCH: u64 = 1 << 20;

pub struct NoEvents;

impl Cursor for NoEvents {
    fn fill(&mut self, _: &mut Batch, _: &mut Findings) -> Result<bool> {
        Ok(false)
    }
}

pub struct EventCursor {
    stream: Stream,
    /// What reading the location's definitions found, until the first batch.
    unreported: Findings,
    /// The chunk being read, or else the next one.
    index: u64,
    current: Work,
    /// For reading in parallel.
    spares: Vec<Work>,
    carry: Carry,
    last_time: Option<u64>,
    declared_events: u64,
    /// `None` once damage makes the count meaningless.
    events: Option<u64>,
}

/// A chunk, and how far its translation has come.
#[derive(Default)]
struct Work {
    chunk: Chunk,
    /// `None` until a chunk is loaded.
    progress: Option<Progress>,
}

impl Work {
    /// Translates until the chunk ends, or returns `None` once `pause` says so.
    fn advance(
        &mut self,
        stream: &Stream,
        index: u64,
        carry: &mut Carry,
        batch: &mut Batch,
        findings: &mut Findings,
        pause_when_full: bool,
    ) -> Result<Option<Next>> {
        let progress = match &mut self.progress {
            Some(progress) => progress,
            None => {
                stream.file.load_events(index, &mut self.chunk)?;
                if let (0, Some(time)) = (index, self.chunk.first_ticks().and_then(|ticks| stream.time(ticks))) {
                    batch.push(time, EventKind::Mark);
                }
                self.progress.insert(Progress::default())
            }
        };
        Translator { stream, chunk: &self.chunk, progress, carry, batch, findings }.run(pause_when_full)
    }
}

impl EventCursor {
    pub fn open(
        source: Arc<ArchiveSource>,
        location: LocationId,
        files: &LocationFiles,
        detail: Detail,
    ) -> Result<Self> {
        let mut unreported = Findings::default();
        let file = source.archive.events(files.id)?;
        let local = Local::read(&source.archive, files, &source.context, &mut unreported)?;
        Ok(Self {
            stream: Stream { rank: source.definitions.rank_of(location), source, detail, location, file, local },
            unreported,
            index: 0,
            current: Work::default(),
            spares: Vec::new(),
            carry: Carry::default(),
            last_time: None,
            declared_events: files.declared_events,
            events: Some(0),
        })
    }

    /// Returns whether more may follow.
    fn advance(&mut self, batch: &mut Batch, findings: &mut Findings, pause_when_full: bool) -> Result<bool> {
        let outcome = self.current.advance(&self.stream, self.index, &mut self.carry, batch, findings, pause_when_full);
        let Some(outcome) = outcome.transpose() else { return Ok(true) };
        let progress = self.current.progress.take();
        self.end_chunk(outcome, progress, batch, findings)
    }

    fn end_chunk(
        &mut self,
        outcome: Result<Next>,
        progress: Option<Progress>,
        batch: &mut Batch,
        findings: &mut Findings,
    ) -> Result<bool> {
        let Stream { source, file, location, .. } = &self.stream;
        let progress = progress.unwrap_or_default();
        progress.report_dropped(*location, findings);
        self.events = self.events.filter(|_| outcome.is_ok()).map(|events| events + progress.events);
        if progress.events > 0 {
            self.last_time = Some(progress.time);
        }
        let next = file.after(self.index, outcome, &source.context, findings)?;
        self.index += 1;
        if next == Next::End {
            if let Some(time) = self.last_time {
                batch.push(time, EventKind::Mark);
            }
            std::mem::take(&mut self.carry).finish(batch);
            if self.events.is_some_and(|events| events != self.declared_events) {
                findings.note(Code::WrongEventCount, "", Position::file(file.path()));
            }
        }
        Ok(next == Next::Chunk)
    }
}

impl Cursor for EventCursor {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        if !self.unreported.is_empty() {
            findings.merge(std::mem::take(&mut self.unreported));
        }
        self.advance(batch, findings, true)
    }

    /// Translates each chunk as if the one before left nothing unfinished, and again in the rare case that it did.
    fn fill_many(&mut self, batches: &mut [Batch], findings: &mut Findings) -> Result<bool> {
        findings.merge(std::mem::take(&mut self.unreported));
        let (stream, first) = (&self.stream, self.index);
        let count = (batches.len() as u64 * BYTES_PER_BATCH / stream.file.chunk_bytes()).max(1);
        let count = count.min(batches.len() as u64).min(stream.file.chunks() - first) as usize;
        self.spares.resize_with(count, Work::default);
        let guesses: Vec<_> = (batches.par_iter_mut().zip(&mut self.spares).enumerate())
            .map(|(ahead, (batch, work))| {
                let (mut carry, mut findings) = Default::default();
                let outcome = work.advance(stream, first + ahead as u64, &mut carry, batch, &mut findings, false);
                (outcome.map(|next| next.unwrap_or(Next::Chunk)), work.progress.take(), carry, findings)
            })
            .collect();
        let mut more = true;
        for (batch, (outcome, progress, carry, found)) in batches.iter_mut().zip(guesses) {
            if more && self.carry.is_empty() && self.current.progress.is_none() {
                self.carry = carry;
                findings.merge(found);
                more = self.end_chunk(outcome, progress, batch, findings)?;
            } else {
                batch.clear();
                more = more && self.advance(batch, findings, false)?;
            }
        }
        Ok(more)
    }
}
