//! Opening a trace, and reading its body in parallel blocks.

mod block;
mod body;
mod copy;
mod lines;
mod scan;

use std::path::{Path, PathBuf};

pub(crate) use scan::{Scanned, SeenValues, raw};
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{
    Code, Context, Detail, Findings, Input, IoContext, Metadata, Position, Result, Timeline, limits, text,
};

use crate::record::pcf::Pcf;
use crate::record::row::Row;
use crate::{extrae, model, names};
use body::{Body, Preamble};

/// A Paraver trace whose header and companions have been read.
pub struct Reader {
    pub(crate) path: PathBuf,
    pub(crate) context: Context,
    pub(crate) preamble: Preamble,
    pub(crate) pcf: Pcf,
    pub(crate) row: Row,
    pub(crate) findings: Findings,
}

impl Reader {
    /// Takes any of the trace's files.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        let (path, mut findings) = (names::main_file(path), Findings::default());
        let (preamble, _) = Body::open(&path)?;
        let mut companion = |extension: &str| -> Result<(PathBuf, String)> {
            let path = names::existing_companion(&path, extension);
            let Some(bytes) = read_companion(&path)?.filter(|bytes| !bytes.is_empty()) else {
                findings.note(Code::MissingCompanion, &format!("the .{extension} file"), Position::file(&path));
                return Ok((path, String::new()));
            };
            let content = String::from_utf8_lossy(text::without_bom(&bytes));
            if content.contains(char::REPLACEMENT_CHARACTER) {
                findings.note(Code::InvalidText, "", Position::file(&path));
            }
            Ok((path, content.into_owned()))
        };
        let ((pcf_path, pcf), (row_path, row)) = (companion("pcf")?, companion("row")?);
        let longest_label = row.lines().map(str::len).max().unwrap_or(0);
        limits::check("bytes in a name", longest_label as u64, limits::NAME_BYTES).map_err(|e| e.in_file(&row_path))?;
        let pcf = Pcf::parse(&pcf, &pcf_path, &mut findings)?;
        Ok(Self { path, context: context.clone(), preamble, pcf, row: Row::parse(&row), findings })
    }

    /// Copies the trace without loss, compressed or not as the destination's name says.
    pub fn copy_with(&self, destination: &Destination, views: bool) -> Result<Written> {
        copy::copy(self, destination, views)
    }
}

/// `None` if the file is absent.
fn read_companion(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        other => other.in_file(path)?,
    };
    if bytes.contains(&0) {
        return Err(tracekit_core::Error::unsupported("it holds NUL bytes; save it as UTF-8 text").in_file(path));
    }
    let first_line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    text::require_newlines(first_line).map_err(|error| error.in_file(path))?;
    Ok(Some(bytes))
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        let (header, (definitions, _)) = (&self.preamble.header, model::declared(self, &mut Findings::default()));
        let companions = ["pcf", "row"].map(|extension| names::existing_companion(&self.path, extension));
        let (present, missing): (Vec<_>, _) = companions.into_iter().partition(|path| path.exists());
        let labelled = extrae::CALL_TYPES.iter().filter_map(|event_type| self.pcf.types.get(event_type));
        let calls = labelled.flat_map(|event_type| event_type.values.range(1..).map(|(_, name)| name.clone()));
        let unit = match header.nanoseconds_per_unit {
            1 => "ns",
            1000 => "us",
            _ => "ms",
        };
        Ok(Metadata {
            processes: header.tasks.len() as u64,
            locations: header.locations().into(),
            duration_ns: definitions.end_ns,
            communicators: definitions.communicators.into_iter().map(|communicator| communicator.name).collect(),
            hosts: definitions.hosts,
            regions: calls.collect(),
            properties: vec![
                ("date".to_owned(), header.date.clone()),
                ("time unit".to_owned(), unit.to_owned()),
                ("applications".to_owned(), header.applications.len().to_string()),
            ],
            files: std::iter::once(self.path.clone()).chain(present).collect(),
            missing,
        })
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        Ok(Timeline::new(model::Lifted::new(self, scan::scan(self, detail)?)?, &self.context))
    }

    fn copy(&self, destination: &Destination) -> Result<Written> {
        self.copy_with(destination, false)
    }
}
