//! Walks through one location's chunks, in turn or several at once.

use std::sync::Arc;

use tracekit_core::{Batch, Code, Cursor, Deliver, Detail, EventKind, Findings, LocationId, Position, Result, ordered};

use super::ArchiveSource;
use super::local::Local;
use super::translate::{Carry, Progress, Stream, Translator};
use crate::read::{Chunk, LocationFiles, Next};

/// [`Cursor::drain`] translates this share of the memory budget ahead, in bytes of the file, or else two chunks.
const SHARE_AHEAD: usize = 32;

pub struct NoEvents;

impl Cursor for NoEvents {
    fn fill(&mut self, _: &mut Batch, _: &mut Findings) -> Result<bool> {
        Ok(false)
    }
}

/// For a location whose chunks cannot be translated out of turn. It keeps the default [`Cursor::drain`].
pub struct InTurn(pub EventCursor);

impl Cursor for InTurn {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        self.0.fill(batch, findings)
    }
}

pub struct EventCursor {
    stream: Arc<Stream>,
    /// What reading the location's definitions found, until the first batch.
    unreported: Findings,
    /// The chunk being read, or else the next one.
    index: u64,
    current: Work,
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
                stream.file.begin_events(index, &mut self.chunk)?;
                if let (0, Some(time)) = (index, self.chunk.first_ticks().and_then(|ticks| stream.time(ticks))) {
                    batch.push(time, EventKind::Mark);
                }
                self.progress.insert(Progress::default())
            }
        };
        let translator =
            Translator { stream, chunk_index: index, progress, carry, batch, findings, attributes: Vec::new() };
        translator.run(&mut self.chunk, pause_when_full)
    }
}

/// A chunk that is translated out of turn, as if the one before left nothing unfinished.
#[derive(Default)]
struct Guess {
    index: u64,
    work: Work,
    batch: Batch,
    carry: Carry,
    findings: Findings,
    outcome: Option<Result<Next>>,
}

impl Guess {
    fn translate(&mut self, stream: &Stream) {
        let Self { index, work, batch, carry, findings, outcome } = self;
        batch.clear();
        (work.progress, *carry, *findings) = Default::default();
        *outcome = work.advance(stream, *index, carry, batch, findings, false).transpose();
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
        let rank = source.definitions.rank_of(location);
        let follows_calls = source.follows_calls(location);
        Ok(Self {
            stream: Arc::new(Stream { rank, follows_calls, source, detail, location, file, local }),
            unreported,
            index: 0,
            current: Work::default(),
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

    /// Translates the chunk again in the rare case that the guess was wrong. Returns whether more may follow.
    fn adopt(&mut self, guess: &mut Guess, findings: &mut Findings) -> Result<bool> {
        let Some(outcome) = guess.outcome.take().filter(|_| self.carry.is_empty()) else {
            guess.batch.clear();
            return self.advance(&mut guess.batch, findings, false);
        };
        self.carry = std::mem::take(&mut guess.carry);
        findings.merge(std::mem::take(&mut guess.findings));
        self.end_chunk(outcome, guess.work.progress.take(), &mut guess.batch, findings)
    }

    fn end_chunk(
        &mut self,
        outcome: Result<Next>,
        progress: Option<Progress>,
        batch: &mut Batch,
        findings: &mut Findings,
    ) -> Result<bool> {
        let Stream { source, file, location, .. } = &*self.stream;
        let progress = progress.unwrap_or_default();
        progress.report(*location, findings);
        self.events = self.events.filter(|_| outcome.is_ok()).map(|events| events + progress.events);
        if progress.events > 0 {
            self.last_time = Some(progress.time);
        }
        let next = file.after(self.index, outcome, &source.context, findings)?;
        self.index += 1;
        if next == Next::End {
            if let Some(time) = self.last_time {
                batch.push(time, EventKind::Mark);
                std::mem::take(&mut self.carry).finish(*location, time, batch, findings);
            }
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

    fn drain(&mut self, findings: &mut Findings, deliver: &mut Deliver<'_>) -> Result<()> {
        findings.merge(std::mem::take(&mut self.unreported));
        let (stream, mut more) = (Arc::clone(&self.stream), true);
        let mut chunks = 0..stream.file.chunks();
        let chunks_ahead = stream.source.context.memory() / SHARE_AHEAD / stream.file.chunk_bytes() as usize;
        ordered::bounded_pipeline(
            chunks_ahead.clamp(2, ordered::usual_items()),
            Guess::default,
            |guess| Ok(chunks.next().map(|index| guess.index = index).is_some()),
            |guess| {
                guess.translate(&stream);
                Ok(())
            },
            |guess| {
                if more {
                    // What precedes damage is kept.
                    let adopted = self.adopt(guess, findings);
                    more = deliver(&mut guess.batch).and(adopted)?;
                }
                Ok(())
            },
        )
    }
}
