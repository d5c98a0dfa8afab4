//! The second pass over a file's items, which spools their events.
//!
//! The spool sorts by time and keeps the order of ties. A leave is pushed only once a later span needs its lane, so
//! a fact that is pushed with the time of its span's end still comes before that leave.

use std::collections::{BTreeMap, VecDeque};

use tracekit_core::spool::raw;
use tracekit_core::{DeviceEvent, EventKind, Findings, LocationId, MetricId, RegionRole, Result, Samples, Value};

use crate::item::{Content, Fact, Item, Operation, Placement, Point};
use crate::lanes::{Lanes, Placed};
use crate::layout::{FileLayout, Layout};
use crate::requests::{Call, Requests};
use crate::stream_waits::StreamWaits;
use crate::{Membership, Part};

pub(crate) type Output<'a> = raw::Writer<'a>;

/// Launches of NCCL kernels that have not begun. A host is never further ahead of its GPU.
const MOST_ANNOUNCED: usize = 1 << 16;
/// How many of the latest waits for a device may still be told their stream.
const RECENT_WAITS: usize = 256;
/// A flow's id in the trace has its file above this many bits.
const FLOW_BITS: u32 = 40;
/// Flows between streams are numbered from here, above those of the file.
const FIRST_STREAM_FLOW: u64 = 1 << (FLOW_BITS - 1);

/// What a host's range says about the NCCL kernel that is launched in it.
#[derive(Clone, Copy)]
struct Announcement {
    operation: Operation,
    bytes: u64,
    /// When the range ends.
    end: i64,
}

#[derive(Clone, Default)]
struct TrackState {
    lanes: Lanes,
    /// On a host, the latest. On a stream, that of the latest kernel.
    announcement: Option<Announcement>,
}

