//! Totals over a whole trace.

use tracekit_analysis as analysis;
pub use tracekit_analysis::{
    CollectiveTraffic, CounterProfile, DeviceProfile, FileProfile, Iteration, Iterations, MessageMatrix, PairTraffic,
    PathProfile, Profile, ProfileOptions, RankProfile, RegionCounters, RegionProfile, SampleProfile, StateProfile,
    ThreadProfile,
};
use tracekit_core::Detail;

use crate::{Result, Trace};

impl Trace {
    /// Time by region, state, GPU and file, and its spread across ranks.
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
        self.profile_with(&ProfileOptions::new())
    }

    /// As [`Trace::profile`], with a row for each rank and region too. Those rows are all held in memory.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn profile_by_rank(&self) -> Result<Profile> {
        self.profile_with(&ProfileOptions::new().by_rank(true))
    }

    /// As [`Trace::profile`], with the further parts that `options` asks for.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let profile = trace.profile_with(&tracekit::ProfileOptions::new().paths(true))?;
    /// assert_eq!(profile.paths[1].path, ["main", "compute"]);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn profile_with(&self, options: &ProfileOptions) -> Result<Profile> {
        if let Some(statistics) = self.statistics()? {
            return Ok(analysis::profile_from_statistics(&statistics, options));
        }
        self.with_timeline(analysis::profile_detail(options), |timeline| analysis::profile_with(timeline, options))
    }

    /// The run's iterations, each with its efficiencies. The list is empty if nothing repeats over most of the run.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/scorep-phases"))?;
    /// let found = trace.iterations()?;
    /// let unusual: Vec<_> = found.iterations.iter().filter(|row| row.unusual).map(|row| row.index).collect();
    /// assert_eq!((found.count, unusual), (12, vec![7]));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn iterations(&self) -> Result<Iterations> {
        self.with_timeline(analysis::ITERATIONS_DETAIL, analysis::iterations)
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
