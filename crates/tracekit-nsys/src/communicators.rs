//! MPI's ranks and communicators. Each process has a row for its own place in each communicator.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tracekit_core::{Code, Findings, Result, limits};
use tracekit_spans::{Group, Library, Membership};

use crate::database::Database;
use crate::model::Decoder;
use crate::tracks::Pid;

const COMMUNICATORS: &str = "MPI_COMMUNICATORS";
pub(crate) const TABLES: &[&str] = &[COMMUNICATORS];
const WORLD_UID: i64 = 1;

/// How a row of events names its communicator.
#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub process: Pid,
    pub handle: Option<i64>,
    pub uid: Option<i64>,
    pub time: i64,
}

/// Each value is the index of a group in the recorder.
#[derive(Default)]
pub(crate) struct Communicators {
    by_uid: FxHashMap<(Pid, i64), u32>,
    /// A handle is an address that may be used again, so each of its groups has the time of its creation.
    by_handle: FxHashMap<(Pid, i64), Vec<(i64, u32)>>,
    /// How many duplicates of a group have been made.
    duplicates: FxHashMap<u32, u32>,
}

struct Row {
    rank: u32,
    time: i64,
    handle: i64,
    parent: Option<i64>,
    position: Option<u32>,
    size: Option<u32>,
    uid: Option<i64>,
    /// The world rank of its first member, and how many that member has been first in.
    root: Option<(i64, i64)>,
}

pub(crate) fn read(database: &Database<'_>, decoder: &mut Decoder<'_, '_>, damage: &mut Findings) -> Result<()> {
    let mut processes = FxHashMap::default();
    database.for_each("MPI_RANKS", ["globalTid", "rank"], damage, |[thread, rank]| {
        let process = Pid::of(thread.required()?);
        if let Some(rank) = rank.number::<u32>() {
            decoder.tracks.ranks.insert(process, rank);
            processes.insert(rank, process);
        }
        limits::check("ranks", decoder.tracks.ranks.len() as u64, limits::LOCATIONS).map(drop)
    })?;
    for row in read_rows(database, damage)? {
        if let Some(&process) = processes.get(&row.rank) {
            define(&row, process, decoder)?;
        }
    }
    Ok(())
}

/// In the order of their creation, so that a parent comes first.
fn read_rows(database: &Database<'_>, damage: &mut Findings) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let columns = [
        "rank",
        "timestamp",
        "commHandle",
        "parentHandle",
        "localRank",
        "size",
        "commUid",
        "groupRoot",
        "groupRootUid",
    ];
    database.for_each(
        COMMUNICATORS,
        columns,
        damage,
        |[rank, time, handle, parent, position, size, uid, root, nth]| {
            let Some(rank) = rank.number() else { return Ok(()) };
            rows.push(Row {
                rank,
                time: time.required()?,
                handle: handle.required()?,
                parent: parent.integer().filter(|&parent| parent != 0),
                position: position.number(),
                size: size.number(),
                uid: uid.integer(),
                root: root.integer().zip(nth.integer()),
            });
            limits::check("communicators", rows.len() as u64, limits::DEFINITIONS).map(drop)
        },
    )?;
    rows.sort_by_key(|row| row.time);
    Ok(rows)
}

fn define(row: &Row, process: Pid, decoder: &mut Decoder<'_, '_>) -> Result<()> {
    let parent = row.parent.and_then(|handle| decoder.communicators.of_handle(process, handle, row.time));
    let is_first = row.parent.is_none() && row.root.is_none() && row.position == Some(row.rank) && row.size != Some(1);
    let is_world = row.uid.map_or(is_first, |uid| uid == WORLD_UID);
    let index = decoder.tracks.process(process);
    let mut group = Group { size: row.size, ..group_of(index, String::new(), Membership::Unknown) };
    match (row.position, parent) {
        _ if is_world => {
            group.membership = Membership::World;
            decoder.recorder.part.world_size = row.size;
        }
        (Some(position), _) => {
            group.membership = Membership::Position(position);
            group.name = row.root.map(|(root, nth)| format!("Communicator {nth} of rank {root}")).unwrap_or_default();
        }
        // A duplicate's row has no members, so it takes its parent's.
        (None, Some(parent)) => {
            let nth = decoder.communicators.duplicates.entry(parent).or_default();
            *nth += 1;
            group = decoder.recorder.part.groups[parent as usize].clone();
            // The same on every member, and no longer for a duplicate of a duplicate.
            group.name = format!("Duplicate {:016x}", FxBuildHasher.hash_one((&group.name, *nth)));
            if group.membership == Membership::World {
                group.membership = Membership::Everyone;
            }
        }
        (None, None) => {}
    }
    if !is_world && group.size == Some(1) {
        group.name = format!("Rank {} alone", row.rank);
        group.membership = Membership::Position(0);
    } else if let Some(uid) = row.uid.filter(|_| !is_world) {
        group.name = format!("Communicator {uid}");
    } else if !is_world && group.name.is_empty() {
        group.name = format!("Communicator {:#x}", row.handle);
        group.membership = Membership::Unknown;
    }
    let group = decoder.recorder.add_group(group)?;
    decoder.communicators.by_handle.entry((process, row.handle)).or_default().push((row.time, group));
    decoder.communicators.by_uid.extend(row.uid.map(|uid| ((process, uid), group)));
    Ok(())
}

impl Communicators {
    fn of_handle(&self, process: Pid, handle: i64, time: i64) -> Option<u32> {
        let groups = self.by_handle.get(&(process, handle))?;
        let made = groups.partition_point(|&(creation, _)| creation <= time);
        Some(groups[made.saturating_sub(1)].1)
    }
}

/// The group that an event is on. Its creation is missing if recording began later.
pub(crate) fn find(reference: Reference, decoder: &mut Decoder<'_, '_>) -> Result<u32> {
    let Reference { process, handle, uid, time } = reference;
    if uid.is_none() {
        if let Some(group) = handle.and_then(|handle| decoder.communicators.of_handle(process, handle, time)) {
            return Ok(group);
        }
        decoder.note(Code::Assumption, "MPI calls whose communicator is not recorded are taken as the world's");
    }
    let uid = uid.unwrap_or(WORLD_UID);
    if let Some(&group) = decoder.communicators.by_uid.get(&(process, uid)) {
        return Ok(group);
    }
    let membership = if uid == WORLD_UID { Membership::World } else { Membership::Users };
    let group = group_of(decoder.tracks.process(process), format!("Communicator {uid}"), membership);
    let group = decoder.recorder.add_group(group)?;
    decoder.communicators.by_uid.insert((process, uid), group);
    Ok(group)
}

fn group_of(process: usize, name: String, membership: Membership) -> Group {
    Group { process, name, library: Library::Mpi, membership, size: None }
}
