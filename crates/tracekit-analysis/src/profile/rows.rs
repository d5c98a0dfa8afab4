//! The rows of a profile by region, state and sampled function.

use serde::Serialize;

/// The totals of one region, and their spread across ranks and threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RegionProfile {
    /// The producer's name for the region.
    pub name: String,
    /// How often it was entered, recursive calls included. A task that resumes makes no new calls.
    pub calls: u64,
    /// The time in it and in what it called. A recursive call adds nothing to its outermost one.
    pub inclusive_ns: u64,
    /// The time during which it was the innermost region.
    pub exclusive_ns: u64,
    /// The least exclusive time of a rank: 0 if some rank never entered it.
    pub min_exclusive_ns: u64,
    /// The mean exclusive time of a rank, rounded down.
    pub mean_exclusive_ns: u64,
    /// The greatest exclusive time of a rank.
    pub max_exclusive_ns: u64,
    /// The lowest rank that has the greatest exclusive time.
    pub max_rank: u32,
    /// How many threads and streams entered it.
    pub threads: u64,
    /// The greatest exclusive time of one of them.
    pub max_thread_exclusive_ns: u64,
    /// The part of `exclusive_ns` on GPU streams.
    pub device_ns: u64,
}

/// The time in one of Paraver's states.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StateProfile {
    /// The state's number in the trace.
    pub value: u32,
    /// Its name.
    pub name: String,
    /// The time in it.
    pub time_ns: u64,
}

/// The totals of one region on one rank, summed over its threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankProfile {
    /// The world rank.
    pub rank: u32,
    /// The region's name.
    pub name: String,
    /// As [`RegionProfile::calls`].
    pub calls: u64,
    /// As [`RegionProfile::inclusive_ns`].
    pub inclusive_ns: u64,
    /// As [`RegionProfile::exclusive_ns`].
    pub exclusive_ns: u64,
}

/// The totals of one region on one thread or GPU stream.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ThreadProfile {
    /// The world rank.
    pub rank: u32,
    /// The position among the rank's threads and streams. 0 is the master thread.
    pub thread: u32,
    /// The region's name.
    pub name: String,
    /// As [`RegionProfile::calls`].
    pub calls: u64,
    /// As [`RegionProfile::inclusive_ns`].
    pub inclusive_ns: u64,
    /// As [`RegionProfile::exclusive_ns`].
    pub exclusive_ns: u64,
}

/// How often sampling found a function running.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SampleProfile {
    /// The innermost function of the sampled stacks.
    pub name: String,
    /// The number of samples.
    pub count: u64,
}
