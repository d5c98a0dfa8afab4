//! From the model to a trace.
//!
//! One walk writes each location's function file and records the relations, with ticks for times. So messages and
//! collectives carry the very ticks of their calls, and a reader can tell simultaneous calls apart.

mod calls;
mod collectives;
mod declarations;
mod files;
mod ids;
mod index;
mod irecvs;
mod messages;
mod statistics;

use calls::WrittenCalls;
pub(crate) use files::{BUFFER_BYTES, StagedTrace};
use files::{ComponentFile, Report};
use ids::Ids;
use tracekit_core::relations::Relations;
use tracekit_core::staging::{Destination, OutputFile, Written};
use tracekit_core::{Code, Position, Result, Timeline};

use crate::clock::Stamper;
use crate::record::{Cell, Kind};

const DECLARATIONS: &str = "dcl";
const STATISTICS: &str = "sts";
const MESSAGES: &str = "msg";
const COLLECTIVES: &str = "cop";

fn function_suffix(location: usize) -> String {
    format!("f.{location}")
}

/// Writes the index `x.stf`, its components and `x.prot`.
///
/// Memory is the budget, plus the definitions and the messages in flight. A trace that lasts over 26 days is refused.
pub fn write(timeline: &Timeline, destination: &Destination) -> Result<Written> {
    let definitions = timeline.definitions();
    let ids = Ids::new(definitions)?;
    let mut staged = StagedTrace::new(destination)?;
    let declarations_path = staged.claim(DECLARATIONS)?;
    let statistics_path = staged.claim(STATISTICS)?;
    let (messages_path, collectives_path) = (staged.claim_events(MESSAGES)?, staged.claim_events(COLLECTIVES)?);
    let function_paths =
        (0..definitions.locations.len()).map(|location| staged.claim_events(&function_suffix(location)));
    let function_paths = function_paths.collect::<Result<Vec<_>>>()?;

    let WrittenCalls { mut report, profiles, relations } = calls::write(timeline, &ids, &function_paths)?;
    let Relations { messages: ends, collectives: instances, .. } = relations;
    let mut statistics = statistics::StatisticsFile::new(&statistics_path);
    profiles.for_each(0, |profile| statistics.put(Kind::FunctionProfile, &profile.fields().map(Cell::Number)))?;
    drop(profiles);
    report.merge(messages::write(timeline, &ids, ends, ComponentFile::new(&messages_path), &mut statistics)?);
    let collectives_file = ComponentFile::new(&collectives_path);
    report.merge(collectives::write(timeline, &ids, instances, collectives_file, &mut statistics)?);
    report.types |= statistics.finish(report.counts)?;

    report.end = report.end.max(Stamper::first_tick(definitions.end_ns.unwrap_or(0))?);
    let strings = declarations::write(definitions, &ids, ComponentFile::new(&declarations_path), &mut report)?;
    let has_calls = |location: usize| function_paths[location].exists();
    OutputFile::write(&staged.index, &index::index(definitions, &ids, &strings, has_calls, &mut report))?;
    OutputFile::write(
        &staged.protocol,
        index::protocol(definitions, destination.name()?, &mut report.findings).as_bytes(),
    )?;

    let Report { mut findings, types, .. } = report;
    for name in types.wide_names() {
        let detail = format!("readers accept {name} records with wider fields than Intel's collector writes");
        findings.note(Code::Assumption, &detail, Position::Trace);
    }
    Ok(Written { files: staged.commit()?, findings })
}
