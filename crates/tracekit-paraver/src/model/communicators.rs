//! From `c:` and `i:` lines to communicators.

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Code, CommId, Definitions, Findings, Members, Place, Position};

use crate::read::opened::Opened;
use crate::record::header::CommunicatorKind;

/// By application (from 0) and the id in the file.
pub(crate) type CommunicatorIds = FxHashMap<(usize, u64), CommId>;

/// The id that Extrae gives the world.
const WORLD_ID: u64 = 1;

pub(super) fn define(trace: &Opened, definitions: &mut Definitions, findings: &mut Findings) -> CommunicatorIds {
    let header = &trace.preamble.header;
    definitions.add_world();
    let (mut ids, mut world_declared) = (CommunicatorIds::default(), false);
    let mut halves = Halves::default();
    for (line, number) in &trace.preamble.communicators {
        let position = || Position::at(&trace.path, Place::Line(*number));
        let key = (line.application.wrapping_sub(1) as usize, line.id);
        let name = format!("communicator {}", line.id);
        let id = match &line.kind {
            CommunicatorKind::Tasks(tasks) => {
                let mut distinct = FxHashSet::default();
                let declared = tasks.iter().filter_map(|&task| header.rank(line.application, task));
                let ranks: Vec<u32> = declared.filter(|&rank| distinct.insert(rank)).collect();
                let strangers = (tasks.len() - ranks.len()) as u64;
                findings.note_many(Code::UndefinedReference, "member of a communicator", strangers, position());
                let members = Members::Ranks(ranks);
                // Later ones with every rank are duplicates of the world, with collectives of their own.
                if !world_declared && members == definitions.communicators[0].members {
                    world_declared = true;
                    CommId::WORLD
                } else {
                    definitions.add_communicator(name, members)
                }
            }
            CommunicatorKind::Inter(sides) => {
                let group = |(id, _): (u64, u64)| -> Option<Vec<u32>> {
                    Some(definitions.communicators[ids.get(&(key.0, id))?.index()].ranks().collect())
                };
                let [Some(local), Some(other)] = sides.map(group) else {
                    findings.note(Code::UndefinedReference, "side of an intercommunicator", position());
                    continue;
                };
                halves.join(definitions, name, (local, other), (key.0, sides[0].1, sides[1].1))
            }
        };
        if ids.insert(key, id).is_some() {
            findings.note(Code::DuplicateDefinition, "communicator", position());
        }
    }
    if header.applications.len() == 1 && !world_declared {
        ids.entry((0, WORLD_ID)).or_insert(CommId::WORLD);
    }
    ids
}

/// Intercommunicators that wait for the line of their other side, by application and the two leaders.
///
/// Extrae writes a line for each side. Its second communicator is the one that joined the leaders, not the
/// remote group, which only the other side's line names.
#[derive(Default)]
struct Halves(FxHashMap<(usize, u64, u64), std::collections::VecDeque<CommId>>);

impl Halves {
    fn join(
        &mut self,
        definitions: &mut Definitions,
        name: String,
        (local, other): (Vec<u32>, Vec<u32>),
        (application, leader, remote_leader): (usize, u64, u64),
    ) -> CommId {
        let is_disjoint = |first: &[u32], second: &[u32]| {
            let first: FxHashSet<_> = first.iter().collect();
            !second.iter().any(|rank| first.contains(rank))
        };
        if let Some(id) = self.0.get_mut(&(application, remote_leader, leader)).and_then(|open| open.pop_front())
            && let Members::Inter(first, second) = &mut definitions.communicators[id.index()].members
            && is_disjoint(first, &local)
        {
            *second = local;
            return id;
        }
        let remote = if is_disjoint(&local, &other) { other } else { Vec::new() };
        let id = definitions.add_communicator(name, Members::Inter(local, remote));
        self.0.entry((application, leader, remote_leader)).or_default().push_back(id);
        id
    }
}
