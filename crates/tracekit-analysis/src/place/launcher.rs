//! A placement in the words of each launcher.

use std::collections::BTreeSet;

use tracekit_core::{Error, Result};

use super::Placement;

/// What starts a run's ranks.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Launcher {
    /// Each rank's host on a line, for `SLURM_HOSTFILE=FILE srun --distribution=arbitrary`.
    Slurm {
        /// The names of the job's nodes.
        hosts: Vec<String>,
    },
    /// A rankfile, for `mpirun --rankfile FILE`. It numbers the hosts, so it suits any allocation.
    OpenMpi {
        /// How many cores each rank is bound to. `None` gives it one for each of its threads in the trace.
        cores_per_rank: Option<u32>,
    },
    /// Each node's ranks on a line, for `MPICH_RANK_REORDER_METHOD=3`. The replay reads this form too.
    CrayMpich,
}

impl Placement {
    /// The content of the file that makes `launcher` start the ranks so.
    ///
    /// # Errors
    ///
    /// If Slurm is given too few hosts, one twice or a name that no host can have, or Open MPI no cores.
    pub fn for_launcher(&self, launcher: &Launcher) -> Result<String> {
        let lines = match launcher {
            Launcher::Slurm { hosts } => self.host_lines(hosts)?,
            Launcher::OpenMpi { cores_per_rank } => self.rank_lines(cores_per_rank.unwrap_or(self.threads_per_rank))?,
            Launcher::CrayMpich => self.node_lines(),
        };
        Ok(lines.into_iter().map(|line| line + "\n").collect())
    }

    fn host_lines(&self, hosts: &[String]) -> Result<Vec<String>> {
        let is_name = |host: &str| !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        if let Some(host) = hosts.iter().find(|host| !is_name(host)) {
            let hint = "`scontrol show hostnames` lists a job's hosts one by one";
            return Err(Error::invalid(format!("{host:?} is not the name of one host; {hint}")));
        }
        if BTreeSet::from_iter(hosts).len() < hosts.len() {
            return Err(Error::invalid("a host is named twice"));
        }
        if hosts.len() < self.nodes as usize {
            return Err(Error::invalid(format!("Slurm needs {} host names, and has {}", self.nodes, hosts.len())));
        }
        Ok(self.node_of_rank().into_iter().map(|node| hosts[node as usize].clone()).collect())
    }

    fn rank_lines(&self, cores_per_rank: u32) -> Result<Vec<String>> {
        if cores_per_rank == 0 {
            return Err(Error::invalid("a rank needs at least one core"));
        }
        let mut lines = vec![String::new(); self.order.len()];
        for (node, ranks) in self.by_node().enumerate() {
            for (position, &rank) in (0_u64..).zip(ranks) {
                let first = position * u64::from(cores_per_rank);
                let last = first + u64::from(cores_per_rank - 1);
                let cores = if first == last { first.to_string() } else { format!("{first}-{last}") };
                lines[rank as usize] = format!("rank {rank}=+n{node} slot={cores}");
            }
        }
        Ok(lines)
    }

    fn node_lines(&self) -> Vec<String> {
        self.by_node().map(|ranks| ranks.iter().map(u32::to_string).collect::<Vec<_>>().join(",")).collect()
    }
}
