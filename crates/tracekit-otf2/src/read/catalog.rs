//! The global definitions that the model needs, by their ids in the file.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, Context, Error, Findings, Position, Result, limits, text};

use super::Archive;
use crate::record::codes::{group, paradigm};
use crate::record::definitions::*;
use crate::record::{Encode, Family, UNDEFINED, Whole};

/// Definitions share strings and groups, and the model copies them. Copies may take this much, and
/// [`COPIES_PER_BYTE`] more for each byte of the file, so that a small file cannot fill the memory.
const COPIED_BYTES: u64 = 256 << 20;
const COPIES_PER_BYTE: u64 = 1024;

pub enum AnyComm {
    Intra(Comm),
    Inter(InterComm),
}

pub enum AnyMetric {
    Class(MetricClass),
    Instance(MetricInstance),
}

#[derive(Default)]
pub struct Catalog {
    pub path: PathBuf,
    pub clock: Option<ClockProperties>,
    pub strings: FxHashMap<u32, String>,
    pub nodes: BTreeMap<u32, SystemTreeNode>,
    /// The widest domain of each system tree node that has any.
    pub domains: FxHashMap<u32, u8>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    pub locations: BTreeMap<u64, Location>,
    /// Some location has definitions that disagree.
    pub locations_conflict: bool,
    pub regions: BTreeMap<u32, Region>,
    /// By paradigm, the group that lists its ranks. EZTrace gives it the id of another group.
    pub rank_lists: BTreeMap<u8, Group>,
    pub groups: BTreeMap<u32, Group>,
    pub communicators: BTreeMap<u32, AnyComm>,
    pub metric_members: BTreeMap<u32, MetricMember>,
    pub metrics: BTreeMap<u32, AnyMetric>,
    pub parameters: BTreeMap<u32, Parameter>,
    pub calling_contexts: BTreeMap<u32, CallingContext>,
    pub source_locations: BTreeMap<u32, SourceCodeLocation>,
    pub attributes: BTreeMap<u32, Attribute>,
    pub windows: BTreeMap<u32, RmaWin>,
    /// The name of each file or directory.
    pub io_files: BTreeMap<u32, u32>,
    pub io_handles: BTreeMap<u32, IoHandle>,
    /// The name of each property of a location group, with the group.
    pub group_properties: Vec<(u32, u32)>,
    pub location_properties: Vec<LocationProperty>,
    pub has_sampling: bool,
    allowance: Cell<u64>,
}

