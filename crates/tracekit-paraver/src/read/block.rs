//! Parsing blocks of lines, in any order.

use std::path::{Path, PathBuf};

use tracekit_core::{Context, Detail, Error, Findings, Place, Result};

use super::lines::{Lines, Stretch};
use crate::record::{self, Flaw, PADDING, Parser, Record, header};

/// Whole lines of the body, and what parsing them found. Line numbers count from the block's start.
#[derive(Default)]
pub(crate) struct Block {
    pub(super) text: Lines,
    /// Where the lines are, until they are loaded.
    pub(super) unread: Option<Stretch>,
    lines: u64,
    /// Whether it stopped at the header of another trace.
    is_last: bool,
    findings: ScanFindings,
}

/// What parsing found, by the consumers that it concerns. One scan can so serve several.
#[derive(Default)]
pub(crate) struct ScanFindings {
    pub(crate) always: Findings,
    pub(crate) of_messages: Findings,
    /// Records with no counterpart in the model.
    pub(crate) dropped: Findings,
}

impl ScanFindings {
    pub(crate) fn at(&self, detail: Detail) -> Findings {
        let parts = [
            (Detail::CALLS, &self.always),
            (Detail::COMMUNICATION, &self.of_messages),
            (Detail::EVERYTHING, &self.dropped),
        ];
        parts.into_iter().filter(|&(needed, _)| detail.contains(needed)).map(|(_, part)| part.clone()).collect()
    }

    fn parts(&mut self) -> [&mut Findings; 3] {
        [&mut self.always, &mut self.of_messages, &mut self.dropped]
    }
}

/// A parsed line.
pub(crate) struct Line<'a> {
    pub(crate) record: Record<'a>,
    /// With its line ending, and the next line if the record covers that too.
    pub(crate) text: &'a [u8],
    pub(crate) place: Place,
    pub(crate) findings: &'a mut ScanFindings,
}

/// Why a line was not used.
enum Rejection {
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
    pub(crate) fn load(&mut self) -> u64 {
        if let Some(stretch) = self.unread.take() {
            stretch.load(&mut self.text);
        }
        self.text.offset
    }

    /// Hands each line to `visit`. A flawed line ends the block, unless it is salvaged; [`Tally::add`] reports it.
    #[inline(always)]
    pub(crate) fn for_each_line(
        &mut self,
        path: &Path,
        context: &Context,
        parser: &mut Parser<'_>,
        mut visit: impl FnMut(Line<'_>) -> Result<()>,
    ) -> Result<()> {
        self.load();
        let Lines { buffer, span, unterminated, failure, .. } = &mut self.text;
        let text = &buffer[span.start..span.end + PADDING];
        let length = span.len();
        let mut at = 0;
        let mut lines = 0;
        while at < length {
            lines += 1;
            let place = Place::Line(lines);
            let findings = &mut self.findings;
            let visited = parser.parse(
                text,
                at,
                #[inline(always)]
                |record, next| {
                    let is_couple = matches!(record, Record::State { event: Some(_), .. });
                    visit(Line { record, text: &text[at..next], place, findings })?;
                    lines += u64::from(is_couple);
                    Ok(next)
                },
            );
            match visited {
                Ok(next) => at = next,
                Err(Rejection::Failed(error)) => return Err(error.in_file(path)),
                Err(Rejection::Flawed(flaw)) => {
                    let line = &text[at..record::next_line(text, at)];
                    at += line.len();
                    if header::holds_magic(line) {
                        let error =
                            Error::malformed("a second header: two traces were joined, and only the first counts");
                        (*failure, lines, self.is_last) = (Some(error), lines - 1, true);
                        break;
                    }
                    let error = describe(flaw, line, *unterminated && at == length);
                    if let Err(error) = context.tolerate(error.at(path, place), &mut self.findings.always) {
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

#[cold]
fn describe(flaw: Flaw, line: &[u8], is_cut: bool) -> Error {
    if line.contains(&0) {
        Error::truncated("zero bytes take the place of records, as after a crash")
    } else if is_cut {
        Error::truncated("the file ends inside a record")
    } else {
        Error::malformed(flaw.describe())
    }
}

/// Takes the blocks in order, and so knows their line numbers.
pub(crate) struct Tally {
    path: PathBuf,
    context: Context,
    lines: u64,
    /// Whether another trace has begun.
    has_ended: bool,
    pub(crate) findings: ScanFindings,
}

impl Tally {
    pub(super) fn new(path: &Path, context: &Context, lines: u64, always: Findings) -> Self {
        let findings = ScanFindings { always, ..ScanFindings::default() };
        Self { path: path.to_owned(), context: context.clone(), lines, has_ended: false, findings }
    }

    /// Returns whether the block belongs to the trace.
    pub(crate) fn add(&mut self, block: &mut Block) -> Result<bool> {
        let mut found = std::mem::take(&mut block.findings);
        let failure = block.text.failure.take();
        if self.has_ended {
            return Ok(false);
        }
        for (all, part) in self.findings.parts().into_iter().zip(found.parts()) {
            part.shift_lines(self.lines);
            all.merge(std::mem::take(part));
        }
        self.lines += block.lines;
        self.has_ended = block.is_last;
        if let Some(error) = failure {
            self.context.tolerate(error.at(&self.path, Place::Line(self.lines + 1)), &mut self.findings.always)?;
        }
        Ok(true)
    }
}
