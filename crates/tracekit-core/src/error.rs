use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Code, Definitions, Finding, Findings, Position};

/// The result of anything that reads or writes a trace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where in a file something stands.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Place {
    /// A line of a text file, counted from 1.
    Line(u64),
    /// An offset in a binary file, counted from 0.
    Byte(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, ":{line}"),
            Self::Byte(offset) => write!(f, ": byte {offset}"),
        }
    }
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused to read or write.
    Io,
    /// The trace is cut short, incomplete or malformed. Salvaging keeps what is readable.
    Damaged,
    /// The input is not something that tracekit can use, even by salvaging.
    Unsupported,
    /// The input is past one of the stated limits.
    Limit,
    /// An argument makes no sense, or does not fit this trace.
    InvalidArgument,
    /// Writing would replace an existing file.
    OutputExists,
    /// The replay cannot finish, because ranks wait for each other.
    Deadlock,
    /// The work was cancelled.
    Cancelled,
}

/// A failure, with the file and the place in it where there is one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Inner>);

#[derive(Debug, thiserror::Error)]
struct Inner {
    kind: ErrorKind,
    damage: Option<Code>,
    path: Option<PathBuf>,
    place: Option<Place>,
    message: String,
}

impl fmt::Display for Inner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.place) {
            (Some(path), Some(place)) => write!(f, "{}{place}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The line or byte at fault.
    pub fn place(&self) -> Option<Place> {
        self.0.place
    }

    /// The cause, without the file and place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error as a finding, if it is damage to the trace.
    pub fn to_finding(&self) -> Option<Finding> {
        let mut findings = Findings::default();
        findings.note(self.damage()?, self.message(), self.position());
        findings.list(&Definitions::default()).pop()
    }

    pub(crate) fn position(&self) -> Position {
        self.path().map_or(Position::Trace, |path| Position::File(path.to_owned(), self.place()))
    }
}

// Constructors for tracekit's own crates.
#[doc(hidden)]
impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner { kind, damage: None, path: None, place: None, message: message.into() }))
    }

    fn damaged(code: Code, message: impl Into<String>) -> Self {
        let mut error = Self::new(ErrorKind::Damaged, message);
        error.0.damage = Some(code);
        error
    }

    pub fn truncated(message: impl Into<String>) -> Self {
        Self::damaged(Code::TruncatedFile, message)
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::damaged(Code::MalformedRecord, message)
    }

    pub fn missing(path: &Path) -> Self {
        Self::damaged(Code::MissingFile, "this part of the trace is missing").in_file(path)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// Names the file, unless one is named already.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.path.get_or_insert_with(|| path.to_owned());
        self
    }

    pub fn at(mut self, path: &Path, place: Place) -> Self {
        self.0.place = Some(place);
        self.in_file(path)
    }

    /// The same damage, where salvaging cannot help.
    pub fn beyond_salvage(mut self) -> Self {
        if self.0.kind == ErrorKind::Damaged {
            self.0.kind = ErrorKind::Unsupported;
        }
        self
    }

    /// The finding that `check` lists for this error, if it is damage.
    pub fn damage(&self) -> Option<Code> {
        self.0.damage
    }
}

/// Attaches the file's name to an I/O error.
pub trait IoContext<T> {
    fn in_file(self, path: &Path) -> Result<T>;

    /// As [`IoContext::in_file`], for a file that the trace should have: its absence is damage.
    fn in_component(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::new(ErrorKind::Io, error.to_string()).in_file(path))
    }

    fn in_component(self, path: &Path) -> Result<T> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::missing(path)),
            other => other.in_file(path),
        }
    }
}
