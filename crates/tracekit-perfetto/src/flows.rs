//! Brings each matched message's arrow back to the events at its two ends.

use rustc_hash::FxHashMap;
use tracekit_core::matcher::{Matcher, Message, Ordinals, Outcome};
use tracekit_core::spool::raw::{self, Reader, Sorted, Spool};
use tracekit_core::{EventKind, Findings, LocationId, Result, Timeline};

/// One end of an arrow.
#[derive(Clone, Copy)]
pub(crate) struct FlowEnd {
    pub(crate) id: u64,
    /// When the sending call began, or the receiving call returned.
    pub(crate) time: u64,
    /// Whether it is strictly the later end. Perfetto drops an arrow that it sees terminated before it began.
    pub(crate) terminates: bool,
}

/// By location, the ends of matched messages, keyed by their ordinals.
pub(crate) struct Flows(Sorted);

impl Flows {
    pub(crate) fn find(timeline: &Timeline) -> Result<(Self, Findings)> {
        let (ends, mut findings) = Matcher::collect(timeline)?;
        let locations = timeline.definitions().locations.len();
        let flows = Spool::new(timeline.context(), locations);
        let of_joins = ends.map_receivers(|receivers| {
            let mut writer = flows.writer(receivers.start.into());
            let findings = ends.for_each(receivers, |outcome| {
                let Outcome::Matched(Message { send, receive, .. }) = outcome else { return Ok(()) };
                let id = 1 + send.ordinal * locations as u64 + u64::from(send.location.0);
                let header = |terminates: bool| raw::header(terminates.into(), 4, 0);
                writer.push(send.location.index(), &[send.ordinal, header(false), id, send.begin])?;
                let record = [receive.ordinal, header(receive.end > send.begin), id, receive.end];
                writer.push(receive.location.index(), &record)
            })?;
            writer.finish().map(|()| findings)
        })?;
        findings.merge(of_joins.into_iter().collect());
        Ok((Self(flows.finish()?), findings))
    }

    pub(crate) fn of(&self, location: LocationId) -> LocationFlows {
        LocationFlows {
            reader: self.0.reader(location.index()),
            ordinals: Ordinals::default(),
            posted: FxHashMap::default(),
        }
    }
}

pub(crate) struct LocationFlows {
    reader: Reader,
    ordinals: Ordinals,
    /// The ends of receives that are posted and not yet complete.
    posted: FxHashMap<u64, FlowEnd>,
}

impl LocationFlows {
    /// Must see every event of the location. Returns the arrow's end for a matched send or receive.
    pub(crate) fn observe(&mut self, kind: &EventKind<'_>) -> Result<Option<FlowEnd>> {
        let Some(ordinal) = self.ordinals.of(kind) else { return Ok(None) };
        let end = match self.reader.peek()? {
            Some(&[key, header, id, time]) if key == ordinal => {
                self.reader.next_record()?;
                Some(FlowEnd { id, time, terminates: raw::kind(header) != 0 })
            }
            _ => self.posted.remove(&ordinal),
        };
        if matches!(kind, EventKind::ReceivePosted(_)) {
            self.posted.extend(end.map(|end| (ordinal, end)));
            return Ok(None);
        }
        Ok(end)
    }
}
