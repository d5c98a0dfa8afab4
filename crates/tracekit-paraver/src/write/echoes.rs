//! The pairs under which Extrae would have recorded a region of another tracer, beside its user function.

use tracekit_core::{Paradigm, Region, RegionRole};

use crate::extrae;
use crate::vocabulary;

/// Values for the file functions that Extrae does not wrap begin above this.
const UNLISTED_FILE_CALLS: u64 = 100;

/// A value that a region's enter writes, and its leave takes back.
#[derive(Clone, Debug)]
pub(super) struct Opening {
    pub(super) event_type: u32,
    pub(super) value: u64,
    pub(super) closed_by: u64,
    pub(super) label: String,
}

impl Opening {
    pub(super) fn new(event_type: u32, value: u64, label: &str) -> Self {
        Self { event_type, value, closed_by: 0, label: label.to_owned() }
    }

    /// A value that `event-values.tsv` lists.
    pub(super) fn listed(event_type: u32, value: u64) -> Option<Self> {
        let row = vocabulary::value_of(event_type, value)?;
        Some(Self { closed_by: row.closed_by, ..Self::new(event_type, value, row.label) })
    }

    fn named(event_type: u32, name: &str) -> Option<Self> {
        let row = vocabulary::values_of(event_type).find(|row| row.name == Some(name))?;
        Self::listed(event_type, *row.values.start())
    }

    /// A function, and its source line if that is known.
    pub(super) fn of_function(event_type: u32, value: u64, region: &Region) -> Vec<Self> {
        let line = region.source.as_ref().map(crate::labels::of_source);
        let line = line.map(|label| Self::new(event_type + extrae::TO_LINE, value, &label));
        std::iter::once(Self::new(event_type, value, &region.name)).chain(line).collect()
    }

    fn under(self, event_type: u32) -> Self {
        Self { event_type, ..self }
    }
}

/// `value` is the region's as a user function. Forks and locks are written from events.
pub(super) fn on_host(region: &Region, value: u64) -> Vec<Opening> {
    let function_type = match region.role {
        RegionRole::Parallel => Some(extrae::OPENMP_FUNCTION),
        RegionRole::Task => Some(extrae::OPENMP_TASK_FUNCTION),
        RegionRole::TaskCreate => Some(extrae::OPENMP_TASK_CREATION),
        _ => None,
    };
    if let Some(event_type) = function_type {
        return Opening::of_function(event_type, value, region);
    }
    let opening = match region.paradigm {
        _ if matches!(region.role, RegionRole::FileIo | RegionRole::FileMetadata) => Some(file_call(region, value)),
        Paradigm::Pthread => pthread_call(region),
        Paradigm::Cuda => cuda_call(region),
        Paradigm::Hip => cuda_call(region).map(|call| call.under(extrae::HIP_CALL)),
        Paradigm::OpenCl => Opening::named(extrae::OPENCL_CALL, &region.name),
        Paradigm::OpenAcc => openacc_call(region),
        _ => openmp_construct(region.role),
    };
    Vec::from_iter(opening)
}

pub(super) fn on_stream(region: &Region, value: u64) -> Vec<Opening> {
    let kernel = |event_type| Opening::new(event_type, value, &region.name);
    let copy =
        |event_type, table, value| Vec::from_iter(Opening::listed(table, value).map(|call| call.under(event_type)));
    let cuda_copy = if region.name.to_ascii_lowercase().contains("memset") { cuda::MEMSET } else { cuda::MEMCPY };
    let is_kernel = matches!(region.role, RegionRole::Kernel | RegionRole::Function | RegionRole::Collective);
    match (region.role, region.paradigm) {
        (RegionRole::Copy, Paradigm::Hip) => copy(extrae::HIP_COPY, extrae::CUDA_CALL, cuda_copy),
        (RegionRole::Copy, Paradigm::OpenCl) => {
            let call = if region.name.contains("DtoH") { OPENCL_READ } else { OPENCL_WRITE };
            copy(extrae::OPENCL_QUEUE_CALL, extrae::OPENCL_CALL, call)
        }
        (RegionRole::Copy, _) => copy(extrae::CUDA_COPY, extrae::CUDA_CALL, cuda_copy),
        _ if !is_kernel => Vec::new(),
        (_, Paradigm::Hip) => vec![kernel(extrae::HIP_KERNEL)],
        (_, Paradigm::OpenCl) => vec![kernel(extrae::OPENCL_KERNEL)],
        _ => vec![kernel(extrae::CUDA_KERNEL), kernel(extrae::EARLY_CUDA_KERNEL)],
    }
}

