//! Opens a trace: its index, its declarations and its protocol file.

mod copy;
mod declarations;
mod index;
mod protocol;
mod statistics;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use declarations::Declarations;
pub(crate) use index::{Component, Content, Index, component_name};
use protocol::Protocol;
pub(crate) use statistics::StoredCounts;
use tracekit_core::staging::{Destination, Written};
use tracekit_core::{Context, Detail, Error, Findings, Input, IoContext, Metadata, Result, Statistics, Timeline};

use crate::model;

pub(crate) const INDEX_EXTENSION: &str = "stf";
pub(crate) const PROTOCOL_EXTENSION: &str = "prot";

/// The traces in a folder, sorted: each index, and each `.prot` file that has no index beside it.
pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut traces = Vec::new();
    for entry in folder.read_dir().in_file(folder)? {
        let path = entry.in_file(folder)?.path();
        let is_lone_protocol =
            has_extension(&path, PROTOCOL_EXTENSION) && !path.with_extension(INDEX_EXTENSION).exists();
        if (has_extension(&path, INDEX_EXTENSION) || is_lone_protocol) && path.is_file() {
            traces.push(path);
        }
    }
    traces.sort();
    Ok(traces)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Whether the name is one that the collector gives a trace with all its components in one file.
pub(crate) fn is_single_file(path: &Path) -> bool {
    has_extension(&path.with_extension(""), "single")
}

/// An opened trace. It holds the definitions in memory, and no file open.
pub struct Reader {
    context: Context,
    index_path: PathBuf,
    protocol: Option<Protocol>,
    /// `None` if the protocol file is all there is.
    trace: Option<Arc<Trace>>,
}

/// What the index and the declarations say.
pub(crate) struct Trace {
    pub(crate) index: Index,
    pub(crate) declarations: Declarations,
    pub(crate) findings: Findings,
}

impl Reader {
    /// Opens an index (`x.stf`) or a protocol file (`x.prot`), each with the other if it is there.
    ///
    /// Missing components are no error until events are read. Single-file STF is refused.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        let is_protocol = has_extension(path, PROTOCOL_EXTENSION);
        let index_path = if is_protocol { path.with_extension(INDEX_EXTENSION) } else { path.to_owned() };
        let protocol_path = if is_protocol { path.to_owned() } else { path.with_extension(PROTOCOL_EXTENSION) };
        let protocol = (is_protocol || protocol_path.is_file()).then(|| Protocol::read(&protocol_path)).transpose()?;
        let mut reader = Self { context: context.clone(), index_path, protocol, trace: None };
        if !is_protocol || reader.index_path.is_file() {
            let mut findings = Findings::default();
            let index = Index::read(&reader.index_path, context, &mut findings)?;
            let declarations = Declarations::read(&index, reader.protocol.as_ref(), &mut findings)?;
            reader.trace = Some(Arc::new(Trace { index, declarations, findings }));
        } else if reader.protocol.as_ref().is_some_and(|protocol| protocol.processes.is_none()) {
            return Err(
                Error::unsupported("not the protocol file of an STF trace: no INFO NUMPROCS line").in_file(path)
            );
        }
        Ok(reader)
    }

    /// The trace, if its events are in a form that can be read.
    fn readable(&self) -> Result<&Arc<Trace>> {
        if let Some(protocol) = &self.protocol {
            protocol.require_plain_events()?;
        }
        self.trace.as_ref().ok_or_else(|| Error::missing(&self.index_path).beyond_salvage())
    }
}

impl Input for Reader {
    fn metadata(&self) -> Result<Metadata> {
        let mut metadata = Metadata::default();
        match &self.trace {
            Some(trace) => {
                trace.declarations.describe(&mut metadata);
                trace.index.describe(&mut metadata);
            }
            None => metadata.missing.push(self.index_path.clone()),
        }
        if let Some(protocol) = &self.protocol {
            protocol.describe(&mut metadata);
        }
        Ok(metadata)
    }

    fn timeline(&self, detail: Detail) -> Result<Timeline> {
        model::timeline(self.readable()?, detail, &self.context)
    }

    fn copy(&self, destination: &Destination) -> Result<Written> {
        copy::copy(self.readable()?, self.protocol.as_ref().map(|protocol| protocol.path.as_path()), destination)
    }

    fn statistics(&self) -> Result<Option<Statistics>> {
        self.trace.as_deref().map_or(Ok(None), statistics::in_place_of_events)
    }
}
