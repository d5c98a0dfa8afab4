//! The first pass over a file's items, which finds what must be defined.

use tracekit_core::spool::Sorted;
use tracekit_core::{Context, Result};

use crate::item::{Content, Fact, Item, Point};
use crate::lanes::{Lanes, for_each_item};
use crate::{Part, TrackKind};

/// What a name stands for. It may be several things at once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NameUse {
    pub on_host: bool,
    pub on_device: bool,
    pub as_copy: bool,
    pub as_overhead: bool,
    pub as_instant: bool,
    pub as_counter: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TrackUse {
    /// 0 if it has no span.
    pub lanes: usize,
    pub has_points: bool,
    /// From the begin of its first span to the end of its last.
    pub extent: Option<(i64, i64)>,
}

pub(crate) struct Survey {
    pub names: Vec<NameUse>,
    pub tracks: Vec<TrackUse>,
    /// The first and the last time, if there is any.
    pub extent: Option<(i64, i64)>,
}

impl Survey {
    pub(crate) fn of(items: &Sorted<Item>, file: usize, part: &Part, context: &Context) -> Result<Self> {
        let mut names = vec![NameUse::default(); part.names.len()];
        let mut tracks = vec![TrackUse::default(); part.tracks.len()];
        let mut lanes = vec![Lanes::default(); part.tracks.len()];
        let mut extent = None;
        for_each_item(items, file, part, context, |item| {
            let track = item.track as usize;
            match item.content {
                Content::Span { name, placement, .. } => {
                    let kind = part.tracks[track].kind;
                    lanes[track].place(item, name, placement, kind, |_| Ok(()))?;
                    tracks[track].lanes = lanes[track].count();
                    extend(&mut tracks[track].extent, item);
                    names[name as usize].add_span_on(kind);
                }
                Content::Fact(fact) => {
                    if let (Fact::Copy { .. }, Some(span)) = (fact, lanes[track].last) {
                        names[span.name as usize].as_copy = true;
                    }
                    return Ok(());
                }
                Content::Point(point) => {
                    match point {
                        Point::Instant(name) => names[name as usize].as_instant = true,
                        Point::Counter { name, .. } => names[name as usize].as_counter = true,
                        Point::FlowBegin(_) | Point::FlowEnd(_) => {}
                        // Their events go to spans.
                        Point::Awaited(_) | Point::StreamWait(_) => return Ok(()),
                    }
                    tracks[track].has_points = true;
                }
            }
            extend(&mut extent, item);
            Ok(())
        })?;
        Ok(Self { names, tracks, extent })
    }
}

/// Items come in the order of their begins.
fn extend(extent: &mut Option<(i64, i64)>, item: &Item) {
    let (_, last) = extent.get_or_insert((item.begin, item.end));
    *last = item.end.max(*last);
}

impl NameUse {
    fn add_span_on(&mut self, kind: TrackKind) {
        match kind {
            TrackKind::Stream => self.on_device = true,
            TrackKind::CopyEngine => (self.on_device, self.as_copy) = (true, true),
            TrackKind::Overhead => self.as_overhead = true,
            TrackKind::Thread | TrackKind::Counters | TrackKind::Omitted => self.on_host = true,
        }
    }

    /// Adds another file's uses as a span.
    pub(crate) fn merge(&mut self, other: Self) {
        self.on_host |= other.on_host;
        self.on_device |= other.on_device;
        self.as_copy |= other.as_copy;
        self.as_overhead |= other.as_overhead;
    }

    pub(crate) fn is_region(self) -> bool {
        self.on_host || self.on_device || self.as_overhead
    }
}
