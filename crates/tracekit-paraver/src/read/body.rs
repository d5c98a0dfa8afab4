//! The preamble of a `.prv`, and the way into its body.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracekit_core::gzip::{self, Members};
use tracekit_core::{Context, Error, Findings, IoContext, Place, Result, limits, text};

use super::block::{Block, Tally};
use super::lines::{Stream, Stretches, check_length, read_error};
use crate::names;
use crate::record::header::{CommunicatorLine, Header};
use crate::record::remarks::{self, Remarks};

/// A header may declare this many threads, and more only in proportion to the file, so that a small file never
/// causes a large allocation.
const THREADS_IN_ANY_FILE: u64 = 1 << 16;

/// Everything before the first record.
pub(crate) struct Preamble {
    pub(crate) header: Header,
    /// With the number of each one's line.
    pub(crate) communicators: Vec<(CommunicatorLine, u64)>,
    pub(crate) remarks: Remarks,
    /// The lines that could be read, each with a plain newline.
    pub(crate) text: Vec<u8>,
    /// Communicator lines that could not.
    flawed_lines: Vec<u64>,
    lines: u64,
}

/// Counts the bytes of the file as stored, for progress.
struct Counted(Arc<File>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

/// What follows the preamble.
pub(crate) struct Body {
    path: PathBuf,
    file_bytes: u64,
    unreported_bytes: Arc<AtomicU64>,
    rest: Rest,
}

enum Rest {
    Plain(Stretches),
    Compressed(Stream),
}

/// The file while its preamble is read.
struct Head<'a> {
    path: &'a Path,
    file_bytes: u64,
    input: BufReader<Box<dyn Read + Send>>,
    bytes_read: u64,
}

impl Head<'_> {
    fn read_preamble(&mut self) -> Result<Preamble> {
        let (mut line, mut lines) = (Vec::new(), 0);
        while text::without_bom(&line).trim_ascii().is_empty() {
            lines += 1;
            if !self.read_line(&mut line, lines)? {
                return Err(Error::truncated("the file has no header").in_file(self.path).beyond_salvage());
            }
        }
        if line.starts_with(gzip::MAGIC.as_ref()) {
            return Err(Error::unsupported("the file is compressed; name it .prv.gz").in_file(self.path));
        }
        let first = text::without_bom(&line).trim_ascii();
        text::require_newlines(first).map_err(|error| error.in_file(self.path))?;
        let most_threads = THREADS_IN_ANY_FILE.saturating_add(self.file_bytes).min(limits::LOCATIONS as u64);
        let header = Header::parse(&String::from_utf8_lossy(first), most_threads as usize);
        let header = header.map_err(|error| error.at(self.path, Place::Line(lines)))?;
        let mut preamble = Preamble {
            header,
            communicators: Vec::new(),
            remarks: Remarks::default(),
            text: [first, b"\n"].concat(),
            flawed_lines: Vec::new(),
            lines,
        };
        // Whatever cannot be read here is the first block's to report.
        while self.is_at_line_of_preamble() {
            preamble.lines += 1;
            self.read_line(&mut line, preamble.lines)?;
            preamble.add_line(line.trim_ascii()).map_err(|error| error.at(self.path, Place::Line(preamble.lines)))?;
        }
        Ok(preamble)
    }

    fn is_at_line_of_preamble(&mut self) -> bool {
        match self.input.fill_buf() {
            Ok([b'c' | b'C' | b'i' | b'I' | b'\r' | b'\n', ..]) => true,
            // The buffer may end inside the prefix.
            Ok(next @ [_, ..]) => next.iter().zip(remarks::PREFIX.as_bytes()).all(|(byte, wanted)| byte == wanted),
            _ => false,
        }
    }

    fn read_line(&mut self, line: &mut Vec<u8>, number: u64) -> Result<bool> {
        line.clear();
        let read = self.input.by_ref().take(limits::LINE_BYTES as u64 + 1).read_until(b'\n', line);
        let read = read.map_err(|error| read_error(&error).beyond_salvage()).and_then(|_| check_length(line.len()));
        self.bytes_read += line.len() as u64;
        read.map(|()| !line.is_empty()).map_err(|error| error.at(self.path, Place::Line(number)))
    }
}

impl Body {
    pub(crate) fn open(path: &Path) -> Result<(Preamble, Self)> {
        let file = Arc::new(File::open(path).in_file(path)?);
        let (file_bytes, unreported_bytes) = (file.metadata().in_file(path)?.len(), Arc::default());
        let (counted, is_compressed) =
            (Counted(Arc::clone(&file), Arc::clone(&unreported_bytes)), names::is_compressed(path));
        let input: Box<dyn Read + Send> = if is_compressed {
            Box::new(Members::new(BufReader::with_capacity(32 << 10, counted)))
        } else {
            Box::new(counted)
        };
        let mut head = Head { path, file_bytes, input: BufReader::new(input), bytes_read: 0 };
        let preamble = head.read_preamble()?;
        let rest = match is_compressed {
            true => Rest::Compressed(Stream::new(head.input)),
            false => Rest::Plain(Stretches::new(file, head.bytes_read..file_bytes)),
        };
        Ok((preamble, Self { path: path.to_owned(), file_bytes, unreported_bytes, rest }))
    }

    /// Starts the phase's progress, and reports what was wrong with the preamble.
    pub(crate) fn begin(&self, preamble: &Preamble, context: &Context) -> Result<Tally> {
        context.progress().begin("reading", self.file_bytes);
        let mut findings = Findings::default();
        for &line in &preamble.flawed_lines {
            let error = Error::malformed("the communicator line cannot be read").at(&self.path, Place::Line(line));
            context.tolerate(error, &mut findings)?;
        }
        Ok(Tally::new(&self.path, context, preamble.lines, findings))
    }

    /// Gives `block` the next lines, or returns false at the end.
    pub(crate) fn take(&mut self, block: &mut Block, bytes: usize, context: &Context) -> Result<bool> {
        let (more, done) = match &mut self.rest {
            Rest::Plain(stretches) => {
                (stretches.next(bytes).map(|stretch| block.unread = Some(stretch)).is_some(), bytes as u64)
            }
            Rest::Compressed(stream) => (stream.next(&mut block.text, bytes), self.unreported_bytes.swap(0, Relaxed)),
        };
        context.progress().advance(done).map(|()| more)
    }
}

impl Preamble {
    fn add_line(&mut self, line: &[u8]) -> Result<()> {
        if line.is_empty() {
            return Ok(());
        }
        let text = String::from_utf8_lossy(line);
        if text.starts_with('#') {
            self.remarks.add_line(&text);
        } else if let Some(communicator) = CommunicatorLine::parse(&text) {
            self.communicators.push((communicator, self.lines));
        } else {
            self.flawed_lines.push(self.lines);
        }
        if self.flawed_lines.last() != Some(&self.lines) {
            self.text.extend_from_slice(line);
            self.text.push(b'\n');
        }
        limits::check("lines before the records", self.lines, limits::DEFINITIONS).map(drop)
    }
}
