//! From one location's steps to message ends.

use super::End;
use crate::spool::Writer;
use crate::walker::{Step, Visitor, Walker};
use crate::{Definitions, EventKind, Findings, LocationId, Result, Transfer};

/// An end that waits for its call to return.
struct Pending {
    depth: usize,
    receiver: u32,
    end: End,
}

/// Where finished ends go.
pub(crate) trait Sink: Send {
    fn add(&mut self, receiver: u32, end: &End) -> Result<()>;

    fn close(self) -> Result<()>;
}

impl Sink for Writer<'_, End> {
    #[inline(always)]
    fn add(&mut self, receiver: u32, end: &End) -> Result<()> {
        self.push(receiver as usize, end)
    }

    fn close(self) -> Result<()> {
        self.finish()
    }
}

impl Sink for Vec<(u32, End)> {
    #[inline(always)]
    fn add(&mut self, receiver: u32, end: &End) -> Result<()> {
        self.push((receiver, *end));
        Ok(())
    }

    fn close(self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Recorder<'a, S = Writer<'a, End>> {
    definitions: &'a Definitions,
    pub(super) sink: S,
    rank: u32,
    pending: Vec<Pending>,
    findings: Findings,
}

impl<'a, S: Sink> Recorder<'a, S> {
    pub(crate) fn new(definitions: &'a Definitions, sink: S) -> Self {
        Self { definitions, sink, rank: 0, pending: Vec::new(), findings: Findings::default() }
    }

    /// When the ends were posted that wait for their calls to return.
    pub(super) fn pending_posts(&self) -> impl Iterator<Item = u64> {
        self.pending.iter().map(|pending| pending.end.posted)
    }

    #[inline(always)]
    fn add(&mut self, is_send: bool, transfer: Transfer, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        let call = walker.stack().communicating_call();
        let begin = call.map_or(step.time, |call| call.begin);
        let (sender, receiver) = if is_send { (self.rank, transfer.peer) } else { (transfer.peer, self.rank) };
        let end = End {
            is_send,
            posted: step.posted.unwrap_or(begin),
            location: walker.location(),
            ordinal: step.ordinal,
            call: call.map(|call| call.region),
            end: step.time,
            bytes_or_begin: if is_send { transfer.bytes } else { begin },
            sender,
            communicator: transfer.communicator,
            tag: transfer.tag,
            link: transfer.link,
        };
        match walker.stack().communicating_depth() {
            0 => return self.sink.add(receiver, &end),
            depth => self.pending.push(Pending { depth, receiver, end }),
        }
        Ok(())
    }

    /// Finishes the ends of the call that has returned to that depth.
    #[inline]
    fn returned(&mut self, depth: usize, time: u64) -> Result<()> {
        let of_callers = self.pending.iter().rposition(|pending| pending.depth <= depth).map_or(0, |last| last + 1);
        for Pending { receiver, end, .. } in &self.pending[of_callers..] {
            self.sink.add(*receiver, &End { end: time, ..*end })?;
        }
        self.pending.truncate(of_callers);
        Ok(())
    }
}

impl<S: Sink> Visitor for Recorder<'_, S> {
    type Output = Findings;

    fn begin_location(&mut self, location: LocationId) {
        self.rank = self.definitions.rank_of(location);
    }

    #[inline(always)]
    fn visit(&mut self, step: &Step<'_>, walker: &Walker<'_>) -> Result<()> {
        match step.kind {
            EventKind::Send(transfer) => self.add(true, transfer, step, walker),
            EventKind::Receive(transfer) => self.add(false, transfer, step, walker),
            EventKind::Leave(_) if !self.pending.is_empty() => self.returned(walker.stack().frames().len(), step.time),
            _ => Ok(()),
        }
    }

    fn end_location(&mut self, walker: &Walker<'_>) -> Result<()> {
        self.findings.merge(walker.findings());
        Ok(())
    }

    fn finish(self) -> Result<Findings> {
        self.sink.close()?;
        Ok(self.findings)
    }
}
