//! The critical path: backwards from the end of the run, and at the end of each wait over to its cause.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tracekit_core::observer::{Observer, scan};
use tracekit_core::spool::raw::{self, Reader, Sorted, Spool, Writer};
use tracekit_core::{Batch, Definitions, EventKind, LocationId, LocationKind, RegionId, Result, Timeline, limits};

use crate::add;

/// The path's time by innermost region and rank.
pub(super) type Times = FxHashMap<(Option<RegionId>, u32), u64>;

/// The end of a wait.
#[derive(Clone, Copy)]
pub(super) struct Handover {
    pub(super) time: u64,
    pub(super) waiter: LocationId,
    pub(super) cause: LocationId,
}

impl Handover {
    /// The key sorts the latest first.
    pub(super) fn pack(self) -> [u64; 3] {
        [limits::TIME_NS - self.time, raw::header(0, 3, self.waiter.0), self.cause.0.into()]
    }

    fn unpack(record: &[u64]) -> Self {
        let (waiter, cause) = (LocationId(raw::small(record[1])), LocationId(record[2] as u32));
        Self { time: limits::TIME_NS - record[0], waiter, cause }
    }
}

pub(super) fn find(
    timeline: &Timeline,
    lifetimes: &[Option<(u64, u64)>],
    finalizing: &[(u64, LocationId)],
    handovers: Spool,
    on_path: impl FnMut(LocationId, Range<u64>),
) -> Result<Times> {
    let definitions = timeline.definitions();
    let Some((location, end)) = last_to_end(definitions, lifetimes) else { return Ok(Times::default()) };
    let mut writer = handovers.writer(u64::MAX);
    for handover in finalize_handover(finalizing, location, end).into_iter().chain(forks(definitions, lifetimes)) {
        writer.push(0, &handover.pack())?;
    }
    writer.finish()?;

    let stretches = Spool::new(timeline.context(), definitions.locations.len());
    Walk { location, end, lifetimes, stretches: stretches.writer(0), on_path }.run(&handovers.finish()?)?;
    let stretches = stretches.finish()?;

    let is_on_path = |location: LocationId| stretches.bytes(location.index()) > 0;
    let attributor = |_: &_| Attributor::new(definitions, &stretches);
    let mut times = Times::default();
    for (key, time) in
        scan(&timeline.calls_only(), "following the critical path", is_on_path, attributor)?.into_iter().flatten()
    {
        add(times.entry(key).or_default(), time);
    }
    Ok(times)
}

/// A master thread if one has events: tracers close workers and streams late, whatever they did.
fn last_to_end(definitions: &Definitions, lifetimes: &[Option<(u64, u64)>]) -> Option<(LocationId, u64)> {
    let candidates = (0..).zip(&definitions.locations).zip(lifetimes).filter_map(|((id, location), lifetime)| {
        let is_master = location.thread == 0 && location.kind == LocationKind::Thread;
        lifetime.map(|(_, last)| (is_master, last, Reverse(LocationId(id))))
    });
    candidates.max().map(|(_, last, Reverse(location))| (location, last))
}

/// Which rank leaves `MPI_Finalize` last is chance. What matters is which one entered it last.
fn finalize_handover(finalizing: &[(u64, LocationId)], waiter: LocationId, end: u64) -> Option<Handover> {
    let &(own, _) = finalizing.iter().find(|&&(_, location)| location == waiter)?;
    let &(time, cause) = finalizing.iter().filter(|&&(begin, _)| own < begin && begin <= end).max()?;
    Some(Handover { time, waiter, cause })
}

/// Before a worker's first event, the path goes on in its master thread.
fn forks(definitions: &Definitions, lifetimes: &[Option<(u64, u64)>]) -> impl Iterator<Item = Handover> {
    (0..).zip(&definitions.locations).zip(lifetimes).filter_map(|((id, location), lifetime)| {
        let cause = definitions.processes[location.rank as usize].master();
        lifetime.filter(|_| location.thread > 0).map(|(time, _)| Handover { time, waiter: LocationId(id), cause })
    })
}

