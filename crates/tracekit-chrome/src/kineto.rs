//! What PyTorch's profiler adds: categories, process groups, and the arguments of copies and collectives.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tracekit_core::{Code, CopyDirection, Position, Result};
use tracekit_spans::{Communication, Fact, Group, Library, Membership, Operation, Recorder, nccl};

use crate::json::Raw;

/// Gloo starts this many worker threads for each group.
const GLOO_THREADS: usize = 2;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Category {
    Host,
    Kernel,
    Copy,
    Fill,
    /// What a call waits for. It is not work.
    Synchronisation,
    /// A stream's copy of a host's range.
    DeviceAnnotation,
    Overhead,
    /// The time in which the profiler recorded.
    Window,
}

impl Category {
    pub(crate) fn named(name: &[u8]) -> Self {
        match name {
            b"kernel" | b"Kernel" => Self::Kernel,
            b"gpu_memcpy" | b"Memcpy" => Self::Copy,
            b"gpu_memset" | b"Memset" => Self::Fill,
            b"cuda_sync" => Self::Synchronisation,
            b"gpu_user_annotation" => Self::DeviceAnnotation,
            b"overhead" => Self::Overhead,
            b"Trace" => Self::Window,
            _ => Self::Host,
        }
    }
}

/// Whether flows of this category only repeat the `correlation` of a launch.
pub(crate) fn is_launch_flow(category: &[u8]) -> bool {
    matches!(category, b"ac2g" | b"async_cpu_to_gpu" | b"async")
}

/// What a span's name says that it does.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Plain,
    NcclKernel(Operation),
    /// A host's range around the launch of an NCCL kernel.
    NcclRange(Operation),
    Gloo(Operation),
    Copy(CopyDirection),
}

impl Purpose {
    pub(crate) fn of(name: &str) -> Self {
        let after = |prefix| name.strip_prefix(prefix).and_then(nccl::operation_named);
        let contains = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if let Some(operation) = nccl::operation_of_kernel(name) {
            Self::NcclKernel(operation)
        } else if let Some(operation) = after("nccl:") {
            Self::NcclRange(operation)
        } else if let Some(operation) = after("gloo:") {
            Self::Gloo(operation)
        } else if contains(&["HtoD", "HostToDevice"]) {
            Self::Copy(CopyDirection::ToDevice)
        } else if contains(&["DtoH", "DeviceToHost"]) {
            Self::Copy(CopyDirection::ToHost)
        } else if contains(&["DtoD", "PtoP", "DeviceToDevice"]) {
            Self::Copy(CopyDirection::OnDevice)
        } else {
            Self::Plain
        }
    }
}

/// An entry of `pg_config`.
struct ProcessGroup {
    name: String,
    has_gloo: bool,
    size: Option<u32>,
    /// Empty if the file leaves them out.
    ranks: Vec<u32>,
}

/// One rank's process groups.
#[derive(Default)]
pub(crate) struct Groups {
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    declared: Vec<ProcessGroup>,
    /// What kernels say about the groups that they name, by the index of each in the recorder.
    used: BTreeMap<u32, ProcessGroup>,
    by_name: FxHashMap<Vec<u8>, u32>,
    /// By track. Gloo's spans name no group, but each worker thread serves one.
    gloo_workers: BTreeMap<u32, u32>,
    gloo_messages: Option<u32>,
}

