//! The text of a `.prv`, cut at newlines into blocks that parse independently.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::read::MultiGzDecoder;
use tracekit_core::{Context, Error, ErrorKind, Findings, IoContext, Place, Result, limits, text};

use crate::names;
use crate::record::header::{CommunicatorLine, Header};
use crate::record::{self, Flaw, PADDING, Pair, Record};

/// A header may declare this many threads, and more only in proportion to the file, so that a small file never
/// causes a large allocation.
const THREADS_IN_ANY_FILE: u64 = 1 << 16;

/// Everything before the first record.
pub(crate) struct Preamble {
    pub(crate) header: Header,
    /// With the number of each one's line.
    pub(crate) communicators: Vec<(CommunicatorLine, u64)>,
    /// The lines that could be read, each with a plain newline.
    pub(super) text: Vec<u8>,
    /// Communicator lines that could not.
    flawed_lines: Vec<u64>,
    lines: u64,
}

/// Counts the bytes of the file as stored, for progress.
struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

pub(super) struct Body {
    path: PathBuf,
    input: BufReader<Box<dyn Read + Send>>,
    file_bytes: u64,
    unreported_bytes: Arc<AtomicU64>,
    /// The start of a line that the previous block cut.
    carried: Vec<u8>,
    offset: u64,
    ended: bool,
}

impl Body {
    pub(super) fn open(path: &Path) -> Result<(Preamble, Self)> {
        let file = File::open(path).in_file(path)?;
        let (file_bytes, unreported_bytes) = (file.metadata().in_file(path)?.len(), Arc::default());
        let file = Counted(file, Arc::clone(&unreported_bytes));
        let input: Box<dyn Read + Send> =
            if names::is_compressed(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let (path, input) = (path.to_owned(), BufReader::new(input));
        let mut body = Self { path, input, file_bytes, unreported_bytes, carried: Vec::new(), offset: 0, ended: false };
        Ok((body.read_preamble()?, body))
    }

    fn read_preamble(&mut self) -> Result<Preamble> {
        let (mut line, mut lines) = (Vec::new(), 0);
        while text::without_bom(&line).trim_ascii().is_empty() {
            lines += 1;
            if !self.read_line(&mut line, lines)? {
                return Err(Error::truncated("the file has no header").in_file(&self.path).beyond_salvage());
            }
        }
        if line.starts_with(b"\x1F\x8B") {
            return Err(Error::unsupported("the file is compressed; name it .prv.gz").in_file(&self.path));
        }
        let first = text::without_bom(&line).trim_ascii();
        text::require_newlines(first).map_err(|error| error.in_file(&self.path))?;
        let most_threads = THREADS_IN_ANY_FILE.saturating_add(self.file_bytes).min(limits::LOCATIONS as u64);
        let header = Header::parse(&String::from_utf8_lossy(first), most_threads as usize);
        let header = header.map_err(|error| error.at(&self.path, Place::Line(lines)))?;
        let (communicators, flawed_lines) = Default::default();
        let mut preamble = Preamble { header, communicators, text: [first, b"\n"].concat(), flawed_lines, lines };
        // Whatever cannot be read here is the first block's to report.
        while let Ok([b'c' | b'C' | b'i' | b'I' | b'\r' | b'\n', ..]) = self.input.fill_buf() {
            preamble.lines += 1;
            self.read_line(&mut line, preamble.lines)?;
            preamble.add_line(line.trim_ascii()).map_err(|error| error.at(&self.path, Place::Line(preamble.lines)))?;
        }
        Ok(preamble)
    }

    fn read_line(&mut self, line: &mut Vec<u8>, number: u64) -> Result<bool> {
        line.clear();
        let read = self.input.by_ref().take(limits::LINE_BYTES as u64 + 1).read_until(b'\n', line);
        let read = read.map_err(|error| read_error(&error).beyond_salvage()).and_then(|_| check_length(line.len()));
        read.map(|()| !line.is_empty()).map_err(|error| error.at(&self.path, Place::Line(number)))
    }

    /// Starts the phase's progress, and reports what was wrong with the preamble.
    pub(super) fn begin(&self, preamble: &Preamble, context: &Context) -> Result<Tally> {
        context.progress().begin("reading", self.file_bytes);
        let mut findings = Findings::default();
        for &line in &preamble.flawed_lines {
            let error = Error::malformed("the communicator line cannot be read").at(&self.path, Place::Line(line));
            context.tolerate(error, &mut findings)?;
        }
        Ok(Tally { path: self.path.clone(), context: context.clone(), lines: preamble.lines, findings })
    }

    /// Loads the next block, or returns false at the end.
    pub(super) fn take(&mut self, block: &mut Block, bytes: usize, context: &Context) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let mut filled = self.carried.len();
        block.reserve(filled);
        block.buffer[..filled].copy_from_slice(&self.carried);
        (block.offset, block.unterminated) = (self.offset, false);
        let mut whole_lines = None;
        while whole_lines.is_none() && !self.ended {
            let searched = filled;
            block.reserve(filled + bytes);
            let outcome =
                check_length(filled).and_then(|()| self.fill(&mut block.buffer[..searched + bytes], &mut filled));
            whole_lines = memchr::memrchr(b'\n', &block.buffer[searched..filled]).map(|at| searched + at + 1);
            self.ended = filled < searched + bytes;
            block.failure = outcome.err();
        }
        block.length = whole_lines.unwrap_or(0);
        if self.ended && block.failure.is_none() && block.length < filled {
            block.buffer[filled] = b'\n';
            (block.length, block.unterminated) = (filled + 1, true);
        }
        self.carried.clear();
        self.carried.extend_from_slice(&block.buffer[block.length.min(filled)..filled]);
        self.offset += block.length as u64;
        context.progress().advance(self.unreported_bytes.swap(0, Relaxed)).map(|()| true)
    }

