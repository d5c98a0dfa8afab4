//! Joins launches to their kernels and copies, and those to the host calls that wait for them.

use std::collections::{BTreeMap, VecDeque};

use super::marker::{Mark, Marker, MarkerDetail};
use super::pairing::{MOST_OPEN, Waiting};
use super::{Link, LinkKind, Point, Relation, Visit};
use crate::{Definitions, LocationKind, Result};

/// A graph's launch starts many kernels, so this many launches are remembered after their first.
const REMEMBERED_LAUNCHES: usize = 4096;

/// Launches without an id, by whether they copy and by their stream, if they name one.
type Queues = BTreeMap<(bool, Option<u32>), VecDeque<Marker>>;

pub(super) struct Devices<'a> {
    definitions: &'a Definitions,
    has_one_stream: bool,
    launches: Waiting<Marker>,
    started_launches: Waiting<Marker>,
    /// Work that seems to begin before its launch.
    early_work: Waiting<Marker>,
    queues: Queues,
    /// By stream.
    last_ended: BTreeMap<u32, Point>,
}

impl<'a> Devices<'a> {
    pub(super) fn new(definitions: &'a Definitions, rank: usize) -> Self {
        let locations = definitions.processes.get(rank).map_or(0..0, |process| process.locations.clone());
        let streams = locations
            .map(|location| &definitions.locations[location as usize])
            .filter(|location| location.kind == LocationKind::Gpu && !location.is_overflow);
        Self {
            definitions,
            has_one_stream: streams.count() <= 1,
            launches: Waiting::default(),
            started_launches: Waiting::default(),
            early_work: Waiting::default(),
            queues: Queues::new(),
            last_ended: BTreeMap::new(),
        }
    }

    pub(super) fn launch(&mut self, launch: Marker, visit: &mut Visit<'_>) -> Result<()> {
        let Some(id) = launch.id else {
            let queue = self.queues.entry((launch.mark == Mark::CopyLaunch, named_stream(&launch))).or_default();
            if queue.len() == MOST_OPEN {
                queue.pop_front();
            }
            queue.push_back(launch);
            return Ok(());
        };
        self.launches.insert(id, launch);
        self.early_work.remove(id).map_or(Ok(()), |work| self.begin_work(work, visit))
    }

    pub(super) fn begin_work(&mut self, work: Marker, visit: &mut Visit<'_>) -> Result<()> {
        let copy = match work.detail {
            MarkerDetail::Copy(direction, bytes) => Some((direction, bytes)),
            _ => None,
        };
        let launch = match work.id {
            Some(id) => self.launch_with_id(id, work),
            None => {
                let streams = [Some(self.stream_of(work.point)), None];
                streams.into_iter().find_map(|stream| self.queues.get_mut(&(copy.is_some(), stream))?.pop_front())
            }
        };
        let Some(Marker { mark, point: call, .. }) = launch else { return Ok(()) };
        visit(Relation::Link(Link { id: work.id, copy, ..Link::new(LinkKind::Launch, call, work.point) }))?;
        let has_blocked = mark == Mark::CopyLaunch && work.point.end <= call.end;
        if has_blocked { visit(Relation::Link(Link::new(LinkKind::DeviceWait, work.point, call))) } else { Ok(()) }
    }

    fn launch_with_id(&mut self, id: u64, work: Marker) -> Option<Marker> {
        if let Some(launch) = self.launches.remove(id) {
            self.started_launches.insert_within(REMEMBERED_LAUNCHES, id, launch);
        }
        let launch = self.started_launches.get(id).copied();
        if launch.is_none() {
            self.early_work.insert_within(REMEMBERED_LAUNCHES, id, work);
        }
        launch
    }

    pub(super) fn end_work(&mut self, work: Point) {
        self.last_ended.insert(self.stream_of(work), work);
    }

    /// The work that the call waited for, and the call.
    pub(super) fn wait(&mut self, wait: Marker) -> Option<(Point, Point)> {
        let call = wait.point;
        if self.has_one_stream {
            // Whatever was launched before has run. A launch that left no work must not take a later one's.
            for queue in self.queues.values_mut() {
                while queue.pop_front_if(|launch| launch.point.end <= call.begin).is_some() {}
            }
        }
        let candidates = match named_stream(&wait) {
            Some(stream) => self.last_ended.range(stream..=stream),
            None => self.last_ended.range(..),
        };
        let overlapping =
            candidates.map(|(_, work)| *work).filter(|work| work.end > call.begin && work.begin < call.end);
        overlapping.max_by_key(|work| work.end).map(|work| (work, call))
    }

    /// An overflow counts for the stream that it belongs to.
    fn stream_of(&self, work: Point) -> u32 {
        let mut up_to_it = self.definitions.locations[..=work.location.index()].iter().rev();
        up_to_it.find(|location| !location.is_overflow).map_or(0, |stream| stream.thread)
    }
}

fn named_stream(marker: &Marker) -> Option<u32> {
    match marker.detail {
        MarkerDetail::Stream(stream) => Some(stream),
        _ => None,
    }
}
