//! Root causes, waits and the critical path.

use serde::Serialize;
use tracekit_analysis::{Cause, CriticalRegion, RankTime, Wait, WaitKind, Waits};

use super::Top;
use super::profile::source;
use crate::names::Names;
use crate::text::{clip, share};

const RANKS_NAMED: usize = 2;
/// What has a smaller share of the critical path, or of the costliest cause's cost, gets no row.
const LEAST_SHARE: f64 = 0.001;

#[derive(Serialize)]
pub(crate) struct WaitTables {
    causes: Top<CauseRow>,
    all_waiting_ns: u64,
    waits: Top<WaitRow>,
    waiting_ns: u64,
    critical_path: Top<CriticalRow>,
    critical_path_ns: u64,
}

/// Where in the code, and on which ranks most.
#[derive(Serialize)]
struct Site {
    region: String,
    path: Vec<String>,
    source: Option<String>,
    ranks: Vec<RankTime>,
}

impl Site {
    fn new(region: &str, path: Option<&[String]>, source: Option<String>, ranks: &[RankTime], names: &Names) -> Self {
        let ranks = ranks.iter().take(RANKS_NAMED).copied().collect();
        Self { region: names.short(region), path: names.path(path.unwrap_or_default()), source, ranks }
    }
}

#[derive(Serialize)]
struct CauseRow {
    #[serde(flatten)]
    site: Site,
    cost_ns: u64,
    direct_ns: u64,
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
        let cause_row = |cause: &Cause| {
            let source = source(cause.file.as_deref(), cause.line);
            let path = cause.before.as_deref().or(cause.path.as_deref());
            let mut site = Site::new(&cause.region, path, source, &cause.ranks, names);
            if cause.before.is_some() {
                site.region = clip(&cause.description());
            }
            CauseRow { site, cost_ns: cause.cost_ns, direct_ns: cause.direct_ns }
        };
        let wait_row = |wait: &Wait| {
            let source = source(wait.file.as_deref(), wait.line);
            let site = Site::new(&wait.call, wait.path.as_deref(), source, &wait.caused_by, names);
            WaitRow { site, kind: wait.kind, count: wait.count, time_ns: wait.time_ns }
        };
        let critical_row = |row: &CriticalRegion| {
            let source = source(row.file.as_deref(), row.line);
            let site = Site::new(&row.region, row.path.as_deref(), source, &row.ranks, names);
            CriticalRow { site, time_ns: row.time_ns, average_ns: row.average_ns, excess_ns: row.excess_ns }
        };
        let mut critical_path = Top::of(&waits.critical_path, critical_row);
        critical_path.rows.retain(|row| share(row.time_ns, waits.critical_path_ns) >= LEAST_SHARE);
        let mut causes = Top::of(&waits.causes, cause_row);
        causes.rows.retain(|row| share(row.cost_ns, waits.causes[0].cost_ns) >= LEAST_SHARE);
        Self {
            causes,
            all_waiting_ns: waits.all_waiting_ns,
            waits: Top::of(&waits.waits, wait_row),
            waiting_ns: waits.waiting_ns,
            critical_path,
            critical_path_ns: waits.critical_path_ns,
        }
    }
}
