//! Replaying a trace on another network.

use std::fmt;

use tracekit_core::Detail;
pub use tracekit_replay::{
    ActivityTime, CollectiveModel, DeviceEfficiency, Efficiency, Factor, Limit, MpiEfficiency, Network,
    OpenMpEfficiency, RankReplay, RegionEfficiency, Replay, ReplayOptions, Scalability, Scaling, ScalingFactor,
    ScalingRun, ScalingStudy, ThreadEfficiency,
};
use tracekit_replay::{DETAIL, Program};

use crate::trace::Origin;
use crate::{Result, Trace};

impl Trace {
    /// Simulates the run on `network`, as Dimemas does, and gives the POP efficiencies of the measured run.
    ///
    /// Each thread and GPU stream keeps its computation, and MPI calls take as long as the network makes them.
    ///
    /// # Errors
    ///
    /// As for [`Trace::replayer`] and [`Replayer::replay`].
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("paraver/extrae-halo"))?;
    /// let ideal = trace.replay(&tracekit::Network::ideal())?;
    /// assert!(ideal.simulated_ns < ideal.measured_ns);
    /// println!("transfer efficiency {:.2}. {}", ideal.efficiency.transfer, ideal.verdict);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn replay(&self, network: &Network) -> Result<Replay> {
        Ok(self.sweep(std::slice::from_ref(network), &ReplayOptions::default())?.swap_remove(0))
    }

    /// Reads the trace once, and simulates it on every network and the ideal one side by side. The results are in the
    /// order of the networks.
    ///
    /// # Errors
    ///
    /// As for [`Trace::replay`].
    ///
    /// ```
    /// use tracekit::{Network, ReplayOptions};
    ///
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let what_ifs = [Network::ideal().speed_up("compute", 2.0), Network::ideal().balance("compute")];
    /// for replay in trace.sweep(&what_ifs, &ReplayOptions::default())? {
    ///     assert!(replay.simulated_ns < replay.ideal_ns);
    /// }
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn sweep(&self, networks: &[Network], options: &ReplayOptions) -> Result<Vec<Replay>> {
        self.with_timeline(DETAIL, |timeline| Program::read(timeline, options)?.sweep(networks))
    }

    /// Reads the trace once, to replay it any number of times.
    ///
    /// # Errors
    ///
    /// If the trace is damaged, or with [`ErrorKind::Deadlock`](crate::ErrorKind::Deadlock) if its ranks wait for
    /// each other on any network.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tracekit::{Network, ReplayOptions};
    ///
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("paraver/extrae-halo"))?;
    /// let replayer = trace.replayer(&ReplayOptions::default().eager_limit(64 << 10))?;
    /// let networks = [1, 10, 100].map(|latency| Network::new(Duration::from_micros(latency), 10e9));
    /// let replays = replayer.sweep(&networks)?;
    /// assert!(replays.is_sorted_by_key(|replay| replay.simulated_ns));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn replayer(&self, options: &ReplayOptions) -> Result<Replayer> {
        let program = self.with_timeline(DETAIL, |timeline| Program::compile(timeline, options))?;
        Ok(Replayer { trace: self.clone(), program })
    }
}

/// A trace that is ready to be replayed. It holds part of the trace's memory budget, and perhaps scratch space.
pub struct Replayer {
    trace: Trace,
    pub(crate) program: Program,
}

impl Replayer {
    /// Simulates the run on `network`.
    ///
    /// # Errors
    ///
    /// If one of the network's values makes no sense, it changes a region that the trace does not have, or a configured
    /// machine is too small for the trace.
    pub fn replay(&self, network: &Network) -> Result<Replay> {
        self.trace.run(|| self.program.replay(network))
    }

    /// Simulates the run on each network, in parallel. The results are in the same order.
    ///
    /// # Errors
    ///
    /// As for [`Replayer::replay`].
    pub fn sweep(&self, networks: &[Network]) -> Result<Vec<Replay>> {
        self.trace.run(|| self.program.sweep(networks))
    }

    /// The trace that the run would leave on `network`: every event of the original, at its simulated time.
    ///
    /// # Errors
    ///
    /// As for [`Replayer::replay`].
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("paraver/extrae-halo"))?;
    /// # let folder = tempfile::tempdir()?;
    /// let replayer = trace.replayer(&tracekit::ReplayOptions::default())?;
    /// replayer.predict(&tracekit::Network::ideal())?.save(folder.path().join("ideal.prv"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn predict(&self, network: &Network) -> Result<Trace> {
        let predicted =
            self.trace.with_timeline(Detail::EVERYTHING, |measured| self.program.predict(network, measured))?;
        Ok(self.trace.derive(Origin::Model(predicted)))
    }
}

impl fmt::Debug for Replayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replayer").field("trace", &self.trace).finish_non_exhaustive()
    }
}
