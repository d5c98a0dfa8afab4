//! Nests spans. One that crosses another goes to a further lane of its track, so every span keeps its length.

use tracekit_core::spool::Sorted;
use tracekit_core::{Context, Result, limits};

use crate::item::{Content, Item, Placement};
use crate::{Part, TrackKind};

/// Lanes of one track. Each span tries them in turn, so this also bounds the time.
const MOST_LANES: usize = 4096;
/// Items with one begin that are ordered together. Past it, a caller may go to a further lane than its callees.
const MOST_TIES: usize = 1 << 16;

/// Visits a file's items by their begin, a caller before its callees, and a span right before its facts.
pub(crate) fn for_each_item(
    items: &Sorted<Item>,
    file: usize,
    part: &Part,
    context: &Context,
    mut visit: impl FnMut(&Item) -> Result<()>,
) -> Result<()> {
    let mut ties: Vec<Item> = Vec::new();
    let mut flush = |ties: &mut Vec<Item>| {
        if ties.len() > 1 {
            ties.sort_by_key(|item| precedence(item, part));
        }
        ties.drain(..).try_for_each(|item| visit(&item))
    };
    let mut reader = items.reader(file);
    while let Some(slab) = reader.next_slab()? {
        context.progress().advance(0)?;
        for item in slab.filter(|item| part.tracks[item.track as usize].kind != TrackKind::Omitted) {
            let is_full = ties.len() >= MOST_TIES && ties.last().is_some_and(|last| last.order != item.order);
            if is_full || ties.last().is_some_and(|last| last.begin != item.begin) {
                flush(&mut ties)?;
            }
            ties.push(item);
        }
    }
    flush(&mut ties)
}

fn precedence(item: &Item, part: &Part) -> (u8, i64, i64) {
    let order = item.order as i64;
    match item.content {
        Content::Point(_) => (2, 0, order),
        // Work on a stream never nests, so a kernel without a length must come before the next.
        _ if part.tracks[item.track as usize].kind.is_on_device() => (1, item.end, order),
        _ if part.is_written_on_leaving => (0, -item.end, -order),
        _ => (0, -item.end, order),
    }
}

/// A span that has been placed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Placed {
    pub lane: usize,
    pub name: u32,
    pub begin: i64,
    pub end: i64,
}

/// The open spans of one track.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lanes {
    stacks: Vec<Vec<Placed>>,
    /// The span that facts belong to.
    pub last: Option<Placed>,
}

impl Lanes {
    pub(crate) fn count(&self) -> usize {
        self.stacks.len()
    }

    /// Puts the span into the first lane where it nests, and returns `None` if it only repeats the last one.
    /// Spans that have ended on the way go to `leave`, the innermost first.
    pub(crate) fn place(
        &mut self,
        item: &Item,
        name: u32,
        placement: Placement,
        kind: TrackKind,
        mut leave: impl FnMut(Placed) -> Result<()>,
    ) -> Result<Option<Placed>> {
        let mut span =
            Placed { lane: usize::from(placement == Placement::Detached), name, begin: item.begin, end: item.end };
        if placement == Placement::Repeated && self.last.is_some_and(|last| last == Placed { lane: last.lane, ..span })
        {
            return Ok(None);
        }
        loop {
            if span.lane >= self.stacks.len() {
                limits::check("spans that cross each other on one thread", span.lane as u64 + 1, MOST_LANES)?;
                self.stacks.resize_with(span.lane + 1, Vec::new);
            }
            let stack = &mut self.stacks[span.lane];
            while let Some(ended) = stack.pop_if(|open| open.end <= span.begin) {
                leave(ended)?;
            }
            if stack.last().is_none_or(|caller| span.end <= caller.end && !kind.is_on_device()) {
                limits::check("nested calls", stack.len() as u64 + 1, limits::CALL_DEPTH)?;
                stack.push(span);
                self.last = Some(span);
                return Ok(self.last);
            }
            span.lane += 1;
        }
    }

    /// The spans that are still open, the innermost first.
    pub(crate) fn into_open(self) -> impl Iterator<Item = Placed> {
        self.stacks.into_iter().flat_map(|stack| stack.into_iter().rev())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_span_leaves_once_and_none_crosses_another_in_its_lane(
            mut spans in prop::collection::vec((0..30_i64, 0..15_i64), 0..40),
        ) {
            spans.sort_by_key(|&(begin, length)| (begin, -length));
            let mut lanes = Lanes::default();
            let mut left = Vec::new();
            for (name, &(begin, length)) in (0..).zip(&spans) {
                let content = Content::Span { name, placement: Placement::Nested, correlation: None };
                let item = Item { begin, end: begin + length, track: 0, order: 0, content };
                lanes.place(&item, name, Placement::Nested, TrackKind::Thread, |span| {
                    left.push(span);
                    Ok(())
                })?;
            }
            left.extend(lanes.into_open());
            left.sort_by_key(|span| span.name);
            prop_assert_eq!(left.iter().map(|span| (span.begin, span.end - span.begin)).collect::<Vec<_>>(), spans);
            for first in &left {
                let crosses = |later: &Placed| first.begin < later.begin && later.begin < first.end && first.end < later.end;
                prop_assert!(!left.iter().any(|later| later.lane == first.lane && crosses(later)));
            }
        }
    }
}