impl Catalog {
    pub fn read(archive: &Archive, context: &Context, findings: &mut Findings) -> Result<Self> {
        let file = archive.definitions(archive.layout.global_definitions()).map_err(Error::beyond_salvage)?;
        findings.merge(archive.findings.clone());
        let allowance = Cell::new(file.bytes().saturating_mul(COPIES_PER_BYTE).saturating_add(COPIED_BYTES));
        let mut catalog = Self { path: file.path().to_owned(), allowance, ..Self::default() };
        file.for_each_definition(context, findings, |record: Whole<'_, GlobalDefinition>, findings, position| {
            let id = record.id();
            let is_duplicate = catalog.add(record.known, findings, position)?;
            match GlobalDefinition::name(id) {
                Some(name) if is_duplicate => findings.note(Code::DuplicateDefinition, name, position()),
                Some(_) => {}
                None => findings.note(Code::UnknownRecord, &format!("definition {id}"), position()),
            }
            Ok(())
        })?;
        Ok(catalog)
    }

    /// Returns whether the id was defined before.
    fn add(
        &mut self,
        record: GlobalDefinition,
        findings: &mut Findings,
        position: &dyn Fn() -> Position,
    ) -> Result<bool> {
        use GlobalDefinition as D;
        fn insert<K: Ord, V>(map: &mut BTreeMap<K, V>, id: K, value: V) -> Result<bool> {
            limits::check("definitions of one kind", map.len() as u64 + 1, limits::DEFINITIONS)?;
            Ok(map.insert(id, value).is_some())
        }
        match record {
            D::ClockProperties(clock) => Ok(self.clock.replace(clock).is_some()),
            D::StringDefinition(StringDefinition { id, string }) => {
                Ok(self.strings.insert(id, text::decode_name(&string.0, findings, position)?).is_some())
            }
            D::SystemTreeNode(node) => insert(&mut self.nodes, node.id, node),
            D::SystemTreeNodeDomain(SystemTreeNodeDomain { system_tree_node, system_tree_domain }) => {
                let widest = self.domains.entry(system_tree_node).or_insert(system_tree_domain);
                *widest = system_tree_domain.min(*widest);
                Ok(false)
            }
            D::LocationGroup(group) => insert(&mut self.location_groups, group.id, group),
            D::Location(location) => {
                limits::check("locations", self.locations.len() as u64 + 1, limits::LOCATIONS)?;
                self.locations_conflict |= self.locations.get(&location.id).is_some_and(|known| *known != location);
                insert(&mut self.locations, location.id, location)
            }
            D::Region(region) => insert(&mut self.regions, region.id, region),
            D::Group(group) => match group.kind() {
                (group::COMM_LOCATIONS | group::COMM_LOCATION_GROUPS, paradigm) => {
                    insert(&mut self.rank_lists, paradigm, group)
                }
                _ => insert(&mut self.groups, group.id, group),
            },
            D::Comm(comm) => insert(&mut self.communicators, comm.id, AnyComm::Intra(comm)),
            D::InterComm(comm) => insert(&mut self.communicators, comm.id, AnyComm::Inter(comm)),
            D::MetricMember(member) => insert(&mut self.metric_members, member.id, member),
            D::MetricClass(class) => insert(&mut self.metrics, class.id, AnyMetric::Class(class)),
            D::MetricInstance(instance) => insert(&mut self.metrics, instance.id, AnyMetric::Instance(instance)),
            D::Parameter(parameter) => insert(&mut self.parameters, parameter.id, parameter),
            D::CallingContext(context) => insert(&mut self.calling_contexts, context.id, context),
            D::SourceCodeLocation(place) => insert(&mut self.source_locations, place.id, place),
            D::Attribute(attribute) => insert(&mut self.attributes, attribute.id, attribute),
            D::RmaWin(window) => insert(&mut self.windows, window.id, window),
            D::IoRegularFile(IoRegularFile { id, name, .. }) | D::IoDirectory(IoDirectory { id, name, .. }) => {
                insert(&mut self.io_files, id, name)
            }
            D::IoHandle(handle) => insert(&mut self.io_handles, handle.id, handle),
            D::LocationGroupProperty(property) => {
                self.group_properties.push((property.name, property.location_group));
                Ok(false)
            }
            D::LocationProperty(property) => {
                self.location_properties.push(property);
                Ok(false)
            }
            D::InterruptGenerator(_) => {
                self.has_sampling = true;
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// The string, to be looked at. It is empty if there is none.
    pub fn string(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    /// The string, to be copied. It is empty if there is none.
    pub fn text(&self, id: u32) -> Result<&str> {
        let text = self.string(id);
        self.copy(text.len()).map(|()| text)
    }

    /// The name of definition `id`, or a placeholder such as `region 7` if its string is not defined.
    pub fn name(&self, string: u32, kind: &str, id: u64, findings: &mut Findings) -> Result<String> {
        if self.strings.contains_key(&string) {
            return self.text(string).map(str::to_owned);
        }
        if string != UNDEFINED {
            self.note_undefined(&format!("the name of a {kind}"), findings);
        }
        Ok(format!("{kind} {id}"))
    }

    pub fn note_undefined(&self, what: &str, findings: &mut Findings) {
        findings.note(Code::UndefinedReference, what, Position::file(&self.path));
    }

    /// Accounts for a copy of something that definitions share.
    pub fn copy(&self, bytes: usize) -> Result<()> {
        let left = self.allowance.get().checked_sub(bytes as u64).ok_or_else(|| {
            let why = format!("the definitions' names and members expand more than {COPIES_PER_BYTE}-fold");
            Error::limit(why).in_file(&self.path)
        })?;
        self.allowance.set(left);
        Ok(())
    }

    /// The paradigm whose ranks are the model's. Some producers leave it unknown.
    pub fn message_paradigm(&self) -> u8 {
        let only_unknown =
            !self.rank_lists.contains_key(&paradigm::MPI) && self.rank_lists.contains_key(&paradigm::UNKNOWN);
        if only_unknown { paradigm::UNKNOWN } else { paradigm::MPI }
    }
}

impl Group {
    /// The type and paradigm. Before version 1.2, every group of ranks was MPI's.
    pub fn kind(&self) -> (u8, u8) {
        let old = group::OLD_TYPES.iter().find(|(_, old)| *old == self.old_type);
        let old = old.map_or((self.old_type, paradigm::UNKNOWN), |&(new, _)| (new, paradigm::MPI));
        self.group_type.zip(self.paradigm).unwrap_or(old)
    }
}
