//! A location's own definitions: its private ids and its clock's offsets.

use tracekit_core::{Code, Context, Error, Findings, Result};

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
        let pairs: Vec<(u32, u32)> = match map {
            IdMap::Dense(ids) => (0..).zip(ids).map(|(local, global)| (local, global as u32)).collect(),
            IdMap::Sparse(pairs) => {
                pairs.into_iter().filter_map(|(local, global)| Some((local.try_into().ok()?, global as u32))).collect()
            }
        };
        Self(pairs.into())
    }

    /// An id that the table lacks is global already.
    #[inline(always)]
    pub fn global(&self, id: u32) -> u32 {
        self.0.get(id).copied().unwrap_or(id)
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
                LocalDefinition::ClockOffset(point) => {
                    if !local.drift.add(point.time.0, point.offset) {
                        return Err(Error::malformed("a clock offset is not later than the one before it"));
                    }
                }
                LocalDefinition::Unknown(id) if GlobalDefinition::name(id).is_some() => {}
                LocalDefinition::Unknown(id) => {
                    findings.note(Code::UnknownRecord, &format!("definition {id}"), position());
                }
            }
            Ok(())
        })?;
        Ok(local)
    }

    fn add_mapping(&mut self, table: MappingTable) {
        let mapping = match table.mapping_type {
            mapping::STRING => &mut self.strings,
            mapping::REGION => &mut self.regions,
            mapping::METRIC => &mut self.metrics,
            mapping::COMM => &mut self.communicators,
            mapping::PARAMETER => &mut self.parameters,
            mapping::CALLING_CONTEXT => &mut self.calling_contexts,
            _ => return,
        };
        *mapping = Mapping::new(table.id_map);
    }
}