impl Groups {
    /// Takes `distributedInfo`.
    pub(crate) fn declare(&mut self, info: Raw<'_>) {
        self.rank = info.get("rank").number();
        self.world_size = info.get("world_size").number();
        let parse = |group: Raw<'_>| ProcessGroup {
            name: group.get("pg_name").text(),
            has_gloo: group.get("backend_config").text().contains("gloo"),
            size: group.get("pg_size").number(),
            ranks: group.get("ranks").elements().map_while(Raw::number).collect(),
        };
        self.declared = info.get("pg_config").elements().map(parse).collect();
    }

    /// What an NCCL kernel does. Its arguments, which it has since 2024, know better than its name.
    pub(crate) fn of_kernel(
        &mut self,
        named: Operation,
        arguments: Raw<'_>,
        track: u32,
        recorder: &mut Recorder<'_>,
    ) -> Result<Fact> {
        let arguments: FxHashMap<_, _> = arguments.members().map(|(key, value)| (key.bare(), value)).collect();
        let get = |key: &str| arguments.get(key.as_bytes()).copied().unwrap_or_default();
        let name = get("Process Group Name");
        let group = match self.by_name.get(name.bare()) {
            Some(&group) => group,
            None if name.is_absent() => recorder.group_of_stream(track)?,
            None => {
                let group = add_unresolved(recorder)?;
                let ranks = Raw(get("Process Group Ranks").bare()).elements().map_while(Raw::number).collect();
                let size = get("Group size").number();
                self.used.insert(group, ProcessGroup { name: name.text(), has_gloo: false, size, ranks });
                self.by_name.insert(name.bare().to_vec(), group);
                group
            }
        };
        let operation = nccl::operation_named(&get("Collective name").text()).unwrap_or(named);
        let element = element_bytes(&get("dtype").text());
        let bytes = |key| get(key).number::<u64>().unwrap_or(0).saturating_mul(element);
        let peer = match operation {
            Operation::Send => get("Dst Rank").number(),
            Operation::Receive => get("Src Rank").number(),
            Operation::Collective(_) => None,
        };
        let sent = bytes("In msg nelems");
        let received = bytes("Out msg nelems");
        Ok(Fact::Communicates(Communication { peer, sent, received, ..Communication::new(operation, group) }))
    }

    pub(crate) fn of_gloo(
        &mut self,
        operation: Operation,
        arguments: Raw<'_>,
        track: u32,
        recorder: &mut Recorder<'_>,
    ) -> Result<Fact> {
        let is_collective = matches!(operation, Operation::Collective(_));
        let known = if is_collective { self.gloo_workers.get(&track).copied() } else { self.gloo_messages };
        let group = known.map_or_else(|| add_unresolved(recorder), Ok)?;
        if is_collective {
            self.gloo_workers.insert(track, group);
        } else {
            self.gloo_messages = Some(group);
        }
        Ok(Fact::Communicates(Communication { sent: input_bytes(arguments), ..Communication::new(operation, group) }))
    }

    /// Says who is in each group. The recorder's tracks must have their order.
    pub(crate) fn finish(&self, recorder: &mut Recorder<'_>) {
        let listed = self.declared.iter().filter(|group| group.is_listed());
        let listed: FxHashMap<_, _> = listed.map(|group| (&group.name, group)).collect();
        for (&index, used) in &self.used {
            let declared = listed.get(&used.name).copied();
            recorder.part.groups[index as usize] = self.resolve("Process group", declared.unwrap_or(used));
        }
        let groups: Vec<_> = self.declared.iter().filter(|group| group.has_gloo).collect();
        let mut workers: Vec<_> = self.gloo_workers.iter().collect();
        workers.sort_by_key(|&(&track, _)| recorder.part.tracks[track as usize].order);
        let are_alike = groups.iter().all(|group| group.ranks == groups[0].ranks && group.size == groups[0].size);
        for (nth, &(_, &index)) in workers.iter().enumerate() {
            let (group, assumption) = if are_alike || workers.len() <= GLOO_THREADS {
                (groups.first(), "Gloo's collectives name no group, and are taken as the default one's")
            } else if workers.len() == GLOO_THREADS * groups.len() {
                (groups.get(nth / GLOO_THREADS), "Gloo's collectives name no group, so it is told by the worker thread")
            } else {
                recorder.part.groups[index as usize].name = format!("Gloo worker {nth}");
                continue;
            };
            recorder.part.groups[index as usize] = self.resolve_gloo(group.copied());
            if groups.len() != 1 {
                recorder.part.findings.note(Code::Assumption, assumption, Position::Trace);
            }
        }
        if let Some(index) = self.gloo_messages {
            recorder.part.groups[index as usize] = self.resolve_gloo(groups.first().copied());
        }
    }

    fn resolve_gloo(&self, group: Option<&ProcessGroup>) -> Group {
        let default = ProcessGroup { name: "0".to_owned(), has_gloo: true, size: self.world_size, ranks: Vec::new() };
        self.resolve("Gloo group", group.unwrap_or(&default))
    }

    fn resolve(&self, kind: &str, group: &ProcessGroup) -> Group {
        let mut name = format!("{kind} {}", group.name);
        let membership = if group.size.is_some() && group.size == self.world_size {
            Membership::Everyone
        } else if group.is_listed() {
            // Groups that are made together by a split share their name.
            name += &format!(" from rank {}", group.ranks[0]);
            Membership::Ranks(group.ranks.clone())
        } else {
            Membership::Users
        };
        Group { process: 0, name, library: Library::Tensors, membership, size: group.size }
    }
}

impl ProcessGroup {
    /// A large group's list is abridged.
    fn is_listed(&self) -> bool {
        !self.ranks.is_empty() && self.size.is_none_or(|size| size as usize == self.ranks.len())
    }
}

fn add_unresolved(recorder: &mut Recorder<'_>) -> Result<u32> {
    let membership = Membership::Unknown;
    recorder.add_group(Group { process: 0, name: String::new(), library: Library::Tensors, membership, size: None })
}

/// The size of a range's first tensor, or 0 if the run did not record shapes.
pub(crate) fn input_bytes(arguments: Raw<'_>) -> u64 {
    let Some(shape) = arguments.get("Input Dims").elements().next() else { return 0 };
    let element = arguments.get("Input type").elements().next().map_or(0, |name| element_bytes(&name.text()));
    shape.elements().map(|extent| extent.number().unwrap_or(0)).fold(element, u64::saturating_mul)
}

/// Takes PyTorch's names and C++'s. An unknown type counts as one byte.
fn element_bytes(name: &str) -> u64 {
    match name.trim_start_matches("c10::").to_ascii_lowercase().as_str() {
        "complexdouble" | "complex<double>" => 16,
        "double" | "long" | "long int" | "uint64" | "complexfloat" | "complex<float>" => 8,
        "float" | "int" | "uint32" | "complexhalf" => 4,
        "half" | "bfloat16" | "short" | "short int" | "uint16" => 2,
        _ => 1,
    }
}
