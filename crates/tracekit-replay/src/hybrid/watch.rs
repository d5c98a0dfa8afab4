//! From one location's steps to its moments.

use tracekit_core::spool::Writer;
use tracekit_core::walker::{Step, Walker};
use tracekit_core::{Activity, Definitions, EventKind, LocationId, LocationKind, Paradigm, Result};

use super::moment::{Doing, Moment, What};

/// Shorter stretches without events are ordinary between calls.
const SILENCE_NS: u64 = 50_000;

pub(crate) struct Watch {
    location: LocationId,
    rank: usize,
    /// Gloo runs collectives on threads of its own, and nothing records that another thread waits for them.
    reports_silence: bool,
    /// What the last moment said.
    reported: Doing,
    /// What holds since `now`. Only the last change of an instant counts.
    doing: Doing,
    now: u64,
    /// The last call or return.
    silent_since: u64,
}

impl Watch {
    pub fn new(definitions: &Definitions, id: LocationId) -> Self {
        let location = &definitions.locations[id.index()];
        let has_gloo = || definitions.regions.iter().any(|region| region.paradigm == Paradigm::Gloo);
        Self {
            location: id,
            rank: location.rank as usize,
            reports_silence: location.kind == LocationKind::Thread && has_gloo(),
            reported: Doing::NOTHING,
            doing: Doing::NOTHING,
            now: 0,
            silent_since: u64::MAX,
        }
    }

    pub fn visit(
        &mut self,
        step: &Step<'_>,
        walker: &Walker<'_>,
        is_in_call: bool,
        moments: &mut Writer<'_, Moment>,
    ) -> Result<()> {
        if step.time > self.now {
            self.report(moments)?;
            self.now = step.time;
        }
        if self.reports_silence && matches!(step.kind, EventKind::Enter(_) | EventKind::Leave(_)) {
            let since = std::mem::replace(&mut self.silent_since, step.time);
            if self.reported.activity == Activity::Computing && step.time.saturating_sub(since) >= SILENCE_NS {
                self.push(What::BreaksSilence(since), moments)?;
            }
        }
        self.doing = Doing { activity: walker.stack().activity(), is_in_call };
        Ok(())
    }

    pub fn finish(mut self, moments: &mut Writer<'_, Moment>) -> Result<()> {
        self.doing = Doing::NOTHING;
        self.report(moments)
    }

    fn report(&mut self, moments: &mut Writer<'_, Moment>) -> Result<()> {
        let before = std::mem::replace(&mut self.reported, self.doing);
        if before == self.doing {
            return Ok(());
        }
        let has_returned = before.is_in_call && !self.doing.is_in_call;
        let has_paused = !before.is_paused() && self.doing.is_paused();
        self.push(if has_returned || has_paused { What::Stops(self.doing) } else { What::Turns(self.doing) }, moments)
    }

    fn push(&self, what: What, moments: &mut Writer<'_, Moment>) -> Result<()> {
        moments.push(self.rank, &Moment { time: self.now, location: self.location, what })
    }
}
