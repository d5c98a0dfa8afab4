//! One task's pass over its locations.

use tracekit_core::spool::Writer;
use tracekit_core::walker::{Step, Visitor, Walker};
use tracekit_core::{LocationId, LocationKind, Result, Task};

use super::translate::Translator;
use super::{Compiler, Survey};
use crate::hybrid::{Moment, Watch};
use crate::measure::{Stopwatch, Untraced};
use crate::tape::TapeWriter;
use crate::what_if::Pacer;

pub(crate) struct Reading<'a> {
    compiler: &'a Compiler<'a>,
    tape: TapeWriter<'a>,
    moments: Writer<'a, Moment>,
    untraced: Writer<'a, Untraced>,
    survey: Survey,
    thread: Option<Thread<'a>>,
    /// What ending the previous location's tape came to.
    begun: Result<()>,
}

/// The location being read.
struct Thread<'a> {
    stopwatch: Stopwatch<'a>,
    translator: Translator<'a>,
    /// `None` for plain MPI, replayed as it was measured.
    extras: Option<Box<Extras>>,
}

struct Extras {
    watch: Option<Watch>,
    pacer: Option<Pacer>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(compiler: &'a Compiler<'a>, task: &Task) -> Self {
        Self {
            compiler,
            tape: compiler.drafts.writer(task.order()),
            moments: compiler.moments.writer(task.order()),
            untraced: compiler.untraced.writer(task.order()),
            survey: Survey::default(),
            thread: None,
            begun: Ok(()),
        }
    }

    #[inline(never)]
    fn visit_extras(&mut self, step: Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let Some(Thread { translator, extras: Some(extras), .. }) = &mut self.thread else { return Ok(()) };
        if let Some(watch) = &mut extras.watch {
            watch.visit(&step, walker, translator.is_in_call(), &mut self.moments)?;
        }
        if let Some(pacer) = &mut extras.pacer
            && let Some((factor, extra_ns)) = pacer.visit(step.time, walker.stack())?
        {
            translator.change_pace(step.time, factor, extra_ns, &mut self.tape)?;
        }
        Ok(())
    }
}

impl Visitor for Reading<'_> {
    type Output = Survey;

    fn needs_completions(&self, _: LocationId) -> bool {
        self.compiler.needs_completions
    }

    fn begin_location(&mut self, id: LocationId) {
        let compiler = self.compiler;
        let definitions = compiler.timeline.definitions();
        let location = &definitions.locations[id.index()];
        let has_siblings = definitions.processes[location.rank as usize].locations.len() > 1;
        let watch = (has_siblings && location.kind != LocationKind::Metric).then(|| Watch::new(definitions, id));
        let pacer = compiler.settings.paces.map(|paces| paces.pacer(definitions, id));
        self.begun = self.tape.begin_location(id.0);
        self.thread = Some(Thread {
            stopwatch: Stopwatch::new(definitions, &compiler.counters, id),
            translator: Translator::new(definitions, id, compiler.is_timed()),
            extras: (watch.is_some() || pacer.is_some()).then(|| Box::new(Extras { watch, pacer })),
        });
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let Some(thread) = &mut self.thread else { return Ok(()) };
        thread.stopwatch.visit(step, walker, &mut self.untraced)?;
        thread.translator.visit(step, walker, &mut self.tape)?;
        if thread.extras.is_some() { self.visit_extras(step.set_aside(), walker) } else { Ok(()) }
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        std::mem::replace(&mut self.begun, Ok(()))?;
        let Some(Thread { stopwatch, translator, extras }) = self.thread.take() else { return Ok(()) };
        let mut translated = translator.finish(stopwatch.end_ns(walker), walker, &mut self.tape)?;
        let mut times = stopwatch.finish(walker, &mut self.untraced, &mut self.survey.findings)?;
        times.end_ns = translated.end_ns;
        times.in_calls_ns = translated.in_calls_ns;
        times.startup_ns = translated.startup_ns;
        times.unmodelled_ns = translated.unmodelled_ns;
        times.calls_library = translated.calls.library;
        if let Some(Extras { watch, pacer }) = extras.map(|extras| *extras) {
            watch.map_or(Ok(()), |watch| watch.finish(&mut self.moments))?;
            times.added_ns = pacer.map_or(0.0, |pacer| pacer.added_ns());
        }
        let definitions = self.compiler.timeline.definitions();
        let is_master = definitions.locations[walker.location().index()].is_master();
        translated.calls.lacks_calls =
            is_master && translated.calls.mpi && !times.has_calls && !definitions.has_states();
        translated.calls.on_workers = !is_master && (translated.calls.mpi || translated.calls.library);
        self.survey.threads.push(times);
        self.survey.calls.merge(translated.calls);
        self.survey.findings.merge(translated.findings);
        Ok(())
    }

    fn finish(self) -> Result<Survey> {
        self.tape.finish()?;
        self.moments.finish()?;
        self.untraced.finish()?;
        Ok(self.survey)
    }
}
