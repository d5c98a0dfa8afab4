//! Regions, unified by name, and the calling contexts that stand for them.

use tracekit_core::{CollectiveOp, Definitions, Findings, MpiCall, RegionId, RegionRole, Result};

use super::lookup::Lookup;
use crate::read::Catalog;
use crate::record::codes::{paradigm, role};
use crate::record::definitions::Region;

pub struct Regions {
    pub by_id: Lookup<RegionId>,
    pub by_calling_context: Lookup<RegionId>,
    pub has_neighborhoods: bool,
}

pub fn add(catalog: &Catalog, definitions: &mut Definitions, findings: &mut Findings) -> Result<Regions> {
    let mut entries = Vec::new();
    for (&id, region) in &catalog.regions {
        let unified = definitions.region(&catalog.name(region.name, "region", id.into(), findings)?);
        let model = &mut definitions.regions[unified.index()];
        if model.role == RegionRole::Function {
            model.role = thread_role(region);
        }
        let file = catalog.text(region.source_file)?;
        if model.source.is_none() && !file.is_empty() {
            model.source = Some((file.to_owned(), region.begin_line_number));
        }
        entries.push((id, unified));
    }
    let by_id = Lookup::from(entries);
    let contexts = catalog.calling_contexts.iter().filter_map(|(&id, context)| Some((id, *by_id.get(context.region)?)));
    Ok(Regions {
        by_calling_context: contexts.collect::<Vec<_>>().into(),
        has_neighborhoods: definitions.regions.iter().any(|region| neighborhood(region.mpi()).is_some()),
        by_id,
    })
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

/// Only threading paradigms count: Score-P also calls CUDA's synchronous calls implicit barriers.
fn thread_role(region: &Region) -> RegionRole {
    use paradigm::{OMPSS, OPENMP, PTHREAD, TBBTHREAD, WINTHREAD};
    match (region.paradigm, region.region_role) {
        (Some(OPENMP | PTHREAD | OMPSS | WINTHREAD..=TBBTHREAD), Some(role)) => match role {
            role::PARALLEL => RegionRole::Parallel,
            role::BARRIER | role::IMPLICIT_BARRIER => RegionRole::Barrier,
            role::TASK_WAIT | role::CRITICAL | role::THREAD_WAIT => RegionRole::TaskWait,
            _ => RegionRole::Function,
        },
        _ => RegionRole::Function,
    }
}
