//! The sweep that finds whose extra time each wait is due to.

use std::cmp::Reverse;

use tracekit_core::paths::CallTree;
use tracekit_core::spool::raw;
use tracekit_core::{Definitions, LocationId, Result, Timeline};

use super::history::{History, Partner, Pauses};
use super::record::{Blamed, ExtraWork, OwnWaits};
use super::{Position, portion};
use crate::waits::delays::bystanders;
use crate::waits::path::Handover;
use crate::waits::segment::{Release, Segment, SegmentEnd, Usage};

/// A wait is divided among at most this many paths, those with the most extra time. It keeps records small.
const MOST_BLAMED_PATHS: usize = 2048;
/// Keys count down from here, so that the spool gives the records back in the opposite order.
const FIRST_KEY: u64 = 1 << 56;
/// The root's position.
const NO_PATH: Position = 0;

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
        comparison: Comparison::new(definitions, tree),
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
        let with_usage = |usage| segment.times().filter(move |(account, _)| account.usage() == usage);
        let idle_ns = with_usage(Usage::Idle).map(|(_, time_ns)| time_ns).sum();
        let work =
            with_usage(Usage::Work).map(|(account, time)| (self.tree.position(account.path()) as Position, time));
        self.histories[end.location.index()].add_segment(end.time, idle_ns, work);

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
            if let Some(partner) = group.map(Partner::Group).or(cause.map(Partner::Location)) {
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
        comparison.waits.clear();
        comparison.work.clear();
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

/// Finds what a cause did that its waiter did not.
struct Comparison<'a> {
    definitions: &'a Definitions,
    /// By path, the time of the late side less that of the other. All are 0 between comparisons.
    surplus: Vec<u64>,
    work: Vec<ExtraWork>,
    waits: Vec<OwnWaits>,
}

impl<'a> Comparison<'a> {
    fn new(definitions: &'a Definitions, tree: &CallTree) -> Self {
        Self { definitions, surplus: vec![0; tree.paths().len()], work: Vec::new(), waits: Vec::new() }
    }

    /// Fills `work` and `waits`, and never leaves both empty.
    #[inline]
    fn compare(&mut self, histories: &[History], cause: LocationId, waiter: LocationId) {
        let since = histories[waiter.index()].last_meeting(cause, &histories[cause.index()]);
        let late = self.add(histories, cause, since);
        let early = self.subtract(&histories[waiter.index()], since);
        self.keep_surplus(0);
        self.add_waits(cause, &late);

        let extra_idle_ns = late.idle_ns.saturating_sub(early.idle_ns);
        if extra_idle_ns > 0 && self.definitions.rank_of(cause) != self.definitions.rank_of(waiter) {
            self.explain_idling(histories, (cause, waiter), since, extra_idle_ns);
        }
        if self.work.is_empty() && self.waits.is_empty() {
            self.work.push(ExtraWork { location: cause, path: NO_PATH, time_ns: 1 });
        }
        if self.work.len() > MOST_BLAMED_PATHS {
            self.work.sort_unstable_by_key(|extra| (Reverse(extra.time_ns), extra.path, extra.location));
            self.work.truncate(MOST_BLAMED_PATHS);
        }
    }

    /// A stream or a worker that is late because it had nothing to do was kept waiting by the rest of its rank.
    /// That rest is compared with the waiter's, and shares the extra idle time.
    #[cold]
    fn explain_idling(
        &mut self,
        histories: &[History],
        (cause, waiter): (LocationId, LocationId),
        since: u64,
        extra_idle_ns: u64,
    ) {
        let definitions = self.definitions;
        let first_work = self.work.len();
        let first_waits = self.waits.len();
        for bystander in bystanders(definitions, cause) {
            let pauses = self.add(histories, bystander, since);
            if definitions.locations[bystander.index()].is_master() {
                self.add_waits(bystander, &pauses);
            }
        }
        for bystander in bystanders(definitions, waiter) {
            self.subtract(&histories[bystander.index()], since);
        }
        self.keep_surplus(first_work);

        let work = self.work[first_work..].iter_mut().map(|extra| &mut extra.time_ns);
        let mut times: Vec<_> = work.chain(self.waits[first_waits..].iter_mut().map(|own| &mut own.time_ns)).collect();
        let total = times.iter().fold(0_u64, |total, time| total.saturating_add(**time));
        for time in &mut times {
            **time = portion(extra_idle_ns, **time, total).max(1);
        }
    }

    /// Counts a location's work for the late side. A path that several have belongs to the first.
    #[inline]
    fn add(&mut self, histories: &[History], location: LocationId, since: u64) -> Pauses {
        histories[location.index()].since(since, |path, time_ns| {
            let surplus = &mut self.surplus[path as usize];
            if *surplus == 0 && time_ns > 0 {
                self.work.push(ExtraWork { location, path, time_ns: 0 });
            }
            *surplus = surplus.saturating_add(time_ns);
        })
    }

    #[inline]
    fn subtract(&mut self, history: &History, since: u64) -> Pauses {
        history.since(since, |path, time_ns| {
            let surplus = &mut self.surplus[path as usize];
            *surplus = surplus.saturating_sub(time_ns);
        })
    }

    /// Moves the surplus into `work`, from the index `first` on.
    #[inline]
    fn keep_surplus(&mut self, first: usize) {
        for extra in &mut self.work[first..] {
            extra.time_ns = std::mem::take(&mut self.surplus[extra.path as usize]);
        }
        self.work.retain(|extra| extra.time_ns > 0);
        self.work[first..].sort_unstable_by_key(|extra| extra.path);
    }

    #[inline]
    fn add_waits(&mut self, location: LocationId, pauses: &Pauses) {
        if pauses.wait_ns > 0 {
            self.waits.push(OwnWaits { location, waited_before: pauses.waited_before, time_ns: pauses.wait_ns });
        }
    }
}
