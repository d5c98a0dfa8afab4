//! OTF2's roles and paradigms, and the model's.

use tracekit_core::{Paradigm, Region, RegionRole};

use crate::record::codes::{paradigm, role};

/// The roles that mean the same in OTF2 and in the model, in a paradigm of threads.
pub const THREAD_ROLES: [(u8, RegionRole); 22] = [
    (role::PARALLEL, RegionRole::Parallel),
    (role::LOOP, RegionRole::Loop),
    (role::SECTIONS, RegionRole::Sections),
    (role::SECTION, RegionRole::Section),
    (role::WORKSHARE, RegionRole::Workshare),
    (role::SINGLE, RegionRole::Single),
    (role::SINGLE_BLOCK, RegionRole::SingleBlock),
    (role::MASTER, RegionRole::Master),
    (role::CRITICAL, RegionRole::Critical),
    (role::CRITICAL_BLOCK, RegionRole::CriticalBlock),
    (role::ATOMIC, RegionRole::Atomic),
    (role::BARRIER, RegionRole::Barrier),
    (role::IMPLICIT_BARRIER, RegionRole::ImplicitBarrier),
    (role::FLUSH, RegionRole::MemoryFlush),
    (role::ORDERED, RegionRole::Ordered),
    (role::ORDERED_BLOCK, RegionRole::OrderedBlock),
    (role::TASK, RegionRole::Task),
    (role::TASK_UNTIED, RegionRole::Task),
    (role::TASK_CREATE, RegionRole::TaskCreate),
    (role::TASK_WAIT, RegionRole::TaskWait),
    (role::THREAD_CREATE, RegionRole::ThreadCreate),
    (role::THREAD_WAIT, RegionRole::ThreadJoin),
];

/// The paradigms that OTF2 and the model share.
pub const PARADIGMS: [(u8, Paradigm); 9] = [
    (paradigm::OPENMP, Paradigm::OpenMp),
    (paradigm::PTHREAD, Paradigm::Pthread),
    (paradigm::OMPSS, Paradigm::Tasks),
    (paradigm::MTAPI, Paradigm::Tasks),
    (paradigm::CUDA, Paradigm::Cuda),
    (paradigm::HIP, Paradigm::Hip),
    (paradigm::OPENCL, Paradigm::OpenCl),
    (paradigm::OPENACC, Paradigm::OpenAcc),
    (paradigm::MEASUREMENT_SYSTEM, Paradigm::Tracer),
];

/// What a region is, by its name and by what OTF2 calls its role and paradigm.
pub fn meaning(name: &str, otf2_role: u8, otf2_paradigm: u8) -> (RegionRole, Paradigm) {
    let named = Region::named(name);
    let by_name = (named.role, named.paradigm);
    let shared = PARADIGMS.iter().find(|(code, _)| *code == otf2_paradigm).map(|&(_, shared)| shared);
    match (otf2_role, otf2_paradigm) {
        _ if named.mpi().is_some() => by_name,
        // The compiler instruments only the program's own functions, whatever they are called.
        (_, paradigm::COMPILER) => (RegionRole::Function, Paradigm::User),
        (role::FILE_IO, _) => (RegionRole::FileIo, Paradigm::Io),
        (role::FILE_IO_METADATA, _) => (RegionRole::FileMetadata, Paradigm::Io),
        (_, paradigm::MEASUREMENT_SYSTEM) => (tracer_role(&named, otf2_role), Paradigm::Tracer),
        _ if named.role == RegionRole::Collective => by_name,
        (_, paradigm::CUDA | paradigm::HIP | paradigm::OPENCL | paradigm::OPENACC | paradigm::OPENMP_TARGET) => {
            (device_role(&named, otf2_role), shared.unwrap_or(Paradigm::OpenMp))
        }
        (role::KERNEL, _) => (RegionRole::Kernel, named.paradigm),
        (_, paradigm::UNKNOWN | paradigm::USER | paradigm::MPI | paradigm::HARDWARE..=paradigm::SHMEM)
        | (_, paradigm::SAMPLING | paradigm::NONE | paradigm::KOKKOS) => by_name,
        _ => {
            let is_openmp = named.paradigm == Paradigm::OpenMp;
            let unlisted = match otf2_paradigm {
                paradigm::WINTHREAD..=paradigm::TBBTHREAD if !is_openmp => Paradigm::Pthread,
                _ => named.paradigm,
            };
            (thread_role(&named, otf2_role), shared.unwrap_or(unlisted))
        }
    }
}

