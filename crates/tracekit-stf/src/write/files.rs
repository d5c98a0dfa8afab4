//! The files of a trace being written.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tracekit_core::staging::{Destination, OutputFile, Staging};
use tracekit_core::{Error, Findings, Result};

use crate::read::{INDEX_EXTENSION, PROTOCOL_EXTENSION, component_name, has_extension, is_single_file};
use crate::record::{Encoder, TypesUsed};

pub(crate) const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct StagedTrace {
    staging: Staging,
    name: OsString,
    pub(crate) index: PathBuf,
    pub(crate) protocol: PathBuf,
}

impl StagedTrace {
    pub(crate) fn new(destination: &Destination) -> Result<Self> {
        let name = Path::new(destination.name()?);
        if !has_extension(name, INDEX_EXTENSION) || is_single_file(name) {
            let error = Error::invalid("the name of an STF index must end in .stf, and not in .single.stf");
            return Err(error.in_file(&destination.path));
        }
        let mut staging = Staging::new(destination)?;
        let (index, protocol) = (staging.claim(name)?, staging.claim(name.with_extension(PROTOCOL_EXTENSION))?);
        Ok(Self { staging, name: name.into(), index, protocol })
    }

    pub(crate) fn claim(&mut self, suffix: &str) -> Result<PathBuf> {
        self.staging.claim(component_name(&self.name, suffix))
    }

    /// Claims the anchors too, so that those of a trace being replaced go with it.
    pub(super) fn claim_events(&mut self, suffix: &str) -> Result<PathBuf> {
        self.claim(&format!("{suffix}.anc"))?;
        self.claim(suffix)
    }

    pub(crate) fn commit(self) -> Result<Vec<PathBuf>> {
        self.staging.commit()
    }
}

/// A component being written. One that gets no records is never created.
pub(super) struct ComponentFile<'a> {
    pub(super) records: Encoder,
    path: &'a Path,
    file: Option<OutputFile>,
}

impl<'a> ComponentFile<'a> {
    pub(super) fn new(path: &'a Path) -> Self {
        Self { records: Encoder::default(), path, file: None }
    }

    /// Writes the records out, if there are enough.
    #[inline]
    pub(super) fn spill(&mut self) -> Result<()> {
        if self.records.bytes.len() >= BUFFER_BYTES { self.flush().map(drop) } else { Ok(()) }
    }

    pub(super) fn flush(&mut self) -> Result<&mut OutputFile> {
        let file = match self.file.take() {
            Some(file) => self.file.insert(file),
            None => self.file.insert(OutputFile::create(self.path)?),
        };
        file.append(&self.records.bytes)?;
        self.records.bytes.clear();
        Ok(file)
    }

    pub(super) fn finish(mut self) -> Result<TypesUsed> {
        if !self.records.bytes.is_empty() {
            self.flush()?;
        }
        self.file.map_or(Ok(()), OutputFile::finish).map(|()| self.records.types)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) calls: u64,
    pub(super) messages: u64,
    pub(super) collectives: u64,
    pub(super) counters: u64,
}

/// What writing some components tells those that follow.
#[derive(Default)]
pub(super) struct Report {
    pub(super) counts: Counts,
    /// The latest ticks.
    pub(super) end: u64,
    pub(super) has_collective_sizes: bool,
    pub(super) types: TypesUsed,
    pub(super) findings: Findings,
}

impl Report {
    pub(super) fn merge(&mut self, other: Self) {
        self.counts.calls += other.counts.calls;
        self.counts.messages += other.counts.messages;
        self.counts.collectives += other.counts.collectives;
        self.counts.counters += other.counts.counters;
        self.end = self.end.max(other.end);
        self.has_collective_sizes |= other.has_collective_sizes;
        self.types |= other.types;
        self.findings.merge(other.findings);
    }
}
