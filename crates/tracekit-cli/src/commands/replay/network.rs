//! The flags that describe networks.

use std::path::PathBuf;
use std::time::Duration;

use tracekit::{CollectiveModel, Network};

use crate::failure::Result;
use crate::units;

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub(crate) struct NetworkFlags {
    /// No latency, infinite bandwidth and no contention; the default
    #[arg(long, conflicts_with_all = [
        "config", "latency", "bandwidth", "links", "buses", "intra_latency", "intra_bandwidth", "intra_links",
        "intra_buses",
    ])]
    ideal_network: bool,
    /// A Dimemas configuration, which the flags below override
    #[arg(long, value_name = "FILE.cfg")]
    config: Option<PathBuf>,
    /// Cost of each end of a message between nodes, such as 2us; a list makes a sweep
    #[arg(long, value_name = "TIME", value_parser = units::parse_time, value_delimiter = ',')]
    latency: Vec<u64>,
    /// Speed of a transfer between nodes, such as 10GiB/s, 100Gbit/s or inf; a list makes a sweep
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth, value_delimiter = ',')]
    bandwidth: Vec<f64>,
    /// Transfers that a node can send, and receive, at once [default: 0, unlimited]
    #[arg(long, value_name = "N")]
    links: Option<u32>,
    /// Transfers between nodes that the machine carries at once [default: 0, unlimited]
    #[arg(long, value_name = "N")]
    buses: Option<u32>,
    /// As --latency, within a node [default: 0]
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    intra_latency: Option<u64>,
    /// As --bandwidth, within a node [default: inf]
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth)]
    intra_bandwidth: Option<f64>,
    /// As --links, for each rank within its node
    #[arg(long, value_name = "N")]
    intra_links: Option<u32>,
    /// As --buses, within each node
    #[arg(long, value_name = "N")]
    intra_buses: Option<u32>,
    /// One model for both phases of every collective [default: a model for each operation]
    #[arg(long, value_name = "MODEL", ignore_case = true)]
    collectives: Option<Model>,
    /// How many times faster the processors are; 0 removes computation [default: 1]
    #[arg(long, value_name = "RATIO", value_parser = parse_ratio)]
    cpu_ratio: Option<f64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Model {
    Constant,
    Linear,
    Logarithmic,
}

impl From<Model> for CollectiveModel {
    fn from(model: Model) -> Self {
        match model {
            Model::Constant => Self::Constant,
            Model::Linear => Self::Linear,
            Model::Logarithmic => Self::Logarithmic,
        }
    }
}

/// Calls `set` if the flag was given.
fn with<T>(network: Network, flag: Option<T>, set: fn(Network, T) -> Network) -> Network {
    flag.into_iter().fold(network, set)
}

impl NetworkFlags {
    /// What the flags describe, apart from the latencies and bandwidths between nodes.
    pub(crate) fn base(&self) -> Result<Network> {
        let mut base = self.config.as_ref().map_or(Ok(Network::ideal()), Network::from_dimemas_config)?;
        base = with(base, self.links, Network::links);
        base = with(base, self.buses, Network::buses);
        base = with(base, self.intra_latency.map(Duration::from_nanos), Network::intra_node_latency);
        base = with(base, self.intra_bandwidth, Network::intra_node_bandwidth);
        base = with(base, self.intra_links, Network::intra_node_links);
        base = with(base, self.intra_buses, Network::intra_node_buses);
        base = with(base, self.collectives.map(CollectiveModel::from), Network::collectives);
        Ok(with(base, self.cpu_ratio, Network::cpu_ratio))
    }

    /// `base` with each latency and bandwidth, or as it is.
    pub(crate) fn sweep(&self, base: Network) -> Vec<Network> {
        let latencies = self.latency.iter().copied().map(Duration::from_nanos);
        let by_latency = each(vec![base], &Vec::from_iter(latencies), Network::latency);
        each(by_latency, &self.bandwidth, Network::bandwidth)
    }
}

/// Every network with every value, or the networks as they are if there is no value.
fn each<T: Copy>(networks: Vec<Network>, values: &[T], set: fn(Network, T) -> Network) -> Vec<Network> {
    if values.is_empty() {
        return networks;
    }
    networks.iter().flat_map(|network| values.iter().map(move |&value| set(network.clone(), value))).collect()
}

/// In bytes per second. A unit is required, since Dimemas' users mean MiB/s by a bare number and others do not.
fn parse_bandwidth(text: &str) -> Result<f64, String> {
    let text = text.trim();
    if ["inf", "infinite"].contains(&text.to_ascii_lowercase().as_str()) {
        return Ok(f64::INFINITY);
    }
    let rate = || {
        let amount = ["/s", "ps"].iter().find_map(|per_second| text.strip_suffix(per_second)).unwrap_or(text);
        // "Gb" is a gigabit by convention, but "gb" may be either.
        let bits = amount.strip_suffix('b').filter(|rest| rest.contains(char::is_uppercase));
        let (prefixed, per_byte) = match amount.strip_suffix("bit").or(bits) {
            Some(prefixed) => (prefixed, 8.0),
            None => (amount.strip_suffix('B')?, 1.0),
        };
        Some(units::parse_size(&format!("{prefixed}B")).ok()? as f64 / per_byte)
    };
    let expected = "expected a rate above zero with its unit, such as 10GiB/s, 500MB/s or 100Gbit/s, or inf";
    rate().filter(|&rate| rate > 0.0).ok_or_else(|| expected.to_owned())
}

fn parse_ratio(text: &str) -> Result<f64, String> {
    let ratio = text.trim().parse().ok().filter(|ratio: &f64| ratio.is_finite() && *ratio >= 0.0);
    ratio.ok_or_else(|| "expected a number, zero or more".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bandwidths_tell_bits_from_bytes_and_need_a_unit() {
        let rates = ["1GiB/s", "1.5 GB/s", "250MBps", "8Gbit/s", "8Gb/s", "8Gbps", "INF"].map(parse_bandwidth);
        assert_eq!(rates, [1_073_741_824.0, 1.5e9, 250e6, 1e9, 1e9, 1e9, f64::INFINITY].map(Ok));
        assert!(["250", "10G", "10gb/s", "0GB/s", "-1GB/s", "fast"].iter().all(|text| parse_bandwidth(text).is_err()));
    }
}
