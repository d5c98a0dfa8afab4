//! The `.prot` file: the collector's log of its configuration, one directive a line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use tracekit_core::{Error, IoContext, Metadata, Result, limits, text};

/// About a hundred bytes a rank.
const FILE_BYTES: usize = 256 << 20;

/// The settings that `info` shows, each with its label there.
const SHOWN: [(&str, &str); 3] = [("PROGNAME", "program"), ("LOGFILE-FORMAT", "log format"), ("TIMER", "timer")];
/// The settings that change how events are encoded, each with a name for the result.
const ENCODINGS: [(&str, &str); 2] = [("COMPRESS-TRACE", "compressed STF"), ("ITFLOGFILE", "indexed STF (ITF)")];

#[derive(Debug, Default)]
pub(crate) struct Protocol {
    pub(super) path: PathBuf,
    pub(super) processes: Option<u64>,
    /// By rank.
    pub(super) hosts: BTreeMap<u64, String>,
    /// Only those of `SHOWN` and `ENCODINGS`.
    settings: BTreeMap<&'static str, String>,
}

impl Protocol {
    /// The file is only a log, so lines that make no sense are passed over like those that are of no use.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let length = path.metadata().in_file(path)?.len();
        limits::check("bytes in a protocol file", length, FILE_BYTES).map_err(|error| error.in_file(path))?;
        File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)).in_file(path)?;
        let mut protocol = Self { path: path.to_owned(), ..Self::default() };
        for line in String::from_utf8_lossy(text::without_bom(&bytes)).split(['\n', '\r']) {
            protocol.add(words(line));
        }
        Ok(protocol)
    }

    fn add<'a>(&mut self, mut words: impl Iterator<Item = &'a str>) -> Option<()> {
        let (key, value) = (words.next()?, words.next()?);
        if !key.eq_ignore_ascii_case("INFO") {
            let (known, _) = SHOWN.iter().chain(&ENCODINGS).find(|(known, _)| known.eq_ignore_ascii_case(key))?;
            self.settings.insert(known, value.to_owned());
        } else if value.eq_ignore_ascii_case("NUMPROCS") {
            self.processes = Some(words.next()?.parse().ok()?);
        } else if value.eq_ignore_ascii_case("PROCESS") {
            self.hosts.insert(words.next()?.parse().ok()?, words.next()?.to_owned());
        }
        Some(())
    }

    pub(super) fn require_plain_events(&self) -> Result<()> {
        let is_on = |key: &str| self.settings.get(key).is_some_and(|value| value.eq_ignore_ascii_case("ON"));
        let refusal = match ENCODINGS.iter().find(|(key, _)| is_on(key)) {
            Some((key, name)) => format!("{name} is not supported; record the trace with {key} OFF"),
            None => match self.settings.get("LOGFILE-FORMAT") {
                Some(format) if format.to_ascii_uppercase().contains("SINGLE") && !self.has_index() => {
                    "single-file STF is not supported; record or convert the trace with LOGFILE-FORMAT STF".to_owned()
                }
                _ => return Ok(()),
            },
        };
        Err(Error::unsupported(refusal).in_file(&self.path))
    }

    fn has_index(&self) -> bool {
        self.path.with_extension(super::INDEX_EXTENSION).is_file()
    }

    /// Adds what the declarations have not said.
    pub(super) fn describe(&self, metadata: &mut Metadata) {
        if metadata.processes == 0 {
            metadata.processes = self.processes.unwrap_or(0);
            metadata.locations = metadata.processes;
            let mut seen = FxHashSet::default();
            metadata.hosts = self.hosts.values().filter(|&host| seen.insert(host)).cloned().collect();
        }
        let shown = SHOWN.iter().filter_map(|(key, label)| Some((label.to_string(), self.settings.get(key)?.clone())));
        metadata.properties.extend(shown);
        metadata.files.push(self.path.clone());
    }
}

/// The words of a line. Quotes keep spaces within a word.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        if line.is_empty() {
            return None;
        }
        let (word, rest) = match line.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => line.split_once(char::is_whitespace).unwrap_or((line, "")),
        };
        line = rest;
        Some(word)
    })
}
