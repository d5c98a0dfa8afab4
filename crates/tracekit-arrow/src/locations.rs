//! The `locations` table.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tracekit_core::{Definitions, Result};

use crate::columns::Columns;
use crate::names::Dictionary;

pub(crate) fn schema() -> SchemaRef {
    batch(&Definitions::default()).expect("an empty trace is within the limits").schema()
}

/// The whole table, which is no larger than the definitions.
pub(crate) fn batch(definitions: &Definitions) -> Result<RecordBatch> {
    let Definitions { hosts, processes, locations, .. } = definitions;
    let names = Dictionary::new(locations.iter().map(|location| location.name.as_str()))?;
    let kinds = Dictionary::new(locations.iter().map(|location| location.kind.name()))?;
    let hosts = Dictionary::new(hosts.iter().map(String::as_str))?;
    let process_names = Dictionary::new(processes.iter().map(|process| process.name.as_str()))?;
    let rows: Vec<_> = locations.iter().enumerate().filter(|(_, at)| processes[at.rank as usize].selected).collect();
    let columns = Columns::of(&rows)
        .id("location", |&(id, _)| id as u32)
        .id("rank", |(_, location)| location.rank)
        .id("thread", |(_, location)| location.thread)
        .name("name", &names, |&(id, _)| id)
        .name("kind", &kinds, |&(id, _)| id)
        .name("host", &hosts, |(_, location)| processes[location.rank as usize].host)
        .name("process", &process_names, |(_, location)| location.rank as usize)
        .optional_id("device", |(_, location)| location.device);
    Ok(columns.into_batch())
}
