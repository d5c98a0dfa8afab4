//! The `messages` table, and the tables of message ends from which another program can join it.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use rustc_hash::FxHashMap;
use tracekit_core::relations::messages::{Ends, Envelope, Join, Message, Outcome, ReceiveEnd, SendEnd};

use crate::columns::{Columns, Row, Rows};
use crate::names::Names;
use crate::stream::{self, Stream};

/// One end of point-to-point messages.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum MessageEnd {
    /// The end at the sender.
    Send,
    /// The end at the receiver.
    Receive,
}

impl MessageEnd {
    /// The columns of the table of these ends.
    pub fn schema(self) -> SchemaRef {
        match self {
            Self::Send => Numbered::<SendEnd>::schema(),
            Self::Receive => Numbered::<ReceiveEnd>::schema(),
        }
    }
}

/// An end, and how many ends of its kind were posted before it with the same envelope.
struct Numbered<E> {
    envelope: Envelope,
    sequence: u64,
    end: E,
}

impl<R> Columns<'_, R> {
    fn envelope(self, names: &Names, of: impl Fn(&R) -> &Envelope) -> Self {
        self.id("sender", |row| of(row).sender)
            .id("receiver", |row| of(row).receiver)
            .id("communicator", |row| of(row).communicator.0)
            .name("communicator_name", &names.communicators, |row| of(row).communicator.index())
            .number("tag", |row| of(row).tag)
    }

    fn send(self, of: impl Fn(&R) -> &SendEnd) -> Self {
        self.number("bytes", |row| of(row).bytes)
            .id("send_location", |row| of(row).location.0)
            .time("send_ns", |row| of(row).begin)
            .time("send_end_ns", |row| of(row).end)
    }

    fn receive(self, of: impl Fn(&R) -> &ReceiveEnd) -> Self {
        self.id("receive_location", |row| of(row).location.0)
            .time("receive_posted_ns", |row| of(row).posted)
            .time("receive_start_ns", |row| of(row).begin)
            .time("receive_ns", |row| of(row).end)
    }
}

impl Row for Message {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns.envelope(names, |row| &row.envelope).send(|row| &row.send).receive(|row| &row.receive)
    }
}

impl Row for Numbered<SendEnd> {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        columns.envelope(names, |row| &row.envelope).number("sequence", |row| row.sequence as i64).send(|row| &row.end)
    }
}

impl Row for Numbered<ReceiveEnd> {
    fn columns<'a>(columns: Columns<'a, Self>, names: &Names) -> Columns<'a, Self> {
        let numbered = columns.envelope(names, |row| &row.envelope).number("sequence", |row| row.sequence as i64);
        numbered.receive(|row| &row.end)
    }
}

/// The matched messages to some ranks.
pub(crate) fn matched(ends: &Ends, receivers: Range<u32>, names: &Arc<Names>) -> Box<dyn Stream> {
    joined(ends, receivers, names, Irregular::Report, |outcome| match outcome {
        Outcome::Matched(message) => Some(message),
        _ => None,
    })
}

/// Every send to some ranks, matched or not.
pub(crate) fn sends(ends: &Ends, receivers: Range<u32>, names: &Arc<Names>) -> Box<dyn Stream> {
    numbered(ends, receivers, names, |outcome| match outcome {
        Outcome::Matched(Message { envelope, send, .. }) | Outcome::UnmatchedSend(envelope, send) => {
            Some((envelope, send))
        }
        Outcome::UnmatchedReceive(..) => None,
    })
}

/// Every receive of some ranks, matched or not.
pub(crate) fn receives(ends: &Ends, receivers: Range<u32>, names: &Arc<Names>) -> Box<dyn Stream> {
    numbered(ends, receivers, names, |outcome| match outcome {
        Outcome::Matched(Message { envelope, receive, .. }) | Outcome::UnmatchedReceive(envelope, receive) => {
            Some((envelope, receive))
        }
        Outcome::UnmatchedSend(..) => None,
    })
}

/// The join gives each envelope's ends in posting order, so counting them numbers them as a join would pair them.
fn numbered<E: 'static>(
    ends: &Ends,
    receivers: Range<u32>,
    names: &Arc<Names>,
    end_of: fn(Outcome) -> Option<(Envelope, E)>,
) -> Box<dyn Stream>
where
    Numbered<E>: Row,
{
    let mut counts = FxHashMap::<Envelope, u64>::default();
    joined(ends, receivers, names, Irregular::Expect, move |outcome| {
        let (envelope, end) = end_of(outcome)?;
        let count = counts.entry(envelope).or_default();
        *count += 1;
        Some(Numbered { envelope, sequence: *count - 1, end })
    })
}

/// What to make of the join's findings.
#[derive(PartialEq)]
enum Irregular {
    Report,
    /// Only some ranks were read, so ends without a partner mean nothing.
    Expect,
}

fn joined<R: Row>(
    ends: &Ends,
    mut receivers: Range<u32>,
    names: &Arc<Names>,
    irregular: Irregular,
    mut row_of: impl FnMut(Outcome) -> Option<R> + Send + 'static,
) -> Box<dyn Stream> {
    let (ends, mut current) = (ends.clone(), None::<Join>);
    stream::from_steps(Rows::new(names), move |rows, findings| {
        let Some(mut join) = current.take().or_else(|| receivers.next().map(|receiver| ends.join(receiver))) else {
            return Ok(false);
        };
        let more = join.step(&mut |outcome| {
            row_of(outcome).into_iter().for_each(|row| rows.push(row));
            Ok(())
        })?;
        if more {
            current = Some(join);
        } else if irregular == Irregular::Report {
            findings.merge(join.findings);
        }
        Ok(true)
    })
}
