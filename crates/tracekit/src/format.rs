//! The formats, how each is recognised, and its reader.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use tracekit_core::{Context, Input, IoContext};

use crate::{Error, Result};

/// A format of traces, or of something that they can be saved as.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Score-P, EZTrace and Vampir: `x.otf2`, with `x.def` and `x/`.
    Otf2,
    /// Extrae and Paraver: `x.prv` or `x.prv.gz`, with `x.pcf` and `x.row`.
    Paraver,
    /// TAU: a folder of `.trc` and `.edf` files.
    Tau,
    /// Intel Trace Collector: `x.stf`, with its components.
    Stf,
    /// Output only: a timeline for the Perfetto viewer, `x.pftrace`.
    Perfetto,
    /// Output only: a folder of Parquet tables.
    Parquet,
    /// Output only: a folder of Arrow IPC tables.
    Arrow,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] =
        &[Self::Otf2, Self::Paraver, Self::Tau, Self::Stf, Self::Perfetto, Self::Parquet, Self::Arrow];

    /// The name in lower case, which [`str::parse`] takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Otf2 => "otf2",
            Self::Paraver => "paraver",
            Self::Tau => "tau",
            Self::Stf => "stf",
            Self::Perfetto => "perfetto",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
        }
    }

    /// The usual extension of an output, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Paraver => "prv",
            Self::Perfetto => "pftrace",
            other => other.name(),
        }
    }

    /// The format that an output's name implies.
    pub fn of_output(path: impl AsRef<Path>) -> Option<Self> {
        let extension = extension(path.as_ref())?;
        Self::ALL.iter().copied().find(|format| format.extension() == extension)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Takes a name or an extension, in any case.
    fn from_str(text: &str) -> Result<Self> {
        let is_named = |format: &Self| [format.name(), format.extension()].iter().any(|n| n.eq_ignore_ascii_case(text));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            Error::invalid(format!("there is no format {text:?}; the formats are {}", names.join(", ")))
        })
    }
}

/// In lower case, with `prv.gz` as `prv`.
fn extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    if name.ends_with(".prv.gz") { Some("prv".to_owned()) } else { Some(name.rsplit_once('.')?.1.to_owned()) }
}

/// The file to open for what a user pointed at, and its format.
pub(crate) fn find(path: &Path) -> Result<(PathBuf, Format)> {
    if path.metadata().in_file(path)?.is_dir() {
        return find_in_folder(path);
    }
    let format = match extension(path).as_deref() {
        Some("otf2") => Format::Otf2,
        Some("def") if path.with_extension("otf2").exists() => return Ok((path.with_extension("otf2"), Format::Otf2)),
        Some("prv" | "pcf" | "row") => Format::Paraver,
        Some("trc" | "edf") => Format::Tau,
        Some("stf" | "prot") => Format::Stf,
        _ => {
            let known = "not a trace: the name should end in .otf2, .prv, .prv.gz, .pcf, .trc, .edf, .stf or .prot";
            return Err(Error::unsupported(known).in_file(path));
        }
    };
    Ok((path.to_owned(), format))
}

fn find_in_folder(folder: &Path) -> Result<(PathBuf, Format)> {
    let mut traces = Vec::new();
    for entry in folder.read_dir().in_file(folder)? {
        let path = entry.in_file(folder)?.path();
        // macOS leaves a hidden "._x.prv" beside each file that it copies.
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if let Some(format @ (Format::Otf2 | Format::Paraver)) = Format::of_output(&path).filter(|_| !is_hidden) {
            traces.extend(path.is_file().then_some((path, format)));
        }
    }
    traces.extend(tracekit_tau::traces_in(folder)?.into_iter().map(|path| (path, Format::Tau)));
    traces.extend(tracekit_stf::traces_in(folder)?.into_iter().map(|path| (path, Format::Stf)));
    traces.sort_by(|first, second| first.0.cmp(&second.0));
    match traces.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Error::unsupported("the folder holds no trace").in_file(folder)),
        several => {
            let names: Vec<_> =
                several.iter().filter_map(|(path, _)| Some(path.file_name()?.to_string_lossy())).collect();
            Err(Error::invalid(format!("the folder holds several traces; name one of {}", names.join(", ")))
                .in_file(folder))
        }
    }
}

/// A reader of any format.
pub(crate) enum Opened {
    Otf2(tracekit_otf2::Reader),
    Paraver(Box<tracekit_paraver::Reader>),
    Tau(tracekit_tau::Reader),
    Stf(tracekit_stf::Reader),
}

impl Opened {
    pub(crate) fn new(path: &Path, format: Format, context: &Context) -> Result<Self> {
        match format {
            Format::Otf2 => tracekit_otf2::Reader::open(path, context).map(Self::Otf2),
            Format::Paraver => tracekit_paraver::Reader::open(path, context).map(Box::new).map(Self::Paraver),
            Format::Tau => tracekit_tau::Reader::open(path, context).map(Self::Tau),
            Format::Stf => tracekit_stf::Reader::open(path, context).map(Self::Stf),
            other => Err(Error::unsupported(format!("{other} is not a format that can be read"))),
        }
    }

    pub(crate) fn format(&self) -> Format {
        match self {
            Self::Otf2(_) => Format::Otf2,
            Self::Paraver(_) => Format::Paraver,
            Self::Tau(_) => Format::Tau,
            Self::Stf(_) => Format::Stf,
        }
    }

    pub(crate) fn input(&self) -> &dyn Input {
        match self {
            Self::Otf2(reader) => reader,
            Self::Paraver(reader) => reader.as_ref(),
            Self::Tau(reader) => reader,
            Self::Stf(reader) => reader,
        }
    }
}
