//! One task's pass over its locations.

use tracekit_core::legacy_activity::UsefulClock;
use tracekit_core::matcher::Ordinals;
use tracekit_core::observer::Observer;
use tracekit_core::spool::raw::{self, Writer};
use tracekit_core::{Batch, Code, Definitions, Event, EventKind, LocationId, LocationKind, Position, Result};

use super::Survey;
use super::groups::Claim;
use super::translate::{Call, Sink, Translator};
use crate::efficiency::RankTimes;
use crate::op::Op;
use crate::tape::TapeWriter;

struct Draft<'a> {
    tape: TapeWriter<'a>,
    roots: Writer<'a>,
    calls: Option<Writer<'a>>,
    /// Of the current call.
    steps: u64,
    rank: u32,
}

impl Sink for Draft<'_> {
    #[inline(always)]
    fn op(&mut self, burst: u64, op: Op) -> Result<()> {
        self.steps += u64::from(op.is_step());
        self.tape.push(burst, op)
    }

    #[inline(always)]
    fn call_ended(&mut self, call: Call) -> Result<()> {
        let steps = std::mem::take(&mut self.steps);
        let Some(calls) = &mut self.calls else { return Ok(()) };
        calls.push(self.rank as usize, &call.pack(steps))
    }

    fn is_reduce_root(&mut self, communicator: u32, nth: u64) -> Result<()> {
        self.roots.push(communicator as usize, &[nth, raw::header(0, 2, self.rank)])
    }
}

pub(crate) struct Reading<'a> {
    definitions: &'a Definitions,
    sink: Draft<'a>,
    survey: Survey,
    thread: Option<Thread<'a>>,
    /// For a scan whose matcher is another observer's.
    ordinals: Ordinals,
}

/// The location being read.
struct Thread<'a> {
    location: LocationId,
    useful: UsefulClock<'a>,
    /// Only a master thread is replayed. The others' work counts, and their messages take their turn in matching.
    translator: Option<Translator<'a>>,
    latest: Option<u64>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(
        definitions: &'a Definitions,
        tape: TapeWriter<'a>,
        roots: Writer<'a>,
        calls: Option<Writer<'a>>,
    ) -> Self {
        let sink = Draft { tape, roots, calls, steps: 0, rank: 0 };
        let (survey, thread, ordinals) = Default::default();
        Self { definitions, sink, survey, thread, ordinals }
    }

    /// `ordinal_of` sees every event, and answers as the matcher does.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        batch: &Batch,
        mut ordinal_of: impl FnMut(&Event<'_>) -> Result<Option<u64>>,
    ) -> Result<()> {
        let Self { sink, survey, thread: Some(Thread { location, useful, translator, latest }), .. } = self else {
            return Ok(());
        };
        let Some(translator) = translator else {
            for event in batch.iter() {
                useful.observe(&event);
                ordinal_of(&event)?;
                *latest = Some(event.time);
                if let EventKind::Collective(_) = event.kind {
                    let detail = "collectives on a thread other than the master are left out";
                    survey.findings.note(Code::ApproximateReplay, detail, Position::Event(*location, event.time));
                    (survey.has_mpi, survey.lacks_collectives) = (true, true);
                }
            }
            return Ok(());
        };
        sink.tape.begin_rank(sink.rank)?;
        let mut last = 0;
        batch.for_each(
            #[inline(always)]
            |event| {
                useful.observe(&event);
                last = event.time;
                translator.observe(&event, ordinal_of(&event)?, sink)
            },
        )?;
        if !batch.is_empty() {
            *latest = Some(last);
        }
        Ok(())
    }

    fn end_thread(&mut self, thread: Thread<'_>) -> Result<()> {
        let (Some(latest_ns), useful_ns, rank) = (thread.latest, thread.useful.total_ns(), self.sink.rank) else {
            return Ok(());
        };
        self.survey.latest_ns = self.survey.latest_ns.max(latest_ns);
        // Only CPU threads count in the efficiencies.
        let mut times = match self.definitions.locations[thread.location.index()].kind {
            LocationKind::Thread => RankTimes::of_thread(useful_ns),
            _ => RankTimes::default(),
        };
        let Some(translator) = thread.translator else {
            // Without states, a thread that never enters a region is a helper of some library, not an idle worker.
            self.survey.times.extend((useful_ns > 0 || self.definitions.has_states()).then_some((rank, times)));
            return Ok(());
        };
        let translated = translator.finish(useful_ns, &mut self.sink)?;
        times.master_useful_ns = useful_ns;
        times.outside_mpi_ns = translated.computation_ns - translated.file_ns;
        times.startup_ns = translated.startup_ns;
        let claims = translated.usages.into_iter().map(|(communicator, usage)| Claim { communicator, rank, usage });
        self.survey.merge(Survey {
            times: vec![(rank, times)],
            claims: claims.collect(),
            latest_ns,
            has_mpi: translated.calls_mpi,
            calls_send: translated.calls_send,
            lacks_collectives: translated.lacks_collectives,
            findings: translated.findings,
        });
        Ok(())
    }
}

impl Observer for Reading<'_> {
    type Output = Survey;

    fn begin_location(&mut self, location: LocationId) {
        let definitions = self.definitions;
        let translator =
            (definitions.locations[location.index()].thread == 0).then(|| Translator::new(definitions, location));
        self.thread =
            Some(Thread { location, useful: UsefulClock::new(definitions, location), translator, latest: None });
        (self.sink.rank, self.ordinals) = (definitions.rank_of(location), Ordinals::default());
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        let mut ordinals = std::mem::take(&mut self.ordinals);
        let read = self.read(
            batch,
            #[inline(always)]
            |event| Ok(ordinals.of(&event.kind)),
        );
        self.ordinals = ordinals;
        read
    }

    fn end_location(&mut self) -> Result<()> {
        self.thread.take().map_or(Ok(()), |thread| self.end_thread(thread))
    }

    fn finish(self) -> Result<Survey> {
        self.sink.tape.finish()?;
        self.sink.roots.finish()?;
        self.sink.calls.map_or(Ok(()), Writer::finish).map(|()| self.survey)
    }
}
