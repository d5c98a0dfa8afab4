//! Text from a trace: taking it in, and keeping it harmless on the way out.

pub mod losses;
pub mod remarks;

use std::borrow::Cow;

use crate::{Code, Error, Findings, Position, Result, limits};

/// A name as text. Invalid UTF-8 is replaced and counted; a name past the limit is refused.
pub fn decode_name(bytes: &[u8], findings: &mut Findings, position: impl FnOnce() -> Position) -> Result<String> {
    limits::check("bytes in a name", bytes.len() as u64, limits::NAME_BYTES)?;
    let name = String::from_utf8_lossy(bytes);
    if matches!(name, Cow::Owned(_)) {
        findings.note(Code::InvalidText, "", position());
    }
    Ok(name.into_owned())
}

/// The name with spaces for its line breaks and other control characters, for formats made of lines.
pub fn single_line<'a>(name: &'a str, findings: &mut Findings) -> Cow<'a, str> {
    let breaks = |character: char| character.is_control() || matches!(character, '\u{2028}' | '\u{2029}');
    if !name.contains(breaks) {
        return Cow::Borrowed(name);
    }
    findings.note(Code::NameChanged, "control characters became spaces", Position::Trace);
    Cow::Owned(name.replace(breaks, " "))
}

/// Drops the byte order mark that some editors put before a text file.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

/// Refuses a file whose lines end in a carriage return alone, which would read as one long line.
pub fn require_newlines(first_line: &[u8]) -> Result<()> {
    if first_line.trim_ascii().contains(&b'\r') {
        return Err(Error::unsupported("its lines end in CR alone; save it with LF or CRLF line endings"));
    }
    Ok(())
}
