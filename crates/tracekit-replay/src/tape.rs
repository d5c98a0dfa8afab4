//! Each location's operations, spooled in blocks so small that every location can have one in memory at once.

use tracekit_core::spool::raw::{self, Slab, SlabPlan, Slabs, Sorted, Spool, Words, Writer};
use tracekit_core::{Context, Result};

use crate::op::Op;

/// The words of a spool record before its payload.
const RECORD_HEAD: usize = 2;

/// Tapes being written.
pub(crate) struct Recording {
    spool: Spool,
    block_words: usize,
}

impl Recording {
    pub fn new(context: &Context, locations: usize) -> Self {
        let block_words = (context.memory() / 4 / size_of::<u64>() / locations.max(1)).clamp(32, 1024);
        Self { spool: Spool::new(context, locations).for_streams(1), block_words }
    }

    /// `order` is as for [`Spool::writer`].
    pub fn writer(&self, order: u64) -> TapeWriter<'_> {
        TapeWriter {
            writer: self.spool.writer(order),
            block: Words::default(),
            block_words: self.block_words,
            location: 0,
        }
    }

    pub fn finish(self) -> Result<Tapes> {
        Ok(Tapes { sorted: self.spool.finish()?, block_words: self.block_words })
    }
}

/// Writes one location's tape after another.
pub(crate) struct TapeWriter<'a> {
    writer: Writer<'a>,
    block: Words,
    block_words: usize,
    location: u32,
}

impl TapeWriter<'_> {
    /// Does nothing if that location is being written already.
    pub fn begin_location(&mut self, location: u32) -> Result<()> {
        if location != self.location {
            self.end_block()?;
            self.location = location;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, burst: u64, op: Op) -> Result<()> {
        op.pack(burst, &mut self.block);
        if self.block.len() >= self.block_words { self.end_block() } else { Ok(()) }
    }

    #[inline(never)]
    fn end_block(&mut self) -> Result<()> {
        if self.block.is_empty() {
            return Ok(());
        }
        // Records with equal keys keep their order, so nothing is ever sorted.
        self.writer.push_with(self.location as usize, |words| {
            words.push([0, raw::header(0, RECORD_HEAD + self.block.len(), 0)]);
            words.extend_from_slice(&self.block);
            self.block.clear();
        })
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_block()?;
        self.writer.finish()
    }
}

pub(crate) struct Tapes {
    sorted: Sorted,
    block_words: usize,
}

impl Tapes {
    pub fn reader(&self, location: u32) -> TapeReader {
        TapeReader { block: Vec::new(), at: 0, pages: self.sorted.slabs(location as usize, 0), page: None }
    }

    pub fn is_empty(&self, location: u32) -> bool {
        self.sorted.bytes(location as usize) == 0
    }

    /// Roughly what one reader holds.
    pub fn reader_bytes(&self) -> usize {
        self.block_words * size_of::<u64>()
    }

    #[inline(always)]
    #[expect(clippy::redundant_closure, reason = "a call through `&mut visit` is not inlined")]
    pub fn for_each(&self, location: u32, mut visit: impl FnMut(u64, Op) -> Result<()>) -> Result<()> {
        self.sorted.for_each(location as usize, |block| {
            let mut at = RECORD_HEAD;
            while let Some(visited) = Op::unpack(
                block,
                &mut at,
                #[inline(always)]
                |burst, op| visit(burst, op),
            ) {
                visited?;
            }
            Ok(())
        })
    }
}

/// A position on one tape. Unlike a spool's reader it holds one block and not a page, which may be much larger.
pub(crate) struct TapeReader {
    block: Vec<u64>,
    at: usize,
    pages: Slabs,
    /// A page that has more blocks, and the offset of the next.
    page: Option<(SlabPlan, usize)>,
}

impl TapeReader {
    /// Hands over the next burst and operation. `None` at the tape's end. `space` is working space, shared by the
    /// readers of a thread.
    #[inline(always)]
    pub fn next<T>(&mut self, tapes: &Tapes, space: &mut Slab, visit: impl FnMut(u64, Op) -> T) -> Result<Option<T>> {
        if self.at == self.block.len() {
            self.load_block(tapes, space)?;
        }
        Ok(Op::unpack(&self.block, &mut self.at, visit))
    }

    #[cold]
    fn load_block(&mut self, tapes: &Tapes, space: &mut Slab) -> Result<()> {
        self.at = 0;
        self.block.clear();
        if let Some((page, offset)) = self.page.take().or_else(|| Some((self.pages.next()?, 0))) {
            tapes.sorted.load(&page, space)?;
            let record = raw::Records::new(&space.words()[offset..]).next().unwrap_or(&[0; RECORD_HEAD]);
            let end = offset + record.len();
            let block = &record[RECORD_HEAD..];
            self.block.reserve_exact(block.len());
            self.block.extend_from_slice(block);
            self.page = (end < space.words().len()).then_some((page, end));
        }
        Ok(())
    }
}