struct Walk<'a, F> {
    location: LocationId,
    /// Where the path leaves `location`.
    end: u64,
    lifetimes: &'a [Option<(u64, u64)>],
    stretches: Writer<'a>,
    on_path: F,
}

impl<F: FnMut(LocationId, Range<u64>)> Walk<'_, F> {
    fn run(mut self, handovers: &Sorted) -> Result<()> {
        let mut simultaneous: Vec<Handover> = Vec::new();
        handovers.for_each(0, |record| {
            let handover = Handover::unpack(record);
            if simultaneous.first().is_some_and(|first| first.time != handover.time) {
                self.cross(&mut simultaneous)?;
            }
            simultaneous.extend(Some(handover).filter(|handover| handover.time <= self.end));
            Ok(())
        })?;
        self.cross(&mut simultaneous)?;
        self.go_back_to(0)?;
        self.stretches.finish()
    }

    /// With a coarse clock, a chain of waits can end at one instant. Each is crossed once, so a cycle ends too.
    #[inline]
    fn cross(&mut self, simultaneous: &mut Vec<Handover>) -> Result<()> {
        if let Some(own) = simultaneous.iter().find(|handover| handover.waiter == self.location) {
            self.go_back_to(own.time)?;
            let mut causes: FxHashMap<_, _> = simultaneous.iter().map(|other| (other.waiter, other.cause)).collect();
            while let Some(cause) = causes.remove(&self.location) {
                self.location = cause;
            }
        }
        simultaneous.clear();
        Ok(())
    }

    fn go_back_to(&mut self, time: u64) -> Result<()> {
        let (first, last) = self.lifetimes[self.location.index()].unwrap_or_default();
        let stretch = time.max(first)..std::mem::replace(&mut self.end, time).min(last);
        if !stretch.is_empty() {
            self.stretches.push(self.location.index(), &[stretch.start, raw::header(0, 3, 0), stretch.end])?;
            (self.on_path)(self.location, stretch);
        }
        Ok(())
    }
}

/// Divides the path's stretches among the regions that ran in them.
struct Attributor<'a> {
    definitions: &'a Definitions,
    stretches: &'a Sorted,
    location: LocationId,
    unread: Option<Reader>,
    /// What is left of the current stretch. It starts at `u64::MAX` after the last.
    stretch: Range<u64>,
    stack: Vec<RegionId>,
    times: Times,
}

impl<'a> Attributor<'a> {
    fn new(definitions: &'a Definitions, stretches: &'a Sorted) -> Self {
        let (location, unread, stretch, stack, times) = Default::default();
        Self { definitions, stretches, location, unread, stretch, stack, times }
    }

    /// Gives the innermost region whatever part of the path precedes `time`.
    fn advance(&mut self, time: u64) -> Result<()> {
        let key = (self.stack.last().copied(), self.definitions.rank_of(self.location));
        while self.stretch.start < time {
            let until = self.stretch.end.min(time);
            if until > self.stretch.start {
                *self.times.entry(key).or_default() += until - self.stretch.start;
            }
            self.stretch.start = until;
            if self.stretch.is_empty() {
                let next = self.unread.as_mut().map(Reader::next_record).transpose()?.flatten();
                self.stretch = next.map_or(u64::MAX..u64::MAX, |record| record[0]..record[2]);
            }
        }
        Ok(())
    }
}

impl Observer for Attributor<'_> {
    type Output = Times;

    fn begin_location(&mut self, location: LocationId) {
        (self.location, self.unread, self.stretch) = (location, Some(self.stretches.reader(location.index())), 0..0);
    }

    fn observe(&mut self, batch: &Batch) -> Result<()> {
        for event in batch.iter() {
            if event.time > self.stretch.start {
                self.advance(event.time)?;
            }
            match event.kind {
                EventKind::Enter(region) => self.stack.push(region),
                EventKind::Leave(_) => drop(self.stack.pop()),
                _ => {}
            }
        }
        Ok(())
    }

    fn end_location(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<Times> {
        Ok(self.times)
    }
}
