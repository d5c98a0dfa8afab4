//! Advice on which ranks should share a node.

use std::path::Path;

pub use tracekit_analysis::{Launcher, Placement};
use tracekit_core::Detail;
use tracekit_core::staging::{OutputFile, Staging};

use crate::check::unite;
use crate::{Network, ReplayOptions, Result, Trace};

/// What [`Trace::place`] assumes of the machine.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PlaceOptions {
    ranks_per_node: Option<u32>,
    network: Option<Network>,
}

impl PlaceOptions {
    /// Nodes as full as the trace's fullest host, and no replay.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many ranks a node holds.
    pub fn ranks_per_node(self, ranks: u32) -> Self {
        Self { ranks_per_node: Some(ranks), ..self }
    }

    /// Replays the present and the advised order on this network, in place of its own placement.
    pub fn network(self, network: Network) -> Self {
        Self { network: Some(network), ..self }
    }
}

impl Trace {
    /// Groups the ranks onto nodes so that fewer bytes leave them, and never more than in the present order.
    ///
    /// Memory grows with the pairs of ranks that communicate.
    ///
    /// # Errors
    ///
    /// If the trace is damaged, if neither it nor the options say how many ranks a node holds, or if a replay fails.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("small/grid-16x16"))?;
    /// let placement = trace.place(&tracekit::PlaceOptions::new().ranks_per_node(16))?;
    /// assert_eq!((placement.off_node_bytes_before, placement.off_node_bytes), (240_000, 96_000));
    /// print!("{}", placement.for_launcher(&tracekit::Launcher::CrayMpich)?);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn place(&self, options: &PlaceOptions) -> Result<Placement> {
        let matrix = self.message_matrix()?;
        let progress = self.resources().context.progress();
        let place = |definitions: &_| tracekit_analysis::place(definitions, matrix, options.ranks_per_node, progress);
        let mut placement = match self.statistics()? {
            Some(statistics) => self.run(|| place(&statistics.definitions))?,
            None => self.with_timeline(Detail::COMMUNICATION, |timeline| place(timeline.definitions()))?,
        };
        if let Some(network) = &options.network {
            self.replay_both_orders(network, &mut placement)?;
        }
        Ok(placement)
    }

    fn replay_both_orders(&self, network: &Network, placement: &mut Placement) -> Result<()> {
        let replayer = self.replayer(&ReplayOptions::default())?;
        let present = replayer.replay(&network.clone().ranks_per_node(placement.ranks_per_node))?;
        let advised = replayer.replay(&network.clone().placement(placement.node_of_rank()))?;
        placement.simulated_ns_before = Some(present.simulated_ns);
        placement.simulated_ns = Some(advised.simulated_ns);
        placement.findings = unite(std::mem::take(&mut placement.findings), advised.findings);
        Ok(())
    }

    /// Writes [`Placement::for_launcher`] to a file, whole or not at all. With `force` it replaces an existing one,
    /// but never one of this trace.
    ///
    /// # Errors
    ///
    /// As for [`Placement::for_launcher`], or if the file exists or writing fails.
    pub fn save_placement(
        &self,
        placement: &Placement,
        launcher: &Launcher,
        path: impl AsRef<Path>,
        force: bool,
    ) -> Result<()> {
        let content = placement.for_launcher(launcher)?;
        let destination = self.destination(path.as_ref(), force)?;
        let mut staging = Staging::new(&destination)?;
        OutputFile::write(&staging.claim(destination.name()?)?, content.as_bytes())?;
        staging.commit().map(drop)
    }
}
