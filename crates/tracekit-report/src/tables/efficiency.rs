//! What the replay measured: the tree of efficiencies, activities and parallel regions.

use serde::Serialize;
use tracekit_core::{Definitions, RegionRole};
use tracekit_replay::{ActivityTime, Factor, RegionEfficiency, Replay};

use super::Top;
use crate::names::{Name, Names};

#[derive(Serialize)]
pub(crate) struct EfficiencyTables {
    factors: Vec<Factor>,
    activities: Vec<ActivityTime>,
    ipc: Option<f64>,
    frequency_hz: Option<f64>,
    parallel_regions: Top<ParallelRow>,
}

#[derive(Serialize)]
struct ParallelRow {
    #[serde(flatten)]
    name: Name,
    time_ns: u64,
    parallel: f64,
    load_balance: f64,
    communication: f64,
    ipc: Option<f64>,
}

impl EfficiencyTables {
    pub(crate) fn new(definitions: &Definitions, replay: Option<&Replay>, names: &Names) -> Self {
        let regions = replay.into_iter().flat_map(|replay| replay.regions.iter().flatten());
        let parallel: Vec<_> = regions.filter(|region| is_parallel_region(definitions, &region.name)).collect();
        let parallel_row = |region: &&RegionEfficiency| ParallelRow {
            name: names.name(&region.name),
            time_ns: region.time_ns,
            parallel: region.parallel,
            load_balance: region.load_balance,
            communication: region.communication,
            ipc: region.ipc,
        };
        Self {
            factors: replay.map(Replay::factors).unwrap_or_default(),
            activities: replay.map(|replay| replay.activities.clone()).unwrap_or_default(),
            ipc: replay.and_then(|replay| replay.ipc),
            frequency_hz: replay.and_then(|replay| replay.frequency_hz),
            parallel_regions: Top::of(&parallel, parallel_row),
        }
    }
}

pub(crate) fn is_parallel_region(definitions: &Definitions, name: &str) -> bool {
    definitions.find_region(name).is_some_and(|region| definitions.role(region) == RegionRole::Parallel)
}
