//! Finding what is wrong with a trace.

use tracekit_core::counters::{CounterReader, Counters};
use tracekit_core::paths::{CallPaths, PathFinder};
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::walker::{Step, Visitor, Walker};
use tracekit_core::{Code, Context, Definitions, Detail, EventKind, Findings, LocationId, Position, Timeline};
use tracekit_replay::Program;

use crate::format::Opened;
use crate::trace::{Origin, Resources};
use crate::{ErrorKind, Finding, Network, ReplayOptions, Result, Trace};

impl Trace {
    /// Reads everything, and lists what is wrong or irregular, the most severe first. It replays the run too, so
    /// it finds whatever any analysis would.
    ///
    /// Damage is listed rather than returned as an error, whether or not the trace was opened to salvage.
    ///
    /// # Errors
    ///
    /// If a file cannot be read at all, or the trace is past a limit.
    pub fn check(&self) -> Result<Vec<Finding>> {
        let checked = self.salvaging().and_then(|trace| trace.with_timeline(Detail::EVERYTHING, check));
        checked.or_else(|error| error.to_finding().map(|finding| vec![finding]).ok_or(error))
    }

    fn salvaging(&self) -> Result<Self> {
        let Resources { context, pool } = self.resources();
        let origin = match self.origin() {
            _ if context.salvage() => return Ok(self.clone()),
            Origin::Model(_) => return Ok(self.clone()),
            Origin::Selected(whole, selection) => Origin::Selected(whole.salvaging()?, selection.clone()),
            Origin::Synchronised(skewed) => Origin::Synchronised(skewed.salvaging()?),
            Origin::RegionsEdited(whole, new_names) => Origin::RegionsEdited(whole.salvaging()?, new_names.clone()),
            Origin::Files { path, input } => {
                let context =
                    Context::new(context.memory(), context.scratch().into(), true, context.progress().clone());
                let input = Box::new(self.run(|| Opened::new(path, input.format(), &context))?);
                return Ok(Self::new(
                    Origin::Files { path: path.clone(), input },
                    Resources { context, pool: pool.clone() },
                ));
            }
        };
        Ok(self.derive(origin))
    }
}

fn check(timeline: &Timeline) -> Result<Vec<Finding>> {
    let definitions = timeline.definitions();
    let mut findings = read_everything(timeline)?;
    findings.merge(timeline.findings());
    let replayed = Program::compile(timeline, &ReplayOptions::default());
    let of_replay = match replayed.and_then(|program| program.replay(&Network::ideal())) {
        Ok(replay) => replay.findings,
        Err(error) if error.kind() == ErrorKind::Deadlock => {
            findings.note(Code::Deadlock, error.message(), Position::Trace);
            Vec::new()
        }
        // The trace has been read whole, so this is a limit of the replay alone.
        Err(error) if error.kind() == ErrorKind::Limit => {
            findings.note(Code::ApproximateReplay, error.message(), Position::Trace);
            Vec::new()
        }
        Err(error) => return Err(error),
    };
    Ok(unite(findings.list(definitions), of_replay))
}

/// What is irregular about relations, call paths and counters.
fn read_everything(timeline: &Timeline) -> Result<Findings> {
    let definitions = timeline.definitions();
    let paths = CallPaths::new(timeline)?;
    let counters = Counters::of(definitions);
    let others = |_: &_| (PathFinder::new(&paths), CounterChecker::new(definitions, &counters));
    let (relations, outputs) = Relations::collect_with(timeline, Wanted::ALL, others)?;
    let of_counters = outputs.into_iter().map(|((), findings)| findings);
    Ok(of_counters.chain([relations.check()?, paths.findings()]).collect())
}

/// Both lists hold what reading found, so of two findings with one code, the one that counts more stands.
pub(crate) fn unite(mut findings: Vec<Finding>, others: Vec<Finding>) -> Vec<Finding> {
    for other in others {
        match findings.iter_mut().find(|known| known.code == other.code) {
            Some(known) if known.count < other.count => *known = other,
            Some(_) => {}
            None => findings.push(other),
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// Reads counters for what is irregular alone.
struct CounterChecker<'a> {
    definitions: &'a Definitions,
    counters: &'a Counters,
    reader: CounterReader<'a>,
    findings: Findings,
}

impl<'a> CounterChecker<'a> {
    fn new(definitions: &'a Definitions, counters: &'a Counters) -> Self {
        let reader = counters.reader(definitions, LocationId(0));
        Self { definitions, counters, reader, findings: Findings::default() }
    }
}

impl Visitor for CounterChecker<'_> {
    type Output = Findings;

    fn begin_location(&mut self, location: LocationId) {
        self.reader = self.counters.reader(self.definitions, location);
    }

    fn visit(&mut self, step: &Step<'_>, _: &Walker<'_>) -> Result<()> {
        if let EventKind::Samples(samples) = step.kind {
            self.reader.read(step.time, step.time, samples, drop);
        }
        Ok(())
    }

    fn end_location(&mut self, _: &Walker<'_>) -> Result<()> {
        self.findings.merge(std::mem::take(&mut self.reader.findings));
        Ok(())
    }

    fn finish(self) -> Result<Findings> {
        Ok(self.findings)
    }
}
