//! Regions, with the roles, paradigms and source files that Score-P would give them.

use rustc_hash::FxHashSet;
use tracekit_core::{CollectiveOp, Definitions, MpiCall, NativeRole, Paradigm, Region, RegionId, RegionRole, Result};

use super::{EMPTY_STRING, Writer};
use crate::model::{extension, roles};
use crate::record::codes::{paradigm, paradigm_class, role};
use crate::record::definitions as records;

/// The regions that Scalasca looks up by name and role, although no event enters them.
const EXPECTED: [(&str, u8); 4] = [
    ("TRACE BUFFER FLUSH", paradigm::MEASUREMENT_SYSTEM),
    ("MEASUREMENT OFF", paradigm::USER),
    ("TASKS", paradigm::OPENMP),
    ("THREADS", paradigm::PTHREAD),
];

/// The paradigms that Score-P defines, with their names and classes.
const DEFINED_PARADIGMS: [(u8, &str, u8); 7] = [
    (paradigm::MPI, "MPI", paradigm_class::PROCESS),
    (paradigm::OPENMP, "OpenMP", paradigm_class::FORK_JOIN),
    (paradigm::PTHREAD, "Pthread", paradigm_class::CREATE_WAIT),
    (paradigm::CUDA, "CUDA", paradigm_class::ACCELERATOR),
    (paradigm::HIP, "HIP", paradigm_class::ACCELERATOR),
    (paradigm::OPENCL, "OpenCL", paradigm_class::ACCELERATOR),
    (paradigm::OPENACC, "OpenACC", paradigm_class::ACCELERATOR),
];

/// What ProgramBegin names. A region must have the same name, which readers compare without any folder.
pub fn program_name(model: &Definitions) -> &str {
    let is_program = |region: &&Region| region.role == RegionRole::Program && !region.name.contains('/');
    model.regions.iter().find(is_program).map_or("program", |region| &region.name)
}

impl<'a> Writer<'a> {
    pub fn paradigms(&mut self) -> Result<()> {
        let in_use: FxHashSet<u8> = self.model.regions.iter().map(|region| classify(region).1).collect();
        for (paradigm, name, paradigm_class) in DEFINED_PARADIGMS.into_iter().filter(|row| in_use.contains(&row.0)) {
            let name = self.string(name)?;
            self.define(&records::Paradigm { paradigm, name, paradigm_class })?;
        }
        Ok(())
    }

    pub fn regions(&mut self, twins: &[RegionId]) -> Result<()> {
        let model = self.model;
        for (id, region) in (0..).zip(&model.regions) {
            self.region(id, region, canonical_name(region))?;
        }
        for (id, twin) in (model.regions.len() as u32..).zip(twins) {
            self.region(id, &model.regions[twin.index()], Some("!$omp unfinished barrier".to_owned()))?;
        }
        let first_expected = (model.regions.len() + twins.len()) as u32;
        let is_missing = |&(name, _): &(&str, u8)| {
            model.find_region(name).is_none_or(|region| classify(&model.regions[region.index()]).0 != role::ARTIFICIAL)
        };
        let expected = [(program_name(model), paradigm::MEASUREMENT_SYSTEM)].into_iter().chain(EXPECTED);
        for (id, (name, paradigm)) in (first_expected..).zip(expected.filter(is_missing)) {
            let name = self.string(name)?;
            let description = self.string(extension::INVENTED)?;
            self.define(&records::Region { description, ..bare_region(id, name, role::ARTIFICIAL, paradigm) })?;
        }
        Ok(())
    }

    fn region(&mut self, id: u32, region: &'a Region, canonical_name: Option<String>) -> Result<()> {
        let (role, paradigm) = classify(region);
        let mut record = bare_region(id, self.string(&region.name)?, role, paradigm);
        if roles::meaning(&region.name, role, paradigm) != (region.role, region.paradigm) && region.mpi().is_none() {
            record.description = self.string(extension::describe_meaning(region.role, region.paradigm))?;
        }
        // Scalasca tells a library's calls by these files.
        let (file, line) = match (&region.source, paradigm) {
            (_, paradigm::MPI) if region.mpi().is_some() => ("MPI", 0),
            (Some((file, line)), _) => (file.as_str(), *line),
            (None, paradigm::OPENMP) if role == role::WRAPPER => ("OMP", 0),
            (None, paradigm::PTHREAD) if region.name.starts_with("pthread_") => ("PTHREAD", 0),
            (None, _) => ("", 0),
        };
        record.source_file = self.string(file)?;
        record.begin_line_number = line;
        if let Some(name) = canonical_name {
            record.canonical_name = Some(self.string(name)?);
        }
        self.define(&record)
    }
}

