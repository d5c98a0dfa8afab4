//! Wait states, their root causes, and the critical path.

use tracekit_analysis::WAITS_DETAIL;
pub use tracekit_analysis::{Cause, CriticalRegion, RankTime, RankWaits, Wait, WaitKind, Waits};

use crate::{Result, Trace};

impl Trace {
    /// Where ranks and threads waited, whose extra time made them wait, and the critical path. The rows are by region.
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
        self.with_timeline(WAITS_DETAIL, tracekit_analysis::waits)
    }

    /// As [`Trace::waits`], with the rows split by call path.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let costliest = &trace.waits_by_path()?.causes[0];
    /// assert_eq!(costliest.path, Some(vec!["main".into(), "compute".into()]));
    /// assert_eq!(costliest.ranks[0].rank, 3);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn waits_by_path(&self) -> Result<Waits> {
        self.with_timeline(WAITS_DETAIL, tracekit_analysis::waits_by_path)
    }
}
