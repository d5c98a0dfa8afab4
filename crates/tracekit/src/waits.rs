//! Wait states and the critical path.

pub use tracekit_analysis::{CriticalRegion, RankTime, RankWaits, Wait, WaitKind, Waits};
use tracekit_core::Detail;

use crate::{Result, Trace};

impl Trace {
    /// Where ranks waited for each other, and the critical path, from the measured times.
    ///
    /// Memory does not grow with the trace's length. If the findings include `receive-before-send`, the clocks
    /// disagree: use [`Trace::sync_clocks`] first.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let longest = &trace.waits()?.waits[0];
    /// assert_eq!((longest.kind, longest.time_ns), (tracekit::WaitKind::LateSender, 30_000));
    /// assert_eq!(longest.caused_by[0].rank, 3);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn waits(&self) -> Result<Waits> {
        self.with_timeline(Detail::COMMUNICATION, tracekit_analysis::waits)
    }
}
