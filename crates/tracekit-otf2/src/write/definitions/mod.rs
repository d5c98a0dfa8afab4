//! The model's definitions as OTF2's. Ids are the model's indices, and everything is defined before its use.

mod metrics;
mod regions;
mod registered;
mod system;

use std::borrow::Cow;

pub use metrics::{first_instance, state_metric};
use rustc_hash::FxHashMap;
pub use system::{group_id, location_id};
use tracekit_core::{Code, Definitions, Findings, Position, RegionId, Result, TextId};

use super::chunk::ChunkWriter;
use super::registry::Numbering;
use crate::model::clock::NS_PER_SECOND;
use crate::record::definitions::*;
use crate::record::{Encode, Text};

// Events refer to these strings, so they come first. The model's texts follow them.
const EMPTY_STRING: u32 = 0;
pub const PROGRAM_NAME: u32 = 1;

pub fn string_id(text: TextId) -> u32 {
    PROGRAM_NAME + 1 + text.0
}

/// What writing the events established.
pub struct Totals<'a> {
    /// By location.
    pub events: &'a [u64],
    pub end_ns: u64,
    pub has_everyone: bool,
    pub numbering: &'a Numbering,
    /// The regions of [cut barriers](super::barriers).
    pub twins: &'a [RegionId],
}

/// Returns the number of definitions.
pub fn write(file: ChunkWriter, model: &Definitions, totals: &Totals<'_>, findings: &mut Findings) -> Result<u64> {
    let mut writer =
        Writer { file, model, findings, count: 0, strings: FxHashMap::default(), next_string: 0, groups: 0, nodes: 0 };
    writer.define(&ClockProperties {
        timer_resolution: NS_PER_SECOND,
        global_offset: 0,
        trace_length: totals.end_ns,
        realtime_timestamp: Some(model.unix_origin_ns.unwrap_or(u64::MAX)),
    })?;
    for text in ["", regions::program_name(model)].into_iter().chain(model.texts.iter().map(String::as_str)) {
        writer.new_string(text.into())?;
    }
    writer.paradigms()?;
    writer.system(totals.events)?;
    writer.regions(totals.twins)?;
    writer.communicators(totals.has_everyone)?;
    writer.metrics()?;
    for (id, (file, line_number)) in (0..).zip(&model.sources) {
        let file = writer.string(file)?;
        writer.define(&SourceCodeLocation { id, file, line_number: *line_number })?;
    }
    writer.registered(totals.numbering)?;
    writer.file.finish().map(|_| writer.count)
}

struct Writer<'a> {
    file: ChunkWriter,
    model: &'a Definitions,
    findings: &'a mut Findings,
    count: u64,
    strings: FxHashMap<Cow<'a, str>, u32>,
    next_string: u32,
    /// How many groups and how many nodes of the system tree have been defined.
    groups: u32,
    nodes: u32,
}

impl<'a> Writer<'a> {
    fn define(&mut self, record: &impl Encode) -> Result<()> {
        self.count += 1;
        self.file.definition(record)
    }

    fn string(&mut self, text: impl Into<Cow<'a, str>>) -> Result<u32> {
        let text = text.into();
        match self.strings.get(&text) {
            Some(&id) => Ok(id),
            None => self.new_string(text),
        }
    }

    fn new_string(&mut self, text: Cow<'a, str>) -> Result<u32> {
        if text.contains('\0') {
            self.findings.note(Code::NameChanged, "NUL characters became spaces", Position::Trace);
        }
        let id = self.next_string;
        self.next_string += 1;
        self.define(&StringDefinition { id, string: Text(text.replace('\0', " ").into_bytes()) })?;
        self.strings.entry(text).or_insert(id);
        Ok(id)
    }
}
