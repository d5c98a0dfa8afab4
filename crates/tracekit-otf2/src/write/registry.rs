//! Definitions that only the events reveal, such as teams, stacks and open files.
//!
//! Locations are written in parallel, so each numbers them in the order that it meets them. Its mapping tables then
//! lead to global ids, which are given in the order of the locations, whichever thread came first.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tracekit_core::{CommId, Definitions, LocationId, MetricId, Result, StackEntry, TextId, limits};

use super::definitions::first_instance;
use crate::model::extension::OwnParameter;
use crate::record::IdMap;
use crate::record::codes::mapping;
use crate::record::definitions::MappingTable;

/// Names a definition across locations. It depends on the threads' timing, so it never reaches the output.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Key(pub u32);

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Defined {
    /// Of threads or streams.
    Communicator {
        paradigm: u8,
        members: Arc<[LocationId]>,
    },
    /// For one-sided calls that name no window.
    Window(CommId),
    /// For copies between a host and its GPUs.
    DeviceWindow {
        communicator: Key,
    },
    Context {
        entry: StackEntry,
        parent: Option<Key>,
    },
    InterruptGenerator,
    File(TextId),
    Handle {
        rank: u32,
        handle: Option<u64>,
        file: Option<Key>,
        is_mpi: bool,
    },
    Attribute {
        name: AttributeName,
        value_type: u8,
    },
    Parameter(OwnParameter),
    MetricInstance {
        metric: MetricId,
        recorder: LocationId,
    },
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum AttributeName {
    Fixed(&'static str),
    Text(TextId),
}

/// A number for each type of mapping table.
type ByMapping = [u32; mapping::IO_HANDLE as usize + 1];

impl Defined {
    /// The type of its mapping table, which is also its space of ids.
    fn mapping(&self) -> usize {
        usize::from(match self {
            Self::Communicator { .. } => mapping::COMM,
            Self::Window(_) | Self::DeviceWindow { .. } => mapping::RMA_WIN,
            Self::Context { .. } => mapping::CALLING_CONTEXT,
            Self::InterruptGenerator => mapping::INTERRUPT_GENERATOR,
            Self::File(_) => mapping::IO_FILE,
            Self::Handle { .. } => mapping::IO_HANDLE,
            Self::Attribute { .. } => mapping::ATTRIBUTE,
            Self::Parameter(_) => mapping::PARAMETER,
            Self::MetricInstance { .. } => mapping::METRIC,
        })
    }

    fn take_id(&self, next: &mut ByMapping) -> u32 {
        next[self.mapping()] += 1;
        next[self.mapping()] - 1
    }
}

#[derive(Default)]
struct Known {
    keys: FxHashMap<Defined, Key>,
    by_key: Vec<Defined>,
}

pub struct Registry {
    known: Mutex<Known>,
    /// The ids below these belong to the model's definitions.
    first_ids: ByMapping,
}

impl Registry {
    pub fn new(model: &Definitions, has_everyone: bool) -> Self {
        let mut first_ids = ByMapping::default();
        first_ids[usize::from(mapping::COMM)] = model.communicators.len() as u32 + u32::from(has_everyone);
        first_ids[usize::from(mapping::RMA_WIN)] = model.windows.len() as u32;
        first_ids[usize::from(mapping::METRIC)] = first_instance(model);
        Self { known: Mutex::default(), first_ids }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn key(&self, defined: &Defined) -> Result<Key> {
        let mut known = self.known();
        if let Some(&key) = known.keys.get(defined) {
            return Ok(key);
        }
        let key = Key(limits::check("stacks, files and teams", known.by_key.len() as u64, limits::DEFINITIONS)? as u32);
        known.keys.insert(defined.clone(), key);
        known.by_key.push(defined.clone());
        Ok(key)
    }

    pub fn get(&self, key: Key) -> Defined {
        self.known().by_key[key.0 as usize].clone()
    }

    /// Takes the [keys](Used::finish) of every location, in order.
    pub fn number<'a>(self, used: impl Iterator<Item = &'a [Key]>) -> Numbering {
        let by_key = std::mem::take(&mut self.known().by_key);
        let mut ids = vec![None; by_key.len()];
        let mut next = self.first_ids;
        let mut order = Vec::new();
        for &key in used.flatten() {
            ids[key.0 as usize].get_or_insert_with(|| {
                order.push(key);
                by_key[key.0 as usize].take_id(&mut next)
            });
        }
        Numbering { by_key, ids, order, first_ids: self.first_ids }
    }
}

/// What one location refers to.
pub struct Used<'a> {
    registry: &'a Registry,
    known: FxHashMap<Defined, Reference>,
    keys: Vec<Key>,
    next: ByMapping,
}

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// For the location's events.
    pub id: u32,
    /// For other definitions.
    pub key: Key,
}

impl<'a> Used<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, known: FxHashMap::default(), keys: Vec::new(), next: registry.first_ids }
    }

    pub fn reference(&mut self, defined: Defined) -> Result<Reference> {
        if let Some(&reference) = self.known.get(&defined) {
            return Ok(reference);
        }
        let reference = Reference { id: defined.take_id(&mut self.next), key: self.registry.key(&defined)? };
        self.keys.push(reference.key);
        self.known.insert(defined, reference);
        Ok(reference)
    }

    pub fn id(&mut self, defined: Defined) -> Result<u32> {
        Ok(self.reference(defined)?.id)
    }

    /// In the order of first use.
    pub fn finish(self) -> Vec<Key> {
        self.keys
    }
}

/// The global ids.
pub struct Numbering {
    by_key: Vec<Defined>,
    ids: Vec<Option<u32>>,
    order: Vec<Key>,
    first_ids: ByMapping,
}

impl Numbering {
    /// Each definition with its id, after any that it refers to.
    pub fn definitions(&self) -> impl Iterator<Item = (u32, &Defined)> {
        self.order.iter().map(|&key| (self.id(key), self.get(key)))
    }

    pub fn get(&self, key: Key) -> &Defined {
        &self.by_key[key.0 as usize]
    }

    pub fn id(&self, key: Key) -> u32 {
        self.ids[key.0 as usize].expect("a location uses whatever it refers to")
    }

    /// The tables of a location that used these.
    pub fn mappings(&self, used: &[Key]) -> Vec<MappingTable> {
        let mut next = self.first_ids;
        let mut changed = vec![Vec::new(); next.len()];
        for &key in used {
            let local = self.get(key).take_id(&mut next);
            if local != self.id(key) {
                changed[self.get(key).mapping()].push((local.into(), self.id(key).into()));
            }
        }
        let tables = (0..).zip(changed).filter(|(_, pairs)| !pairs.is_empty());
        tables.map(|(mapping_type, pairs)| MappingTable { mapping_type, id_map: IdMap::Sparse(pairs) }).collect()
    }
}
