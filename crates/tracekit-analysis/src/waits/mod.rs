//! Wait states and the critical path.
//!
//! 1. [`delays`]: matched messages and collectives say until when a call may have had to wait, and for whom.
//! 2. [`resolve`]: a second scan meets each call with its delays, which gives its wait and the region that called it.
//! 3. [`path`]: a sweep backwards over the waits gives the critical path, and a last scan its regions.
//!
//! Each step hands its records to the next through a spool, so memory does not grow with the trace's length.

mod delays;
mod path;
mod resolve;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use delays::Delays;
use resolve::{Resolved, Resolver};
use serde::Serialize;
use tracekit_core::observer::{Observer, scan};
use tracekit_core::spool::raw::Spool;
use tracekit_core::{Definitions, Finding, LocationId, RegionId, Result, Task, Timeline};

use crate::communication::Communication;
use crate::{add, all_findings};

/// Stands for the time outside every region, which is all the computation in a trace of MPI calls alone.
pub const NO_REGION: &str = "(no region)";

/// Where ranks waited for each other, and what decided the length of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// The time in MPI calls, summed over every thread. The waits are part of it.
    pub mpi_ns: u64,
    /// The sum of `waits`.
    pub waiting_ns: u64,
    /// The waiting time by kind, calling region and MPI call, the longest first.
    pub waits: Vec<Wait>,
    /// The length of the critical path, which is the sum of `critical_path`.
    pub critical_path_ns: u64,
    /// The critical path's time by region, the longest first.
    pub critical_path: Vec<CriticalRegion>,
    /// Each selected rank's part in both.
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
    /// A member of a collective waited until the last member arrived.
    WaitAtCollective,
    /// A member of a broadcast or scatter waited until the root arrived.
    LateBroadcast,
    /// The root of a reduction or gather waited until the last member arrived.
    EarlyReduce,
    /// A send waited until its receive was posted.
    LateReceiver,
}

impl WaitKind {
    /// In the order of the discriminants. Where one call waits for several things, earlier kinds claim the time first.
    const ALL: [Self; 5] =
        [Self::LateSender, Self::WaitAtCollective, Self::LateBroadcast, Self::EarlyReduce, Self::LateReceiver];

    /// The name in JSON, such as `late-sender`.
    pub fn name(self) -> &'static str {
        match self {
            Self::LateSender => "late-sender",
            Self::WaitAtCollective => "wait-at-collective",
            Self::LateBroadcast => "late-broadcast",
            Self::EarlyReduce => "early-reduce",
            Self::LateReceiver => "late-receiver",
        }
    }
}

/// The waits of one kind in one MPI call from one region.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// Why the calls waited.
    pub kind: WaitKind,
    /// The region that made the calls, or `(no region)`.
    pub region: String,
    /// The MPI call that waited.
    pub call: String,
    /// How many calls waited.
    pub count: u64,
    /// Their waiting time.
    pub time_ns: u64,
    /// That time by the rank that was waited for, the longest first.
    pub caused_by: Vec<RankTime>,
}

/// One region's part in the critical path.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CriticalRegion {
    /// The innermost region, or `(no region)`.
    pub region: String,
    /// Its exclusive time on the path.
    pub time_ns: u64,
    /// Its exclusive time on a master thread, waits aside, on average.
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

/// One rank's part in the waits and the critical path.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankWaits {
    /// The world rank.
    pub rank: u32,
    /// How long its threads waited.
    pub waited_ns: u64,
    /// How long others waited for it, summed over them.
    pub caused_ns: u64,
    /// How long the critical path ran on it.
    pub critical_path_ns: u64,
}

/// Needs [`tracekit_core::Detail::COMMUNICATION`].
pub fn waits(timeline: &Timeline) -> Result<Waits> {
    let (communication, _) = Communication::record(timeline, |_| ())?;
    let (delays, _) = Delays::find(timeline, communication, |(), _| {})?;
    Ok(Waits::from_delays(timeline, &delays, |_| (), |_, _| {})?.0)
}

