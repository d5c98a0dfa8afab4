//! Totals over a whole trace.

use tracekit_analysis as analysis;
pub use tracekit_analysis::{MessageMatrix, PairTraffic, Profile, RankProfile, RegionProfile, StateProfile};
use tracekit_core::Detail;

use crate::{Result, Trace};

impl Trace {
    /// Time by region and state, and its spread across ranks.
    ///
    /// An STF trace whose event files are missing answers from its stored statistics, with a finding.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let profile = trace.profile()?;
    /// assert_eq!((profile.regions[0].name.as_str(), profile.regions[0].calls), ("compute", 40));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn profile(&self) -> Result<Profile> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::profile_from_statistics(&statistics)),
            None => self.with_timeline(Detail::CALLS, analysis::profile),
        }
    }

    /// As [`Trace::profile`], with a row for each rank and region too. Those rows are all held in memory.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn profile_by_rank(&self) -> Result<Profile> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::profile_by_rank_from_statistics(&statistics)),
            None => self.with_timeline(Detail::CALLS, analysis::profile_by_rank),
        }
    }

    /// Who sends how much to whom. Memory grows with the pairs of ranks that communicate.
    ///
    /// An STF trace whose event files are missing answers from its stored statistics, with a finding.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn message_matrix(&self) -> Result<MessageMatrix> {
        match self.statistics()? {
            Some(statistics) => Ok(analysis::messages_from_statistics(&statistics)),
            None => self.with_timeline(Detail::COMMUNICATION, analysis::messages),
        }
    }
}
