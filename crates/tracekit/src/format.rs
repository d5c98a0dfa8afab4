//! The formats. The [table](table::ENTRIES) says how each is recognised, read and written.

mod find;
mod refusals;
mod table;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub(crate) use find::find;
use serde::Serialize;
pub(crate) use table::Opened;
use table::{ENTRIES, Entry};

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
    /// Input only: Chrome trace JSON, as PyTorch's profiler writes it. One file, or a folder with one for each rank.
    Chrome,
    /// Input only: the SQLite export of Nsight Systems. One file, or a folder with one for each rank.
    Nsys,
    /// Output only: time, waits and their causes by call path and location, for the Cube browser. `x.cubex`.
    Cube,
}

impl Format {
    /// Every format that a trace can be saved as. Those that can only be read are in [`Format::INPUTS`].
    pub const ALL: &[Self] =
        &[Self::Otf2, Self::Paraver, Self::Tau, Self::Stf, Self::Perfetto, Self::Parquet, Self::Arrow, Self::Cube];

    /// Every format that a trace can be read from.
    pub const INPUTS: &[Self] = &[Self::Otf2, Self::Paraver, Self::Tau, Self::Stf, Self::Chrome, Self::Nsys];

    /// The name in lower case, which [`str::parse`] takes.
    pub fn name(self) -> &'static str {
        self.entry().name
    }

    /// The usual extension, without the dot.
    pub fn extension(self) -> &'static str {
        self.entry().extension
    }

    /// The format that an output's name implies.
    pub fn of_output(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        if has_ending(path, "prv.gz") {
            return Some(Self::Paraver);
        }
        Self::ALL.iter().copied().find(|format| has_ending(path, format.extension()))
    }

    pub(crate) fn entry(self) -> &'static Entry {
        &ENTRIES[self as usize]
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Takes a name, or the extension of an output, in any case.
    fn from_str(text: &str) -> Result<Self> {
        let named = ENTRIES.iter().find(|entry| entry.name.eq_ignore_ascii_case(text)).map(|entry| entry.format);
        let by_extension = || Self::ALL.iter().copied().find(|format| format.extension().eq_ignore_ascii_case(text));
        named.or_else(by_extension).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            Error::invalid(format!("there is no format {text:?}; the formats are {}", names.join(", ")))
        })
    }
}

/// Whether the file's name ends in a dot and `ending`, in any case.
fn has_ending(path: &Path, ending: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.strip_suffix(ending).is_some_and(|stem| stem.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_of_formats_agree_with_the_table() {
        for entry in ENTRIES {
            assert_eq!(entry.format.name(), entry.name);
            assert_eq!(entry.name.parse::<Format>().ok(), Some(entry.format));
            assert_eq!(entry.write.is_some(), Format::ALL.contains(&entry.format), "{}", entry.name);
            assert_eq!(entry.reading.is_some(), Format::INPUTS.contains(&entry.format), "{}", entry.name);
        }
    }
}
