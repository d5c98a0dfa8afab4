//! The one table of formats.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Context, Input, Timeline};

use super::find::named_in;
use crate::{Error, Format, Result, SaveOptions};

pub(crate) struct Entry {
    pub format: Format,
    pub name: &'static str,
    pub extension: &'static str,
    pub reading: Option<Reading>,
    pub write: Option<Write>,
}

type Write = fn(&Timeline, &Destination, &SaveOptions) -> Result<Written>;

/// How a format is recognised and opened.
pub(crate) struct Reading {
    /// How the names of a trace's files end, without the first dot.
    pub endings: &'static [&'static str],
    /// Tells a file by its first bytes. It is set for formats whose endings other files have too.
    pub is_trace: Option<fn(&Path) -> bool>,
    /// What to open for each trace in a folder.
    pub traces_in: fn(&Path) -> Result<Vec<PathBuf>>,
    open: fn(&Path, &Context) -> Result<Opened>,
}

/// The value of an expression that needs a cargo feature, or an error in a build without it.
macro_rules! with_feature {
    ($feature:literal, $needing:expr, $($unused:ident),*) => {{
        #[cfg(feature = $feature)]
        let result = $needing;
        #[cfg(not(feature = $feature))]
        let result = {
            let _ = ($($unused),*);
            Err(Error::unsupported(concat!("this build leaves out the cargo feature `", $feature, "`")))
        };
        result
    }};
}

/// In the order of [`Format`]'s variants.
pub(super) static ENTRIES: &[Entry] = &[
    Entry {
        format: Format::Otf2,
        name: "otf2",
        extension: "otf2",
        reading: Some(Reading {
            endings: &["otf2"],
            is_trace: None,
            traces_in: |folder| named_in(folder, &["otf2"]),
            open: |path, context| Ok(Opened::of(Format::Otf2, tracekit_otf2::Reader::open(path, context)?)),
        }),
        write: Some(|timeline, destination, _| tracekit_otf2::write(timeline, destination)),
    },
    Entry {
        format: Format::Paraver,
        name: "paraver",
        extension: "prv",
        reading: Some(Reading {
            endings: &["prv", "prv.gz", "pcf", "row"],
            is_trace: None,
            traces_in: |folder| named_in(folder, &["prv", "prv.gz"]),
            open: |path, context| {
                let reader = tracekit_paraver::Reader::open(path, context)?;
                Ok(Opened::with_copy(Format::Paraver, reader, |reader, to, options| {
                    reader.copy_with(to, options.views)
                }))
            },
        }),
        write: Some(|timeline, destination, options| tracekit_paraver::write(timeline, destination, options.views)),
    },
    Entry {
        format: Format::Tau,
        name: "tau",
        extension: "tau",
        reading: Some(Reading {
            endings: &["trc", "edf"],
            is_trace: None,
            traces_in: tracekit_tau::traces_in,
            open: |path, context| {
                let reader = tracekit_tau::Reader::open(path, context)?;
                Ok(Opened::with_copy(Format::Tau, reader, |reader, to, options| reader.copy_as(to, options.merged)))
            },
        }),
        write: Some(|timeline, destination, options| tracekit_tau::write(timeline, destination, options.merged)),
    },
    Entry {
        format: Format::Stf,
        name: "stf",
        extension: "stf",
        reading: Some(Reading {
            endings: &["stf", "prot"],
            is_trace: None,
            traces_in: tracekit_stf::traces_in,
            open: |path, context| Ok(Opened::of(Format::Stf, tracekit_stf::Reader::open(path, context)?)),
        }),
        write: Some(|timeline, destination, _| tracekit_stf::write(timeline, destination)),
    },
    Entry {
        format: Format::Perfetto,
        name: "perfetto",
        extension: "pftrace",
        reading: None,
        write: Some(|timeline, to, _| with_feature!("perfetto", tracekit_perfetto::write(timeline, to), timeline, to)),
    },
    Entry { format: Format::Parquet, name: "parquet", extension: "parquet", reading: None, write: Some(write_parquet) },
    Entry { format: Format::Arrow, name: "arrow", extension: "arrow", reading: None, write: Some(write_arrow) },
    Entry {
        format: Format::Chrome,
        name: "chrome",
        extension: "json",
        reading: Some(Reading {
            endings: &["json", "json.gz"],
            is_trace: Some(tracekit_chrome::is_trace),
            traces_in: |folder| Ok(as_one_trace(folder, tracekit_chrome::files_in(folder)?)),
            open: |path, context| Ok(Opened::of(Format::Chrome, tracekit_chrome::open(path, context)?)),
        }),
        write: None,
    },
    Entry { format: Format::Nsys, name: "nsys", extension: "sqlite", reading: Some(NSYS), write: None },
    Entry {
        format: Format::Cube,
        name: "cube",
        extension: "cubex",
        reading: None,
        write: Some(|timeline, destination, _| tracekit_cube::write(timeline, destination)),
    },
];