/// Score-P's name, where the region has another. Scalasca goes by it.
fn canonical_name(region: &Region) -> Option<String> {
    let construct = match (region.role, region.paradigm) {
        (RegionRole::Mpi(_), _) => {
            let name = format!("MPI_{}", MpiCall::stem(&region.name)?);
            return (!name.eq_ignore_ascii_case(&region.name)).then_some(name);
        }
        (RegionRole::Parallel, _) => "!$omp parallel",
        (RegionRole::Barrier, Paradigm::OpenMp) => "!$omp barrier",
        (RegionRole::ImplicitBarrier, Paradigm::OpenMp) => "!$omp implicit barrier",
        _ => return None,
    };
    let without_place = region.name.split(" @").next();
    (without_place != Some(construct)).then(|| format!("{construct} @{}", region.name))
}

fn bare_region(id: u32, name: u32, role: u8, paradigm: u8) -> records::Region {
    records::Region {
        id,
        name,
        description: EMPTY_STRING,
        old_type: 0,
        source_file: EMPTY_STRING,
        begin_line_number: 0,
        end_line_number: 0,
        canonical_name: Some(name),
        region_role: Some(role),
        paradigm: Some(paradigm),
        region_flags: Some(0),
    }
}

/// OTF2's role and paradigm.
fn classify(region: &Region) -> (u8, u8) {
    use RegionRole as Role;
    let shared = roles::PARADIGMS.iter().find(|(_, shared)| *shared == region.paradigm).map(|&(code, _)| code);
    match (region.role, region.native) {
        (Role::Mpi(_), Some(NativeRole::Otf2 { role, paradigm: paradigm::MPI })) => (role, paradigm::MPI),
        (Role::Mpi(call), _) => (mpi_role(call, &region.name), paradigm::MPI),
        // Readers before version 3.1 do not know the role.
        (_, Some(NativeRole::Otf2 { role: role::KERNEL, paradigm })) => (role::FUNCTION, paradigm),
        // A producer that gives everything one role has left it to the name.
        (_, Some(NativeRole::Otf2 { role, paradigm })) if (role, paradigm) != (role::FUNCTION, paradigm::USER) => {
            (role, paradigm)
        }
        (Role::Function | Role::Annotation, _) => (role::FUNCTION, paradigm::USER),
        (Role::Program | Role::Overhead, _) => (role::ARTIFICIAL, paradigm::MEASUREMENT_SYSTEM),
        (Role::Untraced, _) => (role::ARTIFICIAL, paradigm::USER),
        (Role::Idle, _) => (role::ARTIFICIAL, shared.unwrap_or(paradigm::OPENMP)),
        (Role::FileIo, _) => (role::FILE_IO, paradigm::NONE),
        (Role::FileMetadata, _) => (role::FILE_IO_METADATA, paradigm::NONE),
        (Role::Collective, _) if region.paradigm != Paradigm::Nccl => (role::FUNCTION, paradigm::USER),
        (Role::Kernel | Role::Collective, _) => (role::FUNCTION, shared.unwrap_or(paradigm::CUDA)),
        (Role::Copy, _) => (role::DATA_TRANSFER, shared.unwrap_or(paradigm::CUDA)),
        (Role::DeviceLaunch | Role::DeviceCopy | Role::DeviceWait | Role::DeviceCall, _) => {
            (role::WRAPPER, shared.unwrap_or(paradigm::CUDA))
        }
        (of_threads, _) => {
            let listed = roles::THREAD_ROLES.iter().find(|(_, listed)| *listed == of_threads);
            (listed.map_or(role::WRAPPER, |&(code, _)| code), shared.unwrap_or(paradigm::OPENMP))
        }
    }
}

/// As Score-P assigns them.
fn mpi_role(call: MpiCall, name: &str) -> u8 {
    match call {
        MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation) => match operation {
            CollectiveOp::Barrier => role::BARRIER,
            CollectiveOp::Scan | CollectiveOp::Exscan => role::OTHER_COLLECTIVE,
            _ if operation.is_one_to_all() => role::ONE_TO_ALL,
            _ if operation.is_all_to_one() => role::ALL_TO_ONE,
            _ => role::ALL_TO_ALL,
        },
        MpiCall::OneSided(_) => role::RMA,
        MpiCall::File if ["read", "write", "sync"].iter().any(|verb| name.to_ascii_lowercase().contains(verb)) => {
            role::FILE_IO
        }
        MpiCall::File => role::FILE_IO_METADATA,
        MpiCall::Init | MpiCall::Finalize | MpiCall::Other => role::FUNCTION,
        _ => role::POINT_TO_POINT,
    }
}
