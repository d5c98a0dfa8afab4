//! The same matching without a spool, for a consumer that walks all locations side by side, a window of time at a time.
//!
//! Each location's [`HeldEnds`] go to the [`Inbox`] of their receiver, which joins them as far as every location has
//! settled. The outcomes, and their order, are those of [`super::Ends`].

use super::join::Matching;
use super::record::Recorder;
use super::{End, Outcome};
use crate::walker::{Step, Visitor, Walker};
use crate::{Definitions, Findings, LocationId, Result};

/// Records the message ends of one location in memory.
pub struct HeldEnds<'a>(Recorder<'a, Vec<(u32, End)>>);

impl<'a> HeldEnds<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        Self(Recorder::new(definitions, Vec::new()))
    }

    /// No end that is still to be recorded was posted before this time.
    pub fn settled_until(&self, walker: &Walker<'_>) -> u64 {
        let now = walker.lifetime().map_or(0, |lifetime| lifetime.last);
        let outermost_call = walker.stack().frames().iter().find(|frame| frame.role.communicates());
        let posts = walker.open_posts().map(|(_, time)| time).chain(self.0.pending_posts());
        posts.chain(outermost_call.map(|call| call.begin)).fold(now, u64::min)
    }

    /// Hands over what has been recorded. `inboxes` are by rank.
    pub fn deliver(&mut self, inboxes: &mut [Inbox]) {
        for (receiver, end) in self.0.sink.drain(..) {
            inboxes[receiver as usize].arrived.push(end);
        }
    }
}

impl Visitor for HeldEnds<'_> {
    type Output = Findings;

    fn begin_location(&mut self, location: LocationId) {
        self.0.begin_location(location);
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        self.0.visit(step, walker)
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.0.end_location(walker)
    }

    fn finish(self) -> Result<Findings> {
        self.0.finish()
    }
}

/// The join of one receiving rank.
pub struct Inbox {
    arrived: Vec<End>,
    matching: Matching,
    findings: Findings,
}

impl Inbox {
    pub fn new(receiver: u32) -> Self {
        Self { arrived: Vec::new(), matching: Matching::new(receiver), findings: Findings::default() }
    }

    /// Joins the ends that were posted before `until`. All of them must have been delivered.
    #[inline]
    pub fn join_until(&mut self, until: u64, mut visit: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
        self.arrived.sort_by_key(|end| (end.posted, end.location));
        let count = self.arrived.partition_point(|end| end.posted < until);
        self.matching.take(self.arrived.drain(..count), &mut self.findings, &mut visit)?;
        self.matching.release_ties(&mut self.findings, &mut visit)
    }

    /// When the earliest send began that has been joined and still lacks its receive.
    pub fn oldest_open_send(&self) -> Option<u64> {
        self.matching.oldest_open_send()
    }

    /// The memory that its ends take.
    pub fn bytes(&self) -> usize {
        (self.arrived.len() + self.matching.open_ends()) * size_of::<End>()
    }

    /// Visits the unmatched ends, once everything has been joined, and returns what was irregular.
    pub fn finish(mut self, mut visit: impl FnMut(Outcome) -> Result<()>) -> Result<Findings> {
        self.matching.finish(&mut self.findings, &mut visit)?;
        Ok(self.findings)
    }
}