fn thread_role(named: &Region, otf2_role: u8) -> RegionRole {
    let listed = THREAD_ROLES.iter().find(|(code, _)| *code == otf2_role);
    let name_is_exact = !matches!(named.role, RegionRole::Function | RegionRole::Barrier);
    match listed {
        // Some producers give these two roles to any kind of waiting.
        Some((role::BARRIER | role::TASK_WAIT, _)) if name_is_exact => named.role,
        Some(&(_, role)) => role,
        None => named.role,
    }
}

fn device_role(named: &Region, otf2_role: u8) -> RegionRole {
    let name = named.name.to_ascii_lowercase();
    match (otf2_role, named.role) {
        (role::KERNEL, _) => RegionRole::Kernel,
        (role::BARRIER | role::IMPLICIT_BARRIER, _) => RegionRole::DeviceWait,
        (role::ARTIFICIAL, RegionRole::Function) if name.contains("idle") => RegionRole::Idle,
        (role::ARTIFICIAL, RegionRole::Function) if name.contains("wait") => RegionRole::DeviceWait,
        (role::ARTIFICIAL, RegionRole::Function) if name.contains("flush") => RegionRole::Overhead,
        (role::RMA | role::DATA_TRANSFER, RegionRole::Function) => RegionRole::DeviceCopy,
        (role::WRAPPER | role::ALLOCATE..=role::REALLOCATE, RegionRole::Function) => RegionRole::DeviceCall,
        (_, by_name) => by_name,
    }
}

fn tracer_role(named: &Region, otf2_role: u8) -> RegionRole {
    // Score-P's roots for the call paths of threads, tasks and kernels.
    let is_root = matches!(named.name.as_str(), "THREADS" | "TASKS" | "KERNELS");
    match otf2_role {
        _ if named.paradigm == Paradigm::Tracer => named.role,
        role::ARTIFICIAL if is_root => RegionRole::Function,
        role::ARTIFICIAL => RegionRole::Program,
        _ => RegionRole::Overhead,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paradigm_decides_what_a_name_or_a_role_means() {
        let expected = [
            ("write", role::FUNCTION, paradigm::COMPILER, RegionRole::Function),
            ("write", role::FILE_IO, paradigm::NONE, RegionRole::FileIo),
            ("write", role::FUNCTION, paradigm::USER, RegionRole::FileIo),
            ("write", role::ARTIFICIAL, paradigm::MEASUREMENT_SYSTEM, RegionRole::Program),
            ("TRACE BUFFER FLUSH", role::ARTIFICIAL, paradigm::MEASUREMENT_SYSTEM, RegionRole::Overhead),
            ("cudaSynchronize", role::IMPLICIT_BARRIER, paradigm::CUDA, RegionRole::DeviceWait),
            ("WAIT FOR COMMAND QUEUE", role::ARTIFICIAL, paradigm::OPENCL, RegionRole::DeviceWait),
            ("shmem_barrier_all", role::BARRIER, paradigm::SHMEM, RegionRole::Function),
            ("omp_set_lock", role::WRAPPER, paradigm::OPENMP, RegionRole::Lock),
            ("!$omp critical @a.c:1", role::TASK_WAIT, paradigm::OPENMP, RegionRole::Critical),
            ("body", role::TASK_UNTIED, paradigm::OPENMP, RegionRole::Task),
            ("time steps", role::LOOP, paradigm::USER, RegionRole::Function),
        ];
        for (name, otf2_role, otf2_paradigm, role) in expected {
            assert_eq!(meaning(name, otf2_role, otf2_paradigm).0, role, "{name} in paradigm {otf2_paradigm}");
        }
    }
}
