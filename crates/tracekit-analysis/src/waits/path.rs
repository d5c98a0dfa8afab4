//! The critical path: backwards from the end of the run, and at the end of each wait over to its cause.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracekit_core::spool::{Fields, Record, Spool, Words, Writer, raw};
use tracekit_core::walker::Lifetime;
use tracekit_core::{Definitions, LocationId, Result, Timeline, ordered};

use super::Place;
use super::delays::Delays;
use super::segment::Segment;

/// The end of a wait or of idle time.
#[derive(Clone, Copy)]
pub(super) struct Handover {
    pub(super) time: u64,
    pub(super) waiter: LocationId,
    pub(super) cause: LocationId,
}

/// A part of the path that lies on one location.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    location: LocationId,
    start: u64,
    end: u64,
}

impl Record for Stretch {
    fn pack(&self, words: &mut Words) {
        Fields { key: self.start, kind: 0, small: self.location.0, words: [self.end] }.write(words);
    }

    fn unpack(record: &[u64]) -> Self {
        let Fields { key, small, words: [end], .. } = Fields::read(record);
        Self { location: LocationId(small), start: key, end }
    }
}

pub(super) type Stretches = Spool<Stretch>;

pub(super) struct Walk<'a, F> {
    definitions: &'a Definitions,
    lifetimes: &'a [Option<Lifetime>],
    location: LocationId,
    /// Where the path leaves `location`.
    end: u64,
    stretches: Writer<'a, Stretch>,
    on_path: F,
}

impl<'a, F: FnMut(LocationId, Range<u64>)> Walk<'a, F> {
    pub(super) fn from_end(
        definitions: &'a Definitions,
        delays: &'a Delays,
        stretches: &'a Stretches,
        on_path: F,
    ) -> Self {
        let (end, location) = delays.end;
        Self { definitions, lifetimes: &delays.lifetimes, location, end, stretches: stretches.writer(0), on_path }
    }

    /// Takes every handover, the latest first. Of those at one instant, a waiter's must precede its cause's own.
    #[inline]
    pub(super) fn cross(&mut self, handover: Handover) -> Result<()> {
        if handover.waiter != self.location || handover.time > self.end {
            return Ok(());
        }
        // A thread or a stream is woken before its first event, and the time that it takes to start is on the path.
        let is_master = self.definitions.locations[self.location.index()].is_master();
        self.go_back_to(if is_master { handover.time.max(self.lifetime().first) } else { handover.time })?;
        self.location = handover.cause;
        self.end = handover.time;
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.go_back_to(self.lifetime().first)?;
        self.stretches.finish()
    }

    fn lifetime(&self) -> Lifetime {
        self.lifetimes.get(self.location.index()).copied().flatten().unwrap_or_default()
    }

    fn go_back_to(&mut self, start: u64) -> Result<()> {
        let end = self.end.min(self.lifetime().last);
        if start < end {
            self.stretches.push(0, &Stretch { location: self.location, start, end })?;
            (self.on_path)(self.location, start..end);
        }
        Ok(())
    }
}

/// Each holds a page of every location, and dividing is too small a part of the job to need more threads.
const MOST_SLABS_AT_ONCE: usize = 8;
const SLAB_BYTES: usize = 512 << 10;

/// Divides the stretches among the call paths that ran in them. Segments end wherever a stretch does.
pub(super) fn divide(
    timeline: &Timeline,
    stretches: Stretches,
    segments: &raw::Sorted,
) -> Result<FxHashMap<Place, u64>> {
    let progress = timeline.context().progress();
    progress.begin("following the critical path", segments.bytes(0));
    let mut stretches = stretches.finish()?.reader(0);
    let mut slabs = segments.slabs(0, SLAB_BYTES);
    // Stretches do not overlap, so only the last of a slab can reach into the next.
    let mut last_stretch = None;
    let mut times = FxHashMap::default();
    ordered::bounded_pipeline(
        ordered::usual_items().min(MOST_SLABS_AT_ONCE),
        Period::default,
        |period| {
            let Some(plan) = slabs.next() else { return Ok(false) };
            period.stretches.clear();
            period.stretches.extend(last_stretch);
            while let Some(stretch) = stretches.next_if(|start| start < plan.last_key())? {
                period.stretches.push(stretch);
                last_stretch = Some(stretch);
            }
            period.plan = plan;
            Ok(true)
        },
        |period| period.divide(segments),
        |period| {
            for (place, time_ns) in period.times.drain() {
                *times.entry(place).or_default() += time_ns;
            }
            progress.advance(period.bytes)
        },
    )?;
    Ok(times)
}

/// The segments of one slab, and the stretches in which they can end.
#[derive(Default)]
struct Period {
    plan: raw::SlabPlan,
    stretches: Vec<Stretch>,
    space: raw::Slab,
    times: FxHashMap<Place, u64>,
    bytes: u64,
}

impl Period {
    fn divide(&mut self, segments: &raw::Sorted) -> Result<()> {
        let mut ahead = &self.stretches[..];
        self.bytes = segments.visit(&self.plan, &mut self.space, |records| {
            for segment in records.map(Segment) {
                let end = segment.end();
                while ahead.first().is_some_and(|stretch| stretch.end < end.time) {
                    ahead = &ahead[1..];
                }
                if ahead.first().is_some_and(|stretch| stretch.location == end.location && stretch.start < end.time) {
                    for (account, time_ns) in segment.times() {
                        *self.times.entry((end.location, account.open_path())).or_default() += time_ns;
                    }
                }
            }
        })?;
        Ok(())
    }
}
