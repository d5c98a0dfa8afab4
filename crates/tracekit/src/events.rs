//! Typed events, by location or merged by time.

use std::collections::VecDeque;

use tracekit_core::spool::raw::{self, Records};
use tracekit_core::{self as model, Batch, Detail, LocationId, Root, Timeline, merge};

use crate::{Communicator, Definitions, Error, Finding, Location, Metric, Region, Result, Trace, Value};

/// Something that happened on a location.
///
/// On each location time never decreases, and calls nest and end. Where the file says otherwise, the events are
/// repaired and a finding counts it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Nanoseconds from the trace's zero.
    pub time_ns: u64,
    /// Where it happened.
    pub location: &'a Location,
    /// What happened.
    pub kind: EventKind<'a>,
}

/// What happened. Communication lies between the enter and the leave of the call that caused it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// A call began.
    Enter(&'a Region),
    /// The innermost call ended.
    Leave(&'a Region),
    /// The location is in this state of [`Definitions::states`] until the next such event; `None` is a gap.
    State(Option<u32>),
    /// A message was sent.
    Send(Transfer<'a>),
    /// A non-blocking receive with this request was posted.
    ReceivePosted(u64),
    /// A receive completed.
    Receive(Transfer<'a>),
    /// This request of a send or a collective completed.
    RequestCompleted(u64),
    /// This request was cancelled.
    RequestCancelled(u64),
    /// The location took part in a collective operation, or started a non-blocking one.
    #[non_exhaustive]
    Collective {
        /// The blocking call's name in lower case, without `MPI_`: `allreduce`.
        operation: &'static str,
        /// Among whom.
        communicator: &'a Communicator,
        /// The root's world rank. Paraver traces give it on the root alone.
        root: Option<u32>,
        /// What this rank sent.
        bytes_sent: u64,
        /// What this rank received.
        bytes_received: u64,
        /// Set for a non-blocking operation whose completion is recorded.
        request: Option<u64>,
    },
    /// A metric was sampled.
    Sample(&'a Metric, Value),
    /// The tracer began (`true`) or finished writing out its buffer.
    Flush(bool),
    /// Recording was switched on (`true`) or off.
    Tracing(bool),
}

/// One end of a point-to-point message. [`Trace::messages`] pairs the ends.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transfer<'a> {
    /// The world rank of the other end.
    pub peer: u32,
    /// The world, in formats that record none.
    pub communicator: &'a Communicator,
    /// The message's tag.
    pub tag: i64,
    /// The size as this end recorded it.
    pub bytes: u64,
    /// Set for a non-blocking operation whose request is known.
    pub request: Option<u64>,
}

/// An iterator over events, which holds one batch of them at a time. It ends after an error.
pub struct Events<'a> {
    definitions: &'a Definitions,
    timeline: Timeline,
    /// `None` once it has ended.
    stream: Option<Stream>,
    ready: VecDeque<Event<'a>>,
}

enum Stream {
    Location(LocationId, Box<model::Events>, Batch),
    Merged(Box<raw::Reader>),
}

impl Trace {
    /// The events of one location, in order.
    ///
    /// # Errors
    ///
    /// If the location is not one of this trace's, or the trace is damaged.
    pub fn events(&self, location: &Location) -> Result<Events<'_>> {
        let definitions = self.definitions()?;
        if location.index >= definitions.locations.len() {
            return Err(Error::invalid(format!("the trace has no location {}", location.index)));
        }
        let location = LocationId(location.index as u32);
        self.with_timeline(Detail::EVERYTHING, |timeline| Events::of_location(definitions, timeline, location))
    }

    /// Runs `work` on the events of every location in parallel, and returns its results in the locations' order.
    ///
    /// # Errors
    ///
    /// The first in that order, whether from `work` or from reading.
    ///
    /// ```
    /// use tracekit::EventKind;
    ///
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let bytes_sent = trace.map_locations(|_location, events| {
    ///     let mut bytes = 0;
    ///     for event in events {
    ///         if let EventKind::Send(send) = event?.kind {
    ///             bytes += send.bytes;
    ///         }
    ///     }
    ///     Ok(bytes)
    /// })?;
    /// assert_eq!(bytes_sent, [10_240; 4]);
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn map_locations<'a, T: Send>(
        &'a self,
        work: impl Fn(&'a Location, Events<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let definitions = self.definitions()?;
        let tasks = self.with_timeline(Detail::EVERYTHING, |timeline| {
            let one = |id: LocationId| {
                work(&definitions.locations[id.index()], Events::of_location(definitions, timeline, id)?)
            };
            timeline.map_tasks("reading", |task| task.locations().map(one).collect::<Result<Vec<T>>>())
        })?;
        Ok(tasks.into_iter().flatten().collect())
    }

    /// The events of all locations in time order. Ties go by location, and then keep their order.
    ///
    /// The trace is read and sorted first, through the scratch folder if it exceeds the memory budget.
    ///
    /// # Errors
    ///
    /// If the trace is damaged.
    pub fn events_by_time(&self) -> Result<Events<'_>> {
        let definitions = self.definitions()?;
        self.with_timeline(Detail::EVERYTHING, |timeline| {
            Ok(Events::new(definitions, timeline, Stream::Merged(Box::new(merge::by_time(timeline)?.reader(0)))))
        })
    }
}

impl<'a> Events<'a> {
    /// What reading the trace has found so far, on any location.
    pub fn findings(&self) -> Vec<Finding> {
        self.timeline.findings().list(self.timeline.definitions())
    }

    fn new(definitions: &'a Definitions, timeline: &Timeline, stream: Stream) -> Self {
        Self { definitions, timeline: timeline.clone(), stream: Some(stream), ready: VecDeque::new() }
    }

    fn of_location(definitions: &'a Definitions, timeline: &Timeline, location: LocationId) -> Result<Self> {
        let stream = Stream::Location(location, Box::new(timeline.events(location)?), Batch::default());
        Ok(Self::new(definitions, timeline, stream))
    }

    /// Returns false at the end.
    fn refill(&mut self) -> Result<bool> {
        let Some(mut stream) = self.stream.take() else { return Ok(false) };
        let more = match &mut stream {
            Stream::Location(location, events, batch) => {
                let more = events.next(batch)?;
                batch.iter().for_each(|event| self.push(*location, event));
                more
            }
            Stream::Merged(reader) => {
                let words = reader.next_slab()?;
                Records::new(words).map(merge::unpack).for_each(|(location, event)| self.push(location, event));
                !words.is_empty()
            }
        };
        self.stream = more.then_some(stream);
        Ok(more)
    }

    #[inline]
    fn push(&mut self, location: LocationId, event: model::Event<'_>) {
        let definitions = self.definitions;
        let mut push = |kind| {
            self.ready.push_back(Event {
                time_ns: event.time,
                location: &definitions.locations[location.index()],
                kind,
            });
        };
        let transfer = |model::Transfer { peer, communicator, tag, bytes, request, .. }| Transfer {
            peer,
            communicator: &definitions.communicators[communicator.index()],
            tag,
            bytes,
            request,
        };
        match event.kind {
            model::EventKind::Thread(_)
            | model::EventKind::Device(_)
            | model::EventKind::OneSided(_)
            | model::EventKind::File(_)
            | model::EventKind::FlowBegin(_)
            | model::EventKind::FlowEnd(_)
            | model::EventKind::Callers(_)
            | model::EventKind::StackSample(_)
            | model::EventKind::Attribute(_) => {}
            model::EventKind::Mark => {}
            model::EventKind::Enter(region) => push(EventKind::Enter(&definitions.regions[region.index()])),
            model::EventKind::Leave(region) => push(EventKind::Leave(&definitions.regions[region.index()])),
            model::EventKind::State(state) => push(EventKind::State(state)),
            model::EventKind::Send(end) => push(EventKind::Send(transfer(end))),
            model::EventKind::ReceivePosted(request) => push(EventKind::ReceivePosted(request)),
            model::EventKind::Receive(end) => push(EventKind::Receive(transfer(end))),
            model::EventKind::RequestCompleted(request) => push(EventKind::RequestCompleted(request)),
            model::EventKind::RequestCancelled(request) => push(EventKind::RequestCancelled(request)),
            model::EventKind::Collective(collective) => push(EventKind::Collective {
                operation: collective.operation.name(),
                communicator: &definitions.communicators[collective.communicator.index()],
                root: if let Root::Rank(root) = collective.root { Some(root) } else { None },
                bytes_sent: collective.sent,
                bytes_received: collective.received,
                request: collective.request,
            }),
            model::EventKind::Samples(samples) => {
                samples
                    .iter()
                    .for_each(|(metric, value)| push(EventKind::Sample(&definitions.metrics[metric.index()], value)));
            }
            model::EventKind::Flush(begins) => push(EventKind::Flush(begins)),
            model::EventKind::Tracing(on) => push(EventKind::Tracing(on)),
        }
    }
}

impl<'a> Iterator for Events<'a> {
    type Item = Result<Event<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.refill() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl std::fmt::Debug for Events<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
