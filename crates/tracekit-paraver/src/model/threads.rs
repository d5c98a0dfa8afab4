//! Which call of `pthread_create` started which thread. Extrae does not say, so they pair in order of time.

use rustc_hash::FxHashMap;
use tracekit_core::{Definitions, LocationId, RegionRole, Result};

use super::regions::{CallRegions, Effect};
use crate::read::scan::Scanned;
use crate::read::spooled::{self, Spooled};
use crate::vocabulary::{Instant, Meaning};

/// By a creator's location and the number of its earlier creations, the thread that it created.
pub(super) type Creations = FxHashMap<(LocationId, u64), u32>;

pub(super) fn pair_creations(definitions: &Definitions, calls: &[CallRegions], scanned: &Scanned) -> Result<Creations> {
    let starts_threads =
        |call: &CallRegions| matches!(call.meaning, Meaning::Routine | Meaning::Instant(Instant::Routine));
    let mut creations = Creations::default();
    if !calls.iter().any(|call| call.is_used && starts_threads(call)) {
        return Ok(creations);
    }
    for process in &definitions.processes {
        let mut creators = Vec::new();
        let mut starts = Vec::new();
        for (thread, location) in (0..).zip(process.locations.clone().map(LocationId)) {
            let mut created = 0;
            let mut start = None;
            scanned.records.for_each(spooled::events_of(location), |record| {
                let Spooled::Call(_, call) = Spooled::unpack(record) else { return Ok(()) };
                let regions = &calls[call.call_type];
                if starts_threads(regions) && call.value != 0 && thread > 0 {
                    start.get_or_insert((spooled::time_of(record), thread));
                } else if let Effect::Opens(region) = regions.effect(call.value)
                    && definitions.role(region) == RegionRole::ThreadCreate
                    && created < process.locations.len() as u64
                {
                    creators.push((spooled::time_of(record), location, created));
                    created += 1;
                }
                Ok(())
            })?;
            starts.extend(start);
        }
        creators.sort_unstable();
        starts.sort_unstable();
        let mut creators = creators.into_iter().peekable();
        for (start, thread) in starts {
            if let Some((_, location, nth)) = creators.next_if(|&(time, ..)| time <= start) {
                creations.insert((location, nth), thread);
            }
        }
    }
    Ok(creations)
}
