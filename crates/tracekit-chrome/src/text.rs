//! A window that moves over a file's text, so that the JSON parser sees one whole value at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};
use tracekit_core::{Context, Error, IoContext, Place, Result, gzip, limits};

const WINDOW_BYTES: usize = 256 << 10;
const HEAD_BYTES: u64 = 64 << 10;
/// An error this near the window's end may only be a token that the end has cut, such as an escape.
const LONGEST_TOKEN: usize = 16;

/// The first bytes of the file's text, as far as they are readable.
pub(crate) fn head(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    // Damage is reported when the file is read.
    let _ = File::open(path).and_then(unpacked).in_file(path)?.take(HEAD_BYTES).read_to_end(&mut head);
    Ok(head)
}

fn unpacked(file: File) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(64 << 10, file);
    let is_gzip = file.fill_buf()?.starts_with(&gzip::MAGIC);
    Ok(if is_gzip { Box::new(gzip::Members::new(file)) } else { Box::new(file) })
}

pub(crate) struct Text<'a> {
    path: &'a Path,
    context: &'a Context,
    source: Box<dyn Read>,
    /// It shares its position with `source`, which gives the progress.
    file: File,
    window: Vec<u8>,
    /// The first byte of the window that has not been used.
    at: usize,
    /// How much of the text precedes the window.
    offset: u64,
    has_ended: bool,
    /// Why the text ended early. It is reported once everything before it has been used.
    failure: Option<io::Error>,
    reported_bytes: u64,
    /// Whether a string held raw control characters, which JSON forbids and Python's frames have.
    pub was_mended: bool,
}

impl<'a> Text<'a> {
    pub(crate) fn open(path: &'a Path, context: &'a Context) -> Result<Self> {
        let file = File::open(path).in_file(path)?;
        let mut text = Self {
            path,
            context,
            source: file.try_clone().and_then(unpacked).in_file(path)?,
            file,
            window: Vec::new(),
            at: 0,
            offset: 0,
            has_ended: false,
            failure: None,
            reported_bytes: 0,
            was_mended: false,
        };
        text.read_more()?;
        text.at = text.window.len() - tracekit_core::text::without_bom(&text.window).len();
        Ok(text)
    }

    /// Where the next byte is. In a gzipped file, that is after unpacking.
    pub(crate) fn place(&self) -> Place {
        Place::Byte(self.offset + self.at as u64)
    }

    pub(crate) fn here(&self, error: Error) -> Error {
        error.at(self.path, self.place())
    }

    /// The next byte that is not white space, without using it. `None` at the file's end.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at = self.window.len() - self.window[self.at..].trim_ascii_start().len();
            if let Some(&byte) = self.window.get(self.at) {
                return Ok(Some(byte));
            }
            if self.has_ended {
                return self.report_failure().map(|()| None);
            }
            self.read_more()?;
        }
    }

    /// Uses the next byte if it is `punctuation`.
    pub(crate) fn take(&mut self, punctuation: u8) -> Result<bool> {
        let is_next = self.peek()? == Some(punctuation);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    /// The error for a next byte that is not what was `expected`.
    pub(crate) fn unexpected(&mut self, expected: &str) -> Error {
        match self.peek() {
            Ok(Some(_)) => self.here(Error::malformed(format!("expected {expected}"))),
            Ok(None) => self.cut(),
            Err(error) => error,
        }
    }

    /// Runs `parse` on the next value. After an error it may run again with more text, so it must fail before it
    /// has any effect.
    #[inline]
    pub(crate) fn value<T>(&mut self, mut parse: impl FnMut(&mut Jiter<'_>) -> Result<T, JiterError>) -> Result<T> {
        loop {
            let mut parser = Jiter::new(&self.window[self.at..]).with_allow_inf_nan();
            match parse(&mut parser) {
                Ok(value) => {
                    self.at += parser.current_index();
                    return Ok(value);
                }
                Err(error) => self.recover(&error)?,
            }
        }
    }

    #[cold]
    fn recover(&mut self, error: &JiterError) -> Result<()> {
        let index = (self.at + error.index).min(self.window.len());
        let is_control = |byte: &u8| (1..b' ').contains(byte);
        let syntax = match &error.error_type {
            JiterErrorType::JsonError(syntax) => Some(syntax),
            JiterErrorType::WrongType { .. } => None,
        };
        match syntax {
            Some(JsonErrorType::ControlCharacterWhileParsingString)
                if self.window.get(index).is_some_and(is_control) =>
            {
                // All at once, so that a value is not parsed again for each. Between tokens a space does no harm.
                self.window[index..].iter_mut().filter(|byte| is_control(byte)).for_each(|byte| *byte = b' ');
                self.was_mended = true;
                Ok(())
            }
            Some(JsonErrorType::RecursionLimitExceeded) => {
                Err(self.here(Error::limit("a value is nested more than 200 levels deep")))
            }
            _ if !self.has_ended && (index + LONGEST_TOKEN >= self.window.len() || is_end(syntax)) => self.read_more(),
            _ if is_end(syntax) => {
                self.report_failure()?;
                Err(self.cut())
            }
            _ => {
                Err(Error::malformed(error.error_type.to_string())
                    .at(self.path, Place::Byte(self.offset + index as u64)))
            }
        }
    }

    fn cut(&self) -> Error {
        self.at_end(Error::truncated("the JSON ends before its last bracket"))
    }

    fn at_end(&self, error: Error) -> Error {
        error.at(self.path, Place::Byte(self.offset + self.window.len() as u64))
    }

    fn report_failure(&mut self) -> Result<()> {
        let Some(error) = self.failure.take() else { return Ok(()) };
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Err(self.at_end(Error::truncated("the gzip data ends early"))),
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                Err(self.at_end(Error::malformed(format!("the gzip data is damaged: {error}"))))
            }
            _ => Err(error).in_file(self.path),
        }
    }

    /// Drops what has been used and reads on, doubling the window for a value that outgrows it.
    fn read_more(&mut self) -> Result<()> {
        self.window.drain(..self.at);
        self.offset += std::mem::take(&mut self.at) as u64;
        if self.window.len() >= limits::LINE_BYTES {
            return Err(self.here(Error::limit("one value is longer than 64 MiB")));
        }
        let wanted = self.window.len().min(limits::LINE_BYTES - self.window.len()).max(WINDOW_BYTES);
        self.window.reserve(wanted);
        match self.source.by_ref().take(wanted as u64).read_to_end(&mut self.window) {
            Ok(read) => self.has_ended = read < wanted,
            Err(error) => (self.has_ended, self.failure) = (true, Some(error)),
        }
        let read = self.file.stream_position().in_file(self.path)?;
        self.context.progress().advance(read.saturating_sub(std::mem::replace(&mut self.reported_bytes, read)))
    }
}

fn is_end(syntax: Option<&JsonErrorType>) -> bool {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    matches!(syntax, Some(EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue))
}
