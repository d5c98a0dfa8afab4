//! Regions, unified by name.

use tracekit_core::{CollectiveOp, Definitions, Findings, MpiCall, NativeRole, Paradigm, RegionId, RegionRole, Result};

use super::lookup::Lookup;
use super::{extension, roles};
use crate::read::Catalog;

pub struct Regions {
    pub by_id: Lookup<RegionId>,
    /// Those whose enters and leaves mean nothing more to the reader.
    pub plain_by_id: Lookup<RegionId>,
    pub has_neighborhoods: bool,
    pub has_tasks: bool,
}

pub fn add(catalog: &Catalog, definitions: &mut Definitions, findings: &mut Findings) -> Result<Regions> {
    let mut entries = Vec::new();
    for (&id, region) in &catalog.regions {
        let description = catalog.string(region.description);
        if description == extension::INVENTED {
            continue;
        }
        let known = definitions.regions.len();
        let unified = definitions.region(&catalog.name(region.name, "region", id.into(), findings)?);
        let model = &mut definitions.regions[unified.index()];
        // A function that is named after its program is the one that events enter.
        let is_new = unified.index() == known || model.role == RegionRole::Program;
        if let Some((role, paradigm)) = region.region_role.zip(region.paradigm) {
            let meaning =
                extension::parse_meaning(description).unwrap_or_else(|| roles::meaning(&model.name, role, paradigm));
            let says_more =
                model.role == RegionRole::Function && !matches!(meaning.0, RegionRole::Function | RegionRole::Program);
            if is_new || says_more {
                (model.role, model.paradigm) = meaning;
                model.native = Some(NativeRole::Otf2 { role, paradigm });
            }
        }
        let file = catalog.text(region.source_file)?;
        if model.source.is_none() && !file.is_empty() {
            model.source = Some((file.to_owned(), region.begin_line_number));
        }
        entries.push((id, unified));
    }
    let regions = &definitions.regions;
    let is_plain = |&(_, region): &(u32, RegionId)| neighborhood(definitions.mpi_call(region)).is_none();
    Ok(Regions {
        plain_by_id: entries.iter().copied().filter(is_plain).collect(),
        by_id: entries.into(),
        has_neighborhoods: regions.iter().any(|region| neighborhood(region.mpi()).is_some()),
        has_tasks: has_tasks(definitions),
    })
}

/// Whether the reader follows each task's calls, which a switch of tasks leaves and enters without records.
pub fn has_tasks(definitions: &Definitions) -> bool {
    definitions.regions.iter().any(|region| region.role == RegionRole::Task || region.paradigm == Paradigm::Tasks)
}

/// OTF2 has no neighbourhood operations, so only the call tells them from their ordinary twins.
pub fn neighborhood(call: Option<MpiCall>) -> Option<CollectiveOp> {
    match call? {
        MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation) => {
            operation.is_neighborhood().then_some(operation)
        }
        _ => None,
    }
}
