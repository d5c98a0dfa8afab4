//! Where the time of the measured run went.

mod regions;
mod run;
mod stopwatch;

use tracekit_core::Activity;

pub use self::regions::RegionEfficiency;
pub(crate) use self::regions::by_region;
pub(crate) use self::run::{Run, Untraced};
pub(crate) use self::stopwatch::{Stopwatch, ThreadTimes};

/// Whether a location that does this may be waiting for another of its process.
pub(crate) fn is_pause(activity: Activity) -> bool {
    use Activity::{DeviceWait, Idle, ThreadManagement, ThreadSynchronisation};
    matches!(activity, Idle | ThreadSynchronisation | ThreadManagement | DeviceWait)
}
