//! From a timeline to tapes. One scan drafts the operations and records the relations; linking joins the two.

mod collectives;
mod link;
mod messages;
mod reading;
mod timing;
mod translate;

use tracekit_core::counters::Counters;
use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::spool::Spool;
use tracekit_core::{Code, Definitions, Findings, MpiCall, OneSidedCall, Position, RegionRole, Result, Task, Timeline};

use self::collectives::Memberships;
use self::link::Partners;
use self::messages::Census;
pub(crate) use self::reading::Reading;
pub(crate) use self::translate::{is_call_by_itself, is_replayed};
use crate::hybrid::{self, Moment};
use crate::measure::{Run, ThreadTimes, Untraced};
use crate::tape::{Recording, Tapes};
use crate::what_if::Paces;

pub(crate) struct Compiled {
    pub tapes: Tapes,
    pub run: Run,
    /// Whether the trace lacks so much that calls may be paired wrongly, and a deadlock proves nothing.
    pub incomplete: bool,
    pub findings: Findings,
}

/// What shapes the tapes, beside the trace.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub eager_limit: u64,
    /// Whether the simulator is to log when it passes each measured time.
    pub keeps_anchors: bool,
    pub paces: Option<&'a Paces>,
}

pub(crate) fn compile(timeline: &Timeline, settings: Settings<'_>) -> Result<Compiled> {
    let compiler = Compiler::new(timeline, settings);
    let wanted = Wanted { links: compiler.has_links, ..Wanted::ALL };
    let (relations, surveys) = Relations::collect_with(timeline, wanted, |task| compiler.reading(task))?;
    compiler.finish(surveys, relations)
}

/// Collects the drafts of the tapes, during a scan that also records the relations.
pub(crate) struct Compiler<'a> {
    timeline: &'a Timeline,
    settings: Settings<'a>,
    /// False for plain MPI, whose locations meet only in messages and collectives.
    has_links: bool,
    needs_completions: bool,
    counters: Counters,
    drafts: Recording,
    /// By rank.
    moments: Spool<Moment>,
    untraced: Spool<Untraced>,
}

impl<'a> Compiler<'a> {
    pub fn new(timeline: &'a Timeline, settings: Settings<'a>) -> Self {
        let definitions = timeline.definitions();
        let context = timeline.context();
        let calls = || definitions.regions.iter().filter_map(|region| region.mpi());
        let starts_collectives = calls().any(|call| matches!(call, MpiCall::NonBlockingCollective(_)));
        Self {
            timeline,
            settings,
            has_links: has_links(definitions),
            // Without calls, the events alone say which collectives do not block.
            needs_completions: starts_collectives || calls().next().is_none(),
            counters: Counters::of(definitions),
            drafts: Recording::new(context, definitions.locations.len()),
            moments: Spool::new(context, definitions.processes.len()),
            untraced: Spool::new(context, 1),
        }
    }

    /// Whether the drafts must tell the measured time, so that linking can put more operations into them.
    fn is_timed(&self) -> bool {
        self.has_links || self.settings.keeps_anchors || self.settings.paces.is_some()
    }

    pub fn reading(&self, task: &Task) -> Reading<'_> {
        Reading::new(self, task)
    }

    pub fn finish(self, surveys: Vec<Survey>, relations: Relations) -> Result<Compiled> {
        let is_timed = self.is_timed();
        let Self { timeline, settings, has_links, drafts, moments, untraced, .. } = self;
        let Relations { messages, collectives, links, mut findings, .. } = relations;
        let mut threads = Vec::new();
        let mut calls = Calls::default();
        for survey in surveys {
            threads.extend(survey.threads);
            calls.merge(survey.calls);
            findings.merge(survey.findings);
        }

        // Side by side, since one communicator often has all the collectives.
        let mut of_collectives = Findings::default();
        let (memberships, annotated) = rayon::join(
            || Memberships::new(timeline, collectives, calls.initialising, &mut of_collectives),
            || messages::annotate(timeline, messages, settings.eager_limit, &mut findings),
        );
        let (message_notes, census) = annotated?;
        let memberships = memberships?;
        findings.merge(of_collectives);
        let mut run = Run::new(timeline, threads, &untraced.finish()?, &mut findings)?;
        report_messages(&census, &calls, &mut run, &mut findings);
        let cues = has_links.then(|| hybrid::cues(timeline, &links, moments, &mut run, &mut findings)).transpose()?;
        drop(links);

        let partners = Partners { messages: message_notes, memberships, cues, origin_ns: run.origin_ns };
        let tapes = link::link(timeline, drafts.finish()?, partners, is_timed, settings.keeps_anchors)?;
        let incomplete = timeline.definitions().start_ns > 0
            || findings.count(Code::IncompleteCollective) > 0
            || calls.lacks_collectives
            || calls.on_workers
            || census.unmatched > 0;
        Ok(Compiled { tapes, run, incomplete, findings })
    }
}

fn has_links(definitions: &Definitions) -> bool {
    use OneSidedCall::{Lock, Post};
    let opens_epoch = |role| matches!(role, RegionRole::Mpi(MpiCall::OneSided(Post | Lock)));
    definitions.locations.len() > definitions.processes.len()
        || definitions.regions.iter().any(|region| opens_epoch(region.role))
}

/// What reading some locations found, beside their operations.
#[derive(Default)]
pub struct Survey {
    /// One for each location.
    threads: Vec<ThreadTimes>,
    calls: Calls,
    findings: Findings,
}

/// Which calls some locations make.
#[derive(Clone, Copy, Default)]
struct Calls {
    mpi: bool,
    /// NCCL's or Gloo's collectives.
    library: bool,
    sending: bool,
    /// Whether any but a master communicates. Such threads may pair their calls in an order that the trace hides.
    on_workers: bool,
    /// Whether some collective call has no record of its communicator.
    lacks_collectives: bool,
    /// Whether some master communicates, and records neither calls nor states.
    lacks_calls: bool,
    /// How many masters call `MPI_Init`.
    initialising: u32,
}

impl Calls {
    fn merge(&mut self, other: Self) {
        self.mpi |= other.mpi;
        self.library |= other.library;
        self.sending |= other.sending;
        self.on_workers |= other.on_workers;
        self.lacks_collectives |= other.lacks_collectives;
        self.lacks_calls |= other.lacks_calls;
        self.initialising += other.initialising;
    }
}

/// Says how much of the communication the replay has, and how much it lacks.
fn report_messages(census: &Census, calls: &Calls, run: &mut Run, findings: &mut Findings) {
    let Census { replayed, unmatched } = *census;
    let total = replayed + unmatched;
    let percent = 100.0 * unmatched as f64 / total as f64;
    let detail = format!("{unmatched} of {total} messages ({percent:.1}%) lack one end, so nothing waits for them");
    findings.note_many(Code::ApproximateReplay, &detail, unmatched, Position::Trace);
    let has_no_messages = calls.sending && total == 0;
    if has_no_messages {
        let detail = "there are calls that send, but no messages, so no receive waits";
        findings.note(Code::ApproximateReplay, detail, Position::Trace);
    }
    if calls.library {
        let detail = "NCCL's and Gloo's collectives are replayed as MPI's: all of their time is taken to be the \
                      network's or waiting, and work that resumes when one ends is taken to need it";
        findings.note(Code::Assumption, detail, Position::Trace);
    }
    run.has_mpi = calls.mpi || total > 0;
    run.communicates = run.has_mpi || calls.library;
    run.initialises = calls.initialising > 0;
    run.messages = replayed;
    run.lacks_calls = calls.lacks_calls;
    run.lacks_most_messages = has_no_messages || unmatched > replayed;
}
