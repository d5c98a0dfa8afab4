//! The definitions that writing the events has [registered](crate::write::registry).

use rustc_hash::{FxHashMap, FxHashSet};
use tracekit_core::{Code, LocationId, MetricId, Position, Result};

use super::system::{MACHINE, host_node};
use super::{EMPTY_STRING, Writer, location_id, string_id};
use crate::record::codes::{group, io, metric, parameter_type};
use crate::record::definitions::*;
use crate::record::{Few, UNDEFINED};
use crate::write::events::{MPI_IO, POSIX_IO};
use crate::write::registry::{AttributeName, Defined, Key, Numbering};

/// What several definitions share, once it has been defined.
#[derive(Default)]
struct Prerequisites<'a> {
    /// The paradigms that have their list of locations.
    paradigms: FxHashSet<u8>,
    has_io_paradigms: bool,
    /// The nodes that stand for metrics' scopes, by host and name.
    scopes: FxHashMap<(usize, &'a str), u32>,
}

impl<'a> Writer<'a> {
    pub fn registered(&mut self, numbering: &Numbering) -> Result<()> {
        let mut defined = Prerequisites::default();
        let id_of = |key: Option<Key>| key.map_or(UNDEFINED, |key| numbering.id(key));
        for (id, definition) in numbering.definitions() {
            match *definition {
                Defined::Communicator { paradigm, ref members } => self.team(id, paradigm, members, &mut defined)?,
                Defined::Window(communicator) => {
                    self.findings.note(
                        Code::ValueInvented,
                        "a window for one-sided calls that name none",
                        Position::Trace,
                    );
                    self.window(id, "window", communicator.0)?;
                }
                Defined::DeviceWindow { communicator } => self.window(id, "CUDA_WINDOW", numbering.id(communicator))?,
                Defined::Context { entry, parent } => self.define(&CallingContext {
                    id,
                    region: entry.function.0,
                    source_code_location: entry.source.map_or(UNDEFINED, |source| source.0),
                    parent: id_of(parent),
                })?,
                Defined::InterruptGenerator => self.interrupt_generator(id)?,
                Defined::File(name) => {
                    self.io_paradigms(&mut defined)?;
                    self.define(&IoRegularFile { id, name: string_id(name), scope: MACHINE })?;
                }
                Defined::Handle { file, is_mpi, .. } => {
                    self.io_paradigms(&mut defined)?;
                    let name = match file.map(|file| numbering.get(file)) {
                        Some(&Defined::File(name)) => string_id(name),
                        _ => EMPTY_STRING,
                    };
                    let io_paradigm = if is_mpi { MPI_IO } else { POSIX_IO };
                    let file = id_of(file);
                    self.define(&IoHandle {
                        id,
                        name,
                        file,
                        io_paradigm,
                        io_handle_flags: 0,
                        comm: UNDEFINED,
                        parent: UNDEFINED,
                    })?;
                }
                Defined::Attribute { name, value_type } => {
                    let name = match name {
                        AttributeName::Fixed(name) => self.string(name)?,
                        AttributeName::Text(name) => string_id(name),
                    };
                    self.define(&Attribute { id, name, value_type, description: Some(EMPTY_STRING) })?;
                }
                Defined::Parameter(parameter) => {
                    let name = self.string(parameter.name())?;
                    self.define(&Parameter { id, name, parameter_type: parameter_type::UINT64 })?;
                }
                Defined::MetricInstance { metric, recorder } => self.instance(id, metric, recorder, &mut defined)?,
            }
        }
        Ok(())
    }

    fn team(&mut self, id: u32, paradigm: u8, members: &[LocationId], defined: &mut Prerequisites<'a>) -> Result<()> {
        let model = self.model;
        if defined.paradigms.insert(paradigm) {
            let locations = (0..model.locations.len() as u32).map(|index| location_id(model, LocationId(index)));
            self.group(group::COMM_LOCATIONS, paradigm, locations.collect())?;
        }
        let group = self.group(group::COMM_GROUP, paradigm, members.iter().map(|member| member.0.into()).collect())?;
        self.define(&Comm { id, name: EMPTY_STRING, group, parent: UNDEFINED, flags: Some(0) })
    }

    fn interrupt_generator(&mut self, id: u32) -> Result<()> {
        const BY_TIME: u8 = 0;
        let name = self.string("sampling")?;
        let base = metric::BASE_DECIMAL;
        // The model does not know the period.
        self.define(&InterruptGenerator { id, name, interrupt_generator_mode: BY_TIME, base, exponent: -9, period: 0 })
    }

    fn io_paradigms(&mut self, defined: &mut Prerequisites<'a>) -> Result<()> {
        if std::mem::replace(&mut defined.has_io_paradigms, true) {
            return Ok(());
        }
        for (id, name, io_paradigm_class) in
            [(POSIX_IO, "POSIX", io::CLASS_SERIAL), (MPI_IO, "MPI-IO", io::CLASS_PARALLEL)]
        {
            let name = self.string(name)?;
            let properties = Few::new();
            self.define(&IoParadigm {
                id,
                identification: name,
                name,
                io_paradigm_class,
                io_paradigm_flags: 0,
                properties,
            })?;
        }
        Ok(())
    }

    /// The scope is the recorder's host, or a node below it.
    fn instance(
        &mut self,
        id: u32,
        metric: MetricId,
        recorder: LocationId,
        defined: &mut Prerequisites<'a>,
    ) -> Result<()> {
        let model = self.model;
        let name = model.metrics[metric.index()].scope.as_deref().unwrap_or_default();
        let host = model.processes[model.rank_of(recorder) as usize].host;
        let node = match defined.scopes.get(&(host, name)) {
            Some(&node) => node,
            None if name == model.hosts[host] => host_node(host),
            None => self.node(name, "scope", host_node(host), None)?,
        };
        defined.scopes.insert((host, name), node);
        self.define(&MetricInstance {
            id,
            metric_class: metric.0,
            recorder: location_id(model, recorder),
            metric_scope: metric::SCOPE_SYSTEM_TREE_NODE,
            scope: node.into(),
        })
    }
}
