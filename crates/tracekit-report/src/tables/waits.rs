//! Root causes, waits and the critical path.

use serde::Serialize;
use tracekit_analysis::{CriticalRegion, NO_REGION, RankTime, Wait, WaitKind, Waits};

use super::Top;
use crate::names::Names;

const RANKS_NAMED: usize = 2;
/// A region with a smaller share of the critical path gets no row.
const LEAST_PATH_SHARE: u64 = 1000;

#[derive(Serialize)]
pub(crate) struct WaitTables {
    causes: Top<u8>,
    waits: Top<WaitRow>,
    waiting_ns: u64,
    critical_path: Top<CriticalRow>,
    critical_path_ns: u64,
}

/// Where in the code, and on which ranks most.
#[derive(Serialize)]
struct Site {
    region: String,
    callers: Vec<String>,
    ranks: Vec<RankTime>,
}

impl Site {
    fn new(region: &str, callers: &[String], ranks: &[RankTime], names: &Names) -> Self {
        let ranks = ranks.iter().take(RANKS_NAMED).copied().collect();
        Self { region: names.short(region), callers: names.path(callers), ranks }
    }
}

#[derive(Serialize)]
struct WaitRow {
    #[serde(flatten)]
    site: Site,
    kind: WaitKind,
    count: u64,
    time_ns: u64,
}

#[derive(Serialize)]
struct CriticalRow {
    #[serde(flatten)]
    site: Site,
    time_ns: u64,
    average_ns: u64,
    excess_ns: u64,
}

impl WaitTables {
    pub(crate) fn new(waits: &Waits, names: &Names) -> Self {
        let wait_row = |wait: &Wait| {
            let callers = Vec::from_iter((wait.region != NO_REGION).then(|| wait.region.clone()));
            let site = Site::new(&wait.call, &callers, &wait.caused_by, names);
            WaitRow { site, kind: wait.kind, count: wait.count, time_ns: wait.time_ns }
        };
        let critical_row = |region: &CriticalRegion| CriticalRow {
            site: Site::new(&region.region, &[], &region.ranks, names),
            time_ns: region.time_ns,
            average_ns: region.average_ns,
            excess_ns: region.excess_ns,
        };
        let mut critical_path = Top::of(&waits.critical_path, critical_row);
        critical_path.rows.retain(|row| row.time_ns >= waits.critical_path_ns / LEAST_PATH_SHARE);
        Self {
            causes: Top::of(&[], |&row| row),
            waits: Top::of(&waits.waits, wait_row),
            waiting_ns: waits.waiting_ns,
            critical_path,
            critical_path_ns: waits.critical_path_ns,
        }
    }
}
