//! The source that a selection is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Bounds;
use super::kept::Kept;
use super::window::Window;
use crate::{Batch, Code, Cursor, Definitions, Events, Findings, LocationId, Position, Result, Source, Timeline};

/// Which messages and collectives get through.
pub(super) enum Communication {
    None,
    /// Whatever lies among the selected ranks, where no time is cut.
    AmongSelected,
    Listed(Kept),
}

pub(super) struct Cut {
    pub(super) whole: Timeline,
    pub(super) definitions: Definitions,
    pub(super) bounds: Bounds,
    pub(super) communication: Communication,
    pub(super) reports_clipping: bool,
    /// By location, whether it is known to have no event in the selection.
    is_empty: Vec<AtomicBool>,
}

impl Cut {
    pub(super) fn new(
        whole: &Timeline,
        definitions: Definitions,
        bounds: Bounds,
        communication: Communication,
        reports_clipping: bool,
    ) -> Self {
        let is_left_out = |rank| AtomicBool::new(!definitions.is_selected(rank));
        let is_empty = definitions.locations.iter().map(|location| is_left_out(location.rank)).collect();
        Self { whole: whole.clone(), definitions, bounds, communication, reports_clipping, is_empty }
    }

    fn has_location(&self, location: LocationId) -> bool {
        self.definitions.is_selected(self.definitions.rank_of(location))
    }
}

impl Source for Cut {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        let events = self.has_location(location).then(|| self.whole.events_apart(location, self.bounds.end));
        let window = Window::new(&self, location);
        Ok(Box::new(CutCursor { events: events.transpose()?, input: Batch::default(), window, location, cut: self }))
    }

    fn weight(&self, location: LocationId) -> u64 {
        if self.has_location(location) { self.whole.weight(location) } else { 0 }
    }

    fn findings(&self) -> Findings {
        let mut findings = self.whole.findings_of_opening();
        if self.is_empty.iter().all(|is_empty| is_empty.load(Relaxed)) {
            findings.note(Code::EmptySelection, "", Position::Trace);
        }
        findings
    }
}

struct CutCursor {
    cut: Arc<Cut>,
    location: LocationId,
    events: Option<Events>,
    input: Batch,
    window: Window,
}

impl Cursor for CutCursor {
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool> {
        let Some(events) = &mut self.events else { return Ok(false) };
        let more = events.next(&mut self.input)? && self.window.pass(&self.cut, &mut self.input, batch, findings)?;
        findings.merge(events.take_findings());
        if !more && !self.window.has_events() {
            self.cut.is_empty[self.location.index()].store(true, Relaxed);
        }
        Ok(more)
    }
}
