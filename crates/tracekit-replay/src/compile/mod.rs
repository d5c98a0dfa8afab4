//! From a timeline to tapes, in three parallel passes: translate the events, match the messages, link the two.

mod groups;
mod link;
mod translate;

use tracekit_core::activity::UsefulClock;
use tracekit_core::matcher::{Matcher, Recorder};
use tracekit_core::spool::{self, Records, Spool, Writer};
use tracekit_core::{Code, Event, EventKind, Findings, LocationId, LocationKind, Position, Result, Timeline};

use self::groups::Claim;
pub(crate) use self::groups::Groups;
use self::link::{Census, Partners};
use self::translate::{Sink, Translator};
pub(crate) use self::translate::{for_each_call, is_call_by_itself, replayed_call};
use crate::efficiency::RankTimes;
use crate::op::Op;
use crate::tape::{Recording, TapeWriter, Tapes};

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
    let (definitions, context) = (timeline.definitions(), timeline.context());
    let matcher = Matcher::new(timeline);
    let drafts = Recording::new(context, definitions.processes.len());
    let roots = Spool::new(context, definitions.communicators.len());
    let surveys = timeline.map_tasks("reading", |task| {
        let sink = Draft { tape: drafts.writer(task.order()), roots: roots.writer(task.order()), rank: 0 };
        let mut reading = Reading { timeline, recorder: matcher.recorder(task), sink, survey: Survey::default() };
        for location in task.locations() {
            reading.recorder.begin_location(location);
            match definitions.locations[location.index()].thread {
                0 => reading.read_master(location)?,
                _ => reading.read_other(location)?,
            }
        }
        reading.finish()
    })?;
    let mut survey = Survey::default();
    surveys.into_iter().for_each(|part| survey.merge(part));

    let (notes, census) = link::annotate(timeline, matcher.finish()?, eager_limit)?;
    survey.report(&census);
    let Survey { times, claims, latest_ns, has_mpi, lacks_collectives, mut findings, .. } = survey;
    findings.merge(census.findings);
    let groups = Groups::form(claims, definitions, cut, &mut findings);
    let tapes = link::link(timeline, drafts.finish()?, Partners { notes, groups: &groups, roots: roots.finish()? })?;
    let incomplete = cut || groups.ragged || lacks_collectives || census.unmatched + census.on_other_threads > 0;

    let mut by_rank = vec![RankTimes::default(); definitions.processes.len()];
    times.into_iter().for_each(|(rank, thread)| by_rank[rank as usize].merge(&thread));
    Ok(Compiled { tapes, groups, times: by_rank, latest_ns, has_mpi, incomplete, findings })
}

/// What reading some locations found, beside their operations.
#[derive(Default)]
struct Survey {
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

struct Draft<'a> {
    tape: TapeWriter<'a>,
    roots: Writer<'a>,
    rank: u32,
}

impl Sink for Draft<'_> {
    #[inline(always)]
    fn op(&mut self, burst: u64, op: Op) -> Result<()> {
        self.tape.push(burst, op)
    }

    fn is_reduce_root(&mut self, communicator: u32, nth: u64) -> Result<()> {
        self.roots.push(communicator as usize, &[nth, spool::header(0, 2, self.rank)])
    }
}

/// One task's pass over its locations.
struct Reading<'a> {
    timeline: &'a Timeline,
    recorder: Recorder<'a>,
    sink: Draft<'a>,
    survey: Survey,
}

impl Reading<'_> {
    fn read_master(&mut self, location: LocationId) -> Result<()> {
        let Self { timeline, recorder, sink, survey } = self;
        let (definitions, rank) = (timeline.definitions(), timeline.definitions().rank_of(location));
        let (mut useful, mut latest) = (UsefulClock::new(definitions, location), None);
        let mut translator = Translator::new(definitions, location);
        sink.rank = rank;
        sink.tape.begin_rank(rank)?;
        timeline.scan(location, |batch| {
            // Unpacking here, and not in an iterator, lets the compiler branch on each event's kind only once.
            for record in Records::new(batch.words()) {
                let event = Event::unpack(record);
                useful.observe(&event);
                translator.observe(&event, recorder.observe(&event)?, sink)?;
                latest = Some(event.time);
            }
            Ok(())
        })?;
        let Some(latest_ns) = latest else { return Ok(()) };
        let translated = translator.finish(useful.total_ns(), sink)?;
        let mut times = thread_times(timeline, location, useful.total_ns());
        times.master_useful_ns = useful.total_ns();
        times.outside_mpi_ns = translated.computation_ns - translated.file_ns;
        times.startup_ns = translated.startup_ns;
        survey.merge(Survey {
            times: vec![(rank, times)],
            claims: translated
                .usages
                .into_iter()
                .map(|(communicator, usage)| Claim { communicator, rank, usage })
                .collect(),
            latest_ns,
            has_mpi: translated.calls_mpi,
            calls_send: translated.calls_send,
            lacks_collectives: translated.lacks_collectives,
            findings: translated.findings,
        });
        Ok(())
    }

    /// Other threads are not replayed, but their work counts, and their messages take their turn in matching.
    fn read_other(&mut self, location: LocationId) -> Result<()> {
        let Self { timeline, recorder, survey, .. } = self;
        let definitions = timeline.definitions();
        let (mut useful, mut latest) = (UsefulClock::new(definitions, location), None);
        timeline.scan(location, |batch| {
            for event in batch.iter() {
                useful.observe(&event);
                recorder.observe(&event)?;
                latest = Some(event.time);
                if let EventKind::Collective(_) = event.kind {
                    let detail = "collectives on a thread other than the master are left out";
                    survey.findings.note(Code::ApproximateReplay, detail, Position::Event(location, event.time));
                    (survey.has_mpi, survey.lacks_collectives) = (true, true);
                }
            }
            Ok(())
        })?;
        let Some(latest_ns) = latest else { return Ok(()) };
        survey.latest_ns = survey.latest_ns.max(latest_ns);
        // Without states, a thread that never enters a region is a helper of some library, not an idle worker.
        if useful.total_ns() > 0 || definitions.has_states() {
            survey.times.push((definitions.rank_of(location), thread_times(timeline, location, useful.total_ns())));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Survey> {
        self.sink.tape.finish()?;
        self.sink.roots.finish()?;
        self.survey.findings.merge(self.recorder.finish()?);
        Ok(self.survey)
    }
}

/// Only CPU threads count in the efficiencies.
fn thread_times(timeline: &Timeline, location: LocationId, useful_ns: u64) -> RankTimes {
    match timeline.definitions().locations[location.index()].kind {
        LocationKind::Thread => RankTimes::of_thread(useful_ns),
        _ => RankTimes::default(),
    }
}
