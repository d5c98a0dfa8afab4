//! From the model's ids to the numbers in records. 0 stands for none.

use tracekit_core::{
    CollectiveOp, CommId, Definitions, Error, LocationId, Members, MetricId, RegionId, Result, limits,
};

use crate::willy::{GROUP, Numbering};

pub(super) struct Ids {
    /// By location.
    willies: Vec<u64>,
    /// By communicator: its id, and whether it is the first of one for each rank.
    communicators: Vec<(u64, bool)>,
}

impl Ids {
    pub(super) fn new(definitions: &Definitions) -> Result<Self> {
        let ranks = definitions.processes.len();
        let numbering = Numbering::for_ranks(ranks);
        let willies: Vec<u64> =
            definitions.locations.iter().map(|each| numbering.willy(each.rank, each.thread)).collect();
        if let Some(&willy) = willies.iter().find(|&&willy| willy >= GROUP) {
            let (rank, threads) = numbering.split(willy);
            return Err(Error::limit(format!("rank {rank} has more than the {threads} threads that STF can number")));
        }
        // Those with one id for each rank come last, so that the others keep ids of 16 bits.
        let is_alone = |members: &Members| *members == Members::EachAlone;
        let mut next_alone =
            definitions.communicators.iter().filter(|each| !is_alone(&each.members)).count() as u64 + 1;
        let (mut next, mut communicators) = (1, Vec::new());
        for alone in definitions.communicators.iter().map(|each| is_alone(&each.members)) {
            let (counter, step) = if alone { (&mut next_alone, ranks as u64) } else { (&mut next, 1) };
            communicators.push((*counter, alone));
            *counter += step;
        }
        limits::check("communicators", next_alone - 1, limits::DEFINITIONS)?;
        Ok(Self { willies, communicators })
    }

    #[inline]
    pub(super) fn willy(&self, location: LocationId) -> u64 {
        self.willies[location.index()]
    }

    /// The communicator as `rank` uses it.
    #[inline]
    pub(super) fn communicator(&self, communicator: CommId, rank: u32) -> u64 {
        let (id, alone) = self.communicators[communicator.index()];
        id + if alone { rank.into() } else { 0 }
    }
}

#[inline]
pub(super) fn function(region: RegionId) -> u64 {
    u64::from(region.0) + 1
}

#[inline]
pub(super) fn counter(metric: MetricId) -> u64 {
    u64::from(metric.0) + 1
}

pub(super) fn operation(operation: CollectiveOp, blocks: bool) -> u64 {
    2 * operation as u64 + if blocks { 1 } else { 2 }
}
