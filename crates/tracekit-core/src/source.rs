//! What a reader provides.

use std::sync::Arc;

use crate::spool::raw::{Reader, Sorted};
use crate::{Batch, Definitions, Findings, LocationId, Result, ordered};

/// Frozen definitions, and the events of each location.
///
/// Every id and rank in an event must be defined. Nesting and time order need not hold: [`crate::Timeline`]
/// repairs and counts those.
pub trait Source: Send + Sync + 'static {
    fn definitions(&self) -> &Definitions;

    /// Starts at the location's first event. May be called many times, and from several threads.
    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>>;

    /// As [`Source::open`], for a consumer that needs no more than [`crate::Detail::CALLS`] this time.
    fn open_calls(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        self.open(location)
    }

    /// Roughly the bytes of the location's packed events, for scheduling and progress. Results never depend on it.
    fn weight(&self, location: LocationId) -> u64;

    /// What was found while opening the trace, apart from what cursors report.
    fn findings(&self) -> Findings {
        Findings::default()
    }
}

/// A position in the events of one location.
pub trait Cursor: Send {
    /// Puts the next events into the empty `batch`, and says whether more may follow.
    ///
    /// When salvaging, a damage error ends the location and keeps what is in `batch`.
    fn fill(&mut self, batch: &mut Batch, findings: &mut Findings) -> Result<bool>;

    /// Hands every batch to `deliver`, in order, while other threads read ahead. It is called instead of
    /// [`Cursor::fill`] for a location that is too large to leave to one thread. A reader that can decode parts of
    /// a location in parallel overrides it.
    fn drain(&mut self, findings: &mut Findings, deliver: &mut Deliver<'_>) -> Result<()> {
        // Enough to be worth passing between threads, and little enough to stay in the cache.
        const BATCHES: usize = 8;
        let mut outcome = Ok(true);
        ordered::pipeline(
            <[Batch; BATCHES]>::default,
            |batches| {
                let more = matches!(outcome, Ok(true));
                for batch in batches {
                    batch.clear();
                    if matches!(outcome, Ok(true)) {
                        outcome = self.fill(batch, findings);
                    }
                }
                Ok(more)
            },
            |_| Ok(()),
            |batches| batches.iter_mut().try_for_each(&mut *deliver),
        )?;
        outcome.map(drop)
    }
}

/// Takes a location's next batch.
pub type Deliver<'a> = dyn FnMut(&mut Batch) -> Result<()> + Send + 'a;

/// Events that were pushed into a spool with one partition per location, in any order.
pub struct SpooledSource {
    pub definitions: Definitions,
    pub events: Sorted,
    pub findings: Findings,
}

impl Source for SpooledSource {
    fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(self.events.reader(location.index())))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.events.bytes(location.index())
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}

impl Cursor for Reader {
    fn fill(&mut self, batch: &mut Batch, _: &mut Findings) -> Result<bool> {
        batch.words.extend_from_slice(self.next_slab()?);
        Ok(!batch.is_empty())
    }
}
