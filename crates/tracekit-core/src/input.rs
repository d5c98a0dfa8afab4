//! What every format's reader offers the `tracekit` crate.

use std::path::PathBuf;

use crate::staging::{Destination, Written};
use crate::{Definitions, Detail, Error, Findings, RegionId, Result, Timeline};

/// An opened trace. Opening reads no events, and it works on an incomplete trace.
pub trait Input: Send + Sync {
    fn metadata(&self) -> Result<Metadata>;

    /// The trace in the model. Ids of locations, regions and communicators are the same at every detail.
    fn timeline(&self, detail: Detail) -> Result<Timeline>;

    /// Writes the same format again through the native records, without loss. The findings include reading's.
    fn copy(&self, _destination: &Destination) -> Result<Written> {
        Err(Error::unsupported("this format can be read, but not written"))
    }

    /// The producer's own totals, but only if the trace has them and its events are incomplete.
    fn statistics(&self) -> Result<Option<Statistics>> {
        Ok(None)
    }
}

/// What a reader can tell without reading events.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub processes: u64,
    pub locations: u64,
    pub duration_ns: Option<u64>,
    pub hosts: Vec<String>,
    /// The name of each declared communicator.
    pub communicators: Vec<String>,
    /// The name of each declared region.
    pub regions: Vec<String>,
    /// Facts particular to the format, such as the producer and its version.
    pub properties: Vec<(String, String)>,
    /// The trace's files that exist. Output never replaces one of them.
    pub files: Vec<PathBuf>,
    /// Files that the trace should have and does not.
    pub missing: Vec<PathBuf>,
}

impl Metadata {
    /// For a trace that declares no more than its events show.
    pub fn of(definitions: &Definitions) -> Self {
        Self {
            processes: definitions.processes.len() as u64,
            locations: definitions.locations.len() as u64,
            duration_ns: definitions.end_ns,
            hosts: definitions.hosts.clone(),
            communicators: definitions.communicators.iter().map(|communicator| communicator.name.clone()).collect(),
            regions: definitions.regions.iter().map(|region| region.name.clone()).collect(),
            ..Self::default()
        }
    }
}

/// Totals that the producer stored beside the events.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub definitions: Definitions,
    pub regions: Vec<RegionStatistics>,
    /// A pair of ranks may occur more than once.
    pub pairs: Vec<PairStatistics>,
    pub findings: Findings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegionStatistics {
    pub rank: u32,
    pub region: RegionId,
    pub calls: u64,
    pub inclusive_ns: u64,
    pub exclusive_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairStatistics {
    pub sender: u32,
    pub receiver: u32,
    pub messages: u64,
    pub bytes: u64,
}