impl Waits {
    pub(crate) fn from_delays<O: Observer>(
        timeline: &Timeline,
        delays: &Delays,
        other: impl Fn(&Task) -> O + Sync,
        on_path: impl FnMut(LocationId, Range<u64>),
    ) -> Result<(Self, Vec<O::Output>)> {
        let definitions = timeline.definitions();
        let handovers = Spool::new(timeline.context(), 1);
        let observer = |task: &Task| (Resolver::new(definitions, delays, handovers.writer(task.order())), other(task));
        let (parts, outputs): (Vec<_>, _) = scan(timeline, "finding waits", |_| true, observer)?.into_iter().unzip();
        let mut resolved = Resolved::default();
        parts.into_iter().for_each(|part| resolved.merge(part));
        let path = path::find(timeline, &delays.lifetimes, &resolved.finalizing, handovers, on_path)?;

        let waits = list_waits(definitions, &resolved);
        let critical_path = list_path(definitions, &resolved, path);
        let result = Self {
            mpi_ns: resolved.mpi_ns,
            waiting_ns: sum(waits.iter().map(|wait| wait.time_ns)),
            critical_path_ns: sum(critical_path.iter().map(|region| region.time_ns)),
            ranks: list_ranks(definitions, &resolved, &waits, &critical_path),
            waits,
            critical_path,
            findings: all_findings(timeline, delays.findings.clone()),
        };
        Ok((result, outputs))
    }
}

fn sum(times: impl Iterator<Item = u64>) -> u64 {
    times.fold(0, u64::saturating_add)
}

fn region_name(definitions: &Definitions, region: Option<RegionId>) -> String {
    region.map_or(NO_REGION, |region| &definitions.regions[region.index()].name).to_owned()
}

fn longest_first(mut shares: Vec<RankTime>) -> Vec<RankTime> {
    shares.sort_unstable_by_key(|share| (Reverse(share.time_ns), share.rank));
    shares
}

fn list_waits(definitions: &Definitions, resolved: &Resolved) -> Vec<Wait> {
    let mut sites = BTreeMap::<_, (u64, Vec<_>)>::new();
    for (&(site, rank), &(count, time_ns)) in &resolved.by_site_and_cause {
        let (calls, causes) = sites.entry(site).or_default();
        *calls += count;
        causes.push(RankTime { rank, time_ns });
    }
    let wait = |(site, (count, causes)): (resolve::Site, (u64, Vec<RankTime>))| Wait {
        kind: site.kind,
        region: region_name(definitions, site.caller),
        call: region_name(definitions, Some(site.call)),
        count,
        time_ns: sum(causes.iter().map(|cause| cause.time_ns)),
        caused_by: longest_first(causes),
    };
    let mut waits: Vec<_> = sites.into_iter().map(wait).collect();
    waits.sort_by_key(|wait| Reverse(wait.time_ns));
    waits
}

fn list_path(definitions: &Definitions, resolved: &Resolved, path: path::Times) -> Vec<CriticalRegion> {
    let mut by_region = BTreeMap::<_, Vec<_>>::new();
    for ((region, rank), time_ns) in path {
        by_region.entry(region).or_default().push(RankTime { rank, time_ns });
    }
    let masters = definitions.selected_ranks().count().max(1) as u64;
    let describe = |(region, ranks): (Option<RegionId>, Vec<RankTime>)| {
        let time_ns = sum(ranks.iter().map(|share| share.time_ns));
        let average_ns = resolved.busy.get(&region).map_or(0, |busy| busy / masters);
        let (region, excess_ns) = (region_name(definitions, region), time_ns.saturating_sub(average_ns));
        CriticalRegion { region, time_ns, average_ns, excess_ns, ranks: longest_first(ranks) }
    };
    let mut regions: Vec<_> = by_region.into_iter().map(describe).collect();
    regions.sort_by_key(|region| Reverse(region.time_ns));
    regions
}

fn list_ranks(
    definitions: &Definitions,
    resolved: &Resolved,
    waits: &[Wait],
    path: &[CriticalRegion],
) -> Vec<RankWaits> {
    let blank = |rank| RankWaits { rank, waited_ns: 0, caused_ns: 0, critical_path_ns: 0 };
    let mut ranks: Vec<_> = (0..definitions.processes.len() as u32).map(blank).collect();
    for share in &resolved.waited {
        add(&mut ranks[share.rank as usize].waited_ns, share.time_ns);
    }
    for share in waits.iter().flat_map(|wait| &wait.caused_by) {
        add(&mut ranks[share.rank as usize].caused_ns, share.time_ns);
    }
    for share in path.iter().flat_map(|region| &region.ranks) {
        add(&mut ranks[share.rank as usize].critical_path_ns, share.time_ns);
    }
    ranks.retain(|row| definitions.processes[row.rank as usize].selected);
    ranks
}
