//! The flags that place the ranks and change the program.

use std::path::{Path, PathBuf};

use tracekit::Network;

use crate::failure::Result;

#[derive(clap::Args)]
#[command(next_help_heading = "What if")]
pub(super) struct WhatIfFlags {
    /// Consecutive ranks on each node [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// Put the ranks on the trace's own hosts, or where the output of `place` says
    #[arg(long, value_name = "recorded|FILE", conflicts_with = "ranks_per_node")]
    placement: Option<PathBuf>,
    /// Divide the computation inside a region, such as solve=2; may be repeated
    #[arg(long, value_name = "REGION=FACTOR", value_parser = parse_speed_up)]
    speed_up: Vec<(String, f64)>,
    /// Give each rank's n-th call of a region the mean computation of all n-th calls; may be repeated
    #[arg(long, value_name = "REGION")]
    balance: Vec<String>,
}

impl WhatIfFlags {
    pub(super) fn apply(&self, mut network: Network) -> Result<Network> {
        network = match (&self.placement, self.ranks_per_node) {
            (Some(word), _) if word == Path::new("recorded") => network.recorded_placement(),
            (Some(file), _) => network.placement_from_file(file)?,
            (None, Some(ranks)) => network.ranks_per_node(ranks),
            (None, None) => network,
        };
        for (region, factor) in &self.speed_up {
            network = network.speed_up(region, *factor);
        }
        for region in &self.balance {
            network = network.balance(region);
        }
        Ok(network)
    }
}

/// A region's name may hold `=` too, as in `operator=`.
fn parse_speed_up(text: &str) -> Result<(String, f64), String> {
    let parsed = || {
        let (region, factor) = text.rsplit_once('=')?;
        let factor = factor.trim().parse().ok().filter(|&factor: &f64| factor > 0.0)?;
        (!region.trim().is_empty()).then(|| (region.to_owned(), factor))
    };
    parsed().ok_or_else(|| "expected a region and a factor above zero, such as solve=2".to_owned())
}
