//! Parsing blocks of lines, in any order.

use std::path::{Path, PathBuf};

use tracekit_core::{Context, Error, Findings, Place, Result};

use super::lines::{Lines, Stretch};
use crate::record::{self, Flaw, PADDING, Pair, Record};

/// Whole lines of the body, and what parsing them found. Line numbers count from the block's start.
#[derive(Default)]
pub(super) struct Block {
    pub(super) text: Lines,
    /// Where the lines are, until they are loaded.
    pub(super) unread: Option<Stretch>,
    lines: u64,
    pairs: Vec<Pair>,
    pub(super) findings: Findings,
}

/// A parsed line.
pub(super) struct Line<'a> {
    pub(super) record: Record<'a>,
    /// With its line ending, and the next line if the record covers that too.
    pub(super) text: &'a [u8],
    /// In the uncompressed body, and so unique.
    pub(super) offset: u64,
    pub(super) place: Place,
    pub(super) findings: &'a mut Findings,
}

/// Why a line was not used.
pub(super) enum Rejection {
    Flawed(Flaw),
    Failed(Error),
}

impl From<Flaw> for Rejection {
    fn from(flaw: Flaw) -> Self {
        Self::Flawed(flaw)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Block {
    /// Returns the offset of the first line in the uncompressed body.
    pub(super) fn load(&mut self) -> u64 {
        if let Some(stretch) = self.unread.take() {
            stretch.load(&mut self.text);
        }
        self.text.offset
    }

    /// Hands each line to `visit`. A flawed line ends the block, unless it is salvaged; [`Tally::add`] reports it.
    #[inline(always)]
    pub(super) fn for_each_line(
        &mut self,
        path: &Path,
        context: &Context,
        mut visit: impl FnMut(Line<'_>) -> Result<(), Rejection>,
    ) -> Result<()> {
        let first_offset = self.load();
        let Lines { buffer, span, unterminated, failure, .. } = &mut self.text;
        let (text, length, mut at, mut lines) = (&buffer[span.start..span.end + PADDING], span.len(), 0, 0);
        while at < length {
            lines += 1;
            let place = Place::Line(lines);
            let (offset, findings) = (first_offset + at as u64, &mut self.findings);
            let visited = record::parse(
                text,
                at,
                &mut self.pairs,
                #[inline(always)]
                |record, next| {
                    let is_couple = matches!(record, Record::State { event: Some(_), .. });
                    visit(Line { record, text: &text[at..next], offset, place, findings })?;
                    lines += u64::from(is_couple);
                    Ok(next)
                },
            );
            match visited {
                Ok(next) => at = next,
                Err(Rejection::Failed(error)) => return Err(error.in_file(path)),
                Err(Rejection::Flawed(flaw)) => {
                    at = record::next_line(text, at);
                    let error = if *unterminated && at == length {
                        Error::truncated("the file ends inside a record")
                    } else {
                        Error::malformed(flaw.describe())
                    };
                    if let Err(error) = context.tolerate(error.at(path, place), &mut self.findings) {
                        (*failure, lines) = (Some(error), lines - 1);
                        break;
                    }
                }
            }
        }
        self.lines = lines;
        Ok(())
    }
}

/// Takes the blocks in order, and so knows their line numbers.
pub(super) struct Tally {
    path: PathBuf,
    context: Context,
    lines: u64,
    pub(super) findings: Findings,
}

impl Tally {
    pub(super) fn new(path: &Path, context: &Context, lines: u64, findings: Findings) -> Self {
        Self { path: path.to_owned(), context: context.clone(), lines, findings }
    }

    pub(super) fn add(&mut self, block: &mut Block) -> Result<()> {
        block.findings.shift_lines(self.lines);
        self.findings.merge(std::mem::take(&mut block.findings));
        self.lines += block.lines;
        let Some(error) = block.text.failure.take() else { return Ok(()) };
        self.context.tolerate(error.at(&self.path, Place::Line(self.lines + 1)), &mut self.findings)
    }
}
