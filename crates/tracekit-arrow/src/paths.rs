//! The `paths` table, and the ids by which other tables refer to its rows.
//!
//! An id is a hash of the path's names. So it is known while reading, and it is the same for any threads, in tables
//! made from different ranks, and in the tables of another run.

use std::sync::Arc;

use tracekit_core::paths::{CallPaths, CallTree, PathFinder, PathId};
use tracekit_core::walker::walk;
use tracekit_core::{RegionId, Result, Timeline};
use twox_hash::XxHash64;

use crate::Table;
use crate::columns::{Columns, Row, Rows};
use crate::names::Names;
use crate::stream::{self, Stream};

/// A full name shows this many of the innermost regions, which bounds a batch of deep recursions.
const MOST_NAMED_DEPTH: usize = 32;

/// `None` if none of the tables has paths.
pub(crate) fn find_for(timeline: &Timeline, tables: &[Table]) -> Result<Option<CallPaths>> {
    let has_paths = |table: &Table| matches!(table, Table::Calls | Table::Samples | Table::Paths);
    tables.iter().any(has_paths).then(|| CallPaths::new(timeline)).transpose()
}

/// Reads the timeline for its paths alone.
pub(crate) fn find_all(timeline: &Timeline) -> Result<CallPaths> {
    let call_paths = CallPaths::new(timeline)?;
    walk(timeline, "finding call paths", |_| PathFinder::new(&call_paths))?;
    Ok(call_paths)
}

/// Gives paths their ids, and remembers them.
pub(crate) struct Ids {
    timeline: Timeline,
    call_paths: CallPaths,
    /// By [`PathId::index`].
    known: Vec<Option<i64>>,
}

impl Ids {
    pub(crate) fn new(timeline: &Timeline, call_paths: &CallPaths) -> Self {
        Self { timeline: timeline.clone(), call_paths: call_paths.clone(), known: Vec::new() }
    }

    /// 0 for the empty path.
    #[inline(always)]
    pub(crate) fn of(&mut self, path: PathId) -> i64 {
        match self.known.get(path.index()) {
            Some(&Some(id)) => id,
            _ => self.work_out(path),
        }
    }

    #[cold]
    fn work_out(&mut self, path: PathId) -> i64 {
        let id = self.call_paths.split_last(path).map_or(0, |(parent, region)| {
            let seed = self.of(parent) as u64;
            XxHash64::oneshot(seed, self.timeline.definitions().regions[region.index()].name.as_bytes()) as i64
        });
        if self.known.len() <= path.index() {
            self.known.resize(path.index() + 1, None);
        }
        self.known[path.index()] = Some(id);
        id
    }
}

pub(crate) struct Path {
    id: i64,
    parent: i64,
    depth: u32,
    region: RegionId,
    caller: Option<RegionId>,
    place: Option<usize>,
    full_name: String,
}

impl Row for Path {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns
            .number("path", |path| path.id)
            .optional_number("parent", |path| path.caller.map(|_| path.parent))
            .id("depth", |path| path.depth)
            .name("region", &names.regions, |path| path.region.index())
            .optional_name("caller", &names.regions, |path| path.caller.map(RegionId::index))
            .place(names, |path| path.place)
            .optional_text("full_name", |path| Some(&path.full_name))
    }
}

/// The paths that have been met, depth first.
pub(crate) fn stream(timeline: &Timeline, call_paths: &CallPaths, names: &Arc<Names>) -> Box<dyn Stream> {
    let tree = call_paths.tree();
    let mut ids = Ids::new(timeline, call_paths);
    let mut positions = 0..tree.paths().len();
    let names = Arc::clone(names);
    stream::from_steps(Rows::new(&names), move |rows, _| {
        let Some(path) = positions.next().map(|position| tree.paths()[position]) else { return Ok(false) };
        if let (Some(parent), Some(region)) = (tree.parent(path), tree.region(path)) {
            rows.push(Path {
                id: ids.of(path),
                parent: ids.of(parent),
                depth: tree.depth(parent) as u32,
                region,
                caller: tree.region(parent),
                place: names.places.position(region, None).or(tree.unwound_place(path).map(|place| place.index())),
                full_name: full_name(&tree, path),
            });
        }
        Ok(true)
    })
}

fn full_name(tree: &CallTree, path: PathId) -> String {
    let mut names = tree.names(path);
    if names.len() > MOST_NAMED_DEPTH {
        names.splice(..names.len() - MOST_NAMED_DEPTH, ["…".to_owned()]);
    }
    names.join(" / ")
}