fn openmp_construct(role: RegionRole) -> Option<Opening> {
    let (event_type, name) = match role {
        RegionRole::Loop | RegionRole::Workshare => (extrae::OPENMP_WORKSHARING, "!$omp for"),
        RegionRole::Sections => (extrae::OPENMP_WORKSHARING, "!$omp sections"),
        RegionRole::Single => (extrae::OPENMP_WORKSHARING, "!$omp single"),
        RegionRole::Master => (extrae::OPENMP_WORKSHARING, "!$omp master"),
        RegionRole::Barrier | RegionRole::ImplicitBarrier => (extrae::OPENMP_BARRIER, "!$omp barrier"),
        RegionRole::Ordered => (extrae::OPENMP_ORDERED, "!$omp ordered"),
        RegionRole::OrderedBlock => (extrae::OPENMP_ORDERED, "!$omp ordered sblock"),
        RegionRole::TaskWait => (extrae::OPENMP_TASKWAIT, "!$omp taskwait"),
        _ => return None,
    };
    Opening::named(event_type, name)
}

fn pthread_call(region: &Region) -> Option<Opening> {
    // Extrae has one value for a call and for its forms that give up.
    Opening::named(extrae::PTHREAD_CALL, &region.name.replace("_try", "_").replace("_timed", "_"))
}

fn file_call(region: &Region, value: u64) -> Opening {
    let listed = Opening::named(extrae::IO_CALL, region.name.trim_end_matches("64"));
    listed.unwrap_or_else(|| Opening::new(extrae::IO_CALL, value.saturating_add(UNLISTED_FILE_CALLS), &region.name))
}

fn openacc_call(region: &Region) -> Option<Opening> {
    let name = region.name.split('@').next()?.trim_end_matches("_kernel");
    (extrae::OPENACC_CALL..=extrae::OPENACC_LAUNCH).find_map(|event_type| Opening::named(event_type, name))
}

const OPENCL_READ: u64 = 18;
const OPENCL_WRITE: u64 = 20;

/// Values of [`extrae::CUDA_CALL`], which HIP shares.
mod cuda {
    pub(super) const LAUNCH: u64 = 1;
    pub(super) const MEMCPY: u64 = 3;
    pub(super) const SYNCHRONISE_DEVICE: u64 = 4;
    pub(super) const SYNCHRONISE_STREAM: u64 = 5;
    pub(super) const MEMCPY_ASYNC: u64 = 7;
    pub(super) const MALLOC: u64 = 11;
    pub(super) const FREE: u64 = 13;
    pub(super) const MEMSET: u64 = 34;
    pub(super) const SYNCHRONISE_EVENT: u64 = 37;
}

/// Extrae numbers the runtime's calls. Those of the driver, and of HIP, get the number of the call that does the same.
fn cuda_call(region: &Region) -> Option<Opening> {
    let stem =
        ["cuda", "cu", "hip"].into_iter().find_map(|prefix| region.name.strip_prefix(prefix)).unwrap_or_default();
    if let Some(listed) = Opening::named(extrae::CUDA_CALL, &format!("cuda{stem}")) {
        return Some(listed);
    }
    let value = match region.role {
        RegionRole::DeviceLaunch => cuda::LAUNCH,
        RegionRole::DeviceCopy if stem.contains("Memset") => cuda::MEMSET,
        RegionRole::DeviceCopy if stem.contains("Async") => cuda::MEMCPY_ASYNC,
        RegionRole::DeviceCopy => cuda::MEMCPY,
        RegionRole::DeviceWait if stem.contains("Stream") => cuda::SYNCHRONISE_STREAM,
        RegionRole::DeviceWait if stem.contains("Event") => cuda::SYNCHRONISE_EVENT,
        RegionRole::DeviceWait => cuda::SYNCHRONISE_DEVICE,
        RegionRole::DeviceCall if stem.contains("Alloc") || stem.contains("Malloc") => cuda::MALLOC,
        RegionRole::DeviceCall if stem.contains("Free") => cuda::FREE,
        _ => return None,
    };
    Opening::listed(extrae::CUDA_CALL, value)
}
