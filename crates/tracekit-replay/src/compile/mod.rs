//! From a timeline to tapes, in three parallel passes: translate the events, match the messages, link the two.

mod groups;
mod link;
mod reading;
mod translate;

use tracekit_core::matcher::{Ends, Matcher};
use tracekit_core::observer::Observer;
use tracekit_core::spool::raw::Spool;
use tracekit_core::{Code, Findings, Position, Result, Task, Timeline};

use self::groups::Claim;
pub(crate) use self::groups::Groups;
use self::link::{Census, Partners};
pub(crate) use self::reading::Reading;
pub(crate) use self::translate::{for_each_call, is_call_by_itself, replayed_call};
use crate::efficiency::RankTimes;
use crate::tape::{Recording, Tapes};

pub(crate) struct Compiled {
    pub tapes: Tapes,
    pub groups: Groups,
    /// By rank.
    pub times: Vec<RankTimes>,
    /// The time of the last event.
    pub latest_ns: u64,
    pub has_mpi: bool,
    /// Whether the trace lacks so much that calls may be paired wrongly, and a deadlock proves nothing.
    pub incomplete: bool,
    pub findings: Findings,
}

/// `cut` says that the timeline is known to begin in the middle of the run.
pub(crate) fn compile(timeline: &Timeline, eager_limit: u64, cut: bool) -> Result<Compiled> {
    let (compiler, matcher) = (Compiler::new(timeline), Matcher::new(timeline));
    let surveys = timeline.map_tasks("reading", |task| {
        let (mut reading, mut recorder) = (compiler.reading(task, None), matcher.recorder(task));
        for location in task.locations() {
            recorder.begin_location(location);
            reading.begin_location(location);
            timeline.scan(location, |batch| {
                reading.read(
                    batch,
                    #[inline(always)]
                    |event| recorder.observe(event),
                )
            })?;
            reading.end_location()?;
        }
        let mut survey = reading.finish()?;
        survey.findings.merge(recorder.finish()?);
        Ok(survey)
    })?;
    compiler.finish(surveys, matcher.finish()?, eager_limit, cut)
}

/// Collects the drafts of the tapes, during a scan that also feeds a matcher.
pub(crate) struct Compiler<'a> {
    timeline: &'a Timeline,
    drafts: Recording,
    roots: Spool,
}

impl<'a> Compiler<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let (definitions, context) = (timeline.definitions(), timeline.context());
        let drafts = Recording::new(context, definitions.processes.len());
        Self { timeline, drafts, roots: Spool::new(context, definitions.communicators.len()) }
    }

    /// `calls` gets each rank's [packed calls](translate::Call::pack).
    pub fn reading<'b>(&'b self, task: &Task, calls: Option<&'b Spool>) -> Reading<'b> {
        let (order, calls) = (task.order(), calls.map(|calls| calls.writer(task.order())));
        Reading::new(self.timeline.definitions(), self.drafts.writer(order), self.roots.writer(order), calls)
    }

    pub fn finish(self, surveys: Vec<Survey>, ends: Ends, eager_limit: u64, cut: bool) -> Result<Compiled> {
        let Self { timeline, drafts, roots } = self;
        let (definitions, mut survey) = (timeline.definitions(), Survey::default());
        surveys.into_iter().for_each(|part| survey.merge(part));

        let (notes, census) = link::annotate(timeline, ends, eager_limit)?;
        survey.report(&census);
        let Survey { times, claims, latest_ns, has_mpi, lacks_collectives, mut findings, .. } = survey;
        findings.merge(census.findings);
        let groups = Groups::form(claims, definitions, cut, &mut findings);
        let tapes =
            link::link(timeline, drafts.finish()?, Partners { notes, groups: &groups, roots: roots.finish()? })?;
        let incomplete = cut || groups.ragged || lacks_collectives || census.unmatched + census.on_other_threads > 0;

        let mut by_rank = vec![RankTimes::default(); definitions.processes.len()];
        times.into_iter().for_each(|(rank, thread)| by_rank[rank as usize].merge(&thread));
        Ok(Compiled { tapes, groups, times: by_rank, latest_ns, has_mpi, incomplete, findings })
    }
}

/// What reading some locations found, beside their operations.
#[derive(Default)]
pub struct Survey {
    /// For each location that has events, its rank and its share of that rank's times.
    times: Vec<(u32, RankTimes)>,
    claims: Vec<Claim>,
    latest_ns: u64,
    has_mpi: bool,
    calls_send: bool,
    lacks_collectives: bool,
    findings: Findings,
}

impl Survey {
    fn merge(&mut self, other: Self) {
        self.times.extend(other.times);
        self.claims.extend(other.claims);
        self.latest_ns = self.latest_ns.max(other.latest_ns);
        self.has_mpi |= other.has_mpi;
        self.calls_send |= other.calls_send;
        self.lacks_collectives |= other.lacks_collectives;
        self.findings.merge(other.findings);
    }

    /// Says how much of the point-to-point communication the replay lacks.
    fn report(&mut self, census: &Census) {
        let total = census.replayed + census.unmatched + census.on_other_threads;
        let ignored =
            [(census.unmatched, "lack one end"), (census.on_other_threads, "use a thread other than the master")];
        for (count, reason) in ignored {
            let percent = 100.0 * count as f64 / total as f64;
            let detail = format!("{count} of {total} messages ({percent:.1}%) {reason}, so nothing waits for them");
            self.findings.note_many(Code::ApproximateReplay, &detail, count, Position::Trace);
        }
        self.has_mpi |= total > 0;
        if !self.has_mpi {
            self.findings.note(Code::NoMpi, "", Position::Trace);
        } else if self.calls_send && total == 0 {
            let detail = "there are calls that send, but no messages, so no receive waits";
            self.findings.note(Code::ApproximateReplay, detail, Position::Trace);
        }
    }
}
