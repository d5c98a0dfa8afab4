//! Cutting the body at newlines. A plain file is read by every thread at once, a compressed one in turn.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tracekit_core::{Error, ErrorKind, Result, limits};

use crate::record::PADDING;

/// Whole lines, followed by [`PADDING`].
#[derive(Default)]
pub(super) struct Lines {
    pub(super) buffer: Vec<u8>,
    pub(super) span: Range<usize>,
    /// Of the first line, in the uncompressed body.
    pub(super) offset: u64,
    /// The file ends without a newline after the last line.
    pub(super) unterminated: bool,
    /// Why the lines stop where they do.
    pub(super) failure: Option<Error>,
}

impl Lines {
    fn room(&mut self, span: Range<usize>) -> &mut [u8] {
        self.buffer.resize(self.buffer.len().max(span.end + 1 + PADDING), 0);
        &mut self.buffer[span]
    }

    /// Gives the file's last line, which ends at `filled`, the newline that it lacks.
    fn terminate(&mut self, filled: usize) {
        self.buffer[filled] = b'\n';
        (self.span.end, self.unterminated) = (filled + 1, true);
    }
}

/// The body of a plain file.
pub(super) struct Stretches {
    file: Arc<File>,
    body: Range<u64>,
    next: u64,
}

impl Stretches {
    pub(super) fn new(file: Arc<File>, body: Range<u64>) -> Self {
        Self { file, next: body.start, body }
    }

    pub(super) fn next(&mut self, bytes: usize) -> Option<Stretch> {
        let start = self.next;
        self.next = self.body.end.min(start + bytes as u64);
        (start < self.next).then(|| Stretch {
            file: Arc::clone(&self.file),
            body: self.body.clone(),
            span: start..self.next,
        })
    }
}

/// The lines that begin in a span of the file, wherever they end.
pub(super) struct Stretch {
    file: Arc<File>,
    body: Range<u64>,
    span: Range<u64>,
}

impl Stretch {
    pub(super) fn load(self, lines: &mut Lines) {
        (lines.span, lines.offset, lines.unterminated) = (0..0, self.span.start - self.body.start, false);
        lines.failure = self.find_lines(lines).err();
    }

    fn find_lines(&self, lines: &mut Lines) -> Result<()> {
        const USUAL_LINE: usize = 1 << 10;
        // The byte before says whether a line begins at the span's start. The preamble ends with a newline.
        let (origin, own) = (self.span.start - 1, (self.span.end - self.span.start) as usize);
        let extend = |lines: &mut Lines, filled: usize, bytes: usize| {
            let end = (self.body.end - origin).min((filled + bytes) as u64) as usize;
            let read = self.file.read_exact_at(lines.room(filled..end), origin + filled as u64);
            read.map(|()| end).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
        };
        let mut filled = extend(lines, 0, own + USUAL_LINE)?;
        let Some(before_first) = memchr::memchr(b'\n', &lines.buffer[..own]) else { return Ok(()) };
        let before_last = memchr::memrchr(b'\n', &lines.buffer[..own]).unwrap_or(before_first);
        (lines.span, lines.offset) = (before_first + 1..before_last + 1, lines.offset + before_first as u64);
        let mut searched = own;
        loop {
            let stop = memchr::memchr2(b'\n', 0, &lines.buffer[searched..filled]).map(|at| searched + at);
            check_length(stop.unwrap_or(filled) - lines.span.end)?;
            match stop {
                // A crash leaves any number of zero bytes. The first is enough to spoil the line.
                Some(zero) if lines.buffer[zero] == 0 => lines.terminate(zero + 1),
                Some(newline) => lines.span.end = newline + 1,
                None => {}
            }
            if stop.is_some() {
                return Ok(());
            }
            (searched, filled) = (filled, extend(lines, filled, own.max(USUAL_LINE))?);
            if searched == filled {
                lines.terminate(filled);
                return Ok(());
            }
        }
    }
}