#[cfg(feature = "nsys")]
const NSYS: Reading = Reading {
    endings: &["sqlite"],
    is_trace: Some(tracekit_nsys::is_trace),
    traces_in: |folder| Ok(as_one_trace(folder, tracekit_nsys::files_in(folder)?)),
    open: |path, context| Ok(Opened::of(Format::Nsys, tracekit_nsys::open(path, context)?)),
};

#[cfg(not(feature = "nsys"))]
const NSYS: Reading = Reading {
    endings: &["sqlite"],
    is_trace: Some(|_| false),
    traces_in: |folder| Ok(as_one_trace(folder, named_in(folder, &["sqlite"])?)),
    open: |_, _| Err(Error::unsupported("this build leaves out the cargo feature `nsys`")),
};

fn write_parquet(timeline: &Timeline, to: &Destination, options: &SaveOptions) -> Result<Written> {
    with_feature!(
        "arrow",
        tracekit_arrow::write(timeline, to, tracekit_arrow::Encoding::Parquet, &options.tables),
        timeline,
        to,
        options
    )
}

fn write_arrow(timeline: &Timeline, to: &Destination, options: &SaveOptions) -> Result<Written> {
    with_feature!(
        "arrow",
        tracekit_arrow::write(timeline, to, tracekit_arrow::Encoding::Ipc, &options.tables),
        timeline,
        to,
        options
    )
}

/// Several files are the ranks of one trace, which is opened through their folder.
fn as_one_trace(folder: &Path, files: Vec<PathBuf>) -> Vec<PathBuf> {
    if files.len() > 1 { vec![folder.to_owned()] } else { files }
}

type Copy = dyn Fn(&Destination, &SaveOptions) -> Result<Written> + Send + Sync;

/// A reader of any format.
pub(crate) struct Opened {
    format: Format,
    input: Arc<dyn Input>,
    copy: Box<Copy>,
}

impl Opened {
    pub(crate) fn new(path: &Path, format: Format, context: &Context) -> Result<Self> {
        let unreadable = || Error::unsupported(format!("{format} is not a format that can be read"));
        (format.entry().reading.as_ref().ok_or_else(unreadable)?.open)(path, context)
    }

    fn of(format: Format, reader: impl Input + 'static) -> Self {
        Self::with_copy(format, reader, |reader, destination, _| reader.copy(destination))
    }

    /// For a format whose copy takes options.
    fn with_copy<R: Input + 'static>(
        format: Format,
        reader: R,
        copy: fn(&R, &Destination, &SaveOptions) -> Result<Written>,
    ) -> Self {
        let reader = Arc::new(reader);
        let input = Arc::clone(&reader);
        Self { format, input, copy: Box::new(move |destination, options| copy(&reader, destination, options)) }
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn input(&self) -> &dyn Input {
        self.input.as_ref()
    }

    /// Writes the trace in its own format, without loss.
    pub(crate) fn copy(&self, destination: &Destination, options: &SaveOptions) -> Result<Written> {
        (self.copy)(destination, options)
    }
}
