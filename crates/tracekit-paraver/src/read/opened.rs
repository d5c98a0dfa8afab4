//! A trace's header and companions.

use std::path::{Path, PathBuf};

use tracekit_core::{Code, Context, Error, Findings, IoContext, LocationKind, Place, Position, Result, limits, text};

use super::body::{Body, Preamble};
use super::types::Types;
use crate::record::pcf::Pcf;
use crate::record::row::Row;
use crate::{labels, names};

pub(crate) struct Opened {
    pub(crate) path: PathBuf,
    pub(crate) context: Context,
    pub(crate) preamble: Preamble,
    pub(crate) pcf: Pcf,
    pub(crate) row: Row,
    /// By location, its name if the `.row` has one, and its kind.
    pub(crate) locations: Vec<(Option<String>, LocationKind)>,
    pub(crate) types: Types,
    pub(crate) findings: Findings,
}

impl Opened {
    /// Takes any of the trace's files.
    pub(crate) fn new(path: &Path, context: &Context) -> Result<Self> {
        let path = names::main_file(path);
        let mut findings = Findings::default();
        let (preamble, _) = Body::open(&path)?;

        let pcf_path = names::existing_companion(&path, "pcf");
        let pcf = companion_text(&pcf_path, "the .pcf file", context, &mut findings)?;
        let row_path = names::existing_companion(&path, "row");
        let row = companion_text(&row_path, "the .row file", context, &mut findings)?;
        let longest_label = row.lines().map(str::len).max().unwrap_or(0);
        limits::check("bytes in a name", longest_label as u64, limits::NAME_BYTES).map_err(|e| e.in_file(&row_path))?;

        let pcf = Pcf::parse(&pcf, &pcf_path, &mut findings)?;
        let row = Row::parse(&row);
        let locations = label_locations(&preamble, &row);
        let types = Types::new(&pcf, &preamble.remarks);
        Ok(Self { path, context: context.clone(), preamble, pcf, row, locations, types, findings })
    }
}

fn label_locations(preamble: &Preamble, row: &Row) -> Vec<(Option<String>, LocationKind)> {
    let mut labels = row.threads.iter();
    let mut locations = Vec::new();
    for (rank, task) in (0..).zip(&preamble.header.tasks) {
        for thread in 0..task.locations.len() as u32 {
            let label = if task.has_threads { labels.next() } else { None };
            let labelled = label.map(|label| labels::location(label)).map(|(name, kind)| (name.to_owned(), kind));
            locations.push(match preamble.remarks.common.location(rank, thread).or(labelled) {
                Some((name, kind)) => (Some(name), kind),
                None => (None, LocationKind::Thread),
            });
        }
    }
    locations
}

/// Empty if the file is absent.
fn companion_text(path: &Path, what: &str, context: &Context, findings: &mut Findings) -> Result<String> {
    let Some(bytes) = read_companion(path, context, findings)?.filter(|bytes| !bytes.is_empty()) else {
        findings.note(Code::MissingCompanion, what, Position::file(path));
        return Ok(String::new());
    };
    let content = String::from_utf8_lossy(text::without_bom(&bytes));
    if content.contains(char::REPLACEMENT_CHARACTER) {
        findings.note(Code::InvalidText, "", Position::file(path));
    }
    Ok(content.into_owned())
}

/// `None` if the file is absent. When salvaging, lines with zero bytes are blank.
pub(crate) fn read_companion(path: &Path, context: &Context, findings: &mut Findings) -> Result<Option<Vec<u8>>> {
    let mut bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        other => other.in_file(path)?,
    };
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] = *bytes {
        return Err(Error::unsupported("it holds NUL bytes, as UTF-16 does; save it as UTF-8 text").in_file(path));
    }
    if bytes.contains(&0) {
        let mut lines: Vec<&[u8]> = bytes.split(|&byte| byte == b'\n').collect();
        for (line, number) in lines.iter_mut().zip(1..).filter(|(line, _)| line.contains(&0)) {
            let error = Error::malformed("the line holds NUL bytes, as after a crash");
            context.tolerate(error.at(path, Place::Line(number)), findings)?;
            *line = &[];
        }
        bytes = lines.join(&b'\n');
    }
    let first_line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    text::require_newlines(first_line).map_err(|error| error.in_file(path))?;
    Ok(Some(bytes))
}