/// The body of a compressed file.
pub(super) struct Stream {
    input: BufReader<Box<dyn Read + Send>>,
    /// The start of a line that the previous block cut.
    carried: Vec<u8>,
    offset: u64,
    ended: bool,
}

impl Stream {
    pub(super) fn new(input: BufReader<Box<dyn Read + Send>>) -> Self {
        Self { input, carried: Vec::new(), offset: 0, ended: false }
    }

    /// Returns false at the end.
    pub(super) fn next(&mut self, lines: &mut Lines, bytes: usize) -> bool {
        if self.ended {
            return false;
        }
        let mut filled = self.carried.len();
        lines.room(0..filled).copy_from_slice(&self.carried);
        (lines.offset, lines.unterminated) = (self.offset, false);
        let mut whole_lines = None;
        while whole_lines.is_none() && !self.ended {
            let searched = filled;
            let outcome = check_length(filled).and_then(|()| self.fill(lines.room(0..searched + bytes), &mut filled));
            whole_lines = memchr::memrchr(b'\n', &lines.buffer[searched..filled]).map(|at| searched + at + 1);
            self.ended = filled < searched + bytes;
            lines.failure = outcome.err();
            if whole_lines.is_none()
                && let Some(zero) = memchr::memchr(0, &lines.buffer[searched..filled])
            {
                // A crash leaves any number of zero bytes. The first is enough to spoil the line.
                filled = searched + zero + 1;
            }
        }
        lines.span = 0..whole_lines.unwrap_or(0);
        if self.ended && lines.failure.is_none() && lines.span.end < filled {
            lines.terminate(filled);
        }
        self.carried.clear();
        self.carried.extend_from_slice(&lines.buffer[lines.span.end.min(filled)..filled]);
        self.offset += lines.span.end as u64;
        true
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

pub(super) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= limits::LINE_BYTES {
        return Ok(());
    }
    Err(Error::limit(format!("the line is longer than the limit of {} MiB", limits::LINE_BYTES >> 20)))
}

pub(super) fn read_error(error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::truncated("the compressed data ends early"),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            Error::malformed(format!("the compressed data is damaged ({error})"))
        }
        _ => Error::new(ErrorKind::Io, error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(tracekit_testkit::proptest_config(200))]

        #[test]
        fn every_line_lies_in_one_block_wherever_the_file_is_cut(
            lengths in prop::collection::vec(prop_oneof![9 => 0..12_usize, 1 => 0..4000_usize], 1..30),
            bytes in prop_oneof![1..20_usize, 1..3000_usize],
        ) {
            let body = lengths.iter().map(|&length| "x".repeat(length)).collect::<Vec<_>>().join("\n");
            let mut file = tempfile::tempfile().unwrap();
            write!(file, "header\n{body}").unwrap();
            let mut stretches = Stretches::new(file.into(), 7..7 + body.len() as u64);
            let mut stream = Stream::new(BufReader::new(Box::new(io::Cursor::new(body.clone()))));
            let mut plain = |lines: &mut Lines| stretches.next(bytes).map(|stretch| stretch.load(lines)).is_some();
            let mut compressed = |lines: &mut Lines| stream.next(lines, bytes);
            for next in [&mut plain as &mut dyn FnMut(&mut Lines) -> bool, &mut compressed] {
                let (mut lines, mut found, mut added) = (Lines::default(), Vec::new(), 0);
                while next(&mut lines) {
                    prop_assert!(lines.failure.is_none());
                    if let text @ [.., last] = &lines.buffer[lines.span.clone()] {
                        prop_assert_eq!((lines.offset, *last), (found.len() as u64, b'\n'));
                        found.extend_from_slice(text);
                    }
                    added += usize::from(lines.unterminated);
                }
                prop_assert_eq!(added, usize::from(body.ends_with('x')));
                prop_assert_eq!(&found[..found.len() - added], body.as_bytes());
            }
        }
    }
}
