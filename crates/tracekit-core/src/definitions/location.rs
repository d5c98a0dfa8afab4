//! Processes, and their threads and streams.

use std::ops::Range;

use crate::LocationId;

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub name: String,
    /// Index into [`crate::Definitions::hosts`].
    pub host: usize,
    /// Never empty. The first is the master thread.
    pub locations: Range<u32>,
    /// False if a selection left the process out. It keeps its rank and has no events.
    pub selected: bool,
}

impl Process {
    pub fn master(&self) -> LocationId {
        LocationId(self.locations.start)
    }
}

/// What records a stream of events.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum LocationKind {
    /// A CPU thread.
    Thread,
    /// A stream or queue of an accelerator.
    Gpu,
    /// A recorder of metrics, such as a power sensor.
    Metric,
}

impl LocationKind {
    /// `thread`, `gpu` or `metric`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Gpu => "gpu",
            Self::Metric => "metric",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub name: String,
    pub rank: u32,
    /// The position among the locations of its process. 0 is the master thread.
    pub thread: u32,
    pub kind: LocationKind,
    /// For a GPU stream, which of its process's devices it runs on.
    pub device: Option<u32>,
    /// Whether it only holds calls that overlap those of the location before it, without nesting.
    pub is_overflow: bool,
}

const OVERFLOW_MARK: &str = " (overlap ";

impl Location {
    /// The name says the device and marks an overflow, so that both survive any format that keeps names.
    pub(super) fn new(name: String, rank: u32, thread: u32, kind: LocationKind) -> Self {
        let device = (kind == LocationKind::Gpu).then(|| device_in_name(&name).unwrap_or(0));
        let is_overflow = thread > 0 && name.ends_with(')') && name.contains(OVERFLOW_MARK);
        Self { name, rank, thread, kind, device, is_overflow }
    }

    /// The name of the `nth` overflow, counted from 1, of the location `name`.
    pub fn overflow_name(name: &str, nth: usize) -> String {
        format!("{name}{OVERFLOW_MARK}{nth})")
    }

    /// Whether it is the CPU thread that its process began with.
    #[inline]
    pub fn is_master(&self) -> bool {
        self.thread == 0 && self.kind == LocationKind::Thread
    }
}

/// From Score-P's `CUDA[0:13]` or Extrae's `CUDA-D1.S2-host`, which counts from 1.
fn device_in_name(name: &str) -> Option<u32> {
    let number_between = |before: &str, after: &str| name.split_once(before)?.1.split_once(after)?.0.parse().ok();
    number_between("[", ":").or_else(|| number_between("-D", ".S").map(|device: u32| device.saturating_sub(1)))
}
