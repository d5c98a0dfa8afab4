//! What a reader provides.

use std::sync::Arc;

use crate::spool::{Reader, Sorted};
use crate::{Batch, Definitions, Findings, LocationId, Result};

/// How much of the model a consumer needs. A reader may leave out the rest, apart from the first and last time
/// of each location, and reports records with no counterpart only at [`Detail::Everything`].
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Detail {
    /// Enters, leaves, states, flushes and tracing on and off.
    Calls,
    /// Also messages, requests and collectives.
    Communication,
    /// Also samples.
    Everything,
}

/// Frozen definitions, and the events of each location.
///
/// Every id and rank in an event must be defined. Nesting and time order need not hold: [`crate::Timeline`]
/// repairs and counts those.
pub trait Source: Send + Sync + 'static {
    fn definitions(&self) -> &Definitions;

    /// Starts at the location's first event. May be called many times, and from several threads.
    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>>;

    /// As [`Source::open`], for a consumer that needs no more than [`Detail::Calls`] this time.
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

    /// Fills several empty batches in order, with about a mebibyte each. A reader that can decode them in parallel
    /// overrides this; it is called for locations too large to leave to one thread.
    fn fill_many(&mut self, batches: &mut [Batch], findings: &mut Findings) -> Result<bool> {
        const SMALL_BATCHES: usize = 32;
        let mut small = Batch::default();
        for batch in batches {
            for _ in 0..SMALL_BATCHES {
                small.clear();
                let more = self.fill(&mut small, findings);
                batch.words.extend_from_slice(&small.words);
                if !more? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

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
