//! The interned paths, and their order.

use rustc_hash::FxHashMap;

use super::PathId;
use crate::{Definitions, RegionId, SourceId, Timeline};

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) parent: PathId,
    /// `None` for the root alone.
    pub(super) region: Option<RegionId>,
    pub(super) depth: u32,
    /// Of the places that unwound stacks give for it, the first by file and line.
    place: Option<SourceId>,
}

/// The tree while it grows.
pub(super) struct Nodes {
    all: Vec<Node>,
    children: FxHashMap<(PathId, RegionId), PathId>,
}

impl Default for Nodes {
    fn default() -> Self {
        let root = Node { parent: PathId::ROOT, region: None, depth: 0, place: None };
        Self { all: vec![root], children: FxHashMap::default() }
    }
}

impl Nodes {
    pub(super) fn get(&self, path: PathId) -> Node {
        self.all[path.index()]
    }

    /// Adds the path if it is new.
    pub(super) fn child(&mut self, parent: PathId, region: RegionId) -> PathId {
        *self.children.entry((parent, region)).or_insert_with(|| {
            let depth = self.all[parent.index()].depth + 1;
            self.all.push(Node { parent, region: Some(region), depth, place: None });
            PathId(self.all.len() as u32 - 1)
        })
    }

    /// Keeping the least place makes it independent of which location offers one first.
    pub(super) fn offer_place(&mut self, definitions: &Definitions, path: PathId, place: SourceId) {
        let kept = self.all[path.index()].place.get_or_insert(place);
        if definitions.sources[place.index()] < definitions.sources[kept.index()] {
            *kept = place;
        }
    }
}

/// The call paths of a trace, with their names and an order that depends on the trace alone.
#[derive(Clone)]
pub struct CallTree {
    timeline: Timeline,
    nodes: Vec<Node>,
    children: Vec<Vec<PathId>>,
    in_order: Vec<PathId>,
    positions: Vec<usize>,
}

impl CallTree {
    pub(super) fn new(timeline: &Timeline, nodes: &Nodes) -> Self {
        let nodes = nodes.all.clone();
        let regions = &timeline.definitions().regions;
        let mut children = vec![Vec::new(); nodes.len()];
        for (id, node) in (0..).zip(&nodes).skip(1) {
            children[node.parent.index()].push(PathId(id));
        }
        for siblings in &mut children {
            siblings.sort_unstable_by_key(|path: &PathId| {
                nodes[path.index()].region.map(|region| (&regions[region.index()].name, region))
            });
        }

        let mut in_order = Vec::with_capacity(nodes.len());
        let mut positions = vec![0; nodes.len()];
        let mut unvisited = vec![PathId::ROOT];
        while let Some(path) = unvisited.pop() {
            positions[path.index()] = in_order.len();
            in_order.push(path);
            unvisited.extend(children[path.index()].iter().rev());
        }
        Self { timeline: timeline.clone(), nodes, children, in_order, positions }
    }

    /// Every path, depth first from [`PathId::ROOT`], with siblings by name.
    pub fn paths(&self) -> &[PathId] {
        &self.in_order
    }

    /// The index into [`CallTree::paths`]: the id to show and to sort by. The root's is 0.
    #[inline]
    pub fn position(&self, path: PathId) -> usize {
        self.positions[path.index()]
    }

    /// `None` for the root.
    pub fn parent(&self, path: PathId) -> Option<PathId> {
        (path != PathId::ROOT).then(|| self.nodes[path.index()].parent)
    }

    /// By name.
    pub fn children(&self, path: PathId) -> &[PathId] {
        &self.children[path.index()]
    }

    /// The innermost region. `None` for the root.
    pub fn region(&self, path: PathId) -> Option<RegionId> {
        self.nodes[path.index()].region
    }

    /// The innermost region's name. `None` for the root.
    pub fn name(&self, path: PathId) -> Option<&str> {
        self.region(path).map(|region| self.timeline.definitions().regions[region.index()].name.as_str())
    }

    /// How many regions the path has.
    pub fn depth(&self, path: PathId) -> usize {
        self.nodes[path.index()].depth as usize
    }

    /// The regions' names, the outermost first.
    pub fn names(&self, path: PathId) -> Vec<String> {
        let inside_out = std::iter::successors(Some(path), |&path| self.parent(path));
        let mut names: Vec<_> = inside_out.filter_map(|path| self.name(path)).map(str::to_owned).collect();
        names.reverse();
        names
    }

    /// The file and line: where the innermost region begins, or else where a tracer unwound the path. For a call
    /// with recorded callers, that is the place of the call.
    pub fn source(&self, path: PathId) -> Option<(&str, u32)> {
        let definitions = self.timeline.definitions();
        let node = &self.nodes[path.index()];
        let unwound = node.place.map(|place| &definitions.sources[place.index()]);
        definitions.regions[node.region?.index()].place().or(unwound.map(|(file, line)| (file.as_str(), *line)))
    }

    /// Of the places that unwound stacks give for the path, the first by file and line.
    pub fn unwound_place(&self, path: PathId) -> Option<SourceId> {
        self.nodes[path.index()].place
    }

    /// For each [`PathId::index`], the sum of `exclusive` over the path and all below it.
    pub fn inclusive(&self, exclusive: impl Fn(PathId) -> u64) -> Vec<u64> {
        let mut sums = vec![0_u64; self.nodes.len()];
        for &path in self.in_order.iter().rev() {
            let sum = sums[path.index()].saturating_add(exclusive(path));
            sums[path.index()] = sum;
            if let Some(parent) = self.parent(path) {
                sums[parent.index()] = sums[parent.index()].saturating_add(sum);
            }
        }
        sums
    }
}
