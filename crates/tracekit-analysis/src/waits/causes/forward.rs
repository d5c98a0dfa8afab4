//! The sweep that finds whose extra time each wait is due to.

use tracekit_core::paths::CallTree;
use tracekit_core::spool::raw;
use tracekit_core::{Result, Timeline};

use super::Slot;
use super::compare::Comparison;
use super::history::{History, Partner};
use super::record::Blamed;
use crate::waits::delays::Group;
use crate::waits::path::Handover;
use crate::waits::segment::{Release, Segment, SegmentEnd, Usage};

/// Keys count down from here, so that the spool gives the records back in the opposite order.
const FIRST_KEY: u64 = 1 << 56;

/// Returns one [`super::record::Blame`] for each release, the latest first.
pub(in crate::waits) fn blame(timeline: &Timeline, tree: &CallTree, segments: &raw::Sorted) -> Result<raw::Sorted> {
    let definitions = timeline.definitions();
    let progress = timeline.context().progress();
    progress.begin("finding causes", segments.bytes(0));
    let blames = raw::Spool::new(timeline.context(), 1);
    let mut sweep = Sweep {
        tree,
        histories: definitions.locations.iter().map(|_| History::new()).collect(),
        instant: Vec::new(),
        unblamed: vec![None; definitions.locations.len()],
        chain: Vec::new(),
        comparison: Comparison::new(definitions, Slot::count(tree)),
        writer: blames.writer(0),
        key: FIRST_KEY,
    };
    let mut reader = segments.reader(0);
    while let words @ [_, ..] = reader.next_slab()? {
        raw::Records::new(words).try_for_each(|record| sweep.take(Segment(record)))?;
        progress.advance(size_of_val(words) as u64)?;
    }
    sweep.finish()?;
    blames.finish()
}

struct Sweep<'a> {
    tree: &'a CallTree,
    /// By location.
    histories: Vec<History>,
    /// The releases and meetings at the latest time.
    instant: Vec<SegmentEnd>,
    /// By location, the index into `instant` of its release, until that has been blamed.
    unblamed: Vec<Option<usize>>,
    chain: Vec<usize>,
    comparison: Comparison<'a>,
    writer: raw::Writer<'a>,
    key: u64,
}

impl Sweep<'_> {
    fn finish(mut self) -> Result<()> {
        self.finish_instant()?;
        self.writer.finish()
    }

    #[inline]
    fn take(&mut self, segment: Segment<'_>) -> Result<()> {
        let end = segment.end();
        if self.instant.first().is_some_and(|first| first.time != end.time) {
            self.finish_instant()?;
        }
        let history = &mut self.histories[end.location.index()];
        for (account, time_ns) in segment.times() {
            match account.usage() {
                Usage::Work => history.add_work(Slot::work(self.tree, account.path()), time_ns),
                Usage::LeadIn => {
                    history.add_work(Slot::OUTSIDE, time_ns);
                    history.add_work(Slot::lead_in(self.tree, account.path()), time_ns);
                }
                Usage::Idle => history.add_idling(time_ns),
                Usage::Waiting => {}
            }
        }
        history.end_segment(end.time, &mut self.comparison.surplus);

        if end.release.is_some()
            && let Some(earlier) = self.unblamed[end.location.index()].replace(self.instant.len())
        {
            self.blame(earlier)?;
        }
        if end.release.is_some() || end.group.is_some() {
            self.instant.push(end);
        }
        Ok(())
    }

    /// Every wait is compared with the meetings before this instant, so those of the instant are noted last.
    fn finish_instant(&mut self) -> Result<()> {
        for index in 0..self.instant.len() {
            // With a coarse clock, a chain of waits can end at one instant. A cause's own wait is the earlier.
            let mut location = Some(self.instant[index].location);
            while let Some(next) = location.and_then(|location| self.unblamed[location.index()].take()) {
                self.chain.push(next);
                location = self.instant[next].release.map(|release| release.cause);
            }
            while let Some(next) = self.chain.pop() {
                self.blame(next)?;
            }
        }
        for SegmentEnd { time, location, release, group } in self.instant.drain(..) {
            let cause = release.map(|release| release.cause).filter(|&cause| cause != location);
            let own_group = group.filter(|&group| group != Group::Broadcast);
            if let Some(partner) = own_group.map(Partner::Group).or(cause.map(Partner::Location)) {
                self.histories[location.index()].meet(partner, time);
            }
            if let Some(cause) = cause {
                self.histories[cause.index()].meet(group.map_or(Partner::Location(location), Partner::Group), time);
            }
        }
        Ok(())
    }

    #[inline]
    fn blame(&mut self, index: usize) -> Result<()> {
        let SegmentEnd { time, location: waiter, release, .. } = self.instant[index];
        let Some(Release { cause, wait_ns, was_blocked }) = release else { return Ok(()) };
        let comparison = &mut self.comparison;
        comparison.clear();
        let waited_before = self.histories[waiter.index()].waited_ns();
        if wait_ns > 0 {
            comparison.compare(&self.histories, cause, waiter);
            self.histories[waiter.index()].add_wait(wait_ns);
        }
        let blamed = Blamed { handover: Handover { time, waiter, cause }, was_blocked, wait_ns, waited_before };
        self.key -= 1;
        self.writer.push_with(0, |words| blamed.write(self.key, &comparison.waits, &comparison.work, words))
    }
}