    /// Unlike `read_exact`, keeps count of what arrived before an error or the end.
    fn fill(&mut self, buffer: &mut [u8], filled: &mut usize) -> Result<()> {
        while *filled < buffer.len() {
            match self.input.read(&mut buffer[*filled..]) {
                Ok(0) => break,
                Ok(count) => *filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(read_error(&error)),
            }
        }
        Ok(())
    }
}

impl Preamble {
    fn add_line(&mut self, line: &[u8]) -> Result<()> {
        if line.is_empty() {
            return Ok(());
        }
        match CommunicatorLine::parse(&String::from_utf8_lossy(line)) {
            Some(communicator) => {
                self.communicators.push((communicator, self.lines));
                self.text.extend_from_slice(line);
                self.text.push(b'\n');
            }
            None => self.flawed_lines.push(self.lines),
        }
        let count = self.communicators.len() + self.flawed_lines.len();
        limits::check("communicators", count as u64, limits::DEFINITIONS).map(drop)
    }
}

fn check_length(bytes: usize) -> Result<()> {
    if bytes <= limits::LINE_BYTES {
        return Ok(());
    }
    Err(Error::limit(format!("the line is longer than the limit of {} MiB", limits::LINE_BYTES >> 20)))
}

fn read_error(error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::truncated("the compressed data ends early"),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            Error::malformed(format!("the compressed data is damaged ({error})"))
        }
        _ => Error::new(ErrorKind::Io, error.to_string()),
    }
}

/// Whole lines of the body, and what parsing them found. Line numbers count from the block's start.
#[derive(Default)]
pub(super) struct Block {
    buffer: Vec<u8>,
    length: usize,
    /// Of the first line, in the uncompressed body.
    pub(super) offset: u64,
    /// The file ends without a newline after this block's last line.
    unterminated: bool,
    /// Why the lines stop where they do.
    failure: Option<Error>,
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
    fn reserve(&mut self, bytes: usize) {
        if self.buffer.len() < bytes + 1 + PADDING {
            self.buffer.resize(bytes + 1 + PADDING, 0);
        }
    }

    /// Hands each line to `visit`. A flawed line ends the block, unless it is salvaged; [`Tally::add`] reports it.
    #[inline(always)]
    pub(super) fn for_each_line(
        &mut self,
        path: &Path,
        context: &Context,
        mut visit: impl FnMut(Line<'_>) -> Result<(), Rejection>,
    ) -> Result<()> {
        let (text, mut at, mut lines) = (&self.buffer[..self.length + PADDING], 0, 0);
        while at < self.length {
            lines += 1;
            let place = Place::Line(lines);
            let (offset, findings) = (self.offset + at as u64, &mut self.findings);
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
                    let error = if self.unterminated && at == self.length {
                        Error::truncated("the file ends inside a record")
                    } else {
                        Error::malformed(flaw.describe())
                    };
                    if let Err(error) = context.tolerate(error.at(path, place), &mut self.findings) {
                        (self.failure, lines) = (Some(error), lines - 1);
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
    pub(super) fn add(&mut self, block: &mut Block) -> Result<()> {
        block.findings.shift_lines(self.lines);
        self.findings.merge(std::mem::take(&mut block.findings));
        self.lines += block.lines;
        let Some(error) = block.failure.take() else { return Ok(()) };
        self.context.tolerate(error.at(&self.path, Place::Line(self.lines + 1)), &mut self.findings)
    }
}
