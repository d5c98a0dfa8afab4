//! Gives every process of every file its world rank.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tracekit_core::{Code, Error, Findings, Position, Result, limits};

use crate::Part;

/// A few bytes can state any rank, and each lower one then takes memory.
const MOST_RANKS: usize = 500_000;

/// A process, by its file and its index there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Holder {
    pub file: usize,
    pub process: usize,
}

pub(crate) struct Ranks {
    pub holders: BTreeMap<u32, Holder>,
    /// By file, then process.
    pub of_processes: Vec<Vec<u32>>,
    /// How many ranks the run had.
    pub world_size: u32,
}

impl Ranks {
    /// Processes that declare no rank follow the others, in the order of the files.
    pub(crate) fn assign(parts: &[Part], files: &[PathBuf], findings: &mut Findings) -> Result<Self> {
        let declared = parts.iter().flat_map(|part| &part.processes).filter_map(|process| process.rank);
        let declared_size = parts.iter().filter_map(|part| part.world_size).max().unwrap_or(0);
        let mut next = declared.max().map_or(0, |last| last.saturating_add(1).max(declared_size));
        let mut holders = BTreeMap::<u32, Holder>::new();
        let mut of_processes = vec![Vec::new(); parts.len()];
        let mut guessed = 0;
        for (file, part) in parts.iter().enumerate() {
            for (index, process) in part.processes.iter().enumerate() {
                let rank = process.rank.unwrap_or(next);
                limits::check("ranks", u64::from(rank) + 1, MOST_RANKS).map_err(|error| error.in_file(&files[file]))?;
                if process.rank.is_none() {
                    next += 1;
                    guessed += 1;
                }
                if let Some(other) = holders.insert(rank, Holder { file, process: index }) {
                    let other = files[other.file].file_name().unwrap_or_default().display();
                    let message = format!(
                        "rank {rank} is also in {other}; name one file, or give each recording a folder of its own"
                    );
                    return Err(Error::invalid(message).in_file(&files[file]));
                }
                of_processes[file].push(rank);
            }
        }
        if guessed > 0 && holders.len() > 1 {
            let detail = "processes that name no rank are numbered by file, then by process id";
            findings.note_many(Code::Assumption, detail, guessed, Position::Trace);
        }
        let world_size = holders.last_key_value().map_or(0, |(last, _)| last + 1).max(declared_size);
        let ranks = Self { holders, of_processes, world_size };
        let detail = format!("it holds {} of {world_size} ranks", ranks.holders.len());
        findings.note_many(Code::AbsentRanks, &detail, ranks.absent(), Position::Trace);
        Ok(ranks)
    }

    pub(crate) fn absent(&self) -> u64 {
        u64::from(self.world_size) - self.holders.len() as u64
    }

    pub(crate) fn is_present(&self, rank: u32) -> bool {
        self.holders.contains_key(&rank)
    }
}
