//! What a location leaves for the sweep.

use super::Point;
use crate::spool::{Fields, Record, Words, optional, optional_id, word_of};
use crate::{CopyDirection, GroupId, LocationId, Peers, RegionId};

macro_rules! marks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
        pub(super) enum Mark { $($(#[$doc])* $name,)* }

        impl Mark {
            const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

marks! {
    Fork,
    Join,
    TeamBegin,
    TeamEnd,
    Barrier,
    Acquire,
    Release,
    /// A call that waits for a lock or a condition without saying which.
    LockWait,
    /// Likewise, one that releases or signals.
    Unlock,
    TaskCreate,
    TaskBegin,
    TaskEnd,
    TaskWait,
    ThreadCreate,
    ThreadBegin,
    ThreadEnd,
    ThreadJoin,
    KernelLaunch,
    CopyLaunch,
    /// A kernel or a copy, swept when it begins.
    WorkBegin,
    /// The same, swept when it ends.
    WorkEnd,
    DeviceWait,
    FlowBegin,
    FlowEnd,
    WindowPost,
    WindowStart,
    /// `MPI_Win_complete`, swept when it begins: it lets targets go on.
    WindowCompleting,
    /// The same, swept when it ends: it may have waited for their posts.
    WindowCompleted,
    WindowWait,
    WindowLock,
    /// `MPI_Win_unlock`, swept when it begins: the next holder can return before it does.
    WindowUnlocking,
    /// The same, swept when it ends.
    WindowUnlock,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker {
    /// When the sweep meets it.
    pub(super) time: u64,
    pub(super) mark: Mark,
    pub(super) point: Point,
    /// Of the team, lock, task, thread, launch, flow or window.
    pub(super) id: Option<u64>,
    pub(super) detail: MarkerDetail,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum MarkerDetail {
    #[default]
    None,
    Stream(u32),
    Copy(CopyDirection, u64),
    Peers(Peers),
}

impl Record for Marker {
    fn pack(&self, words: &mut Words) {
        let (case, value) = match self.detail {
            MarkerDetail::None => (0, 0),
            MarkerDetail::Stream(stream) => (1, stream.into()),
            MarkerDetail::Peers(Peers::All) => (2, 0),
            MarkerDetail::Peers(Peers::Rank(rank)) => (3, rank.into()),
            MarkerDetail::Peers(Peers::Group(group)) => (4, group.0.into()),
            MarkerDetail::Copy(direction, bytes) => (5 + direction as u64, bytes),
        };
        let Point { location, ordinal, region, begin, end } = self.point;
        let fields = [ordinal, word_of(region.map(|region| region.0)), begin, end, word_of(self.id), case, value];
        Fields { key: self.time, kind: self.mark as u8, small: location.0, words: fields }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, kind, small, words: [ordinal, region, begin, end, id, case, value] } = Fields::read(record);
        let detail = match case {
            0 => MarkerDetail::None,
            1 => MarkerDetail::Stream(value as u32),
            2 => MarkerDetail::Peers(Peers::All),
            3 => MarkerDetail::Peers(Peers::Rank(value as u32)),
            4 => MarkerDetail::Peers(Peers::Group(GroupId(value as u32))),
            _ => MarkerDetail::Copy(CopyDirection::ALL[case as usize - 5], value),
        };
        let point =
            Point { location: LocationId(small), ordinal, region: optional_id(region).map(RegionId), begin, end };
        Self { time: key, mark: Mark::ALL[usize::from(kind)], point, id: optional(id), detail }
    }
}
