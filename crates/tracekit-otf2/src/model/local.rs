//! A location's own definitions: its private ids and its clock's offsets.

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Context, Findings, Result};

use super::clock::Drift;
use super::lookup::Lookup;
use crate::read::{Archive, DEFINITIONS, LocationFiles};
use crate::record::codes::mapping;
use crate::record::definitions::{GlobalDefinition, LocalDefinition, MappingTable};
use crate::record::{Family, IdMap, Whole};

/// From a location's ids of one kind to global ids.
#[derive(Debug, Default)]
pub struct Mapping(Lookup<u32>);

impl Mapping {
    fn new(map: IdMap) -> Self {
        let narrowed =
            pairs(map).into_iter().filter_map(|(local, global)| Some((local.try_into().ok()?, global as u32)));
        Self(narrowed.collect())
    }

    /// An id that the table lacks is global already.
    #[inline(always)]
    pub fn global(&self, id: u32) -> u32 {
        self.0.get(id).copied().unwrap_or(id)
    }
}

/// Each local id with its global one.
fn pairs(map: IdMap) -> Vec<(u64, u64)> {
    match map {
        IdMap::Dense(ids) => (0..).zip(ids).collect(),
        IdMap::Sparse(pairs) => pairs,
    }
}

#[derive(Debug, Default)]
pub struct Local {
    pub strings: Mapping,
    pub regions: Mapping,
    pub metrics: Mapping,
    pub communicators: Mapping,
    pub parameters: Mapping,
    pub calling_contexts: Mapping,
    pub attributes: Mapping,
    pub groups: Mapping,
    pub windows: Mapping,
    pub source_locations: Mapping,
    pub io_files: Mapping,
    pub io_handles: Mapping,
    locations: FxHashMap<u64, u64>,
    pub drift: Drift,
}

impl Local {
    pub fn read(archive: &Archive, files: &LocationFiles, context: &Context, findings: &mut Findings) -> Result<Self> {
        let mut local = Self::default();
        if !files.has_definitions {
            return Ok(local);
        }
        let file = match archive.definitions(archive.layout.of_location(files.id, DEFINITIONS)) {
            Ok(file) => file,
            Err(error) => return context.tolerate(error, findings).map(|()| local),
        };
        file.for_each_definition(context, findings, |record: Whole<'_, LocalDefinition>, findings, position| {
            match record.known {
                LocalDefinition::MappingTable(table) => local.add_mapping(table),
                LocalDefinition::ClockOffset(point) => local.drift.add(point.time.0, point.offset)?,
                LocalDefinition::Unknown(id) if GlobalDefinition::name(id).is_some() => {}
                LocalDefinition::Unknown(id) => {
                    findings.note(Code::UnknownRecord, &format!("definition {id}"), position());
                }
            }
            Ok(())
        })?;
        Ok(local)
    }

    pub fn global_location(&self, id: u64) -> u64 {
        self.locations.get(&id).copied().unwrap_or(id)
    }

    fn add_mapping(&mut self, table: MappingTable) {
        let mapping = match table.mapping_type {
            mapping::STRING => &mut self.strings,
            mapping::REGION => &mut self.regions,
            mapping::METRIC => &mut self.metrics,
            mapping::COMM => &mut self.communicators,
            mapping::PARAMETER => &mut self.parameters,
            mapping::CALLING_CONTEXT => &mut self.calling_contexts,
            mapping::ATTRIBUTE => &mut self.attributes,
            mapping::GROUP => &mut self.groups,
            mapping::RMA_WIN => &mut self.windows,
            mapping::SOURCE_CODE_LOCATION => &mut self.source_locations,
            mapping::IO_FILE => &mut self.io_files,
            mapping::IO_HANDLE => &mut self.io_handles,
            mapping::LOCATION => return self.locations.extend(pairs(table.id_map)),
            _ => return,
        };
        *mapping = Mapping::new(table.id_map);
    }
}
