//! Each GPU's computation, communication and their overlap.

use serde::Serialize;
use tracekit_core::devices::{Device, DeviceTime, DeviceWork};
use tracekit_core::{Result, Timeline};

/// One GPU of one rank. Its streams run side by side, so each time is the length of a union, not a sum.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceProfile {
    /// The world rank that uses it.
    pub rank: u32,
    /// Such as `GPU 0`.
    pub name: String,
    /// How many kernels it ran, collectives included.
    pub kernels: u64,
    /// The time in any kernel.
    pub kernel_ns: u64,
    /// The time in any kernel, copy or fill.
    pub busy_ns: u64,
    /// The time in kernels other than collectives.
    pub computing_ns: u64,
    /// The time in collectives, such as NCCL's kernels.
    pub collective_ns: u64,
    /// The part of `collective_ns` in which another kernel computed.
    pub overlap_ns: u64,
    /// The time in copies and fills.
    pub copy_ns: u64,
}

/// Needs [`tracekit_core::Detail::CALLS`], and reads GPU streams alone.
pub fn devices(timeline: &Timeline) -> Result<Vec<DeviceProfile>> {
    let work = DeviceWork::collect(timeline)?;
    let describe = |(device, time): (&Device, DeviceTime)| DeviceProfile {
        rank: device.rank,
        name: device.name(),
        kernels: time.kernels,
        kernel_ns: time.kernel_ns,
        busy_ns: time.busy_ns,
        computing_ns: time.computing_ns,
        collective_ns: time.collective_ns,
        overlap_ns: time.overlap_ns,
        copy_ns: time.copy_ns,
    };
    Ok(work.devices().iter().zip(work.totals(0..u64::MAX)?).map(describe).collect())
}
