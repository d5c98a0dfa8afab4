//! Typed events, by location or merged by time.

mod kind;
mod publish;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use kind::{EventKind, Lock, StackEntry, TaskSwitch, Transfer};
use publish::publish;
use tracekit_core::spool::raw::{self, Records};
use tracekit_core::{self as model, Batch, Detail, LocationId, Timeline, merge};

use crate::{Definitions, Error, Finding, Location, Result, Trace};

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
        self.run(|| self.try_map_locations(&work))
    }

    /// As [`Trace::map_locations`], for work that fails with an error of its own.
    ///
    /// # Errors
    ///
    /// The first in the locations' order. Locations after a failed one are not begun.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let counts = trace.try_map_locations(|location, events| -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
    ///     if location.rank == 2 { Err("not this one".into()) } else { Ok(events.count()) }
    /// });
    /// assert_eq!(counts.unwrap_err().to_string(), "not this one");
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn try_map_locations<'a, T: Send, E: From<Error> + Send>(
        &'a self,
        work: impl Fn(&'a Location, Events<'a>) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let definitions = self.definitions()?;
        let first_failed = AtomicU32::new(u32::MAX);
        let tasks = self.with_timeline(Detail::EVERYTHING, |timeline| {
            let one = |id: LocationId| {
                let events = Events::of_location(definitions, timeline, id).map_err(E::from);
                let result = events.and_then(|events| work(&definitions.locations[id.index()], events));
                if result.is_err() {
                    first_failed.fetch_min(id.0, Relaxed);
                }
                result
            };
            timeline.map_tasks("reading", |task| {
                Ok(Vec::from_iter(task.locations().take_while(|id| id.0 < first_failed.load(Relaxed)).map(one)))
            })
        })?;
        tasks.into_iter().flatten().collect()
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
        let location = &definitions.locations[location.index()];
        publish(definitions, event.kind, |kind| self.ready.push_back(Event { time_ns: event.time, location, kind }));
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
