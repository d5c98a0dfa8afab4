//! Lines of text that keep, in a format's free-text records, the definitions that it has no record for.
//!
//! | Line | Keeps |
//! |---|---|
//! | `start 224000000` | Where a selection begins, in nanoseconds |
//! | `excludes startup` | That a selection left out `MPI_Init` and `MPI_Finalize` |
//! | `unselected 4 7` | The first and last of some ranks that a selection left out |
//! | `location 0 2 gpu CUDA[0:7]` | The kind and name of thread 2 of rank 0 |
//! | `role openmp parallel solve` | The paradigm and role of a region whose name does not imply them |

use std::collections::BTreeMap;

use crate::{Definitions, Location, LocationKind, Paradigm, Region, RegionRole, limits};

const KINDS: [LocationKind; 3] = [LocationKind::Thread, LocationKind::Gpu, LocationKind::Metric];

/// The lines that some definitions need. A whole MPI run needs none.
///
/// `read_back` gives the region that the format's reader makes of a name.
pub fn lines(definitions: &Definitions, read_back: impl Fn(&str) -> Region) -> Vec<String> {
    let mut lines = Vec::new();
    if definitions.start_ns > 0 {
        lines.push(format!("start {}", definitions.start_ns));
    }
    if definitions.excludes_startup {
        lines.push("excludes startup".to_owned());
    }
    let mut first = 0;
    for alike in definitions.processes.chunk_by(|one, next| one.selected == next.selected) {
        if !alike[0].selected {
            lines.push(format!("unselected {first} {}", first + alike.len() - 1));
        }
        first += alike.len();
    }
    for Location { name, rank, thread, kind, is_overflow, .. } in &definitions.locations {
        if *kind != LocationKind::Thread || *is_overflow {
            lines.push(format!("location {rank} {thread} {} {name}", kind.name()));
        }
    }
    for Region { name, role, paradigm, .. } in &definitions.regions {
        // MPI calls are known by their names, and the program's region computes like any function.
        let can_differ = !matches!(role, RegionRole::Mpi(_) | RegionRole::Program);
        if can_differ && read_back(name).role != *role {
            lines.push(format!("role {} {} {name}", paradigm.name(), role.name()));
        }
    }
    lines
}

/// What the lines of a trace say.
#[derive(Debug, Default)]
pub struct Remarks {
    start_ns: u64,
    excludes_startup: bool,
    /// The last rank of each run, by its first.
    unselected: BTreeMap<u32, u32>,
    locations: BTreeMap<(u32, u32), (String, LocationKind)>,
    roles: Vec<(String, RegionRole, Paradigm)>,
}

impl Remarks {
    /// Takes one line, and says whether it made sense.
    pub fn add(&mut self, line: &str) -> bool {
        self.parse(line).is_some()
    }

    fn parse(&mut self, line: &str) -> Option<()> {
        let (subject, rest) = line.split_once(' ')?;
        match subject {
            "start" => self.start_ns = rest.parse().ok().filter(|&start| start <= limits::TIME_NS)?,
            "excludes" if rest == "startup" => self.excludes_startup = true,
            "unselected" => {
                let (first, last) = rest.split_once(' ')?;
                self.unselected.insert(first.parse().ok()?, last.parse().ok()?);
            }
            "location" => {
                let mut words = rest.splitn(4, ' ');
                let place = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
                let kind_name = words.next()?;
                let kind = KINDS.into_iter().find(|kind| kind.name() == kind_name)?;
                self.locations.insert(place, (words.next().unwrap_or_default().to_owned(), kind));
            }
            "role" => {
                let mut words = rest.splitn(3, ' ');
                let paradigm = Paradigm::from_name(words.next()?)?;
                let role = RegionRole::from_name(words.next()?)?;
                self.roles.push((words.next()?.to_owned(), role, paradigm));
            }
            _ => return None,
        }
        Some(())
    }

    /// The name and kind of a location that is not a plain thread, for [`Definitions::add_process`].
    pub fn location(&self, rank: u32, thread: u32) -> Option<(String, LocationKind)> {
        self.locations.get(&(rank, thread)).cloned()
    }

    /// Restores the selection and the roles, once processes, regions and the end are defined.
    pub fn apply(&self, definitions: &mut Definitions) {
        definitions.start_ns = self.start_ns.min(definitions.end_ns.unwrap_or(u64::MAX));
        definitions.excludes_startup = self.excludes_startup;
        for (rank, process) in (0..).zip(&mut definitions.processes) {
            let run_before = self.unselected.range(..=rank).next_back();
            process.selected = run_before.is_none_or(|(_, &last)| last < rank);
        }
        // No selection leaves out every rank, so such lines are damaged.
        if definitions.selected_ranks().next().is_none() {
            definitions.processes.iter_mut().for_each(|process| process.selected = true);
        }
        for (name, role, paradigm) in &self.roles {
            if let Some(id) = definitions.find_region(name) {
                let region = &mut definitions.regions[id.index()];
                region.role = *role;
                region.paradigm = *paradigm;
            }
        }
    }
}