pub(crate) struct Emitter<'a> {
    part: &'a Part,
    file: usize,
    layout: &'a Layout,
    own: &'a FileLayout,
    output: Output<'a>,
    tracks: Vec<TrackState>,
    requests: Requests<'a>,
    /// By process and correlation.
    announced: BTreeMap<(usize, u64), Announcement>,
    recent_waits: VecDeque<((usize, u64), Call)>,
    stream_waits: StreamWaits,
    next_stream_flow: u64,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(part: &'a Part, file: usize, layout: &'a Layout, output: Output<'a>) -> Self {
        Self {
            part,
            file,
            layout,
            own: &layout.files[file],
            output,
            tracks: vec![TrackState::default(); part.tracks.len()],
            requests: Requests::new(part, file, &layout.communicators),
            announced: BTreeMap::new(),
            recent_waits: VecDeque::new(),
            stream_waits: StreamWaits::default(),
            next_stream_flow: FIRST_STREAM_FLOW,
        }
    }

    pub(crate) fn add(&mut self, item: &Item) -> Result<()> {
        let Some(first_lane) = self.own.tracks[item.track as usize] else { return Ok(()) };
        match item.content {
            Content::Span { name, placement, correlation } => self.span(item, first_lane, name, placement, correlation),
            Content::Fact(fact) => self.fact(item, first_lane, fact),
            Content::Point(point) => self.point(item, first_lane, point),
        }
    }

    pub(crate) fn finish(mut self) -> Result<Findings> {
        for (state, first_lane) in self.tracks.into_iter().zip(&self.own.tracks) {
            if let &Some(first_lane) = first_lane {
                state.lanes.into_open().try_for_each(|span| leave(&mut self.output, self.own, first_lane, span))?;
            }
        }
        let findings = self.requests.finish(&mut self.output)?;
        self.output.finish()?;
        Ok(findings)
    }

    fn call(&self, first_lane: LocationId, span: Placed) -> Call {
        Call {
            location: lane_of(first_lane, span),
            rank: self.layout.definitions.rank_of(first_lane),
            begin: self.own.time(span.begin),
            end: self.own.time(span.end),
        }
    }

    fn span(
        &mut self,
        item: &Item,
        first_lane: LocationId,
        name: u32,
        placement: Placement,
        correlation: Option<u64>,
    ) -> Result<()> {
        let index = item.track as usize;
        let track = &self.part.tracks[index];
        let leave = |span| leave(&mut self.output, self.own, first_lane, span);
        let Some(span) = self.tracks[index].lanes.place(item, name, placement, track.kind, leave)? else {
            return Ok(());
        };
        let call = self.call(first_lane, span);
        let region = self.own.names[name as usize].region;
        self.output.push_event(call.location, call.begin, EventKind::Enter(region))?;
        if track.kind.is_on_device() {
            self.tracks[index].announcement = correlation.and_then(|id| self.announced.remove(&(track.process, id)));
        }
        let Some(id) = correlation else { return Ok(()) };
        let event = match self.layout.definitions.role(region) {
            _ if track.kind.is_on_device() => return self.begin_work(item.track, id, call),
            RegionRole::DeviceLaunch | RegionRole::DeviceCopy => {
                if let Some(announcement) = self.tracks[index].announcement.filter(|range| span.begin <= range.end) {
                    self.announced.insert((track.process, id), announcement);
                    if self.announced.len() > MOST_ANNOUNCED {
                        self.announced.pop_first();
                    }
                }
                DeviceEvent::Launch { id: Some(id), stream: None }
            }
            RegionRole::DeviceWait => {
                self.recent_waits.truncate(RECENT_WAITS - 1);
                self.recent_waits.push_front(((track.process, id), call));
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.output.push_event(call.location, call.begin, EventKind::Device(event))
    }

    fn begin_work(&mut self, track: u32, correlation: u64, work: Call) -> Result<()> {
        self.output.push_event(work.location, work.begin, EventKind::Device(DeviceEvent::Launched(correlation)))?;
        let Some(awaited) = self.stream_waits.add_work(track, correlation, work) else { return Ok(()) };
        let flow = self.flow(self.next_stream_flow);
        self.next_stream_flow += 1;
        self.output.push_event(awaited.location, awaited.end, EventKind::FlowBegin(flow))?;
        self.output.push_event(work.location, work.begin, EventKind::FlowEnd(flow))
    }

    fn flow(&self, id_in_file: u64) -> u64 {
        (self.file as u64) << FLOW_BITS | id_in_file
    }

    fn fact(&mut self, item: &Item, first_lane: LocationId, fact: Fact) -> Result<()> {
        let index = item.track as usize;
        let Some(span) = self.tracks[index].lanes.last else { return Ok(()) };
        let call = self.call(first_lane, span);
        match fact {
            Fact::Copy { direction, bytes } => {
                let copy = EventKind::Device(DeviceEvent::Copy { direction, bytes });
                self.output.push_event(call.location, call.begin, copy)?;
            }
            Fact::Communicates(mut communication) => {
                let membership = &self.part.groups[communication.group as usize].membership;
                if let (Membership::Stream(_), Some(announced)) = (membership, self.tracks[index].announcement) {
                    communication.operation = announced.operation;
                    communication.sent = announced.bytes;
                }
                self.requests.communicate(communication, call, &mut self.output)?;
            }
            Fact::Announces { operation, bytes } => {
                self.tracks[index].announcement = Some(Announcement { operation, bytes, end: span.end });
            }
            Fact::Starts(handle) => self.requests.start(handle, call, &mut self.output)?,
            Fact::Completes(handle) => self.requests.complete(handle, call, &mut self.output)?,
            Fact::Tests(handle) => self.requests.test(handle, call),
        }
        Ok(())
    }

    fn point(&mut self, item: &Item, location: LocationId, point: Point) -> Result<()> {
        let time = self.own.time(item.begin);
        match point {
            Point::Instant(name) => {
                let value = Value::Unsigned(self.own.names[name as usize].instant);
                self.sample(location, time, self.layout.instants, value)
            }
            Point::Counter { name, value } => {
                self.sample(location, time, self.own.names[name as usize].counter, Value::Float(value))
            }
            Point::FlowBegin(id) => self.output.push_event(location, time, EventKind::FlowBegin(self.flow(id))),
            Point::FlowEnd(id) => self.output.push_event(location, time, EventKind::FlowEnd(self.flow(id))),
            Point::StreamWait(wait) => {
                self.stream_waits.add_wait(item.track, time, wait);
                Ok(())
            }
            Point::Awaited(correlation) => {
                let key = (self.part.tracks[item.track as usize].process, correlation);
                // A call without a length has no room for the event, and waited for nothing.
                let wait = self.recent_waits.iter().find(|(other, call)| *other == key && call.begin < call.end);
                let Some((_, call)) = wait else { return Ok(()) };
                let stream = self.layout.definitions.locations[location.index()].thread;
                self.output.push_event(call.location, call.begin, EventKind::Device(DeviceEvent::Awaits { stream }))
            }
        }
    }

    fn sample(&mut self, location: LocationId, time: u64, metric: MetricId, value: Value) -> Result<()> {
        self.output.push_event(location, time, EventKind::Samples(Samples(&[Samples::pack(metric, value)])))
    }
}

fn lane_of(first_lane: LocationId, span: Placed) -> LocationId {
    LocationId(first_lane.0 + span.lane as u32)
}

fn leave(output: &mut Output<'_>, own: &FileLayout, first_lane: LocationId, span: Placed) -> Result<()> {
    let region = own.names[span.name as usize].region;
    output.push_event(lane_of(first_lane, span), own.time(span.end), EventKind::Leave(region))
}
