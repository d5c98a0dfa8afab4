//! What the analysis of waits returns.

use serde::Serialize;
use tracekit_core::paths::PathId;
use tracekit_core::{Finding, Findings, LocationId};

/// Where ranks and threads waited, what made them wait, and what decided the length of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// The time in MPI calls and in NCCL's and Gloo's collectives, summed over every thread and stream.
    pub mpi_ns: u64,
    /// The part of `mpi_ns` that was waiting for another rank.
    pub waiting_ns: u64,
    /// The sum of `waits`, which also has those for threads and devices. It is the sum of the `causes`' costs too.
    pub all_waiting_ns: u64,
    /// What made others wait, the costliest first.
    pub causes: Vec<Cause>,
    /// The waiting time by kind, calling region and call, the longest first.
    pub waits: Vec<Wait>,
    /// The length of the critical path, which is the sum of `critical_path`.
    pub critical_path_ns: u64,
    /// The critical path's time by region, the longest first.
    pub critical_path: Vec<CriticalRegion>,
    /// Each selected rank's part in the waits between ranks and in the critical path.
    pub ranks: Vec<RankWaits>,
    /// What was irregular in the trace. With `receive-before-send`, the clocks distort every figure here.
    pub findings: Vec<Finding>,
}

/// Why a call waited.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WaitKind {
    /// A receive waited until the sending call began.
    LateSender,
    /// A member of a collective waited until the last member that it needs arrived.
    WaitAtCollective,
    /// A member of a broadcast or scatter waited until the root arrived.
    LateBroadcast,
    /// The root of a reduction or gather waited until the last member arrived.
    EarlyReduce,
    /// A send waited until its receive was posted.
    LateReceiver,
    /// A fence, or the creation or freeing of a window, waited until the last rank arrived.
    WaitAtFence,
    /// An origin of one-sided calls waited until its target opened the window.
    LatePost,
    /// `MPI_Win_wait` waited until the last origin completed its calls.
    EarlyWait,
    /// A thread waited until the last of its team arrived and the team's tasks were done.
    WaitAtThreadBarrier,
    /// A call waited until the previous holder released a lock, a critical section or a mutex.
    LockContention,
    /// A host waited until a kernel or a copy ended.
    WaitForDevice,
    /// A thread waited until a task ended on another thread.
    WaitForTask,
    /// A thread waited until another thread ended, or along with a worker that ran its Gloo collective.
    WaitForThread,
}

impl WaitKind {
    /// Every kind. Where one call waits for several things, earlier kinds claim the time first.
    pub const ALL: &[Self] = &[
        Self::LateSender,
        Self::WaitAtCollective,
        Self::LateBroadcast,
        Self::EarlyReduce,
        Self::LateReceiver,
        Self::WaitAtFence,
        Self::LatePost,
        Self::EarlyWait,
        Self::WaitAtThreadBarrier,
        Self::LockContention,
        Self::WaitForDevice,
        Self::WaitForTask,
        Self::WaitForThread,
    ];

    /// The name in JSON, such as `late-sender`.
    pub fn name(self) -> &'static str {
        match self {
            Self::LateSender => "late-sender",
            Self::WaitAtCollective => "wait-at-collective",
            Self::LateBroadcast => "late-broadcast",
            Self::EarlyReduce => "early-reduce",
            Self::LateReceiver => "late-receiver",
            Self::WaitAtFence => "wait-at-fence",
            Self::LatePost => "late-post",
            Self::EarlyWait => "early-wait",
            Self::WaitAtThreadBarrier => "wait-at-thread-barrier",
            Self::LockContention => "lock-contention",
            Self::WaitForDevice => "wait-for-device",
            Self::WaitForTask => "wait-for-task",
            Self::WaitForThread => "wait-for-thread",
        }
    }
}

/// The waits of one kind in one call from one region.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// Why the calls waited.
    pub kind: WaitKind,
    /// The region that made the calls, or `(no region)`.
    pub region: String,
    /// The call that waited.
    pub call: String,
    /// The names down to `call`, the outermost first, if the rows are by call path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
    /// The call's source file, if the rows are by call path and the trace gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line in `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// How many calls waited.
    pub count: u64,
    /// Their waiting time.
    pub time_ns: u64,
    /// That time by the rank that was waited for, the longest first. A thread or a device counts as its rank.
    pub caused_by: Vec<RankTime>,
}

/// A region whose extra time made others wait.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The innermost region, or `(no region)`.
    pub region: String,
    /// The names down to `region`, the outermost first, if the rows are by call path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
    /// The source file of the region, or of the call in `before`, if the trace gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line in `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Of the call paths that end in `region`, the one that costs the most. With rows by call path, it is `path`.
    pub costliest_path: Vec<String>,
    /// For time outside every region, the path of the MPI call that it led up to. In a trace with callers and no
    /// user functions, that tells where in the program the time went. It is empty for the time before a rank's first
    /// event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Vec<String>>,
    /// The waiting of those who waited for it.
    pub direct_ns: u64,
    /// The waiting that they passed on to others.
    pub indirect_ns: u64,
    /// The sum of both.
    pub cost_ns: u64,
    /// `cost_ns` by the rank that took the extra time, the costliest first.
    pub ranks: Vec<RankTime>,
}

impl Cause {
    /// What to call it in a sentence: its region, or what [`Cause::before`] tells.
    pub fn description(&self) -> String {
        match self.before.as_deref() {
            None => self.region.clone(),
            Some([]) => "a late start".to_owned(),
            Some([call]) => format!("computation before {call}"),
            Some([.., caller, call]) => format!("computation before {call} in {caller}"),
        }
    }
}

/// One region's part in the critical path.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CriticalRegion {
    /// The innermost region, or `(no region)`.
    pub region: String,
    /// The names down to `region`, the outermost first, if the rows are by call path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
    /// The region's source file, if the trace gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line in `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Its exclusive time on the path.
    pub time_ns: u64,
    /// Its exclusive time, waits aside, on the average master thread; on the average thread if workers run it too;
    /// or on the average device.
    pub average_ns: u64,
    /// How far `time_ns` exceeds `average_ns`: what balancing the region would gain.
    pub excess_ns: u64,
    /// `time_ns` by rank, the longest first.
    pub ranks: Vec<RankTime>,
}

/// One rank's share of a time.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankTime {
    /// The world rank.
    pub rank: u32,
    /// Its share.
    pub time_ns: u64,
}

/// One rank's part in the waits between ranks, and in the critical path.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankWaits {
    /// The world rank.
    pub rank: u32,
    /// How long its threads and streams waited for other ranks.
    pub waited_ns: u64,
    /// How long other ranks waited for it, summed over them.
    pub caused_ns: u64,
    /// How long the critical path ran on it.
    pub critical_path_ns: u64,
}

/// The waits, the critical path and the causes by call path and location. Each list is in the order of the call tree,
/// then by location, and has no zeros.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocatedWaits {
    /// Where calls waited.
    pub waits: Vec<(WaitKind, LocatedTime)>,
    /// Exclusive time on the critical path.
    pub critical_path: Vec<LocatedTime>,
    /// As [`Cause::direct_ns`].
    pub direct_costs: Vec<LocatedTime>,
    /// As [`Cause::indirect_ns`].
    pub indirect_costs: Vec<LocatedTime>,
    /// What the analysis found, without what reading did.
    pub findings: Findings,
}

/// A time that belongs to one call path on one location.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct LocatedTime {
    /// The call path.
    pub path: PathId,
    /// The thread or stream.
    pub location: LocationId,
    /// The time.
    pub time_ns: u64,
}
