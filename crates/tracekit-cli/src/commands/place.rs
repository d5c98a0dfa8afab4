use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tracekit::{Launcher, PlaceOptions, Placement};

use super::replay::network::NetworkFlags;
use crate::failure::{Failure, Result};
use crate::flags::{Common, TRACE_HELP};
use crate::output::{more_rows, printable, table, table_of};
use crate::units::{share, size, time};

/// Advise which ranks should share a node, so that fewer bytes leave the nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracekit place app.otf2 --ranks-per-node 64
  tracekit place app.otf2 --ranks-per-node 64 --latency 2us --bandwidth 10GB/s --links 1
  tracekit place app.otf2 --ranks-per-node 64 --for openmpi
  tracekit place app.otf2 --ranks-per-node 64 --for slurm --hosts \"$(scontrol show hostnames)\"")]
pub(crate) struct Args {
    #[arg(help = TRACE_HELP)]
    trace: PathBuf,
    /// How many ranks a node holds [default: as on the trace's hosts, if it names several]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// Write the order for this launcher
    #[arg(long = "for", value_name = "LAUNCHER", ignore_case = true)]
    target: Option<Target>,
    /// Where to write it; without --for, a line for each node [default: hostfile, rankfile or MPICH_RANK_ORDER]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace existing output
    #[arg(long)]
    force: bool,
    /// For Slurm, the job's nodes, separated by commas, spaces or lines
    #[arg(long, value_name = "NAMES", required_if_eq("target", "slurm"))]
    hosts: Option<String>,
    /// For Open MPI, the cores that each rank is bound to [default: its threads in the trace]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cores_per_rank: Option<u32>,
    /// Nodes to show in the readable table; JSON has all
    #[arg(long, value_name = "N", default_value_t = 8)]
    top: usize,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    network: NetworkFlags,
}

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
enum Target {
    Slurm,
    #[value(name = "openmpi", alias = "open-mpi")]
    OpenMpi,
    #[value(alias = "cray")]
    CrayMpich,
}

impl Target {
    fn file_name(self) -> &'static str {
        match self {
            Self::Slurm => "hostfile",
            Self::OpenMpi => "rankfile",
            Self::CrayMpich => "MPICH_RANK_ORDER",
        }
    }

    fn command(self, file: &str, placement: &Placement) -> String {
        let ranks = placement.order.len();
        match self {
            Self::Slurm => format!("SLURM_HOSTFILE={file} srun -n {ranks} --distribution=arbitrary PROGRAM"),
            Self::OpenMpi => format!("mpirun -n {ranks} --rankfile {file} PROGRAM"),
            Self::CrayMpich => format!(
                "MPICH_RANK_REORDER_METHOD=3 MPICH_RANK_REORDER_FILE={file} srun -n {ranks} --ntasks-per-node={} PROGRAM",
                placement.ranks_per_node
            ),
        }
    }
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let options = self.options()?;
        let launcher = self.launcher()?;
        let output = self.output.as_deref().or(self.target.map(|target| Path::new(target.file_name())));
        let placement = self.common.with_opener(output, |opener| {
            let trace = opener.open(&self.trace)?;
            let placement = trace.place(&options)?;
            if let Some(output) = output {
                trace.save_placement(&placement, &launcher, output, self.force)?;
            }
            Ok(placement)
        })?;
        self.common.print(&placement, &placement.findings, |out| {
            comparison(&placement, out)?;
            if !placement.order.is_sorted() {
                nodes(&placement, self.top, out)?;
            }
            self.next_step(&placement, output, out)
        })
    }

    fn options(&self) -> Result<PlaceOptions> {
        let mut options = PlaceOptions::new();
        if let Some(ranks) = self.ranks_per_node {
            options = options.ranks_per_node(ranks);
        }
        match &self.network.sweep(self.network.base()?)[..] {
            // No order is faster than another on it.
            [network] if network.is_ideal() => Ok(options),
            [network] => Ok(options.network(network.clone())),
            _ => Err(Failure::Usage("place takes one network: give one latency and one bandwidth".to_owned())),
        }
    }

    fn launcher(&self) -> Result<Launcher> {
        if self.hosts.is_some() && self.target != Some(Target::Slurm) {
            return Err(Failure::Usage("--hosts goes with --for slurm".to_owned()));
        }
        if self.cores_per_rank.is_some() && self.target != Some(Target::OpenMpi) {
            return Err(Failure::Usage("--cores-per-rank goes with --for openmpi".to_owned()));
        }
        let hosts = self.hosts.iter().flat_map(|hosts| hosts.split(',')).flat_map(str::split_whitespace);
        Ok(match self.target {
            Some(Target::Slurm) => Launcher::Slurm { hosts: hosts.map(str::to_owned).collect() },
            Some(Target::OpenMpi) => Launcher::OpenMpi { cores_per_rank: self.cores_per_rank },
            Some(Target::CrayMpich) | None => Launcher::CrayMpich,
        })
    }

    fn next_step(&self, placement: &Placement, output: Option<&Path>, out: &mut dyn Write) -> io::Result<()> {
        let file = output.map(|output| printable(&output.to_string_lossy()).into_owned());
        match (file, self.target) {
            _ if self.common.quiet => Ok(()),
            (Some(file), Some(target)) => writeln!(out, "\nwrote {file}; run\n  {}", target.command(&file, placement)),
            (Some(file), None) => writeln!(out, "\nwrote {file}, which replay --placement reads"),
            (None, _) if placement.order.is_sorted() => Ok(()),
            (None, _) => writeln!(out, "\n--for slurm, openmpi or cray-mpich writes this order for a launcher."),
        }
    }
}

fn comparison(placement: &Placement, out: &mut dyn Write) -> io::Result<()> {
    let row = |order: &str, bytes: u64, simulated_ns: Option<u64>| {
        let mut cells = vec![order.to_owned(), size(bytes), share(bytes, placement.bytes)];
        cells.extend(simulated_ns.map(time));
        cells
    };
    let mut rows = vec![row("consecutive", placement.off_node_bytes_before, placement.simulated_ns_before)];
    let recorded = placement.off_node_bytes_recorded.filter(|&bytes| bytes != placement.off_node_bytes_before);
    rows.extend(recorded.map(|bytes| row("recorded", bytes, None)));
    rows.push(row("advised", placement.off_node_bytes, placement.simulated_ns));
    let mut headings = vec!["<order", "leaves a node", "of all bytes"];
    headings.extend(placement.simulated_ns.map(|_| "simulated"));
    writeln!(out, "{}\n", placement.summary)?;
    table_of(out, &headings, rows)?;

    match placement.simulated_ns_before.zip(placement.simulated_ns) {
        _ if placement.order.is_sorted() => Ok(()),
        Some((before, after)) if after < before => {
            writeln!(
                out,
                "On this network the run is {} shorter ({}).",
                time(before - after),
                share(before - after, before)
            )
        }
        Some(_) => writeln!(out, "On this network the run is no shorter, so keep the present order."),
        None => writeln!(out, "With a network, such as --latency 2us --bandwidth 10GB/s, both orders are replayed."),
    }
}

fn nodes(placement: &Placement, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let rows = placement.by_node().enumerate().take(top).map(|(node, ranks)| [node.to_string(), as_ranges(ranks)]);
    writeln!(out)?;
    table(out, ["node", "<ranks"], rows)?;
    more_rows(out, placement.nodes as usize, top, "nodes")
}

/// Such as `0-3,8`.
fn as_ranges(ranks: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    ranks.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}
